#pragma once
#include <span>
#include <string_view>

namespace braid::admin {

struct DashboardFile {
  std::string_view name;  // Its path below web/.
  std::string_view digest;
  std::string_view content;
};

// Embed.cmake writes its definition.
std::span<const DashboardFile> dashboard_files();

}  // namespace braid::admin
