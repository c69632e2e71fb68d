#include "braid/plugin.h"

#include <memory>

#include "admin/access/routes.h"
#include "admin/dashboard/routes.h"
#include "admin/handler.h"
#include "admin/monitoring/routes.h"
#include "admin/own/routes.h"
#include "admin/routes.h"
#include "admin/schema_routes.h"

namespace braid::admin {
namespace {

class AdminProtocol final : public Protocol {
 public:
  std::unique_ptr<Handler> start(Broker& broker) const override { return std::make_unique<AdminHandler>(broker); }
};

std::unique_ptr<Protocol> create(Settings& /*settings*/) { return std::make_unique<AdminProtocol>(); }

}  // namespace

AdminHandler::AdminHandler(Broker& broker) : clusters_(broker), census_(broker.loop()), api_(broker) {
  add_monitoring_routes(api_, census_);  // First, or brokers/{cluster} would take brokers/health.
  add_cluster_routes(api_, clusters_);
  add_tenancy_routes(api_);
  add_policy_routes(api_);
  add_topic_routes(api_);
  add_subscription_routes(api_);
  add_message_routes(api_);
  add_stats_routes(api_);
  add_schema_routes(api_);
  own::add_broker_routes(api_);
  own::add_doctor_route(api_, census_);
  own::add_tenancy_routes(api_);
  own::add_topic_routes(api_, census_);
  own::add_subscription_routes(api_, census_);
  own::add_browsing_route(api_);
  own::add_message_routes(api_);
  add_access_routes(api_);
  add_dashboard_routes(api_);
  add_unsupported_routes(api_);
}

}  // namespace braid::admin

const braid::PluginInfo* braid_plugin() {
  static constexpr braid::PluginInfo kInfo{.name = "admin",
                                           .version = BRAID_VERSION,
                                           .keeps_history = true,
                                           .create = braid::admin::create,
                                           .administers = true};
  return &kInfo;
}
