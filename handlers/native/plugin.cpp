#include "braid/plugin.h"

#include "native/connection.h"
#include "native/producer_registry.h"
#include "native/viewer.h"
#include "native/websocket/routes.h"

namespace braid::native {
namespace {

class NativeHandler final : public Handler {
 public:
  NativeHandler(Broker& broker, const Options& options) : broker_(broker), options_(options) {
    add_producer_registry(broker);
    add_viewer(broker);
    websocket::add_routes(broker, {options.deduplication, options.max_message_bytes});
  }

  std::unique_ptr<Connection> accept(Transport& transport) override {
    return make_connection(broker_, transport, options_);
  }

 private:
  Broker& broker_;
  const Options& options_;
};

class NativeProtocol final : public Protocol {
 public:
  explicit NativeProtocol(Settings& settings) {
    options_.deduplication = settings.flag("deduplication", options_.deduplication);
    options_.keep_alive = settings.duration("keep_alive", options_.keep_alive);
    if (options_.keep_alive <= Duration::zero()) settings.reject("keep_alive", "must be longer than 0");
    options_.max_message_bytes = static_cast<std::size_t>(
        settings.size("max_message_bytes", static_cast<std::int64_t>(options_.max_message_bytes), 1 << 10, 64 << 20));
  }

  std::unique_ptr<Handler> start(Broker& broker) const override {
    return std::make_unique<NativeHandler>(broker, options_);
  }

 private:
  Options options_;
};

std::unique_ptr<Protocol> create(Settings& settings) { return std::make_unique<NativeProtocol>(settings); }

}  // namespace
}  // namespace braid::native

const braid::PluginInfo* braid_plugin() {
  static constexpr braid::PluginInfo kInfo{
      .name = "native",
      .version = BRAID_VERSION,
      .default_port = 6650,
      .keeps_history = true,
      .create = braid::native::create,
  };
  return &kInfo;
}
