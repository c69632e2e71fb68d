#include "admin/monitoring/lag.h"

#include <algorithm>
#include <array>
#include <map>

namespace braid::admin {
namespace {

constexpr std::size_t kMaxNamedSpaces = 100;
constexpr std::string_view kOtherSpaces = "other";  // No namespace's name, since it has no slash.

struct KindSums {
  std::int64_t readers = 0;
  std::int64_t lag = 0;
  std::int64_t lag_bytes = 0;
  std::int64_t largest_lag = 0;
  std::int64_t unattended_lag = 0;

  void add(const own::ReaderSummary& reader) {
    ++readers;
    lag += reader.lag;
    lag_bytes += reader.lag_bytes;
    largest_lag = std::max(largest_lag, reader.lag);
    if (reader.consumers == 0) unattended_lag += reader.lag;
  }
};

struct SpaceSums {
  std::int64_t lag = 0;
  std::int64_t bytes = 0;
};

}  // namespace

std::vector<Metric> lag_metrics(const own::Summaries& topics, const std::vector<std::string>& spaces) {
  std::array<KindSums, static_cast<std::size_t>(own::Kind::other) + 1> by_kind{};
  std::map<std::string_view, SpaceSums> by_space;
  for (std::size_t i = 0; i < std::min(spaces.size(), kMaxNamedSpaces); ++i) by_space[spaces[i]] = {};
  for (const own::SummaryPtr& summary : topics) {
    const auto named = by_space.find(summary->topic->name.space);
    SpaceSums& space = named == by_space.end() ? by_space[kOtherSpaces] : named->second;
    space.bytes += summary->bytes;
    for (const auto& [name, reader] : summary->readers) {
      by_kind.at(static_cast<std::size_t>(reader.kind)).add(reader);
      space.lag += reader.lag;
    }
  }

  std::vector<Metric> metrics;
  const auto add = [&metrics](const char* name, const char* help, const Labels& labels, std::int64_t value) {
    metrics.push_back({name, help, labels, Metric::Kind::gauge, static_cast<double>(value)});
  };
  for (std::size_t i = 0; i < by_kind.size(); ++i) {
    const Labels kind{{"kind", std::string(name_of(static_cast<own::Kind>(i)))}};
    const KindSums& sums = by_kind.at(i);
    add("braid_subscriptions", "Readers, counted once in each of their topics.", kind, sums.readers);
    add("braid_lag_messages", "Messages that wait for readers.", kind, sums.lag);
    add("braid_lag_bytes", "An estimate of the size of the messages that wait for readers.", kind, sums.lag_bytes);
    add("braid_lag_max_messages", "The largest lag of one reader in one topic.", kind, sums.largest_lag);
    add("braid_lag_unattended_messages", "Messages that wait for readers with no consumer.", kind, sums.unattended_lag);
  }
  for (const auto& [name, sums] : by_space) {
    const Labels space{{"namespace", std::string(name)}};
    add("braid_namespace_lag_messages", "Messages that wait for the namespace's readers.", space, sums.lag);
    add("braid_namespace_stored_bytes", "The size of the namespace's topics.", space, sums.bytes);
  }
  return metrics;
}

}  // namespace braid::admin
