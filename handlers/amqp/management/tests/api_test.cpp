#include <algorithm>

#include "amqp/management/tests/support.h"
#include "braid/rabbitmq_access.h"

namespace braid::amqp::wire {
namespace {

constexpr std::string_view kFile = R"json({
  "rabbit_version": "3.13.7",
  "users": [{"name": "app", "password_hash": "secret"}],
  "vhosts": [{"name": "prod", "metadata": {"default_queue_type": "quorum"}}, {"name": ""}],
  "permissions": [{"user": "app", "vhost": "prod"}],
  "parameters": [{"vhost": "prod", "component": "shovel", "name": "mover", "value": {}}],
  "policies": [
    {"vhost": "prod", "name": "ha", "pattern": "", "definition": {"ha-mode": "all", "max-length": 1, "queue-version": 2}},
    {"vhost": "prod", "name": "odd", "pattern": "(a)\\1", "definition": {"max-length": 1}}],
  "queues": [
    {"vhost": "prod", "name": "orders", "durable": true, "arguments": {"x-queue-type": "quorum"}},
    {"vhost": "absent", "name": "lost", "durable": true, "arguments": []}],
  "exchanges": [
    {"vhost": "prod", "name": "events", "type": "headers", "durable": true},
    {"vhost": "prod", "name": "dice", "type": "x-random", "durable": true}],
  "bindings": [
    {"vhost": "prod", "source": "events", "destination": "orders", "destination_type": "queue", "arguments": {"n": 1}},
    {"vhost": "prod", "source": "dice", "destination": "orders", "destination_type": "queue"}]
})json";

TEST(VhostNames, EachNameHasItsOwnNamespaceAndComesBack) {
  const std::map<std::string, std::string> spaces{
      {"/", "own/space"},     {"acme/prod", "acme/prod"}, {"prod", "vhost/prod"},   {"/app", "vhost/=2fapp"},
      {"a b", "vhost/a=20b"}, {"a=20b", "vhost/a=3d20b"}, {"vhost/=z", "vhost/=z"}, {"é.1", "vhost/=c3=a9.1"}};
  for (const auto& [vhost, space] : spaces) {
    EXPECT_EQ(rabbitmq::namespace_of(vhost, "own/space"), space);
    EXPECT_EQ(rabbitmq::vhost_of(space, "own/space"), vhost);
  }
}

TEST(Definitions, WhatCanBeAppliedIsAndTheRestIsListed) {
  TestBroker broker(amqp_options());
  const HttpResponse first = api(broker, "POST", {"definitions"}, std::string(kFile));
  EXPECT_EQ(first.status, 200);
  for (const char* listed :
       {R"("name":"users and permissions")", R"("name":"mover")", "ha-mode", "queue-version", R"("name":"odd")",
        R"("name":"lost")", R"("name":"dice")", "dice -> orders", "name of the vhost is empty"}) {
    EXPECT_TRUE(holds(first.body, listed)) << listed << " in " << first.body;
  }
  EXPECT_FALSE(holds(first.body, "secret"));
  const std::string exported = api(broker, "GET", {"definitions"}).body;
  EXPECT_EQ(api(broker, "POST", {"definitions"}, "\xef\xbb\xbf" + std::string(kFile)).body.size(), first.body.size());
  broker.cut_power();
  EXPECT_EQ(api(broker, "GET", {"definitions"}).body, exported);

  WireClient client(broker, {.vhost = "prod"});
  // Without a type it means the vhost's default.
  EXPECT_EQ(client.outcome(declare_queue("orders")), "50.11");
  for (const char* body : {"1", "2"}) client.run({publish("events", "", body, with_headers(number_field("n", 1)))});
  EXPECT_EQ(client.drain("orders"), Texts{"2"});
  EXPECT_EQ(WireClient(broker).counts("orders"), "20.40 404");

  TestBroker other(amqp_options());
  api(other, "POST", {"definitions"}, exported);
  EXPECT_EQ(api(other, "GET", {"definitions"}).body, exported);
}

TEST(Definitions, ImportingAnExportAddsNoBindingOfAnotherIntegerWidth) {
  TestBroker broker(amqp_options());
  EXPECT_EQ(api(broker, "PUT", {"vhosts", "/app"}).status, 201);
  EXPECT_EQ(api(broker, "PUT", {"vhosts", "/app"}).status, 204);
  WireClient client(broker, {.vhost = "/app"});
  client.run({declare_queue("q"), declare_queue("mine", kExclusive), bind_queue("mine", "amq.fanout", ""),
              bind_queue("q", "amq.match", "", str("n") + "b\x01")});
  const std::string exported = api(broker, "GET", {"definitions", "/app"}).body;
  EXPECT_FALSE(holds(exported, "mine"));
  EXPECT_EQ(api(broker, "POST", {"definitions"}, exported).status, 400);
  EXPECT_EQ(api(broker, "POST", {"definitions", "/app"}, exported).status, 204);
  EXPECT_EQ(api(broker, "GET", {"definitions", "/app"}).body, exported);
}

using Api = AmqpTest;

TEST_F(Api, WhatAFileDoesNotCallTransientIsDurable) {
  const std::string file = R"({
    "exchanges": [{"name": "x", "type": "fanout"}],
    "queues": [{"name": "kept"}, {"name": "passing", "durable": false}],
    "bindings": [{"source": "x", "destination": "kept", "destination_type": "queue"}]})";
  ASSERT_EQ(api(broker_, "POST", {"definitions", "/"}, file).status, 204);
  broker_.cut_power();
  WireClient client(broker_);
  client.run({publish("x", "", "m")});
  EXPECT_EQ(client.counts("kept"), "1/0");
  EXPECT_EQ(client.counts("passing"), "20.40 404");
}

TEST_F(Api, AnImportTellsBindingsInOnePlaceApartByTheirArguments) {
  WireClient client(broker_);
  client.run({declare_queue("q"), declare_queue("r"), bind_queue("q", "amq.match", "", str("n") + "b\x01"),
              bind_queue("q", "amq.match", "", str("n") + "b\x02")});
  std::string bindings;
  for (const char* queue : {"q", "r"}) {
    for (const int number : {3, 2, 1, 3}) {
      bindings += concat(bindings.empty() ? "" : ",", R"({"source":"amq.match","destination_type":"queue",)",
                         R"("destination":")", queue, R"(","arguments":{"n":)", number, "}}");
    }
  }
  ASSERT_EQ(api(broker_, "POST", {"definitions", "/"}, concat(R"({"bindings":[)", bindings, "]}")).status, 204);
  HttpRequest list = api_request("GET", {"exchanges", "/", "amq.match", "bindings", "source"});
  list.query = {{"columns", "destination"}};
  const std::string body = broker_.http(list).body;
  EXPECT_EQ(std::ranges::count(body, 'q'), 3) << body;
  EXPECT_EQ(std::ranges::count(body, 'r'), 3) << body;
}

TEST_F(Api, APolicysUnknownKeysAreListedWithoutRepeatingItsName) {
  const std::string name(100'000, 'n');
  std::string keys = R"("max-length":1)";
  for (int key = 0; key < 200; ++key) keys += concat(R"(,"key)", key, R"(":1)");
  const std::string policy = policy_body("", keys, concat(R"("name":")", name, '"'));
  const std::string body = api(broker_, "POST", {"definitions", "/"}, concat(R"({"policies":[)", policy, "]}")).body;
  ASSERT_LT(body.size(), 3 * name.size());
  for (const char* listed : {"key0", "key199", "1 to 1024 bytes"}) EXPECT_TRUE(holds(body, listed)) << listed;
}

TEST_F(Api, ATypeOrMetadataOfTheWrongKindIsNotPassedOver) {
  EXPECT_EQ(api(broker_, "PUT", {"queues", "/", "q"}, R"({"durable":true,"type":["quorum"]})").status, 400);
  EXPECT_EQ(api(broker_, "PUT", {"vhosts", "v"}, R"({"metadata":[{"default_queue_type":"quorum"}]})").status, 400);
}

TEST_F(Api, ABadFileChangesNothingAndItsFaultIsNamed) {
  const std::map<std::string, std::string> faults{{"", "empty"},
                                                  {"{\n\"queues\": [,]}", "line 2"},
                                                  {"[]", "must be a JSON object"},
                                                  {std::string("\xff\xfe{\0}\0", 6), "UTF-16"},
                                                  {"{\"a\": \"\xe9\"}", "UTF-8"},
                                                  {R"({"a": 1e999})", "overflow"},
                                                  {std::string(100'000, '['), "nests more than"},
                                                  {R"({"queues":[{"vhost":"/","name":"q"}],"bindings":3})", "list"}};
  for (const auto& [file, fault] : faults) {
    const HttpResponse response = api(broker_, "POST", {"definitions"}, file);
    EXPECT_EQ(response.status, 400);
    EXPECT_TRUE(holds(response.body, fault)) << response.body;
  }
  EXPECT_EQ(api(broker_, "GET", {"queues"}).body, "[]");
}

TEST_F(Api, APostThatAFormCouldSendIsRefused) {
  HttpRequest request = api_request("POST", {"definitions"}, R"({"queues":[{"vhost":"/","name":"q"}]})");
  for (const char* type : {"", "text/plain", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x",
                           "text/plain; application/json"}) {
    request.headers["content-type"] = type;
    EXPECT_EQ(broker_.http(request).status, 415) << type;
  }
  EXPECT_EQ(api(broker_, "GET", {"queues"}).body, "[]");
  request.headers["content-type"] = "Application/JSON; charset=utf-8";
  EXPECT_EQ(broker_.http(request).status, 204);
  request.headers["authorization"] = "Digest x";
  EXPECT_EQ(broker_.http(request).status, 401);
}

TEST_F(Api, SaysWhatItDoesNotServeOrApply) {
  EXPECT_EQ(api(broker_, "DELETE", {"parameters", "shovel", "/", "s"}).status, 501);
  const HttpResponse lazy = api(broker_, "PUT", {"policies", "/", "p"}, policy_body("", R"("queue-mode":"lazy")"));
  EXPECT_EQ(lazy.status, 201);
  EXPECT_TRUE(holds(lazy.body, "has no effect"));
  const HttpResponse vhost = api(broker_, "PUT", {"vhosts", std::string(100, ' ')});
  EXPECT_EQ(vhost.status, 400);
  EXPECT_TRUE(holds(vhost.body, "too long"));
}

TEST_F(Api, AQueueWhoseTopicIsGoneIsNotListedAndCanBeMadeAgain) {
  EXPECT_EQ(api(broker_, "PUT", {"queues", "/", "q"}).status, 201);
  const auto client = broker_.client();
  const TopicPtr topic = *client->find_topic(TopicName{"public/default", "q"});
  ASSERT_TRUE(broker_.wait([&](Done<> done) { client->delete_topic(topic, TopicRemoval::always, std::move(done)); }));
  EXPECT_EQ(api(broker_, "GET", {"queues"}).body, "[]");
  EXPECT_EQ(api(broker_, "PUT", {"queues", "/", "q"}).status, 201);
}

struct Guard final : Authorizer {
  // The user who offers no name sees all but "secret", and changes nothing.
  bool allows(const Identity& identity, Action action, const Resource& resource) const override {
    return !identity.user.empty() || (action == Action::describe && resource.name != "secret");
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }
};

TEST(ApiAccess, TheAuthorizerDecidesWhatIsShownAndChanged) {
  const Guard guard;
  testing::TestOptions options = amqp_options();
  options.authorizer = &guard;
  TestBroker broker(options);
  WireClient client(broker);
  client.run({declare_queue("q"), declare_queue("secret"), declare_exchange("secret", "direct"),
              declare_exchange("x", "direct"), bind_queue("q", "x", "k"), bind_queue("secret", "x", "k"),
              publish("", "q", "1")});
  for (const char* list : {"queues", "exchanges", "bindings", "definitions"}) {
    const HttpResponse response = api(broker, "GET", {list});
    EXPECT_EQ(response.status, 200);
    EXPECT_FALSE(holds(response.body, "secret")) << response.body;
  }
  const std::string before = api(broker, "GET", {"definitions"}).body;
  const std::vector<std::pair<std::string, Texts>> changes{{"PUT", {"queues", "/", "new"}},
                                                           {"DELETE", {"queues", "/", "q"}},
                                                           {"DELETE", {"queues", "/", "q", "contents"}},
                                                           {"PUT", {"exchanges", "/", "new"}},
                                                           {"DELETE", {"exchanges", "/", "x"}},
                                                           {"POST", {"bindings", "/", "e", "x", "q", "q"}},
                                                           {"DELETE", {"bindings", "/", "e", "x", "q", "q", "k"}},
                                                           {"PUT", {"policies", "/", "p"}},
                                                           {"PUT", {"vhosts", "/"}},
                                                           {"PUT", {"vhosts", "new"}}};
  for (const auto& [method, path] : changes) {
    EXPECT_EQ(api(broker, method, path, policy_body("", R"("max-length":0)")).status, 401) << method << path[0];
  }
  EXPECT_EQ(api(broker, "POST", {"definitions"}, R"({"queues":[{"vhost":"/","name":"new"}]})").status, 200);
  EXPECT_EQ(api(broker, "GET", {"definitions"}).body, before);
  EXPECT_EQ(client.counts("q"), "1/0");
}

}  // namespace
}  // namespace braid::amqp::wire
