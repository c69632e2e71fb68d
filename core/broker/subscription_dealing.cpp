// How a subscription's records reach its consumers.
#include <algorithm>

#include "braid/logging.h"
#include "braid/text.h"
#include "broker/consumer_handle.h"
#include "broker/partition.h"
#include "broker/shard.h"
#include "broker/subscribers.h"
#include "broker/subscription.h"

namespace braid::broker {
namespace {

using Choice = Selector::Choice;

// A timer further off than this is set again on the way.
constexpr Timestamp kLongestSleepMs = 60 * 60 * 1000;
constexpr std::size_t kReadAheadBytes = std::size_t{512} << 10;
// Shared consumers take turns record by record in entries up to this size, and by runs in larger ones.
constexpr std::int64_t kFinelyDealtRecords = 64;

// An entry that is shared by key is dealt in many runs, which its consumer should take apart only once.
void join_to_previous(std::vector<Delivery>& deliveries) {
  const Delivery& last = deliveries.back();
  Delivery& previous = deliveries[deliveries.size() - 2];
  if (previous.entry != last.entry || previous.redeliveries != last.redeliveries || previous.cause != last.cause ||
      previous.offsets.back().end > last.offsets.front().begin) {
    return;
  }
  previous.offsets.insert(previous.offsets.end(), last.offsets.begin(), last.offsets.end());
  previous.seen_before |= last.seen_before;
  deliveries.pop_back();
}

}  // namespace

void Subscription::fetch(Offset offset, Done<> then) {
  auto on_read = [this, offset, then = std::move(then)](Result<std::vector<EntryPtr>> entries) {
    // Retention may have passed the offset meanwhile; the next look at what is ready skips ahead.
    if (!entries && offset >= stored_offsets().begin) return then(entries.error());
    if (entries) fetched_ = std::move(*entries);
    then({});
    fetched_ = {};
  };
  partition_.log().read(offset, kReadAheadBytes, lifetime_.guard(std::move(on_read)));
}

// Moves ready records of the choice to the consumer: all of them if `whole`, else up to `most`.
void Subscription::deal(ConsumerId consumer, const Choice& choice, std::int64_t most, bool whole,
                        std::vector<Delivery>& out) {
  OffsetSet& held = state_.held[consumer];
  const std::size_t earlier = out.size();
  for (OffsetRange range = state_.ready.first_from(choice.offsets.begin);
       (whole || most > 0) && range.begin < choice.offsets.end; range = state_.ready.first_from(range.end)) {
    const Cursor::Run run = state_.cursor.returns_from(range.begin);
    range.end = std::min({range.end, run.end, choice.offsets.end});
    if (!whole && range.size() > most) range.end = range.begin + most;
    selector_.on_taken(choice, range);
    state_.ready.remove(range);
    held.add(range);
    most -= range.size();

    const Discard cause = state_.holds_discards() ? static_cast<Discard>(run.returns) : Discard::none;
    const std::uint32_t returns = state_.holds_discards() ? 0 : run.returns;
    if (out.size() == earlier || out.back().cause != cause || (!whole && out.back().redeliveries != returns)) {
      out.push_back(
          {.topic = partition_.topic(), .partition = partition_.id().index, .entry = choice.entry, .cause = cause});
    }
    Delivery& delivery = out.back();
    if (!delivery.offsets.empty() && delivery.offsets.back().end == range.begin) {
      delivery.offsets.back().end = range.end;
    } else {
      delivery.offsets.push_back(range);
    }
    delivery.redeliveries = std::max(delivery.redeliveries, returns);
    delivery.seen_before |= returns > 0 || range.begin < state_.maybe_seen_below;
  }
}

// Does what needs neither a consumer nor a read. False if the choice is none of that.
bool Subscription::carry_out(const Choice& choice) {
  if (choice.kind == Choice::Kind::give_up) {
    selector_.on_taken(choice, choice.offsets);
    state_.ready.remove(choice.offsets);
    give_up(choice.offsets, choice.cause);
  }
  for (const OffsetRange& absent : choice.absent) acknowledge(0, absent);
  return choice.kind == Choice::Kind::give_up || choice.kind == Choice::Kind::skip ||
         choice.kind == Choice::Kind::again;
}

void Subscription::wake_when_due() {
  const Timestamp due = selector_.next_wake();
  if (due >= armed_for_) return;
  Loop& loop = partition_.shard().loop;
  if (!timer_) {
    timer_ = loop.make_timer([this] {
      armed_for_ = kNever;
      dispatch();
    });
  }
  const Timestamp delay = std::clamp<Timestamp>(due - loop.now(), 0, kLongestSleepMs);
  armed_for_ = loop.now() + delay;
  timer_->arm(Duration(delay));
}

void Subscription::dispatch(Selector::Demand demand) {
  std::vector<Parcel> parcels;
  Choice choice;
  while (!reading_ && !read_failed_ && partition_.serving()) {
    Roster& members = roster();
    if (state_.keys) state_.keys->unpark_some(members, state_.ready);
    const bool wanted =
        members.anyone_can_receive(state_.active) && (subscriber_ == nullptr || subscriber_->withheld == 0);
    choice = selector_.choose(wanted ? demand : Selector::Demand::none, fetched_);
    if (carry_out(choice)) continue;
    if (choice.kind == Choice::Kind::nothing) {
      if (!wanted && subscriber_ != nullptr && !state_.ready.empty()) subscriber_->starved.insert(partition_.id());
      wake_when_due();
      break;
    }
    if (choice.kind == Choice::Kind::read) {
      reading_ = true;
      fetch(choice.offsets.begin, [this](const Status& read) {
        reading_ = false;
        if (!read) return on_read_failed(read.error());
        dispatch();
      });
      break;
    }

    if (!state_.keys) {
      deal_in_turn(choice, demand, parcels);
    } else if (!deal_by_key(choice, demand, parcels)) {
      break;
    }
  }
  for (Parcel& parcel : parcels) {
    const ConsumerId consumer = parcel.consumer;
    tell_consumer(partition_.shard(), consumer, [parcel = std::move(parcel)](ConsumerHandle& handle) mutable {
      handle.receive(parcel.source, parcel.generation, std::move(parcel.deliveries));
    });
  }
  wake_unserved();
  if (partition_.topic()->terminated) tell_of_end();
}

void Subscription::deal_in_turn(Choice& choice, Selector::Demand demand, std::vector<Parcel>& parcels) {
  Roster& members = roster();
  Member& member = *members.next(state_.active);
  if (member.whole_entries) selector_.lengthen(choice, demand);
  std::int64_t share = choice.entry->batch.count;
  const auto sharers = static_cast<std::int64_t>(members.members().size());
  if (members.sharing() == Sharing::shared && sharers > 1) {
    share = share <= kFinelyDealtRecords ? 1 : (share + sharers - 1) / sharers;
  }
  deal_to(member, choice, std::min(share, member.credit), parcels);
}

// False if it has come to a limit, and must wait for its consumers.
bool Subscription::deal_by_key(Choice& choice, Selector::Demand demand, std::vector<Parcel>& parcels) {
  selector_.lengthen(choice, demand);
  for (OffsetRange rest = choice.offsets; true; rest.begin = choice.offsets.end) {
    const std::optional<KeyDealer::Run> run = state_.keys->next_run(choice.entry, rest, state_.roster, state_.ready);
    if (!run || run->member == nullptr) return run.has_value();
    choice.offsets = run->window;
    deal_to(*run->member, choice, choice.offsets.size(), parcels);
  }
}

void Subscription::deal_to(Member& member, const Choice& choice, std::int64_t most, std::vector<Parcel>& parcels) {
  auto parcel = std::ranges::find(parcels, member.id, &Parcel::consumer);
  if (parcel == parcels.end()) parcel = parcels.insert(parcel, {member.id, member.source, member.generation});
  const std::size_t earlier = parcel->deliveries.size();
  deal(member.id, choice, most, member.whole_entries, parcel->deliveries);
  const Timestamp now = partition_.shard().loop.now();
  for (const Delivery& delivery : std::span(parcel->deliveries).subspan(earlier)) {
    const Traffic::Amount amount = amount_of(delivery);
    member.credit -= amount.records;
    member.window -= window_bytes(delivery);
    member.sent.add(amount, now);
    state_.sent.add(amount, now);
  }
  if (state_.keys && member.whole_entries && parcel->deliveries.size() > 1) join_to_previous(parcel->deliveries);
}

void Subscription::tell_of_end() {
  if (!partition_.serving() || state_.cursor.unacknowledged().first_from(0).begin < partition_.log().next_offset())
    return;
  const PartitionIndex index = partition_.id().index;
  for (Member& member : state_.roster.members()) {
    if (std::exchange(member.told_of_end, true)) continue;
    tell_consumer(partition_.shard(), member.id, [index](ConsumerHandle& handle) { handle.on_end(index); });
  }
}

// All of them, since any may have lost interest.
void Subscription::wake_unserved() {
  if (state_.unserved.empty() || !partition_.serving() || selector_.ready_count() == 0) return;
  const PartitionIndex index = partition_.id().index;
  for (const ConsumerId consumer : std::exchange(state_.unserved, {})) {
    tell_consumer(partition_.shard(), consumer, [index](ConsumerHandle& handle) { handle.on_active(index, true); });
  }
}

void Subscription::on_read_failed(const Error& error) {
  write_log(LogLevel::error, concat(partition_.describe(), " cannot deliver: ", error.message));
  // A subscriber's consumers go on with their other topics.
  if (subscriber_ == nullptr) close_consumers(error);
  read_failed_ = true;
}

void Subscription::take(ConsumerId consumer, std::int64_t records, Done<std::vector<Delivery>> done) {
  if (state_.roster.sharing() == Sharing::exclusive && !state_.roster.members().empty()) {
    return done(Error{Errc::busy, "the subscription has an exclusive consumer"});
  }
  if (state_.keys) return done(Error{Errc::busy, "the subscription's consumers share it by key"});
  take_ready(consumer, records, std::move(done));
}

void Subscription::take_ready(ConsumerId consumer, std::int64_t records, Done<std::vector<Delivery>> done) {
  if (!partition_.serving()) return done(Error{Errc::moved, "the partition is moving"});
  std::vector<Delivery> deliveries;
  Choice choice;
  for (std::int64_t bytes = 0; records > 0 && bytes < kDeliveryWindowBytes && has_consumer(consumer);) {
    choice = selector_.choose(Selector::Demand::waiting, fetched_);
    if (carry_out(choice)) continue;
    if (choice.kind == Choice::Kind::read && deliveries.empty()) {
      return fetch(choice.offsets.begin, [this, consumer, records, done = std::move(done)](const Status& read) mutable {
        if (!read) return done(read.error());
        take_ready(consumer, records, std::move(done));
      });
    }
    if (choice.kind != Choice::Kind::deliver) break;
    const std::size_t earlier = deliveries.size();
    deal(consumer, choice, records, false, deliveries);
    for (const Delivery& delivery : std::span(deliveries).subspan(earlier)) {
      state_.sent.add(amount_of(delivery), partition_.shard().loop.now());
      records -= record_count(delivery);
      bytes += window_bytes(delivery);
    }
  }
  std::erase(state_.unserved, consumer);
  if (deliveries.empty() && has_consumer(consumer)) state_.unserved.push_back(consumer);
  done(std::move(deliveries));
  dispatch();  // What is next now may have expired.
}

}  // namespace braid::broker
