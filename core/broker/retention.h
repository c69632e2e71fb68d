#pragma once
#include <cstdint>
#include <span>

#include "braid/topic.h"

namespace braid::broker {

class Partition;
struct Shard;

// How long the topic keeps what no subscription needs; -1 for no limit.
std::int64_t retention_ms(const Partition& partition);

// Decides which ledgers of one shard's partitions can go. A ledger goes whole, and only once no
// subscription needs any of it.
class Retention {
 public:
  explicit Retention(Shard& shard) : shard_(shard) {}

  void enforce(std::span<Partition* const> partitions);

 private:
  // Of the bytes that this shard keeps only for replay, how many are over the broker's budget.
  std::int64_t excess_of(std::int64_t replay_bytes);

  Shard& shard_;
  std::int64_t reported_bytes_ = 0;
};

}  // namespace braid::broker
