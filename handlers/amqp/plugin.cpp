#include "braid/plugin.h"

#include <chrono>

#include "amqp/bridge_home.h"
#include "amqp/connection.h"
#include "amqp/forwarding/dead_letters.h"
#include "amqp/forwarding/delays.h"
#include "amqp/management/call.h"
#include "amqp/policies/policy_home.h"
#include "amqp/queue_home.h"
#include "amqp/topology.h"
#include "amqp/viewer.h"
#include "amqp/wire.h"
#include "braid/tenancy.h"

namespace braid::amqp {
namespace {

class AmqpHandler final : public Handler {
 public:
  AmqpHandler(Broker& broker, const Options& options)
      : broker_(broker), options_(options), topology_(broker), management_(broker, topology_, *options.roster) {
    broker.add_home_kind(std::string(kQueueHome),
                         [this](HomeContext& context) { return make_queue_home(broker_, topology_, context); });
    broker.add_home_kind(std::string(kPolicyHome),
                         [this](HomeContext& context) { return make_policy_home(broker_, topology_, context); });
    broker.add_home_kind(std::string(kBridgeHome),
                         [this](HomeContext& context) { return make_bridge_home(broker_, topology_, context); });
    broker.add_home_kind(std::string(kDeadLetterHome),
                         [this](HomeContext& context) { return make_dead_letter_home(broker_, topology_, context); });
    broker.add_home_kind(std::string(kDelayHome),
                         [this](HomeContext& context) { return make_delay_home(broker_, topology_, context); });
    add_viewer(broker, topology_);
    deletions_ =
        broker.connect({}, nullptr)->tenancy().on_namespace_deletion([this](const std::string& space, Done<> done) {
          end_vhost(space, std::move(done));
        });
  }

  std::unique_ptr<Connection> accept(Transport& transport) override {
    return make_connection(broker_, topology_, options_, transport);
  }

 private:
  void end_vhost(const std::string& space, Done<> done) {
    for (const Roster::FactsPtr& connection : options_.roster->list()) {
      if (connection->identity.space == space) broker_.send(connection->mailbox, "the vhost was deleted");
    }
    topology_.forget(space, std::move(done));
  }

  Broker& broker_;
  const Options& options_;
  Topology topology_;
  management::Api management_;
  std::unique_ptr<Watch> deletions_;
};

class AmqpProtocol final : public Protocol {
 public:
  explicit AmqpProtocol(Settings& settings) {
    options_.channel_max = settings.integer("channel_max", options_.channel_max, 1, UINT16_MAX);
    // A content header must fit in what the core allows a message besides its value.
    options_.frame_max = settings.size("frame_max", options_.frame_max, kMinFrameBytes, kMessageOverheadBytes);
    options_.max_message_bytes = settings.size("max_message_bytes", kDefaultMaxMessageBytes, 1, 128 << 20);
    options_.max_transaction_bytes = settings.size("max_transaction_bytes", 256 << 20, 1, std::int64_t{1} << 40);
    options_.consumer_timeout = settings.duration("consumer_timeout", options_.consumer_timeout);
    options_.handshake_timeout = settings.duration("handshake_timeout", options_.handshake_timeout);
    options_.heartbeat = settings.duration("heartbeat", options_.heartbeat);
    if (options_.heartbeat.count() % 1000 != 0 || options_.heartbeat > std::chrono::seconds(UINT16_MAX)) {
      settings.reject("heartbeat", "it must be whole seconds, at most 65535");
    }
  }

  std::unique_ptr<Handler> start(Broker& broker) const override {
    return std::make_unique<AmqpHandler>(broker, options_);
  }

 private:
  Options options_;
};

std::unique_ptr<Protocol> create(Settings& settings) { return std::make_unique<AmqpProtocol>(settings); }

}  // namespace
}  // namespace braid::amqp

const braid::PluginInfo* braid_plugin() {
  static constexpr braid::PluginInfo kInfo{.name = braid::amqp::kHandlerName,
                                           .version = BRAID_VERSION,
                                           .default_port = 5672,
                                           .keeps_history = false,
                                           .create = braid::amqp::create};
  return &kInfo;
}
