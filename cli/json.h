#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace braid::cli {

// An immutable JSON value, which keeps the library's slow header out of the commands. What is absent or of another
// type reads as null, empty or 0, so an answer with fewer fields than expected still prints.
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool value);
  Json(std::int64_t value);
  Json(const std::string& value);
  Json(const char* value) : Json(std::string(value)) {}

  static Json object(const Members& members);
  static Json array(const std::vector<Json>& items);
  static std::optional<Json> parse(std::string_view text);

  bool is_null() const;
  bool is_object() const;
  bool is_text() const;
  bool is_array() const;

  Json operator[](std::string_view key) const;
  Members members() const;
  std::vector<Json> items() const;
  std::vector<std::string> texts() const;
  bool flag() const;
  std::int64_t number() const;
  double real() const;
  // A string as it is, nothing for null, and anything else as JSON.
  std::string text() const;

  enum class Layout : std::uint8_t { line, indented };
  // In ASCII, so that no text in it can steer a terminal.
  std::string dump(Layout layout = Layout::line) const;

 private:
  template <typename Value>
  static Json holding(Value&& value);

  std::shared_ptr<const void> value_;  // It may point into a larger document, which it then keeps alive.
};

}  // namespace braid::cli
