#include <set>

#include "secured_fixture.h"

namespace braid::kafka::test {
namespace {

constexpr std::int16_t kDescribeAcls = 29;
constexpr std::int16_t kCreateAcls = 30;
constexpr std::int16_t kDeleteAcls = 31;

constexpr char kAny = 1;
enum : char { kTopic = 2, kGroup, kCluster, kTransactionalId, kDelegationToken };
enum : char { kMatch = 2, kLiteral, kPrefixed };
enum : char {
  kAll = 2,
  kRead,
  kWrite,
  kCreate,
  kDelete,
  kAlter,
  kDescribe,
  kDescribeConfigs = 10,
  kAlterConfigs,
  kIdempotentWrite
};
enum : char { kDeny = 2, kAllow };

using Set = std::set<std::string>;

// Version 1. As a filter, it matches itself.
std::string acl(char type, std::string_view name, char pattern, char operation, char permission = kAllow,
                std::string_view principal = "User:narrow", std::string_view host = "*") {
  return concat(type, str(name), pattern, str(principal), str(host), operation, permission);
}

std::string of_user(std::string_view principal = "User:narrow") {
  return concat(kAny, i16(-1), kAny, str(principal), i16(-1), kAny, kAny);
}

// "keeper" administers acme/eu, and "narrow" has no rights yet.
class Acls : public Secured {
 protected:
  Acls() {
    add_user("narrow");
    add_user("keeper");
    grant({.user = "keeper", .space = "acme/eu", .actions = actions_of({Action::admin})});
  }

  int add(const std::string& one, std::string_view user = "keeper") {
    return code_at(call(user, kCreateAcls, 1, array({one})), 8);
  }

  Set find(const std::string& filter = of_user(), std::string_view user = "keeper") {
    const std::string response = call(user, kDescribeAcls, 1, filter);
    EXPECT_BYTES(response.substr(0, 8), hex("00000000 0000 ffff"));
    ByteReader in(std::string_view(response).substr(8));
    Set found;
    for (auto resources = in.read<std::int32_t>(); resources > 0; --resources) {
      std::string resource(in.bytes(1));
      resource += str(read_str(in));
      resource += in.bytes(1);
      for (auto entries = in.read<std::int32_t>(); entries > 0; --entries) {
        std::string one = resource + str(read_str(in));
        one += str(read_str(in));
        found.insert(one.append(in.bytes(2)));
      }
    }
    EXPECT_TRUE(in.ok() && in.empty());
    return found;
  }
};

TEST_F(Acls, ComeBackAsTheyWereMadeAndGoOneByOne) {
  Set all = {acl(kTopic, "t", kLiteral, kRead),
             acl(kTopic, "t", kLiteral, kDescribe),
             acl(kTopic, "t", kLiteral, kDescribeConfigs),
             acl(kTopic, "t", kLiteral, kWrite, kDeny),
             acl(kTopic, "t", kPrefixed, kAll),
             acl(kTopic, "*", kLiteral, kCreate),
             acl(kTopic, "__braid.my_20queue", kLiteral, kRead),
             acl(kTopic, "persistent://acme/eu/t", kLiteral, kRead),
             acl(kTopic, "persistent://acme/eu/", kPrefixed, kRead),
             acl(kGroup, "50% *", kLiteral, kAll),
             acl(kGroup, "*", kPrefixed, kRead),
             acl(kGroup, "*", kLiteral, kRead),
             acl(kTransactionalId, "tx-", kPrefixed, kWrite),
             acl(kCluster, "kafka-cluster", kLiteral, kIdempotentWrite),
             acl(kCluster, "kafka-cluster", kLiteral, kAll),
             acl(kCluster, "kafka-cluster", kLiteral, kAlter)};
  for (const std::string& one : all) EXPECT_EQ(add(one), 0) << one;
  EXPECT_EQ(add(*all.begin()), 0);
  while (!all.empty()) {
    ASSERT_EQ(find(), all);
    const std::string one = all.extract(all.begin()).value();
    EXPECT_BYTES(call("keeper", kDeleteAcls, 1, array({one})),
                 i32(0) + array({hex("0000 ffff") + array({hex("0000 ffff") + one})}));
  }
  EXPECT_EQ(find(), Set{});
}

TEST_F(Acls, AreEnforced) {
  create("t-secret");
  create("u");
  const auto peer = as("narrow");
  EXPECT_EQ(write(*peer, "t"), 29);
  add(acl(kTopic, "t", kPrefixed, kWrite));
  add(acl(kTopic, "*", kLiteral, kRead, kAllow, "User:*"));
  add(acl(kTopic, "t-secret", kLiteral, kRead, kDeny));
  add(acl(kGroup, "mine", kLiteral, kRead));
  EXPECT_EQ(concat(write(*peer, "t"), ' ', write(*peer, "t-secret"), ' ', write(*peer, "u")), "0 0 29");
  EXPECT_EQ(concat(read(*peer, "t"), ' ', read(*peer, "t-secret"), ' ', read(*peer, "u")), "0 29 0");
  EXPECT_EQ(commit(*peer, "mine", "t", 1), 0);
  EXPECT_EQ(commit(*peer, "theirs", "t", 1), 30);
  // Read and Describe, and with the first DescribeConfigs.
  EXPECT_TRUE(ask(*peer, kMetadata, 8, array({str("u")}) + hex("00 00 01")).ends_with(hex("00000508 80000000")));

  const auto create_topic = [&](std::string_view name) {
    return last_code(
        ask(*peer, kCreateTopics, 0, array({str(name) + i32(2) + i16(1) + array({}) + array({})}) + i32(0)));
  };
  add(acl(kTopic, "new", kPrefixed, kCreate));
  EXPECT_EQ(create_topic("other"), 29);
  EXPECT_EQ(create_topic("new"), 0);
  EXPECT_EQ(topic("new")->partitions, 2U);
  set_policy([](NamespacePolicy& policy) { policy.auto_create_topics = 0; });
  EXPECT_EQ(create_topic("newer"), 29);
}

TEST_F(Acls, ThatWouldMeanMoreOrLessHereAreRefused) {
  for (const std::string& one :
       {acl(kTopic, "t", kLiteral, kRead, kAllow, "User:narrow", "192.0.2.1"),
        acl(kTopic, "t", kLiteral, kRead, kAllow, "Group:staff"),
        acl(kTopic, "t", kLiteral, kRead, kDeny, "User:ANONYMOUS"), acl(kTopic, "t", kLiteral, kDelete),
        acl(kTopic, "t", kLiteral, kAlterConfigs, kDeny), acl(kTopic, "t", kLiteral, kDescribeConfigs, kDeny),
        acl(kTopic, "t*", kLiteral, kRead), acl(kTopic, "", kPrefixed, kRead), acl(kTopic, "t", kMatch, kRead),
        acl(kTopic, "t", kLiteral, kAny), acl(kTopic, "t", kLiteral, kRead, kAny),
        acl(kCluster, "kafka-cluster", kLiteral, kCreate), acl(kCluster, "x", kLiteral, kAll),
        acl(kDelegationToken, "x", kLiteral, kDescribe)}) {
    EXPECT_EQ(add(one), 42) << one;
  }
  EXPECT_EQ(find(), Set{});
}

TEST_F(Acls, AMatchFilterFindsAllThatBearOnAName) {
  const Set bearing = {acl(kTopic, "orders", kLiteral, kRead), acl(kTopic, "*", kLiteral, kRead),
                       acl(kTopic, "ord", kPrefixed, kRead)};
  for (const std::string& one : bearing) add(one);
  add(acl(kTopic, "ord", kLiteral, kRead));
  add(acl(kTopic, "orders-", kPrefixed, kRead));
  add(acl(kGroup, "orders", kLiteral, kRead));
  EXPECT_EQ(find(acl(kTopic, "orders", kMatch, kAny)), bearing);
  EXPECT_EQ(find(acl(kTopic, "ord", kAny, kAny)).size(), 2U);
  EXPECT_EQ(code_at(call("keeper", kDescribeAcls, 1, acl(0, "ord", kAny, kAny)), 4), 42);
}

TEST_F(Acls, ShowGrantsFromElsewhereWhichGoOnlyWhole) {
  grant({"narrow", "acme/eu", "topic", Match::glob, "a*", actions_of({Action::produce, Action::consume})});
  grant({"narrow", "acme/eu", "topic", Match::regex, "^b+$", actions_of({Action::consume}), true});
  grant({"narrow", "acme/eu", "subject", Match::filter, "a/#", actions_of({Action::consume})});
  const Set shown = {acl(kTopic, "a", kPrefixed, kRead), acl(kTopic, "a", kPrefixed, kWrite),
                     acl(kTopic, "regex:^b+$", kLiteral, kRead, kDeny)};
  EXPECT_EQ(find(), shown);
  EXPECT_TRUE(find(of_user(), "ops").contains(acl(kTopic, "persistent://acme/eu/a", kPrefixed, kRead)));
  EXPECT_EQ(code_at(call("keeper", kDeleteAcls, 1, array({acl(kTopic, "a", kPrefixed, kRead)})), 16), 42);
  EXPECT_EQ(find(), shown);
  call("keeper", kDeleteAcls, 1, array({of_user()}));
  EXPECT_EQ(find(), Set{});
}

TEST_F(Acls, StayWithinWhatTheUserAdministers) {
  EXPECT_EQ(add(acl(kTopic, "t", kLiteral, kRead), "acme-app"), 31);
  EXPECT_EQ(add(acl(kTopic, "persistent://rival/eu/t", kLiteral, kRead)), 31);
  EXPECT_EQ(find(of_user("User:rival-app")), Set{});
  EXPECT_EQ(code_at(call("acme-app", kDeleteAcls, 1, array({of_user("User:keeper")})), 8), 31);
  call("keeper", kDeleteAcls, 1, array({of_user("User:rival-app")}));
  EXPECT_FALSE(find(of_user("User:rival-app"), "ops").empty());
  EXPECT_EQ(code_at(call("narrow", kDescribeAcls, 1, of_user()), 4), 31);

  EXPECT_EQ(add(acl(kTopic, "persistent://acme/eu/t", kLiteral, kWrite), "ops"), 0);
  EXPECT_EQ(write(*as("narrow"), "t"), 0);
}

using OpenBroker = KafkaTest;

TEST_F(OpenBroker, SaysThatItEnforcesNoAcls) {
  EXPECT_EQ(code_at(call(kCreateAcls, 1, array({acl(kTopic, "t", kLiteral, kRead, kDeny)})), 8), 54);
  EXPECT_EQ(code_at(call(kDescribeAcls, 1, of_user()), 4), 54);
  EXPECT_EQ(code_at(call(kDeleteAcls, 1, array({of_user()})), 8), 54);
}

}  // namespace
}  // namespace braid::kafka::test
