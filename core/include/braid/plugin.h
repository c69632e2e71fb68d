#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "braid/broker.h"
#include "braid/transport.h"

namespace braid {

// Rises whenever a plugin must be compiled again. The broker loads only its own.
inline constexpr std::uint32_t kAbiVersion = 1;

// A plugin's section of the configuration: "max_inflight" is the setting NAME.max_inflight. Ask for
// every key while the plugin is created, since a key that nobody asks for is reported as misspelt.
// A bad value gives the fallback, and the broker then refuses to start and says why. Keep the values,
// not the object.
class Settings {
 public:
  virtual ~Settings() = default;
  virtual bool flag(std::string_view key, bool fallback) = 0;
  virtual std::int64_t integer(std::string_view key, std::int64_t fallback, std::int64_t min, std::int64_t max) = 0;
  // A number of bytes, or text such as "64MiB".
  virtual std::int64_t size(std::string_view key, std::int64_t fallback, std::int64_t min, std::int64_t max) = 0;
  // Text such as "250ms", "30s", "5m", "1h" or "7d".
  virtual Duration duration(std::string_view key, Duration fallback) = 0;
  virtual std::string text(std::string_view key, std::string_view fallback) = 0;
  virtual std::vector<std::string> texts(std::string_view key, std::vector<std::string> fallback) = 0;
  // Refuses a value for a reason of the plugin's own.
  virtual void reject(std::string_view key, std::string_view reason) = 0;
};

// A protocol on one shard. Only that shard's thread calls it, so it needs no locks. It outlives its
// connections and Homes.
class Handler {
 public:
  virtual ~Handler() = default;
  // A handler with no listener keeps this.
  virtual std::unique_ptr<Connection> accept(Transport& /*transport*/) { return nullptr; }
};

// A protocol in one process. It outlives its handlers.
class Protocol {
 public:
  virtual ~Protocol() = default;
  // Called once on each shard, perhaps at the same time.
  virtual std::unique_ptr<Handler> start(Broker& broker) const = 0;
};

enum class PluginKind : std::uint32_t { handler = 1 };

struct PluginInfo {
  // These two keep their place in every ABI version; nothing else is read until the first matches.
  std::uint32_t abi_version = kAbiVersion;
  PluginKind kind = PluginKind::handler;

  const char* name = nullptr;  // As in libbraid-NAME.so.
  const char* version = nullptr;
  std::uint16_t default_port = 0;  // 0 for a handler with no listener.
  // Its clients expect to read old records, so topics that they use get the default retention.
  bool keeps_history = false;
  std::unique_ptr<Protocol> (*create)(Settings& settings) = nullptr;
  // It serves operators, so its clients reach other handlers' private topics too.
  bool administers = false;
};

}  // namespace braid

// The one function that a plugin defines. The result must live as long as the library.
extern "C" [[gnu::visibility("default")]] const braid::PluginInfo* braid_plugin();
