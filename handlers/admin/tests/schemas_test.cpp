#include "admin/tests/fixture.h"

namespace braid::admin::test {
namespace {

using AdminSchemas = Admin;

const std::string kSchemas = "schemas/public/default/orders/";
const std::string kSchema = kSchemas + "schema";
const std::string kOfNamespace = "namespaces/public/default/schemaCompatibilityStrategy";
const std::string kOfTopic = kOrders + "/schemaCompatibilityStrategy";

// As it stands inside a JSON string, with \" for each '.
std::string escaped(std::string_view text) {
  std::string inside;
  for (const char letter : text) inside += letter == '\'' ? "\\\"" : std::string(1, letter);
  return inside;
}

std::string body(std::string_view type, std::string_view definition, std::string_view properties = "{}") {
  return concat(R"({"type":")", type, R"(","schema":")", escaped(definition), R"(","properties":)", properties, '}');
}

const std::string kOne = "{'type': 'record', 'name': 'R', 'fields': [{'name': 'a', 'type': 'int'}]}";
const std::string kWider = "{'type': 'record', 'name': 'R', 'fields': [{'name': 'a', 'type': 'long'}]}";

TEST_F(AdminSchemas, AnUploadComesBackAsItWasGiven) {
  EXPECT_EQ(status("GET", kSchema), 404);
  EXPECT_EQ(get(kSchemas + "schemas"), R"({"getSchemaResponses":[]})");
  EXPECT_EQ(call("POST", kSchema, body("JSON", kOne, R"({"k":"v"})")).body, R"({"version":{"version":0}})");

  const std::string found = get(kSchema);
  EXPECT_EQ(found, concat(R"({"version":0,"type":"JSON","timestamp":)", broker.now(), R"(,"data":")", escaped(kOne),
                          R"(","properties":{"k":"v"}})"));
  EXPECT_EQ(get(kSchema + "/0"), found);
  EXPECT_EQ(get(kSchemas + "schemas"), concat(R"({"getSchemaResponses":[)", found, "]}"));
  for (const char* version : {"/1", "/-1", "/-2", "/4294967296"}) EXPECT_EQ(status("GET", kSchema + version), 404);
  EXPECT_EQ(call("POST", kSchemas + "version", body("JSON", kOne)).body, R"({"version":0})");
  EXPECT_EQ(call("POST", kSchemas + "version", body("AVRO", kOne)).body, R"({"version":-1})");
}

TEST_F(AdminSchemas, AKeyValueSchemaIsAnObjectOfTwoDefinitions) {
  const char* types = R"({"key.schema.type":"STRING","value.schema.type":"AVRO"})";
  const std::string value = "{'type':'enum','name':'E','doc':'a, b: }','symbols':['X','Y']}";
  ASSERT_EQ(status("POST", kSchema, body("KEY_VALUE", concat(" { 'value' : ", value, " , 'key': '' } "), types)), 200);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, escaped(concat("{'key':'','value':", value, '}')), get(kSchema));
  for (const char* bad : {"{'key':''}", "{'key':'','value':", "[]", "{}", ""}) {
    EXPECT_EQ(status("POST", kSchema, body("KEY_VALUE", bad, types)), 422) << bad;
  }
}

TEST_F(AdminSchemas, TheTopicsStrategyGoesBeforeTheNamespaces) {
  EXPECT_EQ(status("GET", kOfTopic), 404);
  publish({"a"});
  ASSERT_EQ(status("POST", kSchema, body("AVRO", kOne)), 200);
  const auto verdict = [&] {
    const HttpResponse response = call("POST", kSchemas + "compatibility", body("AVRO", kWider));
    return concat(response.status, ' ', member(response.body, {"compatibility"}), ' ',
                  member(response.body, {"schemaCompatibilityStrategy"}));
  };
  EXPECT_EQ(get(kOfNamespace), R"("UNDEFINED")");
  EXPECT_EQ(verdict(), R"(202 false "FULL")");

  change("PUT", kOfNamespace, R"("BACKWARD")");
  EXPECT_EQ(verdict(), R"(202 true "BACKWARD")");
  EXPECT_EQ(get("namespaces/public/default/schemaAutoUpdateCompatibilityStrategy"), R"("Backward")");
  EXPECT_EQ(get(kOfTopic), "");
  EXPECT_EQ(get(kOfTopic + "?applied=true"), R"("BACKWARD")");

  change("PUT", kOfTopic, R"("ALWAYS_INCOMPATIBLE")");
  EXPECT_EQ(status("POST", kSchema, body("AVRO", kWider)), 409);
  change("DELETE", kOfTopic);
  EXPECT_EQ(verdict(), R"(202 true "BACKWARD")");
  change("PUT", kOfNamespace, R"("UNDEFINED")");
  EXPECT_EQ(verdict(), R"(202 false "FULL")");
  EXPECT_EQ(status("PUT", kOfNamespace, R"("SIDEWAYS")"), 400);
}

TEST_F(AdminSchemas, OnlyAForcedDeletionStartsTheVersionsAgainAndItKeepsTheStrategy) {
  publish({"a"});
  change("PUT", kOfTopic, R"("FORWARD")");
  ASSERT_EQ(status("POST", kSchema, body("AVRO", kOne)), 200);
  EXPECT_EQ(call("DELETE", kSchema).body, R"({"version":0})");
  EXPECT_EQ(status("GET", kSchema + "/0"), 404);
  EXPECT_EQ(call("POST", kSchema, body("STRING", "")).body, R"({"version":{"version":1}})");

  for (int time = 0; time < 2; ++time) EXPECT_EQ(call("DELETE", kSchema + "?force=true").body, R"({"version":-1})");
  EXPECT_EQ(call("POST", kSchema, body("INT64", "")).body, R"({"version":{"version":0}})");
  EXPECT_EQ(get(kOfTopic), R"("FORWARD")");
}

TEST_F(AdminSchemas, WhatIsNoSchemaIsUnprocessable) {
  for (const char* route : {"schema", "compatibility", "version"}) {
    for (const std::string& bad : {body("AVRO", "{"), body("WORD", ""), body("INT32", "x")}) {
      EXPECT_EQ(status("POST", kSchemas + route, bad), 422) << route << bad;
    }
  }
}

}  // namespace
}  // namespace braid::admin::test
