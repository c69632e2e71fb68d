#include "net/origins.h"

#include <gtest/gtest.h>

namespace braid::net {
namespace {

using Headers = std::map<std::string, std::string>;

const Endpoint kAdvertised{"192.0.2.1", 8080};

HttpRequest from_tool(Headers headers, std::string method = "GET", std::vector<std::string> path = {"api", "queues"}) {
  headers.emplace("host", "192.0.2.1:8080");
  return {.method = std::move(method), .path = std::move(path), .headers = std::move(headers)};
}

HttpRequest from_browser(Headers headers, std::string method = "GET",
                         std::vector<std::string> path = {"api", "queues"}) {
  headers.emplace("user-agent", "Mozilla/5.0 (X11) Gecko/20100101 Firefox/128.0");
  headers.emplace("accept-language", "en");
  return from_tool(std::move(headers), std::move(method), std::move(path));
}

bool admits(const HttpRequest& request, const OriginPolicy& policy = {}, bool open = true) {
  return static_cast<bool>(policy.check(request, kAdvertised, open));
}

TEST(OriginPolicy, LetsToolsUseAnyName) {
  for (Headers headers : {Headers{}, Headers{{"user-agent", "Prometheus/2.42.0"}, {"accept-encoding", "gzip"}},
                          Headers{{"user-agent", "Mozilla/5.0 (Windows NT 10.0; en-US) PowerShell/7.4.0"}},
                          Headers{{"user-agent", "node"}, {"accept-language", "*"}, {"sec-fetch-mode", "cors"}}}) {
    headers["host"] = "broker.example";
    EXPECT_TRUE(admits(from_tool(headers, "POST"), {.on_loopback = true})) << headers["user-agent"];
  }
  // WebSocket libraries make an origin up.
  EXPECT_TRUE(admits(from_tool({{"host", "broker.example:8080"}, {"origin", "http://Broker.example:8080"}})));
}

TEST(OriginPolicy, RefusesEveryOtherOriginLoopbackIncluded) {
  for (const char* origin : {"", "null", "http://localhost:3000", "http://127.0.0.1:8080", "http://192.0.2.1",
                             "https://foreign.example", "http://192.0.2.1:8080@foreign.example"}) {
    for (const bool open : {true, false}) {
      EXPECT_FALSE(admits(from_browser({{"origin", origin}}, "POST"), {}, open)) << origin;
      EXPECT_FALSE(admits(from_tool({{"origin", origin}}, "GET", {"health"}), {}, open)) << origin;
    }
  }
  EXPECT_TRUE(admits(from_browser({{"origin", "http://192.0.2.1:8080"}}, "POST")));
}

TEST(OriginPolicy, RefusesAGetThatABrowserDoesNotVouchFor) {
  for (const Headers& headers : {Headers{}, Headers{{"referer", "http://foreign.example/192.0.2.1:8080"}},
                                 Headers{{"sec-fetch-site", "cross-site"}}, Headers{{"sec-fetch-site", "same-site"}}}) {
    EXPECT_FALSE(admits(from_browser(headers)));
    EXPECT_FALSE(admits(from_browser(headers, "GET", {"health", "more"})));
    EXPECT_FALSE(admits(from_browser(headers, "POST", {"ui"})));
    EXPECT_TRUE(admits(from_browser(headers, "GET", {})));
    EXPECT_TRUE(admits(from_browser(headers, "GET", {"ui", "app.js"})));
  }
  EXPECT_TRUE(admits(from_browser({{"referer", "http://192.0.2.1:8080/ui/?a"}})));
  EXPECT_TRUE(admits(from_browser({{"sec-fetch-site", "none"}})));
}

TEST(OriginPolicy, RefusesAReboundNameWhereThereIsSomethingToGain) {
  const Headers rebound{{"host", "foreign.example:8080"}, {"referer", "http://foreign.example:8080/"}};
  EXPECT_FALSE(admits(from_browser(rebound)));
  EXPECT_FALSE(admits(from_browser(rebound, "GET", {"metrics"})));
  Headers disguised = rebound;
  disguised.insert({{"user-agent", "curl"},
                    {"accept-language", ""},
                    {"x-forwarded-host", "localhost"},
                    {"x-requested-with", "braid"}});
  EXPECT_FALSE(admits(from_browser(disguised)));
  EXPECT_FALSE(
      admits(from_tool({{"host", "foreign.example"}, {"origin", "http://foreign.example"}}), {.on_loopback = true}));

  EXPECT_TRUE(admits(from_browser(rebound), {}, false));
  EXPECT_TRUE(admits(from_browser(rebound), {.tls = true}));
  EXPECT_TRUE(admits(from_browser({{"host", "foreign.example:8080"}}, "GET", {}),
                     {.allowed = {"http://foreign.example:8080"}}));
  EXPECT_TRUE(OriginPolicy{}.check(from_browser(rebound), {"Foreign.example", 1}, true));
  for (const std::string host : {"localhost:1", "braid", "[::1]:1", "10.0.0.1", "braid.prod.svc.cluster.local"}) {
    EXPECT_TRUE(admits(from_browser({{"host", host}, {"referer", "http://" + host}}))) << host;
  }
}

TEST(OriginPolicy, KnowsItsOwnPageBehindAProxy) {
  EXPECT_TRUE(admits(from_browser({{"origin", "https://braid.example"}, {"sec-fetch-site", "same-origin"}}, "POST")));
  EXPECT_TRUE(admits(from_browser({{"origin", "https://braid.example"}, {"host", "braid.example"}})));
  EXPECT_TRUE(
      admits(from_browser({{"origin", "https://braid.example"}, {"x-forwarded-host", "braid.example, inner"}})));
  const HttpRequest renamed = from_browser({{"origin", "http://braid.example"}, {"x-requested-with", "braid"}}, "POST");
  EXPECT_TRUE(admits(renamed, {}, false));
  EXPECT_FALSE(admits(renamed, {}, true));
}

TEST(OriginPolicy, AdmitsTheListedOriginsAndWithAStarAnyWebSocket) {
  const OriginPolicy listed{.allowed = {*normalize_origin("HTTPS://App.example/"), "null"}};
  for (const char* origin : {"https://app.example", "https://app.example:443", "null"}) {
    EXPECT_TRUE(admits(from_browser({{"origin", origin}, {"sec-fetch-site", "cross-site"}}, "POST"), listed)) << origin;
  }
  for (const char* origin : {"http://app.example", "https://app.example:1", "https://x.app.example"}) {
    EXPECT_FALSE(admits(from_browser({{"origin", origin}}), listed)) << origin;
  }
  const OriginPolicy all{.allowed = {"*"}};
  EXPECT_TRUE(admits(from_browser({{"origin", "file://"}, {"upgrade", "websocket"}}), all));
  EXPECT_FALSE(admits(from_browser({{"origin", "https://app.example"}}, "POST"), all));
}

}  // namespace
}  // namespace braid::net
