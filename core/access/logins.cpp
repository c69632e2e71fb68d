#include "access/logins.h"

#include "braid/logging.h"
#include "braid/metrics.h"
#include "braid/text.h"

namespace braid::access {
namespace {

constexpr Timestamp kClockSkew = 60'000;
constexpr std::size_t kMaxVerifiedTokens = 20'000;
constexpr Duration kLogWindow = std::chrono::seconds(10);
constexpr std::int64_t kMaxLinesPerWindow = 50;

constexpr std::string_view kBadToken = "the token is not valid";
constexpr std::string_view kOverloaded = "too many logins are waiting; try again later";

// What the hashing thread is given, and gives back.
struct PasswordCheck {
  std::string password;
  ForeignHash foreign;
  std::vector<Verifier> verifiers;
  std::int32_t iterations = 0;

  bool right = false;
  std::vector<Verifier> upgraded;

  // A wrong password costs one hash of each kind, whoever it is for.
  void run() {
    if (!foreign.text.empty() && matches(foreign, password)) upgraded = make_verifiers(password, iterations);
    right = !upgraded.empty();
    for (const Verifier& verifier : verifiers) right = right || matches(verifier, password);
  }
};

}  // namespace

std::string token_key(const Directory& directory, std::string_view user, const Account& account) {
  if (directory.secret().empty() || account.stamp.empty()) return {};
  return hmac(Digest::sha256, directory.secret(), concat("token ", user, '\0', account.stamp));
}

// Decided in the turn that answers, so that no client of an open broker is let in after it has been secured.
void Logins::authenticate(Credentials credentials, Entrance entrance, Done<Identity> done) {
  auto attempt = std::make_shared<Attempt>(Attempt{std::move(entrance), credentials.user, "password", std::move(done)});
  surroundings_.loop().post(lifetime_.guard(
      [this, attempt, credentials = std::move(credentials)]() mutable { decide(attempt, std::move(credentials)); }));
}

void Logins::decide(const AttemptPtr& attempt, Credentials credentials) {
  if (!directory_.secured()) {
    return attempt->done(Identity{.user = attempt->user == kInternalUser ? "" : attempt->user,
                                  .space = attempt->entrance.default_space,
                                  .host = attempt->entrance.host});
  }
  if (credentials.secret.empty()) return check_without_secret(attempt, credentials.certified_name);

  std::optional<Token> token = parse_token(credentials.secret, options_.outside.subject_claim);
  if (attempt->user.empty() || (token && token->subject == attempt->user)) {
    attempt->method = "token";
    return token ? check_token(attempt, std::move(*token)) : refuse(*attempt, kBadToken, "it is no JWT");
  }
  if (attempt->user.size() > kMaxUserNameBytes || credentials.secret.size() > kMaxPasswordBytes) {
    return refuse(*attempt, kWrongPassword, "one of them is too long");
  }
  pace(attempt, [this, attempt, password = std::move(credentials.secret)](const Pacer::Turn& turn) {
    check_password(attempt, password, turn);
  });
}

void Logins::check_without_secret(const AttemptPtr& attempt, const std::string& certified_name) {
  if (!certified_name.empty() && (attempt->user.empty() || attempt->user == certified_name)) {
    attempt->method = "certificate";
    if (may_be_vouched_for(certified_name)) {
      attempt->user = certified_name;
      return accept(*attempt);
    }
    if (!options_.allow_anonymous || !attempt->user.empty()) {
      return refuse(*attempt, concat("the certificate names ", quote(certified_name), ", who is no user"));
    }
  }
  if (!attempt->user.empty() && attempt->user != kAnonymousUser) {
    return refuse(*attempt, kWrongPassword, "no password was given");
  }
  attempt->method = "anonymous";
  if (options_.allow_anonymous) {
    attempt->user = kAnonymousUser;
    return accept(*attempt);
  }
  // Not logged: HTTP clients and browsers ask this way first.
  count(*attempt, "refused");
  attempt->done(Error{Errc::denied, "this broker needs a user name and password, a token or a client certificate"});
}

void Logins::pace(const AttemptPtr& attempt, Callback<void(Pacer::Turn)> check) {
  pacer_.admit(attempt->entrance.host, attempt->user, std::move(check), [this, attempt] {
    refuse(*attempt, "too many logins as this user from this address have failed or are waiting; try again later");
  });
}

void Logins::check_password(const AttemptPtr& attempt, const std::string& password, const Pacer::Turn& turn) {
  const Account account = account_of(attempt->user);
  std::string guess = hmac(Digest::sha256, options_.process_key, concat(account.stamp, attempt->user, '\0', password));
  const UserEntry* entry = directory_.find(attempt->user);
  if (entry != nullptr && same_secret(entry->proven, guess)) {
    accept(*attempt);
    return turn.end();
  }
  const std::string network = network_of(attempt->entrance.host);
  if (turn.repeats(guess)) {
    refuse(*attempt, kWrongPassword);
    return turn.end();
  }
  if (!hasher_.has_room(network)) {
    // It counts, because a remembered password would have passed.
    refuse(*attempt, kOverloaded);
    return turn.end_as_wrong({});
  }

  auto check = std::make_shared<PasswordCheck>(PasswordCheck{password, account.foreign, {}, options_.iterations});
  for (const ScramHash hash : kScramHashes) check->verifiers.push_back(verifier_of(attempt->user, account, hash));
  Task then = [this, attempt, turn, check, stamp = account.stamp, guess = std::move(guess)] {
    if (account_of(attempt->user).stamp != stamp) return check_password(attempt, check->password, turn);
    if (!check->right) {
      refuse(*attempt, kWrongPassword);
      return turn.end_as_wrong(guess);
    }
    const UserEntry& proved = *directory_.find(attempt->user);
    proved.proven = guess;
    if (!check->upgraded.empty()) upgrade(attempt->user, proved, std::move(check->upgraded));
    accept(*attempt);
    turn.end();
  };
  hasher_.run(
      network, [check] { check->run(); }, std::move(then));
}

// If it is lost, a later login does it again.
void Logins::upgrade(const std::string& user, const UserEntry& entry, std::vector<Verifier> verifiers) {
  Account account = read_account(entry.stored);
  if (account.foreign.text.empty()) return;
  account.foreign = {};
  account.verifiers = std::move(verifiers);
  RoutingUpdate update;
  update.conditions.push_back({user_key(user), entry.stored});
  update.changes.push_back({user_key(user), user_value(account)});
  table_.update(std::move(update), [](const Status&) {});
}

void Logins::check_token(const AttemptPtr& attempt, Token token) {
  if (token.own) {
    const std::string key = token_key(directory_, token.subject, account_of(token.subject));
    if (signed_with_secret(token, key.empty() ? options_.process_key : key) && !key.empty()) {
      return check_claims(attempt, token);
    }
    return refuse(*attempt, kBadToken, "it is another broker's, or its user has gone or has a new password");
  }
  if (signed_with_secret(token, options_.outside.secret)) return check_claims(attempt, token);
  constexpr std::string_view kUnsigned = "it is not signed with auth.token_secret or auth.token_public_key";
  if (options_.outside.public_keys.empty()) return refuse(*attempt, kBadToken, kUnsigned);

  std::string id = digest(Digest::sha256, concat(token.signed_text, '.', token.signature));
  if (verified_tokens_.contains(id)) return check_claims(attempt, token);
  const std::string network = network_of(attempt->entrance.host);
  if (!hasher_.has_room(network)) return refuse(*attempt, kOverloaded);
  auto right = std::make_shared<bool>(false);
  Task verify = [token, right, keys = options_.outside.public_keys] {
    for (const std::string& key : keys) *right = *right || signed_with_public_key(token, key);
  };
  hasher_.run(network, std::move(verify),
              [this, attempt, token = std::move(token), right, id = std::move(id), kUnsigned] {
                if (!*right) return refuse(*attempt, kBadToken, kUnsigned);
                if (verified_tokens_.size() >= kMaxVerifiedTokens) verified_tokens_.erase(verified_tokens_.begin());
                verified_tokens_.insert(id);
                check_claims(attempt, token);
              });
}

void Logins::check_claims(const AttemptPtr& attempt, const Token& token) {
  attempt->user = token.subject;
  const Timestamp now = surroundings_.loop().now();
  if (token.expires_at != 0 && token.expires_at <= now) return refuse(*attempt, "the token has expired");
  if (token.not_before > now + kClockSkew) return refuse(*attempt, "the token is not valid yet");
  if (token.own) return accept(*attempt, token.expires_at);

  const OutsideIssuer& wanted = options_.outside;
  if (!wanted.name.empty() && token.issuer != wanted.name) return refuse(*attempt, "the token is from another issuer");
  if (!wanted.audience.empty() && std::ranges::count(token.audiences, wanted.audience) == 0) {
    return refuse(*attempt, "the token is for another audience");
  }
  if (!may_be_vouched_for(token.subject)) {
    return refuse(*attempt, concat("the token's claim ", quote(wanted.subject_claim), " is ", quote(token.subject),
                                   ", who is no user"));
  }
  accept(*attempt, token.expires_at);
}

Account Logins::account_of(std::string_view user) const {
  const UserEntry* entry = directory_.find(user);
  return entry == nullptr ? Account() : read_account(entry->stored);
}

Verifier Logins::verifier_of(std::string_view user, const Account& account, ScramHash hash) const {
  const std::string& key = directory_.secret().empty() ? options_.process_key : directory_.secret();
  const std::string salt = hmac(digest_of(hash), key, concat("salt ", user)).substr(0, kSaltBytes);
  const Verifier* real = account.verifier(hash);
  return real != nullptr ? *real : Verifier{hash, options_.iterations, salt};
}

bool Logins::may_be_vouched_for(const std::string& user) const {
  if (user == kAnonymousUser) return false;
  return directory_.find(user) != nullptr || (options_.allow_unlisted && validate(UserChange{.name = user}));
}

void Logins::accept(const Attempt& attempt, Timestamp expires_at) {
  count(attempt, "accepted");
  const std::string space = account_of(attempt.user).space;
  attempt.done(Identity{.user = attempt.user,
                        .space = space.empty() ? attempt.entrance.default_space : space,
                        .host = attempt.entrance.host,
                        .expires_at = expires_at});
}

void Logins::refuse(const Attempt& attempt, std::string_view reason, std::string_view detail) {
  count(attempt, "refused");
  log_refusal(attempt, detail.empty() ? std::string(reason) : concat(reason, ": ", detail));
  attempt.done(Error{Errc::denied, std::string(reason)});
}

void Logins::count(const Attempt& attempt, const char* outcome) {
  ++surroundings_.metrics().counter(
      "braid_logins_total", "Logins to a secured broker. Each HTTP request is one.",
      {{"protocol", attempt.entrance.handler}, {"method", std::string(attempt.method)}, {"outcome", outcome}});
}

void Logins::log_refusal(const Attempt& attempt, std::string_view reason) {
  if (const Duration now = surroundings_.loop().uptime(); now - log_window_ >= kLogWindow) {
    log_window_ = now;
    refusals_in_window_ = 0;
  }
  if (++refusals_in_window_ > kMaxLinesPerWindow) return;
  // A name that is nobody's may be a password in the wrong field.
  const std::string who =
      directory_.find(attempt.user) != nullptr ? concat("user ", quote(attempt.user)) : "an unknown user";
  const bool last = refusals_in_window_ == kMaxLinesPerWindow;
  write_log(LogLevel::warning,
            concat(attempt.entrance.handler, ": refused a ", attempt.method, " login by ", who, " from ",
                   quote(attempt.entrance.host), ": ", reason,
                   last ? ". For up to 10 s, further refusals are only counted in braid_logins_total" : ""));
}

}  // namespace braid::access
