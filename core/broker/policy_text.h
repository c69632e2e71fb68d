#pragma once
#include <string>

#include "braid/tenancy.h"
#include "braid/topic.h"

namespace braid::broker {

// For the audit log, as in "retention_ms: unset to 60000".
std::string describe_change(const TopicPolicy& before, const TopicPolicy& after);
std::string describe_change(const NamespacePolicy& before, const NamespacePolicy& after);

}  // namespace braid::broker
