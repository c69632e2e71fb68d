#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "braid/broker.h"
#include "mqtt/counters.h"
#include "mqtt/options.h"

namespace braid::mqtt {

// The mailbox of each shard's Statistics. All shards use it, once at the start and once per reading.
class ShardDirectory {
 public:
  void set(std::size_t shard, const std::string& address);
  std::map<std::size_t, std::string> addresses() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::size_t, std::string> addresses_;
};

// The values under $SYS/broker/ at one time, by topic.
using Readings = std::map<std::string, std::string>;
using ReadingsPtr = std::shared_ptr<const Readings>;

// One shard's counters. While someone here listens to a namespace, it adds up those of all shards
// every sys_interval. Otherwise it does nothing.
class Statistics {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // Must not add or remove a listener.
    virtual void on_readings(const ReadingsPtr& readings) = 0;
  };

  Statistics(Broker& broker, const Options& options, ShardDirectory& directory);

  // They last as long as this does.
  Counters& counters(const std::string& space) { return counters_[space]; }

  // Gives the latest readings, or null if the first are on their way.
  ReadingsPtr add(const std::string& space, Listener& listener);
  void remove(const std::string& space, Listener& listener);

 private:
  // The listeners to one namespace.
  struct Audience {
    std::set<Listener*> listeners;
    ReadingsPtr latest;
    std::unique_ptr<Client> client;
    std::unique_ptr<Timer> timer;
    // Of the reading under way.
    std::uint64_t round = 0;
    std::size_t awaited = 0;
    Counters sum;
    std::optional<FilterStatistics> filters;
  };

  void read(const std::string& space, Audience& audience);
  void on_message(std::string_view message);
  void publish(Audience& audience) const;

  Broker& broker_;
  const Options& options_;
  const ShardDirectory& directory_;
  const Duration started_;
  std::unique_ptr<Mailbox> mailbox_;
  std::map<std::string, Counters> counters_;
  std::map<std::string, Audience> audiences_;
  std::uint64_t rounds_ = 0;
};

}  // namespace braid::mqtt
