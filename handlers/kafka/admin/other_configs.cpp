#include "kafka/admin/other_configs.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "braid/authenticator.h"
#include "braid/tenancy.h"
#include "braid/text.h"
#include "kafka/admin/topic_configs.h"
#include "kafka/security/mechanisms.h"

namespace braid::kafka {
namespace {

using enum ConfigType;

bool is_offset_reset(std::string_view text) { return parse_offset_reset(text).has_value(); }
bool is_isolation(std::string_view text) { return text == "read_committed" || text == "read_uncommitted"; }

constexpr std::string_view kHeartbeat = "How often members are told to send a heartbeat.";
constexpr std::string_view kSessionTimeout = "How long a member may be silent before it is removed.";
constexpr std::string_view kLockDuration = "How long a share consumer holds a record before it is delivered again.";

constexpr auto kGroupKeys = std::to_array<ConfigKey>({
    {"consumer.heartbeat.interval.ms", int32, kHeartbeat, "group.consumer.heartbeat.interval.ms", 1},
    {"consumer.session.timeout.ms", int32, kSessionTimeout, "group.consumer.session.timeout.ms", 1},
    {"share.auto.offset.reset", string, "Where a share group starts in a partition that is new to it.", "", 0, 0,
     is_offset_reset, "earliest, latest or by_duration:PnDTnHnMn.nS"},
    {"share.heartbeat.interval.ms", int32, kHeartbeat, "group.share.heartbeat.interval.ms", 1},
    {"share.isolation.level", string, "Whether a share group gets only committed records.", "", 0, 0, is_isolation,
     "read_committed or read_uncommitted"},
    {"share.record.lock.duration.ms", int32, kLockDuration, "group.share.record.lock.duration.ms", 1},
    {"share.session.timeout.ms", int32, kSessionTimeout, "group.share.session.timeout.ms", 1},
});

// Tools parse these as Java's int.
std::string int_text(std::int64_t number) { return std::to_string(std::min(number, kMaxInt)); }
std::string int_text(std::size_t number) { return int_text(static_cast<std::int64_t>(number)); }
std::string int_text(Duration time) { return int_text(time.count()); }

template <typename Unit>
std::string whole(Duration time) {
  return int_text(std::chrono::duration_cast<Unit>(time).count());
}

ConfigValues group_defaults(const Options& options) {
  return {{"consumer.heartbeat.interval.ms", int_text(options.member_heartbeat_interval)},
          {"consumer.session.timeout.ms", int_text(options.member_session_timeout)},
          {"share.auto.offset.reset", "latest"},
          {"share.heartbeat.interval.ms", int_text(options.member_heartbeat_interval)},
          {"share.isolation.level", "read_uncommitted"},
          {"share.record.lock.duration.ms", int_text(options.share_lock_duration)},
          {"share.session.timeout.ms", int_text(options.member_session_timeout)}};
}

std::vector<std::pair<ConfigKey, std::string>> settings(const Session& session, const TopicDefaults& topics) {
  constexpr std::string_view kFixed = "Fixed on this broker.";
  constexpr std::string_view kOneCopy = "This broker keeps one copy.";
  constexpr std::string_view kAddress = "This listener's advertised address.";
  constexpr std::string_view kRetention = "The setting retention.time, rounded down.";
  const Options& options = session.shard().options;
  const Endpoint& address = session.transport().advertised();
  const bool is_ipv6 = address.host.find(':') != std::string::npos;
  const bool secured = session.shard().broker.authenticator().secured();
  const std::string listener =
      concat(secured ? "SASL_" : "", session.transport().facts().tls ? "SSL" : "PLAINTEXT", "://",
             is_ipv6 ? concat('[', address.host, ']') : address.host, ':', address.port);
  const Duration retention(topics.policy.retention_ms.value_or(0));
  std::string mechanisms;
  for (const std::string& name : sasl_mechanisms()) mechanisms += concat(mechanisms.empty() ? "" : ",", name);
  return {
      {{"advertised.listeners", list, kAddress}, listener},
      {{"authorizer.class.name", string, "Empty while the broker has no users, and so enforces no permissions."},
       secured ? "braid" : ""},
      {{"auto.create.topics.enable", boolean, "The namespace's policy, or the setting topics.auto_create."},
       session.client().tenancy().makes_topics_by_use(session.space()) ? "true" : "false"},
      {{"broker.id", int32, kFixed}, concat(kNodeId)},
      {{"default.replication.factor", int32, kOneCopy}, "1"},
      {{"delete.topic.enable", boolean, kFixed}, "true"},
      {{"fetch.max.bytes", int32, "The setting kafka.max_fetch_bytes."}, int_text(options.max_fetch_bytes)},
      {{"group.consumer.max.size", int32, "The setting kafka.max_group_members."}, int_text(options.max_group_members)},
      {{"group.coordinator.rebalance.protocols", list, kFixed}, "classic,consumer,share"},
      {{"group.initial.rebalance.delay.ms", int32, "The setting kafka.initial_rebalance_delay."},
       int_text(options.initial_rebalance_delay)},
      {{"group.max.session.timeout.ms", int32, "The setting kafka.max_session_timeout."},
       int_text(options.max_session_timeout)},
      {{"group.max.size", int32, "The setting kafka.max_group_members."}, int_text(options.max_group_members)},
      {{"group.min.session.timeout.ms", int32, "The setting kafka.min_session_timeout."},
       int_text(options.min_session_timeout)},
      {{"group.share.delivery.count.limit", int32, "The setting kafka.share_delivery_limit."},
       int_text(options.share_delivery_limit)},
      {{"listeners", list, kAddress}, listener},
      {{"log.cleaner.enable", boolean, kFixed}, "true"},
      {{"log.dirs", list, "The name that DescribeLogDirs gives the storage."}, std::string(kLogDirectory)},
      {{"log.retention.hours", int32, kRetention}, whole<std::chrono::hours>(retention)},
      {{"log.retention.minutes", int32, kRetention}, whole<std::chrono::minutes>(retention)},
      {{"node.id", int32, kFixed}, concat(kNodeId)},
      {{"num.partitions", int32, "The setting kafka.default_partitions."}, int_text(options.default_partitions)},
      {{"offset.metadata.max.bytes", int32, kFixed}, "4096"},
      {{"offsets.retention.minutes", int32, "The setting kafka.offsets_retention, rounded down."},
       whole<std::chrono::minutes>(options.offsets_retention)},
      {{"offsets.topic.replication.factor", int16, kOneCopy}, "1"},
      {{"remote.log.storage.system.enable", boolean, kFixed}, "false"},
      {{"sasl.enabled.mechanisms", list, kFixed}, mechanisms},
      {{"socket.request.max.bytes", int32, "The setting kafka.max_request_bytes."},
       int_text(options.max_request_bytes)},
      {{"transaction.max.timeout.ms", int32, "The setting kafka.max_transaction_timeout."},
       int_text(options.max_transaction_timeout)},
      {{"transaction.state.log.min.isr", int32, kOneCopy}, "1"},
      {{"transaction.state.log.replication.factor", int16, kOneCopy}, "1"},
  };
}

}  // namespace

ConfigSet broker_configs(const Session& session, std::vector<ConfigKey>& keys) {
  const TopicDefaults topics = session.shard().broker.topic_defaults();
  ConfigSet configs{.source = ConfigSource::broker_setting};
  for (auto& [key, value] : settings(session, topics)) {
    keys.push_back(key);
    configs.values.emplace(key.name, std::move(value));
  }
  const ConfigSet of_groups{.keys = kGroupKeys, .defaults = group_defaults(session.shard().options)};
  for (const ConfigSet& inheriting : {topic_configs(topics, {}), of_groups}) {
    for (const ConfigKey& key : inheriting.keys) {
      if (key.broker_name.empty()) continue;
      keys.push_back({key.broker_name, key.type, key.documentation});
      configs.defaults.emplace(key.broker_name, *inheriting.find(key.name));
    }
  }
  configs.keys = keys;
  return configs;
}

ConfigSet group_configs(const Session& session, std::string_view group) {
  const Shard& shard = session.shard();
  return {kGroupKeys, group_defaults(shard.options), shard.group_configs.config_of(session.space(), group),
          ConfigSource::group};
}

Status change_group_configs(const ConfigChange& change, ConfigSet& configs) {
  if (Status applied = configs.apply(change); !applied) return applied;
  for (const std::string_view type : {"consumer", "share"}) {
    const std::string interval = concat(type, ".heartbeat.interval.ms");
    const std::string timeout = concat(type, ".session.timeout.ms");
    if (std::stoll(*configs.find(interval)) < std::stoll(*configs.find(timeout))) continue;
    return Error{Errc::invalid_argument,
                 concat(interval, " (", *configs.find(interval), ") must be below ", timeout, " (",
                        *configs.find(timeout), "), or every member would be removed between its heartbeats")};
  }
  return {};
}

}  // namespace braid::kafka
