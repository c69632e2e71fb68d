#pragma once
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "access/rule.h"

namespace braid::access {

struct NameHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view name) const { return std::hash<std::string_view>()(name); }
};

template <typename T>
using ByName = std::unordered_map<std::string, T, NameHash, std::equal_to<>>;

// The actions that some of a changing set of rules have.
class ActionCounts {
 public:
  void count(Actions actions, std::int32_t step);
  Actions present() const { return present_; }

 private:
  std::array<std::int32_t, 5> counts_{};
  Actions present_ = 0;
};

// The rules of one user, scope and kind, in the order of their anchors.
struct KindRules {
  struct Order {
    using is_transparent = void;
    bool operator()(const Rule& a, const Rule& b) const;
    bool operator()(std::string_view name, const Rule& rule) const { return name < rule.anchor(); }
    bool operator()(const Rule& rule, std::string_view name) const { return rule.anchor() < name; }
  };

  // Visits the rules whose anchor starts `name`, and skips the runs of others between them.
  template <typename Visit>
  void each_candidate(std::string_view name, Visit visit) const {
    for (auto at = rules.upper_bound(name); at != rules.begin();) {
      const std::string_view anchor = (--at)->anchor();
      if (name.starts_with(anchor)) {
        visit(*at);
      } else {
        name = {name.begin(), std::ranges::mismatch(name, anchor).in1};
        at = rules.upper_bound(name);
      }
    }
  }

  std::set<Rule, Order> rules;
  ActionCounts allowed;
  ActionCounts denied;
};

// Those of one user in one scope: a namespace, a tenant, or all.
struct ScopeRules {
  std::map<std::string, KindRules, std::less<>> kinds;
  std::size_t size = 0;
};

// By scope: "TENANT/NAME", "TENANT/" or "". So a scope is a prefix of each namespace in it.
using UserRules = std::map<std::string, ScopeRules, std::less<>>;

std::string_view scope_of(std::string_view space);
inline std::string_view tenant_of(std::string_view space) { return space.substr(0, space.find('/')); }

struct GrantCount {
  void add(const Grant& grant, std::int64_t step) {
    all += step;
    if (needs_regex(grant)) regexes += step;
  }

  std::int64_t all = 0;
  std::int64_t regexes = 0;
};

// One shard's copy of the grants.
class GrantIndex {
 public:
  void add(Grant grant);
  void remove(Grant grant);

  bool contains(const Grant& grant) const;
  // Null if the user has none.
  const UserRules* rules_of(std::string_view user) const;
  const UserRules* rules_of_everyone() const { return everyone_; }

  std::size_t size() const { return size_; }
  GrantCount count_in_tenant(std::string_view tenant) const;
  std::size_t size_of(std::string_view user, std::string_view space) const;

  void each(const std::function<void(const Grant&)>& visit) const;
  void each_of(std::string_view user, const std::function<void(const Grant&)>& visit) const;

 private:
  const ScopeRules* find(std::string_view user, std::string_view space) const;

  ByName<UserRules> users_;
  const UserRules* everyone_ = nullptr;
  ByName<GrantCount> tenants_;
  std::size_t size_ = 0;
};

}  // namespace braid::access
