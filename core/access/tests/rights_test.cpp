#include <algorithm>

#include "access/rule.h"
#include "access/tests/fixture.h"
#include "braid/formats.h"
#include "braid/rabbitmq_access.h"
#include "braid/subject.h"
#include "braid/tenancy.h"

namespace braid::access::test {
namespace {

using enum Action;

class Rights : public SecuredBroker {
 protected:
  void allow(std::string kind, Match match, std::string pattern, Actions actions, bool denies = false) {
    grant({"app", "acme/prod", std::move(kind), match, std::move(pattern), actions, denies});
  }

  bool may(Action action, std::string_view kind, std::string_view name = {}, std::string_view space = "acme/prod") {
    return static_cast<bool>(core().connect(who, nullptr)->authorize(action, {kind, space, name}));
  }

  Identity who{"app", "acme/prod", "c1"};
};

TEST_F(Rights, NothingIsAllowedWithoutAGrantInThatNamespace) {
  grant({.user = "app", .space = "acme/production", .actions = kRead | kWrite | kManage});
  grant({.user = "app", .space = "ac/*", .actions = kRead | kWrite | kManage});
  grant({.user = "rival", .space = "acme/prod", .actions = kRead | kWrite | kManage});
  for (const char* user : {"app", "", "nobody", "anonymous"}) {
    who.user = user;
    for (const char* kind : {"namespace", "topic", "queue", "subject", "filter", "group", "exchange", "schema",
                             "session", "subscriber", "transactor", "personal", "broker", "a-plugins-own"}) {
      for (const auto& [action, name] : kActionNames) EXPECT_FALSE(may(action, kind, "x")) << user << name << kind;
    }
  }
}

TEST_F(Rights, EachWayOfMatching) {
  allow("topic", Match::exact, "a*", kRead);
  allow("topic", Match::prefix, "logs.", kRead);
  allow("topic", Match::glob, "%u.*.out", kRead);
  allow("topic", Match::regex, "[0-9]{3}$", kRead);
  broker.cut_power();
  for (const char* name : {"a*", "logs.", "logs.eu", "app.x.out", "app..out", "code404"}) {
    EXPECT_TRUE(may(consume, "topic", name)) << name;
    EXPECT_TRUE(may(describe, "topic", name)) << name;
    EXPECT_FALSE(may(produce, "topic", name)) << name;
  }
  for (const char* name : {"ab", "logs", "my.logs.eu", "app.out", "rival.x.out", "xapp.x.out", "404s"}) {
    EXPECT_FALSE(may(describe, "topic", name)) << name;
  }
}

TEST_F(Rights, ADenialGoesFirstAndOnlyForItsActions) {
  grant({.user = "app", .space = "acme/*", .actions = kRead | kWrite});
  grant({"*", "*", "topic", Match::prefix, "secret", kRead, true});
  EXPECT_TRUE(may(consume, "topic", "orders"));
  EXPECT_TRUE(may(produce, "topic", "secrets"));
  EXPECT_FALSE(may(consume, "topic", "secrets"));
  EXPECT_FALSE(may(consume, "subject", "secrets/a"));
  EXPECT_FALSE(may(create, "topic", "orders"));
}

TEST_F(Rights, AFilterGrantNeverOpensTheTopicAndAClientIdCannotWidenIt) {
  allow("subject", Match::filter, "devices/%c/#", kRead | kWrite);
  EXPECT_TRUE(may(consume, "subject", "devices/c1/state"));
  EXPECT_TRUE(may(consume, "filter", "#"));
  EXPECT_TRUE(may(create, "topic", "devices"));
  EXPECT_FALSE(may(create, "topic", "orders"));
  EXPECT_FALSE(may(consume, "subject", "devices/c2/state"));
  EXPECT_FALSE(may(consume, "filter", "devices/c2/#"));
  EXPECT_FALSE(may(consume, "topic", "devices"));
  for (const char* client_id : {"+", "#", "", "c2/state"}) {
    who.client_id = client_id;
    EXPECT_FALSE(may(consume, "subject", "devices/c2/state")) << client_id;
  }
}

TEST_F(Rights, EachRecordOfABatchNeedsItsSubject) {
  grant({"app", "public/default", "subject", Match::filter, "devices/app/#", kWrite});
  broker.publish("devices", {{.value = "first"}});
  const auto client = as(Identity{"app", "public/default"});
  const TopicPtr topic = *client->find_topic(TopicName{"public/default", "devices"});
  const auto append = [&](std::initializer_list<std::string_view> subjects) {
    BatchBuilder batch;
    for (const std::string_view subject : subjects) batch.add({.value = subject, .subject = subject});
    const auto producer = std::move(*client->producer(topic, 0));
    return broker.wait<Appended>([&](auto done) { producer->append(batch.finish(), {}, std::move(done)); });
  };
  EXPECT_TRUE(append({"devices/app/1", "devices/rival/1"}).is(Errc::denied));
  EXPECT_TRUE(append({"devices/app/2"}));
  grant({.user = "app", .space = "public/default", .actions = kWrite});
  EXPECT_TRUE(append({"devices/rival/3"}));
  grant({"app", "public/default", "subject", Match::filter, "devices/rival/#", kWrite, true});
  EXPECT_TRUE(append({"devices/rival/4"}).is(Errc::denied));
  EXPECT_EQ(broker.values("devices"), (std::vector<std::string>{"first", "devices/app/2", "devices/rival/3"}));
}

TEST_F(Rights, GroupsAreOpenToAReaderUntilAGrantNamesSome) {
  allow("topic", Match::exact, "orders", kWrite);
  EXPECT_FALSE(may(consume, "group", "billing"));
  allow("topic", Match::exact, "orders", kRead);
  EXPECT_TRUE(may(consume, "group", "billing"));
  EXPECT_TRUE(may(describe, "schema", "orders-value"));
  EXPECT_FALSE(may(describe, "schema", "payroll-value"));
  allow("group", Match::prefix, "app-", kRead);
  EXPECT_FALSE(may(consume, "group", "billing"));
  EXPECT_TRUE(may(consume, "group", "app-1"));
}

TEST_F(Rights, ATopicGrantOpensNoNeighboursExchangeOrPersonalTopic) {
  allow("topic", Match::prefix, "mine", kRead | kWrite | kManage);
  for (const Action action : {consume, produce, admin}) {
    EXPECT_TRUE(may(action, "exchange", "mine.events"));
    EXPECT_FALSE(may(action, "exchange", "payments"));
  }
  EXPECT_TRUE(may(produce, "exchange", ""));
  EXPECT_FALSE(may(admin, "policy", "any"));
  EXPECT_FALSE(may(admin, "namespace"));
  EXPECT_TRUE(may(produce, "personal", "amq.delayed.app"));
  EXPECT_FALSE(may(consume, "personal", "amq.delayed.my.app"));
  EXPECT_FALSE(may(consume, "personal", "replies.app"));
}

TEST_F(Rights, AMonitorSeesAllAndReadsNothing) {
  grant({.user = "app", .space = "*", .kind = "broker", .actions = actions_of({describe})});
  EXPECT_TRUE(may(describe, "broker", {}, {}));
  EXPECT_TRUE(may(describe, "topic", "orders"));
  EXPECT_FALSE(may(consume, "topic", "orders"));
  EXPECT_FALSE(may(admin, "broker", {}, {}));
}

TEST_F(Rights, ATenantsAdministratorGrantsOnlyWithinIt) {
  const auto ops = as("ops");
  must(
      broker.wait([&](auto done) { ops->tenancy().create_tenant("acme", {.admin_roles = {"app"}}, std::move(done)); }));
  const auto give = [this](std::string space, std::string kind = {}) {
    return try_change(
        {.add = {{.user = "rival", .space = std::move(space), .kind = std::move(kind), .actions = kManage}}}, "app");
  };
  EXPECT_TRUE(give("acme/prod"));
  EXPECT_TRUE(give("acme/*"));
  for (const Status& refused : {give("globex/prod"), give("*"), give("*", "broker")})
    EXPECT_TRUE(refused.is(Errc::denied));

  grant({.user = "rival", .space = "globex/prod", .actions = kRead});
  EXPECT_EQ(as("app")->users().list_grants().size(), 2U);
  must(try_change({.remove = [](const Grant&) { return true; }}, "app"));
  ASSERT_EQ(ops->users().list_grants().size(), 1U);
  EXPECT_EQ(ops->users().list_grants().front().space, "globex/prod");
}

TEST_F(Rights, GrantsGoWithTheirUserAndWithTheirNamespace) {
  const auto ops = as("ops");
  must(broker.wait([&](auto done) { ops->create_namespace("acme/prod", std::move(done)); }));
  for (const char* space : {"acme/prod", "acme/production", "acme/*"})
    grant({.user = "app", .space = space, .actions = kRead});
  must(broker.wait([&](auto done) { ops->tenancy().delete_namespace("acme/prod", {}, std::move(done)); }));
  EXPECT_EQ(ops->users().grants_of("app").size(), 2U);
  must(remove("app"));
  must(change({{.name = "app"}}));
  EXPECT_TRUE(ops->users().list_grants().empty());
}

TEST_F(Rights, ADeletedUsersNamesakeAdministersNoTenant) {
  const auto ops = as("ops");
  for (const char* name : {"acme", "globex"}) {
    must(broker.wait([&](auto done) { ops->tenancy().create_tenant(name, {{"app", "rival"}}, std::move(done)); }));
  }
  EXPECT_TRUE(remove("app", "rival").is(Errc::denied));
  EXPECT_TRUE(may(admin, "namespace"));
  must(remove("app"));
  must(change({{.name = "app"}}));
  EXPECT_FALSE(may(describe, "namespace"));
  EXPECT_EQ(ops->tenancy().find_tenant("globex")->admin_roles, std::vector<std::string>{"rival"});
}

TEST_F(Rights, OnlyASuperuserTakesATenantPastAThousandRegularExpressions) {
  grant({.user = "app", .space = "acme/prod", .actions = kManage});
  const auto regex = [](std::string text) { return Grant{"rival", "acme/prod", "topic", Match::regex, text, kRead}; };
  GrantChange many;
  while (many.add.size() < 1000) many.add.push_back(regex(concat('r', many.add.size())));
  must(try_change(many, "app"));
  EXPECT_TRUE(try_change({.add = {regex("more")}}, "app").is(Errc::limit_reached));
  EXPECT_TRUE(
      try_change({.remove = [](const Grant& old) { return old.pattern == "r0"; }, .add = {regex("more")}}, "app"));
  grant(regex("beyond"));
  EXPECT_TRUE(try_change({.add = {regex(".*"), {"rival", "acme/prod", "topic", Match::glob, "g*", kRead}}}, "app"));
}

TEST_F(Rights, RabbitMqsPatternsKeepTheirMeaningAndComeBackAsTheyWere) {
  grant({.user = "app", .space = "acme/prod", .actions = kRead | kWrite});
  must(try_change(
      *rabbitmq::set_permission({"app", "acme/prod", R"(^(?!amq\.|(x[)])).*)", R"(^(shop|amq\.default)$)", ""})));
  EXPECT_TRUE(may(admin, "exchange", "events"));
  EXPECT_FALSE(may(admin, "exchange", "amq.direct"));
  EXPECT_FALSE(may(create, "queue", "x)"));
  EXPECT_TRUE(may(produce, "exchange", ""));
  EXPECT_TRUE(may(produce, "topic", "shop"));
  EXPECT_FALSE(may(produce, "exchange", "amq.topic"));
  EXPECT_FALSE(may(consume, "topic", "shop"));
  const auto shown = rabbitmq::permissions_in(as("ops")->users().list_grants());
  ASSERT_EQ(shown.size(), 1U);
  EXPECT_EQ(concat(shown[0].configure, ' ', shown[0].write, ' ', shown[0].read),
            R"(^(?!amq\.|(x[)])).* ^(shop|amq\.default)$ )");
  must(try_change(rabbitmq::clear_permission("app", "acme/prod")));
  EXPECT_FALSE(may(describe, "namespace"));
  EXPECT_TRUE(rabbitmq::set_permission({"app", "acme/prod", "a)(b"}).is(Errc::invalid_argument));
  EXPECT_TRUE(rabbitmq::set_permission({"*", "acme/prod", ".*"}).is(Errc::invalid_argument));
}

TEST_F(Rights, ATopicPermissionNarrowsRoutingKeysAndSubjects) {
  must(try_change(*rabbitmq::set_topic_permission({"app", "acme/prod", "amq.topic", R"(^{username}\.)", ""})));
  EXPECT_FALSE(may(describe, "namespace"));
  grant({.user = "app", .space = "acme/prod", .actions = kRead | kWrite});
  EXPECT_TRUE(may(produce, "routing-key:amq.topic", "app.x"));
  EXPECT_FALSE(may(produce, "routing-key:amq.topic", "rival.x"));
  EXPECT_FALSE(may(consume, "routing-key:amq.topic", "app.x"));
  EXPECT_TRUE(may(produce, "routing-key:events", "rival.x"));
  EXPECT_TRUE(may(produce, "subject", "app/x"));
  EXPECT_FALSE(may(produce, "subject", "rival/x"));
}

TEST(Filters, OverlapAndCoverAgreeWithMatchingEverySubject) {
  const auto all = [](std::initializer_list<const char*> levels, int depth) {
    std::vector<std::string> names(levels.begin(), levels.end());
    for (std::size_t at = 0; std::ranges::count(names[at], '/') + 1 < depth; ++at) {
      for (const char* level : levels) names.push_back(concat(names[at], '/', level));
    }
    return names;
  };
  std::vector<std::string> filters = all({"a", "$b", "+", "#"}, 2);
  std::erase_if(filters, std::not_fn(is_filter));
  const std::vector<std::string> subjects = all({"a", "$b", "c"}, 3);
  for (const std::string& a : filters) {
    for (const std::string& b : filters) {
      const auto in_both = [&](const std::string& s) { return filter_matches(a, s) && filter_matches(b, s); };
      const auto only_in_b = [&](const std::string& s) { return !filter_matches(a, s) && filter_matches(b, s); };
      EXPECT_EQ(filters_overlap(a, b), std::ranges::any_of(subjects, in_both)) << a << ' ' << b;
      EXPECT_FALSE(filter_covers(a, b) && std::ranges::any_of(subjects, only_in_b)) << a << ' ' << b;
    }
    EXPECT_TRUE(filter_covers(a, a));
  }
}

}  // namespace
}  // namespace braid::access::test
