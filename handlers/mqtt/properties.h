#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/record.h"
#include "mqtt/fields.h"

// The properties of MQTT 5.
namespace braid::mqtt {

// Of one packet.
inline constexpr std::size_t kMaxPropertyBytes = std::size_t{1} << 20;

enum class Property : std::uint8_t {
  payload_format = 0x01,
  message_expiry = 0x02,
  content_type = 0x03,
  response_topic = 0x08,
  correlation_data = 0x09,
  subscription_id = 0x0b,
  session_expiry = 0x11,
  assigned_client_id = 0x12,
  server_keep_alive = 0x13,
  authentication_method = 0x15,
  authentication_data = 0x16,
  request_problem_information = 0x17,
  will_delay = 0x18,
  request_response_information = 0x19,
  server_reference = 0x1c,
  reason_string = 0x1f,
  receive_maximum = 0x21,
  topic_alias_maximum = 0x22,
  topic_alias = 0x23,
  user = 0x26,
  maximum_packet_size = 0x27,
};

// Where a client may put properties.
enum class Carrier : std::uint8_t { connect, will, publish, acknowledgement, subscribe, unsubscribe, disconnect, auth };

// What a client sent. It views the packet.
struct Properties {
  using Number = std::optional<std::uint32_t>;
  using Text = std::optional<std::string_view>;

  Number payload_format;
  Number message_expiry;
  Number subscription_id;
  Number session_expiry;
  Number request_problem_information;
  Number request_response_information;
  Number will_delay;
  Number receive_maximum;
  Number topic_alias_maximum;
  Number topic_alias;
  Number maximum_packet_size;
  Text content_type;
  Text response_topic;
  Text correlation_data;
  Text authentication_method;
  Text authentication_data;
  Text server_reference;
  Text reason_string;
  std::vector<Header> user;
};

// These two throw a Violation. The first takes a packet's properties from behind their length.
std::string_view read_property_bytes(ByteReader& reader);
// Replaces all that `properties` held.
void parse_properties(std::string_view bytes, Carrier carrier, Properties& properties);

// Appends properties, without the length that leads them.
class PropertyWriter {
 public:
  explicit PropertyWriter(std::string& out) : writer_(out) {}

  template <std::integral Integer>
  void number(Property property, std::type_identity_t<Integer> value) {
    name(property);
    writer_.write<Integer>(value);
  }

  void field(Property property, std::string_view value) {
    name(property);
    write_field(writer_, value);
  }

  void user(std::string_view key, std::string_view value) {
    field(Property::user, key);
    write_field(writer_, value);
  }

  void subscription_id(std::uint32_t id) {
    name(Property::subscription_id);
    writer_.varint(id);
  }

 private:
  void name(Property property) { writer_.write<std::uint8_t>(static_cast<std::uint8_t>(property)); }

  ByteWriter writer_;
};

}  // namespace braid::mqtt
