#pragma once
#include <set>
#include <string>
#include <string_view>

#include "braid/routing_table.h"
#include "braid/topic.h"

namespace braid::broker {

struct Shard;

// One shard's copy of the namespaces: those that the settings name, and those made since, from a routing table.
class Namespaces {
 public:
  using Names = std::set<std::string, std::less<>>;

  explicit Namespaces(Shard& shard) : shard_(shard) {}

  void open_table();
  const Names& all() const { return names_; }
  bool contains(std::string_view space) const { return names_.contains(space); }
  void create(const std::string& space, Done<> done);
  TopicPolicy policy_in_force(const Topic& topic) const;

 private:
  Shard& shard_;
  RoutingTable* table_ = nullptr;
  Names names_;
};

}  // namespace braid::broker
