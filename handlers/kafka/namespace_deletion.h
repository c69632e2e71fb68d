#pragma once
#include <memory>

#include "kafka/shard.h"

namespace braid::kafka {

// Removes a deleted namespace's groups and their configs, so that a new one of its name inherits nothing.
std::unique_ptr<Watch> forget_deleted_namespaces(Shard& shard);

}  // namespace braid::kafka
