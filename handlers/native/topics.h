#pragma once
#include <cstdint>
#include <string_view>

#include "braid/topic.h"
#include "native/fields.h"
#include "native/link.h"

// Pulsar's topic names, and the commands that ask about them.
namespace braid::native {

// What a producer or consumer attaches to.
struct TopicPartition {
  TopicPtr topic;
  PartitionIndex index = 0;

  PartitionId id() const { return {topic->id, index}; }
  // The partition as message ids give it.
  std::int32_t wire_index() const;
};

// Finds "NAME-partition-N", or a topic that is not partitioned. `done` may run before this returns.
void open_partition(Link& link, std::string_view name, bool may_create, Done<TopicPartition> done);

void answer_lookup(Link& link, const Fields& command);
void answer_partitions(Link& link, const Fields& command);

}  // namespace braid::native
