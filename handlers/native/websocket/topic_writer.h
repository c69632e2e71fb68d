#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "braid/broker.h"
#include "braid/pulsar_names.h"
#include "native/producer_registry.h"
#include "native/websocket/message.h"
#include "native/websocket/message_id.h"
#include "native/websocket/request.h"

namespace braid::native::websocket {

// Stores messages as Pulsar's Java client would: one to an entry, in the partition that it would pick.
// Destroying it silences its calls.
class TopicWriter {
 public:
  // `deduplicates` holds where the topic's policy is silent.
  TopicWriter(Broker& broker, Client& client, PulsarTopic topic, ProducerRequest request, bool deduplicates);

  // Looks at the topic again. False if it has partitions that prepare() has yet to claim a place on.
  bool refresh();
  // Fails as busy or fenced if the name is taken or another producer is exclusive. Call it at first, and when refresh()
  // gives false.
  void prepare(Done<> done);

  // Completes once the message is durable. On an error, it may do so before this returns.
  // It fails as fenced once an exclusive producer has taken over. Call it only once prepared.
  void write(const Message& message, Done<MessageId> done);

 private:
  struct Lane {
    std::unique_ptr<Producer> producer;
    std::unique_ptr<ProducerClaim> claim;
    std::int64_t last_sequence = -1;
    std::size_t appending = 0;
    bool displaced = false;

    // The successor begins only once this producer's messages are stored.
    void yield_if_due() {
      if (displaced && appending == 0) claim.reset();
    }
  };

  PartitionIndex partitions() const { return topic_.partition ? 1 : topic_.topic->partitions; }
  bool deduplicates() const;
  PartitionIndex route(const Message& message);
  void claim(PartitionIndex partition, Done<> done);

  Broker& broker_;
  Client& client_;
  PulsarTopic topic_;
  const ProducerRequest request_;
  const std::string name_;
  const bool deduplicates_by_default_;
  std::uint64_t turn_;  // Picks the partition of a message without a key.
  PartitionIndex claimed_ = 0;
  std::map<PartitionIndex, Lane> lanes_;
};

}  // namespace braid::native::websocket
