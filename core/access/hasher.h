#pragma once
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "braid/loop.h"

namespace braid::access {

// Runs one shard's slow computations on a thread of low priority, one at a time. Hosts take turns, so none can starve
// another. Destroying it drops what waits.
class Hasher {
 public:
  Hasher(Loop& loop, bool on_shard) : loop_(loop), on_shard_(on_shard) {}
  ~Hasher();

  bool has_room(const std::string& host) const;
  std::size_t waiting() const { return waiting_; }
  // `work` may touch nothing of the shard's. `then` follows it on the shard, even if it threw.
  void run(const std::string& host, Task work, Task then);

 private:
  struct Job {
    Task work;
    Task then;
  };

  void start_next();
  void finish();
  void serve();

  Loop& loop_;
  const bool on_shard_;
  std::map<std::string, std::deque<Job>> queues_;
  std::deque<std::string> turns_;  // The keys of queues_.
  std::size_t waiting_ = 0;
  Task then_;  // Of the job under way.
  Lifetime lifetime_;

  std::mutex mutex_;
  std::condition_variable wake_;
  Task handed_over_;
  bool stopping_ = false;
  std::thread thread_;  // Started by the first job.
};

}  // namespace braid::access
