#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "braid/loop.h"
#include "braid/metrics.h"
#include "broker/cursor.h"
#include "broker/key_dealer.h"
#include "broker/reservations.h"
#include "broker/roster.h"
#include "broker/selector.h"

namespace braid::broker {

class ConsumerHandle;
class Partition;
struct Shard;
struct Subscriber;

inline constexpr char kDiscardsKind = 'x';
// What follows a subscription's own key in those of its reservations.
inline constexpr char kReservationsPart = 't';

// All that a subscription knows. Plain data, so that it can go to the partition's next owner.
struct SubscriptionState {
  std::string key;  // The prefix of its keys in the partition's state.
  Persistence persistence = Persistence::durable;
  Cursor cursor;
  OffsetSet ready;  // Unacknowledged, and held by nobody.
  std::map<ConsumerId, OffsetSet> held;
  std::vector<ConsumerId> unserved;  // Their last take() found nothing. Longest waiting first.
  Roster roster;
  ConsumerId active = 0;
  Offset maybe_seen_below = 0;  // A crash lost track of what was delivered below this.
  // In partition 0, of one for the whole topic: how many partitions are known to have it. Else 0.
  PartitionIndex span = 0;
  SubscriptionRules rules;
  Reservations reserved;            // Unacknowledged, but neither ready nor held.
  std::unique_ptr<KeyDealer> keys;  // If its consumers share by key. What it has parked is not ready either.
  // As its consumers asked.
  bool delays = false;
  bool compacted = false;
  Traffic sent;
  std::int64_t expired = 0;  // Since the partition was loaded.

  // Such a one holds what the named one gave up. Where a cursor counts returns, its cursor has the cause.
  bool holds_discards() const { return key.front() == kDiscardsKind; }
};

// Callable from any thread.
void tell_consumer(const Shard& from, ConsumerId consumer, Callback<void(ConsumerHandle&)> news);
void close_consumer(const Shard& from, ConsumerId consumer, const Error& reason);

// One partition's side of a subscription: it deals unacknowledged records to consumers. A named
// one waits for every record from its start on; a subscriber's waits only for those matched to it,
// and borrows the subscriber's consumers.
class Subscription {
 public:
  Subscription(Partition& partition, SubscriptionState state, Subscriber* subscriber);
  ~Subscription();

  const SubscriptionState& state() const { return state_; }
  SubscriptionState hand_over();
  Partition& partition() const { return partition_; }
  SubscriptionStatus status() const;
  // The oldest offset that it holds back from retention, or kEndlessOffset.
  Offset pinned() const;
  bool has_consumer(ConsumerId consumer) const { return state_.held.contains(consumer); }

  Status join(Member member, const Terms& terms);
  void apply(ConsumerId consumer, const Command& command);
  void settle(ConsumerId consumer, std::span<const Settlement> settlements);
  void take(ConsumerId consumer, std::int64_t records, Done<std::vector<Delivery>> done);
  void close_consumers(const Error& reason);
  // As Consumer::acknowledge_in().
  Status reserve(const TransactionId& transaction, std::span<const OffsetRange> offsets);
  void end_transaction(const TransactionId& transaction, Verdict verdict);

  void add_matches(std::span<const OffsetRange> ranges);
  void add_discards(OffsetRange offsets, Discard cause);
  void set_rules(const SubscriptionRules& rules);
  Selector& selector() { return selector_; }
  void widen(PartitionIndex span);
  void seek(Offset offset);
  std::int64_t purge();
  // Acknowledges the oldest `most` offsets in `window`, whoever holds them, and says how many that was.
  std::int64_t skip(OffsetRange window, std::int64_t most, Drop reason);
  // Counts as dropped what waits below `end`, unless only a present consumer could have had it.
  void count_as_dropped(Offset end, Drop reason) const;
  // Looks at its backlog again, for when the partition's policy has changed.
  void reconsider();

  // Deals what is ready to those with credit.
  void dispatch() { dispatch(Selector::Demand::waiting); }
  void on_appended() { dispatch(Selector::Demand::just_now); }
  // Tries again after a failed read, reports dropped records, and frees memory.
  void maintain();
  void save();

 private:
  struct Parcel {
    ConsumerId consumer;
    std::uint32_t source;
    std::uint32_t generation;
    std::vector<Delivery> deliveries;
  };

  Roster& roster();
  OffsetRange stored_offsets() const;
  void dispatch(Selector::Demand demand);
  void deal_in_turn(Selector::Choice& choice, Selector::Demand demand, std::vector<Parcel>& parcels);
  bool deal_by_key(Selector::Choice& choice, Selector::Demand demand, std::vector<Parcel>& parcels);
  void deal_to(Member& member, const Selector::Choice& choice, std::int64_t most, std::vector<Parcel>& parcels);
  bool carry_out(const Selector::Choice& choice);
  void wake_when_due();
  void fetch(Offset offset, Done<> then);
  void deal(ConsumerId consumer, const Selector::Choice& choice, std::int64_t most, bool whole,
            std::vector<Delivery>& out);
  void take_ready(ConsumerId consumer, std::int64_t records, Done<std::vector<Delivery>> done);
  void wake_unserved();
  void tell_of_end();
  void on_read_failed(const Error& error);
  void take_terms(const Terms& terms);
  void make_all_ready();
  void withdraw(ConsumerId likely_holder, OffsetRange offsets, std::int64_t records);
  Reservations::Store reservation_store() const;
  void acknowledge_unreserved(ConsumerId consumer, OffsetRange offsets);
  void acknowledge(ConsumerId consumer, OffsetRange offsets);
  void release(ConsumerId consumer, OffsetRange offsets, bool counted);
  void reject(ConsumerId consumer, OffsetRange offsets);
  void give_up(OffsetRange offsets, Discard cause);
  void elect(ConsumerId newcomer);
  void count_backlog(std::int64_t records);
  void changed();

  Partition& partition_;
  SubscriptionState state_;
  Subscriber* subscriber_;
  Selector selector_;
  std::unique_ptr<Timer> timer_;
  Timestamp armed_for_ = kNever;
  std::vector<EntryPtr> fetched_;  // Only while a read completes: the cache may be too small for them.
  std::int64_t backlog_ = 0;       // Of a subscriber's.
  std::int64_t dropped_ = 0;
  bool reading_ = false;
  bool read_failed_ = false;
  bool unsaved_ = false;
  Lifetime lifetime_;
};

}  // namespace braid::broker
