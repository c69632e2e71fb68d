#include "access/hasher.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <exception>
#include <utility>

#include "braid/logging.h"
#include "braid/text.h"

namespace braid::access {
namespace {

constexpr std::size_t kMaxWaiting = 50'000;
constexpr std::size_t kMaxWaitingPerHost = 20'000;
constexpr int kNiceness = 5;

}  // namespace

Hasher::~Hasher() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

bool Hasher::has_room(const std::string& host) const {
  const auto queue = queues_.find(host);
  return waiting_ < kMaxWaiting && (queue == queues_.end() || queue->second.size() < kMaxWaitingPerHost);
}

void Hasher::run(const std::string& host, Task work, Task then) {
  const auto [queue, fresh] = queues_.try_emplace(host);
  if (fresh) turns_.push_back(host);
  queue->second.push_back({std::move(work), std::move(then)});
  ++waiting_;
  start_next();
}

void Hasher::start_next() {
  if (then_ || turns_.empty()) return;
  const auto queue = queues_.find(turns_.front());
  turns_.pop_front();
  Job job = std::move(queue->second.front());
  queue->second.pop_front();
  --waiting_;
  if (queue->second.empty()) {
    queues_.erase(queue);
  } else {
    turns_.push_back(queue->first);
  }

  then_ = std::move(job.then);
  Task task = [&loop = loop_, work = std::move(job.work), finished = lifetime_.guard([this] { finish(); })]() mutable {
    try {
      work();
    } catch (const std::exception& failure) {
      write_log(LogLevel::error, concat("a password or token could not be checked: ", failure.what()));
    }
    loop.post(std::move(finished));
  };
  if (on_shard_) return task();
  if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  {
    const std::lock_guard lock(mutex_);
    handed_over_ = std::move(task);
  }
  wake_.notify_one();
}

void Hasher::finish() {
  const Task then = std::exchange(then_, {});
  start_next();
  then();
}

void Hasher::serve() {
  pthread_setname_np(pthread_self(), "braid-hash");
  setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kNiceness);
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || handed_over_; });
    if (stopping_) return;
    const Task task = std::exchange(handed_over_, {});
    lock.unlock();
    task();
  }
}

}  // namespace braid::access
