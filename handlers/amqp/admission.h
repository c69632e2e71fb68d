#pragma once
#include <optional>
#include <string_view>

#include "amqp/vhost.h"
#include "braid/broker.h"

// What a change to the topology must pass, whether it comes by AMQP or by HTTP. Each function throws a Refusal.
namespace braid::amqp {

// In the client's namespace.
void authorize(const Client& client, Action action, std::string_view kind, std::string_view name);
// Writes to the audit log that the client has done `action`, such as "queue.delete".
void audit(const Client& client, std::string_view action, std::string_view name, std::string detail = {});
void audit_removal(const Client& client, const Queue& queue);
void audit_removal(const Client& client, const Binding& binding);
// Asks for the right to administer, and writes a refusal to the audit log.
void authorize_audited(const Client& client, std::string_view action, std::string_view kind, std::string_view name);
// Those of a topic exchange, which RabbitMQ's topic permissions restrict.
void authorize_keys(const Client& client, Action action, const Exchange& exchange,
                    std::span<const std::string_view> keys);

bool is_reserved(std::string_view name);
void check_not_reserved(std::string_view kind, std::string_view name);
void check_not_default(std::string_view exchange);

// These two give nothing if there is nothing to do.
std::optional<Edit> plan_exchange(Broker& broker, const Client& client, const Vhost& vhost, Exchange wanted);
std::optional<Edit> plan_exchange_deletion(const Client& client, const Vhost& vhost, std::string_view name,
                                           bool if_unused);

// A queue's Home acts for the broker, so these are all that stands between a client and the queue's topic.
void check_may_create(Client& client, const Queue& queue);
// Whether the client is to take over the dead letters of a queue whose declarer may no longer read it, or only
// claimed the client's name.
bool should_adopt(Broker& broker, const Client& client, const Queue& queue);
void check_may_purge(const Queue& queue);

struct DeleteIf {
  bool unused = false;
  bool empty = false;
};

void check_may_delete(const Client& client, const Queue& queue, DeleteIf only);
void check_counts(const Queue& queue, const SubscriptionStatus& counts, DeleteIf only);

// Whether a binding calls for a filter, and so for its user's bridge.
bool is_bridged(const Binding& binding);
void check_may_unbind(const Client& client, const Binding& binding);
void check_may_bind(const Client& client, const Vhost& vhost, const Binding& binding);
Edit plan_binding(Broker& broker, const Vhost& vhost, Binding binding);

}  // namespace braid::amqp
