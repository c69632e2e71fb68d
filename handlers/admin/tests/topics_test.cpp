#include "admin/tests/fixture.h"
#include "braid/schemas.h"

namespace braid::admin::test {
namespace {

using namespace std::chrono_literals;

std::string id_of(const EntryPtr& entry, std::string_view more = {}) {
  return concat(R"({"ledgerId":)", entry->id.ledger, R"(,"entryId":)", entry->id.entry, more, '}');
}

TEST_F(Admin, PartitionedTopicsAreMadeListedGrownAndDeletedAsSuch) {
  EXPECT_EQ(status("GET", kOrders + "/partitions"), 404);
  EXPECT_EQ(member(get(kOrders + "/partitions?checkAllowAutoCreation=true"), {"partitions"}), "0");
  change("PUT", kOrders + "/partitions", R"({"partitions":1,"properties":{"a":"b"}})");
  change("PUT", "non-persistent/public/default/orders/partitions", "1");
  EXPECT_EQ(get(kOrders + "/partitions"), R"({"partitions":1,"deleted":false,"properties":{"a":"b"}})");
  change("PUT", kOrders + "/subscription/s");
  change("POST", kOrders + "/partitions", "2");
  EXPECT_EQ(status("POST", kOrders + "/partitions", "1"), 422);
  EXPECT_EQ(get(kOrders + "-partition-1/subscriptions"), R"(["s"])");
  EXPECT_EQ(get("persistent/public/default"),
            R"(["persistent://public/default/orders-partition-0","persistent://public/default/orders-partition-1"])");
  EXPECT_EQ(get("non-persistent/public/default/partitioned"), R"(["non-persistent://public/default/orders"])");
  EXPECT_EQ(status("DELETE", kOrders), 409);
  change("DELETE", kOrders + "/partitions");
  EXPECT_EQ(get("namespaces/public/default/topics?mode=ALL"),
            R"(["non-persistent://public/default/orders-partition-0"])");
}

TEST_F(Admin, ATopicInUseGoesOnlyByForceAndTakesItsSchemasAlong) {
  change("PUT", kOrders + "/subscription/s");
  const std::unique_ptr<Client> client = broker.client();
  for (const char* subject : {"orders-value", "orders-key", "other-value"}) {
    ASSERT_TRUE(broker.wait<SchemaVersionPtr>([&](auto done) {
      client->schemas().add({"public/default", subject}, {.definition = {.text = R"("string")"}}, std::move(done));
    }));
  }
  const auto consumer = consume(*client, {topic(), std::nullopt, "s"});
  EXPECT_EQ(status("DELETE", kOrders), 412);
  EXPECT_EQ(status("DELETE", kOrders + "/subscription/s"), 412);
  change("DELETE", kOrders + "?force=true");
  EXPECT_EQ(topic(), nullptr);
  EXPECT_EQ(client->schemas().subjects("public/default", Deleted::shown), std::vector<std::string>{"other-value"});
}

TEST_F(Admin, StatsCountMessagesAndMeasureRates) {
  change("PUT", kOrders + "/subscription/s");
  broker.advance(Duration(10'000 - broker.now() % 10'000));
  broker.publish("orders", std::vector<Record>(30, {.value = "v"}));
  const std::unique_ptr<Client> client = broker.client();
  const auto consumer = consume(*client, {topic(), std::nullopt, "s"}, {.name = "worker"});
  consumer->add_credit(20);
  broker.run();
  consumer->acknowledge({topic()->id, 0}, {5, 10});
  broker.advance(10s);
  const std::string stats = get(kOrders + "/stats");
  EXPECT_EQ(member(stats, {"msgInCounter"}), "30");
  EXPECT_EQ(member(stats, {"msgRateIn"}), "3.0");
  EXPECT_EQ(member(stats, {"msgRateOut"}), "2.0");
  EXPECT_EQ(member(stats, {"s", "msgBacklog"}), "25");
  EXPECT_EQ(member(stats, {"s", "unackedMessages"}), "15");
  EXPECT_EQ(member(stats, {"s", "nonContiguousDeletedMessagesRanges"}), "1");
  EXPECT_EQ(member(stats, {"s", "type"}), R"("Shared")");
  EXPECT_EQ(member(stats, {"s", "consumerName"}), R"("worker")");
  broker.advance(10s);
  EXPECT_EQ(member(get(kOrders + "/stats"), {"msgRateIn"}), "0.0");
}

TEST_F(Admin, PartitionedStatsAddUpAndListAConsumerOnce) {
  change("PUT", kOrders + "/partitions", "3");
  change("PUT", kOrders + "/subscription/s");
  for (const char* key : {"a", "b", "c", "d", "e"}) broker.publish("orders", {{.key = key, .value = "v"}});
  const std::unique_ptr<Client> client = broker.client();
  const auto consumer = consume(*client, {topic(), std::nullopt, "s"}, {.name = "worker"});
  const std::string stats = get(kOrders + "/partitioned-stats?perPartition=false");
  EXPECT_EQ(member(stats, {"s", "msgBacklog"}), "5");
  EXPECT_EQ(member(stats, {"consumerName"}), R"("worker")");
  EXPECT_EQ(member(stats, {"consumerName", "consumerName"}), "absent");
  change("POST", kOrders + "/subscription/s/skip_all");
  EXPECT_EQ(member(get(kOrders + "/partitioned-stats"), {"s", "msgBacklog"}), "0");
}

TEST_F(Admin, ASubscriptionIsSkippedExpiredAndResetDurably) {
  publish({"a", "b"});
  broker.advance(60s);
  const Timestamp later = broker.now();
  broker.publish("orders", {{.value = "c"}, {.value = "d"}, {.value = "e"}});
  const std::vector<EntryPtr> entries = broker.entries("orders");
  const std::string at = kOrders + "/subscription/s";
  change("PUT", at, kFromStart);
  EXPECT_EQ(status("PUT", at), 409);
  const auto backlog_after = [&](const std::string& action, std::string body = {}) {
    change("POST", at + action, std::move(body));
    broker.cut_power();
    return backlog();
  };
  EXPECT_EQ(backlog_after("/skip/1"), "4");
  EXPECT_EQ(backlog_after("/expireMessages/30"), "3");
  EXPECT_EQ(backlog_after("/skip/2"), "1");
  EXPECT_EQ(backlog_after("/skip_all"), "0");
  EXPECT_EQ(backlog_after(concat("/resetcursor/", later)), "3");
  EXPECT_EQ(backlog_after("/resetcursor", id_of(entries[2], R"(,"batchIndex":1)")), "2");
  EXPECT_EQ(backlog_after("/resetcursor", id_of(entries[0], R"(,"excluded":true)")), "4");
  EXPECT_EQ(backlog_after("/expireMessages", id_of(entries[1])), "3");
  EXPECT_EQ(backlog_after("/resetcursor", R"({"ledgerId":9223372036854775807,"entryId":9223372036854775807})"), "0");
  EXPECT_EQ(status("POST", kOrders + "/subscription/none/skip_all"), 404);
  change("DELETE", at);
  EXPECT_EQ(get(kOrders + "/subscriptions"), "[]");
}

TEST_F(Admin, PeekShowsWhatWaitsAndTakesNothing) {
  change("PUT", kOrders + "/subscription/s");
  broker.publish("orders", {{.value = "first"}, {.value = "second"}});
  publish({"third"});
  change("POST", kOrders + "/subscription/s/skip/1");
  const HttpResponse front = call("GET", kOrders + "/subscription/s/position/1");
  EXPECT_EQ(header(front, "X-Pulsar-num-batch-message"), "1");
  EXPECT_TRUE(front.body.ends_with("second"));
  EXPECT_EQ(front.body.find("first"), std::string::npos);
  EXPECT_TRUE(get(kOrders + "/subscription/s/position/2").ends_with("third"));
  EXPECT_EQ(status("GET", kOrders + "/subscription/s/position/3"), 404);
  EXPECT_TRUE(get(kOrders + "/examinemessage?messagePosition=2").ends_with("second"));
  EXPECT_EQ(backlog(), "2");
}

TEST_F(Admin, IdsNameTheSameEntriesEverywhere) {
  publish({"a"});
  broker.advance(5s);
  const Timestamp later = broker.now();
  broker.publish("orders", {{.value = "b"}, {.value = "c"}});
  const EntryPtr last = broker.entries("orders").back();
  EXPECT_EQ(get(kOrders + "/lastMessageId"), id_of(last, R"(,"partitionIndex":-1,"batchIndex":1)"));
  const std::string id = id_of(last, R"(,"partitionIndex":-1,"batchIndex":-1)");
  EXPECT_EQ(get(concat(kOrders, "/messageid/", later)), id);
  EXPECT_EQ(get(kOrders + "/getMessageIdByIndex?index=2"), id);
  const std::string position = concat(last->id.ledger, ':', last->id.entry);
  const std::string ledger = concat(kOrders, "/ledger/", last->id.ledger, "/entry/");
  EXPECT_EQ(header(call("GET", concat(ledger, last->id.entry)), "X-Pulsar-Message-ID"), position);
  EXPECT_EQ(status("GET", concat(ledger, last->id.entry + 1)), 404);
  EXPECT_EQ(member(get(kOrders + "/internalStats"), {"lastConfirmedEntry"}), concat('"', position, '"'));
  EXPECT_EQ(get(kOrders + "/lastMessageId"), call("POST", kOrders + "/terminate").body);
  EXPECT_TRUE(topic()->terminated);
}

TEST_F(Admin, LookingAtATopicIsNoUseOfIt) {
  publish({"a"});
  get(kOrders + "/examinemessage");
  get(kOrders + "/internalStats");
  EXPECT_EQ(topic()->used_by, std::vector<std::string>{"test"});
}

TEST_F(Admin, UnloadStartsALedgerAndKeepsConsumers) {
  change("PUT", kOrders + "/subscription/s");
  const std::unique_ptr<Client> client = broker.client();
  const auto consumer = consume(*client, {topic(), std::nullopt, "s"});
  consumer->add_credit(10);
  publish({"a"});
  change("PUT", kOrders + "/unload");
  publish({"b"});
  const std::vector<EntryPtr> entries = broker.entries("orders");
  EXPECT_LT(entries[0]->id.ledger, entries[1]->id.ledger);
  EXPECT_EQ(member(get(kOrders + "/stats"), {"s", "unackedMessages"}), "2");
  change("DELETE", kOrders + "/truncate");
  EXPECT_EQ(backlog(), "0");
  EXPECT_EQ(broker.values("orders").size(), 0U);
}

TEST_F(Admin, CompactionKeepsHistoryForTheRetentionTimeAndLastValuesForEver) {
  const std::string padding(2000, ' ');
  for (const char* key : {"a", "b", "a", "c"}) broker.publish("orders", {{.key = key, .value = key + padding}});
  change("POST", kOrders + "/retention", R"({"retentionTimeInMinutes":20,"retentionSizeInMB":-1})");
  EXPECT_EQ(member(get(kOrders + "/compaction"), {"status"}), R"("NOT_RUN")");
  change("PUT", kOrders + "/compaction");
  EXPECT_EQ(member(get(kOrders + "/compaction"), {"status"}), R"("SUCCESS")");
  broker.advance(15min);
  EXPECT_EQ(broker.values("orders").size(), 4U);
  broker.advance(15min);
  EXPECT_EQ(broker.values("orders"), (std::vector{"b" + padding, "a" + padding, "c" + padding}));
}

TEST_F(Admin, ACompactedTopicFollowsALaterChangeOfItsRetention) {
  const std::string padding(2000, ' ');
  for (const char* key : {"a", "a", "a"}) broker.publish("orders", {{.key = key, .value = padding}});
  change("POST", kOrders + "/retention", R"({"retentionTimeInMinutes":1,"retentionSizeInMB":-1})");
  change("PUT", kOrders + "/compaction");
  change("POST", kOrders + "/retention", R"({"retentionTimeInMinutes":-1,"retentionSizeInMB":-1})");
  broker.advance(60min);
  EXPECT_EQ(broker.values("orders").size(), 3U);
}

TEST_F(Admin, RequestsThatWouldDropMoreThanTheySayAreRefused) {
  broker.publish("orders", {{.value = "a"}});
  change("PUT", kOrders + "/subscription/s", R"({"ledgerId":-1,"entryId":-1})");
  const auto status_of = [this](const std::string& route, const std::string& body) {
    HttpRequest request = request_for("POST", kOrders + route);
    request.body = body;
    return broker.http(request).status;
  };
  EXPECT_EQ(status_of("/retention", R"({"retentionTimeInMinute":-1,"retentionSizeInMb":-1})"), 400);
  EXPECT_EQ(status_of("/subscription/s/expireMessages", R"({"ledgerId":999999999999999999,"entryId":0})"), 412);
  EXPECT_EQ(status_of("/subscription/s/expireMessages", R"({"ledgerId":0,"entryId":0,"partitionIndex":1})"), 412);
  EXPECT_EQ(backlog(), "1");
}

TEST_F(Admin, NamesAreDecodedAsPulsarsClientsEncodeThem) {
  HttpRequest request = request_for("PUT", "persistent/public/default/a+b+c/subscription/x+y%2Fz%");
  request.raw_path = request.path;
  request.raw_path[5] = "a+b%2Bc";
  EXPECT_EQ(broker.http(request).status, 204);
  EXPECT_EQ(get("persistent/public/default/a b+c/subscriptions"), R"(["x y/z%"])");
}

}  // namespace
}  // namespace braid::admin::test
