#include "mqtt/properties.h"

#include <algorithm>
#include <array>
#include <utility>

#include "mqtt/reason.h"

namespace braid::mqtt {
namespace {

enum class Type : std::uint8_t { flag, two_bytes, four_bytes, variable, text, binary };

struct Rule {
  Property property;
  const char* name;
  Type type;
  unsigned carriers;
  Properties::Number Properties::*number = nullptr;
  Properties::Text Properties::*text = nullptr;
  bool positive = false;
};

constexpr unsigned bit(Carrier carrier) { return 1U << static_cast<unsigned>(carrier); }

constexpr unsigned kConnect = bit(Carrier::connect);
constexpr unsigned kDisconnect = bit(Carrier::disconnect);
constexpr unsigned kAuth = bit(Carrier::auth);
constexpr unsigned kMessage = bit(Carrier::will) | bit(Carrier::publish);

constexpr std::array kCarrierNames{"CONNECT",   "the will",    "PUBLISH",    "an acknowledgement",
                                   "SUBSCRIBE", "UNSUBSCRIBE", "DISCONNECT", "AUTH"};

// All but User Property, which goes anywhere and may repeat.
constexpr std::array<Rule, 18> kRules{{
    {Property::payload_format, "Payload Format Indicator", Type::flag, kMessage, &Properties::payload_format},
    {Property::message_expiry, "Message Expiry Interval", Type::four_bytes, kMessage, &Properties::message_expiry},
    {Property::topic_alias, "Topic Alias", Type::two_bytes, bit(Carrier::publish), &Properties::topic_alias},
    {Property::content_type, "Content Type", Type::text, kMessage, nullptr, &Properties::content_type},
    {Property::response_topic, "Response Topic", Type::text, kMessage, nullptr, &Properties::response_topic},
    {Property::correlation_data, "Correlation Data", Type::binary, kMessage, nullptr, &Properties::correlation_data},
    {Property::subscription_id, "Subscription Identifier", Type::variable,
     bit(Carrier::subscribe) | bit(Carrier::publish), &Properties::subscription_id, nullptr, true},
    {Property::session_expiry, "Session Expiry Interval", Type::four_bytes, kConnect | kDisconnect,
     &Properties::session_expiry},
    {Property::authentication_method, "Authentication Method", Type::text, kConnect | kAuth, nullptr,
     &Properties::authentication_method},
    {Property::authentication_data, "Authentication Data", Type::binary, kConnect | kAuth, nullptr,
     &Properties::authentication_data},
    {Property::request_problem_information, "Request Problem Information", Type::flag, kConnect,
     &Properties::request_problem_information},
    {Property::request_response_information, "Request Response Information", Type::flag, kConnect,
     &Properties::request_response_information},
    {Property::will_delay, "Will Delay Interval", Type::four_bytes, bit(Carrier::will), &Properties::will_delay},
    {Property::server_reference, "Server Reference", Type::text, kDisconnect, nullptr, &Properties::server_reference},
    {Property::reason_string, "Reason String", Type::text, bit(Carrier::acknowledgement) | kDisconnect | kAuth, nullptr,
     &Properties::reason_string},
    {Property::receive_maximum, "Receive Maximum", Type::two_bytes, kConnect, &Properties::receive_maximum, nullptr,
     true},
    {Property::topic_alias_maximum, "Topic Alias Maximum", Type::two_bytes, kConnect, &Properties::topic_alias_maximum},
    {Property::maximum_packet_size, "Maximum Packet Size", Type::four_bytes, kConnect, &Properties::maximum_packet_size,
     nullptr, true},
}};

std::uint32_t read_number(ByteReader& reader, Type type) {
  if (type == Type::flag) return reader.read<std::uint8_t>();
  if (type == Type::two_bytes) return reader.read<std::uint16_t>();
  return type == Type::four_bytes ? reader.read<std::uint32_t>() : read_variable_integer(reader);
}

void read_property(ByteReader& reader, const Rule& rule, const char* carrier, Properties& properties) {
  if (rule.text != nullptr ? (properties.*rule.text).has_value() : (properties.*rule.number).has_value()) {
    violate(Reason::protocol_error, carrier, " has ", rule.name, " twice");
  }
  if (rule.text != nullptr) {
    const std::string_view text = (properties.*rule.text).emplace(read_field(reader));
    if (rule.type == Type::text && !is_text(text)) {
      violate(Reason::malformed, "the ", rule.name, " of ", carrier, " must be UTF-8 without U+0000");
    }
    return;
  }
  const std::uint32_t value = (properties.*rule.number).emplace(read_number(reader, rule.type));
  if (reader.ok() && ((rule.type == Type::flag && value > 1) || (rule.positive && value == 0))) {
    violate(Reason::protocol_error, "the ", rule.name, " of ", carrier, " cannot be ", value);
  }
}

}  // namespace

std::string_view read_property_bytes(ByteReader& reader) {
  const std::string_view bytes = reader.bytes(read_variable_integer(reader));
  if (!reader.ok()) violate(Reason::malformed, "a packet ends before its properties do, or their length is invalid");
  if (bytes.size() > kMaxPropertyBytes) {
    violate(Reason::packet_too_large, "a packet has ", bytes.size(), " bytes of properties, and the limit is ",
            kMaxPropertyBytes);
  }
  return bytes;
}

void parse_properties(std::string_view bytes, Carrier carrier, Properties& properties) {
  properties = {.user = std::move(properties.user)};
  properties.user.clear();
  const char* name = kCarrierNames.at(static_cast<std::size_t>(carrier));
  ByteReader reader(bytes);
  while (!reader.empty()) {
    const auto property = static_cast<Property>(reader.read<std::uint8_t>());
    if (property == Property::user) {
      const Header pair{read_field(reader), HeaderType::text, read_field(reader)};
      if (!is_text(pair.name) || !is_text(pair.value)) {
        violate(Reason::malformed, "a User Property of ", name, " must be UTF-8 without U+0000");
      }
      properties.user.push_back(pair);
      continue;
    }
    const auto* rule = std::ranges::find(kRules, property, &Rule::property);
    if (rule == kRules.end() || (rule->carriers & bit(carrier)) == 0) {
      violate(Reason::malformed, name, " cannot have the property ", static_cast<int>(property));
    }
    read_property(reader, *rule, name, properties);
  }
  if (!reader.ok()) violate(Reason::malformed, "the properties of ", name, " do not add up to their length");
  if (properties.response_topic && !is_topic_name(*properties.response_topic)) {
    violate(Reason::protocol_error, "the Response Topic ", quote(*properties.response_topic), " is no topic name");
  }
  if (properties.authentication_data && !properties.authentication_method) {
    violate(Reason::protocol_error, name, " has Authentication Data without an Authentication Method");
  }
  if (properties.subscription_id && carrier == Carrier::publish) {
    violate(Reason::protocol_error, "a client's PUBLISH cannot have a Subscription Identifier");
  }
}

}  // namespace braid::mqtt
