#include <algorithm>
#include <optional>

#include "amqp/queue_settings.h"
#include "amqp/tests/wire_client.h"
#include "amqp/vhost.h"
#include "braid/text.h"

namespace braid::amqp::wire {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kDeclared = "50.11";
constexpr std::string_view kInvalid = "20.40 406";
constexpr std::string_view kMissing = "20.40 404";

Bytes number(std::string_view name, std::int64_t value) { return str(name) + "l" + be(value, 8); }
Bytes typed(std::string_view type) { return text_field("x-queue-type", type); }
Bytes with_priority(int priority) { return from_hex("0800") + be(priority, 1); }
Bytes purge(std::string_view queue) { return method(50, 30, be(0, 2) + str(queue) + be(0, 1)); }

class AmqpQueue : public AmqpTest {
 protected:
  Result<TopicPtr> find_topic(const std::string& name) {
    return broker_.client()->find_topic(TopicName{"public/default", name, {}});
  }

  // Unlike a passive declare, this does not renew the queue.
  bool exists(std::string_view queue) { return WireClient(broker_).outcome(purge(queue)) != kMissing; }

  void fill(std::string_view queue, const Texts& bodies) {
    for (const std::string& body : bodies) client_.run({publish("", queue, body)});
  }

  WireClient client_{broker_};
};

TEST_F(AmqpQueue, ArgumentsMustHaveTheirTypeAndRange) {
  const Bytes exchange = text_field("x-dead-letter-exchange", "");
  for (const Bytes& arguments : {number("x-expires", 0),
                                 number("x-expires", 315'360'000'001),
                                 number("x-message-ttl", -1),
                                 text_field("x-message-ttl", "1"),
                                 str("x-message-ttl") + "d" + be(0, 8),
                                 number("x-dead-letter-exchange", 1),
                                 text_field("x-dead-letter-routing-key", "k"),
                                 exchange + text_field("x-dead-letter-routing-key", std::string(256, 'k')),
                                 number("x-max-length", -1),
                                 number("x-max-length-bytes", -1),
                                 text_field("x-overflow", "drop-tail"),
                                 number("x-max-priority", 256),
                                 number("x-single-active-consumer", 1),
                                 text_field("x-queue-mode", "eager"),
                                 number("x-queue-version", 3),
                                 text_field("x-queue-leader-locator", "here"),
                                 typed("other"),
                                 number("x-queue-type", 1),
                                 typed("quorum") + text_field("x-dead-letter-strategy", "twice"),
                                 typed("quorum") + number("x-quorum-initial-group-size", 0),
                                 typed("stream") + text_field("x-max-age", "7d"),
                                 typed("stream") + number("x-max-age", 7),
                                 typed("stream") + number("x-stream-max-segment-size-bytes", 3'000'000'001),
                                 typed("stream") + number("x-stream-filter-size-bytes", 15),
                                 text_field("large", std::string(16 << 10, 'x'))}) {
    EXPECT_EQ(client_.outcome(declare_queue("q", kDurable, arguments)), kInvalid) << arguments;
  }
  EXPECT_FALSE(find_topic("q"));
  client_.run({declare_queue("q", kDurable,
                             number("x-expires", 315'360'000'000) + number("x-message-ttl", 0) + exchange +
                                 number("x-max-priority", 255) + number("x-max-length", 0) + number("x-other", -1) +
                                 text_field("x-queue-mode", "lazy") + text_field("x-consumer-timeout", "soon"))});
}

TEST_F(AmqpQueue, EachTypeTakesItsOwnArgumentsAndFlags) {
  const std::vector<std::pair<Bytes, Texts>> cases{
      {number("x-message-ttl", 1), {"classic", "quorum"}},
      {number("x-max-length", 1), {"classic", "quorum"}},
      {text_field("x-overflow", "reject-publish-dlx"), {"classic", "quorum"}},
      {number("x-max-length-bytes", 1), {"classic", "quorum", "stream"}},
      {number("x-max-priority", 1), {"classic"}},
      {number("x-delivery-limit", -1), {"quorum"}},
      {text_field("x-max-age", "1h"), {"stream"}},
  };
  for (const auto& [argument, types] : cases) {
    for (const char* type : {"classic", "quorum", "stream"}) {
      EXPECT_EQ(client_.outcome(declare_queue("q", kDurable, typed(type) + argument)),
                std::ranges::count(types, type) != 0 ? kDeclared : kInvalid)
          << type << argument;
      client_.run({delete_queue("q")});
    }
  }
  for (const char* type : {"quorum", "stream"}) {
    for (const int bits : {0, kDurable | kExclusive, kDurable | kAutoDelete}) {
      EXPECT_EQ(client_.outcome(declare_queue("q", bits, typed(type))), kInvalid);
    }
    EXPECT_EQ(client_.outcome(declare_queue("", kDurable, typed(type))), kInvalid);
  }
}

TEST_F(AmqpQueue, RedeclaringComparesTheArgumentsOfTheType) {
  const Bytes ttl = number("x-message-ttl", 100);
  const Bytes mode = text_field("x-overflow", "drop-head");
  client_.run({declare_queue("q", kDurable, ttl + mode), declare_queue("r", kDurable, typed("quorum"))});
  broker_.restart();
  WireClient client(broker_);
  for (const Bytes& same : {mode + ttl, str("x-message-ttl") + "b\x64" + mode, ttl + mode + typed("classic"),
                            ttl + mode + number("x-other", 1), ttl + mode + number("x-delivery-limit", 1)}) {
    EXPECT_EQ(client.outcome(declare_queue("q", kDurable, same)), kDeclared) << same;
  }
  for (const Bytes& other : {Bytes(), ttl, number("x-message-ttl", 101) + mode,
                             text_field("x-message-ttl", "100") + mode, ttl + mode + number("x-max-length", 1)}) {
    EXPECT_EQ(client.outcome(declare_queue("q", kDurable, other)), kInvalid) << other;
  }
  EXPECT_EQ(client.outcome(declare_queue("r")), kInvalid);
  EXPECT_EQ(client.outcome(declare_queue("r", kDurable, typed("quorum") + number("x-delivery-limit", 20))), kInvalid);
  EXPECT_EQ(client.outcome(declare_queue("q", kPassive, number("x-message-ttl", -1))), kDeclared);
}

TEST(AmqpSettings, AnAgeIsANumberAndAUnit) {
  EXPECT_EQ(parse_age("90s"), 90s);
  EXPECT_EQ(parse_age("2m"), 2min);
  EXPECT_EQ(parse_age("3h"), 3h);
  EXPECT_EQ(parse_age("7D"), 7 * 24h);
  EXPECT_EQ(parse_age("1M"), 30 * 24h);
  EXPECT_EQ(parse_age("1Y"), 365 * 24h);
  EXPECT_GT(parse_age("9000000000000000000Y"), 1000 * 365 * 24h);
  for (const char* text : {"", "s", "1", "0s", "-1s", "1ms", "1 s"}) EXPECT_FALSE(parse_age(text)) << text;
}

TEST_F(AmqpQueue, ItsTtlOutlivesARestart) {
  client_.run({declare_queue("q", kDurable, number("x-message-ttl", 10'000)), publish("", "q", "old")});
  broker_.advance(6s);
  fill("q", {"new"});
  broker_.restart();
  broker_.advance(6s);
  WireClient client(broker_);
  EXPECT_EQ(client.counts("q"), "1/0");
  EXPECT_EQ(client.drain("q"), Texts{"new"});
}

TEST_F(AmqpQueue, ItsDeadLettersAreForwardedFromItsStartToItsEnd) {
  const Bytes arguments = number("x-max-length", 1) + text_field("x-dead-letter-exchange", "amq.fanout");
  client_.run({declare_queue("dead"), bind_queue("dead", "amq.fanout", "")});
  for (const int bits : {kDurable, kExclusive}) {
    client_.run({declare_queue("q", bits, arguments), publish("", "q", "a"), publish("", "q", "b")});
    EXPECT_EQ(client_.drain("dead"), Texts{"a"});
    client_.run({publish("", "q", "c") + delete_queue("q")});
    EXPECT_EQ(client_.drain("dead"), Texts{"b"});
  }
}

TEST_F(AmqpQueue, AFullQueueDropsItsHead) {
  client_.run(
      {declare_queue("count", 0, number("x-max-length", 2)),
       declare_queue("bytes", kExclusive, number("x-max-length-bytes", 5)),
       declare_queue("quorum", kDurable,
                     typed("quorum") + number("x-max-length", 2) + text_field("x-overflow", "reject-publish-dlx"))});
  for (const char* queue : {"count", "bytes", "quorum"}) {
    fill(queue, {"a", "bb", "ccc"});
    EXPECT_EQ(client_.drain(queue), (Texts{"bb", "ccc"})) << queue;
  }
}

TEST_F(AmqpQueue, AFullQueueThatRejectsNacksThePublisher) {
  for (const char* mode : {"reject-publish", "reject-publish-dlx"}) {
    WireClient client(broker_);
    client.run(
        {declare_queue(mode, kDurable, number("x-max-length", 1) + text_field("x-overflow", mode)), confirm_select()});
    EXPECT_EQ(client.outcome(publish("", mode, "a")), "60.80");
    EXPECT_EQ(client.outcome(publish("", mode, "b")), "60.120");
    EXPECT_EQ(client.drain(mode), Texts{"a"});
  }
}

TEST_F(AmqpQueue, PrioritiesCountUpToTheMaximumOfTheQueue) {
  client_.run({declare_queue("plain"), declare_queue("two", kDurable, number("x-max-priority", 2)),
               declare_queue("quorum", kDurable, typed("quorum"))});
  for (const char* queue : {"plain", "two", "quorum"}) {
    for (const int priority : {0, 2, 5, 9})
      client_.run({publish("", queue, concat(priority), with_priority(priority))});
  }
  EXPECT_EQ(client_.drain("plain"), (Texts{"0", "2", "5", "9"}));
  EXPECT_EQ(client_.drain("two"), (Texts{"2", "5", "9", "0"}));
  const Texts classes = client_.drain("quorum");
  ASSERT_EQ(classes.size(), 4U);
  EXPECT_EQ(Texts(classes.begin(), classes.begin() + 2), (Texts{"5", "9"}));
}

TEST_F(AmqpQueue, AQuorumQueueLimitsDeliveries) {
  constexpr int kPatience = 30;
  const std::vector<std::pair<Bytes, int>> cases{{typed("quorum"), 21},
                                                 {typed("quorum") + number("x-delivery-limit", 0), 1},
                                                 {typed("quorum") + number("x-delivery-limit", 2), 3},
                                                 {typed("quorum") + number("x-delivery-limit", -1), kPatience},
                                                 {typed("classic"), kPatience}};
  for (const auto& [arguments, expected] : cases) {
    WireClient client(broker_);
    client.run({declare_queue("q", kDurable, arguments), publish("", "q", "m")});
    int deliveries = 0;
    while (deliveries < kPatience && !client.deliveries(get("q", false)).empty()) {
      client.run({nack(++deliveries, false, true)});
    }
    EXPECT_EQ(deliveries, expected) << arguments;
    client.run({delete_queue("q")});
  }
}

TEST_F(AmqpQueue, AQuorumQueueTakesNoConditionForItsDeletion) {
  client_.run({declare_queue("q", kDurable, typed("quorum"))});
  for (const int bits : {1, 2}) EXPECT_EQ(WireClient(broker_).outcome(delete_queue("q", bits)), "10.50 540");
  EXPECT_TRUE(exists("q"));
}

TEST_F(AmqpQueue, AGetOrADeclareRenewsAnExpiringQueueWithoutADiskWrite) {
  const Bytes declare = declare_queue("q", kDurable, number("x-expires", 1000));
  client_.run({declare, bind_queue("q", "amq.fanout", ""), get("q")});
  broker_.hold_disk(true);
  for (const Bytes& use : {get("q"), declare, declare_queue("q", kPassive)}) {
    broker_.advance(999ms);
    const std::string outcome = client_.outcome(use);
    EXPECT_TRUE(outcome == kDeclared || outcome == "60.72") << outcome;
  }
  broker_.hold_disk(false);
  broker_.advance(999ms);
  fill("q", {"no use"});
  EXPECT_TRUE(find_topic("q"));
  broker_.advance(1ms);
  EXPECT_FALSE(find_topic("q"));
  client_.run({declare_queue("q"), publish("amq.fanout", "", "unbound")});
  broker_.advance(2s);
  EXPECT_EQ(client_.counts("q"), "0/0");
}

TEST_F(AmqpQueue, ExpiryCountsFromTheLastConsumer) {
  for (const int bits : {kDurable, kExclusive}) {
    client_.run({declare_queue("q", bits, number("x-expires", 1000)), consume("q", "a"), consume("q", "b")});
    broker_.advance(2s);
    client_.run({cancel("a")});
    broker_.move_everything();
    broker_.advance(2s);
    client_.run({cancel("b")});
    broker_.advance(999ms);
    EXPECT_TRUE(exists("q"));
    broker_.advance(1ms);
    EXPECT_FALSE(exists("q"));
  }
}

TEST_F(AmqpQueue, ExpiryStartsAgainAfterAMoveOrAPowerCut) {
  const Bytes expires = number("x-expires", 5000);
  client_.run({declare_queue("idle", kDurable, expires), declare_queue("used", kDurable, expires), consume("used", "c"),
               declare_queue("transient", 0, expires)});
  broker_.advance(4s);
  broker_.move_everything();
  broker_.advance(4s);
  broker_.cut_power();
  WireClient(broker_).run({declare_queue("transient")});
  broker_.advance(4s);
  EXPECT_TRUE(exists("idle") && exists("used"));
  broker_.advance(1s);
  EXPECT_FALSE(exists("idle"));
  EXPECT_FALSE(exists("used"));
  EXPECT_TRUE(exists("transient"));
}

TEST_F(AmqpQueue, AQueueThatExpiresAtOnceIsStillDeclared) {
  client_.peer().start_sending(declare_queue("q", kDurable, number("x-expires", 1)));
  for (int steps = 0; steps < 10'000 && broker_.step(); ++steps) broker_.skip(1ms);
  EXPECT_EQ(client_.outcome({}), kDeclared);
  broker_.advance(1ms);
  EXPECT_FALSE(exists("q"));
}

TEST_F(AmqpQueue, AStreamIsATopicWithItsOwnRetention) {
  client_.run({declare_queue("endless", kDurable, typed("stream")),
               declare_queue("limited", kDurable,
                             typed("stream") + text_field("x-max-age", "1m") + number("x-max-length-bytes", 1 << 20) +
                                 number("x-stream-max-segment-size-bytes", 2048))});
  EXPECT_EQ((*find_topic("endless"))->policy, (TopicPolicy{.retention_ms = -1, .retention_bytes = -1}));
  EXPECT_EQ((*find_topic("limited"))->policy,
            (TopicPolicy{.retention_ms = 60'000, .retention_bytes = 1 << 20, .ledger_bytes = 2048}));
  for (const char* stream : {"endless", "limited"}) fill(stream, Texts(4, std::string(3000, 'x')));
  broker_.restart();
  EXPECT_EQ(WireClient(broker_).counts("limited"), "4/0");
  broker_.advance(10min);
  WireClient client(broker_);
  EXPECT_EQ(client.counts("endless"), "4/0");
  EXPECT_EQ(client.counts("limited"), "0/0");
  EXPECT_EQ(client.call(publish("", "limited", "m") + declare_queue("limited", kPassive)).at(0).fields,
            str("limited") + be(1, 4) + be(0, 4));
  EXPECT_EQ(client.call(delete_queue("limited", 3)).at(0).fields, be(0, 4));
  EXPECT_FALSE(find_topic("limited"));
  EXPECT_EQ(client.outcome(purge("endless")), "10.50 540");
}

TEST_F(AmqpQueue, AStreamSharesItsTopicButNotItsPast) {
  const Bytes declare = declare_queue("s", kDurable, typed("stream"));
  broker_.publish("s", {{.value = "earlier"}});
  client_.run({declare, publish("", "s", "a")});
  EXPECT_EQ(client_.counts("s"), "2/0");
  EXPECT_EQ((*find_topic("s"))->policy, TopicPolicy());
  client_.run({delete_queue("s"), declare_queue("s"), publish("", "s", "b")});
  EXPECT_EQ(client_.counts("s"), "1/0");
  client_.run({delete_queue("s"), declare_queue("s", kDurable, typed("stream") + text_field("x-max-age", "1D")),
               publish("", "s", "c")});
  broker_.cut_power();
  EXPECT_EQ(WireClient(broker_).counts("s"), "1/0");
  EXPECT_EQ((*find_topic("s"))->policy, TopicPolicy{.retention_ms = 86'400'000});
  EXPECT_EQ(broker_.values("s"), (Texts{"earlier", "a", "b", "c"}));
}

TEST_F(AmqpQueue, AStreamSpansThePartitionsOfItsTopic) {
  const auto admin = broker_.client();
  ASSERT_TRUE(broker_.wait<TopicPtr>([&](Done<TopicPtr> done) {
    admin->create_topic({.name = {"public/default", "s", {}}, .partitions = 3}, std::move(done));
  }));
  client_.run({declare_queue("s", kDurable, typed("stream"))});
  broker_.publish("s", {{.key = "a"}, {.key = "b"}, {.key = "c"}, {.key = "d"}, {.key = "e"}});
  EXPECT_EQ(client_.counts("s"), "5/0");
  client_.run({delete_queue("s"), declare_queue("s", kDurable, typed("stream")), publish("", "s", "m")});
  EXPECT_EQ(client_.counts("s"), "1/0");
}

TEST(AmqpStreamLife, APowerCutAtAnyStepOfARedeclarationBringsNoOldMessageBack) {
  const Bytes declare = declare_queue("s", kDurable, typed("stream"));
  bool finished = false;
  for (int steps = 1; !finished; steps += 7) {
    SCOPED_TRACE(steps);
    TestBroker broker(amqp_options());
    broker.publish("s", {{.value = "old"}});
    WireClient client(broker);
    client.run({declare});
    client.peer().start_sending(delete_queue("s") + declare);
    for (int i = 0; i < steps && !finished; ++i) finished = !broker.step();
    const bool deleted = !client.receive().empty();
    broker.cut_power();
    WireClient after(broker);
    const bool survived = after.counts("s") == "1/0";
    after.run({declare, publish("", "s", "new")});
    EXPECT_FALSE(deleted && survived);
    EXPECT_EQ(after.counts("s"), survived ? "2/0" : "1/0");
  }
}

// Nobody may publish to the exchange "closed", change the topic of that name, or read the topic "unread".
class ClosedDoors final : public Authorizer {
 public:
  bool allows(const Identity& /*identity*/, Action action, const Resource& resource) const override {
    if (resource.kind == "topic" && resource.name == "unread") return action != Action::consume;
    return resource.name != "closed" || action != (resource.kind == "topic" ? Action::admin : Action::produce);
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }
};

TEST(AmqpRights, PassingMessagesOnNeedsTheRightToPublishThere) {
  const ClosedDoors authorizer;
  testing::TestOptions options = amqp_options();
  options.authorizer = &authorizer;
  TestBroker broker(options);
  WireClient client(broker);
  EXPECT_EQ(client.outcome(declare_queue("q", kDurable, text_field("x-dead-letter-exchange", "closed"))), "20.40 403");
  EXPECT_EQ(client.outcome(declare_queue("q", kDurable, text_field("x-dead-letter-exchange", "open"))), kDeclared);
  EXPECT_EQ(client.outcome(declare_queue("unread", kDurable, text_field("x-dead-letter-exchange", "open"))),
            "20.40 403");
  EXPECT_EQ(client.counts("unread"), kMissing);
  EXPECT_EQ(client.outcome(declare_exchange("e", "direct", kDurable, text_field("alternate-exchange", "closed"))),
            "20.40 403");
}

TEST(AmqpRights, ARefusedStreamLeavesItsTopicAsItWas) {
  const ClosedDoors authorizer;
  testing::TestOptions options = amqp_options();
  options.authorizer = &authorizer;
  TestBroker broker(options);
  broker.publish("closed", {{.value = "kept"}});
  WireClient client(broker);
  EXPECT_EQ(client.outcome(declare_queue("closed", kDurable, typed("stream") + text_field("x-max-age", "1s"))),
            "20.40 403");
  client.run({declare_queue("closed", kDurable, typed("stream"))});
  EXPECT_EQ(client.counts("closed"), "1/0");
}

TEST_F(AmqpQueue, NamesAreAnyBytesAndDifferByCaseAndKind) {
  const Texts names{"q", "Q", "persistent://public/default/q", "a/b %2F é", std::string(255, 'n')};
  for (const std::string& name : names) {
    client_.run(
        {declare_queue(name), declare_exchange(name, "fanout"), bind_queue(name, name, ""), publish(name, "", name)});
  }
  broker_.restart();
  WireClient client(broker_);
  for (const std::string& name : names) {
    client.run({delete_exchange(name)});
    EXPECT_EQ(client.drain(name), Texts{name});
  }
}

class AmqpExchange : public AmqpQueue {
 protected:
  static constexpr int kKeys = 400;

  // Which of the queues each key goes to.
  static Texts placement(WireClient& client, const Texts& queues, const Callback<Bytes(const std::string&)>& message) {
    Bytes messages;
    for (int key = 0; key < kKeys; ++key) messages += message(concat(key));
    client.run({messages});
    Texts places(kKeys);
    for (const std::string& queue : queues) {
      for (const std::string& key : client.deliveries(consume(queue, "c", 2))) places.at(std::stoi(key)) += queue;
      client.run({cancel("c")});
    }
    return places;
  }
};

TEST_F(AmqpExchange, ItsArgumentsAndWeightsAreChecked) {
  client_.run({declare_queue("q"), declare_exchange("hash", "x-consistent-hash"),
               declare_exchange("later", "x-delayed-message", kDurable, text_field("x-delayed-type", "topic")),
               declare_exchange("e", "direct", kDurable, text_field("alternate-exchange", "a") + number("other", 1)),
               declare_exchange("e", "direct", kDurable, text_field("alternate-exchange", "a"))});
  for (const Bytes& request :
       {declare_exchange("e", "direct"),
        declare_exchange("e", "direct", kDurable, text_field("alternate-exchange", "b")),
        declare_exchange("later", "topic"), declare_exchange("new", "direct", 0, number("alternate-exchange", 1)),
        declare_exchange("new", "x-delayed-message"),
        declare_exchange("new", "x-delayed-message", 0, text_field("x-delayed-type", "x-delayed-message")),
        declare_exchange("new", "x-delayed-message", 0, text_field("x-delayed-type", "other")),
        declare_exchange("new", "x-consistent-hash", 0, text_field("hash-property", "app_id")),
        declare_exchange("new", "x-consistent-hash", 0,
                         text_field("hash-property", "message_id") + text_field("hash-header", "h")),
        bind_queue("q", "hash", "0"), bind_queue("q", "hash", "-1"), bind_queue("q", "hash", "1x"),
        bind_queue("q", "hash", "")}) {
    EXPECT_EQ(client_.outcome(request), kInvalid) << request;
  }
}

TEST_F(AmqpExchange, HashingFollowsTheWeightsAndMovesOnlyANewBindingsShare) {
  const auto by_key = [](const std::string& key) { return publish("e", key, key); };
  client_.run({declare_exchange("e", "x-consistent-hash"), declare_queue("a"), declare_queue("b"), declare_queue("c"),
               bind_queue("b", "e", "3"), bind_queue("a", "e", "1")});
  const Texts before = placement(client_, {"a", "b"}, by_key);
  EXPECT_NEAR(std::ranges::count(before, "a"), kKeys / 4.0, 30);
  EXPECT_EQ(std::ranges::count(before, "a") + std::ranges::count(before, "b"), kKeys);

  broker_.restart();
  WireClient client(broker_);
  client.run({bind_queue("c", "e", "4")});
  const Texts after = placement(client, {"a", "b", "c"}, by_key);
  EXPECT_NEAR(std::ranges::count(after, "c"), kKeys / 2.0, 30);
  for (int key = 0; key < kKeys; ++key) EXPECT_TRUE(after[key] == "c" || after[key] == before[key]) << key;

  client.run({delete_queue("c")});
  WireClient on_another_shard(broker_);
  EXPECT_EQ(placement(on_another_shard, {"a", "b"}, by_key), before);
}

TEST_F(AmqpExchange, HashingCanGoByAHeaderOrAProperty) {
  const std::vector<std::pair<Bytes, Bytes (*)(const std::string&)>> cases{
      {text_field("hash-header", "h"), [](const std::string& key) { return with_headers(text_field("h", key)); }},
      {text_field("hash-header", "h"),
       [](const std::string& key) { return with_headers(number("h", std::stoi(key))); }},
      {text_field("hash-property", "correlation_id"), [](const std::string& key) { return be(0x400, 2) + str(key); }},
      {text_field("hash-property", "message_id"), [](const std::string& key) { return be(0x80, 2) + str(key); }},
      {text_field("hash-property", "timestamp"),
       [](const std::string& key) { return be(0x40, 2) + be(std::stoi(key), 8); }},
  };
  client_.run({declare_queue("a"), declare_queue("b")});
  const auto remake = [this](const Bytes& arguments) {
    client_.run({delete_exchange("e"), declare_exchange("e", "x-consistent-hash", kDurable, arguments),
                 bind_queue("a", "e", "1"), bind_queue("b", "e", "1")});
  };
  const auto by_key = [](const std::string& key) { return publish("e", key, key); };
  remake({});
  const Texts expected = placement(client_, {"a", "b"}, by_key);
  for (const auto& [arguments, properties] : cases) {
    SCOPED_TRACE(arguments);
    remake(arguments);
    const auto by_value = [make = properties](const std::string& key) { return publish("e", "k", key, make(key)); };
    EXPECT_EQ(placement(client_, {"a", "b"}, by_value), expected);
    const Texts without = placement(client_, {"a", "b"}, by_key);
    EXPECT_EQ(without, Texts(kKeys, without.front() == "a" ? "a" : "b"));
  }
}

TEST(AmqpHashing, KeysStayWhereThisReleasePutThem) {
  const std::vector<Binding> bindings{
      {.destination = "a", .key = "1"}, {.destination = "b", .key = "1"}, {.destination = "c", .key = "2"}};
  HashedBindings hashed;
  EXPECT_EQ(hashed.pick("k"), nullptr);
  for (const Binding& binding : bindings) hashed.add(binding);
  std::string places;
  for (int key = 0; key < 24; ++key) places += hashed.pick(concat("key", key))->destination;
  EXPECT_EQ(places, "accaabbacccccbccacbcbccb");
}

TEST(AmqpDelayedRoute, StopsAtTheExchangeUntilTheDelayHasPassed) {
  Vhost vhost("public/default");
  const auto apply = [&vhost](const Edit& edit) { vhost.apply(edit.update.changes.front()); };
  apply(vhost.add(Exchange{.name = "later", .id = 1, .type = ExchangeType::delayed, .routes_as = ExchangeType::topic}));
  apply(vhost.add(Queue{.name = "q"}));
  apply(vhost.add({.source = "later", .destination = "q", .key = "a.*", .source_type = ExchangeType::topic}, 1));
  apply(vhost.add({.source = "amq.direct", .to_exchange = true, .destination = "later", .key = "a.b"}, 1));
  const auto outcome = [&vhost](std::string_view exchange, std::optional<int> delay, bool past_delay) {
    const Bytes value = be(delay.value_or(0), 4);
    const std::vector<Header> headers(delay ? 1 : 0, {"x-delay", HeaderType::int32, value});
    Route route{.past_delay = past_delay};
    vhost.route(*vhost.exchange(exchange), std::vector<std::string_view>{"a.b"}, headers, route);
    return concat(route.queues.size(), " routed, ", route.delaying.size(), " delayed");
  };
  EXPECT_EQ(outcome("later", 5, false), "0 routed, 1 delayed");
  EXPECT_EQ(outcome("later", 5, true), "1 routed, 0 delayed");
  EXPECT_EQ(outcome("amq.direct", 5, true), "0 routed, 1 delayed");
  for (const std::optional<int> none : {std::optional<int>(), {0}, {-5}}) {
    EXPECT_EQ(outcome("later", none, false), "1 routed, 0 delayed");
  }
}

}  // namespace
}  // namespace braid::amqp::wire
