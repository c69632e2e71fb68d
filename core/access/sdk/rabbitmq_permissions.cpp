#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "braid/rabbitmq_access.h"
#include "braid/topic.h"
#include "rabbitmq_origins.h"
#include "vocabulary.h"

namespace braid::rabbitmq {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

struct Right {
  std::string_view origin;  // The pattern follows, as it was given.
  Actions actions;
};

constexpr Right kConfigure{"rabbitmq configure ", access::kAdmin | access::kCreate};
constexpr Right kWrite{"rabbitmq write ", access::kProduce};
constexpr Right kRead{"rabbitmq read ", access::kConsume};

std::size_t end_of_group(std::string_view regex) {
  int depth = 0;
  for (std::size_t at = 0; at < regex.size(); ++at) {
    if (regex[at] == '\\') {
      ++at;
    } else if (regex[at] == '[') {
      for (at += 2; at < regex.size() && (regex[at] != ']' || regex[at - 1] == '\\');) ++at;
    } else if (regex[at] == '(') {
      ++depth;
    } else if (regex[at] == ')' && --depth == 0) {
      return at;
    }
  }
  return kNone;
}

// RE2 has no look-ahead, so what a leading one excludes becomes a denial.
void add_grants(Grant grant, const std::string& regex, std::vector<Grant>& grants) {
  constexpr std::string_view kExcluding = "^(?!";
  grant.match = Match::regex;
  grant.pattern = regex;
  const std::size_t end = regex.starts_with(kExcluding) ? end_of_group(regex) : kNone;
  if (end != kNone && regex.find('|', end) == kNone) {
    Grant& denial = grants.emplace_back(grant);
    denial.pattern = concat("^(?:", regex.substr(kExcluding.size(), end - kExcluding.size()), ')');
    denial.denies = true;
    grant.pattern = concat('^', regex.substr(end + 1));
  }
  grants.push_back(std::move(grant));
}

std::string with_variables(std::string_view regex, const TopicPermission& permission) {
  const std::array<std::pair<std::string_view, std::string>, 2> variables{
      {{"{username}", permission.user}, {"{vhost}", vhost_of(permission.space, kDefaultNamespace)}}};
  std::string expanded;
  while (!regex.empty()) {
    const auto* variable =
        std::ranges::find_if(variables, [regex](const auto& v) { return regex.starts_with(v.first); });
    const bool found = variable != variables.end();
    expanded += found ? re2::RE2::QuoteMeta(variable->second) : std::string(1, regex.front());
    regex.remove_prefix(found ? variable->first.size() : 1);
  }
  return expanded;
}

Result<GrantChange> validated(GrantChange change, std::string_view user) {
  // A Grant would take it for everyone.
  if (user == kEveryUser) return validate(UserChange{.name = std::string(user)}).error();
  for (const Grant& grant : change.add) {
    if (const Status valid = validate(grant); !valid) return valid.error();
  }
  return change;
}

void show(const Grant& grant, const Right& right, std::string& pattern) {
  if (grant.kind.empty() && (grant.actions & right.actions) != 0) pattern = ".*";
  if (grant.origin.starts_with(right.origin) && pattern.empty()) pattern = grant.origin.substr(right.origin.size());
}

}  // namespace

bool is_permission(const Grant& grant) {
  if (grant.user == kEveryUser || grant.space.ends_with('*') || grant.kind.starts_with(kRoutingKeysOf)) return false;
  return grant.origin.starts_with(kOrigin) || (grant.kind.empty() && !grant.denies);
}

bool is_topic_permission(const Grant& grant) {
  return grant.kind.starts_with(kRoutingKeysOf) && grant.origin.starts_with(kOrigin);
}

Result<GrantChange> set_permission(const Permission& permission) {
  GrantChange change = clear_permission(permission.user, permission.space);
  // Even with three empty patterns, the user may open the vhost.
  Grant grant{.user = permission.user,
              .space = permission.space,
              .kind = std::string(access::kNamespace),
              .actions = access::kDescribe,
              .origin = std::string(kOrigin)};
  change.add.push_back(grant);
  for (const auto& [right, regex] : {std::tie(kConfigure, permission.configure), std::tie(kWrite, permission.write),
                                     std::tie(kRead, permission.read)}) {
    if (regex.empty()) continue;
    grant.actions = right.actions;
    grant.origin = concat(right.origin, regex);
    for (const std::string_view kind : {access::kTopic, access::kExchange}) {
      grant.kind = kind;
      add_grants(grant, regex, change.add);
    }
  }
  return validated(std::move(change), permission.user);
}

Result<GrantChange> set_topic_permission(const TopicPermission& permission) {
  GrantChange change = clear_topic_permission(permission.user, permission.space, permission.exchange);
  for (const auto& [right, regex] : {std::tie(kWrite, permission.write), std::tie(kRead, permission.read)}) {
    add_grants({.user = permission.user,
                .space = permission.space,
                .kind = concat(kRoutingKeysOf, permission.exchange),
                .actions = right.actions,
                .origin = concat(right.origin, regex)},
               regex.empty() ? "^$" : with_variables(regex, permission), change.add);
  }
  return validated(std::move(change), permission.user);
}

GrantChange clear_permission(std::string user, std::string space) {
  return {
      .remove = [user, space = std::move(space)](
                    const Grant& grant) { return grant.user == user && grant.space == space && is_permission(grant); },
      .of_users = {std::move(user)}};
}

GrantChange clear_topic_permission(std::string user, std::string space, std::optional<std::string> exchange) {
  return {.remove =
              [user, space = std::move(space), exchange = std::move(exchange)](const Grant& grant) {
                return grant.user == user && grant.space == space && is_topic_permission(grant) &&
                       (!exchange || grant.kind.substr(kRoutingKeysOf.size()) == *exchange);
              },
          .of_users = {std::move(user)}};
}

std::vector<Permission> permissions_in(std::span<const Grant> grants) {
  std::map<std::pair<std::string_view, std::string_view>, Permission> found;
  for (const Grant& grant : grants) {
    if (!is_permission(grant)) continue;
    Permission& permission =
        found.try_emplace({grant.user, grant.space}, Permission{grant.user, grant.space}).first->second;
    show(grant, kConfigure, permission.configure);
    show(grant, kWrite, permission.write);
    show(grant, kRead, permission.read);
  }
  std::vector<Permission> permissions;
  permissions.reserve(found.size());
  for (auto& [key, permission] : found) permissions.push_back(std::move(permission));
  return permissions;
}

std::vector<TopicPermission> topic_permissions_in(std::span<const Grant> grants) {
  std::map<std::array<std::string_view, 3>, TopicPermission> found;
  for (const Grant& grant : grants) {
    if (!is_topic_permission(grant)) continue;
    const TopicPermission blank{grant.user, grant.space, grant.kind.substr(kRoutingKeysOf.size())};
    TopicPermission& permission = found.try_emplace({grant.user, grant.space, grant.kind}, blank).first->second;
    show(grant, kWrite, permission.write);
    show(grant, kRead, permission.read);
  }
  std::vector<TopicPermission> permissions;
  permissions.reserve(found.size());
  for (auto& [key, permission] : found) permissions.push_back(std::move(permission));
  return permissions;
}

}  // namespace braid::rabbitmq
