#pragma once
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "access/grant_index.h"

namespace braid::access {

struct Say {
  Actions allowed = 0;
  Actions denied = 0;

  Actions left() const { return allowed & static_cast<Actions>(~denied); }
  bool permits(Actions any_of) const { return (left() & any_of) != 0; }
  Say operator|(const Say& other) const {
    return {static_cast<Actions>(allowed | other.allowed), static_cast<Actions>(denied | other.denied)};
  }
};

// The grants that bear on one identity in one namespace: its own and everyone's, of that namespace, its tenant and all.
// It lasts for one question.
class Ruling {
 public:
  Ruling(const GrantIndex& index, const Identity& identity, std::string_view space);

  const Identity& identity() const { return identity_; }

  // Of the grants that have no kind.
  const Say& on_all() const { return on_all_; }
  // Of the grants of that kind which match the name.
  Say on(std::string_view kind, std::string_view name) const;
  // Of all grants of that kind, whatever they match.
  Say on_some(std::string_view kind) const;
  // What is allowed on every name of that kind.
  Actions on_every(std::string_view kind) const;
  // What is allowed on at least some messages; and describe, for any grant that allows.
  Actions on_anything() const;

  template <typename Test>
  bool any_rule(std::string_view kind, Test test) const {
    bool found = false;
    each_of(kind, [&](const KindRules& of_kind) { found = found || std::ranges::any_of(of_kind.rules, test); });
    return found;
  }

 private:
  template <typename Visit>
  void each_of(std::string_view kind, Visit visit) const {
    for (const ScopeRules* scope : std::span(scopes_).first(size_)) {
      if (const auto found = scope->kinds.find(kind); found != scope->kinds.end()) visit(found->second);
    }
  }

  const Identity& identity_;
  std::array<const ScopeRules*, 6> scopes_{};
  std::size_t size_ = 0;
  Say on_all_;
};

// Whether it has a grant that opens something.
bool allows_something(const ScopeRules& scope);

}  // namespace braid::access
