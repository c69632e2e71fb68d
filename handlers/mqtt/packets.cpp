#include "mqtt/packets.h"

#include <algorithm>
#include <array>
#include <span>

#include "braid/subject.h"

namespace braid::mqtt {
namespace {

constexpr std::size_t kMaxLengthBytes = 4;

constexpr std::uint8_t kConnectReserved = 0x01;
constexpr std::uint8_t kConnectClean = 0x02;
constexpr std::uint8_t kConnectWill = 0x04;
constexpr std::uint8_t kConnectWillQos = 0x18;
constexpr std::uint8_t kConnectWillRetain = 0x20;
constexpr std::uint8_t kConnectPassword = 0x40;
constexpr std::uint8_t kConnectUser = 0x80;

constexpr std::uint8_t kOptionQos = 0x03;
constexpr std::uint8_t kOptionNoLocal = 0x04;
constexpr std::uint8_t kOptionRetainAsPublished = 0x08;
constexpr std::uint8_t kOptionsReserved = 0xc0;

// The reason codes that a client may send.
constexpr auto kPublishAnswers = std::to_array<std::uint8_t>({0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99});
constexpr auto kReleaseAnswers = std::to_array<std::uint8_t>({0x00, 0x92});
constexpr auto kAuthSteps = std::to_array<std::uint8_t>({0x18, 0x19});
constexpr auto kFarewells =
    std::to_array<std::uint8_t>({0x00, 0x04, 0x80, 0x81, 0x82, 0x83, 0x90, 0x93, 0x94, 0x95, 0x96, 0x97, 0x98, 0x99});

struct Shape {
  const char* name = nullptr;  // Null for a type that no client may send.
  std::uint8_t flags = 0;
  std::size_t min_body = 0;
  std::size_t max_body = 0;
  bool has_reason = false;  // MQTT 5 may add a reason code and properties.
};

// By packet type.
constexpr std::array<Shape, 16> kShapes{{
    {},
    {"CONNECT", 0, 0, kMaxBodyBytes},
    {},
    {"PUBLISH", 0, 2, kMaxBodyBytes},
    {"PUBACK", 0, 2, 2, true},
    {"PUBREC", 0, 2, 2, true},
    {"PUBREL", kQos1Flag, 2, 2, true},
    {"PUBCOMP", 0, 2, 2, true},
    {"SUBSCRIBE", kQos1Flag, 2, kMaxControlBytes},
    {},
    {"UNSUBSCRIBE", kQos1Flag, 2, kMaxControlBytes},
    {},
    {"PINGREQ", 0, 0, 0},
    {},
    {"DISCONNECT", 0, 0, 0, true},
    {"AUTH", 0, 0, 0, true},
}};

const char* name_of(PacketType type) { return kShapes[static_cast<std::size_t>(type)].name; }

void check_topic(const char* packet, std::string_view topic) {
  if (is_topic_name(topic)) return;
  Reason reason = Reason::bad_topic;
  if (topic.empty() || topic.find_first_of("+#") != std::string_view::npos) reason = Reason::protocol_error;
  violate(is_text(topic) ? reason : Reason::malformed, packet, " names the topic ", quote(topic),
          ", but a name is UTF-8 of 1 to ", kMaxSubjectLevels, " levels without '+', '#' or U+0000");
}

bool flags_fit(const FixedHeader& header, const Shape& shape, Version version) {
  if (header.type == PacketType::publish || header.flags == shape.flags) return true;
  // MQTT 3.1 marks a repeated PUBREL, SUBSCRIBE or UNSUBSCRIBE as it does a PUBLISH.
  return version == Version::v3_1 && shape.flags == kQos1Flag && header.flags == (kQos1Flag | kDuplicateFlag);
}

void check_length(const FixedHeader& header, const Shape& shape, Version version) {
  const std::size_t max_body = shape.has_reason && version == Version::v5 ? kMaxControlBytes : shape.max_body;
  if (header.body_size < shape.min_body || header.body_size > max_body) {
    violate(header.body_size > kMaxControlBytes ? Reason::packet_too_large : Reason::malformed, shape.name, " has ",
            header.body_size, " bytes, outside its limits of ", shape.min_body, " to ", max_body);
  }
  if (version == Version::v5 && header.size != 1 + variable_integer_size(header.body_size)) {
    violate(Reason::malformed, "the length of ", shape.name, " takes more bytes than it needs");
  }
}

bool connect_flags_fit(std::uint8_t flags, Version version) {
  if ((flags & kConnectReserved) != 0 || (flags & kConnectWillQos) == kConnectWillQos) return false;
  if ((flags & kConnectWill) == 0 && (flags & (kConnectWillQos | kConnectWillRetain)) != 0) return false;
  return version == Version::v5 || (flags & kConnectPassword) == 0 || (flags & kConnectUser) != 0;
}

Properties read_properties(ByteReader& reader, Carrier carrier) {
  Properties properties;
  parse_properties(read_property_bytes(reader), carrier, properties);
  return properties;
}

Version read_version(ByteReader& reader) {
  const std::string_view name = read_field(reader);
  const auto version = static_cast<Version>(reader.read<std::uint8_t>());
  if (!reader.ok() || (name != "MQTT" && name != "MQIsdp")) {
    violate(Reason::malformed, "CONNECT names the protocol ", quote(name), ", not MQTT");
  }
  if (name == "MQTT" ? version != Version::v3_1_1 && version != Version::v5 : version != Version::v3_1) {
    violate(Reason::unsupported_version, "CONNECT asks for protocol level ", static_cast<int>(version),
            "; use MQTT 5.0, 3.1.1 or 3.1");
  }
  return version;
}

void read_connect_properties(ByteReader& reader, Connect& connect) {
  const Properties properties = read_properties(reader, Carrier::connect);
  connect.session_expiry = properties.session_expiry.value_or(0);
  connect.limits = {
      .max_packet_size = std::min(properties.maximum_packet_size.value_or(kMaxPacketBytes), kMaxPacketBytes),
      .receive_maximum = static_cast<std::uint16_t>(properties.receive_maximum.value_or(kPacketIds)),
      .topic_aliases = static_cast<std::uint16_t>(properties.topic_alias_maximum.value_or(0)),
      .problem_information = properties.request_problem_information != 0U,
  };
  if (properties.authentication_method) connect.authentication_method = *properties.authentication_method;
  if (properties.authentication_data) connect.authentication_data = *properties.authentication_data;
}

Will read_connect_will(ByteReader& reader, std::uint8_t flags, Version version) {
  Will will{.qos = static_cast<Qos>((flags & kConnectWillQos) >> 3), .retain = (flags & kConnectWillRetain) != 0};
  if (version == Version::v5) {
    will.properties = read_property_bytes(reader);
    Properties properties;
    parse_properties(will.properties, Carrier::will, properties);
    will.delay = properties.will_delay.value_or(0);
  }
  will.topic = read_field(reader);
  will.payload = read_field(reader);
  return will;
}

FilterRequest::Item subscription(std::string_view filter, std::uint8_t options, Version version) {
  const unsigned qos = version == Version::v5 ? options & kOptionQos : options;
  if (qos > 2) violate(Reason::protocol_error, "SUBSCRIBE asks for QoS ", qos);
  if ((options & kOptionsReserved) != 0) violate(Reason::malformed, "SUBSCRIBE has the reserved options ", options);
  FilterRequest::Item item{.filter = std::string(filter),
                           .grant = {.qos = static_cast<Qos>(qos),
                                     .no_local = (options & kOptionNoLocal) != 0,
                                     .retain_as_published = (options & kOptionRetainAsPublished) != 0},
                           .retained = static_cast<RetainHandling>(options >> 4)};
  if (item.retained > RetainHandling::never) violate(Reason::protocol_error, "SUBSCRIBE asks for Retain Handling 3");
  if (item.grant.no_local && is_shared_filter(filter)) {
    violate(Reason::protocol_error, "SUBSCRIBE asks for No Local on the shared subscription ", quote(filter));
  }
  return item;
}

Carrier carrier_of(PacketType type) {
  if (type == PacketType::auth) return Carrier::auth;
  return type == PacketType::disconnect ? Carrier::disconnect : Carrier::acknowledgement;
}

// The end of a packet, where each of these two may be left out.
Reason read_reason(ByteReader& reader, PacketType type, std::span<const std::uint8_t> allowed, Properties& properties) {
  const std::uint8_t code = reader.empty() ? 0 : reader.read<std::uint8_t>();
  if (!reader.empty()) properties = read_properties(reader, carrier_of(type));
  if (!reader.empty()) violate(Reason::malformed, name_of(type), " goes on after its properties");
  if (std::ranges::find(allowed, code) == allowed.end()) {
    violate(Reason::protocol_error, "a client's ", name_of(type), " cannot have the reason code ", code);
  }
  return static_cast<Reason>(code);
}

}  // namespace

FixedHeader parse_fixed_header(std::string_view bytes, Version version) {
  if (bytes.empty()) return {};
  const auto first = static_cast<std::uint8_t>(bytes[0]);
  FixedHeader header{.type = static_cast<PacketType>(first >> 4), .flags = static_cast<std::uint8_t>(first & 0x0f)};
  const Shape& shape = kShapes[first >> 4];
  if (shape.name == nullptr || (header.type == PacketType::auth && version != Version::v5)) {
    violate(first >> 4 == 0 ? Reason::malformed : Reason::protocol_error, "a client may not send a packet of type ",
            first >> 4);
  }
  if (!flags_fit(header, shape, version)) {
    violate(Reason::malformed, shape.name, " has the reserved flags ", first & 0x0f);
  }

  for (std::size_t i = 1; i < bytes.size(); ++i) {
    const auto byte = static_cast<std::uint8_t>(bytes[i]);
    header.body_size |= static_cast<std::size_t>(byte & 0x7f) << (7 * (i - 1));
    if (byte < 0x80) {
      header.size = i + 1;
      check_length(header, shape, version);
      break;
    }
    if (i == kMaxLengthBytes) violate(Reason::malformed, "the length of ", shape.name, " takes more than four bytes");
  }
  return header;
}

Version parse_version(std::string_view body) {
  ByteReader reader(body);
  return read_version(reader);
}

Connect parse_connect(std::string_view body) {
  ByteReader reader(body);
  const Version version = read_version(reader);
  const auto flags = reader.read<std::uint8_t>();
  if (!connect_flags_fit(flags, version)) violate(Reason::malformed, "CONNECT has the invalid flags ", flags);
  Connect connect{.clean_start = (flags & kConnectClean) != 0};
  connect.session_expiry = connect.clean_start ? 0 : kForever;
  connect.keep_alive_seconds = reader.read<std::uint16_t>();
  if (version == Version::v5) read_connect_properties(reader, connect);
  connect.client_id = read_field(reader);
  if ((flags & kConnectWill) != 0) connect.will = read_connect_will(reader, flags, version);
  // MQTT 3.1 lets the packet end before credentials that its flags announce.
  const auto has = [&](std::uint8_t flag) {
    return (flags & flag) != 0 && (version != Version::v3_1 || !reader.empty());
  };
  if (has(kConnectUser)) connect.credentials.user = read_field(reader);
  if (has(kConnectPassword)) connect.credentials.secret = read_field(reader);

  if (!reader.ok() || !reader.empty()) violate(Reason::malformed, "the fields of CONNECT do not add up to its length");
  if (!is_text(connect.client_id) || !is_text(connect.credentials.user)) {
    violate(Reason::malformed, "the client id and user name of CONNECT must be UTF-8 without U+0000");
  }
  if (connect.will) check_topic("the will", connect.will->topic);
  return connect;
}

Publish parse_publish(std::uint8_t flags, std::string_view body, Version version, Properties& properties) {
  Publish publish{.qos = static_cast<Qos>(flags >> 1 & 3), .retain = (flags & kRetainFlag) != 0};
  if (publish.qos > Qos::exactly_once) violate(Reason::malformed, "PUBLISH has QoS 3");
  const bool has_id = publish.qos != Qos::at_most_once;
  if ((flags & kDuplicateFlag) != 0 && !has_id) violate(Reason::malformed, "PUBLISH has DUP set at QoS 0");

  ByteReader reader(body);
  publish.topic = read_field(reader);
  if (has_id) publish.id = reader.read<PacketId>();
  if (!reader.ok()) violate(Reason::malformed, "PUBLISH ends inside its topic or packet id");
  if (has_id && publish.id == 0) violate(Reason::protocol_error, "PUBLISH has packet id 0");
  if (const std::string_view bytes = version == Version::v5 ? read_property_bytes(reader) : ""; !bytes.empty()) {
    parse_properties(bytes, Carrier::publish, properties);
    publish.properties = &properties;
  }
  publish.payload = reader.rest();
  const bool by_alias = publish.topic.empty() && publish.properties != nullptr && properties.topic_alias;
  if (!by_alias) check_topic("PUBLISH", publish.topic);
  return publish;
}

Acknowledgement parse_acknowledgement(PacketType type, std::string_view body) {
  ByteReader reader(body);
  Acknowledgement packet{type, reader.read<PacketId>()};
  if (packet.id == 0) violate(Reason::protocol_error, name_of(type), " has packet id 0");
  if (reader.empty()) return packet;
  using Codes = std::span<const std::uint8_t>;
  const bool answers_publish = type == PacketType::puback || type == PacketType::pubrec;
  Properties unused;
  packet.reason = read_reason(reader, type, answers_publish ? Codes(kPublishAnswers) : Codes(kReleaseAnswers), unused);
  return packet;
}

FilterRequest parse_filter_request(PacketType type, std::string_view body, Version version) {
  const char* name = name_of(type);
  ByteReader reader(body);
  FilterRequest request{.subscribe = type == PacketType::subscribe, .id = reader.read<PacketId>()};
  if (request.id == 0) violate(Reason::protocol_error, name, " has packet id 0");
  Properties properties;
  if (version == Version::v5) {
    properties = read_properties(reader, request.subscribe ? Carrier::subscribe : Carrier::unsubscribe);
  }
  for (const Header& pair : properties.user) request.user_properties.emplace_back(pair.name, pair.value);
  if (reader.empty()) violate(Reason::protocol_error, name, " has no filter");
  while (!reader.empty()) {
    const std::string_view filter = read_field(reader);
    const std::uint8_t options = request.subscribe ? reader.read<std::uint8_t>() : 0;
    if (!reader.ok()) violate(Reason::malformed, name, " ends inside a filter");
    request.items.push_back(subscription(filter, options, version));
    request.items.back().grant.identifier = properties.subscription_id.value_or(0);
    if (!is_filter(filter) || !is_utf8(filter)) {
      violate(Reason::malformed, name, " has the filter ", quote(filter), ", but a filter is UTF-8 of 1 to ",
              kMaxSubjectLevels, " levels without U+0000, in which '+' is a whole level and '#' the whole last one");
    }
  }
  return request;
}

Disconnect parse_disconnect(std::string_view body) {
  ByteReader reader(body);
  Properties properties;
  const Reason reason = read_reason(reader, PacketType::disconnect, kFarewells, properties);
  return {reason, properties.session_expiry};
}

Auth parse_auth(std::string_view body) {
  ByteReader reader(body);
  Properties properties;
  const Reason reason = read_reason(reader, PacketType::auth, kAuthSteps, properties);
  return {reason, properties.authentication_method, properties.authentication_data};
}

}  // namespace braid::mqtt
