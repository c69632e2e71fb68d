#include <set>

#include "admin/handler.h"
#include "admin/routes.h"
#include "admin/tests/support.h"

namespace braid::admin::test {
namespace {

using Routes = std::set<std::string>;

Routes served;
Routes served_for_policies;

std::string route_name(std::string method, std::string path) {
  for (char& letter : method) letter = static_cast<char>(std::toupper(letter));
  for (const std::string_view scheme : {"/admin/v2/persistent/", "/admin/v2/non-persistent/"}) {
    if (path.starts_with(scheme)) path.replace(0, scheme.size(), "/admin/v2/{scheme}/");
  }
  return concat(method, ' ', path);
}

Routes routes_of(const Api& api) {
  Routes routes;
  for (const auto& [method, path] : api.served()) routes.insert(route_name(method, path));
  return routes;
}

class Listing final : public Protocol {
 public:
  std::unique_ptr<Handler> start(Broker& broker) const override {
    auto handler = std::make_unique<AdminHandler>(broker);
    served = routes_of(handler->api());
    Api shadowed(broker);  // The handler's routes were added first, so none of these is ever called.
    add_policy_routes(shadowed);
    served_for_policies = routes_of(shadowed);
    return handler;
  }
};

// The dashboard's files are no API, and the rest of Pulsar's is Pulsar's to describe.
bool needs_description(const std::string& route) {
  const std::string path = route.substr(route.find(' ') + 1);
  if (path == "/" || path.starts_with("/ui")) return false;
  if (!path.starts_with("/admin/") && !path.starts_with("/lookup/")) return true;
  return served_for_policies.contains(route) || path.find("/permissions") != std::string::npos;
}

TEST(OpenApi, DescribesExactlyWhatIsServed) {
  PluginInfo plugin = *braid_plugin();
  plugin.create = [](Settings& /*settings*/) -> std::unique_ptr<Protocol> { return std::make_unique<Listing>(); };
  TestBroker broker({.plugins = {&plugin}});
  const JsonInput paths = JsonInput::parse(broker.http(request_for("GET", "/braid/v1/openapi.json")).body).at("paths");
  Routes described;
  for (const std::string& path : paths.names()) {
    for (const std::string& method : paths.at(path).names()) {
      if (method != "parameters") described.insert(route_name(method, path));
    }
  }
  ASSERT_TRUE(served.contains("GET /braid/v1/overview"));
  for (const std::string& route : served) {
    EXPECT_TRUE(described.contains(route) || !needs_description(route)) << route << " is served, but not described";
  }
  for (const std::string& route : described) {
    EXPECT_TRUE(served.contains(route)) << route << " is described, but not served";
  }
}

}  // namespace
}  // namespace braid::admin::test
