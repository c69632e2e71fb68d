#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "net/listener.h"
#include "net/shard.h"

namespace braid::net {

// Shards that serve one service on a free loopback port.
class LoopbackServer {
 public:
  explicit LoopbackServer(Service service, std::size_t shard_count = 1, const std::string& host = "127.0.0.1",
                          ShardLimits limits = {})
      : service_(std::move(service)) {
    for (std::size_t i = 0; i < shard_count; ++i) shards_.push_back(std::make_unique<Shard>(i, limits));
    auto acceptor = Acceptor::open(loop().reactor(), {host, 0});
    listener_ = std::make_unique<Listener>(std::move(*acceptor), shards_, service_);
    for (const auto& shard : shards_) shard->loop().start("test");
    loop().call([this] { listener_->start(); });
  }

  ~LoopbackServer() {
    for (const auto& shard : shards_) shard->loop().stop();
  }

  const Endpoint& address() const { return listener_->local(); }
  Shard& shard() { return *shards_.front(); }
  EventLoop& loop() { return shard().loop(); }

  // Asks on the first shard until the answer is yes.
  void wait_until(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    for (bool met = false; !met;) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the condition never held");
      loop().call([&] { met = condition(); });
    }
  }

  // Lets the first shard look at its sockets many times.
  void take_turns() {
    for (int i = 0; i < 200; ++i) loop().call([] {});
  }

 private:
  Service service_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace braid::net
