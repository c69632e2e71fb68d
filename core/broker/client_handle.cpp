#include <algorithm>

#include "braid/monitor.h"
#include "braid/operations.h"
#include "braid/schemas.h"
#include "braid/subject.h"
#include "braid/tenancy.h"
#include "braid/text.h"
#include "braid/users.h"
#include "broker/gatekeeper.h"
#include "broker/handles.h"
#include "broker/home_host.h"
#include "broker/namespaces.h"
#include "broker/partition.h"
#include "broker/policy_text.h"
#include "broker/presence.h"
#include "broker/retained.h"
#include "broker/subscribers.h"
#include "broker/subscription_rules.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

constexpr std::size_t kMaxSubscriptionNameBytes = 1024;
// Every key of a Home's Table repeats it.
constexpr std::size_t kMaxHomeKeyBytes = 4096;

class ClientHandle final : public Client {
 public:
  explicit ClientHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}
  ~ClientHandle() override { core_->close(); }

  const Identity& identity() const override { return core_->identity(); }
  Status authorize(Action action, const Resource& resource) const override {
    // Handlers ask this to choose what to show, too, which is no refusal.
    const std::int64_t denials = core_->counts().denials;
    Status allowed = core_->authorize(action, resource);
    if (action == Action::describe) core_->counts().denials = denials;
    return allowed;
  }

  Status admit(Admission admission) override {
    return core_->presence() != nullptr ? core_->presence()->admit(std::move(admission)) : Status();
  }
  void renew(Timestamp expires_at) override {
    if (core_->presence() != nullptr) core_->presence()->renew(expires_at);
  }
  Throttling throttling() const override { return core_->throttling(); }

  std::vector<std::string> list_namespaces() const override {
    std::vector<std::string> listed;
    for (const std::string& space : core_->shard().namespaces->all()) {
      if (core_->allows(Action::describe, Resource{"namespace", space, {}})) listed.push_back(space);
    }
    return listed;
  }

  void create_namespace(std::string space, Done<> done) override {
    if (const Status allowed = core_->authorize(Action::admin, Resource{"namespace", space, {}}); !allowed) {
      return core_->complete(std::move(done), allowed);
    }
    core_->shard().namespaces->create(space, core_->while_open(std::move(done)));
  }

  Result<TopicPtr> find_topic(const TopicName& name) const override {
    if (const Status allowed = core_->authorize(Action::describe, name); !allowed) return allowed.error();
    if (TopicPtr topic = topics().find(name)) return topic;
    return no_such_topic(name);
  }

  Result<TopicPtr> find_topic(const TopicId& id) const override {
    TopicPtr topic = topics().find(id);
    if (!topic) return Error{Errc::not_found, "no topic has this id"};
    if (const Status allowed = core_->authorize(Action::describe, topic->name); !allowed) return allowed.error();
    return topic;
  }

  std::vector<TopicPtr> list_topics(std::string_view space) const override { return list_private_topics(space, {}); }

  std::vector<TopicPtr> list_private_topics(std::string_view space, std::string_view handler) const override {
    std::vector<TopicPtr> listed = topics().list(space, handler);
    std::erase_if(listed, [this](const TopicPtr& topic) { return !core_->allows(Action::describe, topic->name); });
    return listed;
  }

  void open_topic(TopicSpec spec, Done<TopicPtr> done) override {
    Result<TopicPtr> found = find_topic(spec.name);
    if (!found.is(Errc::not_found) || !core_->shard().namespaces->makes_topics_by_use(spec.name.space)) {
      return core_->complete(std::move(done), std::move(found));
    }
    create(std::move(spec), Action::create, Creation::or_find, std::move(done));
  }

  void create_topic(TopicSpec spec, Done<TopicPtr> done) override {
    create(std::move(spec), Action::admin, Creation::must_be_new, std::move(done));
  }

  void alter_topic(const TopicPtr& topic, TopicChange change, Done<TopicPtr> done) override {
    if (change.policy) {
      done = core_->audited("topic.set_policy", topic->name, describe_change(topic->policy, *change.policy),
                            std::move(done));
    }
    const TopicPtr current = topics().find(topic->id);
    if (current && change.policy && !same_quotas(current->policy, *change.policy)) {
      if (const Status allowed = core_->authorize_quota_change(); !allowed) {
        return core_->complete(std::move(done), allowed.error());
      }
    }
    ask_registrar(Action::admin, topic->name, std::move(done),
                  [topic, change = std::move(change)](Registrar& registrar, Done<TopicPtr> reply) mutable {
                    registrar.alter(topic, std::move(change), std::move(reply));
                  });
  }

  void delete_topic(const TopicPtr& topic, TopicRemoval removal, Done<> done) override {
    done = core_->audited("topic.delete", topic->name, {}, std::move(done));
    ask_registrar(
        Action::admin, topic->name,
        [done = std::move(done)](const Result<TopicPtr>& removed) { done(removed ? Status() : removed.error()); },
        [topic, handler = core_->use().handler, removal](Registrar& registrar, Done<TopicPtr> reply) {
          registrar.remove(topic, handler, removal, std::move(reply));
        });
  }

  void delete_records(const TopicPtr& topic, PartitionIndex partition, Offset offset, Done<Offset> done) override {
    const std::string detail =
        concat("partition ", partition, offset == kLatest ? ", all" : concat(", below ", offset));
    delete_below(topic, partition, offset, core_->audited("topic.purge", topic->name, detail, std::move(done)));
  }

  void delete_below(const TopicPtr& topic, PartitionIndex partition, Offset offset, Done<Offset> done) {
    if (const Result<TopicPtr> current = check(Action::admin, topic, partition); !current) {
      return core_->complete(std::move(done), current.error());
    }
    core_->flush();
    auto on_answer = [this, topic, partition, offset, done = std::move(done)](Result<Offset> start) mutable {
      start.is(Errc::moved) ? delete_below(topic, partition, offset, std::move(done)) : done(std::move(start));
    };
    behind_appends<Offset>(
        {topic->id, partition}, core_->while_open<Offset>(std::move(on_answer)),
        [offset](Partition& owner, Done<Offset> reply) { owner.delete_records(offset, std::move(reply)); });
  }

  Result<std::unique_ptr<Producer>> producer(const TopicPtr& topic, PartitionIndex partition) override {
    Result<TopicPtr> current = check(Action::produce, topic, partition);
    if (!current) return current.error();
    return make_producer(core_, std::move(*current), partition);
  }

  std::unique_ptr<Publisher> publisher(PublisherOptions options) override {
    return make_publisher(core_, std::move(options));
  }

  Result<std::unique_ptr<Reader>> reader(const TopicPtr& topic, PartitionIndex partition) override {
    Result<TopicPtr> current = check(Action::describe, topic, partition);
    if (!current) return current.error();
    return make_reader(core_, std::move(*current), partition, Reading::traffic);
  }

  void create_subscription(SubscriptionRef subscription, SubscriptionOptions options, Done<> done) override {
    if (const Status valid = validate(options.rules); !valid) return core_->complete(std::move(done), valid);
    if (check(Action::consume, subscription)) core_->record_use(subscription.topic->id);
    each_partition<bool>(
        Action::consume, subscription, ignoring_values(std::move(done)),
        [name = subscription.name, options,
         span = subscription.partition ? 0 : subscription.topic->partitions](Partition& partition) -> Result<bool> {
          partition.subscriptions().find_or_create(name, options, span);
          return true;
        });
  }

  void set_rules(SubscriptionRef subscription, SubscriptionRules rules, Done<> done) override {
    if (const Status valid = validate(rules); !valid) return core_->complete(std::move(done), valid);
    each_subscription<bool>(Action::consume, subscription, ignoring_values(std::move(done)),
                            [rules](Subscription& found) -> Result<bool> {
                              found.set_rules(rules);
                              return true;
                            });
  }

  void delete_subscription(SubscriptionRef subscription, SubscriptionRemoval removal, Done<> done) override {
    done = audited("subscription.delete", subscription, {}, std::move(done));
    each_subscription<bool>(Action::consume, subscription, ignoring_values(std::move(done)),
                            [name = subscription.name, removal](Subscription& found) -> Result<bool> {
                              const Status removed = found.partition().subscriptions().remove(name, removal);
                              return removed ? Result<bool>(true) : removed.error();
                            });
  }

  void subscription_status(SubscriptionRef subscription, Done<SubscriptionStatus> done) override {
    auto add_up = [done = std::move(done)](Result<std::vector<SubscriptionStatus>> parts) {
      if (!parts) return done(parts.error());
      SubscriptionStatus total{.first_unacknowledged = parts->front().first_unacknowledged,
                               .visible_end = parts->front().visible_end};
      for (const SubscriptionStatus& part : *parts) {
        total.ready += part.ready;
        total.held += part.held;
        total.delayed += part.delayed;
        total.discarded += part.discarded;
        total.consumers = std::max(total.consumers, part.consumers);
      }
      done(total);
    };
    each_subscription<SubscriptionStatus>(
        Action::describe, subscription, std::move(add_up),
        [](Subscription& found) -> Result<SubscriptionStatus> { return found.status(); });
  }

  void seek_subscription(SubscriptionRef subscription, Offset offset, Done<> done) override {
    done = audited("subscription.seek", subscription, offset == kLatest ? " to the end" : concat(" to ", offset),
                   std::move(done));
    each_subscription<bool>(Action::consume, subscription, ignoring_values(std::move(done)),
                            [offset](Subscription& found) -> Result<bool> {
                              found.seek(offset);
                              found.partition().subscriptions().erase_if_abandoned(std::string(found.state().key));
                              return true;
                            });
  }

  void purge_subscription(SubscriptionRef subscription, Done<std::int64_t> done) override {
    done = audited("subscription.purge", subscription, {}, std::move(done));
    auto add_up = [done = std::move(done)](Result<std::vector<std::int64_t>> parts) {
      if (!parts) return done(parts.error());
      std::int64_t total = 0;
      for (const std::int64_t part : *parts) total += part;
      done(total);
    };
    each_subscription<std::int64_t>(Action::consume, subscription, std::move(add_up),
                                    [](Subscription& found) -> Result<std::int64_t> { return found.purge(); });
  }

  void subscribe(SubscriptionRef subscription, ConsumerOptions options, Done<std::unique_ptr<Consumer>> done) override {
    Status valid = check(Action::consume, subscription);
    if (valid && options.create) valid = validate(options.create->rules);
    if (!valid) return core_->complete(std::move(done), valid.error());
    core_->flush();
    core_->record_use(subscription.topic->id);
    broker::subscribe(core_, std::move(subscription), std::move(options), std::move(done));
  }

  void change_filters(FilterChange change, Done<> done) override {
    Status allowed = authorize_subscriber(change.subscriber);
    for (const Filter& filter : change.add) {
      if (allowed) allowed = core_->authorize(Action::consume, Resource{"filter", identity().space, filter.text});
    }
    if (!allowed) return core_->complete(std::move(done), allowed);
    const std::string key = subscriber_key(change.subscriber);
    done = core_->while_open(std::move(done));
    if (!change.rewinds.empty()) {
      // Here at once, so that what is already on its way to a consumer cannot come first.
      Subscribers& here = *core_->shard().subscribers;
      here.withhold(key);
      done = [&here, key, done = std::move(done)](const Status& changed) {
        here.resume(key);
        done(changed);
      };
    }
    with_subscribers(std::move(done),
                     [key, change = std::move(change)](Subscribers& subscribers, Done<> reply) mutable {
                       subscribers.change(key, std::move(change), std::move(reply));
                     });
  }

  void delete_subscriber(std::string subscriber, Done<> done) override {
    if (const Status allowed = authorize_subscriber(subscriber); !allowed)
      return core_->complete(std::move(done), allowed);
    const std::string key = subscriber_key(subscriber);
    with_subscribers(core_->while_open(std::move(done)),
                     [key](Subscribers& subscribers, Done<> reply) { subscribers.remove(key, std::move(reply)); });
  }

  std::vector<Filter> filters_of(std::string_view subscriber) const override {
    if (!authorize_subscriber(subscriber)) return {};
    return core_->shard().subscribers->filters_of(subscriber_key(subscriber));
  }

  void filter_statistics(Done<FilterStatistics> done) override {
    if (const Status allowed = core_->authorize(Action::describe, Resource{"namespace", identity().space, {}});
        !allowed) {
      return core_->complete(std::move(done), allowed.error());
    }
    core_->flush();
    auto total = std::make_shared<FilterStatistics>();
    Join all(core_->while_open<void>([total, done = std::move(done)](const Status& counted) {
      done(counted ? Result<FilterStatistics>(*total) : counted.error());
    }));
    // Through the ordered way, on which no partition is between two owners.
    for (std::size_t shard = 0; shard < core_->shard().commons.shards.size(); ++shard) {
      auto add = [total, part = all.part()](const Result<FilterStatistics>& share) {
        if (!share) return part(share.error());
        *total = {share->subscribers,
                  share->durable_subscribers,
                  share->filters,
                  total->retained + share->retained,
                  total->waiting + share->waiting,
                  total->dropped + share->dropped};
        part({});
      };
      core_->send_to_shard(shard, [handler = core_->use().handler, space = identity().space,
                                   reply = core_->shard().reply<FilterStatistics>(Errc::unavailable, std::move(add))](
                                      Shard& there) { reply(there.subscribers->statistics(handler, space)); });
    }
  }

  std::unique_ptr<Consumer> consume_matches(std::string subscriber, ConsumerOptions options) override {
    core_->flush();
    return broker::consume_matches(core_, std::move(subscriber), std::move(options));
  }

  void find_retained(std::string filter, Done<std::vector<Retained>> done) override {
    const Status valid = is_filter(filter)
                             ? core_->authorize(Action::consume, Resource{"filter", identity().space, filter})
                             : Error{Errc::invalid_argument, concat(quote(filter), " is not a filter")};
    if (!valid) return core_->complete(std::move(done), valid.error());
    core_->flush();

    using Values = std::vector<RetainedValue>;
    auto values = std::make_shared<Values>();
    Join all(core_->reply<void>(Errc::unavailable, [core = core_, values, done = std::move(done)](const Status& found) {
      if (!found) return done(found.error());
      std::vector<Retained> allowed;
      for (RetainedValue& value : newest_per_subject(std::move(*values))) {
        const TopicName& topic = value.retained.topic->name;
        if (core->allows(Action::consume, Resource{"subject", topic.space, value.subject, topic.local})) {
          allowed.push_back(std::move(value.retained));
        }
      }
      done(std::move(allowed));
    }));
    for (const TopicPtr& topic : topics_with_retained(core_->shard(), identity().space, filter)) {
      for (PartitionId id{topic->id, 0}; id.index < topic->partitions; ++id.index) {
        auto collect = [values, part = all.part()](Result<Values> found) {
          if (found) std::move(found->begin(), found->end(), std::back_inserter(*values));
          part(found || found.is(Errc::not_found) ? Status() : found.error());
        };
        behind_appends<Values>(id, std::move(collect), [filter](Partition& partition, Done<Values> reply) {
          reply(partition.retained().find(filter));
        });
      }
    }
  }

  void call_home(std::string_view kind, std::string key, std::string request, Done<std::string> done) override {
    const Status allowed =
        key.size() <= kMaxHomeKeyBytes
            ? core_->authorize(Action::consume, Resource{kind, identity().space, key})
            : Error{Errc::invalid_argument, concat("the name of a ", kind, " may have ", kMaxHomeKeyBytes, " bytes")};
    if (!allowed) return core_->complete(std::move(done), allowed.error());
    core_->flush();
    std::string home = home_name(concat(core_->use().handler, '/', kind), identity().space, key);
    const Slot slot = home_slot(home);
    // Not behind record_use(): calls to Homes keep their order per shard, and not only per client.
    core_->shard().router.to_slot(slot, [home = std::move(home), request = std::move(request),
                                         reply = core_->reply(Errc::moved, std::move(done))](Shard& owner) mutable {
      owner.homes->call(home, std::move(request), std::move(reply));
    });
  }

  Transactions& transactions() override {
    if (!transactions_) transactions_ = make_transactions(core_);
    return *transactions_;
  }

  Schemas& schemas() override {
    if (!schemas_) schemas_ = make_schemas(core_);
    return *schemas_;
  }

  Tenancy& tenancy() override {
    if (!tenancy_) tenancy_ = make_tenancy(core_);
    return *tenancy_;
  }

  Operations& operations() override {
    if (!operations_) operations_ = make_operations(core_);
    return *operations_;
  }

  Users& users() override {
    if (!users_) users_ = core_->shard().gatekeeper->realm().users(core_->use().handler, identity());
    return *users_;
  }

  Monitor& monitor() override {
    if (!monitor_) monitor_ = make_monitor(core_);
    return *monitor_;
  }

 private:
  template <typename T>
  Done<T> audited(std::string action, const SubscriptionRef& subscription, const std::string& more, Done<T> done) {
    std::string detail = concat("subscription ", quote(subscription.name));
    if (subscription.partition) detail += concat(" in partition ", *subscription.partition);
    return core_->audited(std::move(action), subscription.topic->name, detail + more, std::move(done));
  }

  const TopicDirectory& topics() const { return *core_->shard().topics; }

  std::string subscriber_key(std::string_view subscriber) const {
    return Subscribers::key(core_->use().handler, identity().space, subscriber);
  }

  Status authorize_subscriber(std::string_view subscriber) const {
    return core_->authorize(Action::consume, Resource{"subscriber", identity().space, subscriber});
  }

  // The topic as it is now, if the action is allowed and the partition exists.
  Result<TopicPtr> check(Action action, const TopicPtr& topic, std::optional<PartitionIndex> partition) const {
    if (const Status allowed = core_->authorize(action, topic->name); !allowed) return allowed.error();
    TopicPtr current = topics().find(topic->id);
    if (!current) return no_such_topic(topic->name);
    if (partition.value_or(0) < current->partitions) return current;
    return Error{Errc::not_found, concat("topic ", quote(topic->name.full()), " has no partition ", *partition)};
  }

  // Also brings the reference's topic up to date.
  Status check(Action action, SubscriptionRef& subscription) const {
    Result<TopicPtr> current = check(action, subscription.topic, subscription.partition);
    if (!current) return current.error();
    subscription.topic = std::move(*current);
    if (!subscription.name.empty() && subscription.name.size() <= kMaxSubscriptionNameBytes) return {};
    return Error{Errc::invalid_argument,
                 concat("a subscription's name needs 1 to ", kMaxSubscriptionNameBytes, " bytes")};
  }

  void create(TopicSpec spec, Action action, Creation creation, Done<TopicPtr> done) {
    if (const Status allowed = same_quotas({}, spec.policy) ? Status() : core_->authorize_quota_change(); !allowed) {
      return core_->complete(std::move(done), allowed.error());
    }
    const TopicName name = spec.name;
    ask_registrar(
        action, name, std::move(done),
        [spec = std::move(spec), use = core_->use(), creation](Registrar& registrar, Done<TopicPtr> reply) mutable {
          registrar.create(std::move(spec), std::move(use), creation, std::move(reply));
        });
  }

  void ask_registrar(Action action, const TopicName& name, Done<TopicPtr> done,
                     Callback<void(Registrar&, Done<TopicPtr>)> request) {
    if (const Status allowed = core_->authorize(action, name); !allowed)
      return core_->complete(std::move(done), allowed.error());
    core_->flush();
    core_->send_to_registrar(
        [request = std::move(request), reply = core_->reply(Errc::outcome_unknown, std::move(done))](
            Registrar& registrar) mutable { request(registrar, std::move(reply)); });
  }

  // Through the ordered way, so that a consumer attached before a change is in place when it holds.
  void with_subscribers(Done<> done, Callback<void(Subscribers&, Done<>)> request) {
    core_->flush();
    core_->send_to_shard(
        0, [request = std::move(request), reply = core_->shard().reply(Errc::outcome_unknown, std::move(done))](
               Shard& first) mutable { request(*first.subscribers, std::move(reply)); });
  }

  template <typename T>
  void behind_appends(const PartitionId& id, Done<T> done, Callback<void(Partition&, Done<T>)> work) {
    core_->send(id, [work = std::move(work), reply = core_->shard().reply<T>(Errc::outcome_unknown, std::move(done))](
                        Result<Partition*> owner) mutable {
      if (!owner) return reply(owner.error());
      Partition& partition = **owner;
      partition.after_appends([&partition, work = std::move(work), reply = std::move(reply)]() mutable {
        work(partition, std::move(reply));
      });
    });
  }

  // Runs `work` in each partition of the subscription, and collects its values once their effects
  // are durable. A partition that says not_found counts only if all do: it may be newer than the subscription.
  template <typename T, typename Work>
  void each_partition(Action action, SubscriptionRef& subscription, Done<std::vector<T>> done, Work work) {
    if (const Status valid = check(action, subscription); !valid)
      return core_->complete(std::move(done), valid.error());
    core_->flush();
    auto values = std::make_shared<std::vector<T>>();
    auto missing = std::make_shared<Status>();
    Join all(core_->while_open<void>([values, missing, done = std::move(done)](const Status& status) {
      if (!status) return done(status.error());
      values->empty() ? done(missing->error()) : done(std::move(*values));
    }));
    const PartitionIndex first = subscription.partition.value_or(0);
    const PartitionIndex end = subscription.partition ? first + 1 : subscription.topic->partitions;
    for (PartitionId id{subscription.topic->id, first}; id.index < end; ++id.index) {
      auto collect = [values, missing, part = all.part()](Result<T> value) {
        if (value) values->push_back(std::move(*value));
        if (value.is(Errc::not_found)) *missing = value.error();
        part(value || value.is(Errc::not_found) ? Status() : value.error());
      };
      behind_appends<T>(id, std::move(collect), [work, action](Partition& partition, Done<T> reply) {
        Result<T> value = work(partition);
        if (!value || action == Action::describe) return reply(std::move(value));
        partition.commit([value = std::move(value), reply = std::move(reply)](const Status& committed) {
          reply(committed ? value : committed.error());
        });
      });
    }
  }

  template <typename T, typename Work>
  void each_subscription(Action action, SubscriptionRef& subscription, Done<std::vector<T>> done, Work work) {
    each_partition<T>(action, subscription, std::move(done),
                      [name = subscription.name, work](Partition& partition) -> Result<T> {
                        Subscription* found = partition.subscriptions().find(SubscriptionSet::key_for_name(name));
                        if (found == nullptr) return no_such_subscription(name);
                        return work(*found);
                      });
  }

  static Done<std::vector<bool>> ignoring_values(Done<> done) {
    return
        [done = std::move(done)](const Result<std::vector<bool>>& result) { done(result ? Status() : result.error()); };
  }

  std::shared_ptr<ClientCore> core_;
  std::unique_ptr<Transactions> transactions_;
  std::unique_ptr<Schemas> schemas_;
  std::unique_ptr<Tenancy> tenancy_;
  std::unique_ptr<Operations> operations_;
  std::unique_ptr<Users> users_;
  std::unique_ptr<Monitor> monitor_;
};

}  // namespace

std::unique_ptr<Client> make_client(std::shared_ptr<ClientCore> core) {
  return std::make_unique<ClientHandle>(std::move(core));
}

}  // namespace braid::broker
