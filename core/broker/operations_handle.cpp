#include <algorithm>

#include "braid/operations.h"
#include "braid/text.h"
#include "broker/handles.h"
#include "broker/partition.h"
#include "broker/partition_report.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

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
                       std::move(*current), partition);
  }

  void skip(const TopicPtr& topic, PartitionIndex partition, std::string subscription, Offset end, std::int64_t most,
            Done<std::int64_t> done) override {
    ask<std::int64_t>(Action::consume, topic, partition, std::move(done),
                      [name = std::move(subscription), end, most](Partition& owner, Done<std::int64_t> reply) {
                        Subscription* found = find_reported(owner, name);
                        if (found == nullptr) return reply(no_such_subscription(name));
                        const std::int64_t skipped = found->skip({owner.status().start, end}, most);
                        owner.commit([skipped, reply = std::move(reply)](const Status& committed) {
                          reply(committed ? Result<std::int64_t>(skipped) : committed.error());
                        });
                      });
  }

  void edit_topic(const TopicPtr& topic, std::function<void(TopicSpec&)> edit, Done<> done) override {
    if (const Status allowed = core_->authorize(Action::admin, topic->name); !allowed) {
      return core_->complete(std::move(done), allowed);
    }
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
