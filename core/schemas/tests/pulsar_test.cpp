// Pulsar's schemas in the store, and records on their way between the two families.
#include <gtest/gtest.h>

#include "braid/pulsar_format.h"
#include "braid/pulsar_schemas.h"
#include "braid/schema_bridge.h"
#include "braid/testing.h"
#include "braid/text.h"

namespace braid::schemas {
namespace {

using testing::from_hex;
using Type = PulsarSchemaType;
using Values = std::vector<std::optional<std::string>>;

const std::string kSpace(kDefaultNamespace);
const SchemaSubject kSubject{kSpace, "t-value"};

std::string as_json(std::string text) {
  std::ranges::replace(text, '\'', '"');
  return text;
}

std::string record_of(std::string_view fields) {
  return as_json(concat("{'type': 'record', 'name': 'R', 'fields': [", fields, "]}"));
}

const std::string kOne = record_of("{'name':'a','type':'int'}");
const std::string kTwo = record_of("{'name':'a','type':'int'},{'name':'b','type':'int','default':0}");
const std::string kWider = record_of("{'name':'a','type':'long'}");

PulsarSchema pair_of(const char* key_type, const std::string& value, const char* layout = "INLINE") {
  return {"",
          Type::key_value,
          join_pulsar_pair({"", value}),
          {{"key.schema.type", key_type}, {"value.schema.type", "AVRO"}, {"kv.encoding.type", layout}}};
}

// The file "f" of package "p", with the messages A and B.
PulsarSchema native(std::string_view root, std::string_view more_of_a = "") {
  const std::string a = from_hex("0a 01 41") + std::string(more_of_a);
  const std::string file =
      concat(from_hex("0a 01 66 12 01 70 22"), static_cast<char>(a.size()), a, from_hex("22 03 0a0142"));
  const std::string set = concat('\n', static_cast<char>(file.size()), file);
  return {"", Type::protobuf_native,
          as_json(concat("{'fileDescriptorSet':'", to_base64(set), "','rootMessageTypeName':'", root,
                         "','rootFileDescriptorName':'f'}"))};
}

class PulsarSchemas : public ::testing::Test {
 protected:
  Result<SchemaVersionPtr> add(const PulsarSchema& schema, const SchemaSubject& subject = kSubject) {
    return broker.wait<SchemaVersionPtr>(
        [&](auto done) { add_pulsar_schema(store(), subject, schema, std::move(done)); });
  }

  // Pulsar's number, or the error.
  std::string outcome(const PulsarSchema& schema) {
    const Result<SchemaVersionPtr> added = add(schema);
    return added ? std::to_string(pulsar_version_of(**added)) : added.error().message;
  }

  SchemaVersionPtr put(const std::string& subject, SchemaDefinition definition) {
    return *broker.wait<SchemaVersionPtr>([&](auto done) {
      store().add({kSpace, subject}, {.definition = definition, .compatibility = Compatibility::none}, std::move(done));
    });
  }

  void set_level(const std::string& subject, Compatibility level) {
    ASSERT_TRUE(broker.wait<SchemaRules>([&](auto done) {
      store().change_rules({kSpace, subject}, {{.compatibility = level}}, std::move(done));
    }));
  }

  Schemas& store() { return client->schemas(); }

  testing::TestBroker broker{{}};
  std::unique_ptr<Client> client = broker.client();
};

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

TEST_F(PulsarSchemas, EveryTypeComesBackAsItWasGivenAfterARestart) {
  std::vector<PulsarSchema> all{{"", Type::avro, kOne, {{"", "x"}, {"pulsar-data", "y"}}},
                                {"", Type::avro, concat("\n ", kOne)},
                                {"", Type::json, kOne},
                                {"", Type::protobuf, kOne},
                                {"", Type::string, "null"},
                                {"", Type::external, "\xff"},
                                {"", Type::avro, concat(std::string((1 << 20) - kOne.size(), ' '), kOne)},
                                native("p.A"),
                                pair_of("INT32", kOne, "SEPARATED")};
  for (const int type : {0, 1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19}) {
    all.push_back({"", static_cast<Type>(type)});
  }
  for (std::size_t at = 0; at < all.size(); ++at) ASSERT_TRUE(add(all[at], {kSpace, concat(at)})) << at;
  client.reset();
  broker.restart();
  client = broker.client();
  for (std::size_t at = 0; at < all.size(); ++at) {
    SCOPED_TRACE(at);
    const SchemaVersionPtr version = *store().version({kSpace, concat(at)}, kLatestVersion, Deleted::hidden);
    const PulsarSchema found = *to_pulsar_schema(store(), *version);
    EXPECT_EQ(pulsar_version_bytes(*version), std::string(8, '\0'));
    EXPECT_EQ(found.type, all[at].type);
    EXPECT_TRUE(found.data == all[at].data);
    EXPECT_EQ(found.properties, all[at].properties);
  }
}

TEST_F(PulsarSchemas, TheLevelIsFullUnlessTheNamespaceOrSubjectHasOne) {
  EXPECT_EQ(outcome({"", Type::avro, kOne}), "0");
  EXPECT_HAS(outcome({"", Type::avro, kWider}), "cannot read what the new schema writes");
  EXPECT_HAS(outcome({"", Type::json, kOne}), "another type");
  set_level("", Compatibility::backward);
  EXPECT_EQ(outcome({"", Type::avro, kWider}), "1");
  set_level("t-value", Compatibility::none);
  EXPECT_EQ(outcome({"", Type::string}), "2");
  set_level("t-value", Compatibility::frozen);
  EXPECT_EQ(outcome({"", Type::string, "null"}), "2");
  EXPECT_EQ(outcome({"", Type::avro, kOne}), "0");
  EXPECT_TRUE(add({"", Type::avro, kTwo}).is(Errc::conflict));
}

TEST_F(PulsarSchemas, ARecordMayChangeItsNameButNotThroughTheRegistry) {
  const auto named = [](char name, const char* type = "int") {
    return as_json(concat("{'type':'record','name':'", name, "','fields':[{'name':'a','type':['null',{'type':'record',",
                          "'name':'In", name, "','fields':[{'name':'b','type':'", type, "'}]}]}]}"));
  };
  EXPECT_EQ(outcome({"", Type::avro, named('A')}), "0");
  EXPECT_FALSE(store().check(kSubject, {.text = named('B')}, {})->empty());
  EXPECT_TRUE(check_pulsar_schema(store(), kSubject, {"", Type::avro, named('B')}, Compatibility::backward));
  EXPECT_EQ(outcome({"", Type::avro, named('B')}), "1");
  EXPECT_HAS(outcome({"", Type::avro, named('C', "string")}), "C.a.b");

  set_level("t-value", Compatibility::none);
  EXPECT_EQ(outcome(pair_of("STRING", named('A'))), "2");
  set_level("t-value", Compatibility::full);
  EXPECT_EQ(outcome(pair_of("STRING", named('B'))), "3");
}

TEST_F(PulsarSchemas, AKeyAndAValueAreComparedApart) {
  EXPECT_EQ(outcome(pair_of("STRING", kOne)), "0");
  EXPECT_EQ(outcome(pair_of("STRING", concat(' ', kOne))), "0");
  EXPECT_EQ(outcome(pair_of("STRING", kTwo)), "1");
  EXPECT_EQ(outcome(pair_of("STRING", kTwo, "SEPARATED")), "2");
  EXPECT_HAS(outcome(pair_of("INT64", kTwo)), "key: the writer's is");
  EXPECT_HAS(outcome(pair_of("STRING", kWider)), "value: R.a");

  // The C++ client's way to say that a part has no definition.
  PulsarSchema spelt_otherwise = pair_of("STRING", kOne);
  spelt_otherwise.data.replace(0, 4, from_hex("ffffffff"));
  EXPECT_EQ(outcome(spelt_otherwise), "0");
}

TEST_F(PulsarSchemas, APairInsideAPairIsComparedToo) {
  const auto nested = [](const std::string& value) {
    return PulsarSchema{
        "",
        Type::key_value,
        join_pulsar_pair({"", pair_of("BYTES", value).data}),
        {{"value.schema.type", "KEY_VALUE"}, {"value.schema.properties", R"({"value.schema.type":"AVRO"})"}}};
  };
  EXPECT_EQ(outcome(nested(kOne)), "0");
  EXPECT_EQ(outcome(nested(kTwo)), "1");
  EXPECT_HAS(outcome(nested(kWider)), "value: value: R.a");
}

TEST_F(PulsarSchemas, ANativeProtobufSchemaKeepsItsRootMessage) {
  EXPECT_EQ(outcome(native("p.A")), "0");
  EXPECT_EQ(outcome(native("p.A", from_hex("1a 03 0a0143"))), "1");  // A message C inside A.
  EXPECT_HAS(outcome(native("p.B")), "the writer's message is");
  EXPECT_HAS(outcome(native("p.A.C", from_hex("1a 03 0a0143"))), "the writer's message is");
}

TEST_F(PulsarSchemas, WhatIsNoSchemaIsRefusedWithItsCause) {
  PulsarSchema crowded{"", Type::string};
  for (int at = 0; at <= 500; ++at) crowded.properties[concat(at)];
  const std::vector<std::pair<PulsarSchema, std::string>> cases{
      {{"", Type::json, R"({"type":"object"})"}, "is not defined"},
      {{"", Type::int32, "x"}, "INT32 takes no definition"},
      {{"", Type::auto_consume}, "AUTO_CONSUME"},
      {{"", static_cast<Type>(99)}, "type is unknown"},
      {{"", Type::key_value, from_hex("00000009 61")}, "two definitions"},
      {pair_of("WORD", kOne), "is not a type of schema"},
      {pair_of("STRING", "{"), "the value: it is not JSON"},
      {pair_of("STRING", "\xff"), "not UTF-8"},
      {pair_of("STRING", kOne, "BESIDE"), "INLINE or SEPARATED"},
      {native("p.C"), "has the message"},
      {{"", Type::protobuf_native, "{}"}, "rootMessageTypeName"},
      {{"", Type::avro, std::string((1 << 20) + 1, ' ')}, "the limit is 1048576"},
      {crowded, "500 properties"}};
  for (const auto& [schema, cause] : cases) EXPECT_HAS(outcome(schema), cause);
  EXPECT_TRUE(store().subjects(kSpace, Deleted::shown).empty());
}

TEST_F(PulsarSchemas, TheRegistrysAvroComesWithItsReferencesWrittenIn) {
  put("inner", {.text = as_json("{'type':'record','name':'In','namespace':'n','fields':[{'name':'e','type':"
                                "{'type':'enum','name':'E','symbols':['X']}}]}")});
  const SchemaVersionPtr outer =
      put("t-value", {.text = record_of("{'name':'a','type':['null','n.E']},"
                                        "{'name':'b','type':{'type':'array','items':'n.In'}},"
                                        "{'name':'c','type':{'type':'n.In'}}"),
                      .references = {{"n.In", "inner"}}});
  const PulsarSchema whole = *to_pulsar_schema(store(), *outer);
  EXPECT_EQ(whole.type, Type::avro);
  EXPECT_EQ(
      whole.data,
      as_json("{'fields':[{'name':'a','type':['null',{'name':'E','namespace':'n','symbols':['X'],'type':'enum'}]},"
              "{'name':'b','type':{'items':{'fields':[{'name':'e','type':'n.E'}],'name':'In','namespace':'n',"
              "'type':'record'},'type':'array'}},{'name':'c','type':'n.In'}],'name':'R','namespace':'',"
              "'type':'record'}"));
  EXPECT_TRUE(check_pulsar_schema(store(), kSubject, whole, Compatibility::full));
}

TEST_F(PulsarSchemas, ALanguageThatPulsarLacksHasTheTypeNone) {
  const PulsarSchema seen = *to_pulsar_schema(store(), *put("t-value", {SchemaLanguage::json_schema, "", "{}"}));
  EXPECT_EQ(seen.type, Type::none);
  EXPECT_EQ(seen.data, "{}");
  EXPECT_EQ(seen.properties.at("schemaType"), "JSON");
}

class Bridge : public PulsarSchemas {
 protected:
  Bridge() {
    topic.name = {kSpace, "t"};
    put("other-value", {.text = R"("int")"});  // Takes the id 1.
  }

  static EntryPtr stored(Batch batch) {
    return std::make_shared<Entry>(Entry{.batch = std::move(batch), .first_offset = 10, .id = {3, 4}, .origin = "x"});
  }

  static EntryPtr foreign(const Values& values) {
    BatchBuilder builder;
    for (const auto& value : values) builder.add({.timestamp = 7, .key = "k", .value = value});
    return stored(builder.finish());
  }

  static SharedBytes pulsar_body(const std::string& metadata, const std::string& payload) {
    const std::string whole = from_hex("0a0170 1000 1801") + metadata;
    return accept_pulsar_message(
               SharedBytes(concat(from_hex("000000"), static_cast<char>(whole.size()), whole, payload)))
        ->body;
  }

  static EntryPtr pulsar(const std::string& metadata, const std::string& payload) {
    return stored(*accept_pulsar_message(pulsar_body(metadata, payload)));
  }

  static std::string version(char number) { return from_hex("8201 08 00000000000000") + number; }
  static std::string prefix(char id) { return from_hex("00 000000") + id; }

  // "OFFSET=VALUE ..."
  static std::string shown(const EntryPtr& entry) {
    std::string text;
    const RecordsPtr records = *decode(entry);
    for (const Record& record : records->all()) text += concat(record.offset, '=', record.value.value_or("null"), ' ');
    return text;
  }

  Topic topic;
};

TEST_F(Bridge, ABatchIsCutWhereItsSchemaChanges) {
  put("t-value", {.text = kOne});
  put("t-value", {.text = kTwo});
  const EntryPtr entry = foreign({std::nullopt, prefix(2) + "a", std::nullopt, prefix(2), prefix(3) + "b", "raw",
                                  prefix(1) + "c", from_hex("0000"), prefix(2) + "d"});
  const std::vector<EntryPtr> parts = recast_for_pulsar(store(), topic, entry);
  const std::vector<std::pair<std::string, std::string>> expected{
      {"10=null 11=a 12=null 13= ", version(0)},
      {"14=b ", version(1)},
      {concat("15=raw 16=", prefix(1), "c 17=", from_hex("0000"), ' '), ""},
      {"18=d ", version(0)}};
  ASSERT_EQ(parts.size(), expected.size());
  for (std::size_t at = 0; at < parts.size(); ++at) {
    EXPECT_EQ(shown(parts[at]), expected[at].first);
    const std::string_view metadata = pulsar_metadata_of(parts[at]->batch.body.view());
    EXPECT_EQ(metadata.substr(std::min(metadata.find("\x82\x01\x08"), metadata.size())), expected[at].second);
    EXPECT_EQ(parts[at]->batch.format, Format::pulsar);
    EXPECT_EQ(parts[at]->offsets(), entry->offsets());
    EXPECT_EQ(parts[at]->id, entry->id);
    EXPECT_EQ((*decode(parts[at]))->all().front().key, "k");
  }
}

TEST_F(Bridge, ABatchOfOneVersionStaysOne) {
  put("t-value", {.text = kOne});
  const std::vector<EntryPtr> parts = recast_for_pulsar(store(), topic, foreign({prefix(2) + "a", prefix(2) + "b"}));
  ASSERT_EQ(parts.size(), 1U);
  EXPECT_EQ(shown(parts[0]), "10=a 11=b ");
}

TEST_F(Bridge, ACompactedBatchKeepsItsOffsets) {
  put("t-value", {.text = kOne});
  const EntryPtr entry =
      stored(*thin(foreign({prefix(2) + "a", prefix(2) + "b", prefix(2) + "c"}), {false, true, false}));
  const EntryPtr part = recast_for_pulsar(store(), topic, entry).at(0);
  EXPECT_EQ(shown(part), "11=b ");
  EXPECT_EQ(shown(recast_for_kafka(store(), topic, part)), concat("11=", prefix(2), "b "));
}

TEST_F(Bridge, ABatchThatChangesItsSchemaTooOftenIsLeftWhole) {
  put("t-value", {.text = kOne});
  Values values;
  for (int at = 0; at < 2001; ++at) values.emplace_back(at % 2 == 0 ? prefix(2) : "raw");
  EXPECT_TRUE(recast_for_pulsar(store(), topic, foreign(values)).empty());
  values.resize(100);
  EXPECT_EQ(recast_for_pulsar(store(), topic, foreign(values)).size(), 100U);
}

TEST_F(Bridge, PulsarsMessagesGetThePrefixOfTheirVersion) {
  put("t-value", {.text = kOne});
  put("t-value", {.text = kTwo});
  const auto seen = [&](const EntryPtr& entry) { return shown(recast_for_kafka(store(), topic, entry)); };
  EXPECT_EQ(seen(pulsar(version(0), "a")), concat("10=", prefix(2), "a "));
  // A batch of two, whose second is null.
  EXPECT_EQ(seen(pulsar(version(1) + from_hex("5802"), from_hex("00000002 1801 62 00000004 1800 4801"))),
            concat("10=", prefix(3), "b 11=null "));
  // Fields 26 to 29: the uuid, the number of chunks, their size together, and this one's place.
  const std::string chunk = version(1) + from_hex("d2010175 d80102 e00104 e801");
  const std::vector chunks{pulsar_body(chunk + '\0', "ab"), pulsar_body(chunk + '\1', "cd")};
  EXPECT_EQ(seen(stored(*join_pulsar_chunks(chunks))), concat("10=", prefix(3), "abcd "));

  ASSERT_TRUE(broker.wait<std::vector<std::int32_t>>(
      [&](auto done) { store().remove(kSubject, {}, SchemaRemoval::soft, std::move(done)); }));
  EXPECT_EQ(seen(pulsar(version(0), "a")), concat("10=", prefix(2), "a "));
}

TEST_F(Bridge, NothingChangesWithoutAnAvroSchemaOfTheTopic) {
  const auto expect_untouched = [&](char id, const std::string& metadata) {
    EXPECT_TRUE(recast_for_pulsar(store(), topic, foreign({prefix(id) + "a"})).empty()) << int{id};
    const EntryPtr entry = pulsar(metadata, "a");
    EXPECT_EQ(recast_for_kafka(store(), topic, entry), entry) << int{id};
  };
  expect_untouched(1, version(0));
  put("t-value", {.encoding = "json", .text = kOne});
  expect_untouched(2, version(0));
  put("t-value", {.text = R"({"type": "bytes"})"});
  expect_untouched(3, version(1));
  put("t-value", {.text = kOne});
  expect_untouched(9, version(9));
  expect_untouched(9, from_hex("8201 00"));
  expect_untouched(9, from_hex("8201 08 fffffffffffffffe"));
  EXPECT_TRUE(recast_for_pulsar(store(), topic, pulsar("", prefix(4) + "a")).empty());
}

}  // namespace
}  // namespace braid::schemas
