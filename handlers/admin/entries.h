#pragma once
#include <string>
#include <vector>

#include "admin/topics.h"

// Stored entries as Pulsar's admin clients get them.
namespace braid::admin {

// ISO 8601, in UTC.
std::string date_of(Timestamp time);
Json message_id(const Place& place, EntryId id, std::int32_t batch_index = -1);
// The entry's records at `offsets` as the body, uncompressed, and its metadata in headers.
HttpResponse message_response(const EntryPtr& entry, const std::vector<OffsetRange>& offsets);

// The entry that holds `offset`, decided or not; null outside the partition.
void read_entry(Call& call, Reader& reader, Offset offset, Callback<void(const EntryPtr&)> next);
// The offsets at which the records from a message id on start, and those up to it end. It may say that it is excluded.
void find_start(Call& call, const Place& place, const JsonInput& id, Callback<void(Offset)> next);
void find_end(Call& call, const Place& place, const JsonInput& id, Callback<void(Offset)> next);

}  // namespace braid::admin
