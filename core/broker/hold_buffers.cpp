#include "broker/hold_buffers.h"

namespace braid::broker {
namespace {

// So that empty appends are bounded too.
constexpr std::int64_t kOverhead = 512;

}  // namespace

bool HoldBuffers::full(const std::string& space) const {
  const auto found = held_.find(space);
  return found != held_.end() && *found->second >= bytes_each_;
}

HoldBuffers::Share HoldBuffers::take(const std::string& space, std::int64_t bytes) {
  if (!held_.contains(space)) {
    std::erase_if(held_, [](const auto& entry) { return *entry.second == 0; });
    held_[space] = std::make_shared<std::int64_t>();
  }
  const std::shared_ptr<std::int64_t>& total = held_.at(space);
  *total += bytes + kOverhead;
  return {total.get(), [total, bytes](const void*) { *total -= bytes + kOverhead; }};
}

}  // namespace braid::broker
