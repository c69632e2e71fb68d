#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "braid/broker.h"

// The producers of each partition, across all connections. A name is one producer's, or two would have each other's
// messages dropped as repeats, and an exclusive producer has the partition to itself.
namespace braid::native {

void add_producer_registry(Broker& broker);

// As on the wire.
enum class AccessMode : std::uint8_t { shared, exclusive, wait_for_exclusive, exclusive_with_fencing };

struct ProducerTerms {
  std::string name;
  bool named_by_user = true;  // Otherwise one of the same name is this producer on an earlier connection.
  AccessMode mode = AccessMode::shared;
  std::optional<std::uint64_t> topic_epoch;  // Of an exclusive producer that comes back.
  std::string address;
};

// A producer's place on a partition, until it is released or destroyed. Destroying it silences its callbacks.
class ProducerClaim {
 public:
  struct Events {
    // Once, with the topic's epoch if it is exclusive. Fails as busy, or as fenced.
    Done<std::optional<std::uint64_t>> on_decided;
    // Before that, if it waits for its turn. Optional.
    Task on_queued;
    // Another has taken its place, and waits for release().
    Task on_displaced;
  };

  ProducerClaim(Broker& broker, const Topic& topic, PartitionIndex partition, const ProducerTerms& terms,
                Events events);

  // Once this completes, every connection finds the place free.
  void release(Done<> done);

 private:
  void ask(const std::string& request);
  void on_answer(const Result<std::string>& answer);

  std::unique_ptr<Client> client_;
  std::string key_;
  Events events_;
  std::unique_ptr<Mailbox> mailbox_;
  bool released_ = false;
};

}  // namespace braid::native
