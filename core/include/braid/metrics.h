#pragma once
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "braid/callback.h"

namespace braid {

// Every value must come from a small, fixed set: never from a client.
using Labels = std::vector<std::pair<std::string, std::string>>;

struct Metric {
  enum class Kind : std::uint8_t { counter, gauge };

  std::string name;  // Whole, as Prometheus gets it: "braid_logins_total".
  std::string help;
  Labels labels;
  Kind kind = Kind::counter;
  double value = 0;
};

// Why a message that the broker had taken in will never reach a reader that it was meant for.
enum class Drop : std::uint8_t {
  expired,        // A time to live ran out.
  overflowed,     // A queue's length limit, or a subscriber's backlog limit.
  evicted,        // A backlog quota.
  rejected,       // Its consumer refused it.
  exhausted,      // Too many redeliveries.
  purged,         // An operator or a client purged or skipped it.
  deleted,        // Its subscription or its records were deleted.
  unroutable,     // No queue was bound for it.
  denied,         // A permission stopped it, and its protocol has no way to tell the publisher.
  refused,        // Any other failure to store it that the publisher is not told of.
  undeliverable,  // Its reader cannot take it: too large, say, or encrypted.
};

// One handler's numbers on one shard. Monitor::metrics() adds up those of the same name and labels.
class Metrics {
 public:
  virtual ~Metrics() = default;

  // Finds or makes it. The number lasts as long as the Broker: keep the reference, and add to it.
  virtual std::int64_t& counter(std::string name, std::string help, Labels labels) = 0;
  // Call it only inside Protocol::start(). `read` runs on this shard.
  virtual void add_gauge(std::string name, std::string help, Labels labels, Callback<double()> read) = 0;
  // For those that a handler drops. The core counts its own.
  virtual void count_dropped(Drop reason, std::int64_t messages) = 0;
};

}  // namespace braid
