// A consumer's and a subscription's figures.
#include "native/scene.h"

namespace conformance::native {
namespace {

constexpr const char* kStatsRules = "PulsarApi.proto, CommandConsumerStatsResponse";

Fields stats_of(Session& session, int consumer) {
  return session.call(kConsumerStats, session.request(1) + number_field(4, consumer), kConsumerStatsResponse);
}

CASE(Statistics, DescribeAConsumer, kStatsRules) {
  Session session;
  session.subscribe(1, {.type = kShared, .consumer_name = "counted", .permits = 10});
  for (const char* value : {"a", "b", "c"}) session.send(value);
  session.acknowledge(1, kIndividual, session.receive(3)[0]);
  wait_until("a backlog of 2", [&] { return stats_of(session, 1).number(15) == 2; });
  const Fields stats = stats_of(session, 1);
  EXPECT_EQ(stats.number(1), session.requests);
  EXPECT_EQ(stats.bytes(7), "counted");
  EXPECT_EQ(stats.number(8), 7U) << "availablePermits";
  EXPECT_EQ(stats.number(9), 2U) << "unackedMessages";
  EXPECT_EQ(stats.bytes(13), "Shared");
}

CASE(Statistics, CountABacklogInMessages, "docs/native.md: a backlog counts messages, not entries") {
  Session session;
  session.subscribe(1, {.type = kShared});
  const Ids ids{session.send("a", 10), session.send("b", 5), session.send("c")};
  const auto expect_backlog = [&session](std::uint64_t count) {
    EXPECT_EQ(stats_of(session, 1).number(15), count);
    EXPECT_EQ(admin_value(path_of(session.topic) + "/stats", "/subscriptions/s/msgBacklog"), std::to_string(count));
  };
  expect_backlog(16);
  session.flow(1, 100);
  session.receive(3);
  session.acknowledge(1, kIndividual, ids[1]);
  expect_backlog(11);
}

}  // namespace
}  // namespace conformance::native
