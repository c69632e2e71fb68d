#include "host/reporter.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <limits>

#include "sdk/secrets.h"

namespace braid::host {
namespace {

namespace fs = std::filesystem;

// What cannot be listed counts as nothing.
template <typename Measure>
std::int64_t sum_over(const std::string& directory, Measure measure) {
  std::int64_t sum = 0;
  std::error_code error;
  for (fs::directory_iterator next(directory, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    sum += measure(*next);
  }
  return sum;
}

std::int64_t size_of(const fs::directory_entry& entry) {
  std::error_code error;
  const std::uintmax_t size = entry.file_size(error);
  return error ? 0 : static_cast<std::int64_t>(size);
}

std::int64_t resident_bytes() {
  std::int64_t all_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

std::int64_t max_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<int>::max()));
}

}  // namespace

Reporter::Reporter(const Plan& plan, const std::map<std::string, std::string>& addresses,
                   std::span<const std::unique_ptr<net::Shard>> shards)
    : plan_(plan), addresses_(addresses), shards_(shards), started_at_(shards.front()->loop().now()) {}

void Reporter::count_files() {
  open_files_ = sum_over("/proc/self/fd", [](const fs::directory_entry& /*entry*/) { return 1; });
  data_bytes_ = sum_over(plan_.data_directory, size_of);
}

HostReport Reporter::report() const {
  HostReport report{.started_at = started_at_,
                    .shards = static_cast<std::int64_t>(plan_.shards),
                    .data_directory = conceal_secrets(plan_.data_directory),
                    .syncs = plan_.sync,
                    .data_bytes = data_bytes_,
                    .memory_limit_bytes = plan_.memory_bytes,
                    .resident_bytes = resident_bytes(),
                    .open_files = open_files_,
                    .max_open_files = max_open_files()};
  std::error_code error;
  if (const fs::space_info space = fs::space(plan_.data_directory, error); !error) {
    report.disk_bytes = static_cast<std::int64_t>(space.capacity);
    report.disk_free_bytes = static_cast<std::int64_t>(space.available);
  }
  for (const ListenerPlan& listener : plan_.listeners) {
    report.listeners.push_back({.name = listener.name,
                                .handler = listener.protocol,
                                .address = addresses_.at(listener.name),
                                .on_loopback = listener.on_loopback,
                                .tls = listener.tls != nullptr,
                                .certificate_expires_at = listener.tls ? listener.tls->context()->expires_at() : 0,
                                .problem = listener.tls ? listener.tls->problem() : ""});
  }
  add_metrics(report);
  return report;
}

void Reporter::add_metrics(HostReport& report) const {
  const auto gauge = [&report](std::string name, std::string help, auto value, Labels labels = {}) {
    report.metrics.push_back(
        {std::move(name), std::move(help), std::move(labels), Metric::Kind::gauge, static_cast<double>(value)});
  };
  const auto counter = [&report](std::string name, std::string help, auto value) {
    report.metrics.push_back({std::move(name), std::move(help), {}, Metric::Kind::counter, static_cast<double>(value)});
  };
  gauge("braid_start_time_seconds", "When the broker started, since 1970.", started_at_ / 1000);
  gauge("braid_shards", "Event loops.", report.shards);
  counter("braid_process_cpu_seconds_total", "CPU time of all threads.",
          static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  gauge("braid_process_resident_bytes", "Memory in use.", report.resident_bytes);
  gauge("braid_process_memory_limit_bytes", "The setting memory.limit.", report.memory_limit_bytes);
  gauge("braid_process_open_files", "Open files and sockets.", report.open_files);
  gauge("braid_process_max_open_files", "The limit on open files and sockets.", report.max_open_files);
  gauge("braid_disk_bytes", "Size of the data directory's volume.", report.disk_bytes);
  gauge("braid_disk_free_bytes", "Free space on the data directory's volume.", report.disk_free_bytes);
  gauge("braid_data_bytes", "Size of the files in the data directory.", report.data_bytes);
  counter("braid_audit_failures_total", "Audit events that could not be written to their file.", audit_failures());

  std::int64_t strangers = 0;
  std::int64_t turned_away = 0;
  for (const auto& shard : shards_) {
    strangers += shard->strangers();
    turned_away += shard->strangers_turned_away();
  }
  gauge("braid_pending_logins", "Connections to a secured broker that have not logged in.", strangers);
  counter("braid_pending_logins_shed_total", "Connections closed because too many had not logged in.", turned_away);

  for (const ListenerReport& listener : report.listeners) {
    if (!listener.tls) continue;
    gauge("braid_certificate_expiry_time_seconds", "When the certificate in use expires, since 1970.",
          listener.certificate_expires_at / 1000, {{"listener", listener.name}});
    gauge("braid_certificate_reload_failed", "1 while changed TLS files cannot be used.",
          listener.problem.empty() ? 0 : 1, {{"listener", listener.name}});
  }
}

}  // namespace braid::host
