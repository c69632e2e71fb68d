#include "broker/options.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "access/realm.h"
#include "braid/subject.h"
#include "braid/text.h"
#include "broker/subject_mapping.h"

namespace braid::broker {
namespace {

// Each publish tries them in turn.
constexpr std::size_t kMaxSubjectRules = 1000;

std::vector<std::size_t> read_key_levels(Settings& settings, std::string_view filter) {
  const std::size_t most = filter.ends_with('#') ? kMaxSubjectLevels : std::ranges::count(filter, '/') + 1;
  std::vector<std::size_t> levels;
  for (const std::string& text : settings.texts("key_levels", {})) {
    std::size_t level = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), level).ptr;
    if (end != text.data() + text.size() || level < 1 || level > most) {
      settings.reject("key_levels", concat("use a list such as [2, 3], of levels from 1 to ", most,
                                           ", the most that the filter's subjects have"));
    } else if (std::ranges::find(levels, level) != levels.end()) {
      settings.reject("key_levels", concat("level ", level, " is given twice"));
    } else {
      levels.push_back(level);
    }
  }
  return levels;
}

SubjectRule read_subject_rule(Settings& settings) {
  SubjectRule rule{settings.text("namespace", ""), settings.text("filter", ""), settings.text("topic", "")};
  if (!rule.space.empty() && !is_namespace_name(rule.space)) {
    settings.reject("namespace", "use TENANT/NAME, or leave it out for every namespace");
  }
  if (!is_filter(rule.filter)) {
    settings.reject("filter", R"(give a filter such as "devices/+/status"; "+" and a last "#" must be whole levels)");
  }
  if (!can_hold_subjects(rule.topic)) {
    settings.reject("topic", R"(give a name of 1 to 249 letters, digits and "._-", other than the reserved )"
                             R"("__*", "amq.*" and "*-partition-N")");
  }
  rule.key_levels = read_key_levels(settings, rule.filter);
  return rule;
}

}  // namespace

Options read_options(Settings& settings, std::span<Settings* const> subject_rules) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  Options options;
  options.namespaces = settings.texts("namespaces", {});
  for (const std::string& space : options.namespaces) {
    if (!is_namespace_name(space))
      settings.reject(
          "namespaces",
          concat(quote(space), " is not of the form tenant/name, each of 1 to 255 ASCII letters, digits and -_=:."));
  }
  options.auto_create_topics = settings.flag("topics.auto_create", options.auto_create_topics);
  options.max_subject_topics = settings.integer("topics.max_from_subjects", options.max_subject_topics, 0, kMost);
  if (subject_rules.size() > kMaxSubjectRules) {
    settings.reject(kSubjectRulesKey, concat("there may be ", kMaxSubjectRules, " rules"));
  }
  for (Settings* rule : subject_rules) options.subject_rules.push_back(read_subject_rule(*rule));

  options.retention = settings.duration("retention.time", options.retention);
  options.replay_window = settings.duration("retention.replay_window", options.replay_window);
  options.replay_budget_bytes = settings.size("retention.replay_budget", options.replay_budget_bytes, 0, kMost);
  options.housekeeping_interval = settings.duration("retention.check_interval", options.housekeeping_interval);
  if (options.housekeeping_interval <= Duration{0})
    settings.reject("retention.check_interval", "it must be above zero");
  options.deduplication_expiry = settings.duration("deduplication.expiry", options.deduplication_expiry);
  options.transactor_expiry = settings.duration("transactions.expiry", options.transactor_expiry);
  options.compaction_key_bytes = settings.size("compaction.key_memory", options.compaction_key_bytes, 4096, kMost);

  options.ledger_bytes = settings.size("storage.ledger_size", options.ledger_bytes, 1024, kMost);
  options.ledger_age = settings.duration("storage.ledger_age", options.ledger_age);
  options.cache_bytes = settings.size("storage.cache_size", options.cache_bytes, 0, kMost);

  options.max_hold = settings.duration("quotas.max_hold", options.max_hold);
  options.hold_buffer_bytes = settings.size("quotas.hold_buffer", options.hold_buffer_bytes, 1, kMost);
  options.access = access::read_options(settings);

  options.move_interval = settings.duration("testing.move_interval", options.move_interval);
  return options;
}

}  // namespace braid::broker
