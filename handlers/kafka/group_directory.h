#pragma once
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/broker.h"

namespace braid::kafka {

// Each has its own kind of Home, and a group id belongs to one at a time. Stored on disk: never change.
enum class GroupFamily : char { consumer = 'c', share = 's' };

struct GroupName {
  std::string space;
  std::string id;
};

// Names a group in a routing table.
std::string group_key(std::string_view space, std::string_view group);

// This shard's copy of the names of all groups. Each group keeps its own entry right.
class GroupDirectory {
 public:
  explicit GroupDirectory(Broker& broker);

  std::optional<GroupFamily> find(std::string_view space, std::string_view group) const;
  std::vector<std::string> list(std::string_view space, GroupFamily family) const;
  std::vector<GroupName> list_everywhere(GroupFamily family) const;
  // `done` runs once every shard has the change. Nothing silences it. Fails as conflict unless this
  // adds a name that is free, or removes one that `family` has.
  void set(std::string_view space, std::string_view group, GroupFamily family, bool exists, Done<> done);

 private:
  std::map<std::string, GroupFamily, std::less<>> families_;
  RoutingTable& table_;
};

}  // namespace braid::kafka
