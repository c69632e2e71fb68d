#include <dlfcn.h>

#include "../../tests/parties.h"
#include "admin/tests/support.h"

namespace braid::admin::test {
namespace {

using handler_tests::join;
using handler_tests::Values;

const std::string kOrders = "persistent/public/default/orders";

// Each defines braid_plugin(), so the others are loaded rather than linked.
std::vector<const PluginInfo*> all_handlers() {
  std::vector<const PluginInfo*> plugins{braid_plugin()};
  for (const char* name : {"amqp", "kafka", "mqtt", "native"}) {
    void* library = dlopen(concat(PLUGIN_DIRECTORY, "/libbraid-", name, ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    plugins.push_back(reinterpret_cast<decltype(&braid_plugin)>(dlsym(library, "braid_plugin"))());
  }
  return plugins;
}

class AllProtocols : public ApiTest {
 protected:
  AllProtocols() : ApiTest({.plugins = all_handlers()}) {}

  HttpResponse on_subscription(std::string method, const std::string& name, std::string_view action) {
    HttpRequest request = request_for(std::move(method), concat(kOrders, "/subscription/_", action));
    request.path[7] = name;
    return broker.http(request);
  }

  int rabbit(std::string method, std::string_view target, std::string body = {}) {
    HttpRequest request = request_for(std::move(method), concat("/api/", target), std::move(body));
    request.headers = {{"content-type", "application/json"}};
    return broker.http(request).status;
  }
};

TEST_F(AllProtocols, EveryProtocolsReaderShowsWithItsBacklog) {
  const std::array parties{join(broker, "amqp"), join(broker, "kafka"), join(broker, "mqtt")};
  ASSERT_TRUE(parties[0]->write("<value 0>"));
  for (const auto& party : parties) {
    EXPECT_EQ(party->read(), Values{"<value 0>"});
    party->acknowledge();
  }
  ASSERT_TRUE(parties[1]->write("<value 1>"));
  ASSERT_TRUE(parties[2]->write("<value 2>"));
  broker.move_everything();

  const std::string listed = get(kOrders + "/subscriptions");
  const std::size_t at = listed.find("mqtt-subscriber://r/");
  ASSERT_NE(at, std::string::npos) << listed;
  const std::string session = listed.substr(at, listed.find('"', at) - at);
  const std::string group = "kafka-group://public/default/group";
  for (const std::string& name : {std::string("amqp-queue"), group, session}) {
    EXPECT_EQ(member(get(kOrders + "/stats"), {name, "msgBacklog"}), "2") << name;
    EXPECT_TRUE(on_subscription("GET", name, "/position/1").body.ends_with("<value 1>")) << name;
    EXPECT_EQ(on_subscription("DELETE", name, "?force=true").status, 405) << name;
  }
  EXPECT_EQ(status("DELETE", kOrders), 412);

  EXPECT_EQ(on_subscription("POST", group, "/skip_all").status, 405);
  EXPECT_EQ(on_subscription("POST", session, "/skip/1").status, 204);
  EXPECT_EQ(on_subscription("POST", "amqp-queue", "/skip_all").status, 204);
  const std::string stats = get(kOrders + "/stats");
  EXPECT_EQ(member(stats, {group, "msgBacklog"}), "2");
  EXPECT_EQ(member(stats, {session, "msgBacklog"}), "1");
  EXPECT_EQ(member(stats, {"amqp-queue", "msgBacklog"}), "0");
  // Their late acknowledgements do no harm.
  for (const auto& party : parties) {
    party->read();
    party->acknowledge();
  }
  ASSERT_TRUE(parties[0]->write("<value 3>"));
  for (const auto& party : parties) EXPECT_EQ(party->read(), Values{"<value 3>"});
}

TEST_F(AllProtocols, AVhostGoesWithItsNamespace) {
  ASSERT_EQ(rabbit("PUT", "vhosts/prod"), 201);
  ASSERT_EQ(rabbit("PUT", "exchanges/prod/events", R"({"type":"topic"})"), 201);
  ASSERT_EQ(rabbit("PUT", "queues/prod/q", R"({"durable":true,"arguments":{"x-dead-letter-exchange":"events"}})"), 201);
  ASSERT_EQ(rabbit("POST", "bindings/prod/e/events/q/q", R"({"routing_key":"#"})"), 201);
  ASSERT_EQ(rabbit("POST", "bindings/prod/e/amq.topic/q/q", R"({"routing_key":"#"})"), 201);
  EXPECT_EQ(get("namespaces/vhost"), R"(["vhost/prod"])");
  EXPECT_EQ(status("DELETE", "namespaces/vhost/prod"), 409);
  change("DELETE", "namespaces/vhost/prod?force=true");
  EXPECT_EQ(rabbit("GET", "vhosts/prod"), 404);
  broker.advance(std::chrono::seconds(10));
  broker.restart();

  ASSERT_EQ(rabbit("PUT", "vhosts/prod"), 201);
  EXPECT_EQ(rabbit("GET", "exchanges/prod/events"), 404);
  EXPECT_EQ(rabbit("GET", "queues/prod/q"), 404);
  EXPECT_EQ(rabbit("PUT", "queues/prod/q", R"({"durable":true})"), 201);
}

TEST_F(AllProtocols, ALookupNamesTheNativeListener) {
  EXPECT_EQ(member(get("/lookup/v2/topic/" + kOrders), {"brokerUrl"}), R"("pulsar://127.0.0.1:6650")");
  EXPECT_EQ(status("GET", concat("/lookup/v2/topic/", kOrders, "?listenerName=none")), 400);
  EXPECT_EQ(status("GET", "/lookup/v2/topic/persistent/no/where/orders"), 404);
}

}  // namespace
}  // namespace braid::admin::test
