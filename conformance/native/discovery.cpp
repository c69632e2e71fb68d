// Finding topics: lookups, partition counts, lists, patterns and watchers.
#include <set>

#include "native/scene.h"

namespace conformance::native {
namespace {

CASE(Lookup, NamesABrokerToConnectTo, "Pulsar binary protocol, Topic lookup") {
  const Session session;
  EXPECT_EQ(session.lookup.number(3), 1U) << "the response Connect";
  EXPECT_EQ(session.lookup.number(4), session.requests);
  EXPECT_TRUE(session.lookup.bytes(1).starts_with("pulsar://")) << session.lookup.bytes(1);
}

CASE(Lookup, CountsNoPartitionsForAPlainTopic, "Pulsar binary protocol, Command PartitionedTopicMetadataResponse") {
  Session session;
  session.open_producer();
  const Fields answer = session.partitions_of(session.topic);
  EXPECT_EQ(answer.number(3), 0U) << "the response Success";
  EXPECT_EQ(answer.number(1), 0U);
}

CASE(Lookup, CountsThePartitionsOfAPartitionedOne, "Pulsar binary protocol, Command PartitionedTopicMetadataResponse") {
  for (const int count : {1, 3}) {
    const std::string topic = full_name(unique_name());
    create_topic(topic, count);
    Session session(topic + "-partition-0");
    const Fields answer = session.partitions_of(topic);
    EXPECT_EQ(answer.number(3), 0U) << "the response Success";
    EXPECT_EQ(answer.number(1), count);
    EXPECT_EQ(session.partitions_of(session.topic).number(1), 0U) << "a partition has none of its own";
  }
}

CASE(Lookup, FailsForAMissingTopicThatMayNotBeCreated,
     "PulsarApi.proto, CommandPartitionedTopicMetadata.metadata_auto_creation_enabled") {
  Session session;
  const Fields answer = session.partitions_of(session.topic, number_field(6, 0));
  EXPECT_EQ(answer.number(3), 1U) << "the response Failed";
  EXPECT_EQ(answer.number(4), kTopicNotFound);
}

CASE(Lookup, SaysThatItFailedForABadName, "PulsarApi.proto, CommandLookupTopicResponse.response") {
  Session session;
  EXPECT_EQ(session.look_up("nonsense://public/default/a").number(3), 2U) << "the response Failed";
  EXPECT_EQ(session.partitions_of("nonsense://public/default/a").number(3), 1U) << "the response Failed";
}

using Names = std::set<std::string>;

// A namespace with the topics "ab", "abc", "xab", and "ac" in two partitions.
struct Listed {
  Listed() {
    for (const char* name : {"ab", "abc", "xab"}) create_topic(prefix + name);
    create_topic(prefix + "ac", 2);
    // On Pulsar, this makes the namespace's system topics.
    session.emplace(prefix + "ab").send("a");
  }

  Fields list(const std::string& more = {}) {
    return session->call(kGetTopics, session->request(1) + bytes_field(2, space) + more, kGetTopicsResponse);
  }

  Fields watch(const std::string& pattern) {
    return session->call(
        kWatchTopics,
        concat(session->request(1), number_field(2, 5), bytes_field(3, space), bytes_field(4, prefix + pattern)),
        kWatchTopicsSuccess);
  }

  Names names_in(const Fields& answer, int field) const {
    Names names;
    for (const std::string& name : answer.repeated(field)) {
      EXPECT_TRUE(name.starts_with(prefix)) << name;
      names.insert(name.substr(name.rfind('/') + 1));
    }
    return names;
  }

  std::string hash_of(const Names& names) const {
    std::string joined;
    for (const std::string& name : names) joined += concat(joined.empty() ? "" : ",", prefix, name);
    std::string bytes = big_endian(crc32c(joined), 4);
    std::ranges::reverse(bytes);
    return to_hex(bytes);
  }

  std::string space = fresh_namespace();
  std::string prefix = concat("persistent://", space, '/');
  std::optional<Session> session;
};

const Names kMatching{"ab", "ac-partition-0", "ac-partition-1"};  // Those of the pattern "a."

constexpr const char* kListRules = "PulsarApi.proto, CommandGetTopicsOfNamespace";

CASE(TopicLists, NameEachPartitionAndNoSystemTopic, kListRules) {
  Listed topics;
  EXPECT_EQ(topics.names_in(topics.list(), 2), (Names{"ab", "abc", "ac-partition-0", "ac-partition-1", "xab"}));
}

CASE(TopicLists, APatternMustMatchTheWholeNameLessItsPartition, kListRules) {
  Listed topics;
  const Fields answer = topics.list(bytes_field(4, topics.prefix + "a."));
  EXPECT_EQ(answer.number_or(3, 0), 1U) << "filtered";
  EXPECT_EQ(topics.names_in(answer, 2), kMatching);
}

CASE(TopicLists, AreNotRepeatedWhileTheirHashHolds, kListRules) {
  Listed topics;
  const std::string known = bytes_field(5, topics.list().bytes(4));
  const Fields same = topics.list(known);
  EXPECT_EQ(same.number_or(5, 1), 0U) << "changed";
  EXPECT_EQ(same.repeated(2), Values{});
  create_topic(topics.prefix + "new");
  wait_until("the list changes", [&] { return topics.names_in(topics.list(known), 2).contains("new"); });
}

CASE(TopicLists, ServeAPatternSubscription, kListRules) {
  Scene first, second, unmatched;
  Consumer consumer(first.client, concat("persistent://public/default/(", first.topic, '|', second.topic, ')'), "s",
                    {{"pattern", true}});
  unmatched.send({"unmatched"});
  second.send({"second"});
  EXPECT_EQ(consumer.take(1)[0].value, "second");
  EXPECT_EQ(first.rest_of(consumer), Values{});
}

constexpr const char* kWatchRules = "PulsarApi.proto, CommandWatchTopicList";

CASE(Watchers, StartWithTheMatchingTopicsAndTheirHash, kWatchRules) {
  Listed topics;
  const Fields answer = topics.watch("a.");
  EXPECT_EQ(answer.number(1), topics.session->requests);
  EXPECT_EQ(answer.number(2), 5U) << "watcher_id";
  EXPECT_EQ(topics.names_in(answer, 3), kMatching);
  EXPECT_EQ(answer.bytes(4), topics.hash_of(kMatching));
}

CASE(Watchers, HearOfMatchingTopicsThatComeAndGoUntilClosed, kWatchRules) {
  Listed topics;
  Session& session = *topics.session;
  topics.watch("n.");
  create_topic(topics.prefix + "other");
  create_topic(topics.prefix + "n1");
  const Fields added = session.next(kWatchTopicsUpdate).command;
  EXPECT_EQ(added.number(1), 5U) << "watcher_id";
  EXPECT_EQ(topics.names_in(added, 2), Names{"n1"});
  EXPECT_EQ(added.bytes(4), topics.hash_of({"n1"}));

  administer("DELETE", path_of(topics.prefix + "n1"));
  const Fields removed = session.next(kWatchTopicsUpdate).command;
  EXPECT_EQ(topics.names_in(removed, 2), Names{});
  EXPECT_EQ(topics.names_in(removed, 3), Names{"n1"});

  session.call(kWatchTopicsClose, session.request(1) + number_field(2, 5), kSuccess);
  create_topic(topics.prefix + "n2");
  EXPECT_TRUE(session.gets_no(kWatchTopicsUpdate));
}

}  // namespace
}  // namespace conformance::native
