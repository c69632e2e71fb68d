#include "braid/hash.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <bit>

namespace braid {
namespace {

std::uint32_t little_endian(std::string_view bytes) {
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) word |= std::uint32_t{static_cast<std::uint8_t>(bytes[i])} << (8 * i);
  return word;
}

}  // namespace

std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous) {
  constexpr std::size_t kMostPerCall = std::size_t{1} << 30;  // The library's length is an int.
  std::uint32_t state = ~previous;
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), kMostPerCall);
    state =
        crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), static_cast<int>(size), state);
    bytes.remove_prefix(size);
  }
  return ~state;
}

std::uint32_t murmur3(std::string_view bytes) {
  const auto scrambled = [](std::string_view word) {
    return std::rotl(little_endian(word) * 0xcc9e2d51, 15) * 0x1b873593;
  };
  const auto size = static_cast<std::uint32_t>(bytes.size());
  std::uint32_t hash = 0;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    hash = std::rotl(hash ^ scrambled(bytes.substr(0, 4)), 13) * 5 + 0xe6546b64;
  }
  hash ^= scrambled(bytes) ^ size;
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

std::uint32_t partition_for_key(std::string_view key, std::uint32_t partitions) {
  constexpr std::uint32_t kSeed = 0x9747b28c;
  constexpr std::uint32_t kMultiplier = 0x5bd1e995;

  std::uint32_t hash = kSeed ^ static_cast<std::uint32_t>(key.size());
  for (; key.size() >= 4; key.remove_prefix(4)) {
    const std::uint32_t word = little_endian(key.substr(0, 4)) * kMultiplier;
    hash = (hash * kMultiplier) ^ ((word ^ (word >> 24)) * kMultiplier);
  }
  if (!key.empty()) hash = (hash ^ little_endian(key)) * kMultiplier;
  hash = (hash ^ (hash >> 13)) * kMultiplier;
  return ((hash ^ (hash >> 15)) & 0x7fffffff) % partitions;
}

}  // namespace braid
