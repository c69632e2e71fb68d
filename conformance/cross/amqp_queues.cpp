// AMQP's queues and streams over a topic that Kafka's clients use too.
#include <algorithm>
#include <array>

#include "amqp/peer.h"
#include "support/kafka.h"

namespace conformance::amqp {
namespace {

// "PARTITION OFFSET VALUE"
std::string place_of(const kafka::Record& record) {
  return concat(record.partition, ' ', record.offset, ' ', record.value.value());
}

std::string place_of(const Message& message) {
  return concat(header(message, "braid-partition").number, ' ', header(message, "braid-offset").number, ' ',
                message.body);
}

CASE(Workers, ShareWhatKafkaProducedAndKafkaReplaysIt, "docs/topic-model.md: a queue is a subscription to its topic") {
  constexpr int kPartitions = 3;
  constexpr int kJobs = 600;
  constexpr int kPrefetch = 5;
  const std::string topic = kafka::fresh_topic(kPartitions);
  std::array<Peer, 3> workers;
  std::optional<Peer> doomed(std::in_place);
  for (Peer* worker : {&workers[0], &workers[1], &workers[2], &*doomed}) {
    worker->channel.declare_queue(topic);
    worker->channel.qos(kPrefetch);
    worker->channel.consume(topic);
  }
  std::vector<kafka::Record> jobs;
  for (const std::string& number : numbers(kJobs)) jobs.push_back({"job " + number, number});
  kafka::Producer().produce(topic, jobs);

  const Texts abandoned = bodies(doomed->channel.take(kPrefetch));
  // Each partition sends each worker its prefetch. What is still on its way when one dies would count as redelivered
  // too.
  doomed->await_ready(topic, kJobs - (static_cast<int>(workers.size()) + 1) * kPartitions * kPrefetch);
  doomed.reset();
  Texts acknowledged;
  const auto finish = [&](Peer& worker, const Message& job) {
    EXPECT_EQ(job.redelivered, std::ranges::count(abandoned, job.body) == 1) << job.body;
    acknowledged.push_back(place_of(job));
    worker.channel.ack(job.delivery_tag);
  };
  for (Peer& worker : workers) finish(worker, worker.channel.take(1)[0]);
  for (const Deadline deadline; acknowledged.size() < kJobs;) {
    ASSERT_FALSE(deadline.passed()) << "only " << acknowledged.size() << " jobs came";
    for (Peer& worker : workers) {
      while (const std::optional<Message> job = worker.channel.poll(Millis{1})) finish(worker, *job);
    }
  }
  for (Peer& worker : workers) worker.connection.close();
  EXPECT_EQ(Peer().ready(topic), 0);

  kafka::Consumer replayer({{"group.id", kafka::fresh_group()}});
  replayer.subscribe({topic});
  Texts replayed;
  for (const kafka::Record& record : replayer.take(kJobs)) replayed.push_back(place_of(record));
  std::ranges::sort(acknowledged);
  std::ranges::sort(replayed);
  EXPECT_EQ(acknowledged, replayed);
}

CASE(Streams, HaveTheOffsetsThatKafkaSees, "docs/amqp.md: x-stream-offset is the topic's offset") {
  const std::string topic = kafka::fresh_topic();
  Peer peer;
  peer.channel.declare_queue(topic, {.arguments = {queue_type("stream")}});
  kafka::Producer producer({{"compression.codec", "lz4"}, {"transactional.id", unique_name()}});
  producer.init_transactions();
  peer.post("", topic, {"a", "b"});
  producer.begin();
  producer.produce(topic, {{"c"}, {"d"}, {"e"}});
  producer.commit();
  // The commit's marker takes offset 5.
  wait_until("the marker is stored", [&] { return producer.watermarks(topic).second == 6; });
  peer.post("", topic, {"f"});
  const Texts expected{"0 a", "1 b", "2 c", "3 d", "4 e", "6 f"};

  kafka::Consumer consumer;
  consumer.assign({{topic}});
  Texts seen;
  for (const kafka::Record& record : consumer.take(6)) seen.push_back(concat(record.offset, ' ', record.value.value()));
  EXPECT_EQ(seen, expected);
  for (const int start : {0, 3, 5}) {
    Channel& reader = peer.connection.open_channel();
    reader.qos(10);
    reader.consume(topic, {.arguments = {number_field("x-stream-offset", start, 'l')}});
    seen.clear();
    for (const Message& message : reader.take(6 - start)) {
      seen.push_back(concat(header(message, "x-stream-offset").number, ' ', message.body));
    }
    EXPECT_EQ(seen, Texts(expected.begin() + start, expected.end()));
  }
}

CASE(DeadLetters, OfAKafkaRecordReachAKafkaConsumer, "docs/amqp-dead-letters.md") {
  const std::string topic = kafka::fresh_topic();
  const std::string dead = kafka::fresh_topic();
  Peer peer;
  peer.channel.declare_queue(dead);
  peer.channel.declare_queue(topic, dying_into(dead));
  kafka::Producer().produce(topic, {{"poison", "key", {{"origin", "kafka"}}}});
  peer.reject_next(topic);
  EXPECT_EQ(deaths(peer.await_one(dead)), Texts{topic + " rejected 1"});

  kafka::Consumer consumer;
  consumer.assign({{dead}});
  const kafka::Record letter = consumer.take(1)[0];
  EXPECT_EQ(letter.value, "poison");
  std::map<std::string, std::optional<std::string>> headers(letter.headers.begin(), letter.headers.end());
  EXPECT_EQ(headers["origin"], "kafka");
  EXPECT_EQ(headers["x-first-death-reason"], "rejected");
}

}  // namespace
}  // namespace conformance::amqp
