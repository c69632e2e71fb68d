#pragma once
#include <string>
#include <vector>

#include "admin/topics.h"

namespace braid::admin {

// What a subscription has not acknowledged in one partition, or a group has not read.
struct Backlog {
  std::string stored_name;  // The core's name for the subscription.
  std::vector<OffsetRange> oldest;
};

// By the name that stats show, and with up to `most` ranges. Fails as not_found.
void find_backlog(Call& call, const Place& place, const std::string& name, std::size_t most, Done<Backlog> done);

}  // namespace braid::admin
