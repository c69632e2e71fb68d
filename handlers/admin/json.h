#pragma once
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace braid::admin {

// A value to send, already spelt out. Bytes that are not UTF-8 become U+FFFD.
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  // Nothing: an object leaves such a member out, as Pulsar does with nulls.
  Json() = default;
  template <std::integral Number>
  Json(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      text_ = number ? "true" : "false";
    } else {
      text_ = std::to_string(number);
    }
  }
  Json(double number);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename T>
  Json(const std::vector<T>& values) : text_("[]") {
    for (const T& value : values) push(value);
  }
  template <typename T>
  Json(const std::map<std::string, T>& members) : text_("{}") {
    for (const auto& [name, value] : members) add(name, value);
  }

  static Json object(std::initializer_list<Member> members = {});
  static Json list() { return std::vector<Json>(); }

  // To an object.
  Json& add(std::string_view name, const Json& value);
  // To a list.
  Json& push(const Json& value);

  const std::string& text() const { return text_; }
  // The same with every other character escaped, for a header.
  std::string ascii() const;

 private:
  void append(std::string_view part);

  std::string text_;
};

// A value in a request's body. Asking for a type that it does not have throws a Failure that names it.
class JsonInput {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{4} << 20;

  // An empty body is null.
  static JsonInput parse(std::string_view body, std::size_t max_bytes = kMaxBytes);

  bool is_null() const;
  bool is_object() const;
  bool is_text() const;
  // Of an object's members, the null ones included. None if this is null.
  std::vector<std::string> names() const;
  // Throws for a member of any other name, so that a misspelt one is not passed over.
  const JsonInput& only(std::initializer_list<std::string_view> known) const;
  // Of a list.
  std::vector<JsonInput> items() const;
  // Nothing if the member is missing or null, or if this is null.
  std::optional<JsonInput> find(const std::string& name) const;
  JsonInput at(const std::string& name) const;
  // False if the member is missing.
  bool flag(const std::string& name) const;

  bool boolean() const;
  std::int64_t integer(std::int64_t min, std::int64_t max) const;
  std::string text() const;
  std::vector<std::string> texts() const;
  std::map<std::string, std::string> text_map() const;

 private:
  JsonInput(std::shared_ptr<const nlohmann::json> value, std::string name)
      : value_(std::move(value)), name_(std::move(name)) {}

  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string name_;
};

}  // namespace braid::admin
