#pragma once
#include <cstdint>
#include <string_view>

#include "kafka/admin/refusal.h"
#include "kafka/session.h"

namespace braid::kafka {

// The cluster is the resource "cluster" in the connection's namespace. To administer it is to administer the namespace.
Refusal authorize_on_cluster(const Session& session, Action action);

// What the user may do, as a bit for each of Kafka's ACL operations.
std::int32_t cluster_operations(const Session& session);
std::int32_t topic_operations(const Session& session, const TopicName& topic);
std::int32_t group_operations(const Session& session, std::string_view group);

}  // namespace braid::kafka
