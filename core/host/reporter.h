#pragma once
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "braid/monitor.h"
#include "host/plan.h"
#include "net/shard.h"

namespace braid::host {

// Gathers what the process knows about itself. All that it is given must outlive it.
class Reporter {
 public:
  Reporter(const Plan& plan, const std::map<std::string, std::string>& addresses,
           std::span<const std::unique_ptr<net::Shard>> shards);

  // Counts the open files and the data's size. That takes long with many of either, so keep it off the shards.
  void count_files();
  // Quick, and callable from any thread.
  HostReport report() const;

 private:
  void add_metrics(HostReport& report) const;

  const Plan& plan_;
  const std::map<std::string, std::string>& addresses_;
  std::span<const std::unique_ptr<net::Shard>> shards_;
  Timestamp started_at_;
  std::atomic<std::int64_t> open_files_ = 0;
  std::atomic<std::int64_t> data_bytes_ = 0;
};

}  // namespace braid::host
