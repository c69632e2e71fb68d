#pragma once
#include <cstdint>

#include "shared.h"

namespace braid::cli {

enum class PolicyHolder : std::uint8_t { topic, space, either };

// `others`, and then an option for each policy that the holder can have.
Parameters with_policy_options(Parameters others, PolicyHolder holder);
// Those that were given, as the API's Policies.
Json chosen_policies(const Arguments& arguments);
// Of a PolicyView: each policy in force, and where it comes from.
Table policy_table(const Json& view);
// Such as "retention=7d max-topics=100".
std::string policies_text(const Json& policies);

}  // namespace braid::cli
