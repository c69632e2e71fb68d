#pragma once
#include <cstdint>

#include "braid/reader.h"

// Between Pulsar's message ids and offsets. Each call sets its reader's isolation, and is silenced by destroying it.
namespace braid {

// A record that is sent apart from its entry needs an id of its own, since clients acknowledge by entry.
// It has its index in the upper half of the entry number.
EntryId id_of_record(EntryId entry, std::uint32_t index);
// The id of the entry that holds what either kind of id names.
EntryId entry_of(EntryId id);
// What `id` names among the offsets of that entry.
OffsetRange offsets_named(EntryId id, OffsetRange entry);

// The offsets that an id of either kind names. If there are none, the empty range where they would be.
void locate(Reader& reader, EntryId id, Done<OffsetRange> done);

// Where reading starts for a publish time: the start of the first entry that is not before it.
void find_publish_time(Reader& reader, Timestamp time, Done<Offset> done);

struct LastPosition {
  EntryId last;  // Of the newest record that can be delivered; -1:-1 if there is none.
  std::int32_t batch_index = -1;
  EntryId acknowledged_through;  // Below `last` exactly when something is left to read.
};

// For a subscription that has acknowledged all below `unread.begin`, and can get nothing from `unread.end` on.
void find_last(Reader& reader, OffsetRange unread, Done<LastPosition> done);

}  // namespace braid
