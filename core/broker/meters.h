#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "braid/metrics.h"

namespace braid::broker {

// What the clients of one handler have done on one shard.
struct ProtocolCounts {
  std::int64_t records_in = 0;
  std::int64_t bytes_in = 0;
  std::int64_t records_out = 0;
  std::int64_t bytes_out = 0;
  std::int64_t appends = 0;
  std::int64_t append_ms = 0;
  std::int64_t connections = 0;
  std::int64_t connections_made = 0;
  std::int64_t denials = 0;
};

enum class Direction : std::uint8_t { publish, dispatch };
enum class Quota : std::uint8_t { backlog, rate, connections, topics };

// One shard's numbers.
class Meters final : public Metrics {
 public:
  std::int64_t& counter(std::string name, std::string help, Labels labels) override;
  void add_gauge(std::string name, std::string help, Labels labels, Callback<double()> read) override;
  void count_dropped(Drop reason, std::int64_t messages) override {
    dropped_.at(static_cast<std::size_t>(reason)) += messages;
  }

  ProtocolCounts& of(const std::string& handler) { return protocols_[handler]; }
  void count_throttling(Direction direction, std::int64_t ms) {
    throttled_ms_.at(static_cast<std::size_t>(direction)) += ms;
  }
  void count_refusal(Quota quota) { ++refusals_.at(static_cast<std::size_t>(quota)); }

  std::vector<Metric> sample() const;
  // Their functions belong to the handlers.
  void forget_gauges() { gauges_.clear(); }

 private:
  struct Counter {
    std::string help;
    std::int64_t value = 0;
  };

  std::map<std::pair<std::string, Labels>, Counter> counters_;
  std::vector<std::pair<Metric, Callback<double()>>> gauges_;
  std::map<std::string, ProtocolCounts> protocols_;
  std::array<std::int64_t, static_cast<std::size_t>(Drop::undeliverable) + 1> dropped_{};
  std::array<std::int64_t, 2> throttled_ms_{};
  std::array<std::int64_t, 4> refusals_{};
};

// Sorts by name and labels, and adds up those that have the same.
std::vector<Metric> merged(std::vector<Metric> metrics);

}  // namespace braid::broker
