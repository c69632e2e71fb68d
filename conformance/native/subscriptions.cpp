// Exclusive, Shared and Failover subscriptions.
#include "native/scene.h"

namespace conformance::native {
namespace {

CASE(Subscriptions, StartAtTheLatestOrEarliestMessage, "PulsarApi.proto, CommandSubscribe.initialPosition") {
  Scene scene;
  scene.send({"before"});
  Consumer latest(scene.client, scene.topic, "latest");
  Consumer earliest(scene.client, scene.topic, "earliest", from_start());
  scene.send({"after"});
  EXPECT_EQ(scene.rest_of(latest), Values{"after"});
  EXPECT_EQ(values_of(earliest.take(2)), (Values{"before", "after"}));
}

CASE(Subscriptions, KeepMessagesWhileNobodyConsumes,
     "Pulsar concepts, Messaging: a subscription retains all messages until they are acknowledged") {
  Scene scene;
  Consumer(scene.client, scene.topic, "s").close();
  scene.send(numbered(0, 3));
  Consumer consumer(scene.client, scene.topic, "s");
  EXPECT_EQ(scene.rest_of(consumer), numbered(0, 3));
}

CASE(Subscriptions, ExclusiveTakesOneConsumer, "PulsarApi.proto, SubType Exclusive; ServerError ConsumerBusy") {
  Scene scene;
  const auto refusal = [&scene](const std::string& type) {
    return refusal_of([&] { const Consumer second(scene.client, scene.topic, "s", from_start(type)); }).name;
  };
  Consumer only(scene.client, scene.topic, "s");
  EXPECT_EQ(refusal("Exclusive"), "ConsumerBusy");
  EXPECT_EQ(refusal("Shared"), "ConsumerBusy");
  only.close();
  Consumer successor(scene.client, scene.topic, "s", from_start("Shared"));
  for (const char* type : {"Exclusive", "Failover", "KeyShared"}) EXPECT_EQ(refusal(type), "ConsumerBusy") << type;
  EXPECT_EQ(scene.rest_of(successor), Values{});
}

CASE(Subscriptions, SharedGivesEachMessageToOneConsumer, "PulsarApi.proto, SubType Shared") {
  Scene scene;
  const Options small_queue = from_start("Shared", {{"receiver_queue_size", std::int64_t{2}}});
  Consumer first(scene.client, scene.topic, "s", small_queue);
  Consumer second(scene.client, scene.topic, "s", small_queue);
  scene.send(numbered(10, 40));
  Values received{first.take(1)[0].value, second.take(1)[0].value};
  wait_until("30 messages", [&] {
    for (Consumer* consumer : {&first, &second}) {
      for (const Message& message : consumer->poll(5, Millis{20})) received.push_back(message.value);
    }
    return received.size() >= 30;
  });
  std::sort(received.begin(), received.end());
  EXPECT_EQ(received, numbered(10, 40));
}

void passes_on_what_was_held(const std::string& type) {
  // Only on a partition do the consumers' names decide which one is active.
  Scene scene(kUnbatched, fresh_topic(2) + "-partition-0");
  Consumer leaving(scene.client, scene.topic, "s", from_start(type, {{"consumer_name", "a"}}));
  scene.send(numbered(0, 4));
  leaving.acknowledge({leaving.take(4)[0]});
  Consumer staying(scene.client, scene.topic, "s", from_start(type, {{"consumer_name", "b"}}));
  EXPECT_TRUE(staying.poll(1, kQuiet).empty());
  leaving.close();
  EXPECT_EQ(values_of(staying.take(3)), numbered(1, 4));
  EXPECT_EQ(scene.rest_of(staying), Values{});
}

constexpr const char* kLostConsumerRule =
    "Pulsar concepts, Acknowledgment timeout: messages are delivered again if the consumer is lost";

CASE(Subscriptions, SharedPassesOnWhatALeavingConsumerHeld, kLostConsumerRule) { passes_on_what_was_held("Shared"); }

CASE(Subscriptions, FailoverPassesOnWhatALeavingConsumerHeld, kLostConsumerRule) {
  passes_on_what_was_held("Failover");
}

CASE(Subscriptions, AreGoneAfterUnsubscribing, "Pulsar binary protocol, Command Unsubscribe") {
  Scene scene;
  {
    Consumer consumer(scene.client, scene.topic, "s");
    scene.send({"abandoned"});
    consumer.unsubscribe();
  }
  Consumer fresh(scene.client, scene.topic, "s");
  EXPECT_EQ(scene.rest_of(fresh), Values{});
}

CASE(Subscriptions, ChangeTypeOnceAllHaveLeftAndKeepTheirPlace, "Pulsar concepts, Subscription types") {
  Session session;
  session.store({.value = "first", .key = "key"});
  int consumer = 0;
  for (const SubscriptionType type : {kKeyShared, kFailover, kShared, kExclusive, kKeyShared}) {
    session.subscribe(++consumer, {.type = type, .permits = 1});
    const Delivery delivery = session.take();
    EXPECT_EQ(delivery.metadata.number(2), consumer - 1) << "sequence_id";
    session.acknowledge(delivery);
    EXPECT_EQ(
        refusal_of([&] { session.subscribe(consumer + 10, {.type = type == kShared ? kKeyShared : kShared}); }).code,
        kConsumerBusy);
    session.close_consumer(consumer);
    session.store({.value = "next", .key = "key"});
  }
}

CASE(Subscriptions, AreRefusedWithoutATopicIfItMayNotBeCreated,
     "PulsarApi.proto, CommandSubscribe.force_topic_creation") {
  Session session;
  EXPECT_EQ(refusal_of([&] { session.subscribe(1, {.more = number_field(15, 0)}); }).code, kTopicNotFound);
}

std::string priority(int level) { return number_field(7, level); }

CASE(Subscriptions, SharedPrefersTheBestPriorityWhileItHasPermits, "PulsarApi.proto, CommandSubscribe.priority_level") {
  Session session;
  session.subscribe(1, {.type = kShared, .permits = 10, .more = priority(1)});
  session.subscribe(2, {.type = kShared, .permits = 2, .more = priority(0)});
  for (const int expected : {2, 2, 1}) {
    session.send("a");
    EXPECT_EQ(session.take().consumer, expected);
  }
}

constexpr const char* kFailoverRules = "Pulsar concepts, Failover; PulsarApi.proto, CommandActiveConsumerChange";

// Reads notices until each consumer's latest one says so.
void await_states(Session& session, std::map<int, bool>& told, const std::map<int, bool>& expected) {
  while (told != expected) {
    const Fields notice = session.next(kActiveConsumerChange).command;
    told[static_cast<int>(notice.number(1))] = notice.number_or(2, 0) != 0;
  }
}

CASE(Failover, TellsEachConsumerItsStateOnJoiningAndOnEveryChange, kFailoverRules) {
  // Only on a partition do the consumers' names decide which one is active.
  Session session(fresh_topic(2) + "-partition-0");
  std::map<int, bool> told;
  session.subscribe(1, {.type = kFailover, .consumer_name = "b"});
  await_states(session, told, {{1, true}});
  session.subscribe(2, {.type = kFailover, .consumer_name = "c", .permits = 10});
  await_states(session, told, {{1, true}, {2, false}});
  session.send("only for the active one");
  // These also keep the changes apart: Pulsar misses one that comes just as it tells of the last.
  EXPECT_TRUE(session.gets_no(kMessage));
  Session other(session.topic);
  other.subscribe(1, {.type = kFailover, .consumer_name = "a"});
  await_states(session, told, {{1, false}, {2, false}});
  EXPECT_TRUE(session.gets_no(kMessage));
  other.socket.close();
  await_states(session, told, {{1, true}, {2, false}});
}

CASE(Failover, SpreadsPartitionsOverTheBestConsumersByName, kFailoverRules) {
  const std::string topic = fresh_topic(4);
  // By name, those of the best priority are the consumers 3, 4 and 2.
  const std::vector<std::pair<std::string, int>> joining{{"a", 1}, {"d", 0}, {"b", 0}, {"c", 0}};
  const std::vector<int> active{3, 4, 2, 3};
  for (std::size_t partition = 0; partition < active.size(); ++partition) {
    Session session(concat(topic, "-partition-", partition));
    std::map<int, bool> told, expected;
    int consumer = 0;
    for (const auto& [name, level] : joining) {
      session.subscribe(++consumer, {.type = kFailover, .consumer_name = name, .permits = 5, .more = priority(level)});
      expected[consumer] = consumer == active[partition];
    }
    await_states(session, told, expected);
    session.send("a");
    EXPECT_EQ(session.take().consumer, active[partition]) << "on partition " << partition;
  }
}

}  // namespace
}  // namespace conformance::native
