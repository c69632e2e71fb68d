#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "braid/reader.h"
#include "braid/topic.h"

namespace braid::native::websocket {

struct MessageId {
  std::int32_t partition = -1;  // -1 unless the topic is partitioned.
  EntryId entry;
  std::int32_t batch_index = -1;  // -1 unless the entry is a batch.
  std::int32_t batch_size = 0;
};

MessageId id_of_entry(const Topic& topic, PartitionIndex partition, EntryId entry);

// A MessageIdData in base64, byte for byte as Pulsar's Java client writes it.
std::string encode(const MessageId& id);
Result<MessageId> parse_message_id(std::string_view text);

// The offsets that `id` names. If there are none, the empty range where they would be.
void find_offsets(Reader& reader, const MessageId& id, Done<OffsetRange> done);

}  // namespace braid::native::websocket
