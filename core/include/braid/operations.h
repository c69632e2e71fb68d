#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/access.h"
#include "braid/consumer.h"
#include "braid/reader.h"
#include "braid/topic.h"

namespace braid {

// What waits for a handler's subscriber goes by the name HANDLER-subscriber://NAME.
inline constexpr std::string_view kSubscriberInfix = "-subscriber://";

// Totals count from when the partition was loaded. Rates are those of the last ten seconds that have ended.
struct Flow {
  std::int64_t records = 0;
  std::int64_t bytes = 0;
  double records_per_second = 0;
  double bytes_per_second = 0;

  Flow& operator+=(const Flow& other) {
    records += other.records;
    bytes += other.bytes;
    records_per_second += other.records_per_second;
    bytes_per_second += other.bytes_per_second;
    return *this;
  }
};

// What is empty, 0 or unset is not known.
struct ConsumerReport {
  std::string name;
  std::string handler;
  std::string address;
  Timestamp since = 0;
  std::optional<std::int64_t> credit;
  std::optional<std::int64_t> held;
  std::optional<Flow> sent;
  bool active = false;  // The one that an exclusive or failover subscription delivers to.
};

// One partition's side of a subscription.
struct SubscriptionReport {
  std::string name;
  Persistence persistence = Persistence::durable;
  std::optional<Sharing> sharing;  // Unset while it has no member.
  std::int64_t backlog = 0;        // Unacknowledged offsets, the held and delayed included.
  std::int64_t backlog_bytes = 0;  // Their share of their ledgers' sizes.
  std::int64_t held = 0;
  std::int64_t delayed = 0;
  std::int64_t expired = 0;
  std::int64_t holes = 0;  // Acknowledged ranges above first_unacknowledged.
  Offset first_unacknowledged = 0;
  std::optional<Flow> sent;
  std::vector<ConsumerReport> consumers;
};

struct LedgerReport {
  OffsetRange offsets;
  std::int64_t bytes = 0;
  Timestamp last_append_time = 0;

  // What falls on that many of its offsets, if all were of one size.
  std::int64_t bytes_of(std::int64_t count) const {
    if (count <= 0) return 0;
    return static_cast<std::int64_t>(static_cast<double>(count) / static_cast<double>(offsets.size()) *
                                     static_cast<double>(bytes));
  }
};

// Of the view that ConsumerOptions::compacted asks for.
enum class ViewState : std::uint8_t { never_built, building, built };

struct PartitionReport {
  PartitionStatus status;
  std::vector<LedgerReport> ledgers;  // Oldest first.
  Flow appended;
  ViewState compacted_view = ViewState::never_built;
  std::vector<SubscriptionReport> subscriptions;
};

// A connected writer.
struct TopicWriter {
  PartitionIndex partition = 0;
  std::string name;
  std::string address;
  std::string access_mode;  // In its protocol's words.
  Timestamp since = 0;
};

// Readers that keep their place outside the core, as a Kafka group does.
struct TopicGroup {
  std::string name;                            // HANDLER-group://NAME.
  std::map<PartitionIndex, Offset> positions;  // The next offset to read, where it has stored one.
  std::vector<ConsumerReport> members;
};

// Those users of a topic that the core does not know by itself.
struct TopicUsers {
  std::vector<TopicWriter> writers;
  std::vector<TopicGroup> groups;
};

inline constexpr std::string_view kGroupInfix = "-group://";

// A record as one protocol's clients get it.
struct RecordView {
  using Pairs = std::vector<std::pair<std::string, std::string>>;

  std::string protocol;  // Filled in by the core.
  std::string withheld;  // If not empty, why these clients do not get the record; nothing else is set then.
  Pairs fields;          // In the protocol's words, such as {"routing key", "eu"}. Values may be any bytes.
  Pairs headers;
  std::optional<std::string> payload;
};

// Where a subscription, subscriber or group is to read next.
struct Reposition {
  TopicPtr topic;
  std::string name;                          // As a report gives it.
  std::map<PartitionIndex, Offset> offsets;  // Each within its partition. The other partitions stay as they are.
  bool force = false;  // Of a group with members: make them start again, rather than fail as busy.
};

// What a handler adds to Operations. Call these only inside Protocol::start(), alike on every shard.
class OperatorHooks {
 public:
  // `offset` is one of the entry's. The identity is the operator's.
  using Viewer = Callback<RecordView(const Identity&, const TopicPtr&, PartitionIndex, const EntryPtr&, Offset offset)>;
  using GroupMover = Callback<void(const Identity&, Reposition, Done<>)>;

  virtual ~OperatorHooks() = default;
  virtual void set_viewer(Viewer viewer) = 0;
  // For the TopicGroups that the handler names.
  virtual void set_group_mover(GroupMover mover) = 0;
};

// What an operator asks about a topic, and does to it, whichever protocols use it. None of it counts as a use of the
// topic, so looking changes neither its retention nor its life. Calls fail as not_found for a topic, partition or
// subscription that does not exist. A subscription's name may be any that a report gives.
class Operations {
 public:
  virtual ~Operations() = default;

  // These three need the right to describe the topic. The first asks every handler's source.
  virtual void users_of(const TopicPtr& topic, Done<TopicUsers> done) = 0;
  virtual void report(const TopicPtr& topic, PartitionIndex partition, Done<PartitionReport> done) = 0;
  // The oldest `most` ranges that it has not acknowledged.
  virtual void backlog(const TopicPtr& topic, PartitionIndex partition, std::string subscription, std::size_t most,
                       Done<std::vector<OffsetRange>> done) = 0;

  // As Client::reader(). Destroy it before the client.
  virtual Result<std::unique_ptr<Reader>> reader(const TopicPtr& topic, PartitionIndex partition) = 0;
  // Acknowledges the oldest `most` offsets below `end`, durably and whoever holds them, and says how many that was. It
  // stops at an open transaction. Needs the right to consume.
  virtual void skip(const TopicPtr& topic, PartitionIndex partition, std::string subscription, Offset end,
                    std::int64_t most, Done<std::int64_t> done) = 0;

  // Makes exactly the records from each offset on wait, durably. A named subscription's consumers are closed. A
  // subscriber gets those that its filters match. Needs the right to consume.
  virtual void reposition(Reposition reposition, Done<> done) = 0;
  // One view for each handler that has a viewer. Needs the right to consume.
  virtual Result<std::vector<RecordView>> views_of(const TopicPtr& topic, PartitionIndex partition,
                                                   const EntryPtr& entry, Offset offset) = 0;

  // The rest need the right to administer the topic.
  // Changes its policy and properties without undoing what others change meanwhile. `edit` may run on any shard.
  // Fails as Client::alter_topic() does.
  virtual void edit_topic(const TopicPtr& topic, std::function<void(TopicSpec&)> edit, Done<> done) = 0;
  // Completes once a crash could only delay the build.
  virtual void build_compacted_view(const TopicPtr& topic, PartitionIndex partition, Done<> done) = 0;
  // Saves and closes the partition, which ends its ledger, and loads it again. Its consumers stay.
  virtual void reload(const TopicPtr& topic, PartitionIndex partition, Done<> done) = 0;
};

}  // namespace braid
