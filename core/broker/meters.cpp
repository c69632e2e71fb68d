#include "broker/meters.h"

#include <algorithm>
#include <tuple>

namespace braid::broker {
namespace {

constexpr double kSecondsPerMs = 0.001;

struct ProtocolMetric {
  std::int64_t ProtocolCounts::*count;
  const char* name;
  const char* help;
  double scale = 1;
  Metric::Kind kind = Metric::Kind::counter;
};

constexpr std::array<ProtocolMetric, 9> kProtocolMetrics{{
    {&ProtocolCounts::records_in, "braid_messages_in_total", "Messages stored."},
    {&ProtocolCounts::bytes_in, "braid_bytes_in_total", "The stored size of those messages."},
    {&ProtocolCounts::records_out, "braid_messages_out_total", "Messages delivered or read."},
    {&ProtocolCounts::bytes_out, "braid_bytes_out_total", "The stored size of those messages."},
    {&ProtocolCounts::appends, "braid_appends_total", "Batches stored."},
    {&ProtocolCounts::append_ms, "braid_append_seconds_total", "The time that those batches took to become durable.",
     kSecondsPerMs},
    {&ProtocolCounts::connections, "braid_connections", "Open connections that have logged in.", 1,
     Metric::Kind::gauge},
    {&ProtocolCounts::connections_made, "braid_connections_total", "Connections that have logged in."},
    {&ProtocolCounts::denials, "braid_denied_total", "Operations that a permission refused."},
}};

template <std::size_t Size>
void add_family(std::vector<Metric>& out, const Metric& family, const std::array<const char*, Size>& label_values,
                const std::array<std::int64_t, Size>& counts, double scale = 1) {
  for (std::size_t i = 0; i < Size; ++i) {
    Metric& metric = out.emplace_back(family);
    metric.labels.front().second = label_values[i];
    metric.value = static_cast<double>(counts[i]) * scale;
  }
}

auto key_of(const Metric& metric) { return std::tie(metric.name, metric.labels); }

}  // namespace

std::int64_t& Meters::counter(std::string name, std::string help, Labels labels) {
  return counters_.try_emplace({std::move(name), std::move(labels)}, Counter{std::move(help)}).first->second.value;
}

void Meters::add_gauge(std::string name, std::string help, Labels labels, Callback<double()> read) {
  gauges_.emplace_back(Metric{std::move(name), std::move(help), std::move(labels), Metric::Kind::gauge},
                       std::move(read));
}

std::vector<Metric> Meters::sample() const {
  std::vector<Metric> all;
  all.reserve(counters_.size());
  for (const auto& [key, counter] : counters_) {
    all.push_back({key.first, counter.help, key.second, Metric::Kind::counter, static_cast<double>(counter.value)});
  }
  for (const auto& [metric, read] : gauges_) all.emplace_back(metric).value = read();
  for (const auto& [handler, counts] : protocols_) {
    for (const ProtocolMetric& metric : kProtocolMetrics) {
      const double value = static_cast<double>(counts.*metric.count) * metric.scale;
      all.push_back({metric.name, metric.help, {{"protocol", handler}}, metric.kind, value});
    }
  }
  add_family(all,
             {"braid_messages_dropped_total",
              "Messages that will never reach a reader that they were meant for.",
              {{"reason", ""}}},
             std::array{"expired", "overflowed", "evicted", "rejected", "exhausted", "purged", "deleted", "unroutable",
                        "denied", "refused", "undeliverable"},
             dropped_);
  add_family(all, {"braid_throttled_seconds_total", "How long rates have held clients back.", {{"direction", ""}}},
             std::array{"publish", "dispatch"}, throttled_ms_, kSecondsPerMs);
  add_family(all, {"braid_quota_refusals_total", "Requests that a quota refused.", {{"quota", ""}}},
             std::array{"backlog", "rate", "connections", "topics"}, refusals_);
  return all;
}

std::vector<Metric> merged(std::vector<Metric> metrics) {
  std::ranges::sort(metrics, [](const Metric& a, const Metric& b) { return key_of(a) < key_of(b); });
  std::vector<Metric> sums;
  for (Metric& metric : metrics) {
    if (!sums.empty() && key_of(sums.back()) == key_of(metric)) {
      sums.back().value += metric.value;
    } else {
      sums.push_back(std::move(metric));
    }
  }
  return sums;
}

}  // namespace braid::broker
