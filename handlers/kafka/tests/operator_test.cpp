#include "braid/operations.h"
#include "consumer_fixture.h"

namespace braid::kafka::test {
namespace {

constexpr const char* kName = "kafka-group://public/default/g";

class Moves : public Groups {
 protected:
  Moves() { call(kProduce, 3, produce("t", batch({"a", "b", "c", "d", "e"}))); }

  Status move(Offset offset, bool force, const std::string& name = kName) {
    const auto client = broker_.client();
    const TopicPtr topic = *client->find_topic(TopicName{"public/default", "t"});
    Status moved = broker_.wait([&](auto done) {
      client->operations().reposition({topic, name, {{0, offset}}, force}, std::move(done));
    });
    step();
    return moved;
  }

  Offset position() {
    const std::string response = call(kOffsetFetch, 1, str("g") + one_partition("t", i32(0)));
    return ByteReader(std::string_view(response).substr(15)).read<Offset>();
  }

  int commit_as(const std::string& member, int epoch, Offset offset) {
    const std::string partition = i32(0) + i64(offset) + i32(-1) + compact("") + '\0';
    const std::string response = call(kOffsetCommit, 9,
                                      '\0' + compact("g") + i32(epoch) + compact(member) + '\0' +
                                          compact_array({compact("t") + compact_array({partition}) + '\0'}) + '\0');
    return last_code(response.substr(0, response.size() - 3));
  }
};

TEST_P(Moves, OfAnEmptyGroupSurviveAPowerCut) {
  EXPECT_TRUE(move(1, false).is(Errc::not_found));
  EXPECT_EQ(commit_as("", -1, 5), 0);
  EXPECT_TRUE(move(1, false, "kafka-group://g").is(Errc::not_found));
  EXPECT_TRUE(move(1, false));
  broker_.cut_power();
  EXPECT_EQ(position(), 1);
  EXPECT_EQ(commit_as("", -1, 2), 0);
}

TEST_P(Moves, NeedForceToMakeClassicMembersStartAgain) {
  auto [a, b] = pair("", "static");
  EXPECT_EQ(a.commit(5), 0);
  const Status refused = move(1, false);
  ASSERT_TRUE(refused.is(Errc::busy));
  EXPECT_NE(refused.error().message.find("has 2 members"), std::string::npos);
  EXPECT_EQ(position(), 5);

  EXPECT_TRUE(move(1, true));
  EXPECT_EQ(concat(a.heartbeat(), ' ', b.heartbeat(), ' ', a.commit(5), ' ', b.commit(5)), "25 25 25 25");
  EXPECT_EQ(commit_as("", -1, 5), 25);
  b.id.clear();
  EXPECT_GT(b.join().generation, 2);
  EXPECT_EQ(a.commit(5), 25);
  EXPECT_EQ(position(), 1);
  b.send_sync();
  take_response(*b.peer);
  EXPECT_EQ(b.commit(2), 0);
}

TEST_P(Moves, FenceAConsumerMemberThatComesBackUnderItsId) {
  Modern member{connect(), "m", {"t"}};
  const int old_epoch = member.beat().epoch;
  EXPECT_EQ(commit_as("m", old_epoch, 5), 0);
  EXPECT_TRUE(move(1, false).is(Errc::busy));
  EXPECT_TRUE(move(1, true));
  EXPECT_EQ(member.beat().error, 25);
  EXPECT_EQ(commit_as("m", -1, 5), 25);

  member.epoch = 0;
  member.owned = {};
  EXPECT_EQ(member.beat().error, 0);
  EXPECT_EQ(member.assigned.size(), 1U);
  EXPECT_EQ(commit_as("m", old_epoch, 5), 113);
  EXPECT_EQ(position(), 1);
  member.leave();
  EXPECT_EQ(commit_as("", -1, 2), 0);
}

TEST_P(Moves, StopFencingOnceNoRemovedMemberCanBeAtWork) {
  const auto members = pair();
  EXPECT_TRUE(move(1, true));
  broker_.advance(59s);
  EXPECT_EQ(commit_as("", -1, 2), 25);
  broker_.advance(1s);
  EXPECT_EQ(commit_as("", -1, 2), 0);
}

TEST_P(Moves, LeaveMembersAloneThatReadOtherTopics) {
  create("u");
  Modern member{connect(), "m", {"u"}};
  member.beat();
  EXPECT_TRUE(move(1, false));
  EXPECT_EQ(member.beat().error, 0);
  EXPECT_EQ(position(), 1);
}

INSTANTIATE_TEST_SUITE_P(Operator, Moves, ::testing::Bool());

class Views : public KafkaTest {
 protected:
  RecordView view(Offset offset) {
    const auto client = broker_.client();
    const TopicPtr topic = *client->find_topic(TopicName{"public/default", "t"});
    return client->operations().views_of(topic, 0, broker_.entries("t").back(), offset)->at(0);
  }
};

TEST_F(Views, ShowOneRecordOfACompressedBatch) {
  create("t", 1, {str("compression.type") + str("zstd")});
  call(kProduce, 3, produce("t", batch({"a"})));
  call(kProduce, 3, produce("t", batch({"b", "c", "d"})));
  const RecordView seen = view(2);
  EXPECT_EQ(seen.fields, (RecordView::Pairs{{"topic", "t"},
                                            {"partition", "0"},
                                            {"offset", "2"},
                                            {"timestamp", "1010"},
                                            {"timestamp type", "CreateTime"},
                                            {"compression", "zstd"}}));
  EXPECT_EQ(seen.payload, "c");
}

TEST_F(Views, ShowAForeignRecordAsItIsConverted) {
  const std::vector<Header> headers = {{"tries", HeaderType::uint8, "\7"}};
  broker_.publish("t", {{.timestamp = 5, .key = "k", .headers = headers, .content_type = "text/plain"}});
  const RecordView seen = view(0);
  EXPECT_EQ(seen.fields.at(5), (std::pair<std::string, std::string>("key", "k")));
  EXPECT_EQ(std::set(seen.headers.begin(), seen.headers.end()),
            (std::set<std::pair<std::string, std::string>>{{"content-type", "text/plain"}, {"tries", "7"}}));
  EXPECT_EQ(seen.payload, std::nullopt);
}

}  // namespace
}  // namespace braid::kafka::test
