#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "braid/pattern.h"
#include "braid/users.h"

namespace braid::access {

// Whether some subject matches both filters.
bool filters_overlap(std::string_view a, std::string_view b);
// Whether `outer` matches every subject that `inner` does.
bool filter_covers(std::string_view outer, std::string_view inner);

// Whether matching it runs a regular expression.
bool needs_regex(const Grant& grant);

// A grant, ready to be matched on one shard.
class Rule {
 public:
  explicit Rule(Grant grant);

  const Grant& grant() const { return grant_; }
  // What it allows or denies, with what those actions bring.
  Actions actions() const { return actions_; }
  // Every name that it matches starts with this.
  std::string_view anchor() const { return std::string_view(grant_.pattern).substr(0, anchor_size_); }
  bool matches_all() const { return matches_all_; }

  // A placeholder that cannot be filled safely never allows, and denies all that it might have stood for.
  bool matches(const Identity& identity, std::string_view name) const;
  // Of a rule for subjects. Nothing if it does not apply to this identity.
  std::optional<std::string> filter_for(const Identity& identity) const;

 private:
  bool glob_matches(const Identity& identity, std::string_view name) const;
  bool regex_matches(std::string_view name) const;

  Grant grant_;
  std::size_t anchor_size_ = 0;
  Actions actions_ = 0;
  bool matches_all_ = false;
  bool has_placeholders_ = false;
  mutable std::optional<Pattern> regex_;  // Compiled at its first use.
};

}  // namespace braid::access
