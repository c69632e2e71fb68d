#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "braid/entry.h"
#include "braid/result.h"
#include "braid/topic.h"

namespace braid {

// A subscription is a named set of records not yet acknowledged. Names are shared by all handlers.
struct SubscriptionRef {
  TopicPtr topic;
  std::optional<PartitionIndex> partition;  // Unset for all of them, later ones included.
  std::string name;
};

// Stored on disk: never renumber.
enum class Persistence : std::uint8_t {
  durable,
  until_restart,
  while_consumed,  // Ends with its last consumer, and holds nothing back from retention.
};

inline constexpr Offset kEarliest = 0;
inline constexpr Offset kLatest = kEndlessOffset;

// Why a subscription gave a record up. Stored on disk: never renumber.
enum class Discard : std::uint8_t { none, rejected, expired, overflowed, exhausted };

enum class Overflow : std::uint8_t {
  drop_oldest,  // The record that would be delivered next is given up.
  refuse,       // A Publisher that respects limits is refused. Other writers take the backlog past them.
};

// How a subscription treats its ready records, in each partition by itself. Whatever the rules, a record is given
// up once it has expired and would be delivered next, unless a consumer was waiting for it when it came.
struct SubscriptionRules {
  std::optional<Duration> ttl;  // From when a record was stored. Its own expires_at holds if that is sooner.
  std::optional<std::int64_t> max_ready;
  std::optional<std::int64_t> max_ready_bytes;  // Of their values.
  Overflow overflow = Overflow::drop_oldest;
  // A record that comes back counted more often than this is given up.
  std::optional<std::int64_t> max_redeliveries;
  // If not 0, records of higher priority go first, and those above it count as having it.
  std::uint8_t max_priority = 0;
  std::uint8_t min_priority = 0;  // Those below it count as 0.
  // A record waits for its deliver_at. Not together with priorities or a byte limit.
  bool delays = false;
  // What is given up waits, durably and in the same step, for a consumer of the discards. Otherwise it is gone.
  bool keeps_discards = false;
  // The records of open and aborted transactions are delivered too.
  bool uncommitted = false;

  bool operator==(const SubscriptionRules&) const = default;
};

struct SubscriptionOptions {
  Persistence persistence = Persistence::durable;
  Offset start = kEarliest;  // Brought inside the partition if it lies outside.
  SubscriptionRules rules;
};

struct SubscriptionRemoval {
  bool force = false;  // Close its consumers, rather than fail as busy.
  // A later subscription of this name starts no earlier than the present end. One that lasts
  // until_restart always ends this way.
  bool bury_records = false;
};

struct SubscriptionStatus {
  std::int64_t ready = 0;  // Waiting for a consumer.
  std::int64_t held = 0;   // Delivered and not yet acknowledged.
  std::int64_t consumers = 0;
  // Of a single partition: all below it is acknowledged.
  Offset first_unacknowledged = 0;
  std::int64_t delayed = 0;    // Found not to be due yet.
  std::int64_t discarded = 0;  // Given up, and not yet acknowledged by a consumer of the discards.
  Offset visible_end = 0;      // Of a single partition: for now, its consumers can get nothing from here on.
};

// All consumers of a subscription have the same mode; another is refused as busy.
enum class Sharing : std::uint8_t {
  exclusive,  // A second consumer is refused as busy.
  // One at a time, of the n with the highest priority: number (partition mod n) by name, or the
  // first to join if the topic is not partitioned.
  failover,
  shared,  // In turn, among those of the highest priority that have credit.
  // Each key has a slot, and each slot one consumer. A slot that changes hands waits until its records are no
  // longer held, and holds up no other.
  by_key,
};

// From `first` to `last`, both included. A key's slot is the low 16 bits of its MurmurHash3.
struct SlotRange {
  std::uint16_t first = 0;
  std::uint16_t last = 0;
};

// Some records of one entry.
struct Delivery {
  TopicPtr topic;
  PartitionIndex partition = 0;
  EntryPtr entry;
  std::vector<OffsetRange> offsets;  // In order; at least one, and none empty.
  std::uint32_t redeliveries = 0;    // How often they came back counted.
  bool seen_before = false;          // They came back counted, or a crash leaves it open.
  Discard cause = Discard::none;     // To a consumer of discards.

  PartitionId source() const { return {topic->id, partition}; }
};

struct ConsumerOptions {
  Sharing sharing = Sharing::shared;
  std::string name;
  std::int32_t priority = 0;  // Higher goes first.
  // Deliver all that is ready of an entry together, even if that overdraws the credit.
  bool whole_entries = false;
  // Only uses take(), so it is no member of the subscription and is not counted. While there is an
  // exclusive consumer, take() fails as busy.
  bool pull_only = false;
  // Gets what the subscription has given up, in place of its records, and is not counted among its consumers.
  // Deleting the subscription deletes its discards.
  bool discards = false;
  // With Sharing::by_key, the slots that it takes; those that another has are refused as conflict. If no consumer names
  // any, all are shared out.
  std::vector<SlotRange> slots;
  // The first consumer's word on these three holds until all have left. One that differs on the last is busy.
  bool keeps_key_order = true;  // Otherwise a slot that changes hands does not wait.
  bool delays = false;          // As SubscriptionRules::delays, unless other rules forbid it.
  bool compacted = false;       // What the partition's compacted view leaves out counts as acknowledged.
  // Creates the subscription if it is missing (else not_found). One in partition 0 spreads to partitions added later.
  std::optional<SubscriptionOptions> create;

  // Records within the credit, oldest first per partition. The handler may move from them. Not
  // called while the client's transport is congested.
  Callback<void(std::span<Delivery>)> on_deliveries;
  // The core ended the consumer: not_found (topic or subscription deleted), repositioned, denied, or
  // the loss of its owner or storage. What it held will be delivered again. Optional.
  Callback<void(const Error&)> on_closed;
  // Failover: on joining and on each change. pull_only: true once records are ready after an empty take(). Optional.
  Callback<void(PartitionIndex, bool active)> on_active;
  // The topic is terminated, and all of this partition is acknowledged. Optional.
  Callback<void(PartitionIndex)> on_end;
};

enum class Release : std::uint8_t {
  counted,    // The client saw the records.
  uncounted,  // They never left the broker.
};

struct Transactor;

// Receives a subscription's records and holds each until it is acknowledged or released. Calls made
// in one turn of the loop travel together, so calling once per record is cheap. They take effect
// in order, and before any later call on the same Client. Destroying the consumer releases what it
// holds, counted.
class Consumer {
 public:
  virtual ~Consumer() = default;

  // Allows `records` more deliveries. A consumer starts with none.
  virtual void add_credit(std::int64_t records) = 0;

  // Removes records from the subscription, whoever but a transaction has them. From offset 0, it is cumulative.
  // The change is durable moments later; sync() waits for that.
  virtual void acknowledge(const PartitionId& source, OffsetRange offsets) = 0;
  // The same once the transactor's open transaction commits; if it aborts, they come back counted. Until then nobody
  // gets them, even after a restart. Completes once that is durable. Fails as conflict if another transaction has any
  // of them or all are acknowledged, and as Transactions::enlist() does.
  virtual void acknowledge_in(const Transactor& transactor, const PartitionId& source, std::vector<OffsetRange> offsets,
                              Done<> done) = 0;
  // Puts records that this consumer holds back in their old place.
  virtual void release(const PartitionId& source, OffsetRange offsets, Release how) = 0;
  // Gives up records that this consumer holds, as Discard::rejected.
  virtual void reject(const PartitionId& source, OffsetRange offsets) = 0;
  // Releases all that it holds, counted. No delivery made before this call arrives after it.
  virtual void release_all() = 0;

  // For a pull_only consumer: up to `records` that are ready now, perhaps none. One call at a time.
  virtual void take(std::int64_t records, Done<std::vector<Delivery>> done) = 0;

  // Leaves the subscription and ends deliveries at once, but keeps what it holds.
  virtual void stop() = 0;

  // Completes when all earlier acknowledgements are durable; keep the consumer until then. Fails once
  // the core has closed it, other than by a deletion or a seek.
  virtual void sync(Done<> done) = 0;
};

}  // namespace braid
