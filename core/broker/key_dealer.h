#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "braid/offset_set.h"
#include "broker/roster.h"

namespace braid::broker {

// Says who gets which records of a subscription that is shared by key. A record whose consumer cannot have it yet is
// parked, so that those behind it go on. Parking moves offsets out of the subscription's `ready`, and later back.
class KeyDealer {
 public:
  // Ready records in a row that go to one member.
  struct Run {
    Member* member = nullptr;
    OffsetRange window;
  };

  explicit KeyDealer(const Terms& first) : claims_slots_(!first.slots.empty()), keeps_order_(first.keeps_key_order) {}

  // Fails as conflict.
  Status join(const Member& member, const std::vector<SlotRange>& slots, OffsetSet& ready);
  void leave(ConsumerId consumer, OffsetSet& ready);

  // Parks the records at the front of `window` that must wait, and gives the run after them, which the caller must
  // deal. The run has no member if the window is used up, and is unset if no more can be parked or held.
  std::optional<Run> next_run(const EntryPtr& entry, OffsetRange window, Roster& roster, OffsetSet& ready);
  // Brings back the oldest record of each member that has credit again.
  void unpark_some(const Roster& roster, OffsetSet& ready);
  void unpark_all(OffsetSet& ready);

  // These are no longer held.
  void let_go(OffsetRange offsets, OffsetSet& ready);
  void forget_parked(OffsetRange offsets) { parked_.remove(offsets); }
  std::int64_t parked_count() const { return parked_.size(); }
  bool has_parked_before(Timestamp stored) const { return !parked_.empty() && oldest_parked_ < stored; }

 private:
  using KeySlot = std::uint16_t;

  struct Claim {
    KeySlot first;
    ConsumerId consumer;
  };
  struct Holding {
    ConsumerId consumer = 0;
    std::int64_t records = 0;
    OffsetSet waiting;  // For the slot's new consumer.
  };
  struct Queue {
    OffsetSet waiting;
    Offset unparked = -1;  // The last that was brought back for it.
  };
  struct Held {
    Offset end;
    KeySlot slot;
  };

  Status claim(ConsumerId consumer, const std::vector<SlotRange>& slots);
  void spread(const Member& member);
  void learn_slots(const EntryPtr& entry);
  OffsetRange same_slot(const Entry& entry, OffsetRange range) const;
  KeySlot slot_at(const Entry& entry, Offset offset) const;
  ConsumerId owner_of(KeySlot slot) const;
  OffsetSet* obstacle(Offset offset, KeySlot slot, const Member& owner);
  void begin_serving(const Entry& entry, const Member& owner, OffsetSet& ready);
  void park(const Entry& entry, OffsetRange offsets, OffsetSet* waiting, OffsetSet& ready);
  void hold(OffsetRange offsets, KeySlot slot, ConsumerId consumer);
  void unpark(OffsetRange window, OffsetSet& ready);

  bool claims_slots_;
  bool keeps_order_;
  std::map<KeySlot, Claim> claims_;           // By their last slot.
  std::map<std::uint32_t, ConsumerId> ring_;  // If nobody claims any: a slot goes to the next point.

  OffsetSet parked_;
  Timestamp oldest_parked_ = 0;  // No parked record was stored before this.
  // These two say what each parked record waits for, and may name some that are gone.
  std::unordered_map<ConsumerId, Queue> backed_up_;
  std::unordered_map<KeySlot, Holding> holdings_;
  std::map<Offset, Held> held_;

  // The slots of the entry in hand: one for all its offsets, or one for each.
  std::weak_ptr<const Entry> entry_;
  std::vector<KeySlot> slots_;
  std::vector<ConsumerId> served_;  // They take whole entries, and have begun to get this one.
};

}  // namespace braid::broker
