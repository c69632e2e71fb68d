#include "kafka/admin/topic_configs.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "braid/formats.h"
#include "braid/tenancy.h"
#include "braid/text.h"

namespace braid::kafka {
namespace {

constexpr std::string_view kPropertyPrefix = "kafka.";
constexpr std::string_view kCleanupPolicy = "cleanup.policy";
constexpr std::string_view kInternalSegmentBytes = "internal.segment.bytes";
constexpr std::int64_t kNoLimit = -1;
constexpr std::int64_t kLargestMessageLimit = std::int64_t{100} << 20;
constexpr double kMillion = 1e6;

bool is_among(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_cleanup(std::string_view text) { return is_among(text, {"compact", "delete"}); }
bool is_timestamp_type(std::string_view text) { return is_among(text, {"CreateTime", "LogAppendTime"}); }
bool is_codec(std::string_view text) {
  return is_among(text, {"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"});
}
bool is_false(std::string_view text) { return text == "false"; }
bool is_not_zero(std::string_view text) { return text != "0"; }
bool is_release(std::string_view text) {
  const std::size_t dot = text.find('.');
  return dot != std::string_view::npos && is_digits(text.substr(0, dot)) && is_digits(text.substr(dot + 1, 1));
}
bool is_replica(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return text == "*" || text.empty();
  return is_digits(text.substr(0, colon)) && is_digits(text.substr(colon + 1));
}

struct TopicKey {
  ConfigKey key;
  // Null if the policy gives the default, or if there is none.
  const char* by_default = nullptr;
  std::optional<std::int64_t> TopicPolicy::*field = nullptr;
};

constexpr std::string_view kNoEffect = "Accepted and kept, but it has no effect on this broker.";
constexpr std::string_view kAlwaysSynced = "No effect: records are synced before they are acknowledged.";
constexpr std::string_view kReplicas = "PARTITION:BROKER pairs, or *";
constexpr const char* kUnlimited = "9223372036854775807";

using enum ConfigType;

// Every topic config of Kafka 3.9 and 4.2, by name.
constexpr auto kTopicKeys = std::to_array<TopicKey>({
    {{kCleanupPolicy, list, "What removes old records: delete (retention), compact, both, or nothing.",
      "log.cleanup.policy", 0, 0, is_cleanup, "compact, delete or both"}},
    {{"compression.gzip.level", int32, kNoEffect, "compression.gzip.level", -1, 9, is_not_zero, "1 to 9, or -1"}, "-1"},
    {{"compression.lz4.level", int32, kNoEffect, "compression.lz4.level", 1, 17}, "9"},
    {{"compression.type", string, "The codec in which batches are stored; producer keeps the one they came in.",
      "compression.type", 0, 0, is_codec, "producer, uncompressed, gzip, snappy, lz4 or zstd"},
     "producer"},
    {{"compression.zstd.level", int32, kNoEffect, "compression.zstd.level", -131'072, 22}, "3"},
    {{"delete.retention.ms", int64, "How long compaction keeps a tombstone.", "log.cleaner.delete.retention.ms"},
     nullptr,
     &TopicPolicy::tombstone_ms},
    {{"file.delete.delay.ms", int64, kNoEffect, "log.segment.delete.delay.ms"}, "60000"},
    {{"flush.messages", int64, kAlwaysSynced, "log.flush.interval.messages", 1}, "1"},
    {{"flush.ms", int64, kAlwaysSynced, "log.flush.interval.ms"}, "0"},
    {{"follower.replication.throttled.replicas", list, kNoEffect, "", 0, 0, is_replica, kReplicas}, ""},
    {{"index.interval.bytes", int32, kNoEffect, "log.index.interval.bytes"}, "4096"},
    {{kInternalSegmentBytes, int32, "Takes the place of segment.bytes.", "", 1}},
    {{"leader.replication.throttled.replicas", list, kNoEffect, "", 0, 0, is_replica, kReplicas}, ""},
    {{"local.retention.bytes", int64, kNoEffect, "log.local.retention.bytes", -2}, "-2"},
    {{"local.retention.ms", int64, kNoEffect, "log.local.retention.ms", -2}, "-2"},
    {{"max.compaction.lag.ms", int64, "The age at which a record makes its partition due for compaction.",
      "log.cleaner.max.compaction.lag.ms", 1},
     nullptr,
     &TopicPolicy::max_compaction_lag_ms},
    // A lower limit would not be enforced.
    {{"max.decompressed.message.bytes", int32, "No effect: a batch may always decompress to 128 MiB, and no more.",
      "max.decompressed.message.bytes", kMaxDecodedBytes, kMaxInt - 8},
     "134217728"},
    {{"max.message.bytes", int32, "The largest batch, as sent. Above 100 MiB it means 100 MiB.", "message.max.bytes"},
     nullptr,
     &TopicPolicy::max_message_bytes},
    {{"message.downconversion.enable", boolean, "Whether clients from before Kafka 0.11 may fetch."}},
    {{"message.format.version", string, kNoEffect, "", 0, 0, is_release, "a Kafka release such as 3.0"}},
    {{"message.timestamp.after.max.ms", int64, "How far a CreateTime may be ahead of the broker's clock.",
      "log.message.timestamp.after.max.ms"},
     kUnlimited},
    {{"message.timestamp.before.max.ms", int64, "How far a CreateTime may be behind the broker's clock.",
      "log.message.timestamp.before.max.ms"},
     kUnlimited},
    {{"message.timestamp.difference.max.ms", int64, "How far a CreateTime may be from the broker's clock."}},
    {{"message.timestamp.type", string, "Whether records keep the producer's time or get the broker's.",
      "log.message.timestamp.type", 0, 0, is_timestamp_type, "CreateTime or LogAppendTime"},
     "CreateTime"},
    {{"min.cleanable.dirty.ratio", ratio, "The share of a partition that must be new for compaction to run.",
      "log.cleaner.min.cleanable.ratio"},
     nullptr,
     &TopicPolicy::min_dirty_ppm},
    {{"min.compaction.lag.ms", int64, "How old a record must be before compaction may remove it.",
      "log.cleaner.min.compaction.lag.ms"},
     nullptr,
     &TopicPolicy::min_compaction_lag_ms},
    {{"min.insync.replicas", int32, "No effect: this broker keeps one copy.", "min.insync.replicas", 1}, "1"},
    {{"preallocate", boolean, kNoEffect, "log.preallocate"}, "false"},
    {{"remote.log.copy.disable", boolean, kNoEffect}, "false"},
    {{"remote.log.delete.on.disable", boolean, kNoEffect}, "false"},
    {{"remote.storage.enable", boolean, "Always false.", "", 0, 0, is_false,
      "to be false, as this broker has no tiered storage"},
     "false"},
    {{"retention.bytes", int64, "The size above which a partition's oldest records go; negative for no limit.",
      "log.retention.bytes", std::numeric_limits<std::int64_t>::min()},
     nullptr,
     &TopicPolicy::retention_bytes},
    {{"retention.ms", int64, "The age at which records go; -1 for no limit.", "log.retention.ms", kNoLimit},
     nullptr,
     &TopicPolicy::retention_ms},
    {{"segment.bytes", int32, "The size at which a partition starts a new ledger.", "log.segment.bytes", 14},
     nullptr,
     &TopicPolicy::ledger_bytes},
    {{"segment.index.bytes", int32, kNoEffect, "log.index.size.max.bytes", 4}, "10485760"},
    {{"segment.jitter.ms", int64, kNoEffect, "log.roll.jitter.ms"}, "0"},
    {{"segment.ms", int64, "The age at which a partition starts a new ledger.", "log.roll.ms", 1},
     nullptr,
     &TopicPolicy::ledger_ms},
    {{"unclean.leader.election.enable", boolean, kNoEffect, "unclean.leader.election.enable"}, "false"},
});

constexpr auto kKeys = [] {
  std::array<ConfigKey, kTopicKeys.size()> keys;
  std::transform(kTopicKeys.begin(), kTopicKeys.end(), keys.begin(), [](const TopicKey& known) { return known.key; });
  return keys;
}();

template <typename Number>
Number to_number(std::string_view text) {
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

TopicPolicy to_policy(const ConfigValues& values) {
  TopicPolicy policy;
  for (const TopicKey& known : kTopicKeys) {
    const auto set = known.field == nullptr ? values.end() : values.find(known.key.name);
    if (set == values.end()) continue;
    policy.*known.field = known.key.type == ratio ? std::llround(to_number<double>(set->second) * kMillion)
                                                  : std::max(kNoLimit, to_number<std::int64_t>(set->second));
  }
  if (policy.max_message_bytes > kLargestMessageLimit) policy.max_message_bytes = kLargestMessageLimit;
  if (const auto set = values.find(kInternalSegmentBytes); set != values.end()) {
    policy.ledger_bytes = to_number<std::int64_t>(set->second);
  }
  if (const auto set = values.find(kCleanupPolicy); set != values.end()) {
    const bool compacts = set->second.find("compact") != std::string::npos;
    const bool deletes = set->second.find("delete") != std::string::npos;
    policy.cleanup = Cleanup::retention;
    if (compacts) policy.cleanup = deletes ? Cleanup::both : Cleanup::compaction;
    if (!compacts && !deletes) policy.retention_ms = policy.retention_bytes = kNoLimit;
  }
  return policy;
}

std::string to_text(Cleanup cleanup) {
  if (cleanup == Cleanup::both) return "compact,delete";
  return cleanup == Cleanup::compaction ? "compact" : "delete";
}

std::string to_text(const ConfigKey& key, std::int64_t number) {
  if (key.type == ratio) return format_ratio(static_cast<double>(number) / kMillion);
  return std::to_string(key.type == int32 ? std::min(number, kMaxInt) : number);
}

// The policy is what the core goes by. A value keeps its text only while that means the same.
void follow_policy(const TopicPolicy& policy, ConfigValues& values) {
  TopicPolicy meant = to_policy(values);
  const auto cleanup = values.find(kCleanupPolicy);
  const bool keeps_all = cleanup != values.end() && cleanup->second.empty();
  const bool limited = policy.retention_ms != kNoLimit || policy.retention_bytes != kNoLimit;
  if (meant.cleanup != policy.cleanup || (keeps_all && limited)) {
    if (cleanup != values.end()) values.erase(cleanup);
    if (policy.cleanup) values.emplace(kCleanupPolicy, to_text(*policy.cleanup));
    meant = to_policy(values);
  }
  if (meant.ledger_bytes != policy.ledger_bytes) values.erase(std::string(kInternalSegmentBytes));
  for (const TopicKey& known : kTopicKeys) {
    if (known.field == nullptr || meant.*known.field == policy.*known.field) continue;
    values.erase(std::string(known.key.name));
    if (const auto& number = policy.*known.field) values.emplace(known.key.name, to_text(known.key, *number));
  }
}

ConfigValues default_values(const TopicDefaults& defaults, bool keeps_history) {
  TopicPolicy policy = defaults.policy;
  if (!keeps_history) policy.retention_ms = defaults.replay_window.count();
  // Without a limit of the topic's own, a batch has room for a largest message and what surrounds it.
  policy.max_message_bytes = policy.max_message_bytes.value_or(0) + kMessageOverheadBytes;
  ConfigValues values;
  follow_policy(policy, values);
  for (const TopicKey& known : kTopicKeys) {
    if (known.by_default != nullptr) values.emplace(known.key.name, known.by_default);
  }
  return values;
}

}  // namespace

TopicDefaults defaults_in(const Broker& broker, Client& client, std::string space) {
  TopicDefaults defaults = broker.topic_defaults();
  Topic blank;
  blank.name.space = std::move(space);
  const TopicPolicy inherited = client.tenancy().policy_in_force(blank);
  if (inherited.retention_bytes) defaults.policy.retention_bytes = inherited.retention_bytes;
  if (inherited.retention_ms) {
    defaults.policy.retention_ms = inherited.retention_ms;
    defaults.replay_window = Duration(*inherited.retention_ms);
  }
  return defaults;
}

ConfigSet topic_configs(const TopicDefaults& defaults, const TopicSpec& topic, bool keeps_history) {
  ConfigSet configs{.keys = kKeys, .defaults = default_values(defaults, keeps_history)};
  for (const auto& [name, text] : topic.properties) {
    if (name.starts_with(kPropertyPrefix)) configs.values.emplace(name.substr(kPropertyPrefix.size()), text);
  }
  follow_policy(topic.policy, configs.values);
  if (const std::string* either_way = configs.find("message.timestamp.difference.max.ms")) {
    configs.defaults["message.timestamp.after.max.ms"] = *either_way;
    configs.defaults["message.timestamp.before.max.ms"] = *either_way;
  }
  return configs;
}

Status change_topic_configs(const TopicDefaults& defaults, const ConfigChange& change, TopicSpec& topic) {
  ConfigSet configs = topic_configs(defaults, topic);
  if (Status applied = configs.apply(change); !applied) return applied;
  // What Kafka has no config for, such as the quotas, stays as it is.
  const TopicPolicy configured = to_policy(configs.values);
  TopicPolicy policy = topic.policy;
  policy.cleanup = configured.cleanup;
  for (const TopicKey& known : kTopicKeys) {
    if (known.field != nullptr) policy.*known.field = configured.*known.field;
  }
  if (policy.min_compaction_lag_ms.value_or(0) > policy.max_compaction_lag_ms.value_or(kMaxLong)) {
    return Error{Errc::invalid_argument, "min.compaction.lag.ms cannot be above max.compaction.lag.ms"};
  }
  topic.policy = policy;
  std::erase_if(topic.properties, [](const auto& property) { return property.first.starts_with(kPropertyPrefix); });
  for (auto& [name, text] : configs.values) topic.properties[concat(kPropertyPrefix, name)] = std::move(text);
  return {};
}

}  // namespace braid::kafka
