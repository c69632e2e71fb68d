#include "access/editor.h"

#include "access/logins.h"
#include "braid/text.h"

namespace braid::access {
namespace {

constexpr int kMaxAttempts = 20;
constexpr Duration kShortestLife = std::chrono::seconds(1);
constexpr Duration kLongestLife = std::chrono::hours(3650 * 24);

void audit(const Actor& actor, AuditEvent event, const Status& outcome) {
  event.handler = actor.handler;
  event.identity = actor.identity;
  write_audit(event, outcome);
}

bool needs_hashing(const UserChange& change) { return change.password && !change.password->empty(); }

}  // namespace

Done<std::vector<Grant>> without_grants(Done<> done) {
  return [done = std::move(done)](const Result<std::vector<Grant>>& changed) {
    done(changed ? Status() : changed.error());
  };
}

struct Editor::Job {
  Actor actor;
  AccessChange change;
  std::optional<std::string> deleted_user;
  Done<std::vector<Grant>> done;
  HashedPasswords hashed;
  int attempts = 0;
};

void Editor::change(Actor actor, AccessChange change, Done<std::vector<Grant>> done) {
  const auto job = std::make_shared<Job>(Job{std::move(actor), std::move(change), std::nullopt, std::move(done)});
  loop_.post(lifetime_.guard([this, job] {
    if (job->change.dry_run || std::ranges::none_of(job->change.users, needs_hashing)) return commit(job);
    // Nothing is hashed for one who may not ask.
    const Result<Plan> rehearsed = plan(*job);
    rehearsed ? hash_passwords(job, 0) : fail(*job, rehearsed.error());
  }));
}

void Editor::delete_user(Actor actor, std::string name, Done<> done) {
  const auto job = std::make_shared<Job>(Job{std::move(actor), {}, std::move(name), without_grants(std::move(done))});
  loop_.post(lifetime_.guard([this, job] {
    if (const Result<Plan> rehearsed = plan(*job); !rehearsed) return fail(*job, rehearsed.error());
    // The roles first: a later user of this name must not find them.
    surroundings_.drop_admin_roles(job->deleted_user.value_or(""), lifetime_.guard([this, job](const Status& dropped) {
      dropped ? commit(job) : fail(*job, dropped.error());
    }));
  }));
}

void Editor::forget(const std::string& space, Done<> done) {
  GrantChange change{.remove = [space](const Grant& grant) {
    return space.ends_with('*') ? grant.space.starts_with(scope_of(space)) : grant.space == space;
  }};
  this->change({.identity = {std::string(kInternalUser)}}, {.grants = std::move(change)},
               without_grants(std::move(done)));
}

Result<Plan> Editor::plan(const Job& job) const {
  Planner planner(options_, directory_, rights_, job.actor.identity);
  if (job.deleted_user) return std::move(planner).delete_user(*job.deleted_user);
  return std::move(planner).change(job.change, job.hashed);
}

void Editor::hash_passwords(const JobPtr& job, std::size_t from) {
  const std::vector<UserChange>& users = job->change.users;
  while (from < users.size() && !needs_hashing(users[from])) ++from;
  if (from == users.size()) return commit(job);

  const std::string network = network_of(job->actor.identity.host);
  if (!hasher_.has_room(network)) return fail(*job, {Errc::unavailable, "too many passwords are waiting to be hashed"});
  auto verifiers = std::make_shared<std::vector<Verifier>>();
  Task hash = [verifiers, password = users[from].password.value_or(""), iterations = options_.iterations] {
    *verifiers = make_verifiers(password, iterations);
  };
  hasher_.run(network, std::move(hash), [this, job, from, verifiers] {
    if (verifiers->empty()) return fail(*job, {Errc::unavailable, "the password could not be hashed; see the log"});
    job->hashed[from] = std::move(*verifiers);
    hash_passwords(job, from + 1);
  });
}

void Editor::commit(const JobPtr& job) {
  Result<Plan> planned = plan(*job);
  if (!planned) return fail(*job, planned.error());
  if (job->change.dry_run) return job->done(std::move(planned->removed));

  // Even an empty update: it completes only once what this shard has seen holds on all.
  RoutingUpdate update = std::move(planned->update);
  table_.update(
      std::move(update), lifetime_.guard([this, job, made = std::move(*planned)](const Status& stored) mutable {
        if (stored.is(Errc::conflict)) {
          // What is added in place of a grant may have been worked out from it.
          const auto gone = [this](const Grant& grant) { return !directory_.grants().contains(grant); };
          const bool stale = !job->change.grants.add.empty() && std::ranges::any_of(made.removed, gone);
          if (!stale && ++job->attempts < kMaxAttempts) return commit(job);
          return job->done(Error{Errc::conflict, "someone changed the same users or permissions just now; try again"});
        }
        for (AuditEvent& event : made.events) audit(job->actor, std::move(event), stored);
        stored ? job->done(std::move(made.removed)) : job->done(stored.error());
      }));
}

void Editor::fail(const Job& job, const Error& error) const {
  if (error.code == Errc::denied && !job.change.dry_run) {
    AuditEvent event{.action = "user.delete", .name = job.deleted_user.value_or("")};
    if (!job.change.grants.add.empty()) event = event_of("permission.grant", job.change.grants.add.front());
    if (!job.change.users.empty()) {
      const std::string& name = job.change.users.front().name;
      event = {.action = directory_.find(name) != nullptr ? "user.update" : "user.create", .name = name};
    }
    audit(job.actor, std::move(event), error);
  }
  job.done(error);
}

Result<Timestamp> Editor::token_expiry(const Identity& asker, const std::string& user, Duration life) const {
  const bool administers = rights_.administers_broker(asker);
  if (!administers && user != asker.user) {
    return Error{Errc::denied, concat("user ", quote(asker.user), " may not get a token for another user")};
  }
  if (directory_.find(user) == nullptr || user == kAnonymousUser) {
    return Error{Errc::not_found, directory_.secured() ? concat("user ", quote(user), " does not exist")
                                                       : "a token needs a user, and this broker has none"};
  }
  // It would outlast the certificate that they were meant to depend on.
  if (!administers && asker.expires_at == 0 && !read_account(directory_.find(user)->stored).has_password()) {
    return Error{Errc::denied, concat("user ", quote(user), " has no password, so only a superuser gets them a token")};
  }
  if (life < kShortestLife || life > kLongestLife) {
    return Error{Errc::invalid_argument, "a token's life must be from 1 second to 3650 days"};
  }
  const Timestamp wanted = (loop_.now() + life.count() + 999) / 1000 * 1000;
  // A token does not buy a longer one.
  return administers || asker.expires_at == 0 ? wanted : std::min(wanted, asker.expires_at / 1000 * 1000);
}

void Editor::issue_token(Actor actor, std::string user, Duration life, Done<IssuedToken> done) {
  const bool makes_secret = directory_.secret().empty() && token_expiry(actor.identity, user, life);
  Done<> issue = lifetime_.guard([this, actor = std::move(actor), user = std::move(user), life,
                                  done = std::move(done)](const Status& stored) {
    if (directory_.secret().empty() && !stored) return done(stored.error());
    const Result<Timestamp> expiry = token_expiry(actor.identity, user, life);
    if (!expiry) {
      if (expiry.is(Errc::denied)) audit(actor, {.action = "token.issue", .name = user}, expiry.error());
      return done(expiry.error());
    }
    const std::string key = token_key(directory_, user, read_account(directory_.find(user)->stored));
    audit(actor,
          {.action = "token.issue", .name = user, .detail = concat("for ", (*expiry - loop_.now()) / 1000, " s")}, {});
    done(IssuedToken{make_token(user, loop_.now(), *expiry, key), *expiry});
  });
  if (!makes_secret) return loop_.post([issue = std::move(issue)] { issue({}); });
  // The only user so far is that of the settings. If another shard is first, its secret does as well.
  RoutingUpdate update;
  update.conditions.push_back({secret_key()});
  update.changes.push_back({secret_key(), secret_value(random_bytes(kSecretBytes))});
  table_.update(std::move(update), std::move(issue));
}

}  // namespace braid::access
