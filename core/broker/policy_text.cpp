#include "broker/policy_text.h"

#include <array>

#include "braid/text.h"

namespace braid::broker {
namespace {

using Value = std::optional<std::int64_t>;

std::string shown(const Value& value) { return value ? concat(*value) : "unset"; }

std::string shown_action(const Value& value) {
  constexpr std::array kActions{"hold", "refuse", "evict"};
  return value && *value >= 0 && *value < std::ssize(kActions) ? kActions.at(*value) : shown(value);
}

std::string shown_cleanup(const std::optional<Cleanup>& cleanup) {
  if (!cleanup) return "unset";
  if (cleanup == Cleanup::retention) return "retention";
  return cleanup == Cleanup::compaction ? "compaction" : "both";
}

template <typename Policy>
class Changes {
 public:
  Changes(const Policy& before, const Policy& after) : before_(before), after_(after) {
    add("retention_ms", &Policy::retention_ms);
    add("retention_bytes", &Policy::retention_bytes);
    add("message_ttl_ms", &Policy::message_ttl_ms);
    add("deduplication", &Policy::deduplication);
    add("publish_messages_per_second", &Policy::publish_records_per_second);
    add("publish_bytes_per_second", &Policy::publish_bytes_per_second);
    add("dispatch_messages_per_second", &Policy::dispatch_records_per_second);
    add("dispatch_bytes_per_second", &Policy::dispatch_bytes_per_second);
    add("backlog_bytes", &Policy::backlog_bytes);
    add("backlog_bytes_action", &Policy::backlog_bytes_action, shown_action);
    add("backlog_ms", &Policy::backlog_ms);
    add("backlog_ms_action", &Policy::backlog_ms_action, shown_action);
  }

  template <typename Field>
  void add(std::string_view name, Field Policy::*field, std::string (*show)(const Field&) = shown) {
    if (before_.*field == after_.*field) return;
    text_ += concat(text_.empty() ? "" : ", ", name, ": ", show(before_.*field), " to ", show(after_.*field));
  }
  const std::string& text() const { return text_; }

 private:
  const Policy& before_;
  const Policy& after_;
  std::string text_;
};

}  // namespace

std::string describe_change(const TopicPolicy& before, const TopicPolicy& after) {
  Changes changes(before, after);
  changes.add("max_message_bytes", &TopicPolicy::max_message_bytes);
  changes.add("ledger_bytes", &TopicPolicy::ledger_bytes);
  changes.add("ledger_ms", &TopicPolicy::ledger_ms);
  changes.add("cleanup", &TopicPolicy::cleanup, shown_cleanup);
  changes.add("tombstone_ms", &TopicPolicy::tombstone_ms);
  changes.add("min_compaction_lag_ms", &TopicPolicy::min_compaction_lag_ms);
  changes.add("max_compaction_lag_ms", &TopicPolicy::max_compaction_lag_ms);
  changes.add("min_dirty_ppm", &TopicPolicy::min_dirty_ppm);
  changes.add("keeps_last_values", &TopicPolicy::keeps_last_values);
  return changes.text();
}

std::string describe_change(const NamespacePolicy& before, const NamespacePolicy& after) {
  Changes changes(before, after);
  changes.add("auto_create_topics", &NamespacePolicy::auto_create_topics);
  changes.add("max_connections", &NamespacePolicy::max_connections);
  changes.add("max_topics", &NamespacePolicy::max_topics);
  return changes.text();
}

}  // namespace braid::broker
