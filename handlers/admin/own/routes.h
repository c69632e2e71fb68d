#pragma once

namespace braid::admin {

class Api;

// Braid's own routes, under /braid/v1. openapi.json describes them.
namespace own {

class Census;

// The overview, connections and the description itself.
void add_broker_routes(Api& api);
void add_doctor_route(Api& api, Census& census);
// Tenants and namespaces.
void add_tenancy_routes(Api& api);
void add_topic_routes(Api& api, Census& census);
void add_subscription_routes(Api& api, Census& census);
void add_browsing_route(Api& api);
// Publishing, and one message.
void add_message_routes(Api& api);

inline constexpr const char* kTopicPath = "/topics/{tenant}/{namespace}/{topic}";

}  // namespace own
}  // namespace braid::admin
