#include "braid/formats.h"
#include "braid/text.h"
#include "broker/consumer_handle.h"
#include "broker/handles.h"
#include "broker/partition.h"
#include "broker/subject_mapping.h"
#include "broker/subscribers.h"

namespace braid::broker {
namespace {

struct JoinRequest {
  std::string subscription;
  Member member;
  std::optional<SubscriptionOptions> create;
  Terms terms;
  PartitionIndex span;
  bool discards;
};

void join_at_owner(Partition& partition, JoinRequest request, Done<Persistence> done) {
  SubscriptionSet& subscriptions = partition.subscriptions();
  const std::string& name = request.subscription;
  Subscription* subscription = request.create ? &subscriptions.find_or_create(name, *request.create, request.span)
                                              : subscriptions.find(SubscriptionSet::key_for_name(name));
  if (subscription == nullptr) return done(no_such_subscription(name));
  if (request.discards) subscription = &subscriptions.discards_of(subscription->state());
  if (const Status joined = subscription->join(std::move(request.member), request.terms); !joined) {
    return done(Error{joined.error().code, concat("subscription ", quote(name), ": ", joined.error().message)});
  }
  // Before anything is delivered, so that a restart knows that something may have been.
  partition.commit([persistence = subscription->state().persistence, done = std::move(done)](const Status& committed) {
    done(committed ? Result<Persistence>(persistence) : committed.error());
  });
}

// A consumer of a named subscription. Its sources are partitions.
class TopicConsumer final : public ConsumerHandle {
 public:
  TopicConsumer(std::shared_ptr<ClientCore> client, SubscriptionRef subscription, ConsumerOptions options)
      : ConsumerHandle(std::move(client), std::move(options)),
        subscription_(std::move(subscription)),
        key_(SubscriptionSet::key_for_name(subscription_.name)) {
    if (this->options().discards) key_ = SubscriptionSet::key_for_discards(key_);
    core().shard().consumers->follow(subscription_.topic->id, id());
  }

  ~TopicConsumer() override {
    leave();
    if (core().has_node()) core().shard().consumers->unfollow(subscription_.topic->id, id());
  }

  using ConsumerHandle::begin;

  void join(Done<> done) {
    if (options().create || subscription_.partition)
      return join_up_to(sources_wanted(), options().create, std::move(done));
    // The first partition says whether the subscription exists. The others may be newer than it.
    join_up_to(1, std::nullopt, [this, done = std::move(done)](const Status& joined) mutable {
      joined ? join_new_partitions(std::move(done)) : done(joined);
    });
  }

  void take(std::int64_t records, Done<std::vector<Delivery>> done) override {
    core().flush();
    using Taken = std::vector<Delivery>;
    if (const Status allowed = authorize(); !allowed) {
      return core().complete<Taken>(lifetime().guard(std::move(done)), allowed.error());
    }
    const Allowance allowance = allowance_for(subscription_.topic);
    // One that can be told when to try again need not wait.
    if (options().on_active && allowance.debt(core().shard().loop.uptime()) > Duration{0}) {
      core().complete<Taken>(lifetime().guard(std::move(done)), Taken());
      if (std::exchange(awaits_rate_, true)) return;
      return core().throttle().when_readable(*subscription_.topic, allowance, lifetime().guard([this] {
        awaits_rate_ = false;
        on_active(partition_of(next_source_).index, true);
      }));
    }
    if (allowance.limited()) records = std::min(records, allowance.portion_of({records, 0}));
    auto pay = [this, done = std::move(done)](Result<Taken> taken) {
      if (taken) {
        for (const Delivery& delivery : *taken) pay_for(delivery, allowance_for(delivery.topic));
      }
      done(std::move(taken));
    };
    core().throttle().when_readable(*subscription_.topic, allowance,
                                    lifetime().guard([this, records, pay = std::move(pay)]() mutable {
                                      take_from(source_count(), records, std::move(pay));
                                    }));
  }

  void on_topic_changed(const TopicPtr& topic) override {
    if (!topic)
      return close({Errc::not_found, concat("topic ", quote(subscription_.topic->name.full()), " was deleted")});
    subscription_.topic = topic;
    catch_up();
  }

  // Follows the topic's growth.
  void catch_up() {
    if (stopped() || !persistence_) return;
    join_new_partitions(lifetime().guard([this](const Status& joined) {
      if (!joined) close(joined.error());
    }));
  }

 private:
  Status authorize() const override { return core().authorize(Action::consume, subscription_.topic->name); }
  std::size_t sources_wanted() const { return subscription_.partition ? 1 : subscription_.topic->partitions; }

  Terms terms() const {
    const ConsumerOptions& asked = options();
    return {asked.sharing, asked.pull_only, asked.slots, asked.keeps_key_order, asked.delays, asked.compacted};
  }

  void join_new_partitions(Done<> done) {
    join_up_to(sources_wanted(), SubscriptionOptions{*persistence_, kEarliest}, std::move(done));
  }

  void join_up_to(std::size_t sources, const std::optional<SubscriptionOptions>& create, Done<> done) {
    Join all(std::move(done));
    const PartitionIndex span = subscription_.partition && !create ? 0 : subscription_.topic->partitions;
    // One that was closed has already left, and would stay a member of whatever it joined now.
    while (!stopped() && source_count() < sources) {
      auto on_joined = [learn = lifetime().guard([this](Persistence found) { persistence_ = found; }),
                        part = all.part()](const Result<Persistence>& joined) mutable {
        if (joined) learn(*joined);
        part(joined ? Status() : joined.error());
      };
      Member member = add_source();
      member.handler = core().use().handler;
      member.address = core().peer_address();
      member.since = core().shard().loop.now();
      const PartitionId partition = partition_of(member.source);
      core().send(
          partition,
          [request = JoinRequest{subscription_.name, std::move(member), create, terms(), span, options().discards},
           reply =
               core().shard().reply<Persistence>(Errc::moved, std::move(on_joined))](Result<Partition*> owner) mutable {
            owner ? join_at_owner(**owner, std::move(request), std::move(reply)) : reply(owner.error());
          });
    }
  }

  PartitionId partition_of(std::uint32_t source) const {
    return {subscription_.topic->id, subscription_.partition.value_or(source)};
  }

  void send_command(std::uint32_t source, const Command& command) override {
    with_subscription(partition_of(source), [id = id(), command](Result<Subscription*> found) {
      if (!found) return;
      Subscription& subscription = **found;
      subscription.apply(id, command);
      if (command.kind != Command::Kind::leave) return;
      subscription.partition().subscriptions().erase_if_abandoned(std::string(subscription.state().key));
    });
  }

  void with_subscription(const PartitionId& partition, SubscriptionTask task) override {
    core().send(partition, [key = key_, id = id(), task = std::move(task)](Result<Partition*> owner) {
      task(owner ? find_subscription(**owner, key, id) : owner.error());
    });
  }

  static Result<Subscription*> find_subscription(Partition& partition, const std::string& key, ConsumerId consumer) {
    Subscription* subscription = partition.subscriptions().find(key);
    if (subscription != nullptr && subscription->has_consumer(consumer)) return subscription;
    return Error{Errc::not_found, "the consumer was closed"};
  }

  // Tries `sources_left` partitions in turn, until one has something.
  void take_from(std::size_t sources_left, std::int64_t records, Done<std::vector<Delivery>> done) {
    using Taken = std::vector<Delivery>;
    auto on_taken = [this, sources_left, records, done = std::move(done)](Result<Taken> taken) mutable {
      if (taken.is(Errc::moved)) return take_from(sources_left, records, std::move(done));
      next_source_ = (next_source_ + 1) % source_count();
      if (taken && taken->empty() && sources_left > 1) return take_from(sources_left - 1, records, std::move(done));
      done(std::move(taken));
    };
    Done<Taken> reply = core().reply<Taken>(Errc::moved, lifetime().guard(std::move(on_taken)));
    core().send(partition_of(next_source_),
                [key = key_, id = id(), records, reply = std::move(reply)](Result<Partition*> owner) mutable {
                  if (!owner) return reply(owner.error());
                  Partition& partition = **owner;
                  partition.after_appends([&partition, key, id, records, reply = std::move(reply)]() mutable {
                    const Result<Subscription*> subscription = find_subscription(partition, key, id);
                    if (!subscription) return reply(subscription.error());
                    (*subscription)->take(id, records, std::move(reply));
                  });
                });
  }

  SubscriptionRef subscription_;
  std::string key_;
  std::optional<Persistence> persistence_;  // Known once a partition is joined.
  std::uint32_t next_source_ = 0;
  bool awaits_rate_ = false;
};

// A consumer of a subscriber's matches. Its sources are shards.
class MatchConsumer final : public ConsumerHandle {
 public:
  MatchConsumer(std::shared_ptr<ClientCore> client, std::string name, ConsumerOptions options)
      : ConsumerHandle(std::move(client), std::move(options)),
        key_(Subscribers::key(core().use().handler, core().identity().space, name)),
        name_(std::move(name)) {
    const Status allowed = authorize();
    if (!allowed) close(allowed.error());
    for (std::size_t shard = 0; allowed && shard < core().shard().commons.shards.size(); ++shard) {
      core().send_to_shard(shard,
                           [key = key_, member = add_source()](Shard& there) { there.subscribers->join(key, member); });
    }
    begin();
  }

  ~MatchConsumer() override { leave(); }

  void take(std::int64_t /*records*/, Done<std::vector<Delivery>> done) override {
    core().complete<std::vector<Delivery>>(lifetime().guard(std::move(done)),
                                           Error{Errc::unsupported, "a subscriber's records cannot be pulled"});
  }

  void acknowledge_in(const Transactor& /*transactor*/, const PartitionId& /*source*/,
                      std::vector<OffsetRange> /*offsets*/, Done<> done) override {
    core().complete<void>(lifetime().guard(std::move(done)),
                          Error{Errc::unsupported, "a subscriber's records cannot be acknowledged in a transaction"});
  }

  void receive(std::uint32_t source, std::uint32_t generation, std::vector<Delivery> deliveries) override {
    // Its filters may be from before a right was taken away.
    if (core().restricts_subjects() ||
        !core().allows(Action::consume, Resource{"namespace", core().identity().space})) {
      for (Delivery& delivery : deliveries) drop_forbidden(source, delivery);
      std::erase_if(deliveries, [](const Delivery& delivery) { return delivery.offsets.empty(); });
    }
    ConsumerHandle::receive(source, generation, std::move(deliveries));
  }

 private:
  Status authorize() const override {
    return core().authorize(Action::consume, Resource{"subscriber", core().identity().space, name_});
  }
  bool withheld() const override { return core().shard().subscribers->is_withheld(key_); }

  // A grant on a filter never opens the topic: each record's own subject must be allowed.
  void drop_forbidden(std::uint32_t source, Delivery& delivery) {
    const Result<RecordsPtr> records = decode(delivery.entry);
    const Topic& topic = *delivery.topic;
    const SubjectMap& subjects = *core().shard().commons.subjects;
    OffsetSet allowed;
    Delivery forbidden = delivery;
    forbidden.offsets.clear();
    for (const OffsetRange& range : delivery.offsets) {
      for (Offset offset = range.begin; offset < range.end; ++offset) {
        const Record* record = records ? (*records)->at(offset) : nullptr;
        if (record != nullptr &&
            core().allows(Action::consume, Resource{"subject", topic.name.space, subjects.subject_of(topic, *record),
                                                    topic.name.local})) {
          allowed.add({offset, offset + 1});
        } else {
          forbidden.offsets.push_back({offset, offset + 1});
          acknowledge(delivery.source(), forbidden.offsets.back());
        }
      }
    }
    delivery.offsets = allowed.within();
    refund(source, forbidden);
  }

  void send_command(std::uint32_t source, const Command& command) override {
    core().send_to_shard(
        source, [key = key_, id = id(), command](Shard& there) { there.subscribers->apply(key, id, command); });
  }

  void with_subscription(const PartitionId& partition, SubscriptionTask task) override {
    core().send(partition, [key = key_, partition, task = std::move(task)](Result<Partition*> owner) {
      if (!owner) return task(owner.error());
      if (Subscriber* subscriber = (*owner)->shard().subscribers->find(key)) {
        const auto found = subscriber->subscriptions.find(partition);
        if (found != subscriber->subscriptions.end()) return task(found->second);
      }
      task(Error{Errc::not_found, "nothing waits for the subscriber here"});
    });
  }

  std::string key_;
  std::string name_;
};

}  // namespace

void subscribe(std::shared_ptr<ClientCore> core, SubscriptionRef subscription, ConsumerOptions options,
               Done<std::unique_ptr<Consumer>> done) {
  auto consumer = std::make_unique<TopicConsumer>(core, std::move(subscription), std::move(options));
  TopicConsumer& joining = *consumer;
  auto on_joined = [consumer = std::move(consumer), done = std::move(done)](const Status& joined) mutable {
    if (!joined) {
      consumer.reset();
      return done(joined.error());
    }
    consumer->begin();
    consumer->catch_up();
    done(std::unique_ptr<Consumer>(std::move(consumer)));
  };
  joining.join(core->while_open<void>(std::move(on_joined)));
}

std::unique_ptr<Consumer> consume_matches(std::shared_ptr<ClientCore> core, std::string subscriber,
                                          ConsumerOptions options) {
  ConsumerOptions relevant{.on_deliveries = std::move(options.on_deliveries),
                           .on_closed = std::move(options.on_closed)};
  return std::make_unique<MatchConsumer>(std::move(core), std::move(subscriber), std::move(relevant));
}

}  // namespace braid::broker
