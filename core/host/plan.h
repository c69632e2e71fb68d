#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "braid/logging.h"
#include "broker/node.h"
#include "host/configuration.h"
#include "host/listener_tls.h"
#include "host/resources.h"
#include "net/origins.h"
#include "net/shard.h"
#include "sdk/log_output.h"

namespace braid::host {

inline constexpr std::string_view kHttp = "http";

struct ListenerPlan {
  std::string name;      // "kafka", or "kafka.outside" for a further listener.
  std::string protocol;  // A handler's name, or kHttp.
  std::string setting;   // The key that gave the address.
  Endpoint address;
  Endpoint advertised;  // As in net::Service.
  bool on_loopback = true;
  bool proxy_protocol = false;
  TlsSettings tls_settings;
  std::shared_ptr<ListenerTls> tls;  // Null for plaintext.
  net::TransportLimits limits;
  net::OriginPolicy origins;  // For kHttp.
};

// All that the configuration asks for, checked, with the plugins loaded.
struct Plan {
  std::size_t shards = 1;
  std::int64_t memory_bytes = 0;
  net::ShardLimits shard_limits;
  bool allow_anonymous = false;
  bool has_superuser = false;  // In the settings.
  AuditOutput audit;
  Duration tls_check_interval = std::chrono::seconds(5);  // Zero for never.
  Duration shutdown_delay{0};
  Duration shutdown_timeout = std::chrono::seconds(20);
  std::string data_directory;
  bool sync = true;
  std::int64_t segment_bytes = 0;
  std::int64_t min_free_bytes = 0;
  broker::Options broker;
  std::vector<broker::LoadedProtocol> protocols;
  std::vector<ListenerPlan> listeners;
  std::vector<std::string> warnings;

  // Whether only users who are stored can make it safe to serve there.
  bool needs_stored_users(const ListenerPlan& listener) const {
    return !listener.on_loopback && !allow_anonymous && !has_superuser;
  }
};

// Why a broker with no users refuses a listener.
inline constexpr std::string_view kExposedWithoutUsers =
    "it is not a loopback address and the broker has no users, so anyone who can reach it would have full access; "
    "listen on 127.0.0.1 until you have created a user, or set auth.superuser and auth.superuser_password, or set "
    "allow_anonymous=true";

struct LogSettings {
  LogLevel level = LogLevel::info;
  LogFormat format = LogFormat::text;
};

// Apart from the plan, so that they can hold while plugins load.
LogSettings read_log_settings(Settings& root);

// Opens no port, and leaves the data directory alone. `shipped_handlers` is the default for "handlers".
Result<Plan> make_plan(Configuration& configuration, const std::vector<std::string>& shipped_handlers,
                       const Resources& resources);

}  // namespace braid::host
