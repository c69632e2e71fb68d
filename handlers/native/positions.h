#pragma once
#include <vector>

#include "braid/pulsar_positions.h"
#include "native/fields.h"

// Message ids that name parts of a batch.
namespace braid::native {

// Where reading starts: at the first record of the id that its ack set leaves unacknowledged.
void find_start(Reader& reader, MessageId id, Done<Offset> done);

// The ack set that shows a client only `wanted`, or an empty one if that is all of `entry`.
AckSet ack_set_for(OffsetRange entry, const std::vector<OffsetRange>& wanted);
// The parts of `entry` that an ack set acknowledges. Words that it leaves out are zero.
std::vector<OffsetRange> acknowledged_by(const AckSet& ack_set, OffsetRange entry);

}  // namespace braid::native
