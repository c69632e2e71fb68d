#pragma once
#include <memory>

#include "braid/transaction.h"
#include "broker/client_core.h"

// The SDK's handles, as a client's shard holds them.
namespace braid::broker {

std::unique_ptr<Client> make_client(std::shared_ptr<ClientCore> core);
std::unique_ptr<Producer> make_producer(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition);
std::unique_ptr<Publisher> make_publisher(std::shared_ptr<ClientCore> core, PublisherOptions options);
std::unique_ptr<Reader> make_reader(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition);
void subscribe(std::shared_ptr<ClientCore> core, SubscriptionRef subscription, ConsumerOptions options,
               Done<std::unique_ptr<Consumer>> done);
// One that is not `allowed` is closed from the start.
std::unique_ptr<Consumer> consume_matches(std::shared_ptr<ClientCore> core, std::string subscriber_key,
                                          const Status& allowed, ConsumerOptions options);

std::unique_ptr<Transactions> make_transactions(std::shared_ptr<ClientCore> core);
std::unique_ptr<Schemas> make_schemas(std::shared_ptr<ClientCore> core);
std::unique_ptr<Tenancy> make_tenancy(std::shared_ptr<ClientCore> core);
std::unique_ptr<Operations> make_operations(std::shared_ptr<ClientCore> core);

// As Transactions::enlist().
void enlist(const std::shared_ptr<ClientCore>& core, const Transactor& transactor, Participants participants,
            Enlistment how, Done<TransactionId> done);

struct AppendRequest;
// Sends a batch to its partition, and counts it against the client until `done` runs on this shard.
// A batch that failed its `check` is refused in turn, behind the earlier ones.
void send_append(const std::shared_ptr<ClientCore>& core, const PartitionId& partition, AppendRequest request,
                 Status check, Done<Appended> done);

Error message_too_large(const Topic& topic, std::size_t bytes);

}  // namespace braid::broker
