#include "broker/handler_gateway.h"

#include "braid/authenticator.h"
#include "braid/text.h"
#include "broker/compactor.h"
#include "broker/gatekeeper.h"
#include "broker/handler_hooks.h"
#include "broker/handles.h"
#include "broker/home_host.h"
#include "broker/mailboxes.h"
#include "broker/meters.h"
#include "broker/namespaces.h"
#include "broker/routing_tables.h"
#include "broker/subject_mapping.h"

namespace braid::broker {
namespace {

class Gateway final : public Broker {
 public:
  Gateway(Shard& shard, const LoadedProtocol& protocol, HttpRoutes& routes)
      : shard_(shard),
        protocol_(protocol),
        routes_(routes),
        authenticator_(shard.gatekeeper->realm().authenticator(protocol.name, protocol.default_namespace)) {
    shard_.hooks.emplace_back(protocol.name, &hooks_);
    shard_.meters->of(protocol.name);  // So that its numbers show before its first client.
  }

  Loop& loop() override { return shard_.loop; }
  std::size_t shard() const override { return shard_.index; }
  const std::string& cluster_id() const override { return shard_.commons.cluster_id; }
  std::int64_t unique_id() override { return shard_.commons.unique_id(); }
  bool has_namespace(std::string_view space) const override { return shard_.namespaces->contains(space); }
  const std::string& default_namespace() const override { return protocol_.default_namespace; }

  TopicDefaults topic_defaults() const override {
    const Options& options = shard_.commons.options;
    const TopicPolicy policy{.retention_ms = options.retention.count(),
                             .retention_bytes = -1,
                             .max_message_bytes = kDefaultMaxMessageBytes,
                             .ledger_bytes = options.ledger_bytes,
                             .ledger_ms = options.ledger_age.count(),
                             .cleanup = Cleanup::retention,
                             .tombstone_ms = kDefaultTombstoneLife.count(),
                             .min_compaction_lag_ms = 0,
                             .max_compaction_lag_ms = Duration::max().count(),
                             .min_dirty_ppm = kDefaultMinDirtyPpm,
                             .message_ttl_ms = 0,
                             .deduplication = 0,
                             .keeps_last_values = 0,
                             .publish_records_per_second = -1,
                             .publish_bytes_per_second = -1,
                             .dispatch_records_per_second = -1,
                             .dispatch_bytes_per_second = -1,
                             .backlog_bytes = -1,
                             .backlog_bytes_action = 0,
                             .backlog_ms = -1,
                             .backlog_ms_action = 0};
    return {policy, options.replay_window, options.auto_create_topics};
  }

  std::vector<AdvertisedListener> listeners(std::string_view handler) const override {
    const auto found = shard_.commons.listeners.find(handler);
    return found == shard_.commons.listeners.end() ? std::vector<AdvertisedListener>() : found->second;
  }

  bool disk_full() const override { return shard_.ledgers->full(); }

  void authenticate(Credentials credentials, Done<Identity> done) override {
    shard_.gatekeeper->realm().authenticate(std::move(credentials), protocol_.name, protocol_.default_namespace,
                                            std::move(done));
  }
  Authenticator& authenticator() override { return *authenticator_; }

  std::unique_ptr<Client> connect(Identity identity, Transport* transport) override {
    return make_client(std::make_shared<ClientCore>(
        shard_,
        Use{.handler = protocol_.name, .keeps_history = protocol_.keeps_history, .administers = protocol_.administers},
        std::move(identity), transport));
  }

  Metrics& metrics() override { return *shard_.meters; }

  std::string_view subject_of(const Topic& topic, const Record& record) const override {
    return shard_.commons.subjects->subject_of(topic, record);
  }

  std::unique_ptr<Mailbox> open_mailbox(Callback<void(std::string_view)> on_message) override {
    return shard_.mailboxes->open(std::move(on_message));
  }
  void send(std::string_view address, std::string message) override {
    shard_.mailboxes->send(address, std::move(message));
  }
  std::unique_ptr<Watch> watch(std::string_view address, Task on_closed) override {
    return shard_.mailboxes->watch(address, std::move(on_closed));
  }

  void add_home_kind(std::string kind, HomeFactory factory) override {
    shard_.homes->add_kind(scoped(kind), std::move(factory));
  }
  RoutingTable& open_routing_table(std::string name, RoutingListener on_changes) override {
    return shard_.routing->open(scoped(name), std::move(on_changes));
  }
  void add_http_route(std::string method, std::string path, HttpRoute route) override {
    routes_.add(std::move(method), path, std::move(route));
  }
  void add_websocket_route(std::string path, WebSocketRoute route) override {
    routes_.add_websocket(path, std::move(route));
  }
  void add_topic_users_source(TopicUsersSource source) override {
    shard_.topic_users_sources.push_back(std::move(source));
  }
  OperatorHooks& operator_hooks() override { return hooks_; }

 private:
  std::string scoped(std::string_view name) const { return concat(protocol_.name, '/', name); }

  Shard& shard_;
  const LoadedProtocol& protocol_;
  HttpRoutes& routes_;
  std::unique_ptr<Authenticator> authenticator_;
  HandlerHooks hooks_;
};

}  // namespace

std::unique_ptr<Broker> make_gateway(Shard& shard, const LoadedProtocol& protocol, HttpRoutes& routes) {
  return std::make_unique<Gateway>(shard, protocol, routes);
}

}  // namespace braid::broker
