#include "broker/handles.h"
#include "broker/partition.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

// The entry as a reader of committed records sees it.
EntryPtr committed_view(const Partition& partition, EntryPtr entry) {
  if (!partition.transactions().is_aborted(*entry)) return entry;
  auto emptied = std::make_shared<Entry>(*entry);
  const Batch& batch = entry->batch;
  emptied->batch = {.count = batch.count,
                    .min_timestamp = batch.min_timestamp,
                    .max_timestamp = batch.max_timestamp,
                    .missing = batch.count};
  return emptied;
}

ReadResult isolate(const Partition& partition, std::vector<EntryPtr> entries, Isolation isolation) {
  const Offset end = partition.visible_end(isolation);
  while (!entries.empty() && entries.back()->end_offset() > end) entries.pop_back();
  ReadResult result{std::move(entries), partition.status()};
  if (isolation == Isolation::decided) result.aborted = partition.transactions().aborted_among(result.entries);
  if (isolation == Isolation::committed) {
    for (EntryPtr& entry : result.entries) entry = committed_view(partition, std::move(entry));
  }
  return result;
}

Traffic::Amount amount_from(const std::vector<EntryPtr>& entries, Offset from) {
  Traffic::Amount amount;
  for (const EntryPtr& entry : entries) {
    const Batch& batch = entry->batch;
    amount.records += std::min<std::int64_t>(batch.count - batch.missing, entry->end_offset() - from);
    amount.bytes += std::ssize(batch.body);
  }
  return amount;
}

class ReaderHandle final : public Reader {
 public:
  ReaderHandle(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition, Reading reading)
      : core_(std::move(core)),
        topic_(std::move(topic)),
        partition_{topic_->id, partition},
        id_(core_->shard().new_handle_id()),
        reading_(reading) {}

  ~ReaderHandle() override {
    if (!waiting_ || !core_->has_node()) return;
    core_->send(partition_, [id = id_](Result<Partition*> partition) {
      if (partition) (*partition)->cancel_wait(id);
    });
  }

  void set_isolation(Isolation isolation) override { isolation_ = isolation; }

  void status(Done<PartitionStatus> done) override {
    ask<PartitionStatus>(
        Action::describe, [](Partition& partition, Done<PartitionStatus> reply) { reply(partition.status()); },
        std::move(done));
  }

  void read(Offset from, std::size_t max_bytes, Done<ReadResult> done) override {
    const auto question = [from, max_bytes, isolation = isolation_](Partition& partition, Done<ReadResult> reply) {
      if (from >= partition.visible_end(isolation) && from <= partition.status().end) {
        return reply(ReadResult{{}, partition.status()});
      }
      partition.log().read(from, max_bytes,
                           [&partition, isolation, reply = std::move(reply)](Result<std::vector<EntryPtr>> entries) {
                             if (!entries) return reply(entries.error());
                             reply(isolate(partition, std::move(*entries), isolation));
                           });
    };
    if (reading_ == Reading::look) return ask<ReadResult>(Action::consume, question, std::move(done));
    Task start = [this, question, from, done = std::move(done)]() mutable {
      ask<ReadResult>(Action::consume, question, [this, from, done = std::move(done)](Result<ReadResult> result) {
        if (result) pay_for(*result, from);
        done(std::move(result));
      });
    };
    const Allowance allowed = allowance();
    if (!allowed.limited()) return start();
    core_->throttle().when_readable(*topic_, allowed, lifetime_.guard(std::move(start)));
  }

  void wait_for(Offset offset, Task wake) override {
    waiting_ = true;
    const std::uint64_t wait = ++waits_;
    auto on_answer = [this, offset, wait, wake = std::move(wake)](const Status& status) mutable {
      if (wait != waits_) return;
      if (status.is(Errc::moved)) return wait_for(offset, std::move(wake));
      waiting_ = false;
      wake();
    };
    send<void>(
        Action::consume,
        [id = id_, offset, isolation = isolation_](Partition& partition, Done<> reply) {
          partition.wait_for(id, offset, isolation, std::move(reply));
        },
        std::move(on_answer));
  }

  void find_time(Timestamp time, Done<std::optional<TimedOffset>> done) override {
    using Found = std::optional<TimedOffset>;
    const auto question = [time, isolation = isolation_](Partition& partition, Done<Found> reply) {
      partition.log().find_time(time, [&partition, isolation, reply = std::move(reply)](Result<Found> found) {
        if (found && *found && (*found)->offset >= partition.visible_end(isolation)) found->reset();
        reply(std::move(found));
      });
    };
    ask<Found>(Action::describe, question, std::move(done));
  }

  void find_entry(EntryId id, Done<EntryPtr> done) override {
    const auto question = [id, isolation = isolation_](Partition& partition, Done<EntryPtr> reply) {
      partition.log().find_entry(id, [&partition, isolation, reply = std::move(reply)](Result<EntryPtr> found) {
        if (!found || !*found) return reply(std::move(found));
        const ReadResult seen = isolate(partition, {*found}, isolation);
        reply(seen.entries.empty() ? EntryPtr() : seen.entries.front());
      });
    };
    ask<EntryPtr>(Action::consume, question, std::move(done));
  }

  void writers(Done<PartitionWriters> done) override {
    const auto question = [handler = core_->use().handler](Partition& partition, Done<PartitionWriters> reply) {
      PartitionWriters found{partition.marks().consecutive_writers(handler)};
      for (const auto& [first, transactor] : partition.transactions().open())
        found.open_transactions[transactor] = first;
      reply(std::move(found));
    };
    ask<PartitionWriters>(Action::consume, question, std::move(done));
  }

 private:
  Allowance allowance() {
    if (TopicPtr current = core_->shard().topics->find(topic_->id)) topic_ = std::move(current);
    return core_->shard().rates->allowance(*topic_, Direction::dispatch);
  }

  // Under a rate, it also cuts the result down to a portion.
  void pay_for(ReadResult& result, Offset from) {
    const Allowance allowed = allowance();
    Traffic::Amount amount = amount_from(result.entries, from);
    if (allowed.limited() && !result.entries.empty()) {
      const Offset end = from + allowed.portion_of(amount);
      while (result.entries.size() > 1 && result.entries.back()->end_offset() > end) result.entries.pop_back();
      amount = amount_from(result.entries, from);
      core_->throttle().pay_for_reading(allowed, amount);
    }
    core_->count_out(amount);
  }

  template <typename T, typename Question>
  void send(Action action, Question question, Done<T> done) {
    Done<T> reply = core_->reply<T>(Errc::moved, lifetime_.guard(std::move(done)));
    if (const Status allowed = core_->authorize(action, topic_->name); !allowed) return reply(allowed.error());
    // Asking only where a partition ends, as a metadata request does, is no use of the topic.
    if (action == Action::consume) core_->record_use(topic_->id);
    core_->send(partition_, [question, reply = std::move(reply)](Result<Partition*> partition) mutable {
      if (!partition) return reply(partition.error());
      question(**partition, std::move(reply));
    });
  }

  // Reading changes nothing, so a question that a move cut short is asked again.
  template <typename T, typename Question>
  void ask(Action action, Question question, Done<T> done) {
    send<T>(action, question, [this, action, question, done = std::move(done)](Result<T> answer) mutable {
      answer.is(Errc::moved) ? ask<T>(action, question, std::move(done)) : done(std::move(answer));
    });
  }

  std::shared_ptr<ClientCore> core_;
  TopicPtr topic_;
  PartitionId partition_;
  std::uint64_t id_;
  Reading reading_;
  std::uint64_t waits_ = 0;
  Isolation isolation_ = Isolation::committed;
  bool waiting_ = false;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Reader> make_reader(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition,
                                    Reading reading) {
  return std::make_unique<ReaderHandle>(std::move(core), std::move(topic), partition, reading);
}

}  // namespace braid::broker
