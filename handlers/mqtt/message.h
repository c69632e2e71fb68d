#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "braid/entry.h"
#include "mqtt/packets.h"

// Publishes to records and back.
namespace braid::mqtt {

inline constexpr std::string_view kOffsetProperty = "braid-offset";

// A PUBLISH on its way to a client, in a form that suits every version. It owns nothing.
struct Message {
  std::string_view topic;
  std::string_view payload;
  std::string_view properties;  // All but the expiry and the alias, which depend on when it is sent.
  Timestamp expires_at = 0;
  PacketId id = 0;
  Qos qos = Qos::at_most_once;
  bool retain = false;
  bool duplicate = false;
};

// What is stored for a publish. It views what `publish` does, and `origin_data`. With a `publisher`,
// No Local can recognise it.
Record to_record(const Publish& publish, Timestamp now, std::string_view publisher, std::string& origin_data);

// Whether another protocol wrote it.
bool is_foreign(const Entry& entry);
// The client id that to_record() was given, for a record that is not foreign.
std::string_view publisher_of(const Record& record);
// The end of the interval that its publisher gave, for a record that is not foreign.
Timestamp stated_expiry(const Record& record);
inline bool has_expired(const Record& record, Timestamp now) {
  return record.expires_at != 0 && record.expires_at <= now;
}
// Rounded up, so that a message that has not waited keeps its interval.
Seconds seconds_until(Timestamp deadline, Timestamp now);
// Other protocols allow names that would make a client drop the connection, or would pass for the broker's own.
bool is_deliverable(std::string_view foreign_subject);

// These two append to Message::properties. With a `partition`, they say where the record is stored.
void write_own_properties(std::string& out, const Record& record, std::optional<PartitionIndex> partition);
void write_foreign_properties(std::string& out, const Record& record, PartitionIndex partition);

// The stored form of a message that its session keeps. The flight has its packet id and QoS.
std::string encode_copy(const Message& message);
Message view_copy(std::string_view bytes);

}  // namespace braid::mqtt
