#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using namespace std::chrono_literals;

std::string sticky(int first, int last) { return str(17, num(1, 1) + str(3, num(1, first) + num(2, last))); }

// The slot of "a" is 27058, and that of "hello" 64071.
class KeyShared : public NativeTest {
 protected:
  KeyShared() {
    low.subscribe("t", kKeyShared, sticky(0, 32767));
    high.subscribe("t", kKeyShared, sticky(32768, 65535));
    low.flow(100);
    high.flow(100);
  }

  WireClient low{broker};
  WireClient high{broker, kCpp};
};

TEST_F(KeyShared, AMessageGoesByItsOrderingKeyElseItsDecodedKey) {
  store({single("1", str(6, "a")), single("2", str(6, "a") + str(18, "hello")),
         single("3", str(6, "aGVsbG8=") + num(17, 1))});
  EXPECT_EQ(values(low.take()), Strings{"1"});
  EXPECT_EQ(values(high.take()), (Strings{"2", "3"}));
}

TEST_F(KeyShared, RecordsSplitOutOfAForeignBatchAreAcknowledgedOneByOne) {
  broker.publish("t", {{.key = "a", .value = "0"}, {.key = "hello", .value = "1"}, {.key = "a", .value = "2"}});
  const Replies lows = low.take();
  ASSERT_EQ(values(lows), (Strings{"0", "2"}));
  EXPECT_EQ(lows[1].index, 2);
  const Replies highs = high.take();
  ASSERT_EQ(values(highs), Strings{"1"});

  const Replies again = high.send(frame(kRedeliver, num(1, 1) + id_field(2, highs[0].id(2))));
  EXPECT_EQ(values(again), Strings{"1"});
  EXPECT_EQ(again.at(0).number(3), 1);
  low.ack(lows[1].id(2));
  // This connection never had it, and must look it up.
  high.ack(lows[0].id(2));
  broker.advance(20ms);
  broker.cut_power();
  EXPECT_EQ(backlog().at(0).numbers.at(4), Numbers{2});
}

TEST_F(KeyShared, RangesThatOverlapOrAreMissingAreRefused) {
  for (const std::string& ranges : {sticky(5, 6), sticky(0, 65536), str(17, num(1, 1)), str(17, num(1, 0))}) {
    EXPECT_EQ(WireClient(broker).subscribe("t", kKeyShared, ranges).at(0).number(2), kConsumerAssignError);
  }
}

TEST_F(KeyShared, OnlyTheSharedTypesHoldADelayedMessageBack) {
  store({single("late", str(6, "a") + num(19, broker.now() + 3000))});
  WireClient exclusive(broker);
  exclusive.subscribe("t", kExclusive, str(2, "other"));
  EXPECT_EQ(values(exclusive.flow(1)), Strings{"late"});
  broker.advance(2999ms);
  EXPECT_TRUE(low.take().empty());
  broker.advance(1ms);
  EXPECT_EQ(values(low.take()), Strings{"late"});
}

TEST_F(KeyShared, StatisticsCountMessages) {
  broker.publish("t", {{.key = "a", .value = "0"}, {.key = "a", .value = "1"}});
  low.take();
  const Reply statistics = low.ask(25, num(1, 5) + num(4, 1));
  EXPECT_EQ(statistics.number(8), 98);
  EXPECT_EQ(statistics.text(13), "Key_Shared");
  EXPECT_EQ(statistics.number(15), 2);
  EXPECT_EQ(low.ask(25, num(1, 5) + num(4, 2)).number(2), kConsumerNotFound);
}

}  // namespace
}  // namespace pulsar_wire
