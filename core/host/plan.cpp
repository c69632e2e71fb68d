#include "host/plan.h"

#include <algorithm>
#include <exception>
#include <filesystem>
#include <limits>

#include "braid/text.h"
#include "braid/topic.h"
#include "host/choice.h"
#include "host/plugin_loader.h"
#include "net/endpoint.h"
#include "net/reactor.h"

namespace braid::host {
namespace {

constexpr std::uint16_t kHttpPort = 8080;
constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kLeastMemory = 64 * kMiB;

Duration read_timeout(Settings& settings, std::string_view key, Duration fallback) {
  const Duration timeout = settings.duration(key, fallback);
  if (timeout <= Duration::zero()) settings.reject(key, "it must be above zero");
  return timeout;
}

bool may_hold_users(const std::string& data_directory) {
  std::error_code error;
  const bool empty = std::filesystem::is_empty(data_directory, error);
  return error ? error != std::errc::no_such_file_or_directory : !empty;
}

class Planner {
 public:
  explicit Planner(Configuration& configuration) : configuration_(configuration), root_(configuration.section("")) {}

  Result<Plan> make(const std::vector<std::string>& shipped_handlers, const Resources& resources) {
    read_core_settings();
    fit_to(resources);
    const auto [handlers, directories] = read_plugin_choice(root_, shipped_handlers);
    if (const Status values = configuration_.check_values(); !values) return values.error();

    for (const std::string& name : handlers) {
      const Result<const PluginInfo*> plugin = load_handler_plugin(name, directories);
      if (!plugin) return plugin.error();
      if (const Status added = add_handler(**plugin); !added) return added.error();
    }
    for (const std::string& name : shipped_handlers) {
      if (std::ranges::find(handlers, name) == handlers.end()) configuration_.excuse_section(name);
    }
    add_listeners(std::string(kHttp), kHttpPort);
    if (const Status checked = configuration_.check(); !checked) return checked.error();
    if (const Status loaded = load_certificates(); !loaded) return loaded.error();
    return std::move(plan_);
  }

 private:
  Status load_certificates() {
    for (ListenerPlan& listener : plan_.listeners) {
      if (listener.tls_settings.certificate.empty()) continue;
      const Result<std::shared_ptr<ListenerTls>> tls = ListenerTls::load(listener.tls_settings);
      if (!tls) return tls.error();
      listener.tls = *tls;
      std::ranges::copy(listener.tls->context()->warnings(), std::back_inserter(plan_.warnings));
    }
    return {};
  }

  void read_core_settings() {
    read_log_settings(root_);
    plan_.data_directory = root_.text("data_dir", "./data");
    if (plan_.data_directory.empty()) root_.reject("data_dir", "name a directory");
    plan_.sync = root_.flag("storage.sync", true);
    plan_.segment_bytes = root_.size("storage.segment_size", 64 * kMiB, kMiB / 16, 1024 * kMiB);
    plan_.min_free_bytes =
        root_.size("storage.min_free", 3 * plan_.segment_bytes, 0, std::numeric_limits<std::int64_t>::max());
    plan_.broker = broker::read_options(root_, configuration_.tables(broker::kSubjectRulesKey));
    plan_.allow_anonymous = root_.flag("allow_anonymous", false);
    plan_.has_superuser = !root_.text("auth.superuser", "").empty();
    plan_.tls_check_interval = root_.duration("tls.check_interval", plan_.tls_check_interval);
    plan_.shutdown_delay = root_.duration("shutdown.delay", plan_.shutdown_delay);
    plan_.shutdown_timeout = read_timeout(root_, "shutdown.timeout", plan_.shutdown_timeout);
    read_audit_settings();
    read_allowed_origins();
  }

  void read_audit_settings() {
    AuditOutput& audit = plan_.audit;
    const bool to_file = read_choice(root_, "audit.output", {"file", "log"}) == 0;
    audit.path = root_.text("audit.path", "");
    if (!to_file && !audit.path.empty()) root_.reject("audit.path", "audit.output is \"log\", so no file is written");
    if (to_file && audit.path.empty()) audit.path = plan_.data_directory + "/audit.log";
    audit.max_file_bytes = root_.size("audit.max_size", audit.max_file_bytes, kMiB / 16, kMiB * kMiB);
    audit.older_files = root_.integer("audit.older_files", audit.older_files, 1, 1000);
  }

  void read_allowed_origins() {
    for (const std::string& given : root_.texts("http.allowed_origins", {})) {
      const std::optional<std::string> origin = given == "*" ? given : net::normalize_origin(given);
      if (!origin) {
        return root_.reject("http.allowed_origins", concat(quote(given),
                                                           " is no origin; use SCHEME://HOST or SCHEME://HOST:PORT, "
                                                           "such as \"https://app.example.com\", or \"*\" for all"));
      }
      allowed_origins_.push_back(*origin);
    }
  }

  void fit_to(const Resources& resources) {
    constexpr auto kMaxShards = static_cast<std::int64_t>(broker::kMaxShards);
    plan_.shards = root_.integer("shards", std::clamp<std::int64_t>(resources.cores, 1, kMaxShards), 1, kMaxShards);
    plan_.memory_bytes = root_.size("memory.limit", std::max(resources.memory_bytes, kLeastMemory), kLeastMemory,
                                    std::numeric_limits<std::int64_t>::max());

    const std::int64_t cache_bytes = std::min(broker::Options{}.cache_bytes, plan_.memory_bytes / 8);
    plan_.broker.cache_bytes =
        root_.size("storage.cache_size", cache_bytes, 0, std::numeric_limits<std::int64_t>::max());
    if (plan_.broker.cache_bytes > plan_.memory_bytes) {
      root_.reject("storage.cache_size", "it is above memory.limit; lower it, or give the broker more memory");
    }
    const std::int64_t hold_bytes =
        std::min(broker::Options{}.hold_buffer_bytes, plan_.memory_bytes / 4 / static_cast<std::int64_t>(plan_.shards));
    plan_.broker.hold_buffer_bytes =
        root_.size("quotas.hold_buffer", hold_bytes, 1, std::numeric_limits<std::int64_t>::max());
    const auto memory = static_cast<std::size_t>(plan_.memory_bytes);
    plan_.shard_limits.max_spare_bytes = std::min(net::SharedBuffers::kMaxSpareBytes, memory / 32 / plan_.shards);
    limits_.stop_reading_above = std::min(limits_.stop_reading_above, memory / 16);
    limits_.max_held_input = std::min(limits_.max_held_input, memory / 2);
    read_login_limits();
  }

  void read_login_limits() {
    limits_.login_timeout = read_timeout(root_, "auth.login_timeout", limits_.login_timeout);
    const std::int64_t buffer =
        root_.size("auth.login_buffer", static_cast<std::int64_t>(limits_.login_buffer), 4096, 16 * kMiB);
    limits_.login_buffer = buffer;
    // Each has two buffers, and all together get at most half of the memory.
    const std::int64_t fitting = std::clamp<std::int64_t>(plan_.memory_bytes / (4 * buffer), 1, 10'000);
    const std::size_t most = root_.integer("auth.max_pending_logins", fitting, 1, 10'000'000);
    plan_.shard_limits.max_strangers = (most + plan_.shards - 1) / plan_.shards;
  }

  Status add_handler(const PluginInfo& plugin) {
    Settings& settings = configuration_.section(plugin.name);
    broker::LoadedProtocol loaded{.name = plugin.name,
                                  .keeps_history = plugin.keeps_history,
                                  .default_namespace = settings.text("namespace", kDefaultNamespace),
                                  .administers = plugin.administers};
    if (!is_namespace_name(loaded.default_namespace)) {
      settings.reject("namespace", "use TENANT/NAME, such as \"public/default\"");
    }
    if (plugin.default_port != 0) add_listeners(plugin.name, plugin.default_port);

    std::string cause = "it created no protocol";
    try {
      loaded.protocol = plugin.create(settings);
    } catch (const std::exception& failure) {
      cause = quote(failure.what());
    }
    if (loaded.protocol) {
      plan_.protocols.push_back(std::move(loaded));
      return {};
    }
    if (Status values = configuration_.check_values(); !values) return values;
    return Error{Errc::invalid_argument, concat("the handler ", quote(plugin.name), " failed to start: ", cause,
                                                "; check its settings, or remove it from handlers")};
  }

  void add_listeners(const std::string& protocol, std::uint16_t default_port) {
    add_listener({.name = protocol, .protocol = protocol}, protocol, default_port);
    for (const std::string& name : configuration_.names_between(protocol + ".listeners", "listen")) {
      const std::string section = concat(protocol, ".listeners.", name);
      if (!is_plain_name(name)) {
        root_.reject(section + ".listen", "name the listener with lower-case letters, digits, '-' and '_'");
      }
      add_listener({.name = concat(protocol, '.', name), .protocol = protocol}, section, default_port);
    }
  }

  void add_listener(ListenerPlan listener, const std::string& section, std::uint16_t default_port) {
    Settings& settings = configuration_.section(section);
    const std::string example = concat("127.0.0.1:", default_port);
    const std::string listen = settings.text("listen", example);
    const std::string advertise = settings.text("advertise", "");
    listener.limits = limits_;
    listener.proxy_protocol = settings.flag("proxy_protocol", false);
    listener.limits.proxy_timeout = read_timeout(settings, "proxy_timeout", limits_.proxy_timeout);
    listener.tls_settings = read_tls_settings(settings, section);
    listener.limits.tls_timeout = read_timeout(settings, "tls.handshake_timeout", limits_.tls_timeout);
    if (listen == "off") return;

    const std::optional<Endpoint> given = net::parse_endpoint(listen);
    if (!given) {
      return settings.reject("listen", concat("use HOST:PORT, such as ", example, " or [::1]:", default_port,
                                              ", with a port up to 65535, or \"off\""));
    }
    const Result<net::IpAddress> address = net::resolve(given->host);
    if (!address) {
      return settings.reject("listen", concat(address.error().message, "; use an IP address of this machine"));
    }
    listener.on_loopback = address->loopback;
    if (plan_.needs_stored_users(listener) && !may_hold_users(plan_.data_directory)) {
      return settings.reject("listen", kExposedWithoutUsers);
    }
    listener.origins = {.allowed = allowed_origins_,
                        .tls = !listener.tls_settings.certificate.empty(),
                        .on_loopback = address->loopback};
    listener.setting = section + ".listen";
    listener.address = {address->text, given->port};
    if (!advertise.empty()) {
      const std::optional<Endpoint> advertised = net::parse_endpoint(advertise, 0);
      if (!advertised || advertised->host == "0.0.0.0" || advertised->host == "::") {
        return settings.reject("advertise", "use the HOST or HOST:PORT at which clients reach this listener");
      }
      listener.advertised = *advertised;
    }
    plan_.listeners.push_back(std::move(listener));
  }

  Configuration& configuration_;
  Settings& root_;
  std::vector<std::string> allowed_origins_;
  net::TransportLimits limits_;
  Plan plan_;
};

}  // namespace

LogSettings read_log_settings(Settings& root) {
  return {static_cast<LogLevel>(read_choice(root, "log.level", {"debug", "info", "warning", "error"}, 1)),
          static_cast<LogFormat>(read_choice(root, "log.format", {"text", "json"}))};
}

Result<Plan> make_plan(Configuration& configuration, const std::vector<std::string>& shipped_handlers,
                       const Resources& resources) {
  return Planner(configuration).make(shipped_handlers, resources);
}

}  // namespace braid::host
