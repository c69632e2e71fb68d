#pragma once
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "braid/loop.h"
#include "mqtt/counters.h"
#include "mqtt/message.h"

namespace braid::mqtt {

// Writes and counts the packets for one client, in its version and within its limits. Older
// versions get no properties, and the nearest that they have to a reason code. An explanation
// becomes a Reason String where the client allows one and it fits.
class PacketWriter {
 public:
  explicit PacketWriter(const Loop& loop) : loop_(loop) {}

  Version version() const { return version_; }
  const ClientLimits& limits() const { return limits_; }
  void set_version(Version version) { version_ = version; }
  void set_limits(const ClientLimits& limits) { limits_ = limits; }
  void count_in(Counters& counters) { counters_ = &counters; }

  bool fits_connack(std::string_view properties) const;
  void accept(std::string& out, bool session_present, std::string_view properties);
  // These two write nothing where the version has no way to say it.
  void refuse(std::string& out, Reason reason, std::string_view explanation);
  void disconnect(std::string& out, Reason reason, std::string_view explanation);

  // False, with nothing written, if it is too large for the client.
  bool auth(std::string& out, Reason reason, std::string_view properties);

  bool fits(const Message& message) const;
  // All of a PUBLISH that fits but its payload, which the caller sends next. Unless they are
  // duplicates, these must reach the client in the order of the calls, as they may define aliases.
  void publish_head(std::string& out, const Message& message);

  void acknowledge(std::string& out, const Acknowledgement& packet, std::string_view explanation = {});
  // SUBACK or UNSUBACK.
  void answer_filters(std::string& out, PacketType type, PacketId id, std::span<const Reason> outcomes,
                      std::string_view explanation);
  void pingresp(std::string& out);

 private:
  bool fits_body(std::size_t size) const { return 1 + variable_integer_size(size) + size <= limits_.max_packet_size; }
  std::size_t publish_size(const Message& message, std::size_t property_bytes) const;
  std::uint16_t alias_for(std::string_view& topic);
  void begin(std::string& out, PacketType type, unsigned flags, std::size_t body_size);
  void write_explained(std::string& out, PacketType type, std::string_view head, std::string_view explanation,
                       std::string_view tail = {});

  const Loop& loop_;
  Counters* counters_ = nullptr;  // Unknown until the client's namespace is.
  Version version_ = Version::v3_1_1;
  ClientLimits limits_;
  std::map<std::string, std::uint16_t, std::less<>> aliases_;
};

}  // namespace braid::mqtt
