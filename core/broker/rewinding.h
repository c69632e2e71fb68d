#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "braid/filters.h"
#include "braid/result.h"

namespace braid::broker {

struct Shard;

struct RewindRequest {
  std::string subscriber_key;
  std::string space;
  std::vector<Rewind> rewinds;
  std::int64_t max_backlog = 0;
  // Puts the new filters in force on every shard.
  Callback<void(Done<>)> change_filters;
  std::shared_ptr<const bool> abandoned;  // Ends the search early once it is set.
  // If set, only these partitions are searched, each from its offset.
  std::optional<std::map<PartitionId, Offset>> only_from;
};

// Makes stored records wait for a subscriber that nothing is delivered to meanwhile. It searches the partitions,
// changes the filters unless it found too much, searches what was appended in between, and adds all that it found.
// From the change on, a record may be matched both live and here, and still waits only once.
void rewind(Shard& shard, RewindRequest request, Done<> done);

}  // namespace braid::broker
