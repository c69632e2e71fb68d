#include "native/connection.h"

#include <algorithm>
#include <unordered_map>

#include "braid/text.h"
#include "native/consumer_session.h"
#include "native/fields.h"
#include "native/login.h"
#include "native/producer_session.h"
#include "native/schemas.h"
#include "native/topic_lists.h"
#include "native/topics.h"
#include "native/transactions.h"

namespace braid::native {
namespace {

constexpr std::size_t kSizeBytes = sizeof(std::uint32_t);
constexpr std::size_t kMaxConnectBytes = std::size_t{64} << 10;
// Of producers, and of consumers.
constexpr std::size_t kMaxSessions = 100'000;

ClientTraits traits_of(const Fields& command) {
  using F = field::Connect;
  const auto version =
      std::clamp(static_cast<std::int32_t>(command.number(F::kProtocolVersion, 0)), 0, kProtocolVersion);
  const Fields features(command.text_or_empty(F::kFeatures));
  return {
      .protocol_version = version,
      .takes_entry_metadata =
          version >= kVersionWithEntryMetadata && features.flag(field::Features::kEntryMetadata, false),
      .is_cpp = command.text(F::kClientVersion).starts_with("Pulsar-CPP"),
      .is_go = command.text(F::kClientVersion).starts_with("Pulsar Go") ||
               command.text(F::kClientVersion).starts_with("Pulsar-Go"),
  };
}

template <typename Session>
using Sessions = std::unordered_map<std::uint64_t, Session>;

template <typename Session>
Session* find(Sessions<Session>& sessions, std::uint64_t id) {
  const auto found = sessions.find(id);
  return found == sessions.end() ? nullptr : &found->second;
}

class NativeConnection final : public Connection {
 public:
  NativeConnection(Broker& broker, Transport& transport, const Options& options)
      : link_{broker, transport, options, Replies(transport)},
        keep_alive_(broker.loop().make_timer([this] { check_liveness(); })) {
    keep_alive_->arm(options.keep_alive);
  }

  std::size_t on_bytes(std::string_view bytes) override {
    heard_ = true;
    std::string_view rest = bytes;
    try {
      while (rest.size() >= kSizeBytes && !link_.transport.reading_paused()) {
        const std::size_t size = ByteReader(rest).read<std::uint32_t>();
        check_frame_size(size);
        if (rest.size() - kSizeBytes < size) break;
        on_frame(parse_frame(rest.substr(kSizeBytes, size)));
        rest.remove_prefix(kSizeBytes + size);
      }
    } catch (const Malformed& error) {
      link_.transport.close(error.what());
      return bytes.size();
    }
    link_.inside_frame = !rest.empty();
    return bytes.size() - rest.size();
  }

 private:
  void check_frame_size(std::size_t size) const {
    if (!link_.client && size > kMaxConnectBytes) {
      throw Malformed(concat("a first frame of ", size, " bytes is not a Pulsar CONNECT"));
    }
    if (size > link_.options.max_message_bytes + kMessageOverheadBytes) {
      throw Malformed(concat("a frame of ", size, " bytes exceeds native.max_message_bytes"));
    }
  }

  void on_frame(const Frame& frame) {
    const Fields command(frame.body);
    if (!link_.client) {
      if (frame.command != Command::connect) throw Malformed("the first command is not CONNECT");
      link_.traits = traits_of(command);
      return login_.on_connect(command);
    }
    switch (frame.command) {
      case Command::ping:
        return link_.replies.pong();
      case Command::pong:
        return;
      case Command::auth_response:
        return login_.on_auth_response(command);
      case Command::lookup:
        return answer_lookup(link_, command);
      case Command::partitions:
        return answer_partitions(link_, command);
      case Command::list_topics:
        return answer_list_topics(link_, command);
      case Command::watch_topics:
        return watchers_.watch(command);
      case Command::unwatch_topics:
        return watchers_.unwatch(command);

      case Command::producer:
        had_producer_ = true;
        return open(producers_, command.number(field::Producer::kProducer), command.number(field::Producer::kRequest),
                    command);
      case Command::send:
        return on_send(command, frame.payload);
      case Command::close_producer:
        link_.over_quota.erase(command.number(field::About::kSession));
        return close(producers_, command);

      case Command::subscribe:
        return open(consumers_, command.number(field::Subscribe::kConsumer), command.number(field::Subscribe::kRequest),
                    command);
      case Command::flow:
        if (auto* consumer = find(consumers_, command.number(field::Flow::kConsumer))) {
          consumer->flow(static_cast<std::uint32_t>(command.number(field::Flow::kPermits)));
        }
        return;
      case Command::ack:
        return on_ack(command);
      case Command::redeliver:
        if (auto* consumer = open_consumer(command.number(field::Redeliver::kConsumer))) consumer->redeliver(command);
        return;
      case Command::last_id:
      case Command::seek:
      case Command::unsubscribe:
        return on_consumer_request(frame.command, command);
      case Command::close_consumer:
        link_.sought.erase(command.number(field::About::kSession));
        return close(consumers_, command);
      case Command::consumer_stats:
        return on_statistics(command);

      case Command::get_schema:
        return answer_get_schema(link_, command);
      case Command::register_schema:
        return answer_register_schema(link_, command);

      case Command::coordinator_connect:
        return answer_coordinator_connect(link_, command);
      case Command::new_transaction:
      case Command::add_partition_to_transaction:
      case Command::add_subscription_to_transaction:
      case Command::end_transaction:
      case Command::end_transaction_on_partition:
      case Command::end_transaction_on_subscription:
        return answer_transaction(link_, frame.command, command);

      default:
        throw Malformed(concat("unexpected command ", static_cast<std::uint32_t>(frame.command)));
    }
  }

  template <typename Session>
  void open(Sessions<Session>& sessions, std::uint64_t id, std::uint64_t request, const Fields& command) {
    if (sessions.size() + link_.over_quota.size() >= kMaxSessions && !link_.over_quota.contains(id) &&
        !sessions.contains(id)) {
      return link_.replies.error(
          request, Error{Errc::limit_reached,
                         concat("a connection may have at most ", kMaxSessions, " producers and as many consumers")});
    }
    sessions.try_emplace(id, link_, id, [&sessions, id] { sessions.erase(id); }).first->second.open(command);
  }

  template <typename Session>
  void close(Sessions<Session>& sessions, const Fields& command) {
    const std::uint64_t request = command.number(field::About::kRequest);
    if (Session* session = find(sessions, command.number(field::About::kSession))) return session->close(request);
    link_.replies.success(request);
  }

  ConsumerSession* open_consumer(std::uint64_t id) {
    ConsumerSession* consumer = find(consumers_, id);
    return consumer != nullptr && consumer->is_open() ? consumer : nullptr;
  }

  static Refusal not_open(std::uint64_t consumer) {
    return {ServerError::consumer_not_found, concat("consumer ", consumer, " is not open on this connection")};
  }

  // A message for a producer that the broker has just closed is dropped: the client sends it again.
  void on_send(const Fields& command, std::string_view payload) {
    if (!had_producer_) throw Malformed("SEND before any PRODUCER");
    if (auto* producer = find(producers_, command.number(field::Send::kProducer))) producer->send(command, payload);
  }

  void on_ack(const Fields& command) {
    const std::uint64_t id = command.number(field::Ack::kConsumer);
    if (ConsumerSession* consumer = open_consumer(id)) return consumer->acknowledge(command);
    if (const auto request = command.optional_number(field::Ack::kRequest)) {
      link_.replies.ack_response(id, *request, not_open(id));
    }
  }

  void on_consumer_request(Command type, const Fields& command) {
    const std::uint64_t id = command.number(field::About::kSession);
    const std::uint64_t request = command.number(field::About::kRequest);
    ConsumerSession* consumer = open_consumer(id);
    if (consumer == nullptr) return link_.replies.error(request, not_open(id));
    if (type == Command::last_id) return consumer->answer_last_id(request);
    if (type == Command::seek) return consumer->seek(request, command);
    consumer->unsubscribe(request, command.flag(field::Unsubscribe::kForce, false));
  }

  void on_statistics(const Fields& command) {
    const std::uint64_t id = command.number(field::ConsumerStats::kConsumer);
    const std::uint64_t request = command.number(field::ConsumerStats::kRequest);
    if (ConsumerSession* consumer = open_consumer(id)) return consumer->answer_statistics(request);
    link_.replies.error(request, not_open(id), Command::consumer_stats_response);
  }

  // Pings after one silent interval, and hangs up after a second.
  void check_liveness() {
    if (!link_.client) return link_.transport.close("no CONNECT within native.keep_alive");
    // A client that is not being read cannot be heard, and needs a sign that the broker is alive.
    const bool paused = link_.transport.reading_paused() && !link_.transport.congested();
    const bool silent = !std::exchange(heard_, false);
    if (silent && pinged_ && !paused) return link_.transport.close("no answer to PING within native.keep_alive");
    if (silent) link_.replies.ping();
    pinged_ = silent && !paused;
    keep_alive_->arm(link_.options.keep_alive);
  }

  Link link_;
  std::unique_ptr<Timer> keep_alive_;
  bool heard_ = false;
  bool pinged_ = false;
  bool had_producer_ = false;
  Login login_{link_};
  TopicWatchers watchers_{link_};
  Sessions<ProducerSession> producers_;
  Sessions<ConsumerSession> consumers_;
};

}  // namespace

std::unique_ptr<Connection> make_connection(Broker& broker, Transport& transport, const Options& options) {
  return std::make_unique<NativeConnection>(broker, transport, options);
}

}  // namespace braid::native
