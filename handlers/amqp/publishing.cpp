#include "amqp/publishing.h"

#include <algorithm>
#include <utility>

#include "amqp/forwarding/delays.h"
#include "braid/logging.h"
#include "braid/metrics.h"
#include "braid/subject.h"

namespace braid::amqp {
namespace {

// Bodies that the channels of one connection have begun, in messages of the largest size.
constexpr std::size_t kMaxPartialMessages = 16;
constexpr std::size_t kMaxCopyKeys = 4096;

}  // namespace

void Publishing::on_publish(Fields in) {
  in.skip_ticket();
  const std::string_view exchange = in.short_string();
  const std::string_view routing_key = in.short_string();
  const Bits bits = in.bits();
  in.finish();
  if (bits[1]) refuse(Code::not_implemented, "immediate=true");
  if (exchange_ != exchange) exchange_ = exchange;
  if (routing_key_ != routing_key) routing_key_ = routing_key;
  mandatory_ = bits[0];
  expected_ = FrameType::header;

  if (exchange == kBridgeTopic && !link_.session().outbox.has_bridge_topic()) make_bridge_topic();
}

void Publishing::make_bridge_topic() {
  Session& session = link_.session();
  std::string subject;
  swap_separators(routing_key_, subject);
  if (!is_subject(subject)) return;
  session.authorize(Action::produce, "exchange", kBridgeTopic);
  session.authorize(Action::produce, "topic", kBridgeTopic);
  require(
      session.caller.client().authorize(Action::produce, {"subject", session.vhost.space(), subject, kBridgeTopic}));
  if (!session.keeper) session.keeper.emplace(session.broker, internal_identity(session.vhost.space()), nullptr);
  session.keeper->ensure_topic({.name = {session.vhost.space(), std::string(kBridgeTopic), {}}},
                               link_.then([](const Result<TopicPtr>& topic) { require(topic); }));
}

void Publishing::on_header(std::string_view payload) {
  if (expected_ != FrameType::header) refuse(Code::unexpected_frame, "a content header came without basic.publish");
  header_ = payload;
  Fields in(header_);
  const auto content_class = in.read<std::uint16_t>();
  in.read<std::uint16_t>();
  body_size_ = in.read<std::uint64_t>();
  if (!in.ok()) in.finish();
  if (content_class != kBasicClass) {
    refuse(Code::unexpected_frame, "expected content header for class 60, got one for class ", content_class);
  }
  if (const std::size_t limit = link_.session().terms.max_message_bytes; body_size_ > limit) {
    refuse(Code::precondition_failed, "message size ", body_size_, " is larger than configured max size ", limit);
  }
  parse_header();
  if (properties_.reply_to == kDirectReplyTo) fill_in_reply_address();
  if (const std::string& login = link_.session().terms.login; properties_.user_id && *properties_.user_id != login) {
    refuse(Code::precondition_failed, "user_id property set to ", quote(*properties_.user_id),
           " but authenticated user was ", quote(login));
  }
  expected_ = FrameType::body;
  if (body_size_ == 0) route({});
}

void Publishing::parse_header() {
  properties_ = parse_properties(std::string_view(header_).substr(kContentPrefixBytes));
  table_.parse(properties_.table);
}

void Publishing::fill_in_reply_address() {
  const std::string& address = link_.reply_address();
  if (address.empty()) refuse(Code::precondition_failed, "fast reply consumer does not exist");
  const auto at = static_cast<std::size_t>(properties_.reply_to->data() - header_.data());
  header_.replace(at, kDirectReplyTo.size(), address);
  header_[at - 1] = static_cast<char>(address.size());
  // It may have to be returned.
  if (header_.size() + kFrameOverheadBytes > link_.session().terms.frame_max) {
    refuse(Code::precondition_failed, "the properties leave no room in their frame for the reply address");
  }
  parse_header();
}

void Publishing::on_body(std::string_view payload) {
  if (expected_ != FrameType::body) refuse(Code::unexpected_frame, "a content body came without its header");
  if (body_.empty() && payload.size() == body_size_) return route(payload);
  if (payload.size() > body_size_ - body_.size()) {
    refuse(Code::frame_error, "a body is longer than the ", body_size_, " bytes that its header declared");
  }
  Session& session = link_.session();
  const std::size_t limit = kMaxPartialMessages * std::max(session.terms.max_message_bytes, kDefaultMaxMessageBytes);
  if (session.partial_body_bytes + payload.size() > limit) {
    refuse(Code::resource_error, "the unfinished messages of this connection take more than ", limit, " bytes");
  }
  session.partial_body_bytes += payload.size();
  body_ += payload;
  if (body_.size() < body_size_) return;
  route(body_);
  discard_content();
}

void Publishing::discard_content() {
  expected_ = FrameType::method;
  link_.session().partial_body_bytes -= body_.size();
  std::string().swap(body_);
}

void Publishing::route(std::string_view body) {
  expected_ = FrameType::method;
  keys_.assign(1, routing_key_);
  if (!table_.fields().empty()) {
    add_keys_from("CC");
    add_keys_from("BCC");
  }
  Record record = record_of(body);
  const Destinations& to = link_.session().outbox.route(exchange_, keys_, record);
  if (!to.delaying.empty() && !to.delay_topic) return await_delay_topic(hold(to, body));
  if (link_.transactional()) return add_to_transaction(hold(to, body));
  store(to, record);
}

Record Publishing::record_of(std::string_view body) {
  HiddenRouting hidden;
  if (const Header* blind = table_.find("BCC")) {
    hidden.blind_keys = blind->value;
    table_.erase("BCC");
  }
  Record record = to_record(exchange_, properties_, table_, link_.session().broker.loop().now(), origin_data_, hidden);
  record.key = routing_key_;
  record.value = body;
  return record;
}

void Publishing::store(const Destinations& to, Record& record) {
  link_.session().outbox.store(*this, to, record);
  ++published_;
  if (!to.routed && mandatory_) return send_return(*record.value);
  const bool kept = !to.queues.empty() || !to.delaying.empty() || !to.mailboxes.empty() || to.bridge_topic;
  if (!kept) link_.session().broker.metrics().count_dropped(Drop::unroutable, 1);
}

Publishing::Held Publishing::hold(const Destinations& to, std::string_view body) const {
  return {to, exchange_, routing_key_, mandatory_, header_, std::string(body)};
}

// Takes the buffers of the message that is arriving, so there must be none.
void Publishing::store(Held message) {
  exchange_ = std::move(message.exchange);
  routing_key_ = std::move(message.routing_key);
  mandatory_ = message.mandatory;
  header_ = std::move(message.header);
  parse_header();
  Record record = record_of(message.body);
  store(message.to, record);
}

void Publishing::await_delay_topic(Held message) {
  Caller& caller = link_.session().caller;
  if (const Result<TopicPtr> topic = delay_topic(link_.session().broker, caller.client()); !topic.is(Errc::not_found))
    require(topic);
  open_delay_topic(link_.session().broker, caller,
                   link_.then([this, &caller, message = std::move(message)](const Status& opened) mutable {
                     require(opened);
                     const Result<TopicPtr> topic = delay_topic(link_.session().broker, caller.client());
                     require(topic);
                     message.to.delay_topic = *topic;
                     if (link_.transactional()) return add_to_transaction(std::move(message));
                     store(std::move(message));
                   }));
}

void Publishing::add_to_transaction(Held message) {
  Session& session = link_.session();
  const std::size_t bytes = sizeof(Held) + message.exchange.size() + message.routing_key.size() +
                            message.header.size() + message.body.size() +
                            message.to.queues.size() * sizeof(Destinations::Target) +
                            message.to.delaying.size() * sizeof(Exchange);
  if (session.transaction_bytes + bytes > session.terms.max_transaction_bytes) {
    refuse(Code::precondition_failed, "the open transactions of this connection would hold more than ",
           session.terms.max_transaction_bytes, " bytes (amqp.max_transaction_bytes); commit sooner");
  }
  session.transaction_bytes += bytes;
  transaction_bytes_ += bytes;
  transaction_.push_back(std::move(message));
}

void Publishing::commit(Done<> done) {
  commit_after_ = published_;
  for (Held& message : transaction_) store(std::move(message));
  roll_back();
  if (idle()) return done({});
  on_committed_ = std::move(done);
}

void Publishing::roll_back() {
  transaction_.clear();
  transaction_.shrink_to_fit();
  link_.session().transaction_bytes -= std::exchange(transaction_bytes_, 0);
}

void Publishing::add_keys_from(std::string_view header_name) {
  const Header* header = table_.find(header_name);
  if (header == nullptr) return;
  if (header->type != HeaderType::list) refuse(Code::precondition_failed, "the ", header_name, " header is no array");
  const Result<std::vector<Header>> keys = parse_headers(header->value);
  require(keys);
  if (keys->size() > kMaxCopyKeys) {
    refuse(Code::precondition_failed, "the ", header_name, " header has more than ", kMaxCopyKeys, " keys");
  }
  for (const Header& key : *keys) {
    if (is_string(key) && key.value.size() <= kMaxShortString) keys_.push_back(key.value);
  }
}

void Publishing::send_return(std::string_view body) const {
  link_.frame(Method::basic_return)
      .u16(static_cast<std::uint16_t>(Code::no_route))
      .short_string("NO_ROUTE")
      .short_string(exchange_)
      .short_string(routing_key_)
      .end();
  Frame(link_.session().transport.output(), link_.number(), FrameType::header).raw(header_).end();
  link_.send_body(body, nullptr);
}

void Publishing::on_confirm_select(Fields in) {
  const bool no_wait = in.bits()[0];
  in.finish();
  if (link_.transactional()) refuse(Code::precondition_failed, "cannot switch from tx to confirm mode");
  if (!confirm_after_) confirm_after_ = published_;
  if (!no_wait) link_.frame(Method::confirm_select_ok).end();
}

void Publishing::on_settled(std::uint64_t messages, const Status& outcome) {
  const bool all_confirmable = confirm_after_ && settled_ >= *confirm_after_;
  settled_ += messages;
  const bool queue_full = outcome.is(Errc::limit_reached);
  if (!outcome && !all_confirmable && !on_committed_) {
    link_.session().broker.metrics().count_dropped(drop_for(outcome.error()), static_cast<std::int64_t>(messages));
  }
  if (!outcome && !queue_full && (!all_confirmable || outcome.is(Errc::denied) || outcome.is(Errc::too_large))) {
    // Without confirms, closing is the only way to tell of a loss.
    link_.fail(Refusal(outcome.error()), Method::basic_publish);
  } else if (confirm_after_ && settled_ > *confirm_after_ && link_.live()) {
    const std::uint64_t tag = settled_ - *confirm_after_;
    if (!outcome) write_log(LogLevel::debug, concat("amqp: publishes are nacked: ", outcome.error().message));
    link_.frame(outcome ? Method::basic_ack : Method::basic_nack).u64(tag).u8(std::min(messages, tag) > 1).end();
  }
  if (on_committed_ && !outcome && settled_ > commit_after_) commit_outcome_ = outcome;
  if (!idle()) return;
  if (on_committed_) std::exchange(on_committed_, {})(std::exchange(commit_outcome_, {}));
  link_.progress();
}

}  // namespace braid::amqp
