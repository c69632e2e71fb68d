#include "access/pacer.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <utility>

#include "braid/text.h"

namespace braid::access {
namespace {

constexpr int kFreeFailures = 10;
constexpr Duration kPauseStep{100};
constexpr Duration kLongestPause{1000};
constexpr Duration kMemory = std::chrono::minutes(10);
// So that a slowed login still ends before its connection times out.
constexpr std::size_t kMaxSlowedWaiters = 8;
constexpr std::size_t kMaxWaiters = 50'000;
constexpr std::size_t kMaxLanes = 50'000;

}  // namespace

std::string network_of(const std::string& host) {
  in6_addr address{};
  if (inet_pton(AF_INET6, host.c_str(), &address) != 1 || IN6_IS_ADDR_V4MAPPED(&address)) return host;
  return to_hex({reinterpret_cast<const char*>(&address), sizeof address / 2});
}

bool Pacer::Turn::repeats(std::string_view guess) const { return pacer_->lanes_.at(lane_).last_guess == guess; }

void Pacer::Turn::end() const {
  pacer_->lanes_.at(lane_).busy = false;
  pacer_->advance(lane_);
}

void Pacer::Turn::end_as_wrong(std::string guess) const {
  pacer_->count_failure(lane_, std::move(guess));
  end();
}

void Pacer::admit(const std::string& host, std::string_view user, Callback<void(Turn)> attempt, Task refuse) {
  if (lanes_.size() >= std::max(sweep_at_, kMaxLanes)) sweep();
  const std::string key = concat(network_of(host), ' ', user);
  Lane& lane = lanes_[key];
  if (loop_.uptime() - lane.failed_at > kMemory) lane.failures = 0;
  const bool slowed = lane.failures > kFreeFailures;
  if (slowed ? lane.waiters.size() >= kMaxSlowedWaiters : lane.busy && waiting_ >= kMaxWaiters) return refuse();
  lane.waiters.push_back({std::move(attempt), std::move(refuse)});
  ++waiting_;
  advance(key);
}

// In a loop, so that attempts which end at once do not nest.
void Pacer::advance(const std::string& key) {
  Lane& lane = lanes_.at(key);
  if (std::exchange(lane.advancing, true)) return;
  while (!lane.busy && !lane.waiters.empty() && !(lane.timer && lane.timer->armed())) {
    const Waiter next = std::move(lane.waiters.front());
    lane.waiters.pop_front();
    --waiting_;
    lane.busy = true;
    next.attempt(Turn(*this, key));
  }
  lane.advancing = false;
  if (!lane.busy && lane.waiters.empty() && lane.failures == 0 && !lane.timer) lanes_.erase(key);
}

void Pacer::count_failure(const std::string& key, std::string guess) {
  Lane& lane = lanes_.at(key);
  lane.last_guess = std::move(guess);
  lane.failed_at = loop_.uptime();
  lane.failures = std::min(lane.failures + 1, kFreeFailures + static_cast<int>(kLongestPause / kPauseStep));
  if (lane.failures <= kFreeFailures) return;
  if (!lane.timer) lane.timer = loop_.make_timer([this, key] { advance(key); });
  lane.timer->arm(kPauseStep * (lane.failures - kFreeFailures));
  for (; lane.waiters.size() > kMaxSlowedWaiters; --waiting_) {
    const Waiter last = std::move(lane.waiters.back());
    lane.waiters.pop_back();
    last.refuse();
  }
}

// Slowed lanes go last, or failing under many names would wipe a guesser's record.
void Pacer::sweep() {
  for (const bool even_slowed : {false, true}) {
    if (lanes_.size() <= kMaxLanes / 2) break;
    std::erase_if(lanes_, [this, even_slowed](const auto& item) {
      const Lane& lane = item.second;
      const bool slowed = lane.failures > kFreeFailures && loop_.uptime() - lane.failed_at <= kMemory;
      return !lane.busy && !lane.advancing && lane.waiters.empty() && (even_slowed || !slowed);
    });
  }
  sweep_at_ = lanes_.size() + kMaxLanes / 2;
}

}  // namespace braid::access
