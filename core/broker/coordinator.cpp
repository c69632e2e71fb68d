#include "broker/coordinator.h"

#include <algorithm>
#include <limits>
#include <set>
#include <stdexcept>
#include <utility>

#include "braid/logging.h"
#include "broker/coordinator_calls.h"
#include "broker/home_host.h"
#include "broker/partition.h"
#include "broker/partition_host.h"
#include "broker/shard.h"
#include "broker/stored_form.h"

namespace braid::broker {
namespace {

using Call = CoordinatorCall;
using Phase = TransactionPhase;

// Every other key of the Table is a participant.
constexpr std::string_view kStateKey = "s";
// The one above it is left for the marker that fences its holder.
constexpr std::int16_t kLastEpoch = std::numeric_limits<std::int16_t>::max() - 1;
constexpr std::size_t kMaxParticipants = 1'000'000;
constexpr Duration kRetryDelay{500};
// How long one that ran a single transaction can still say how it ended.
constexpr Duration kSingleUseExpiry = std::chrono::minutes(5);

struct Holder {
  std::int64_t id = -1;
  std::int16_t epoch = -1;

  bool operator==(const Holder&) const = default;
};

struct State {
  Holder holder;
  // Who `holder` was before its own request or a timeout raised the epoch, while it may not know of that.
  Holder former;
  Duration timeout{0};
  Phase phase = Phase::none;
  TransactionId transaction;  // The latest.
  std::int16_t marker_epoch = -1;
  Timestamp began_at = -1;
  Timestamp changed_at = 0;
  bool timed_out = false;
  bool single_use = false;
  // Of a single transaction, if any: the broker picks its name, so no grant can keep other users from it.
  std::string owner;

  std::string encode() const {
    std::string value = versioned();
    for (const std::int64_t field : std::initializer_list<std::int64_t>{
             holder.id, holder.epoch, former.id, former.epoch, timeout.count(), static_cast<int>(phase),
             transaction.transactor, transaction.number, marker_epoch, began_at, changed_at, timed_out ? 1 : 0,
             single_use ? 1 : 0}) {
      ByteWriter(value).zigzag(field);
    }
    if (!owner.empty()) ByteWriter(value).sized(owner);
    return value;
  }

  static State decode(ByteReader& in) {
    const auto epoch = [&in] { return static_cast<std::int16_t>(in.zigzag()); };
    return {{in.zigzag(), epoch()},
            {in.zigzag(), epoch()},
            Duration(in.zigzag()),
            static_cast<Phase>(in.zigzag()),
            {in.zigzag(), in.zigzag()},
            epoch(),
            in.zigzag(),
            in.zigzag(),
            in.zigzag() != 0,
            in.zigzag() != 0,
            std::string(in.empty() ? std::string_view() : in.sized())};
  }
};

class Coordinator final : public Home {
 public:
  Coordinator(Shard& shard, HomeContext& context)
      : shard_(shard),
        context_(context),
        table_(context.table()),
        timer_(shard.loop.make_timer([this] { on_timer(); })) {
    ByteReader key(context.key());
    handler_ = key.sized();
    name_ = key.rest();
    table_.scan({}, [this](std::string_view stored_key, std::string_view value) {
      ByteReader in = read_versioned(value);
      if (stored_key == kStateKey) {
        state_ = State::decode(in);
      } else if (!decode_participants(stored_key, participants_)) {
        in.fail();
      }
      if (!in.ok() || state_.phase > Phase::aborted) throw std::runtime_error(unreadable("its state").message);
    });
    if (deciding()) {
      announce_once_durable();
    } else if (exists()) {
      arm_timer();
    }
  }

  void on_call(std::string_view request, Reply reply) override { serve(Call::decode(request), std::move(reply)); }

 private:
  bool exists() const { return state_.holder.id >= 0; }
  bool deciding() const { return state_.phase == Phase::committing || state_.phase == Phase::aborting; }
  Timestamp now() const { return shard_.loop.now(); }

  void serve(Call call, Reply reply) {
    if (call.kind != Call::Kind::describe && deciding() && !stuck_) return wait(std::move(call), std::move(reply));
    const Status served = act(call);
    // The call has brought a verdict about, and is answered as a repeat of itself once that has been announced.
    if (served && call.kind != Call::Kind::describe && deciding() && !stuck_) {
      return wait(std::move(call), std::move(reply));
    }
    Result<std::string> answer = served ? Result<std::string>(describe(call).encode()) : served.error();
    // A verdict is durable before it is announced, and need not wait for the record that it has been.
    if (served && (call.kind == Call::Kind::end || call.kind == Call::Kind::end_and_raise)) {
      return reply(std::move(answer));
    }
    table_.commit([reply = std::move(reply), answer = std::move(answer)]() mutable { reply(std::move(answer)); });
    if (!exists()) context_.retire();
  }

  void wait(Call call, Reply reply) { waiting_.emplace_back(std::move(call), std::move(reply)); }

  Status act(const Call& call) {
    if (call.kind != Call::Kind::describe && !state_.owner.empty() && call.user != state_.owner) {
      return refusal(Errc::denied, "was begun by another user");
    }
    if (call.kind == Call::Kind::claim) return claim(call);
    if (call.kind == Call::Kind::begin) return begin_single_use(call);
    if (call.kind == Call::Kind::describe && exists()) return {};
    if (!exists() || call.id < 0 || (call.id != state_.holder.id && call.id != state_.former.id)) {
      return refusal(Errc::unknown_transactor, "is not claimed with this id; it may have expired");
    }
    return call.kind == Call::Kind::enlist || call.kind == Call::Kind::check ? enlist(call) : end(call);
  }

  Status claim(const Call& call) {
    const Holder caller{call.id, call.epoch};
    const bool repeat = call.id >= 0 && caller == state_.former;
    if (exists() && call.id >= 0 && !repeat && caller != state_.holder) return fenced(call);
    if (deciding()) return still_deciding();
    if (state_.phase == Phase::open) {
      decide(Verdict::abort, NextEpoch::raised, caller);
      return {};
    }
    if (!repeat) raise_epoch(caller);
    state_.timeout = call.timeout;
    enter(Phase::none);
    return {};
  }

  Status begin_single_use(const Call& call) {
    if (exists()) return call.id == state_.holder.id ? Status() : fenced(call);
    state_ = {.holder = {call.id, 0}, .timeout = call.timeout, .single_use = true, .owner = call.user};
    begin();
    return {};
  }

  Status enlist(const Call& call) {
    if (Holder{call.id, call.epoch} != state_.holder) return fenced(call);
    if (deciding()) return still_deciding();
    if (state_.single_use && state_.phase != Phase::open)
      return refusal(Errc::no_transaction, "has ended its transaction");
    std::set<std::string> missing;
    for (std::string& key : encode_participants(call.participants)) {
      if (!table_.get(key)) missing.insert(std::move(key));
    }
    if (call.kind == Call::Kind::check && (state_.phase != Phase::open || !missing.empty())) {
      return refusal(Errc::no_transaction, "has not added this to an open transaction");
    }
    if (participants_.partitions.size() + participants_.homes.size() + participants_.acknowledged_in.size() +
            missing.size() >
        kMaxParticipants) {
      return refusal(Errc::limit_reached, concat("may not add more than ", kMaxParticipants, " to one transaction"));
    }
    if (state_.phase != Phase::open) begin();
    for (const std::string& key : missing) {
      table_.put(key, versioned());
      decode_participants(key, participants_);
    }
    return {};
  }

  Status end(const Call& call) {
    const Holder caller{call.id, call.epoch};
    const bool raises = call.kind == Call::Kind::end_and_raise;
    const bool committed = state_.phase == Phase::committing || state_.phase == Phase::committed;
    const bool aborted = state_.phase == Phase::aborting || state_.phase == Phase::aborted;
    const bool repeats_verdict = call.verdict == Verdict::commit ? committed : aborted;
    if (caller != state_.holder) {
      if (!raises || caller != state_.former) return fenced(call);
      if (repeats_verdict) return {};
      if (state_.timed_out || (!committed && !aborted)) return fenced(call);
    } else if (state_.phase == Phase::open) {
      decide(call.verdict, raises ? NextEpoch::raised : NextEpoch::same, caller);
      return {};
    } else if (raises && call.verdict == Verdict::abort) {
      // Its first write may still be on its way, and must find the epoch raised.
      if (deciding()) return still_deciding();
      begin();
      decide(Verdict::abort, NextEpoch::raised, caller);
      return {};
    } else if (!raises && repeats_verdict) {
      return {};
    }
    return refusal(Errc::no_transaction,
                   concat("has no open transaction to ", call.verdict == Verdict::commit ? "commit" : "abort"));
  }

  void begin() {
    state_.former = {};
    state_.timed_out = false;
    state_.transaction = {state_.holder.id, state_.transaction.number + 1};
    state_.began_at = now();
    enter(Phase::open);
  }

  void raise_epoch(const Holder& former) {
    state_.former = former;
    if (exists() && state_.holder.epoch < kLastEpoch) {
      ++state_.holder.epoch;
    } else {
      state_.holder = {shard_.commons.unique_id(), 0};
    }
  }

  void decide(Verdict verdict, NextEpoch next, Holder former) {
    state_.marker_epoch = static_cast<std::int16_t>(state_.holder.epoch + (next == NextEpoch::raised ? 1 : 0));
    if (next == NextEpoch::raised) raise_epoch(former);
    enter(verdict == Verdict::commit ? Phase::committing : Phase::aborting);
    announce_once_durable();
  }

  void enter(Phase phase) {
    state_.phase = phase;
    state_.changed_at = now();
    table_.put(kStateKey, state_.encode());
    deciding() ? timer_->cancel() : arm_timer();
  }

  void announce_once_durable() {
    table_.commit([this] { announce(); });
  }

  // Participants take a verdict any number of times.
  void announce() {
    const Verdict verdict = state_.phase == Phase::committing ? Verdict::commit : Verdict::abort;
    const TransactionPart marker{
        verdict == Verdict::commit ? TransactionPart::Kind::commit : TransactionPart::Kind::abort, state_.marker_epoch,
        state_.transaction};
    Join all(shard_.reply<void>(Errc::moved, lifetime_.guard([this](const Status& heard) { on_announced(heard); })));
    for (const PartitionId& id : participants_.partitions) {
      send_to_partition(shard_, id,
                        [marker, handler = handler_,
                         heard = shard_.reply(Errc::moved, all.part())](Result<Partition*> partition) mutable {
                          if (partition)
                            return (*partition)->end_transaction(marker, std::move(handler), std::move(heard));
                          heard(partition.is(Errc::not_found) ? Status() : partition.error());
                        });
    }
    // After the markers, since it is they that make a partition refuse late acknowledgements.
    for (const PartitionId& id : participants_.acknowledged_in) {
      const bool has_marker = table_.get(encode_participants({{id}}).front()).has_value();
      send_to_partition(
          shard_, id,
          [marker, has_marker, heard = shard_.reply(Errc::moved, all.part())](Result<Partition*> partition) mutable {
            if (partition) return (*partition)->end_acknowledgements(marker, has_marker, std::move(heard));
            heard(partition.is(Errc::not_found) ? Status() : partition.error());
          });
    }
    for (const HomeRef& home : participants_.homes) {
      std::string name = home_name(concat(handler_, '/', home.kind), context_.space(), home.key);
      const Slot slot = home_slot(name);
      Reply heard = shard_.reply<std::string>(Errc::moved, [part = all.part()](const Result<std::string>& answer) {
        part(answer ? Status() : answer.error());
      });
      shard_.router.to_slot(
          slot, [name = std::move(name), id = marker.id, verdict, heard = std::move(heard)](Shard& owner) mutable {
            owner.homes->end_transaction(name, id, verdict, std::move(heard));
          });
    }
  }

  void on_announced(const Status& heard) {
    if (heard.is(Errc::moved)) return announce();
    if (heard) {
      for (const std::string& key : encode_participants(participants_)) table_.erase(key);
      participants_ = {};
      enter(state_.phase == Phase::committing ? Phase::committed : Phase::aborted);
    } else {
      if (!stuck_) log(LogLevel::warning, concat("waits to end its transaction: ", heard.error().message));
      timer_->arm(kRetryDelay);
    }
    stuck_ = !heard;
    for (auto& [call, reply] : std::exchange(waiting_, {})) serve(std::move(call), std::move(reply));
  }

  Timestamp deadline() const {
    if (state_.phase == Phase::open) return state_.began_at + state_.timeout.count();
    return state_.changed_at +
           (state_.single_use ? kSingleUseExpiry : shard_.commons.options.transactor_expiry).count();
  }

  void arm_timer() { timer_->arm(Duration(std::max<Timestamp>(deadline() - now(), 0))); }

  void on_timer() {
    if (deciding()) return announce();
    if (now() < deadline()) return arm_timer();
    if (state_.phase == Phase::open) {
      log(LogLevel::info, concat("left a transaction open for ", state_.timeout.count(), " ms, so it is aborted"));
      state_.timed_out = true;
      return decide(Verdict::abort, NextEpoch::raised, state_.holder);
    }
    table_.clear();
    state_ = {};
    context_.retire();
  }

  CoordinatorAnswer describe(const Call& call) const {
    CoordinatorAnswer answer{
        {{{}, state_.holder.id, state_.holder.epoch}, state_.timeout, state_.phase, state_.began_at},
        state_.transaction};
    if (call.kind == Call::Kind::describe) answer.status.partitions = participants_.partitions;
    return answer;
  }

  std::string about(std::string_view matter) const {
    return concat("transactional producer ", quote(name_), ' ', matter);
  }
  void log(LogLevel level, std::string_view matter) const { write_log(level, about(matter)); }
  Error refusal(Errc code, std::string_view matter) const { return {code, about(matter)}; }
  Error still_deciding() const { return refusal(Errc::busy, "is still ending its last transaction"); }
  Error fenced(const Call& call) const {
    return refusal(Errc::fenced, concat("is at epoch ", state_.holder.epoch, ", not ", call.epoch,
                                        ": a newer one has taken over, or its transaction ended or timed out"));
  }

  Shard& shard_;
  HomeContext& context_;
  Table& table_;
  std::string handler_;
  std::string name_;
  State state_;
  Participants participants_;
  std::vector<std::pair<Call, Reply>> waiting_;  // Until the verdict is announced.
  bool stuck_ = false;                           // A participant could not be reached.
  std::unique_ptr<Timer> timer_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Home> make_coordinator(Shard& shard, HomeContext& context) {
  return std::make_unique<Coordinator>(shard, context);
}

}  // namespace braid::broker
