// Other protocols' records, as Pulsar's subscriptions share them out.
#include <deque>
#include <set>

#include "cross/parties.h"
#include "support/case.h"
#include "support/kafka.h"
#include "support/native_session.h"

namespace conformance::cross {
namespace {

using Texts = std::vector<std::string>;

constexpr const char* kSplitRule = "docs/native.md: Key_Shared splits another protocol's batch by key";
constexpr int kKeys = 60;

const native::Options kKeyShared{{"consumer_type", "KeyShared"}, {"initial_position", "Earliest"}};

// Writes one batch in which the keys take turns, and adds its values to `by_key`.
void produce_mixed(const std::string& topic, int rounds, std::map<std::string, Texts>& by_key) {
  std::vector<kafka::Record> records;
  for (int index = 0; index < rounds * kKeys; ++index) {
    const std::string key = concat("key", index % kKeys);
    by_key[key].push_back(concat(key, " #", by_key[key].size()));
    records.push_back({by_key[key].back(), key});
  }
  const kafka::Config one_batch{
      {"linger.ms", "20000"}, {"batch.num.messages", concat(records.size())}, {"compression.type", "lz4"}};
  kafka::Producer(one_batch).produce(topic, records);
}

// What the subscription has not acknowledged, proved complete by a last record of each key.
Texts left_over(native::Client& client, const std::string& topic) {
  native::Consumer auditor(client, topic, "s", kKeyShared);
  std::vector<kafka::Record> ends;
  ends.reserve(kKeys);
  for (int key = 0; key < kKeys; ++key) ends.push_back({"end", concat("key", key)});
  kafka::Producer().produce(topic, ends);
  Texts left;
  for (int ended = 0; ended < kKeys;) {
    std::string value = auditor.take(1)[0].value;
    if (value == "end") {
      ++ended;
    } else {
      left.push_back(std::move(value));
    }
  }
  return left;
}

CASE(NativeKeyShared, SplitsAKafkaBatchOfMixedKeys, kSplitRule) {
  const std::string topic = kafka::fresh_topic();
  native::Client client;
  std::deque<native::Consumer> consumers;
  for (int count = 0; count < 3; ++count) consumers.emplace_back(client, topic, "s", kKeyShared);
  std::map<std::string, Texts> sent, received;
  for (int batch = 0; batch < 2; ++batch) produce_mixed(topic, 4, sent);

  std::map<std::string, std::set<int>> takers;
  std::set<int> busy;
  int count = 0;
  wait_until("every record", [&] {
    for (native::Consumer& consumer : consumers) {
      const std::vector<native::Message> messages = consumer.poll(1000, Millis{20});
      consumer.acknowledge(messages);
      for (const native::Message& message : messages) {
        received[message.key].push_back(message.value);
        takers[message.key].insert(consumer.handle());
        busy.insert(consumer.handle());
        ++count;
      }
    }
    return count >= 8 * kKeys;
  });
  EXPECT_EQ(received, sent);
  for (const auto& [key, handles] : takers) EXPECT_EQ(handles.size(), 1U) << key;
  EXPECT_EQ(busy.size(), 3U);
  consumers.clear();
  EXPECT_EQ(native::admin_value(native::path_of(topic) + "/stats", "/subscriptions/s/msgBacklog"), "0");
  EXPECT_EQ(left_over(client, topic), Texts{});
}

CASE(NativeKeyShared, BringsBackOnlyTheUnacknowledgedRecordsOfABatch, kSplitRule) {
  const std::string topic = kafka::fresh_topic();
  native::Client client;
  // A lone consumer would get the batch whole, and the client's defaults acknowledge only a whole one.
  std::deque<native::Consumer> consumers;
  for (int count = 0; count < 2; ++count) consumers.emplace_back(client, topic, "s", kKeyShared);
  std::map<std::string, Texts> sent;
  produce_mixed(topic, 3, sent);
  std::size_t count = 0;
  wait_until("every record", [&] {
    for (native::Consumer& consumer : consumers) {
      std::vector<native::Message> messages = consumer.poll(1000, Millis{20});
      count += messages.size();
      std::erase_if(messages, [](const native::Message& message) { return message.key == "key7"; });
      consumer.acknowledge(messages);
    }
    return count >= 3UL * kKeys;
  });
  consumers.clear();
  EXPECT_EQ(left_over(client, topic), sent["key7"]);
}

void arrives_as_a_batch_of_one(Protocol writer, native::SubscriptionType type) {
  const std::string topic = kafka::fresh_topic();
  native::Session session(topic);
  session.subscribe(1, {.type = type, .permits = 10});
  open_writer(writer, topic)->write({{""}});
  const native::Delivery delivery = session.take();
  EXPECT_EQ(delivery.metadata.number(11), 1U) << "num_messages_in_batch";
  EXPECT_EQ(native::Fields(Cursor(delivery.body).sized(4)).number(3), 0U) << "payload_size";
}

CASES(empty_values) {
  for (const Protocol writer : {Protocol::kafka, Protocol::amqp, Protocol::mqtt}) {
    add_case("NativeEmptyValues", concat("From", title_of(writer), "ComeAsABatchOfOne"),
             "Pulsar's Go client discards an empty message that is not in a batch", [writer] {
               for (const native::SubscriptionType type : {native::kExclusive, native::kShared, native::kKeyShared}) {
                 arrives_as_a_batch_of_one(writer, type);
               }
             });
  }
}

}  // namespace
}  // namespace conformance::cross
