#pragma once
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "braid/entry.h"
#include "braid/loop.h"
#include "braid/result.h"
#include "broker/hold_buffers.h"

namespace braid::broker {

class Partition;

// Keeps one partition's subscriptions from falling further behind than its policy allows.
class BacklogQuota {
 public:
  explicit BacklogQuota(Partition& partition) : partition_(partition) {}

  // False if an append need not ask.
  bool in_play() const;
  // Runs `decided` once there is room for an append, or with the reason why not; in call order, perhaps at once.
  void admit(std::int64_t bytes, Callback<void(Status)> decided);
  void on_append_begun(std::int64_t bytes);
  void on_append_ended(std::int64_t bytes) { bytes_under_way_ -= bytes; }

  // Forgets what it has measured, and looks again.
  void maintain();
  void refuse_all(const Error& reason);

 private:
  struct Waiting {
    Callback<void(Status)> decided;
    Duration deadline;
    HoldBuffers::Share share;
  };
  struct Excess {
    Error error;
    bool holds;
  };

  void release();
  bool may_hold_first() const;
  // Evicts if the policy says so.
  std::optional<Excess> excess();
  bool over_size();
  bool over_age();
  bool may_measure();
  Offset oldest_waiting() const;
  std::int64_t bytes_from(Offset offset) const;
  void evict_by_size();
  void look_at_oldest();
  void take_in(const std::vector<EntryPtr>& entries);
  void evict_below(Offset offset);

  Partition& partition_;
  std::list<Waiting> waiting_;
  std::unique_ptr<Timer> retry_;
  std::int64_t bytes_under_way_ = 0;
  // The backlog is no larger and no older than these, which spares most appends a measurement. Unset if not known.
  std::optional<std::int64_t> most_bytes_;
  std::optional<Timestamp> earliest_time_;
  OffsetRange earliest_entry_;  // The one that has that time, if any.
  Duration next_measurement_{0};
  bool reading_ = false;
  bool over_age_ = false;
};

}  // namespace braid::broker
