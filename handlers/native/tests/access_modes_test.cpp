#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using Types = std::vector<int>;

class AccessModes : public NativeTest {
 protected:
  static void close(WireClient& client) { EXPECT_EQ(client.ask(kCloseProducer, num(1, 1) + num(2, 5)).type, kSuccess); }

  const std::string exclusive = num(10, 1);
  const std::string waiting = num(10, 2);
  const std::string fencing = num(10, 3);
  WireClient first{broker};
  WireClient second{broker};
  WireClient third{broker};
};

TEST_F(AccessModes, SharedAndExclusiveProducersKeepEachOtherOut) {
  EXPECT_FALSE(first.open_producer("t").has(5));
  EXPECT_EQ(second.open_producer("t", exclusive).number(2), kProducerFenced);
  close(first);
  EXPECT_EQ(second.open_producer("t", exclusive).number(5), 0);
  broker.move_everything();
  EXPECT_EQ(first.open_producer("t").number(2), kProducerBusy);
  EXPECT_EQ(first.open_producer("t", exclusive).number(2), kProducerFenced);
  EXPECT_EQ(second.publish(0, single("a")).type, kSendReceipt);
}

TEST_F(AccessModes, TheEpochOutlastsAPowerCutAndFencesAnEarlierHolder) {
  first.open_producer("t", exclusive);
  close(first);
  EXPECT_EQ(second.open_producer("t", exclusive).number(5), 1);
  broker.cut_power();
  EXPECT_EQ(WireClient(broker).open_producer("t", fencing + num(11, 0)).number(2), kProducerFenced);
  EXPECT_EQ(WireClient(broker).open_producer("t", exclusive + num(11, 1)).number(5), 1);
}

TEST_F(AccessModes, ThoseThatWaitGetTheTopicInTurn) {
  first.open_producer("t");
  EXPECT_EQ(second.open_producer("t", waiting).number(6), 0);
  EXPECT_EQ(third.open_producer("t", waiting).number(6), 0);
  broker.move_everything();
  first.peer.reset();
  broker.run();
  const Replies ready = second.take();
  ASSERT_EQ(types(ready), Types{kProducerSuccess});
  EXPECT_EQ(ready[0].number(1), 7);
  EXPECT_EQ(ready[0].number(6), 1);
  EXPECT_TRUE(third.take().empty());
  close(second);
  EXPECT_EQ(third.take().at(0).number(5), 1);
}

TEST_F(AccessModes, FencingWaitsForTheMessagesOfThoseItDisplaces) {
  first.open_producer("t");
  third.open_producer("t", waiting);
  broker.hold_disk(true);
  first.send(send_frame(0, single("old")));
  EXPECT_TRUE(second.send(frame(kProducer, str(1, full("t")) + num(2, 1) + num(3, 7) + fencing)).empty());
  broker.hold_disk(false);
  broker.run();
  EXPECT_EQ(types(first.take()), (Types{kSendReceipt, kCloseProducer}));
  EXPECT_EQ(third.take().at(0).number(2), kProducerFenced);
  EXPECT_EQ(types(second.take()), Types{kProducerSuccess});
  EXPECT_TRUE(first.send(send_frame(1, single("late"))).empty());
  second.publish(0, single("new"));
  EXPECT_EQ(broker.values("t"), (Strings{"old", "new"}));
}

TEST_F(AccessModes, AProducerThatComesBackReplacesItsOwnStaleConnection) {
  const std::string name = first.open_producer("t", exclusive).text(2);
  EXPECT_EQ(second.open_producer("t", exclusive + str(4, name) + num(9, 0) + num(11, 0)).number(5), 0);
  EXPECT_EQ(types(first.take()), Types{kCloseProducer});
}

TEST_F(AccessModes, ATerminatedTopicRefusesProducersAndEndsForConsumers) {
  first.open_producer("t");
  second.subscribe("t", kExclusive);
  const auto client = broker.client();
  const braid::TopicPtr topic = *client->find_topic(braid::TopicName{"public/default", "t"});
  ASSERT_TRUE(broker.wait<braid::TopicPtr>(
      [&](auto done) { client->alter_topic(topic, {.terminate = true}, std::move(done)); }));
  EXPECT_EQ(types(second.take()), Types{27});
  EXPECT_EQ(first.send(send_frame(0, single("a"))).at(0).number(3), kTopicTerminated);
  EXPECT_EQ(third.open_producer("t").number(2), kTopicTerminated);
}

}  // namespace
}  // namespace pulsar_wire
