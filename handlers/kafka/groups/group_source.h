#pragma once
#include <string_view>

#include "braid/operations.h"
#include "kafka/shard.h"

namespace braid::kafka {

// Operators know a group by this, its namespace, a slash and its id.
inline constexpr std::string_view kReportedGroupPrefix = "kafka-group://";

// Tells an operator which consumer groups read a topic, and how far they have committed.
TopicUsersSource make_group_source(Shard& shard);
// Sets a consumer group's committed offsets for an operator. In group_mover.cpp.
OperatorHooks::GroupMover make_group_mover(Shard& shard);

}  // namespace braid::kafka
