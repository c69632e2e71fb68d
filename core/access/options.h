#pragma once
#include <cstdint>
#include <string>

#include "access/tokens.h"
#include "braid/users.h"

namespace braid::access {

struct Options {
  bool allow_anonymous = false;
  bool allow_unlisted = false;
  std::string superuser;
  std::string superuser_account;  // In its stored form.
  std::int32_t iterations = kMinIterations;
  OutsideIssuer outside;
  // For simulations, which cannot wait for a thread.
  bool hash_on_shards = false;

  std::string process_key;  // Random, and never stored.
};

}  // namespace braid::access
