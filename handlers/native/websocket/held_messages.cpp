#include "native/websocket/held_messages.h"

namespace braid::native::websocket {

HeldMessages::HeldMessages(Loop& loop, Callback<void(PartitionIndex, Offset)> on_due)
    : loop_(loop), on_due_(std::move(on_due)), timer_(loop.make_timer([this] { expire(); })) {}

void HeldMessages::add(PartitionIndex partition, const MessageId& id, Offset offset, Duration timeout) {
  take(partition, id);
  const Place place = held_.emplace(Key{partition, id.entry, id.batch_index}, Held{offset}).first;
  ++unanswered_;
  if (timeout > Duration::zero()) schedule(place, timeout);
}

std::optional<Offset> HeldMessages::take(PartitionIndex partition, const MessageId& id) {
  const auto place = held_.find({partition, id.entry, id.batch_index});
  if (place == held_.end()) return std::nullopt;
  const Offset offset = place->second.offset;
  erase(place);
  return offset;
}

void HeldMessages::forget(PartitionIndex partition, EntryId entry, OffsetRange offsets) {
  auto place = held_.lower_bound({partition, entry, -1});
  while (place != held_.end() && std::get<PartitionIndex>(place->first) == partition &&
         place->second.offset < offsets.end) {
    place = place->second.offset >= offsets.begin ? erase(place) : std::next(place);
  }
}

void HeldMessages::put_off(PartitionIndex partition, const MessageId& id, Duration delay) {
  const auto place = held_.find({partition, id.entry, id.batch_index});
  if (place == held_.end() || std::exchange(place->second.answered, true)) return;
  --unanswered_;
  schedule(place, delay);
}

void HeldMessages::clear() {
  held_.clear();
  by_time_.clear();
  unanswered_ = 0;
}

void HeldMessages::schedule(Place place, Duration delay) {
  std::optional<Duration>& due = place->second.due;
  if (due) by_time_.erase({*due, place->first});
  due = loop_.uptime() + delay;
  const auto added = by_time_.emplace(*due, place->first).first;
  if (added == by_time_.begin()) timer_->arm(delay);
}

HeldMessages::Place HeldMessages::erase(Place place) {
  const Held& held = place->second;
  if (held.due) by_time_.erase({*held.due, place->first});
  if (!held.answered) --unanswered_;
  return held_.erase(place);
}

void HeldMessages::expire() {
  const Duration now = loop_.uptime();
  while (!by_time_.empty()) {
    const auto [due, key] = *by_time_.begin();
    if (due > now) return timer_->arm(due - now);
    const auto place = held_.find(key);
    const Offset offset = place->second.offset;
    erase(place);
    on_due_(std::get<PartitionIndex>(key), offset);
  }
}

}  // namespace braid::native::websocket
