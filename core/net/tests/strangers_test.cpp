#include <gtest/gtest.h>

#include <latch>

#include "braid/text.h"
#include "net/http_connection.h"
#include "net_tests/client_socket.h"
#include "net_tests/loopback_server.h"

namespace braid::net {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBuffer = 4096;
constexpr TransportLimits kPatient{.login_buffer = kBuffer, .login_timeout = 1h};
constexpr TransportLimits kHasty{.login_buffer = kBuffer, .login_timeout = 200ms};

// A secured server. All its state belongs to the loop.
class StrangersTest : public ::testing::Test {
 protected:
  // Logs in at the line "login", waits at "wait", answers "much" with much, and any other with its size.
  class LineConnection final : public Connection {
   public:
    LineConnection(StrangersTest& test, Transport& transport) : test_(test), transport_(transport) {
      test.latest = &transport;
    }

    std::size_t on_bytes(std::string_view bytes) override {
      const std::string_view line = bytes.substr(0, bytes.find('\n') + 1);
      if (line.empty()) return 0;
      ++test_.lines;
      if (line == "login\n") transport_.trust();
      if (line == "wait\n") transport_.pause_reading();
      transport_.output() += line == "much\n" ? std::string(1 << 20, 'm') : concat(line.size(), '\n');
      return line.size();
    }

    void on_stopping() override { transport_.output() += "bye\n"; }

   private:
    StrangersTest& test_;
    Transport& transport_;
  };

  const Endpoint& start(TransportLimits limits, ShardLimits shard_limits = {}) {
    server.emplace(Service{.name = "test",
                           .accept = [this](std::size_t, StreamTransport& transport) { return accept(transport); },
                           .limits = limits,
                           .secured = [](std::size_t) { return true; }},
                   1, "127.0.0.1", shard_limits);
    return server->address();
  }

  virtual std::unique_ptr<Connection> accept(StreamTransport& transport) {
    return std::make_unique<LineConnection>(*this, transport);
  }

  static std::string ask(const ClientSocket& client, std::string_view line) {
    client.send(line);
    return client.receive_through("\n");
  }

  Transport* latest = nullptr;
  int lines = 0;
  std::optional<LoopbackServer> server;
};

TEST_F(StrangersTest, TakesALargeRequestOnlyAfterTheLogin) {
  const ClientSocket stranger(start(kPatient));
  EXPECT_EQ(ask(stranger, std::string(kBuffer - 1, 'x') + '\n'), "4096\n");
  EXPECT_EQ(ask(stranger, std::string(kBuffer, 'x') + '\n'), "");

  const ClientSocket user(server->address());
  EXPECT_EQ(ask(user, "login\n" + std::string(99'999, 'x') + '\n'), "6\n");
  EXPECT_EQ(user.receive_through("\n"), "100000\n");
  server->loop().call([this] {
    const TransportFacts facts = latest->facts();
    EXPECT_EQ(concat(facts.listener, ' ', facts.bytes_received, ' ', facts.bytes_sent), "test 100006 9");
  });
}

TEST_F(StrangersTest, LeavesInTheSocketWhatFollowsASlowLogin) {
  const ClientSocket client(start(kPatient));
  EXPECT_EQ(ask(client, "wait\n" + std::string(19'999, 'x') + '\n'), "5\n");
  server->take_turns();
  server->loop().call([this] {
    EXPECT_LE(latest->facts().bytes_received, kBuffer + 5);
    latest->trust();
    latest->resume_reading();
  });
  EXPECT_EQ(client.receive_through("\n"), "20000\n");
}

TEST_F(StrangersTest, AnswersNoFasterThanAStrangerReads) {
  constexpr int kRequests = 40;
  const ClientSocket client(start(kPatient));
  std::string requests;
  for (int i = 0; i < kRequests; ++i) requests += "much\n";
  client.send(requests);
  server->wait_until([this] { return lines > 0; });
  server->take_turns();
  server->loop().call([this] { EXPECT_LE(lines, (latest->facts().bytes_sent >> 20) + 2); });
  EXPECT_EQ(client.receive(kRequests << 20).size(), kRequests << 20);
}

TEST_F(StrangersTest, TimesOutOnlyThoseWhoHaveNotLoggedIn) {
  const ClientSocket user(start(kHasty));
  server->wait_until([this] { return latest != nullptr; });
  server->loop().call([this] { latest->trust(); });
  const ClientSocket stranger(server->address());
  EXPECT_EQ(stranger.receive_all(), "");
  EXPECT_EQ(ask(user, "a\n"), "2\n");
}

TEST_F(StrangersTest, TurnsNewcomersAwayWhileTheOthersAreNew) {
  const ClientSocket first(start(kPatient, {.max_strangers = 1, .stranger_grace = 1h}));
  EXPECT_EQ(ask(first, "a\n"), "2\n");
  EXPECT_EQ(ClientSocket(server->address()).receive_all(), "");
  EXPECT_EQ(server->shard().strangers_turned_away(), 1);
  EXPECT_EQ(ask(first, "login\n"), "6\n");
  EXPECT_EQ(server->shard().strangers(), 0);
  EXPECT_EQ(ask(ClientSocket(server->address()), "a\n"), "2\n");
}

TEST_F(StrangersTest, GivesTheOldestStrangersPlaceToANewcomer) {
  const ClientSocket user(start(kPatient, {.max_strangers = 1, .stranger_grace = 0ms}));
  EXPECT_EQ(ask(user, "login\n"), "6\n");
  const ClientSocket idler(server->address());
  EXPECT_EQ(ask(idler, "a\n"), "2\n");
  EXPECT_EQ(ask(ClientSocket(server->address()), "login\n"), "6\n");
  EXPECT_EQ(idler.receive_all(), "");
  EXPECT_EQ(ask(user, "a\n"), "2\n");
}

TEST_F(StrangersTest, AStopEndsTheInputAndThenSendsLateAnswersAndLastWords) {
  const ClientSocket client(start(kPatient));
  EXPECT_EQ(ask(client, "wait\nheld\n"), "5\n");
  server->loop().call([this] {
    server->shard().stop_input();
    EXPECT_TRUE(server->shard().has_busy_connections());
    latest->output() += "late\n";
    latest->resume_reading();
    EXPECT_FALSE(server->shard().has_busy_connections());
  });
  client.send("unread\n");
  server->take_turns();
  std::latch closed(1);
  server->loop().call([&] { server->shard().close_connections(1h, [&] { closed.count_down(); }); });
  EXPECT_EQ(client.receive_all(), "late\nbye\n");
  closed.wait();  // Although the client never hangs up.
  server.reset();
}

// Only the token "good" logs in. /open needs none, and /ws is a WebSocket of text.
class HttpStrangersTest : public StrangersTest {
 protected:
  ~HttpStrangersTest() override { server.reset(); }

  static bool has_good_token(const HttpRequest& request) {
    return request.headers.contains("authorization") && request.headers.at("authorization") == "Bearer good";
  }

  std::unique_ptr<Connection> accept(StreamTransport& transport) override {
    return make_http_connection(
        server->loop(), transport,
        {.serve =
             [](const HttpRequest& request, const HttpRespond& respond) {
               if (request.path.at(0) != "open" && !has_good_token(request)) return respond({.status = 401});
               respond({.status = 204, .headers = {{"Seen", concat(request.body.size(), ' ', request.peer.host)}}});
             },
         .find_websocket_route = [this](HttpRequest& /*request*/) { return &route; },
         .origins = origins,
         .authenticate =
             [this](const HttpRequest& request, Done<> done) {
               ++checks;
               const Status outcome = has_good_token(request) ? Status() : Error{Errc::denied, "no"};
               server->loop().post([done = std::move(done), outcome] { done(outcome); });
             }});
  }

  static std::string head_after(const ClientSocket& client, std::string_view request) {
    client.send(request);
    return client.receive_through("\r\n\r\n");
  }

  static int status_after(const ClientSocket& client, std::string_view request) {
    return std::stoi(head_after(client, request).substr(std::string_view("HTTP/1.1 ").size()));
  }

  static void upgrade(const ClientSocket& client) {
    ASSERT_EQ(
        status_after(client,
                     "GET /ws HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                     "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"),
        101);
  }

  WebSocketRoute route{
      .accept = [this](const HttpRequest&,
                       Transport& transport) { return std::make_unique<LineConnection>(*this, transport); },
      .text_messages = true};
  OriginPolicy origins;
  int checks = 0;
};

TEST_F(HttpStrangersTest, ChecksTheCredentialsOfEachLargeBodyBeforeTakingIt) {
  const std::string large = "POST /open HTTP/1.1\r\nContent-Length: 50000\r\nExpect: 100-continue\r\n";
  const ClientSocket client(start(kPatient));
  EXPECT_EQ(status_after(client, large + "Authorization: Bearer good\r\n\r\n"), 100);
  EXPECT_NE(head_after(client, std::string(50'000, 'x')).find("Seen: 50000 127.0.0.1\r\n"), std::string::npos);
  EXPECT_EQ(status_after(client, large + "\r\n"), 401);

  const std::string chunked = "POST /open HTTP/1.1\r\nTransfer-Encoding: chunked\r\n";
  const std::string chunk = "\r\n4000\r\n" + std::string(0x4000, 'x');
  EXPECT_EQ(status_after(ClientSocket(server->address()), chunked + chunk), 401);
  EXPECT_EQ(status_after(ClientSocket(server->address()),
                         concat(chunked, "Authorization: Bearer good\r\n", chunk, "\r\n0\r\n\r\n")),
            204);
}

TEST_F(HttpStrangersTest, TrustsAConnectionOnlyForCredentialsThatHold) {
  const ClientSocket client(start(kPatient));
  const auto expect_after = [&](std::string_view path, std::string_view token, int all_checks, int strangers) {
    head_after(client, concat("GET ", path, " HTTP/1.1\r\nAuthorization: Bearer ", token, "\r\n\r\n"));
    server->take_turns();
    server->loop().call([&] { EXPECT_EQ(checks, all_checks) << path << ' ' << token; });
    EXPECT_EQ(server->shard().strangers(), strangers) << path << ' ' << token;
  };
  expect_after("/closed", "bad", 0, 1);
  expect_after("/open", "bad", 1, 1);
  expect_after("/closed", "good", 2, 0);
  expect_after("/closed", "good", 2, 0);
}

TEST_F(HttpStrangersTest, TimesOutARequestAndAWebSocket) {
  EXPECT_EQ(status_after(ClientSocket(start(kHasty)), "GET /op"), 408);
  const ClientSocket client(server->address());
  upgrade(client);
  EXPECT_NE(client.receive_all().find("auth.login_timeout"), std::string::npos);
}

TEST_F(HttpStrangersTest, CountsAnUnfinishedTextMessageAgainstTheBuffer) {
  const ClientSocket client(start(kPatient));
  upgrade(client);
  server->loop().call([this] { EXPECT_TRUE(latest->facts().websocket); });
  client.send(std::string("\x81\xfe\xff\xff\0\0\0\0", 8) + std::string(2 * kBuffer, 'x'));
  EXPECT_NE(client.receive_all().find("auth.login_buffer"), std::string::npos);
}

}  // namespace
}  // namespace braid::net
