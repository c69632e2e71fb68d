#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braid/access.h"
#include "braid/client.h"
#include "braid/home.h"
#include "braid/http.h"
#include "braid/loop.h"
#include "braid/routing_table.h"
#include "braid/transport.h"

namespace braid {

// What the broker's settings say of topics.
struct TopicDefaults {
  TopicPolicy policy;         // Every field is set.
  Duration replay_window{0};  // In place of the retention time, for a topic that keeps no history.
  bool made_by_use = true;
};

// Where clients are told to connect.
struct AdvertisedListener {
  Endpoint endpoint;  // With no host if it listens on all addresses: use the one that the client came by.
  bool tls = false;
};

class Authenticator;
class Metrics;

// In braid/operations.h.
class OperatorHooks;
struct TopicUsers;
using TopicUsersSource = Callback<void(const Identity&, const TopicPtr&, Done<TopicUsers>)>;

// The core, as one handler sees it on one shard. It outlives the Handler, its connections and Homes.
// Kinds of Home, routing tables and private topics are scoped by handler.
class Broker {
 public:
  virtual ~Broker() = default;

  virtual Loop& loop() = 0;
  virtual std::size_t shard() const = 0;
  // The same for as long as the stored data lives.
  virtual const std::string& cluster_id() const = 0;
  // Positive, and never given out twice, restarts included.
  virtual std::int64_t unique_id() = 0;
  virtual bool has_namespace(std::string_view space) const = 0;
  // The setting HANDLER.namespace.
  virtual const std::string& default_namespace() const = 0;
  virtual TopicDefaults topic_defaults() const = 0;
  // All those of a handler or of "http", or the one called "HANDLER.LABEL". Empty if there are none.
  virtual std::vector<AdvertisedListener> listeners(std::string_view handler) const = 0;

  // True while less than `storage.min_free` is left, when publishers should be held back. Cheap to ask.
  virtual bool disk_full() const = 0;

  // Fails as denied. `done` is not silenced by anything: guard it with a Lifetime.
  virtual void authenticate(Credentials credentials, Done<Identity> done) = 0;
  // In braid/authenticator.h: the other ways to log in.
  virtual Authenticator& authenticator() = 0;
  // With a transport, the core stops reading from it while the client has too much on its way to
  // disk, and holds deliveries back while it is congested. The client must not outlive it. Give one only for a peer
  // that has logged in: the core then trusts it, and lists it for operators.
  virtual std::unique_ptr<Client> connect(Identity identity, Transport* transport) = 0;

  // In braid/metrics.h.
  virtual Metrics& metrics() = 0;

  // What filters match `record` by. Views into the record or the topic.
  virtual std::string_view subject_of(const Topic& topic, const Record& record) const = 0;

  virtual std::unique_ptr<Mailbox> open_mailbox(Callback<void(std::string_view)> on_message) = 0;
  // In order per sending shard. Lost if the mailbox has closed.
  virtual void send(std::string_view address, std::string message) = 0;
  // Runs `on_closed` once, in a later turn, when the mailbox closes, or if it already has, as all
  // from before a restart have. Calls that its shard made before then arrive first.
  virtual std::unique_ptr<Watch> watch(std::string_view address, Task on_closed) = 0;

  // Call these only inside Protocol::start(), alike on every shard.
  virtual void add_home_kind(std::string kind, HomeFactory factory) = 0;
  // `on_changes` gets the stored keys before this returns, and then each update as one span.
  virtual RoutingTable& open_routing_table(std::string name,
                                           Callback<void(std::span<const RoutingChange>)> on_changes) = 0;
  // A segment of `path` in braces matches any one segment: "/topics/{name}".
  virtual void add_http_route(std::string method, std::string path, HttpRoute route) = 0;
  virtual void add_websocket_route(std::string path, WebSocketRoute route) = 0;
  // Tells an operator of those users of a topic that only this handler knows.
  virtual void add_topic_users_source(TopicUsersSource source) = 0;
  virtual OperatorHooks& operator_hooks() = 0;
};

}  // namespace braid
