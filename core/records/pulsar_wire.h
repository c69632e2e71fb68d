#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/bytes.h"
#include "braid/hash.h"
#include "records/compression.h"

// The layout of a Pulsar message, and the numbers of the protobuf fields that Braid uses.
namespace braid::records::pulsar {

// A message starts with this and a CRC-32C of all that follows them.
inline constexpr std::string_view kChecksumMagic = "\x0e\x01";
inline constexpr std::size_t kChecksumEnd = 6;

// Leaves the checksum for write_checksum().
inline std::string start_message(std::size_t rest_size) {
  std::string message(kChecksumMagic);
  message.reserve(kChecksumEnd + rest_size);
  message.resize(kChecksumEnd);
  return message;
}

inline void write_checksum(std::string& message) {
  const std::uint32_t checksum = crc32c(std::string_view(message).substr(kChecksumEnd));
  ByteWriter(message).patch<std::uint32_t>(kChecksumMagic.size(), checksum);
}

inline SharedBytes make_message(std::string_view metadata, std::string_view payload) {
  std::string message = start_message(sizeof(std::uint32_t) + metadata.size() + payload.size());
  ByteWriter writer(message);
  writer.write<std::uint32_t>(static_cast<std::uint32_t>(metadata.size()));
  writer.bytes(metadata);
  writer.bytes(payload);
  write_checksum(message);
  return SharedBytes(std::move(message));
}

// What holds a removed message's place in a batch: the size of its metadata, payload_size 0, and compacted_out.
inline constexpr std::string_view kRemovedMember("\0\0\0\4\x18\0\x20\1", 8);

enum class Compression : std::uint8_t { none, lz4, zlib, zstd, snappy };
// By their Compression less one.
inline constexpr std::array kCodecs = {Codec::lz4_block, Codec::zlib, Codec::zstd, Codec::snappy_block};

// MessageMetadata.
enum class Outer : std::uint32_t {
  producer_name = 1,
  sequence_id = 2,
  publish_time = 3,
  properties = 4,
  partition_key = 6,
  compression = 8,
  uncompressed_size = 9,
  num_messages_in_batch = 11,
  event_time = 12,
  encryption_keys = 13,
  partition_key_b64_encoded = 17,
  ordering_key = 18,
  deliver_at_time = 19,
  highest_sequence_id = 24,
  null_value = 25,
  uuid = 26,
  num_chunks_from_msg = 27,
  total_chunk_msg_size = 28,
  chunk_id = 29,
  null_partition_key = 30,
};

// SingleMessageMetadata.
enum class Single : std::uint32_t {
  properties = 1,
  partition_key = 2,
  payload_size = 3,
  compacted_out = 4,
  event_time = 5,
  partition_key_b64_encoded = 6,
  ordering_key = 7,
  sequence_id = 8,
  null_value = 9,
  null_partition_key = 10,
};

// KeyValue, and the start of EncryptionKeys.
enum class Pair : std::uint32_t { key = 1, value = 2 };
// The KeyValues in EncryptionKeys.
inline constexpr std::uint32_t kKeyPropertiesField = 3;

// A checked message's metadata, less these fields.
std::string metadata_without(std::string_view metadata, std::initializer_list<Outer> fields);
// What follows a checked message's metadata.
std::string_view payload_of(std::string_view message);
// Each index of a stored batch with its size and metadata, viewing into `payload`. Unsupported if it is opaque.
Result<std::vector<std::string_view>> members_of(std::string_view message, std::string& payload);

}  // namespace braid::records::pulsar
