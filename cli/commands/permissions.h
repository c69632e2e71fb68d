#pragma once
#include "shared.h"

namespace braid::cli {

Table permission_table(const std::vector<Json>& permissions);

}  // namespace braid::cli
