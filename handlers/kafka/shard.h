#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "braid/broker.h"
#include "braid/plugin.h"
#include "kafka/group_configs.h"
#include "kafka/group_directory.h"

namespace braid::kafka {

// The broker that clients see. It leads every partition for good, whichever shard does the work, and
// never takes a record back, so its leader epoch has no reason to change.
inline constexpr std::int32_t kNodeId = 0;
inline constexpr std::int32_t kLeaderEpoch = 0;

struct Options {
  std::size_t max_request_bytes = std::size_t{100} << 20;
  std::size_t max_fetch_bytes = std::size_t{55} << 20;
  std::size_t max_inflight_requests = 1024;

  Duration min_session_timeout = std::chrono::seconds(6);
  Duration max_session_timeout = std::chrono::minutes(30);
  Duration initial_rebalance_delay{0};
  Duration offsets_retention = std::chrono::hours(7 * 24);
  std::size_t max_group_members = 10'000;
  // For the members of groups in which the broker assigns: consumer (KIP-848) and share (KIP-932) groups.
  Duration member_session_timeout = std::chrono::seconds(45);
  Duration member_heartbeat_interval = std::chrono::seconds(5);
  Duration share_lock_duration = std::chrono::seconds(30);
  std::size_t share_delivery_limit = 5;

  Duration max_transaction_timeout = std::chrono::minutes(15);
  std::size_t default_partitions = 1;
  bool refuse_replication = false;
};

// What the connections and groups of one shard share.
struct Shard {
  Broker& broker;
  const Options& options;
  GroupDirectory directory{broker};
  GroupConfigs group_configs{broker};
  Timestamp started_at = broker.loop().now();

  // With the broker's own rights.
  std::unique_ptr<Client> own_client(std::string space) const;
};

}  // namespace braid::kafka
