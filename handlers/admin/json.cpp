#include "admin/json.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "admin/failure.h"

namespace braid::admin {
namespace {

using Value = nlohmann::json;

constexpr int kMaxDepth = 32;
constexpr std::size_t kMaxValues = 2'100'000;

// The parser's own way to do this takes quadratic time.
void check_shape(std::string_view body) {
  int depth = 0;
  std::size_t values = 0;
  bool in_text = false;
  for (std::size_t at = 0; at < body.size(); ++at) {
    const char next = body[at];
    if (next == '\\') ++at;
    if (next == '"') in_text = !in_text;
    if (in_text) continue;
    if (next == ',' && ++values > kMaxValues)
      fail(HttpStatus::bad_request, "the body has over ", kMaxValues, " values");
    if (next == ']' || next == '}') --depth;
    if ((next == '[' || next == '{') && ++depth > kMaxDepth) {
      fail(HttpStatus::bad_request, "the body nests deeper than ", kMaxDepth, " levels");
    }
  }
}

}  // namespace

Json::Json(double number) : text_(Value(number).dump()) {}

Json::Json(std::string_view text) : text_(Value(text).dump(-1, ' ', false, Value::error_handler_t::replace)) {}

Json Json::object(std::initializer_list<Member> members) {
  Json made;
  made.text_ = "{}";
  for (const auto& [name, value] : members) made.add(name, value);
  return made;
}

Json& Json::add(std::string_view name, const Json& value) {
  if (!value.text_.empty()) append(concat(Json(name).text_, ':', value.text_));
  return *this;
}

Json& Json::push(const Json& value) {
  append(value.text_.empty() ? std::string_view("null") : value.text_);
  return *this;
}

void Json::append(std::string_view part) {
  const char closing = text_.back();
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_ += part;
  text_ += closing;
}

std::string Json::ascii() const { return Value::parse(text_).dump(-1, ' ', true); }

JsonInput JsonInput::parse(std::string_view body, std::size_t max_bytes) {
  if (body.size() > max_bytes) fail(HttpStatus::bad_request, "the body is over ", max_bytes, " bytes");
  check_shape(body);
  try {
    return {std::make_shared<const Value>(body.empty() ? Value() : Value::parse(body)), "the body"};
  } catch (const Value::exception& error) {
    // What the parser adds about the text that it last read could be a password.
    const std::string_view what = error.what();
    fail(HttpStatus::bad_request, "the body is not JSON in UTF-8: ", quote(what.substr(0, what.find("; last read"))));
  }
}

void JsonInput::expect(bool holds, std::string_view kind) const {
  if (!holds) fail(HttpStatus::bad_request, name_, " must be ", kind);
}

bool JsonInput::is_null() const { return value_->is_null(); }

bool JsonInput::is_object() const { return value_->is_object(); }

bool JsonInput::is_text() const { return value_->is_string(); }

std::vector<std::string> JsonInput::names() const {
  expect(is_object() || is_null(), "an object");
  std::vector<std::string> all;
  for (auto member = value_->begin(); member != value_->end(); ++member) all.push_back(member.key());
  return all;
}

const JsonInput& JsonInput::only(std::initializer_list<std::string_view> known) const {
  for (const std::string& name : names()) {
    if (std::ranges::find(known, name) != known.end()) continue;
    std::string choices;
    for (const std::string_view choice : known) choices += concat(choices.empty() ? "" : ", ", choice);
    fail(HttpStatus::bad_request, name_, " has the unknown member ", quote(name), "; it takes ", choices);
  }
  return *this;
}

std::vector<JsonInput> JsonInput::items() const {
  expect(value_->is_array(), "a list");
  std::vector<JsonInput> all;
  for (const Value& item : *value_) all.push_back({{value_, &item}, concat("item ", all.size() + 1, " of ", name_)});
  return all;
}

bool JsonInput::flag(const std::string& name) const {
  const std::optional<JsonInput> found = find(name);
  return found && found->boolean();
}

std::optional<JsonInput> JsonInput::find(const std::string& name) const {
  expect(is_object() || is_null(), "an object");
  const auto found = value_->find(name);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return JsonInput({value_, &*found}, quote(name));
}

JsonInput JsonInput::at(const std::string& name) const {
  std::optional<JsonInput> found = find(name);
  if (!found) fail(HttpStatus::bad_request, name_, " lacks ", quote(name));
  return std::move(*found);
}

bool JsonInput::boolean() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::int64_t JsonInput::integer(std::int64_t min, std::int64_t max) const {
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  const bool fits =
      value_->is_number_unsigned() ? value_->get<std::uint64_t>() <= kLargest : value_->is_number_integer();
  expect(fits, "a whole number of 64 bits");
  const auto number = value_->get<std::int64_t>();
  if (number < min || number > max) fail(HttpStatus::precondition_failed, name_, " must be from ", min, " to ", max);
  return number;
}

std::string JsonInput::text() const {
  expect(value_->is_string(), "text");
  return value_->get<std::string>();
}

std::vector<std::string> JsonInput::texts() const {
  expect(value_->is_array() && std::all_of(value_->begin(), value_->end(), std::mem_fn(&Value::is_string)),
         "a list of texts");
  return value_->get<std::vector<std::string>>();
}

std::map<std::string, std::string> JsonInput::text_map() const {
  if (is_null()) return {};
  expect(is_object() && std::all_of(value_->begin(), value_->end(), std::mem_fn(&Value::is_string)),
         "an object whose values are text");
  return value_->get<std::map<std::string, std::string>>();
}

}  // namespace braid::admin
