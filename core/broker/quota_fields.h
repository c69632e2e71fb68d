#pragma once
#include <algorithm>
#include <array>

#include "braid/tenancy.h"
#include "braid/topic.h"

// What the quotas of a TopicPolicy and a NamespacePolicy have in common.
namespace braid::broker {

template <typename Policy>
inline constexpr std::array kRateFields{&Policy::publish_records_per_second, &Policy::publish_bytes_per_second,
                                        &Policy::dispatch_records_per_second, &Policy::dispatch_bytes_per_second};

template <typename Policy>
inline constexpr std::array kBacklogFields{&Policy::backlog_bytes, &Policy::backlog_bytes_action, &Policy::backlog_ms,
                                           &Policy::backlog_ms_action};

template <typename Policy>
bool same_rates(const Policy& a, const Policy& b) {
  return std::ranges::all_of(kRateFields<Policy>, [&](auto field) { return a.*field == b.*field; });
}

// `policy`, but with the quotas of `other`.
template <typename Policy>
Policy with_quotas_of(const Policy& other, Policy policy) {
  for (const auto field : kRateFields<Policy>) policy.*field = other.*field;
  for (const auto field : kBacklogFields<Policy>) policy.*field = other.*field;
  if constexpr (std::is_same_v<Policy, NamespacePolicy>) {
    policy.max_connections = other.max_connections;
    policy.max_topics = other.max_topics;
  }
  return policy;
}

template <typename Policy>
bool same_quotas(const Policy& a, const Policy& b) {
  return with_quotas_of(a, b) == b;
}

// Null if there is none.
template <typename Policy>
const char* fault_in_quotas(const Policy& policy) {
  const auto is_limit = [](const std::optional<std::int64_t>& limit) { return !limit || *limit > 0 || *limit == -1; };
  const auto is_action = [](const std::optional<std::int64_t>& action) {
    return !action || (*action >= 0 && *action <= static_cast<std::int64_t>(BacklogAction::evict));
  };
  if (!std::ranges::all_of(kRateFields<Policy>, [&](auto field) { return is_limit(policy.*field); })) {
    return "a rate must be above zero, or -1 for no limit";
  }
  if (!is_limit(policy.backlog_bytes) || !is_limit(policy.backlog_ms)) {
    return "a backlog quota must be above zero, or -1 for no limit";
  }
  if (!is_action(policy.backlog_bytes_action) || !is_action(policy.backlog_ms_action)) {
    return "a backlog quota's action must be to hold, refuse or evict";
  }
  return nullptr;
}

}  // namespace braid::broker
