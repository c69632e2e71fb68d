#pragma once
#include <cstdint>
#include <string>

#include "braid/users.h"

namespace braid::access {

// Another broker's hash, taken apart.
struct HashParts {
  enum class Scheme : std::uint8_t { salt_first, salt_last, pbkdf2, argon2id };

  Scheme scheme = Scheme::salt_first;
  std::int32_t iterations = 0;
  // Both are empty for argon2id, whose library reads the text.
  std::string salt;
  std::string hash;
};

// Fails as invalid_argument, also for one that would cost too much to check. The message shows none of it.
Result<HashParts> parse_hash(const ForeignHash& foreign);

}  // namespace braid::access
