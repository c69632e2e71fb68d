#include "broker/transaction_index.h"

#include <algorithm>
#include <utility>

#include "broker/stored_form.h"

namespace braid::broker {
namespace {

// The first byte of a key in the partition's state.
constexpr char kAbort = 'a';
constexpr char kTransactor = 't';
// An ended transaction is remembered to refuse what was already on its way from the coordinator, which takes moments.
constexpr Timestamp kEndedMemoryMs = 5 * 60 * 1000;

std::string key_of(char kind, std::int64_t number) {
  std::string key(1, kind);
  ByteWriter(key).write<std::int64_t>(number);
  return key;
}

// Gives `read` the number in each key of a kind, and its value.
template <typename Read>
bool read_all(const log::DurableMap& map, char kind, Read read) {
  const log::DurableMap::Items& items = map.items();
  for (auto at = items.lower_bound(std::string(1, kind)); at != items.end() && at->first.front() == kind; ++at) {
    ByteReader in = read_versioned(at->second);
    read(ByteReader(std::string_view(at->first).substr(1)).read<std::int64_t>(), in);
    if (!in.ok()) return false;
  }
  return true;
}

}  // namespace

bool TransactionIndex::is_over(const TransactionId& id) const {
  const auto known = transactors_.find(id.transactor);
  return known != transactors_.end() && id.number <= known->second.ending;
}

Error TransactionIndex::refusal_of_late(const TransactionPart& records) const {
  const bool outdated = records.epoch < transactors_.at(records.id.transactor).marker_epoch;
  return {outdated ? Errc::fenced : Errc::no_transaction, "the transaction ended before this batch arrived"};
}

void TransactionIndex::expect_marker(const TransactionPart& marker) {
  TransactorState& state = transactors_[marker.id.transactor];
  if (marker.id.number < state.ending) return;
  state.ending = marker.id.number;
  state.marker_epoch = marker.epoch;
}

void TransactionIndex::note_end(const TransactionPart& marker, Timestamp now) {
  if (is_over(marker.id)) return;
  expect_marker(marker);
  TransactorState& state = transactors_.at(marker.id.transactor);
  state.ended = marker.id.number;
  state.last_seen = now;
  changed_transactors_.insert(marker.id.transactor);
}

void TransactionIndex::apply(const Entry& entry) {
  const TransactionPart& part = entry.batch.transaction;
  if (part.kind == TransactionPart::Kind::none) return;
  TransactorState& state = transactors_[part.id.transactor];
  if (!part.is_marker() && state.open_from >= 0) return;
  changed_transactors_.insert(part.id.transactor);
  state.last_seen = entry.append_time;
  if (!part.is_marker()) {
    state.open_from = entry.first_offset;
    open_.emplace(entry.first_offset, part.id.transactor);
    return;
  }
  state.ended = part.id.number;
  expect_marker(part);
  const Offset first = std::exchange(state.open_from, -1);
  open_.erase(first);
  if (first < 0 || part.kind == TransactionPart::Kind::commit) return;
  note_abort(entry.first_offset, {part.id, first, std::min(first_open(), entry.end_offset())});
  changed_aborts_.insert(entry.first_offset);
}

void TransactionIndex::note_abort(Offset marker, const Abort& abort) {
  aborts_.emplace_hint(aborts_.end(), marker, abort);
  aborted_.insert(abort.id);
}

bool TransactionIndex::is_aborted(const Entry& entry) const {
  const TransactionPart& part = entry.batch.transaction;
  return part.kind == TransactionPart::Kind::records && aborted_.contains(part.id);
}

std::vector<AbortedTransaction> TransactionIndex::aborted_among(std::span<const EntryPtr> entries) const {
  std::vector<AbortedTransaction> found;
  if (entries.empty()) return found;
  const Offset end = entries.back()->end_offset();
  for (auto at = aborts_.lower_bound(entries.front()->first_offset); at != aborts_.end(); ++at) {
    const auto& [marker, abort] = *at;
    // Told of an abort whose marker compaction has removed, a reader would drop the transactor's later records too.
    const auto holder = std::partition_point(entries.begin(), entries.end(),
                                             [&at](const EntryPtr& entry) { return entry->end_offset() <= at->first; });
    const bool lacks_marker = holder != entries.end() && !(*holder)->batch.transaction.is_marker();
    if (abort.first < end && !lacks_marker) found.push_back({abort.id.transactor, abort.first, marker});
    if (abort.stable_after >= end) break;
  }
  std::sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  return found;
}

void TransactionIndex::forget_aborted_below(Offset offset) {
  for (auto at = aborts_.begin(); at != aborts_.end() && at->first < offset; at = aborts_.erase(at)) {
    aborted_.erase(at->second.id);
    changed_aborts_.insert(at->first);
  }
}

void TransactionIndex::expire(Timestamp now) {
  if (now < next_expiry_) return;
  next_expiry_ = now + kEndedMemoryMs;
  std::erase_if(transactors_, [this, now](const auto& transactor) {
    const TransactorState& state = transactor.second;
    if (state.open_from >= 0 || state.ending > state.ended || state.last_seen > now - kEndedMemoryMs) return false;
    changed_transactors_.insert(transactor.first);
    return true;
  });
}

void TransactionIndex::save(log::DurableMap& map) {
  const auto write = [&map](const std::string& key, std::initializer_list<std::int64_t> fields) {
    std::string value = versioned();
    for (const std::int64_t field : fields) ByteWriter(value).zigzag(field);
    map.put(key, std::move(value));
  };
  for (const std::int64_t id : std::exchange(changed_transactors_, {})) {
    const auto at = transactors_.find(id);
    if (at == transactors_.end()) {
      map.erase(key_of(kTransactor, id));
    } else {
      const TransactorState& state = at->second;
      write(key_of(kTransactor, id), {state.ended, state.open_from, state.last_seen, state.marker_epoch});
    }
  }
  for (const Offset marker : std::exchange(changed_aborts_, {})) {
    const auto at = aborts_.find(marker);
    if (at == aborts_.end()) {
      map.erase(key_of(kAbort, marker));
    } else {
      const Abort& abort = at->second;
      write(key_of(kAbort, marker), {abort.id.transactor, abort.id.number, abort.first, abort.stable_after});
    }
  }
}

bool TransactionIndex::load(const log::DurableMap& map) {
  const auto read_transactor = [this](std::int64_t id, ByteReader& in) {
    const std::int64_t ended = in.zigzag();
    const TransactorState& state =
        transactors_[id] = {ended, ended, in.zigzag(), in.zigzag(), static_cast<std::int16_t>(in.zigzag())};
    if (state.open_from >= 0) open_.emplace(state.open_from, id);
  };
  const auto read_abort = [this](Offset marker, ByteReader& in) {
    note_abort(marker, {{in.zigzag(), in.zigzag()}, in.zigzag(), in.zigzag()});
  };
  return read_all(map, kTransactor, read_transactor) && read_all(map, kAbort, read_abort);
}

}  // namespace braid::broker
