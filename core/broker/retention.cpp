#include "broker/retention.h"

#include <algorithm>
#include <vector>

#include "broker/partition.h"
#include "broker/shard.h"

namespace braid::broker {
namespace {

constexpr std::int64_t kNoLimit = -1;

// A ledger that only the replay window keeps.
struct Spare {
  std::size_t partition;
  Offset end;
  std::int64_t bytes;
  Timestamp last_append_time;
};

bool keeps_only_replay_window(const Partition& partition) {
  return !partition.topic()->keeps_history && !partition.policy().retention_ms;
}

}  // namespace

std::int64_t retention_ms(const Partition& partition) {
  const Topic& topic = *partition.topic();
  const TopicPolicy& policy = partition.policy();
  const Options& options = partition.shard().commons.options;
  if (policy.cleanup == Cleanup::compaction) return kNoLimit;
  if (policy.retention_ms) return *policy.retention_ms;
  if (topic.keeps_history) return options.retention.count();
  return topic.name.private_to.empty() ? options.replay_window.count() : 0;  // Nobody else could replay it.
}

void Retention::enforce(std::span<Partition* const> partitions) {
  const Timestamp now = shard_.loop.now();
  std::vector<Offset> new_starts(partitions.size(), 0);
  std::vector<Spare> spares;
  std::int64_t spare_bytes = 0;

  for (std::size_t number = 0; number < partitions.size(); ++number) {
    const Partition& partition = *partitions[number];
    if (partition.policy().cleanup == Cleanup::compaction) continue;
    const std::int64_t max_age = retention_ms(partition);
    const std::int64_t max_bytes = partition.policy().retention_bytes.value_or(kNoLimit);
    const Offset needed = partition.oldest_needed();
    std::int64_t bytes_left = partition.log().status().bytes;
    bool kept = false;
    for (const log::LedgerSummary& ledger : partition.log().ledgers()) {
      if (ledger.offsets.end > needed) break;
      bytes_left -= ledger.bytes;
      const bool too_old = max_age != kNoLimit && now - ledger.last_append_time >= max_age;
      const bool too_much = max_bytes != kNoLimit && bytes_left >= max_bytes;
      kept = kept || !(too_old || too_much);
      if (!kept) {
        new_starts[number] = ledger.offsets.end;
        continue;
      }
      if (!keeps_only_replay_window(partition)) break;
      spares.push_back({number, ledger.offsets.end, ledger.bytes, ledger.last_append_time});
      spare_bytes += ledger.bytes;
    }
  }

  std::int64_t excess = excess_of(spare_bytes);
  if (excess > 0) {
    std::stable_sort(spares.begin(), spares.end(),
                     [](const Spare& a, const Spare& b) { return a.last_append_time < b.last_append_time; });
    for (auto spare = spares.begin(); spare != spares.end() && excess > 0; ++spare) {
      new_starts[spare->partition] = std::max(new_starts[spare->partition], spare->end);
      excess -= spare->bytes;
      spare_bytes -= spare->bytes;
    }
    excess_of(spare_bytes);
  }

  for (std::size_t number = 0; number < partitions.size(); ++number) {
    if (new_starts[number] > partitions[number]->log().status().start) partitions[number]->trim(new_starts[number]);
  }
}

std::int64_t Retention::excess_of(std::int64_t replay_bytes) {
  const std::int64_t growth = replay_bytes - std::exchange(reported_bytes_, replay_bytes);
  const std::int64_t total = shard_.commons.replay_bytes.fetch_add(growth) + growth;
  const std::int64_t budget = shard_.ledgers->short_of_space() ? 0 : shard_.commons.options.replay_budget_bytes;
  return std::min(replay_bytes, total - budget);
}

}  // namespace braid::broker
