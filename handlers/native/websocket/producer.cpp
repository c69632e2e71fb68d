#include "native/websocket/producer.h"

#include <charconv>
#include <cmath>

#include "braid/text.h"
#include "native/websocket/iso_time.h"
#include "native/websocket/topic_writer.h"

namespace braid::native::websocket {
namespace {

// Reading pauses at this many unanswered messages, whose contexts are kept meanwhile.
constexpr std::size_t kMaxPending = 1000;
constexpr std::size_t kMaxContextBytes = std::size_t{16} << 10;
constexpr double kMaxMilliseconds = 1e15;

// The numbers after "send-error:".
enum class SendError : std::uint8_t { bad_json = 3, not_authorized = 6, bad_encoding = 7, other = 8 };

using Context = std::optional<std::string>;

Error invalid(std::string message) { return {Errc::invalid_argument, std::move(message)}; }

// 0 if it is absent or negative. Scripts often send a fraction.
Result<Timestamp> milliseconds_in(const ClientMessage& sent, std::string_view name) {
  const std::string_view text = sent.field(name).value_or("0");
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || std::isnan(value) || value > kMaxMilliseconds) {
    return invalid(concat(name, " is ", quote(text), ", not a number of milliseconds up to 10^15"));
  }
  return static_cast<Timestamp>(std::max(value, 0.0));
}

// All but the payload.
Result<Message> describe(ClientMessage& sent, Timestamp now) {
  Message message{.properties = std::move(sent.properties), .key = Context(sent.field("key"))};
  if (const std::optional<std::string_view> text = sent.field("eventTime")) {
    const std::optional<Timestamp> time = parse_time(*text);
    if (!time || *time < 0) {
      return invalid(concat("eventTime is ", quote(*text), ", not a time since 1970 such as 2026-01-02T03:04:05.678Z"));
    }
    message.event_time = *time;
  }
  const Result<Timestamp> at = milliseconds_in(sent, "deliverAt");
  const Result<Timestamp> after = milliseconds_in(sent, "deliverAfterMs");
  if (!at || !after) return at ? after.error() : at.error();
  message.deliver_at = *after > 0 ? now + *after : *at;
  return message;
}

class ProducerSession final : public Session {
 public:
  ProducerSession(Broker& broker, Transport& transport, WriteSettings settings, ProducerRequest request)
      : Session(broker, transport, request.topic), settings_(settings), request_(std::move(request)) {}

 private:
  void attach(PulsarTopic topic) override {
    const TopicName& name = topic.topic->name;
    if (topic.topic->terminated) return fail({Errc::unavailable, concat(quote(pulsar_name(name)), " is terminated")});
    request_.address = concat(transport().peer().host, ':', transport().peer().port);
    writer_ = std::make_unique<TopicWriter>(broker(), client(), std::move(topic), std::move(request_),
                                            settings_.deduplication);
    writer_->prepare([this](Status prepared) { prepared ? opened() : fail(prepared.error()); });
  }

  bool on_message(std::string_view text) override {
    if (!writer_->refresh()) {
      transport().pause_reading();
      writer_->prepare([this](Status prepared) { prepared ? transport().resume_reading() : fail(prepared.error()); });
      return false;
    }
    Result<ClientMessage> sent = parse_client_message(text);
    sent ? publish(*sent) : refuse(SendError::bad_json, sent.error().message, {});
    return true;
  }

  void publish(ClientMessage& sent) {
    Context context(sent.field("context"));
    if (context && context->size() > kMaxContextBytes) {
      return refuse(SendError::other, concat("the context is over ", kMaxContextBytes, " bytes"), {});
    }
    const std::optional<std::string_view> encoded = sent.field("payload");
    const std::optional<std::string> payload = encoded ? from_base64(*encoded) : std::nullopt;
    if (!payload) {
      return refuse(SendError::bad_encoding, encoded ? "the payload is not base64" : "the payload is missing", context);
    }
    if (payload->size() > settings_.max_message_bytes) {
      return refuse(SendError::other,
                    concat("the payload's ", payload->size(), " bytes exceed native.max_message_bytes"), context);
    }
    for (const std::string& cluster : sent.replication_clusters) {
      if (cluster == "__local__" || cluster == "standalone") continue;
      return refuse(SendError::other, concat("replication to the cluster ", quote(cluster), " is not supported"),
                    context);
    }
    Result<Message> message = describe(sent, broker().loop().now());
    if (!message) return refuse(SendError::bad_encoding, message.error().message, context);
    message->payload = *payload;

    if (++pending_ == kMaxPending) transport().pause_reading();
    writer_->write(*message, [this, context = std::move(context)](Result<MessageId> id) { on_stored(id, context); });
  }

  void on_stored(const Result<MessageId>& id, const Context& context) {
    if (pending_-- == kMaxPending) transport().resume_reading();
    if (id) return answer("ok", "messageId", encode(*id), context);
    refuse(id.is(Errc::denied) ? SendError::not_authorized : SendError::other, id.error().message, context);
    if ((id.is(Errc::not_found) || id.is(Errc::fenced)) && pending_ == 0) fail(id.error());
  }

  void refuse(SendError code, std::string_view cause, const Context& context) {
    answer(concat("send-error:", static_cast<int>(code)), "errorMsg", cause, context);
  }

  void answer(std::string_view result, std::string_view name, std::string_view value, const Context& context) {
    std::string json = "{";
    add_member(json, "result", result);
    add_member(json, name, value);
    if (context) add_member(json, "context", *context);
    send(std::move(json) + R"(,"errorCode":0,"schemaVersion":0})");  // Pulsar sends both, always as 0.
  }

  const WriteSettings settings_;
  ProducerRequest request_;
  std::size_t pending_ = 0;
  std::unique_ptr<TopicWriter> writer_;
};

}  // namespace

std::unique_ptr<Session> make_producer(Broker& broker, Transport& transport, WriteSettings settings,
                                       ProducerRequest request) {
  return std::make_unique<ProducerSession>(broker, transport, settings, std::move(request));
}

}  // namespace braid::native::websocket
