#include "braid/pulsar_format.h"
#include "braid/text.h"
#include "broker/gatekeeper.h"
#include "broker/handles.h"
#include "broker/partition.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

// Each holds copies of the transactor's name. Batches that come while this many are under way share the next one.
constexpr std::size_t kMaxQuestions = 8;

class ProducerHandle final : public Producer {
 public:
  ProducerHandle(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition)
      : core_(std::move(core)), topic_(std::move(topic)), partition_{topic_->id, partition} {}

  ~ProducerHandle() override {
    for (const Append& append : held_) core_->discharge(append.request.batch.body.size());
  }

  void append(Batch batch, Mark mark, Done<Appended> done) override {
    Append append = prepare(std::move(batch), std::move(mark), std::move(done));
    held_.empty() ? send(std::move(append)) : static_cast<void>(hold(std::move(append)));
  }

  // The coordinator is asked about every batch, so that no partition ever holds a transaction that it does not know.
  void append_in(const Transactor& transactor, Enlistment how, Batch batch, Mark mark, Done<Appended> done) override {
    Append& append = hold(prepare(std::move(batch), std::move(mark), std::move(done)));
    if (append.check && append.request.batch.has_retained) {
      append.check = Error{Errc::unsupported, "a retained record cannot be part of a transaction"};
    }
    if (!append.check) return send_ready();
    append.ready = false;
    // Otherwise a later batch could take the place of a first one that failed to enlist, and is being sent again.
    append.request.starts_at_zero = how == Enlistment::make;
    append.request.batch.transaction = {TransactionPart::Kind::records, transactor.epoch};
    if (unasked_.empty() || !unasked_.back().is(transactor, how)) unasked_.push_back({transactor, how});
    unasked_.back().appends.push_back(&append);
    ask_coordinator();
  }

  void last_sequence(std::string producer, Done<std::int64_t> done) override {
    auto on_answer = [this, producer, done = std::move(done)](Result<std::int64_t> sequence) mutable {
      sequence.is(Errc::moved) ? last_sequence(std::move(producer), std::move(done)) : done(std::move(sequence));
    };
    core_->send(partition_, [handler = core_->use().handler, producer = std::move(producer),
                             reply = core_->reply<std::int64_t>(Errc::moved, lifetime_.guard(std::move(on_answer)))](
                                Result<Partition*> partition) mutable {
      if (!partition) return reply(partition.error());
      const std::int64_t sequence = (*partition)->marks().last_sequence(handler, producer);
      (*partition)->after_appends([sequence, reply = std::move(reply)] { reply(sequence); });
    });
  }

 private:
  struct Append {
    AppendRequest request;
    Status check;
    Done<Appended> done;
    bool ready = true;
  };

  struct Question {
    Transactor transactor;
    Enlistment how;
    std::vector<Append*> appends;

    bool is(const Transactor& other, Enlistment other_how) const {
      return how == other_how && transactor.id == other.id && transactor.epoch == other.epoch &&
             transactor.name == other.name;
    }
  };

  void ask_coordinator() {
    for (; !unasked_.empty() && asking_ < kMaxQuestions; unasked_.pop_front()) {
      Question& question = unasked_.front();
      ++asking_;
      enlist(core_, question.transactor, {{partition_}}, question.how,
             lifetime_.guard([this, appends = std::move(question.appends)](const Result<TransactionId>& id) {
               --asking_;
               for (Append* append : appends) take_answer(*append, id);
               ask_coordinator();
               send_ready();
             }));
    }
  }

  static void take_answer(Append& append, const Result<TransactionId>& id) {
    if (id) {
      append.request.batch.transaction.id = *id;
    } else {
      append.check = id.is(Errc::outcome_unknown) ? Error{Errc::unavailable, id.error().message} : id.error();
    }
    append.ready = true;
  }

  Append prepare(Batch batch, Mark mark, Done<Appended> done) {
    core_->flush();
    if (TopicPtr current = core_->shard().topics->find(topic_->id)) topic_ = std::move(current);
    batch.transaction = {};  // It may be a copy of a stored one.
    Status checked = check(batch, mark);
    if (const Allowance allowance = core_->shard().rates->allowance(*topic_, Direction::publish);
        checked && allowance.limited()) {
      checked = core_->throttle().pay_for_publishing(*topic_, allowance, {batch.count, std::ssize(batch.body)});
    }
    if (checked) core_->record_use(topic_->id, batch.has_retained);  // Else no search would look for the value here.
    AppendRequest request{std::move(batch), std::move(mark), core_->use().handler};
    request.turn = {last_failed_, ++appends_, completed_};
    auto on_appended = [this, done = std::move(done)](Result<Appended> appended) {
      ++completed_;
      done(std::move(appended));
    };
    return {std::move(request), std::move(checked),
            core_->while_open<Appended>(lifetime_.guard(std::move(on_appended)))};
  }

  Append& hold(Append append) {
    core_->charge(append.request.batch.body.size());
    return held_.emplace_back(std::move(append));
  }

  void send(Append append) {
    send_append(core_, partition_, std::move(append.request), std::move(append.check), std::move(append.done));
  }

  void send_ready() {
    for (; !held_.empty() && held_.front().ready; held_.pop_front()) {
      const std::size_t bytes = held_.front().request.batch.body.size();
      send(std::move(held_.front()));
      core_->discharge(bytes);
    }
  }

  Status check(const Batch& batch, const Mark& mark) const {
    if (Status allowed = core_->authorize(Action::produce, topic_->name); !allowed) return allowed;
    if (batch.count == 0 || batch.missing > 0) {
      return Error{Errc::invalid_argument, "a batch needs at least one record, and one for each of its offsets"};
    }
    if (mark.kind == Mark::Kind::tokens && (batch.format != Format::braid || mark.tokens.size() != batch.count)) {
      return Error{Errc::invalid_argument, "tokens need a batch from BatchBuilder, and one place for each record"};
    }
    if (Status fits = check_size(batch); !fits) return fits;
    if (!core_->shard().gatekeeper->checks_subjects(core_->identity(), topic_->name)) return {};
    const Result<RecordsPtr> records = decode(std::make_shared<const Entry>(Entry{batch}));
    if (!records) return records.error();
    for (const Record& record : (*records)->all()) {
      if (Status allowed = core_->authorize_subject(*topic_, record); !allowed) return allowed;
    }
    return {};
  }

  // The topic's limit holds for each chunk. Each repeats the key and the headers.
  Status check_size(const Batch& batch) const {
    const std::size_t limit = topic_->max_message_bytes();
    const bool chunked = batch.format == Format::pulsar_chunks;
    if (chunked && batch.body.size() > pulsar_chunks_limit(limit)) {
      return Error{Errc::too_large,
                   concat("the chunks of a message may have ", pulsar_chunks_limit(limit), " bytes together")};
    }
    std::size_t largest = chunked ? 0 : batch.body.size();
    if (chunked) {
      for (const SharedBytes& chunk : pulsar_chunks_of(batch)) largest = std::max(largest, chunk.size());
    }
    return largest > limit + kMessageOverheadBytes ? message_too_large(*topic_, largest) : Status();
  }

  std::shared_ptr<ClientCore> core_;
  TopicPtr topic_;
  PartitionId partition_;
  std::shared_ptr<std::atomic<std::uint64_t>> last_failed_ = std::make_shared<std::atomic<std::uint64_t>>(0);
  std::uint64_t appends_ = 0;
  std::uint64_t completed_ = 0;
  std::list<Append> held_;  // Behind one that waits for the coordinator.
  std::list<Question> unasked_;
  std::size_t asking_ = 0;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Producer> make_producer(std::shared_ptr<ClientCore> core, TopicPtr topic, PartitionIndex partition) {
  return std::make_unique<ProducerHandle>(std::move(core), std::move(topic), partition);
}

void send_append(const std::shared_ptr<ClientCore>& core, const PartitionId& partition, AppendRequest request,
                 Status check, Done<Appended> done) {
  const std::size_t bytes = request.batch.body.size();
  core->charge(bytes);
  ++core->shard().appends_under_way;
  Done<Appended> reply = core->shard().reply<Appended>(
      Errc::outcome_unknown,
      [core, bytes, since = core->shard().loop.uptime(), done = std::move(done)](Result<Appended> appended) {
        core->discharge(bytes);
        --core->shard().appends_under_way;
        if (appended && !appended->repeat && !appended->offsets.empty()) {
          core->count_in({appended->offsets.size(), static_cast<std::int64_t>(bytes)});
          ++core->counts().appends;
          core->counts().append_ms += (core->shard().loop.uptime() - since).count();
        }
        done(std::move(appended));
      });
  core->send(partition, [request = std::move(request), check = std::move(check),
                         reply = std::move(reply)](Result<Partition*> owner) mutable {
    if (!owner) {
      request.turn.note_failure();
      return reply(owner.error());
    }
    (*owner)->offer(std::move(request), std::move(check), std::move(reply));
  });
}

Error message_too_large(const Topic& topic, std::size_t bytes) {
  return {Errc::too_large, concat("a message of ", bytes, " bytes exceeds the limit of ", topic.max_message_bytes(),
                                  " for topic ", quote(topic.name.full()))};
}

}  // namespace braid::broker
