#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/consumer.h"
#include "braid/offset_set.h"
#include "braid/reader.h"
#include "native/fields.h"
#include "native/link.h"

namespace braid::native {

// Applies a consumer's acknowledgements and redelivery requests, which name entries, to offsets.
// It must not outlive what it is given.
class Acknowledger {
 public:
  enum class Verb : std::uint8_t { acknowledge, acknowledge_through, release };

  Acknowledger(Transport& transport, Consumer& consumer, Reader& reader, const PartitionId& source)
      : transport_(transport), consumer_(consumer), reader_(reader), source_(source) {}

  void note_delivered(EntryId id, OffsetRange offsets);
  // Call this before note_delivered(), with what the client gets of the entry; empty for all. Clients acknowledge the
  // indexes that they skipped too, and those may be another consumer's.
  void note_share(EntryId id, const std::vector<OffsetRange>& share);
  // The entry went as messages whose indexes are not its own, with breaks at these offsets. Ack sets say nothing
  // about it, and each acknowledgement of the whole is for the oldest of them.
  void note_rearranged(EntryId id, std::vector<Offset> breaks) { rearranged_[id] = std::move(breaks); }
  // For a client that may have got an entry rearranged on an earlier connection.
  void distrust_old_ack_sets() { trusts_old_ack_sets_ = false; }
  // The client never saw these, so its cumulative acknowledgements leave them out.
  void note_withheld(OffsetRange offsets) { withheld_.add(offsets); }

  // Takes effect at once for entries that were delivered here. For others the connection pauses
  // while they are looked up, so that later commands keep their order. `done` is optional, and may
  // run before this returns.
  void apply(Verb verb, const std::vector<std::string_view>& ids, Done<> done);
  // The same, but only says which offsets it would acknowledge.
  void resolve(Verb verb, const std::vector<std::string_view>& ids, Done<std::vector<OffsetRange>> done);

 private:
  struct Search {
    explicit Search(Transport& transport) : pause(transport) {}

    ReadingPause pause;
    Verb verb = Verb::acknowledge;
    std::vector<MessageId> ids;
    Done<> done;
  };

  std::optional<OffsetRange> recall(Verb verb, const MessageId& id) const;
  void search_next();
  void finish_search(const Status& outcome);
  void apply(Verb verb, const MessageId& id, OffsetRange entry);
  void acknowledge_below(Offset end);
  void acknowledge_share(EntryId id, OffsetRange offsets);
  void acknowledge(OffsetRange offsets);

  Transport& transport_;
  Consumer& consumer_;
  Reader& reader_;
  const PartitionId source_;
  std::map<EntryId, OffsetRange> delivered_;
  // The last whole entry that was acknowledged cumulatively; clients often repeat it.
  EntryId acknowledged_through_;
  // The entry last acted on. The C++ client names a batch as a whole, and then once more for each of its messages.
  std::optional<std::pair<EntryId, OffsetRange>> latest_;
  OffsetSet withheld_;
  std::map<EntryId, std::vector<Offset>> rearranged_;
  std::map<EntryId, OffsetSet> shares_;  // Kept after the acknowledgement, which clients repeat.
  bool trusts_old_ack_sets_ = true;
  std::optional<std::vector<OffsetRange>> resolved_;  // During resolve().
  std::unique_ptr<Search> search_;
};

}  // namespace braid::native
