#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "braid/consumer.h"
#include "braid/http.h"
#include "native/websocket/message_id.h"

// What the path and query of an upgrade ask for.
namespace braid::native::websocket {

// The most messages that a client may have unanswered, unless it pulls.
inline constexpr std::int64_t kMaxWindow = 1000;

struct ProducerRequest {
  std::string address;  // The client's, for operators.
  TopicName topic;
  std::string name;  // Empty to have one made up.
  std::optional<std::int64_t> initial_sequence;
  bool murmur = false;       // Keys are hashed with MurmurHash3, and not as Java's strings.
  bool round_robin = false;  // Otherwise all messages without a key go to one partition.
};

struct ConsumerRequest {
  TopicName topic;
  std::string subscription;  // As it is stored. Empty for a reader.
  std::string name;
  Sharing sharing = Sharing::exclusive;
  std::int32_t priority = 0;
  bool durable = true;
  // A message is acknowledged as it is sent, and the client's answer only makes room for the next.
  bool acknowledges_itself = false;
  Offset start = kLatest;
  std::optional<MessageId> start_after;
  std::int64_t window = kMaxWindow;
  bool pulls = false;
  Duration ack_timeout{0};  // 0 for none.
  Duration nack_delay = std::chrono::minutes(1);
  std::optional<std::int64_t> max_redeliveries;
  TopicName dead_letter_topic;
  bool discards_encrypted = false;
};

Result<ProducerRequest> parse_producer_request(const HttpRequest& request);
Result<ConsumerRequest> parse_consumer_request(const HttpRequest& request);
Result<ConsumerRequest> parse_reader_request(const HttpRequest& request);

std::optional<std::int64_t> parse_integer(std::string_view text);

}  // namespace braid::native::websocket
