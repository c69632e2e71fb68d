#pragma once
#include <memory>
#include <set>
#include <string>

#include "access/directory.h"
#include "access/hasher.h"
#include "access/pacer.h"
#include "access/realm.h"
#include "access/stored_form.h"

namespace braid::access {

// Where a login comes from.
struct Entrance {
  std::string handler;
  std::string default_space;
  std::string host;
};

// The key of the broker's own tokens for one user, which changes with the password.
std::string token_key(const Directory& directory, std::string_view user, const Account& account);

// Decides who a client is. Neither a refusal nor the time that it takes tells whether the user exists.
class Logins {
 public:
  Logins(const Options& options, const Directory& directory, Surroundings& surroundings, Hasher& hasher,
         RoutingTable& table)
      : options_(options),
        directory_(directory),
        surroundings_(surroundings),
        hasher_(hasher),
        table_(table),
        pacer_(surroundings.loop()) {}

  void authenticate(Credentials credentials, Entrance entrance, Done<Identity> done);
  std::unique_ptr<ScramExchange> start_scram(ScramHash hash, Entrance entrance);
  std::size_t waiting() const { return pacer_.waiting() + hasher_.waiting(); }

 private:
  class Scram;

  struct Attempt {
    Entrance entrance;
    std::string user;
    std::string_view method;
    Done<Identity> done;
  };
  using AttemptPtr = std::shared_ptr<Attempt>;

  void decide(const AttemptPtr& attempt, Credentials credentials);
  void check_without_secret(const AttemptPtr& attempt, const std::string& certified_name);
  void check_password(const AttemptPtr& attempt, const std::string& password, const Pacer::Turn& turn);
  void check_token(const AttemptPtr& attempt, Token token);
  void check_claims(const AttemptPtr& attempt, const Token& token);
  void pace(const AttemptPtr& attempt, Callback<void(Pacer::Turn)> check);

  // An empty one for an unknown user.
  Account account_of(std::string_view user) const;
  // The user's, or else one that looks the same from outside and matches nothing.
  Verifier verifier_of(std::string_view user, const Account& account, ScramHash hash) const;
  bool may_be_vouched_for(const std::string& user) const;
  void upgrade(const std::string& user, const UserEntry& entry, std::vector<Verifier> verifiers);

  void accept(const Attempt& attempt, Timestamp expires_at = 0);
  // The client is told `reason`. Only the log gets `detail`.
  void refuse(const Attempt& attempt, std::string_view reason, std::string_view detail = {});
  void count(const Attempt& attempt, const char* outcome);
  void log_refusal(const Attempt& attempt, std::string_view reason);

  const Options& options_;
  const Directory& directory_;
  Surroundings& surroundings_;
  Hasher& hasher_;
  RoutingTable& table_;
  Pacer pacer_;
  std::set<std::string> verified_tokens_;  // Digests of those whose signature by a public key was right.
  Duration log_window_{0};
  std::int64_t refusals_in_window_ = 0;
  Lifetime lifetime_;
};

inline constexpr std::string_view kWrongPassword = "wrong user name or password";

}  // namespace braid::access
