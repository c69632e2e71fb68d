// Resends on a topic that deduplicates.
#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kRules = "Pulsar concepts, Message deduplication";

// A named producer, and a consumer of what it sends.
struct Writer : Session {
  explicit Writer(const std::string& name = deduplicated_topic()) : Session(name) {
    subscribe(1, {.from_start = false, .permits = 100});
    first_answer = open();
  }

  std::int64_t open() { return last_sequence_in(open_producer(bytes_field(4, "writer"))); }

  Id send_as(std::uint64_t sequence, const Entry& entry) {
    post(entry, sequence);
    return receipt();
  }

  std::int64_t first_answer;
};

CASE(Deduplication, DropsWhatIsNotAboveTheHighestSequenceId, kRules) {
  Writer writer;
  const Id first = writer.send_as(5, {"batch of 5 to 7", 3});
  for (const std::uint64_t sequence : {7, 5, 0}) {
    writer.post({"again"}, sequence);
    const Fields receipt = writer.next(kSendReceipt).command;
    EXPECT_EQ(receipt.number(2), sequence);
    EXPECT_EQ(id_in(receipt, 3), kNoId);
  }
  const Id second = writer.send_as(8, {"next"});
  EXPECT_EQ(writer.receive(2), (Ids{first, second}));
}

CASE(Deduplication, TellsAReturningProducerWhereItWas, "PulsarApi.proto, CommandProducerSuccess.last_sequence_id") {
  Writer writer;
  EXPECT_EQ(writer.first_answer, -1);
  writer.send_as(40, {"batch of 40 to 42", 3});
  writer.close_producer();
  EXPECT_EQ(writer.open(), 42);
  EXPECT_EQ(writer.send_as(42, {"again"}), kNoId);
  EXPECT_NE(Session(writer.topic).send("another name starts at 0"), kNoId);
}

CASE(Deduplication, ConfirmsNoResendBeforeTheOriginal, kRules) {
  Writer writer;
  Ids stored;
  for (std::uint64_t sequence = 0; sequence < 20; ++sequence) {
    const std::string send = send_frame({"twice"}, sequence, "writer");
    writer.socket.send(send + send);
    Ids receipts;
    for (int answers = 0; answers < 2;) {
      const Frame answer = writer.next();
      if (answer.type == kMessage) continue;
      ++answers;
      if (answer.type == kSendReceipt) {
        receipts.push_back(id_in(answer.command, 3));
      } else {
        ASSERT_EQ(answer.type, kSendError);
        EXPECT_EQ(answer.command.number(3), kPersistenceError);
      }
    }
    ASSERT_FALSE(receipts.empty());
    ASSERT_NE(receipts[0], kNoId);
    EXPECT_TRUE(receipts.size() == 1 || receipts[1] == kNoId);
    stored.push_back(receipts[0]);
  }
  writer.close_consumer(1);
  Session auditor(writer.topic);
  EXPECT_EQ(unacknowledged(auditor), stored);
}

CASE(Deduplication, DoesNotCountARefusedSend, kRules) {
  Writer writer;
  std::string damaged = send_frame({"damaged"}, 3, "writer");
  damaged.back() ^= 1;
  writer.socket.send(damaged);
  writer.next(kSendError);
  const Id id = writer.send_as(3, {"mended"});
  EXPECT_EQ(writer.receive(), id);
}

CASE(Deduplication, JudgesAChunkedMessageByItsLastChunk, kRules) {
  Writer writer;
  Client client;
  Consumer consumer(client, writer.topic, "whole");
  const std::string value = random_bytes(3000, 1);
  for (const Id& id : writer.send_chunks(chunks_of(value, 3, "writer-4"), 4)) EXPECT_NE(id, kNoId);
  // Pulsar stores the early chunks again, and its answer to the last one overtakes theirs.
  EXPECT_GT(std::ranges::count(writer.send_chunks(chunks_of(value, 3, "writer-4"), 4), kNoId), 0);
  writer.send("end");
  EXPECT_EQ(values_of(consumer.take(2)), (Values{value, "end"}));
}

CASE(Deduplication, DoesNotCountAnUnfinishedChunkedMessage, kRules) {
  Writer writer;
  writer.send_as(3, {"whole"});
  const std::vector<Entry> chunks = chunks_of(random_bytes(3000, 1), 3, "writer-4");
  writer.send_chunks({chunks[0], chunks[1]}, 4);
  writer.close_producer();
  EXPECT_EQ(writer.open(), 3);
  EXPECT_NE(writer.send_chunks(chunks, 4).back(), kNoId);
}

CASE(Deduplication, IsOffUnlessAskedFor, kRules) {
  Writer writer(fresh_topic());
  const Ids ids{writer.send_as(1, {"a"}), writer.send_as(1, {"a"})};
  EXPECT_EQ(writer.receive(2), ids);
}

CASE(Deduplication, FollowsTheNamespaceUnlessTheTopicSaysOtherwise, "Pulsar admin API, deduplication policies") {
  const std::string space = fresh_namespace();
  administer("POST", concat("namespaces/", space, "/deduplication"), "true");
  const std::string topic = concat("persistent://", space, "/t");
  create_topic(topic);
  Writer writer(topic);
  writer.send_as(1, {"a"});
  EXPECT_EQ(writer.send_as(1, {"a"}), kNoId);
  set_deduplication(topic, false);
  EXPECT_NE(writer.send_as(1, {"a"}), kNoId);
}

}  // namespace
}  // namespace conformance::native
