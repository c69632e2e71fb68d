#include "broker/tests/harness.h"

namespace braid::broker_tests {
namespace {

using namespace std::chrono_literals;

class TopicRules : public ::testing::Test {
 protected:
  TopicRules() { user.create_subscription(queue); }

  void alter(TopicChange change) {
    expect_value(
        broker.wait<TopicPtr>([&](auto done) { user->alter_topic(queue.topic, std::move(change), std::move(done)); }));
  }
  std::int64_t backlog() {
    const SubscriptionStatus status = user.status(queue);
    return status.ready + status.held + status.delayed;
  }

  TestBroker broker{{}};
  User user{broker};
  SubscriptionRef queue{user.open("t"), 0, "s"};
};

TEST_F(TopicRules, ADelayHoldsOnlyForConsumersThatAskForIt) {
  broker.publish("t", {{.value = "late", .deliver_at = broker.now() + 5000}, {.value = "now"}});
  EXPECT_EQ(user.subscribe(queue, 10, {.delays = true})->take(), Strings{"now"});
  EXPECT_EQ(user.subscribe(queue, 10)->take(), (Strings{"late", "now"}));
  const auto patient = user.subscribe(queue, 10, {.delays = true});
  broker.advance(4999ms);
  EXPECT_EQ(patient->take(), Strings{"now"});
  broker.advance(1ms);
  EXPECT_EQ(patient->take(), Strings{"late"});
}

TEST_F(TopicRules, ATimeToLiveCountsFromWhenARecordFallsDue) {
  broker.publish("t", {{.value = "late", .deliver_at = broker.now() + 100'000}, {.value = "now"}});
  alter({.policy = TopicPolicy{.message_ttl_ms = 10'000}});
  broker.advance(9s);
  EXPECT_EQ(backlog(), 2);
  broker.advance(2s);
  EXPECT_EQ(backlog(), 1);
  broker.advance(95s);
  EXPECT_EQ(user.subscribe(queue, 10, {.delays = true})->take(), Strings{"late"});
  broker.advance(5s);
  EXPECT_EQ(backlog(), 0);
}

TEST_F(TopicRules, ConsumersMustAgreeOnReadingTheCompactedView) {
  const auto first = user.subscribe(queue, 10, {.sharing = Sharing::failover, .compacted = true});
  EXPECT_TRUE(user.try_subscribe(queue, {.sharing = Sharing::failover}).is(Errc::busy));
}

TEST_F(TopicRules, ATerminatedTopicTakesNothingAndTellsItsConsumersOnceAllIsAcknowledged) {
  expect_value(user.append(queue.topic, {"a"}));
  int ends = 0;
  const auto inbox = user.subscribe(queue, 10, {.on_end = [&ends](PartitionIndex) { ++ends; }});
  alter({.terminate = true});
  EXPECT_TRUE(user.append(queue.topic, {"b"}).is(Errc::denied));
  EXPECT_EQ(ends, 0);
  inbox->acknowledge(0);
  inbox->consumer->add_credit(1);
  broker.run();
  EXPECT_EQ(ends, 1);
}

}  // namespace
}  // namespace braid::broker_tests
