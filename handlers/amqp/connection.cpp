#include "amqp/connection.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "amqp/channel.h"
#include "amqp/handshake.h"
#include "amqp/queue_home.h"
#include "braid/authenticator.h"
#include "braid/rabbitmq_access.h"

namespace braid::amqp {
namespace {

// How long a client has to answer our connection.close.
constexpr Duration kCloseTimeout{3000};
// The timer ticks twice per heartbeat, and a client is given up after two heartbeats of silence.
constexpr int kMaxSilentTicks = 4;
// How often a blocked connection asks whether the disk has room again.
constexpr Duration kDiskPollTime{100};

// Clients give up on ACCESS_REFUSED, which a login that may work later must not get.
Refusal login_refusal(const Error& error) {
  if (error.code != Errc::denied) return {Code::resource_error, error.message};
  return {Code::access_refused, concat("login was refused: ", error.message)};
}

bool starts_a_publish(std::string_view bytes) {
  ByteReader in(bytes);
  const auto type = static_cast<FrameType>(in.read<std::uint8_t>());
  in.bytes(kFrameHeadBytes - 1);
  return type == FrameType::method && static_cast<Method>(in.read<std::uint32_t>()) == Method::basic_publish;
}

class AmqpConnection final : public Connection {
 public:
  AmqpConnection(Broker& broker, Topology& topology, const Options& options, Transport& transport)
      : broker_(broker),
        topology_(topology),
        replies_(*options.replies),
        roster_(*options.roster),
        transport_(transport),
        terms_{options.channel_max,
               options.frame_max,
               static_cast<std::uint16_t>(options.heartbeat.count() / 1000),
               options.max_message_bytes,
               options.max_transaction_bytes,
               options.consumer_timeout},
        timer_(broker.loop().make_timer([this] { on_timer(); })) {
    timer_->arm(options.handshake_timeout);
  }

  std::size_t on_bytes(std::string_view bytes) override {
    silent_ticks_ = 0;
    std::string_view rest = bytes;
    const bool disk_full = broker_.disk_full();
    while (can_read()) {
      if (disk_full && phase_ == Phase::running && starts_a_publish(rest)) {
        block();
        break;
      }
      const std::size_t used = phase_ == Phase::protocol_header ? read_protocol_header(rest) : read_frame(rest);
      if (used == 0) break;
      rest.remove_prefix(used);
      if (session_ && session_->outbox.batch_is_full()) yield();
    }
    if (session_) end_batch();
    return bytes.size() - rest.size();
  }

  void on_stopping() override {
    if (phase_ == Phase::protocol_header || phase_ >= Phase::close_ok) return;
    fail_unlogged({Code::connection_forced, "the broker is shutting down"});
  }

 private:
  enum class Phase : std::uint8_t {
    protocol_header,
    start_ok,
    authenticating,
    tune_ok,
    open,
    running,
    close_ok,  // We have sent connection.close.
    closed,
  };

  struct Slot {
    std::unique_ptr<Channel> channel;
    bool in_batch = false;
  };

  // The core pauses too, and one read can hold minutes of a publish rate.
  bool can_read() const { return phase_ != Phase::closed && !transport_.reading_paused(); }
  bool certified() const { return !transport_.facts().certified_name.empty(); }

  std::size_t read_protocol_header(std::string_view bytes) {
    if (!kProtocolHeader.starts_with(bytes.substr(0, kProtocolHeader.size()))) {
      transport_.output() += kProtocolHeader;
      hang_up("the client does not speak AMQP 0-9-1");
      return bytes.size();
    }
    if (bytes.size() < kProtocolHeader.size()) return 0;
    write_connection_start(transport_.output(), broker_.cluster_id(), certified());
    phase_ = Phase::start_ok;
    return kProtocolHeader.size();
  }

  std::size_t read_frame(std::string_view bytes) {
    if (bytes.size() < kFrameHeadBytes) return 0;
    ByteReader in(bytes);
    const auto type = static_cast<FrameType>(in.read<std::uint8_t>());
    const auto channel = in.read<std::uint16_t>();
    const auto size = in.read<std::uint32_t>();
    if ((type < FrameType::method || type > FrameType::body) && type != FrameType::heartbeat) {
      return lose_framing(concat("unknown frame type ", static_cast<int>(type)));
    }
    // Like RabbitMQ, this bears with clients that leave the frame's own eight bytes out of the count.
    if (size > terms_.frame_max) {
      return lose_framing(concat("a frame of ", size, " bytes is larger than frame-max, ", terms_.frame_max));
    }
    if (in.rest().size() <= size) return 0;
    const std::string_view payload = in.bytes(size);
    if (in.rest().front() != kFrameEnd) return lose_framing("a frame does not end with 0xce");
    on_frame(type, channel, payload);
    return size + kFrameOverheadBytes;
  }

  // The client's close-ok could not be found in what follows, so it is not waited for.
  std::size_t lose_framing(std::string_view reason) {
    fail({Code::frame_error, reason}, Method::none);
    hang_up(failure_);
    return 0;
  }

  void on_frame(FrameType type, std::uint16_t number, std::string_view payload) {
    if (phase_ == Phase::running && type != FrameType::heartbeat && number < slots_.size() && slots_[number].channel) {
      Slot& slot = slots_[number];
      if (!std::exchange(slot.in_batch, true)) batch_.push_back(number);
      return slot.channel->on_frame(type, payload);
    }
    Fields in(payload);
    const Method method = type == FrameType::method ? static_cast<Method>(in.read<std::uint32_t>()) : Method::none;
    if (phase_ == Phase::close_ok) {
      if (method == Method::connection_close) frame(Method::connection_close_ok).end();
      if (method == Method::connection_close || method == Method::connection_close_ok) hang_up(failure_);
      return;
    }
    try {
      if (!in.ok()) in.finish();
      if (type == FrameType::heartbeat) {
        if (number != 0) refuse(Code::unexpected_frame, "a heartbeat came on channel ", number);
      } else if (number != 0) {
        open_channel(number, method);
      } else if (type == FrameType::method) {
        on_connection_method(method, in);
      } else {
        refuse(Code::unexpected_frame, "content came on channel 0");
      }
    } catch (const Refusal& refusal) {
      fail(refusal, method);
    }
  }

  // Only a connection that publishes is held up, so that consumers can make room.
  void block() {
    session_->pause();
    if (terms_.blocked_notice) frame(Method::connection_blocked).short_string("low on disk").end();
    disk_timer_ = broker_.loop().make_timer([this] {
      if (phase_ != Phase::running) return;
      if (broker_.disk_full()) return disk_timer_->arm(kDiskPollTime);
      if (terms_.blocked_notice) frame(Method::connection_unblocked).end();
      session_->resume();
    });
    disk_timer_->arm(kDiskPollTime);
  }

  // The core counts what was published only when the turn ends, and then holds the connection back by itself.
  void yield() {
    session_->pause();
    broker_.loop().post(lifetime_.guard([this] {
      if (session_) session_->resume();
    }));
  }

  void end_batch() {
    session_->outbox.end_batch();
    for (const std::uint16_t number : batch_) {
      slots_[number].in_batch = false;
      slots_[number].channel->end_batch();
    }
    batch_.clear();
  }

  void on_connection_method(Method method, Fields in) {
    if (method == Method::connection_close) return close();
    if (method == Method::connection_start_ok && phase_ == Phase::start_ok) return on_start_ok(in);
    if (method == Method::connection_tune_ok && phase_ == Phase::tune_ok) return on_tune_ok(in);
    if (method == Method::connection_open && phase_ == Phase::open) return on_open(in);
    if (method == Method::connection_update_secret && phase_ == Phase::running) return on_update_secret(in);
    refuse(class_of(method) == kConnectionClass ? Code::command_invalid : Code::channel_error, "unexpected method ",
           describe(method), " on channel 0");
  }

  void on_start_ok(Fields in) {
    StartOk start = read_start_ok(in, certified());
    start.credentials.certified_name = transport_.facts().certified_name;
    start.credentials.host = transport_.peer().host;
    terms_.login = start.credentials.user;
    terms_.cancel_notice = start.cancel_notice;
    terms_.blocked_notice = start.blocked_notice;
    terms_.live_prefetch = start.live_prefetch;
    client_name_ = std::move(start.client_name);
    client_properties_ = std::move(start.client_properties);
    phase_ = Phase::authenticating;
    logged_in_ = broker_.authenticator().secured();
    transport_.pause_reading();
    broker_.authenticate(std::move(start.credentials), lifetime_.guard([this](Result<Identity> identity) {
      if (phase_ != Phase::authenticating) return;
      transport_.resume_reading();
      // The core logs refused logins, and at a bounded rate.
      if (!identity) return fail_unlogged(login_refusal(identity.error()));
      identity_ = std::move(*identity);
      terms_.login = identity_.user;
      phase_ = Phase::tune_ok;
      frame(Method::connection_tune).u16(terms_.channel_max).u32(terms_.frame_max).u16(terms_.heartbeat).end();
    }));
  }

  void on_tune_ok(Fields in) {
    const auto channel_max = in.read<std::uint16_t>();
    const auto frame_max = in.read<std::uint32_t>();
    terms_.heartbeat = in.read<std::uint16_t>();
    in.finish();
    if (channel_max > terms_.channel_max) {
      refuse(Code::not_allowed, "channel_max ", channel_max, " is higher than the offered ", terms_.channel_max);
    }
    if (frame_max > terms_.frame_max || (frame_max != 0 && frame_max < kMinFrameBytes)) {
      refuse(Code::not_allowed, "frame_max ", frame_max, " is not between ", kMinFrameBytes, " and ", terms_.frame_max);
    }
    if (channel_max != 0) terms_.channel_max = channel_max;
    if (frame_max != 0) terms_.frame_max = frame_max;
    phase_ = Phase::open;
  }

  void on_open(Fields in) {
    const std::string_view vhost = in.short_string();
    in.short_string();
    in.bits();
    in.finish();
    // The core learns of a connection only here, and would take a name that nobody checked for a login.
    if (!logged_in_ && broker_.authenticator().secured()) {
      refuse(Code::connection_forced, "the broker was secured during the handshake; connect again");
    }
    identity_.space = rabbitmq::namespace_of(vhost, identity_.space);
    // First, so that a stranger does not learn which vhosts exist.
    if (!broker_.connect(identity_, nullptr)->authorize(Action::describe, {"namespace", identity_.space})) {
      refuse(Code::not_allowed, "access to vhost ", quote(vhost), " refused for user ", quote(identity_.user));
    }
    if (!broker_.has_namespace(identity_.space)) {
      refuse(Code::not_allowed, "vhost ", quote(vhost), " not found; make it with PUT /api/vhosts/NAME");
    }
    session_ = std::make_unique<Session>(broker_, topology_, replies_, transport_, identity_, terms_,
                                         [this](const Refusal& refusal, Method cause) { fail(refusal, cause); });
    const auto on_evicted = [this](const Error& why) { fail({Code::connection_forced, why.message}, Method::none); };
    if (const Status admitted = session_->caller.client().admit({std::move(client_name_), on_evicted}); !admitted) {
      refuse(Code::not_allowed, admitted.error().message);
    }
    phase_ = Phase::running;
    join_roster();
    frame(Method::connection_open_ok).short_string("").end();
    terms_.heartbeat != 0 ? timer_->arm(tick()) : timer_->cancel();
  }

  void join_roster() {
    ConnectionFacts facts;
    facts.identity = identity_;
    facts.peer = transport_.peer();
    facts.listener = transport_.advertised();
    facts.client_properties = std::move(client_properties_);
    facts.channel_max = terms_.channel_max;
    facts.frame_max = terms_.frame_max;
    facts.heartbeat = terms_.heartbeat;
    listed_.emplace(broker_, roster_, std::move(facts), [this](std::string_view reason) {
      fail({Code::connection_forced, reason}, Method::none);
    });
  }

  void on_update_secret(Fields in) {
    Credentials credentials{.user = identity_.user, .secret = std::string(in.long_string()), .host = identity_.host};
    in.short_string();
    in.finish();
    session_->pause();
    broker_.authenticate(std::move(credentials), lifetime_.guard([this](const Result<Identity>& renewed) {
      if (phase_ != Phase::running) return;
      session_->resume();
      if (!renewed || renewed->user != identity_.user) {
        const std::string why = renewed ? "a connection cannot change its user" : renewed.error().message;
        return fail({Code::not_allowed, concat("the new secret was refused: ", why)}, Method::connection_update_secret);
      }
      session_->caller.client().renew(renewed->expires_at);
      frame(Method::connection_update_secret_ok).end();
    }));
  }

  void open_channel(std::uint16_t number, Method method) {
    if (phase_ != Phase::running) refuse(Code::channel_error, "channel ", number, " is used before connection.open");
    if (number > terms_.channel_max) {
      refuse(Code::not_allowed, "channel ", number, " is above the negotiated channel_max, ", terms_.channel_max);
    }
    if (method == Method::channel_close_ok) return;
    if (method != Method::channel_open) refuse(Code::channel_error, "expected 'channel.open' on channel ", number);
    if (number >= slots_.size()) slots_.resize(number + 1);
    slots_[number].channel = std::make_unique<Channel>(*session_, number, [this, number] {
      slots_[number].channel.reset();
      if (session_->closing) close_step_done();
    });
    Frame(transport_.output(), number, Method::channel_open_ok).long_string("").end();
  }

  // Answers once all that the channels did is durable and the exclusive queues are gone.
  void close() {
    closing_steps_ = 1;
    if (session_) {
      session_->closing = true;
      session_->pause();
      for (const Slot& slot : slots_) {
        if (!slot.channel) continue;
        ++closing_steps_;
        slot.channel->abandon();
      }
      for (const auto& [name, queue] : session_->exclusive_queues) {
        ++closing_steps_;
        // If the call fails, the closing of the mailbox has the same effect.
        call_queue_home(session_->caller, QueueStep::remove, queue, {},
                        [this](const Result<std::string>& /*removed*/) { close_step_done(); });
      }
    }
    close_step_done();
  }

  void close_step_done() {
    if (--closing_steps_ != 0 || phase_ >= Phase::close_ok) return;
    frame(Method::connection_close_ok).end();
    hang_up({});
  }

  void fail(const Refusal& refusal, Method cause) {
    if (phase_ >= Phase::close_ok) return;
    frame(Method::connection_close).refusal(refusal, cause).end();
    phase_ = Phase::close_ok;
    failure_ = refusal.what();
    timer_->arm(kCloseTimeout);
    if (!session_) return;
    session_->failed = true;
    broker_.loop().post(lifetime_.guard([this] {
      const bool paused = session_->pauses != 0;
      slots_.clear();
      session_.reset();
      listed_.reset();
      if (paused) transport_.resume_reading();
    }));
  }

  void fail_unlogged(const Refusal& refusal) {
    fail(refusal, Method::none);
    failure_.clear();
  }

  void hang_up(std::string_view reason) {
    phase_ = Phase::closed;
    if (session_) session_->failed = true;
    timer_->cancel();
    transport_.close(reason);
  }

  void on_timer() {
    if (phase_ == Phase::close_ok) return hang_up(failure_);
    if (phase_ != Phase::running) return hang_up("the handshake took too long");
    // While we do not read, the client cannot be heard. That is no excuse if it is the cause.
    silent_ticks_ = transport_.reading_paused() && !session_->awaits_reader ? 0 : silent_ticks_ + 1;
    if (silent_ticks_ > kMaxSilentTicks) {
      return hang_up(concat("missed heartbeats from the client, timeout: ", terms_.heartbeat, 's'));
    }
    if (!transport_.congested()) Frame(transport_.output(), 0, FrameType::heartbeat).end();
    timer_->arm(tick());
  }

  Duration tick() const { return Duration(terms_.heartbeat * 500); }
  Frame frame(Method method) { return {transport_.output(), 0, method}; }

  Broker& broker_;
  Topology& topology_;
  ReplyDirectory& replies_;
  Roster& roster_;
  Transport& transport_;
  Terms terms_;
  Phase phase_ = Phase::protocol_header;
  Identity identity_;
  bool logged_in_ = false;
  std::string client_name_;        // Until the core has it.
  std::string client_properties_;  // Until the roster has them.
  std::string failure_;
  int silent_ticks_ = 0;
  std::size_t closing_steps_ = 0;

  std::unique_ptr<Session> session_;
  std::optional<Roster::Member> listed_;
  std::vector<Slot> slots_;           // By channel number.
  std::vector<std::uint16_t> batch_;  // The channels that got a frame in this read.
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Timer> disk_timer_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Connection> make_connection(Broker& broker, Topology& topology, const Options& options,
                                            Transport& transport) {
  return std::make_unique<AmqpConnection>(broker, topology, options, transport);
}

}  // namespace braid::amqp
