#pragma once
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "access/grant_index.h"
#include "access/options.h"
#include "braid/routing_table.h"

namespace braid::access {

struct UserEntry {
  std::string stored;  // An Account, as the table has it.
  bool superuser = false;
  bool from_settings = false;
  mutable std::string proven;  // A keyed digest of the password that last passed, which spares hashing it again.
};

// One shard's copy of the table.
class Directory {
 public:
  explicit Directory(const Options& options);

  // Says whether someone may have lost a right. Throws if a row cannot be read.
  bool apply(std::span<const RoutingChange> changes);

  // For good once it has the secret, so that losing the users opens nothing.
  bool secured() const { return !users_.empty() || !secret_.empty(); }
  // Null if there is no such user.
  const UserEntry* find(std::string_view name) const;
  const ByName<UserEntry>& users() const { return users_; }
  // The superusers that have a password. With one of them, nobody is locked out.
  const std::set<std::string, std::less<>>& keepers() const { return keepers_; }
  const GrantIndex& grants() const { return grants_; }
  // Empty until a secured broker first stores a change or makes a token.
  const std::string& secret() const { return secret_; }

 private:
  bool apply_to_user(const std::string& name, const std::optional<std::string>& value);

  ByName<UserEntry> users_;
  std::set<std::string, std::less<>> keepers_;
  GrantIndex grants_;
  std::string secret_;
};

}  // namespace braid::access
