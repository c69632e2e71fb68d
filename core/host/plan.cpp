#include "host/plan.h"

#include <algorithm>
#include <array>
#include <exception>
#include <limits>

#include "braid/text.h"
#include "braid/topic.h"
#include "host/plugin_loader.h"
#include "net/endpoint.h"
#include "net/reactor.h"

namespace braid::host {
namespace {

constexpr std::uint16_t kHttpPort = 8080;
constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kLeastMemory = 64 * kMiB;

LogLevel read_log_level(Settings& root) {
  constexpr std::array<std::string_view, 4> kNames{"debug", "info", "warning", "error"};
  const auto* found = std::ranges::find(kNames, root.text("log.level", "info"));
  if (found != kNames.end()) return static_cast<LogLevel>(found - kNames.begin());
  root.reject("log.level", "use debug, info, warning or error");
  return LogLevel::info;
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
      const Result<std::shared_ptr<const net::TlsContext>> context = load_tls_context(listener.tls_settings);
      if (!context) return context.error();
      listener.tls = *context;
    }
    return {};
  }

  void read_core_settings() {
    plan_.log_level = read_log_level(root_);
    plan_.data_directory = root_.text("data_dir", "./data");
    if (plan_.data_directory.empty()) root_.reject("data_dir", "name a directory");
    plan_.sync = root_.flag("storage.sync", true);
    plan_.segment_bytes = root_.size("storage.segment_size", 64 * kMiB, kMiB / 16, 1024 * kMiB);
    plan_.min_free_bytes =
        root_.size("storage.min_free", 3 * plan_.segment_bytes, 0, std::numeric_limits<std::int64_t>::max());
    plan_.broker = broker::read_options(root_, configuration_.tables(broker::kSubjectRulesKey));
    allow_anonymous_ = root_.flag("allow_anonymous", false);
    read_allowed_origins();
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
    const auto memory = static_cast<std::size_t>(plan_.memory_bytes);
    plan_.spare_bytes_per_shard = std::min(net::SharedBuffers::kMaxSpareBytes, memory / 32 / plan_.shards);
    limits_.stop_reading_above = std::min(limits_.stop_reading_above, memory / 16);
    limits_.max_held_input = std::min(limits_.max_held_input, memory / 2);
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
    listener.limits.proxy_timeout = settings.duration("proxy_timeout", limits_.proxy_timeout);
    if (listener.limits.proxy_timeout <= Duration::zero()) settings.reject("proxy_timeout", "it must be above zero");
    listener.tls_settings = read_tls_settings(settings, section);
    listener.limits.tls_timeout = settings.duration("tls.handshake_timeout", limits_.tls_timeout);
    if (listener.limits.tls_timeout <= Duration::zero())
      settings.reject("tls.handshake_timeout", "it must be above zero");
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
    if (!address->loopback && !allow_anonymous_) {
      return settings.reject("listen",
                             "it is not a loopback address and no users are configured, so anyone who can reach it "
                             "would have full access; listen on 127.0.0.1, or set allow_anonymous=true");
    }
    listener.origins = {.allowed = allowed_origins_,
                        .believes_host = !address->loopback || !listener.tls_settings.certificate.empty()};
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
  bool allow_anonymous_ = false;
  std::vector<std::string> allowed_origins_;
  net::TransportLimits limits_;
  Plan plan_;
};

}  // namespace

Result<Plan> make_plan(Configuration& configuration, const std::vector<std::string>& shipped_handlers,
                       const Resources& resources) {
  return Planner(configuration).make(shipped_handlers, resources);
}

}  // namespace braid::host
