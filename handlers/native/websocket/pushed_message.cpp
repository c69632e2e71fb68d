#include "native/websocket/pushed_message.h"

#include "braid/schema_bridge.h"
#include "braid/text.h"
#include "native/fields.h"
#include "native/websocket/iso_time.h"

namespace braid::native::websocket {
namespace {

constexpr std::string_view kOrderingKeyHeader = "pulsar-ordering-key";
constexpr std::string_view kOpaqueHeader = "braid-opaque";

bool is_pulsars(const Entry& entry) {
  return entry.batch.format == Format::pulsar || entry.batch.format == Format::pulsar_chunks;
}

void add_property(TextMap& properties, std::string_view name, std::string value) {
  std::string spelt = is_utf8(name) ? std::string(name) : to_base64(name);
  if (!is_utf8(value)) {
    spelt += "-base64";
    value = to_base64(value);
  }
  properties[std::move(spelt)] = std::move(value);
}

Message content_of(const Record& record, bool from_pulsar) {
  Message content{.payload = record.value.value_or(""), .event_time = record.timestamp};
  for (const Header& header : record.headers) {
    if (from_pulsar && header.name == kOrderingKeyHeader) {
      content.ordering_key = header.value;
    } else {
      add_property(content.properties, header.name, header_text(header));
    }
  }
  for (const auto& [name, value] :
       {std::pair{"content-type", record.content_type}, std::pair{"correlation-id", record.correlation_id},
        std::pair{"reply-to", record.reply_to}}) {
    if (value) add_property(content.properties, name, std::string(*value));
  }
  if (record.key) {
    content.key_is_base64 = !is_utf8(*record.key);
    content.key = content.key_is_base64 ? to_base64(*record.key) : std::string(*record.key);
  }
  return content;
}

// A Record does not say whether its time is an event time, nor how its key was spelt.
void refine(PushedMessage& pushed, const Entry& entry, bool is_batch) {
  using F = MetadataField;
  Message& content = pushed.content;
  if (content.event_time == pushed.publish_time) content.event_time = 0;
  if (entry.batch.format != Format::pulsar || is_batch) return;
  const Fields metadata(pulsar_metadata_of(entry.batch.body.view()));
  content.event_time = static_cast<Timestamp>(metadata.number(F::kEventTime, 0));
  if (content.key && !content.key_is_base64 && metadata.flag(F::kKeyIsBase64, false)) {
    content.key = to_base64(*content.key);
    content.key_is_base64 = true;
  }
}

}  // namespace

Result<OpenedEntry> OpenedEntry::open(const Schemas& schemas, const Delivery& delivery) {
  const EntryPtr& entry = delivery.entry;
  Result<RecordsPtr> records = decode(entry);
  if (!records) return records.error();
  OpenedEntry opened;
  opened.entry_ = entry;
  opened.outline_ = pulsar_outline_of(*entry);
  if (entry->batch.format == Format::pulsar_chunks) opened.outline_.is_batch = false;
  opened.records_ = std::move(*records);
  if (is_pulsars(*entry)) return opened;
  for (const EntryPtr& part : recast_for_pulsar(schemas, *delivery.topic, entry)) {
    records = decode(part);
    if (!records) return records.error();
    opened.recast_.push_back(std::move(*records));
  }
  return opened;
}

std::size_t OpenedEntry::schema_prefix_bytes(const Record& record) const {
  for (const RecordsPtr& part : recast_) {
    const Record* bare = part->at(record.offset);
    if (bare != nullptr) return record.value.value_or("").size() - bare->value.value_or("").size();
  }
  return 0;
}

std::optional<PushedMessage> OpenedEntry::message_at(const Delivery& delivery, Offset offset) const {
  const Record* found = records_->at(offset);
  if (found == nullptr) return std::nullopt;
  const Record& record = *found;
  const Entry& entry = *entry_;
  const bool from_pulsar = is_pulsars(entry);
  PushedMessage pushed{
      .topic = delivery.topic,
      .partition = delivery.partition,
      .offset = record.offset,
      .id = id_of_entry(*delivery.topic, delivery.partition, entry.id),
      .publish_time = outline_.publish_time,
      .redeliveries = delivery.redeliveries,
      .content = content_of(record, from_pulsar),
      .schema_prefix_bytes = schema_prefix_bytes(record),
      .viewed = records_,
  };
  if (outline_.is_batch) {
    pushed.id.batch_index = static_cast<std::int32_t>(record.offset - entry.first_offset);
    pushed.id.batch_size = static_cast<std::int32_t>(entry.batch.count);
  }
  if (!from_pulsar) return pushed;
  pushed.encrypted = !record.value && pushed.content.properties.contains(kOpaqueHeader);
  refine(pushed, entry, outline_.is_batch);
  return pushed;
}

std::string PushedMessage::to_json() const {
  std::string json = concat(R"({"messageId":")", encode(id), R"(","properties":{)");
  for (const auto& [name, value] : content.properties) add_member(json, name, value);
  json += '}';
  add_member(json, "publishTime", format_time(publish_time));
  json += concat(R"(,"redeliveryCount":)", redeliveries);
  if (content.event_time > 0) add_member(json, "eventTime", format_time(content.event_time));
  if (content.key) add_member(json, "key", *content.key);

  const std::string payload = to_base64(content.payload.substr(schema_prefix_bytes));
  constexpr std::string_view kBefore = R"(,"payload":")";
  constexpr std::string_view kAfter = R"("})";
  json.reserve(json.size() + kBefore.size() + payload.size() + kAfter.size());
  json.append(kBefore).append(payload).append(kAfter);
  return json;
}

}  // namespace braid::native::websocket
