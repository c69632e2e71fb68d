#pragma once
#include "shared.h"

namespace braid::cli {

Table subscription_table(const std::vector<Json>& subscriptions);
// The members of a request's body that say which reader is meant: the value of `parameter`, and --kind.
Json::Members naming_reader(const Arguments& arguments, std::string_view parameter = "NAME");

}  // namespace braid::cli
