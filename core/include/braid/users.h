#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/access.h"
#include "braid/authenticator.h"

namespace braid {

// For Broker::connect(), when a handler acts for itself. It may do anything and is not audited, so never use it for
// what a client asks. No login gives this name.
inline constexpr std::string_view kInternalUser = "\x7finternal";
// Whoever offers no credentials to a secured broker that has allow_anonymous.
inline constexpr std::string_view kAnonymousUser = "anonymous";

inline constexpr std::size_t kMaxUserNameBytes = 255;
inline constexpr std::size_t kMaxPasswordBytes = 4096;
inline constexpr std::int32_t kMinIterations = 4096;  // Of SCRAM.

// A SCRAM credential as a Kafka client makes it.
struct SaltedPassword {
  ScramHash hash = ScramHash::sha256;
  std::int32_t iterations = 0;
  std::string salt;
  std::string salted_password;
};

// Another broker's hash of a password. Stored on disk: never renumber.
enum class ForeignHashKind : std::uint8_t { rabbitmq_sha256, rabbitmq_sha512, rabbitmq_md5, mosquitto };

struct ForeignHash {
  ForeignHashKind kind = ForeignHashKind::rabbitmq_sha256;
  std::string text;  // As that broker's file has it.
};

struct ScramInfo {
  ScramHash hash = ScramHash::sha256;
  std::int32_t iterations = 0;
};

// Holds no secret.
struct User {
  std::string name;
  std::string space;  // The default namespace; empty for the handler's.
  bool superuser = false;
  std::vector<std::string> tags;  // Kept for handlers; the core gives them no meaning.
  bool has_password = false;
  std::vector<ScramInfo> scram;
  bool from_settings = false;  // It cannot be changed.
};

enum class UserExpectation : std::uint8_t { any, absent, present };

// What is unset stays as it is.
struct UserChange {
  std::string name;
  UserExpectation expect = UserExpectation::any;  // Else already_exists or not_found.
  std::optional<std::string> space;
  std::optional<bool> superuser;
  std::optional<std::vector<std::string>> tags;
  // Each of these two replaces every earlier credential. An empty password leaves none.
  std::optional<std::string> password;
  std::optional<ForeignHash> foreign_hash;
  std::vector<SaltedPassword> set_scram;
  std::vector<ScramHash> remove_scram;
};

// A set of Actions. Any action brings describe with it, and admin brings create.
using Actions = std::uint8_t;

constexpr Actions actions_of(std::initializer_list<Action> actions) {
  unsigned bits = 0;
  for (const Action action : actions) bits |= 1U << static_cast<unsigned>(action);
  return static_cast<Actions>(bits);
}

inline constexpr std::array<std::pair<Action, std::string_view>, 5> kActionNames{{{Action::produce, "produce"},
                                                                                  {Action::consume, "consume"},
                                                                                  {Action::admin, "admin"},
                                                                                  {Action::create, "create"},
                                                                                  {Action::describe, "describe"}}};

// Stored on disk: never renumber.
enum class Match : std::uint8_t {
  exact,
  prefix,
  glob,    // "*" stands for any text.
  regex,   // RE2's syntax, found anywhere in the name, as in RabbitMQ.
  filter,  // For the kind "subject".
};

inline constexpr std::array<std::pair<Match, std::string_view>, 5> kMatchNames{{{Match::exact, "exact"},
                                                                                {Match::prefix, "prefix"},
                                                                                {Match::glob, "glob"},
                                                                                {Match::regex, "regex"},
                                                                                {Match::filter, "filter"}}};

inline constexpr std::string_view kEveryUser = "*";

// Nothing is allowed without one. It may name a user or a namespace that does not exist yet.
struct Grant {
  std::string user;   // Or kEveryUser.
  std::string space;  // "TENANT/NAME", "TENANT/*" or "*".
  // A Resource's kind, or empty for all that the namespace holds, when there is no pattern.
  std::string kind;
  Match match = Match::exact;
  std::string pattern;  // A glob or a filter may hold "%u" and "%c": the user and the client id.
  Actions actions = 0;
  bool denies = false;  // Goes before every grant that allows.
  // Kept for the handler that made it, to give it back in its own words; the core gives it no meaning.
  std::string origin;

  bool operator==(const Grant&) const = default;
};

struct GrantChange {
  // Applied first, to the grants that the user may change. Optional. It must own what it uses, since a change goes on
  // after its Client has gone.
  std::function<bool(const Grant&)> remove;
  std::vector<Grant> add;             // One that exists changes nothing.
  std::vector<std::string> of_users;  // If there are any, `remove` is asked about their grants alone.
};

struct AccessChange {
  std::vector<UserChange> users;
  GrantChange grants;
  bool dry_run = false;  // Gives the outcome, and changes nothing.
};

// What a change checks of each part by itself. These fail as invalid_argument, and show no secret.
Status validate(const UserChange& change);
Status validate(const Grant& grant);

struct IssuedToken {
  std::string token;
  Timestamp expires_at = 0;
};

// The one set of users and permissions. Look-ups use this shard's copy; a change completes once it is durable and holds
// on every shard, and is written to the audit log.
//
// An administrator of the broker may do all of it. An administrator of a namespace may see and change the grants that
// lie within it. Every user may look at their own entry and grants, change their own password, and get their own token.
class Users {
 public:
  virtual ~Users() = default;

  // By name, without those that the user may not see.
  virtual std::vector<User> list_users() const = 0;
  virtual Result<User> find_user(std::string_view name) const = 0;
  // All or none. The first users must include a superuser, and the last superuser must stay one (invalid_argument).
  virtual void change_users(std::vector<UserChange> changes, Done<> done) = 0;
  // The user's grants and connections go too.
  virtual void delete_user(std::string name, Done<> done) = 0;

  // Without those that the user may not see.
  virtual std::vector<Grant> list_grants() const = 0;
  virtual std::vector<Grant> grants_of(std::string_view user) const = 0;
  // All or none. Gives the grants that were removed.
  virtual void change_grants(GrantChange change, Done<std::vector<Grant>> done) = 0;
  // Users and grants together, all or none.
  virtual void change_all(AccessChange change, Done<> done) = 0;

  // A JWT that the broker signs itself.
  virtual void issue_token(std::string user, Duration life, Done<IssuedToken> done) = 0;
};

}  // namespace braid
