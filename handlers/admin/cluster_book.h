#pragma once
#include <map>
#include <string>

#include "braid/broker.h"

namespace braid::admin {

// This shard's copy of the other clusters that operators have described. Braid never connects to them.
class ClusterBook {
 public:
  using Descriptions = std::map<std::string, std::string>;  // JSON, by name.

  explicit ClusterBook(Broker& broker)
      : table_(broker.open_routing_table("clusters", [this](std::span<const RoutingChange> changes) {
          for (const RoutingChange& change : changes) {
            all_.erase(change.key);
            if (change.value) all_[change.key] = *change.value;
          }
        })) {}

  const Descriptions& all() const { return all_; }

  // Unset stands for no such cluster. Fails as conflict unless it is as `before` says.
  void replace(const std::string& name, std::optional<std::string> before, std::optional<std::string> after,
               Done<> done) {
    table_.update({.conditions = {{name, std::move(before)}}, .changes = {{name, std::move(after)}}}, std::move(done));
  }

 private:
  Descriptions all_;
  RoutingTable& table_;
};

}  // namespace braid::admin
