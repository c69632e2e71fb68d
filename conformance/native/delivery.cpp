// What a consumer is sent, and how much of it.
#include "native/scene.h"

namespace conformance::native {
namespace {

CASE(Delivery, EveryMessageArrivesOnceInOrder, "Pulsar binary protocol, Command SendReceipt and Command Message") {
  Scene scene;
  Consumer consumer(scene.client, scene.topic, "s");
  scene.send(numbered(0, 20));
  EXPECT_EQ(scene.rest_of(consumer), numbered(0, 20));
}

CASE(Delivery, IdsRiseAndMatchTheReceipts, "Pulsar binary protocol, Command SendReceipt: message_id") {
  Scene scene;
  const std::vector<Receipt> receipts = scene.send(numbered(0, 5));
  const std::vector<Message> messages = Reader(scene.client, scene.topic).take(5);
  const auto place = [](const MessageId& id) { return std::pair(id.ledger, id.entry); };
  for (std::size_t index = 0; index < 5; ++index) {
    EXPECT_EQ(place(messages[index].id), place(receipts[index].id));
    EXPECT_TRUE(index == 0 || place(receipts[index].id) > place(receipts[index - 1].id));
  }
}

CASE(Delivery, AMessageHasTheBytesThatWereSent,
     "Pulsar binary protocol, Message metadata: it is passed without changes to the consumer") {
  Session session;
  session.subscribe(1);
  const Entry entry{"exactly this", 2};
  const Id id = session.store(entry);
  session.flow(1, 10);
  const Frame message = session.next(kMessage);
  EXPECT_EQ(id_in(message.command, 2), id);
  EXPECT_EQ(to_hex(message.payload), to_hex(payload_of(entry, 0, session.producer_name)));
}

CASE(Delivery, AnEmptyBatchOfOneStaysABatch, "PulsarApi.proto, MessageMetadata.num_messages_in_batch") {
  Session session;
  session.subscribe(1, {.permits = 1});
  session.send("", 1);
  const Delivery delivery = session.take();
  EXPECT_EQ(delivery.metadata.number(11), 1U);
  EXPECT_EQ(Fields(Cursor(delivery.body).sized(4)).number(3), 0U) << "payload_size";
}

CASE(Delivery, TheIndexCountsMessages,
     "Pulsar binary protocol, Broker entry metadata: index (the broker must expose it)") {
  Session session(fresh_topic(), number_field(2, 1));
  session.subscribe(1);
  session.send("a", 3);
  session.send("b");
  session.flow(1, 10);
  for (const std::uint64_t last_index : {2, 3}) {
    const Frame message = session.next(kMessage);
    Cursor payload(message.payload);
    ASSERT_EQ(payload.big_endian(2), 0x0e02U);
    EXPECT_EQ(Fields(payload.sized(4)).number(2), last_index);
  }
}

CASE(Flow, PermitsBoundWhatIsPushed, "Pulsar binary protocol, Flow control") {
  Session session;
  session.subscribe(1);
  const std::vector<Id> ids{session.send("a"), session.send("b"), session.send("c")};
  session.flow(1, 2);
  EXPECT_EQ(session.receive(), ids[0]);
  EXPECT_EQ(session.receive(), ids[1]);
  EXPECT_TRUE(session.gets_no(kMessage));
  session.flow(1, 1);
  EXPECT_EQ(session.receive(), ids[2]);
}

CASE(Flow, PermitsCountTheMessagesOfABatch, "Pulsar binary protocol, Command Flow: messagePermits") {
  Session session;
  session.subscribe(1);
  const std::vector<Id> ids{session.send("a", 5), session.send("b")};
  session.flow(1, 1);
  EXPECT_EQ(session.receive(), ids[0]);
  session.flow(1, 3);
  EXPECT_TRUE(session.gets_no(kMessage));
  session.flow(1, 2);
  EXPECT_EQ(session.receive(), ids[1]);
}

}  // namespace
}  // namespace conformance::native
