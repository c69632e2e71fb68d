#include "host/drain.h"

#include <latch>
#include <vector>

#include "braid/logging.h"
#include "braid/text.h"

namespace braid::host {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kLookInterval{5};
// Between two steps of one publish, such as making its topic and appending, no append is under way.
constexpr int kQuietLooks = 5;
// A request may be one that waits for messages, which will not come.
constexpr Duration kRequestPatience{2000};
// Last words get this long to leave even in a hurry.
constexpr Duration kLeastFlush{50};

class Drain {
 public:
  Drain(std::span<const std::unique_ptr<net::Shard>> shards, const DrainRules& rules)
      : shards_(shards),
        rules_(rules),
        quiet_looks_(shards.size()),
        closed_(std::make_shared<std::latch>(shards.size())) {}

  void run() {
    for (const auto& shard : shards_) shard->loop().call([&shard] { shard->stop_input(); });
    while (close_quiet_shards() < shards_.size()) pause();
    if (abandoned_ > 0) {
      write_log(LogLevel::warning, concat("closed the connections with ", abandoned_,
                                          " appends under way, which may be stored without an acknowledgement"));
    }
    const Clock::time_point flushed = Clock::now() + kLeastFlush;
    while (!closed_->try_wait() && (!hurried_ || Clock::now() < flushed)) pause();
    for (const auto& shard : shards_) shard->loop().call([&shard] { shard->drop_connections(); });
    closed_->wait();
  }

 private:
  Duration elapsed() const { return std::chrono::duration_cast<Duration>(Clock::now() - began_); }
  void pause() { hurried_ |= !rules_.wait(kLookInterval); }

  // Says how many are closed.
  std::size_t close_quiet_shards() {
    std::size_t closed = 0;
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      if (quiet_looks_[i] < kQuietLooks) shards_[i]->loop().call([this, i] { close_if_quiet(i); });
      if (quiet_looks_[i] == kQuietLooks) ++closed;
    }
    return closed;
  }

  // One task looks and closes, so that no append begins in between. The last quarter of the time is kept for flushing.
  void close_if_quiet(std::size_t index) {
    net::Shard& shard = *shards_[index];
    const std::int64_t appends = rules_.appends_under_way(index);
    if (appends > 0) last_append_ = elapsed();
    const bool quiet = appends == 0 && (elapsed() > last_append_ + kRequestPatience || !shard.has_busy_connections());
    int& looks = quiet_looks_[index];
    looks = quiet ? looks + 1 : 0;
    if (hurried_ || elapsed() >= rules_.timeout * 3 / 4) looks = kQuietLooks;
    if (looks < kQuietLooks) return;
    abandoned_ += appends;
    shard.close_connections(std::max(rules_.timeout - elapsed(), kLeastFlush),
                            [closed = closed_] { closed->count_down(); });
  }

  std::span<const std::unique_ptr<net::Shard>> shards_;
  const DrainRules& rules_;
  const Clock::time_point began_ = Clock::now();
  Duration last_append_{0};
  std::vector<int> quiet_looks_;
  std::shared_ptr<std::latch> closed_;
  std::int64_t abandoned_ = 0;
  bool hurried_ = false;
};

}  // namespace

void drain(std::span<const std::unique_ptr<net::Shard>> shards, const DrainRules& rules) { Drain(shards, rules).run(); }

}  // namespace braid::host
