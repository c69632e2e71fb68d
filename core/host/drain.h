#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "net/shard.h"

namespace braid::host {

struct DrainRules {
  Duration timeout{0};
  // Runs on that shard.
  Callback<std::int64_t(std::size_t shard)> appends_under_way;
  // Lets about that much time pass. False ends all waiting.
  Callback<bool(Duration)> wait;
};

// Stops the shards' input, waits until what they took in is answered, and closes their connections. It blocks, so call
// it from another thread, once no listener accepts.
void drain(std::span<const std::unique_ptr<net::Shard>> shards, const DrainRules& rules);

}  // namespace braid::host
