#include "broker/subscription.h"

#include <algorithm>

#include "braid/logging.h"
#include "braid/text.h"
#include "broker/consumer_handle.h"
#include "broker/meters.h"
#include "broker/partition.h"
#include "broker/shard.h"
#include "broker/subscribers.h"

namespace braid::broker {
namespace {

Drop drop_for(Discard cause) {
  if (cause == Discard::expired) return Drop::expired;
  if (cause == Discard::overflowed) return Drop::overflowed;
  return cause == Discard::exhausted ? Drop::exhausted : Drop::rejected;
}

Selector::Watch watch_for(const SubscriptionState& state, const Subscriber* subscriber) {
  if (state.persistence == Persistence::while_consumed || state.holds_discards()) return Selector::Watch::never;
  return subscriber == nullptr ? Selector::Watch::always : Selector::Watch::under_policy_ttl;
}

}  // namespace

void tell_consumer(const Shard& from, ConsumerId consumer, Callback<void(ConsumerHandle&)> news) {
  from.post_to(Shard::shard_of(consumer), [consumer, news = std::move(news)](Shard& there) {
    if (ConsumerHandle* handle = there.consumers->find(consumer)) news(*handle);
  });
}

void close_consumer(const Shard& from, ConsumerId consumer, const Error& reason) {
  tell_consumer(from, consumer, [reason](ConsumerHandle& handle) { handle.close(reason); });
}

Subscription::Subscription(Partition& partition, SubscriptionState state, Subscriber* subscriber)
    : partition_(partition),
      state_(std::move(state)),
      subscriber_(subscriber),
      selector_(partition, state_, watch_for(state_, subscriber)) {
  if (subscriber_ == nullptr) return;
  subscriber_->subscriptions[partition_.id()] = this;
  count_backlog(state_.cursor.unacknowledged().size());
}

Subscription::~Subscription() {
  if (subscriber_ == nullptr) return;
  count_backlog(-backlog_);
  subscriber_->subscriptions.erase(partition_.id());
  subscriber_->starved.erase(partition_.id());
}

Roster& Subscription::roster() { return subscriber_ != nullptr ? subscriber_->roster : state_.roster; }

OffsetRange Subscription::stored_offsets() const {
  const PartitionStatus status = partition_.log().status();
  return {status.start, status.end};
}

SubscriptionState Subscription::hand_over() {
  selector_.reset();
  return std::move(state_);
}

SubscriptionStatus Subscription::status() const {
  const OffsetRange stored = stored_offsets();
  const OffsetSet& unacknowledged = state_.cursor.unacknowledged();
  SubscriptionStatus status{.ready = selector_.ready_count(),
                            .consumers = std::ssize(state_.roster.members()),
                            .first_unacknowledged = std::min(unacknowledged.first_from(stored.begin).begin, stored.end),
                            .delayed = selector_.delayed_count(),
                            .visible_end = selector_.deliverable_end()};
  if (state_.keys) status.ready += state_.keys->parked_count();
  for (const auto& [begin, end] : state_.reserved.all().ranges())
    status.held += unacknowledged.count_within({begin, end});
  for (const auto& holder : state_.held) status.held += holder.second.size();
  if (const Subscription* discards = partition_.subscriptions().find(SubscriptionSet::key_for_discards(state_.key))) {
    status.discarded = discards->state_.cursor.unacknowledged().size();
  }
  return status;
}

Offset Subscription::pinned() const {
  const OffsetSet& unacknowledged = state_.cursor.unacknowledged();
  if (state_.persistence == Persistence::while_consumed || unacknowledged.empty()) return kEndlessOffset;
  return unacknowledged.front().begin;
}

Status Subscription::join(Member member, const Terms& terms) {
  const ConsumerId consumer = member.id;
  if (!terms.pull_only) {
    if (Status admitted = state_.roster.admits(terms.sharing); !admitted) return admitted;
    if (state_.roster.members().empty()) take_terms(terms);
    if (terms.compacted != state_.compacted)
      return Error{Errc::busy, "either all of its consumers read it compacted, or none"};
    if (Status joined = state_.keys ? state_.keys->join(member, terms.slots, state_.ready) : Status(); !joined) {
      return joined;
    }
    static_cast<void>(state_.roster.join(std::move(member), terms.sharing));
  }
  state_.held[consumer];
  if (!selector_.holds_back_delayed() && selector_.delayed_count() > 0) selector_.reset();
  read_failed_ = false;
  elect(consumer);
  changed();
  if (state_.keys) dispatch();
  return {};
}

void Subscription::take_terms(const Terms& terms) {
  state_.keys = terms.sharing == Sharing::by_key ? std::make_unique<KeyDealer>(terms) : nullptr;
  state_.delays = terms.delays;
  state_.compacted = terms.compacted;
}

void Subscription::apply(ConsumerId consumer, const Command& command) {
  state_.roster.apply(consumer, command);
  if (command.releases()) release(consumer, {0, kEndlessOffset}, true);
  if (command.kind == Command::Kind::stop || command.kind == Command::Kind::leave) {
    if (state_.keys) state_.keys->leave(consumer, state_.ready);
    if (state_.roster.members().empty()) take_terms({});
  }
  if (command.kind == Command::Kind::leave && state_.held.erase(consumer) > 0) {
    std::erase(state_.unserved, consumer);
    changed();
  }
  if (command.kind != Command::Kind::grant) elect(0);
  dispatch();
}

void Subscription::elect(ConsumerId newcomer) {
  if (state_.roster.sharing() != Sharing::failover) {
    state_.active = 0;
    return;
  }
  const PartitionIndex index = partition_.id().index;
  const ConsumerId previous = std::exchange(state_.active, state_.roster.choose_active(*partition_.topic(), index));
  for (const Member& member : state_.roster.members()) {
    const bool active = member.id == state_.active;
    // Its successor must go on from the oldest unacknowledged record.
    if (member.id == previous && !active) release(previous, {0, kEndlessOffset}, true);
    if (previous == state_.active && member.id != newcomer) continue;
    tell_consumer(partition_.shard(), member.id,
                  [index, active](ConsumerHandle& handle) { handle.on_active(index, active); });
  }
  dispatch();
}

void Subscription::settle(ConsumerId consumer, std::span<const Settlement> settlements) {
  for (const Settlement& settlement : settlements) {
    if (settlement.kind == Settlement::Kind::acknowledge) {
      acknowledge_unreserved(consumer, settlement.offsets);
    } else if (settlement.kind == Settlement::Kind::reject) {
      reject(consumer, settlement.offsets);
    } else {
      release(consumer, settlement.offsets, settlement.kind == Settlement::Kind::release_counted);
    }
  }
  dispatch();
}

// What a transaction has must come back if that aborts.
void Subscription::acknowledge_unreserved(ConsumerId consumer, OffsetRange offsets) {
  for (const OffsetRange& reserved : state_.reserved.all().within(offsets)) {
    acknowledge(consumer, {offsets.begin, reserved.begin});
    offsets.begin = reserved.end;
  }
  acknowledge(consumer, offsets);
}

void Subscription::acknowledge(ConsumerId consumer, OffsetRange offsets) {
  offsets = {std::max<Offset>(offsets.begin, 0), std::min(offsets.end, stored_offsets().end)};
  if (offsets.empty()) return;
  const std::int64_t records = state_.cursor.unacknowledged().count_within(offsets);
  if (records == 0) return;
  withdraw(consumer, offsets, records);
  state_.cursor.remove(offsets);
  count_backlog(-records);
  changed();
}

// Takes the unacknowledged `records` among `offsets` from wherever they wait or are held.
void Subscription::withdraw(ConsumerId likely_holder, OffsetRange offsets, std::int64_t records) {
  selector_.on_acknowledged(offsets);
  if (state_.keys) {
    state_.keys->forget_parked(offsets);
    state_.keys->let_go(offsets, state_.ready);
  }
  const auto holder = state_.held.find(likely_holder);
  if (holder != state_.held.end() && holder->second.count_within(offsets) == records) {
    holder->second.remove(offsets);
  } else {
    state_.ready.remove(offsets);
    for (auto& other : state_.held) other.second.remove(offsets);
  }
}

Reservations::Store Subscription::reservation_store() const {
  return {state_.persistence == Persistence::durable ? &partition_.state() : nullptr, state_.key + kReservationsPart};
}

Status Subscription::reserve(const TransactionId& transaction, std::span<const OffsetRange> offsets) {
  std::vector<OffsetRange> wanted;
  for (const OffsetRange& range : offsets) {
    const OffsetRange stored{std::max<Offset>(range.begin, 0), std::min(range.end, stored_offsets().end)};
    if (stored.empty()) continue;
    for (const OffsetRange& part : state_.cursor.unacknowledged().within(stored)) {
      if (state_.reserved.taken_by_another(transaction, part)) {
        return Error{Errc::conflict, "another open transaction has acknowledged these messages"};
      }
      wanted.push_back(part);
    }
  }
  if (wanted.empty()) return Error{Errc::conflict, "these messages are acknowledged already"};
  for (const OffsetRange& range : wanted) {
    withdraw(0, range, range.size());
    state_.reserved.add(transaction, range, reservation_store());
  }
  dispatch();
  return {};
}

void Subscription::end_transaction(const TransactionId& transaction, Verdict verdict) {
  if (!state_.reserved.has(transaction)) return;
  for (const OffsetRange& range : state_.reserved.end(transaction, reservation_store())) {
    if (verdict == Verdict::commit) acknowledge(0, range);
    for (const OffsetRange& part : state_.cursor.unacknowledged().within(range)) {
      state_.cursor.count_return(part);
      state_.ready.add(part);
    }
  }
  if (verdict == Verdict::abort) selector_.forget_index();
  save();  // In the turn in which the reservation goes.
  dispatch();
}

void Subscription::release(ConsumerId consumer, OffsetRange offsets, bool counted) {
  const auto holder = state_.held.find(consumer);
  if (holder == state_.held.end()) return;
  counted = counted && !state_.holds_discards();
  const std::optional<std::int64_t>& limit = state_.rules.max_redeliveries;
  for (const OffsetRange& range : holder->second.within(offsets)) {
    holder->second.remove(range);
    if (state_.keys) state_.keys->let_go(range, state_.ready);
    if (counted) {
      state_.cursor.count_return(range);
      changed();
    }
    for (OffsetRange part{range.begin, range.begin}; part.end < range.end;) {
      const Cursor::Run run = counted && limit ? state_.cursor.returns_from(part.end) : Cursor::Run{range.end};
      part = {part.end, std::min(run.end, range.end)};
      if (limit && run.returns > *limit) {
        give_up(part, Discard::exhausted);
      } else {
        selector_.on_released(part);
        state_.ready.add(part);
      }
    }
  }
}

void Subscription::reject(ConsumerId consumer, OffsetRange offsets) {
  const auto holder = state_.held.find(consumer);
  if (holder == state_.held.end()) return;
  for (const OffsetRange& range : holder->second.within(offsets)) {
    holder->second.remove(range);
    if (state_.keys) state_.keys->let_go(range, state_.ready);
    give_up(range, Discard::rejected);
  }
}

// The offsets are no longer ready or held. Both cursors are saved in one turn, so no crash can come between.
void Subscription::give_up(OffsetRange offsets, Discard cause) {
  selector_.on_acknowledged(offsets);
  state_.cursor.remove(offsets);
  count_backlog(-offsets.size());
  if (cause == Discard::expired) state_.expired += offsets.size();
  changed();
  if (state_.rules.keeps_discards) return partition_.subscriptions().discards_of(state_).add_discards(offsets, cause);
  partition_.shard().meters->count_dropped(drop_for(cause), offsets.size());
}

void Subscription::count_as_dropped(Offset end, Drop reason) const {
  if (state_.persistence == Persistence::while_consumed) return;
  const OffsetRange stored = stored_offsets();
  const OffsetRange gone{stored.begin, std::clamp(end, stored.begin, stored.end)};
  partition_.shard().meters->count_dropped(reason, state_.cursor.unacknowledged().count_within(gone));
}

void Subscription::add_discards(OffsetRange offsets, Discard cause) {
  // After a seek, a record can be given up a second time.
  acknowledge(0, offsets);
  state_.cursor.add(offsets, static_cast<std::uint32_t>(cause));
  state_.ready.add(offsets);
  changed();
  dispatch();
}

void Subscription::set_rules(const SubscriptionRules& rules) {
  if (rules == state_.rules) return;
  selector_.reset();
  state_.rules = rules;
  changed();
  dispatch();
}

void Subscription::close_consumers(const Error& reason) {
  for (const auto& holder : state_.held) {
    close_consumer(partition_.shard(), holder.first, reason);
    release(holder.first, {0, kEndlessOffset}, true);
  }
  state_.held.clear();
  state_.unserved.clear();
  state_.roster = {};
  if (state_.keys) state_.keys->unpark_all(state_.ready);
  take_terms({});
  state_.active = 0;
  changed();
}

void Subscription::add_matches(std::span<const OffsetRange> ranges) {
  for (const OffsetRange& range : ranges) {
    // A replay may bring matches that a salvaged subscription already has.
    count_backlog(range.size() - (partition_.serving() ? 0 : state_.cursor.unacknowledged().count_within(range)));
    state_.cursor.add(range);
    state_.ready.add(range);
  }
  changed();
  dispatch();
  while (backlog_ > subscriber_->max_backlog && !state_.ready.empty()) {
    OffsetRange oldest = state_.ready.front();
    oldest.end = std::min(oldest.end, oldest.begin + backlog_ - subscriber_->max_backlog);
    acknowledge(0, oldest);
    dropped_ += oldest.size();
    subscriber_->tally->dropped += oldest.size();
    partition_.shard().meters->count_dropped(Drop::overflowed, oldest.size());
  }
}

void Subscription::widen(PartitionIndex span) {
  if (span <= state_.span) return;
  state_.span = span;
  changed();
}

void Subscription::seek(Offset offset) {
  close_consumers({Errc::repositioned, "the subscription was moved to another offset"});
  selector_.reset();
  count_as_dropped(offset, Drop::purged);
  const OffsetRange stored = stored_offsets();
  const OffsetRange wanted{std::clamp(offset, stored.begin, stored.end), kEndlessOffset};
  state_.cursor.remove({0, kEndlessOffset});
  state_.cursor.add(wanted);
  state_.reserved.clear(reservation_store());
  state_.ready = state_.cursor.unacknowledged();
  state_.maybe_seen_below = 0;
  changed();
}

void Subscription::make_all_ready() {
  selector_.reset();
  if (state_.keys) state_.keys->unpark_all(state_.ready);
}

void Subscription::reconsider() {
  make_all_ready();
  dispatch();
}

std::int64_t Subscription::skip(OffsetRange window, std::int64_t most, Drop reason) {
  std::int64_t skipped = 0;
  window.end = std::min(window.end, selector_.visible().end);
  for (OffsetRange range = state_.cursor.unacknowledged().first_from(window.begin);
       skipped < most && range.begin < window.end; range = state_.cursor.unacknowledged().first_from(range.end)) {
    range.end = range.begin + std::min(std::min(range.end, window.end) - range.begin, most - skipped);
    acknowledge(0, range);
    skipped += range.size();
  }
  partition_.shard().meters->count_dropped(reason, skipped);
  dispatch();
  return skipped;
}

std::int64_t Subscription::purge() {
  make_all_ready();
  std::int64_t records = 0;
  for (const OffsetRange& range : state_.ready.within(selector_.visible())) {
    acknowledge(0, range);
    records += range.size();
  }
  partition_.shard().meters->count_dropped(Drop::purged, records);
  return records;
}

void Subscription::maintain() {
  selector_.put_down();
  // Parked records expire only when they are looked at. The slack keeps that from happening over and over.
  if (const std::int64_t ttl = selector_.policy_ttl_ms(); state_.keys && ttl > 0) {
    if (state_.keys->has_parked_before(partition_.shard().loop.now() - ttl - ttl / 4)) reconsider();
  }
  if (dropped_ > 0) {
    write_log(LogLevel::warning, concat(partition_.describe(), ": dropped the ", std::exchange(dropped_, 0),
                                        " oldest records that waited for ", quote(subscriber_->name),
                                        ", whose limit is ", subscriber_->max_backlog));
  }
  if (std::exchange(read_failed_, false)) dispatch();
}

void Subscription::count_backlog(std::int64_t records) {
  if (subscriber_ == nullptr) return;
  backlog_ += records;
  subscriber_->tally->waiting += records;
}

void Subscription::changed() {
  if (state_.persistence != Persistence::durable) return state_.cursor.forget_changes();
  if (!std::exchange(unsaved_, true)) partition_.subscriptions().note_unsaved(state_.key);
}

void Subscription::save() {
  unsaved_ = false;
  if (state_.persistence != Persistence::durable) return state_.cursor.forget_changes();
  state_.cursor.save(partition_.state(), state_.key + 'p');
}

}  // namespace braid::broker
