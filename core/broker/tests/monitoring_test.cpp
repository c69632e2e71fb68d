#include "operation.h"

namespace braid::broker_tests {
namespace {

using Counting = Operation;

TEST_F(Counting, AddsUpTheTrafficOfAllShardsByProtocol) {
  const TopicPtr topic = user.open("orders");
  Line line;
  User writer = connect(line, 1);
  expect_value(writer.append(topic, {"a", "b"}));
  expect_value(connect(line, 2).append(topic, {"c"}));
  const auto inbox = writer.subscribe({topic, {}, "all"}, 2);
  EXPECT_EQ(metric("braid_messages_in_total", "probe"), 3);
  EXPECT_EQ(metric("braid_messages_out_total", "probe"), 2);
  EXPECT_EQ(metric("braid_messages_in_total", "test"), 0);
  EXPECT_EQ(metric("braid_connections", "probe"), 1);
  EXPECT_EQ(metric("braid_connections_total", "probe"), 2);
  EXPECT_EQ(metric("braid_topics"), 1);

  ++probe.on(0).metrics().counter("braid_probes_total", "Probes.", {});
  probe.on(2).metrics().counter("braid_probes_total", "Probes.", {}) += 2;
  EXPECT_EQ(metric("braid_probes_total"), 3);
}

TEST_F(Counting, CountsEachDroppedRecordOnceByItsReason) {
  const TopicPtr topic = user.open("orders");
  const SubscriptionRef expiring{topic, {}, "expiring"};
  const SubscriptionRef bounded{topic, {}, "bounded"};
  const SubscriptionRef plain{topic, {}, "plain"};
  user.create_subscription(expiring, {.rules = {.ttl = 1s}});
  user.create_subscription(bounded, {.rules = {.max_ready = 7}});
  user.create_subscription(plain);
  expect_value(user.append(topic, Strings(10, "v")));
  broker.advance(10s);
  EXPECT_EQ(dropped("expired"), 10);
  EXPECT_EQ(dropped("overflowed"), 3);

  const auto inbox = user.subscribe(plain, 1);
  inbox->consumer->reject({topic->id, 0}, {0, 1});
  expect_value(broker.wait<std::int64_t>(
      [&](auto done) { user->operations().skip(topic, 0, "plain", kLatest, 4, std::move(done)); }));
  EXPECT_EQ(dropped("rejected"), 1);
  EXPECT_EQ(dropped("purged"), 4);

  expect_ok(broker.wait([&](auto done) { user->delete_subscription(bounded, {}, std::move(done)); }));
  EXPECT_EQ(dropped("deleted"), 7);
  expect_ok(user.remove(topic));
  EXPECT_EQ(dropped("deleted"), 7 + 5);
}

TEST_F(Counting, ANamespacesTimeToLiveEndsWhatWaitsForAnAbsentSubscriber) {
  user.change_filters({.subscriber = "tracker", .add = {{"trucks/#"}}});
  expect_ok(user.publish_subject("trucks/1", "old"));
  broker.advance(6s);
  expect_ok(user.publish_subject("trucks/1", "young"));
  limit([](NamespacePolicy& policy) { policy.message_ttl_ms = 10'000; });
  broker.advance(3s);
  EXPECT_EQ(dropped("expired"), 0);
  broker.advance(2s);
  EXPECT_EQ(dropped("expired"), 1);
  EXPECT_EQ(user.consume_matches("tracker")->take(), Strings{"young"});
}

TEST_F(Counting, NeedsTheRightToDescribeTheBroker) {
  veto.forbids = [](const Identity&, Action, const Resource& resource) { return resource.kind == "broker"; };
  EXPECT_TRUE(broker.wait<HostReport>([&](auto done) { user->monitor().host(std::move(done)); }).is(Errc::denied));
  EXPECT_TRUE(
      broker.wait<std::vector<Metric>>([&](auto done) { user->monitor().metrics(std::move(done)); }).is(Errc::denied));
}

class Connections : public Operation {
 protected:
  std::vector<ConnectionReport> listed() {
    return expect_value(
        broker.wait<std::vector<ConnectionReport>>([&](auto done) { user->monitor().connections(std::move(done)); }));
  }
  Status disconnect(std::uint64_t id) {
    return broker.wait([&](auto done) { user->monitor().disconnect(id, std::move(done)); });
  }

  Line line;
};

TEST_F(Connections, AreListedAndClosedOnlyByThoseWhoMay) {
  const User client = connect(line, 2);
  EXPECT_TRUE(line.trusted);
  expect_ok(client->admit({"till-7"}));
  const ConnectionReport report = listed().at(0);
  EXPECT_EQ(report.name, "till-7");
  EXPECT_EQ(report.handler, "probe");
  EXPECT_EQ(report.peer.host, "192.0.2.1");

  veto.forbids = [](const Identity&, Action action, const Resource&) { return action == Action::admin; };
  EXPECT_TRUE(disconnect(report.id).is(Errc::denied));
  veto.forbids = [](const Identity&, Action, const Resource&) { return true; };
  EXPECT_TRUE(listed().empty());
  EXPECT_TRUE(disconnect(report.id).is(Errc::not_found));
  EXPECT_FALSE(line.closed_for);
  veto.forbids = {};
  EXPECT_TRUE(disconnect(report.id));
  EXPECT_EQ(line.closed_for, "an operator closed the connection");
}

TEST_F(Connections, EndWithTheirCredentialsUnlessRenewedEvenIfTheHandlerDawdles) {
  const User client = connect(line, 1, {.user = "app", .space = "public/default", .expires_at = broker.now() + 1000});
  std::optional<Errc> told;
  expect_ok(client->admit({.on_evicted = [&](const Error& reason) { told = reason.code; }}));
  client->renew(broker.now() + 3'600'000);
  broker.advance(59min);
  EXPECT_FALSE(told);
  broker.advance(61s);
  EXPECT_EQ(told, Errc::denied);
  EXPECT_FALSE(line.closed_for);
  broker.advance(5s);
  EXPECT_TRUE(line.closed_for);
}

TEST_F(Connections, AConsumerIsClosedWhenItLosesItsRight) {
  const auto kept = user.subscribe({user.open("kept"), {}, "s"}, 10);
  const auto lost = user.subscribe({user.open("lost"), {}, "s"}, 10);
  veto.forbids = [](const Identity&, Action, const Resource& resource) { return resource.name == "lost"; };
  expect_ok(broker.wait([&](auto done) { user->tenancy().update_tenant("public", {}, std::move(done)); }));
  EXPECT_EQ(lost->closed, Errc::denied);
  EXPECT_FALSE(kept->closed);
}

class Moving : public Operation {
 protected:
  Moving()
      : Operation([this](Broker& core) {
          core.operator_hooks().set_group_mover([this](const Identity&, const Reposition& asked, const Done<>& done) {
            moved_group = asked.name;
            done({});
          });
          core.operator_hooks().set_viewer([](const Identity&, const TopicPtr&, PartitionIndex, const EntryPtr&,
                                              Offset offset) { return RecordView{.payload = concat(offset)}; });
        }) {}

  Status move(const TopicPtr& topic, const std::string& name, Offset offset) {
    return broker.wait([&](auto done) {
      user->operations().reposition({topic, name, {{0, offset}}}, std::move(done));
    });
  }

  std::string moved_group;
};

TEST_F(Moving, ASubscriptionOrAHandlersGroup) {
  const TopicPtr topic = user.open("orders");
  expect_value(user.append(topic, {"a", "b", "c"}));
  user.create_subscription({topic, {}, "billing"}, {.start = kLatest});
  expect_ok(move(topic, "billing", 1));
  EXPECT_EQ(user.subscribe({topic, {}, "billing"}, 10)->take(), (Strings{"b", "c"}));
  EXPECT_TRUE(move(topic, "nobody", 1).is(Errc::not_found));
  expect_ok(move(topic, "probe-group://billing", 1));
  EXPECT_EQ(moved_group, "probe-group://billing");
}

TEST_F(Moving, ASubscriberGetsWhatItsFiltersMatchInThatTopicAlone) {
  for (const char* subject : {"cars/1", "trucks/1", "trucks/1", "trucks/2", "trucks/1"}) {
    expect_ok(user.publish_subject(subject, concat(subject, '@', broker.values("trucks").size())));
  }
  user.change_filters({.subscriber = "tracker", .add = {{"+/1"}}});
  const TopicPtr trucks = user.open("trucks");
  expect_ok(move(trucks, "test-subscriber://tracker", 0));
  expect_ok(move(trucks, "test-subscriber://tracker", 1));
  EXPECT_EQ(user.consume_matches("tracker")->take(), (Strings{"trucks/1@1", "trucks/1@3"}));
}

TEST_F(Moving, EachViewerShowsTheRecordToWhoeverMayConsumeIt) {
  const TopicPtr topic = user.open("orders");
  expect_value(user.append(topic, {"a", "b"}));
  const EntryPtr entry = broker.entries("orders").at(0);
  const RecordView view = expect_value(user->operations().views_of(topic, 0, entry, 1)).at(0);
  EXPECT_EQ(view.protocol, "probe");
  EXPECT_EQ(view.payload, "1");
  EXPECT_TRUE(user->operations().views_of(topic, 0, entry, 2).is(Errc::out_of_range));
  veto.forbids = [](const Identity&, Action action, const Resource&) { return action == Action::consume; };
  EXPECT_TRUE(user->operations().views_of(topic, 0, entry, 1).is(Errc::denied));
}

}  // namespace
}  // namespace braid::broker_tests
