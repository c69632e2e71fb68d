#pragma once
#include "braid/operations.h"
#include "kafka/shard.h"

namespace braid::kafka {

// Tells an operator which consumer groups read a topic, and how far they have committed.
TopicUsersSource make_group_source(Shard& shard);

}  // namespace braid::kafka
