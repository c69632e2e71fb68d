// Kinds of topic, and what the admin API does to one.
#include <set>

#include "native/scene.h"

namespace conformance::native {
namespace {

CASE(Topics, AreNotPartitionedUnlessMadeSo, "Pulsar binary protocol, Partitioned topics discovery") {
  Scene scene;
  EXPECT_EQ(scene.client.partitions(scene.topic), Values{"persistent://public/default/" + scene.topic});
}

CASE(Topics, WithPartitionsKeepEachKeysOrder, "Pulsar binary protocol, Partitioned topics discovery") {
  Scene scene(kUnbatched, fresh_topic(3));
  const Values partitions = scene.client.partitions(scene.topic);
  ASSERT_EQ(partitions.size(), 3U);
  EXPECT_EQ(partitions[2], concat("persistent://public/default/", scene.topic, "-partition-2"));

  Consumer consumer(scene.client, scene.topic, "s");
  std::vector<Message> sent;
  std::map<std::string, Values> expected, received;
  for (const std::string& value : numbered(0, 60)) {
    sent.push_back({value, concat("key", sent.size() % 12)});
    expected[sent.back().key].push_back(value);
  }
  scene.producer.send(sent);
  std::set<std::string> used;
  for (const Message& message : consumer.take(60)) {
    received[message.key].push_back(message.value);
    used.insert(message.topic);
  }
  EXPECT_EQ(received, expected);
  EXPECT_GT(used.size(), 1U);
}

CASE(Topics, GrowAndTheirSubscriptionsCoverTheNewPartitions, "Pulsar admin API, updating a partitioned topic") {
  const std::string topic = fresh_topic(2);
  Client before;
  Consumer(before, topic, "s").close();
  administer("POST", path_of(topic) + "/partitions", "4");
  Client after;
  EXPECT_EQ(after.partitions(topic).size(), 4U);
  Session(topic + "-partition-3").send("before any consumer");
  const Message message = Consumer(after, topic, "s").take(1)[0];
  EXPECT_EQ(message.value, "before any consumer");
  EXPECT_EQ(message.id.partition, 3);
}

CASE(Topics, OfOneNameInTwoNamespacesStayApart, "Pulsar concepts, Namespaces") {
  const std::string name = fresh_topic();
  const std::string namesake = concat("persistent://", fresh_namespace(), '/', name);
  create_topic(namesake);
  Session(name).send("default");
  Session other(namesake);
  const Id id = other.send("other");
  EXPECT_EQ(unacknowledged(other), Ids{id});
}

CASE(Topics, MadeAgainGoOnWithHigherIds, "Pulsar concepts, Messages: an id gives a message's place in its topic") {
  const std::string topic = fresh_topic();
  Session before(topic);
  before.send("first");
  const Id last = before.send("last");
  before.close_producer();
  administer("DELETE", path_of(topic) + "?force=true");
  Session after(topic);
  const Id first = after.send("anew");
  EXPECT_GT(first, last);
  EXPECT_EQ(unacknowledged(after), Ids{first});
}

constexpr const char* kTerminationRules = "Pulsar admin API, terminating a topic";

CASE(Termination, RefusesProducersForGood, kTerminationRules) {
  Session before;
  before.send("last");
  before.close_producer();
  administer("POST", path_of(before.topic) + "/terminate");
  EXPECT_EQ(refusal_of([&] { Session(before.topic).open_producer(); }).code, kTopicTerminated);
}

CASE(Termination, StopsAProducerThatIsConnected, kTerminationRules) {
  Scene scene;
  scene.send({"last"});
  administer("POST", path_of(scene.topic) + "/terminate");
  EXPECT_NE(scene.producer.try_send({{"late"}}, {})[0].result, "Ok");
  Reader reader(scene.client, scene.topic);
  EXPECT_EQ(reader.take(1)[0].value, "last");
  EXPECT_FALSE(reader.has_message_available());
}

CASE(Termination, IsToldToAConsumerThatHasFinished, "PulsarApi.proto, CommandReachedEndOfTopic") {
  Session session;
  session.subscribe(1);
  const Id last = session.send("last");
  session.close_producer();
  administer("POST", path_of(session.topic) + "/terminate");
  EXPECT_TRUE(session.gets_no(kReachedEndOfTopic)) << "a message is still to come";
  session.flow(1, 10);
  EXPECT_EQ(session.receive(), last);
  session.acknowledge(1, kIndividual, last);
  EXPECT_EQ(session.next(kReachedEndOfTopic).command.number(1), 1U);
}

constexpr const char* kNonPersistentRules = "Pulsar concepts, Non-persistent topics";

CASE(NonPersistent, ReachesOnlyThoseWhoAreConnected, kNonPersistentRules) {
  Session session(fresh_non_persistent_topic());
  session.subscribe(1, {.permits = 10});
  session.send("heard");
  EXPECT_EQ(session.take().body, "heard");
  session.close_consumer(1);
  session.send("missed");
  session.subscribe(2, {.permits = 10});
  session.send("heard again");
  EXPECT_EQ(session.take().body, "heard again");
}

CASE(NonPersistent, ServesEverySubscription, kNonPersistentRules) {
  const std::string topic = fresh_non_persistent_topic();
  Client client;
  Consumer exclusive(client, topic, "exclusive");
  Consumer shared(client, topic, "shared", {{"consumer_type", "Shared"}});
  Producer producer(client, topic);
  for (const std::string& value : numbered(0, 5)) producer.send({{value}});
  EXPECT_EQ(values_of(exclusive.take(5)), numbered(0, 5));
  EXPECT_EQ(values_of(shared.take(5)), numbered(0, 5));
}

CASE(NonPersistent, IsApartFromThePersistentTopicOfItsName, kNonPersistentRules) {
  Session passing(fresh_non_persistent_topic());
  const std::string name = passing.topic.substr(passing.topic.rfind('/') + 1);
  create_topic(name);
  Session lasting(name);
  passing.subscribe(1, {.permits = 10});
  const Id id = lasting.send("lasting");
  passing.send("passing");
  EXPECT_EQ(passing.take().body, "passing");
  EXPECT_EQ(unacknowledged(lasting), Ids{id});
}

}  // namespace
}  // namespace conformance::native
