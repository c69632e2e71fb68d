#include "mqtt/message.h"

#include <algorithm>

#include "mqtt/options.h"

namespace braid::mqtt {
namespace {

// origin_data is empty, or this version, a byte that is 0 or one more than the Payload Format
// Indicator, and the publisher's client id if No Local may need it.
constexpr char kOriginVersion = 1;
constexpr std::size_t kOriginHeadBytes = 2;

// What an expiry interval of 0 gets, so that the message still reaches those who are listening.
constexpr Timestamp kShortestLifeMs = 999;

constexpr std::string_view kPartitionProperty = "braid-partition";
constexpr std::string_view kOmittedProperty = "braid-omitted-headers";

bool has_origin_data(const Record& record) {
  return record.origin_data.size() >= kOriginHeadBytes && record.origin_data[0] == kOriginVersion;
}

bool is_position(std::string_view name) { return name == kPartitionProperty || name == kOffsetProperty; }

void write_position(PropertyWriter& writer, PartitionIndex partition, Offset offset) {
  writer.user(kPartitionProperty, std::to_string(partition));
  writer.user(kOffsetProperty, std::to_string(offset));
}

}  // namespace

Record to_record(const Publish& publish, Timestamp now, std::string_view publisher, std::string& origin_data) {
  Record record{.timestamp = now,
                .key = publish.topic,
                .value = publish.payload,
                .subject = publish.topic,
                .assurance = publish.qos,
                .retain = publish.retain};
  char format = 0;
  if (const Properties* properties = publish.properties) {
    record.headers = properties->user;
    record.content_type = properties->content_type;
    record.correlation_id = properties->correlation_data;
    record.reply_to = properties->response_topic;
    if (properties->message_expiry) {
      record.expires_at = now + std::max(Timestamp{*properties->message_expiry} * 1000, kShortestLifeMs);
    }
    if (properties->payload_format) format = static_cast<char>(*properties->payload_format + 1);
  }
  if (format != 0 || !publisher.empty()) {
    origin_data = {kOriginVersion, format};
    record.origin_data = origin_data += publisher;
  }
  return record;
}

bool is_foreign(const Entry& entry) { return entry.origin != kHandlerName; }

std::string_view publisher_of(const Record& record) {
  return has_origin_data(record) ? record.origin_data.substr(kOriginHeadBytes) : std::string_view();
}

Timestamp stated_expiry(const Record& record) {
  return record.expires_at == record.timestamp + kShortestLifeMs ? record.timestamp : record.expires_at;
}

Seconds seconds_until(Timestamp deadline, Timestamp now) {
  if (deadline <= now) return 0;
  return static_cast<Seconds>(std::min<Timestamp>((deadline - now - 1) / 1000 + 1, kForever));
}

bool is_deliverable(std::string_view foreign_subject) {
  return is_topic_name(foreign_subject) && is_harmless_text(foreign_subject) && !is_system_name(foreign_subject);
}

void write_own_properties(std::string& out, const Record& record, std::optional<PartitionIndex> partition) {
  PropertyWriter writer(out);
  if (has_origin_data(record) && record.origin_data[1] != 0) {
    writer.number<std::uint8_t>(Property::payload_format, record.origin_data[1] - 1);
  }
  if (record.content_type) writer.field(Property::content_type, *record.content_type);
  if (record.reply_to) writer.field(Property::response_topic, *record.reply_to);
  if (record.correlation_id) writer.field(Property::correlation_data, *record.correlation_id);
  for (const Header& header : record.headers) {
    if (!partition || !is_position(header.name)) writer.user(header.name, header.value);
  }
  if (partition) write_position(writer, *partition, record.offset);
}

void write_foreign_properties(std::string& out, const Record& record, PartitionIndex partition) {
  PropertyWriter writer(out);
  std::size_t omitted = 0;
  const auto add = [&](std::string_view name, std::string_view value) {
    const bool has_room = out.size() + name.size() + value.size() < kMaxPropertyBytes;
    if (has_room && is_harmless_text(name) && is_harmless_text(value)) {
      writer.user(name, value);
    } else {
      ++omitted;
    }
  };
  if (const auto& type = record.content_type) {
    is_harmless_text(*type) ? writer.field(Property::content_type, *type) : add("content-type", *type);
  }
  if (const auto& topic = record.reply_to) {
    const bool legal = is_topic_name(*topic) && is_harmless_text(*topic);
    legal ? writer.field(Property::response_topic, *topic) : add("reply-to", *topic);
  }
  if (const auto& id = record.correlation_id) {
    id->size() <= kMaxFieldBytes ? writer.field(Property::correlation_data, *id) : add("correlation-id", *id);
  }
  for (const Header& header : record.headers) {
    if (!is_position(header.name)) add(header.name, header_text(header));
  }
  if (omitted != 0) writer.user(kOmittedProperty, std::to_string(omitted));
  write_position(writer, partition, record.offset);
}

std::string encode_copy(const Message& message) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.sized(message.topic);
  writer.sized(message.properties);
  writer.zigzag(message.expires_at);
  writer.write<std::uint8_t>(message.retain ? 1 : 0);
  writer.bytes(message.payload);
  return bytes;
}

Message view_copy(std::string_view bytes) {
  ByteReader reader(bytes);
  Message message{.topic = reader.sized(), .properties = reader.sized(), .expires_at = reader.zigzag()};
  message.retain = reader.read<std::uint8_t>() != 0;
  message.payload = reader.rest();
  return message;
}

}  // namespace braid::mqtt
