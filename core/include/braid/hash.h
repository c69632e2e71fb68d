#pragma once
#include <cstdint>
#include <string_view>

namespace braid {

// CRC-32C (Castagnoli). To continue over more bytes, pass the earlier result as `previous`.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous = 0);

// MurmurHash3, 32 bits, with the seed 0.
std::uint32_t murmur3(std::string_view bytes);

// The partition that Kafka's Java client picks for a key (murmur2).
std::uint32_t partition_for_key(std::string_view key, std::uint32_t partitions);

}  // namespace braid
