#include <array>
#include <atomic>

#include "braid/tenancy.h"
#include "fixture.h"
#include "kafka/group_configs.h"

namespace braid::kafka::test {
namespace {

constexpr std::int16_t kDeleteRecordsKey = 21;
constexpr std::int16_t kDescribeConfigsKey = 32;
constexpr std::int16_t kAlterConfigsKey = 33;
constexpr std::int16_t kDescribeLogDirsKey = 35;
constexpr std::int16_t kCreatePartitionsKey = 37;
constexpr std::int16_t kIncrementalAlterKey = 44;
constexpr std::int16_t kListReassignmentsKey = 46;
constexpr std::int16_t kDescribeClusterKey = 60;
constexpr std::int16_t kListConfigResourcesKey = 74;
constexpr std::int16_t kDescribePartitionsKey = 75;

using Texts = std::map<std::string, std::string>;

std::string topic(std::string_view name) { return hex("02") + str(name); }
std::string broker(std::string_view name) { return hex("04") + str(name); }
std::string group(std::string_view name) { return hex("20") + str(name); }

std::string set(std::string_view name, std::string_view value) { return str(name) + hex("00") + str(value); }
std::string erase(std::string_view name) { return str(name) + hex("01 ffff"); }
std::string append(std::string_view name, std::string_view value) { return str(name) + hex("02") + str(value); }
std::string subtract(std::string_view name, std::string_view value) { return str(name) + hex("03") + str(value); }

std::string alteration(const std::string& resource, const std::vector<std::string>& edits, bool validate = false) {
  return array({resource + array(edits)}) + hex(validate ? "01" : "00");
}

// Of the first resource, in any response about configs that is not flexible.
int first_error(std::string_view response) { return ByteReader(response.substr(8)).read<std::int16_t>(); }

class AdminTest : public KafkaTest {
 protected:
  using KafkaTest::KafkaTest;

  int alter(const std::string& resource, const std::vector<std::string>& edits, bool validate = false) {
    return first_error(call(kIncrementalAlterKey, 0, alteration(resource, edits, validate)));
  }

  Texts describe(const std::string& resource, bool with_defaults = false) {
    const std::string response = call(kDescribeConfigsKey, 0, array({resource + i32(-1)}));
    EXPECT_EQ(first_error(response), 0);
    ByteReader in(std::string_view(response).substr(12 + resource.size()));
    Texts configs;
    for (auto left = in.read<std::int32_t>(); left > 0; --left) {
      const std::string name = read_str(in);
      const std::string value = read_str(in);
      const bool is_default = in.bytes(3).at(1) != 0;
      if (is_default && !with_defaults) continue;
      EXPECT_TRUE(configs.emplace(name, value).second) << name;
    }
    EXPECT_TRUE(in.ok() && in.empty());
    return configs;
  }

  TopicPtr find(const std::string& name) { return *broker_.client()->find_topic(TopicName{"public/default", name}); }

  void set_policy(const std::string& name, const TopicPolicy& policy) {
    const auto other = broker_.client();
    ASSERT_TRUE(broker_.wait<TopicPtr>(
        [&](auto done) { other->alter_topic(find(name), {.policy = policy}, std::move(done)); }));
  }
};

using Configs = AdminTest;
using Partitions = AdminTest;
using Cluster = AdminTest;

TEST_F(Configs, ReachThePolicyOrThePropertiesAndSurviveAPowerCut) {
  const Texts given = {{"retention.ms", "5000"},
                       {"retention.bytes", "-7"},
                       {"max.message.bytes", "2147483647"},
                       {"segment.bytes", "1048576"},
                       {"segment.ms", "10"},
                       {"cleanup.policy", "delete,compact"},
                       {"delete.retention.ms", "1"},
                       {"min.compaction.lag.ms", "2"},
                       {"max.compaction.lag.ms", "3"},
                       {"min.cleanable.dirty.ratio", "0.01"},
                       {"message.timestamp.type", "LogAppendTime"},
                       {"message.format.version", "2.8-IV1"},
                       {"min.insync.replicas", "2"}};
  std::vector<std::string> configs;
  for (const auto& [name, value] : given) configs.push_back(str(name) + str(value));
  create("t", 1, configs);
  broker_.cut_power();
  EXPECT_EQ(describe(topic("t")), given);
  EXPECT_EQ(find("t")->policy, (TopicPolicy{5000, -1, 100 << 20, 1048576, 10, Cleanup::both, 1, 2, 3, 10'000}));
  EXPECT_EQ(find("t")->properties.at("kafka.message.timestamp.type"), "LogAppendTime");
}

TEST_F(Configs, AnEditKeepsThePoliciesThatKafkaHasNoWordFor) {
  create("t");
  set_policy("t", {.message_ttl_ms = 5000, .deduplication = 1});
  EXPECT_EQ(alter(topic("t"), {set("retention.ms", "9")}), 0);
  EXPECT_EQ(find("t")->policy, (TopicPolicy{.retention_ms = 9, .message_ttl_ms = 5000, .deduplication = 1}));
}

TEST_F(Configs, ANamespacesRetentionIsTheDefault) {
  create("t");
  const auto other = broker_.client();
  const auto edit = [](NamespacePolicy& policy) { policy = {.retention_ms = 60'000, .retention_bytes = 1024}; };
  ASSERT_TRUE(broker_.wait(
      [&](auto done) { other->tenancy().edit_namespace_policy("public/default", edit, std::move(done)); }));
  EXPECT_EQ(describe(topic("t")), Texts{});
  EXPECT_EQ(describe(topic("t"), true)["retention.ms"], "60000");
  EXPECT_EQ(describe(topic("t"), true)["retention.bytes"], "1024");
}

TEST_F(Configs, ReadBackAsKafkaPrintsThem) {
  create("t");
  const std::vector<std::array<std::string, 3>> cases = {
      {"retention.ms", " +012 ", "12"},
      {"preallocate", "TRUE", "true"},
      {"min.cleanable.dirty.ratio", "1", "1.0"},
      {"min.cleanable.dirty.ratio", "0", "0.0"},
      {"min.cleanable.dirty.ratio", "0.0001", "1.0E-4"},
      {"min.cleanable.dirty.ratio", "1.25e-7", "1.25E-7"},
      {"cleanup.policy", " compact , delete", "compact,delete"},
      {"cleanup.policy", "compact,compact", "compact"},
      {"leader.replication.throttled.replicas", "0:1, 1:2", "0:1,1:2"},
  };
  for (const auto& [name, given, shown] : cases) {
    EXPECT_EQ(alter(topic("t"), {set(name, given)}), 0) << given;
    EXPECT_EQ(describe(topic("t"))[name], shown);
  }
}

TEST_F(Configs, ABadEditChangesNothing) {
  create("t");
  const std::vector<std::pair<std::string, int>> cases = {
      {set("no.such", "1"), 40},
      {set("retention.ms", ""), 40},
      {set("retention.ms", "+-1"), 40},
      {set("retention.ms", "9223372036854775808"), 40},
      {set("segment.bytes", "2147483648"), 40},
      {set("min.cleanable.dirty.ratio", "nan"), 40},
      {set("cleanup.policy", "Compact"), 40},
      {set("cleanup.policy", "compact,"), 40},
      {set("compression.gzip.level", "0"), 40},
      {set("preallocate", "yes"), 40},
      {set("remote.storage.enable", "true"), 40},
      {set("max.decompressed.message.bytes", "1000"), 40},
      {set("max.compaction.lag.ms", "4"), 40},
      {append("retention.ms", "1"), 40},
      {set("min.compaction.lag.ms", "6"), 42},
      {str("retention.ms") + hex("00 ffff"), 42},
      {str("retention.ms") + hex("04") + str("1"), 42},
  };
  for (const auto& [edit, error] : cases) {
    EXPECT_EQ(alter(topic("t"), {set("min.compaction.lag.ms", "5"), edit}), error) << edit;
  }
  EXPECT_EQ(alter(topic("t"), {set("retention.ms", "1")}, true), 0);
  EXPECT_EQ(alter(topic("t"), {set("retention.ms", "x")}, true), 40);
  const std::string valid = topic("t") + array({set("retention.ms", "1")});
  EXPECT_EQ(first_error(call(kIncrementalAlterKey, 0, array({valid, valid}) + hex("00"))), 42);
  EXPECT_EQ(describe(topic("t")), Texts{});
  EXPECT_EQ(alter(topic("absent"), {}), 3);
  EXPECT_EQ(alter(topic("a b"), {}), 17);
  EXPECT_EQ(alter(hex("10") + str("metrics"), {}), 42);
}

TEST_F(Configs, ListsStartFromTheirDefaultAndAnEmptyCleanupKeepsEverything) {
  create("t", 1, {str("retention.ms") + str("5")});
  EXPECT_EQ(alter(topic("t"), {append("cleanup.policy", "compact")}), 0);
  EXPECT_EQ(describe(topic("t"))["cleanup.policy"], "delete,compact");
  EXPECT_EQ(alter(topic("t"), {subtract("cleanup.policy", "delete")}), 0);
  EXPECT_EQ(find("t")->policy.cleanup, Cleanup::compaction);
  EXPECT_EQ(alter(topic("t"), {subtract("cleanup.policy", "compact")}), 0);
  EXPECT_EQ(describe(topic("t")), (Texts{{"cleanup.policy", ""}, {"retention.ms", "5"}}));
  EXPECT_EQ(find("t")->policy, (TopicPolicy{.retention_ms = -1, .retention_bytes = -1, .cleanup = Cleanup::retention}));
  EXPECT_EQ(alter(topic("t"), {erase("cleanup.policy"), erase("no.such")}), 0);
  EXPECT_EQ(find("t")->policy, TopicPolicy{.retention_ms = 5});
}

TEST_F(Configs, AlterConfigsResetsWhatItLeavesOutButNotOtherHandlersProperties) {
  const auto other = broker_.client();
  const TopicSpec spec{.name = {"public/default", "t"}, .policy = {.ledger_ms = 9}, .properties = {{"owner", "me"}}};
  ASSERT_TRUE(broker_.wait<TopicPtr>([&](auto done) { other->create_topic(spec, std::move(done)); }));
  EXPECT_EQ(alter(topic("t"), {set("flush.ms", "7")}), 0);
  EXPECT_EQ(describe(topic("t")), (Texts{{"flush.ms", "7"}, {"segment.ms", "9"}}));
  EXPECT_BYTES(call(kAlterConfigsKey, 0, alteration(topic("t"), {str("retention.ms") + str("5")})),
               i32(0) + array({hex("0000 ffff") + topic("t")}));
  EXPECT_EQ(describe(topic("t")), (Texts{{"retention.ms", "5"}}));
  EXPECT_EQ(find("t")->properties.at("owner"), "me");
}

TEST_F(Configs, FollowAPolicyThatAnotherHandlerSets) {
  create("t", 1, {str("cleanup.policy") + str(""), str("internal.segment.bytes") + str("100")});
  EXPECT_EQ(find("t")->policy.ledger_bytes, 100);
  set_policy("t", {.retention_ms = -1, .ledger_bytes = 200, .cleanup = Cleanup::retention, .min_dirty_ppm = 250'000});
  EXPECT_EQ(describe(topic("t")), (Texts{{"cleanup.policy", "delete"},
                                         {"min.cleanable.dirty.ratio", "0.25"},
                                         {"retention.ms", "-1"},
                                         {"segment.bytes", "200"}}));
  set_policy("t", {});
  EXPECT_EQ(describe(topic("t")), Texts{});
}

TEST_F(Configs, ConcurrentEditsAllHoldWhileHomesMove) {
  const std::vector<std::string> of_topic = {"retention.ms", "segment.ms", "flush.ms", "delete.retention.ms"};
  const std::vector<std::string> of_group = {"consumer.heartbeat.interval.ms", "share.heartbeat.interval.ms",
                                             "share.session.timeout.ms", "share.record.lock.duration.ms"};
  create("t");
  for (int steps = 1; steps < 120; steps += 3) {
    const auto value = [steps](std::size_t i) { return concat(10'000 * static_cast<int>(i) + steps); };
    std::vector<std::unique_ptr<Peer>> peers;
    broker_.hold_disk(true);
    for (std::size_t i = 0; i < of_topic.size(); ++i) {
      const std::string body =
          array({topic("t") + array({set(of_topic[i], value(i))}), group("g") + array({set(of_group[i], value(i))})});
      peers.emplace_back(connect())->send(request(kIncrementalAlterKey, 0, body + hex("00")));
      EXPECT_EQ(peers.back()->take_received(), "");
    }
    broker_.hold_disk(false);
    for (int step = 0; step < steps; ++step) broker_.step();
    broker_.move_everything();
    Texts topic_configs = describe(topic("t"));
    Texts group_configs = describe(group("g"));
    for (std::size_t i = 0; i < of_topic.size(); ++i) {
      EXPECT_BYTES(take_response(*peers[i]),
                   i32(0) + array({hex("0000 ffff") + topic("t"), hex("0000 ffff") + group("g")}));
      EXPECT_EQ(topic_configs[of_topic[i]], value(i));
      EXPECT_EQ(group_configs[of_group[i]], value(i));
    }
  }
}

TEST_F(Configs, TheOlderTimestampLimitIsTheDefaultOfTheNewerTwo) {
  create("t", 1, {str("message.timestamp.difference.max.ms") + str("5")});
  EXPECT_EQ(alter(topic("t"), {set("message.timestamp.after.max.ms", "6")}), 0);
  Texts configs = describe(topic("t"), true);
  EXPECT_EQ(configs["message.timestamp.before.max.ms"], "5");
  EXPECT_EQ(configs["message.timestamp.after.max.ms"], "6");
}

TEST_F(Configs, ComeWithSourceSynonymsAndType) {
  create("t", 1, {str("retention.ms") + str("5")});
  const std::string resource = topic("t") + array({str("retention.ms"), str("no.such")});
  const std::string described =
      str("retention.ms") + str("5") + hex("00 01 00") +
      array({str("retention.ms") + str("5") + hex("01"), str("log.retention.ms") + str("604800000") + hex("05")});
  const std::string head = i32(0) + i32(1) + hex("0000 ffff") + topic("t") + i32(1);
  EXPECT_BYTES(call(kDescribeConfigsKey, 1, array({resource}) + hex("01")), head + described);
  EXPECT_BYTES(call(kDescribeConfigsKey, 3, array({resource}) + hex("01 00")), head + described + hex("05 ffff"));
  EXPECT_TRUE(call(kDescribeConfigsKey, 3, array({resource}) + hex("00 01")).ends_with("-1 for no limit."));
}

TEST_F(Configs, OfAGroupNeedNoGroupAndSurviveAPowerCut) {
  const auto listed = [this] { return call(kListConfigResourcesKey, 1, hex("00 02 20 00")); };
  EXPECT_EQ(describe(group("g"), true)["share.isolation.level"], "read_uncommitted");
  EXPECT_EQ(alter(group("g"), {set("share.auto.offset.reset", "earliest"), set("share.session.timeout.ms", "5001")}),
            0);
  EXPECT_EQ(alter(group("g"), {set("share.auto.offset.reset", "none")}), 40);
  EXPECT_EQ(alter(group("g"), {set("consumer.session.timeout.ms", "0")}), 40);
  EXPECT_EQ(alter(group("g"), {set("retention.ms", "1")}), 40);
  EXPECT_EQ(alter(group(""), {}), 42);
  broker_.cut_power();
  EXPECT_EQ(describe(group("g")),
            (Texts{{"share.auto.offset.reset", "earliest"}, {"share.session.timeout.ms", "5001"}}));
  EXPECT_BYTES(listed(), hex("00 00000000 0000 02") + compact("g") + hex("20 00 00"));
  EXPECT_EQ(alter(group("g"), {erase("share.auto.offset.reset"), erase("share.session.timeout.ms")}), 0);
  EXPECT_BYTES(listed(), hex("00 00000000 0000 01 00"));
}

TEST_F(Configs, OfAGroupKeepItsHeartbeatsWithinItsSessions) {
  for (const std::string type : {"consumer", "share"}) {
    const std::string interval = type + ".heartbeat.interval.ms";
    const std::string timeout = type + ".session.timeout.ms";
    EXPECT_EQ(alter(group("g"), {set(timeout, "5000")}), 40);
    EXPECT_EQ(alter(group("g"), {set(interval, "45000")}), 40);
    EXPECT_EQ(alter(group("g"), {set(timeout, "2"), set(interval, "1")}), 0);
    EXPECT_EQ(alter(group("g"), {erase(interval)}), 40);
  }
}

TEST_F(Configs, ResourcesAreListedByType) {
  create("t");
  EXPECT_BYTES(call(kListConfigResourcesKey, 1, hex("00 01 00")),
               hex("00 00000000 0000 03") + compact("t") + hex("02 00") + compact("0") + hex("04 00 00"));
  EXPECT_BYTES(call(kListConfigResourcesKey, 0, hex("00 00")), hex("00 00000000 0000 01 00"));
  EXPECT_BYTES(call(kListConfigResourcesKey, 1, hex("00 03 02 03 00")), hex("00 00000000 0023 01 00"));
}

TEST(OffsetReset, TakesIsoDurations) {
  EXPECT_EQ(parse_offset_reset("latest"), 0ms);
  EXPECT_EQ(parse_offset_reset("earliest"), Duration::max());
  EXPECT_EQ(parse_offset_reset("by_duration:P1DT2H3M4.005S"), 26h + 3min + 4005ms);
  EXPECT_EQ(parse_offset_reset("by_duration:pt90m"), 90min);
  EXPECT_EQ(parse_offset_reset("by_duration:P99999999999999999999D"), Duration::max());
  for (const char* bad :
       {"", "P", "PT", "P1DT", "P1M", "PTH", "PT1", "PT1.5H", "PT1M1H", "-PT1H", "PT-1H", "PT1.2.3S"}) {
    EXPECT_EQ(parse_offset_reset(concat("by_duration:", bad)), std::nullopt) << bad;
  }
}

class Settings : public AdminTest {
 protected:
  Settings()
      : AdminTest({{"retention.time", "2h"},
                   {"storage.ledger_size", "1MiB"},
                   {"kafka.default_partitions", "3"},
                   {"kafka.refuse_replication", "true"},
                   {"kafka.max_transaction_timeout", "1m"}}) {}
};

TEST_F(Settings, AreTheDefaultsAndTheBrokersReadOnlyConfigs) {
  create("t");
  Texts configs = describe(topic("t"), true);
  EXPECT_EQ(configs.size(), 34U);
  EXPECT_EQ(configs["retention.ms"], "7200000");
  EXPECT_EQ(configs["segment.bytes"], "1048576");
  EXPECT_EQ(configs["cleanup.policy"], "delete");
  EXPECT_EQ(configs["max.message.bytes"], "17039360");
  configs = describe(broker("0"), true);
  EXPECT_EQ(configs["log.retention.ms"], "7200000");
  EXPECT_EQ(configs["num.partitions"], "3");
  EXPECT_EQ(configs["transaction.max.timeout.ms"], "60000");
  EXPECT_EQ(configs["group.share.record.lock.duration.ms"], "30000");
  EXPECT_EQ(describe(broker(""), true), Texts{});
  EXPECT_EQ(first_error(call(kDescribeConfigsKey, 0, array({broker("1") + i32(-1)}))), 42);
  EXPECT_EQ(alter(broker("0"), {set("log.retention.ms", "1")}), 42);
}

TEST_F(Settings, GiveThePartitionCountAndRefuseReplication) {
  create("asked", -1);
  call(kMetadata, 1, array({str("used")}));
  EXPECT_EQ(find("asked")->partitions, 3U);
  EXPECT_EQ(find("used")->partitions, 3U);
  EXPECT_BYTES(call(kCreateTopics, 0, array({str("t") + i32(1) + i16(2) + array({}) + array({})}) + i32(0)),
               array({str("t") + i16(38)}));
}

TEST_F(Partitions, OnlyGrow) {
  create("t", 2);
  const auto grow = [this](std::string_view name, int count, const std::string& assignments, bool validate = false) {
    const std::string response = call(
        kCreatePartitionsKey, 0, array({str(name) + i32(count) + assignments}) + i32(0) + hex(validate ? "01" : "00"));
    return ByteReader(std::string_view(response).substr(10 + name.size())).read<std::int16_t>();
  };
  EXPECT_EQ(grow("absent", 3, i32(-1)), 3);
  for (const int count : {-1, 1, 2, 100'001}) EXPECT_EQ(grow("t", count, i32(-1)), 37) << count;
  EXPECT_EQ(grow("t", 4, array({array({i32(0)})})), 39);
  EXPECT_EQ(grow("t", 3, array({array({i32(1)})})), 39);
  EXPECT_EQ(grow("t", 9, i32(-1), true), 0);
  EXPECT_EQ(find("t")->partitions, 2U);
  EXPECT_EQ(grow("t", 3, array({array({i32(0)})})), 0);
  EXPECT_BYTES(call(kProduce, 3, produce("t", batch({"a"}), -1, 2)), produced("t", 0, 0, 2));
}

TEST_F(Partitions, LoseRecordsUpToAnyOffsetUnlessOnlyCompacted) {
  const auto expect = [this](std::string_view name, int partition, Offset offset, Offset start, int error) {
    EXPECT_BYTES(call(kDeleteRecordsKey, 0, one_partition(name, i32(partition) + i64(offset)) + i32(0)),
                 i32(0) + one_partition(name, i32(partition) + i64(start) + i16(error)))
        << name << ' ' << offset;
  };
  create("t");
  create("table", 1, {str("cleanup.policy") + str("compact")});
  create("both", 1, {str("cleanup.policy") + str("compact,delete")});
  call(kProduce, 3, produce("t", batch({"a", "b", "c"})));
  expect("t", 0, 2, 2, 0);
  expect("t", 0, 1, 2, 0);
  for (const Offset outside : {Offset{4}, Offset{-2}, kEndlessOffset}) expect("t", 0, outside, -1, 1);
  expect("t", 1, 0, -1, 3);
  expect("t", 0, -1, 3, 0);
  expect("table", 0, 0, -1, 44);
  expect("both", 0, 0, 0, 0);
}

TEST_F(Partitions, HaveTheirStoredSize) {
  create("t", 2);
  create("u");
  call(kProduce, 3, produce("t", batch({std::string(5000, 'x')}), -1, 1));
  const auto client = broker_.client();
  const auto reader = std::move(*client->reader(find("t"), 1));
  const auto bytes = broker_.wait<PartitionStatus>([&](auto done) { reader->status(std::move(done)); })->bytes;
  EXPECT_GT(bytes, 5000);
  const auto sized = [](int index, std::int64_t size) { return i32(index) + i64(size) + i64(0) + hex("00"); };
  const auto directory = [](const std::vector<std::string>& topics) {
    return i32(0) + array({i16(0) + str("braid") + array(topics)});
  };
  EXPECT_BYTES(call(kDescribeLogDirsKey, 1, i32(-1)),
               directory({str("t") + array({sized(0, 0), sized(1, bytes)}), str("u") + array({sized(0, 0)})}));
  EXPECT_BYTES(call(kDescribeLogDirsKey, 1, array({str("t") + array({i32(1), i32(7)}), str("no") + array({i32(0)})})),
               directory({str("t") + array({sized(1, bytes)})}));
}

TEST_F(Partitions, AreDescribedPageByPage) {
  create("a", 3);
  create("b");
  const auto cursor = [](std::string_view name, int index) {
    return hex("01") + compact(name) + i32(index) + hex("00");
  };
  const auto listed = [this](const std::string& name, const std::vector<int>& indexes) {
    std::string out = concat(i16(0), compact(name), id_of(name), '\0', static_cast<char>(indexes.size() + 1));
    for (const int index : indexes) {
      out += i16(0) + i32(index) + hex("00000000 00000000 02 00000000 02 00000000 01 01 01 00");
    }
    return out + hex("00000df8 00");
  };
  const auto page = [this](const std::string& topics, int limit, const std::string& from) {
    return call(kDescribePartitionsKey, 0, hex("00") + topics + i32(limit) + from + hex("00")).substr(5);
  };
  const std::string all = hex("01");
  const std::string none = hex("ff");
  EXPECT_BYTES(page(all, 2, none), hex("02") + listed("a", {0, 1}) + cursor("a", 2) + hex("00"));
  EXPECT_BYTES(page(all, 2, cursor("a", 2)), hex("03") + listed("a", {2}) + listed("b", {0}) + none + hex("00"));
  EXPECT_BYTES(page(all, 3, none), hex("02") + listed("a", {0, 1, 2}) + cursor("b", 0) + hex("00"));
  const std::string absent = hex("02") + compact("z") + hex("00");
  EXPECT_BYTES(page(absent, 9, none).substr(0, 5), hex("02 0003") + compact("z"));
  EXPECT_BYTES(page(absent, 9, cursor("a", 0)).substr(0, 5), hex("02 002a") + compact("z"));
}

TEST_F(Cluster, IsOneBrokerWithNothingToReassign) {
  EXPECT_TRUE(
      call(kDescribeClusterKey, 2, hex("00 01 01 00 00"))
          .ends_with(hex("00000000 02 00000000") + compact("127.0.0.1") + i32(9092) + hex("00 00 00  00001fa0 00")));
  EXPECT_BYTES(call(kDescribeClusterKey, 1, hex("00 00 02 00")).substr(5, 2), i16(114));
  EXPECT_BYTES(call(kDescribeClusterKey, 1, hex("00 00 03 00")).substr(5, 2), i16(115));
  EXPECT_BYTES(call(kListReassignmentsKey, 0, hex("00 00000000 00 00")), hex("00 00000000 0000 00 01 00"));
}

class ReadOnly final : public Authorizer {
 public:
  bool allows(const Identity& /*identity*/, Action action, const Resource& resource) const override {
    return !enforced || (resource.kind == "topic" && (action == Action::describe || action == Action::consume));
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }

  std::atomic<bool> enforced = false;
};

ReadOnly read_only;

class Permissions : public AdminTest {
 protected:
  Permissions() : AdminTest({}, &read_only) {}
  ~Permissions() override { read_only.enforced = false; }
};

TEST_F(Permissions, AreReportedAndEnforced) {
  create("t");
  read_only.enforced = true;
  EXPECT_TRUE(call(kMetadata, 8, array({str("t")}) + hex("00 01 01")).ends_with(hex("00000508 00000000")));
  for (const bool validate : {false, true}) {
    EXPECT_EQ(alter(topic("t"), {set("retention.ms", "1")}, validate), 29);
    EXPECT_EQ(alter(group("g"), {set("share.session.timeout.ms", "1")}, validate), 30);
  }
  EXPECT_EQ(first_error(call(kDescribeConfigsKey, 0, array({group("g") + i32(-1)}))), 30);
  EXPECT_EQ(first_error(call(kDescribeConfigsKey, 0, array({broker("0") + i32(-1)}))), 31);
  EXPECT_BYTES(call(kDescribeLogDirsKey, 3, hex("00 00 00")), hex("00 00000000 001f 01 00"));
  EXPECT_TRUE(call(kDeleteRecordsKey, 0, one_partition("t", i32(0) + i64(0)) + i32(0)).ends_with(i16(29)));
  EXPECT_EQ(describe(topic("t")), Texts{});
}

}  // namespace
}  // namespace braid::kafka::test
