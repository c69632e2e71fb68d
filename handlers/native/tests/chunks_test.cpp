#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using namespace std::chrono_literals;
using Types = std::vector<int>;

std::string chunk(std::string_view uuid, int number, int of, std::string_view bytes) {
  return single(bytes, str(26, uuid) + num(27, of) + num(29, number));
}

class Chunks : public NativeTest {
 protected:
  Chunks() : NativeTest({{"native.deduplication", "true"}}) { client.open_producer("t", str(4, "n")); }

  WireClient client{broker};
};

TEST_F(Chunks, AMessageTakesOneOffsetAndComesBackAsItWasSent) {
  const Strings chunks{chunk("u", 0, 3, "ab"), chunk("u", 1, 3, "cd"), chunk("u", 2, 3, "e")};
  EXPECT_TRUE(client.send(send_frame(0, chunks[0]) + send_frame(0, chunks[1])).empty());
  const Replies receipts = client.send(send_frame(0, chunks[2]));
  ASSERT_EQ(types(receipts), Types(3, kSendReceipt));
  const EntryId next = client.publish(1, single("f")).id(3);
  broker.cut_power();
  EXPECT_EQ(broker.values("t"), (Strings{"abcde", "f"}));

  WireClient consumer(broker);
  consumer.subscribe("t", kShared);
  const Replies messages = consumer.flow(1);
  ASSERT_EQ(messages.size(), 3);
  for (std::size_t number = 0; number < 3; ++number) {
    EXPECT_EQ(messages[number].message, chunks[number]);
    EXPECT_EQ(messages[number].id(2), receipts[number].id(3));
  }
  // Each chunk took a permit.
  EXPECT_TRUE(consumer.flow(2).empty());
  EXPECT_EQ(consumer.flow(1).at(0).id(2), next);
}

TEST_F(Chunks, ARepeatedMessageIsDroppedWholeAndSoIsTheRestOfOne) {
  const std::string message = send_frame(0, chunk("u", 0, 2, "a")) + send_frame(0, chunk("u", 1, 2, "b"));
  client.send(message);
  EXPECT_EQ(client.send(message).at(1).id(3), (EntryId{-1, -1}));
  client.peer.reset();
  WireClient again(broker);
  again.open_producer("t", str(4, "n"));
  EXPECT_EQ(again.publish(0, chunk("u", 1, 2, "b")).id(3), (EntryId{-1, -1}));
  EXPECT_EQ(broker.values("t"), Strings{"ab"});
}

TEST_F(Chunks, AMessageWithAChunkMissingFailsAndOthersGoOn) {
  const Replies replies = client.send(send_frame(0, chunk("u", 0, 4, "a")) + send_frame(1, single("between")) +
                                      send_frame(0, chunk("u", 2, 4, "c")) + send_frame(0, chunk("u", 3, 4, "d")));
  EXPECT_EQ(types(replies), (Types{kSendError, kSendReceipt, kSendError, kSendError}));
  EXPECT_EQ(broker.values("t"), Strings{"between"});
}

TEST_F(Chunks, AClientThatWaitsForEachReceiptGetsAllButTheLastEarly) {
  const EntryId before = client.publish(0, single("before")).id(3);
  client.send(send_frame(1, chunk("u", 0, 3, "a")));
  broker.advance(250ms);
  const EntryId bound = client.take().at(0).id(3);
  client.peer->send(send_frame(1, chunk("u", 1, 3, "b")));
  broker.advance(1ms);
  EXPECT_EQ(types(client.take()), Types{kSendReceipt});
  broker.hold_disk(true);
  client.send(send_frame(1, chunk("u", 2, 3, "c")));
  broker.advance(1s);
  EXPECT_TRUE(client.take().empty());
  broker.hold_disk(false);
  broker.run();
  EXPECT_LT(before, bound);
  EXPECT_LE(bound, client.take().at(0).id(3));
  EXPECT_EQ(broker.values("t"), (Strings{"before", "abc"}));
}

TEST_F(Chunks, AChunkThatIsStillArrivingIsNoStall) {
  client.send(send_frame(0, chunk("u", 0, 2, "a")) + send_frame(0, chunk("u", 1, 2, "b")).substr(0, 9));
  broker.advance(5s);
  EXPECT_TRUE(client.take().empty());
}

TEST_F(Chunks, AMessagePastTheLimitIsRefusedAtTheChunkThatPassesIt) {
  const std::string bytes(std::size_t{15} << 20, 'x');
  for (int number = 0; number < 4; ++number)
    EXPECT_TRUE(client.send(send_frame(0, chunk("u", number, 9, bytes))).empty());
  EXPECT_EQ(types(client.send(send_frame(0, chunk("u", 4, 9, bytes)))), Types(5, kSendError));
}

}  // namespace
}  // namespace pulsar_wire
