#pragma once
#include <cstdint>
#include <stdexcept>
#include <string>

#include "braid/result.h"
#include "braid/text.h"

namespace braid::mqtt {

// The reason codes of MQTT 5 that the broker sends or acts on. In a SUBACK, 0 to 2 are the granted QoS.
enum class Reason : std::uint8_t {
  success = 0x00,
  no_subscription = 0x11,
  continue_authentication = 0x18,
  reauthenticate = 0x19,
  unspecified = 0x80,
  malformed = 0x81,
  protocol_error = 0x82,
  implementation_specific = 0x83,
  unsupported_version = 0x84,
  bad_client_id = 0x85,
  not_authorized = 0x87,
  unavailable = 0x88,
  shutting_down = 0x8b,
  bad_authentication_method = 0x8c,
  keep_alive_timeout = 0x8d,
  taken_over = 0x8e,
  bad_filter = 0x8f,
  bad_topic = 0x90,
  unknown_packet_id = 0x92,
  receive_maximum_exceeded = 0x93,
  bad_topic_alias = 0x94,
  packet_too_large = 0x95,
  quota_exceeded = 0x97,
  administrative_action = 0x98,
  sharing_unsupported = 0x9e,
};

inline bool is_failure(Reason reason) { return reason >= Reason::unspecified; }

// A code that PUBACK, PUBREC, SUBACK and DISCONNECT all have.
inline Reason reason_for(const Error& error) {
  switch (error.code) {
    case Errc::denied:
      return Reason::not_authorized;
    case Errc::limit_reached:
    case Errc::over_quota:
      return Reason::quota_exceeded;
    case Errc::too_large:
    case Errc::invalid_argument:
    case Errc::out_of_range:
    case Errc::unsupported:
      return Reason::implementation_specific;
    default:
      return Reason::unspecified;
  }
}

// Thrown while a packet is read, and ends the connection. It says what the client did wrong.
class Violation final : public std::runtime_error {
 public:
  Violation(Reason reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}
  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void violate(Reason reason, const Parts&... parts) {
  throw Violation(reason, concat(parts...));
}

}  // namespace braid::mqtt
