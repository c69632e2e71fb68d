#include "kafka/shard.h"

#include <utility>

#include "braid/users.h"

namespace braid::kafka {

std::unique_ptr<Client> Shard::own_client(std::string space) const {
  return broker.connect({std::string(kInternalUser), std::move(space)}, nullptr);
}

}  // namespace braid::kafka
