#include <algorithm>

#include "braid/operations.h"
#include "braid/text.h"
#include "broker/handler_hooks.h"
#include "broker/handles.h"
#include "broker/partition.h"
#include "broker/partition_report.h"
#include "broker/policy_text.h"
#include "broker/rewinding.h"
#include "broker/subscribers.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

std::string describe(const Reposition& reposition) {
  constexpr std::size_t kLongEnough = 1024;
  std::string text = concat("subscription ", quote(reposition.name), " to partition:offset");
  for (const auto& [partition, offset] : reposition.offsets) {
    if (text.size() > kLongEnough) return text + " ...";
    text += concat(' ', partition, ':', offset);
  }
  return text;
}

class OperationsHandle final : public Operations {
 public:
  explicit OperationsHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  void users_of(const TopicPtr& topic, Done<TopicUsers> done) override {
    if (const Status allowed = core_->authorize(Action::describe, topic->name); !allowed) {
      return core_->complete(std::move(done), allowed.error());
    }
    auto total = std::make_shared<TopicUsers>();
    Join all(core_->reply<void>(Errc::unavailable, [total, done = std::move(done)](const Status& asked) {
      done(asked ? Result<TopicUsers>(std::move(*total)) : asked.error());
    }));
    for (const TopicUsersSource& source : core_->shard().topic_users_sources) {
      source(core_->identity(), topic, [total, part = all.part()](Result<TopicUsers> users) {
        if (!users) return part(users.error());
        std::ranges::move(users->writers, std::back_inserter(total->writers));
        std::ranges::move(users->groups, std::back_inserter(total->groups));
        part({});
      });
    }
  }

  void report(const TopicPtr& topic, PartitionIndex partition, Done<PartitionReport> done) override {
    ask<PartitionReport>(Action::describe, topic, partition, std::move(done),
                         [](Partition& owner, const Done<PartitionReport>& reply) { reply(report_on(owner)); });
  }

  void backlog(const TopicPtr& topic, PartitionIndex partition, std::string subscription, std::size_t most,
               Done<std::vector<OffsetRange>> done) override {
    using Ranges = std::vector<OffsetRange>;
    ask<Ranges>(Action::describe, topic, partition, std::move(done),
                [name = std::move(subscription), most](Partition& owner, const Done<Ranges>& reply) {
                  const Subscription* found = find_reported(owner, name);
                  if (found == nullptr) return reply(no_such_subscription(name));
                  const OffsetSet& unacknowledged = found->state().cursor.unacknowledged();
                  const PartitionStatus stored = owner.status();
                  Ranges ranges;
                  for (OffsetRange range = unacknowledged.first_from(stored.start);
                       range.begin < stored.end && ranges.size() < most; range = unacknowledged.first_from(range.end)) {
                    ranges.push_back({range.begin, std::min(range.end, stored.end)});
                  }
                  reply(std::move(ranges));
                });
  }

  Result<std::unique_ptr<Reader>> reader(const TopicPtr& topic, PartitionIndex partition) override {
    Result<TopicPtr> current = check(Action::describe, topic, partition);
    if (!current) return current.error();
    // In the name of a handler that has used the topic, so that no new use is recorded.
    const std::string& owner = (*current)->name.private_to;
    Use known{owner.empty() ? (*current)->used_by.front() : owner};
    return make_reader(std::make_shared<ClientCore>(core_->shard(), std::move(known), core_->identity(), nullptr),
                       std::move(*current), partition, Reading::look);
  }

  void skip(const TopicPtr& topic, PartitionIndex partition, std::string subscription, Offset end, std::int64_t most,
            Done<std::int64_t> done) override {
    done = core_->audited("subscription.skip", topic->name,
                          concat("subscription ", quote(subscription), " in partition ", partition), std::move(done));
    ask<std::int64_t>(Action::consume, topic, partition, std::move(done),
                      [name = std::move(subscription), end, most](Partition& owner, Done<std::int64_t> reply) {
                        Subscription* found = find_reported(owner, name);
                        if (found == nullptr) return reply(no_such_subscription(name));
                        const std::int64_t skipped = found->skip({owner.status().start, end}, most, Drop::purged);
                        owner.commit([skipped, reply = std::move(reply)](const Status& committed) {
                          reply(committed ? Result<std::int64_t>(skipped) : committed.error());
                        });
                      });
  }

  void reposition(Reposition reposition, Done<> done) override {
    const TopicPtr& topic = reposition.topic;
    done = core_->audited("subscription.seek", topic->name, describe(reposition), std::move(done));
    const PartitionIndex last = reposition.offsets.empty() ? 0 : reposition.offsets.rbegin()->first;
    if (const Result<TopicPtr> current = check(Action::consume, topic, last); !current) {
      return core_->complete(std::move(done), current.error());
    }
    Done<> reply = core_->reply(Errc::outcome_unknown, std::move(done));
    for (const auto& [handler, hooks] : core_->shard().hooks) {
      if (hooks->group_mover && reposition.name.starts_with(concat(handler, kGroupInfix))) {
        return hooks->group_mover(core_->identity(), std::move(reposition), std::move(reply));
      }
    }
    const std::string key = reported_subscriber_key(topic->name.space, reposition.name);
    core_->shard().subscribers->find(key) != nullptr ? move_subscriber(key, reposition, std::move(reply))
                                                     : move_subscription(reposition, std::move(reply));
  }

  Result<std::vector<RecordView>> views_of(const TopicPtr& topic, PartitionIndex partition, const EntryPtr& entry,
                                           Offset offset) override {
    if (const Result<TopicPtr> current = check(Action::consume, topic, partition); !current) return current.error();
    if (offset < entry->first_offset || offset >= entry->end_offset()) {
      return Error{Errc::out_of_range, concat("the entry does not hold offset ", offset)};
    }
    std::vector<RecordView> views;
    for (const auto& [handler, hooks] : core_->shard().hooks) {
      if (!hooks->viewer) continue;
      const std::string& owner = topic->name.private_to;
      views.push_back(owner.empty() || owner == handler
                          ? hooks->viewer(core_->identity(), topic, partition, entry, offset)
                          : RecordView{.withheld = concat("the topic is private to ", owner)});
      views.back().protocol = handler;
    }
    return views;
  }

  void edit_topic(const TopicPtr& topic, std::function<void(TopicSpec&)> edit, Done<> done) override {
    TopicSpec wanted = *topic;
    edit(wanted);
    done =
        core_->audited("topic.set_policy", topic->name, describe_change(topic->policy, wanted.policy), std::move(done));
    const Result<TopicPtr> current = check(Action::admin, topic, 0);
    const Status allowed =
        current ? guard_quotas<TopicSpec>(*core_, **current, edit, &TopicSpec::policy) : current.error();
    if (!allowed) return core_->complete(std::move(done), allowed);
    core_->send_to_registrar(
        [topic, edit = std::move(edit),
         reply = core_->reply(Errc::outcome_unknown, std::move(done))](Registrar& registrar) mutable {
          registrar.edit(topic, std::move(edit), [reply = std::move(reply)](const Result<TopicPtr>& edited) {
            reply(edited ? Status() : edited.error());
          });
        });
  }

  void build_compacted_view(const TopicPtr& topic, PartitionIndex partition, Done<> done) override {
    ask<void>(Action::admin, topic, partition, std::move(done), [](Partition& owner, Done<> reply) {
      owner.compacted_view().build();
      owner.commit(std::move(reply));
    });
  }

  void reload(const TopicPtr& topic, PartitionIndex partition, Done<> done) override {
    if (const Result<TopicPtr> current = check(Action::admin, topic, partition); !current) {
      return core_->complete(std::move(done), current.error());
    }
    const PartitionId id{topic->id, partition};
    core_->send(id,
                [id, reply = core_->reply(Errc::outcome_unknown, std::move(done))](Result<Partition*> owner) mutable {
                  if (!owner) return reply(owner.error());
                  Shard& shard = (*owner)->shard();
                  shard.partitions->discard(id);
                  // Through the router, since its slot may be about to move.
                  send_to_partition(shard, id, [reply = std::move(reply)](const Result<Partition*>& loaded) {
                    reply(loaded ? Status() : loaded.error());
                  });
                });
  }

 private:
  // A partition that lacks the subscription counts only if all do: it may be newer.
  void move_subscription(const Reposition& reposition, Done<> done) {
    auto found_any = std::make_shared<bool>(reposition.offsets.empty());
    Join all([found_any, name = reposition.name, done = std::move(done)](const Status& moved) {
      done(moved && !*found_any ? no_such_subscription(name) : moved);
    });
    for (const auto& [partition, offset] : reposition.offsets) {
      auto on_moved = [found_any, part = all.part()](const Status& moved) {
        *found_any = *found_any || moved;
        part(moved.is(Errc::not_found) ? Status() : moved);
      };
      ask<void>(Action::consume, reposition.topic, partition, std::move(on_moved),
                [name = reposition.name, offset = offset](Partition& owner, Done<> reply) {
                  const std::string key = SubscriptionSet::key_for_name(name);
                  Subscription* found = owner.subscriptions().find(key);
                  if (found == nullptr) return reply(no_such_subscription(name));
                  found->seek(offset);
                  owner.subscriptions().erase_if_abandoned(key);
                  owner.commit(std::move(reply));
                });
    }
  }

  // What lies behind is added first, since that alone can be refused.
  void move_subscriber(const std::string& key, const Reposition& reposition, Done<> done) {
    const Subscriber& subscriber = *core_->shard().subscribers->find(key);
    RewindRequest request{.subscriber_key = key,
                          .space = std::string(subscriber.space),
                          .max_backlog = subscriber.max_backlog,
                          .change_filters = [](const Done<>& changed) { changed({}); },
                          .abandoned = std::make_shared<bool>(false),
                          .only_from = std::map<PartitionId, Offset>()};
    for (const Filter& filter : subscriber.filters) request.rewinds.push_back({filter.text});
    for (const auto& [index, offset] : reposition.offsets)
      request.only_from->emplace(PartitionId{reposition.topic->id, index}, offset);
    auto skip_earlier = [&shard = core_->shard(), starts = *request.only_from, name = reposition.name,
                         done = std::move(done)](const Status& rewound) mutable {
      if (!rewound) return done(rewound);
      Join all(std::move(done));
      for (const auto& [id, start] : starts) {
        send_to_partition(shard, id,
                          [name, start = start,
                           reply = shard.reply(Errc::outcome_unknown, all.part())](Result<Partition*> owner) mutable {
                            if (!owner) return reply(owner.error());
                            if (Subscription* found = find_reported(**owner, name))
                              found->skip({0, start}, kEndlessOffset, Drop::purged);
                            (*owner)->commit(std::move(reply));
                          });
      }
    };
    rewind(core_->shard(), std::move(request), std::move(skip_earlier));
  }

  Result<TopicPtr> check(Action action, const TopicPtr& topic, PartitionIndex partition) const {
    if (const Status allowed = core_->authorize(action, topic->name); !allowed) return allowed.error();
    TopicPtr current = core_->shard().topics->find(topic->id);
    if (!current) return no_such_topic(topic->name);
    if (partition < current->partitions) return current;
    return Error{Errc::not_found, concat("topic ", quote(topic->name.full()), " has no partition ", partition)};
  }

  // Runs `work` on the partition's owner, behind the appends under way.
  template <typename T>
  void ask(Action action, const TopicPtr& topic, PartitionIndex partition, Done<T> done,
           Callback<void(Partition&, Done<T>)> work) {
    if (const Result<TopicPtr> current = check(action, topic, partition); !current) {
      return core_->complete(std::move(done), current.error());
    }
    core_->flush();
    core_->send({topic->id, partition},
                [work = std::move(work),
                 reply = core_->reply<T>(Errc::outcome_unknown, std::move(done))](Result<Partition*> owner) mutable {
                  if (!owner) return reply(owner.error());
                  Partition& open = **owner;
                  open.after_appends([&open, work = std::move(work), reply = std::move(reply)]() mutable {
                    work(open, std::move(reply));
                  });
                });
  }

  std::shared_ptr<ClientCore> core_;
};

}  // namespace

std::unique_ptr<Operations> make_operations(std::shared_ptr<ClientCore> core) {
  return std::make_unique<OperationsHandle>(std::move(core));
}

}  // namespace braid::broker
