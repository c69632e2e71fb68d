#pragma once
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/node.h"
#include "host/plan.h"
#include "host/reporter.h"
#include "net/listener.h"
#include "net/shard.h"
#include "storage/embedded_storage.h"

namespace braid::host {

// A running broker: its threads, ports, storage and node. Use it from one thread, whose calls block.
class Server {
 public:
  // Takes the plan's protocols; the rest of it must outlive the server. On success, every listener accepts.
  // `on_storage_failure` runs on another thread; after it, the server can be neither used nor destroyed.
  static Result<std::unique_ptr<Server>> start(Plan& plan, Callback<void(const Error&)> on_storage_failure);

  // Drains, if that was not done, makes all state durable, and ends the threads.
  ~Server();

  // From now on it says that it is not ready, but serves as before.
  void announce_stop() { node_->begin_draining(); }
  // Closes the listeners, answers what was taken in, and closes the connections. `wait` is as in DrainRules.
  void drain(Callback<bool(Duration)> wait);

  // Brings the figures that are slow to gather up to date.
  void count_files() { reporter_->count_files(); }

  // HOST:PORT by listener name.
  const std::map<std::string, std::string>& addresses() const { return addresses_; }

 private:
  explicit Server(const Plan& plan);

  Status open_port(const ListenerPlan& plan);
  Status open_storage(Callback<void(const Error&)> on_failure);
  Status start_node(std::vector<broker::LoadedProtocol> protocols);
  Status check_exposure();
  std::unique_ptr<Connection> accept(const ListenerPlan& plan, std::size_t shard, net::StreamTransport& transport);
  void authenticate(std::size_t shard, const HttpRequest& request, Done<> done);
  std::vector<net::EventLoop*> loops();
  net::EventLoop& first_loop() { return shards_.front()->loop(); }

  const Plan& plan_;
  std::deque<net::Service> services_;
  std::vector<std::unique_ptr<net::Shard>> shards_;
  net::EventLoop writer_;
  net::EventLoop reader_;
  net::EventLoop janitor_;
  std::unique_ptr<storage::FileSystem> files_;
  std::unique_ptr<storage::EmbeddedStorage> storage_;
  std::unique_ptr<broker::Node> node_;
  std::vector<std::unique_ptr<net::Listener>> listeners_;
  std::map<std::string, std::string> addresses_;
  std::unique_ptr<Reporter> reporter_;
  bool serving_ = false;
  bool drained_ = false;
};

}  // namespace braid::host
