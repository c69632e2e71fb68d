#pragma once
#include "admin/call.h"
#include "braid/tenancy.h"

// Braid's policies in Pulsar's shapes and units.
namespace braid::admin {

// Those that Braid has, of a namespace's whole Policies.
NamespacePolicy read_policies(const JsonInput& body);
void add_policies(const Call& call, const NamespacePolicy& policy, Json& object);

// Creates the path's namespace, and answers.
void create_namespace_with(Call& call, const NamespacePolicy& policy);

// With the retention that the broker's settings give the topic where nothing else does.
TopicPolicy applied_policy(const Call& call, const Topic& topic);

}  // namespace braid::admin
