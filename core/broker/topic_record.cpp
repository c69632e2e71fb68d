#include "broker/topic_record.h"

#include <algorithm>

#include "broker/stored_form.h"

namespace braid::broker {
namespace {

enum Flag : std::uint8_t {
  kDeleted = 1,
  kPartitioned = 2,
  kTransient = 4,
  kKeepsHistory = 8,
  kHasSubjects = 16,
  kMadeForSubjects = 32,
  kTerminated = 64,
};

// A policy is stored by its place in this list, and the cleanup as number kCleanup.
constexpr std::array kPolicies{&TopicPolicy::retention_ms,
                               &TopicPolicy::retention_bytes,
                               &TopicPolicy::max_message_bytes,
                               &TopicPolicy::ledger_bytes,
                               &TopicPolicy::ledger_ms,
                               &TopicPolicy::tombstone_ms,
                               &TopicPolicy::min_compaction_lag_ms,
                               &TopicPolicy::max_compaction_lag_ms,
                               &TopicPolicy::min_dirty_ppm,
                               &TopicPolicy::message_ttl_ms,
                               &TopicPolicy::deduplication,
                               &TopicPolicy::keeps_last_values,
                               &TopicPolicy::publish_records_per_second,
                               &TopicPolicy::publish_bytes_per_second,
                               &TopicPolicy::dispatch_records_per_second,
                               &TopicPolicy::dispatch_bytes_per_second,
                               &TopicPolicy::backlog_bytes,
                               &TopicPolicy::backlog_bytes_action,
                               &TopicPolicy::backlog_ms,
                               &TopicPolicy::backlog_ms_action};
constexpr std::uint64_t kCleanup = 64;

}  // namespace

std::string topic_key(const TopicId& id) { return concat(kTopicKeyPrefix, to_hex(bytes_of(id))); }

std::string encode_topic(const Topic& topic, bool deleted) {
  std::string value = versioned();
  ByteWriter out(value);
  out.bytes(bytes_of(topic.id));
  out.varint((deleted ? kDeleted : 0) | (topic.partitioned ? kPartitioned : 0) | (topic.transient ? kTransient : 0) |
             (topic.keeps_history ? kKeepsHistory : 0) | (topic.has_subjects ? kHasSubjects : 0) |
             (topic.made_for_subjects ? kMadeForSubjects : 0) | (topic.terminated ? kTerminated : 0));
  out.sized(topic.name.space);
  out.sized(topic.name.local);
  out.sized(topic.name.private_to);
  out.varint(topic.partitions);
  out.zigzag(topic.created_at);
  out.varint(topic.used_by.size());
  for (const std::string& handler : topic.used_by) out.sized(handler);
  out.varint(topic.properties.size());
  for (const auto& [name, text] : topic.properties) {
    out.sized(name);
    out.sized(text);
  }
  for (std::size_t number = 0; number < kPolicies.size(); ++number) {
    if (const auto& policy = topic.policy.*kPolicies[number]) {
      out.varint(number);
      out.zigzag(*policy);
    }
  }
  if (topic.policy.cleanup) {
    out.varint(kCleanup);
    out.zigzag(static_cast<std::int64_t>(*topic.policy.cleanup));
  }
  return value;
}

Result<TopicRecord> decode_topic(std::string_view key, std::string_view value) {
  ByteReader in = read_versioned(value);
  TopicRecord record;
  Topic& topic = record.topic;
  const std::string_view id = in.bytes(topic.id.size());
  std::copy(id.begin(), id.end(), topic.id.begin());
  const std::uint64_t flags = in.varint();
  record.deleted = (flags & kDeleted) != 0;
  topic.partitioned = (flags & kPartitioned) != 0;
  topic.transient = (flags & kTransient) != 0;
  topic.keeps_history = (flags & kKeepsHistory) != 0;
  topic.has_subjects = (flags & kHasSubjects) != 0;
  topic.made_for_subjects = (flags & kMadeForSubjects) != 0;
  topic.terminated = (flags & kTerminated) != 0;
  topic.name.space = in.sized();
  topic.name.local = in.sized();
  topic.name.private_to = in.sized();
  topic.partitions = static_cast<PartitionIndex>(in.varint());
  topic.created_at = in.zigzag();
  for (auto left = in.varint(); left > 0 && in.ok(); --left) topic.used_by.emplace_back(in.sized());
  for (auto left = in.varint(); left > 0 && in.ok(); --left) {
    const std::string_view name = in.sized();
    topic.properties.emplace(name, in.sized());
  }
  while (!in.empty()) {
    const std::uint64_t number = in.varint();
    const std::int64_t setting = in.zigzag();
    if (number < kPolicies.size()) {
      topic.policy.*kPolicies[number] = setting;
    } else if (number == kCleanup && setting >= 0 && setting <= static_cast<std::int64_t>(Cleanup::both)) {
      topic.policy.cleanup = static_cast<Cleanup>(setting);
    } else {
      in.fail();
    }
  }
  if (!in.ok()) return unreadable(concat("the record ", key));
  return record;
}

}  // namespace braid::broker
