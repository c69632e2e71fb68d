#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "native/chunk_collector.h"
#include "native/fields.h"
#include "native/link.h"
#include "native/producer_registry.h"
#include "native/receipts.h"
#include "native/schemas.h"
#include "native/topics.h"

namespace braid::native {

// One producer id of a connection, from PRODUCER to its close. Any call may end it.
class ProducerSession {
 public:
  // `on_ended` destroys the session.
  ProducerSession(Link& link, std::uint64_t id, Task on_ended);

  void open(const Fields& command);
  void send(const Fields& command, std::string_view message);
  void close(std::uint64_t request);

 private:
  enum class State : std::uint8_t { fresh, opening, open, closing, releasing };

  // The steps of opening, in order.
  void attach(const TopicPartition& partition, std::optional<PulsarSchema> schema);
  void claim_place();
  void create_initial_subscription();
  void confirm(std::uint64_t request);
  void fail_to_open(const Refusal& refusal);

  // Takes in changes to the topic and its policy.
  void refresh();
  void on_damaged(Receipts::Place place, std::uint64_t sequence, const Error& error);
  void store(const Fields& command, const Fields& metadata, Receipts::Place place, ChunkCollector::Whole message);
  void on_appended(Receipts::Place place, const Result<Appended>& appended);
  void on_displaced();
  void begin_closing();
  void close_if_settled();
  void end();

  Link& link_;
  const std::uint64_t id_;
  Task on_ended_;
  State state_ = State::fresh;
  std::uint64_t open_request_ = 0;
  std::vector<std::uint64_t> close_requests_;  // Empty if it is the broker that closes.
  ProducerTerms terms_;
  std::string initial_subscription_;
  std::string schema_version_;
  TopicPartition partition_;
  bool deduplicates_ = false;
  Timestamp refreshed_at_ = 0;
  std::int64_t stored_sequence_ = -1;  // When it opened.
  std::optional<std::uint64_t> damaged_;
  std::unique_ptr<ProducerClaim> claim_;
  std::unique_ptr<Producer> producer_;
  std::int64_t appending_ = 0;
  Receipts receipts_;
  std::unique_ptr<ChunkCollector> chunks_;
  Lifetime lifetime_;
};

}  // namespace braid::native
