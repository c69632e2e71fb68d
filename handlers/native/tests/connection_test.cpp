#include <random>

#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using namespace std::chrono_literals;
using Types = std::vector<int>;

const char* const kPing = "00000009 00000005 0812 920100";
const char* const kPong = "00000009 00000005 0813 9a0100";

class Connecting : public NativeTest {};

TEST_F(Connecting, ServesASessionWhereverItsBytesAreSplit) {
  const std::string hello = from_hex("0000000d 00000009 0802 1205 0a0178 2014") + from_hex(kPing);  // "x", version 20
  for (std::size_t cut = 1; cut < hello.size(); ++cut) {
    SCOPED_TRACE(cut);
    const auto peer = broker.connect("native");
    peer->send(hello.substr(0, cut));
    peer->send(hello.substr(cut));
    const std::string received = peer->take_received();
    EXPECT_EQ(received.substr(8, 3), from_hex("0803 1a"));
    // Version 20, 16 MiB, topic watchers, and partitioned metadata without creation.
    EXPECT_TRUE(received.ends_with(from_hex("1014 1880808008 220420012801") + from_hex(kPong)));
  }
}

TEST_F(Connecting, PingsASilentClientAndThenHangsUp) {
  WireClient client(broker);
  broker.advance(60s);
  EXPECT_EQ(client.peer->take_received(), from_hex(kPing));
  client.peer->send(from_hex(kPong));
  broker.advance(60s);
  EXPECT_FALSE(client.peer->closed());
  broker.advance(30s);
  EXPECT_TRUE(client.peer->closed());
}

TEST_F(Connecting, HangsUpOnAClientThatNeverSaysConnect) {
  const auto peer = broker.connect("native");
  broker.advance(30s);
  EXPECT_TRUE(peer->closed());
}

TEST_F(Connecting, RefusesAnythingElseBeforeConnect) {
  for (const std::string& bytes : {from_hex(kPing), std::string("GET / HTTP/1.1\r\n")}) {
    const auto peer = broker.connect("native");
    peer->send(bytes);
    EXPECT_NE(peer->close_reason().find("CONNECT"), std::string::npos);
  }
}

TEST_F(Connecting, MalformedFramesCloseOnlyTheirConnection) {
  WireClient bystander(broker);
  for (const char* hex : {
           "00000000",                                // No command size.
           "7fffffff",                                // Past the limit.
           "00000006 00000009 0812",                  // A command longer than its frame.
           "00000004 00000000",                       // No type.
           "00000006 00000002 0863",                  // An unknown type.
           "00000006 00000002 08ff",                  // An unfinished number.
           "00000008 00000004 0805 2a7f",             // A body longer than its command.
           "0000000a 00000006 0805 2a02 1001",        // PRODUCER without required fields.
           "0000000b 00000007 080b 5a03 0a0178",      // FLOW whose consumer id is text.
           "0000000d 00000009 0802 1205 0a0178 2014"  // A second CONNECT.
       }) {
    SCOPED_TRACE(hex);
    WireClient client(broker);
    client.peer->send(from_hex(hex));
    EXPECT_TRUE(client.peer->closed());
    EXPECT_NE(client.peer->close_reason(), "");
  }
  EXPECT_EQ(bystander.open_producer("t").type, kProducerSuccess);
}

TEST_F(Connecting, SurvivesDamagedCommands) {
  const EntryId id = store({batch({"a", "b"})}).front();
  const Strings commands = {
      frame(kSubscribe, str(1, "t") + str(2, "r") + num(3, 0) + num(4, 2) + num(5, 1) + num(8, 0) + id_field(9, id)),
      frame(kProducer, str(1, "t") + num(2, 2) + num(3, 1) + str(4, "n")),
      send_frame(0, batch({"c"})),
      frame(kAck, num(1, 1) + num(2, 1) + id_field(3, id, num(5, 2)) + num(8, 1)),
      frame(kSeek, num(1, 1) + num(2, 1) + id_field(3, id)),
      frame(kLastId, num(1, 1) + num(2, 1)),
      frame(kUnsubscribe, num(1, 1) + num(2, 1)),
      frame(kCloseConsumer, num(1, 1) + num(2, 1)),
      frame(kCloseProducer, num(1, 1) + num(2, 1)),
  };
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    WireClient client(broker);
    client.open_producer("t");
    client.subscribe("t", kFailover);
    std::string bytes = frame(kFlow, num(1, 1) + num(2, 3));
    for (int i = 0; i < 5; ++i) bytes += commands[random() % commands.size()];
    bytes[random() % bytes.size()] = static_cast<char>(random());
    client.send(bytes);
  }
  EXPECT_EQ(broker.values("t").at(1), "b");
  EXPECT_EQ(WireClient(broker).open_producer("t").type, kProducerSuccess);
}

TEST_F(Connecting, ASendBeforeAnyProducerEndsTheConnection) {
  WireClient client(broker);
  client.peer->send(send_frame(0, single("a")));
  EXPECT_EQ(client.peer->close_reason(), "SEND before any PRODUCER");
}

TEST_F(Connecting, CommandsForUnknownIdsKeepTheConnection) {
  WireClient client(broker);
  ASSERT_EQ(client.open_producer("t").type, kProducerSuccess);
  ASSERT_EQ(client.ask(kCloseProducer, num(1, 1) + num(2, 4)).type, kSuccess);
  EXPECT_TRUE(client.send(send_frame(0, single("a"))).empty());
  EXPECT_TRUE(client.flow(1).empty());
  EXPECT_TRUE(client.ack({1, 1}).empty());
  EXPECT_EQ(client.ask(kCloseProducer, num(1, 1) + num(2, 5)).type, kSuccess);
  EXPECT_EQ(client.ask(kCloseConsumer, num(1, 1) + num(2, 5)).type, kSuccess);
  EXPECT_EQ(client.ask(kLastId, num(1, 1) + num(2, 5)).number(2), kConsumerNotFound);
  const Reply receipt = client.ask(kAck, num(1, 1) + num(2, 0) + num(8, 5));
  EXPECT_EQ(receipt.number(4), kConsumerNotFound);
  EXPECT_NE(receipt.text(5), "");
}

class Topics : public NativeTest {
 protected:
  Reply partitions(std::string_view topic, const std::string& more = "") {
    return client.ask(kPartitions, str(1, topic) + num(2, 5) + more);
  }

  WireClient client{broker};
};

TEST_F(Topics, LookupNamesTheAdvertisedAddress) {
  const Reply reply = client.ask(kLookup, str(1, full("t")) + num(2, 5));
  EXPECT_EQ(reply.text(1), "pulsar://127.0.0.1:6650");
  EXPECT_EQ(reply.text(2), "pulsar+ssl://127.0.0.1:6650");
  EXPECT_EQ(reply.numbers, (std::map<int, Numbers>{{3, {1}}, {4, {5}}, {5, {1}}}));
}

TEST_F(Topics, LookupRefusesAListenerThatIsNotConfigured) {
  EXPECT_EQ(client.ask(kLookup, str(1, full("t")) + num(2, 5) + str(7, "outside")).number(6), kNotAllowed);
}

TEST_F(Topics, MetadataCountsPartitionsOfPartitionedTopicsOnly) {
  create_partitioned("one", 1);
  create_partitioned("three", 3);
  EXPECT_EQ(partitions(full("plain")).numbers, (std::map<int, Numbers>{{1, {0}}, {2, {5}}, {3, {0}}}));
  EXPECT_EQ(partitions(full("one")).number(1), 1);
  EXPECT_EQ(partitions(full("three")).number(1), 3);
  EXPECT_EQ(partitions(full("three-partition-2")).number(1), 0);
}

TEST_F(Topics, AskingForPartitionsMakesNoTopic) {
  EXPECT_EQ(partitions(full("later")).number(1), 0);
  EXPECT_EQ(partitions(full("later"), num(6, 0)).number(4), kTopicNotFound);
  create_partitioned("later", 3);
  EXPECT_EQ(partitions(full("later")).number(1), 3);
}

TEST_F(Topics, WhatMayNotBeCreatedIsNotFound) {
  create_partitioned("three", 3);
  EXPECT_EQ(partitions(full("t"), num(6, 0)).number(4), kTopicNotFound);
  EXPECT_EQ(partitions(full("three-partition-3")).number(4), kTopicNotFound);
  EXPECT_EQ(partitions("persistent://no/where/t").number(4), kTopicNotFound);
  EXPECT_EQ(client.subscribe("t", kShared, num(15, 0)).at(0).number(2), kTopicNotFound);
  EXPECT_EQ(client.open_producer("three-partition-3").number(2), kTopicNotFound);
  EXPECT_EQ(client.open_producer("gone-partition-0").number(2), kTopicNotFound);
}

TEST_F(Topics, APartitionIsAddressedByItsName) {
  create_partitioned("t", 3);
  EXPECT_EQ(client.open_producer("t").number(2), kNotAllowed);
  client.open_producer("t-partition-2");
  client.publish(0, single("a"));
  EXPECT_EQ(broker.values("t", 2), Strings{"a"});
  client.subscribe("t-partition-2", kExclusive);
  EXPECT_EQ(Proto(client.flow(1).at(0).text(2)).number(3), 2);
}

TEST_F(Topics, ASubscriptionIsInNewPartitionsBeforeItsConsumersAre) {
  create_partitioned("t", 1);
  client.subscribe("t-partition-0", kShared);
  const auto admin = broker.client();
  const braid::TopicPtr topic = *admin->find_topic(braid::TopicName{"public/default", "t"});
  ASSERT_TRUE(
      broker.wait<braid::TopicPtr>([&](auto done) { admin->alter_topic(topic, {.partitions = 2}, std::move(done)); }));
  client.open_producer("t-partition-1");
  client.publish(0, single("a"));
  WireClient late(broker);
  late.subscribe("t-partition-1", kShared, num(13, 0));
  EXPECT_EQ(values(late.flow(1)), Strings{"a"});
}

TEST_F(Topics, AnotherProtocolsReadersCannotBeJoinedByName) {
  for (const char* name : {"amqp-queue", "kafka-share://g", "non-durable:r"}) {
    EXPECT_EQ(client.subscribe("t", kShared, str(2, name)).at(0).number(2), kNotAllowed) << name;
  }
}

TEST_F(Topics, TheListNamesEachPartition) {
  create_partitioned("p", 2);
  store_foreign({"a"});
  const std::string request = num(1, 5) + str(2, "public/default");
  EXPECT_EQ(client.ask(kListTopics, request).texts.at(2),
            (Strings{full("p-partition-0"), full("p-partition-1"), full("t")}));
  EXPECT_FALSE(client.ask(kListTopics, request + num(3, 1)).has(2));
  EXPECT_EQ(client.ask(kListTopics, num(1, 5) + str(2, "no/where")).type, kError);
}

TEST_F(Topics, APatternMatchesWholeNamesWithoutTheirPartition) {
  create_partitioned("ab", 2);
  create_partitioned("abc", 1);
  const auto list = [this](const std::string& more) {
    return client.ask(kListTopics, num(1, 5) + str(2, "public/default") + more);
  };
  const Reply matches = list(str(4, full("a.")));
  EXPECT_EQ(matches.texts.at(2), (Strings{full("ab-partition-0"), full("ab-partition-1")}));
  EXPECT_EQ(matches.number(3), 1);
  EXPECT_EQ(list(str(4, full("a.")) + str(5, matches.text(4))).number(5), 0);
  const Reply lookahead = list(str(4, full("(?!x).*")));
  EXPECT_EQ(lookahead.texts.at(2).size(), 3);
  EXPECT_EQ(lookahead.number(3), 0);
}

TEST_F(Topics, AWatcherHearsOfMatchesThatComeAndGo) {
  create_partitioned("a1", 1);
  EXPECT_EQ(client.ask(64, num(1, 5) + num(2, 9) + str(3, "public/default") + str(4, full("a.*"))).texts.at(3),
            Strings{full("a1-partition-0")});
  create_partitioned("a2", 1);
  create_partitioned("b", 1);
  delete_topic("a1");
  broker.advance(std::chrono::seconds(1));
  const Replies updates = client.take();
  ASSERT_EQ(types(updates), std::vector<int>{66});
  EXPECT_EQ(updates[0].texts.at(2), Strings{full("a2-partition-0")});
  EXPECT_EQ(updates[0].texts.at(3), Strings{full("a1-partition-0")});
  EXPECT_EQ(client.ask(67, num(1, 6) + num(2, 9)).type, kSuccess);
  delete_topic("a2");
  broker.advance(std::chrono::seconds(1));
  EXPECT_TRUE(client.take().empty());
}

TEST_F(Topics, ANonPersistentOneIsApartAndKeepsNothingForAnAbsentConsumer) {
  const std::string name = str(1, "non-" + full("t"));
  WireClient producer(broker);
  producer.open_producer("t", name);
  producer.publish(0, single("early"));
  client.subscribe("t", kExclusive, name);
  client.flow(10);
  producer.publish(1, single("a"));
  EXPECT_EQ(values(client.take()), Strings{"a"});
  EXPECT_TRUE(client.send(frame(kRedeliver, num(1, 1))).empty());
  EXPECT_EQ(client.ask(kListTopics, num(1, 5) + str(2, "public/default") + num(3, 2)).texts.at(2),
            Strings{"non-" + full("t")});
  EXPECT_TRUE(backlog().empty());
}

TEST_F(Topics, OtherSchemesAreRefusedAtLookup) {
  for (const char* topic : {"topic://public/default/t", "persistent://t"}) {
    SCOPED_TRACE(topic);
    EXPECT_EQ(partitions(topic).number(3), 1);
    EXPECT_EQ(partitions(topic).number(4), kNotAllowed);
    EXPECT_EQ(client.ask(kLookup, str(1, topic) + num(2, 5)).number(6), kNotAllowed);
  }
}

TEST_F(Topics, DefaultsThatClientsSpellOutAreAccepted) {
  const std::string bytes = str(1, "n") + str(3, "") + num(4, 0);
  const std::string auto_consume = str(1, "n") + str(3, "") + num(4, 21);
  EXPECT_EQ(client.open_producer("t", str(7, bytes) + num(10, 0) + num(12, 0)).text(4), "");
  EXPECT_EQ(types(client.subscribe("t", kShared, num(11, 0) + str(12, auto_consume))), Types{kSuccess});
  EXPECT_FALSE(client.ask(39, num(1, 5) + str(2, "t") + str(3, bytes)).has(2));
  EXPECT_EQ(client.ask(34, num(1, 5) + str(2, "t")).number(2), kTopicNotFound);
}

struct DescribeOnly final : braid::Authorizer {
  bool allows(const braid::Identity&, braid::Action action, const braid::Resource&) const override {
    return action != braid::Action::produce && action != braid::Action::consume;
  }
  bool restricts_subjects(const braid::Identity&) const override { return false; }
};

const DescribeOnly kDescribeOnly;

class Denied : public NativeTest {
 protected:
  Denied() : NativeTest({}, &kDescribeOnly) {}
};

TEST_F(Denied, IsAnAuthorizationError) {
  WireClient client(broker);
  EXPECT_EQ(client.open_producer("t").number(2), kAuthorizationError);
  EXPECT_EQ(client.subscribe("t", kShared).at(0).number(2), kAuthorizationError);
}

}  // namespace
}  // namespace pulsar_wire
