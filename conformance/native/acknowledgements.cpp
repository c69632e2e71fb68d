// What each kind of acknowledgement settles.
#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kAckRules = "Pulsar concepts, Acknowledgment; binary protocol, Command Ack";

CASE(Acknowledgements, IndividualOnesLeaveHoles, kAckRules) {
  Scene scene;
  Consumer first(scene.client, scene.topic, "s");
  scene.send(numbered(0, 5));
  const std::vector<Message> messages = first.take(5);
  first.acknowledge({messages[0], messages[2], messages[4]});
  first.close();
  Consumer second(scene.client, scene.topic, "s");
  EXPECT_EQ(scene.rest_of(second), (Values{"message 1", "message 3"}));
}

CASE(Acknowledgements, ACumulativeOneCoversAllBefore, kAckRules) {
  Scene scene;
  Consumer first(scene.client, scene.topic, "s");
  scene.send(numbered(0, 5));
  first.acknowledge_cumulative(first.take(5)[2]);
  first.close();
  Consumer second(scene.client, scene.topic, "s");
  EXPECT_EQ(scene.rest_of(second), numbered(3, 5));
  Consumer other(scene.client, scene.topic, "keeper");
  EXPECT_EQ(values_of(other.take(5)), numbered(0, 5)) << "another subscription is untouched";
}

// What comes again after messages 0 and 2 of a batch of four are acknowledged.
Values rest_of_a_batch(bool by_index) {
  Scene scene(kBatched);
  const Options options = from_start("Shared", {{"batch_index_ack_enabled", by_index}});
  Consumer first(scene.client, scene.topic, "s", options);
  scene.send(numbered(0, 4));
  const std::vector<Message> messages = first.take(4);
  first.acknowledge({messages[0], messages[2]});
  first.close();
  Consumer second(scene.client, scene.topic, "s", options);
  return scene.rest_of(second);
}

constexpr const char* kBatchIndexRule =
    "Pulsar concepts, Acknowledgment: batch index acknowledgment avoids dispatching acknowledged messages";

CASE(Acknowledgements, OfPartOfABatchBringItAllBack, kBatchIndexRule) {
  EXPECT_EQ(rest_of_a_batch(false), numbered(0, 4));
}

CASE(Acknowledgements, ByBatchIndexSpareWhatIsDone, kBatchIndexRule) {
  EXPECT_EQ(rest_of_a_batch(true), (Values{"message 1", "message 3"}));
}

// The fields ack_set and batch_size of MessageIdData.
std::string still_open(const std::vector<std::uint64_t>& words, int size) {
  std::string fields;
  for (const std::uint64_t word : words) fields += number_field(5, word);
  return fields + number_field(6, size);
}

CASE(Acknowledgements, AnAckSetMarksWhatIsStillOpen,
     "PulsarApi.proto, MessageIdData.ack_set and CommandMessage.ack_set") {
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  Session session;
  session.subscribe(1, {.type = kShared, .permits = 100});
  const Id id = session.send("a", 68);
  const Delivery whole = session.take();
  session.acknowledge(1, kIndividual, id_field(3, id, still_open({kAll - 0b0101, 0b1111}, 68)));
  session.acknowledge(1, kIndividual, id_field(3, id, still_open({kAll, 0b1101}, 68)));
  session.close_consumer(1);

  session.subscribe(2, {.type = kShared, .permits = 100});
  const Delivery again = session.take();
  EXPECT_EQ(again.body, whole.body);
  EXPECT_EQ(again.command.numbers(4), (std::vector<std::uint64_t>{kAll - 0b0101, 0b1101}));
  session.acknowledge(2, kIndividual, id_field(3, id, still_open({0b0101, 0b0010}, 68)));
  session.close_consumer(2);
  EXPECT_EQ(unacknowledged(session), Ids{});
}

CASE(Acknowledgements, WithoutAnAckSetCoverTheWholeBatch, kAckRules) {
  Session session;
  session.subscribe(1, {.permits = 100});
  const Ids ids{session.send("a", 4), session.send("b", 4)};
  session.receive(2);
  session.acknowledge(1, kIndividual, id_field(3, ids[1], number_field(4, 0)));
  session.close_consumer(1);
  EXPECT_EQ(unacknowledged(session), Ids{ids[0]});
}

CASE(Acknowledgements, ACumulativeOneMayEndInsideABatch, kBatchIndexRule) {
  Session session;
  session.subscribe(1, {.permits = 100});
  const Ids ids{session.send("a"), session.send("b", 4)};
  session.receive(2);
  session.acknowledge(1, kCumulative, id_field(3, ids[1], still_open({0b1100}, 4)));
  session.close_consumer(1);
  session.subscribe(2, {.permits = 100});
  const Delivery again = session.take();
  EXPECT_EQ(again.id, ids[1]);
  EXPECT_EQ(again.command.numbers(4), std::vector<std::uint64_t>{0b1100});
}

CASE(Acknowledgements, AreAnsweredOnRequest, "Pulsar binary protocol, Command AckResponse") {
  Session session;
  session.subscribe(1);
  const std::vector<Id> ids{session.send("a"), session.send("b")};
  session.flow(1, 1);
  const Fields answer = session.acknowledge(1, kIndividual, session.receive());
  EXPECT_EQ(answer.number(6), session.requests);
  session.close_consumer(1);
  session.subscribe(2);
  session.flow(2, 1);
  EXPECT_EQ(session.receive(), ids[1]);
}

void cumulative_does_nothing(SubscriptionType type, std::size_t named) {
  Session session;
  session.subscribe(1, {.type = type, .permits = 10});
  const Ids ids{session.store({.value = "a", .key = "key"}), session.store({.value = "b", .key = "key"})};
  session.receive(2);
  session.acknowledge(1, kCumulative, (named == 2 ? id_field(3, ids[0]) : "") + id_field(3, ids[1]));
  session.close_consumer(1);
  EXPECT_EQ(unacknowledged(session), ids);
}

constexpr const char* kCumulativeRule = "Pulsar concepts, Acknowledgment: it cannot be cumulative on a shared type";

CASE(Acknowledgements, ACumulativeOneDoesNothingOnShared, kCumulativeRule) { cumulative_does_nothing(kShared, 1); }

CASE(Acknowledgements, ACumulativeOneDoesNothingOnKeyShared, kCumulativeRule) {
  cumulative_does_nothing(kKeyShared, 1);
}

CASE(Acknowledgements, ACumulativeOneDoesNothingWithSeveralIds, "PulsarApi.proto, CommandAck.message_id") {
  cumulative_does_nothing(kExclusive, 2);
}

}  // namespace
}  // namespace conformance::native
