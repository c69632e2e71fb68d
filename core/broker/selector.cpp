#include "broker/selector.h"

#include <algorithm>
#include <utility>

#include "broker/partition.h"
#include "broker/shard.h"

namespace braid::broker {
namespace {

using Choice = Selector::Choice;
using Kind = Choice::Kind;

// How far ahead one choice looks in a decoded entry. Consumers may take it a record at a time.
constexpr std::int64_t kLongestRun = 64;

Choice read_at(Offset offset) { return {Kind::read, {offset, offset + 1}}; }

}  // namespace

bool Selector::needs_index() const { return state_.rules.max_priority > 0 || state_.rules.max_ready_bytes; }

// A discard was shown to the subscription that gave it up.
bool Selector::shows_uncommitted() const { return state_.rules.uncommitted || state_.holds_discards(); }

bool Selector::index_looks_into(const Entry& entry) const {
  return index_ && (entry.batch.has_priorities || state_.rules.max_ready_bytes);
}

OffsetRange Selector::visible() const {
  const PartitionStatus status = partition_.status();
  return {status.start, shows_uncommitted() ? status.end : status.stable};
}

Offset Selector::deliverable_end() const {
  const Offset end = visible().end;
  const std::map<Offset, Offset>& hidden = partition_.compacted_view().hidden().ranges();
  return state_.compacted && !hidden.empty() && hidden.rbegin()->second >= end ? hidden.rbegin()->first : end;
}

std::int64_t Selector::policy_ttl_ms() const {
  return watch_ == Watch::never ? 0 : partition_.policy().message_ttl_ms.value_or(0);
}

// Also while nobody consumes, or what waits behind a delayed record would not expire.
bool Selector::holds_back_delayed() const {
  const bool expiring = watch_ == Watch::always && state_.held.empty() && policy_ttl_ms() > 0;
  return state_.rules.delays || (!needs_index() && (state_.delays || expiring));
}

std::int64_t Selector::ready_count() const {
  const OffsetRange shown = visible();
  const OffsetSet& ready = state_.ready;
  return ready.size() - ready.count_within({0, shown.begin}) - ready.count_within({shown.end, kEndlessOffset});
}

Timestamp Selector::next_wake() const { return std::min(head_deadline_, delayed_ ? delayed_->next_due() : kNever); }

EntryPtr Selector::find_entry(Offset offset, std::span<const EntryPtr> fetched) const {
  const auto at = std::partition_point(fetched.begin(), fetched.end(),
                                       [offset](const EntryPtr& entry) { return entry->end_offset() <= offset; });
  return at != fetched.end() && (*at)->first_offset <= offset ? *at : partition_.log().cached(offset);
}

Choice Selector::choose(Demand demand, std::span<const EntryPtr> fetched) {
  const Timestamp now = partition_.shard().loop.now();
  if (delayed_) delayed_->take_due(now, state_.ready);
  const Timestamp known_deadline = std::exchange(head_deadline_, kNever);
  const Offset known_head = std::exchange(head_, -1);
  const OffsetSet& ready = state_.ready;
  const OffsetRange shown = visible();
  // Held and delayed ones too, or they would hold all that follows back from retention.
  if (state_.cursor.unacknowledged().first_from(0).begin < shown.begin) {
    return {.kind = Kind::skip, .absent = {{0, shown.begin}}};
  }
  if (ready.first_from(0).begin >= shown.end) {
    put_down();
    return {};
  }

  Offset next = ready.front().begin;
  std::optional<std::uint8_t> level;
  if (needs_index()) {
    if (std::optional<Choice> first = extend_index(fetched)) return std::move(*first);
    if (const auto candidate = index_->candidate(ready)) {
      next = candidate->offset;
      level = candidate->level;
    }
  }
  if (demand == Demand::none && next == known_head && now < known_deadline && !overflows()) {
    head_ = known_head;
    head_deadline_ = known_deadline;
    return {};
  }
  const bool idle = demand == Demand::none && watch_ != Watch::always && policy_ttl_ms() == 0;
  if (std::optional<Choice> hidden = find_hidden({next, next + 1})) return std::move(*hidden);
  EntryPtr entry = find_entry(next, fetched);
  if (!entry) return idle ? Choice{} : read_at(next);
  if (std::optional<Choice> absent = find_absent(entry)) return std::move(*absent);
  if (std::optional<Choice> hidden = find_hidden({next, entry->end_offset()})) return std::move(*hidden);
  if (idle) return {};
  const OffsetRange rest{next, entry->end_offset()};
  return judge({Kind::deliver, rest, std::move(entry)}, level, demand);
}

// Markers, aborted records, and those that compaction has removed.
std::optional<Choice> Selector::find_absent(const EntryPtr& entry) {
  if (!entry->batch.has_records() || (!shows_uncommitted() && partition_.transactions().is_aborted(*entry))) {
    return Choice{.kind = Kind::skip, .absent = {entry->offsets()}};
  }
  if (entry->batch.missing == 0 || std::exchange(sifted_, entry).lock() == entry) return std::nullopt;
  const Result<RecordsPtr> records = decode(entry);
  if (!records) return std::nullopt;  // The consumer meets the same fault, and reports it.
  Choice choice{.kind = Kind::skip, .records = *records};
  Offset next = entry->first_offset;
  for (const Record& record : choice.records->all()) {
    if (next < record.offset) choice.absent.push_back({next, record.offset});
    next = record.offset + 1;
  }
  choice.absent.push_back({next, entry->end_offset()});
  return choice;
}

// The stretches of ready records that begin in `window`, and that the compacted view leaves out.
std::optional<Choice> Selector::find_hidden(OffsetRange window) const {
  if (!state_.compacted) return std::nullopt;
  const OffsetSet& hidden = partition_.compacted_view().hidden();
  Choice choice{Kind::skip};
  for (OffsetRange range = hidden.first_from(window.begin); range.begin < window.end;
       range = hidden.first_from(range.end)) {
    if (state_.ready.first_from(range.begin).begin < range.end) choice.absent.push_back(range);
  }
  return choice.absent.empty() ? std::nullopt : std::optional(std::move(choice));
}

// Gives what must be done before the index has all that is visible.
std::optional<Choice> Selector::extend_index(std::span<const EntryPtr> fetched) {
  if (!index_) index_ = std::make_unique<BacklogIndex>(state_.rules.min_priority, state_.rules.max_priority);
  const OffsetSet& unacknowledged = state_.cursor.unacknowledged();
  const OffsetRange shown = visible();
  while (true) {
    const Offset next = unacknowledged.first_from(std::max(index_->end(), shown.begin)).begin;
    while (!expected_.empty() && expected_.front().offsets.end <= next) expected_.pop_front();
    if (next >= shown.end) return std::nullopt;
    const EntryPtr entry = find_entry(next, fetched);
    if (!entry) return read_at(next);
    if (std::optional<Choice> absent = find_absent(entry)) return absent;
    if (!index_looks_into(*entry)) {
      index_->add_plain(entry->offsets());
      continue;
    }
    const Result<RecordsPtr> records = decode(entry);
    index_->add(records ? (*records)->all() : std::span<const Record>(), entry->end_offset(), unacknowledged,
                state_.ready);
  }
}

Timestamp Selector::deadline_of(const Entry& entry, const Record* record) const {
  if (state_.holds_discards()) return kNever;
  const auto after = [](Timestamp start, std::int64_t ms) { return start + std::min(ms, kNever - start); };
  Timestamp deadline = record != nullptr && record->expires_at != 0 ? record->expires_at : kNever;
  if (state_.rules.ttl) deadline = std::min(deadline, after(entry.append_time, state_.rules.ttl->count()));
  if (const std::int64_t ttl = policy_ttl_ms(); ttl > 0) {
    deadline = std::min(deadline, after(std::max(entry.append_time, record != nullptr ? record->deliver_at : 0), ttl));
  }
  return deadline;
}

bool Selector::has_expired(const Entry& entry, const Record* record, Demand demand, Timestamp now) const {
  if (deadline_of(entry, record) > now) return false;
  return demand != Demand::just_now || entry.end_offset() != partition_.log().status().end;
}

bool Selector::is_early(const Record& record, Timestamp now) const {
  return record.deliver_at > now && holds_back_delayed();
}

// Where the records that share the fate of a decoded choice's first one end, or where `most` of them do.
Offset Selector::run_end(const Choice& choice, Demand demand, Timestamp now, bool expired, std::int64_t most) const {
  const Record* head = choice.records->at(choice.offsets.begin);
  const Record* limit = head + std::min<std::int64_t>(most, std::to_address(choice.records->all().end()) - head);
  const auto differs = [&](const Record& record) {
    return is_early(record, now) || has_expired(*choice.entry, &record, demand, now) != expired ||
           (index_ && index_->level_of(record) != index_->level_of(*head));
  };
  return std::prev(std::find_if(head + 1, limit, differs))->offset + 1;
}

void Selector::lengthen(Choice& choice, Demand demand) const {
  if (!choice.records || choice.records->at(choice.offsets.begin) == nullptr) return;
  choice.offsets.end = run_end(choice, demand, partition_.shard().loop.now(), false, choice.entry->batch.count);
}

// Narrows the rest of an entry to the records at its front that share one fate.
Choice Selector::judge(Choice choice, std::optional<std::uint8_t> level, Demand demand) {
  const Entry& entry = *choice.entry;
  const Offset first = choice.offsets.begin;
  const Timestamp now = partition_.shard().loop.now();
  if (index_looks_into(entry) || entry.batch.has_deadlines) {
    if (Result<RecordsPtr> records = decode(choice.entry)) choice.records = std::move(*records);
  }
  decoded_ = choice.records;
  const Record* head = choice.records ? choice.records->at(first) : nullptr;
  const bool expired = has_expired(entry, head, demand, now);

  if (head == nullptr) {
    if (level > 0) {
      index_->rule_out(*level, choice.offsets);
      choice.kind = Kind::again;
      return choice;
    }
  } else if (level && index_->level_of(*head) != level) {
    const auto all = choice.records->all();
    const auto* same = std::find_if(head, std::to_address(all.end()),
                                    [&](const Record& record) { return index_->level_of(record) == level; });
    index_->rule_out(*level, {first, same == std::to_address(all.end()) ? entry.end_offset() : same->offset});
    choice.kind = Kind::again;
    return choice;
  } else if (is_early(*head, now)) {
    if (!delayed_) delayed_ = std::make_unique<DelayQueue>();
    delayed_->add(first, head->deliver_at, now);
    state_.ready.remove({first, first + 1});
    choice.kind = Kind::again;
    return choice;
  } else {
    choice.offsets.end = run_end(choice, demand, now, expired, kLongestRun);
  }

  if (demand != Demand::none && !expired) return choice;
  choice.offsets.end = std::min(choice.offsets.end, state_.ready.first_from(first).end);
  if (expired) {
    choice.kind = Kind::give_up;
    choice.cause = Discard::expired;
    return choice;
  }
  if (overflows()) return shed(std::move(choice));
  head_ = first;
  head_deadline_ = deadline_of(entry, head);
  return {};
}

bool Selector::overflows() const {
  const SubscriptionRules& rules = state_.rules;
  if (rules.overflow != Overflow::drop_oldest) return false;
  return (rules.max_ready && ready_count() > *rules.max_ready) ||
         (rules.max_ready_bytes && index_->ready_bytes() > *rules.max_ready_bytes);
}

// Gives up no more of the choice than the limits need.
Choice Selector::shed(Choice choice) const {
  const SubscriptionRules& rules = state_.rules;
  const std::int64_t too_many = rules.max_ready ? ready_count() - *rules.max_ready : 0;
  choice.offsets.end = choice.offsets.begin + std::clamp<std::int64_t>(too_many, 1, choice.offsets.size());
  choice.kind = Kind::give_up;
  choice.cause = Discard::overflowed;
  return choice;
}

std::size_t Selector::room_for(std::span<const Record> records) const {
  const SubscriptionRules& rules = state_.rules;
  const std::int64_t ready = ready_count();
  // What consumers are waiting for never joins the backlog.
  std::int64_t waiting = ready + partition_.log().next_offset() - visible().end;
  if (ready == 0) waiting -= state_.roster.credit(state_.active);
  std::int64_t bytes = index_ ? index_->ready_bytes() : 0;
  const Offset first_to_wait = partition_.log().next_offset() - (waiting - ready);
  for (const auto& [offsets, size] : expected_) {
    bytes += size * std::clamp<std::int64_t>(offsets.end - first_to_wait, 0, offsets.size()) / offsets.size();
  }
  for (std::size_t fitting = 0; fitting < records.size(); ++fitting) {
    if (++waiting <= 0) continue;
    bytes += value_bytes(records[fitting]);
    if (waiting > rules.max_ready.value_or(waiting) || bytes > rules.max_ready_bytes.value_or(bytes)) return fitting;
  }
  return records.size();
}

void Selector::expect(std::span<const Record> records) {
  if (!state_.rules.max_ready_bytes || records.empty()) return;
  const Offset first = partition_.log().next_offset();
  Expected& append = expected_.emplace_back(Expected{{first, first + std::ssize(records)}, 0});
  for (const Record& record : records) append.bytes += value_bytes(record);
}

void Selector::on_taken(const Choice& choice, OffsetRange offsets) {
  if (!index_ || !choice.records) return;
  for (Offset offset = offsets.begin; offset < offsets.end; ++offset) index_->hold(*choice.records->at(offset));
}

void Selector::on_released(OffsetRange offsets) {
  if (index_) index_->release(offsets);
}

void Selector::on_acknowledged(OffsetRange offsets) {
  if (delayed_) delayed_->remove(offsets);
  if (!index_) return;
  index_->forget_held(offsets);
  // Nothing says how large these were, so the backlog is read again.
  if (state_.ready.first_from(offsets.begin).begin < std::min(offsets.end, index_->end())) index_.reset();
}

void Selector::reset() {
  if (delayed_) {
    for (const OffsetRange& range : delayed_->offsets().within()) state_.ready.add(range);
  }
  delayed_.reset();
  index_.reset();
  expected_.clear();
  sifted_.reset();
  put_down();
  head_ = -1;
}

}  // namespace braid::broker
