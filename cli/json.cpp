#include "json.h"

#include <nlohmann/json.hpp>

namespace braid::cli {
namespace {

using Node = nlohmann::ordered_json;

const Node& node(const std::shared_ptr<const void>& value) {
  static const Node null;
  return value ? *static_cast<const Node*>(value.get()) : null;
}

}  // namespace

template <typename Value>
Json Json::holding(Value&& value) {
  Json json;
  json.value_ = std::make_shared<const Node>(std::forward<Value>(value));
  return json;
}

Json::Json(bool value) : Json(holding(value)) {}
Json::Json(std::int64_t value) : Json(holding(value)) {}
Json::Json(const std::string& value) : Json(holding(value)) {}

Json Json::object(const Members& members) {
  Node made = Node::object();
  for (const auto& [key, value] : members) made[key] = node(value.value_);
  return holding(std::move(made));
}

Json Json::array(const std::vector<Json>& items) {
  Node made = Node::array();
  for (const Json& item : items) made.push_back(node(item.value_));
  return holding(std::move(made));
}

std::optional<Json> Json::parse(std::string_view text) {
  // Writing a value recurses.
  constexpr int kDeepest = 64;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (in_string) {
      if (text[i] == '\\') ++i;
    } else if (text[i] == ']' || text[i] == '}') {
      --depth;
    } else if ((text[i] == '[' || text[i] == '{') && ++depth > kDeepest) {
      return std::nullopt;
    }
  }
  Node parsed = Node::parse(text, nullptr, false);
  if (parsed.is_discarded()) return std::nullopt;
  return holding(std::move(parsed));
}

bool Json::is_null() const { return node(value_).is_null(); }
bool Json::is_object() const { return node(value_).is_object(); }
bool Json::is_text() const { return node(value_).is_string(); }
bool Json::is_array() const { return node(value_).is_array(); }

Json Json::operator[](std::string_view key) const {
  Json member;
  const auto found = node(value_).find(std::string(key));
  if (found != node(value_).end()) member.value_ = {value_, &*found};
  return member;
}

Json::Members Json::members() const {
  Members members;
  if (!is_object()) return members;
  for (const auto& [key, value] : node(value_).get_ref<const Node::object_t&>()) {
    members.emplace_back(key, Json()).second.value_ = {value_, &value};
  }
  return members;
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (!node(value_).is_array()) return items;
  for (const Node& item : node(value_)) items.emplace_back().value_ = {value_, &item};
  return items;
}

std::vector<std::string> Json::texts() const {
  std::vector<std::string> texts;
  for (const Json& item : items()) texts.push_back(item.text());
  return texts;
}

bool Json::flag() const { return node(value_).is_boolean() && node(value_).get<bool>(); }
std::int64_t Json::number() const { return node(value_).is_number_integer() ? node(value_).get<std::int64_t>() : 0; }
double Json::real() const { return node(value_).is_number() ? node(value_).get<double>() : 0; }

std::string Json::text() const {
  if (is_null()) return {};
  return is_text() ? node(value_).get<std::string>() : dump();
}

std::string Json::dump(Layout layout) const {
  return node(value_).dump(layout == Layout::indented ? 2 : -1, ' ', true, Node::error_handler_t::replace);
}

}  // namespace braid::cli
