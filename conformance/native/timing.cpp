// Messages that are not yet due, or are too old.
#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kDelayRules = "Pulsar concepts, Delayed message delivery";
constexpr const char* kTtlRules = "Pulsar concepts, Message retention and expiry";

// Pulsar's timer ticks once a second, and may deliver that much early.
constexpr std::int64_t kTick = 1100;
constexpr std::int64_t kAnHour = 3'600'000;

Entry due_at(std::int64_t time, const std::string& value) {
  return {.value = value, .key = "key", .metadata = number_field(19, time)};
}

void holds_back_until_due(SubscriptionType type) {
  Session session;
  session.subscribe(1, {.type = type, .permits = 10});
  const std::int64_t now = time_of_day();
  session.post(due_at(now + kAnHour, "much later"));
  session.post(due_at(now + 5500, "later"));
  session.post(due_at(now + 3000, "soon"));
  session.post(due_at(now - 1000, "overdue"));
  session.post({.value = "plain", .key = "key"});
  std::map<std::string, std::int64_t> arrivals;
  while (arrivals.size() < 4) {
    const Delivery delivery = session.take();
    ASSERT_TRUE(arrivals.emplace(delivery.body, time_of_day() - now).second) << delivery.body << " came twice";
    session.acknowledge(delivery);
  }
  ASSERT_FALSE(arrivals.contains("much later"));
  EXPECT_GE(arrivals["soon"], 3000 - kTick);
  EXPECT_GE(arrivals["later"], 5500 - kTick);
}

CASE(Delays, HoldOnShared, kDelayRules) { holds_back_until_due(kShared); }

CASE(Delays, HoldOnKeyShared, kDelayRules) { holds_back_until_due(kKeyShared); }

void delivers_at_once(SubscriptionType type) {
  Session session;
  session.subscribe(1, {.type = type, .permits = 10});
  const Ids ids{session.store(due_at(time_of_day() + kAnHour, "delayed")), session.send("plain")};
  EXPECT_EQ(session.receive(2), ids);
}

CASE(Delays, AreIgnoredOnExclusive, kDelayRules) { delivers_at_once(kExclusive); }

CASE(Delays, AreIgnoredOnFailover, kDelayRules) { delivers_at_once(kFailover); }

CASE(Delays, OutliveTheConsumerAndLaterAcknowledgements, kDelayRules) {
  Scene scene;
  Consumer first(scene.client, scene.topic, "s", from_start("Shared"));
  const std::int64_t due = time_of_day() + 4000;
  scene.producer.send({{"delayed"}}, {{"deliver_at", due}});
  scene.send({"plain"});
  const std::vector<Message> plain = first.take(1);
  EXPECT_EQ(values_of(plain), Values{"plain"});
  first.acknowledge(plain);
  first.close();
  EXPECT_EQ(Consumer(scene.client, scene.topic, "s", from_start("Shared")).take(1)[0].value, "delayed");
  EXPECT_GE(time_of_day(), due - kTick);
}

// Pulsar looks for expired messages every few minutes and when the policy changes, so it is set once they are old.
void expire_what_was_sent(Session& session, int most_left) {
  outlast(time_of_day() + 3500);
  administer("POST", path_of(session.topic) + "/messageTTL?messageTTL=2");
  wait_until("the backlog shrinks", [&] {
    return std::stoi(admin_value(path_of(session.topic) + "/stats", "/subscriptions/s/msgBacklog")) <= most_left;
  });
}

CASE(Ttl, RemovesOldMessagesFromABacklog, kTtlRules) {
  Session session;
  session.subscribe(1);
  session.close_consumer(1);
  session.send("stale");
  session.send("stale too");
  expire_what_was_sent(session, 0);
  EXPECT_EQ(unacknowledged(session), Ids{});
}

CASE(Ttl, SparesADelayedMessageUntilItIsDue, "docs/native.md: a time to live does not remove what is not yet due") {
  Session session;
  session.subscribe(1, {.type = kShared});
  const std::int64_t due = time_of_day() + 8000;
  session.send("stale");
  session.store(due_at(due, "delayed"));
  expire_what_was_sent(session, 1);
  session.flow(1, 10);
  EXPECT_EQ(session.take().body, "delayed");
  EXPECT_GE(time_of_day(), due - kTick);
}

}  // namespace
}  // namespace conformance::native
