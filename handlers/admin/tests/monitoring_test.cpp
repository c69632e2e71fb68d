#include <algorithm>
#include <limits>

#include "admin/monitoring/exposition.h"
#include "admin/tests/fixture.h"

namespace braid::admin::test {
namespace {

bool has_line(const std::string& text, std::string_view line) {
  return text.find(concat('\n', line, '\n')) != std::string::npos;
}

TEST(Exposition, EscapesTextAndLeavesOutWhatPrometheusWouldRefuse) {
  using enum Metric::Kind;
  EXPECT_EQ(exposition_of({{"b", "B", {{"x", "2"}}, gauge, 0.25},
                           {"a_total", "\"A\"\\\n", {{"x", "\"\\\n"}, {"y", "é"}}, counter, 9'007'199'254'740'000},
                           {"b", "B", {{"x", "1"}}, gauge, -std::numeric_limits<double>::infinity()},
                           {"b", "B", {{"x", "\xff"}}, gauge},
                           {"b", "B", {{"1x", ""}}, gauge},
                           {"c 1\nd", "C"}}),
            R"(# HELP a_total "A"\\\n
# TYPE a_total counter
a_total{x="\"\\\n",y="é"} 9007199254740000
# HELP b B
# TYPE b gauge
b{x="1"} -Inf
b{x="2"} 0.25
)");
}

TEST_F(Admin, MetricsDoNotGrowWithTopicsOrPastAHundredNamespaces) {
  const auto add_namespaces = [this](int from, int to) {
    for (int i = from; i < to; ++i) {
      change("PUT", concat("namespaces/public/n", i));
      change("PUT", concat("persistent/public/n", i, "/t", i));
      change("PUT", concat("persistent/public/n", i, "/t", i, "/subscription/s", i), kFromStart);
      const std::string messages = concat("/braid/v1/topics/public/n", i, "/t", i, "/messages");
      EXPECT_EQ(status("POST", messages, R"({"messages":[{"value":"a"}]})"), 200);
    }
  };
  add_namespaces(100, 200);
  const std::string before = get("/metrics");
  add_namespaces(200, 203);
  const std::string after = get("/metrics");
  EXPECT_EQ(std::ranges::count(after, '\n'), std::ranges::count(before, '\n'));
  EXPECT_TRUE(has_line(after, R"(braid_namespace_lag_messages{namespace="public/n198"} 1)"));
  EXPECT_TRUE(has_line(after, R"(braid_namespace_lag_messages{namespace="other"} 4)"));
  EXPECT_TRUE(has_line(after, R"(braid_lag_messages{kind="pulsar_subscription"} 103)"));
}

}  // namespace
}  // namespace braid::admin::test
