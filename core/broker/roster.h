#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "braid/consumer.h"
#include "broker/traffic.h"

namespace braid::broker {

// From Shard::new_handle_id(), so it also says where the consumer is.
using ConsumerId = std::uint64_t;

// How many bytes may be on their way from one source to one consumer.
inline constexpr std::int64_t kDeliveryWindowBytes = std::int64_t{4} << 20;

std::int64_t record_count(const Delivery& delivery);
// A delivery's share of its entry, and what it takes of the window.
Traffic::Amount amount_of(const Delivery& delivery);
std::int64_t window_bytes(const Delivery& delivery);

// A consumer, as one of its sources sees it.
struct Member {
  ConsumerId id = 0;
  std::uint32_t source = 0;  // The consumer's own number for this source.
  std::string name;
  std::int32_t priority = 0;
  bool whole_entries = false;

  std::int64_t credit = 0;
  std::int64_t window = kDeliveryWindowBytes;
  std::uint32_t generation = 0;  // Counts its rewinds, so that it can tell stale deliveries.
  bool told_of_end = false;

  // For an operator, and only in a named subscription.
  std::string handler;
  std::string address;  // Empty if it has no connection of its own.
  Timestamp since = 0;
  Traffic sent;

  bool can_receive() const { return credit > 0 && window > 0; }
};

// What a consumer asks of a named subscription, as in ConsumerOptions.
struct Terms {
  Sharing sharing = Sharing::shared;
  bool pull_only = false;
  std::vector<SlotRange> slots;
  bool keeps_key_order = true;
  bool delays = false;
  bool compacted = false;
};

// From a consumer to one of its sources.
struct Command {
  enum class Kind : std::uint8_t {
    grant,
    rewind,  // Release all that it holds.
    halt,    // Forfeit its credit.
    stop,    // No longer a member, but keeps what it holds.
    leave,
  };

  Kind kind = Kind::grant;
  std::int64_t credit = 0;
  std::int64_t window = 0;

  bool releases() const { return kind == Kind::rewind || kind == Kind::leave; }
};

// From a consumer to the partition that some records are in.
struct Settlement {
  enum class Kind : std::uint8_t { acknowledge, release_counted, release_uncounted, reject };

  Kind kind = Kind::acknowledge;
  OffsetRange offsets;
};

// The members of a subscription, and whose turn it is.
class Roster {
 public:
  const std::vector<Member>& members() const { return members_; }
  std::vector<Member>& members() { return members_; }
  Sharing sharing() const { return sharing_; }
  // Null if it is no member.
  Member* find(ConsumerId consumer);

  // These two fail as busy.
  Status admits(Sharing sharing) const;
  Status join(Member member, Sharing sharing);
  void apply(ConsumerId consumer, const Command& command);

  // The member that a failover subscription delivers to; 0 if there is none.
  ConsumerId choose_active(const Topic& topic, PartitionIndex partition) const;
  // In these three, `only`, unless 0, is the one member to consider.
  bool anyone_can_receive(ConsumerId only) const;
  std::int64_t credit(ConsumerId only) const;
  // Whose turn it is among those that can receive; null if none can.
  Member* next(ConsumerId only);

 private:
  std::vector<Member> members_;  // In the order they joined.
  Sharing sharing_ = Sharing::shared;
  std::size_t turn_ = 0;
};

}  // namespace braid::broker
