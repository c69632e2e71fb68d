#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "braid/metrics.h"

// Prometheus's text format.
namespace braid::admin {

inline constexpr std::string_view kExpositionType = "text/plain; version=0.0.4; charset=utf-8";

// Prometheus refuses a whole answer for one bad line, so a metric whose name or labels it cannot take is left out.
std::string exposition_of(std::vector<Metric> metrics);

}  // namespace braid::admin
