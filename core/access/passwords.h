#pragma once
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "access/crypto.h"
#include "braid/users.h"

namespace braid::access {

inline constexpr std::array kScramHashes{ScramHash::sha256, ScramHash::sha512};
inline constexpr std::size_t kSaltBytes = 24;

// What a SCRAM server keeps of a password. It checks a plain one too.
struct Verifier {
  ScramHash hash = ScramHash::sha256;
  std::int32_t iterations = 0;
  std::string salt;
  std::string stored_key;
  std::string server_key;
};

inline Digest digest_of(ScramHash hash) { return hash == ScramHash::sha256 ? Digest::sha256 : Digest::sha512; }

Verifier make_verifier(const SaltedPassword& salted);

// These three take milliseconds, so they belong in a Hasher.
// One for each hash, with new salts.
std::vector<Verifier> make_verifiers(std::string_view password, std::int32_t iterations);
bool matches(const Verifier& verifier, std::string_view password);
bool matches(const ForeignHash& foreign, std::string_view password);

}  // namespace braid::access
