#pragma once
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "braid/plugin.h"
#include "braid/storage.h"
#include "broker/options.h"

namespace braid {
struct HostReport;
}

namespace braid::broker {

struct LoadedProtocol {
  std::string name;
  bool keeps_history = false;
  std::string default_namespace;
  std::unique_ptr<Protocol> protocol;
  bool administers = false;
};

inline constexpr std::size_t kMaxShards = 256;

// The broker in this process: everything between the handlers and the stores, on all shards. It
// knows no socket, thread or file.
class Node {
 public:
  // An authorizer takes the place of the stored permissions; it may be null. All that is passed by address must outlive
  // the node.
  static std::unique_ptr<Node> create(Options options, std::vector<Loop*> shards, Storage& storage,
                                      std::vector<LoadedProtocol> protocols, const Authorizer* authorizer);

  // Destroy it only after its connections, and while no loop runs; without stop(), that is a crash.
  virtual ~Node() = default;

  // Says where a handler, or "http", listens. Call it before any connection is accepted.
  virtual void advertise(std::string handler, AdvertisedListener listener) = 0;

  // `report` runs on shard 0. Set it before any connection is accepted.
  virtual void set_host_reporter(Callback<HostReport()> report) = 0;
  // From any thread. Monitor::draining() is true from now on.
  virtual void begin_draining() = 0;

  // Call these three on shard 0, where they complete.
  virtual void start(Done<> done) = 0;
  // Moves every partition and Home to the next shard.
  virtual void move_everything(Task done) = 0;
  // Makes all state durable. Destroy the connections first.
  virtual void stop(Task done) = 0;

  // Call these on `shard`, between start and stop.
  virtual Handler& handler(std::size_t shard, std::string_view name) = 0;
  // As Authenticator::secured() and Broker::authenticate().
  virtual bool secured(std::size_t shard) const = 0;
  virtual void authenticate(std::size_t shard, Credentials credentials, Done<Identity> done) = 0;
  // Those of this shard's clients that have no outcome yet.
  virtual std::int64_t appends_under_way(std::size_t shard) const = 0;
  virtual void serve_http(std::size_t shard, HttpRequest request, HttpRespond respond) = 0;
  // Null if the path has none. Sets the request's parameters.
  virtual const WebSocketRoute* find_websocket_route(std::size_t shard, HttpRequest& request) = 0;
};

}  // namespace braid::broker
