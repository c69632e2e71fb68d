#include "access/rule.h"

#include <algorithm>

#include "access/sdk/vocabulary.h"
#include "braid/subject.h"

namespace braid::access {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

std::string_view first_level(std::string_view filter) { return filter.substr(0, filter.find('/')); }

bool hides_dollar(std::string_view filter, std::string_view other) {
  return other.starts_with('$') && (filter.starts_with('+') || filter.starts_with('#'));
}

// In one pass, so that what is put in is not read again. Nothing if a value is missing or has a forbidden byte.
std::optional<std::string> expand(std::string_view text, const Identity& identity, std::string_view forbidden) {
  std::string expanded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at] == '%' && at + 1 < text.size() ? text[at + 1] : '\0';
    if (next == 'u' || next == 'c') {
      const std::string& value = next == 'u' ? identity.user : identity.client_id;
      if (value.empty() || value.find_first_of(forbidden) != kNone) return std::nullopt;
      if (next == 'u' && value == kAnonymousUser) return std::nullopt;
      expanded += value;
    } else {
      expanded += text[at];
    }
    if (next == 'u' || next == 'c' || next == '%') ++at;
  }
  return expanded;
}

std::size_t anchor_size_of(const Grant& grant) {
  if (is_nameless(grant.kind) || grant.match == Match::regex) return 0;
  if (grant.match == Match::exact || grant.match == Match::prefix) return grant.pattern.size();
  const std::size_t special = grant.pattern.find_first_of(grant.match == Match::glob ? "*%" : "+#%");
  if (special == kNone) return grant.pattern.size();
  // "a/#" matches "a" too.
  return grant.match == Match::filter && special > 0 ? special - 1 : special;
}

bool covers_every_name(const Grant& grant) {
  const std::string& pattern = grant.pattern;
  return is_nameless(grant.kind) || (grant.match == Match::glob && pattern == "*") ||
         (grant.match == Match::regex && (pattern == ".*" || pattern == "^.*" || pattern == "^.*$"));
}

Actions with_implied(const Grant& grant) {
  if (grant.denies) return (grant.actions & kDescribe) != 0 ? kAllActions : grant.actions;
  return grant.actions | kDescribe | ((grant.actions & kAdmin) != 0 ? kCreate : 0);
}

}  // namespace

bool filters_overlap(std::string_view a, std::string_view b) {
  if (hides_dollar(a, b) || hides_dollar(b, a)) return false;
  while (a != "#" && b != "#") {
    const std::string_view a_level = first_level(a);
    const std::string_view b_level = first_level(b);
    if (a_level != b_level && a_level != "+" && b_level != "+") return false;
    a.remove_prefix(a_level.size());
    b.remove_prefix(b_level.size());
    if (a.empty() || b.empty()) return a == b || a == "/#" || b == "/#";
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return true;
}

bool filter_covers(std::string_view outer, std::string_view inner) {
  if (hides_dollar(outer, inner)) return false;
  while (outer != "#") {
    const std::string_view outer_level = first_level(outer);
    const std::string_view inner_level = first_level(inner);
    if (inner_level == "#" || (outer_level != "+" && outer_level != inner_level)) return false;
    outer.remove_prefix(outer_level.size());
    inner.remove_prefix(inner_level.size());
    if (outer.empty() || inner.empty()) return outer == inner || outer == "/#";
    outer.remove_prefix(1);
    inner.remove_prefix(1);
  }
  return true;
}

bool needs_regex(const Grant& grant) { return grant.match == Match::regex && !covers_every_name(grant); }

Rule::Rule(Grant grant)
    : grant_(std::move(grant)), anchor_size_(anchor_size_of(grant_)), actions_(with_implied(grant_)) {
  const std::string& pattern = grant_.pattern;
  matches_all_ = covers_every_name(grant_);
  has_placeholders_ = (grant_.match == Match::glob || grant_.match == Match::filter) && pattern.find('%') != kNone;
}

bool Rule::matches(const Identity& identity, std::string_view name) const {
  if (matches_all_) return true;
  switch (grant_.match) {
    case Match::exact:
      return name == grant_.pattern;
    case Match::prefix:
      return name.starts_with(grant_.pattern);
    case Match::glob:
      return glob_matches(identity, name);
    case Match::regex:
      return regex_matches(name);
    case Match::filter:
      break;
  }
  if (!has_placeholders_) return filter_matches(grant_.pattern, name);
  const std::optional<std::string> filter = filter_for(identity);
  return filter && filter_matches(*filter, name);
}

std::optional<std::string> Rule::filter_for(const Identity& identity) const {
  const std::string& pattern = grant_.pattern;
  if (!has_placeholders_) return pattern;
  std::optional<std::string> filter = expand(pattern, identity, {"+#/\0", 4});
  // No client id leads into the broker's own subjects.
  if (filter && (!filter->starts_with('$') || pattern.starts_with('$') || grant_.denies)) return filter;
  if (!grant_.denies) return std::nullopt;
  const std::size_t slash = pattern.rfind('/', pattern.find('%'));
  return slash == kNone ? "#" : pattern.substr(0, slash) + "/#";
}

bool Rule::glob_matches(const Identity& identity, std::string_view name) const {
  if (!name.starts_with(anchor())) return false;
  std::string_view rest = grant_.pattern;
  for (bool first = true;; first = false) {
    const std::size_t star = rest.find('*');
    std::string_view piece = rest.substr(0, star);
    std::optional<std::string> expanded;
    if (has_placeholders_) {
      expanded = expand(piece, identity, {});
      if (!expanded) return grant_.denies;
      piece = *expanded;
    }
    if (star == kNone) return first ? name == piece : name.ends_with(piece);
    const std::size_t found = name.find(piece);
    if (found == kNone || (first && found != 0)) return false;
    name.remove_prefix(found + piece.size());
    rest.remove_prefix(star + 1);
  }
}

bool Rule::regex_matches(std::string_view name) const {
  if (!regex_) {
    Result<Pattern> compiled = Pattern::compile(found_anywhere(grant_.pattern));
    if (!compiled) return grant_.denies;
    regex_ = std::move(*compiled);
  }
  return regex_->matches_whole(name);
}

}  // namespace braid::access
