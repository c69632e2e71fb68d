#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "braid/access.h"
#include "braid/metrics.h"
#include "braid/transport.h"

namespace braid {

struct ConnectionReport {
  std::uint64_t id = 0;  // Below 2^53, and used once until the broker restarts.
  std::string handler;
  std::string name;  // Admission::name.
  Identity identity;
  Endpoint peer;
  TransportFacts transport;
  Timestamp since = 0;
  std::int64_t records_in = 0;
  std::int64_t records_out = 0;
  bool throttled = false;  // A rate holds it back just now.
  bool congested = false;
};

struct ListenerReport {
  std::string name;
  std::string handler;
  std::string address;
  bool on_loopback = false;
  bool tls = false;
  Timestamp certificate_expires_at = 0;
  std::string problem;  // Why its changed certificate files are not in use, if so.
};

// What the process knows, besides topics and clients. What is empty or 0 is not known.
struct HostReport {
  Timestamp started_at = 0;
  std::int64_t shards = 0;
  std::string data_directory;
  bool syncs = true;
  std::int64_t disk_bytes = 0;  // Of the volume.
  std::int64_t disk_free_bytes = 0;
  std::int64_t data_bytes = 0;  // Of the broker's files.
  std::int64_t memory_limit_bytes = 0;
  std::int64_t resident_bytes = 0;
  std::int64_t open_files = 0;
  std::int64_t max_open_files = 0;
  std::vector<ListenerReport> listeners;
  std::vector<Metric> metrics;  // Monitor::metrics() has them too.
};

// What an operator asks about the running broker.
class Monitor {
 public:
  virtual ~Monitor() = default;

  // True once the broker has begun to stop. Needs no right.
  virtual bool draining() const = 0;

  // These two need the right to describe the broker. Metrics come by name and labels.
  virtual void host(Done<HostReport> done) = 0;
  virtual void metrics(Done<std::vector<Metric>> done) = 0;

  // Oldest first: the user's own, and those of namespaces that the user administers; all, for one who may describe the
  // broker.
  virtual void connections(Done<std::vector<ConnectionReport>> done) = 0;
  // Needs the right to administer its namespace. Fails as not_found.
  virtual void disconnect(std::uint64_t id, Done<> done) = 0;
};

}  // namespace braid
