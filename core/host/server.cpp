#include "host/server.h"

#include <functional>
#include <future>
#include <thread>

#include "braid/http_credentials.h"
#include "braid/text.h"
#include "host/drain.h"
#include "net/endpoint.h"
#include "net/http_connection.h"

namespace braid::host {
namespace {

Error port_error(const ListenerPlan& plan, const Error& error) {
  std::string fix = concat("set ", plan.setting, " to another address");
  if (error.code == Errc::busy) fix = concat("stop what uses that port, or set ", plan.setting, " to another");
  if (error.code == Errc::denied) fix = concat("set ", plan.setting, " to a port above 1023");
  if (error.code == Errc::not_found) fix = concat("set ", plan.setting, " to an address of this machine");
  return {error.code, concat("cannot listen on ", net::format_endpoint(plan.address), " for ", plan.name, ": ",
                             error.message, "; ", fix)};
}

Endpoint advertised_by(const ListenerPlan& plan, const Endpoint& bound) {
  Endpoint advertised = plan.advertised;
  if (advertised.host.empty() && bound.host != "0.0.0.0" && bound.host != "::") advertised.host = bound.host;
  if (advertised.port == 0) advertised.port = bound.port;
  return advertised;
}

// Starts an asynchronous call on `executor`, and waits for its completion.
template <typename Call>
Status complete(Executor& executor, Call call) {
  std::promise<Status> promise;
  std::future<Status> outcome = promise.get_future();
  executor.post([call, promise = std::move(promise)]() mutable {
    call([promise = std::move(promise)](Status status = {}) mutable { promise.set_value(std::move(status)); });
  });
  return outcome.get();
}

}  // namespace

Server::Server(const Plan& plan) : plan_(plan) {
  for (std::size_t i = 0; i < plan.shards; ++i) {
    shards_.push_back(std::make_unique<net::Shard>(i, plan.shard_limits));
  }
  reporter_ = std::make_unique<Reporter>(plan, addresses_, shards_);
}

Result<std::unique_ptr<Server>> Server::start(Plan& plan, Callback<void(const Error&)> on_storage_failure) {
  std::unique_ptr<Server> server(new Server(plan));
  // Ports come first, so that a taken one leaves the data directory alone.
  for (const ListenerPlan& listener : plan.listeners) {
    if (const Status opened = server->open_port(listener); !opened) return opened.error();
  }
  if (const Status opened = server->open_storage(std::move(on_storage_failure)); !opened) return opened.error();
  // The data directory exists by now, and is ours alone.
  if (const Status opened = open_audit_log(plan.audit); !opened) return opened.error();
  server->count_files();
  if (const Status started = server->start_node(std::move(plan.protocols)); !started) return started.error();
  if (const Status safe = server->check_exposure(); !safe) return safe.error();
  server->first_loop().call([&listeners = server->listeners_] {
    for (const auto& listener : listeners) listener->start();
  });
  return server;
}

Server::~Server() {
  if (serving_) {
    drain([](Duration time) {
      std::this_thread::sleep_for(time);
      return true;
    });
    std::ignore = complete(first_loop(), [this](Task done) { node_->stop(std::move(done)); });
    std::ignore = complete(first_loop(), [this](Task done) { storage_->stop(std::move(done)); });
  }
  for (net::EventLoop* loop : loops()) loop->stop();
  // Queued tasks may hold handles of the node and the storage, and destroying either may queue more.
  for (net::EventLoop* loop : loops()) loop->discard_tasks();
  node_.reset();
  for (net::EventLoop* loop : loops()) loop->discard_tasks();
}

Status Server::open_port(const ListenerPlan& plan) {
  Result<std::unique_ptr<net::Acceptor>> acceptor = net::Acceptor::open(first_loop().reactor(), plan.address);
  if (!acceptor) return port_error(plan, acceptor.error());
  services_.push_back(
      {.name = plan.name,
       .advertised = plan.advertised,
       .accept = [this, &plan](std::size_t shard,
                               net::StreamTransport& transport) { return accept(plan, shard, transport); },
       .limits = plan.limits,
       .proxy_protocol = plan.proxy_protocol,
       .secured = [this](std::size_t shard) { return node_->secured(shard); }});
  if (plan.tls) services_.back().tls = [&plan] { return plan.tls->context(); };
  listeners_.push_back(std::make_unique<net::Listener>(std::move(*acceptor), shards_, services_.back()));
  addresses_[plan.name] = net::format_endpoint(listeners_.back()->local());
  return {};
}

Status Server::open_storage(Callback<void(const Error&)> on_failure) {
  files_ = storage::make_posix_file_system();
  auto opened = storage::EmbeddedStorage::open(*files_, {.writer = &writer_, .reader = &reader_, .janitor = &janitor_},
                                               {.directory = plan_.data_directory,
                                                .sync = plan_.sync,
                                                .segment_bytes = plan_.segment_bytes,
                                                .min_free_bytes = plan_.min_free_bytes,
                                                .on_failure = std::move(on_failure)});
  if (!opened) return opened.error();
  storage_ = std::move(*opened);
  writer_.start("braid-writer");
  reader_.start("braid-reader");
  janitor_.start("braid-janitor");
  return {};
}

Status Server::start_node(std::vector<broker::LoadedProtocol> protocols) {
  std::vector<Loop*> shard_loops;
  shard_loops.reserve(shards_.size());
  for (const auto& shard : shards_) shard_loops.push_back(&shard->loop());
  node_ = broker::Node::create(plan_.broker, std::move(shard_loops), *storage_, std::move(protocols), nullptr);
  node_->set_host_reporter([this] { return reporter_->report(); });
  for (std::size_t i = 0; i < listeners_.size(); ++i) {
    const ListenerPlan& listener = plan_.listeners[i];
    const AdvertisedListener advertised{advertised_by(listener, listeners_[i]->local()), listener.tls != nullptr};
    node_->advertise(listener.protocol, advertised);
    if (listener.name != listener.protocol) node_->advertise(listener.name, advertised);
  }
  for (std::size_t i = 0; i < shards_.size(); ++i) shards_[i]->loop().start(concat("braid-shard-", i));
  Status started = complete(first_loop(), [this](Done<> done) { node_->start(std::move(done)); });
  serving_ = static_cast<bool>(started);
  return started;
}

// No listener accepts yet, so whoever has connected waits in the kernel's queue.
Status Server::check_exposure() {
  bool secured = false;
  first_loop().call([&] { secured = node_->secured(0); });
  for (const ListenerPlan& listener : plan_.listeners) {
    if (secured || listener.on_loopback || plan_.allow_anonymous) continue;
    return Error{Errc::invalid_argument, concat("cannot listen on ", net::format_endpoint(listener.address), " (",
                                                listener.setting, "): ", kExposedWithoutUsers)};
  }
  return {};
}

std::unique_ptr<Connection> Server::accept(const ListenerPlan& plan, std::size_t shard,
                                           net::StreamTransport& transport) {
  if (plan.protocol != kHttp) return node_->handler(shard, plan.protocol).accept(transport);
  return net::make_http_connection(
      shards_[shard]->loop(), transport,
      {.serve = std::bind_front(&broker::Node::serve_http, node_.get(), shard),
       .find_websocket_route = std::bind_front(&broker::Node::find_websocket_route, node_.get(), shard),
       .origins = plan.origins,
       .open = [this, shard] { return plan_.allow_anonymous || !node_->secured(shard); },
       .authenticate = std::bind_front(&Server::authenticate, this, shard)});
}

void Server::authenticate(std::size_t shard, const HttpRequest& request, Done<> done) {
  const bool secured = node_->secured(shard);
  Result<Credentials> credentials = credentials_of(request);
  if (!secured || !credentials) {
    const Status outcome = secured ? Status(credentials.error()) : Status();
    return shards_[shard]->loop().post([done = std::move(done), outcome] { done(outcome); });
  }
  node_->authenticate(shard, std::move(*credentials), [done = std::move(done)](const Result<Identity>& identity) {
    done(identity ? Status() : Status(identity.error()));
  });
}

void Server::drain(Callback<bool(Duration)> wait) {
  if (std::exchange(drained_, true)) return;
  announce_stop();
  first_loop().call([this] { listeners_.clear(); });
  host::drain(shards_, {.timeout = plan_.shutdown_timeout,
                        .appends_under_way = [this](std::size_t shard) { return node_->appends_under_way(shard); },
                        .wait = std::move(wait)});
}

std::vector<net::EventLoop*> Server::loops() {
  std::vector<net::EventLoop*> loops{&writer_, &reader_, &janitor_};
  for (const auto& shard : shards_) loops.push_back(&shard->loop());
  return loops;
}

}  // namespace braid::host
