#pragma once
#include <functional>
#include <memory>

#include "braid/transaction.h"
#include "broker/client_core.h"
#include "broker/quota_fields.h"

// The SDK's handles, as a client's shard holds them.
namespace braid::broker {

std::unique_ptr<Client> make_client(std::shared_ptr<ClientCore> core);
std::unique_ptr<Producer> make_producer(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition);
std::unique_ptr<Publisher> make_publisher(std::shared_ptr<ClientCore> core, PublisherOptions options);
// An operator's look is neither counted nor held to a dispatch rate.
enum class Reading : std::uint8_t { traffic, look };
std::unique_ptr<Reader> make_reader(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition,
                                    Reading reading);
void subscribe(std::shared_ptr<ClientCore> core, SubscriptionRef subscription, ConsumerOptions options,
               Done<std::unique_ptr<Consumer>> done);
// One that is not allowed is closed from the start.
std::unique_ptr<Consumer> consume_matches(std::shared_ptr<ClientCore> core, std::string subscriber,
                                          ConsumerOptions options);

std::unique_ptr<Transactions> make_transactions(std::shared_ptr<ClientCore> core);
std::unique_ptr<Schemas> make_schemas(std::shared_ptr<ClientCore> core);
std::unique_ptr<Tenancy> make_tenancy(std::shared_ptr<ClientCore> core);
std::unique_ptr<Operations> make_operations(std::shared_ptr<ClientCore> core);
std::unique_ptr<Monitor> make_monitor(std::shared_ptr<ClientCore> core);

// As Transactions::enlist().
void enlist(const std::shared_ptr<ClientCore>& core, const Transactor& transactor, Participants participants,
            Enlistment how, Done<TransactionId> done);

struct AppendRequest;
// Sends a batch to its partition, and counts it against the client until `done` runs on this shard.
// A batch that failed its `check` is refused in turn, behind the earlier ones.
void send_append(const std::shared_ptr<ClientCore>& core, const PartitionId& partition, AppendRequest request,
                 Status check, Done<Appended> done);

// For a client that may not change quotas: refuses an edit that would change those of `current`, and keeps it from
// changing those of a later version.
template <typename Subject, typename PolicyOf>
Status guard_quotas(const ClientCore& core, const Subject& current, std::function<void(Subject&)>& edit,
                    PolicyOf policy_of) {
  if (core.allows(Action::admin, kWholeBroker)) return {};
  Subject edited = current;
  edit(edited);
  if (!same_quotas(std::invoke(policy_of, current), std::invoke(policy_of, edited)))
    return core.authorize_quota_change();
  edit = [edit = std::move(edit), policy_of](Subject& subject) {
    auto& policy = std::invoke(policy_of, subject);
    const auto before = policy;
    edit(subject);
    policy = with_quotas_of(before, policy);
  };
  return {};
}

Error message_too_large(const Topic& topic, std::size_t bytes);

}  // namespace braid::broker
