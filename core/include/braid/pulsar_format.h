#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braid/formats.h"

// Pulsar's message as an entry format. Callable from any thread.
namespace braid {

// How many bytes the chunks of a message may have together, in a topic with this limit on a message: 64 MiB or that
// limit, and 8 MiB for their metadata.
inline std::size_t pulsar_chunks_limit(std::size_t max_message_bytes) {
  return std::max(max_message_bytes, std::size_t{64} << 20) + (std::size_t{8} << 20);
}

// Checks what follows the command in a SEND frame, and adds the checksum if the client left it out.
// Fails as corrupt (checksum), invalid_argument (metadata, framing, compression), unsupported (a
// codec) or too_large.
Result<Batch> accept_pulsar_message(SharedBytes bytes);

// Makes one record of all the chunks of a message, each a body from accept_pulsar_message(). Fails likewise.
Result<Batch> join_pulsar_chunks(std::span<const SharedBytes> chunks);

// The entry as what follows the command and broker metadata in a MESSAGE frame. A foreign entry
// becomes a batch whose indexes are its offsets less the first, and so does a chunked message.
Result<SharedBytes> to_pulsar_message(const EntryPtr& entry);

// The same with only the records at `offsets`: as one batch without gaps, or as a batch of one for each. These fail
// as unsupported for an entry that the broker cannot open.
Result<SharedBytes> to_pulsar_excerpt(const EntryPtr& entry, std::span<const OffsetRange> offsets);
Result<std::vector<SharedBytes>> to_pulsar_singles(const EntryPtr& entry, std::span<const OffsetRange> offsets);

// The chunks of a batch of Format::pulsar_chunks, as they were sent.
std::vector<SharedBytes> pulsar_chunks_of(const Batch& batch);

// The MessageMetadata of what these functions return.
std::string_view pulsar_metadata_of(std::string_view message);

// What an entry's metadata says of all its records, or would once it was converted.
struct PulsarOutline {
  Timestamp publish_time = 0;
  bool is_batch = true;
  // The ordering key, else the partition key, else empty. Unset in a foreign entry, whose records each have their own.
  std::optional<std::string> key;
};

PulsarOutline pulsar_outline_of(const Entry& entry);

}  // namespace braid
