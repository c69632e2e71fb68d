#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// OpenSSL, on strings of bytes. Any thread may call these. They throw std::runtime_error if the library fails.
namespace braid::access {

enum class Digest : std::uint8_t { md5, sha256, sha512 };

std::string digest(Digest kind, std::string_view bytes);
std::string hmac(Digest kind, std::string_view key, std::string_view bytes);
// As long as one digest.
std::string pbkdf2(Digest kind, std::string_view password, std::string_view salt, std::int32_t iterations);
std::string random_bytes(std::size_t count);
// Takes a time that depends on the sizes alone.
bool same_secret(std::string_view a, std::string_view b);

}  // namespace braid::access
