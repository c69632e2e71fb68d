#pragma once
#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "braid/loop.h"
#include "braid/topic.h"
#include "broker/meters.h"
#include "broker/traffic.h"

namespace braid::broker {

struct Shard;

// What has been spent of one rate, on all shards: the time until which that is paid for. An idle one saves up a second.
class Account {
 public:
  Duration debt(std::int64_t per_second, Duration now) const;
  // Gives the debt afterwards.
  Duration spend(std::int64_t amount, std::int64_t per_second, Duration now);

 private:
  std::atomic<std::int64_t> per_second_{0};  // A debt that was run up at another rate is forgiven.
  std::atomic<std::int64_t> paid_until_ns_{0};
};

// The accounts of one namespace or topic, in the order of kRateFields.
using Accounts = std::array<Account, 4>;

// The rates in force for one topic in one direction. Use it within the turn.
class Allowance {
 public:
  struct Rate {
    Account* account = nullptr;  // Null for no limit.
    std::int64_t per_second = 0;
  };

  Allowance() = default;
  Allowance(Rate records, Rate bytes) : records_(records), bytes_(bytes) {}

  bool limited() const { return records_.account != nullptr || bytes_.account != nullptr; }
  // These two give zero for a debt too small to wait for, so that throttled traffic still goes in batches.
  Duration debt(Duration now) const;
  Duration spend(Traffic::Amount amount, Duration now) const;
  // How many of these records, at least one, to hand over at once.
  std::int64_t portion_of(Traffic::Amount amount) const;

 private:
  Rate records_;
  Rate bytes_;
};

// Finds the accounts that the shards share. Any shard may call it.
class Bank {
 public:
  std::shared_ptr<Accounts> accounts_of(const std::string& holder);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Accounts>> accounts_;
  std::size_t size_after_pruning_ = 0;
};

// One shard's side of the publish and dispatch rates.
class Rates {
 public:
  explicit Rates(Shard& shard) : shard_(shard) {}

  Allowance allowance(const Topic& topic, Direction direction);

  // Runs `task` after `delay`, or sooner if a rate of the namespace changes or the broker is stopping.
  void wait(std::string space, Duration delay, Task task);
  void on_namespace_changed(const std::string& space);
  void on_topic_changed(const Topic& old);
  void on_draining() { end_waits_in(std::nullopt); }

 private:
  struct Waiter {
    std::string space;
    Task task;
  };

  Accounts& accounts_of(const std::string& holder);
  // Unset for all namespaces.
  void end_waits_in(std::optional<std::string_view> space);
  void arm();
  void run_due();

  Shard& shard_;
  std::map<std::string, std::shared_ptr<Accounts>, std::less<>> accounts_;
  std::multimap<Duration, Waiter> waiters_;
  std::unique_ptr<Timer> timer_;
};

}  // namespace braid::broker
