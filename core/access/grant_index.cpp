#include "access/grant_index.h"

#include <tuple>

namespace braid::access {
namespace {

void each_in(const UserRules& scopes, const std::function<void(const Grant&)>& visit) {
  for (const auto& [scope, in_scope] : scopes) {
    for (const auto& [kind, of_kind] : in_scope.kinds) {
      for (const Rule& rule : of_kind.rules) visit(rule.grant());
    }
  }
}

void count(KindRules& of_kind, const Rule& rule, std::int32_t step) {
  (rule.grant().denies ? of_kind.denied : of_kind.allowed).count(rule.actions(), step);
}

}  // namespace

void ActionCounts::count(Actions actions, std::int32_t step) {
  present_ = 0;
  for (std::size_t bit = 0; bit < counts_.size(); ++bit) {
    if ((actions >> bit & 1U) != 0) counts_[bit] += step;
    if (counts_[bit] > 0) present_ |= static_cast<Actions>(1U << bit);
  }
}

bool KindRules::Order::operator()(const Rule& a, const Rule& b) const {
  if (a.anchor() != b.anchor()) return a.anchor() < b.anchor();
  const auto fields = [](const Grant& grant) {
    return std::tie(grant.pattern, grant.match, grant.denies, grant.actions, grant.origin);
  };
  return fields(a.grant()) < fields(b.grant());
}

std::string_view scope_of(std::string_view space) {
  return space.ends_with('*') ? space.substr(0, space.size() - 1) : space;
}

void GrantIndex::add(Grant grant) {
  UserRules& scopes = users_[grant.user];
  if (grant.user == kEveryUser) everyone_ = &scopes;
  ScopeRules& in_scope = scopes[std::string(scope_of(grant.space))];
  KindRules& of_kind = in_scope.kinds[grant.kind];
  const auto [rule, added] = of_kind.rules.emplace(std::move(grant));
  if (!added) return;
  count(of_kind, *rule, 1);
  ++in_scope.size;
  tenants_[std::string(tenant_of(rule->grant().space))].add(rule->grant(), 1);
  ++size_;
}

void GrantIndex::remove(Grant grant) {
  if (!contains(grant)) return;
  const auto user = users_.find(grant.user);
  const auto scope = user->second.find(scope_of(grant.space));
  const auto kind = scope->second.kinds.find(grant.kind);
  const auto tenant = tenants_.find(tenant_of(grant.space));
  const Rule rule(std::move(grant));
  kind->second.rules.erase(rule);
  count(kind->second, rule, -1);
  --size_;
  tenant->second.add(rule.grant(), -1);
  if (tenant->second.all == 0) tenants_.erase(tenant);
  if (kind->second.rules.empty()) scope->second.kinds.erase(kind);
  if (--scope->second.size == 0) user->second.erase(scope);
  if (!user->second.empty()) return;
  if (everyone_ == &user->second) everyone_ = nullptr;
  users_.erase(user);
}

bool GrantIndex::contains(const Grant& grant) const {
  const ScopeRules* in_scope = find(grant.user, grant.space);
  if (in_scope == nullptr) return false;
  const auto kind = in_scope->kinds.find(grant.kind);
  return kind != in_scope->kinds.end() && kind->second.rules.contains(Rule(grant));
}

const UserRules* GrantIndex::rules_of(std::string_view user) const {
  const auto found = users_.find(user);
  return found == users_.end() ? nullptr : &found->second;
}

const ScopeRules* GrantIndex::find(std::string_view user, std::string_view space) const {
  const UserRules* scopes = rules_of(user);
  if (scopes == nullptr) return nullptr;
  const auto found = scopes->find(scope_of(space));
  return found == scopes->end() ? nullptr : &found->second;
}

GrantCount GrantIndex::count_in_tenant(std::string_view tenant) const {
  const auto found = tenants_.find(tenant);
  return found == tenants_.end() ? GrantCount() : found->second;
}

std::size_t GrantIndex::size_of(std::string_view user, std::string_view space) const {
  const ScopeRules* in_scope = find(user, space);
  return in_scope == nullptr ? 0 : in_scope->size;
}

void GrantIndex::each(const std::function<void(const Grant&)>& visit) const {
  for (const auto& [user, scopes] : users_) each_in(scopes, visit);
}

void GrantIndex::each_of(std::string_view user, const std::function<void(const Grant&)>& visit) const {
  if (const UserRules* scopes = rules_of(user)) each_in(*scopes, visit);
}

}  // namespace braid::access
