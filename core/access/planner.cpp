#include "access/planner.h"

#include <set>
#include <unordered_set>

#include "access/sdk/vocabulary.h"

namespace braid::access {
namespace {

constexpr std::size_t kMaxUsers = 1'000'000;
constexpr std::size_t kMaxGrants = 2'000'000;
constexpr std::int64_t kMaxGrantsOfUserInNamespace = 10'000;
// Only those who administer the broker go past it, so that one tenant cannot fill the table.
constexpr std::int64_t kMaxGrantsInTenant = 100'000;
// Each is tried in turn, and takes up to 2 MiB on every shard.
constexpr std::int64_t kMaxRegexesInTenant = 1000;
constexpr std::int32_t kMaxGivenIterations = 16'384;
constexpr std::size_t kStampBytes = 16;

Error about(const std::string& user, Errc code, std::string_view what) {
  return {code, concat("user ", quote(user), ' ', what)};
}

Error from_settings(const std::string& user) {
  return about(user, Errc::invalid_argument, "comes from the setting auth.superuser, and can be changed only there");
}

Error past_tenants_limit(std::int64_t limit, std::string_view what) {
  return {Errc::limit_reached, concat("only a superuser may take a tenant past ", limit, ' ', what)};
}

Status change_credentials(Account& account, const UserChange& change, const std::vector<Verifier>* hashed) {
  const auto renew = [&account] {
    account.stamp = random_bytes(kStampBytes);
    account.foreign = {};
    account.imported.clear();
  };
  if (change.password && (!change.password->empty() || account.has_password())) {
    renew();
    account.verifiers.clear();
    if (!change.password->empty()) account.verifiers = hashed != nullptr ? *hashed : std::vector<Verifier>(1);
  }
  if (change.foreign_hash) {
    if (std::string imported = digest(Digest::sha256, change.foreign_hash->text); imported != account.imported) {
      renew();
      account.verifiers.clear();
      account.foreign = *change.foreign_hash;
      account.imported = std::move(imported);
    }
  }
  const auto remove = [&account](ScramHash hash) {
    return std::erase_if(account.verifiers, [hash](const Verifier& verifier) { return verifier.hash == hash; }) > 0;
  };
  for (const ScramHash hash : change.remove_scram) {
    if (!remove(hash)) return about(change.name, Errc::not_found, "has no such SCRAM credential");
    renew();
  }
  for (const SaltedPassword& given : change.set_scram) {
    remove(given.hash);
    account.verifiers.push_back(make_verifier(given));
    renew();
  }
  return {};
}

std::string describe(const Account& before, const Account& after) {
  std::string text;
  const auto note = [&text](std::string_view part) { text += concat(text.empty() ? "" : ", ", part); };
  if (before.superuser != after.superuser) note(after.superuser ? "superuser" : "no longer a superuser");
  if (before.space != after.space) note(after.space.empty() ? "no default namespace" : "namespace " + after.space);
  if (before.tags != after.tags) note("new tags");
  if (before.stamp != after.stamp) note(after.has_password() ? "new password" : "no password");
  return text;
}

}  // namespace

AuditEvent event_of(std::string action, const Grant& grant) {
  std::string detail = grant.denies ? "deny " : "allow ";
  for (const auto& [bit, name] : kActionNames) {
    if ((grant.actions & actions_of({bit})) != 0) detail += concat(detail.ends_with(' ') ? "" : ",", name);
  }
  if (!grant.kind.empty()) detail += concat(" on ", grant.kind);
  if (!grant.pattern.empty()) {
    detail += concat(' ', kMatchNames.at(static_cast<std::size_t>(grant.match)).second, ' ', grant.pattern);
  }
  return {.action = std::move(action), .space = grant.space, .name = grant.user, .detail = std::move(detail)};
}

Result<Plan> Planner::change(const AccessChange& change, const HashedPasswords& hashed) && {
  Drafts drafts;
  for (std::size_t at = 0; at < change.users.size(); ++at) {
    const auto verifiers = hashed.find(at);
    const Status drafted = draft(change.users[at], verifiers == hashed.end() ? nullptr : &verifiers->second, drafts);
    if (!drafted) return drafted.error();
  }
  if (const Status stored = store(drafts); !stored) return stored.error();
  if (const Status changed = change_grants(change.grants); !changed) return changed.error();

  // The first user brings the secret, so this also fails what was judged while the broker was still open.
  if (directory_.secret().empty() && !plan_.update.changes.empty()) {
    plan_.update.conditions.push_back({secret_key()});
    if (!drafts.empty() || directory_.secured()) {
      plan_.update.changes.push_back({secret_key(), secret_value(random_bytes(kSecretBytes))});
    }
  }
  return std::move(plan_);
}

Result<Plan> Planner::delete_user(const std::string& name) && {
  if (!administers_broker_) return denial("delete users");
  const UserEntry* entry = directory_.find(name);
  if (entry == nullptr) return about(name, Errc::not_found, "does not exist");
  if (entry->from_settings) return from_settings(name);
  if (const Status stored = store({{name, std::nullopt}}); !stored) return stored.error();
  plan_.update.erase_prefixes.push_back(grant_keys_of(name));
  return std::move(plan_);
}

Error Planner::denial(std::string_view what) const {
  return about(actor_.user, Errc::denied, concat("may not ", what));
}

Status Planner::check_may_change(const UserChange& change) const {
  if (administers_broker_) return {};
  const UserEntry* entry = directory_.find(change.name);
  if (change.name != actor_.user || entry == nullptr) return denial("create or change other users");
  const Account account = read_account(entry->stored);
  if (change.space.value_or(account.space) != account.space || change.superuser.value_or(false) ||
      change.tags.value_or(account.tags) != account.tags || change.foreign_hash) {
    return denial("change more than their own password");
  }
  // It would outlast the token or certificate that they were meant to depend on.
  if (!account.has_password()) return denial("give themselves a first password");
  if (actor_.expires_at != 0) return denial("change their password while logged in with a token");
  return {};
}

Status Planner::draft(const UserChange& change, const std::vector<Verifier>* hashed, Drafts& drafts) const {
  if (Status allowed = check_may_change(change); !allowed) return allowed;
  if (Status valid = validate(change); !valid) return valid;
  const std::int32_t most = std::max(kMaxGivenIterations, options_.iterations);
  if (std::ranges::any_of(change.set_scram, [most](const SaltedPassword& given) { return given.iterations > most; })) {
    return about(change.name, Errc::invalid_argument, concat("may have a credential of up to ", most, " iterations"));
  }
  const UserEntry* entry = directory_.find(change.name);
  const bool exists = entry != nullptr || drafts.contains(change.name);
  if (exists && change.expect == UserExpectation::absent)
    return about(change.name, Errc::already_exists, "already exists");
  if (!exists && change.expect == UserExpectation::present)
    return about(change.name, Errc::not_found, "does not exist");
  if (entry != nullptr && entry->from_settings) return from_settings(change.name);

  std::optional<Account>& account = drafts[change.name];
  if (!account) account = entry != nullptr ? read_account(entry->stored) : Account{.stamp = random_bytes(kStampBytes)};
  if (change.space) account->space = *change.space;
  if (change.superuser) account->superuser = *change.superuser;
  if (change.tags) account->tags = *change.tags;
  return change_credentials(*account, change, hashed);
}

Status Planner::store(const Drafts& drafts) {
  std::size_t users = directory_.users().size();
  for (const auto& [name, account] : drafts) {
    const UserEntry* entry = directory_.find(name);
    const std::optional<std::string> before = entry != nullptr ? std::optional(entry->stored) : std::nullopt;
    std::optional<std::string> after = account ? std::optional(user_value(*account)) : std::nullopt;
    if (before == after) continue;
    if (!before && ++users > kMaxUsers)
      return Error{Errc::limit_reached, concat("a broker may have ", kMaxUsers, " users")};
    plan_.update.conditions.push_back({user_key(name), before});
    plan_.update.changes.push_back({user_key(name), std::move(after)});

    AuditEvent event{.action = before ? "user.update" : "user.create", .name = name};
    if (account) event.detail = describe(before ? read_account(*before) : Account(), *account);
    if (!account) event.action = "user.delete";
    plan_.events.push_back(std::move(event));
  }
  return keep_a_superuser(drafts);
}

Status Planner::keep_a_superuser(const Drafts& drafts) {
  bool at_risk = !drafts.empty() && !directory_.secured();
  for (const auto& [name, account] : drafts) {
    if (account && account->superuser && account->has_password()) return {};
    at_risk = at_risk || directory_.keepers().contains(name);
  }
  if (!at_risk || !options_.superuser.empty()) return {};
  for (const std::string& keeper : directory_.keepers()) {
    if (drafts.contains(keeper)) continue;
    // Or two superusers could remove each other at once.
    plan_.update.conditions.push_back({user_key(keeper), directory_.find(keeper)->stored});
    return {};
  }
  return Error{Errc::invalid_argument,
               directory_.secured() ? "this would leave no superuser with a password; make another one first"
                                    : "the first user secures the broker, so make a superuser with a password first"};
}

bool Planner::may_change(const Grant& grant) {
  if (administers_broker_) return true;
  if (grant.kind == kBroker || (grant.denies && grant.user == actor_.user)) return false;
  const auto [known, fresh] = administered_.try_emplace(grant.space);
  if (fresh) known->second = rights_.administers(actor_, grant.space);
  return known->second;
}

Status Planner::change_grants(const GrantChange& change) {
  std::unordered_set<std::string> wanted;
  std::vector<const Grant*> added;
  for (const Grant& grant : change.add) {
    if (Status valid = validate(grant); !valid) return valid;
    if (!may_change(grant)) return denial(concat("give this permission in ", quote(grant.space)));
    const auto [key, fresh] = wanted.insert(grant_key(grant));
    if (!fresh || directory_.grants().contains(grant)) continue;
    added.push_back(&grant);
    plan_.update.changes.push_back({*key, grant_value()});
  }

  const auto consider = [&](const Grant& grant) {
    if (!may_change(grant) || !change.remove(grant)) return;
    std::string key = grant_key(grant);
    if (wanted.contains(key)) return;
    plan_.removed.push_back(grant);
    plan_.events.push_back(event_of("permission.revoke", grant));
    plan_.update.conditions.push_back({key, grant_value()});
    plan_.update.changes.push_back({std::move(key)});
  };
  if (change.remove && change.of_users.empty()) directory_.grants().each(consider);
  if (change.remove) {
    for (const std::string& user : std::set(change.of_users.begin(), change.of_users.end())) {
      directory_.grants().each_of(user, consider);
    }
  }
  for (const Grant* grant : added) plan_.events.push_back(event_of("permission.grant", *grant));
  return check_room(added);
}

Status Planner::check_room(const std::vector<const Grant*>& added) const {
  const GrantIndex& grants = directory_.grants();
  if (grants.size() + added.size() > kMaxGrants + plan_.removed.size()) {
    return Error{Errc::limit_reached, concat("a broker may have ", kMaxGrants, " permissions")};
  }
  std::map<std::pair<std::string_view, std::string_view>, std::int64_t> by_user;
  std::map<std::string_view, GrantCount> by_tenant;
  const auto count_in_tenant = [&](const Grant& grant, std::int64_t step) -> GrantCount& {
    const std::string_view tenant = tenant_of(grant.space);
    GrantCount& count = by_tenant.try_emplace(tenant, grants.count_in_tenant(tenant)).first->second;
    count.add(grant, step);
    return count;
  };
  for (const Grant& grant : plan_.removed) {
    --by_user[{grant.user, grant.space}];
    count_in_tenant(grant, -1);
  }
  for (const Grant* grant : added) {
    if (++by_user[{grant->user, grant->space}] + static_cast<std::int64_t>(grants.size_of(grant->user, grant->space)) >
        kMaxGrantsOfUserInNamespace) {
      return about(grant->user, Errc::limit_reached,
                   concat("may have ", kMaxGrantsOfUserInNamespace, " permissions in a namespace; use a pattern"));
    }
    if (administers_broker_) continue;
    const GrantCount& count = count_in_tenant(*grant, 1);
    if (count.all > kMaxGrantsInTenant) return past_tenants_limit(kMaxGrantsInTenant, "permissions");
    if (needs_regex(*grant) && count.regexes > kMaxRegexesInTenant) {
      return past_tenants_limit(kMaxRegexesInTenant, "regular expressions; use a prefix or a glob");
    }
  }
  return {};
}

}  // namespace braid::access
