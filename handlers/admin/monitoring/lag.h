#pragma once
#include <string>
#include <vector>

#include "admin/own/census.h"
#include "braid/metrics.h"

namespace braid::admin {

// Sums by kind of reader and by namespace. `spaces` is in order, and only the first get series of their own.
std::vector<Metric> lag_metrics(const own::Summaries& topics, const std::vector<std::string>& spaces);

}  // namespace braid::admin
