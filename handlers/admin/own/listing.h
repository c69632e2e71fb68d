#pragma once
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/call.h"

// What the routes that list things have in common.
namespace braid::admin::own {

inline constexpr std::int64_t kMaxNumber = std::numeric_limits<std::int64_t>::max();

// The one in ?namespace, or all that the user may describe.
std::vector<std::string> namespaces_asked(const Call& call);
// Those that the user may describe.
std::vector<TopicPtr> topics_in(const Call& call, const std::vector<std::string>& spaces, bool with_private);
// Orders topics by namespace and name.
std::string key_of(const TopicName& name);
// Begins a key that puts the largest number first.
std::string descending(std::int64_t number);

// What ?search asks for.
class Search {
 public:
  explicit Search(const Call& call);
  bool finds(std::initializer_list<std::string_view> names) const;

 private:
  std::string wanted_;
};

// ?limit.
std::size_t page_size(const Call& call);

// The rows that ?after and ?limit ask for, in the order of their keys.
class Page {
 public:
  Page(const Call& call, const std::vector<std::string>& keys);

  // Their places in `keys`.
  const std::vector<std::size_t>& rows() const { return rows_; }
  Json json(std::string_view name, const Json& list) const;

 private:
  std::vector<std::size_t> rows_;
  std::size_t total_ = 0;
  std::optional<std::string> next_;
};

// Which of `choices` `given` is. Any other fails, with `what` as its name.
std::size_t choice_of(std::string_view what, std::string_view given, std::initializer_list<std::string_view> choices);
std::string percent_encoded(std::string_view text);
// These two give nothing for a value that says nothing.
inline Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json unless_zero(std::int64_t number) { return number == 0 ? Json() : Json(number); }

// A completion that answers 409, with `advice`, for what is in use.
Done<> then_unless_busy(Call& call, std::string_view advice, Task next);

}  // namespace braid::admin::own
