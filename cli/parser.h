#pragma once
#include <string>
#include <vector>

#include "arguments.h"
#include "command.h"

namespace braid::cli {

// Throws a usage Failure unless the words fit the parameters. With "--help" among them, none is required.
Arguments parse_arguments(const Parameters& parameters, const std::vector<std::string>& words);

}  // namespace braid::cli
