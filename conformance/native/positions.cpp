// Readers, the last id, and seeking.
#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kReaderRules = "PulsarApi.proto, CommandSubscribe: durable and start_message_id";

CASE(Readers, StartAtTheEarliestOrLatestMessage, kReaderRules) {
  Scene scene;
  scene.send(numbered(0, 2));
  Reader latest(scene.client, scene.topic, kLatest);
  Reader earliest(scene.client, scene.topic);
  scene.send(numbered(2, 3));
  EXPECT_EQ(scene.rest_of(latest), numbered(2, 3));
  EXPECT_EQ(values_of(earliest.take(3)), numbered(0, 3));
}

void starts_after_the_third(const Options& producer_options) {
  Scene scene(producer_options);
  scene.send(numbered(0, 5));
  const MessageId third = Reader(scene.client, scene.topic).take(3)[2].id;
  Reader reader(scene.client, scene.topic, third);
  EXPECT_EQ(scene.rest_of(reader), numbered(3, 5));
}

CASE(Readers, StartAfterAnId, kReaderRules) { starts_after_the_third(kUnbatched); }

CASE(Readers, StartInsideABatch, kReaderRules) { starts_after_the_third(kBatched); }

CASE(Readers, KnowWhetherAMessageIsAvailable, "PulsarApi.proto, CommandGetLastMessageIdResponse") {
  Scene scene(kBatched);
  Reader reader(scene.client, scene.topic);
  EXPECT_FALSE(reader.has_message_available());
  scene.send(numbered(0, 3));
  for (int left = 3; left > 0; --left) {
    EXPECT_TRUE(reader.has_message_available()) << left << " left";
    reader.take(1);
  }
  EXPECT_FALSE(reader.has_message_available());
  EXPECT_FALSE(Reader(scene.client, scene.topic, kLatest).has_message_available());
}

Subscribing reader_at(const Id& start) {
  return {.name = "reader", .from_start = false, .more = number_field(8, 0) + id_field(9, start)};
}

CASE(Readers, AreSentTheEntryThatTheyName, kReaderRules) {
  Session session;
  const Ids ids{session.send("a"), session.send("b"), session.send("c")};
  session.subscribe(1, reader_at(ids[1]));
  session.flow(1, 10);
  EXPECT_EQ(session.receive(2), (Ids{ids[1], ids[2]}));
}

CASE(Readers, ADurableSubscriptionIgnoresTheStartId, kReaderRules) {
  Session session;
  const Ids ids{session.send("a"), session.send("b"), session.send("c")};
  session.subscribe(1, {.permits = 10, .more = id_field(9, ids[2])});
  EXPECT_EQ(session.receive(3), ids);
}

CASE(Readers, LeaveNoPositionBehind, kReaderRules) {
  Session session;
  const Ids ids{session.send("a"), session.send("b")};
  for (const int consumer : {1, 2}) {
    session.subscribe(consumer, reader_at(kNoId));
    session.flow(consumer, 10);
    EXPECT_EQ(session.receive(2), ids);
    session.acknowledge(consumer, kCumulative, ids[1]);
    session.close_consumer(consumer);
  }
}

constexpr const char* kLastIdRules = "PulsarApi.proto, CommandGetLastMessageIdResponse";

int batch_index_in(const Fields& answer) { return static_cast<int>(answer.message(1).number_or(4, -1)); }

// As clients work it out.
bool has_more(Session& session, int consumer) {
  const Fields answer = session.last_id(consumer);
  return id_in(answer, 1).second >= 0 && id_in(answer, 3) < id_in(answer, 1);
}

CASE(LastId, NamesTheLastMessageOrNone, kLastIdRules) {
  Session session;
  session.subscribe(1);
  EXPECT_EQ(id_in(session.last_id(1), 1).second, -1);
  for (const int batched : {4, 0, 1}) {
    const Id id = session.send("a", batched);
    const Fields answer = session.last_id(1);
    EXPECT_EQ(id_in(answer, 1), id);
    EXPECT_EQ(batch_index_in(answer), batched - 1);
  }
}

CASE(LastId, IsAboveTheMarkWhileSomethingIsLeft, kLastIdRules) {
  Session session;
  session.subscribe(1, {.permits = 10});
  EXPECT_FALSE(has_more(session, 1));
  const Ids ids{session.send("a"), session.send("b", 3)};
  for (const Id& id : session.receive(ids.size())) {
    EXPECT_TRUE(has_more(session, 1));
    session.acknowledge(1, kCumulative, id);
  }
  EXPECT_FALSE(has_more(session, 1));
}

// Returns once the broker has answered, after closing `closed` consumers.
void seek(Session& session, int consumer, const std::string& place, std::size_t closed = 1) {
  session.call(kSeek, number_field(1, consumer) + session.request(2) + place, kSuccess);
  ASSERT_EQ(session.passed_over(kCloseConsumer), closed);
  for (std::size_t count = 0; count < closed; ++count) session.next(kCloseConsumer);
}

CASE(LastId, ShowsWhatASeekByTimeLeaves, kLastIdRules) {
  Session session;
  session.subscribe(1);
  const std::int64_t before = time_of_day() - 60'000;
  session.send("a");
  session.send("b");
  for (const std::int64_t time : {before + 3'600'000, before}) {
    seek(session, 1, number_field(4, time));
    session.subscribe(1);
    EXPECT_EQ(has_more(session, 1), time == before);
  }
}

CASE(Seeking, ByIdDeliversAgainFromThatMessage, "PulsarApi.proto, CommandSeek.message_id") {
  Scene scene;
  Consumer consumer(scene.client, scene.topic, "s", {{"start_message_id_inclusive", true}});
  scene.send(numbered(0, 5));
  const std::vector<Message> messages = consumer.take(5);
  consumer.seek(messages[2].id);
  EXPECT_EQ(values_of(consumer.take(3)), numbered(2, 5));
  EXPECT_EQ(scene.rest_of(consumer), Values{});
}

CASE(Seeking, ByTimeFindsTheFirstMessageAtOrAfterIt, "PulsarApi.proto, CommandSeek.message_publish_time") {
  Scene scene;
  Reader reader(scene.client, scene.topic);
  scene.send({"early"});
  // The broker may go by its own clock, so the sought time lies clear of both messages.
  const std::int64_t between = time_of_day() + 50;
  outlast(between + 50);
  scene.send({"late"});
  reader.take(2);
  reader.seek(between);
  EXPECT_EQ(scene.rest_of(reader), Values{"late"});
}

constexpr const char* kSeekRules = "PulsarApi.proto, CommandSeek";

CASE(Seeking, ClosesEveryConsumerAndUndoesAcknowledgements, kSeekRules) {
  Session session;
  session.subscribe(9, {.name = "keeper"});
  session.subscribe(1, {.type = kShared, .permits = 10});
  const Ids ids{session.send("a"), session.send("b"), session.send("c")};
  for (const Id& id : session.receive(3)) session.acknowledge(1, kIndividual, id);
  session.subscribe(2, {.type = kShared});
  seek(session, 1, id_field(3, ids[1]), 2);
  EXPECT_EQ(unacknowledged(session), (Ids{ids[1], ids[2]}));
}

CASE(Seeking, ForwardSkipsWhatLiesBetween, kSeekRules) {
  Session session;
  session.subscribe(1);
  const Ids ids{session.send("a"), session.send("b"), session.send("c")};
  seek(session, 1, id_field(3, ids[2]));
  EXPECT_EQ(unacknowledged(session), Ids{ids[2]});
}

CASE(Seeking, AReaderKeepsThePlaceWhenItSubscribesAgain, kSeekRules) {
  Session session;
  const Ids ids{session.send("a"), session.send("b"), session.send("c")};
  session.subscribe(1, reader_at(kNoId));
  seek(session, 1, id_field(3, ids[2]));
  session.subscribe(1, reader_at(kNoId));
  session.flow(1, 10);
  EXPECT_EQ(session.receive(), ids[2]);
}

}  // namespace
}  // namespace conformance::native
