#pragma once
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "admin/call.h"
#include "braid/tenancy.h"

// Policies by their names in openapi.json.
namespace braid::admin::own {

// The policies that a request sets or unsets.
template <typename Policy>
struct PolicyChange {
  std::vector<std::pair<std::optional<std::int64_t> Policy::*, std::optional<std::int64_t>>> values;

  void apply(Policy& policy) const {
    for (const auto& [field, value] : values) policy.*field = value;
  }
};

PolicyChange<NamespacePolicy> namespace_change(const JsonInput& policies);
PolicyChange<TopicPolicy> topic_change(const JsonInput& policies);

Json own_policies(const NamespacePolicy& policy);
// A PolicyView.
Json policy_view(const Call& call, const NamespacePolicy& policy);
Json policy_view(const Call& call, const Topic& topic);

}  // namespace braid::admin::own
