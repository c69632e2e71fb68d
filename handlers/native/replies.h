#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "braid/entry.h"
#include "braid/result.h"
#include "braid/transport.h"
#include "native/fields.h"
#include "native/wire.h"

namespace braid::native {

// An error as the client is told it.
struct Refusal {
  ServerError code = ServerError::unknown;
  std::string message;
};

Refusal refusal_for(const Error& error);
// For a feature that Braid lacks.
Error unsupported(std::string_view feature);
// For what a schema's admission failed with.
Refusal schema_refusal(const Error& error);
// For what was done as part of a transaction.
Refusal transaction_refusal(const Error& error);

// A message id on its way out.
struct SentId {
  EntryId entry;
  std::int32_t partition = -1;  // -1 in a topic that is not partitioned.
  std::int32_t batch_index = -1;
};

struct EntryMetadata {
  Timestamp stored_at = 0;
  Offset last_offset = 0;
};

struct MessageHeader {
  std::uint64_t consumer = 0;
  SentId id;
  std::uint32_t redeliveries = 0;
  AckSet ack_set;
  std::optional<std::uint64_t> epoch;
  std::optional<EntryMetadata> described;  // Unset if the client takes none.

  // The most that the frame adds to its message.
  static std::size_t max_bytes(const AckSet& ack_set) { return 128 + 11 * ack_set.size(); }
};

struct ProducerAdmission {
  std::string_view name;
  std::int64_t last_sequence = -1;
  std::string_view schema_version;
  std::optional<std::uint64_t> topic_epoch;
  bool ready = true;
};

struct ConsumerStatistics {
  std::string_view name;
  std::string_view type;
  double messages_per_second = 0;
  double bytes_per_second = 0;
  std::int64_t permits = 0;
  std::int64_t unacknowledged = 0;
  std::int64_t backlog = 0;
};

// Writes the frames that a broker sends.
class Replies {
 public:
  explicit Replies(Transport& transport) : transport_(transport) {}

  void connected(std::int32_t protocol_version, std::size_t max_message_bytes);
  void ask_for_credentials(std::int32_t protocol_version, std::string_view method);
  void ping() { empty(Command::ping); }
  void pong() { empty(Command::pong); }
  void success(std::uint64_t request);
  // `command` is ERROR, or a response that begins like it.
  void error(std::uint64_t request, const Refusal& refusal, Command command = Command::error);
  void error(std::uint64_t request, const Error& error) { this->error(request, refusal_for(error)); }

  void lookup(std::uint64_t request, const Result<std::string>& host_and_port);
  void partitions(std::uint64_t request, const Result<PartitionIndex>& count);

  void producer_success(std::uint64_t request, const ProducerAdmission& admission);
  void send_receipt(std::uint64_t producer, std::uint64_t sequence, std::uint64_t highest_sequence, EntryId id);
  void send_error(std::uint64_t producer, std::uint64_t sequence, const Refusal& refusal);
  void close_producer(std::uint64_t producer) { close(Command::close_producer, producer); }

  void message(const MessageHeader& header, SharedBytes message);
  void ack_response(std::uint64_t consumer, std::uint64_t request, const std::optional<Refusal>& refusal,
                    std::optional<std::uint64_t> transaction = {});
  void end_of_topic(std::uint64_t consumer);
  void consumer_statistics(std::uint64_t request, const ConsumerStatistics& statistics);
  void active_consumer(std::uint64_t consumer, bool active);
  void last_id(std::uint64_t request, const SentId& last, const SentId& acknowledged_through);
  void close_consumer(std::uint64_t consumer) { close(Command::close_consumer, consumer); }

 private:
  void empty(Command command);
  void close(Command command, std::uint64_t session);

  Transport& transport_;
};

}  // namespace braid::native
