#include "kafka/connection.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "braid/authenticator.h"
#include "braid/text.h"
#include "kafka/apis.h"
#include "kafka/exchange.h"
#include "kafka/security/sasl.h"

namespace braid::kafka {
namespace {

// Key, version and correlation id.
constexpr std::int32_t kShortestRequest = 8;
constexpr std::int32_t kLongestHeader = kShortestRequest + 2 + 32'767;
constexpr std::size_t kMaxBytesBeforeLogin = std::size_t{64} << 10;

bool is_sasl(std::int16_t key) { return key == kSaslHandshakeKey || key == kSaslAuthenticateKey; }

class KafkaConnection final : public Connection {
 public:
  KafkaConnection(Shard& shard, Transport& transport)
      : shard_(shard), transport_(transport), sasl_(shard.broker, transport) {}

  std::size_t on_bytes(std::string_view bytes) override {
    std::size_t used = 0;
    while (!closing_) {
      ByteReader in(bytes.substr(used));
      const auto size = in.read<std::int32_t>();
      if (!in.ok()) break;
      // How to read this frame depends on how the login goes.
      if (logging_in() && !may_start(false)) {
        pause(false);
        break;
      }
      if (logs_in_without_sasl(size, in.rest()) || !check_size(size)) break;
      const std::string_view frame = in.bytes(static_cast<std::size_t>(size));
      if (!in.ok()) break;
      if (sasl_.expects_bare_token()) {
        sasl_.serve_bare_token(exchanges_.emplace_back(session_.get(), RequestHeader{}, flush_soon_), frame);
      } else if (!start(frame)) {
        break;
      }
      used += sizeof(size) + frame.size();
    }
    return closing_ ? bytes.size() : used;
  }

  // Kafka has no last words, but a request that is left unanswered is an error to its client.
  void on_stopping() override {
    for (Exchange& exchange : exchanges_) exchange.on_stopping();
    send_finished();
  }

 private:
  bool logging_in() const { return !session_ || sasl_.under_way(); }

  // A first request that is no step towards a SASL login leaves it to the client's certificate, or to the lack of any
  // credentials. Returns true if the request, of which `start` has come, must be offered again.
  bool logs_in_without_sasl(std::int32_t size, std::string_view start) {
    if (session_ || sasl_.under_way()) return false;
    if (size < kShortestRequest || static_cast<std::size_t>(size) > shard_.options.max_request_bytes) return false;
    Wire header(start.substr(0, static_cast<std::size_t>(size)), 0, false);
    std::int16_t key = 0;
    Version version = 0;
    std::int32_t correlation_id = 0;
    NullableString client_id;
    header(key);
    if (!header.fault().empty()) return true;
    if (key == kApiVersionsKey || is_sasl(key)) return false;
    header(version);
    header(correlation_id);
    header(client_id);
    if (!header.fault().empty() && std::ssize(start) < std::min(size, kLongestHeader)) return true;

    client_id_ = std::move(client_id).value_or("");
    authenticating_ = true;
    pause(false);
    shard_.broker.authenticate(credentials_of(transport_), lifetime_.guard([this, key](Result<Identity> identity) {
      authenticating_ = false;
      if (!identity) {
        const Api* api = find_api(key);
        return close(concat("a ", api != nullptr ? api->name : "first",
                            " request came with no SASL login: ", identity.error().message));
      }
      if (enter(std::move(*identity))) resume_if_ready();
    }));
    return true;
  }

  // No exchange may be in progress. Returns false if it closed the connection, as Kafka does at a limit on connections.
  bool enter(Identity identity) {
    if (session_ && session_->client().identity().user == identity.user) {
      session_->client().renew(identity.expires_at);
      return true;
    }
    session_.reset();
    session_ = std::make_unique<Session>(shard_, transport_, std::move(identity));
    const Status admitted = session_->client().admit(
        {.name = std::move(client_id_), .on_evicted = [this](const Error& reason) { close(reason.message); }});
    if (!admitted) close(admitted.error().message);
    return static_cast<bool>(admitted);
  }

  bool check_size(std::int32_t size) {
    const bool restricted = sasl_.under_way() || (!session_ && shard_.broker.authenticator().secured());
    const std::int32_t least = sasl_.expects_bare_token() ? 0 : kShortestRequest;
    const std::size_t most = restricted ? kMaxBytesBeforeLogin : shard_.options.max_request_bytes;
    if (size >= least && static_cast<std::size_t>(size) <= most) return true;
    refuse(concat("a request of ", size, " bytes is outside ", least, " to ", most,
                  restricted ? " (the limit until a login succeeds)" : " (kafka.max_request_bytes)",
                  "; is this a plaintext Kafka client?"));
    return false;
  }

  // Returns false if the request must be offered again later.
  bool start(std::string_view request) {
    ByteReader in(request);
    const auto key = in.read<std::int16_t>();
    RequestHeader header;
    header.version = in.read<Version>();
    header.correlation_id = in.read<std::int32_t>();

    const Api* api = find_api(key);
    const bool served = api != nullptr && header.version >= api->min_version && header.version <= api->max_version;
    if (!served && key != kApiVersionsKey) {
      refuse(concat("request key ", key, " at version ", header.version, " is not served"));
      return true;
    }
    if (!sasl_.allows(key)) {
      refuse(concat("a ", api->name, " request came where a SASL login had to go on"));
      return true;
    }
    if (!may_start(api->overlaps)) {
      pause(api->overlaps);
      return false;
    }
    overlapping_ = api->overlaps;
    if (!served) {
      refuse_api_versions(
          exchanges_.emplace_back(session_.get(), RequestHeader{0, header.correlation_id}, flush_soon_));
      return true;
    }

    header.flexible = header.version >= api->first_flexible;
    header.tagged_response_header = header.flexible && key != kApiVersionsKey;
    // The client id has the old encoding in every version.
    Wire rest_of_header(in.rest(), header.version, false);
    NullableString client_id;
    rest_of_header(client_id);
    header.client_id = std::move(client_id).value_or("");
    if (key == kSaslHandshakeKey) client_id_ = header.client_id;
    Wire body(rest_of_header.rest(), header.version, header.flexible);
    body.tags();

    Exchange& exchange = exchanges_.emplace_back(session_.get(), std::move(header), flush_soon_);
    if (rest_of_header.fault().empty()) {
      is_sasl(key) ? sasl_.serve(key, exchange, body) : api->serve(exchange, body);
    }
    const std::string_view fault = rest_of_header.fault().empty() ? body.fault() : rest_of_header.fault();
    if (!fault.empty()) {
      closing_ = true;
      exchange.close_connection(concat("a ", api->name, " v", exchange.version(), " request is malformed: ", fault));
    }
    return true;
  }

  // A request sees the effects of all before it, except that appends need only keep their order.
  bool may_start(bool overlaps) const {
    if (authenticating_ || transport_.congested()) return false;
    return exchanges_.empty() || (overlaps && overlapping_ && exchanges_.size() < shard_.options.max_inflight_requests);
  }

  void pause(bool next_overlaps) {
    next_overlaps_ = next_overlaps;
    if (std::exchange(paused_, true)) return;
    transport_.pause_reading();
    resume_if_ready();
  }

  void resume_if_ready() {
    if (!paused_) return;
    if (may_start(next_overlaps_)) {
      paused_ = false;
      transport_.resume_reading();
    } else if (transport_.congested() && !std::exchange(awaiting_drain_, true)) {
      transport_.when_drained(lifetime_.guard([this] {
        awaiting_drain_ = false;
        resume_if_ready();
      }));
    }
  }

  void schedule_flush() {
    if (std::exchange(flush_scheduled_, true)) return;
    shard_.broker.loop().post(lifetime_.guard([this] { flush(); }));
  }

  // Returns false if one of them closed the connection.
  bool send_finished() {
    for (; !exchanges_.empty() && exchanges_.front().finished(); exchanges_.pop_front()) {
      if (!exchanges_.front().send(transport_)) return false;
    }
    return true;
  }

  void flush() {
    // Leaving the flag set keeps later responses from following the close.
    if (!send_finished()) return;
    flush_scheduled_ = false;
    if (exchanges_.empty()) {
      if (std::optional<Result<Identity>> login = sasl_.take_outcome()) {
        if (!*login) return close(login->error().message);
        if (!enter(std::move(**login))) return;
      }
      if (session_) session_->prune_handles();
    }
    resume_if_ready();
  }

  // Earlier requests still get their responses.
  void refuse(std::string reason) {
    if (exchanges_.empty()) return close(reason);
    closing_ = true;
    exchanges_.emplace_back(session_.get(), RequestHeader{}, flush_soon_).close_connection(std::move(reason));
  }

  void close(std::string_view reason) {
    closing_ = true;
    transport_.close(reason);
  }

  Shard& shard_;
  Transport& transport_;
  Task flush_soon_ = [this] { schedule_flush(); };
  std::unique_ptr<Session> session_;  // Null before a login.
  std::deque<Exchange> exchanges_;
  Sasl sasl_;
  std::string client_id_;  // Of the request that began the login.
  bool authenticating_ = false;
  bool overlapping_ = false;    // Whether those in progress are of the kind that overlaps.
  bool next_overlaps_ = false;  // Whether the one that reading is paused for is.
  bool paused_ = false;
  bool awaiting_drain_ = false;
  bool flush_scheduled_ = false;
  bool closing_ = false;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Connection> make_connection(Shard& shard, Transport& transport) {
  return std::make_unique<KafkaConnection>(shard, transport);
}

}  // namespace braid::kafka
