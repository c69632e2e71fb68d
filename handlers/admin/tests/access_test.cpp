#include "admin/tests/fixture.h"

namespace braid::admin::test {
namespace {

// From mosquitto_passwd, for "pässword one".
const std::string kMosquittoHash =
    "$7$101$TBfvt66zxDxpMlWd$QBDOqsHMn7ziv8RCFYQq+gonLwv/4xh9YVb9sgKwUEPuk5SGetPPd15Bply1sQ04dqWTU1N6Lb3V0/ayD0ywJw==";
// RabbitMQ's published example, for "test12".
const std::string kRabbitHash = "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR";

class Access : public Admin {
 protected:
  Access() {
    change("PUT", "/braid/v1/users/ops", R"({"password":"ops password","superuser":true})");
    for (const char* path : {"tenants/acme", "namespaces/acme/prod", "persistent/acme/prod/orders"}) ok("PUT", path);
    ok("PUT", "/braid/v1/users/app", R"({"password":"app password","namespace":"acme/prod"})");
  }

  void log_in(std::string_view user_and_password) { authorization = "Basic " + to_base64(user_and_password); }

  HttpResponse ask(std::string method, std::string_view target, std::string body = {}) {
    HttpRequest request = request_for(std::move(method), target, std::move(body));
    request.headers["authorization"] = authorization;
    return broker.http(std::move(request));
  }

  std::string ok(std::string method, std::string_view target, std::string body = {}) {
    const HttpResponse response = ask(std::move(method), target, std::move(body));
    EXPECT_LT(response.status, 300) << target << ": " << response.body;
    return response.body;
  }

  std::string authorization = "Basic " + to_base64("ops:ops password");
};

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

TEST_F(Access, AUserIsMadeChangedAndDeleted) {
  EXPECT_EQ(status("GET", "/braid/v1/me"), 401);
  EXPECT_EQ(ok("GET", "/braid/v1/users/app"),
            R"({"name":"app","namespace":"acme/prod","superuser":false,"has_password":true,)"
            R"("scram":["SCRAM-SHA-256","SCRAM-SHA-512"],"from_settings":false})");
  EXPECT_EQ(ask("PUT", "/braid/v1/users/app").status, 409);
  EXPECT_EQ(ask("PATCH", "/braid/v1/users/nobody", "{}").status, 404);
  EXPECT_EQ(ask("PATCH", "/braid/v1/users/app", R"({"pasword":"x"})").status, 400);
  EXPECT_FALSE(has(ask("PATCH", "/braid/v1/users/app", R"({"password":"hunter2)").body, "hunter2"));

  const std::string token = member(ok("POST", "/braid/v1/tokens", R"({"user":"app"})"), {"token"});
  authorization = "Bearer " + token.substr(1, token.size() - 2);
  EXPECT_EQ(ok("GET", "/braid/v1/me"),
            R"({"name":"app","namespace":"acme/prod","superuser":false,"secured":true,"monitors":false})");
  EXPECT_FALSE(has(ok("GET", "/braid/v1/users"), "ops"));
  EXPECT_EQ(ask("POST", "/braid/v1/tokens", R"({"user":"ops"})").status, 403);

  log_in("ops:ops password");
  ok("DELETE", "/braid/v1/users/app");
  log_in("app:app password");
  EXPECT_EQ(ask("GET", "/braid/v1/me").status, 401);
}

TEST_F(Access, GrantsAddUpAndARevocationTakesOnlyItsActions) {
  const std::string start = R"({"user":"app","namespace":"acme/prod","kind":"topic","pattern":"o*")";
  const auto listed = [](std::string_view actions) {
    return concat(
        R"({"permissions":[{"user":"app","namespace":"acme/prod","kind":"topic","match":"glob","pattern":"o*",)",
        R"("actions":[)", actions, R"(],"deny":false}]})");
  };
  ok("POST", "/braid/v1/permissions/grant", start + R"(,"actions":["produce","consume"]})");
  ok("POST", "/braid/v1/permissions/grant", start + R"(,"actions":["create"]})");
  EXPECT_EQ(ok("GET", "/braid/v1/permissions"), listed(R"("produce","consume","create")"));
  EXPECT_EQ(ok("GET", "/braid/v1/permissions?namespace=acme/test"), R"({"permissions":[]})");
  EXPECT_EQ(ok("POST", "/braid/v1/permissions/revoke", start + R"(,"actions":["consume"]})"), R"({"removed":1})");
  EXPECT_EQ(ok("GET", "/braid/v1/permissions?user=app"), listed(R"("produce","create")"));
  EXPECT_EQ(ask("POST", "/braid/v1/permissions/grant", start + R"(,"actions":["read"]})").status, 400);
  EXPECT_EQ(ask("POST", "/braid/v1/permissions/grant", start + "}").status, 412);
  EXPECT_EQ(ask("POST", "/braid/v1/permissions/revoke", start + R"(,"actions":[]})").status, 412);

  log_in("app:app password");
  EXPECT_EQ(ask("POST", "/braid/v1/permissions/grant", start + R"(,"actions":["admin"]})").status, 403);
  EXPECT_EQ(ask("POST", "/braid/v1/permissions/revoke", start + "}").status, 403);
  log_in("ops:ops password");
  EXPECT_EQ(ok("POST", "/braid/v1/permissions/revoke", start + "}"), R"({"removed":1})");
  EXPECT_EQ(ok("POST", "/braid/v1/permissions/revoke", start + "}"), R"({"removed":0})");
}

TEST_F(Access, PulsarsRoutesReplaceARolesActionsAndATopicShowsItsNamespaces) {
  const std::string space = "namespaces/acme/prod/permissions";
  const std::string orders = "persistent/acme/prod/orders/permissions";
  ok("POST", space + "/app", R"(["produce","consume"])");
  ok("POST", space + "/app", R"(["consume"])");
  ok("POST", orders + "/app", R"(["produce"])");
  EXPECT_EQ(ok("GET", space), R"({"app":["consume"]})");
  EXPECT_EQ(ok("GET", orders), R"({"app":["produce","consume"]})");
  EXPECT_EQ(ask("POST", space + "/app", R"(["functions"])").status, 501);

  log_in("app:app password");
  ok("GET", "persistent/acme/prod/orders/stats");
  EXPECT_EQ(ask("GET", space).status, 403);
  EXPECT_EQ(ask("POST", orders + "/friend", R"(["consume"])").status, 403);

  log_in("ops:ops password");
  ok("DELETE", orders + "/app");
  EXPECT_EQ(ask("DELETE", orders + "/app").status, 412);
  ok("DELETE", space + "/app");
  log_in("app:app password");
  EXPECT_EQ(ask("GET", "persistent/acme/prod/orders/stats").status, 403);
}

TEST_F(Access, AskingWhatAUserMaySeeIsNoDenial) {
  log_in("app:app password");
  for (const char* path : {"/braid/v1/me", "/braid/v1/overview", "/braid/v1/doctor"}) ok("GET", path);
  EXPECT_EQ(ask("GET", "/metrics").status, 403);
  log_in("ops:ops password");
  EXPECT_TRUE(has(ok("GET", "/metrics"), "braid_denied_total{protocol=\"admin\"} 1\n"));
}

TEST_F(Access, ACallOnAWholeNamespaceDoesNotSucceedOnTheTopicsInSightAlone) {
  ok("POST", "/braid/v1/permissions/grant",
     R"({"user":"app","namespace":"acme/prod","kind":"topic","pattern":"mine","actions":["consume","admin"]})");
  log_in("app:app password");
  EXPECT_EQ(ask("PUT", "namespaces/acme/prod/unload").status, 403);
  for (const char* call : {"clearBacklog", "clearBacklog/s", "unsubscribe/s"}) {
    EXPECT_EQ(ask("POST", concat("namespaces/acme/prod/", call)).status, 403) << call;
  }
}

TEST_F(Access, ALookupGoesByTheNamespacesPolicyOnMakingTopics) {
  const std::string lookup = "/lookup/v2/topic/persistent/acme/prod/new";
  EXPECT_NE(ask("GET", lookup).status, 404);
  ok("POST", "namespaces/acme/prod/autoTopicCreation", R"({"allowAutoTopicCreation":false})");
  EXPECT_EQ(ask("GET", lookup).status, 404);
}

TEST_F(Access, RabbitMqsUsersKeepTheirPasswordsAndASecondImportReplacesPermissions) {
  const auto file = [](std::string_view read) {
    return concat(
        "\xef\xbb\xbf", R"({"users":[{"name":"shop","tags":"management, monitoring","password_hash":")", kRabbitHash,
        R"("},{"name":"guest","tags":["administrator"],"password":"guest"},{"name":"ops","password":"theirs"}],)",
        R"("permissions":[{"user":"shop","vhost":"/","configure":"","write":"","read":")", read, R"("}]})");
  };
  const std::string route = "/braid/v1/imports/rabbitmq?namespace=acme/prod";
  const std::string rehearsed = ok("POST", route + "&dry_run=true", file("^first$"));
  EXPECT_EQ(ask("GET", "/braid/v1/users/shop").status, 404);
  EXPECT_EQ(ok("POST", route, file("^first$")), rehearsed);
  EXPECT_TRUE(rehearsed.starts_with(R"({"users":1,"permissions":1,)")) << rehearsed;
  EXPECT_TRUE(has(rehearsed, "guest") && has(rehearsed, "is a superuser here")) << rehearsed;
  ok("POST", route, file("^second$"));

  log_in("shop:test12");
  EXPECT_EQ(ok("GET", "/braid/v1/me"),
            R"({"name":"shop","namespace":"acme/prod","superuser":false,"secured":true,"monitors":true})");
  EXPECT_TRUE(has(ok("GET", "/braid/v1/permissions"), "second"));
  EXPECT_FALSE(has(ok("GET", "/braid/v1/permissions"), "first"));
  EXPECT_EQ(ask("POST", route, file(".*")).status, 403);
  for (const char* login : {"guest:guest", "ops:theirs"}) {
    log_in(login);
    EXPECT_EQ(ask("GET", "/braid/v1/me").status, 401);
  }
}

TEST_F(Access, MosquittosFilesAreReadAsEditorsSaveThem) {
  EXPECT_EQ(ok("POST", "/braid/v1/imports/mosquitto-passwords?namespace=acme/prod",
               concat("\xef\xbb\xbfmy meter:", kMosquittoHash, " \r\n\r\n# spare\rpanel:", kMosquittoHash)),
            R"({"users":2,"permissions":0,"warnings":[]})");
  const std::string route = "/braid/v1/imports/mosquitto-acl?namespace=acme/prod";
  ok("POST", route, "pattern old/%u\nuser my meter\ntopic old\n");
  const std::string answer =
      ok("POST", route,
         "topic read news\r\npattern write m/%u/5%\r\nuser\tmy meter \r\n  topic read\r\ntopic deny a b/%c\r\n");
  EXPECT_EQ(member(answer, {"permissions"}), "4");
  const std::string all = ok("GET", "/braid/v1/permissions");
  EXPECT_FALSE(has(all, "old")) << all;
  for (const auto& [user, rest] : {std::pair("anonymous", R"("news","actions":["consume"],"deny":false)"),
                                   std::pair("*", R"("m/%u/5%%","actions":["produce"],"deny":false)"),
                                   std::pair("my meter", R"("read","actions":["produce","consume"],"deny":false)"),
                                   std::pair("my meter", R"("a b/%%c","actions":["produce","consume"],"deny":true)")}) {
    EXPECT_TRUE(
        has(all, concat(user, R"(","namespace":"acme/prod","kind":"subject","match":"filter","pattern":)", rest)))
        << rest << all;
  }
  log_in("my meter:pässword one");
  EXPECT_EQ(member(ok("GET", "/braid/v1/me"), {"namespace"}), R"("acme/prod")");
}

TEST_F(Access, ABadFileNamesItsFaultShowsNoSecretAndChangesNothing) {
  const std::string good = concat("a:", kMosquittoHash, '\n');
  const std::vector<std::array<std::string, 3>> cases{
      {"mosquitto-passwords", good + "b:hunter2", "line 2: user"},
      {"mosquitto-passwords", good + "hunter2", "line 2: this is not USER:HASH"},
      {"mosquitto-passwords", good + "a:$6$hunter2", "another password on line 1"},
      {"mosquitto-passwords", good + "m\xfcller:hunter2", "line 2: this is not UTF-8"},
      {"mosquitto-passwords",
       std::string("\xff\xfe"
                   "a\0:\0",
                   6),
       "UTF-16"},
      {"mosquitto-acl", "user a\ntopic x\nb:hunter2", "line 3: this starts with none"},
      {"mosquitto-acl", "user a\ntopic raed x", "line 2"},
      {"mosquitto-acl", "user a\ntopic x/#/y", "line 2"},
      {"mosquitto-acl", "user *\ntopic #", "line 1"},
      {"mosquitto-acl", "# nothing\n", "nothing to import"},
      {"rabbitmq", "{\"users\":[\n{\"password\":\"hunter2", "line 2"},
      {"rabbitmq", R"({"users":[{"name":"a"},{"name":"b","password_hash":"hunter2"}]})", "entry 2"},
      {"rabbitmq", R"({"users":[7]})", "entry 1"},
      {"rabbitmq", R"({"queues":[]})", "no users"},
      {"rabbitmq", std::string(100'000, '[') + std::string(100'000, ']'), "JSON object"}};
  for (const auto& [kind, file, cause] : cases) {
    const HttpResponse response = ask("POST", "/braid/v1/imports/" + kind, file);
    EXPECT_EQ(response.status, 412) << cause;
    EXPECT_TRUE(has(response.body, cause) && !has(response.body, "hunter2")) << response.body;
  }
  EXPECT_EQ(ask("GET", "/braid/v1/users/a").status, 404);
  EXPECT_EQ(ok("GET", "/braid/v1/permissions"), R"({"permissions":[]})");
}

}  // namespace
}  // namespace braid::admin::test
