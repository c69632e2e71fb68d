// Messages that a consumer asks for again.
#include "native/scene.h"

namespace conformance::native {
namespace {

const Options kQuickRetry{{"negative_ack_redelivery_delay_ms", std::int64_t{100}}};

CASE(Redelivery, FollowsANegativeAcknowledgementAndIsCounted, "Pulsar concepts, Negative acknowledgment") {
  Scene scene;
  Consumer consumer(scene.client, scene.topic, "s", from_start("Shared", kQuickRetry));
  scene.send({"failing", "fine"});
  Message failing = consumer.take(2)[0];
  for (int count = 1; count <= 2; ++count) {
    consumer.negative_acknowledge(failing);
    failing = consumer.take(1)[0];
    EXPECT_EQ(failing.value, "failing");
    EXPECT_EQ(failing.redelivery_count, count);
  }
  EXPECT_EQ(scene.rest_of(consumer), Values{});
}

CASE(Redelivery, OfEverythingKeepsTheOrder, "Pulsar binary protocol, Command RedeliverUnacknowledgedMessages") {
  Scene scene;
  Consumer consumer(scene.client, scene.topic, "s");
  scene.send(numbered(0, 4));
  consumer.take(4);
  consumer.redeliver_unacknowledged();
  EXPECT_EQ(values_of(consumer.take(4)), numbered(0, 4));
  EXPECT_EQ(scene.rest_of(consumer), Values{});
}

CASE(Redelivery, EndsInTheDeadLetterTopic,
     "Pulsar concepts, Retry letter topic: past the limit a message moves to the dead letter topic") {
  Scene scene;
  const std::string graveyard = fresh_topic();
  Consumer mourner(scene.client, graveyard, "s");
  Options options = from_start("Shared", kQuickRetry);
  options.insert({{"max_redeliver_count", std::int64_t{1}}, {"dead_letter_topic", graveyard}});
  Consumer consumer(scene.client, scene.topic, "s", options);
  scene.send({"poison"});
  for (int attempt = 0; attempt < 2; ++attempt) consumer.negative_acknowledge(consumer.take(1)[0]);
  EXPECT_EQ(mourner.take(1)[0].value, "poison");
}

constexpr const char* kRequestRules = "PulsarApi.proto, CommandRedeliverUnacknowledgedMessages";

void rewinds_under_the_new_epoch(SubscriptionType type) {
  Session session;
  session.subscribe(1, {.type = type, .permits = 100, .more = number_field(19, 0)});
  const Ids ids{session.send("a"), session.send("b"), session.send("c")};
  EXPECT_EQ(session.receive(3), ids);
  session.acknowledge(1, kIndividual, ids[1]);
  session.redeliver(1, ids[2]);
  EXPECT_EQ(session.receive(2), (Ids{ids[0], ids[2]}));

  session.tell(kRedeliver, number_field(1, 1) + number_field(3, 4));
  const auto expect_next = [&session](const Id& id) {
    const Delivery delivery = session.take();
    EXPECT_EQ(delivery.id, id);
    EXPECT_EQ(delivery.command.number(5), 4U) << "consumer_epoch";
  };
  expect_next(ids[0]);
  expect_next(ids[2]);
  expect_next(session.send("d"));
}

CASE(Redelivery, OnExclusiveRewindsAllUnderTheNewEpoch, kRequestRules) { rewinds_under_the_new_epoch(kExclusive); }

CASE(Redelivery, OnFailoverRewindsAllUnderTheNewEpoch, kRequestRules) { rewinds_under_the_new_epoch(kFailover); }

void brings_only_what_is_named(SubscriptionType type) {
  Session session;
  session.subscribe(1, {.type = type, .permits = 100});
  const Ids ids{session.store({.value = "a", .key = "a"}), session.store({.value = "b", .key = "b"})};
  session.receive(2);
  session.redeliver(1, ids[1]);
  const Delivery again = session.take();
  EXPECT_EQ(again.id, ids[1]);
  EXPECT_EQ(again.redelivery_count(), 1U);
  const Id next = session.store({.value = "c", .key = "a"});
  EXPECT_EQ(session.receive(), next);
}

CASE(Redelivery, OnSharedBringsOnlyWhatIsNamed, kRequestRules) { brings_only_what_is_named(kShared); }

CASE(Redelivery, OnKeySharedBringsOnlyWhatIsNamed, kRequestRules) { brings_only_what_is_named(kKeyShared); }

}  // namespace
}  // namespace conformance::native
