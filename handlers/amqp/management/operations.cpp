#include "amqp/management/operations.h"

#include <utility>

#include "amqp/arguments.h"
#include "amqp/bridge_home.h"
#include "amqp/owners.h"
#include "amqp/policies/policy_home.h"
#include "amqp/queue_home.h"
#include "amqp/stream_topic.h"
#include "braid/authenticator.h"
#include "braid/rabbitmq_access.h"
#include "braid/subject.h"

namespace braid::amqp::management {
namespace {

Done<std::string> on_success(const Scope& scope, const Next& next) {
  return scope.then<std::string>([next](const Result<std::string>& answer) {
    require(answer);
    next();
  });
}

// Runs `again` instead of `applied` if someone else changed what the edit was planned on.
void apply(const Scope& scope, Edit edit, const Next& again, const Next& applied) {
  scope.topology.apply(scope.vhost, std::move(edit), scope.then<void>([again, applied](const Status& status) {
    if (status.is(Errc::conflict)) return again();
    require(status);
    applied();
  }));
}

TopicPtr topic_of(const Scope& scope, const Queue& queue) {
  const Result<TopicPtr> topic = scope.caller.client().find_topic(queue.topic);
  require(topic);
  return *topic;
}

void check_not_exclusive(const Queue* queue) {
  if (queue == nullptr || !queue->exclusive()) return;
  refuse(Code::resource_locked, "cannot obtain exclusive access to locked queue ", quote(queue->name));
}

std::string action_on(const Policy& policy) {
  return concat(name_of(policy.rank), policy.definition.empty() ? ".delete" : ".set");
}

void with_bridge(const Scope& scope, const Binding& binding, const Next& next) {
  is_bridged(binding) ? call_bridge_home(scope.caller, on_success(scope, next)) : next();
}

// An import must not lend the operator's rights to a binding that has its maker's.
bool should_replace(const Scope& scope, const Binding& present) {
  if (present.source != kBridgeTopic || !scope.broker.authenticator().secured()) return false;
  if (present.user == scope.caller.client().identity().user) return !present.logged_in;
  return !Owners(scope.broker, scope.vhost.space()).has_maker(present);
}

void add_binding(const Scope& scope, const Binding& binding, const Next& next) {
  if (!binding.to_exchange) check_not_exclusive(scope.vhost.queue(binding.destination));
  if (scope.vhost.has(binding) && !should_replace(scope, scope.vhost.stored(binding))) return next();
  apply(
      scope, plan_binding(scope.broker, scope.vhost, binding), [=] { add_binding(scope, binding, next); },
      [=] { with_bridge(scope, binding, next); });
}

}  // namespace

const Queue* find_queue(const Scope& scope, std::string_view name) {
  const Queue* queue = scope.vhost.queue(name);
  const bool seen =
      queue != nullptr && scope.may_see(kQueueHome, name) && scope.caller.client().find_topic(queue->topic);
  return seen ? queue : nullptr;
}

bool may_see(const Scope& scope, const Binding& binding) {
  return scope.may_see("exchange", binding.source) &&
         (binding.to_exchange ? scope.may_see("exchange", binding.destination)
                              : find_queue(scope, binding.destination) != nullptr);
}

void count(const Scope& scope, const Queue& queue, const std::function<void(const SubscriptionStatus*)>& counted) {
  Done<SubscriptionStatus> done = scope.then<SubscriptionStatus>([counted](const Result<SubscriptionStatus>& status) {
    if (status.is(Errc::not_found) || status.is(Errc::denied)) return counted(nullptr);
    require(status);
    counted(&*status);
  });
  const TopicPtr topic = topic_of(scope, queue);
  if (queue.type != QueueType::stream) return scope.caller.status(subscription_on(topic), std::move(done));
  count_stream(scope.caller, queue, topic, [done = std::move(done)](const Result<std::int64_t>& records) {
    records ? done(SubscriptionStatus{.ready = *records}) : done(records.error());
  });
}

void declare(const Scope& scope, Queue wanted, const Declared& declared) {
  Client& client = scope.caller.client();
  if (wanted.name.empty()) bad_request("a queue needs a name");
  check_not_reserved("queue", wanted.name);
  authorize(client, Action::describe, kQueueHome, wanted.name);
  wanted.type = queue_type(wanted, scope.vhost.default_queue_type());
  if (const Queue* present = scope.vhost.queue(wanted.name)) {
    if (client.find_topic(present->topic).is(Errc::not_found)) {
      return call_queue_home(scope.caller, QueueStep::remove, *present, {},
                             on_success(scope, [=] { declare(scope, wanted, declared); }));
    }
    check_same(wanted, *present);
    touch_queue(scope.caller, *present);
    if (!should_adopt(scope.broker, client, *present)) return declared(false);
    return call_queue_home(scope.caller, QueueStep::adopt, *present, {}, on_success(scope, [=] { declared(false); }));
  }
  check_may_create(client, wanted);
  wanted.id = scope.broker.unique_id();
  wanted.user = client.identity().user;
  call_queue_home(scope.caller, QueueStep::create, wanted, {}, on_success(scope, [=] {
                    // Someone else may have been first.
                    const Queue* made = scope.vhost.queue(wanted.name);
                    if (made != nullptr) check_same(wanted, *made);
                    declared(made == nullptr || made->id == wanted.id);
                  }));
}

void purge(const Scope& scope, const Queue& queue, const Next& next) {
  check_not_exclusive(&queue);
  check_may_purge(queue);
  scope.caller.repeat<std::int64_t>(
      [topic = topic_of(scope, queue)](Client& client, Done<std::int64_t> done) {
        client.purge_subscription(subscription_on(topic), std::move(done));
      },
      scope.then<std::int64_t>([next](const Result<std::int64_t>& purged) {
        require(purged);
        next();
      }));
}

void remove(const Scope& scope, const Queue& queue, DeleteIf only, const Next& next) {
  check_not_exclusive(&queue);
  check_may_delete(scope.caller.client(), queue, only);
  count(scope, queue, [=](const SubscriptionStatus* counts) {
    if (counts != nullptr && queue.type != QueueType::stream) check_counts(queue, *counts, only);
    call_queue_home(scope.caller, QueueStep::remove, queue, {}, on_success(scope, [=] {
                      audit_removal(scope.caller.client(), queue);
                      next();
                    }));
  });
}

void declare(const Scope& scope, const Exchange& wanted, const Declared& declared) {
  check_not_default(wanted.name);
  authorize(scope.caller.client(), Action::describe, "exchange", wanted.name);
  std::optional<Edit> edit = plan_exchange(scope.broker, scope.caller.client(), scope.vhost, wanted);
  if (!edit) return declared(false);
  apply(
      scope, std::move(*edit), [=] { declare(scope, wanted, declared); }, [=] { declared(true); });
}

void remove_exchange(const Scope& scope, const std::string& name, bool if_unused, const Next& next) {
  std::optional<Edit> edit = plan_exchange_deletion(scope.caller.client(), scope.vhost, name, if_unused);
  if (!edit) return next();
  apply(
      scope, std::move(*edit), [=] { remove_exchange(scope, name, if_unused, next); },
      [=] {
        audit(scope.caller.client(), "exchange.delete", name);
        next();
      });
}

void bind(const Scope& scope, Binding binding, const Next& next) {
  binding.user = scope.caller.client().identity().user;
  check_may_bind(scope.caller.client(), scope.vhost, binding);
  // The bridge starts first, so that no crash can leave a binding without one.
  with_bridge(scope, binding, [=] { add_binding(scope, binding, next); });
}

void unbind(const Scope& scope, const Binding& binding, const Next& next) {
  check_may_unbind(scope.caller.client(), binding);
  if (!binding.to_exchange) check_not_exclusive(scope.vhost.queue(binding.destination));
  apply(
      scope, scope.vhost.remove(binding), [=] { unbind(scope, binding, next); },
      [=] {
        audit_removal(scope.caller.client(), binding);
        next();
      });
}

void check_may_change(const Scope& scope, const Policy& policy) {
  const Client& client = scope.caller.client();
  authorize_audited(client, action_on(policy), name_of(policy.rank), policy.name);
  const Result<std::vector<Header>> keys = parse_headers(policy.definition);
  require(keys);
  for (const Header& key : *keys) {
    if (key.name.ends_with("-exchange")) authorize(client, Action::produce, "exchange", key.value);
  }
}

void change(const Scope& scope, const std::vector<Policy>& policies, const Next& next) {
  change_policies(scope.caller, policies, on_success(scope, [=] {
                    for (const Policy& policy : policies) audit(scope.caller.client(), action_on(policy), policy.name);
                    next();
                  }));
}

void declare_vhost(Call& call, const Scope& own, const std::string& name, const VhostMetadata& metadata,
                   const Declared& declared) {
  if (std::optional<Scope> scope = call.find_scope(name)) {
    scope->on_failure = own.on_failure;
    authorize(scope->caller.client(), Action::admin, "namespace", {});
    return apply(
        *scope, scope->vhost.change(metadata), [=, &call] { declare_vhost(call, own, name, metadata, declared); },
        [declared] { declared(false); });
  }
  const std::string space = rabbitmq::namespace_of(name, own.vhost.space());
  if (!is_namespace_name(space)) bad_request("the name of the vhost is empty, or too long for a namespace");
  require(own.caller.client().authorize(Action::admin, {"namespace", space}));
  own.caller.repeat<void>([space](Client& client, Done<> done) { client.create_namespace(space, std::move(done)); },
                          own.then<void>([=, &call](const Status& made) {
                            if (!made.is(Errc::already_exists)) require(made);
                            declare_vhost(call, own, name, metadata, [declared](bool /*created*/) { declared(true); });
                          }));
}

}  // namespace braid::amqp::management
