#include "amqp/admission.h"

#include "amqp/arguments.h"
#include "amqp/owners.h"
#include "amqp/queue_home.h"
#include "amqp/queue_settings.h"
#include "amqp/wire.h"
#include "braid/audit.h"
#include "braid/authenticator.h"
#include "braid/rabbitmq_access.h"
#include "braid/subject.h"
#include "braid/tenancy.h"

namespace braid::amqp {
namespace {

Status may_dead_letter(const Client& client, const Queue& queue, const QueueSettings& settings) {
  const std::string& space = client.identity().space;
  const std::string exchange = settings.dead_letter_exchange.value_or("");
  Status allowed = client.authorize(Action::consume, {"topic", space, queue.name});
  if (allowed) allowed = client.authorize(Action::produce, {"exchange", space, exchange});
  if (!allowed || !settings.dead_letter_routing_key) return allowed;
  const std::string& key = *settings.dead_letter_routing_key;
  if (exchange.empty()) return client.authorize(Action::produce, {"topic", space, key});
  return client.authorize(Action::produce, {concat(rabbitmq::kRoutingKeysOf, exchange), space, key});
}

bool changes_retention(const Topic& topic, const QueueSettings& stream) {
  return !topic.keeps_history || stream.max_age || stream.max_length_bytes || stream.segment_bytes;
}

void check_may_use_topic(Client& client, const Queue& queue, const QueueSettings& settings) {
  const std::string& space = client.identity().space;
  const Result<TopicPtr> topic = client.find_topic(TopicName{space, queue.name});
  if (topic.is(Errc::not_found)) {
    if (!client.tenancy().makes_topics_by_use(space)) authorize(client, Action::admin, "topic", queue.name);
    return;
  }
  require(topic);
  const bool alters = queue.type == QueueType::stream && changes_retention(**topic, settings);
  // Any queue holds the topic's records back from retention, as a consumer may.
  if (!alters && client.authorize(Action::consume, {"topic", space, queue.name})) return;
  authorize(client, Action::admin, "topic", queue.name);
}

void write_line(const Client& client, std::string_view action, std::string_view name, std::string detail,
                const Status& outcome) {
  const Identity& who = client.identity();
  write_audit({kHandlerName, who, std::string(action), who.space, std::string(name), std::move(detail)}, outcome);
}

}  // namespace

void authorize(const Client& client, Action action, std::string_view kind, std::string_view name) {
  require(client.authorize(action, {kind, client.identity().space, name}));
}

void audit(const Client& client, std::string_view action, std::string_view name, std::string detail) {
  write_line(client, action, name, std::move(detail), {});
}

// No operator would miss a private queue.
void audit_removal(const Client& client, const Queue& queue) {
  if (!queue.is_private()) audit(client, "queue.delete", queue.name);
}

void audit_removal(const Client& client, const Binding& binding) {
  if (!binding.to_exchange && is_reserved(binding.destination)) return;
  audit(client, "binding.delete", binding.source,
        concat("to ", binding.to_exchange ? "exchange " : "queue ", quote(binding.destination), " by ",
               quote(binding.key)));
}

void authorize_audited(const Client& client, std::string_view action, std::string_view kind, std::string_view name) {
  const Status allowed = client.authorize(Action::admin, {kind, client.identity().space, name});
  if (!allowed) write_line(client, action, name, {}, allowed);
  require(allowed);
}

void authorize_keys(const Client& client, Action action, const Exchange& exchange,
                    std::span<const std::string_view> keys) {
  if (exchange.routes_as != ExchangeType::topic) return;
  const std::string kind = concat(rabbitmq::kRoutingKeysOf, exchange.name);
  for (const std::string_view key : keys) authorize(client, action, kind, key);
}

bool is_reserved(std::string_view name) { return name.starts_with("amq."); }

void check_not_reserved(std::string_view kind, std::string_view name) {
  if (is_reserved(name)) refuse(Code::access_refused, kind, " name ", quote(name), " contains reserved prefix 'amq.*'");
}

void check_not_default(std::string_view exchange) {
  if (exchange.empty()) refuse(Code::access_refused, "operation not permitted on the default exchange");
}

std::optional<Edit> plan_exchange(Broker& broker, const Client& client, const Vhost& vhost, Exchange wanted) {
  if (const Exchange* present = vhost.exchange(wanted.name)) {
    check_same(wanted, *present);
    return std::nullopt;
  }
  check_not_reserved("exchange", wanted.name);
  authorize(client, Action::admin, "exchange", wanted.name);
  read_arguments(wanted);
  if (wanted.alternate) {
    authorize(client, Action::consume, "exchange", wanted.name);
    authorize(client, Action::produce, "exchange", *wanted.alternate);
  }
  wanted.id = broker.unique_id();
  return vhost.add(wanted);
}

std::optional<Edit> plan_exchange_deletion(const Client& client, const Vhost& vhost, std::string_view name,
                                           bool if_unused) {
  check_not_default(name);
  if (is_reserved(name)) refuse(Code::access_refused, "deletion of system exchange ", quote(name), " not allowed");
  authorize_audited(client, "exchange.delete", "exchange", name);
  const Exchange* exchange = vhost.exchange(name);
  if (exchange == nullptr) return std::nullopt;
  if (if_unused && vhost.has_bindings(name)) refuse(Code::precondition_failed, "exchange ", quote(name), " in use");
  return vhost.remove(*exchange);
}

void check_may_create(Client& client, const Queue& queue) {
  authorize(client, Action::create, kQueueHome, queue.name);
  check_new(queue);
  const QueueSettings settings = settings_of(queue);
  if (!queue.is_private()) check_may_use_topic(client, queue, settings);
  if (settings.dead_letter_exchange) require(may_dead_letter(client, queue, settings));
}

bool should_adopt(Broker& broker, const Client& client, const Queue& queue) {
  if (!queue.settings.dead_letter_exchange) return false;
  if (queue.user == client.identity().user) return !queue.logged_in && broker.authenticator().secured();
  return !Owners(broker, client.identity().space).may_read_queue(queue) &&
         may_dead_letter(client, queue, queue.settings);
}

void check_may_purge(const Queue& queue) {
  if (queue.type != QueueType::stream) return;
  refuse(Code::not_implemented, "queue.purge is not supported by stream ", quote(queue.name));
}

void check_may_delete(const Client& client, const Queue& queue, DeleteIf only) {
  if (!queue.exclusive())
    authorize_audited(client, "queue.delete", queue.is_private() ? kQueueHome : "topic", queue.name);
  if (queue.type == QueueType::quorum && (only.unused || only.empty)) {
    refuse(Code::not_implemented, "cannot delete quorum queue ", quote(queue.name), " with if-unused or if-empty");
  }
}

void check_counts(const Queue& queue, const SubscriptionStatus& counts, DeleteIf only) {
  if (only.unused && counts.consumers != 0) refuse(Code::precondition_failed, "queue ", quote(queue.name), " in use");
  if (only.empty && counts.ready != 0) refuse(Code::precondition_failed, "queue ", quote(queue.name), " not empty");
}

bool is_bridged(const Binding& binding) { return binding.source == kBridgeTopic && filter_for(binding.key); }

void check_may_unbind(const Client& client, const Binding& binding) {
  check_not_default(binding.source);
  if (binding.to_exchange) check_not_default(binding.destination);
  authorize(client, Action::consume, "exchange", binding.source);
  authorize(client, Action::produce, binding.to_exchange ? "exchange" : kQueueHome, binding.destination);
}

void check_may_bind(const Client& client, const Vhost& vhost, const Binding& binding) {
  check_may_unbind(client, binding);
  const std::string_view key = binding.key;
  if (const Exchange* source = vhost.exchange(binding.source))
    authorize_keys(client, Action::consume, *source, {&key, 1});
  if (is_bridged(binding)) authorize(client, Action::consume, "filter", *filter_for(binding.key));
}

Edit plan_binding(Broker& broker, const Vhost& vhost, Binding binding) {
  const auto need = [&vhost](const void* found, std::string_view kind, std::string_view name) {
    if (found == nullptr) refuse(Code::not_found, "no ", kind, ' ', quote(name), " in namespace ", vhost.space());
  };
  need(vhost.exchange(binding.source), "exchange", binding.source);
  if (binding.to_exchange) {
    need(vhost.exchange(binding.destination), "exchange", binding.destination);
  } else {
    need(vhost.queue(binding.destination), "queue", binding.destination);
  }
  binding.source_type = vhost.exchange(binding.source)->routes_as;
  binding.logged_in = broker.authenticator().secured();
  check_binding(binding);
  return vhost.add(binding, broker.unique_id());
}

}  // namespace braid::amqp
