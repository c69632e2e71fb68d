#include "native/viewer.h"

#include "braid/operations.h"
#include "braid/pulsar_names.h"
#include "braid/text.h"
#include "native/fields.h"
#include "native/websocket/iso_time.h"
#include "native/websocket/pushed_message.h"

namespace braid::native {
namespace {

using websocket::format_time;

RecordView view_of(const websocket::PushedMessage& message, const Entry& entry) {
  const websocket::MessageId& id = message.id;
  const websocket::Message& content = message.content;
  RecordView view{.headers = {content.properties.begin(), content.properties.end()},
                  .payload = std::string(content.payload.substr(message.schema_prefix_bytes))};
  const auto add = [&view](const char* name, std::string_view value) { view.fields.emplace_back(name, value); };
  add("topic", pulsar_name(message.topic->name, id.partition < 0 ? std::nullopt : std::optional(message.partition)));
  add("message id", concat(id.entry.ledger, ':', id.entry.entry, ':', id.partition,
                           id.batch_index < 0 ? "" : concat(':', id.batch_index)));
  add("index", concat(message.offset));
  if (entry.batch.format == Format::pulsar) {
    const Fields metadata(pulsar_metadata_of(entry.batch.body.view()));
    add("producer name", metadata.text_or_empty(websocket::MetadataField::kProducer));
  }
  add("publish time", format_time(message.publish_time));
  if (content.event_time > 0) add("event time", format_time(content.event_time));
  if (content.key) add(content.key_is_base64 ? "key (base64)" : "key", *content.key);
  if (content.ordering_key) add("ordering key", *content.ordering_key);
  if (message.encrypted) {
    add("encrypted", "true");
    view.headers.clear();
    view.payload.reset();
  }
  return view;
}

}  // namespace

void add_viewer(Broker& broker) {
  broker.operator_hooks().set_viewer([&broker](const Identity& identity, const TopicPtr& topic,
                                               PartitionIndex partition, const EntryPtr& entry,
                                               Offset offset) -> RecordView {
    const std::string& owner = topic->name.private_to;
    if (!owner.empty() && owner != kNonPersistentOwner) return {.withheld = concat("the topic is private to ", owner)};
    const Delivery delivery{topic, partition, entry};
    const auto opened = websocket::OpenedEntry::open(broker.connect(identity, nullptr)->schemas(), delivery);
    if (!opened) return {.withheld = opened.error().message};
    const std::optional<websocket::PushedMessage> message = opened->message_at(delivery, offset);
    return message ? view_of(*message, *entry) : RecordView{.withheld = "the offset holds no record"};
  });
}

}  // namespace braid::native
