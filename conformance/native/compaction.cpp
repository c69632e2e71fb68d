// Compacted reads.
#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kCompactionRules = "Pulsar concepts, Topic compaction";

const Options kCompacted{{"is_read_compacted", true}};

void compact(const std::string& topic) {
  const std::string path = path_of(topic) + "/compaction";
  administer("PUT", path);
  wait_until("the compaction succeeds", [&] { return admin_value(path, "/status") == "SUCCESS"; });
}

Values read_compacted(Client& client, const std::string& topic) {
  Reader reader(client, topic, kEarliest, kCompacted);
  Values values;
  while (reader.has_message_available()) values.push_back(reader.take(1)[0].value);
  // The C++ client shows what Pulsar has removed from a batch as an empty message.
  std::erase(values, "");
  return values;
}

// Pulsar reports success a moment before readers see the result.
void compact_away(Client& client, const std::string& topic, const std::string& first_value) {
  compact(topic);
  wait_until(concat(first_value, " is gone"), [&] { return read_compacted(client, topic).at(0) != first_value; });
}

void leaves_the_newest_of_each_key(const Options& producer_options) {
  const std::string topic = fresh_topic();
  Client client;
  Producer producer(client, topic, producer_options);
  producer.send({{"a1", "a"}, {"b1", "b"}, {"c1", "c"}});
  producer.send({{"a2", "a"}, {"d1", "d"}, {"a3", "a"}});
  producer.send({{"c2", "c"}});
  compact_away(client, topic, "a1");
  producer.send({{"b2", "b"}});
  EXPECT_EQ(read_compacted(client, topic), (Values{"b1", "d1", "a3", "c2", "b2"}));
}

CASE(Compaction, LeavesTheNewestOfEachKey, kCompactionRules) { leaves_the_newest_of_each_key(kUnbatched); }

CASE(Compaction, ReachesIntoBatches, kCompactionRules) { leaves_the_newest_of_each_key(kBatched); }

CASE(Compaction, ChangesNoId, kCompactionRules) {
  Session session;
  session.store({.value = "old", .key = "a"});
  const Ids kept{session.store({.value = "new", .key = "a"}), session.store({.value = "only", .key = "b"})};
  Client client;
  compact_away(client, session.topic, "old");
  session.subscribe(1, {.permits = 10, .more = number_field(11, 1)});
  EXPECT_EQ(session.receive(2), kept);
}

CASE(Compaction, TakesNothingFromAnOrdinarySubscription, kCompactionRules) {
  Scene scene;
  scene.producer.send({{"a1", "a"}, {"a2", "a"}, {"b1", "b"}});
  compact(scene.topic);
  Consumer keeper(scene.client, scene.topic, "keeper");
  EXPECT_EQ(scene.rest_of(keeper), (Values{"a1", "a2", "b1"}));
}

CASE(Compaction, IsNotForSharedSubscriptions, "PulsarApi.proto, CommandSubscribe.read_compacted") {
  Session session;
  EXPECT_EQ(refusal_of([&] { session.subscribe(1, {.type = kShared, .more = number_field(11, 1)}); }).code,
            kNotAllowed);
}

}  // namespace
}  // namespace conformance::native
