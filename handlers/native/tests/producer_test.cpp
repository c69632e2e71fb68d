#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using Types = std::vector<int>;

std::string damaged(std::string message) {
  message.back() ^= 1;
  return message;
}

class Producing : public NativeTest {
 protected:
  using NativeTest::NativeTest;

  WireClient client{broker};
};

TEST_F(Producing, AnswersOnlyOnceDurableWhereverTheFrameIsSplit) {
  client.open_producer("t");
  // Producer 1, sequence 9; no checksum; name "p", sequence 9, time 1; "hi".
  const std::string bytes = from_hex("00000019 00000008 0806 3204 0801 1009 00000007 0a0170 1009 1801 6869");
  for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
    SCOPED_TRACE(cut);
    broker.hold_disk(true);
    client.peer->send(bytes.substr(0, cut));
    EXPECT_TRUE(client.send(bytes.substr(cut)).empty());
    broker.hold_disk(false);
    broker.run();
    const Replies replies = client.take();
    ASSERT_EQ(types(replies), Types{kSendReceipt});
    EXPECT_EQ(replies[0].number(2), 9);
    EXPECT_EQ(replies[0].id(3), broker.entries("t").back()->id);
  }
  EXPECT_EQ(broker.values("t"), Strings(bytes.size() - 1, "hi"));
}

TEST_F(Producing, ABatchIsOneEntryThatSurvivesAPowerCut) {
  client.open_producer("t");
  const Reply receipt = client.publish(4, batch({"a", "", "c"}), num(3, 3) + num(6, 6));
  EXPECT_EQ(receipt.number(2), 4);
  EXPECT_EQ(receipt.number(4), 6);
  broker.cut_power();
  const Replies messages = backlog();
  ASSERT_EQ(messages.size(), 1U);
  EXPECT_EQ(messages[0].id(2), receipt.id(3));
  EXPECT_EQ(messages[0].message, batch({"a", "", "c"}));
  EXPECT_GT(store({single("d")}).at(0), receipt.id(3));
}

TEST_F(Producing, ErrorsKeepTheirPlaceAmongReceipts) {
  client.open_producer("t");
  const Replies replies = client.send(send_frame(0, single("a")) + send_frame(1, damaged(single("b"))) +
                                      send_frame(2, single("c")) + frame(kCloseProducer, num(1, 1) + num(2, 5)));
  ASSERT_EQ(types(replies), (Types{kSendReceipt, kSendError, kSendReceipt, kSuccess}));
  EXPECT_EQ(replies[1].number(2), 1);
  EXPECT_EQ(replies[1].number(3), kChecksumError);
  EXPECT_EQ(broker.values("t"), (Strings{"a", "c"}));
}

TEST_F(Producing, ReceiptsKeepTheirOrderWhilePartitionsMove) {
  client.open_producer("t");
  broker.hold_disk(true);
  for (int sequence = 0; sequence < 20; ++sequence) {
    client.peer->send(send_frame(sequence, single(std::to_string(sequence))));
    if (sequence % 5 == 0) broker.move_everything();
    if (sequence == 12) broker.hold_disk(false);
  }
  const Replies replies = client.take();
  ASSERT_EQ(types(replies), Types(20, kSendReceipt));
  const Strings stored = broker.values("t");
  for (int sequence = 0; sequence < 20; ++sequence) {
    EXPECT_EQ(replies[sequence].number(2), sequence);
    EXPECT_EQ(stored.at(sequence), std::to_string(sequence));
  }
}

TEST_F(Producing, UnsupportedMessagesFailWithTheCodeThatTheirClientGivesUpOn) {
  for (const auto& [version, code] :
       {std::pair{kJava, kNotAllowed}, {kCpp, kChecksumError}, {"Pulsar Go v0.20.0", kChecksumError}}) {
    WireClient sender(broker, version);
    sender.open_producer("t");
    EXPECT_EQ(sender.publish(0, single("marker", num(20, 10))).number(3), code);
    EXPECT_EQ(sender.publish(1, single("a")).type, kSendReceipt);
  }
  EXPECT_EQ(broker.values("t"), (Strings{"a", "a", "a"}));
}

TEST_F(Producing, InventedNamesDifferAndARepeatedRequestSucceeds) {
  const Reply first = client.open_producer("t");
  EXPECT_EQ(first.number(3), -1);
  EXPECT_EQ(client.open_producer("t").text(2), first.text(2));
  EXPECT_NE(WireClient(broker).open_producer("t").text(2), first.text(2));
}

TEST_F(Producing, ANameIsTakenUntilItsProducerGoes) {
  const std::string name = str(4, "n");
  EXPECT_EQ(client.open_producer("t", name).text(2), "n");
  broker.move_everything();
  {
    WireClient other(broker);
    EXPECT_EQ(other.open_producer("t", name).number(2), kProducerBusy);
    EXPECT_EQ(WireClient(broker).open_producer("u", name).type, kProducerSuccess);
    client.ask(kCloseProducer, num(1, 1) + num(2, 5));
    EXPECT_EQ(other.open_producer("t", name).type, kProducerSuccess);
  }
  broker.run();
  EXPECT_EQ(client.open_producer("t", name).type, kProducerSuccess);
  broker.cut_power();
  EXPECT_EQ(WireClient(broker).open_producer("t", name).type, kProducerSuccess);
}

TEST_F(Producing, ClosingAProducerThatIsOpeningAnswersBoth) {
  const Replies replies = client.send(frame(kProducer, str(1, full("t")) + num(2, 1) + num(3, 7)) +
                                      frame(kCloseProducer, num(1, 1) + num(2, 8)));
  EXPECT_EQ(types(replies), (Types{kError, kSuccess}));
  EXPECT_EQ(client.open_producer("t").type, kProducerSuccess);
}

TEST_F(Producing, ADeletedTopicClosesItsProducer) {
  client.open_producer("t");
  const EntryId before = client.publish(0, single("a")).id(3);
  delete_topic("t");
  EXPECT_EQ(types(client.send(send_frame(1, single("b")) + send_frame(2, single("c")))), Types{kCloseProducer});
  client.open_producer("t");
  EXPECT_GT(client.publish(1, single("b")).id(3), before);
}

TEST_F(Producing, AnInitialSubscriptionStartsAtTheEarliestMessage) {
  store({single("a")});
  client.open_producer("t", str(13, "s"));
  client.subscribe("t", kShared, num(13, 0));
  EXPECT_EQ(values(client.flow(5)), Strings{"a"});
}

TEST_F(Producing, WithoutDeduplicationARepeatIsStored) {
  client.open_producer("t", str(4, "n"));
  client.publish(0, single("a"));
  client.publish(0, single("a"));
  EXPECT_EQ(broker.values("t"), (Strings{"a", "a"}));
}

class Deduplicating : public Producing {
 protected:
  Deduplicating() : Producing({{"native.deduplication", "true"}}) {}
};

TEST_F(Deduplicating, RemembersTheHighestSequenceAcrossAPowerCut) {
  EXPECT_EQ(client.open_producer("t", str(4, "n")).number(3), -1);
  client.publish(3, batch({"a", "b"}), num(6, 4));
  broker.cut_power();
  WireClient again(broker);
  EXPECT_EQ(again.open_producer("t", str(4, "n")).number(3), 4);
  EXPECT_EQ(again.publish(4, single("b")).id(3), (EntryId{-1, -1}));
  EXPECT_GE(again.publish(9, single("c")).id(3).entry, 0);
  EXPECT_EQ(broker.values("t"), (Strings{"a", "b", "c"}));
}

TEST_F(Deduplicating, ARepeatWaitsForItsFirstCopy) {
  client.open_producer("t");
  broker.hold_disk(true);
  EXPECT_TRUE(client.send(send_frame(0, single("a")) + send_frame(0, single("a"))).empty());
  broker.hold_disk(false);
  broker.run();
  EXPECT_EQ(types(client.take()), (Types{kSendReceipt, kSendReceipt}));
  EXPECT_EQ(broker.values("t"), Strings{"a"});
}

TEST_F(Deduplicating, AMessageDamagedOnTheWayCanBeSentAgain) {
  client.open_producer("t", str(4, "n"));
  EXPECT_EQ(types(client.send(send_frame(0, damaged(single("a"))) + send_frame(1, single("b")))),
            (Types{kSendError, kCloseProducer}));
  client.open_producer("t", str(4, "n"));
  client.send(send_frame(0, single("a")) + send_frame(1, single("b")));
  EXPECT_EQ(broker.values("t"), (Strings{"a", "b"}));
}

}  // namespace
}  // namespace pulsar_wire
