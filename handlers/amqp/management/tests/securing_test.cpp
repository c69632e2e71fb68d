#include "amqp/management/tests/support.h"

// What becomes of the connections and routes of an open broker when it gets users.
namespace braid::amqp::wire {
namespace {

using namespace std::chrono_literals;

class Securing : public ::testing::Test {
 protected:
  HttpResponse as_ops(std::string method, Texts path, std::string body = {}) {
    HttpRequest request = api_request(std::move(method), std::move(path), std::move(body));
    request.headers["authorization"] = "Basic " + to_base64("ops:secret");
    return broker_.http(request);
  }

  void secure() {
    const std::string file = R"({
      "users": [{"name": "ops", "password": "secret", "tags": "administrator"}, {"name": "app", "password": "secret"}],
      "permissions": [{"user": "app", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]})";
    ASSERT_EQ(as_ops("POST", {"definitions"}, file).status, 204);
    broker_.advance(1s);
  }

  void declare_routes(const std::string& user) {
    WireClient(broker_, {.user = user})
        .run({declare_queue("dead"), declare_queue("q", kDurable, dead_letters_to("dead")), declare_queue("bridged"),
              bind_queue("bridged", "amq.topic", "s.#")});
  }

  void use_routes() {
    WireClient(broker_, {.user = "app"}).run({publish("", "q", "letter"), get("q", false), nack(1, false, false)});
    const auto client = broker_.client();
    client->publisher({})->publish_by_subject({.value = "reading", .subject = "s/a"}, std::nullopt);
    broker_.run();
  }

  Texts drain(const std::string& queue) {
    broker_.advance(10s);
    return WireClient(broker_, {.user = "app"}).drain(queue);
  }

  TestBroker broker_{amqp_options()};
};

TEST_F(Securing, ALoginFromBeforeOpensNoVhost) {
  const Bytes opening = handshake({.user = "ops", .password = "a guess"});
  const std::size_t inside_open = opening.find(from_hex("000a 0028"));
  const auto peer = broker_.connect("amqp");
  peer->send(opening.substr(0, inside_open));
  secure();
  peer->send(opening.substr(inside_open));
  const Bytes received = peer->take_received();
  EXPECT_FALSE(holds(received, from_hex("000a 0029")));
  EXPECT_TRUE(holds(received, "CONNECTION_FORCED"));
}

TEST_F(Securing, RoutesGoOnWithThePermissionsOfTheUserWhoseNameWasGiven) {
  declare_routes("app");
  secure();
  use_routes();
  EXPECT_EQ(drain("dead"), Texts{"letter"});
  EXPECT_EQ(drain("bridged"), Texts{"reading"});
}

TEST_F(Securing, ASuperusersNameLendsNothingUntilThatUserDeclaresAgain) {
  declare_routes("ops");
  secure();
  use_routes();
  EXPECT_EQ(drain("dead"), Texts{});
  EXPECT_EQ(drain("bridged"), Texts{});
  broker_.restart();
  EXPECT_EQ(drain("dead"), Texts{});

  declare_routes("ops");
  EXPECT_EQ(drain("dead"), Texts{"letter"});
  broker_.restart();
  use_routes();
  EXPECT_EQ(drain("dead"), Texts{"letter"});
  EXPECT_EQ(drain("bridged"), Texts{"reading"});
}

TEST_F(Securing, ImportingAnExportTakesOverRoutesThatHaveNoUser) {
  declare_routes("guest");
  secure();
  EXPECT_EQ(as_ops("POST", {"definitions"}, as_ops("GET", {"definitions"}).body).status, 204);
  use_routes();
  EXPECT_EQ(drain("dead"), Texts{"letter"});
  EXPECT_EQ(drain("bridged"), Texts{"reading"});
}

TEST_F(Securing, ADelayedMessageFromBeforeStillArrives) {
  WireClient(broker_, {.user = "guest"})
      .run({declare_delayed("later"), declare_queue("q"), bind_queue("q", "later", "k"),
            publish("later", "k", "m", with_headers(number_field("x-delay", 5000)))});
  secure();
  EXPECT_EQ(drain("q"), Texts{"m"});
}

}  // namespace
}  // namespace braid::amqp::wire
