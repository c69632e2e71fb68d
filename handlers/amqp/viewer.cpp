#include "amqp/viewer.h"

#include "amqp/message.h"
#include "amqp/wire.h"
#include "braid/formats.h"
#include "braid/operations.h"

namespace braid::amqp {
namespace {

// Reads the wire form back, so that the view cannot differ from a delivery.
void add_properties(RecordView& view, std::string_view bytes) {
  const Properties properties = parse_properties(bytes);
  const auto add = [&view](const char* name, const auto& value) {
    if (value) view.fields.emplace_back(name, concat(*value));
  };
  const auto unless_unset = [](auto value) { return value != decltype(value){} ? std::optional(value) : std::nullopt; };
  add("content type", properties.content_type);
  add("content encoding", unless_unset(properties.content_encoding));
  add("delivery mode", unless_unset(int{properties.delivery_mode}));
  add("priority", unless_unset(int{properties.priority}));
  add("correlation id", properties.correlation_id);
  add("reply to", properties.reply_to);
  add("expiration", properties.expiration);
  add("message id", properties.message_id);
  add("timestamp", properties.timestamp);
  add("type", properties.type);
  add("user id", properties.user_id);
  add("app id", properties.app_id);
  const FieldTable table(properties.table);
  for (const Header& header : table.fields()) {
    view.headers.emplace_back(header.name, is_string(header) ? std::string(header.value) : header_text(header));
  }
}

RecordView view_of(const Vhost& vhost, const Topic& topic, PartitionIndex partition, const EntryPtr& entry,
                   Offset offset) {
  const Queue* queue = vhost.queue(topic.name.local);
  if (queue != nullptr && queue->topic != topic.id) queue = nullptr;
  if (queue == nullptr && !topic.name.private_to.empty()) return {.withheld = "no queue can read this private topic"};
  const Result<RecordsPtr> records = decode(entry);
  if (!records) return {.withheld = records.error().message};
  const Record* record = (*records)->at(offset);
  if (record == nullptr) return {.withheld = "the offset holds no record"};

  Outgoing message(*record, partition, std::string_view(entry->origin) == kHandlerName, topic.name.local);
  if (queue != nullptr && queue->type == QueueType::stream) message.stamp("x-stream-offset", offset);
  RecordView view{
      .fields = {{"exchange", std::string(message.exchange())}, {"routing key", std::string(message.routing_key())}},
      .payload = std::string(record->value.value_or(""))};
  std::string properties;
  message.write_properties(properties, kMessageOverheadBytes);
  add_properties(view, properties);
  return view;
}

}  // namespace

void add_viewer(Broker& broker, Topology& topology) {
  broker.operator_hooks().set_viewer([&topology](const Identity& /*identity*/, const TopicPtr& topic,
                                                 PartitionIndex partition, const EntryPtr& entry,
                                                 Offset offset) -> RecordView {
    try {
      return view_of(topology.vhost(topic->name.space), *topic, partition, entry, offset);
    } catch (const Refusal& refusal) {
      return {.withheld = refusal.what()};
    }
  });
}

}  // namespace braid::amqp
