#pragma once
#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/backlog_quota.h"
#include "broker/compacted_view.h"
#include "broker/deduplicator.h"
#include "broker/subscription_set.h"
#include "broker/transaction_index.h"
#include "log/durable_map.h"
#include "log/partition_log.h"

namespace braid::broker {

class RetainedValues;
struct Shard;

// An append's place among those of its Producer. One that was made before its caller heard of an
// earlier one's failure must fail too: a mark stored past the gap would make the resend a repeat.
struct AppendTurn {
  std::shared_ptr<std::atomic<std::uint64_t>> last_failed;  // Null if its writer has no such order.
  std::uint64_t number = 0;
  std::uint64_t completed_before = 0;  // How many had completed when it was made.

  void note_failure() const {
    if (last_failed) *last_failed = number;
  }
  bool follows_failure() const { return last_failed && *last_failed > completed_before; }
};

struct AppendRequest {
  Batch batch;
  Mark mark;
  std::string origin;
  bool matchable = true;
  AppendTurn turn;
  bool starts_at_zero = false;  // Even if its producer is unknown.
  bool respects_limits = false;
};

// A partition on its owner: the log, and the state that derives from it (subscriptions, producers'
// marks, transactions, retained values). The append is the one commit point. The state is saved later, with the
// offsets that it reflects, and what a crash loses of it is derived again from the log.
class Partition {
 public:
  Partition(Shard& shard, TopicPtr topic, PartitionIndex index);
  ~Partition();

  static void destroy(Shard& shard, const PartitionId& id, Done<> done);
  void load(std::vector<SubscriptionState> handed_over, Done<> done);
  // In place of load(), for a partition that has never been loaded.
  void begin_fresh();
  // Once it has failed, this gives only the subscriptions that cannot be read back.
  void close(Callback<void(std::vector<SubscriptionState>)> done);

  Shard& shard() const { return shard_; }
  const PartitionId& id() const { return id_; }
  const TopicPtr& topic() const { return topic_; }
  void set_topic(TopicPtr topic);
  // The topic's, with what its namespace adds, and keeps_last_values spelt out as compaction.
  const TopicPolicy& policy() const { return policy_; }
  void refresh_policy();
  std::string describe() const;
  // False while it loads or closes: nothing may be delivered then.
  bool serving() const { return serving_; }

  log::PartitionLog& log() const { return *log_; }
  log::DurableMap& state() const { return *state_; }
  SubscriptionSet& subscriptions() { return subscriptions_; }
  RetainedValues& retained() const { return *retained_; }
  CompactedView& compacted_view() { return compacted_view_; }
  // What has been appended.
  const Traffic& traffic() const { return traffic_; }
  const Deduplicator& marks() const { return marks_; }
  const TransactionIndex& transactions() const { return transactions_; }
  // The log's, with the stable offset.
  PartitionStatus status() const;
  // Where reading ends for now.
  Offset visible_end(Isolation isolation) const;

  // A client's append, once the backlog quota has room for it. One that failed its `check` is refused in turn.
  void offer(AppendRequest request, Status check, Done<Appended> done);
  // Stores the marker, unless that has been done.
  void end_transaction(const TransactionPart& marker, std::string origin, Done<> done);
  // Applies the verdict to what the transaction has acknowledged here, and takes no more for it.
  void end_acknowledgements(const TransactionPart& marker, bool has_marker, Done<> done);
  // Runs `task` once the appends under way have taken effect, in order with their completions. If
  // one of them fails, it is dropped in that order, and its `turn` has failed too.
  void after_appends(Task task, AppendTurn turn = {});

  // Completes once `offset` can be read. A reader's later wait replaces its earlier one.
  void wait_for(std::uint64_t reader, Offset offset, Isolation isolation, Done<> done);
  void cancel_wait(std::uint64_t reader) { waits_.erase(reader); }

  void save_soon();
  void save();
  // Saves, and completes once the state is durable.
  void commit(Done<> done);

  void maintain();
  // The oldest offset that a subscription, an open transaction or a replay may still need.
  Offset oldest_needed() const;
  void trim(Offset offset);
  // Runs one pass of compaction, if one is due.
  void compact(Done<> done);
  // As Client::delete_records().
  void delete_records(Offset offset, Done<Offset> done);

 private:
  struct Wait {
    Offset offset;
    Isolation isolation;
    Done<> done;
  };
  struct Barrier {
    std::uint64_t appends;  // How many must have ended.
    Task task;
    AppendTurn turn;
  };

  void append_or_refuse(AppendRequest request, Status check, Done<Appended> done);
  void append(AppendRequest request, Done<Appended> done);
  void apply_rollover();
  Status load_state();
  void replay(Offset from, Done<> done);
  Status replay_entry(const EntryPtr& entry);
  Status leave_out_repeats(AppendRequest& request, const std::vector<bool>& repeats) const;
  void on_stored(const EntryPtr& entry, std::uint64_t filter_version);
  void end_append(bool stored);
  Status derive(const EntryPtr& entry, std::uint64_t filter_version);
  void wake_readers();
  bool can_read(Offset offset, Isolation isolation) const;
  void checkpoint(Done<> done = {});
  void move_start(Offset offset, Done<> done);
  void fail(const Error& error);

  Shard& shard_;
  TopicPtr topic_;
  TopicPolicy policy_;
  PartitionId id_;
  std::unique_ptr<log::PartitionLog> log_;
  std::unique_ptr<log::DurableMap> state_;
  SubscriptionSet subscriptions_{*this};
  std::unique_ptr<RetainedValues> retained_;
  CompactedView compacted_view_{*this};
  BacklogQuota backlog_quota_{*this};
  Traffic traffic_;
  Deduplicator marks_;
  TransactionIndex transactions_;
  std::list<Barrier> barriers_;
  std::uint64_t appends_begun_ = 0;
  std::uint64_t appends_ended_ = 0;
  std::map<std::uint64_t, Wait> waits_;

  Offset applied_until_ = 0;  // Matches and retained values reflect the entries below this.
  Offset marks_until_ = 0;    // The saved marks and transactions do.
  // From the oldest entry whose effects are not known to be durable to the end of the newest.
  std::optional<OffsetRange> unsaved_;
  std::int64_t bytes_since_checkpoint_ = 0;
  bool serving_ = false;
  bool failed_ = false;
  bool save_requested_ = false;
  bool checkpointing_ = false;
};

}  // namespace braid::broker
