#include <algorithm>

#include "amqp/forwarding/tests/support.h"
#include "braid/monitor.h"
#include "braid/operations.h"
#include "braid/rabbitmq_access.h"
#include "braid/tenancy.h"
#include "braid/text.h"
#include "braid/users.h"

namespace braid::amqp::wire {
namespace {

using namespace std::chrono_literals;

constexpr Actions kUse = actions_of({Action::produce, Action::consume, Action::create});
constexpr auto kRefuse = static_cast<std::int64_t>(BacklogAction::refuse);
constexpr const char* kRefused = "20.40 403";

Grant on_topics(std::string glob, Actions actions = kUse) {
  return {.kind = "topic", .match = Match::glob, .pattern = std::move(glob), .actions = actions};
}

Bytes start_ok(std::string_view mechanism, const Bytes& response) {
  return from_hex("414d5150 00000901") + method(10, 11, lstr("") + str(mechanism) + lstr(response) + str("en_US"), 0);
}

Bytes update_secret(const std::string& secret) { return method(10, 70, lstr(secret) + str("renewed"), 0); }

class AmqpSecured : public ::testing::Test {
 protected:
  void SetUp() override { add_user("app", {{.actions = kUse}}); }

  // The code of the connection.close that answers, or 0.
  int refusal_of(const Bytes& opening) {
    const auto peer = broker_.connect("amqp");
    peer->send(opening);
    const Bytes received = peer->take_received();
    const std::size_t at = received.find(from_hex("000a 0032"));
    return at == Bytes::npos ? 0 : ByteReader(std::string_view(received).substr(at + 4)).read<std::uint16_t>();
  }

  void change(Result<GrantChange> change) {
    ASSERT_TRUE(as_operator(
        [&](Client& client, auto done) { client.users().change_all({.grants = *change}, std::move(done)); }));
    broker_.advance(1s);
  }

  void publish_by_subject(std::string_view subject) {
    const auto client = broker_.client();
    client->publisher({})->publish_by_subject({.value = subject, .subject = subject}, std::nullopt);
    broker_.run();
  }

  // The password is "secret".
  void add_user(const std::string& name, std::vector<Grant> grants) {
    for (Grant& grant : grants) {
      grant.user = name;
      grant.space = kDefaultNamespace;
    }
    ASSERT_TRUE(as_operator([&](Client& client, auto done) {
      client.users().change_all({{{.name = name, .password = "secret"}}, {.add = grants}}, std::move(done));
    }));
  }

  void delete_user(const std::string& name) {
    ASSERT_TRUE(as_operator([&](Client& client, auto done) { client.users().delete_user(name, std::move(done)); }));
    broker_.advance(1s);
  }

  std::string token_of(const std::string& user, Duration life) {
    return as_operator<IssuedToken>(
               [&](Client& client, auto done) { client.users().issue_token(user, life, std::move(done)); })
        ->token;
  }

  void set_policy(const NamespacePolicy& wanted) {
    ASSERT_TRUE(as_operator([&](Client& client, auto done) {
      client.tenancy().edit_namespace_policy(
          std::string(kDefaultNamespace), [wanted](NamespacePolicy& policy) { policy = wanted; }, std::move(done));
    }));
  }

  // Of the first record of a topic, as lines of "NAME=VALUE".
  std::vector<std::string> view_of(const std::string& name) {
    const auto client = broker_.client();
    const TopicPtr topic = *client->find_topic(TopicName{std::string(kDefaultNamespace), name});
    const RecordView view = client->operations().views_of(topic, 0, broker_.entries(name).at(0), 0)->at(0);
    std::vector<std::string> lines{concat("payload=", view.payload.value_or(view.withheld))};
    for (const auto& [field, value] : view.fields) lines.push_back(concat(field, '=', value));
    for (const auto& [header, value] : view.headers) lines.push_back(concat("header ", header, '=', value));
    return lines;
  }

  double dropped(const std::string& reason) {
    const auto all =
        as_operator<std::vector<Metric>>([](Client& client, auto done) { client.monitor().metrics(std::move(done)); });
    const auto found = std::ranges::find_if(*all, [&](const Metric& metric) {
      return metric.name == "braid_messages_dropped_total" && metric.labels == Labels{{"reason", reason}};
    });
    return found == all->end() ? 0 : found->value;
  }

  template <typename T = void, typename Call>
  Result<T> as_operator(Call call) {
    const auto client = broker_.client();
    return broker_.wait<T>([&](Done<T> done) { call(*client, std::move(done)); });
  }

  TestBroker broker_{amqp_options({{"auth.superuser", "root"}, {"auth.superuser_password", "secret"}})};
  WireClient root_{broker_, {.user = "root"}};
};

TEST_F(AmqpSecured, EachMechanismChecksTheCredentials) {
  EXPECT_EQ(refusal_of(handshake({.user = "app"})), 0);
  EXPECT_EQ(refusal_of(handshake({.user = "", .password = token_of("app", 1h)})), 0);
  EXPECT_EQ(refusal_of(handshake({.user = "app", .password = "wrong"})), 403);
  EXPECT_EQ(refusal_of(handshake({.user = "guest", .password = "guest"})), 403);
  EXPECT_EQ(refusal_of(start_ok("AMQPLAIN", text_field("LOGIN", "app") + text_field("PASSWORD", "secret"))), 0);
  EXPECT_EQ(refusal_of(start_ok("AMQPLAIN", text_field("LOGIN", "root") + text_field("PASSWORD", "wrong"))), 403);
  EXPECT_EQ(refusal_of(start_ok("EXTERNAL", "root")), 403);
}

TEST_F(AmqpSecured, AVhostNeedsAGrantWhetherOrNotItExists) {
  ASSERT_TRUE(as_operator([](Client& client, auto done) { client.create_namespace("other/prod", std::move(done)); }));
  for (const char* vhost : {"other/prod", "other/none"}) {
    const auto peer = broker_.connect("amqp");
    peer->send(handshake({.user = "app", .vhost = vhost}));
    EXPECT_TRUE(holds(peer->take_received(), "NOT_ALLOWED - access to vhost")) << vhost;
  }
}

TEST_F(AmqpSecured, ATokenEndsItsConnectionUnlessItIsRenewed) {
  WireClient renewing(broker_, {.user = "", .password = token_of("app", 1min)});
  WireClient lapsing(broker_, {.user = "", .password = token_of("app", 1min)});
  EXPECT_EQ(renewing.outcome(update_secret(token_of("app", 1h))), "10.71");
  broker_.advance(61s);
  EXPECT_EQ(lapsing.outcome({}), "10.50 320");
  EXPECT_EQ(renewing.outcome(declare_queue("q") + publish("", "q", "m", from_hex("0010") + str("app"))), "50.11");
  EXPECT_EQ(renewing.outcome(update_secret(token_of("root", 1h))), "10.50 530");
}

TEST_F(AmqpSecured, LosingARightEndsTheChannelAndLosingTheUserTheConnection) {
  WireClient client(broker_, {.user = "app"});
  client.run({declare_queue("q"), consume("q", "c")});
  change(rabbitmq::set_permission({"app", "public/default", ".*", ".*", ""}));
  EXPECT_EQ(client.outcome({}), kRefused);
  delete_user("app");
  EXPECT_EQ(client.outcome({}), "10.50 320");
}

TEST_F(AmqpSecured, NoMethodReachesAnotherUsersQueue) {
  add_user("narrow",
           {on_topics("mine*"), {.kind = "subject", .match = Match::filter, .pattern = "mine/#", .actions = kUse}});
  root_.run({declare_queue("theirs"), declare_exchange("both", "fanout"), bind_queue("theirs", "both", ""),
             publish("", "theirs", "kept")});
  WireClient client(broker_, {.user = "narrow"});
  client.run({declare_queue("mine")});
  root_.run({bind_queue("mine", "both", "")});
  for (const Bytes& request :
       {declare_queue("theirs", kPassive), declare_queue("absent", kPassive), declare_queue("new"), get("theirs"),
        consume("theirs", "c"), delete_queue("theirs"), method(50, 30, be(0, 2) + str("theirs") + be(0, 1)),
        publish("", "theirs", "m"), publish("", "absent", "m"),
        publish("", "mine", "m", with_headers(str("CC") + "A" + lstr("S" + lstr("theirs")))), publish("both", "", "m"),
        publish("amq.topic", "theirs", "m"), bind_queue("theirs", "amq.fanout", ""), unbind_queue("theirs", "both", ""),
        declare_queue("mine2", kDurable, dead_letters_to("theirs"))}) {
    EXPECT_EQ(client.outcome(request), kRefused) << request;
  }
  EXPECT_EQ(root_.drain("theirs"), Texts{"kept"});
  EXPECT_EQ(root_.drain("mine"), Texts{});
  EXPECT_EQ(broker_.client()->list_topics("public/default").size(), 2U);
}

TEST_F(AmqpSecured, ADeadLetterGoesOnlyWhereItsQueuesDeclarerMayPublish) {
  add_user("narrow", {on_topics("mine*"), {.kind = "exchange", .pattern = "dlx", .actions = kUse}});
  root_.run({declare_queue("theirs"), declare_exchange("dlx", "fanout"), bind_queue("theirs", "dlx", "")});
  WireClient(broker_, {.user = "narrow"})
      .run({declare_queue("mine", kDurable, text_field("x-dead-letter-exchange", "dlx"))});
  root_.run({publish("", "mine", "m"), get("mine", false), nack(1, false, false)});
  EXPECT_EQ(root_.drain("theirs"), Texts{});
  EXPECT_EQ(dropped("denied"), 1);
}

TEST_F(AmqpSecured, DeclaringAgainTakesOverTheDeadLettersOfAUserWhoHasGone) {
  add_user("old", {{.actions = kUse}});
  WireClient(broker_, {.user = "old"})
      .run({declare_queue("dead"), declare_queue("q", kDurable, dead_letters_to("dead"))});
  delete_user("old");
  root_.run({publish("", "q", "m"), get("q", false), nack(1, false, false)});
  EXPECT_EQ(root_.counts("dead"), "0/0");
  WireClient(broker_, {.user = "app"}).run({declare_queue("q", kDurable, dead_letters_to("dead"))});
  broker_.advance(10s);
  EXPECT_EQ(root_.drain("dead"), Texts{"m"});
}

TEST_F(AmqpSecured, ABindingOfAmqTopicGetsOnlyItsMakersSubjects) {
  add_user(
      "narrow",
      {on_topics("mine"),
       {.kind = "exchange", .pattern = "amq.topic", .actions = kUse},
       {.kind = "subject", .match = Match::filter, .pattern = "s/open/#", .actions = actions_of({Action::consume})}});
  WireClient client(broker_, {.user = "narrow"});
  client.run({declare_queue("mine"), bind_queue("mine", "amq.topic", "s.#")});
  root_.run({publish("amq.topic", "s.open.a", "s/open/a"), publish("amq.topic", "s.shut.a", "s/shut/a")});
  publish_by_subject("s/open/b");
  publish_by_subject("s/shut/b");
  EXPECT_EQ(client.drain("mine"), (Texts{"s/open/a", "s/open/b"}));
  // Another user's binding is not held back by the narrower one.
  root_.run({bind_queue("mine", "amq.topic", "s.shut.*")});
  publish_by_subject("s/shut/c");
  EXPECT_EQ(client.drain("mine"), Texts{"s/shut/c"});
}

TEST_F(AmqpSecured, RabbitMqsThreeRightsWorkEachByItself) {
  for (const char* user : {"maker", "writer", "reader"}) add_user(user, {});
  change(rabbitmq::set_permission({"maker", "public/default", "^job", "", ""}));
  change(rabbitmq::set_permission({"writer", "public/default", "", "^job|^amq.default$", ""}));
  change(rabbitmq::set_permission({"reader", "public/default", "", "", "^job"}));
  WireClient maker(broker_, {.user = "maker"});
  WireClient writer(broker_, {.user = "writer"});
  WireClient reader(broker_, {.user = "reader"});
  EXPECT_EQ(writer.outcome(declare_queue("jobs")), kRefused);
  maker.run({declare_queue("jobs")});
  EXPECT_EQ(maker.outcome(publish("", "jobs", "no")), kRefused);
  writer.run({publish("", "jobs", "m")});
  EXPECT_EQ(writer.outcome(get("jobs")), kRefused);
  EXPECT_EQ(reader.drain("jobs"), Texts{"m"});
  EXPECT_EQ(reader.outcome(delete_queue("jobs")), kRefused);
  EXPECT_EQ(maker.outcome(delete_queue("jobs")), "50.41");
  EXPECT_TRUE(broker_.client()->list_topics("public/default").empty());
}

TEST_F(AmqpSecured, TopicPermissionsRestrictRoutingKeys) {
  change(rabbitmq::set_permission({"app", "public/default", ".*", ".*", ".*"}));
  change(rabbitmq::set_topic_permission({"app", "public/default", "events", "^{username}", "^news"}));
  WireClient client(broker_, {.user = "app"});
  client.run({declare_exchange("events", "topic"), declare_queue("q"), bind_queue("q", "events", "news.*"),
              publish("events", "app.1", "m")});
  EXPECT_EQ(client.outcome(bind_queue("q", "events", "#")), kRefused);
  EXPECT_EQ(client.outcome(publish("events", "news.1", "m")), kRefused);
  EXPECT_EQ(
      client.outcome(publish("events", "app.1", "m", with_headers(str("BCC") + "A" + lstr("S" + lstr("news.1"))))),
      kRefused);
  EXPECT_EQ(client.counts("q"), "0/0");
}

TEST_F(AmqpSecured, TheBrokersOwnTopicsNeedNoRightToCreateOrRead) {
  root_.run(
      {declare_delayed("later"), declare_queue("q"), bind_queue("q", "later", "k"), bind_queue("q", "amq.topic", "k")});
  set_policy({.auto_create_topics = 0});
  add_user("writer", {{.actions = actions_of({Action::produce})}});
  WireClient(broker_, {.user = "writer"})
      .run({publish("amq.topic", "k", "now"),
            publish("later", "k", "later", with_headers(number_field("x-delay", 1000)))});
  broker_.advance(2s);
  EXPECT_EQ(root_.drain("q"), (Texts{"now", "later"}));
}

TEST_F(AmqpSecured, WithoutAutoCreationOnlyAnAdministratorMakesASharedQueue) {
  set_policy({.auto_create_topics = 0});
  WireClient client(broker_, {.user = "app"});
  EXPECT_EQ(client.outcome(declare_queue("q")), kRefused);
  root_.run({declare_queue("q")});
  client.run({declare_queue("q"), declare_queue("own", kExclusive), close_connection()});
  EXPECT_TRUE(broker_.client()->list_private_topics("public/default", "amqp").empty());
}

TEST_F(AmqpSecured, LimitsOnConnectionsAndTopicsAreRefusedAsInRabbitMq) {
  set_policy({.max_connections = 1, .max_topics = 1});
  EXPECT_EQ(refusal_of(handshake({.user = "app"})), 530);
  root_.run({declare_queue("q")});
  EXPECT_EQ(root_.outcome(declare_queue("more")), "20.40 406");
}

TEST_F(AmqpSecured, AFullBacklogNacksOrClosesTheChannel) {
  set_policy({.backlog_bytes = 1000, .backlog_bytes_action = kRefuse});
  root_.run({declare_queue("q"), publish("", "q", Bytes(2000, 'x'))});
  EXPECT_EQ(root_.outcome(publish("", "q", "m")), "20.40 406");
  EXPECT_EQ(root_.outcome(confirm_select() + publish("", "q", "m")), "85.11 60.120");
  EXPECT_EQ(root_.drain("q").size(), 1U);
  broker_.advance(1s);
  EXPECT_EQ(root_.outcome(publish("", "q", "m")), "60.80");
}

TEST_F(AmqpSecured, ARateSlowsABurstAndLosesNoneOfIt) {
  root_.run({declare_queue("q")});
  set_policy({.publish_records_per_second = 2});
  WireClient client(broker_, {.user = "app"});
  Bytes burst;
  for (int i = 0; i < 400; ++i) burst += publish("", "q", "m");
  client.run({burst});
  broker_.advance(50s);
  EXPECT_NEAR(std::stoi(root_.counts("q")), 100, 10);
  broker_.advance(160s);
  EXPECT_EQ(root_.counts("q"), "400/0");
  EXPECT_EQ(client.outcome({}), "");
}

TEST_F(AmqpSecured, WhatNobodyIsToldOfCountsAsDropped) {
  root_.run(
      {publish("", "nowhere", "m"), publish("", "nowhere", "returned", Bytes(2, 0), true),
       declare_queue("full", kDurable, number_field("x-max-length", 0) + text_field("x-overflow", "reject-publish")),
       publish("", "full", "m"), publish("", "full", "m")});
  EXPECT_EQ(dropped("unroutable"), 1);
  EXPECT_EQ(dropped("overflowed"), 2 - std::stoi(root_.counts("full")));
  root_.run({declare_queue("q", kDurable, dead_letters_to("nowhere")), publish("", "q", "m"), get("q", false),
             nack(1, false, false)});
  EXPECT_EQ(dropped("unroutable"), 2);
}

TEST_F(AmqpSecured, AnOperatorSeesARecordAsAConsumerDoes) {
  root_.run({declare_queue("q"), bind_queue("q", "amq.direct", "k"),
             publish("amq.direct", "k", "m",
                     from_hex("a008") + str("text/plain") + lstr(number_field("n", 7)) + str("shop"))});
  EXPECT_EQ(view_of("q"), (Texts{"payload=m", "exchange=amq.direct", "routing key=k", "content type=text/plain",
                                 "app id=shop", "header n=7"}));
  broker_.publish("t", {{.timestamp = 5000, .value = "v"}});
  EXPECT_EQ(view_of("t"), (Texts{"payload=v", "exchange=", "routing key=t", "delivery mode=2", "timestamp=5",
                                 "header braid-partition=0", "header braid-offset=0"}));
}

}  // namespace
}  // namespace braid::amqp::wire
