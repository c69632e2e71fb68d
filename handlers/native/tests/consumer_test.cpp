#include <limits>

#include "braid/formats.h"
#include "braid/transaction.h"
#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using namespace std::chrono_literals;
using Types = std::vector<int>;

constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();

class Consuming : public NativeTest {
 protected:
  using NativeTest::NativeTest;

  std::vector<EntryId> store_abc() { return store({single("a"), single("b"), single("c")}); }
  Replies consume(int type, int permits = 100, const std::string& more = "") {
    EXPECT_EQ(client.subscribe("t", type, more).at(0).type, kSuccess);
    return client.flow(permits);
  }
  void close() { EXPECT_EQ(client.ask(kCloseConsumer, num(1, 1) + num(2, 9)).type, kSuccess); }
  Replies redeliver(const std::string& more = "") { return client.send(frame(kRedeliver, num(1, 1) + more)); }

  WireClient client{broker};
};

TEST_F(Consuming, SendsTheStoredBytesWithTheOffsetAsIndex) {
  const auto ids = store({single("a"), batch({"b", "c"})});
  store_foreign({"d", ""});
  const Replies messages = consume(kExclusive);
  ASSERT_EQ(values(messages), (Strings{"a", "b", "c", "d", ""}));
  EXPECT_EQ(messages[0].message, single("a"));
  EXPECT_EQ(messages[1].id(2), ids[1]);
  EXPECT_EQ((Numbers{messages[0].index, messages[1].index, messages[2].index}), (Numbers{0, 2, 4}));
  EXPECT_EQ(messages[2].numbers, (std::map<int, Numbers>{{1, {1}}}));
}

TEST_F(Consuming, AnOldClientGetsNoEntryMetadata) {
  store({single("a")});
  client.peer = broker.connect("native");
  client.ask(2, str(1, "old") + num(4, 17) + str(10, num(2, 1)));
  EXPECT_EQ(consume(kExclusive).at(0).index, -1);
}

TEST_F(Consuming, ANewSubscriptionStartsAtTheEndUnlessAskedAndIgnoresAStartId) {
  const auto ids = store_abc();
  EXPECT_TRUE(consume(kExclusive, 5, num(13, 0) + id_field(9, ids[0])).empty());
  EXPECT_EQ(types(client.subscribe("t", kExclusive)), Types{kSuccess});
  store({single("d")});
  EXPECT_EQ(values(client.take()), Strings{"d"});
}

TEST_F(Consuming, ABatchOverdrawsThePermits) {
  store({batch({"a", "b", "c"}), single("d"), single("e")});
  EXPECT_EQ(values(consume(kShared, 1)), (Strings{"a", "b", "c"}));
  EXPECT_TRUE(client.flow(2).empty());
  EXPECT_EQ(values(client.flow(1)), Strings{"d"});
}

TEST_F(Consuming, AcknowledgementsSurviveAPowerCutOnceTheReceiptCame) {
  const auto ids = store_abc();
  consume(kShared);
  broker.hold_disk(true);
  EXPECT_TRUE(
      client.send(frame(kAck, num(1, 1) + num(2, 0) + id_field(3, ids[0]) + id_field(3, ids[2]) + num(8, 5))).empty());
  broker.hold_disk(false);
  broker.run();
  const Replies replies = client.take();
  ASSERT_EQ(types(replies), Types{kAckResponse});
  EXPECT_EQ(replies[0].numbers, (std::map<int, Numbers>{{1, {1}}, {6, {5}}}));
  broker.cut_power();
  EXPECT_EQ(values(backlog()), Strings{"b"});
}

TEST_F(Consuming, ACloseRightAfterAnAckLeavesItsReceiptASuccess) {
  const auto ids = store_abc();
  consume(kShared);
  const Replies replies = client.send(frame(kAck, num(1, 1) + num(2, 0) + id_field(3, ids[0]) + num(8, 5)) +
                                      frame(kCloseConsumer, num(1, 1) + num(2, 9)));
  ASSERT_EQ(types(replies), (Types{kAckResponse, kSuccess}));
  EXPECT_FALSE(replies[0].has(4));
}

TEST_F(Consuming, IdsThatThisConnectionNeverDeliveredAreLookedUpBeforeTheClose) {
  const auto ids = store_abc();
  client.subscribe("t", kShared);
  const EntryId absent{ids[0].ledger, -1};
  const std::string ack =
      frame(kAck, num(1, 1) + num(2, 0) + id_field(3, ids[1]) + id_field(3, absent) + id_field(3, {kMax, 0}));
  EXPECT_EQ(types(client.send(ack + frame(kCloseConsumer, num(1, 1) + num(2, 9)))), Types{kSuccess});
  broker.cut_power();
  EXPECT_EQ(values(backlog()), (Strings{"a", "c"}));
}

TEST_F(Consuming, ACumulativeAckRoundsDown) {
  store({single("a")});
  broker.restart();
  const auto ids = store({single("b"), single("c"), single("d")});
  for (const int permits : {0, 100}) {
    SCOPED_TRACE(permits);
    client = WireClient(broker);
    client.subscribe("t", kExclusive);
    client.flow(permits);
    client.ack_through({ids[0].ledger, ids[0].entry - 1});
    close();
    EXPECT_EQ(values(consume(kExclusive)), (Strings{"b", "c", "d"}));
    client.ack_through(ids[1]);
    close();
    EXPECT_EQ(values(consume(kExclusive)), Strings{"d"});
    client.ask(kUnsubscribe, num(1, 1) + num(2, 9));
  }
}

TEST_F(Consuming, CumulativeAcksThatMakeNoSenseChangeNothing) {
  const auto ids = store_abc();
  consume(kShared);
  client.ack_through(ids[1]);
  close();
  consume(kExclusive);
  EXPECT_FALSE(client.ask(kAck, num(1, 1) + num(2, 1) + id_field(3, ids[0]) + id_field(3, ids[1]) + num(8, 5)).has(4));
  close();
  EXPECT_EQ(values(backlog()), (Strings{"a", "b", "c"}));
}

TEST_F(Consuming, APartlyAcknowledgedBatchComesBackWholeWithItsAckSet) {
  const auto ids = store({single("a"), batch(Strings(130, "x"))});
  consume(kExclusive, 200);
  client.ack(ids[1], num(5, ~std::int64_t{4}) + num(5, 5));                 // Leaves out the third word.
  client.ack_through(ids[1], str(5, from_hex("feffffffffffffffff01 07")));  // Packed.
  close();
  const Replies messages = backlog();
  ASSERT_EQ(messages.size(), 1U);
  EXPECT_EQ(messages[0].values.size(), 130U);
  EXPECT_EQ(messages[0].numbers.at(4), (Numbers{~std::int64_t{5}, 5, 0}));
}

TEST_F(Consuming, SkippedIndexesCostPermitsOnlyWhereTheClientReturnsThem) {
  store_foreign({"a", "b", "c"});
  store({single("d"), single("e"), single("f")});
  client.ack(consume(kExclusive).at(0).id(2), num(5, 4));
  close();
  for (const auto& [version, returned] : {std::pair{kJava, 1}, {kCpp, 3}}) {
    client = WireClient(broker, version);
    EXPECT_EQ(consume(kExclusive, 1).at(0).numbers.at(4), Numbers{4});
    EXPECT_EQ(values(client.flow(returned)), Strings{"d"});
    close();
  }
}

TEST_F(Consuming, SharedRedeliversWhatIsListedAndCountsIt) {
  const auto ids = store_abc();
  consume(kShared);
  for (int count = 1; count <= 2; ++count) {
    const Replies again = redeliver(id_field(2, ids[1]));
    ASSERT_EQ(values(again), Strings{"b"});
    EXPECT_EQ(again[0].number(3), count);
  }
  client.ack(ids[1]);
  EXPECT_EQ(values(redeliver()), (Strings{"a", "c"}));
}

TEST_F(Consuming, ExclusiveRewindsEverythingUnderTheNewEpoch) {
  const auto ids = store_abc();
  EXPECT_EQ(consume(kExclusive, 100, num(19, 0)).at(0).number(5), 0);
  client.ack(ids[1]);
  const Replies again = redeliver(id_field(2, ids[2]) + num(3, 1));
  ASSERT_EQ(values(again), (Strings{"a", "c"}));
  EXPECT_EQ(again[0].number(5), 1);
  EXPECT_FALSE(again[0].has(3));
}

TEST_F(Consuming, ARewindLosesNoPermitToDeliveriesOnTheirWay) {
  store_abc();
  client.subscribe("t", kExclusive);
  const Replies messages = client.send(frame(kFlow, num(1, 1) + num(2, 2)) + frame(kRedeliver, num(1, 1) + num(3, 1)));
  EXPECT_EQ(values(messages), (Strings{"a", "b"}));
}

TEST_F(Consuming, TheTypeChangesOnlyOnceAllHaveLeft) {
  client.subscribe("t", kExclusive);
  WireClient other(broker);
  EXPECT_EQ(other.subscribe("t", kExclusive).at(0).number(2), kConsumerBusy);
  EXPECT_EQ(other.subscribe("t", kShared).at(0).number(2), kConsumerBusy);
  close();
  EXPECT_EQ(types(other.subscribe("t", kShared)), Types{kSuccess});
}

TEST_F(Consuming, SharedPrefersTheLowestPriorityLevel) {
  WireClient spare(broker);
  spare.subscribe("t", kShared, num(7, 1));
  spare.flow(10);
  consume(kShared, 2);
  store_abc();
  EXPECT_EQ(values(client.take()), (Strings{"a", "b"}));
  EXPECT_EQ(values(spare.take()), Strings{"c"});
}

TEST_F(Consuming, FailoverTellsEachConsumerItsStateAndHandsOver) {
  const auto ids = store_abc();
  const Replies first = client.subscribe("t", kFailover, str(6, "a"));
  ASSERT_EQ(types(first), (Types{kSuccess, kActiveConsumer}));
  EXPECT_EQ(first[1].number(2), 1);
  WireClient standby(broker);
  EXPECT_EQ(standby.subscribe("t", kFailover, str(6, "b")).at(1).number(2), 0);
  EXPECT_TRUE(standby.flow(10).empty());
  EXPECT_EQ(values(client.flow(2)), (Strings{"a", "b"}));
  client.ack(ids[0]);
  close();
  const Replies taken_over = standby.take();
  EXPECT_EQ(taken_over.at(0).type, kActiveConsumer);
  EXPECT_EQ(values(taken_over), (Strings{"b", "c"}));
}

TEST_F(Consuming, DoesNotNoticeMoves) {
  const auto ids = store_abc();
  EXPECT_EQ(values(consume(kExclusive, 2)), (Strings{"a", "b"}));
  broker.move_everything();
  EXPECT_TRUE(client.ack(ids[1]).empty());
  broker.move_everything();
  EXPECT_EQ(types(client.flow(5)), Types{kMessage});
  close();
  EXPECT_EQ(values(backlog()), (Strings{"a", "c"}));
}

TEST_F(Consuming, UnsubscribeNeedsForceWhileOthersAreAttached) {
  store_abc();
  WireClient other(broker);
  other.subscribe("t", kShared);
  client.ack(consume(kShared).at(0).id(2));
  EXPECT_EQ(client.ask(kUnsubscribe, num(1, 1) + num(2, 9)).number(2), kConsumerBusy);
  EXPECT_EQ(client.ask(kUnsubscribe, num(1, 1) + num(2, 9) + num(3, 1)).type, kSuccess);
  EXPECT_EQ(types(other.take()), Types{kCloseConsumer});
  EXPECT_EQ(values(backlog()), (Strings{"a", "b", "c"}));
}

TEST_F(Consuming, ADeletedTopicClosesItsConsumer) {
  consume(kShared);
  delete_topic("t");
  EXPECT_EQ(types(client.take()), Types{kCloseConsumer});
  EXPECT_EQ(types(client.subscribe("t", kShared)), Types{kSuccess});
}

class Reading : public Consuming {
 protected:
  Replies read_from(EntryId id, int permits = 100) { return consume(kExclusive, permits, num(8, 0) + id_field(9, id)); }
  void seek(const std::string& target) {
    EXPECT_EQ(types(client.send(frame(kSeek, num(1, 1) + num(2, 9) + target))), (Types{kCloseConsumer, kSuccess}));
  }
  Reply last_id() { return client.ask(kLastId, num(1, 1) + num(2, 9)); }
};

TEST_F(Reading, StartsAtTheIdOrTheNextThatExists) {
  const auto ids = store_abc();
  for (const auto& [id, expected] : std::vector<std::pair<EntryId, Strings>>{{{-1, -1}, {"a", "b", "c"}},
                                                                             {{ids[0].ledger, -1}, {"a", "b", "c"}},
                                                                             {ids[1], {"b", "c"}},
                                                                             {{ids[2].ledger, ids[2].entry + 1}, {}},
                                                                             {{kMax, kMax}, {}}}) {
    EXPECT_EQ(values(read_from(id)), expected);
    close();
  }
}

TEST_F(Reading, RollsBackByADuration) {
  store_foreign({"old"});
  broker.advance(20s);
  store_foreign({"new"});
  EXPECT_EQ(values(consume(kExclusive, 5, num(8, 0) + id_field(9, {kMax, kMax}) + num(16, 10))), Strings{"new"});
}

TEST_F(Reading, LeavesADurableSubscriptionOfTheSameNameAlone) {
  const auto ids = store_abc();
  backlog();
  read_from(ids[0]);
  client.ack_through(ids[2]);
  EXPECT_EQ(values(backlog()), (Strings{"a", "b", "c"}));
}

TEST_F(Reading, APowerCutLeavesNothingOfAnOpenReader) {
  const auto ids = store_abc();
  read_from(ids[1]);
  store({single("d")});
  broker.cut_power();
  client = WireClient(broker);
  EXPECT_EQ(values(read_from(ids[0])), (Strings{"a", "b", "c", "d"}));
}

TEST_F(Reading, TheLastIdIsAboveTheMarkExactlyWhileSomethingIsLeft) {
  read_from({-1, -1});
  EXPECT_EQ(last_id().id(1), (EntryId{-1, -1}));
  const EntryId first = store({single("a")}).at(0);
  client.take();
  EXPECT_EQ(last_id().id(1), first);
  EXPECT_FALSE(Proto(last_id().text(1)).has(4));
  EXPECT_LT(last_id().id(3), first);

  const EntryId second = store({batch({"b", "c", "d"})}).at(0);
  client.take();
  EXPECT_EQ(Proto(last_id().text(1)).number(4), 2);
  client.ack_through(second, num(5, 4));
  EXPECT_EQ(last_id().id(3), first);
  client.ack_through(second);
  EXPECT_EQ(last_id().id(3), second);
}

TEST_F(Reading, ASeekClosesEveryConsumerAndReopensAcknowledgedMessages) {
  const auto ids = store_abc();
  WireClient other(broker);
  other.subscribe("t", kShared);
  consume(kShared);
  for (const EntryId id : ids) client.ack(id);
  seek(id_field(3, ids[1]));
  EXPECT_EQ(types(other.take()), Types{kCloseConsumer});
  EXPECT_EQ(values(consume(kShared)), (Strings{"b", "c"}));
  seek(id_field(3, {kMax, kMax}));
  EXPECT_TRUE(consume(kShared).empty());
}

TEST_F(Reading, ASeekIntoABatchSkipsItsEarlierIndexes) {
  const auto ids = store({batch({"a", "b", "c"})});
  consume(kExclusive);
  seek(id_field(3, ids[0], num(5, 6)));
  EXPECT_EQ(consume(kExclusive).at(0).numbers.at(4), Numbers{6});
}

TEST_F(Reading, ASeekByTimeOutlastsTheReadersSubscription) {
  const braid::Timestamp now = broker.now();
  store_foreign({"a"});
  broker.advance(2ms);
  store_foreign({"b", "c"});
  read_from({-1, -1});
  seek(num(4, now + 2));
  const Replies messages = read_from({-1, -1});
  EXPECT_EQ(values(messages), (Strings{"b", "c"}));
  EXPECT_FALSE(messages.at(0).has(4));
  EXPECT_LT(last_id().id(3), last_id().id(1));

  seek(num(4, now + 3));
  EXPECT_TRUE(read_from({-1, -1}).empty());
  EXPECT_EQ(last_id().id(3), last_id().id(1));
}

TEST_F(Reading, ASeekGoesByPublishTimeNotEventTime) {
  Strings messages;
  for (int i = 1; i <= 9; ++i) messages.push_back(single(std::to_string(i), num(3, 10 * i) + num(12, 1000 - i)));
  store(messages);
  consume(kExclusive);
  for (int time = 0; time <= 95; time += 5) {
    seek(num(4, time));
    EXPECT_EQ(std::ssize(consume(kExclusive)), std::min(9, (100 - time) / 10)) << time;
  }
}

// Topic "t" is compacted, and another protocol writes to it in transactions.
class Gaps : public Reading {
 protected:
  Gaps() {
    const braid::TopicSpec spec{.name = {std::string(braid::kDefaultNamespace), "t"},
                                .policy = {.ledger_ms = 1000, .cleanup = braid::Cleanup::compaction}};
    topic_ = *broker.wait<braid::TopicPtr>([&](auto done) { writer_->create_topic(spec, std::move(done)); });
    transactor_ = *broker.wait<braid::Transactor>(
        [&](auto done) { writer_->transactions().claim({"x"}, 10min, std::move(done)); });
  }

  // Each value is its own key.
  EntryId write(const Strings& values) {
    braid::BatchBuilder builder;
    for (const std::string& value : values) builder.add({.key = value, .value = value});
    const auto producer = std::move(*writer_->producer(topic_, 0));
    const auto append = [&](auto done) {
      producer->append_in(transactor_, braid::Enlistment::make, builder.finish(), {}, std::move(done));
    };
    return broker.wait<braid::Appended>(append)->id;
  }
  void end(braid::Verdict verdict) {
    EXPECT_TRUE(broker.wait<braid::Transactor>([&](auto done) {
      writer_->transactions().end(transactor_, verdict, braid::NextEpoch::same, std::move(done));
    }));
  }

  std::unique_ptr<braid::Client> writer_ = broker.client();
  braid::TopicPtr topic_;
  braid::Transactor transactor_;
};

TEST_F(Gaps, TheLastIdPassesOverMarkersAndWhatIsAbortedOrUndecided) {
  read_from({-1, -1});
  write({"aborted"});
  end(braid::Verdict::abort);
  const EntryId committed = write({"a", "b"});
  EXPECT_EQ(last_id().id(1), (EntryId{-1, -1}));
  end(braid::Verdict::commit);
  EXPECT_EQ(values(client.take()), (Strings{"a", "b"}));
  for (int round = 0; round < 12; ++round) {
    write({"aborted", "too"});
    EXPECT_EQ(last_id().id(1), committed);
    end(braid::Verdict::abort);
    EXPECT_EQ(last_id().id(1), committed);
  }
  EXPECT_EQ(Proto(last_id().text(1)).number(4), 1);
  EXPECT_LT(last_id().id(3), committed);
  client.ack_through(committed);
  EXPECT_EQ(last_id().id(3), committed);
}

TEST_F(Gaps, AnUndecidedEntryCanBeSoughtByIdAndByTime) {
  write({"a"});
  broker.advance(5ms);
  const braid::Timestamp then = broker.now();
  const EntryId undecided = write({"b"});
  read_from(undecided);
  WireClient other(broker);
  other.subscribe("t", kExclusive);
  other.send(frame(kSeek, num(1, 1) + num(2, 9) + num(4, then)));
  end(braid::Verdict::commit);
  EXPECT_EQ(values(client.take()), Strings{"b"});
  EXPECT_EQ(values(backlog()), Strings{"b"});
}

TEST_F(Gaps, CompactionKeepsIdsAndIndexesAndCostsNoPermits) {
  const EntryId removed = write({"a", "b"});
  const EntryId thinned = write({"a", "b", "a"});
  end(braid::Verdict::commit);
  broker.advance(15s);

  const Replies messages = read_from(removed, 1);
  ASSERT_EQ(messages.size(), 1);
  EXPECT_EQ(messages[0].id(2), thinned);
  EXPECT_EQ(messages[0].index, 4);
  EXPECT_EQ(messages[0].numbers.at(4), Numbers{6});
  seek(id_field(3, thinned, num(5, 4)));
  EXPECT_EQ(read_from(removed).at(0).numbers.at(4), Numbers{4});
  close();

  // The C++ client leaves the bits of the removed indexes set.
  consume(kExclusive);
  client.ack(thinned, num(5, 1));
  close();
  EXPECT_TRUE(backlog().empty());
}

TEST_F(Gaps, TheCppClientGetsAThinnedBatchThatItCanFinish) {
  const EntryId thinned = write({"a", "b", "a"});
  end(braid::Verdict::commit);
  broker.advance(15s);
  client = WireClient(broker, kCpp);
  const Replies messages = consume(kExclusive);
  EXPECT_EQ(values(messages), (Strings{"b", "a"}));
  EXPECT_FALSE(messages.at(0).has(4));

  // Its indexes are not the entry's, on this connection or a later one.
  client.ack(thinned, num(5, 1));
  close();
  client.subscribe("t", kExclusive);
  client.ack(thinned, num(5, 1));
  EXPECT_EQ(values(client.flow(5)), (Strings{"b", "a"}));
  client.ack(thinned);
  close();
  EXPECT_TRUE(backlog().empty());
}

TEST_F(Gaps, TheCppClientGetsGapsClosedOnlyOnceTheBatchHasComeBack) {
  write({"a", "b", "c", "b"});
  end(braid::Verdict::commit);
  broker.advance(15s);
  client = WireClient(broker, kCpp);
  EXPECT_EQ(consume(kExclusive).at(0).numbers.at(4), Numbers{13});
  close();
  EXPECT_EQ(values(consume(kExclusive)), (Strings{"a", "c", "b"}));
}

TEST_F(Gaps, TheLastIdNamesTheLastRecordThatCompactionLeft) {
  const auto policy = braid::TopicPolicy{.ledger_ms = 1000, .cleanup = braid::Cleanup::compaction, .tombstone_ms = 0};
  EXPECT_TRUE(broker.wait<braid::TopicPtr>(
      [&](auto done) { writer_->alter_topic(topic_, {.policy = policy}, std::move(done)); }));
  const EntryId thinned = write({"a", "b", "c"});
  broker.publish("t", {{.key = "c"}});
  end(braid::Verdict::commit);
  broker.advance(30s);
  read_from({-1, -1});
  EXPECT_EQ(last_id().id(1), thinned);
  EXPECT_EQ(Proto(last_id().text(1)).number(4), 1);
}

class SmallFrames : public Consuming {
 protected:
  SmallFrames() : Consuming({{"native.max_message_bytes", "1024"}}) {}
};

TEST_F(SmallFrames, AnEntryTooLargeForItsClientIsPassedOverButKept) {
  const std::string large(20'000, 'x');
  store_foreign({large});
  store_foreign({"small"});
  const Replies messages = consume(kExclusive, 1);
  ASSERT_EQ(values(messages), Strings{"small"});
  client.ack_through(messages[0].id(2));
  close();

  client = WireClient(broker, kCpp);
  EXPECT_EQ(values(consume(kExclusive)), Strings{large});
}

}  // namespace
}  // namespace pulsar_wire
