#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "braid/client.h"
#include "braid/formats.h"
#include "braid/pulsar_format.h"
#include "native/websocket/message.h"
#include "native/websocket/message_id.h"

namespace braid::native::websocket {

// A stored record of any protocol, as a Pulsar consumer sees it.
struct PushedMessage {
  TopicPtr topic;
  PartitionIndex partition = 0;
  Offset offset = 0;
  MessageId id;
  Timestamp publish_time = 0;
  std::uint32_t redeliveries = 0;
  bool encrypted = false;
  Message content;
  std::size_t schema_prefix_bytes = 0;  // Of the payload. The client is not sent them.
  RecordsPtr viewed;                    // Keeps the content alive.

  PartitionId source() const { return {topic->id, partition}; }
  std::string to_json() const;
};

// What the messages of one entry have in common.
class OpenedEntry {
 public:
  static Result<OpenedEntry> open(const Schemas& schemas, const Delivery& delivery);

  const EntryPtr& entry() const { return entry_; }
  // `delivery` is of this entry. Nothing if the offset holds no record.
  std::optional<PushedMessage> message_at(const Delivery& delivery, Offset offset) const;

 private:
  std::size_t schema_prefix_bytes(const Record& record) const;

  EntryPtr entry_;
  PulsarOutline outline_;
  RecordsPtr records_;
  std::vector<RecordsPtr> recast_;  // The same without Confluent's prefixes, in parts.
};

}  // namespace braid::native::websocket
