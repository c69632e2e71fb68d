#include "braid/plugin.h"

#include <unordered_map>

#include "mqtt/conversation.h"
#include "mqtt/group_home.h"
#include "mqtt/session_home.h"
#include "mqtt/statistics.h"
#include "mqtt/viewer.h"

namespace braid::mqtt {
namespace {

class MqttConnection final : public Connection {
 public:
  explicit MqttConnection(std::shared_ptr<Conversation> conversation) : conversation_(std::move(conversation)) {}
  ~MqttConnection() override { conversation_->on_hangup(); }

  std::size_t on_bytes(std::string_view bytes) override { return conversation_->on_bytes(bytes); }
  void on_stopping() override { conversation_->on_stopping(); }

 private:
  std::shared_ptr<Conversation> conversation_;
};

class MqttHandler final : public Handler {
 public:
  MqttHandler(Broker& broker, const Options& options, ShardDirectory& shards)
      : broker_(broker), options_(options), statistics_(broker, options, shards) {
    broker.add_home_kind(std::string(kSessionKind), [this](HomeContext& context) {
      return make_session_home(broker_, options_, statistics_.counters(context.space()), context);
    });
    broker.add_home_kind(std::string(kGroupKind),
                         [this](HomeContext& context) { return make_group_home(broker_, options_, context); });
    add_viewer(broker);
    broker.add_websocket_route(
        "/mqtt", {.subprotocols = {"mqtt", "mqttv3.1"},
                  .accept = [this](const HttpRequest&, Transport& transport) { return accept(transport); }});
  }

  std::unique_ptr<Connection> accept(Transport& transport) override {
    auto conversation = std::make_shared<Conversation>(broker_, options_, statistics_, transport,
                                                       [this](Conversation* done) { unfinished_.erase(done); });
    unfinished_.emplace(conversation.get(), conversation);
    return std::make_unique<MqttConnection>(std::move(conversation));
  }

 private:
  Broker& broker_;
  const Options& options_;
  Statistics statistics_;
  std::unordered_map<Conversation*, std::shared_ptr<Conversation>> unfinished_;
};

Duration positive_duration(Settings& settings, std::string_view key, Duration fallback) {
  const Duration value = settings.duration(key, fallback);
  if (value <= Duration::zero()) settings.reject(key, "it must be longer than zero");
  return value;
}

Duration read_max_keep_alive(Settings& settings, Duration fallback) {
  const Duration value = settings.duration("max_keep_alive", fallback);
  if (value > std::chrono::seconds(65'535)) settings.reject("max_keep_alive", "it can be at most 65535s");
  return value;
}

Options read_options(Settings& settings) {
  constexpr std::int64_t kSmallestPacketLimit = 64;
  constexpr std::int64_t kLargestCount = 1'000'000'000;
  const Options defaults;
  return {
      .connect_timeout = positive_duration(settings, "connect_timeout", defaults.connect_timeout),
      .session_expiry = positive_duration(settings, "session_expiry", defaults.session_expiry),
      .max_keep_alive = read_max_keep_alive(settings, defaults.max_keep_alive),
      .sys_interval = positive_duration(settings, "sys_interval", defaults.sys_interval),
      .max_connect_size = static_cast<std::size_t>(
          settings.size("max_connect_size", defaults.max_connect_size, kSmallestPacketLimit, kMaxBodyBytes)),
      .max_packet_size = static_cast<std::size_t>(
          settings.size("max_packet_size", defaults.max_packet_size, kSmallestPacketLimit, kMaxBodyBytes)),
      .max_subscriptions =
          static_cast<std::size_t>(settings.integer("max_subscriptions", defaults.max_subscriptions, 1, kLargestCount)),
      .max_inflight = settings.integer("max_inflight", defaults.max_inflight, 1, kPacketIds),
      .max_backlog = settings.integer("max_backlog", defaults.max_backlog, 1, kLargestCount),
      .receive_maximum =
          static_cast<std::uint16_t>(settings.integer("receive_maximum", defaults.receive_maximum, 1, kPacketIds)),
      .max_topic_aliases =
          static_cast<std::uint16_t>(settings.integer("max_topic_aliases", defaults.max_topic_aliases, 0, kPacketIds)),
  };
}

class MqttProtocol final : public Protocol {
 public:
  explicit MqttProtocol(Settings& settings) : options_(read_options(settings)) {}

  std::unique_ptr<Handler> start(Broker& broker) const override {
    return std::make_unique<MqttHandler>(broker, options_, shards_);
  }

 private:
  Options options_;
  mutable ShardDirectory shards_;
};

}  // namespace
}  // namespace braid::mqtt

const braid::PluginInfo* braid_plugin() {
  static const braid::PluginInfo info{
      .name = braid::mqtt::kHandlerName,
      .version = BRAID_VERSION,
      .default_port = 1883,
      .keeps_history = false,
      .create = [](braid::Settings& settings) -> std::unique_ptr<braid::Protocol> {
        return std::make_unique<braid::mqtt::MqttProtocol>(settings);
      },
  };
  return &info;
}
