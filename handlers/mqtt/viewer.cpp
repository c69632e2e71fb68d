#include "mqtt/viewer.h"

#include "braid/formats.h"
#include "braid/operations.h"
#include "mqtt/message.h"

namespace braid::mqtt {
namespace {

void add_properties(RecordView& view, std::string_view bytes) {
  Properties properties;
  parse_properties(bytes, Carrier::publish, properties);
  if (properties.payload_format) view.fields.emplace_back("payload format", concat(*properties.payload_format));
  if (properties.content_type) view.fields.emplace_back("content type", *properties.content_type);
  if (properties.response_topic) view.fields.emplace_back("response topic", *properties.response_topic);
  if (properties.correlation_data) view.fields.emplace_back("correlation data", *properties.correlation_data);
  for (const Header& pair : properties.user) view.headers.emplace_back(pair.name, pair.value);
}

RecordView view_of(Broker& broker, const Topic& topic, PartitionIndex partition, const EntryPtr& entry, Offset offset) {
  if (!topic.name.private_to.empty()) return {.withheld = concat("the topic is private to ", topic.name.private_to)};
  const Result<RecordsPtr> records = decode(entry);
  if (!records) return {.withheld = records.error().message};
  const Record* record = (*records)->at(offset);
  if (record == nullptr) return {.withheld = "the offset holds no record"};
  const Timestamp now = broker.loop().now();
  if (has_expired(*record, now)) return {.withheld = "the message has expired"};
  const std::string_view subject = broker.subject_of(topic, *record);
  const bool foreign = is_foreign(*entry);
  if (foreign && !is_deliverable(subject)) return {.withheld = concat(quote(subject), " is no MQTT topic name")};

  RecordView view{.fields = {{"topic", std::string(subject)},
                             {"qos", concat(static_cast<int>(record->assurance))},
                             {"retain", record->retain ? "true" : "false"}},
                  .payload = std::string(record->value.value_or(""))};
  if (const Timestamp deadline = foreign ? record->expires_at : stated_expiry(*record); deadline != 0) {
    view.fields.emplace_back("message expiry", concat(seconds_until(deadline, now)));
  }
  std::string properties;
  foreign ? write_foreign_properties(properties, *record, partition)
          : write_own_properties(properties, *record, std::nullopt);
  add_properties(view, properties);
  return view;
}

}  // namespace

void add_viewer(Broker& broker) {
  broker.operator_hooks().set_viewer(
      [&broker](const Identity& /*identity*/, const TopicPtr& topic, PartitionIndex partition, const EntryPtr& entry,
                Offset offset) { return view_of(broker, *topic, partition, entry, offset); });
}

}  // namespace braid::mqtt
