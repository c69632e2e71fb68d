#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using namespace std::chrono_literals;

constexpr int kCommit = 0;
constexpr int kAbort = 1;

class Transactions : public NativeTest {
 protected:
  std::int64_t begin() { return coordinator.ask(50, num(1, 5) + num(2, 10'000) + num(3, 0)).number(2); }
  // The error's code, or 0.
  static std::int64_t error_of(const Reply& reply) { return reply.has(4) ? reply.number(4) : 0; }
  std::int64_t end(std::int64_t transaction, int action) {
    return error_of(coordinator.ask(56, num(1, 5) + num(2, transaction) + num(3, 0) + num(4, action)));
  }
  Reply publish(std::int64_t transaction, std::string_view value) {
    return client.publish(0, single(value, num(22, transaction) + num(23, 0)), num(4, transaction) + num(5, 0));
  }
  std::int64_t ack(std::int64_t transaction, EntryId id, const std::string& ack_set = "") {
    return error_of(client.ask(
        kAck, num(1, 1) + num(2, 0) + id_field(3, id, ack_set) + num(6, transaction) + num(7, 0) + num(8, 5)));
  }

  WireClient coordinator{broker};
  WireClient client{broker};
};

TEST_F(Transactions, ThereIsOneCoordinator) {
  const std::string name = "persistent://pulsar/system/transaction_coordinator_assign";
  EXPECT_EQ(coordinator.ask(kPartitions, str(1, name) + num(2, 5)).number(1), 1);
  EXPECT_TRUE(coordinator.ask(kLookup, str(1, name + "-partition-0") + num(2, 5)).has(1));
  EXPECT_FALSE(coordinator.ask(62, num(1, 5) + num(2, 0)).has(2));
  EXPECT_EQ(coordinator.ask(62, num(1, 5) + num(2, 1)).number(2), 20);
}

TEST_F(Transactions, MessagesShowOnlyOnceCommittedAndNoneJoinsAfterTheEnd) {
  client.open_producer("t");
  const std::int64_t kept = begin();
  const std::int64_t dropped = begin();
  EXPECT_EQ(error_of(coordinator.ask(52, num(1, 5) + num(2, kept) + num(3, 0) + str(4, full("t")))), 0);
  publish(dropped, "dropped");
  publish(kept, "kept");
  EXPECT_EQ(end(dropped, kAbort), 0);
  EXPECT_TRUE(backlog().empty());
  EXPECT_EQ(end(kept, kCommit), 0);
  EXPECT_EQ(publish(kept, "late").number(3), kNotAllowed);
  EXPECT_EQ(error_of(coordinator.ask(52, num(1, 5) + num(2, kept) + num(3, 0))), kInvalidTxnStatus);
  EXPECT_EQ(end(kept, kAbort), kInvalidTxnStatus);
  EXPECT_EQ(end(12345, kCommit), kTransactionNotFound);
  EXPECT_EQ(values(backlog()), Strings{"kept"});
}

TEST_F(Transactions, OneThatTimedOutCanBeAbortedButNotCommitted) {
  const std::int64_t transaction = begin();
  broker.advance(11s);
  EXPECT_EQ(end(transaction, kCommit), kInvalidTxnStatus);
  EXPECT_EQ(end(transaction, kAbort), 0);
}

TEST_F(Transactions, AConsumerThatGetsAnAbortedMessageAcknowledgesNoOtherOfItsBatch) {
  const EntryId id = store({batch({"a", "b", "c"})}).at(0);
  client.subscribe("t", kShared);
  client.flow(1);
  WireClient other(broker);
  other.subscribe("t", kShared);
  other.flow(10);
  const std::int64_t transaction = begin();
  ack(transaction, id, num(5, 6));
  end(transaction, kAbort);
  EXPECT_EQ(other.take().at(0).numbers.at(4), Numbers{1});
  other.ack(id);
  other.ack(id);
  client.peer.reset();
  broker.run();
  EXPECT_EQ(other.take().at(0).numbers.at(4), Numbers{6});
}

TEST_F(Transactions, TwoCanShareABatchButNotAMessage) {
  const EntryId id = store({batch({"a", "b"})}).at(0);
  client.subscribe("t", kShared);
  client.flow(10);
  const std::int64_t first = begin();
  const std::int64_t second = begin();
  EXPECT_EQ(ack(first, id, num(5, 2)), 0);
  EXPECT_EQ(ack(second, id, num(5, 2)), kTransactionConflict);
  EXPECT_EQ(ack(second, id, num(5, 1)), 0);
  EXPECT_EQ(end(first, kCommit), 0);
  EXPECT_EQ(end(second, kAbort), 0);
  EXPECT_EQ(client.take().at(0).numbers.at(4), Numbers{2});
}

}  // namespace
}  // namespace pulsar_wire
