#pragma once
#include <cstdint>
#include <span>
#include <string_view>

#include "kafka/exchange.h"
#include "kafka/wire.h"

namespace braid::kafka {

inline constexpr std::int16_t kApiVersionsKey = 18;

struct Api {
  std::int16_t key = 0;
  std::string_view name;
  Version min_version = 0;
  Version max_version = 0;
  Version first_flexible = 0;
  // Leaves the exchange alone if the body has a fault. What the body views ends with the call.
  void (*serve)(Exchange& exchange, Wire& body) = nullptr;
  // May start while others like it are in progress on the connection.
  bool overlaps = false;
};

// Bytes after the last field are ignored, as in Kafka. The request's serve() ends the exchange, now or
// later, and may move from the request, which ends with the call.
template <typename Request>
void read_and_serve(Exchange& exchange, Wire& body) {
  Request request;
  body(request);
  if (body.fault().empty()) serve(exchange, request);
}

// What each directory serves.
std::span<const Api> admin_apis();
std::span<const Api> group_apis();
std::span<const Api> log_apis();
std::span<const Api> security_apis();
std::span<const Api> share_apis();
std::span<const Api> transaction_apis();

// What each adds to a shard: its kinds of Home, its hooks for operators, or its HTTP routes.
void start_groups(Shard& shard);
void start_log(Shard& shard);
void start_share_groups(Shard& shard);
void start_registry(Shard& shard);

// Null for a key that is not served.
const Api* find_api(std::int16_t key);

// Answers an ApiVersions request whose version is unknown with the versions that are known.
void refuse_api_versions(Exchange& exchange);

}  // namespace braid::kafka
