// What producers send, and their receipts.
#include "native/scene.h"

namespace conformance::native {
namespace {

void keeps_every_field(const std::string& codec, bool batched) {
  Options options = batched ? kBatched : kUnbatched;
  options.insert({{"compression_type", codec}, {"producer_name", "writer"}});
  Scene scene(options);
  // The client discards an empty payload under ZLIB, whichever broker delivers it.
  const bool cannot_inflate_nothing = codec == "ZLib" && !batched;
  const std::vector<Message> sent{{std::string(5000, 'x'), "key", {{"a", "1"}, {"empty", ""}}, 1234, "order"},
                                  {random_bytes(300, 1), "kéy"},
                                  {cannot_inflate_nothing ? "." : "", "empty"}};
  scene.producer.send(sent);
  const std::vector<Message> received = Reader(scene.client, scene.topic).take(sent.size());
  for (std::size_t index = 0; index < sent.size(); ++index) {
    EXPECT_EQ(show(received[index].value), show(sent[index].value));
    EXPECT_EQ(received[index].key, sent[index].key);
    EXPECT_EQ(received[index].properties, sent[index].properties);
    EXPECT_EQ(received[index].event_time, sent[index].event_time);
    EXPECT_EQ(received[index].producer_name, "writer");
    EXPECT_EQ(received[index].id.batch_index, batched ? static_cast<int>(index) : -1);
  }
  EXPECT_EQ(received[0].ordering_key, "order");
}

CASES(codecs) {
  for (const std::string codec : {"NONE", "LZ4", "ZLib", "ZSTD", "SNAPPY"}) {
    for (const bool batched : {false, true}) {
      add_case("Producers", concat("KeepEveryField", batched ? "Batched_" : "Unbatched_", codec),
               "Pulsar binary protocol, Message metadata: it is passed without changes to the consumer",
               [codec, batched] { keeps_every_field(codec, batched); });
    }
  }
}

CASE(Producers, SendAMessageOfFourMebibytes, "Pulsar concepts, Messages: the default size limit is 5 MB") {
  Scene scene;
  const std::string value = random_bytes(4 << 20, 1);
  scene.send({value});
  EXPECT_EQ(show(Reader(scene.client, scene.topic).take(1)[0].value), show(value));
}

CASE(Producers, GetUniqueNames, "Pulsar binary protocol, Command Producer: a generated name is globally unique") {
  Scene scene;
  EXPECT_NE(scene.producer.name(), "");
  EXPECT_NE(scene.producer.name(), Producer(scene.client, scene.topic).name());
}

CASE(Producers, CannotShareAName, "PulsarApi.proto, ServerError ProducerBusy") {
  const Options named{{"producer_name", "only"}};
  Scene scene(named);
  Client other;
  EXPECT_EQ(refusal_of([&] { const Producer second(other, scene.topic, named); }).name, "ProducerBusy");
  scene.producer.close();
  EXPECT_EQ(Producer(other, scene.topic, named).name(), "only");
}

CASE(Producers, CanStartASubscription, "PulsarApi.proto, CommandProducer.initial_subscription_name") {
  Session session;
  session.open_producer(bytes_field(13, "s"));
  const Id id = session.send("kept");
  session.subscribe(1, {.from_start = false, .permits = 1});
  EXPECT_EQ(session.receive(), id);
}

CASE(Receipts, ComeInSendOrderAndEchoTheSequenceIds, "Pulsar binary protocol, Command SendReceipt") {
  Session session;
  session.open_producer();
  std::string frames;
  for (std::uint64_t sequence = 0; sequence < 90; sequence += 3) frames += send_frame({"x", 3}, sequence);
  session.socket.send(frames + frame(kCloseProducer, number_field(1, 1) + session.request(2)));
  for (std::uint64_t sequence = 0; sequence < 90; sequence += 3) {
    const Fields receipt = session.next(kSendReceipt).command;
    EXPECT_EQ(receipt.number(2), sequence);
    EXPECT_EQ(receipt.number(4), sequence + 2);
  }
  REQUIRED_BY("Pulsar binary protocol, Command CloseProducer: Success follows once the pending messages are stored");
  EXPECT_EQ(session.next().type, kSuccess);
}

CASE(Receipts, AreRefusedForABadChecksum, "PulsarApi.proto, ServerError ChecksumError") {
  Session session;
  session.subscribe(1);
  const Id first = session.send("first");
  std::string damaged = send_frame({"damaged"}, 1);
  damaged.back() ^= 1;
  session.socket.send(damaged);
  EXPECT_EQ(session.next(kSendError).command.number(3), kChecksumError);
  const Id second = session.send("second");
  session.flow(1, 10);
  EXPECT_EQ(session.receive(), first);
  EXPECT_EQ(session.receive(), second);
}

CASE(Receipts, NeedNoChecksum, "Pulsar binary protocol, Payload commands: the checksum is optional") {
  Session session;
  session.subscribe(1, {.permits = 1});
  session.open_producer();
  session.socket.send(frame(kSend, number_field(1, 1) + number_field(2, 0), payload_of({"bare"}, 0).substr(6)));
  const Id id = session.receipt();
  const Delivery delivery = session.take();
  EXPECT_EQ(delivery.id, id);
  EXPECT_EQ(delivery.body, "bare");
}

}  // namespace
}  // namespace conformance::native
