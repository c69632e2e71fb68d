#pragma once
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "broker/rates.h"
#include "broker/roster.h"

namespace braid::broker {

class ClientCore;
class Subscription;

// A consumer on its own shard. It draws from several sources (partitions, or shards for a
// subscriber), lets each send as much as the handler's credit, and keeps the excess until the
// handler can take it.
class ConsumerHandle : public Consumer {
 public:
  ~ConsumerHandle() override;

  void add_credit(std::int64_t records) override;
  void acknowledge(const PartitionId& source, OffsetRange offsets) override;
  void acknowledge_in(const Transactor& transactor, const PartitionId& source, std::vector<OffsetRange> offsets,
                      Done<> done) override;
  void release(const PartitionId& source, OffsetRange offsets, Release how) override;
  void reject(const PartitionId& source, OffsetRange offsets) override;
  void release_all() override;
  void stop() override;
  void sync(Done<> done) override;

  // News from its sources.
  virtual void receive(std::uint32_t source, std::uint32_t generation, std::vector<Delivery> deliveries);
  virtual void on_topic_changed(const TopicPtr& /*topic*/) {}
  void on_active(PartitionIndex partition, bool active);
  void on_end(PartitionIndex partition);
  void close(const Error& reason);
  // Returns to its sources what the handler has not seen yet.
  void give_back_arrived();
  // Closes it if its user has lost the right to it.
  void check_rights();

 protected:
  // Gets the subscription, or not_found if it is gone or no longer knows this consumer.
  using SubscriptionTask = Callback<void(Result<Subscription*>)>;

  ConsumerHandle(std::shared_ptr<ClientCore> core, ConsumerOptions options);

  virtual void send_command(std::uint32_t source, const Command& command) = 0;
  virtual void with_subscription(const PartitionId& partition, SubscriptionTask task) = 0;
  virtual Status authorize() const = 0;
  // While so, what arrives goes straight back.
  virtual bool withheld() const { return false; }

  // What the next source needs to know of this consumer.
  Member add_source();
  // Lets the handler's callbacks run from the next turn on.
  void begin();
  // Must be called by the subclass's destructor.
  void leave();
  void settle(const PartitionId& partition, Settlement settlement);
  // Frees the credit and window that a delivery took at its source.
  void refund(std::uint32_t source, const Delivery& delivery);

  Allowance allowance_for(const TopicPtr& topic) const;
  void pay_for(const Delivery& delivery, const Allowance& allowance);

  ClientCore& core() const { return *core_; }
  const ConsumerOptions& options() const { return shared_->options; }
  ConsumerId id() const { return id_; }
  std::size_t source_count() const { return sources_.size(); }
  bool stopped() const { return stopped_; }
  const Lifetime& lifetime() const { return lifetime_; }

 private:
  // Outlives the handle while one of its callbacks runs.
  struct Shared {
    ConsumerOptions options;
    bool destroyed = false;
  };
  struct Source {
    std::int64_t granted = 0;  // Credit that it has, or has used on what the handler has not seen.
    std::int64_t freed_window = 0;
    std::uint32_t generation = 0;
  };
  struct Arrived {
    std::uint32_t source;
    Delivery delivery;
  };

  void reserve(const TransactionId& transaction, const PartitionId& source, std::vector<OffsetRange> offsets,
               Done<> done);
  void request_flush();
  void flush();
  void command_all(Command::Kind kind);
  void give_back(const Arrived& arrived);
  void recall(const PartitionId& partition, OffsetRange offsets);
  // Returns what to run once the partition is reached; unset if nothing of it was recalled.
  Done<> send_recall(const PartitionId& partition);
  bool overtakes(const Delivery& delivery) const;
  void pump_soon();
  void pump();
  bool must_wait_for_rate();
  std::vector<Delivery> take_arrived();

  std::shared_ptr<ClientCore> core_;
  std::shared_ptr<Shared> shared_;
  ConsumerId id_;
  std::vector<Source> sources_;
  std::int64_t credit_ = 0;
  std::list<Arrived> arrived_;
  std::list<Task> notices_;  // Callbacks that wait for begin().
  std::map<PartitionId, std::vector<Settlement>> settlements_;
  std::map<PartitionId, std::uint64_t> unsynced_;  // With the number of its last flush.
  // Where records that went back unseen begin, until their partition has them again. What it sent
  // meanwhile goes back too, or it would overtake them.
  std::map<PartitionId, std::multiset<Offset>> recalls_;
  std::map<PartitionId, Offset> unsent_recalls_;  // The lowest of each partition since the last flush.
  std::uint64_t flushes_ = 0;
  std::uint64_t rights_version_;                                              // When it was last checked.
  enum class Turn : std::uint8_t { none, awaited, come } turn_ = Turn::none;  // Under a dispatch rate.
  Status settlements_kept_;  // The failure that closed it, and may have taken acknowledgements along.
  bool begun_ = false;
  bool stopped_ = false;
  bool left_ = false;
  bool flush_requested_ = false;
  bool pump_requested_ = false;
  Lifetime lifetime_;
};

// The consumers of one shard.
class ConsumerRegistry {
 public:
  void add(ConsumerId id, ConsumerHandle& consumer) { by_id_[id] = &consumer; }
  void remove(ConsumerId id) { by_id_.erase(id); }
  ConsumerHandle* find(ConsumerId id) const;

  void follow(const TopicId& topic, ConsumerId id) { followers_.emplace(topic, id); }
  void unfollow(const TopicId& topic, ConsumerId id) { followers_.erase({topic, id}); }
  void check_rights() const;
  // A null topic was deleted.
  void on_topic_changed(const TopicId& id, const TopicPtr& topic);

 private:
  std::unordered_map<ConsumerId, ConsumerHandle*> by_id_;
  std::set<std::pair<TopicId, ConsumerId>> followers_;
};

}  // namespace braid::broker
