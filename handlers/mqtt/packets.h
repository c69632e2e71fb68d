#pragma once
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/access.h"
#include "braid/record.h"
#include "mqtt/properties.h"
#include "mqtt/reason.h"

// The packets that clients send. Every parser throws a Violation at a bad one.
namespace braid::mqtt {

enum class Version : std::uint8_t { v3_1 = 3, v3_1_1 = 4, v5 = 5 };

enum class PacketType : std::uint8_t {
  connect = 1,
  connack,
  publish,
  puback,
  pubrec,
  pubrel,
  pubcomp,
  subscribe,
  suback,
  unsubscribe,
  unsuback,
  pingreq,
  pingresp,
  disconnect,
  auth,
};

using PacketId = std::uint16_t;
using Qos = Assurance;  // The same three levels, with the same numbers.
using Seconds = std::uint32_t;

inline constexpr std::size_t kPacketIds = 65'535;
inline constexpr std::size_t kMaxBodyBytes = kMaxVariableInteger;
inline constexpr std::uint32_t kMaxPacketBytes = kMaxBodyBytes + 5;
// Of every packet but CONNECT and PUBLISH.
inline constexpr std::size_t kMaxControlBytes = std::size_t{1} << 20;
inline constexpr Seconds kForever = std::numeric_limits<Seconds>::max();

// In the fixed header.
inline constexpr std::uint8_t kRetainFlag = 0x01;
inline constexpr std::uint8_t kQos1Flag = 0x02;
inline constexpr std::uint8_t kDuplicateFlag = 0x08;

struct FixedHeader {
  PacketType type{};
  std::uint8_t flags = 0;
  std::size_t size = 0;  // Of this header; 0 while it is incomplete.
  std::size_t body_size = 0;
};

struct Will {
  std::string topic;
  std::string payload;
  std::string properties;  // As they came.
  Qos qos = Qos::at_most_once;
  bool retain = false;
  Seconds delay = 0;
};

// What a client can take.
struct ClientLimits {
  std::uint32_t max_packet_size = kMaxPacketBytes;
  std::uint16_t receive_maximum = kPacketIds;
  std::uint16_t topic_aliases = 0;
  bool problem_information = true;
};

struct Connect {
  bool clean_start = true;     // Discard any earlier session.
  Seconds session_expiry = 0;  // How long the session outlives this connection.
  std::uint16_t keep_alive_seconds = 0;
  std::string client_id;
  std::optional<Will> will;
  Credentials credentials;
  ClientLimits limits;
  std::optional<std::string> authentication_method;
  std::optional<std::string> authentication_data;
};

struct Publish {
  std::string_view topic;  // Empty if an alias stands for it.
  std::string_view payload;
  const Properties* properties = nullptr;  // Null if it has none.
  PacketId id = 0;
  Qos qos = Qos::at_most_once;
  bool retain = false;
};

// PUBACK, PUBREC, PUBREL or PUBCOMP.
struct Acknowledgement {
  PacketType type{};
  PacketId id = 0;
  Reason reason = Reason::success;
};

// The options of one subscription.
struct Grant {
  Qos qos = Qos::at_most_once;
  bool no_local = false;
  bool retain_as_published = false;
  bool positions = false;        // Every message says where it is stored.
  std::uint32_t identifier = 0;  // 0 for none.
};

enum class RetainHandling : std::uint8_t { always, if_new, never };

// A SUBSCRIBE or an UNSUBSCRIBE.
struct FilterRequest {
  struct Item {
    std::string filter;
    Grant grant;
    RetainHandling retained = RetainHandling::always;
  };

  bool subscribe = true;
  PacketId id = 0;
  std::vector<Item> items;
  std::vector<std::pair<std::string, std::string>> user_properties;
};

struct Disconnect {
  Reason reason = Reason::success;
  std::optional<Seconds> session_expiry;
};

// It views the packet.
struct Auth {
  Reason reason = Reason::success;
  std::optional<std::string_view> method;
  std::optional<std::string_view> data;
};

// Refuses a type, flags or length that no client may send, without waiting for the body.
FixedHeader parse_fixed_header(std::string_view bytes, Version version);
// These two take the body of a CONNECT.
Version parse_version(std::string_view body);
Connect parse_connect(std::string_view body);
// The result may point to `properties`.
Publish parse_publish(std::uint8_t flags, std::string_view body, Version version, Properties& properties);
Acknowledgement parse_acknowledgement(PacketType type, std::string_view body);
FilterRequest parse_filter_request(PacketType type, std::string_view body, Version version);
Disconnect parse_disconnect(std::string_view body);
Auth parse_auth(std::string_view body);

inline bool is_shared_filter(std::string_view filter) { return filter.starts_with("$share/"); }
// Only the broker publishes there.
inline bool is_system_name(std::string_view name) { return name.starts_with("$SYS/"); }

}  // namespace braid::mqtt
