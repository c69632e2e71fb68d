#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/record.h"
#include "braid/result.h"
#include "braid/types.h"

namespace braid {

inline constexpr std::string_view kDefaultNamespace = "public/default";
inline constexpr std::size_t kMaxTopicNameBytes = 1024;
inline constexpr PartitionIndex kMaxPartitions = 100'000;

struct TopicName {
  std::string space;  // The namespace: "tenant/name".
  std::string local;  // Any bytes, at least one.
  // Empty for a topic that all protocols share. A handler's name here makes it private to that
  // handler, and distinct from a shared topic of the same name.
  std::string private_to;

  // "persistent://tenant/namespace/name".
  std::string full() const;
  auto operator<=>(const TopicName&) const = default;
};

// Takes a full name as it is, and any other text as a local name in `default_space`.
Result<TopicName> parse_topic_name(std::string_view text, std::string_view default_space);
// Two parts of letters, digits and "-_=:." with one slash between them.
bool is_namespace_name(std::string_view text);
// 1 to 249 letters, digits and "._-", other than "." and "..": a name that every protocol can spell.
bool is_portable_name(std::string_view text);

// What removes old records. Stored on disk: never renumber.
enum class Cleanup : std::uint8_t {
  retention,
  compaction,  // A record goes once a later one has its key. Retention by time and size does not apply.
  both,
};

// What happens at a backlog quota; unset is hold. Stored on disk: never renumber.
enum class BacklogAction : std::uint8_t {
  hold,    // Appends wait for room, and fail as over_quota after `quotas.max_hold`.
  refuse,  // Appends fail as over_quota.
  evict,   // The oldest records count as acknowledged.
};

// What is unset follows the broker's settings.
struct TopicPolicy {
  std::optional<std::int64_t> retention_ms;     // -1 for no limit.
  std::optional<std::int64_t> retention_bytes;  // Per partition; -1 for no limit.
  std::optional<std::int64_t> max_message_bytes;
  // The size and the age at which a partition starts a new ledger.
  std::optional<std::int64_t> ledger_bytes;
  std::optional<std::int64_t> ledger_ms;

  std::optional<Cleanup> cleanup;
  // How long compaction keeps a null value after it first saw it.
  std::optional<std::int64_t> tombstone_ms;
  // How old a record must be before compaction touches it, and may be before it does.
  std::optional<std::int64_t> min_compaction_lag_ms;
  std::optional<std::int64_t> max_compaction_lag_ms;
  // The share of a partition's bytes, in millionths, that must be new for compaction to be worth it.
  std::optional<std::int64_t> min_dirty_ppm;

  // How long a record waits for a subscription or a subscriber, from when it was stored or fell due. 0 for ever.
  std::optional<std::int64_t> message_ttl_ms;
  // 1 to drop repeats, 0 not to. A Publisher tells them by the header "x-deduplication-header", unless given a token.
  std::optional<std::int64_t> deduplication;
  // 1 to compact what has outlived the retention time, rather than remove it. It leaves `cleanup` as writers see it.
  std::optional<std::int64_t> keeps_last_values;

  // The rest are quotas, which only an administrator of the broker may change. -1 for no limit. A rate that is set here
  // is for the whole topic, which then does not draw on that rate of its namespace.
  std::optional<std::int64_t> publish_records_per_second;
  std::optional<std::int64_t> publish_bytes_per_second;
  std::optional<std::int64_t> dispatch_records_per_second;
  std::optional<std::int64_t> dispatch_bytes_per_second;
  // How far a durable subscription may fall behind in one partition: in bytes from its oldest unacknowledged record to
  // the end, and in that record's age. Each has a BacklogAction.
  std::optional<std::int64_t> backlog_bytes;
  std::optional<std::int64_t> backlog_bytes_action;
  std::optional<std::int64_t> backlog_ms;
  std::optional<std::int64_t> backlog_ms_action;

  bool operator==(const TopicPolicy&) const = default;
};

struct TopicSpec {
  TopicName name;
  PartitionIndex partitions = 1;
  // Native clients address it by partition. Always so with more than one.
  bool partitioned = false;
  // Deleted at the next start, unless a second protocol has used it by then.
  bool transient = false;
  TopicPolicy policy;
  // Kept for handlers; the core gives them no meaning.
  std::map<std::string, std::string> properties;
};

// A topic as it was when it was looked up. Any thread may hold one.
struct Topic : TopicSpec {
  TopicId id{};
  Timestamp created_at = 0;
  std::vector<std::string> used_by;  // The handlers that have created, written or read it.
  bool keeps_history = false;        // Has the default retention, not only the replay window.
  bool has_subjects = false;         // Filters that start with a wildcard look here, as where a rule leads.
  bool made_for_subjects = false;    // Counts towards the limit on topics made by such publishes.
  bool terminated = false;           // It takes no more records: an append fails as denied.

  std::size_t max_message_bytes() const {
    return policy.max_message_bytes ? static_cast<std::size_t>(*policy.max_message_bytes) : kDefaultMaxMessageBytes;
  }
};

using TopicPtr = std::shared_ptr<const Topic>;

// What is unset stays as it is.
struct TopicChange {
  std::optional<PartitionIndex> partitions;  // Can only grow.
  std::optional<TopicPolicy> policy;
  std::optional<std::map<std::string, std::string>> properties;
  bool terminate = false;  // For good.
};

}  // namespace braid
