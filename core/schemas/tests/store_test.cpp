#include <gtest/gtest.h>

#include <limits>

#include "braid/testing.h"
#include "braid/text.h"
#include "schemas/catalog.h"
#include "schemas/changes.h"
#include "testkit/storage_faults.h"

namespace braid::schemas {
namespace {

using Numbers = std::vector<std::int32_t>;

const std::string kSpace(kDefaultNamespace);

SchemaSubject named(std::string name) { return {kSpace, std::move(name)}; }
NewSchemaVersion primitive(std::string_view type) { return {{.text = concat('"', type, '"')}}; }

// Denies everything on the subject "secret" while it is strict, and any administration.
class Guard final : public Authorizer {
 public:
  bool allows(const Identity& /*identity*/, Action action, const Resource& resource) const override {
    return !strict || (resource.name != "secret" && action != Action::admin);
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }

  bool strict = false;
};

class Store : public ::testing::Test {
 protected:
  Result<SchemaVersionPtr> add(const SchemaSubject& subject, const NewSchemaVersion& version) {
    const auto client = broker.client(1);
    return broker.wait<SchemaVersionPtr>([&](auto done) { client->schemas().add(subject, version, std::move(done)); });
  }

  SchemaId id_of(const SchemaSubject& subject, const NewSchemaVersion& version) {
    const auto added = add(subject, version);
    if (!added) throw std::runtime_error(added.error().message);
    return (*added)->schema->id;
  }

  Result<Numbers> remove(const SchemaSubject& subject, SchemaRemoval removal) {
    const auto client = broker.client();
    return broker.wait<Numbers>([&](auto done) { client->schemas().remove(subject, {}, removal, std::move(done)); });
  }

  Result<SchemaRules> set(const SchemaSubject& subject, SchemaRules rules) {
    const auto client = broker.client();
    return broker.wait<SchemaRules>(
        [&](auto done) { client->schemas().change_rules(subject, {rules}, std::move(done)); });
  }

  std::vector<SchemaVersionPtr> versions(const std::string& name, std::size_t shard = 2) {
    return *broker.client(shard)->schemas().versions(named(name), Deleted::shown);
  }

  Guard guard;
  testing::StorageFaults faults;
  testing::TestBroker broker{{.settings = {{"namespaces", R"(["other/space"])"}}, .authorizer = &guard}};
};

TEST_F(Store, OneTenantLeavesRoomForTheOthers) {
  NewSchemaVersion large = primitive("int");
  large.properties["padding"] = std::string(60'000, 'x');
  Catalog catalog(std::make_shared<SchemaPool>());
  const auto try_add = [&](const SchemaSubject& subject) {
    const auto plan = plan_addition(catalog, subject, large, 0);
    if (!plan) return Status(plan.error());
    for (const RoutingChange& row : plan->rows) catalog.apply(row);
    return Status();
  };
  int added = 0;
  while (added < 10'000 && try_add({"acme/prod", concat(added)})) ++added;
  EXPECT_EQ(catalog.bytes() >> 20, 256);
  EXPECT_TRUE(try_add({"acme/test", "a"}).is(Errc::limit_reached));
  EXPECT_TRUE(try_add({"globex/prod", "a"}));
}

TEST_F(Store, CompletesOnlyOnceDurableAndOnEveryShard) {
  const auto client = broker.client(1);
  std::vector<SchemaPtr> seen;
  broker.hold_disk(true);
  for (int repeat = 0; repeat < 2; ++repeat) {
    client->schemas().add(named("a"), primitive("int"), [&](const Result<SchemaVersionPtr>&) {
      for (std::size_t shard = 0; shard < 3; ++shard) seen.push_back(versions("a", shard).at(0)->schema);
    });
  }
  broker.run();
  EXPECT_TRUE(seen.empty());
  EXPECT_TRUE(versions("a", 0).empty());
  broker.hold_disk(false);
  ASSERT_EQ(seen.size(), 6);
  EXPECT_EQ(seen, std::vector(6, seen[0])) << "the shards share one copy";
}

TEST_F(Store, LetsOnlyOneOfTwoConflictingVersionsPass) {
  const auto left = broker.client(1);
  const auto right = broker.client(2);
  for (int steps = 0; steps < 20; ++steps) {
    const std::string name = concat("s", steps);
    ASSERT_TRUE(add(named(name), primitive("null")));
    int refused = 0;
    const auto note = [&](const Result<SchemaVersionPtr>& added) { refused += added.is(Errc::conflict) ? 1 : 0; };
    left->schemas().add(named(name), {{.text = R"(["null","int"])"}}, note);
    for (int step = 0; step < steps; ++step) broker.step();
    right->schemas().add(named(name), {{.text = R"(["null","string"])"}}, note);
    broker.run();
    EXPECT_EQ(refused, 1);
    EXPECT_EQ(versions(name).size(), 2);
  }
}

TEST_F(Store, ChecksAgainstAChangeWhoseOutcomeWasUnknown) {
  ASSERT_TRUE(add(named("other"), primitive("null")));
  faults.fail_append_of = "boolean";
  ASSERT_TRUE(add(named("a"), primitive("boolean")).is(Errc::outcome_unknown));
  EXPECT_TRUE(add(named("a"), primitive("int")).is(Errc::conflict));
  EXPECT_EQ(id_of(named("b"), primitive("int")), 3);
}

TEST_F(Store, DoesNotAcknowledgeARepeatThatADoubtfulRemovalWouldUndo) {
  ASSERT_TRUE(add(named("doubtful"), primitive("int")));
  faults.fail_append_of = "doubtful";
  ASSERT_TRUE(remove(named("doubtful"), SchemaRemoval::soft).is(Errc::outcome_unknown));
  ASSERT_TRUE(add(named("doubtful"), primitive("int")));
  ASSERT_TRUE(add(named("other"), primitive("int")));
  EXPECT_FALSE(versions("doubtful").back()->deleted);
}

TEST_F(Store, KeepsAnIdFromATextWhoseReferenceHasChanged) {
  const auto part = [](int size) {
    return NewSchemaVersion{{.text = concat(R"({"type":"fixed","name":"F","size":)", size, '}')}};
  };
  NewSchemaVersion whole{{.text = R"(["F"])", .references = {{"F", "part", 1}}}};
  id_of(named("part"), part(1));
  whole.id = id_of(named("whole"), whole);
  for (const char* name : {"whole", "part"}) {
    ASSERT_TRUE(remove(named(name), SchemaRemoval::soft));
    ASSERT_TRUE(remove(named(name), SchemaRemoval::permanent));
  }
  id_of(named("part"), part(2));
  ASSERT_TRUE(set(named("whole"), {.mode = SchemaMode::import}));
  EXPECT_TRUE(add(named("whole"), whole).is(Errc::already_exists));
}

TEST_F(Store, CountsTheParsingOfEarlierVersionsAsWork) {
  const auto padded = [](int number) {
    std::string text = concat(R"({"type":"int","padding":[)", number);
    for (int value = 0; value < 150'000; ++value) text += ",0";
    return NewSchemaVersion{.definition = {.text = text + "]}"}, .compatibility = Compatibility::none};
  };
  for (int number = 0; number < 7; ++number) id_of(named("a"), padded(number));
  NewSchemaVersion next = primitive("long");
  next.compatibility = Compatibility::backward_transitive;
  EXPECT_TRUE(add(named("a"), next).is(Errc::conflict));
  EXPECT_TRUE(add(named("a"), primitive("long")));
}

TEST_F(Store, KeepsWhatItAcknowledgedWhereverThePowerIsCut) {
  for (int steps = 0;; ++steps) {
    const std::string name = concat("s", steps);
    const std::string text = concat(R"({"type":"fixed","name":"F","size":)", steps, '}');
    bool acknowledged = false;
    auto client = broker.client(1);
    client->schemas().add(named(name), {{.text = text}},
                          [&](const Result<SchemaVersionPtr>& added) { acknowledged = static_cast<bool>(added); });
    for (int step = 0; step < steps; ++step) broker.step();
    client.reset();
    broker.cut_power();
    const auto stored = versions(name);
    if (acknowledged || !stored.empty()) {
      ASSERT_EQ(stored.at(0)->schema->text, text);
    }
    if (acknowledged) break;
    ASSERT_LT(steps, 500);
  }
}

TEST_F(Store, RestoresEveryFieldAndNeverReusesAnId) {
  ASSERT_TRUE(add(named("key"), primitive("int")));
  const NewSchemaVersion pair{{SchemaLanguage::opaque, "pair", std::string("\0\xff", 2), {{"k", "key"}}}, {{"a", "b"}}};
  ASSERT_TRUE(add(named("pair"), pair));
  const Timestamp added_at = broker.now();
  const SchemaRules rules{Compatibility::frozen, SchemaMode::read_only, false};
  ASSERT_TRUE(remove(named("pair"), SchemaRemoval::soft));
  ASSERT_TRUE(set(named("pair"), rules));
  ASSERT_EQ(id_of(named("gone"), primitive("long")), 3);
  ASSERT_TRUE(remove(named("gone"), SchemaRemoval::soft));
  ASSERT_TRUE(remove(named("gone"), SchemaRemoval::permanent));
  broker.restart();

  const SchemaVersionPtr version = versions("pair").at(0);
  EXPECT_TRUE(version->deleted);
  EXPECT_EQ(version->added_at, added_at);
  EXPECT_EQ(version->properties, pair.properties);
  EXPECT_EQ(version->schema->language, SchemaLanguage::opaque);
  EXPECT_EQ(version->schema->encoding, "pair");
  EXPECT_EQ(version->schema->text, pair.definition.text);
  EXPECT_EQ(version->schema->references, (std::vector<SchemaReference>{{"k", "key", 1}}));
  EXPECT_EQ(*broker.client()->schemas().own_rules(named("pair")), rules);
  EXPECT_EQ(broker.client()->schemas().referrers(named("key"), 1, Deleted::shown), Numbers{2});
  EXPECT_EQ(id_of(named("again"), primitive("int")), 1);
  EXPECT_EQ(id_of(named("new"), primitive("double")), 4);

  ASSERT_TRUE(set(named("gone"), {.mode = SchemaMode::import}));
  EXPECT_TRUE(add(named("gone"), {.definition = primitive("float").definition, .id = 3}).is(Errc::already_exists));
  EXPECT_EQ(id_of(named("gone"), {.definition = primitive("long").definition, .id = 3}), 3);
  ASSERT_TRUE(
      add(named("gone"), {.definition = primitive("null").definition, .id = std::numeric_limits<SchemaId>::max()}));
  EXPECT_EQ(id_of(named("last"), primitive("bytes")), 5);
}

TEST_F(Store, AppliesEachLevelToItsVersions) {
  using enum Compatibility;
  const auto accepted = [&](const char* type) {
    std::vector<Compatibility> levels;
    for (const Compatibility level :
         {none, backward, backward_transitive, forward, forward_transitive, full, full_transitive, frozen}) {
      const SchemaSubject subject = named(concat(type, static_cast<int>(level)));
      id_of(subject, primitive("boolean"));
      id_of(subject, {.definition = {.text = R"(["long"])"}, .compatibility = none});
      EXPECT_TRUE(set(subject, {level}));
      if (add(subject, primitive(type))) levels.push_back(level);
    }
    return levels;
  };
  EXPECT_EQ(accepted("double"), (std::vector{none, backward}));
  EXPECT_EQ(accepted("int"), (std::vector{none, forward}));
  EXPECT_EQ(accepted("long"), (std::vector{none, backward, forward, full}));
  EXPECT_TRUE(add(named("int1"), {{SchemaLanguage::json_schema, "", "{}"}}).is(Errc::conflict));
  EXPECT_TRUE(add(named("int1"), {{SchemaLanguage::avro, "json", R"(["long"])"}}).is(Errc::conflict));
}

TEST_F(Store, KeepsNamespacesApart) {
  EXPECT_EQ(id_of(named("a"), primitive("int")), 1);
  EXPECT_EQ(id_of({"other/space", "a"}, primitive("string")), 2);
  EXPECT_EQ(id_of({"other/space", "b"}, primitive("int")), 3);
  const auto client = broker.client();
  EXPECT_EQ(client->schemas().subjects(kSpace, Deleted::shown), std::vector<std::string>{"a"});
  EXPECT_TRUE(client->schemas().find(kSpace, 2).is(Errc::not_found));
  EXPECT_TRUE(add({"no/such", "a"}, primitive("int")).is(Errc::not_found));
}

TEST_F(Store, AsksTheAuthorizer) {
  const NewSchemaVersion version = primitive("int");
  const SchemaId id = id_of(named("secret"), version);
  id_of(named("open"), primitive("long"));
  guard.strict = true;
  const auto client = broker.client();
  const Schemas& schemas = client->schemas();
  EXPECT_EQ(schemas.subjects(kSpace, Deleted::shown), std::vector<std::string>{"open"});
  EXPECT_TRUE(schemas.find(kSpace, id).is(Errc::not_found));
  EXPECT_TRUE(schemas.uses_of(kSpace, id, Deleted::shown).empty());
  EXPECT_TRUE(schemas.versions(named("secret"), Deleted::shown).is(Errc::denied));
  EXPECT_TRUE(schemas.version(named("secret"), 1, Deleted::shown).is(Errc::denied));
  EXPECT_TRUE(schemas.own_rules(named("secret")).is(Errc::denied));
  EXPECT_TRUE(schemas.rules_in_force(named("secret")).is(Errc::denied));
  EXPECT_TRUE(schemas.look_up(named("secret"), version.definition, Deleted::shown).is(Errc::denied));
  EXPECT_TRUE(schemas.check(named("secret"), version.definition, {}).is(Errc::denied));
  EXPECT_TRUE(add(named("secret"), version).is(Errc::denied));
  EXPECT_TRUE(add(named("b"), {{.text = "[]", .references = {{"x", "secret"}}}}).is(Errc::denied));
  EXPECT_TRUE(add(named("b"), {.definition = version.definition, .id = 9}).is(Errc::denied));
  EXPECT_TRUE(remove(named("open"), SchemaRemoval::soft).is(Errc::denied));
  EXPECT_TRUE(set(named(""), {Compatibility::none}).is(Errc::denied));
}

TEST_F(Store, ReadsSharedReferencesOnceAndLimitsTheirDepth) {
  const auto level = [](int number) {
    NewSchemaVersion version{{.text = concat(R"({"type":"fixed","size":1,"name":"T)", number, "\"}")}};
    for (int below = std::max(number - 2, 0); below < number; ++below) {
      version.definition.references.insert(version.definition.references.begin(),
                                           {concat('T', below), concat('s', below)});
    }
    return version;
  };
  for (int number = 0; number <= 100; ++number) id_of(named(concat('s', number)), level(number));
  EXPECT_TRUE(add(named("deep"), level(101)).is(Errc::too_large));
}

TEST(Catalog, RefusesARowOfAnotherFormat) {
  Catalog catalog(std::make_shared<SchemaPool>());
  const auto schema = std::make_shared<Schema>(Schema{{.text = "x"}, 1, kSpace});
  for (const RoutingChange& row : {Catalog::id_row(*schema, 7), Catalog::version_row(kSpace, {"a", 1, schema}),
                                   Catalog::rules_row(named("a"), {Compatibility::full})}) {
    RoutingChange later = row;
    ++later.value->front();
    EXPECT_FALSE(catalog.apply(later));
    EXPECT_TRUE(catalog.apply(row));
  }
}

}  // namespace
}  // namespace braid::schemas
