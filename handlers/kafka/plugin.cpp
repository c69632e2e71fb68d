#include "braid/plugin.h"

#include <memory>

#include "kafka/apis.h"
#include "kafka/connection.h"
#include "kafka/namespace_deletion.h"
#include "kafka/shard.h"

namespace braid::kafka {
namespace {

Options read_options(Settings& settings) {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 30;
  const auto size = [&](std::string_view key, std::size_t& value) {
    value = static_cast<std::size_t>(settings.size(key, static_cast<std::int64_t>(value), 1024, kMostBytes));
  };
  const auto count = [&](std::string_view key, std::size_t& value) {
    value = static_cast<std::size_t>(settings.integer(key, static_cast<std::int64_t>(value), 1, 100'000));
  };
  const auto duration = [&](std::string_view key, Duration& value) { value = settings.duration(key, value); };

  Options options;
  size("max_request_bytes", options.max_request_bytes);
  size("max_fetch_bytes", options.max_fetch_bytes);
  count("max_inflight_requests", options.max_inflight_requests);
  count("max_group_members", options.max_group_members);
  duration("min_session_timeout", options.min_session_timeout);
  duration("max_session_timeout", options.max_session_timeout);
  duration("initial_rebalance_delay", options.initial_rebalance_delay);
  duration("offsets_retention", options.offsets_retention);
  duration("member_session_timeout", options.member_session_timeout);
  duration("member_heartbeat_interval", options.member_heartbeat_interval);
  duration("share_lock_duration", options.share_lock_duration);
  count("share_delivery_limit", options.share_delivery_limit);
  duration("max_transaction_timeout", options.max_transaction_timeout);
  count("default_partitions", options.default_partitions);
  options.refuse_replication = settings.flag("refuse_replication", options.refuse_replication);
  if (options.member_heartbeat_interval <= Duration{0} ||
      options.member_heartbeat_interval >= options.member_session_timeout) {
    settings.reject("member_heartbeat_interval", "it must be above zero and below member_session_timeout");
  }
  if (options.share_lock_duration <= Duration{0}) settings.reject("share_lock_duration", "it must be above zero");
  if (options.min_session_timeout > options.max_session_timeout) {
    settings.reject("min_session_timeout", "it is above max_session_timeout, so no consumer could join a group");
  }
  return options;
}

class KafkaHandler final : public Handler {
 public:
  KafkaHandler(Broker& broker, const Options& options) : shard_{broker, options} {
    start_groups(shard_);
    start_log(shard_);
    start_share_groups(shard_);
    start_registry(shard_);
  }

  std::unique_ptr<Connection> accept(Transport& transport) override { return make_connection(shard_, transport); }

 private:
  Shard shard_;
  std::unique_ptr<Watch> deletions_ = forget_deleted_namespaces(shard_);
};

class KafkaProtocol final : public Protocol {
 public:
  explicit KafkaProtocol(Settings& settings) : options_(read_options(settings)) {}

  std::unique_ptr<Handler> start(Broker& broker) const override {
    return std::make_unique<KafkaHandler>(broker, options_);
  }

 private:
  Options options_;
};

std::unique_ptr<Protocol> create(Settings& settings) { return std::make_unique<KafkaProtocol>(settings); }

}  // namespace
}  // namespace braid::kafka

extern "C" const braid::PluginInfo* braid_plugin() {
  static const braid::PluginInfo info{.name = "kafka",
                                      .version = BRAID_VERSION,
                                      .default_port = 9092,
                                      .keeps_history = true,
                                      .create = braid::kafka::create};
  return &info;
}
