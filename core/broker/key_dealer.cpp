#include "broker/key_dealer.h"

#include <algorithm>

#include "braid/hash.h"
#include "braid/pulsar_format.h"
#include "braid/text.h"

namespace braid::broker {
namespace {

constexpr std::size_t kPointsPerMember = 128;
// Of parked records, and of held stretches of one slot. Past either, dealing waits.
constexpr std::int64_t kMostTracked = 1'000'000;

Error conflict(std::string message) { return {Errc::conflict, std::move(message)}; }

}  // namespace

Status KeyDealer::join(const Member& member, const std::vector<SlotRange>& slots, OffsetSet& ready) {
  if (slots.empty() == claims_slots_) return conflict("either all of its consumers name their key slots, or none");
  if (!claims_slots_) spread(member);
  if (Status claimed = claim(member.id, slots); !claimed) {
    std::erase_if(claims_, [&member](const auto& claim) { return claim.second.consumer == member.id; });
    return claimed;
  }
  unpark_all(ready);
  return {};
}

Status KeyDealer::claim(ConsumerId consumer, const std::vector<SlotRange>& slots) {
  for (const SlotRange& range : slots) {
    const auto next = claims_.lower_bound(range.first);
    if (range.first > range.last || (next != claims_.end() && next->second.first <= range.last)) {
      return conflict(concat("key slots ", range.first, " to ", range.last, " are no range, or overlap another"));
    }
    claims_.emplace_hint(next, range.last, Claim{range.first, consumer});
  }
  return {};
}

// By name, so that a consumer that comes back gets its keys again. Namesakes go on from other points.
void KeyDealer::spread(const Member& member) {
  std::string seed = member.name;
  if (ring_.contains(murmur3(concat(0, '/', seed)))) seed += std::to_string(member.id);
  for (std::size_t point = 0; point < kPointsPerMember; ++point)
    ring_.emplace(murmur3(concat(point, '/', seed)), member.id);
}

void KeyDealer::leave(ConsumerId consumer, OffsetSet& ready) {
  const std::size_t lost =
      std::erase_if(ring_, [consumer](const auto& point) { return point.second == consumer; }) +
      std::erase_if(claims_, [consumer](const auto& claim) { return claim.second.consumer == consumer; });
  if (lost > 0) unpark_all(ready);
}

ConsumerId KeyDealer::owner_of(KeySlot slot) const {
  if (claims_slots_) {
    const auto claim = claims_.lower_bound(slot);
    return claim != claims_.end() && claim->second.first <= slot ? claim->second.consumer : 0;
  }
  const auto point = ring_.lower_bound(std::uint32_t{slot} << 16);
  return (point == ring_.end() ? ring_.begin() : point)->second;
}

// A Pulsar batch goes by its own key, since its producer holds one id for all of it.
void KeyDealer::learn_slots(const EntryPtr& entry) {
  if (std::exchange(entry_, entry).lock() == entry) return;
  // Records without a key have no order to keep, and spread entry by entry.
  const auto keyless = static_cast<KeySlot>(murmur3(std::to_string(entry->first_offset)));
  const auto slot_of = [keyless](std::string_view key) {
    return key.empty() ? keyless : static_cast<KeySlot>(murmur3(key));
  };
  const std::optional<std::string> key = pulsar_outline_of(*entry).key;
  slots_.assign(1, slot_of(key.value_or("")));
  if (key) return;
  const Result<RecordsPtr> records = decode(entry);
  if (!records) return;  // The consumer meets the same fault, and reports it.
  slots_.resize(entry->batch.count);
  for (const Record& record : (*records)->all())
    slots_[record.offset - entry->first_offset] = slot_of(record.key.value_or(""));
}

KeyDealer::KeySlot KeyDealer::slot_at(const Entry& entry, Offset offset) const {
  return slots_.size() == 1 ? slots_.front() : slots_[offset - entry.first_offset];
}

OffsetRange KeyDealer::same_slot(const Entry& entry, OffsetRange range) const {
  if (slots_.size() == 1) return range;
  Offset end = range.begin + 1;
  while (end < range.end && slot_at(entry, end) == slot_at(entry, range.begin)) ++end;
  return {range.begin, end};
}

// Where to note the record if it must wait; null if it need not.
OffsetSet* KeyDealer::obstacle(Offset offset, KeySlot slot, const Member& owner) {
  const auto holding = holdings_.find(slot);
  if (holding != holdings_.end() && holding->second.consumer != owner.id) return &holding->second.waiting;
  OffsetSet& waiting = backed_up_[owner.id].waiting;
  const bool has_room = owner.can_receive() || std::ranges::find(served_, owner.id) != served_.end();
  return has_room && waiting.first_from(0).begin > offset ? nullptr : &waiting;
}

// It gets all its records of the entry now, so that the entry is neither cut nor read again for each grant.
void KeyDealer::begin_serving(const Entry& entry, const Member& owner, OffsetSet& ready) {
  if (std::ranges::find(served_, owner.id) != served_.end()) return;
  served_.push_back(owner.id);
  OffsetSet& waiting = backed_up_[owner.id].waiting;
  for (const OffsetRange& range : waiting.within(entry.offsets())) unpark(range, ready);
  waiting.remove(entry.offsets());
}

std::optional<KeyDealer::Run> KeyDealer::next_run(const EntryPtr& entry, OffsetRange window, Roster& roster,
                                                  OffsetSet& ready) {
  learn_slots(entry);
  Run run;
  std::int64_t room = 0;
  bool full = std::ssize(held_) >= kMostTracked;
  for (OffsetRange part = ready.first_from(window.begin); !full && part.begin < window.end;
       part = ready.first_from(part.end)) {
    part = same_slot(*entry, {part.begin, std::min(part.end, window.end)});
    const KeySlot slot = slot_at(*entry, part.begin);
    const ConsumerId owner_id = owner_of(slot);
    if (run.member != nullptr && (run.member->id != owner_id || room == 0)) break;
    Member* owner = run.member != nullptr ? run.member : roster.find(owner_id);
    OffsetSet* waiting = owner != nullptr ? obstacle(part.begin, slot, *owner) : nullptr;
    if (owner == nullptr || waiting != nullptr) {
      if (run.member != nullptr) break;
      full = parked_.size() >= kMostTracked;
      if (!full) park(*entry, part, waiting, ready);
      continue;
    }
    if (run.member == nullptr) {
      run = {owner, part};
      room = owner->whole_entries ? window.size() : owner->credit;
      if (owner->whole_entries) begin_serving(*entry, *owner, ready);
    }
    part.end = part.begin + std::min(part.size(), room);
    room -= part.size();
    run.window.end = part.end;
    if (keeps_order_) hold(part, slot, owner_id);
  }
  if (run.member == nullptr) served_.clear();
  return full ? std::nullopt : std::optional(run);
}

void KeyDealer::park(const Entry& entry, OffsetRange offsets, OffsetSet* waiting, OffsetSet& ready) {
  oldest_parked_ = parked_.empty() ? entry.append_time : std::min(oldest_parked_, entry.append_time);
  if (waiting != nullptr) waiting->add(offsets);
  ready.remove(offsets);
  parked_.add(offsets);
}

void KeyDealer::hold(OffsetRange offsets, KeySlot slot, ConsumerId consumer) {
  Holding& holding = holdings_[slot];
  holding.consumer = consumer;
  holding.records += offsets.size();
  held_.emplace_hint(held_.end(), offsets.begin, Held{offsets.end, slot});
}

void KeyDealer::let_go(OffsetRange offsets, OffsetSet& ready) {
  auto at = held_.upper_bound(offsets.begin);
  if (at != held_.begin() && std::prev(at)->second.end > offsets.begin) --at;
  while (at != held_.end() && at->first < offsets.end) {
    const auto [begin, held] = *at;
    at = held_.erase(at);
    if (begin < offsets.begin) held_.emplace_hint(at, begin, Held{offsets.begin, held.slot});
    if (held.end > offsets.end) held_.emplace_hint(at, offsets.end, held);
    const auto holding = holdings_.find(held.slot);
    holding->second.records -= std::min(held.end, offsets.end) - std::max(begin, offsets.begin);
    if (holding->second.records > 0) continue;
    for (const auto& [first, end] : holding->second.waiting.ranges()) unpark({first, end}, ready);
    holdings_.erase(holding);
  }
}

void KeyDealer::unpark(OffsetRange window, OffsetSet& ready) {
  for (const OffsetRange& range : parked_.within(window)) ready.add(range);
  parked_.remove(window);
}

void KeyDealer::unpark_some(const Roster& roster, OffsetSet& ready) {
  for (const Member& member : roster.members()) {
    const auto own = member.can_receive() ? backed_up_.find(member.id) : backed_up_.end();
    if (own == backed_up_.end()) continue;
    Queue& queue = own->second;
    while (!queue.waiting.empty() && !ready.contains(queue.unparked)) {
      const OffsetRange first = queue.waiting.front();
      queue.unparked = std::min(parked_.first_from(first.begin).begin, first.end - 1);
      queue.waiting.remove({0, queue.unparked + 1});
      unpark({queue.unparked, queue.unparked + 1}, ready);
    }
  }
}

void KeyDealer::unpark_all(OffsetSet& ready) {
  unpark({0, kEndlessOffset}, ready);
  backed_up_.clear();
  for (auto& holding : holdings_) holding.second.waiting.clear();
}

}  // namespace braid::broker
