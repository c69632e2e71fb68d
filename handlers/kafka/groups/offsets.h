#pragma once
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "braid/home.h"
#include "kafka/groups/group_calls.h"

namespace braid::kafka {

// What decides whether an offset is still wanted.
struct OffsetExpiry {
  Duration retention{0};
  // The topics whose offsets stay, however old. Null for all.
  std::optional<std::set<TopicId>> in_use;
  Timestamp idle_since = 0;  // No offset counts as older than this.
  Callback<bool(const TopicId&)> is_deleted;
};

// A group's committed offsets, and those that wait for the verdict on a transaction, kept in its Table.
class Offsets {
 public:
  explicit Offsets(Table& table);

  void commit(std::vector<CommittedOffset>& offsets, Timestamp now);
  void hold(const TransactionId& transaction, std::vector<CommittedOffset>& offsets, Timestamp now);
  void end(const TransactionId& transaction, Verdict verdict, Timestamp now);
  // True for some minutes after its verdict, which can overtake a call made for it.
  bool has_ended(const TransactionId& transaction) const;

  std::vector<FetchedOffset> fetch(const OffsetsCall& call) const;
  // -1 if none is committed.
  Offset position(const GroupPartition& partition) const;
  std::vector<CommittedOffset> of_topic(const TopicId& topic) const;
  // These drop pending offsets too.
  void remove(const GroupPartition& partition);
  void clear();

  // Removes what is no longer wanted, and says when that is next so.
  Timestamp expire(const OffsetExpiry& expiry, Timestamp now);
  void forget_verdicts(Timestamp now);

  std::size_t size() const { return committed_ + pending_.size(); }
  bool remembers_verdicts() const { return !ended_.empty(); }

 private:
  // A transactor's latest transaction that has ended.
  struct Ended {
    std::int64_t number = 0;
    Timestamp at = 0;
  };

  void store(CommittedOffset& offset);
  void drop_pending(const TransactionId& transaction, const GroupPartition& partition);

  Table& table_;
  std::size_t committed_ = 0;
  std::int64_t last_serial_ = 0;
  std::map<GroupPartition, std::set<TransactionId>> pending_;
  std::map<std::int64_t, Ended> ended_;
};

}  // namespace braid::kafka
