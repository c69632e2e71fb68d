#include "admin/own/findings.h"
#include "admin/tests/fixture.h"

// What needs the time to pass, or a host in trouble. contract/ has the rest.
namespace braid::admin::test {
namespace {

using std::chrono::seconds;

constexpr std::int64_t kGibibyte = std::int64_t{1} << 30;
const std::string kTopic = "/braid/v1/topics/public/default/orders";

std::string verdict(const own::BrokerState& state, const HostReport& host) {
  own::Findings findings;
  own::examine_host(state, host, findings);
  std::string text;
  for (const own::Finding& finding : findings) {
    text += concat(finding.code, finding.severity == own::Severity::critical ? "! " : " ");
  }
  return text;
}

TEST(HostFindings, AListenerOffLoopbackNeedsUsersAndThenTls) {
  EXPECT_EQ(verdict({}, {.listeners = {{.on_loopback = true}}}), "");
  EXPECT_EQ(verdict({}, {.listeners = {{.tls = true}}}), "open_broker! ");
  EXPECT_EQ(verdict({.secured = true}, {.listeners = {{}}}), "no_tls ");
  EXPECT_EQ(verdict({.secured = true}, {.listeners = {{.tls = true}}}), "");
}

TEST(HostFindings, ACertificateGrowsMoreUrgent) {
  constexpr Timestamp kDay = 86'400'000;
  const HostReport host{.listeners = {{.on_loopback = true, .tls = true, .certificate_expires_at = 100 * kDay}}};
  EXPECT_EQ(verdict({.now = 70 * kDay}, host), "");
  EXPECT_EQ(verdict({.now = 80 * kDay}, host), "certificate_expiring ");
  EXPECT_EQ(verdict({.now = 98 * kDay}, host), "certificate_expiring! ");
  EXPECT_EQ(verdict({.now = 101 * kDay}, host), "certificate_expired! ");
  EXPECT_EQ(verdict({}, {.listeners = {{.on_loopback = true, .problem = "no key"}}}), "certificate_not_reloaded ");
}

TEST(HostFindings, ResourcesShowBeforeTheyRunOut) {
  EXPECT_EQ(verdict({}, {.disk_bytes = 100 * kGibibyte, .disk_free_bytes = 9 * kGibibyte}), "disk_low ");
  EXPECT_EQ(verdict({}, {.disk_bytes = 10'000 * kGibibyte, .disk_free_bytes = 900 * kGibibyte}), "");
  EXPECT_EQ(verdict({.disk_full = true}, {}), "disk_full! ");
  EXPECT_EQ(verdict({}, {.open_files = 900, .max_open_files = 1024}), "open_files_near_limit ");
  EXPECT_EQ(verdict({}, {.memory_limit_bytes = 10, .resident_bytes = 11}), "memory_over_limit ");
}

class Doctor : public Admin {
 protected:
  Doctor() {
    change("PUT", kTopic);
    change("POST", kTopic + "/subscriptions/create", R"({"name":"s"})");
  }

  void fill(std::size_t count) { broker.publish("orders", std::vector<Record>(count, {.value = "x"})); }
  std::string worst(std::string_view part = "code") { return member(get("/braid/v1/doctor"), {part}); }
  // Rates are those of the last ten seconds that have ended.
  void end_period() { broker.advance(Duration(10'000 - broker.now() % 10'000)); }
};

TEST_F(Doctor, TellsStalledConsumersFromSlowOnes) {
  fill(5000);
  EXPECT_EQ(worst(), R"("no_consumers")");
  const std::unique_ptr<Client> client = broker.client();
  const std::unique_ptr<Consumer> consumer = consume(*client, {topic(), std::nullopt, "s"});
  EXPECT_EQ(worst(), "absent");
  broker.advance(seconds(61));
  EXPECT_EQ(worst(), R"("consumers_stalled")");
  consumer->add_credit(10);
  broker.run();
  end_period();
  EXPECT_EQ(worst(), R"("consumers_behind")");
  consumer->add_credit(1000);
  broker.run();
  end_period();
  EXPECT_EQ(worst(), "absent");
}

TEST_F(Doctor, ATopicWithItsOwnRateIsNotCountedInItsNamespaces) {
  fill(90);
  end_period();
  change("PATCH", "/braid/v1/namespaces/public/default/policies", R"({"publish_messages_per_second":10})");
  EXPECT_EQ(worst("message"), R"("Namespace \"public/default\" has publishes of 9 messages a second)");
  change("PATCH", kTopic + "/policies", R"({"publish_messages_per_second":100})");
  EXPECT_EQ(worst(), R"("no_consumers")");
}

TEST_F(Doctor, ABacklogAgesTowardsItsQuota) {
  change("PATCH", kTopic + "/policies", R"({"backlog_ms":100000})");
  fill(1);
  broker.advance(seconds(85));
  EXPECT_EQ(worst(), R"("backlog_near_quota")");
  broker.advance(seconds(20));
  EXPECT_EQ(worst(), R"("backlog_at_quota")");
  EXPECT_EQ(worst("severity"), R"("critical")");
}

}  // namespace
}  // namespace braid::admin::test
