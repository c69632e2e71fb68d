#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/bytes.h"
#include "braid/consumer.h"
#include "braid/topic.h"

// What clients declare, and its stored form. Decoding throws std::runtime_error on an unknown version.
namespace braid::amqp {

inline constexpr std::string_view kQueueSubscription = "amqp-queue";

// Stored on disk: never renumber.
enum class ExchangeType : std::uint8_t { direct, fanout, topic, headers, consistent_hash, delayed };
enum class QueueType : std::uint8_t { classic, quorum, stream };
// What a consistent-hash exchange goes by.
enum class Hashed : std::uint8_t { routing_key, header, correlation_id, message_id, timestamp };

enum class QueueOverflow : std::uint8_t { drop_head, reject_publish, reject_publish_dlx };

std::string_view name_of(ExchangeType type);
std::string_view name_of(QueueType type);

struct Exchange {
  std::string name;
  std::int64_t id = 0;  // Tells it from earlier ones of its name. 0 for those that every vhost has.
  ExchangeType type = ExchangeType::direct;
  bool durable = true;
  bool auto_delete = false;
  bool internal = false;
  std::optional<std::string> alternate;
  ExchangeType routes_as = type;  // Differs only for a delayed exchange.
  std::string arguments;          // From FieldTable::sorted().
  Hashed hashed = Hashed::routing_key;
  std::string hashed_header;

  mutable std::uint64_t last_search = 0;
  // What the policies of that version give it.
  mutable std::uint64_t policies_seen = 0;
  mutable std::optional<std::string> policy_alternate;

  bool predefined() const { return id == 0; }
};

// What is in force for a queue. Only what its type acts on is set.
struct QueueSettings {
  std::optional<Duration> message_ttl;
  std::optional<Duration> expires;
  std::optional<Duration> consumer_timeout;
  std::optional<Duration> max_age;
  std::optional<std::int64_t> max_length;
  std::optional<std::int64_t> max_length_bytes;
  std::optional<std::int64_t> delivery_limit;
  std::optional<std::int64_t> segment_bytes;
  QueueOverflow overflow = QueueOverflow::drop_head;
  std::optional<std::string> dead_letter_exchange;
  std::optional<std::string> dead_letter_routing_key;
  bool at_least_once = false;  // A dead letter waits until its targets exist and have room.
  std::uint8_t max_priority = 0;
  bool single_active_consumer = false;
};

// What the policies give a queue or an exchange. A name is empty if none matches.
struct AppliedPolicy {
  std::string name;
  std::string operator_name;
  std::string definition;  // The keys of both, merged.

  bool operator==(const AppliedPolicy&) const = default;
};

struct Queue {
  std::string name;
  std::int64_t id = 0;  // Tells it from earlier ones of its name.
  QueueType type = QueueType::classic;
  bool durable = false;
  bool auto_delete = false;
  bool server_named = false;
  std::string owner;  // The mailbox of the connection that it is exclusive to, if any.
  TopicId topic{};
  std::string arguments;   // From FieldTable::sorted().
  std::string user;        // Who declared it.
  bool logged_in = false;  // If not, `user` is only what a client of an open broker called itself.
  AppliedPolicy policy;    // As its Home last put it into force.
  QueueSettings settings;  // Not stored: decoding derives it.
  // Of a stream, by partition: the records below belong to an earlier queue of its name.
  std::vector<Offset> first_offsets;

  mutable std::uint64_t last_search = 0;

  Offset first_offset(PartitionIndex partition) const {
    return partition < first_offsets.size() ? first_offsets[partition] : 0;
  }
  bool exclusive() const { return !owner.empty(); }
  bool survives_restart() const { return durable && !exclusive(); }
  bool is_private() const { return exclusive() || auto_delete || server_named; }
};

inline SubscriptionRef subscription_on(const TopicPtr& topic) {
  return {topic, std::nullopt, std::string(kQueueSubscription)};
}

struct Binding {
  // These five identify it.
  std::string source;
  bool to_exchange = false;
  std::string destination;
  std::string key;
  std::string arguments;  // From FieldTable::sorted().

  ExchangeType source_type = ExchangeType::direct;
  std::string user;        // Who made it, and so with whose rights the bridge serves it.
  bool logged_in = false;  // As in Queue.
};

struct VhostMetadata {
  std::string description;
  std::vector<std::string> tags;
  QueueType default_queue_type = QueueType::classic;
};

std::string encode(const VhostMetadata& metadata);
VhostMetadata decode_metadata(std::string_view bytes);
std::string encode(const Exchange& exchange);
std::string encode(const Queue& queue);
std::string encode(const Binding& binding);
Exchange decode_exchange(std::string_view bytes);
Queue decode_queue(std::string_view bytes);
Binding decode_binding(std::string_view bytes);

// Every value that the handler stores starts with a version.
ByteWriter start_stored(std::string& bytes);
ByteReader open_stored(std::string_view bytes);

}  // namespace braid::amqp
