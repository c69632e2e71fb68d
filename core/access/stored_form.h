#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "access/passwords.h"
#include "braid/users.h"

// The rows of the routing table that holds users and grants.
namespace braid::access {

inline constexpr std::string_view kTableName = "access";
inline constexpr std::size_t kSecretBytes = 32;

// A key's first byte.
inline constexpr char kSecretRow = 'k';
inline constexpr char kUserRow = 'u';
inline constexpr char kGrantRow = 'g';

struct Account {
  bool superuser = false;
  std::string space;
  std::string stamp;  // New with each password. Tokens and remembered logins depend on it.
  std::vector<std::string> tags;
  std::vector<Verifier> verifiers;
  ForeignHash foreign;   // Its text is empty if there is none.
  std::string imported;  // A digest of the foreign hash that the password came as, so that importing it again is known.

  bool has_password() const { return !verifiers.empty() || !foreign.text.empty(); }
  const Verifier* verifier(ScramHash hash) const;
};

std::string secret_key();
std::string user_key(std::string_view name);
// A grant is all in its key.
std::string grant_key(const Grant& grant);
std::string grant_keys_of(std::string_view user);

std::string secret_value(std::string_view secret);
std::string user_value(const Account& account);
std::string grant_value();

// These throw std::runtime_error for what is damaged or from a later release.
std::string_view read_value(std::string_view value);
Account read_account(std::string_view value);
Grant read_grant(std::string_view key);

}  // namespace braid::access
