#include "kafka/group_directory.h"

#include <utility>

#include "braid/text.h"

namespace braid::kafka {

// No namespace contains a space.
std::string group_key(std::string_view space, std::string_view group) { return concat(space, ' ', group); }

GroupDirectory::GroupDirectory(Broker& broker)
    : table_(broker.open_routing_table("groups", [this](std::span<const RoutingChange> changes) {
        for (const RoutingChange& change : changes) {
          if (change.value) {
            families_[change.key] = static_cast<GroupFamily>((*change.value)[0]);
          } else {
            families_.erase(change.key);
          }
        }
      })) {}

std::optional<GroupFamily> GroupDirectory::find(std::string_view space, std::string_view group) const {
  const auto found = families_.find(group_key(space, group));
  return found == families_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> GroupDirectory::list(std::string_view space, GroupFamily family) const {
  const std::string prefix = group_key(space, "");
  std::vector<std::string> groups;
  for (auto at = families_.lower_bound(prefix); at != families_.end() && at->first.starts_with(prefix); ++at) {
    if (at->second == family) groups.push_back(at->first.substr(prefix.size()));
  }
  return groups;
}

std::vector<GroupName> GroupDirectory::list_everywhere(GroupFamily family) const {
  std::vector<GroupName> groups;
  for (const auto& [key, its_family] : families_) {
    const std::size_t gap = key.find(' ');
    if (its_family == family) groups.push_back({key.substr(0, gap), key.substr(gap + 1)});
  }
  return groups;
}

void GroupDirectory::set(std::string_view space, std::string_view group, GroupFamily family, bool exists, Done<> done) {
  RoutingChange change{group_key(space, group)};
  RoutingUpdate::Condition before{change.key};
  (exists ? change.value : before.value).emplace(1, static_cast<char>(family));
  table_.update({.conditions = {std::move(before)}, .changes = {std::move(change)}}, std::move(done));
}

}  // namespace braid::kafka
