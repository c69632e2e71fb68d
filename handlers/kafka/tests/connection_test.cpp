#include "fixture.h"
#include "kafka/names.h"
#include "kafka/wire.h"

namespace braid::kafka::test {
namespace {

using Connections = KafkaTest;
using Topics = KafkaTest;

const std::string this_broker = array({i32(0) + str("127.0.0.1") + i32(9092)});

std::string led_partition(int index) { return i16(0) + i32(index) + i32(0) + array({i32(0)}) + array({i32(0)}); }

// Metadata version 1.
std::string metadata(const std::vector<std::string>& topics) { return this_broker + i16(-1) + i32(0) + array(topics); }
std::string described(std::string_view name) { return i16(0) + str(name) + hex("00") + array({led_partition(0)}); }

TEST_F(Connections, ServesTheVersionsThatItListsAndNoOthers) {
  const std::string response = call(kApiVersions, 0, "");
  ByteReader in(response);
  ASSERT_EQ(in.read<std::int16_t>(), 0);
  std::map<int, int> highest;
  for (auto left = in.read<std::int32_t>(); left > 0; --left) {
    const auto key = in.read<std::int16_t>();
    const auto min = in.read<std::int16_t>();
    const int max = highest[key] = in.read<std::int16_t>();
    for (int version = min - 1; version <= max + 1 && key != kApiVersions; ++version) {
      const auto peer = connect();
      peer->send(request(key, version, ""));
      EXPECT_EQ(peer->close_reason().ends_with("is not served"), version < min || version > max)
          << key << " v" << version;
    }
  }
  EXPECT_TRUE(in.ok() && in.empty());
  EXPECT_EQ(highest[kMetadata], 13);
  EXPECT_EQ(highest[kApiVersions], 4);
}

TEST_F(Connections, FlexibleApiVersionsSkipsUnknownTagsAndHasAPlainResponseHeader) {
  const std::string response =
      call(kApiVersions, 3, hex("01 05 02 abcd") + compact("x") + compact("1") + hex("01 09 00"));
  const std::size_t apis = (call(kApiVersions, 0, "").size() - 6) / 6;
  EXPECT_BYTES(response.substr(0, 7), concat(i16(0), static_cast<char>(apis + 1), i16(kProduce), i16(0)));
  EXPECT_BYTES(response.substr(3 + apis * 7, 6), hex("00000000 03 00"));
}

TEST_F(Connections, ListsFeaturesAsSupportedAndFinalized) {
  const std::string features = hex("04") + compact("group.version") + hex("0001 0001 00") + compact("share.version") +
                               hex("0001 0001 00") + compact("transaction.version") + hex("0002 0002 00");
  const std::string tags = hex("03 00 40") + features + hex("01 08") + i64(4) + hex("02 40") + features;
  for (const int version : {3, 4}) {
    const std::string response = call(kApiVersions, version, hex("00") + compact("x") + compact("1") + hex("00"));
    EXPECT_BYTES(response.substr(response.size() - tags.size()), tags);
  }
}

TEST_F(Connections, AnswersAnUnknownApiVersionsVersionAndStaysOpen) {
  const auto peer = connect();
  EXPECT_BYTES(ask(*peer, kApiVersions, 99, "anything"), hex("0023 00000001 0012 0000 0004"));
  EXPECT_BYTES(ask(*peer, kApiVersions, 0, "").substr(0, 2), hex("0000"));
}

TEST_F(Connections, ClosesOnBadBytesAndSaysWhy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {hex("ffffffff"), "-1 bytes"},
      {hex("7fffffff"), "max_request_bytes"},
      {hex("00000002 0003"), "2 bytes"},
      {request(4, 0, ""), "key 4"},
      {request(kFetch, -1, ""), "version -1"},
      {request(kMetadata, 14, ""), "version 14"},
      {blob(hex("0003 0001 00000007 0009 61")), "malformed"},
      {request(kMetadata, 1, hex("7fffffff")), "count"},
      {request(kMetadata, 1, hex("fffffffe")), "count"},
      {request(kMetadata, 9, hex("00 ffffffffffffffffff01")), "count"},
      {request(kDescribeGroups, 0, hex("ffffffff")), "null"},
      {request(kHeartbeat, 0, hex("ffff")), "null"},
      {request(kDescribeGroups, 5, hex("00 a2c21e") + std::string(500'001, '\1') + hex("0000")), "too many"},
  };
  for (const auto& [bytes, reason] : cases) {
    SCOPED_TRACE(reason);
    const auto peer = connect();
    peer->send(bytes);
    EXPECT_TRUE(peer->closed());
    EXPECT_NE(peer->close_reason().find(reason), std::string::npos) << peer->close_reason();
    EXPECT_EQ(peer->take_received(), "");
  }
}

TEST_F(Connections, StoresNothingOfARequestThatIsCutShort) {
  create("t");
  const std::string body = produce("t", batch({"a"}));
  for (std::size_t size = 0; size < body.size(); ++size) {
    const auto peer = connect();
    peer->send(request(kProduce, 3, body.substr(0, size)));
    EXPECT_TRUE(peer->closed()) << size;
  }
  EXPECT_TRUE(broker_.values("t").empty());
}

TEST_F(Connections, AnswersEarlierRequestsBeforeClosing) {
  create("t");
  const auto peer = connect();
  peer->send(request(kProduce, 3, produce("t", batch({"a"}))) + request(999, 0, "") +
             request(kProduce, 3, produce("t", batch({"b"}))));
  EXPECT_BYTES(take_response(*peer), produced("t", 0, 0));
  EXPECT_TRUE(peer->closed());
  EXPECT_EQ(broker_.values("t"), std::vector<std::string>{"a"});
}

TEST_F(Connections, StartsNothingWhileTheClientIsNotReading) {
  const auto peer = connect();
  peer->set_congested(true);
  peer->send(request(kApiVersions, 0, "", 1) + request(kApiVersions, 0, "", 2));
  EXPECT_EQ(peer->take_received(), "");
  peer->set_congested(false);
  broker_.run();
  EXPECT_EQ(take_frames(*peer).size(), 2U);
}

TEST_F(Connections, AnswersALongPipelineInOrderBehindAWaitingFetch) {
  create("t");
  const std::string wait_a_second =
      i32(-1) + i32(1000) + i32(1) + i32(1 << 20) + hex("00") + one_partition("t", i32(0) + i64(0) + i32(1 << 20));
  std::string pipeline = request(kFetch, 4, wait_a_second, 0);
  for (int id = 1; id < 300; ++id) {
    pipeline += id % 3 == 0 ? request(kMetadata, 1, i32(-1), id) : request(kProduce, 3, produce("t", batch({"a"})), id);
  }
  const auto peer = connect();
  peer->send(pipeline);
  EXPECT_EQ(peer->take_received(), "");
  broker_.advance(1s);
  const std::vector<std::string> frames = take_frames(*peer);
  ASSERT_EQ(frames.size(), 300U);
  for (int id = 0; id < 300; ++id) EXPECT_BYTES(frames[id].substr(0, 4), i32(id));
}

// Only "writer" may produce.
class WriterOnly final : public Authorizer {
 public:
  bool allows(const Identity& identity, Action action, const Resource& /*resource*/) const override {
    return action != Action::produce || identity.user == "writer";
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }
};

const WriterOnly writer_only;

class Logins : public KafkaTest {
 protected:
  static constexpr std::int16_t kHandshake = 17;
  static constexpr std::int16_t kAuthenticate = 36;

  Logins() : KafkaTest({}, &writer_only) { create("t"); }

  static std::string token(std::string_view user) { return concat('\0', user, '\0', "secret"); }
  static std::string shaken(int error) {
    return i16(error) + array({str("PLAIN"), str("SCRAM-SHA-256"), str("SCRAM-SHA-512"), str("OAUTHBEARER")});
  }

  const std::string write_ = request(kProduce, 3, produce("t", batch({"a"})));
};

TEST_F(Logins, ChangeTheUserInTheMiddleOfAConnection) {
  const auto peer = connect();
  const auto write_as = [&](std::string_view user) {
    peer->send(request(kHandshake, 1, str("PLAIN")) + request(kAuthenticate, 1, blob(token(user))) + write_);
    const std::vector<std::string> frames = take_frames(*peer);
    EXPECT_BYTES(frames.at(0).substr(4), shaken(0));
    EXPECT_BYTES(frames.at(1).substr(4), hex("0000 ffff") + blob("") + i64(0));
    return frames.at(2).substr(4);
  };
  // Leaves a reader of the anonymous session waiting for the first record.
  peer->send(request(
      kFetch, 4, i32(-1) + i32(1000) + i32(1) + i32(99) + hex("00") + one_partition("t", i32(0) + i64(0) + i32(99))));
  broker_.advance(1s);
  take_response(*peer);
  EXPECT_BYTES(write_as("writer"), produced("t", 0, 0));
  EXPECT_BYTES(write_as("reader"), produced("t", 29, -1));
}

TEST_F(Logins, TakeABareTokenAfterHandshakeVersionZeroWhereverItIsSplit) {
  const std::string bytes = request(kHandshake, 0, str("PLAIN")) + blob(token("writer")) + write_;
  for (std::size_t cut = 1; cut <= 50; ++cut) {
    const auto peer = connect();
    peer->send(bytes.substr(0, cut));
    peer->send(bytes.substr(cut));
    EXPECT_BYTES(peer->take_received(),
                 blob(i32(7) + shaken(0)) + blob("") + blob(i32(7) + produced("t", 0, static_cast<Offset>(cut) - 1)));
  }
  const auto peer = connect();
  ask(*peer, kHandshake, 0, str("PLAIN"));
  peer->send(blob(hex("00 61 00 62")));
  EXPECT_BYTES(peer->take_received(), blob(""));
}

TEST_F(Logins, ThatFailCloseTheConnectionAndKeepTheSecret) {
  const std::string framed = request(kHandshake, 1, str("PLAIN"));
  const std::string bare = request(kHandshake, 0, str("PLAIN"));
  const std::vector<std::tuple<std::string, std::string, int>> cases = {
      {request(kHandshake, 1, str("GSSAPI")), "GSSAPI", 33},
      {framed + request(kAuthenticate, 0, blob("secret")), "three parts", 58},
      {framed + request(kAuthenticate, 0, blob("other" + token("writer"))), "another", 58},
      {framed + request(kAuthenticate, 0, blob(token(std::string(32'768, 'u')))), "at most 32767", 58},
      {framed, "Produce", 0},
      {framed + framed, "SaslHandshake", 0},
      {bare + blob("secret"), "three parts", 0},
      {bare + i32(600'000), "login", 0},
  };
  for (const auto& [bytes, reason, last_error] : cases) {
    SCOPED_TRACE(reason);
    const auto peer = connect();
    peer->send(bytes + write_);
    EXPECT_BYTES(take_frames(*peer).back().substr(4, 2), i16(last_error));
    EXPECT_NE(peer->close_reason().find(reason), std::string::npos) << peer->close_reason();
    EXPECT_EQ(peer->close_reason().find("secret"), std::string::npos);
  }
  EXPECT_BYTES(call(kAuthenticate, 0, blob(token("writer"))).substr(0, 2), i16(34));
  EXPECT_TRUE(broker_.values("t").empty());
}

TEST_F(Connections, CoordinatesGroupsTransactionsAndSharePartitions) {
  const auto find = [this](int version, std::string_view type) {
    return call(kFindCoordinator, version, hex("00") + hex(type) + hex("02") + compact("k") + hex("00"));
  };
  const std::string here =
      hex("00 00000000 02") + compact("k") + i32(0) + compact("127.0.0.1") + i32(9092) + hex("0000 00 00 00");
  EXPECT_BYTES(call(kFindCoordinator, 0, str("g")), i16(0) + this_broker.substr(4));
  EXPECT_BYTES(call(kFindCoordinator, 1, str("tx") + hex("01")), hex("00000000 0000 ffff") + this_broker.substr(4));
  EXPECT_BYTES(find(4, "00"), here);
  EXPECT_BYTES(find(4, "01"), here);
  EXPECT_BYTES(find(6, "02"), here);
  EXPECT_BYTES(find(5, "02").substr(8, 11), hex("ffffffff 01 ffffffff 002a"));
  EXPECT_BYTES(find(6, "03").substr(8, 11), hex("ffffffff 01 ffffffff 002a"));
}

TEST_F(Topics, MetadataListsAllOrNoneByVersion) {
  create("t");
  EXPECT_BYTES(call(kMetadata, 0, array({})), this_broker + array({i16(0) + str("t") + array({led_partition(0)})}));
  EXPECT_BYTES(call(kMetadata, 1, array({})), metadata({}));
  EXPECT_BYTES(call(kMetadata, 1, i32(-1)), metadata({described("t")}));
}

TEST_F(Topics, MetadataCreatesOnlyWhenAllowedAndLegal) {
  EXPECT_TRUE(call(kMetadata, 4, array({str("t")}) + hex("00")).ends_with(i16(3) + str("t") + hex("00") + array({})));
  EXPECT_BYTES(call(kMetadata, 1, i32(-1)), metadata({}));
  EXPECT_BYTES(call(kMetadata, 1, array({str("t"), str("a b"), str("t")})),
               metadata({described("t"), i16(17) + str("a b") + hex("00") + array({})}));
}

TEST_F(Topics, ARecreatedTopicHasANewIdAndStartsAtZero) {
  const auto by_id = [this](const std::string& id) {
    return call(kMetadata, 13, hex("00 02") + id + hex("00 00 00 00 00"));
  };
  create("t");
  const std::string first = id_of("t");
  const auto peer = connect();
  EXPECT_BYTES(ask(*peer, kProduce, 3, produce("t", batch({"a"}))), produced("t", 0, 0));
  EXPECT_TRUE(by_id(first).ends_with(hex("02 0000") + compact("t") + first +
                                     hex("00 02 0000 00000000 00000000 00000000 02 00000000 02 00000000 01 00"
                                         "80000000 00  0000 00")));
  EXPECT_BYTES(call(kDeleteTopics, 6, hex("00 02 00") + first + hex("00 00000000 00")),
               hex("00 00000000 02") + compact("t") + first + hex("0000 00 00 00"));
  EXPECT_BYTES(call(kDeleteTopics, 0, array({str("t")}) + i32(0)), array({str("t") + i16(3)}));

  create("t");
  EXPECT_NE(id_of("t"), first);
  EXPECT_TRUE(by_id(first).ends_with(hex("02 0064 00") + first + hex("00 01 80000000 00  0000 00")));
  EXPECT_BYTES(ask(*peer, kProduce, 3, produce("t", batch({"b"}))), produced("t", 0, 0));
}

TEST_F(Topics, CreationRefusesWhatItCannotHonour) {
  create("taken");
  create("a.b_c");
  create("a.b.c.d.e.f.g.h");
  const auto config = [](std::string_view name, std::string_view value) {
    return i32(1) + i16(1) + array({}) + array({str(name) + str(value)});
  };
  const auto assigned = [](int partition, int node) {
    return i32(-1) + i16(-1) + array({i32(partition) + array({i32(node)})}) + array({});
  };
  const std::string plain = i32(1) + i16(1) + array({}) + array({});
  const std::vector<std::tuple<std::string, std::string, int>> cases = {
      {"taken", plain, 36},
      {"a/b", plain, 17},
      {"a_b.c", plain, 17},
      {"a_b.c.d.e.f.g_h", plain, 17},
      {"t", i32(1) + i16(1) + array({}) + array({str("retention.ms") + i16(-1)}), 40},
      {"persistent://no/such/t", plain, 17},
      {"t", i32(0) + i16(1) + array({}) + array({}), 37},
      {"t", i32(100'001) + i16(1) + array({}) + array({}), 37},
      {"t", i32(1) + i16(0) + array({}) + array({}), 38},
      {"t", assigned(1, 0), 39},
      {"t", assigned(0, 5), 39},
      {"t", config("cleanup.policy", "tidy"), 40},
      {"t", config("retention.ms", "12x"), 40},
      {"t", config("retention.ms", "-2"), 40},
      {"t", config("no.such", "1"), 40},
      {"placed", assigned(0, 0), 0},
      {"usual", config("cleanup.policy", "delete"), 0},
      {"three-copies", i32(-1) + i16(3) + array({}) + array({}), 0},
  };
  for (const auto& [name, spec, error] : cases) {
    EXPECT_BYTES(call(kCreateTopics, 0, array({str(name) + spec}) + i32(0)), array({str(name) + i16(error)}));
  }
  EXPECT_BYTES(call(kCreateTopics, 0, array({str("t") + plain, str("t") + plain}) + i32(0)),
               array({str("t") + i16(42)}));
  EXPECT_BYTES(call(kCreateTopics, 1, array({str("t") + plain}) + i32(0) + hex("01")),
               array({str("t") + hex("0000 ffff")}));
  remove("a.b_c");
  remove("a.b.c.d.e.f.g.h");
  EXPECT_BYTES(call(kMetadata, 1, i32(-1)),
               metadata({described("placed"), described("taken"), described("three-copies"), described("usual")}));
}

TEST_F(Topics, OneThatIsGivenTwiceIsNotDeleted) {
  create("t");
  const std::string id = id_of("t");
  EXPECT_BYTES(call(kDeleteTopics, 0, array({str("t"), str("t")}) + i32(0)), array({str("t") + i16(42)}));
  const std::string by_name = compact("t") + std::string(16, '\0');
  const std::string by_id = hex("00") + id;
  const std::string refused = i16(42) + compact("the topic is given twice") + hex("00");
  EXPECT_BYTES(call(kDeleteTopics, 6, hex("00 03") + by_name + hex("00") + by_id + hex("00 00000000 00")),
               hex("00 00000000 03") + by_name + refused + by_id + refused + hex("00"));
  EXPECT_EQ(id_of("t"), id);
}

TEST_F(Topics, ConfigsBecomeTheTopicsPolicy) {
  create("t", 2,
         {str("retention.ms") + str("5000"), str("retention.bytes") + str("-1"), str("max.message.bytes") + str("99")});
  const TopicPtr topic = *broker_.client()->find_topic(TopicName{"public/default", "t"});
  EXPECT_EQ(topic->policy, (TopicPolicy{5000, -1, 99}));
  EXPECT_EQ(topic->partitions, 2U);
}

TEST_F(Topics, EscapedAndFullNamesReachTheSameTopic) {
  broker_.publish("my queue", {{.value = "a"}});
  const std::string escaped = "__braid.my_20queue";
  const std::string full = "persistent://public/default/my queue";
  EXPECT_BYTES(call(kMetadata, 1, i32(-1)), metadata({described(escaped)}));
  EXPECT_BYTES(call(kProduce, 3, produce(escaped, batch({"b"}))), produced(escaped, 0, 1));
  EXPECT_BYTES(call(kProduce, 3, produce(full, batch({"c"}))), produced(full, 0, 2));
}

TEST(Names, EveryTopicHasOneSpellingThatLeadsBackToIt) {
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"orders_v2.x-y", "orders_v2.x-y"},
      {"a_20b", "a_20b"},
      {"a/b_c", "__braid.a_2fb_5fc"},
      {"..", "__braid..."},
      {std::string("\0\xff", 2), "__braid._00_ff"},
      {"__braid.plain", "__braid.plain"},
      {"__braid.a_2Fb", "__braid.a_2Fb"},
      {"__braid.a_2", "__braid.a_2"},
      {"__braid.", "__braid."},
      {"__braid.a_20b", "__braid._5f_5fbraid.a_5f20b"},
      {std::string(250, 'x'), "__braid." + std::string(250, 'x')},
  };
  for (const auto& [local, text] : spellings) {
    EXPECT_EQ(to_kafka_name({"a/b", local}, "a/b"), text);
    EXPECT_EQ(from_kafka_name(text, "a/b")->local, local);
  }
  EXPECT_EQ(to_kafka_name({"a/b", "t"}, "c/d"), "persistent://a/b/t");
  EXPECT_FALSE(from_kafka_name("", "a/b"));
  EXPECT_FALSE(from_kafka_name(std::string(250, 'x'), "a/b"));
}

TEST(StoredValues, AnUnknownLayoutIsRefused) {
  std::int32_t number = 0;
  unpack(hex("01 0000002a"), number);
  EXPECT_EQ(number, 42);
  EXPECT_THROW(unpack(hex("02 0000002a"), number), std::runtime_error);
  EXPECT_THROW(unpack(hex("01 0000"), number), std::runtime_error);
}

}  // namespace
}  // namespace braid::kafka::test
