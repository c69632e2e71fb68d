#include <list>

#include "operation.h"

namespace braid::broker_tests {
namespace {

const std::string kKilobyte(1000, 'x');

constexpr std::int64_t stored(BacklogAction action) { return static_cast<std::int64_t>(action); }

// Appends without waiting, and keeps the outcomes in the order in which they came.
struct Writer {
  Writer(const User& user, const TopicPtr& topic) : producer(expect_value(user->producer(topic, 0))) {}

  void append(const Strings& values, Mark mark = {}) {
    producer->append(batch_of(values), std::move(mark), [this](const Result<Appended>& appended) {
      outcomes.push_back(appended ? Status() : appended.error());
      if (appended) records += appended->offsets.size();
    });
  }

  std::unique_ptr<Producer> producer;
  std::vector<Status> outcomes;
  std::int64_t records = 0;
};

using Rates = Operation;

TEST_F(Rates, ANamespacesPublishRateIsSharedByItsTopicsAndAllShards) {
  limit([](NamespacePolicy& policy) { policy.publish_records_per_second = 100; });
  std::array<Line, 3> lines;
  std::vector<User> users;
  std::vector<std::unique_ptr<Writer>> writers;
  for (std::size_t shard = 0; shard < lines.size(); ++shard) {
    users.push_back(connect(lines.at(shard), shard));
    writers.push_back(std::make_unique<Writer>(users.back(), user.open(concat("topic-", shard))));
  }
  for (int tick = 0; tick < 1000; ++tick) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (!lines.at(i).reading_paused()) writers[i]->append(Strings(10, "v"));
    }
    broker.advance(10ms);
  }
  // Ten seconds' worth, and the one second that was saved up.
  EXPECT_NEAR(static_cast<double>(writers[0]->records + writers[1]->records + writers[2]->records), 1100, 30);
  for (const auto& writer : writers) EXPECT_GT(writer->records, 300);
  EXPECT_GT(metric("braid_throttled_seconds_total", "publish"), 20);
}

TEST_F(Rates, ConnectingAgainDoesNotGetPastADebt) {
  limit([](NamespacePolicy& policy) { policy.publish_bytes_per_second = 1000; });
  const TopicPtr topic = user.open("orders");
  Line line;
  EXPECT_TRUE(connect(line).append(topic, Strings(6, kKilobyte)));
  EXPECT_FALSE(line.reading_paused()) << "a closed client lets go of its transport";

  const User again = connect(line, 1);
  Writer writer(again, topic);
  writer.append({"v"});
  EXPECT_GE(again->throttling().publishing, 5s);
  broker.advance(4900ms);
  EXPECT_EQ(writer.records, 0);
  broker.advance(500ms);
  EXPECT_EQ(writer.records, 1);
  EXPECT_FALSE(line.reading_paused());
}

TEST_F(Rates, ClientsThatComeAndGoFillOnlyTheirNamespacesHoldBuffer) {
  expect_ok(broker.wait([&](auto done) { user->create_namespace("acme/prod", std::move(done)); }));
  const auto slow = [](NamespacePolicy& policy) { policy.publish_records_per_second = 1; };
  limit(slow);
  expect_ok(try_limit(slow, "acme/prod"));
  const TopicPtr topic = user.open("orders");
  const TopicPtr neighbours = expect_value(broker.wait<TopicPtr>([&](auto done) {
    user->create_topic({{"acme/prod", "orders"}}, std::move(done));
  }));
  for (int number = 0; number < 10; ++number) {
    for (const auto& [target, bytes] : {std::pair(topic, 400'000), std::pair(neighbours, 1)}) {
      Line line;
      Writer(connect(line), target).append({std::string(bytes, 'x')});
    }
  }
  broker.advance(20s);
  EXPECT_EQ(user.status(topic).end, 5) << "two at once, and three that waited";
  EXPECT_EQ(user.status(neighbours).end, 10);
  EXPECT_EQ(metric("braid_quota_refusals_total", "rate"), 5);
}

TEST_F(Rates, APublisherIsPausedAtTheRecordThatOverdraws) {
  limit([](NamespacePolicy& policy) { policy.publish_records_per_second = 10; });
  const TopicPtr topic = user.open("orders");
  Line line;
  const User client = connect(line);
  const auto publisher = client->publisher({});
  int published = 0;
  for (; published < 100 && !line.reading_paused(); ++published) publisher->publish(topic, {.value = "v"}, {});
  EXPECT_EQ(published, 11);
  broker.run();
  EXPECT_EQ(user.status(topic).end, 11);
}

TEST_F(Rates, ATopicsOwnRateTakesThePlaceOfItsNamespaces) {
  limit([](NamespacePolicy& policy) { policy.publish_records_per_second = 1; });
  const TopicPtr free = user.open("free");
  expect_ok(try_limit(free, [](TopicPolicy& policy) { policy.publish_records_per_second = -1; }));
  EXPECT_TRUE(user.append(free, Strings(1000, "v")));
  EXPECT_EQ(user->throttling().publishing, 0ms);
  EXPECT_TRUE(user.append(user.open("bound"), Strings(11, "v")));
  EXPECT_EQ(user->throttling().publishing, 10s);
}

TEST_F(Rates, AnAppendThatWouldWaitTooLongIsRefusedAndRaisingTheRateEndsEveryWait) {
  limit([](NamespacePolicy& policy) { policy.publish_records_per_second = 1; });
  const TopicPtr topic = user.open("orders");
  Line line;
  User flooder = connect(line);
  EXPECT_TRUE(flooder.append(topic, Strings(1000, "v")));
  EXPECT_TRUE(user.append(topic, {"v"}).is(Errc::unavailable));
  EXPECT_EQ(metric("braid_quota_refusals_total", "rate"), 1);
  EXPECT_TRUE(line.reading_paused());

  limit([](NamespacePolicy& policy) { policy.publish_records_per_second = 1000; });
  EXPECT_FALSE(line.reading_paused());
  EXPECT_EQ(flooder->throttling().publishing, 0ms);
  EXPECT_TRUE(user.append(topic, {"v"}));
}

TEST_F(Rates, ConsumersShareADispatchRateAndGetEveryRecordInOrder) {
  const TopicPtr topic = user.open("orders");
  Strings values;
  for (int number = 0; number < 500; ++number) values.push_back(concat(number));
  expect_value(user.append(topic, values));
  limit([](NamespacePolicy& policy) { policy.dispatch_records_per_second = 100; });
  User other(broker, 1);
  const auto first = user.subscribe({topic, {}, "first"}, 1000);
  const auto second = other.subscribe({topic, {}, "second"}, 1000);
  broker.advance(4s);
  EXPECT_NEAR(static_cast<double>(first->items.size() + second->items.size()), 500, 30);
  EXPECT_GT(second->items.size(), 150);
  broker.advance(6s);
  EXPECT_EQ(first->take(), values);
  EXPECT_EQ(second->take(), values);
}

TEST_F(Rates, AReaderGetsPortionsButAnOperatorsLookIsFree) {
  const TopicPtr topic = user.open("orders");
  for (int entry = 0; entry < 50; ++entry) expect_value(user.append(topic, Strings(10, "v")));
  limit([](NamespacePolicy& policy) { policy.dispatch_records_per_second = 100; });
  const auto reader = expect_value(user->reader(topic, 0));
  Offset next = 0;
  std::function<void()> read = [&] {
    reader->read(next, 1 << 20, [&](Result<ReadResult> result) {
      next = result->entries.back()->end_offset();
      if (next < 500) read();
    });
  };
  read();
  broker.advance(2s);
  EXPECT_NEAR(static_cast<double>(next), 300, 20);
  EXPECT_GT(user->throttling().reading, 0ms);

  const auto look = expect_value(user->operations().reader(topic, 0));
  EXPECT_EQ(broker.wait<ReadResult>([&](auto done) { look->read(0, 1 << 20, std::move(done)); })->entries.size(), 50);
}

class Backlog : public Operation {
 protected:
  void limit_size(BacklogAction action) {
    limit([action](NamespacePolicy& policy) {
      policy.backlog_bytes = 10'000;
      policy.backlog_bytes_action = stored(action);
    });
  }
  void limit_age(BacklogAction action) {
    expect_ok(try_limit(topic, [action](TopicPolicy& policy) {
      policy.backlog_ms = 60'000;
      policy.backlog_ms_action = stored(action);
    }));
  }
  void purge() {
    expect_value(broker.wait<std::int64_t>([&](auto done) { user->purge_subscription(slow, std::move(done)); }));
  }
  void SetUp() override { user.create_subscription(slow); }

  TopicPtr topic = user.open("orders");
  SubscriptionRef slow{topic, {}, "slow"};
};

TEST_F(Backlog, RefusesAtTheQuotaUntilTheSubscriptionCatchesUp) {
  limit_size(BacklogAction::refuse);
  int taken = 0;
  while (taken < 100 && user.append(topic, {kKilobyte})) ++taken;
  EXPECT_EQ(taken, 10);
  EXPECT_TRUE(user.append(topic, {"v"}).is(Errc::over_quota));
  EXPECT_TRUE(user.append(user.open("unread"), Strings(100, kKilobyte))) << "what nobody waits for is no backlog";
  purge();
  EXPECT_TRUE(user.append(topic, {"v"}));
}

TEST_F(Backlog, ARefusedSequenceNumberIsNoRepeatLater) {
  limit_size(BacklogAction::refuse);
  expect_value(user.append(topic, Strings(11, kKilobyte)));
  const auto rising = [](std::int64_t sequence) { return Mark{Mark::Kind::rising, "p", 0, sequence, sequence}; };
  Writer writer(user, topic);
  writer.append({"a"}, rising(1));
  user->purge_subscription(slow, [](const Result<std::int64_t>&) {});
  writer.append({"b"}, rising(2));
  broker.run();
  writer.append({"a"}, rising(1));
  broker.run();
  EXPECT_TRUE(writer.outcomes.at(0).is(Errc::over_quota));
  EXPECT_FALSE(writer.outcomes.at(1));
  EXPECT_EQ(broker.values("orders").back(), "a");
}

TEST_F(Backlog, HoldsAppendsInOrderWhileAnOperatorCanStillPurge) {
  limit_size(BacklogAction::hold);
  Writer writer(user, topic);
  for (int number = 0; number < 14; ++number) writer.append({kKilobyte});
  writer.append({});
  broker.advance(30s);
  EXPECT_EQ(writer.outcomes.size(), 10);
  purge();
  broker.advance(100ms);
  ASSERT_EQ(writer.outcomes.size(), 15);
  EXPECT_EQ(writer.records, 14);
  EXPECT_TRUE(writer.outcomes.back().is(Errc::invalid_argument));
}

TEST_F(Backlog, TheOldestHeldAppendsAreRefusedOnceTheHoldBufferIsFull) {
  limit_size(BacklogAction::hold);
  expect_value(user.append(topic, Strings(11, kKilobyte)));
  for (int round = 0; round < 2; ++round) {
    std::list<Writer> writers;
    for (int number = 0; number < 5; ++number) writers.emplace_back(user, topic).append({std::string(400'000, 'x')});
    broker.run();
    std::vector<std::size_t> answers;
    for (const Writer& writer : writers) answers.push_back(writer.outcomes.size());
    ASSERT_EQ(answers, (std::vector<std::size_t>{1, 1, 1, 0, 0}));
    EXPECT_TRUE(writers.front().outcomes.at(0).is(Errc::over_quota));
    broker.advance(61s);
  }
}

TEST_F(Backlog, AHeldAppendFailsInTheEndAndWhenItsPartitionMoves) {
  limit_size(BacklogAction::hold);
  expect_value(user.append(topic, Strings(11, kKilobyte)));
  Writer writer(user, topic);
  writer.append({"late"});
  broker.advance(61s);
  writer.append({"moved"});
  broker.run();
  broker.move_everything();
  EXPECT_TRUE(writer.outcomes.at(0).is(Errc::over_quota));
  EXPECT_TRUE(writer.outcomes.at(1).is(Errc::unavailable));
  EXPECT_EQ(user.status(topic).end, 11);
}

TEST_F(Backlog, EvictsTheOldestAndCountsThem) {
  limit_size(BacklogAction::evict);
  for (int number = 0; number < 100; ++number) expect_value(user.append(topic, {kKilobyte}));
  const SubscriptionStatus status = user.status(slow);
  EXPECT_GE(status.ready, 8);
  EXPECT_LE(status.ready, 10);
  EXPECT_EQ(status.first_unacknowledged, 100 - status.ready);
  EXPECT_EQ(dropped("evicted"), 100 - status.ready);
}

TEST_F(Backlog, RefusesByAgeAlsoAfterARestart) {
  limit_age(BacklogAction::refuse);
  expect_value(user.append(topic, {"old"}));
  broker.advance(59s);
  EXPECT_TRUE(user.append(topic, {"young"}));
  broker.advance(2s);
  EXPECT_TRUE(user.append(topic, {"v"}).is(Errc::over_quota));

  user = User(broker, nullptr);
  broker.restart();
  user = User(broker);
  broker.advance(11s);
  EXPECT_TRUE(user.append(topic, {"v"}).is(Errc::over_quota));
  purge();
  EXPECT_TRUE(user.append(topic, {"v"}));
}

TEST_F(Backlog, EvictsByAgeOnlyWhatIsThatOld) {
  limit_age(BacklogAction::evict);
  expect_value(user.append(topic, {"a", "b"}));
  broker.advance(40s);
  expect_value(user.append(topic, {"c"}));
  broker.advance(30s);
  EXPECT_EQ(user.subscribe(slow, 10)->take(), Strings{"c"});
  EXPECT_EQ(dropped("evicted"), 2);
}

using Limits = Operation;

TEST_F(Limits, TopicsThatAreMadeAtOnceDoNotGetPastTheLimit) {
  limit([](NamespacePolicy& policy) { policy.max_topics = 3; });
  std::vector<TopicPtr> made;
  int refused = 0;
  for (int number = 0; number < 10; ++number) {
    user->open_topic({named(concat("topic-", number))}, [&](Result<TopicPtr> topic) {
      if (topic) made.push_back(*topic);
      if (topic.is(Errc::limit_reached)) ++refused;
    });
  }
  broker.run();
  ASSERT_EQ(made.size(), 3);
  EXPECT_EQ(refused, 7);
  expect_ok(user.remove(made.front()));
  EXPECT_TRUE(user.try_create({named("another")}));
}

TEST_F(Limits, ANamespaceDecidesWhetherUseMakesTopics) {
  limit([](NamespacePolicy& policy) { policy.auto_create_topics = 0; });
  EXPECT_THROW(user.open("orders"), std::runtime_error);
  expect_ok(user.publish_subject("sensors/a", "v"));
  EXPECT_EQ(broker.values("mqtt"), Strings{"v"});
  EXPECT_TRUE(user.try_create({named("orders")}));
}

TEST_F(Limits, AConnectionCountsInEveryNamespaceThatItUses) {
  expect_ok(broker.wait([&](auto done) { user->create_namespace("acme/prod", std::move(done)); }));
  expect_ok(try_limit([](NamespacePolicy& policy) { policy.max_connections = 1; }, "acme/prod"));
  const TopicPtr topic = expect_value(user.try_create({{"acme/prod", "orders"}}));
  Line line;
  const User visitor = connect(line, 1);
  EXPECT_TRUE(visitor->admit({}));
  {
    const User first = connect(line, 0, {"app", "acme/prod"});
    EXPECT_TRUE(first->admit({}));
    EXPECT_TRUE(connect(line, 2, {"app", "acme/prod"})->admit({}).is(Errc::limit_reached));
    EXPECT_TRUE(visitor->producer(topic, 0).is(Errc::limit_reached));
    EXPECT_TRUE(first->producer(topic, 0));
  }
  EXPECT_TRUE(visitor->producer(topic, 0));
}

TEST_F(Limits, OnlyAnAdministratorOfTheBrokerChangesQuotas) {
  const TopicPtr topic = user.open("orders");
  limit([](NamespacePolicy& policy) { policy.max_topics = 5; });
  veto.forbids = [](const Identity&, Action, const Resource& resource) { return resource.kind == "broker"; };
  const TopicPolicy unlimited{.publish_bytes_per_second = -1};
  EXPECT_TRUE(try_limit([](NamespacePolicy& policy) { policy.max_topics.reset(); }).is(Errc::denied));
  EXPECT_TRUE(try_limit(topic, [&](TopicPolicy& policy) { policy = unlimited; }).is(Errc::denied));
  EXPECT_TRUE(user.try_create({.name = named("new"), .policy = unlimited}).is(Errc::denied));
  EXPECT_TRUE(
      broker.wait<TopicPtr>([&](auto done) { user->alter_topic(topic, {.policy = unlimited}, std::move(done)); })
          .is(Errc::denied));
  EXPECT_TRUE(try_limit([](NamespacePolicy& policy) { policy.retention_ms = 5; }));
  EXPECT_EQ(user->tenancy().namespace_policy("public/default")->max_topics, 5);
}

TEST_F(Limits, QuotasAreCheckedAndOutliveAPowerCut) {
  const TopicPtr topic = user.open("orders");
  EXPECT_TRUE(
      try_limit([](NamespacePolicy& policy) { policy.publish_bytes_per_second = 0; }).is(Errc::invalid_argument));
  EXPECT_TRUE(try_limit(topic, [](TopicPolicy& policy) { policy.backlog_ms_action = 3; }).is(Errc::invalid_argument));
  const NamespacePolicy all{1, 2, 3, 1, 0, 6, 7, 8, 9, 10, 1, 12, 2, 14, 15};
  limit([&](NamespacePolicy& policy) { policy = all; });
  expect_ok(try_limit(topic, [](TopicPolicy& policy) { policy.backlog_ms = 99; }));
  user = User(broker, nullptr);
  broker.cut_power();
  user = User(broker);
  EXPECT_EQ(*user->tenancy().namespace_policy("public/default"), all);
  const TopicPolicy in_force = user->tenancy().policy_in_force(**user->find_topic(topic->id));
  EXPECT_EQ(in_force.backlog_ms, 99);
  EXPECT_EQ(in_force.backlog_bytes, 10);
}

}  // namespace
}  // namespace braid::broker_tests
