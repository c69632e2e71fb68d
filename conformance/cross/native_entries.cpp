// What only Pulsar's clients put in a log, as the other protocols read it: chunks, encryption and transactions.
#include <future>

#include "cross/parties.h"
#include "support/case.h"
#include "support/kafka.h"
#include "support/native_transaction.h"

namespace conformance::cross {
namespace {

using Texts = std::vector<std::string>;

constexpr std::array kOthers{Protocol::kafka, Protocol::amqp, Protocol::mqtt};

Texts values_of(const std::vector<Record>& records) {
  Texts values;
  for (const Record& record : records) values.push_back(record.value);
  return values;
}

CASE(NativeChunks, Of64MebibytesTakeOneOffsetAndArriveWhole, "docs/native.md: a chunked message is one record") {
  const std::string topic = kafka::fresh_topic();
  std::map<Protocol, std::unique_ptr<Reader>> readers;
  for (const Protocol protocol : kOthers) readers[protocol] = open_reader(protocol, topic);
  native::Client client;
  const std::string value = random_bytes(64 << 20, 1);
  native::Producer(client, topic, {{"chunking_enabled", true}})
      .send({{"before"}, {value, "", {{"a", "1"}}}, {"after"}});
  EXPECT_EQ(kafka::Admin().watermarks(topic).second, 3);

  for (const auto& [protocol, reader] : readers) {
    SCOPED_TRACE(title_of(protocol));
    const std::vector<Record> came = reader->take(3);
    EXPECT_EQ(came[0].value, "before");
    EXPECT_TRUE(came[1].value == value) << show(came[1].value);
    EXPECT_EQ(came[2].value, "after");
    if (protocol == Protocol::mqtt) continue;  // 3.1.1 shows neither offsets nor headers.
    EXPECT_EQ(came[1].offset, 1);
    EXPECT_EQ(came[1].headers, (std::map<std::string, std::string>{{"a", "1"}}));
  }
  EXPECT_TRUE(native::Reader(client, topic).take(2)[1].value == value);
}

CASE(NativeChunks, OfAnAbandonedMessageAreNoRecord, "docs/native.md: a chunked message is one record") {
  const std::string topic = kafka::fresh_topic();
  native::Session(topic).send_chunks({native::chunks_of(random_bytes(3000, 1), 3, "gone-0")[0]}, 0);
  native::Session(topic).send("after");
  EXPECT_EQ(show(open_reader(Protocol::kafka, topic)->take(1)[0].value), show("after"));
}

constexpr const char* kOpaqueRule = "docs/topic-model.md, Fields: Braid cannot open an end-to-end encrypted message";

const std::string kCipherText = random_bytes(200, 1);

// A compressed batch of three, encrypted, and then a plain message.
void send_encrypted(const std::string& topic) {
  using native::bytes_field, native::number_field;
  native::Session session(topic);
  session.open_producer(number_field(5, 1));
  const std::string key = bytes_field(1, "app.key") + bytes_field(2, random_bytes(256, 2));
  const std::string metadata = concat(number_field(8, 1), number_field(9, 500), number_field(11, 3),
                                      bytes_field(13, key), bytes_field(15, random_bytes(12, 3)));
  session.socket.send(native::frame(native::kSend, number_field(1, 1) + number_field(2, 0) + number_field(3, 3),
                                    native::payload_of({.value = kCipherText, .key = "key", .metadata = metadata}, 0)));
  session.receipt();
  session.next_sequence = 3;
  session.send("after");
}

CASE(NativeEncryption, GivesKafkaAnOpaqueRecordForEachOffset, kOpaqueRule) {
  const std::string topic = kafka::fresh_topic();
  send_encrypted(topic);
  kafka::Consumer consumer;
  consumer.assign({{topic}});
  const std::vector<kafka::Record> came = consumer.take(4);
  for (int offset = 0; offset < 3; ++offset) {
    EXPECT_EQ(came[offset].offset, offset);
    EXPECT_EQ(came[offset].value, std::nullopt);
    EXPECT_EQ(came[offset].key, std::nullopt);
    ASSERT_EQ(came[offset].headers.size(), 1U);
    EXPECT_EQ(came[offset].headers[0].first, "braid-opaque");
  }
  EXPECT_EQ(came[3].value, "after");
}

CASE(NativeEncryption, StallsNeitherAmqpNorMqtt, kOpaqueRule) {
  const std::string topic = kafka::fresh_topic();
  const std::unique_ptr<Reader> queue = open_reader(Protocol::amqp, topic);
  const std::unique_ptr<Reader> device = open_reader(Protocol::mqtt, topic);
  send_encrypted(topic);
  const std::vector<Record> queued = queue->take(4);
  EXPECT_EQ(values_of(queued), (Texts{"", "", "", "after"}));
  for (std::size_t index = 0; index < 4; ++index) EXPECT_EQ(queued[index].headers.contains("braid-opaque"), index < 3);
  EXPECT_EQ(values_of(device->take(4)), (Texts{"", "", "", "after"}));
}

CASE(NativeEncryption, ReachesEveryTypeOfSubscriptionUntouched, kOpaqueRule) {
  const std::string topic = kafka::fresh_topic();
  send_encrypted(topic);
  for (const native::SubscriptionType type : {native::kExclusive, native::kShared, native::kKeyShared}) {
    native::Session session(topic);
    session.subscribe(1, {.type = type, .name = concat("s", static_cast<int>(type)), .permits = 10});
    EXPECT_EQ(show(session.take().body), show(kCipherText));
    EXPECT_EQ(session.take().body, "after");
  }
}

// librdkafka's default is read_committed.
void sees_only_what_is_committed(Protocol protocol) {
  const std::string topic = kafka::fresh_topic();
  const std::unique_ptr<Reader> reader = open_reader(protocol, topic);
  native::Session session(topic);
  session.send("before");
  native::Transaction committed, aborted;
  committed.send(session, {"committed", 2});
  aborted.send(session, {"aborted"});
  session.send("behind");
  aborted.abort();
  EXPECT_EQ(values_of(reader->take(1)), Texts{"before"});

  std::future<Texts> next = std::async(std::launch::async, [&] { return values_of(reader->take(1)); });
  EXPECT_EQ(next.wait_for(kQuiet), std::future_status::timeout) << "a record came before its commit";
  committed.commit();
  EXPECT_EQ(next.get(), Texts{"committed"});
  session.send("after");
  EXPECT_EQ(values_of(reader->take(3)), (Texts{"committed", "behind", "after"}));
}

constexpr const char* kIsolationRule = "docs/topic-model.md, Durability: readers wait where an open transaction begins";

CASES(native_transactions) {
  for (const Protocol protocol : kOthers) {
    add_case("NativeTransactions", concat("Reach", title_of(protocol), "OnlyOnceCommitted"), kIsolationRule,
             [protocol] { sees_only_what_is_committed(protocol); });
  }
}

CASE(NativeTransactions, ShowAtOnceToReadUncommitted, kIsolationRule) {
  const std::string topic = kafka::fresh_topic();
  native::Session session(topic);
  native::Transaction open;
  open.send(session, {"undecided"});
  kafka::Consumer consumer(kafka::Config{{"isolation.level", "read_uncommitted"}});
  consumer.assign({{topic}});
  EXPECT_EQ(consumer.take(1)[0].value, "undecided");
  open.abort();
}

}  // namespace
}  // namespace conformance::cross
