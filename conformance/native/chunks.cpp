// Messages that are sent in pieces.
#include <set>

#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kChunkRules = "Pulsar concepts, Chunking";

CASE(Chunks, CarryAMessagePastTheSizeLimit, kChunkRules) {
  Scene scene(Options{{"chunking_enabled", true}});
  Consumer first(scene.client, scene.topic, "s");
  const std::string value = random_bytes(17 << 20, 1);
  scene.producer.send({{value, "key", {{"a", "1"}}}});
  const Message message = first.take(1)[0];
  EXPECT_EQ(show(message.value), show(value));
  EXPECT_EQ(message.key, "key");
  EXPECT_EQ(message.properties.at("a"), "1");
  first.acknowledge({message});
  first.close();
  Session session(scene.topic);
  EXPECT_EQ(unacknowledged(session), Ids{});
}

CASE(Chunks, EachGetsAReceiptAndTheNextMessageAHigherId, kChunkRules) {
  Session session;
  const Ids ids = session.send_chunks(chunks_of(random_bytes(4000, 1), 4, "u"), 0);
  EXPECT_GT(ids[0], kNoId);
  EXPECT_TRUE(std::ranges::is_sorted(ids));
  EXPECT_GT(session.send("next"), ids.back());
}

CASE(Chunks, OfTwoProducersMayInterleave, kChunkRules) {
  Scene scene;
  Consumer consumer(scene.client, scene.topic, "s");
  Session one(scene.topic), other(scene.topic);
  const Values values{random_bytes(3000, 1), random_bytes(3000, 2)};
  for (std::size_t index = 0; index < 3; ++index) {
    one.send_chunks({chunks_of(values[0], 3, "one-0")[index]}, 0);
    other.send_chunks({chunks_of(values[1], 3, "other-0")[index]}, 0);
  }
  EXPECT_EQ(scene.rest_of(consumer), values);
}

CASE(Chunks, OfAnAbandonedMessageHoldNothingUp, kChunkRules) {
  Scene scene;
  Consumer consumer(scene.client, scene.topic, "s");
  Session(scene.topic).send_chunks({chunks_of(random_bytes(3000, 1), 3, "gone-0")[0]}, 0);
  EXPECT_EQ(scene.rest_of(consumer), Values{});
}

CASE(Chunks, OfOneMessageGoToOneSharedConsumer, kChunkRules) {
  Session session;
  for (const int consumer : {1, 2, 3}) session.subscribe(consumer, {.type = kShared});
  std::map<std::string, std::string> sent, received;
  for (int number = 0; number < 6; ++number) {
    const std::string uuid = concat("raw-", number);
    sent[uuid] = random_bytes(4000, number);
    session.send_chunks(chunks_of(sent[uuid], 4, uuid), number);
  }
  // Too few for any one consumer to get everything.
  for (const int consumer : {1, 2, 3}) session.flow(consumer, 5);
  std::map<std::string, std::set<int>> takers;
  for (std::size_t size = 0; size < 6UL * 4000;) {
    const Delivery chunk = session.take();
    received[chunk.metadata.bytes(26)] += chunk.body;
    takers[chunk.metadata.bytes(26)].insert(chunk.consumer);
    size += chunk.body.size();
    session.flow(chunk.consumer, 1);
  }
  for (const auto& [uuid, value] : sent) {
    EXPECT_EQ(takers[uuid].size(), 1U) << uuid;
    EXPECT_EQ(show(received[uuid]), show(value));
  }
}

CASE(Chunks, ComeAgainWholeToTheNextConsumer, kChunkRules) {
  Scene scene;
  const std::string value = random_bytes(3000, 1);
  Session(scene.topic).send_chunks(chunks_of(value, 3, "raw-0"), 0);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(show(Consumer(scene.client, scene.topic, "s", from_start("Shared")).take(1)[0].value), show(value));
  }
}

}  // namespace
}  // namespace conformance::native
