#pragma once
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kafka/session.h"
#include "kafka/share/locks.h"
#include "kafka/share/record_messages.h"

namespace braid::kafka::share {

struct Refusal {
  Code code = Code::none;
  NullableString message;

  explicit operator bool() const { return code != Code::none; }
};

Refusal refusal_for(const Error& error);

// One member's hold on one partition: a consumer of the group's subscription, and the locks on what
// it has taken. It only ever pulls, so it has no record that its member was not sent.
class SharePartition {
 public:
  SharePartition(Session& session, SubscriptionRef subscription);

  PartitionId id() const { return {subscription_.topic->id, *subscription_.partition}; }
  const Topic& topic() const { return *subscription_.topic; }
  bool attached() const { return consumer_ && !closed_; }
  bool has_locks() const { return !locks_.empty(); }

  // Fails as not_found if the group has no subscription here. No other call may be in progress.
  void attach(const SubscriptionRules& rules, Done<> done);
  // Changes the rules of an attached one, ahead of its next take().
  void follow(const SubscriptionRules& rules);
  // Where such a subscription would start.
  void find_start(Duration lookback, Done<Offset> done);

  // False from a take() that brought nothing until another would be worth it, which runs `wake`.
  bool worth_taking() const { return worth_taking_; }
  void on_worth_taking(Task wake) { wake_ = std::move(wake); }
  // Each delivery must go to acquire(), spend() or put_back() at once.
  void take(std::int64_t records, Done<std::vector<Delivery>> done);
  bool exhausted(const Delivery& delivery) const { return delivery.redeliveries >= delivery_limit(); }
  void acquire(const Delivery& delivery, Duration lock_duration);
  // Counts as a delivery that failed.
  void spend(const Delivery& delivery);
  void put_back(const Delivery& delivery);

  // Applies all of the batches or none.
  Refusal acknowledge(std::span<const AcknowledgementBatch> batches, bool may_renew, Duration lock_duration);
  void release_all();
  // Only while attached.
  void sync(Done<> done) { consumer_->sync(std::move(done)); }

 private:
  void subscribe(Done<> done);
  std::size_t delivery_limit() const { return session_.shard().options.share_delivery_limit; }
  Duration uptime() const { return session_.shard().broker.loop().uptime(); }
  void settle(OffsetRange offsets, AcknowledgeType type, Duration lock_duration);
  void release(OffsetRange offsets, std::uint32_t deliveries);
  void release_due(Duration time);
  void arm_timer();
  void wake();

  Session& session_;
  SubscriptionRef subscription_;
  SubscriptionRules rules_;  // As it last set them.
  std::unique_ptr<Consumer> consumer_;
  std::unique_ptr<Reader> reader_;
  Locks locks_;
  Task wake_;
  std::unique_ptr<Timer> timer_;
  Duration armed_for_ = Duration::max();
  bool worth_taking_ = true;
  bool closed_ = false;
};

}  // namespace braid::kafka::share
