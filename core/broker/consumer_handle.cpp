#include "broker/consumer_handle.h"

#include <algorithm>

#include "broker/client_core.h"
#include "broker/gatekeeper.h"
#include "broker/handles.h"
#include "broker/partition.h"
#include "broker/subscription.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

// Between two looks at the transport.
constexpr std::int64_t kBytesPerCallback = std::int64_t{256} << 10;
// Leaves room to add and subtract without overflow.
constexpr std::int64_t kMaxCredit = std::int64_t{1} << 60;

// Cuts the first `records` off `delivery`, which must have more.
Delivery split_front(Delivery& delivery, std::int64_t records) {
  Delivery front = delivery;
  std::size_t whole = 0;
  for (; delivery.offsets[whole].size() <= records; ++whole) records -= delivery.offsets[whole].size();
  front.offsets.resize(whole);
  Offset& cut = delivery.offsets[whole].begin;
  if (records > 0) front.offsets.push_back({cut, cut + records});
  cut += records;
  delivery.offsets.erase(delivery.offsets.begin(), delivery.offsets.begin() + static_cast<std::ptrdiff_t>(whole));
  return front;
}

}  // namespace

ConsumerHandle::ConsumerHandle(std::shared_ptr<ClientCore> core, ConsumerOptions options)
    : core_(std::move(core)),
      shared_(std::make_shared<Shared>(Shared{std::move(options)})),
      id_(core_->shard().new_handle_id()),
      rights_version_(core_->shard().gatekeeper->version()) {
  core_->shard().consumers->add(id_, *this);
}

ConsumerHandle::~ConsumerHandle() {
  shared_->destroyed = true;
  if (core_->has_node()) core_->shard().consumers->remove(id_);
}

Member ConsumerHandle::add_source() {
  sources_.emplace_back();
  request_flush();
  return {id_, static_cast<std::uint32_t>(sources_.size() - 1), options().name, options().priority,
          options().whole_entries};
}

void ConsumerHandle::begin() {
  begun_ = true;
  if (!notices_.empty()) pump_soon();
}

void ConsumerHandle::add_credit(std::int64_t records) {
  if (stopped_ || records <= 0) return;
  credit_ = std::min(credit_ + std::min(records, kMaxCredit), kMaxCredit);
  request_flush();
  if (!arrived_.empty()) pump_soon();
}

void ConsumerHandle::acknowledge(const PartitionId& source, OffsetRange offsets) {
  settle(source, {Settlement::Kind::acknowledge, offsets});
}

void ConsumerHandle::acknowledge_in(const Transactor& transactor, const PartitionId& source,
                                    std::vector<OffsetRange> offsets, Done<> done) {
  auto on_enlisted = [this, source, offsets = std::move(offsets),
                      done = std::move(done)](const Result<TransactionId>& id) mutable {
    id ? reserve(*id, source, std::move(offsets), std::move(done)) : done(id.error());
  };
  enlist(core_, transactor, {.acknowledged_in = {source}}, Enlistment::make, lifetime_.guard(std::move(on_enlisted)));
}

void ConsumerHandle::reserve(const TransactionId& transaction, const PartitionId& source,
                             std::vector<OffsetRange> offsets, Done<> done) {
  core_->flush();
  auto on_answer = [this, transaction, source, offsets, done = std::move(done)](const Status& reserved) mutable {
    reserved.is(Errc::moved) ? reserve(transaction, source, std::move(offsets), std::move(done)) : done(reserved);
  };
  with_subscription(source, [transaction, offsets = std::move(offsets),
                             reply = core_->reply<void>(Errc::moved, lifetime_.guard(std::move(on_answer)))](
                                Result<Subscription*> found) mutable {
    if (!found) return reply(found.error());
    Partition& partition = (*found)->partition();
    if (partition.transactions().is_over(transaction)) {
      return reply(Error{Errc::no_transaction, "the transaction ended before this acknowledgement arrived"});
    }
    const Status reserved = (*found)->reserve(transaction, offsets);
    reserved ? partition.commit(std::move(reply)) : reply(reserved);
  });
}

void ConsumerHandle::release(const PartitionId& source, OffsetRange offsets, Release how) {
  if (how == Release::counted) return settle(source, {Settlement::Kind::release_counted, offsets});
  recall(source, offsets);
  arrived_.remove_if([this](const Arrived& arrived) {
    if (!overtakes(arrived.delivery)) return false;
    give_back(arrived);
    return true;
  });
}

void ConsumerHandle::reject(const PartitionId& source, OffsetRange offsets) {
  settle(source, {Settlement::Kind::reject, offsets});
}

void ConsumerHandle::recall(const PartitionId& partition, OffsetRange offsets) {
  settle(partition, {Settlement::Kind::release_uncounted, offsets});
  Offset& lowest = unsent_recalls_.try_emplace(partition, offsets.begin).first->second;
  lowest = std::min(lowest, offsets.begin);
}

bool ConsumerHandle::overtakes(const Delivery& delivery) const {
  if (recalls_.empty() && unsent_recalls_.empty()) return false;
  const Offset last = delivery.offsets.back().end - 1;
  const auto sent = recalls_.find(delivery.source());
  const auto unsent = unsent_recalls_.find(delivery.source());
  return (sent != recalls_.end() && *sent->second.begin() < last) ||
         (unsent != unsent_recalls_.end() && unsent->second < last);
}

void ConsumerHandle::settle(const PartitionId& partition, Settlement settlement) {
  if (left_) return;
  std::vector<Settlement>& pending = settlements_[partition];
  if (!pending.empty() && pending.back().kind == settlement.kind &&
      pending.back().offsets.end == settlement.offsets.begin) {
    pending.back().offsets.end = settlement.offsets.end;
  } else {
    pending.push_back(settlement);
  }
  request_flush();
}

void ConsumerHandle::refund(std::uint32_t source, const Delivery& delivery) {
  sources_[source].granted -= record_count(delivery);
  sources_[source].freed_window += window_bytes(delivery);
  request_flush();
}

void ConsumerHandle::give_back(const Arrived& arrived) {
  refund(arrived.source, arrived.delivery);
  for (const OffsetRange& range : arrived.delivery.offsets) recall(arrived.delivery.source(), range);
}

void ConsumerHandle::give_back_arrived() {
  for (const Arrived& arrived : std::exchange(arrived_, {})) give_back(arrived);
}

void ConsumerHandle::command_all(Command::Kind kind) {
  give_back_arrived();
  core_->flush();
  for (std::uint32_t source = 0; source < sources_.size(); ++source) send_command(source, {kind});
}

void ConsumerHandle::release_all() {
  if (left_) return;
  for (Source& source : sources_) ++source.generation;
  command_all(Command::Kind::rewind);
}

void ConsumerHandle::stop() {
  if (std::exchange(stopped_, true)) return;
  // First, so that what is given back goes to the others.
  for (std::uint32_t source = 0; source < sources_.size(); ++source) send_command(source, {Command::Kind::stop});
  give_back_arrived();
}

void ConsumerHandle::leave() {
  if (left_ || !core_->has_node()) return;
  // What it gives back must not come straight back to it, nor may a successor start before that.
  if (!std::exchange(stopped_, true) && (!arrived_.empty() || !settlements_.empty())) {
    for (std::uint32_t source = 0; source < sources_.size(); ++source) send_command(source, {Command::Kind::halt});
  }
  command_all(Command::Kind::leave);
  left_ = true;
}

void ConsumerHandle::sync(Done<> done) {
  core_->flush();
  auto on_synced = [this, covered = flushes_, done = std::move(done)](const Status& synced) {
    if (synced) std::erase_if(unsynced_, [covered](const auto& partition) { return partition.second <= covered; });
    done(synced ? settlements_kept_ : synced);
  };
  Join all(core_->reply<void>(Errc::outcome_unknown, lifetime_.guard(std::move(on_synced))));
  for (const auto& partition : unsynced_) {
    core_->send(partition.first,
                [synced = core_->shard().reply(Errc::outcome_unknown, all.part())](Result<Partition*> owner) mutable {
                  if (owner) return (*owner)->commit(std::move(synced));
                  synced(owner.is(Errc::not_found) ? Status() : owner.error());
                });
  }
}

void ConsumerHandle::request_flush() {
  if (!std::exchange(flush_requested_, true)) core_->flush_later(lifetime_.guard([this] { flush(); }));
}

void ConsumerHandle::flush() {
  flush_requested_ = false;
  for (auto& [partition, settlements] : std::exchange(settlements_, {})) {
    unsynced_[partition] = ++flushes_;
    with_subscription(partition, [&shard = core_->shard(), id = id_, settlements = std::move(settlements),
                                  reached = send_recall(partition)](Result<Subscription*> subscription) {
      // First, so that it arrives between the earlier deliveries and those that this causes.
      if (reached) reached({});
      if (subscription) return (*subscription)->settle(id, settlements);
      if (!subscription.is(Errc::not_found)) close_consumer(shard, id, subscription.error());
    });
  }
  // With new credit, records could go back and forth for ever.
  if (stopped_ || !recalls_.empty()) return;
  for (std::uint32_t number = 0; number < sources_.size(); ++number) {
    Source& source = sources_[number];
    const std::int64_t credit = std::max<std::int64_t>(credit_ - source.granted, 0);
    if (credit == 0 && source.freed_window < kDeliveryWindowBytes / 4) continue;
    source.granted += credit;
    send_command(number, {Command::Kind::grant, credit, std::exchange(source.freed_window, 0)});
  }
}

Done<> ConsumerHandle::send_recall(const PartitionId& partition) {
  const auto unsent = unsent_recalls_.extract(partition);
  if (!unsent) return {};
  auto on_reached = [this, partition, recall = recalls_[partition].insert(unsent.mapped())](const Status& /*status*/) {
    const auto open = recalls_.find(partition);
    open->second.erase(recall);
    if (open->second.empty()) recalls_.erase(open);
    if (recalls_.empty() && !left_ && !core_->closed()) request_flush();
  };
  return core_->shard().reply(Errc::moved, Done<>(lifetime_.guard(std::move(on_reached))));
}

void ConsumerHandle::receive(std::uint32_t source, std::uint32_t generation, std::vector<Delivery> deliveries) {
  for (Delivery& delivery : deliveries) {
    // A stale one is released by the rewind that made it so.
    if (generation != sources_[source].generation) {
      refund(source, delivery);
    } else if (overtakes(delivery)) {
      give_back({source, std::move(delivery)});
    } else {
      arrived_.push_back({source, std::move(delivery)});
    }
  }
  stopped_ || withheld() ? give_back_arrived() : pump();
}

void ConsumerHandle::on_active(PartitionIndex partition, bool active) {
  if (!options().on_active || stopped_) return;
  notices_.emplace_back([shared = shared_, partition, active] { shared->options.on_active(partition, active); });
  pump();
}

void ConsumerHandle::on_end(PartitionIndex partition) {
  if (!options().on_end || stopped_) return;
  notices_.emplace_back([shared = shared_, partition] { shared->options.on_end(partition); });
  pump();
}

void ConsumerHandle::close(const Error& reason) {
  if (left_) return;
  // After a deletion or a seek, it no longer matters what was acknowledged.
  if (reason.code != Errc::not_found && reason.code != Errc::repositioned) settlements_kept_ = reason;
  leave();
  if (options().on_closed) notices_.emplace_back([shared = shared_, reason] { shared->options.on_closed(reason); });
  pump();
}

void ConsumerHandle::check_rights() {
  const std::uint64_t version = core_->shard().gatekeeper->version();
  if (std::exchange(rights_version_, version) == version || left_) return;
  if (const Status allowed = authorize(); allowed.is(Errc::denied)) close(allowed.error());
}

// Discards are the broker's own traffic.
Allowance ConsumerHandle::allowance_for(const TopicPtr& topic) const {
  if (options().discards) return {};
  const TopicPtr current = core_->shard().topics->find(topic->id);
  return core_->shard().rates->allowance(current ? *current : *topic, Direction::dispatch);
}

void ConsumerHandle::pay_for(const Delivery& delivery, const Allowance& allowance) {
  if (options().discards) return;
  const Traffic::Amount amount = amount_of(delivery);
  core_->count_out(amount);
  if (allowance.limited()) core_->throttle().pay_for_reading(allowance, amount);
}

// One that has waited for the debt that it found gets a portion, whatever others have added since. So all take turns.
bool ConsumerHandle::must_wait_for_rate() {
  if (turn_ != Turn::none) return turn_ == Turn::awaited;
  const TopicPtr& topic = arrived_.front().delivery.topic;
  const Allowance allowance = allowance_for(topic);
  if (!allowance.limited() || allowance.debt(core_->shard().loop.uptime()) == Duration{0}) return false;
  turn_ = Turn::awaited;
  core_->throttle().when_readable(*topic, allowance, lifetime_.guard([this] {
    turn_ = Turn::come;
    pump_soon();
  }));
  return true;
}

void ConsumerHandle::pump_soon() {
  if (std::exchange(pump_requested_, true)) return;
  Task later = lifetime_.guard([this] {
    pump_requested_ = false;
    pump();
  });
  core_->congested() ? core_->when_drained(std::move(later)) : core_->shard().loop.post(std::move(later));
}

// Runs the handler's callbacks, any of which may destroy this handle.
void ConsumerHandle::pump() {
  const std::shared_ptr<Shared> shared = shared_;
  while (!shared->destroyed && begun_ && !core_->closed()) {
    if (!notices_.empty()) {
      const Task notice = std::move(notices_.front());
      notices_.pop_front();
      notice();
      continue;
    }
    if (arrived_.empty() || credit_ <= 0) return;
    if (core_->congested()) return pump_soon();
    if (rights_version_ != core_->shard().gatekeeper->version()) {
      check_rights();
      continue;
    }
    if (must_wait_for_rate()) return;
    std::vector<Delivery> deliveries = take_arrived();
    shared->options.on_deliveries(deliveries);
  }
}

std::vector<Delivery> ConsumerHandle::take_arrived() {
  std::vector<Delivery> deliveries;
  Allowance allowance;
  turn_ = Turn::none;
  for (std::int64_t bytes = 0; !arrived_.empty() && credit_ > 0 && bytes < kBytesPerCallback;) {
    const std::uint32_t source = arrived_.front().source;
    Delivery& next = arrived_.front().delivery;
    if (deliveries.empty() || next.topic != deliveries.back().topic) allowance = allowance_for(next.topic);
    std::int64_t most = credit_;
    if (allowance.limited()) {
      if (!deliveries.empty() && allowance.debt(core_->shard().loop.uptime()) > Duration{0}) break;
      most = std::min(most, allowance.portion_of(amount_of(next)));
    }
    if (!options().whole_entries && record_count(next) > most) {
      deliveries.push_back(split_front(next, most));
    } else {
      deliveries.push_back(std::move(next));
      arrived_.pop_front();
    }
    credit_ -= record_count(deliveries.back());
    bytes += window_bytes(deliveries.back());
    refund(source, deliveries.back());
    pay_for(deliveries.back(), allowance);
  }
  return deliveries;
}

ConsumerHandle* ConsumerRegistry::find(ConsumerId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

void ConsumerRegistry::check_rights() const {
  // Closing one may destroy others.
  std::vector<ConsumerId> ids;
  ids.reserve(by_id_.size());
  for (const auto& [id, consumer] : by_id_) ids.push_back(id);
  for (const ConsumerId id : ids) {
    if (ConsumerHandle* consumer = find(id)) consumer->check_rights();
  }
}

void ConsumerRegistry::on_topic_changed(const TopicId& id, const TopicPtr& topic) {
  std::vector<ConsumerId> followers;
  for (auto at = followers_.lower_bound({id, 0}); at != followers_.end() && at->first == id; ++at)
    followers.push_back(at->second);
  for (const ConsumerId follower : followers) {
    if (ConsumerHandle* consumer = find(follower)) consumer->on_topic_changed(topic);
  }
}

}  // namespace braid::broker
