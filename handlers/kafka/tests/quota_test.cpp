#include "braid/monitor.h"
#include "braid/operations.h"
#include "secured_fixture.h"
#include "share_member.h"

namespace braid::kafka::test {
namespace {

std::int32_t int_at(std::string_view response, std::size_t position) {
  return ByteReader(response.substr(position)).read<std::int32_t>();
}

class Quotas : public Secured {
 protected:
  // Gives the response, and sets `waited_`.
  std::string await(Peer& peer, std::int16_t key, int version, const std::string& body) {
    peer.send(request(key, version, body));
    std::string received;
    for (waited_ = 0ms; (received = peer.take_received()).empty() && waited_ < 1min; waited_ += 10ms) {
      broker_.advance(10ms);
    }
    return received.substr(8);
  }

  void fill(int batches) {
    for (int i = 0; i < batches; ++i) ask(*app_, kProduce, 3, produce("t", twenty_));
  }

  double dropped(const std::string& reason) {
    const auto all = run<std::vector<Metric>>([&](auto done) { ops_->monitor().metrics(std::move(done)); });
    for (const Metric& metric : all) {
      if (metric.name == "braid_messages_dropped_total" && metric.labels == Labels{{"reason", reason}})
        return metric.value;
    }
    return 0;
  }

  const std::string twenty_ = batch(std::vector<std::string>(20, "value"));
  std::unique_ptr<Peer> app_ = as("acme-app");
  Duration waited_{0};
};

TEST_F(Quotas, AProducerOverItsRateIsSlowedAndTold) {
  set_policy([](NamespacePolicy& policy) { policy.publish_records_per_second = 10; });
  const Timestamp start = broker_.now();
  std::int32_t longest = 0;
  for (int i = 0; i < 5; ++i) {
    const std::string response = await(*app_, kProduce, 3, produce("t", twenty_));
    EXPECT_EQ(code_at(response, 15), 0);
    longest = std::max(longest, int_at(response, response.size() - 4));
  }
  EXPECT_GT(longest, 0);
  EXPECT_GE(broker_.now() - start, 6000);
}

TEST_F(Quotas, AThrottledFetchAnswersInTimeAndStillGetsTheWholeRate) {
  fill(5);
  set_policy([](NamespacePolicy& policy) { policy.dispatch_records_per_second = 10; });
  const Timestamp start = broker_.now();
  int empty = 0;
  for (Offset next = 0; next < 100;) {
    ASSERT_LT(broker_.now() - start, 11'000);
    const std::string response = await(*app_, kFetch, 4, fetch("t", next, 300));
    EXPECT_LE(waited_, 300ms);
    EXPECT_BYTES(response.substr(19, 10), i16(0) + i64(100));
    if (response.size() < twenty_.size()) {
      ++empty;
      EXPECT_GT(int_at(response, 0), 0);
    } else {
      EXPECT_BYTES(response.substr(response.size() - twenty_.size(), 8), i64(next));
      next += 20;
    }
  }
  EXPECT_GT(empty, 10);
  EXPECT_GE(broker_.now() - start, 6000);
}

TEST_F(Quotas, AThrottledShareFetchAnswersInTimeToo) {
  const TopicId id = topic()->id;
  share::Member member(as("acme-app"), "s", "m", std::string(id.begin(), id.end()));
  member.heartbeat(0, {"t"});
  member.fetch();
  fill(3);
  set_policy([](NamespacePolicy& policy) { policy.dispatch_records_per_second = 10; });
  const Timestamp start = broker_.now();
  EXPECT_TRUE(member.fetch({.max_records = 40}).acquired.starts_with("0:0-"));
  member.start_fetch({.max_wait_ms = 300});
  broker_.advance(300ms);
  EXPECT_GT(int_at(take_response(member.peer()), 1), 0);
  do {
    ASSERT_LT(broker_.now() - start, 8000);
    member.start_fetch({.max_wait_ms = 300});
    broker_.advance(300ms);
  } while (!member.fetched().acquired.ends_with("-59x1 "));
  EXPECT_GE(broker_.now() - start, 4000);

  EXPECT_EQ(member.acknowledge(0, 2, share::kReject), 0);
  EXPECT_EQ(dropped("rejected"), 3);
}

TEST_F(Quotas, AFullBacklogAndTooManyTopicsViolatePolicy) {
  run([&](auto done) { ops_->create_subscription({topic(), std::nullopt, "idle"}, {}, std::move(done)); });
  set_policy([](NamespacePolicy& policy) {
    policy.backlog_bytes = 100;
    policy.backlog_bytes_action = static_cast<std::int64_t>(BacklogAction::refuse);
    policy.max_topics = 1;
  });
  fill(2);
  broker_.advance(1min);
  EXPECT_EQ(write(*app_, "t"), 44);
  const auto first_use = [&] { return ask(*app_, kMetadata, 0, array({str("u")})); };
  EXPECT_TRUE(first_use().ends_with(i16(44) + str("u") + array({})));
  set_policy([](NamespacePolicy& policy) { policy.auto_create_topics = 0; });
  EXPECT_TRUE(first_use().ends_with(i16(3) + str("u") + array({})));
}

TEST_F(Quotas, OfATopicOutlastItsConfigEdits) {
  const auto limit = [](TopicSpec& spec) { spec.policy.publish_bytes_per_second = spec.policy.backlog_ms = 5000; };
  run([&](auto done) { ops_->operations().edit_topic(topic(), limit, std::move(done)); });
  grant("acme-app", "topic", "t", Action::admin);
  const std::string replacement = array({'\2' + str("t") + array({str("retention.ms") + str("7")})}) + '\0';
  EXPECT_EQ(code_at(ask(*app_, 33, 0, replacement), 8), 0);
  EXPECT_EQ(topic()->policy, (TopicPolicy{.retention_ms = 7, .publish_bytes_per_second = 5000, .backlog_ms = 5000}));
}

TEST_F(Quotas, OfClientsDoNotExistAndCannotBeSet) {
  EXPECT_BYTES(call("ops", 48, 0, array({}) + '\0'), hex("00000000 0000 ffff 00000000"));
  const auto alter = [&](std::string_view user, char removes) {
    const std::string edit = str("producer_byte_rate") + hex("4090000000000000") + removes;
    return code_at(call(user, 49, 0, array({array({str("user") + str("acme-app")}) + array({edit})}) + '\0'), 8);
  };
  EXPECT_EQ(alter("ops", 0), 42);
  EXPECT_EQ(alter("ops", 1), 0);
  EXPECT_EQ(alter("acme-app", 0), 31);
}

TEST_F(Quotas, RecordsThatFailWithNoAcknowledgementAreCounted) {
  as("rival-app")->send(request(kProduce, 3, produce("persistent://acme/eu/t", twenty_, 0)));
  app_->send(request(kProduce, 3, produce("missing", batch({"a", "b"}), 0)));
  EXPECT_EQ(write(*as("acme-app"), "missing"), 3);
  EXPECT_EQ(dropped("denied"), 20);
  EXPECT_EQ(dropped("refused"), 2);
}

}  // namespace
}  // namespace braid::kafka::test
