#include <algorithm>

#include "broker/coordinator_calls.h"
#include "broker/gatekeeper.h"
#include "broker/handles.h"
#include "broker/home_host.h"
#include "broker/stored_form.h"

namespace braid::broker {
namespace {

using Call = CoordinatorCall;

// Every call is safe to repeat.
void send(const std::shared_ptr<ClientCore>& core, const std::string& home, const std::string& call,
          Done<CoordinatorAnswer> done) {
  Reply reply = core->reply<std::string>(
      Errc::moved, [core, home, call, done = std::move(done)](Result<std::string> answer) mutable {
        if (answer.is(Errc::moved)) return send(core, home, call, std::move(done));
        answer ? done(CoordinatorAnswer::decode(*answer)) : done(answer.error());
      });
  core->shard().router.to_slot(home_slot(home), [home, call, reply = std::move(reply)](Shard& owner) mutable {
    owner.homes->call(home, call, std::move(reply));
  });
}

// Gives `done` what `pick` takes from the answer.
template <typename T, typename Pick>
void ask(const std::shared_ptr<ClientCore>& core, const Transactor& transactor, Call call, Done<T> done, Pick pick) {
  const std::string& space = core->identity().space;
  const Action action = call.kind == Call::Kind::describe ? Action::describe : Action::produce;
  Status valid = core->authorize(action, Resource{kCoordinatorKind, space, transactor.name});
  if (transactor.name.empty() || transactor.name.size() > kMaxTransactorNameBytes) {
    valid = Error{Errc::invalid_argument, concat("a transactor's name needs 1 to ", kMaxTransactorNameBytes, " bytes")};
  }
  if (!valid) return core->complete(std::move(done), valid.error());
  call.id = transactor.id;
  call.epoch = transactor.epoch;
  if (core->shard().gatekeeper->realm().secured()) call.user = core->identity().user;
  send(core, home_name(kCoordinatorKind, space, key_part(core->use().handler) + transactor.name), call.encode(),
       [name = transactor.name, pick, done = std::move(done)](Result<CoordinatorAnswer> answer) {
         if (!answer) return done(answer.error());
         answer->status.transactor.name = name;
         done(pick(*answer));
       });
}

Transactor transactor_in(const CoordinatorAnswer& answer) { return answer.status.transactor; }

class TransactionsHandle final : public Transactions {
 public:
  explicit TransactionsHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  void claim(Transactor transactor, Duration timeout, Done<Transactor> done) override {
    start(Call::Kind::claim, transactor, timeout, std::move(done));
  }

  void begin(Duration timeout, Done<Transactor> done) override {
    const std::int64_t id = core_->shard().commons.unique_id();
    start(Call::Kind::begin, {std::to_string(id), id, 0}, timeout, std::move(done));
  }

  void enlist(Transactor transactor, Participants participants, Enlistment how, Done<TransactionId> done) override {
    broker::enlist(core_, transactor, std::move(participants), how, std::move(done));
  }

  void end(Transactor transactor, Verdict verdict, NextEpoch next, Done<Transactor> done) override {
    const Call::Kind kind = next == NextEpoch::raised ? Call::Kind::end_and_raise : Call::Kind::end;
    ask(core_, transactor, {.kind = kind, .verdict = verdict}, std::move(done), transactor_in);
  }

  void describe(std::string name, Done<TransactionStatus> done) override {
    ask(core_, {std::move(name)}, {}, std::move(done), [](const CoordinatorAnswer& answer) { return answer.status; });
  }

  void list(Done<std::vector<TransactionStatus>> done) override {
    auto names = std::make_shared<Names>();
    Join all(core_->while_open<void>([this, names, done = std::move(done)](const Status& listed) mutable {
      listed ? describe_all(*names, std::move(done)) : done(listed.error());
    }));
    for (std::size_t slot = 0; slot < kSlots; ++slot) list_slot(static_cast<Slot>(slot), names, all.part());
  }

 private:
  using Names = std::vector<std::string>;
  static constexpr Duration kMaxTimeout = std::chrono::hours(366 * 24);

  void start(Call::Kind kind, const Transactor& transactor, Duration timeout, Done<Transactor> done) {
    if (timeout <= Duration{0} || timeout > kMaxTimeout) {
      return core_->complete(std::move(done), Error{Errc::invalid_argument,
                                                    "a transaction's timeout must be above zero, and at most a year"});
    }
    ask(core_, transactor, {.kind = kind, .timeout = timeout}, std::move(done), transactor_in);
  }

  void list_slot(Slot slot, const std::shared_ptr<Names>& names, Done<> done) {
    auto collect = [this, slot, names, done = std::move(done)](Result<Names> keys) mutable {
      if (keys.is(Errc::moved)) return list_slot(slot, names, std::move(done));
      if (!keys) return done(keys.error());
      const std::string own = key_part(core_->use().handler);
      for (const std::string& key : *keys) {
        if (key.starts_with(own)) names->push_back(key.substr(own.size()));
      }
      done({});
    };
    core_->send_to_slot(
        slot, [slot, space = core_->identity().space, reply = core_->reply<Names>(Errc::moved, std::move(collect))](
                  Shard& owner) mutable { owner.homes->list(slot, kCoordinatorKind, space, std::move(reply)); });
  }

  void describe_all(const Names& names, Done<std::vector<TransactionStatus>> done) {
    auto found = std::make_shared<std::vector<TransactionStatus>>();
    Join all([found, done = std::move(done)](const Status& described) {
      if (!described) return done(described.error());
      std::sort(found->begin(), found->end(),
                [](const auto& a, const auto& b) { return a.transactor.name < b.transactor.name; });
      done(std::move(*found));
    });
    for (const std::string& name : names) {
      describe(name, [found, part = all.part()](Result<TransactionStatus> status) {
        if (status) found->push_back(std::move(*status));
        part(status || status.is(Errc::denied) || status.is(Errc::unknown_transactor) ? Status() : status.error());
      });
    }
  }

  std::shared_ptr<ClientCore> core_;
};

}  // namespace

void enlist(const std::shared_ptr<ClientCore>& core, const Transactor& transactor, Participants participants,
            Enlistment how, Done<TransactionId> done) {
  const Call::Kind kind = how == Enlistment::make ? Call::Kind::enlist : Call::Kind::check;
  ask(core, transactor, {.kind = kind, .participants = std::move(participants)}, std::move(done),
      [](const CoordinatorAnswer& answer) { return answer.transaction; });
}

std::unique_ptr<Transactions> make_transactions(std::shared_ptr<ClientCore> core) {
  return std::make_unique<TransactionsHandle>(std::move(core));
}

}  // namespace braid::broker
