#pragma once

namespace braid::admin {

class Api;
class ClusterBook;

// Clusters, brokers and lookups.
void add_cluster_routes(Api& api, ClusterBook& book);
// Tenants and namespaces.
void add_tenancy_routes(Api& api);
void add_policy_routes(Api& api);
void add_topic_routes(Api& api);
void add_subscription_routes(Api& api);
// Messages and their ids.
void add_message_routes(Api& api);
void add_stats_routes(Api& api);
// Answers whatever no earlier route does.
void add_unsupported_routes(Api& api);

}  // namespace braid::admin
