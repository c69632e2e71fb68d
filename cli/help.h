#pragma once
#include <string>

#include "command.h"

namespace braid::cli {

// For the command, or else its noun, or else the whole program.
std::string help_for(const Selection& selection);

}  // namespace braid::cli
