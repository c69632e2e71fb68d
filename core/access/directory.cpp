#include "access/directory.h"

#include <utility>

#include "access/stored_form.h"

namespace braid::access {

Directory::Directory(const Options& options) {
  if (options.superuser.empty()) return;
  users_[options.superuser] = {.stored = options.superuser_account, .superuser = true, .from_settings = true};
  keepers_.insert(options.superuser);
}

bool Directory::apply(std::span<const RoutingChange> changes) {
  const bool was_secured = secured();
  bool narrowed = false;
  for (const RoutingChange& change : changes) {
    const std::string_view body = change.value ? read_value(*change.value) : "";
    if (change.key.starts_with(kSecretRow)) {
      secret_ = body;
    } else if (change.key.starts_with(kUserRow)) {
      narrowed |= apply_to_user(change.key.substr(1), change.value);
    } else {
      // Even a grant that allows can narrow: the first of its kind decides from then on.
      change.value ? grants_.add(read_grant(change.key)) : grants_.remove(read_grant(change.key));
      narrowed = true;
    }
  }
  return secured() && (narrowed || !was_secured);
}

bool Directory::apply_to_user(const std::string& name, const std::optional<std::string>& value) {
  if (const UserEntry* present = find(name); present != nullptr && present->from_settings) return false;
  keepers_.erase(name);
  if (!value) return users_.erase(name) > 0;
  const Account account = read_account(*value);
  if (account.superuser && account.has_password()) keepers_.insert(name);
  UserEntry& entry = users_[name];
  entry.stored = *value;
  return std::exchange(entry.superuser, account.superuser) && !account.superuser;
}

const UserEntry* Directory::find(std::string_view name) const {
  const auto found = users_.find(name);
  return found == users_.end() ? nullptr : &found->second;
}

}  // namespace braid::access
