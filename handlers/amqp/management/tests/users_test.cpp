#include "amqp/management/tests/support.h"

namespace braid::amqp::wire {
namespace {

// The hash is RabbitMQ's: base64 of a salt of four bytes, and SHA-256 of that salt and "secret".
constexpr std::string_view kFile = R"json({
  "users": [{"name": "ops", "password_hash": "c2FsdL7ekDhtRQzqi3e4IviIcGXk5avxMsL53M/Mf71Mul41", "tags": ["administrator"]},
            {"name": "app", "password_hash": "c2FsdL7ekDhtRQzqi3e4IviIcGXk5avxMsL53M/Mf71Mul41", "hashing_algorithm": "rabbit_password_hashing_sha256", "tags": ""}],
  "vhosts": [{"name": "prod"}],
  "permissions": [{"user": "app", "vhost": "prod", "configure": "", "write": ".*", "read": "^orders"}],
  "queues": [{"vhost": "prod", "name": "orders", "arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dead"}},
             {"vhost": "prod", "name": "orders.dead"},
             {"vhost": "prod", "name": "payroll"}]
})json";

constexpr const char* kEverything = R"({"configure":".*","write":".*","read":".*"})";

class ApiUsers : public ::testing::Test {
 protected:
  HttpResponse as(const std::string& user, std::string method, Texts path, std::string body = {}) {
    HttpRequest request = api_request(std::move(method), std::move(path), std::move(body));
    request.headers["authorization"] = "Basic " + to_base64(user + ":secret");
    return broker_.http(request);
  }

  void import() { ASSERT_EQ(api(broker_, "POST", {"definitions"}, std::string(kFile)).body, ""); }

  TestBroker broker_{amqp_options()};
};

TEST_F(ApiUsers, AFileWithUsersSecuresTheBrokerAndTheirPasswordsWork) {
  import();
  EXPECT_EQ(api(broker_, "GET", {"queues"}).status, 401);
  EXPECT_EQ(as("ops", "GET", {"whoami"}).body, R"({"name":"ops","tags":["administrator"]})");
  WireClient client(broker_, {.user = "app", .vhost = "prod"});
  client.run({publish("", "orders", "m"), get("orders", false), nack(1, false, false)});
  EXPECT_EQ(client.drain("orders.dead"), Texts{"m"});
  EXPECT_EQ(client.outcome(get("payroll")), "20.40 403");
}

TEST_F(ApiUsers, AnExportHasPermissionsButNoHashAndImportingItChangesNoPassword) {
  import();
  const std::string exported = as("ops", "GET", {"definitions"}).body;
  EXPECT_TRUE(holds(exported, R"({"configure":"","read":"^orders","user":"app","vhost":"prod","write":".*"})"));
  EXPECT_FALSE(holds(exported, "password"));
  EXPECT_EQ(as("ops", "POST", {"definitions"}, exported).status, 204);
  EXPECT_EQ(as("ops", "GET", {"definitions"}).body, exported);
  EXPECT_EQ(as("app", "GET", {"whoami"}).status, 200);
}

TEST_F(ApiUsers, AnImportLeavesASuperuserAsItIs) {
  import();
  const std::string file = R"({"users":[{"name":"ops","password":"other","tags":"administrator"}]})";
  EXPECT_TRUE(holds(as("ops", "POST", {"definitions"}, file).body, "is a superuser here"));
  EXPECT_EQ(as("ops", "GET", {"whoami"}).status, 200);
}

TEST_F(ApiUsers, PatternsAreNotCompiledForAUserWhoMayNotSetThem) {
  import();
  const std::string file = R"({"permissions":[{"user":"app","vhost":"prod","configure":"(","write":"","read":""}]})";
  EXPECT_TRUE(holds(as("app", "POST", {"definitions"}, file).body, "may not administer"));
}

TEST_F(ApiUsers, UsersAreMadeChangedAndDeleted) {
  EXPECT_EQ(api(broker_, "PUT", {"users", "app"}, R"({"password":"secret","tags":""})").status, 400);
  EXPECT_EQ(api(broker_, "PUT", {"users", "ops"}, R"({"password":"secret","tags":"administrator"})").status, 201);
  EXPECT_EQ(as("ops", "PUT", {"users", "app"}, R"({"password":"secret"})").status, 201);
  EXPECT_EQ(as("ops", "GET", {"users", "without-permissions"}).body, R"([{"limits":{},"name":"app","tags":[]}])");
  EXPECT_EQ(as("ops", "PUT", {"users", "app"}, R"({"tags":"management, monitoring"})").status, 204);
  EXPECT_EQ(as("app", "GET", {"users", "app"}).body,
            R"({"limits":{},"name":"app","tags":["management","monitoring"]})");
  EXPECT_EQ(as("ops", "PUT", {"users", "app"}, R"({"password_hash":""})").status, 204);
  EXPECT_EQ(as("app", "GET", {"whoami"}).status, 401);
  EXPECT_EQ(as("ops", "POST", {"users", "bulk-delete"}, R"({"users":["app","nobody"]})").status, 204);
  EXPECT_EQ(as("ops", "GET", {"users", "app"}).status, 404);
  EXPECT_EQ(as("ops", "DELETE", {"users", "app"}).status, 404);
  EXPECT_EQ(as("ops", "DELETE", {"users", "ops"}).status, 400);
}

TEST_F(ApiUsers, PermissionsComeBackAsTheyWereGiven) {
  import();
  EXPECT_EQ(as("ops", "GET", {"permissions", "/", "app"}).status, 404);
  EXPECT_EQ(as("ops", "PUT", {"permissions", "/", "app"}, kEverything).status, 201);
  EXPECT_EQ(as("ops", "PUT", {"permissions", "/", "app"}, R"({"configure":"^a","write":"^b","read":""})").status, 204);
  EXPECT_EQ(as("ops", "GET", {"vhosts", "/", "permissions"}).body,
            R"([{"configure":"^a","read":"","user":"app","vhost":"/","write":"^b"}])");
  EXPECT_EQ(as("ops", "PUT", {"permissions", "/", "app"}, R"({"configure":"(","write":"","read":""})").status, 400);
  EXPECT_EQ(as("ops", "DELETE", {"permissions", "/", "app"}).status, 204);
  EXPECT_EQ(as("ops", "DELETE", {"permissions", "/", "app"}).status, 404);

  EXPECT_EQ(
      as("ops", "PUT", {"topic-permissions", "prod", "app"}, R"({"exchange":"x","write":"^a","read":".*"})").status,
      201);
  EXPECT_EQ(as("ops", "GET", {"users", "app", "topic-permissions"}).body,
            R"([{"exchange":"x","read":".*","user":"app","vhost":"prod","write":"^a"}])");
  EXPECT_EQ(as("ops", "DELETE", {"topic-permissions", "prod", "app", "x"}).status, 204);
  EXPECT_EQ(as("ops", "GET", {"topic-permissions", "prod", "app"}).status, 404);
}

TEST_F(ApiUsers, AUserNeitherGainsRightsNorLearnsOfOtherVhosts) {
  import();
  EXPECT_EQ(as("app", "PUT", {"users", "app"}, R"({"tags":"administrator"})").status, 401);
  EXPECT_EQ(as("app", "PUT", {"users", "ops"}, R"({"password":"mine"})").status, 401);
  EXPECT_EQ(as("app", "DELETE", {"users", "ops"}).status, 401);
  EXPECT_EQ(as("app", "PUT", {"permissions", "prod", "app"}, kEverything).status, 401);
  EXPECT_EQ(as("app", "DELETE", {"permissions", "prod", "app"}).status, 401);
  EXPECT_TRUE(holds(as("app", "POST", {"definitions"}, std::string(kFile)).body, "users and permissions"));
  for (const char* vhost : {"/", "absent"}) EXPECT_EQ(as("app", "GET", {"queues", vhost}).status, 401) << vhost;
  EXPECT_FALSE(holds(as("app", "GET", {"vhosts"}).body, R"("name":"/")"));
  EXPECT_FALSE(holds(as("app", "GET", {"users"}).body, "ops"));
}

}  // namespace
}  // namespace braid::amqp::wire
