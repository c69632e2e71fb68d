#include "braid/tenancy.h"

#include "admin/tests/fixture.h"
#include "braid/operations.h"
#include "braid/schemas.h"

namespace braid::admin::test {
namespace {

using namespace std::chrono_literals;

TEST_F(Admin, TenantsAndNamespacesSurviveAPowerCutAndSoDoesTheirDeletion) {
  EXPECT_EQ(status("PUT", "namespaces/acme/prod"), 404);
  change("PUT", "tenants/acme", R"({"adminRoles":["ops"],"allowedClusters":["standalone"]})");
  change("PUT", "namespaces/acme/prod", R"({"message_ttl_in_seconds":5,"bundles":{"numBundles":4}})");
  broker.cut_power();
  EXPECT_EQ(get("tenants"), R"(["acme","public"])");
  EXPECT_EQ(get("tenants/acme"), R"({"adminRoles":["ops"],"allowedClusters":["standalone"]})");
  EXPECT_EQ(get("namespaces/acme"), R"(["acme/prod"])");
  EXPECT_EQ(get("namespaces/acme/prod/messageTTL"), "5");
  EXPECT_EQ(status("PUT", "tenants/acme"), 409);
  EXPECT_EQ(status("PUT", "namespaces/acme/prod"), 409);
  EXPECT_EQ(status("DELETE", "tenants/acme"), 409);

  change("DELETE", "namespaces/acme/prod");
  broker.cut_power();
  EXPECT_EQ(get("namespaces/acme"), "[]");
  change("PUT", "namespaces/acme/prod");
  EXPECT_EQ(status("GET", "namespaces/acme/prod/messageTTL"), 204);
  change("DELETE", "namespaces/acme/prod");
  change("DELETE", "tenants/acme");
  broker.cut_power();
  EXPECT_EQ(status("GET", "tenants/acme"), 404);
}

TEST_F(Admin, AnotherClusterIsKeptWithoutItsSecretsAndNothingCanUseIt) {
  change("PUT", "clusters/west", R"({"serviceUrl":"http://a"})");
  EXPECT_EQ(status("PUT", "clusters/west"), 409);
  change("POST", "clusters/west", R"({"serviceUrl":"http://b","authenticationParameters":"secret"})");
  broker.cut_power();
  EXPECT_EQ(get("clusters"), R"(["standalone","west"])");
  EXPECT_EQ(get("clusters/west"), R"({"serviceUrl":"http://b"})");
  EXPECT_EQ(status("POST", "namespaces/public/default/replication", R"(["standalone","west"])"), 412);
  change("DELETE", "clusters/west");
  EXPECT_EQ(status("GET", "clusters/west"), 404);
}

TEST_F(Admin, ANamespaceWithTopicsGoesOnlyByForceAndTakesItsSchemasAlong) {
  change("PUT", "namespaces/public/a");
  change("PUT", "namespaces/public/ab");
  change("POST", "namespaces/public/ab/messageTTL", "9");
  change("PUT", "non-persistent/public/a/t");
  change("PUT", "persistent/public/ab/t");
  const std::unique_ptr<Client> client = broker.client();
  for (const char* space : {"public/a", "public/ab"}) {
    ASSERT_TRUE(broker.wait<SchemaVersionPtr>([&](auto done) {
      client->schemas().add({space, "x-value"}, {.definition = {.text = R"("string")"}}, std::move(done));
    }));
  }
  EXPECT_EQ(status("DELETE", "namespaces/public/a"), 409);
  change("DELETE", "namespaces/public/a?force=true");
  change("PUT", "namespaces/public/a");
  EXPECT_EQ(get("namespaces/public/a/topics?mode=ALL"), "[]");
  EXPECT_EQ(client->schemas().subjects("public/a", Deleted::shown).size(), 0U);
  EXPECT_EQ(client->schemas().subjects("public/ab", Deleted::shown).size(), 1U);
  EXPECT_EQ(get("namespaces/public/ab/topics"), R"(["persistent://public/ab/t"])");
  EXPECT_EQ(get("namespaces/public/ab/messageTTL"), "9");
  EXPECT_EQ(status("DELETE", "namespaces/public/default?force=true"), 412);
}

TEST_F(Admin, NoTopicOutlivesItsNamespaceWheneverItIsCreated) {
  const std::unique_ptr<Client> client = broker.client(1);
  for (int steps = 0; steps < 60; ++steps) {
    change("PUT", "namespaces/public/a");
    client->tenancy().delete_namespace("public/a", NamespaceRemoval::with_topics,
                                       [](const Status& deleted) { EXPECT_TRUE(deleted); });
    for (int step = 0; step < steps; ++step) broker.step();
    client->create_topic({.name = {"public/a", "late"}}, [](const Result<TopicPtr>&) {});
    broker.run();
    ASSERT_EQ(status("GET", "namespaces/public/a"), 404) << steps;
    ASSERT_EQ(topic("late", "public/a"), nullptr) << steps;
  }
}

TEST_F(Admin, ANamespacesWholePoliciesHoldItsQuotas) {
  const std::string quotas =
      R"("autoTopicCreationOverride":{"allowAutoTopicCreation":false,"topicType":"non-partitioned"},)"
      R"("max_topics_per_namespace":4,)"
      R"("publishMaxMessageRate":{"standalone":{"publishThrottlingRateInMsg":5,"publishThrottlingRateInByte":6}},)"
      R"("topicDispatchRate":{"standalone":{"relativeToPublishRate":false,"ratePeriodInSecond":1,)"
      R"("dispatchThrottlingRateInMsg":7,"dispatchThrottlingRateInByte":-1}},)"
      R"("backlog_quota_map":{"message_age":{"limitSize":-1,"limitTime":8,"policy":"producer_exception"}}})";
  change("PUT", "namespaces/public/a", '{' + quotas);
  broker.cut_power();
  EXPECT_EQ(get("namespaces/public/a"), R"({"replication_clusters":["standalone"],)" + quotas);
  EXPECT_EQ(status("GET", "persistent/public/a/new/partitions?checkAllowAutoCreation=true"), 404);
}

TEST_F(Admin, PolicyChangesMadeAtOnceAllHold) {
  change("PUT", kOrders);
  const std::array clients{broker.client(0), broker.client(1), broker.client(2)};
  const auto ignore = [](const Status& stored) { EXPECT_TRUE(stored); };
  clients[1]->tenancy().edit_namespace_policy(
      "public/default", [](auto& policy) { policy.deduplication = 1; }, ignore);
  clients[2]->tenancy().edit_namespace_policy(
      "public/default", [](auto& policy) { policy.message_ttl_ms = 7000; }, ignore);
  const TopicPtr orders = topic();
  for (int number = 0; number < 6; ++number) {
    clients.at(number % 3)
        ->operations()
        .edit_topic(
            orders, [number](TopicSpec& spec) { spec.properties[concat(number)] = "set"; }, ignore);
  }
  broker.run();
  EXPECT_EQ(get("namespaces/public/default/deduplication"), "true");
  EXPECT_EQ(get("namespaces/public/default/messageTTL"), "7");
  EXPECT_EQ(topic()->properties.size(), 6U);
}

TEST_F(Admin, ANamespacesRetentionHoldsUnlessTheTopicHasItsOwn) {
  const std::vector<std::string> values(4, std::string(2000, 'x'));
  publish(values, "orders");
  publish(values, "kept");
  change("POST", "persistent/public/default/kept/retention", R"({"retentionTimeInMinutes":-1,"retentionSizeInMB":-1})");
  const std::string minute = R"({"retentionTimeInMinutes":1,"retentionSizeInMB":-1})";
  change("POST", "namespaces/public/default/retention", minute);
  EXPECT_EQ(status("GET", kOrders + "/retention"), 204);
  EXPECT_EQ(get(kOrders + "/retention?applied=true"), minute);
  broker.advance(30s);
  EXPECT_EQ(broker.values("orders").size(), 4U);
  broker.advance(60s);
  EXPECT_EQ(broker.values("orders").size(), 0U);
  EXPECT_EQ(broker.values("kept").size(), 4U);
}

TEST_F(Admin, ANamespacesTtlExpiresWhatAlreadyWaits) {
  change("PUT", kOrders + "/subscription/s");
  publish({"a", "b"});
  change("POST", "namespaces/public/default/messageTTL", "20");
  broker.advance(10s);
  EXPECT_EQ(backlog(), "2");
  broker.advance(20s);
  EXPECT_EQ(backlog(), "0");
  EXPECT_EQ(member(get(kOrders + "/stats"), {"s", "totalMsgExpired"}), "2");
}

TEST_F(Admin, BadInputIsRefusedWithItsCause) {
  change("PUT", kOrders);
  struct Case {
    const char* method;
    std::string target;
    std::string body;
    int status;
    const char* cause;
  };
  const std::string retention = "namespaces/public/default/retention";
  for (const Case& bad : std::vector<Case>{
           {"PUT", "tenants/a b", "", 412, "a b"},
           {"PUT", "tenants/a", R"({"allowedClusters":["west"]})", 412, "west"},
           {"PUT", "tenants/a", R"({"adminRoles":[1]})", 400, "adminRoles"},
           {"PUT", "tenants/a", concat(R"({"adminRoles":[")", std::string(70'000, 'r'), "\"]}"), 412, "65536"},
           {"PUT", "tenants/a", "{", 400, "not JSON"},
           {"PUT", "tenants/a", std::string(100, '['), 400, "deeper"},
           {"POST", retention, R"({"retentionTimeInMinutes":0,"retentionSizeInMB":5})", 400, "both 0"},
           {"POST", retention, R"({"retentionTimeInMinutes":-2,"retentionSizeInMB":5})", 400, "below -1"},
           {"POST", "namespaces/public/default/messageTTL", "-1", 412, "from 0"},
           {"POST", "namespaces/public/default/deduplication", "1", 400, "true or false"},
           {"POST", kOrders + "/maxMessageSize", "2000000000", 412, "size limit"},
           {"POST", kOrders + "/messageTTL?messageTTL=soon", "", 400, "soon"},
           {"DELETE", kOrders + "?force=yes", "", 400, "force"},
           {"PUT", kOrders + "2/partitions", "0", 406, "1 to 100000"},
           {"PUT", kOrders + "2/partitions", "18446744073709551615", 400, "whole number"},
           {"PUT", kOrders + "2-partition-0", "", 412, "partition"},
           {"PUT", kOrders + "/properties", R"({"kafka.retention.ms":"1"})", 412, "reserved"},
           {"GET", "persistent/public/none/orders/stats", "", 404, "public/none"},
           {"POST", "namespaces/public/default/subscribeRate", "{}", 501, "unsupported"},
           {"POST", kOrders + "/maxProducers", "5", 501, "unsupported"},
           {"PUT", "clusters/standalone", "{}", 409, "exists"},
           {"DELETE", "clusters/standalone", "", 412, "own cluster"}}) {
    const HttpResponse response = call(bad.method, bad.target, bad.body);
    EXPECT_EQ(response.status, bad.status) << bad.target << ": " << response.body;
    EXPECT_NE(response.body.find(bad.cause), std::string::npos) << response.body;
  }
  EXPECT_EQ(get("tenants"), R"(["public"])");
}

class OnlyLooking final : public Authorizer {
 public:
  bool allows(const Identity& identity, Action action, const Resource& /*resource*/) const override {
    return identity.user != "guest" || action == Action::describe;
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }
};

const OnlyLooking kOnlyLooking;

class AdminAccess : public Admin {
 protected:
  AdminAccess() : Admin(&kOnlyLooking) {}

  int as_guest(std::string method, std::string_view target, std::string body = {}) {
    HttpRequest request = request_for(std::move(method), target, std::move(body));
    request.headers = {{"authorization", "Basic " + to_base64("guest:")}};
    return broker.http(request).status;
  }
};

TEST_F(AdminAccess, WhoMayOnlyLookNeitherChangesNorReads) {
  change("PUT", "tenants/acme");
  change("PUT", "namespaces/public/a");
  change("PUT", kOrders + "/subscription/s");
  publish({"secret"});
  EXPECT_EQ(as_guest("GET", kOrders + "/stats"), 200);
  for (const auto& [method, target] :
       std::vector<std::pair<std::string, std::string>>{{"PUT", "tenants/new"},
                                                        {"PUT", "clusters/west"},
                                                        {"POST", "tenants/acme"},
                                                        {"DELETE", "tenants/acme"},
                                                        {"PUT", "namespaces/public/b"},
                                                        {"DELETE", "namespaces/public/a"},
                                                        {"DELETE", "namespaces/public/a/retention"},
                                                        {"POST", "namespaces/public/default/clearBacklog"},
                                                        {"DELETE", kOrders},
                                                        {"DELETE", kOrders + "/messageTTL"},
                                                        {"DELETE", kOrders + "/truncate"},
                                                        {"PUT", kOrders + "/compaction"},
                                                        {"PUT", kOrders + "/unload"},
                                                        {"POST", kOrders + "/terminate"},
                                                        {"POST", kOrders + "/subscription/s/skip_all"},
                                                        {"DELETE", kOrders + "/subscription/s"},
                                                        {"GET", kOrders + "/subscription/s/position/1"},
                                                        {"GET", kOrders + "/examinemessage"}}) {
    EXPECT_EQ(as_guest(method, target), 403) << method << ' ' << target;
  }
  EXPECT_EQ(backlog(), "1");
}

}  // namespace
}  // namespace braid::admin::test
