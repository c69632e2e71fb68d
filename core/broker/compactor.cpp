#include "broker/compactor.h"

#include <algorithm>

#include "braid/logging.h"
#include "braid/text.h"
#include "broker/partition.h"
#include "broker/partition_host.h"
#include "broker/retention.h"
#include "broker/shard.h"

namespace braid::broker {
namespace {

// A reader that was told of an aborted transaction needs this long to reach its marker.
constexpr Duration kShortestMarkerLife = std::chrono::minutes(5);
// Retention removes whole ledgers, so merging may keep a record for this much of the retention time longer.
constexpr std::int64_t kMergeWindowsPerRetention = 16;
constexpr Duration kRestAfterFailure = std::chrono::minutes(1);

bool is_compacted(const Partition& partition) {
  return partition.policy().cleanup.value_or(Cleanup::retention) != Cleanup::retention;
}

Duration max_lag(const TopicPolicy& policy) {
  return Duration{policy.max_compaction_lag_ms.value_or(Duration::max().count())};
}

bool is_due(const Partition& partition) {
  return partition.serving() && is_compacted(partition) && partition.log().compaction_due(compaction_rules(partition));
}

}  // namespace

log::CompactionRules compaction_rules(const Partition& partition, Offset needed) {
  const Topic& topic = *partition.topic();
  const TopicPolicy& policy = partition.policy();
  const Options& options = partition.shard().commons.options;
  const Duration tombstone_life{policy.tombstone_ms.value_or(kDefaultTombstoneLife.count())};
  const std::int64_t retention = retention_ms(partition);
  const bool limited_in_size = policy.cleanup == Cleanup::both && policy.retention_bytes.value_or(-1) >= 0;
  return {
      .needed = [&partition,
                 needed] { return is_compacted(partition) ? std::min(needed, partition.oldest_needed()) : 0; },
      .is_aborted = [&partition](const Entry& entry) { return partition.transactions().is_aborted(entry); },
      .min_lag = Duration{policy.min_compaction_lag_ms.value_or(0)},
      .max_lag = max_lag(policy),
      .created_at = topic.created_at,
      .min_dirty_ppm = policy.min_dirty_ppm.value_or(kDefaultMinDirtyPpm),
      .tombstone_life = tombstone_life,
      .marker_life = std::max(tombstone_life, kShortestMarkerLife),
      .key_bytes = options.compaction_key_bytes,
      .ledger_bytes = std::max(partition.log().rollover().bytes, limited_in_size ? 0 : options.ledger_bytes),
      .merge_window = retention < 0 ? Duration::max() : Duration{retention / kMergeWindowsPerRetention + 1},
  };
}

void Compactor::look_over(std::span<Partition* const> partitions) {
  std::erase_if(taken_, [now = shard_.loop.uptime()](const auto& taken) { return taken.second <= now; });
  for (Partition* partition : partitions) {
    if (!is_compacted(*partition)) continue;
    log::PartitionLog& log = partition->log();
    log.close_ledger_older_than(std::min(log.rollover().age, max_lag(partition->policy())));
    if (is_due(*partition) && taken_.emplace(partition->id(), Duration::max()).second) line_.push_back(partition->id());
  }
  run_next();
}

void Compactor::run_next() {
  while (!running_ && !line_.empty()) {
    const PartitionId id = line_.front();
    line_.pop_front();
    Partition* partition = shard_.partitions->find_open(id);
    if (partition == nullptr || !is_due(*partition)) {
      taken_.erase(id);
      continue;
    }
    running_ = true;
    partition->compact([this, id, partition, before = partition->log().compacted_until()](const Status& outcome) {
      running_ = false;
      if (!outcome) {
        write_log(LogLevel::warning,
                  concat(partition->describe(), " is not compacted for a minute: ", outcome.error().message));
        taken_[id] = shard_.loop.uptime() + kRestAfterFailure;
      } else if (partition->log().compacted_until() > before) {
        line_.push_back(id);  // Its keys may not all have fitted.
      } else {
        taken_.erase(id);
      }
      run_next();
    });
  }
}

}  // namespace braid::broker
