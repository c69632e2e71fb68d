#include "access/users_handle.h"

#include <algorithm>
#include <tuple>

#include "access/sdk/vocabulary.h"

namespace braid::access {
namespace {

User user_of(std::string name, const UserEntry& entry) {
  Account account = read_account(entry.stored);
  User user{.name = std::move(name),
            .space = account.space,
            .superuser = account.superuser,
            .tags = std::move(account.tags),
            .has_password = account.has_password(),
            .from_settings = entry.from_settings};
  for (const ScramHash hash : kScramHashes) {
    if (const Verifier* verifier = account.verifier(hash)) user.scram.push_back({hash, verifier->iterations});
  }
  return user;
}

class UsersHandle final : public Users {
 public:
  UsersHandle(const Directory& directory, const Rights& rights, Editor& editor, Actor actor)
      : directory_(directory), rights_(rights), editor_(editor), actor_(std::move(actor)) {}

  std::vector<User> list_users() const override {
    std::vector<User> users;
    if (!rights_.administers_broker(actor_.identity)) {
      if (Result<User> own = find_user(actor_.identity.user)) users.push_back(std::move(*own));
      return users;
    }
    users.reserve(directory_.users().size());
    for (const auto& [name, entry] : directory_.users()) users.push_back(user_of(name, entry));
    std::ranges::sort(users, {}, &User::name);
    return users;
  }

  Result<User> find_user(std::string_view name) const override {
    if (name != actor_.identity.user && !rights_.administers_broker(actor_.identity)) {
      return Error{Errc::denied, concat("user ", quote(actor_.identity.user), " may not look at other users")};
    }
    const UserEntry* entry = directory_.find(name);
    if (entry == nullptr) return Error{Errc::not_found, concat("user ", quote(name), " does not exist")};
    return user_of(std::string(name), *entry);
  }

  void change_users(std::vector<UserChange> changes, Done<> done) override {
    change_all({.users = std::move(changes)}, std::move(done));
  }

  void delete_user(std::string name, Done<> done) override {
    editor_.delete_user(actor_, std::move(name), lifetime_.guard(std::move(done)));
  }

  std::vector<Grant> list_grants() const override {
    std::vector<Grant> grants;
    directory_.grants().each(collector(grants));
    const auto by_user = [](const Grant& a, const Grant& b) { return a.user < b.user; };
    std::stable_sort(grants.begin(), grants.end(), by_user);
    return grants;
  }

  std::vector<Grant> grants_of(std::string_view user) const override {
    std::vector<Grant> grants;
    directory_.grants().each_of(user, collector(grants));
    return grants;
  }

  void change_grants(GrantChange change, Done<std::vector<Grant>> done) override {
    editor_.change(actor_, {.grants = std::move(change)}, lifetime_.guard(std::move(done)));
  }

  void change_all(AccessChange change, Done<> done) override {
    editor_.change(actor_, std::move(change), without_grants(lifetime_.guard(std::move(done))));
  }

  void issue_token(std::string user, Duration life, Done<IssuedToken> done) override {
    editor_.issue_token(actor_, std::move(user), life, lifetime_.guard(std::move(done)));
  }

 private:
  std::function<void(const Grant&)> collector(std::vector<Grant>& grants) const {
    return [this, &grants, all = rights_.administers_broker(actor_.identity),
            administered = std::map<std::string, bool>()](const Grant& grant) mutable {
      if (all || grant.user == actor_.identity.user) return grants.push_back(grant);
      const auto [known, fresh] = administered.try_emplace(grant.space);
      if (fresh) known->second = rights_.administers(actor_.identity, grant.space);
      if (known->second && grant.kind != kBroker) grants.push_back(grant);
    };
  }

  const Directory& directory_;
  const Rights& rights_;
  Editor& editor_;
  const Actor actor_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Users> make_users(const Directory& directory, const Rights& rights, Editor& editor, Actor actor) {
  return std::make_unique<UsersHandle>(directory, rights, editor, std::move(actor));
}

}  // namespace braid::access
