#include <algorithm>

#include "braid/transaction.h"
#include "broker/tests/harness.h"

namespace braid::broker_tests {
namespace {

using namespace std::chrono_literals;

class AcknowledgingInTransactions : public ::testing::Test {
 protected:
  AcknowledgingInTransactions() {
    expect_value(user->append(queue.topic, {"a", "b", "c"}));
    inbox = user->subscribe(queue, 100);
    inbox->take();
  }

  Transactor begin() {
    return expect_value(
        broker.wait<Transactor>([&](auto done) { (*user)->transactions().begin(1min, std::move(done)); }));
  }
  Status acknowledge(const Transactor& transactor, OffsetRange offsets) {
    return broker.wait([&](auto done) {
      inbox->consumer->acknowledge_in(transactor, {queue.topic->id, 0}, {offsets}, std::move(done));
    });
  }
  Result<Transactor> end(const Transactor& transactor, Verdict verdict) {
    return broker.wait<Transactor>(
        [&](auto done) { (*user)->transactions().end(transactor, verdict, NextEpoch::same, std::move(done)); });
  }
  void write(const Transactor& transactor, const TopicPtr& topic) {
    const auto producer = expect_value((*user)->producer(topic, 0));
    expect_value(broker.wait<Appended>(
        [&](auto done) { producer->append_in(transactor, Enlistment::make, batch_of({"out"}), {}, std::move(done)); }));
  }
  void cut_power() {
    inbox.reset();
    user.reset();
    broker.cut_power();
    user = std::make_unique<User>(broker);
    inbox = user->subscribe(queue, 100);
  }

  TestBroker broker{{}};
  std::unique_ptr<User> user = std::make_unique<User>(broker);
  SubscriptionRef queue{user->open("t"), 0, "s"};
  std::unique_ptr<Inbox> inbox;
};

TEST_F(AcknowledgingInTransactions, NobodyGetsTheRecordsUntilTheVerdictAndACommitTakesNoOffset) {
  const Transactor transactor = begin();
  expect_ok(acknowledge(transactor, {0, 2}));
  cut_power();
  EXPECT_EQ(inbox->take(), Strings{"c"});
  EXPECT_EQ(user->status(queue).held, 3);
  expect_value(end(transactor, Verdict::commit));
  cut_power();
  EXPECT_EQ(inbox->take(), Strings{"c"});
  EXPECT_EQ(user->status(queue).first_unacknowledged, 2);
  EXPECT_EQ(user->status(queue.topic).end, 3);
}

TEST_F(AcknowledgingInTransactions, AnAbortOrATimeoutBringsThemBackCounted) {
  const Transactor aborted = begin();
  expect_ok(acknowledge(aborted, {0, 1}));
  expect_ok(acknowledge(begin(), {1, 2}));
  broker.move_everything();
  expect_value(end(aborted, Verdict::abort));
  EXPECT_EQ(inbox->take(), Strings{"a"});
  broker.advance(61s);
  EXPECT_EQ(inbox->take(), Strings{"b"});
  EXPECT_EQ(inbox->items.back().redeliveries, 1);
}

TEST_F(AcknowledgingInTransactions, APlainAcknowledgementLeavesTheirRecordsAlone) {
  const Transactor transactor = begin();
  expect_ok(acknowledge(transactor, {1, 2}));
  inbox->consumer->acknowledge({queue.topic->id, 0}, {0, 3});
  expect_value(end(transactor, Verdict::abort));
  EXPECT_EQ(inbox->take(), Strings{"b"});
}

TEST_F(AcknowledgingInTransactions, ARecordBelongsToOneTransaction) {
  const Transactor first = begin();
  const Transactor second = begin();
  expect_ok(acknowledge(first, {0, 2}));
  expect_ok(acknowledge(first, {1, 2}));
  EXPECT_TRUE(acknowledge(second, {1, 3}).is(Errc::conflict));
  expect_value(end(first, Verdict::commit));
  EXPECT_TRUE(acknowledge(second, {0, 1}).is(Errc::conflict));
  EXPECT_TRUE(acknowledge(first, {2, 3}).is(Errc::no_transaction));
  expect_ok(acknowledge(second, {0, 3}));
}

TEST_F(AcknowledgingInTransactions, AnEndedTransactionIsKnownForMinutesOnly) {
  const Transactor transactor = begin();
  expect_value(end(transactor, Verdict::commit));
  EXPECT_TRUE(end(transactor, Verdict::commit));
  EXPECT_TRUE(end(transactor, Verdict::abort).is(Errc::no_transaction));
  broker.advance(6min);
  EXPECT_TRUE(end(transactor, Verdict::commit).is(Errc::unknown_transactor));
}

TEST_F(AcknowledgingInTransactions, OutputAndAcknowledgementShareOneFateWhereverThePowerIsCut) {
  const TopicPtr output = user->open("out");
  std::map<bool, int> outcomes;
  for (int steps = 0; outcomes[true] < 40; ++steps) {
    SCOPED_TRACE(steps);
    const Offset offset = expect_value(user->append(queue.topic, {"in"})).offsets.begin;
    const Transactor transactor = begin();
    const SubscriptionRef results{output, 0, concat("r", steps)};
    user->create_subscription(results, {.start = kLatest});
    write(transactor, output);
    if (steps % 2 == 0) write(transactor, queue.topic);
    expect_ok(acknowledge(transactor, {offset, offset + 1}));
    (*user)->transactions().end(transactor, Verdict::commit, NextEpoch::same, [](const auto&) {});
    for (int step = 0; step < steps; ++step) broker.step();
    cut_power();
    broker.advance(61s);

    const bool written = !user->subscribe(results, 10)->items.empty();
    const bool came_back = std::ranges::count(inbox->items, offset, &Inbox::Item::offset) > 0;
    ASSERT_NE(written, came_back);
    ASSERT_EQ(user->status(queue).held, inbox->items.size());
    ++outcomes[written];
  }
  EXPECT_GT(outcomes[false], 0);
}

}  // namespace
}  // namespace braid::broker_tests
