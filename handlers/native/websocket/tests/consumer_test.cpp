#include "braid/formats.h"
#include "braid/pulsar_format.h"
#include "braid/schemas.h"
#include "native/websocket/tests/fixture.h"

namespace braid::native::websocket {
namespace {

using namespace std::chrono_literals;

class Consuming : public WebSocketApi {
 protected:
  // Stores what a Pulsar client would send, given its metadata in hex.
  void store_native(std::string_view metadata, std::string_view payload) {
    const std::string bytes = concat(Socket::framed(testing::from_hex(metadata)), payload);
    const auto client = broker.client();
    const auto writer = std::move(*client->producer(*client->find_topic(TopicName{"public/default", "t"}), 0));
    ASSERT_TRUE(broker.wait<Appended>(
        [&](auto done) { writer->append(*accept_pulsar_message(SharedBytes(bytes)), {}, std::move(done)); }));
  }

  const Query dying{{"subscriptionType", "Shared"}, {"maxRedeliverCount", "1"}, {"negativeAckRedeliveryDelay", "10"}};
};

TEST_F(Consuming, GetsWhatWasSentUnderTheProducersId) {
  publish({"before"});
  const Socket socket = consumer();
  const std::string receipt = producer().publish(
      "hi", R"(,"key":"k","properties":{"content-type":"a/b","n":"1"},"eventTime":"2020-01-02T03:04Z")");
  const std::string message = socket.receive().at(0);
  EXPECT_EQ(message,
            concat(R"({"messageId":")", member(receipt, "messageId"),
                   R"(","properties":{"content-type":"a/b","n":"1"},"publishTime":")", member(message, "publishTime"),
                   R"(","redeliveryCount":0,"eventTime":"2020-01-02T03:04:00.000Z","key":"k","payload":"aGk="})"));
}

TEST_F(Consuming, GetsWhatAPulsarClientSent) {
  const Socket socket = consumer();
  // Published at 5 ms, with the key "aw==" flagged as base64, and an ordering key.
  store_native("0a0170 1000 1805 320461773d3d 880101 9201016f", "v");
  const std::string message = socket.receive().at(0);
  EXPECT_TRUE(message.ends_with(
      R"("properties":{},"publishTime":"1970-01-01T00:00:00.005Z","redeliveryCount":0,"key":"aw==","payload":"dg=="})"))
      << message;
}

TEST_F(Consuming, GetsOtherProtocolsRecordsOneByOne) {
  Socket socket = consumer();
  const std::array headers{Header{"bytes", HeaderType::bytes, "\xff"}, Header{"flag", HeaderType::boolean, "\x01"}};
  broker.publish("t", {{.timestamp = 7, .key = "\xfe", .value = "a", .headers = headers}, {.value = "b"}, {}});
  const Texts messages = socket.receive();
  ASSERT_EQ(payloads(messages), (Texts{"a", "b", ""}));
  EXPECT_TRUE(contains(messages[0], R"("properties":{"bytes-base64":"/w==","flag":"true"})")) << messages[0];
  EXPECT_EQ(member(messages[0], "key"), "/g==");
  EXPECT_EQ(member(messages[0], "eventTime"), "1970-01-01T00:00:00.007Z");
  EXPECT_TRUE(from_base64(member(messages[1], "messageId"))->ends_with(testing::from_hex("2001 3003")));

  socket.ack(messages[1]);
  socket.peer.reset();
  socket = consumer();
  EXPECT_EQ(payloads(socket.receive()), (Texts{"a", ""}));
  EXPECT_EQ(payloads(reader({{"messageId", member(messages[0], "messageId")}}).receive()), (Texts{"b", ""}));
}

TEST_F(Consuming, GetsAvroWithoutConfluentsPrefixWhichADeadLetterKeeps) {
  const auto client = broker.client();
  const auto version = broker.wait<SchemaVersionPtr>([&](auto done) {
    client->schemas().add({"public/default", "t-value"}, {.definition = {.text = R"("long")"}}, std::move(done));
  });
  ASSERT_TRUE(version);
  std::string value(1, '\0');
  ByteWriter(value).write<std::int32_t>((*version)->schema->id);
  value += 'v';
  const Socket socket = consumer(dying);
  broker.publish("t", {{.value = "plain"}, {.value = value}});
  const Texts messages = socket.receive();
  ASSERT_EQ(payloads(messages), (Texts{"plain", "v"}));
  for (int i = 0; i < 2; ++i) {
    socket.nack(messages[1]);
    broker.advance(10ms);
  }
  EXPECT_EQ(broker.values("t-s-DLQ"), Texts{value});
}

TEST_F(Consuming, SendsNoMoreThanTheWindowAndNothingToAClientThatIsBehind) {
  publish({"a", "b", "c", "d"});
  const Socket socket = consumer({{"receiverQueueSize", "2"}, {"subscriptionInitialPosition", "Earliest"}});
  const Texts first = socket.receive();
  ASSERT_EQ(payloads(first), (Texts{"a", "b"}));
  socket.ack(first[1]);
  socket.ack(first[1]);
  EXPECT_EQ(payloads(socket.receive()), Texts{"c"});
  socket.peer->set_congested(true);
  socket.nack(first[0]);
  EXPECT_EQ(socket.receive(), Texts{});
  socket.peer->set_congested(false);
  EXPECT_EQ(payloads(socket.receive()), Texts{"d"});
}

TEST_F(Consuming, PullsOnlyWhatItPermits) {
  const Socket socket = consumer({{"pullMode", "true"}});
  broker.publish("t", std::vector<Record>(2500, Record{.value = "v"}));
  EXPECT_EQ(socket.receive(), Texts{});
  socket.ack(socket.ask(R"({"type":"permit","permitMessages":1})"));
  EXPECT_EQ(socket.receive(), Texts{});
  socket.send(R"({"type":"permit","permitMessages":2100})");
  EXPECT_EQ(socket.receive().size(), 2100);
}

TEST_F(Consuming, HoldsAtMostAHundredThousand) {
  const Socket socket = consumer({{"pullMode", "true"}});
  for (int i = 0; i < 101; ++i) broker.publish("t", std::vector<Record>(1000, Record{.value = "v"}));
  socket.send(R"({"type":"permit","permitMessages":2147483647})");
  const Texts messages = socket.receive();
  ASSERT_EQ(messages.size(), 100'000);
  socket.ack(messages[5]);
  EXPECT_EQ(socket.receive().size(), 1);
}

TEST_F(Consuming, RedeliversAfterTheNegativeDelayOrTheTimeout) {
  const Socket socket =
      consumer({{"subscriptionType", "Shared"}, {"ackTimeoutMillis", "1000"}, {"negativeAckRedeliveryDelay", "3000"}});
  publish({"refused", "ignored", "done"});
  const Texts messages = socket.receive();
  socket.nack(messages.at(0));
  socket.ack(messages.at(2));
  broker.advance(999ms);
  EXPECT_EQ(socket.receive(), Texts{});
  broker.advance(1ms);
  const Texts again = socket.receive();
  ASSERT_EQ(payloads(again), Texts{"ignored"});
  EXPECT_TRUE(contains(again[0], R"("redeliveryCount":1)"));
  socket.ack(again[0]);
  broker.advance(1999ms);
  EXPECT_EQ(socket.receive(), Texts{});
  broker.advance(1ms);
  EXPECT_EQ(payloads(socket.receive()), Texts{"refused"});
}

TEST_F(Consuming, AcknowledgesAnIdFromAnEarlierConnectionOnEachPartition) {
  create(2);
  Socket socket = consumer();
  producer({}, "t-partition-0").publish("stays");
  producer({}, "t-partition-1").publish("goes");
  const Texts messages = socket.receive();
  ASSERT_EQ(payloads(messages), (Texts{"stays", "goes"}));
  socket.peer.reset();
  consumer({{"pullMode", "true"}}).ack(messages[1]);
  broker.restart();
  EXPECT_EQ(payloads(consumer().receive()), Texts{"stays"});
}

TEST_F(Consuming, MovesAMessageToTheDeadLetterTopicPastItsLimit) {
  Socket socket = consumer(dying);
  producer().publish("poison", R"(,"key":"k","properties":{"n":"1"})");
  for (int i = 0; i < 2; ++i) {
    socket.nack(socket.receive().at(0));
    broker.advance(10ms);
  }
  EXPECT_EQ(socket.receive(), Texts{});
  const std::string letter = reader({{"messageId", "earliest"}}, "t-s-DLQ").receive().at(0);
  const EntryId id = broker.entries("t").at(0)->id;
  EXPECT_EQ(member(letter, "key"), "k");
  EXPECT_TRUE(
      contains(letter, concat(R"({"ORIGIN_MESSAGE_ID":")", id.ledger, ':', id.entry,
                              R"(:-1","REAL_SUBSCRIPTION":"s","REAL_TOPIC":"persistent://public/default/t","n":"1"})")))
      << letter;
  socket.peer.reset();
  EXPECT_EQ(consumer({{"subscriptionType", "Shared"}}).receive(), Texts{});
}

TEST_F(Consuming, KeepsTheOriginalUntilItsDeadLetterIsDurable) {
  producer({}, "t-s-DLQ").publish("earlier");
  const Socket socket = consumer(dying);
  publish({"poison"});
  socket.nack(socket.receive().at(0));
  broker.advance(10ms);
  socket.nack(socket.receive().at(0));
  const auto held = [this] {
    return with_topic<SubscriptionStatus>([](Client& client, const TopicPtr& topic, auto done) {
             client.subscription_status({topic, std::nullopt, "s"}, std::move(done));
           })
        ->held;
  };
  broker.hold_disk(true);
  broker.advance(10ms);
  EXPECT_EQ(held(), 1);
  broker.hold_disk(false);
  EXPECT_EQ(held(), 0);
  EXPECT_EQ(broker.values("t-s-DLQ"), (Texts{"earlier", "poison"}));
}

TEST_F(Consuming, GetsAMessageAgainIfItsDeadLetterCannotBeStored) {
  Query query = dying;
  query["deadLetterTopic"] = "persistent://no/such/topic";
  const Socket socket = consumer(query);
  publish({"poison"});
  for (int i = 0; i < 3; ++i) {
    socket.nack(socket.receive().at(0));
    broker.advance(10ms);
  }
  EXPECT_EQ(payloads(socket.receive()), Texts{"poison"});
}

TEST_F(Consuming, OnlySharedSubscriptionsWaitForADelay) {
  const Socket exclusive = consumer();
  subscription = "other";
  const Socket shared = consumer({{"subscriptionType", "Shared"}});
  producer().publish("later", R"(,"deliverAfterMs":5000)");
  EXPECT_EQ(payloads(exclusive.receive()), Texts{"later"});
  broker.advance(4999ms);
  EXPECT_EQ(shared.receive(), Texts{});
  broker.advance(1s);
  EXPECT_EQ(payloads(shared.receive()), Texts{"later"});
}

TEST_F(Consuming, KeySharedKeepsEachKeyWithOneConsumer) {
  const std::array sockets{consumer({{"subscriptionType", "Key_Shared"}}),
                           consumer({{"subscriptionType", "Key_Shared"}})};
  Texts keys;
  std::vector<Record> records;
  for (int i = 0; i < 62; ++i) keys.push_back(std::to_string(i % 31));
  for (const std::string& key : keys) records.push_back({.key = key, .value = key});
  broker.publish("t", records);
  std::size_t total = 0;
  for (const Socket& socket : sockets) {
    const Texts got = payloads(socket.receive());
    EXPECT_FALSE(got.empty());
    for (const std::string& key : got) EXPECT_EQ(std::ranges::count(got, key), 2) << key;
    total += got.size();
  }
  EXPECT_EQ(total, keys.size());
}

TEST_F(Consuming, RefusesWhatItCannotDo) {
  for (const Query& query :
       {Query{{"subscriptionType", "shared"}}, Query{{"receiverQueueSize", "-1"}}, Query{{"deadLetterTopic", "d"}},
        Query{{"maxRedeliverCount", "0"}}, Query{{"maxRedeliverCount", "1"}, {"deadLetterTopic", "t"}},
        Query{{"cryptoFailureAction", "CONSUME"}}}) {
    EXPECT_EQ(consumer(query).peer, nullptr) << query.begin()->first;
  }
  EXPECT_EQ(reader({{"messageId", "AAAA"}}).peer, nullptr);
  for (const auto& [text, cause] :
       {std::pair{"ping", "not JSON"}, std::pair{R"({"type":"negativeAck","messageId":"CAEQAA=="})", "is unknown"},
        std::pair{"{}", "messageId"}, std::pair{R"({"messageId":"CAE="})", "no message id"},
        std::pair{R"({"type":"permit"})", "permitMessages"}}) {
    const Socket socket = consumer();
    socket.send(text);
    EXPECT_TRUE(contains(socket.peer->close_reason(), cause)) << socket.peer->close_reason();
  }
  const Socket first = consumer();
  EXPECT_TRUE(consumer().peer->close_reason().starts_with("409 "));
  subscription = "non-durable:s";
  EXPECT_EQ(consumer().peer, nullptr);
}

TEST_F(Consuming, LeavesEncryptedMessagesUnlessToldToDiscardThem) {
  consumer();
  store_native("0a0170 1000 1805 6a06 0a016b 120176", "secret");
  publish({"plain"});
  const auto backlog = [this](Query query) {
    query["receiverQueueSize"] = "1";
    EXPECT_EQ(payloads(consumer(query).receive()), Texts{"plain"});
    return with_topic<SubscriptionStatus>([](Client& client, const TopicPtr& topic, auto done) {
             client.subscription_status({topic, std::nullopt, "s"}, std::move(done));
           })
        ->ready;
  };
  EXPECT_EQ(backlog({}), 2);
  EXPECT_EQ(backlog({{"cryptoFailureAction", "DISCARD"}}), 1);
}

TEST_F(Consuming, GoesOnAfterASeekAndEndsWithItsTopic) {
  const Socket socket = consumer({{"receiverQueueSize", "1"}});
  publish({"a", "b"});
  socket.ack(socket.receive().at(0));
  ASSERT_EQ(payloads(socket.receive()), Texts{"b"});
  ASSERT_TRUE(with_topic([](Client& client, const TopicPtr& topic, auto done) {
    client.seek_subscription({topic, std::nullopt, "s"}, 0, std::move(done));
  }));
  EXPECT_EQ(payloads(socket.receive()), Texts{"a"});
  delete_topic();
  EXPECT_TRUE(socket.peer->closed());
}

TEST_F(Consuming, UnsubscribesOnlyAlone) {
  const Query shared{{"subscriptionType", "Shared"}};
  const std::array sockets{consumer(shared), consumer(shared)};
  publish({"dropped"});
  sockets[0].send(R"({"type":"unsubscribe"})");
  EXPECT_TRUE(contains(sockets[0].peer->close_reason(), "other consumers"));
  sockets[1].send(R"({"type":"unsubscribe"})");
  EXPECT_TRUE(sockets[1].peer->closed());
  EXPECT_EQ(sockets[1].peer->close_reason(), "");
  EXPECT_EQ(consumer(shared).receive(), Texts{});
}

TEST_F(Consuming, ATopicEndsOnceItIsTerminatedAndAllIsAcknowledged) {
  const Socket socket = consumer();
  const auto ended = [&socket] { return socket.ask(R"({"type":"isEndOfTopic"})"); };
  EXPECT_EQ(ended(), R"({"endOfTopic":false})");
  publish({"last"});
  const std::string last = socket.receive().at(0);
  alter({.terminate = true});
  EXPECT_EQ(ended(), R"({"endOfTopic":false})");
  socket.ack(last);
  EXPECT_EQ(ended(), R"({"endOfTopic":true})");
}

TEST_F(Consuming, ANonPersistentTopicKeepsNothingForThoseWhoAreAway) {
  const Socket persistent = consumer();
  scheme = "non-persistent";
  const Query query{{"subscriptionInitialPosition", "Earliest"}, {"ackTimeoutMillis", "1000"}};
  publish({"before"});
  Socket socket = consumer(query);
  publish({"during"});
  broker.advance(2s);
  EXPECT_EQ(payloads(socket.receive()), Texts{"during"});
  socket.peer.reset();
  publish({"between"});
  EXPECT_EQ(consumer(query).receive(), Texts{});
  EXPECT_EQ(persistent.receive(), Texts{});
}

using Reading = WebSocketApi;

TEST_F(Reading, StartsAtEitherEndOrAfterAnId) {
  const std::string first = member(producer().publish("a"), "messageId");
  publish({"b"});
  const auto from = [this](const std::string& id) { return payloads(reader({{"messageId", id}}).receive()); };
  EXPECT_EQ(from("earliest"), (Texts{"a", "b"}));
  EXPECT_EQ(from(first), Texts{"b"});
  // The ids that clients have for the two ends.
  EXPECT_EQ(from(to_base64(testing::from_hex("08 ffffffffffffffffff01 10 ffffffffffffffffff01"))), (Texts{"a", "b"}));
  EXPECT_EQ(from(to_base64(testing::from_hex("08 ffffffffffffffff7f 10 ffffffffffffffff7f"))), Texts{});
  const Socket latest = reader();
  publish({"c"});
  EXPECT_EQ(payloads(latest.receive()), Texts{"c"});
}

TEST_F(Reading, NeedsAnswersToGoOnAndAPartitionForAnId) {
  create(2);
  publish({"a", "b"});
  const Socket socket = reader({{"messageId", "earliest"}, {"receiverQueueSize", "0"}});
  const Texts first = socket.receive();
  ASSERT_EQ(payloads(first), Texts{"a"});
  socket.ack(first[0]);
  EXPECT_EQ(payloads(socket.receive()), Texts{"b"});
  EXPECT_TRUE(reader({{"messageId", member(first[0], "messageId")}}).peer->close_reason().starts_with("400 "));
}

}  // namespace
}  // namespace braid::native::websocket
