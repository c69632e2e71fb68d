#include "native/websocket/json.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "braid/text.h"

namespace braid::native::websocket {
namespace {

constexpr std::string_view kProperties = "properties";
constexpr std::string_view kClusters = "replicationClusters";
constexpr std::array<std::string_view, 9> kFields{
    "payload", "context", "key", "eventTime", "deliverAt", "deliverAfterMs", "type", "messageId", "permitMessages"};

// Builds no tree, so that a message costs little more than its text.
class Collector final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Result<ClientMessage> finish() {
    if (!fault_.empty()) return Error{Errc::invalid_argument, std::move(fault_)};
    return std::move(message_);
  }

  bool null() override { return depth_ == 1 ? count() : admit(Shape::null); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const std::string& text) override { return scalar(text); }
  bool string(std::string& value) override { return scalar(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return enter(Shape::object); }
  bool start_array(std::size_t /*size*/) override { return enter(Shape::list); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    (depth_ == 1 ? member_ : inner_member_) = std::move(name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const nlohmann::json::exception&) override {
    return fail(concat("the message is not JSON, at byte ", position));
  }

 private:
  enum class Shape : std::uint8_t { null, scalar, object, list };

  bool is_field() const { return std::ranges::find(kFields, member_) != kFields.end(); }

  bool fail(std::string fault) {
    fault_ = std::move(fault);
    return false;
  }

  bool count() {
    return ++values_ <= kMaxJsonValues || fail(concat("the message has over ", kMaxJsonValues, " JSON values"));
  }

  bool admit(Shape shape) {
    if (!count()) return false;
    if (depth_ == 0) return shape == Shape::object || fail("the message is not a JSON object");
    if (member_ == kProperties) {
      return shape == (depth_ == 1 ? Shape::object : Shape::scalar) || fail("properties must be an object of texts");
    }
    if (member_ == kClusters) {
      return shape == (depth_ == 1 ? Shape::list : Shape::scalar) ||
             fail(concat(kClusters, " must be a list of texts"));
    }
    return shape == Shape::scalar || !is_field() || fail(concat(member_, " must be a text or a number"));
  }

  bool scalar(std::string text) {
    if (!admit(Shape::scalar)) return false;
    if (member_ == kProperties) {
      message_.properties[inner_member_] = std::move(text);
    } else if (member_ == kClusters) {
      message_.replication_clusters.push_back(std::move(text));
    } else if (is_field()) {
      message_.fields[member_] = std::move(text);
    }
    return true;
  }

  bool enter(Shape shape) {
    if (!admit(shape)) return false;
    return ++depth_ <= kMaxJsonDepth || fail(concat("the message nests deeper than ", kMaxJsonDepth));
  }

  bool leave() {
    --depth_;
    return true;
  }

  ClientMessage message_;
  std::string member_;
  std::string inner_member_;
  std::size_t depth_ = 0;
  std::size_t values_ = 0;
  std::string fault_;
};

void add_string(std::string& json, std::string_view text) {
  const bool valid = is_utf8(text);
  json += '"';
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20) {
      json.append("\\u00").append(to_hex({&c, 1}));
      continue;
    }
    if (c == '"' || c == '\\') json += '\\';
    json += valid || byte < 0x80 ? c : '?';
  }
  json += '"';
}

}  // namespace

std::optional<std::string_view> ClientMessage::field(std::string_view name) const {
  const auto found = fields.find(name);
  if (found == fields.end()) return std::nullopt;
  return found->second;
}

Result<ClientMessage> parse_client_message(std::string_view json) {
  Collector collector;
  nlohmann::json::sax_parse(json, &collector);
  return collector.finish();
}

void add_member(std::string& json, std::string_view name, std::string_view value) {
  if (json.back() != '{') json += ',';
  add_string(json, name);
  json += ':';
  add_string(json, value);
}

}  // namespace braid::native::websocket
