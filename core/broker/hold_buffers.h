#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace braid::broker {

// Counts the appends that quotas keep waiting on one shard, by namespace. Pausing their clients does not bound them,
// since they stay when a client leaves.
class HoldBuffers {
 public:
  // One append's bytes count for as long as it lives.
  using Share = std::shared_ptr<const void>;

  explicit HoldBuffers(std::int64_t bytes_each) : bytes_each_(bytes_each) {}

  bool full(const std::string& space) const;
  Share take(const std::string& space, std::int64_t bytes);

 private:
  std::int64_t bytes_each_;
  std::map<std::string, std::shared_ptr<std::int64_t>> held_;
};

}  // namespace braid::broker
