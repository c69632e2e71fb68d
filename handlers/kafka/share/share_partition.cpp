#include "kafka/share/share_partition.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "braid/metrics.h"
#include "braid/text.h"

namespace braid::kafka::share {
namespace {

NullableString fault_of(std::span<const AcknowledgementBatch> batches, bool may_renew) {
  const AcknowledgeType highest = may_renew ? AcknowledgeType::renew : AcknowledgeType::reject;
  Offset previous = -1;
  for (const AcknowledgementBatch& batch : batches) {
    if (batch.first <= previous || batch.last < batch.first || batch.last == kEndlessOffset) {
      return "acknowledged offsets must rise from zero or above, and not overlap";
    }
    if (batch.types.size() != 1 && std::ssize(batch.types) != batch.last - batch.first + 1) {
      return "an acknowledgement needs one type, or one for each offset";
    }
    for (const AcknowledgeType type : batch.types) {
      if (type < AcknowledgeType::gap || type > highest) {
        return concat("acknowledgement type ", static_cast<int>(type), " is not allowed in this request");
      }
    }
    previous = batch.last;
  }
  return std::nullopt;
}

}  // namespace

Refusal refusal_for(const Error& error) { return {to_code(error, Operation::read), error.message}; }

SharePartition::SharePartition(Session& session, SubscriptionRef subscription)
    : session_(session), subscription_(std::move(subscription)) {}

void SharePartition::attach(const SubscriptionRules& rules, Done<> done) {
  consumer_.reset();
  rules_ = rules;
  session_.client().set_rules(subscription_, rules, [this, done = std::move(done)](const Status& set) mutable {
    set ? subscribe(std::move(done)) : done(set);
  });
}

void SharePartition::follow(const SubscriptionRules& rules) {
  if (std::exchange(rules_, rules) == rules) return;
  worth_taking_ = true;
  // Whatever makes this fail also closes the consumer, and attach() sets the rules again.
  session_.client().set_rules(subscription_, rules, [](const Status& /*set*/) {});
}

void SharePartition::subscribe(Done<> done) {
  ConsumerOptions options{.pull_only = true};
  options.on_active = [this](PartitionIndex /*partition*/, bool /*active*/) { wake(); };
  options.on_closed = [this](const Error& /*reason*/) {
    closed_ = true;
    locks_ = {};
    wake();
  };
  auto on_subscribed = [this, done = std::move(done)](Result<std::unique_ptr<Consumer>> consumer) {
    if (!consumer) return done(consumer.error());
    consumer_ = std::move(*consumer);
    closed_ = false;
    worth_taking_ = true;
    done({});
  };
  session_.client().subscribe(subscription_, std::move(options), std::move(on_subscribed));
}

void SharePartition::find_start(Duration lookback, Done<Offset> done) {
  const Timestamp now = session_.shard().broker.loop().now();
  if (lookback == Duration::zero()) return done(kEndlessOffset);
  if (lookback.count() >= now) return done(kEarliest);
  Result<std::unique_ptr<Reader>> reader = session_.client().reader(subscription_.topic, *subscription_.partition);
  if (!reader) return done(reader.error());
  reader_ = std::move(*reader);
  reader_->set_isolation(Isolation::none);
  // The end comes first, so that a record which arrives during the search is not skipped.
  reader_->status(
      [this, time = now - lookback.count(), done = std::move(done)](Result<PartitionStatus> status) mutable {
        if (!status) return done(status.error());
        reader_->find_time(time, [end = status->end, done = std::move(done)](Result<std::optional<TimedOffset>> found) {
          if (!found) return done(found.error());
          done(*found ? (*found)->offset : end);
        });
      });
}

void SharePartition::take(std::int64_t records, Done<std::vector<Delivery>> done) {
  worth_taking_ = false;
  consumer_->take(records, [this, done = std::move(done)](Result<std::vector<Delivery>> taken) {
    if (!taken || !taken->empty()) worth_taking_ = true;
    // What it took has gone back with everything else.
    if (taken && closed_) return done(Error{Errc::unavailable, "the group's position is being changed or reloaded"});
    done(std::move(taken));
  });
}

void SharePartition::acquire(const Delivery& delivery, Duration lock_duration) {
  const Duration deadline = uptime() + lock_duration;
  for (const OffsetRange& range : delivery.offsets) locks_.add({range, delivery.redeliveries + 1, deadline});
  arm_timer();
}

void SharePartition::spend(const Delivery& delivery) {
  for (const OffsetRange& range : delivery.offsets) release(range, delivery.redeliveries + 1);
}

void SharePartition::put_back(const Delivery& delivery) {
  for (const OffsetRange& range : delivery.offsets) consumer_->release(id(), range, Release::uncounted);
}

Refusal SharePartition::acknowledge(std::span<const AcknowledgementBatch> batches, bool may_renew,
                                    Duration lock_duration) {
  if (NullableString fault = fault_of(batches, may_renew)) return {Code::invalid_request, std::move(fault)};
  for (const AcknowledgementBatch& batch : batches) {
    if (locks_.cover({batch.first, batch.last + 1})) continue;
    return {Code::invalid_record_state, concat("the member does not hold all of offsets ", batch.first, " to ",
                                               batch.last, "; a lock may have lapsed")};
  }
  for (const AcknowledgementBatch& batch : batches) {
    const auto begin = batch.types.begin();
    for (auto run = begin; run != batch.types.end();) {
      const auto next = std::find_if(run, batch.types.end(), [run](AcknowledgeType type) { return type != *run; });
      const Offset end = next == batch.types.end() ? batch.last + 1 : batch.first + (next - begin);
      settle({batch.first + (run - begin), end}, *run, lock_duration);
      run = next;
    }
  }
  arm_timer();
  return {};
}

void SharePartition::settle(OffsetRange offsets, AcknowledgeType type, Duration lock_duration) {
  for (const Locks::Lock& lock : locks_.remove(offsets)) {
    if (type == AcknowledgeType::renew) {
      locks_.add({lock.offsets, lock.deliveries, uptime() + lock_duration});
    } else if (type == AcknowledgeType::release) {
      release(lock.offsets, lock.deliveries);
    } else {
      consumer_->acknowledge(id(), lock.offsets);
      if (type != AcknowledgeType::reject) continue;
      session_.shard().broker.metrics().count_dropped(Drop::rejected, lock.offsets.size());
    }
  }
}

void SharePartition::release(OffsetRange offsets, std::uint32_t deliveries) {
  if (deliveries >= delivery_limit()) {
    session_.shard().broker.metrics().count_dropped(Drop::exhausted, offsets.size());
    return consumer_->acknowledge(id(), offsets);
  }
  consumer_->release(id(), offsets, Release::counted);
  worth_taking_ = true;
}

void SharePartition::release_all() { release_due(Duration::max()); }

void SharePartition::release_due(Duration time) {
  for (const Locks::Lock& lock : locks_.remove_due(time)) release(lock.offsets, lock.deliveries);
}

void SharePartition::arm_timer() {
  const std::optional<Duration> deadline = locks_.next_deadline();
  if (!deadline || *deadline >= armed_for_) return;
  if (!timer_) {
    timer_ = session_.shard().broker.loop().make_timer([this] {
      armed_for_ = Duration::max();
      release_due(uptime());
      arm_timer();
    });
  }
  armed_for_ = *deadline;
  timer_->arm(std::max(*deadline - uptime(), Duration::zero()));
}

void SharePartition::wake() {
  worth_taking_ = true;
  if (const Task wake = std::exchange(wake_, {})) wake();
}

}  // namespace braid::kafka::share
