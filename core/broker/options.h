#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "braid/plugin.h"

namespace braid::access {
struct Options;
}

namespace braid::broker {

// Sends the subjects that a filter matches to a topic other than their first level.
struct SubjectRule {
  std::string space;  // Empty for every namespace.
  std::string filter;
  std::string topic;
  std::vector<std::size_t> key_levels;  // Counted from 1. With none, the key stays as it is.
};

// The setting that lists them.
inline constexpr std::string_view kSubjectRulesKey = "topics.rules";

struct Options {
  std::vector<std::string> namespaces;  // Besides the default one and those that handlers use.
  bool auto_create_topics = true;
  std::int64_t max_subject_topics = 10'000;
  std::vector<SubjectRule> subject_rules;  // The first that matches counts.

  Duration retention = std::chrono::hours(7 * 24);
  Duration replay_window = std::chrono::hours(1);
  std::int64_t replay_budget_bytes = std::int64_t{1} << 30;
  Duration housekeeping_interval = std::chrono::seconds(5);
  Duration deduplication_expiry = std::chrono::hours(7 * 24);

  Duration transactor_expiry = std::chrono::hours(7 * 24);
  std::int64_t compaction_key_bytes = std::int64_t{32} << 20;

  std::int64_t ledger_bytes = std::int64_t{64} << 20;
  Duration ledger_age = std::chrono::minutes(10);
  std::int64_t cache_bytes = std::int64_t{64} << 20;

  // The longest that a quota makes an append wait.
  Duration max_hold = std::chrono::seconds(60);
  std::int64_t hold_buffer_bytes = std::int64_t{256} << 20;  // For one namespace on one shard.
  std::shared_ptr<const access::Options> access;

  // If not zero, partitions and Homes change shard this often.
  Duration move_interval{0};
  // Makes topic ids, and so their placement, repeat from run to run. For simulations only.
  std::optional<std::uint64_t> random_seed;
};

// Reads the options from the root of the configuration, and from the tables of kSubjectRulesKey.
Options read_options(Settings& settings, std::span<Settings* const> subject_rules);

}  // namespace braid::broker
