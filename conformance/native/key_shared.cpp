// Key_Shared subscriptions.
#include <bit>
#include <set>

#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kKeyRules = "Pulsar concepts, Key_Shared";
constexpr const char* kStickyRules = "Pulsar concepts, Key_Shared: sticky; PulsarApi.proto, KeySharedMeta";
constexpr const char* kDrainingRules = "Pulsar concepts, Key_Shared: preserving the order of delivery by key (PIP-379)";

// So many that some are sure to move when a consumer joins.
constexpr int kKeys = 60;

std::uint32_t murmur3(std::string_view bytes) {
  std::uint32_t hash = 0;
  for (std::size_t start = 0; start < bytes.size(); start += 4) {
    const std::string_view block = bytes.substr(start, 4);
    std::uint32_t word = 0;
    for (std::size_t index = 0; index < block.size(); ++index) {
      word |= std::uint32_t{static_cast<unsigned char>(block[index])} << (8 * index);
    }
    hash ^= std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (block.size() == 4) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= static_cast<std::uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

using Range = std::pair<int, int>;  // Both ends are in it.

Range slot_of(std::string_view key) {
  const int slot = static_cast<int>(murmur3(key) % 65536);
  return {slot, slot};
}

Subscribing sticky(const std::vector<Range>& ranges) {
  std::string meta = number_field(1, 1);
  for (const auto& [first, last] : ranges) meta += bytes_field(3, number_field(1, first) + number_field(2, last));
  return {.type = kKeyShared, .permits = 1000, .more = bytes_field(17, meta)};
}

Subscribing automatic(bool any_order = false) {
  return {.type = kKeyShared,
          .permits = 1000,
          .more = bytes_field(17, number_field(1, 0) + number_field(4, any_order ? 1 : 0))};
}

// One message for each of kKeys keys.
void send_round(Session& session, const std::string& value, const std::string& key_prefix = "key") {
  for (int key = 0; key < kKeys; ++key) session.post({.value = value, .key = concat(key_prefix, key)});
  for (int key = 0; key < kKeys; ++key) session.receipt();
}

std::vector<Delivery> take_round(Session& session) {
  std::vector<Delivery> round;
  while (round.size() < kKeys) round.push_back(session.take());
  return round;
}

CASE(KeyShared, GivesEachKeyToOneConsumerInOrder, kKeyRules) {
  Scene scene(Options{{"batching_enabled", true}, {"batching_type", "KeyBased"}});
  Consumer first(scene.client, scene.topic, "s", from_start("KeyShared"));
  Consumer second(scene.client, scene.topic, "s", from_start("KeyShared"));
  std::vector<Message> sent;
  std::map<std::string, Values> expected, received;
  for (const std::string& value : numbered(0, 5 * kKeys)) {
    sent.push_back({value, concat("key", sent.size() % kKeys)});
    expected[sent.back().key].push_back(value);
  }
  scene.producer.send(sent);
  std::map<Consumer*, std::set<std::string>> keys;
  std::size_t count = 0;
  wait_until("every message", [&] {
    for (Consumer* consumer : {&first, &second}) {
      for (const Message& message : consumer->poll(sent.size(), Millis{20})) {
        received[message.key].push_back(message.value);
        keys[consumer].insert(message.key);
        ++count;
      }
    }
    return count >= sent.size();
  });
  EXPECT_EQ(received, expected);
  EXPECT_EQ(keys.size(), 2U) << "consumers that got any";
  EXPECT_EQ(keys[&first].size() + keys[&second].size(), kKeys);
}

CASE(KeyShared, PlacesAKeyByItsMurmur3Hash, kStickyRules) {
  const Values keys{"a", "bc", "def", "ghij", "a longer key", "clé"};
  Session session;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    session.subscribe(static_cast<int>(index), sticky({slot_of(keys[index])}));
  }
  for (std::size_t index = 0; index < keys.size(); ++index) {
    session.store({.value = "v", .key = keys[index]});
    EXPECT_EQ(session.take().consumer, index) << keys[index];
  }
}

CASE(KeyShared, PrefersTheOrderingKeyAndDecodesBase64, kStickyRules) {
  Session session;
  session.subscribe(1, sticky({slot_of("key"), slot_of("/wAB")}));
  session.subscribe(2, sticky({slot_of("order")}));
  session.subscribe(3, sticky({slot_of(from_hex("ff0001"))}));
  session.store({.value = "v", .key = "key", .metadata = bytes_field(18, "order")});
  EXPECT_EQ(session.take().consumer, 2);
  session.store({.value = "v", .key = "/wAB", .metadata = number_field(17, 1)});
  EXPECT_EQ(session.take().consumer, 3);
  session.store({.value = "v", .key = "/wAB"});
  EXPECT_EQ(session.take().consumer, 1);
}

CASE(KeyShared, RefusesEmptyOrOverlappingRanges, kStickyRules) {
  Session session;
  session.subscribe(1, sticky({{100, 200}}));
  int consumer = 1;
  for (const std::vector<Range>& ranges : std::vector<std::vector<Range>>{
           {}, {{200, 300}}, {{0, 100}}, {{120, 130}}, {{0, 1000}}, {{400, 300}}, {{300, 400}, {350, 450}}}) {
    EXPECT_EQ(refusal_of([&] { session.subscribe(++consumer, sticky(ranges)); }).code, kConsumerAssignError)
        << testing::PrintToString(ranges);
  }
  session.subscribe(++consumer, sticky({{0, 99}, {201, 65535}}));
  session.close_consumer(1);
  session.subscribe(++consumer, sticky({{100, 200}}));
}

CASE(KeyShared, KeepsAKeyOutsideEveryRangeUntilOneCoversIt, kStickyRules) {
  Session session;
  session.subscribe(1, sticky({slot_of("served")}));
  const Id waiting = session.store({.value = "v", .key = "unserved"});
  const Id served = session.store({.value = "v", .key = "served"});
  EXPECT_EQ(session.receive(), served);
  session.subscribe(2, sticky({slot_of("unserved")}));
  EXPECT_EQ(session.receive(), waiting);
}

CASE(KeyShared, MovesAKeyOnlyOnceItIsAcknowledged, kDrainingRules) {
  Session session;
  session.subscribe(1, automatic());
  send_round(session, "first");
  const std::vector<Delivery> held = take_round(session);
  session.subscribe(2, automatic());
  send_round(session, "second");
  std::set<std::string> served;
  while (!session.gets_no(kMessage)) {
    const Delivery delivery = session.take();
    EXPECT_EQ(delivery.consumer, 1) << delivery.key() << " is unacknowledged at both";
    served.insert(delivery.key());
  }
  ASSERT_LT(served.size(), kKeys) << "no key moved";

  for (const Delivery& delivery : held) session.acknowledge(delivery);
  std::set<int> takers;
  while (served.size() < kKeys) {
    const Delivery delivery = session.take();
    EXPECT_TRUE(served.insert(delivery.key()).second) << delivery.key() << " came twice";
    takers.insert(delivery.consumer);
  }
  EXPECT_TRUE(takers.contains(2));
}

CASE(KeyShared, AJoiningConsumerIsNotStalledByAnothersKeys, kDrainingRules) {
  Session session;
  session.subscribe(1, automatic());
  send_round(session, "never acknowledged", "stuck");
  take_round(session);
  session.subscribe(2, automatic());
  send_round(session, "behind it", "stuck");
  send_round(session, "free", "free");
  std::set<int> takers;
  for (int free = 0; free < kKeys;) {
    const Delivery delivery = session.take();
    if (delivery.body == "free") {
      ++free;
      takers.insert(delivery.consumer);
    } else {
      EXPECT_EQ(delivery.consumer, 1) << delivery.key();
    }
  }
  EXPECT_EQ(takers, (std::set{1, 2}));
}

CASE(KeyShared, AConsumerWithoutPermitsStallsOnlyItsOwnKeys, kKeyRules) {
  Session session;
  Subscribing stalled = sticky({slot_of("slow")});
  stalled.permits = 0;
  session.subscribe(1, stalled);
  session.subscribe(2, sticky({slot_of("quick")}));
  Ids slow, quick;
  for (int round = 0; round < 10; ++round) {
    slow.push_back(session.store({.value = "v", .key = "slow"}));
    quick.push_back(session.store({.value = "v", .key = "quick"}));
  }
  EXPECT_EQ(session.receive(10), quick);
  session.flow(1, 10);
  EXPECT_EQ(session.receive(10), slow);
}

CASE(KeyShared, PassesOnALeavingConsumersKeysInOrder, kDrainingRules) {
  Session session;
  session.subscribe(1, automatic());
  send_round(session, "1");
  take_round(session);
  session.subscribe(2, automatic());
  send_round(session, "2");
  session.close_consumer(1);
  send_round(session, "3");
  std::map<std::string, std::string> sequences;
  for (int count = 0; count < 3 * kKeys;) {
    const Delivery delivery = session.take();
    if (delivery.consumer == 1) continue;
    sequences[delivery.key()] += delivery.body;
    ++count;
  }
  for (const auto& [key, sequence] : sequences) EXPECT_EQ(sequence, "123") << key;
}

CASE(KeyShared, MovesKeysAtOnceIfOrderDoesNotMatter, "PulsarApi.proto, KeySharedMeta.allowOutOfOrderDelivery") {
  Session session;
  session.subscribe(1, automatic(true));
  send_round(session, "first");
  take_round(session);
  session.subscribe(2, automatic(true));
  send_round(session, "second");
  EXPECT_GT(std::ranges::count(take_round(session), 2, &Delivery::consumer), 0);
}

}  // namespace
}  // namespace conformance::native
