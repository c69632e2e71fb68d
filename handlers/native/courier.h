#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braid/formats.h"
#include "native/acknowledger.h"
#include "native/link.h"
#include "native/topics.h"

namespace braid::native {

// Turns one consumer's deliveries into MESSAGE frames that its client can read and acknowledge.
// It must not outlive what it is given.
class Courier {
 public:
  struct Terms {
    std::uint64_t consumer = 0;
    TopicPartition partition;
    std::string subscription;
    bool shared = false;  // Others get records of the same entries, and there is no order to keep.
    bool durable = true;
    bool compacted = false;
  };

  // What the client was sent.
  struct Tally {
    std::int64_t messages = 0;
    std::int64_t bytes = 0;
    // How many more permits that takes than the core has charged; negative for what was kept back.
    std::int64_t extra_permits = 0;
  };

  Courier(Link& link, Acknowledger& acknowledger, Terms terms);

  Tally deliver(std::span<Delivery> deliveries, std::optional<std::uint64_t> epoch);

 private:
  using Offsets = std::vector<OffsetRange>;

  struct Frame {
    EntryId id;
    Offset last_offset = 0;
    SharedBytes message;
    AckSet ack_set;
  };
  struct Frames {
    std::vector<Frame> all;
    std::int64_t extra_permits = 0;
    // As in Acknowledger::note_rearranged().
    bool rearranged = false;
    std::vector<Offset> breaks;
  };

  void deliver(const Delivery& delivery);
  Status convert(const Delivery& delivery, Frames& frames) const;
  Status add_frames(const EntryPtr& entry, const Offsets& offsets, bool foreign, bool may_renumber,
                    Frames& frames) const;
  static Status add_singles(const EntryPtr& entry, const Offsets& offsets, Frames& frames);
  bool client_can_take(const Frame& frame) const;
  void withhold(const Delivery& delivery, std::int64_t records, std::string_view reason);

  Link& link_;
  Acknowledger& acknowledger_;
  const Terms terms_;
  std::optional<std::uint64_t> epoch_;
  Tally tally_;
};

}  // namespace braid::native
