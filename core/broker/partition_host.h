#pragma once
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "braid/loop.h"
#include "broker/compactor.h"
#include "broker/retention.h"
#include "broker/router.h"
#include "broker/subscription.h"

namespace braid::broker {

// Gets the partition, or why it cannot be had.
using PartitionTask = Callback<void(Result<Partition*>)>;

// For the broker's own requests. A client's go through its ClientCore, to stay in order.
void send_to_partition(Shard& from, const PartitionId& id, PartitionTask task);
// What the partitions that left a shard pass on to their next owners.
using HandOver = std::map<PartitionId, std::vector<SubscriptionState>>;

// The partitions that one shard owns. It loads each on first use, and keeps them in order.
class PartitionHost {
 public:
  explicit PartitionHost(Shard& shard);
  ~PartitionHost();

  // Tasks for one partition run in call order.
  void with(const PartitionId& id, PartitionTask task);
  // Null unless it is loaded here, and not closing.
  Partition* find_open(const PartitionId& id) const;

  // Loads the partitions in which records may wait for a subscriber, and starts housekeeping.
  void start(Done<> done);
  void unload(const SlotSet& slots, HandOver& hand_over, Done<> done);
  // Takes from `hand_over` what this shard now owns. Other shards take theirs at the same time.
  void take_over(HandOver& hand_over, Done<> done);
  void stop_housekeeping() { housekeeping_->cancel(); }

  // A null topic was deleted; `done` then waits until its partitions are closed.
  void on_topic_changed(const TopicId& id, const TopicPtr& topic, Done<> done);
  // For when a namespace's policy has changed.
  void refresh_policies(std::string_view space);
  void save_soon(const PartitionId& id);
  // Closes a failed partition, so that its next use loads it again.
  void discard(const PartitionId& id);

 private:
  struct Place {
    std::unique_ptr<Partition> partition;
    bool open = false;  // Neither loading nor closing.
    std::vector<PartitionTask> waiting;
    std::vector<Task> on_settled;  // Once it is open or gone.
  };

  void load(const PartitionId& id, PartitionTask task);
  void begin_fresh(const TopicPtr& topic);
  void close(const PartitionId& id, Done<> done);
  void begin_closing(const PartitionId& id, Place& place);
  void vacate(const PartitionId& id, const std::optional<Error>& refusal);
  void save_pending();
  void keep_house();
  void load_some_unloaded();

  Shard& shard_;
  std::map<PartitionId, Place> places_;
  HandOver carried_;  // What closed partitions leave for their next load.
  std::vector<PartitionId> unsaved_;
  std::unique_ptr<Timer> saving_;
  std::unique_ptr<Timer> housekeeping_;
  Retention retention_;
  Compactor compactor_;
  // Where the walk that loads every partition, for retention's sake, goes on; unset once it is done.
  std::optional<PartitionId> sweep_ = PartitionId{};
};

}  // namespace braid::broker
