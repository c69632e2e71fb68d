#pragma once
#include "braid/topic.h"

namespace braid {

// Tenants, their namespaces, and what these say of their topics.
class Tenancy {
 public:
  virtual ~Tenancy() = default;

  // The topic's own policy, with what it leaves unset taken from its namespace.
  virtual TopicPolicy policy_in_force(const Topic& topic) const = 0;
};

}  // namespace braid
