// Sends and acknowledgements that take effect together.
#include "native/scene.h"
#include "support/native_transaction.h"

namespace conformance::native {
namespace {

constexpr const char* kRules = "Pulsar transactions, How transactions work";

CASE(Transactions, ShowTheirMessagesOnlyOnceCommitted, kRules) {
  Session one, other;
  Transaction transaction;
  for (Session* session : {&one, &other}) session->subscribe(1, {.permits = 100});
  const Ids ids{transaction.send(one, {"a"}), transaction.send(one, {"b", 3}), one.send("plain, and behind them")};
  const Id elsewhere = transaction.send(other, {"c"});
  EXPECT_TRUE(one.gets_no(kMessage));
  transaction.commit();
  EXPECT_EQ(one.receive(3), ids);
  EXPECT_EQ(other.receive(), elsewhere);
  const Id next = one.send("after the marker");
  EXPECT_EQ(one.receive(), next);
}

CASE(Transactions, NeverShowWhatWasAborted, kRules) {
  Session session;
  Transaction aborted, committed;
  aborted.send(session, {"aborted"});
  const Id kept = committed.send(session, {"committed"});
  aborted.send(session, {"aborted", 2});
  committed.commit();
  aborted.abort();
  EXPECT_EQ(unacknowledged(session), Ids{kept});
}

CASE(Transactions, AbortWhenTheirTimeIsUp, "PulsarApi.proto, CommandNewTxn: the timeout is in milliseconds") {
  Session session;
  session.subscribe(1, {.permits = 10});
  session.open_producer();
  Transaction forgotten(Millis{4000});
  forgotten.send(session, {"never committed"});
  const Id behind = session.send("behind it");
  EXPECT_EQ(session.receive(), behind);
  const int code = refusal_of([&] { forgotten.commit(); }).code;
  EXPECT_TRUE(code == kInvalidTxnStatus || code == kTransactionNotFound) << code;
}

CASE(Transactions, TakeNothingMoreOnceEnded, kRules) {
  Session session;
  Transaction transaction;
  transaction.send(session, {"a"});
  transaction.abort();
  for (const int code : {refusal_of([&] { transaction.add_topic(session.topic); }).code,
                         refusal_of([&] { transaction.commit(); }).code}) {
    EXPECT_TRUE(code == kInvalidTxnStatus || code == kTransactionNotFound) << code;
  }
}

CASE(Transactions, KeepTheLastIdOnADeliverableMessage, "PulsarApi.proto, CommandGetLastMessageIdResponse") {
  Session session;
  session.subscribe(1);
  const auto last = [&session] { return id_in(session.last_id(1), 1); };
  const Id plain = session.send("plain");
  Transaction committed, aborted;
  const Id inside = committed.send(session, {"committed"});
  EXPECT_EQ(last(), plain);
  committed.commit();
  wait_until("the committed message is the last", [&] { return last() == inside; });
  aborted.send(session, {"aborted"});
  aborted.abort();
  EXPECT_EQ(last(), inside);
}

// Three messages that consumer 1 has been sent.
struct Input : Session {
  explicit Input(SubscriptionType type) {
    subscribe(1, {.type = type, .permits = 100});
    ids = {send("a"), send("b"), send("c")};
    receive(3);
  }

  Ids ids;
};

CASE(Transactions, CommitAcknowledgementsWithTheirSends, kRules) {
  Input input(kShared);
  Session output;
  Transaction transaction;
  transaction.acknowledge(input, 1, kIndividual, input.ids[1]);
  const Id result = transaction.send(output, {"result"});
  transaction.commit();
  input.close_consumer(1);
  EXPECT_EQ(unacknowledged(input), (Ids{input.ids[0], input.ids[2]}));
  EXPECT_EQ(unacknowledged(output), Ids{result});
}

CASE(Transactions, CommitACumulativeAcknowledgement, kRules) {
  Input input(kExclusive);
  Transaction transaction;
  transaction.acknowledge(input, 1, kCumulative, input.ids[1]);
  transaction.commit();
  // Pulsar answers the commit before it moves the subscription.
  wait_until("the mark moves", [&] { return id_in(input.last_id(1), 3) == input.ids[1]; });
  input.close_consumer(1);
  EXPECT_EQ(unacknowledged(input), Ids{input.ids[2]});
}

CASE(Transactions, UndoACumulativeAcknowledgementOnAbort, kRules) {
  Input input(kExclusive);
  Transaction transaction;
  transaction.acknowledge(input, 1, kCumulative, input.ids[1]);
  input.close_consumer(1);
  transaction.abort();
  EXPECT_EQ(unacknowledged(input), input.ids);
}

CASE(Transactions, DeliverAgainWhatAnAbortedOneAcknowledged, kRules) {
  Input input(kShared);
  Transaction aborted, second;
  aborted.acknowledge(input, 1, kIndividual, input.ids[1]);
  aborted.abort();
  EXPECT_EQ(input.receive(), input.ids[1]);
  second.acknowledge(input, 1, kIndividual, input.ids[1]);
  second.commit();
}

CASE(Transactions, KeepWhatTheyAcknowledgeFromOtherConsumers, kRules) {
  Input input(kShared);
  Transaction transaction;
  transaction.acknowledge(input, 1, kIndividual, input.ids[0]);
  input.close_consumer(1);
  input.subscribe(2, {.type = kShared, .permits = 100});
  EXPECT_EQ(input.receive(2), (Ids{input.ids[1], input.ids[2]}));
  transaction.abort();
  EXPECT_EQ(input.receive(), input.ids[0]);
}

CASE(Transactions, ConflictOverOneMessageWithACodeAndAText,
     "PulsarApi.proto, CommandAckResponse; TransactionConflict") {
  Input input(kShared);
  Transaction first, second;
  first.acknowledge(input, 1, kIndividual, input.ids[0]);
  const Refused conflict = refusal_of([&] { second.acknowledge(input, 1, kIndividual, input.ids[0]); });
  EXPECT_EQ(conflict.code, kTransactionConflict);
  EXPECT_NE(conflict.name, "") << "message";
  first.commit();
  EXPECT_EQ(refusal_of([&] { second.acknowledge(input, 1, kIndividual, input.ids[0]); }).code, kTransactionConflict);
  second.abort();
}

CASE(Transactions, MayShareABatchByIndex, kRules) {
  Session session;
  session.subscribe(1, {.type = kShared, .permits = 100});
  const Id id = session.send("a", 3);
  session.receive();
  const auto leaving_open = [](std::uint64_t bits) { return number_field(5, bits) + number_field(6, 3); };
  Transaction first, second;
  first.acknowledge(session, 1, kIndividual, id, leaving_open(0b110));
  second.acknowledge(session, 1, kIndividual, id, leaving_open(0b011));
  first.commit();
  second.commit();
  session.close_consumer(1);
  session.subscribe(2, {.type = kShared, .permits = 100});
  EXPECT_EQ(session.take().command.numbers(4), std::vector<std::uint64_t>{0b010});
}

}  // namespace
}  // namespace conformance::native
