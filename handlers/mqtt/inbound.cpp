#include "mqtt/inbound.h"

#include <algorithm>

#include "braid/metrics.h"
#include "braid/text.h"
#include "mqtt/home_call.h"

namespace braid::mqtt {
namespace {

// Far more than there are packet ids, so only a client that ignores its answers gets here.
constexpr std::size_t kMaxPendingAnswers = std::size_t{1} << 20;

constexpr const char* kReservedTopics = "only the broker publishes to $SYS/";
constexpr std::string_view kUnacknowledged = "a PUBLISH is not acknowledged";

}  // namespace

Status Inbound::restore(const std::vector<StateItem>& state) {
  for (const StateItem& item : state) {
    const std::optional<std::uint64_t> number = state_number(StateKind::generations, item.key);
    if (!number) continue;
    ByteReader reader(item.value);
    for (std::uint32_t& generation : pages_[*number].generations) generation = reader.varint();
    if (!reader.ok()) return Error{Errc::corrupt, "its record of released packet ids is cut short"};
  }
  return {};
}

void Inbound::on_publish(Publish publish) {
  ++context_.counters.publishes_received;
  context_.counters.payload_received += std::ssize(publish.payload);
  if (publish.properties != nullptr && publish.properties->topic_alias) resolve_alias(publish);
  if (publish.qos == Qos::at_most_once) {
    store(publish, std::nullopt);
    if (unheard_.empty() || unheard_.back().second + 1 != published_) unheard_.push({published_, published_});
    unheard_.back().second = published_;
    return;
  }
  const PacketId id = publish.id;
  const bool exactly_once = publish.qos == Qos::exactly_once;
  if (exactly_once && id < unreleased_.size() && unreleased_[id]) {
    return enqueue({.ticket = published_, .id = id, .type = PacketType::pubrec, .cause = Cause::repeated});
  }
  // Only QoS 2 counts. How many at QoS 1 are unanswered depends on the disk, and the core stops reading for those.
  if (unreleased_count_ >= context_.options.receive_maximum && context_.writer.version() == Version::v5) {
    violate(Reason::receive_maximum_exceeded, "a PUBLISH is past mqtt.receive_maximum, which is ", unreleased_count_);
  }
  std::optional<Token> token;
  if (exactly_once) {
    set_unreleased(id, true);
    refused_.erase(id);
  }
  if (exactly_once && context_.persistent) {
    Page& page = pages_[id / kIdsPerPage];
    page.unused[id % kIdsPerPage] = false;
    token = Token{id, page.generations[id % kIdsPerPage]};
  }
  const Cause cause = store(publish, token);
  enqueue(
      {.ticket = published_, .id = id, .type = exactly_once ? PacketType::pubrec : PacketType::puback, .cause = cause});
}

void Inbound::resolve_alias(Publish& publish) {
  const std::size_t alias = publish.properties->topic_alias.value_or(0);
  if (alias == 0 || alias > context_.options.max_topic_aliases) {
    violate(Reason::bad_topic_alias, "PUBLISH has the Topic Alias ", alias, ", and mqtt.max_topic_aliases is ",
            context_.options.max_topic_aliases);
  }
  if (aliases_.size() < alias) aliases_.resize(alias);
  std::string& topic = aliases_[alias - 1];
  if (!publish.topic.empty()) topic = publish.topic;
  if (topic.empty()) violate(Reason::protocol_error, "the Topic Alias ", alias, " has not been given a topic");
  publish.topic = topic;
}

Inbound::Cause Inbound::store(const Publish& publish, std::optional<Token> token) {
  const bool modern = context_.writer.version() == Version::v5;
  if (is_system_name(publish.topic)) {
    if (publish.qos == Qos::at_most_once) context_.broker.metrics().count_dropped(Drop::denied, 1);
    if (!modern || publish.qos == Qos::at_most_once) violate(Reason::not_authorized, kReservedTopics);
    return Cause::reserved;
  }
  // A retained message can meet a filter that comes later.
  const bool named = grants_.any_no_local() || (publish.retain && modern);
  const Record record =
      to_record(publish, context_.broker.loop().now(), named ? context_.client_id : std::string_view(), origin_data_);
  published_ = publisher().publish_by_subject(record, token);
  return Cause::published;
}

void Inbound::on_release(PacketId id) {
  bool known = set_unreleased(id, false);
  Answer answer{.id = id, .type = PacketType::pubcomp};
  if (context_.persistent) {
    // Even with no publish seen here, since an earlier connection may have stored one.
    end_generation(answer);
    known = known || (context_.resumed && answer.save != 0);
  }
  answer.cause = known ? Cause::released : Cause::unknown_release;
  enqueue(answer);
}

void Inbound::end_generation(Answer& answer) {
  Page& page = pages_[answer.id / kIdsPerPage];
  std::uint32_t& generation = page.generations[answer.id % kIdsPerPage];
  // A repeat must not start another generation: the first answer lets the client publish before that is saved.
  if (!page.unused[answer.id % kIdsPerPage]) {
    page.unused[answer.id % kIdsPerPage] = true;
    if (!std::exchange(page.changed, true)) changed_pages_.push_back(answer.id / kIdsPerPage);
    ++generation;
    answer.save = saves_begun_ + 1;
  }
  answer.generation = generation - 1;
}

// Gives what it was before.
bool Inbound::set_unreleased(PacketId id, bool unreleased) {
  if (unreleased_.size() <= id) unreleased_.resize(id + 1);
  const bool before = unreleased_[id];
  unreleased_[id] = unreleased;
  if (before != unreleased) unreleased ? ++unreleased_count_ : --unreleased_count_;
  return before;
}

void Inbound::proceed() {
  for (; !answers_.empty(); answers_.pop()) {
    Answer& answer = answers_.front();
    if (!refusals_.empty()) pass_refusals(answer.ticket);
    if (answer.ticket > decided_ || answer.save > saves_ended_ || !send(answer)) return;
  }
  pass_refusals(published_ + 1);
}

// False if it must wait for a save.
bool Inbound::send(Answer& answer) {
  if (answer.cause == Cause::reserved) return send_refusal(answer, {Errc::denied, kReservedTopics});
  if (answer.cause == Cause::published && !refusals_.empty() && refusals_.front().first <= answer.ticket) {
    if (!send_refusal(answer, refusals_.front().error)) return false;
    --refusals_.front().unanswered;
    return true;
  }
  if (answer.cause == Cause::repeated && refused_.contains(answer.id)) return true;
  const Reason reason = answer.cause == Cause::unknown_release ? Reason::unknown_packet_id : Reason::success;
  context_.writer.acknowledge(context_.transport.output(), {answer.type, answer.id, reason});
  if (answer.type == PacketType::pubcomp && context_.persistent) publisher().spend({answer.id, answer.generation});
  return true;
}

bool Inbound::send_refusal(Answer& answer, const Error& error) {
  if (answer.type == PacketType::pubrec) {
    // An earlier connection may have stored this generation, which would hide the id's next message.
    if (context_.persistent && answer.save == 0) end_generation(answer);
    if (answer.save > saves_ended_) return false;
    if (context_.persistent) publisher().spend({answer.id, answer.generation});
    set_unreleased(answer.id, false);
    refused_.insert(answer.id);
  }
  context_.writer.acknowledge(context_.transport.output(), {answer.type, answer.id, reason_for(error)}, error.message);
  return true;
}

// Forgets the refusals of tickets below `end`. One at QoS 0 had no answer to go in.
void Inbound::pass_refusals(Ticket end) {
  for (; !refusals_.empty() && refusals_.front().last < end; refusals_.pop()) {
    if (refusals_.front().unanswered > 0) context_.coordinator.fail_at(kUnacknowledged, refusals_.front().error);
  }
}

void Inbound::begin_save(std::vector<StateItem>& changes) {
  ++saves_begun_;
  for (const std::size_t number : changed_pages_) {
    Page& page = pages_[number];
    page.changed = false;
    ByteWriter writer(changes.emplace_back(StateItem{state_key(StateKind::generations, number)}).value);
    for (const std::uint32_t generation : page.generations) writer.varint(generation);
  }
  changed_pages_.clear();
}

void Inbound::on_settled(Ticket first, Ticket last, const Status& outcome) {
  settled_ = last;
  count_lost(last, outcome);
  // After a passing failure the client should send the message again, which it does only on a new connection.
  if (!outcome && context_.writer.version() == Version::v5 && !is_passing(outcome.error().code)) {
    refusals_.push({first, last, last - first + 1, outcome.error()});
  } else if (!outcome) {
    failed_ = true;
    context_.coordinator.fail_at(kUnacknowledged, outcome.error());
  }
  if (!failed_) decided_ = last;
  context_.coordinator.proceed();
}

// A client does not send a publish at QoS 0 again.
void Inbound::count_lost(Ticket last, const Status& outcome) {
  std::int64_t settled = 0;
  while (!unheard_.empty() && unheard_.front().first <= last) {
    auto& run = unheard_.front();
    settled += static_cast<std::int64_t>(std::min(run.second, last) - run.first + 1);
    run.first = last + 1;
    if (run.second <= last) unheard_.pop();
  }
  if (outcome || settled == 0) return;
  context_.broker.metrics().count_dropped(outcome.is(Errc::denied) ? Drop::denied : Drop::refused, settled);
}

void Inbound::enqueue(Answer answer) {
  answers_.push(answer);
  if (answers_.size() > kMaxPendingAnswers) {
    context_.coordinator.fail(Reason::quota_exceeded,
                              concat("more than ", kMaxPendingAnswers, " packets wait for an answer"));
  }
}

Publisher& Inbound::publisher() {
  if (!publisher_) {
    publisher_ = context_.client.publisher({
        .on_settled = [this](Ticket first, Ticket last, const Status& outcome) { on_settled(first, last, outcome); },
        .producer = context_.name,
    });
  }
  return *publisher_;
}

}  // namespace braid::mqtt
