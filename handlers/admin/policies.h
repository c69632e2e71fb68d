#pragma once
#include "admin/call.h"
#include "braid/tenancy.h"

// Braid's policies in Pulsar's shapes and units.
namespace braid::admin {

// The three that Braid has, of a namespace's whole Policies.
NamespacePolicy read_policies(const JsonInput& body);
void add_policies(const Call& call, const NamespacePolicy& policy, Json& object);

// With the retention that the broker's settings give the topic where nothing else does.
TopicPolicy applied_policy(const Call& call, const Topic& topic);

}  // namespace braid::admin
