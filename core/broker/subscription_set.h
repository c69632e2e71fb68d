#pragma once
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/subscription.h"

namespace braid::broker {

Error no_such_subscription(std::string_view name);

// The subscriptions of one partition: finding, making, storing and ending them.
class SubscriptionSet {
 public:
  explicit SubscriptionSet(Partition& partition) : partition_(partition) {}

  static std::string key_for_name(std::string_view name);
  // From the key of a named one.
  static std::string key_for_discards(std::string key);
  static std::string key_for_subscriber(std::uint64_t subscriber_id);

  // By key, which starts with 's' for a named one, 'x' for its discards and 'm' for a subscriber's.
  const std::map<std::string, std::unique_ptr<Subscription>>& all() const { return all_; }
  // Null if there is none.
  Subscription* find(const std::string& key) const;
  // `span` is how many partitions the caller makes it in, if it is for the whole topic.
  Subscription& find_or_create(std::string_view name, const SubscriptionOptions& options, PartitionIndex span = 0);
  Subscription& find_or_create(Subscriber& subscriber);
  // Makes it if need be.
  Subscription& discards_of(const SubscriptionState& named);
  Status remove(std::string_view name, const SubscriptionRemoval& removal);
  void erase(const std::string& key);
  // For when the records below `end` go, whoever waits for them.
  void count_as_deleted(Offset end) const;
  // Ends the subscription if it lasts only while consumed, and no longer is.
  void erase_if_abandoned(const std::string& key);
  // Makes those for the whole topic in the partitions that it has gained.
  void follow_growth(Done<> done);

  void adopt(std::vector<SubscriptionState> handed_over);
  // Reads the stored ones, but takes the last owner's word for those adopted.
  Status load();
  std::vector<SubscriptionState> hand_over();
  // After a failure has closed the consumers: hands over only those that exist nowhere but in memory.
  std::vector<SubscriptionState> salvage();
  void note_unsaved(const std::string& key);
  void save();

  // Takes off the batch's last records as far as a subscription refuses them, and says how many that was.
  std::uint32_t fit(Batch& batch);
  void on_appended();
  void dispatch_all();
  void close_consumers(const Error& reason);
  void end_transaction(const TransactionId& transaction, Verdict verdict);
  void reconsider();
  void maintain();
  // The oldest offset that any of them holds back from retention, or kEndlessOffset.
  Offset pinned() const;

 private:
  Subscription& insert(SubscriptionState state, Subscriber* subscriber);
  Status load_named(const std::string& key);
  Status load_matches(const std::string& key);
  void write_header(const SubscriptionState& state);
  void bury(const std::string& key);
  void spread(const SubscriptionState& state, Done<> done);

  Partition& partition_;
  std::map<std::string, std::unique_ptr<Subscription>> all_;
  std::vector<std::string> unsaved_;
  Lifetime lifetime_;
};

}  // namespace braid::broker
