#include "amqp/declaring.h"

#include <bit>
#include <utility>

#include "amqp/admission.h"
#include "amqp/arguments.h"
#include "amqp/bridge_home.h"
#include "amqp/queue_home.h"
#include "amqp/queue_settings.h"
#include "amqp/stream_topic.h"

namespace braid::amqp {
namespace {

// Method::none stands for no-wait.
Method unless(bool no_wait, Method reply) { return no_wait ? Method::none : reply; }

void answer(Link& link, Method reply) {
  if (reply != Method::none) link.frame(reply).end();
}

// Runs `again` instead of `applied` if another connection changed what the edit was planned on.
void apply(Link& link, Edit edit, Task again, Task applied) {
  Session& session = link.session();
  session.topology.apply(session.vhost, std::move(edit),
                         link.then([again = std::move(again), applied = std::move(applied)](const Status& status) {
                           if (status.is(Errc::conflict)) return again();
                           require(status);
                           applied();
                         }));
}

std::string stored_arguments(std::string_view kind, const FieldTable& table, std::string_view wire_form) {
  check_size(kind, table.fields().size(), wire_form.size());
  return table.sorted();
}

void declare_exchange(Link& link, const Exchange& wanted, Method reply) {
  Session& session = link.session();
  std::optional<Edit> edit = plan_exchange(session.broker, session.caller.client(), session.vhost, wanted);
  if (!edit) return answer(link, reply);
  apply(
      link, std::move(*edit), [&link, wanted, reply] { declare_exchange(link, wanted, reply); },
      [&link, reply] { answer(link, reply); });
}

void delete_exchange(Link& link, const std::string& name, bool if_unused, Method reply) {
  Session& session = link.session();
  std::optional<Edit> edit = plan_exchange_deletion(session.caller.client(), session.vhost, name, if_unused);
  if (!edit) return answer(link, reply);
  apply(
      link, std::move(*edit), [&link, name, if_unused, reply] { delete_exchange(link, name, if_unused, reply); },
      [&link, name, reply] {
        audit(link.session().caller.client(), "exchange.delete", name);
        answer(link, reply);
      });
}

void remove_queue(Link& link, const Queue& queue, Task removed) {
  call_queue_home(link.session().caller, QueueStep::remove, queue, {},
                  link.then([&link, name = queue.name, removed = std::move(removed)](const Result<std::string>& done) {
                    require(done);
                    link.session().exclusive_queues.erase(name);
                    removed();
                  }));
}

// Tells `next` the counts of a queue, or nothing if its topic or subscription is gone.
void with_status(Link& link, const QueueRef& found, Callback<void(const SubscriptionStatus*)> next) {
  if (!found.topic) return next(nullptr);
  if (found.queue.type == QueueType::stream) {
    return count_stream(link.session().caller, found.queue, found.topic,
                        link.then([next = std::move(next)](const Result<std::int64_t>& count) {
                          if (count.is(Errc::not_found)) return next(nullptr);
                          require(count);
                          const SubscriptionStatus status{.ready = *count};
                          next(&status);
                        }));
  }
  link.session().caller.status(subscription_on(found.topic),
                               link.then([next = std::move(next)](const Result<SubscriptionStatus>& status) {
                                 if (status.is(Errc::not_found)) return next(nullptr);
                                 require(status);
                                 next(&*status);
                               }));
}

void note_exclusive(Session& session, const Queue& queue) {
  ByName<Queue>& owned = session.exclusive_queues;
  const bool added = owned.insert_or_assign(queue.name, queue).second;
  // Nothing tells a connection that one has expired, so it looks whenever the list has doubled.
  if (!added || !queue.settings.expires || !std::has_single_bit(owned.size())) return;
  std::erase_if(owned, [&session](const auto& entry) { return session.vhost.queue(entry.first) == nullptr; });
}

void declare_queue(Link& link, Queue wanted, bool passive, bool no_wait);

void confirm_queue(Link& link, const std::string& name, const SubscriptionStatus& status, bool no_wait) {
  link.remember_queue(name);
  if (no_wait) return;
  link.frame(Method::queue_declare_ok).short_string(name).count(status.ready).count(status.consumers).end();
}

void create_queue(Link& link, Queue wanted, bool no_wait) {
  Session& session = link.session();
  check_may_create(session.caller.client(), wanted);
  if (wanted.id != 0) {
    Queue made = wanted;
    made.policy = session.vhost.policies().resolve(made);
    // It has expired already. Making it again might never end.
    if (settings_of(made).expires) return confirm_queue(link, wanted.name, {}, no_wait);
  }
  wanted.id = session.broker.unique_id();
  wanted.user = session.caller.client().identity().user;
  call_queue_home(session.caller, QueueStep::create, wanted, {},
                  link.then([&link, wanted, no_wait](const Result<std::string>& created) {
                    require(created);
                    declare_queue(link, wanted, false, no_wait);
                  }));
}

// Starts over after each step, since other connections may declare or delete the same name meanwhile.
// `wanted` has an id once it was sent to be made.
void declare_queue(Link& link, Queue wanted, bool passive, bool no_wait) {
  const std::optional<QueueRef> found = link.find_queue(wanted.name);
  if (!found) {
    if (passive) link.refuse_missing("queue", wanted.name);
    return create_queue(link, std::move(wanted), no_wait);
  }
  if (found->queue.exclusive()) note_exclusive(link.session(), found->queue);
  with_status(
      link, *found, [&link, wanted, present = found->queue, passive, no_wait](const SubscriptionStatus* status) {
        if (status == nullptr && passive) link.refuse_missing("queue", wanted.name);
        if (status == nullptr) {
          Queue again = wanted;
          if (present.id != wanted.id) again.id = 0;
          return remove_queue(link, present, [&link, again, no_wait] { declare_queue(link, again, false, no_wait); });
        }
        if (!passive) check_same(wanted, present);
        if (Session& session = link.session();
            !passive && should_adopt(session.broker, session.caller.client(), present)) {
          return call_queue_home(session.caller, QueueStep::adopt, present, {},
                                 link.then([&link, wanted, no_wait](const Result<std::string>& adopted) {
                                   require(adopted);
                                   declare_queue(link, wanted, false, no_wait);
                                 }));
        }
        // A new queue's time has only just begun.
        if (!present.settings.expires || present.id == wanted.id) {
          return confirm_queue(link, wanted.name, *status, no_wait);
        }
        // The answer promises a whole period, so it waits for the renewal.
        call_queue_home(
            link.session().caller, QueueStep::touch, present, {},
            link.then([&link, wanted, passive, no_wait, counts = *status](const Result<std::string>& renewed) {
              if (renewed.is(Errc::not_found)) return declare_queue(link, wanted, passive, no_wait);
              if (!renewed.is(Errc::denied)) require(renewed);
              confirm_queue(link, wanted.name, counts, no_wait);
            }));
      });
}

void with_bridge(Link& link, const Binding& binding, Task next) {
  if (!is_bridged(binding)) return next();
  call_bridge_home(link.session().caller, link.then([next = std::move(next)](const Result<std::string>& served) {
    require(served);
    next();
  }));
}

void add_binding(Link& link, const Binding& binding, Method reply) {
  Session& session = link.session();
  if (!binding.to_exchange && session.vhost.exchange(binding.source) != nullptr)
    link.require_queue(binding.destination);
  apply(
      link, plan_binding(session.broker, session.vhost, binding),
      [&link, binding, reply] { add_binding(link, binding, reply); },
      [&link, binding, reply] { with_bridge(link, binding, [&link, reply] { answer(link, reply); }); });
}

void remove_binding(Link& link, const Binding& binding, Method reply) {
  const Vhost& vhost = link.session().vhost;
  if (!binding.to_exchange) link.find_queue(binding.destination);
  if (!vhost.has(binding)) return answer(link, reply);
  apply(
      link, vhost.remove(binding), [&link, binding, reply] { remove_binding(link, binding, reply); },
      [&link, binding, reply] {
        audit_removal(link.session().caller.client(), binding);
        answer(link, reply);
      });
}

}  // namespace

void on_exchange_declare(Link& link, Fields in) {
  in.skip_ticket();
  Exchange wanted{.name = std::string(in.short_string())};
  const std::string_view type = in.short_string();
  const Bits bits = in.bits();
  const std::string_view arguments = in.long_string();
  in.finish();
  const Method reply = unless(bits[4], Method::exchange_declare_ok);
  check_not_default(wanted.name);
  link.session().authorize(Action::describe, "exchange", wanted.name);
  if (const bool passive = bits[0]; passive) {
    if (link.session().vhost.exchange(wanted.name) == nullptr) link.refuse_missing("exchange", wanted.name);
    return answer(link, reply);
  }
  wanted.type = exchange_type(type);
  wanted.durable = bits[1];
  wanted.auto_delete = bits[2];
  wanted.internal = bits[3];
  wanted.arguments = stored_arguments("an exchange", FieldTable(arguments), arguments);
  declare_exchange(link, wanted, reply);
}

void on_exchange_delete(Link& link, Fields in) {
  in.skip_ticket();
  const std::string name(in.short_string());
  const Bits bits = in.bits();
  in.finish();
  delete_exchange(link, name, bits[0], unless(bits[1], Method::exchange_delete_ok));
}

void on_queue_declare(Link& link, Fields in) {
  in.skip_ticket();
  Queue wanted{.name = std::string(in.short_string())};
  const Bits bits = in.bits();
  const std::string_view arguments = in.long_string();
  in.finish();
  const bool passive = bits[0];
  if (passive) {
    wanted.name = link.queue_name(wanted.name);
  } else {
    check_not_reserved("queue", wanted.name);
    const FieldTable table(arguments);
    wanted.arguments = stored_arguments("a queue", table, arguments);
    wanted.durable = bits[1];
    if (bits[2]) wanted.owner = link.session().address();
    wanted.auto_delete = bits[3];
    wanted.server_named = wanted.name.empty();
    wanted.type = queue_type(wanted, link.session().vhost.default_queue_type());
    if (wanted.server_named) wanted.name = concat("amq.gen-", link.session().broker.unique_id());
  }
  declare_queue(link, std::move(wanted), passive, bits[4]);
}

void on_queue_purge(Link& link, Fields in) {
  in.skip_ticket();
  const std::string_view name = in.short_string();
  const bool no_wait = in.bits()[0];
  in.finish();
  const QueueRef found = link.require_queue(link.queue_name(name));
  check_may_purge(found.queue);
  // Asking for the status waits for the connection's own publishes, which the purge must cover.
  with_status(link, found, [&link, found, no_wait](const SubscriptionStatus* status) {
    if (status == nullptr) link.refuse_missing("queue", found.queue.name);
    link.session().caller.repeat<std::int64_t>(
        [topic = found.topic](Client& client, Done<std::int64_t> done) {
          client.purge_subscription(subscription_on(topic), std::move(done));
        },
        link.then([&link, no_wait](const Result<std::int64_t>& purged) {
          require(purged);
          if (!no_wait) link.frame(Method::queue_purge_ok).count(*purged).end();
        }));
  });
}

void on_queue_delete(Link& link, Fields in) {
  in.skip_ticket();
  const std::string_view given = in.short_string();
  const Bits bits = in.bits();
  in.finish();
  const std::optional<QueueRef> found = link.find_queue(link.queue_name(given));
  const auto report = [&link, found, no_wait = bits[2]](std::int64_t messages) {
    if (found) audit_removal(link.session().caller.client(), found->queue);
    if (!no_wait) link.frame(Method::queue_delete_ok).count(messages).end();
  };
  if (!found) return report(0);
  const Queue& queue = found->queue;
  const DeleteIf only{.unused = bits[0], .empty = bits[1]};
  check_may_delete(link.session().caller.client(), queue, only);
  if (queue.type == QueueType::stream) return remove_queue(link, queue, [report] { report(0); });
  with_status(link, *found, [&link, queue, only, report](const SubscriptionStatus* status) {
    const SubscriptionStatus counts = status != nullptr ? *status : SubscriptionStatus();
    check_counts(queue, counts, only);
    remove_queue(link, queue, [report, ready = counts.ready] { report(ready); });
  });
}

void on_binding(Link& link, Method method, Fields in) {
  in.skip_ticket();
  Binding binding;
  binding.destination = in.short_string();
  binding.source = in.short_string();
  binding.key = in.short_string();
  const bool no_wait = method != Method::queue_unbind && in.bits()[0];
  const std::string_view arguments = in.long_string();
  in.finish();
  Session& session = link.session();
  binding.arguments = stored_arguments("a binding", FieldTable(arguments), arguments);
  binding.user = session.caller.client().identity().user;
  binding.to_exchange = method == Method::exchange_bind || method == Method::exchange_unbind;
  check_not_default(binding.source);
  if (!binding.to_exchange && binding.destination.empty()) {
    binding.destination = link.queue_name({});
    if (binding.key.empty()) binding.key = binding.destination;
  }

  if (method == Method::queue_unbind || method == Method::exchange_unbind) {
    check_may_unbind(session.caller.client(), binding);
    return remove_binding(link, binding,
                          unless(no_wait, binding.to_exchange ? Method::exchange_unbind_ok : Method::queue_unbind_ok));
  }
  check_may_bind(session.caller.client(), session.vhost, binding);
  const Method reply = unless(no_wait, binding.to_exchange ? Method::exchange_bind_ok : Method::queue_bind_ok);
  // The bridge starts first, so that no crash can leave a binding without one.
  with_bridge(link, binding, [&link, binding, reply] { add_binding(link, binding, reply); });
}

}  // namespace braid::amqp
