#include "native/acknowledger.h"

#include <algorithm>

#include "native/positions.h"

namespace braid::native {
namespace {

// Bounds the memory of a consumer that never acknowledges. What is forgotten is looked up.
constexpr std::size_t kMaxRemembered = 100'000;

}  // namespace

void Acknowledger::note_delivered(EntryId id, OffsetRange offsets) {
  if (delivered_.size() == kMaxRemembered) {
    rearranged_.erase(delivered_.begin()->first);
    delivered_.erase(delivered_.begin());
  }
  delivered_.emplace_hint(delivered_.end(), id, offsets);
}

void Acknowledger::note_share(EntryId id, const std::vector<OffsetRange>& share) {
  const bool still_has_some = delivered_.contains(id);
  if (share.empty() || !still_has_some) shares_.erase(id);
  if (share.empty() || (still_has_some && !shares_.contains(id))) return;
  if (shares_.size() == kMaxRemembered) shares_.erase(shares_.begin());
  for (const OffsetRange& range : share) shares_[id].add(range);
}

void Acknowledger::resolve(Verb verb, const std::vector<std::string_view>& ids, Done<std::vector<OffsetRange>> done) {
  resolved_.emplace();
  apply(verb, ids, [this, done = std::move(done)](const Status& found) {
    std::vector<OffsetRange> offsets = *std::exchange(resolved_, std::nullopt);
    done(found ? Result<std::vector<OffsetRange>>(std::move(offsets)) : found.error());
  });
}

void Acknowledger::apply(Verb verb, const std::vector<std::string_view>& ids, Done<> done) {
  std::vector<MessageId> unknown;
  for (const std::string_view bytes : ids) {
    MessageId id = parse_message_id(bytes);
    if (id.entry <= acknowledged_through_) continue;
    if (const std::optional<OffsetRange> entry = recall(verb, id)) {
      apply(verb, id, *entry);
    } else if (id.ack_set.empty() || trusts_old_ack_sets_) {
      unknown.push_back(std::move(id));
    }
  }
  if (unknown.empty()) {
    if (done) done({});
    return;
  }
  search_ = std::make_unique<Search>(transport_);
  search_->verb = verb;
  search_->ids = std::move(unknown);
  search_->done = std::move(done);
  search_next();
}

std::optional<OffsetRange> Acknowledger::recall(Verb verb, const MessageId& id) const {
  if (latest_ && latest_->first == id.entry) return latest_->second;
  const auto found = delivered_.lower_bound(id.entry);
  if (found == delivered_.end()) return std::nullopt;
  if (found->first == id.entry) return found->second;
  // A client that is inside a batch acknowledges through the id before it, which may never have existed.
  const bool just_before = id.entry == EntryId{found->first.ledger, found->first.entry - 1};
  if (verb != Verb::acknowledge_through || !id.ack_set.empty() || !just_before) return std::nullopt;
  return OffsetRange{found->second.begin, found->second.begin};
}

void Acknowledger::search_next() {
  locate(reader_, search_->ids.back().entry, [this](Result<OffsetRange> entry) {
    if (!entry) return finish_search(entry.error());
    std::vector<MessageId>& ids = search_->ids;
    for (const EntryId located = ids.back().entry; !ids.empty() && ids.back().entry == located; ids.pop_back()) {
      apply(search_->verb, ids.back(), *entry);
    }
    if (ids.empty()) return finish_search({});
    search_next();
  });
}

void Acknowledger::finish_search(const Status& outcome) {
  const std::unique_ptr<Search> search = std::move(search_);
  if (search->done) search->done(outcome);
}

void Acknowledger::apply(Verb verb, const MessageId& id, OffsetRange entry) {
  const auto parts = rearranged_.find(id.entry);
  const bool rearranged = parts != rearranged_.end();
  // Once it is forgotten that an entry was rearranged, nothing else may be known of it.
  if (!entry.empty() && !rearranged) latest_.emplace(id.entry, entry);
  bool finished = verb == Verb::release || id.ack_set.empty();
  if (verb == Verb::release) {
    if (!entry.empty()) consumer_.release(source_, entry, Release::counted);
  } else if (finished && rearranged && !parts->second.empty()) {
    const Offset end = parts->second.front();
    parts->second.erase(parts->second.begin());
    finished = false;
    verb == Verb::acknowledge ? acknowledge({entry.begin, end}) : acknowledge_below(end);
  } else {
    if (verb == Verb::acknowledge_through) acknowledge_below(finished ? entry.end : entry.begin);
    if (verb == Verb::acknowledge && finished) acknowledge_share(id.entry, entry);
    if (!finished && !rearranged) {
      for (const OffsetRange& range : acknowledged_by(id.ack_set, entry)) acknowledge_share(id.entry, range);
    }
  }

  if (verb == Verb::acknowledge_through) {
    delivered_.erase(delivered_.begin(), delivered_.lower_bound(id.entry));
    rearranged_.erase(rearranged_.begin(), rearranged_.lower_bound(id.entry));
    if (finished && !entry.empty() && !resolved_) acknowledged_through_ = id.entry;
  }
  if (!finished) return;
  delivered_.erase(id.entry);
  rearranged_.erase(id.entry);
}

void Acknowledger::acknowledge_below(Offset end) {
  Offset begin = 0;
  for (const OffsetRange& kept : withheld_.within({0, end})) {
    acknowledge({begin, kept.begin});
    begin = kept.end;
  }
  acknowledge({begin, end});
}

void Acknowledger::acknowledge_share(EntryId id, OffsetRange offsets) {
  const auto share = shares_.find(id);
  if (share == shares_.end()) return acknowledge(offsets);
  for (const OffsetRange& range : share->second.within(offsets)) acknowledge(range);
}

void Acknowledger::acknowledge(OffsetRange offsets) {
  if (offsets.empty()) return;
  resolved_ ? resolved_->push_back(offsets) : consumer_.acknowledge(source_, offsets);
}

}  // namespace braid::native
