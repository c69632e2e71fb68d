#include "braid/operations.h"
#include "consumer_fixture.h"
#include "secured_fixture.h"
#include "share_member.h"

namespace braid::kafka::test {
namespace {

using Tenants = Secured;

std::string id_bytes(const TopicPtr& topic) { return {topic->id.begin(), topic->id.end()}; }

struct Probe {
  std::int16_t key = 0;
  int version = 0;
  std::string body;
};

std::vector<Probe> probes_of(const std::string& name) {
  const std::string flexible_partition = compact_array({compact(name) + compact_array({i32(0)}) + '\0'});
  return {
      {kProduce, 3, produce(name, batch({"a"}))},
      {kFetch, 0, i32(-1) + i32(0) + i32(1) + one_partition(name, i32(0) + i64(0) + i32(99))},
      {kListOffsets, 1, i32(-1) + one_partition(name, i32(0) + i64(-1))},
      {kMetadata, 1, array({str(name)})},
      {kOffsetCommit, 0, str("g") + one_partition(name, i32(0) + i64(0) + str(""))},
      {kOffsetFetch, 1, str("g") + one_partition(name, i32(0))},
      {kCreateTopics, 1, array({str(name) + i32(1) + i16(1) + array({}) + array({})}) + i32(0) + '\0'},
      {kDeleteTopics, 0, array({str(name)}) + i32(0)},
      {21, 0, one_partition(name, i32(0) + i64(-1)) + i32(0)},
      {kOffsetForLeaderEpoch, 0, one_partition(name, i32(0) + i32(0))},
      {24, 0, str("tx") + i64(1) + i16(0) + one_partition(name, i32(0))},
      {32, 0, array({'\2' + str(name) + i32(-1)})},
      {37, 0, array({str(name) + i32(2) + i32(-1)}) + i32(0) + '\0'},
      {44, 0, array({'\2' + str(name) + array({str("retention.ms") + '\0' + str("1")})}) + '\0'},
      {61, 0, '\0' + flexible_partition + '\0'},
      {75, 0, '\0' + compact_array({compact(name) + '\0'}) + i32(9) + hex("ff 00")},
      {share::kDescribeOffsets, 1, '\0' + compact_array({compact("s") + flexible_partition + '\0'}) + '\0'},
  };
}

TEST_F(Tenants, AForbiddenTopicLooksTheSameWhetherOrNotItExists) {
  const auto rival = as("rival-app");
  const std::vector<Probe> probes = probes_of("persistent://acme/eu/hidden");
  std::vector<std::string> before;
  before.reserve(probes.size());
  for (const auto& [key, version, body] : probes) before.push_back(ask(*rival, key, version, body));
  const TopicPtr hidden = create("hidden");
  for (std::size_t i = 0; i < probes.size(); ++i) {
    SCOPED_TRACE(probes[i].key);
    EXPECT_BYTES(ask(*rival, probes[i].key, probes[i].version, probes[i].body), before[i]);
    EXPECT_NE(before[i].find(i16(29)), std::string::npos);
  }
  EXPECT_EQ(topic("hidden"), hidden);
  EXPECT_TRUE(ask(*rival, 35, 0, one_partition("persistent://acme/eu/t", i32(0))).ends_with(str("braid") + array({})));
  EXPECT_TRUE(ask(*rival, kMetadata, 13, hex("00 02") + id_bytes(hidden) + hex("00 00 00 00 00"))
                  .ends_with(hex("02 001d 00") + id_bytes(hidden) + hex("00 01 80000000 00  0000 00")));
}

TEST_F(Tenants, GroupsAndTransactionsOfOneAreUnknownToTheOther) {
  const auto acme = as("acme-app");
  const auto rival = as("rival-app");
  EXPECT_EQ(commit(*acme, "g", "t", 0), 0);
  EXPECT_EQ(code_at(ask(*acme, kInitProducerId, 0, str("tx") + i32(1000)), 4), 0);
  const std::string all_transactions = hex("00 01 01 00");
  EXPECT_BYTES(ask(*acme, kListGroups, 0, ""), i16(0) + array({str("g") + str("")}));
  EXPECT_NE(ask(*acme, 66, 0, all_transactions).find("tx"), std::string::npos);
  EXPECT_BYTES(ask(*rival, kListGroups, 0, ""), i16(0) + array({}));
  EXPECT_BYTES(ask(*rival, 66, 0, all_transactions), hex("00 00000000 0000 01 01 00"));
  EXPECT_BYTES(ask(*rival, kOffsetFetch, 2, str("g") + i32(-1)), array({}) + i16(0));
}

TEST_F(Tenants, APatternCoversOnlyWhatTheMemberMayDescribe) {
  create("u");
  add_user("narrow");
  grant("narrow", "topic", "u", Action::consume);
  Modern member{.peer = as("narrow"), .id = "m", .topics = {}, .pattern = ".*"};
  EXPECT_EQ(member.beat().assignment, (Partitions{{id_bytes(topic("u")), 0}}));
  member.topics = {"t"};
  EXPECT_EQ(member.beat().error, 29);
}

TEST_F(Tenants, EachGroupRequestNeedsItsOwnRight) {
  commit(*as("acme-app"), "g", "t", 3);
  commit(*as("acme-app"), "other", "t", 3);
  add_user("narrow");
  grant("narrow", "topic", "t", Action::consume);
  grant("narrow", "group", "g", Action::describe);
  grant("narrow", "transactor", "mine", Action::produce);
  const auto peer = as("narrow");
  const auto offsets_of = [&](std::string_view group) { return ask(*peer, kOffsetFetch, 2, str(group) + i32(-1)); };
  EXPECT_BYTES(offsets_of("g"), one_partition("t", i32(0) + i64(3) + str("") + i16(0)) + i16(0));
  EXPECT_EQ(last_code(offsets_of("other")), 30);
  EXPECT_BYTES(ask(*peer, kListGroups, 0, ""), i16(0) + array({str("g") + str("")}));
  EXPECT_EQ(code_at(ask(*peer, kFindCoordinator, 0, str("other")), 0), 30);
  EXPECT_EQ(code_at(ask(*peer, kFindCoordinator, 1, str("theirs") + '\1'), 4), 53);
  EXPECT_EQ(code_at(ask(*peer, kInitProducerId, 0, str("theirs") + i32(1000)), 4), 53);
  EXPECT_EQ(commit(*peer, "g", "t", 0), 30);
  EXPECT_EQ(last_code(ask(*peer, kDeleteGroups, 0, array({str("g")}))), 30);

  share::Member sharer(as("narrow"), "s", "m", id_bytes(topic()));
  EXPECT_EQ(share::top_error(sharer.heartbeat(0, {"t"})), 30);
  EXPECT_EQ(sharer.fetch().error, 30);
  grant("narrow", "group", "g", Action::admin);
  EXPECT_EQ(last_code(ask(*peer, kDeleteGroups, 0, array({str("g")}))), 0);
}

TEST_F(Tenants, AShareGroupLetsGoOfItsRecordsAfterItsUserHasGone) {
  share::Member member(as("acme-app"), "s", "m", id_bytes(topic()));
  member.heartbeat(0, {"t"});
  member.fetch();
  const auto subscriptions = [&] {
    return run<PartitionReport>([&](auto done) { ops_->operations().report(topic(), 0, std::move(done)); })
        .subscriptions.size();
  };
  run([&](auto done) { ops_->users().delete_user("acme-app", std::move(done)); });
  EXPECT_TRUE(member.peer().closed());
  EXPECT_EQ(subscriptions(), 1U);
  broker_.advance(1min);
  broker_.advance(7 * 24h);
  EXPECT_EQ(subscriptions(), 0U);
}

TEST_F(Tenants, OperatorsSeeTheLagOfGroupsInEveryNamespace) {
  write(*as("acme-app"), "t");
  commit(*as("acme-app"), "g", "t", 1);
  commit(*as("ops"), "far", "persistent://acme/eu/t", 0);
  add_user("monitor");
  grant({.user = "monitor", .space = "*", .kind = "broker", .actions = actions_of({Action::describe})});
  const auto seen_by = [&](const std::string& user) {
    const auto client = client_of(user);
    const auto users = run<TopicUsers>([&](auto done) { client->operations().users_of(topic(), std::move(done)); });
    std::map<std::string, Offset> positions;
    for (const TopicGroup& group : users.groups) positions[group.name] = group.positions.at(0);
    return positions;
  };
  std::map<std::string, Offset> expected = {{"kafka-group://acme/eu/g", 1}};
  EXPECT_EQ(seen_by("acme-app"), expected);
  expected["kafka-group://public/default/far"] = 0;
  EXPECT_EQ(seen_by("ops"), expected);
  EXPECT_EQ(seen_by("monitor"), expected);

  const auto app = client_of("acme-app");
  const auto move = [&](const std::string& name) {
    return broker_.wait([&](auto done) { app->operations().reposition({topic(), name, {{0, 0}}}, std::move(done)); });
  };
  EXPECT_TRUE(move("kafka-group://public/default/far").is(Errc::denied));
  EXPECT_TRUE(move("kafka-group://acme/eu/g"));
  EXPECT_EQ(seen_by("ops").at("kafka-group://acme/eu/g"), 0);
}

TEST_F(Tenants, ANamespaceTakesItsGroupsWithIt) {
  add_user("keeper");
  grant({.user = "keeper", .space = "*", .actions = actions_of({Action::admin, Action::consume})});
  const std::string config =
      array({'\x20' + str("g") + array({str("share.auto.offset.reset") + '\0' + str("earliest")})});
  EXPECT_EQ(code_at(call("keeper", 44, 0, config + '\0'), 8), 0);
  Modern member{as("keeper"), "m", {"t"}};
  EXPECT_EQ(member.beat().error, 0);
  share::Member sharer(as("keeper"), "s", "m", id_bytes(topic()));
  EXPECT_EQ(share::top_error(sharer.heartbeat(0, {"t"})), 0);
  sharer.fetch();

  run([&](auto done) { ops_->tenancy().delete_namespace("acme/eu", NamespaceRemoval::with_topics, std::move(done)); });
  run([&](auto done) { ops_->create_namespace("acme/eu", std::move(done)); });
  EXPECT_BYTES(call("keeper", kListGroups, 0, ""), i16(0) + array({}));
  EXPECT_BYTES(call("keeper", 74, 1, hex("00 02 20 00")), hex("00 00000000 0000 01 00"));
}

TEST_F(Tenants, TheRegistryKeepsToTheUsersNamespaceAndRights) {
  const auto send = [&](std::string_view user, std::string method, std::vector<std::string> path) {
    HttpRequest request{.method = std::move(method), .path = std::move(path), .body = R"({"schema":"\"int\""})"};
    if (!user.empty()) request.headers["authorization"] = "Basic " + to_base64(concat(user, ":the password"));
    const HttpResponse response = broker_.http(std::move(request));
    return response.status == 200 ? response.body : concat(response.status);
  };
  add_user("narrow");
  grant("narrow", "topic", "u", Action::produce);
  EXPECT_EQ(send("acme-app", "POST", {"subjects", "t-value", "versions"}), R"({"id":1})");
  EXPECT_EQ(send("acme-app", "GET", {"subjects"}), R"(["t-value"])");
  EXPECT_EQ(send("", "GET", {"subjects"}), "401");
  for (const char* user : {"rival-app", "narrow"}) {
    EXPECT_EQ(send(user, "GET", {"subjects"}), "[]");
    EXPECT_EQ(send(user, "GET", {"schemas", "ids", "1"}), "404");
  }
  EXPECT_EQ(send("narrow", "POST", {"subjects", "t-value", "versions"}), "403");
  EXPECT_EQ(send("narrow", "POST", {"subjects", "u-value", "versions"}), R"({"id":1})");
  EXPECT_EQ(send("acme-app", "DELETE", {"subjects", "t-value"}), "403");
}

}  // namespace
}  // namespace braid::kafka::test
