#include "operation.h"

namespace braid::broker_tests {
namespace {

class MessageIds : public Operation {
 protected:
  void SetUp() override {
    limit([](NamespacePolicy& policy) { policy.deduplication = 1; });
  }

  std::unique_ptr<Publisher> publisher() {
    return user->publisher(
        {.on_settled = [this](Ticket first, Ticket last,
                              const Status& outcome) { (outcome ? confirmed : refused) += last - first + 1; },
         .producer = "session",
         .respects_limits = true});
  }
  void offer(Publisher& to, const std::string& id, std::optional<Token> token = {}) const {
    const std::array headers{Header{.name = "x-deduplication-header", .value = id}};
    to.publish(topic, {.value = id, .headers = headers}, token);
  }
  void publish(const Strings& ids) {
    const auto to = publisher();
    for (const std::string& id : ids) offer(*to, id);
    broker.run();
  }

  TopicPtr topic = user.open("orders");
  std::uint64_t confirmed = 0;
  std::uint64_t refused = 0;
};

TEST_F(MessageIds, ARepeatIsConfirmedAndNotStoredEvenAfterAPowerCut) {
  publish({"a", "b", "a", "", ""});
  user = User(broker, nullptr);
  broker.cut_power();
  user = User(broker);
  publish({"b", "c"});
  EXPECT_EQ(confirmed, 7);
  EXPECT_EQ(broker.values("orders"), (Strings{"a", "b", "", "", "c"}));
}

TEST_F(MessageIds, MeanNothingWithoutThePolicy) {
  expect_ok(try_limit(topic, [](TopicPolicy& policy) { policy.deduplication = 0; }));
  publish({"a", "a"});
  EXPECT_EQ(broker.values("orders"), (Strings{"a", "a"}));
}

TEST_F(MessageIds, ARefusedOneIsNoRepeatLater) {
  const SubscriptionRef queue{topic, {}, "queue"};
  user.create_subscription(queue, {.rules = {.max_ready = 1, .overflow = Overflow::refuse}});
  publish({"a", "b", "b"});
  EXPECT_EQ(refused, 2);
  expect_value(broker.wait<std::int64_t>([&](auto done) { user->purge_subscription(queue, std::move(done)); }));
  publish({"b"});
  EXPECT_EQ(broker.values("orders"), (Strings{"a", "b"}));
}

TEST_F(MessageIds, GiveWayToAWritersOwnTokensInTheSameTurn) {
  const auto to = publisher();
  for (int attempt = 0; attempt < 2; ++attempt) {
    offer(*to, "a");
    offer(*to, "a", Token{1, 1});
    offer(*to, "b");
    broker.run();
  }
  EXPECT_EQ(broker.values("orders"), (Strings{"a", "a", "b"}));
}

TEST_F(MessageIds, LeadAKeylessRepeatToThePartitionOfTheFirstCopy) {
  topic = user.open("wide", 2);
  const auto to = publisher();
  for (int attempt = 0; attempt < 3; ++attempt) {
    offer(*to, "a");
    broker.run();
  }
  EXPECT_EQ(broker.values("wide", 0).size() + broker.values("wide", 1).size(), 1);
}

TEST_F(MessageIds, OnlyTheLatestAreRemembered) {
  for (int second = 0; second < 41; ++second) {
    Strings ids;
    for (int number = 0; number < 1000; ++number) ids.push_back(concat(second * 1000 + number));
    publish(ids);
    broker.advance(1s);
  }
  publish({"21000"});
  EXPECT_EQ(user.status(topic).end, 41'000);
  publish({"0"});
  EXPECT_EQ(user.status(topic).end, 41'001);
}

}  // namespace
}  // namespace braid::broker_tests
