#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "admin/call.h"

// This broker and its cluster, as Pulsar's tools see them.
namespace braid::admin {

inline constexpr std::string_view kCluster = "standalone";

// HOST:PORT of the HTTP listener.
std::string broker_id(const Call& call);
// Fails as 412 unless the list names no other cluster.
void check_clusters(const JsonInput& clusters);

}  // namespace braid::admin
