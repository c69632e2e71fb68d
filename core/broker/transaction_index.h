#pragma once
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "braid/reader.h"
#include "log/durable_map.h"

namespace braid::broker {

// What one partition knows of transactions: which are open, which were aborted, and which are over.
class TransactionIndex {
 public:
  // True from the moment that its marker is on its way to disk.
  bool is_over(const TransactionId& id) const;
  // Why a batch that its transaction's marker has overtaken is refused, in the words of the coordinator.
  Error refusal_of_late(const TransactionPart& records) const;
  void expect_marker(const TransactionPart& marker);
  // Does nothing if its marker is on its way; otherwise it will have none.
  void note_end(const TransactionPart& marker, Timestamp now);
  // Takes in each durable entry, in order.
  void apply(const Entry& entry);

  // Where the oldest open transaction begins, or kEndlessOffset.
  Offset first_open() const { return open_.empty() ? kEndlessOffset : open_.begin()->first; }
  // The transactor of each open transaction, by where it begins.
  const std::map<Offset, std::int64_t>& open() const { return open_; }
  bool is_aborted(const Entry& entry) const;
  // Those that a reader of these consecutive entries must know of, by where they begin.
  std::vector<AbortedTransaction> aborted_among(std::span<const EntryPtr> entries) const;

  // For once no aborted record below `offset` can be read any more.
  void forget_aborted_below(Offset offset);
  void expire(Timestamp now);

  bool changed() const { return !changed_transactors_.empty() || !changed_aborts_.empty(); }
  // Writes what the entries applied so far have changed.
  void save(log::DurableMap& map);
  // False if a value cannot be read.
  bool load(const log::DurableMap& map);

 private:
  struct TransactorState {
    std::int64_t ending = 0;  // The number of its last transaction with a marker, durable or not.
    std::int64_t ended = 0;
    Offset open_from = -1;
    Timestamp last_seen = 0;
    std::int16_t marker_epoch = -1;
  };
  struct Abort {
    TransactionId id;
    Offset first = 0;
    Offset stable_after = 0;  // No later abort is of a transaction that began below this.
  };

  void note_abort(Offset marker, const Abort& abort);

  std::map<std::int64_t, TransactorState> transactors_;
  std::map<Offset, std::int64_t> open_;
  std::map<Offset, Abort> aborts_;  // By marker.
  std::set<TransactionId> aborted_;
  std::set<std::int64_t> changed_transactors_;
  std::set<Offset> changed_aborts_;
  Timestamp next_expiry_ = 0;
};

}  // namespace braid::broker
