#include "broker/roster.h"

#include <algorithm>

namespace braid::broker {

std::int64_t record_count(const Delivery& delivery) {
  std::int64_t records = 0;
  for (const OffsetRange& range : delivery.offsets) records += range.size();
  return records;
}

Traffic::Amount amount_of(const Delivery& delivery) {
  const Batch& batch = delivery.entry->batch;
  const std::int64_t records = record_count(delivery);
  return {records, records * static_cast<std::int64_t>(batch.body.size() / (batch.count - batch.missing))};
}

std::int64_t window_bytes(const Delivery& delivery) {
  constexpr std::int64_t kRecordOverhead = 32;
  const Traffic::Amount amount = amount_of(delivery);
  return amount.bytes + amount.records * kRecordOverhead;
}

Member* Roster::find(ConsumerId consumer) {
  const auto member = std::ranges::find(members_, consumer, &Member::id);
  return member == members_.end() ? nullptr : &*member;
}

Status Roster::admits(Sharing sharing) const {
  if (!members_.empty() && sharing_ == Sharing::exclusive) return Error{Errc::busy, "it has an exclusive consumer"};
  if (!members_.empty() && sharing_ != sharing) return Error{Errc::busy, "it has consumers of another type"};
  return {};
}

Status Roster::join(Member member, Sharing sharing) {
  if (Status admitted = admits(sharing); !admitted) return admitted;
  sharing_ = sharing;
  members_.push_back(std::move(member));
  return {};
}

void Roster::apply(ConsumerId consumer, const Command& command) {
  const auto member = std::ranges::find(members_, consumer, &Member::id);
  if (member == members_.end()) return;
  member->credit += command.credit;
  member->window += command.window;
  if (command.kind == Command::Kind::halt) member->credit = 0;
  if (command.kind == Command::Kind::rewind) ++member->generation;
  if (command.kind == Command::Kind::stop || command.kind == Command::Kind::leave) members_.erase(member);
}

ConsumerId Roster::choose_active(const Topic& topic, PartitionIndex partition) const {
  std::vector<const Member*> best;
  for (const Member& member : members_) {
    if (!best.empty() && member.priority > best.front()->priority) best.clear();
    if (best.empty() || member.priority == best.front()->priority) best.push_back(&member);
  }
  if (best.empty()) return 0;
  // Partitions may have seen the members join in different orders, and must still spread evenly.
  if (topic.partitioned) {
    std::stable_sort(best.begin(), best.end(), [](const Member* a, const Member* b) { return a->name < b->name; });
  }
  return best[partition % best.size()]->id;
}

bool Roster::anyone_can_receive(ConsumerId only) const {
  return std::any_of(members_.begin(), members_.end(),
                     [only](const Member& member) { return member.can_receive() && (only == 0 || member.id == only); });
}

std::int64_t Roster::credit(ConsumerId only) const {
  constexpr std::int64_t kPlenty = std::int64_t{1} << 32;
  std::int64_t total = 0;
  for (const Member& member : members_) {
    if (member.can_receive() && (only == 0 || member.id == only)) total += std::min(member.credit, kPlenty);
  }
  return total;
}

Member* Roster::next(ConsumerId only) {
  Member* chosen = nullptr;
  const std::size_t first = turn_;
  for (std::size_t step = 0; step < members_.size(); ++step) {
    const std::size_t place = (first + step) % members_.size();
    Member& member = members_[place];
    if (!member.can_receive() || (only != 0 && member.id != only)) continue;
    if (chosen != nullptr && member.priority <= chosen->priority) continue;
    chosen = &member;
    turn_ = place + 1;
  }
  return chosen;
}

}  // namespace braid::broker
