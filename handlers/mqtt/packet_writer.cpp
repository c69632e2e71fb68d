#include "mqtt/packet_writer.h"

#include <algorithm>

namespace braid::mqtt {
namespace {

constexpr std::size_t kExpiryBytes = 5;
constexpr std::size_t kAliasBytes = 3;

// The return code of a CONNACK before MQTT 5, or 0 if there is none.
char older_code(Reason reason) {
  switch (reason) {
    case Reason::unsupported_version:
      return 1;
    case Reason::bad_client_id:
      return 2;
    case Reason::unavailable:
    case Reason::quota_exceeded:
      return 3;
    case Reason::not_authorized:
      return 5;
    default:
      return 0;
  }
}

std::size_t with_length(std::size_t property_bytes) { return variable_integer_size(property_bytes) + property_bytes; }

std::size_t property_bytes(const Message& message) {
  return message.properties.size() + (message.expires_at != 0 ? kExpiryBytes : 0);
}

unsigned flags_of(PacketType type) { return type == PacketType::pubrel ? kQos1Flag : 0; }

std::string id_bytes(PacketId id) { return {static_cast<char>(id >> 8), static_cast<char>(id)}; }

}  // namespace

bool PacketWriter::fits_connack(std::string_view properties) const {
  return fits_body(2 + with_length(properties.size()));
}

void PacketWriter::accept(std::string& out, bool session_present, std::string_view properties) {
  const bool modern = version_ == Version::v5;
  begin(out, PacketType::connack, 0, 2 + (modern ? with_length(properties.size()) : 0));
  out.append({static_cast<char>(session_present && version_ != Version::v3_1), 0});
  if (modern) ByteWriter(out).sized(properties);
}

void PacketWriter::refuse(std::string& out, Reason reason, std::string_view explanation) {
  // CONNACK has no such codes.
  if (reason == Reason::taken_over || reason == Reason::shutting_down || reason == Reason::administrative_action) {
    reason = Reason::unavailable;
  }
  if (version_ == Version::v5) {
    write_explained(out, PacketType::connack, std::string{0, static_cast<char>(reason)}, explanation);
  } else if (const char code = older_code(reason); code != 0) {
    begin(out, PacketType::connack, 0, 2);
    out.append({0, code});
  }
}

void PacketWriter::disconnect(std::string& out, Reason reason, std::string_view explanation) {
  if (version_ != Version::v5) return;
  write_explained(out, PacketType::disconnect, std::string{static_cast<char>(reason)}, explanation);
}

bool PacketWriter::auth(std::string& out, Reason reason, std::string_view properties) {
  const std::size_t size = 1 + with_length(properties.size());
  if (!fits_body(size)) return false;
  begin(out, PacketType::auth, 0, size);
  out.push_back(static_cast<char>(reason));
  ByteWriter(out).sized(properties);
  return true;
}

std::size_t PacketWriter::publish_size(const Message& message, std::size_t property_bytes) const {
  return 2 + message.topic.size() + (message.qos != Qos::at_most_once ? 2 : 0) +
         (version_ == Version::v5 ? with_length(property_bytes) : 0) + message.payload.size();
}

bool PacketWriter::fits(const Message& message) const {
  return fits_body(publish_size(message, property_bytes(message)));
}

void PacketWriter::publish_head(std::string& out, const Message& message) {
  std::string_view topic = message.topic;
  std::size_t properties = property_bytes(message);
  std::uint16_t alias = 0;
  if (limits_.topic_aliases > 0 && !message.duplicate && fits_body(publish_size(message, properties + kAliasBytes))) {
    alias = alias_for(topic);
    if (alias != 0) properties += kAliasBytes;
  }
  const unsigned flags = static_cast<unsigned>(message.qos) << 1 | (message.retain ? kRetainFlag : 0U) |
                         (message.duplicate ? kDuplicateFlag : 0U);
  begin(out, PacketType::publish, flags, publish_size(message, properties) - (message.topic.size() - topic.size()));
  ++counters_->publishes_sent;
  counters_->payload_sent += std::ssize(message.payload);

  ByteWriter writer(out);
  write_field(writer, topic);
  if (message.qos != Qos::at_most_once) writer.write<PacketId>(message.id);
  if (version_ != Version::v5) return;
  writer.varint(properties);
  if (properties == 0) return;
  PropertyWriter extra(out);
  if (message.expires_at != 0) {
    extra.number<Seconds>(Property::message_expiry, seconds_until(message.expires_at, loop_.now()));
  }
  if (alias != 0) extra.number<std::uint16_t>(Property::topic_alias, alias);
  writer.bytes(message.properties);
}

// The first topics get the aliases, and keep them. Empties `topic` if the client knows its alias.
std::uint16_t PacketWriter::alias_for(std::string_view& topic) {
  if (const auto known = aliases_.find(topic); known != aliases_.end()) {
    topic = {};
    return known->second;
  }
  if (aliases_.size() == limits_.topic_aliases) return 0;
  const auto alias = static_cast<std::uint16_t>(aliases_.size() + 1);
  aliases_.emplace(topic, alias);
  return alias;
}

void PacketWriter::acknowledge(std::string& out, const Acknowledgement& packet, std::string_view explanation) {
  if (packet.reason != Reason::success && version_ == Version::v5) {
    return write_explained(out, packet.type, id_bytes(packet.id) + static_cast<char>(packet.reason),
                           limits_.problem_information ? explanation : "");
  }
  begin(out, packet.type, flags_of(packet.type), 2);
  out.push_back(static_cast<char>(packet.id >> 8));
  out.push_back(static_cast<char>(packet.id));
}

void PacketWriter::answer_filters(std::string& out, PacketType type, PacketId id, std::span<const Reason> outcomes,
                                  std::string_view explanation) {
  const bool modern = version_ == Version::v5;
  if (!modern && type == PacketType::unsuback) return acknowledge(out, {type, id});
  std::string codes;
  for (const Reason outcome : outcomes) {
    codes.push_back(static_cast<char>(modern ? outcome : std::min(outcome, Reason::unspecified)));
  }
  if (modern) return write_explained(out, type, id_bytes(id), limits_.problem_information ? explanation : "", codes);
  begin(out, type, 0, 2 + codes.size());
  out += id_bytes(id) + codes;
}

void PacketWriter::pingresp(std::string& out) { begin(out, PacketType::pingresp, 0, 0); }

void PacketWriter::begin(std::string& out, PacketType type, unsigned flags, std::size_t body_size) {
  const std::size_t start = out.size();
  out.push_back(static_cast<char>(static_cast<unsigned>(type) << 4 | flags));
  ByteWriter(out).varint(body_size);
  if (counters_ == nullptr) return;
  ++counters_->packets_sent;
  counters_->bytes_sent += static_cast<std::int64_t>(out.size() - start + body_size);
}

// A packet that is too large even without its explanation is left out, as the specification says.
void PacketWriter::write_explained(std::string& out, PacketType type, std::string_view head,
                                   std::string_view explanation, std::string_view tail) {
  std::string properties;
  if (!explanation.empty() && is_harmless_text(explanation)) {
    PropertyWriter(properties).field(Property::reason_string, explanation);
  }
  const auto size = [&] { return head.size() + with_length(properties.size()) + tail.size(); };
  if (!fits_body(size())) properties.clear();
  if (!fits_body(size())) return;
  begin(out, type, flags_of(type), size());
  ByteWriter writer(out);
  writer.bytes(head);
  writer.sized(properties);
  writer.bytes(tail);
}

}  // namespace braid::mqtt
