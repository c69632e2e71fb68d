#pragma once
#include <memory>
#include <vector>

#include "braid/operations.h"
#include "braid/plugin.h"

// Loads the handler so that tests can see what no client can.
namespace braid::mqtt::tests {

struct Sightings {
  Broker* broker = nullptr;
  std::vector<std::int64_t> ids;  // Among them, the epoch of every session.
  int homes_made = 0;
  HomeContext* last_home = nullptr;
  Connection* last_connection = nullptr;
};

inline Sightings sightings;

// Stands between the handler and the core.
class Observer final : public Broker, public Handler {
 public:
  Observer(Broker& core, const Protocol& protocol) : core_(core), handler_(protocol.start(*this)) {
    sightings.broker = &core;
  }

  std::unique_ptr<Connection> accept(Transport& transport) override {
    std::unique_ptr<Connection> connection = handler_->accept(transport);
    sightings.last_connection = connection.get();
    return connection;
  }

  std::int64_t unique_id() override { return sightings.ids.emplace_back(core_.unique_id()); }
  void add_home_kind(std::string kind, HomeFactory factory) override {
    core_.add_home_kind(std::move(kind), [factory = std::move(factory)](HomeContext& context) {
      ++sightings.homes_made;
      sightings.last_home = &context;
      return factory(context);
    });
  }

  Loop& loop() override { return core_.loop(); }
  std::size_t shard() const override { return core_.shard(); }
  const std::string& cluster_id() const override { return core_.cluster_id(); }
  bool disk_full() const override { return core_.disk_full(); }
  bool has_namespace(std::string_view space) const override { return core_.has_namespace(space); }
  const std::string& default_namespace() const override { return core_.default_namespace(); }
  TopicDefaults topic_defaults() const override { return core_.topic_defaults(); }
  void authenticate(Credentials credentials, Done<Identity> done) override {
    core_.authenticate(std::move(credentials), std::move(done));
  }
  std::unique_ptr<Client> connect(Identity identity, Transport* transport) override {
    return core_.connect(std::move(identity), transport);
  }
  std::string_view subject_of(const Topic& topic, const Record& record) const override {
    return core_.subject_of(topic, record);
  }
  std::unique_ptr<Mailbox> open_mailbox(Callback<void(std::string_view)> on_message) override {
    return core_.open_mailbox(std::move(on_message));
  }
  void send(std::string_view address, std::string message) override { core_.send(address, std::move(message)); }
  std::unique_ptr<Watch> watch(std::string_view address, Task on_closed) override {
    return core_.watch(address, std::move(on_closed));
  }
  RoutingTable& open_routing_table(std::string name,
                                   Callback<void(std::span<const RoutingChange>)> on_changes) override {
    return core_.open_routing_table(std::move(name), std::move(on_changes));
  }
  void add_http_route(std::string method, std::string path, HttpRoute route) override {
    core_.add_http_route(std::move(method), std::move(path), std::move(route));
  }
  void add_websocket_route(std::string path, WebSocketRoute route) override {
    core_.add_websocket_route(std::move(path), std::move(route));
  }
  void add_topic_users_source(TopicUsersSource source) override { core_.add_topic_users_source(std::move(source)); }
  OperatorHooks& operator_hooks() override { return core_.operator_hooks(); }
  Authenticator& authenticator() override { return core_.authenticator(); }
  Metrics& metrics() override { return core_.metrics(); }
  std::vector<AdvertisedListener> listeners(std::string_view handler) const override {
    return core_.listeners(handler);
  }

 private:
  Broker& core_;
  std::unique_ptr<Handler> handler_;
};

class ObservedProtocol final : public Protocol {
 public:
  explicit ObservedProtocol(Settings& settings) : protocol_(braid_plugin()->create(settings)) {}
  std::unique_ptr<Handler> start(Broker& broker) const override {
    return std::make_unique<Observer>(broker, *protocol_);
  }

 private:
  std::unique_ptr<Protocol> protocol_;
};

inline const PluginInfo* observed_plugin() {
  static PluginInfo plugin = *braid_plugin();
  plugin.create = [](Settings& settings) -> std::unique_ptr<Protocol> {
    return std::make_unique<ObservedProtocol>(settings);
  };
  return &plugin;
}

}  // namespace braid::mqtt::tests
