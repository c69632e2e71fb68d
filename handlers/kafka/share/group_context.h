#pragma once
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "braid/home.h"
#include "kafka/shard.h"

namespace braid::kafka::share {

// The keys of a group's Table, or how they start. Every value is made by pack(). Stored on disk: never change.
inline constexpr std::string_view kGroupKey = "g";      // Present for as long as the group exists.
inline constexpr std::string_view kMemberPrefix = "m";  // Then the member id.
inline constexpr std::string_view kTopicPrefix = "t";   // Then the topic id.

// What the parts of a share group's Home have in common.
class GroupContext {
 public:
  GroupContext(Shard& shard, HomeContext& home) : shard_(shard), home_(home) {}

  Shard& shard() const { return shard_; }
  HomeContext& home() const { return home_; }
  Table& table() const { return home_.table(); }
  const std::string& space() const { return home_.space(); }
  const std::string& id() const { return home_.key(); }
  Timestamp now() const { return shard_.broker.loop().now(); }

  // The group finds topics and makes positions with its users' rights.
  Client& client_of(const std::string& user) {
    std::unique_ptr<Client>& client = clients_[user];
    if (!client) client = shard_.broker.connect({user, space()}, nullptr);
    return *client;
  }

  // For looking after the positions that exist, whatever has become of the users who made them.
  Client& own_client() {
    if (!own_client_) own_client_ = shard_.own_client(space());
    return *own_client_;
  }

 private:
  Shard& shard_;
  HomeContext& home_;
  std::map<std::string, std::unique_ptr<Client>> clients_;
  std::unique_ptr<Client> own_client_;
};

}  // namespace braid::kafka::share
