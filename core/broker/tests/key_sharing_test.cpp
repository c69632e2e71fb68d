#include <algorithm>
#include <random>

#include "broker/tests/harness.h"

namespace braid::broker_tests {
namespace {

// The slot of "hello" is 64071, and that of "a" 27058.
constexpr SlotRange kLow{0, 32767};
constexpr SlotRange kHigh{32768, 65535};

// Each runs with a cache, and with none.
class KeySharing : public ::testing::TestWithParam<const char*> {
 protected:
  // One entry. A value is its key, a colon and anything.
  void publish(const Strings& values) {
    std::vector<Record> records;
    records.reserve(values.size());
    for (const std::string_view value : values)
      records.push_back({.key = value.substr(0, value.find(':')), .value = value});
    broker.publish("t", records);
  }
  std::unique_ptr<Inbox> join(std::int64_t credit, std::vector<SlotRange> slots = {}, bool keeps_order = true) {
    return user.subscribe(queue, credit,
                          {.sharing = Sharing::by_key, .slots = std::move(slots), .keeps_key_order = keeps_order});
  }
  static Strings many(std::string_view suffix) {
    Strings values;
    for (int key = 0; key < 100; ++key) values.push_back(concat(key, ':', suffix));
    return values;
  }

  TestBroker broker{{.settings = {{"storage.cache_size", GetParam()}}}};
  User user{broker};
  SubscriptionRef queue{user.open("t"), 0, "s"};
};

INSTANTIATE_TEST_SUITE_P(Cache, KeySharing, ::testing::Values("64MiB", "0"));

TEST_P(KeySharing, AnEntryOfMixedKeysIsSplitByTheSlotsThatConsumersName) {
  const auto low = join(10, {kLow});
  publish({"hello:1", "a:1", "hello:2", "a:2"});
  EXPECT_EQ(low->take(), (Strings{"a:1", "a:2"}));
  EXPECT_EQ(user.status(queue).ready, 2);
  EXPECT_EQ(join(10, {{64071, 64071}})->take(), (Strings{"hello:1", "hello:2"}));
}

TEST_P(KeySharing, SlotsThatOverlapOrMixWithSharedOnesAreRefused) {
  const auto low = join(10, {kLow});
  const auto attempt = [this](std::vector<SlotRange> slots) {
    return user.try_subscribe(queue, {.sharing = Sharing::by_key, .slots = std::move(slots)});
  };
  EXPECT_TRUE(attempt({{40000, 40010}, {32767, 32768}}).is(Errc::conflict));
  EXPECT_TRUE(attempt({{40000, 40010}, {40010, 40020}}).is(Errc::conflict));
  EXPECT_TRUE(attempt({}).is(Errc::conflict));
  EXPECT_TRUE(attempt({kHigh}));
}

TEST_P(KeySharing, AConsumerWithoutCreditHoldsUpNoOther) {
  const auto low = join(0, {kLow});
  const auto high = join(10, {kHigh});
  for (const char* round : {"1", "2", "3"}) publish({concat("a:", round), concat("hello:", round)});
  EXPECT_EQ(high->take(), (Strings{"hello:1", "hello:2", "hello:3"}));
  low->consumer->add_credit(2);
  publish({"a:4"});
  EXPECT_EQ(low->take(), (Strings{"a:1", "a:2"}));
  low->consumer->add_credit(9);
  broker.run();
  EXPECT_EQ(low->take(), (Strings{"a:3", "a:4"}));
}

TEST_P(KeySharing, OnlyTheKeysThatMovedAndAreStillHeldWaitForANewcomer) {
  const auto first = join(1000);
  publish(many("1"));
  for (std::size_t item = 0; item < 50; ++item) first->acknowledge(item);
  const auto second = join(1000);
  publish(many("2"));
  const std::size_t at_once = second->items.size();
  ASSERT_GT(at_once, 5);
  for (const Inbox::Item& item : second->items) EXPECT_LT(std::stoi(item.value), 50);

  broker.move_everything();
  for (std::size_t item = 50; item < 100; ++item) first->acknowledge(item);
  broker.run();
  EXPECT_GT(second->items.size(), at_once + 5);
  EXPECT_EQ(first->items.size() + second->items.size(), 200);
}

TEST_P(KeySharing, WithoutKeyOrderNothingWaits) {
  const auto first = join(1000, {}, false);
  publish(many("1"));
  const auto second = join(1000);
  publish(many("2"));
  EXPECT_GT(second->items.size(), 20);
  EXPECT_EQ(first->items.size() + second->items.size(), 200);
}

TEST_P(KeySharing, AConsumerOfWholeEntriesGetsAllItsRecordsOfOneAtOnce) {
  const auto low = user.subscribe(queue, 0, {.sharing = Sharing::by_key, .whole_entries = true, .slots = {kLow}});
  const auto high = join(10, {kHigh});
  publish({"a:1", "hello:1", "a:2", "hello:2", "a:3"});
  publish({"a:4"});
  low->consumer->add_credit(1);
  broker.run();
  EXPECT_EQ(low->take(), (Strings{"a:1", "a:2", "a:3"}));
}

TEST_P(KeySharing, RecordsThatWaitForAConsumerStillExpire) {
  const auto low = join(10, {kLow});
  expect_value(broker.wait<TopicPtr>([&](auto done) {
    user->alter_topic(queue.topic, {.policy = TopicPolicy{.message_ttl_ms = 1000}}, std::move(done));
  }));
  publish({"hello:1"});
  EXPECT_EQ(user.status(queue).ready, 1);
  broker.advance(std::chrono::seconds(10));
  EXPECT_EQ(user.status(queue).ready, 0);
}

// Consumers come, go, stall and acknowledge at random.
TEST_P(KeySharing, NoKeyIsEverHeldTwiceOrSkipped) {
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    queue.name = concat("s", seed);
    user.create_subscription(queue, {.start = kLatest});
    struct Worker {
      std::unique_ptr<Inbox> inbox;
      std::size_t acknowledged = 0;
    };
    std::vector<Worker> workers;
    std::map<int, int> written;
    std::map<int, int> finished;
    const auto finish_next = [&finished](Worker& worker) {
      const std::string& value = worker.inbox->items[worker.acknowledged].value;
      EXPECT_EQ(value, concat(std::stoi(value), ':', finished[std::stoi(value)]++));
      worker.inbox->acknowledge(worker.acknowledged++);
    };

    for (int step = 0; step < 300; ++step) {
      const auto action = workers.empty() ? 0 : random() % 20;
      const auto chosen =
          workers.begin() + static_cast<std::ptrdiff_t>(random() % std::max<std::size_t>(workers.size(), 1));
      if (action < 2) {
        workers.push_back({user.subscribe(queue, 3, {.sharing = Sharing::by_key, .whole_entries = random() % 2 == 0})});
      } else if (action == 2) {
        workers.erase(chosen);
      } else if (action == 3) {
        broker.move_everything();
      } else if (action < 8) {
        Strings values(1 + random() % 6);
        for (std::string& value : values) {
          const auto key = static_cast<int>(random() % 12);
          value = concat(key, ':', written[key]++);
        }
        publish(values);
      } else if (action < 12) {
        chosen->inbox->consumer->add_credit(static_cast<std::int64_t>(random() % 8));
      } else {
        for (auto left = random() % 5; left > 0 && chosen->acknowledged < chosen->inbox->items.size(); --left)
          finish_next(*chosen);
      }
      broker.run();
      std::map<int, const Worker*> holders;
      for (const Worker& worker : workers) {
        for (const Inbox::Item& item : std::span(worker.inbox->items).subspan(worker.acknowledged)) {
          ASSERT_EQ(holders.emplace(std::stoi(item.value), &worker).first->second, &worker) << item.value;
        }
      }
    }

    workers.push_back({join(0)});
    for (Worker& worker : workers) worker.inbox->consumer->add_credit(100'000);
    for (int round = 0; round < 5; ++round) {
      broker.run();
      for (Worker& worker : workers) {
        while (worker.acknowledged < worker.inbox->items.size()) finish_next(worker);
      }
    }
    EXPECT_EQ(finished, written);
  }
}

}  // namespace
}  // namespace braid::broker_tests
