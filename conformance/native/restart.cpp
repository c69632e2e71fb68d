// What a kill must not change.
#include "native/scene.h"
#include "support/native_transaction.h"
#include "support/process.h"

namespace conformance::native {
namespace {

CASE(Restart, KeepsMessagesAndGoesOnWithHigherIds, "Pulsar concepts, Persistent storage") {
  Session before;
  before.subscribe(1);
  Ids ids{before.send("a"), before.send("b", 3)};
  restart_broker();
  Session after(before.topic);
  ids.push_back(after.send("c"));
  EXPECT_GT(ids[2], ids[1]);
  after.subscribe(1, {.from_start = false, .permits = 10});
  EXPECT_EQ(after.receive(3), ids);
}

CASE(Restart, KeepsAProducersHighestSequenceId, "Pulsar concepts, Message deduplication") {
  const std::string named = bytes_field(4, "writer");
  Session before(deduplicated_topic());
  before.open_producer(named);
  before.post({"batch of 10 to 12", 3}, 10);
  before.receipt();
  restart_broker();
  Session after(before.topic);
  EXPECT_EQ(last_sequence_in(after.open_producer(named)), 12);
  after.post({"again"}, 12);
  EXPECT_EQ(after.receipt(), kNoId);
}

CASE(Restart, KeepsAnOldExclusiveProducerFenced, "PulsarApi.proto, CommandProducer.topic_epoch") {
  const std::string exclusive = number_field(10, 1);
  Session before;
  const std::uint64_t old_epoch = before.open_producer(exclusive).number(5);
  before.close_producer();
  Session(before.topic).open_producer(exclusive);
  restart_broker();
  EXPECT_EQ(refusal_of([&] { Session(before.topic).open_producer(exclusive + number_field(11, old_epoch)); }).code,
            kProducerFenced);
}

CASE(Restart, KeepsDelays, "Pulsar concepts, Delayed message delivery") {
  Session before;
  before.subscribe(1, {.type = kShared, .permits = 10});
  before.store({.value = "in an hour", .metadata = number_field(19, time_of_day() + 3'600'000)});
  const Id soon = before.store({.value = "soon", .metadata = number_field(19, time_of_day() + 3000)});
  restart_broker();
  Session after(before.topic);
  after.subscribe(1, {.type = kShared, .permits = 10});
  EXPECT_EQ(after.receive(), soon);
  EXPECT_TRUE(after.gets_no(kMessage));
}

CASE(Restart, KeepsOpenTransactionsWithTheirAcknowledgements, "Pulsar transactions, Pending acknowledge state") {
  Session before, output;
  before.subscribe(1, {.type = kShared, .permits = 10});
  const Ids ids{before.send("committed"), before.send("aborted"), before.send("untouched")};
  before.receive(3);
  Transaction committed, aborted;
  committed.acknowledge(before, 1, kIndividual, ids[0]);
  aborted.acknowledge(before, 1, kIndividual, ids[1]);
  const Id result = committed.send(output, {"result"});
  aborted.send(output, {"no result"});
  restart_broker();

  Session after(before.topic), results(output.topic);
  after.subscribe(1, {.type = kShared, .permits = 10});
  EXPECT_EQ(after.receive(), ids[2]);
  committed.reconnect();
  committed.commit();
  aborted.reconnect();
  aborted.abort();
  EXPECT_EQ(after.receive(), ids[1]);
  after.close_consumer(1);
  EXPECT_EQ(unacknowledged(after), (Ids{ids[1], ids[2]}));
  EXPECT_EQ(unacknowledged(results), Ids{result});
}

CASE(Restart, KeepsRedeliveryCounts, "docs/native.md: redelivery counts survive a restart") {
  Session before;
  before.subscribe(1, {.type = kShared, .permits = 10});
  const Ids ids{before.send("failing"), before.send("fine")};
  before.receive(2);
  for (std::uint64_t count = 1; count <= 3; ++count) {
    before.redeliver(1, ids[0]);
    EXPECT_EQ(before.take().redelivery_count(), count);
  }
  // A request to redeliver has no answer, so a later receipt stands for it.
  before.acknowledge(1, kIndividual, ids[1]);
  restart_broker();
  Session after(before.topic);
  after.subscribe(1, {.type = kShared, .permits = 10});
  const Delivery again = after.take();
  EXPECT_EQ(again.id, ids[0]);
  EXPECT_GE(again.redelivery_count(), 3U);
  EXPECT_LE(again.redelivery_count(), 4U) << "the kill may count as one more";
}

CASE(Restart, KeepsAHundredThousandHolesExactly, "docs/native.md: an acknowledgement's receipt means it is on disk") {
  constexpr std::size_t kHoles = 100'000;
  constexpr int kWindow = 1000;
  Session before;
  before.open_producer();
  Session consumer(before.topic);
  consumer.subscribe(1, {.permits = 3 * kHoles});
  Ids holes;
  while (holes.size() < kHoles) {
    std::string sends;
    for (int count = 0; count < kWindow; ++count) sends += send_frame({"m"}, before.next_sequence++);
    before.socket.send(sends);
    std::string acknowledged;
    for (int count = 0; count < kWindow; count += 2) {
      holes.push_back(before.receipt());
      acknowledged += id_field(3, before.receipt());
    }
    for (int count = 0; count < kWindow; ++count) consumer.next(kMessage);
    consumer.acknowledge(1, kIndividual, acknowledged);
  }
  // A broker that stores its state only now and then loses the last of these.
  for (const Id& id : {before.send("a"), before.send("b"), before.send("c")}) {
    ASSERT_EQ(consumer.receive(), id);
    consumer.acknowledge(1, kIndividual, id);
  }
  restart_broker();
  Session after(before.topic);
  ASSERT_EQ(admin_value(path_of(after.topic) + "/stats", "/subscriptions/s/msgBacklog"), std::to_string(kHoles));
  const Ids left = unacknowledged(after);
  ASSERT_EQ(left.size(), kHoles);
  EXPECT_TRUE(left == holes);
}

}  // namespace
}  // namespace conformance::native
