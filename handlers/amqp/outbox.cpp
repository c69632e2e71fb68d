#include "amqp/outbox.h"

#include <algorithm>
#include <utility>

#include "amqp/admission.h"
#include "amqp/forwarding/dead_letters.h"
#include "amqp/forwarding/delays.h"
#include "amqp/message.h"
#include "amqp/wire.h"
#include "braid/formats.h"
#include "braid/subject.h"

namespace braid::amqp {
namespace {

constexpr std::size_t kRecentTargets = 61;
constexpr std::size_t kMostLetterBytes = std::size_t{8} << 20;
// What a dead letter under way costs besides its record.
constexpr std::size_t kLetterOverhead = 1024;

void check_size(const Topic& topic, const Record& record) {
  if (record.value->size() <= topic.max_message_bytes()) return;
  refuse(Code::precondition_failed, "message size ", record.value->size(), " is larger than the limit of ",
         quote(topic.name.local), ", which is ", topic.max_message_bytes());
}

bool is_special(const Queue& queue) {
  return queue.type == QueueType::stream ||
         (queue.settings.overflow == QueueOverflow::reject_publish_dlx && queue.settings.dead_letter_exchange);
}

}  // namespace

Outbox::Outbox(Broker& broker, Caller& caller, Transport& transport, const Vhost& vhost, const ReplyDirectory& replies)
    : broker_(broker),
      caller_(caller),
      client_(caller.client()),
      transport_(transport),
      vhost_(vhost),
      replies_(replies),
      owners_(broker, vhost.space()),
      publisher_(client_.publisher(
          {.on_settled = [this](Ticket first, Ticket last, const Status& outcome) { on_settled(first, last, outcome); },
           .respects_limits = true})) {}

Outbox::~Outbox() {
  if (paused_) transport_.resume_reading();
}

bool Outbox::has_bridge_topic() {
  if (!bridge_topic_) {
    const Result<TopicPtr> topic = client_.find_topic(TopicName{vhost_.space(), std::string(kBridgeTopic), {}});
    if (topic) bridge_topic_ = *topic;
  }
  return bridge_topic_ != nullptr;
}

const Destinations& Outbox::route(std::string_view exchange, std::span<const std::string_view> keys,
                                  const Record& record) {
  if (exchange_ == nullptr || exchange_->name != exchange) select_exchange(exchange);
  if (!targets_reusable_ || keys.size() != 1 || keys.front() != targets_key_) select_targets(keys, record);
  for (const Destinations::Target& target : to_.queues) check_size(*target.topic, record);
  if (exchange == kBridgeTopic) select_bridge(keys.front(), record);
  return to_;
}

void Outbox::store(Sender& sender, const Destinations& to, Record& record) {
  std::uint64_t width = to.queues.size();
  if (to.bridge_topic) {
    record.subject = to.subject;
    publisher_->publish(to.bridge_topic, record, std::nullopt);
    record.subject = {};
    ++width;
  }
  for (const Destinations::Target& target : to.queues) {
    if (target.special) {
      store_special(to, target, record);
    } else {
      enqueue(to, target, record);
    }
  }
  for (const Exchange& exchange : to.delaying) {
    publisher_->publish(to.delay_topic, delayed_record(exchange, record, broker_.loop().now(), scratch_), std::nullopt);
    ++width;
  }
  for (const std::string& mailbox : to.mailboxes) send_reply(broker_, mailbox, record);
  if (width > 1) copied_bytes_ += width * size_of(record);

  if (runs_.empty() || runs_.back().sender != &sender || runs_.back().width != width) runs_.push_back({&sender, width});
  ++runs_.back().messages;
}

// Filters have seen a message that is stored in the bridge topic.
Ticket Outbox::enqueue(const Destinations& to, const Destinations::Target& target, const Record& record) {
  return to.bridge_topic ? publisher_->publish_copy(target.topic, record, std::nullopt)
                         : publisher_->publish(target.topic, record, std::nullopt);
}

void Outbox::store_special(const Destinations& to, const Destinations::Target& target, Record record) {
  const bool stream = target.special->type == QueueType::stream;
  if (stream) record.expires_at = 0;
  const Ticket ticket = enqueue(to, target, record);
  if (stream) return;
  BatchBuilder copy;
  copy.add(record);
  refusable_.push_back({ticket, target.special, copy.finish()});
}

void Outbox::end_batch() {
  copied_bytes_ = 0;
  exchange_ = nullptr;
  to_.queues.clear();
  bridge_topic_.reset();
  for (Recent* recent : recent_in_use_) *recent = {};
  recent_in_use_.clear();
  settle(0, {});
}

void Outbox::select_exchange(std::string_view name) {
  require(client_.authorize(Action::produce, {"exchange", vhost_.space(), name}));
  const Exchange* exchange = vhost_.exchange(name);
  if (exchange == nullptr) refuse(Code::not_found, "no exchange ", quote(name), " in namespace ", vhost_.space());
  if (exchange->internal) refuse(Code::access_refused, "cannot publish to internal exchange ", quote(name));
  exchange_ = exchange;
  to_.bridge_topic.reset();
  targets_reusable_ = false;
}

void Outbox::select_targets(std::span<const std::string_view> keys, const Record& record) {
  targets_reusable_ = false;
  route_.record = &record;
  authorize_keys(client_, Action::produce, *exchange_, keys);
  if (exchange_->name.empty()) {
    // By name, so that the answer does not tell which queues exist.
    for (const std::string_view key : keys) {
      if (!is_reply_address(key)) authorize(client_, Action::produce, "topic", key);
    }
  }
  vhost_.route(*exchange_, keys, record.headers, route_, owners_.readers_of(*exchange_, keys));
  to_.queues.clear();
  for (const Queue* queue : route_.queues) {
    if (const Destinations::Target& target = target_of(*queue); target.topic) to_.queues.push_back(target);
  }
  to_.routed = !to_.queues.empty();
  to_.delaying.clear();
  for (const Exchange* exchange : route_.delaying) to_.delaying.push_back(*exchange);
  if (!to_.delaying.empty()) {
    const Result<TopicPtr> topic = delay_topic(broker_, client_);
    to_.delay_topic = topic ? *topic : nullptr;
  }
  to_.mailboxes.clear();
  if (exchange_->name.empty() && (!to_.routed || keys.size() > 1)) select_requesters(keys);
  targets_key_ = keys.front();
  targets_reusable_ = keys.size() == 1 && !route_.read_headers;
}

void Outbox::select_requesters(std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (!is_reply_address(key)) continue;
    to_.routed = true;  // Even if the requester has gone.
    if (std::optional<std::string> mailbox = replies_.mailbox_of(vhost_.space(), key)) {
      to_.mailboxes.push_back(std::move(*mailbox));
    }
  }
  std::sort(to_.mailboxes.begin(), to_.mailboxes.end());
  to_.mailboxes.erase(std::unique(to_.mailboxes.begin(), to_.mailboxes.end()), to_.mailboxes.end());
}

void Outbox::select_bridge(std::string_view key, const Record& record) {
  swap_separators(key, to_.subject);
  if (!is_subject(to_.subject) || !has_bridge_topic()) return to_.bridge_topic.reset();
  check_size(*bridge_topic_, record);
  require(client_.authorize(Action::produce, {"subject", vhost_.space(), to_.subject, kBridgeTopic}));
  to_.bridge_topic = bridge_topic_;
}

const Destinations::Target& Outbox::target_of(const Queue& queue) {
  recent_.resize(kRecentTargets);
  Recent& recent = recent_[static_cast<std::uint64_t>(queue.id) % kRecentTargets];
  if (recent.queue != &queue) {
    Result<TopicPtr> topic = client_.find_topic(queue.topic);
    if (!topic.is(Errc::not_found)) require(topic);
    // The core would refuse only this copy, with the others stored.
    if (topic) require(client_.authorize(Action::produce, {"topic", vhost_.space(), queue.name}));
    if (recent.queue == nullptr) recent_in_use_.push_back(&recent);
    recent = {
        &queue,
        {topic ? std::move(*topic) : nullptr, is_special(queue) ? std::make_shared<const Queue>(queue) : nullptr}};
  }
  return recent.target;
}

void Outbox::on_settled(Ticket first, Ticket last, const Status& outcome) {
  // A message for a queue that is being deleted goes the way of those that were in it.
  Report& report = reports_.emplace_back(Report{last - first + 1, outcome.is(Errc::not_found) ? Status() : outcome});
  for (; !refusable_.empty() && refusable_.front().ticket <= last; refusable_.pop_front()) {
    if (outcome.is(Errc::limit_reached)) dead_letter(refusable_.front(), report);
  }
  pass_reports_on();
}

void Outbox::dead_letter(const Refusable& refused, Report& report) {
  const std::size_t bytes = refused.copy.body.size() + kLetterOverhead;
  ++report.letters;
  letter_bytes_ += bytes;
  if (letter_bytes_ > kMostLetterBytes && !std::exchange(paused_, true)) transport_.pause_reading();
  dead_letter_refused(caller_, *refused.queue, refused.copy, std::nullopt, [this, &report, bytes](const Status&) {
    --report.letters;
    letter_bytes_ -= bytes;
    if (letter_bytes_ < kMostLetterBytes / 2 && std::exchange(paused_, false)) transport_.resume_reading();
    pass_reports_on();
  });
}

void Outbox::pass_reports_on() {
  for (; !reports_.empty() && reports_.front().letters == 0; reports_.pop_front()) {
    settle(reports_.front().tickets, reports_.front().outcome);
  }
}

void Outbox::settle(std::uint64_t tickets, const Status& outcome) {
  while (!runs_.empty()) {
    Run& run = runs_.front();
    std::uint64_t messages = run.messages;
    Status result;
    if (run.width != 0 && partial_tickets_ == 0 && tickets >= run.width) {
      messages = std::min(messages, tickets / run.width);
      tickets -= messages * run.width;
      result = outcome;
    } else if (run.width != 0) {
      const std::uint64_t taken = std::min(tickets, run.width - partial_tickets_);
      tickets -= taken;
      partial_tickets_ += taken;
      // A full queue must not hide a worse failure.
      if (taken != 0 && !outcome && (partial_outcome_ || !outcome.is(Errc::limit_reached))) partial_outcome_ = outcome;
      if (partial_tickets_ < run.width) return;
      partial_tickets_ = 0;
      messages = 1;
      result = std::exchange(partial_outcome_, {});
    }
    Sender& sender = *run.sender;
    run.messages -= messages;
    if (run.messages == 0) runs_.pop_front();
    sender.on_settled(messages, result);
  }
}

}  // namespace braid::amqp
