#include "kafka/groups/offsets.h"

#include <algorithm>
#include <string>
#include <utility>

#include "kafka/groups/group_keys.h"

namespace braid::kafka {
namespace {

constexpr Duration kVerdictMemory = std::chrono::minutes(10);
// A commit can name a new topic before this shard has heard of it.
constexpr Duration kTopicNewsDelay = std::chrono::minutes(1);

std::string key_of(std::string_view prefix, const GroupPartition& partition) {
  std::string key(prefix);
  key.append(partition.topic.begin(), partition.topic.end());
  ByteWriter(key).write<std::int32_t>(partition.index);
  return key;
}

std::string pending_prefix(const TransactionId& transaction) {
  std::string key(kPendingPrefix);
  ByteWriter(key).write<std::int64_t>(transaction.transactor);
  ByteWriter(key).write<std::int64_t>(transaction.number);
  return key;
}

std::string ended_key(std::int64_t transactor) {
  std::string key(kEndedPrefix);
  ByteWriter(key).write<std::int64_t>(transactor);
  return key;
}

CommittedOffset offset_in(std::string_view value) {
  CommittedOffset offset;
  unpack(value, offset);
  return offset;
}

}  // namespace

Offsets::Offsets(Table& table) : table_(table) {
  table.scan(kOffsetPrefix, [this](std::string_view /*key*/, std::string_view value) {
    ++committed_;
    last_serial_ = std::max(last_serial_, offset_in(value).serial);
  });
  table.scan(kPendingPrefix, [this](std::string_view key, std::string_view value) {
    const CommittedOffset offset = offset_in(value);
    ByteReader transaction(key.substr(kPendingPrefix.size()));
    pending_[offset.partition].insert(
        TransactionId{transaction.read<std::int64_t>(), transaction.read<std::int64_t>()});
    last_serial_ = std::max(last_serial_, offset.serial);
  });
  table.scan(kEndedPrefix, [this](std::string_view key, std::string_view value) {
    Ended& ended = ended_[ByteReader(key.substr(kEndedPrefix.size())).read<std::int64_t>()];
    unpack(value, ended.number, ended.at);
  });
}

void Offsets::commit(std::vector<CommittedOffset>& offsets, Timestamp now) {
  for (CommittedOffset& offset : offsets) {
    offset.committed_at = now;
    offset.serial = ++last_serial_;
    store(offset);
  }
}

void Offsets::hold(const TransactionId& transaction, std::vector<CommittedOffset>& offsets, Timestamp now) {
  const std::string prefix = pending_prefix(transaction);
  for (CommittedOffset& offset : offsets) {
    offset.committed_at = now;
    offset.serial = ++last_serial_;
    table_.put(key_of(prefix, offset.partition), pack(offset));
    pending_[offset.partition].insert(transaction);
  }
}

void Offsets::end(const TransactionId& transaction, Verdict verdict, Timestamp now) {
  std::vector<CommittedOffset> held;
  table_.scan(pending_prefix(transaction),
              [&held](std::string_view /*key*/, std::string_view value) { held.push_back(offset_in(value)); });
  for (CommittedOffset& offset : held) {
    drop_pending(transaction, offset.partition);
    if (verdict != Verdict::commit) continue;
    const auto present = table_.get(key_of(kOffsetPrefix, offset.partition));
    if (!present || offset_in(*present).serial < offset.serial) store(offset);
  }
  Ended& ended = ended_[transaction.transactor];
  ended = {std::max(ended.number, transaction.number), now};
  table_.put(ended_key(transaction.transactor), pack(ended.number, ended.at));
}

bool Offsets::has_ended(const TransactionId& transaction) const {
  const auto found = ended_.find(transaction.transactor);
  return found != ended_.end() && transaction.number <= found->second.number;
}

std::vector<FetchedOffset> Offsets::fetch(const OffsetsCall& call) const {
  std::vector<FetchedOffset> fetched;
  if (call.partitions) {
    for (const GroupPartition& partition : *call.partitions) {
      const auto stored = table_.get(key_of(kOffsetPrefix, partition));
      fetched.push_back({stored ? offset_in(*stored) : CommittedOffset{partition}});
    }
  } else {
    table_.scan(kOffsetPrefix, [&fetched](std::string_view /*key*/, std::string_view value) {
      fetched.push_back({offset_in(value)});
    });
  }
  for (FetchedOffset& each : fetched) {
    const GroupPartition partition = each.offset.partition;
    if (call.require_stable && pending_.contains(partition)) each = {{partition}, Code::unstable_offset_commit};
  }
  return fetched;
}

Offset Offsets::position(const GroupPartition& partition) const {
  const auto stored = table_.get(key_of(kOffsetPrefix, partition));
  return stored ? offset_in(*stored).offset : -1;
}

std::vector<CommittedOffset> Offsets::of_topic(const TopicId& topic) const {
  std::vector<CommittedOffset> found;
  table_.scan(std::string(kOffsetPrefix).append(topic.begin(), topic.end()),
              [&found](std::string_view /*key*/, std::string_view value) { found.push_back(offset_in(value)); });
  return found;
}

void Offsets::remove(const GroupPartition& partition) {
  if (const std::string key = key_of(kOffsetPrefix, partition); table_.get(key)) {
    table_.erase(key);
    --committed_;
  }
  if (const auto held = pending_.extract(partition)) {
    for (const TransactionId& transaction : held.mapped()) table_.erase(key_of(pending_prefix(transaction), partition));
  }
}

void Offsets::clear() {
  erase_keys(table_, kOffsetPrefix);
  erase_keys(table_, kPendingPrefix);
  committed_ = 0;
  pending_.clear();
}

Timestamp Offsets::expire(const OffsetExpiry& expiry, Timestamp now) {
  Timestamp next = kNever;
  std::vector<GroupPartition> unwanted;
  std::map<TopicId, bool> deleted;
  table_.scan(kOffsetPrefix, [&](std::string_view /*key*/, std::string_view value) {
    const CommittedOffset offset = offset_in(value);
    if (pending_.contains(offset.partition)) return;
    const TopicId& topic = offset.partition.topic;
    if (!deleted.contains(topic)) deleted[topic] = expiry.is_deleted(topic);
    Timestamp until = kNever;
    if (deleted[topic]) {
      until = offset.committed_at + kTopicNewsDelay.count();
    } else if (expiry.in_use && !expiry.in_use->contains(topic)) {
      until = offset.expires_at >= 0 ? offset.expires_at
                                     : std::max(offset.committed_at, expiry.idle_since) + expiry.retention.count();
    }
    if (until <= now) unwanted.push_back(offset.partition);
    if (until > now) next = std::min(next, until);
  });
  for (const GroupPartition& partition : unwanted) remove(partition);
  return next;
}

void Offsets::forget_verdicts(Timestamp now) {
  std::erase_if(ended_, [&](const auto& entry) {
    const bool old = entry.second.at + kVerdictMemory.count() <= now;
    if (old) table_.erase(ended_key(entry.first));
    return old;
  });
}

void Offsets::store(CommittedOffset& offset) {
  const std::string key = key_of(kOffsetPrefix, offset.partition);
  if (!table_.get(key)) ++committed_;
  table_.put(key, pack(offset));
}

void Offsets::drop_pending(const TransactionId& transaction, const GroupPartition& partition) {
  table_.erase(key_of(pending_prefix(transaction), partition));
  const auto held = pending_.find(partition);
  held->second.erase(transaction);
  if (held->second.empty()) pending_.erase(held);
}

}  // namespace braid::kafka
