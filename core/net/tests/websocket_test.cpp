#include <gtest/gtest.h>
#include <malloc.h>

#include <deque>

#include "braid/text.h"
#include "net/http_connection.h"
#include "net_tests/client_socket.h"
#include "net_tests/loopback_server.h"

namespace braid::net {
namespace {

constexpr std::size_t kMiB = 1 << 20;

// The key, and with it the answer, are the example of RFC 6455.
constexpr std::string_view kRequestStart =
    "GET /ws HTTP/1.1\r\nHost: broker.example:8080\r\nUpgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n";

std::string request(std::string_view more_headers = "") { return concat(kRequestStart, more_headers, "\r\n"); }

std::string request_with(std::string_view part, std::string_view replacement) {
  return request().replace(request().find(part), part.size(), replacement);
}

std::string hex(std::string_view digits) {
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += digits[i] == ' ' ? 1 : 2) {
    if (digits[i] != ' ') bytes += static_cast<char>(std::stoi(std::string(digits.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

// The payload of the next frame, which must be a whole binary message.
std::string receive_message(const ClientSocket& client) {
  const std::string header = client.receive(2);
  if (header.size() != 2 || header[0] != '\x82') throw std::runtime_error("no binary message: " + to_hex(header));
  if (header[1] < 126) return client.receive(header[1]);
  return client.receive(std::stoul(to_hex(client.receive(header[1] == 126 ? 2 : 8)), nullptr, 16));
}

// A route whose connections echo each line. All its state belongs to the loop.
class WebSocketTest : public ::testing::Test {
 protected:
  class LineConnection final : public Connection {
   public:
    LineConnection(WebSocketTest& test, Transport& transport) : test_(test), transport_(transport) {}
    ~LineConnection() override { ++test_.destroyed; }

    std::size_t on_bytes(std::string_view bytes) override {
      EXPECT_FALSE(transport_.reading_paused());
      const std::string_view line = bytes.substr(0, bytes.find('\n') + 1);
      if (line.empty()) return 0;
      ++test_.lines;
      if (line == "throw\n") throw std::runtime_error("told to");
      transport_.output() += line;
      if (line == "pause\n") transport_.pause_reading();
      if (line == "close\n") transport_.close("");
      return line.size();
    }

   private:
    WebSocketTest& test_;
    Transport& transport_;
  };

  const Endpoint& start(TransportLimits limits = {}) {
    const auto accept = [this](std::size_t, StreamTransport& transport) {
      return make_http_connection(
          server->loop(), transport,
          {.serve = [](const HttpRequest&, const HttpRespond& respond) { respond({.status = 404}); },
           .find_websocket_route = [this](HttpRequest& asked) { return asked.path.at(0) == "ws" ? &route : nullptr; },
           .origins = origins});
    };
    server.emplace(Service{.name = "http", .accept = accept, .limits = limits});
    return server->address();
  }

  static void upgrade(const ClientSocket& client, std::string_view early = "") {
    client.send(concat(request(), early));
    const std::string head = client.receive_through("\r\n\r\n");
    ASSERT_TRUE(head.starts_with("HTTP/1.1 101 ")) << head;
  }

  std::string answer_to(std::string_view text) {
    const ClientSocket client(server->address());
    client.send(text);
    client.finish_sending();
    return client.receive_all();
  }

  // In hex, all that the server sends before it hangs up by itself.
  std::string last_words_after(std::string_view frames) {
    const ClientSocket client(server->address());
    upgrade(client);
    client.send(frames);
    return to_hex(client.receive_all());
  }

  WebSocketRoute route{.accept = [this](const HttpRequest&, Transport& transport) {
    latest = &transport;
    return std::make_unique<LineConnection>(*this, transport);
  }};
  OriginPolicy origins;
  Transport* latest = nullptr;
  int lines = 0;
  int destroyed = 0;
  std::optional<LoopbackServer> server;
};

TEST_F(WebSocketTest, ProvesThatItReadTheKeyAndChoosesItsOwnFirstSubprotocol) {
  route.subprotocols = {"best", "good"};
  start();
  const std::string answer =
      answer_to(request("Sec-WebSocket-Protocol: other,good\r\nSec-WebSocket-Protocol: "
                        "best\r\nSec-WebSocket-Extensions: permessage-deflate\r\n"));
  EXPECT_TRUE(answer.starts_with("HTTP/1.1 101 Switching Protocols\r\n")) << answer;
  EXPECT_TRUE(contains(answer,
                       "GMT\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: "
                       "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\nSec-WebSocket-Protocol: best\r\n\r\n"))
      << answer;
  for (const char* offer : {"", "Sec-WebSocket-Protocol: bestest\r\n"}) {
    const std::string refusal = answer_to(request(offer));
    EXPECT_TRUE(refusal.starts_with("HTTP/1.1 400 ") && contains(refusal, "does not offer")) << refusal;
  }
}

TEST_F(WebSocketTest, RefusesABadHandshakeAndLeavesOtherRequestsToTheSite) {
  start();
  const std::string old_version = answer_to(request_with("Version: 13", "Version: 8"));
  EXPECT_TRUE(old_version.starts_with("HTTP/1.1 426 ") && contains(old_version, "Sec-WebSocket-Version: 13\r\n"));
  EXPECT_TRUE(answer_to(request_with("dGhl", "")).starts_with("HTTP/1.1 400 "));
  EXPECT_TRUE(answer_to(request_with(", Upgrade", "")).starts_with("HTTP/1.1 400 "));
  EXPECT_TRUE(answer_to(request_with("/ws", "/other")).starts_with("HTTP/1.1 404 "));
  EXPECT_TRUE(answer_to(request_with("GET", "HEAD")).starts_with("HTTP/1.1 404 "));
  EXPECT_TRUE(answer_to(request_with("HTTP/1.1", "HTTP/1.0")).starts_with("HTTP/1.1 404 "));
  EXPECT_TRUE(answer_to(request_with("WebSocket", "h2c")).starts_with("HTTP/1.1 404 "));
}

TEST_F(WebSocketTest, RefusesAForeignOriginAndNamesTheSetting) {
  start();
  const std::string refusal = answer_to(request("Origin: https://foreign.example\r\n"));
  EXPECT_TRUE(refusal.starts_with("HTTP/1.1 403 ") && contains(refusal, "http.allowed_origins")) << refusal;
  EXPECT_TRUE(answer_to(request("Origin: http://broker.example:8080\r\n")).starts_with("HTTP/1.1 101 "));
}

TEST_F(WebSocketTest, JoinsFragmentsAroundAPingWhereverTheBytesAreSplit) {
  // "Hel" unfinished, the ping "p", an empty fragment, a pong that nobody asked for, and "lo\n".
  const std::string frames =
      hex("02 83 37fa213d 7f9f4d  89 81 01020304 71  00 80 01020304  8a 80 01020304  80 83 37fa213d 5b952b");
  const ClientSocket client(start());
  upgrade(client);
  for (std::size_t cut = 0; cut < frames.size(); ++cut) {
    client.send(frames.substr(0, cut));
    server->take_turns();
    client.send(frames.substr(cut));
    EXPECT_EQ(client.receive(11), hex("8a 01 70  82 06") + "Hello\n") << cut;
  }
}

TEST_F(WebSocketTest, TakesFramesRightBehindTheRequestAndOtherRequestsBeforeIt) {
  const ClientSocket client(start());
  client.send(concat("GET /other HTTP/1.1\r\n\r\n", request(), hex("82 82 00000000 610a  82 82 0000")));
  EXPECT_TRUE(client.receive_through("\r\n\r\n").starts_with("HTTP/1.1 404 "));
  EXPECT_TRUE(client.receive_through("\r\n\r\n").starts_with("HTTP/1.1 101 "));
  EXPECT_EQ(receive_message(client), "a\n");
  client.send(hex("0000 620a"));
  EXPECT_EQ(receive_message(client), "b\n");
  EXPECT_TRUE(answer_to(request() + hex("82 82 00000000 630a")).ends_with(hex("82 02 630a  88 02 03e8")));
}

TEST_F(WebSocketTest, PassesOnTheStartOfAMessageBeforeItsEnd) {
  const ClientSocket client(start());
  upgrade(client, hex("82 ff 0000010000000000 00000000") + "of a terabyte\n");
  EXPECT_EQ(receive_message(client), "of a terabyte\n");
}

TEST_F(WebSocketTest, CarriesALargeMessageAndHoldsAPongBackUntilItsEnd) {
  std::string line;
  while (line.size() < 16 * kMiB) line += concat(line.size(), std::string(1000, 'x'));
  line.resize(16 * kMiB - 1);
  line += '\n';
  const ClientSocket client(start());
  upgrade(client);
  client.send(hex("82 ff 0000000001000000 00000000") + line);
  server->wait_until([this] { return latest->congested(); });
  client.send(hex("89 82 00000000 6869"));
  server->take_turns();

  EXPECT_TRUE(receive_message(client) == line);
  EXPECT_EQ(client.receive(4), hex("8a 02 6869"));
}

TEST_F(WebSocketTest, BeginsAMessageWithEachRequestForTheOutput) {
  const ClientSocket client(start());
  upgrade(client, hex("82 84 00000000 610a 620a"));
  EXPECT_EQ(client.receive(8), hex("82 02 610a  82 02 620a"));

  const auto body = [](std::size_t i) { return std::string(i * i * 997 % 150'000, static_cast<char>('a' + i % 26)); };
  server->loop().call([&] {
    for (std::size_t i = 0; i < 300; ++i) {
      latest->output() += std::to_string(i);
      latest->send(SharedBytes(body(i)));
    }
    latest->close("");
  });
  server->take_turns();
  for (std::size_t i = 0; i < 300; ++i) ASSERT_TRUE(receive_message(client) == concat(i, body(i))) << i;
  EXPECT_EQ(to_hex(client.receive_all()), "880203e8");
}

TEST_F(WebSocketTest, AnswersTheLastOfAFloodOfPings) {
  const ClientSocket client(start());
  upgrade(client);
  std::string pings;
  while (pings.size() < 16 * kMiB) pings += hex("89 fd 00000000") + std::string(125, 'p');
  client.send(pings + hex("89 81 00000000 21"));
  EXPECT_TRUE(client.receive_through("!").ends_with(hex("8a 01 21")));
}

TEST_F(WebSocketTest, HoldsInputAndTheCloseBackWhilePaused) {
  const ClientSocket client(start());
  upgrade(client, concat(hex("82 88 00000000"), "pause\na\n", hex("88 80 00000000")));
  EXPECT_EQ(receive_message(client), "pause\n");
  server->take_turns();
  server->loop().call([this] {
    EXPECT_EQ(lines, 1);
    latest->resume_reading();
  });
  EXPECT_EQ(client.receive_all(), hex("82 02 610a  88 00"));
  server->wait_until([this] { return destroyed == 1; });
}

TEST_F(WebSocketTest, EchoesTheClientsCloseCodeAndIgnoresWhatFollows) {
  start();
  EXPECT_EQ(last_words_after(hex("82 82 00000000 610a  88 84 00000000 0fa0 6f6b  82 82 00000000 620a")),
            "8202610a88020fa0");
}

TEST_F(WebSocketTest, SaysWhyItCloses) {
  start({.max_held_input = 10});
  EXPECT_EQ(last_words_after(hex("82 86 00000000") + "close\n"), "8206" + to_hex("close\n") + "880203e8");
  EXPECT_EQ(last_words_after(hex("82 86 00000000") + "throw\n"), "880203f0");
  EXPECT_EQ(last_words_after(hex("82 8b 00000000") + "endless ..."), "880203f0");

  const ClientSocket client(server->address());
  upgrade(client);
  server->loop().call([this] { server->shard().close_connections(std::chrono::seconds(30), [] {}); });
  EXPECT_EQ(to_hex(client.receive_all()), "880203e9");
}

TEST_F(WebSocketTest, FailsOnEachKindOfBadFrame) {
  start();
  for (const char* frames : {
           "82 01 61",                         // No mask.
           "c2 80 00000000",                   // A reserved bit.
           "83 80 00000000",                   // An unknown data opcode,
           "8b 80 00000000",                   // and control opcode.
           "80 80 00000000",                   // A continuation of nothing.
           "02 80 00000000  82 80 00000000",   // A message inside another.
           "09 80 00000000",                   // A fragmented ping.
           "89 fe 007e 00000000",              // A ping of 126 bytes.
           "82 fe 0001 00000000 61",           // A length that is not in its shortest form.
           "82 ff 8000000000000000 00000000",  // A length with its top bit set.
           "88 81 00000000 03",                // Half a close code.
           "88 82 00000000 03ed",              // 1005 is never sent,
           "88 82 00000000 1388",              // nor is 5000.
       }) {
    EXPECT_EQ(last_words_after(hex(frames)), "880203ea") << frames;
  }
  EXPECT_EQ(last_words_after(hex("88 83 00000000 03e8 ff")), "880203ef");
  // The close frame is not lost to a reset, however much follows the fault.
  EXPECT_EQ(last_words_after(hex("81 81 00000000 61") + std::string(8 * kMiB, 'x')), "880203eb");
  server->wait_until([this] { return destroyed == 15; });
}

TEST_F(WebSocketTest, AsksTheRouteWhetherToRefuseOnlyOnceTheOriginIsAdmitted) {
  route.refuse = [](const HttpRequest& asked) -> std::optional<HttpResponse> {
    if (!asked.query.contains("bad")) return std::nullopt;
    return HttpResponse{.status = 400, .body = "it is bad"};
  };
  start();
  const std::string refusal = answer_to(request_with("/ws", "/ws?bad"));
  EXPECT_TRUE(refusal.starts_with("HTTP/1.1 400 ") && refusal.ends_with("\r\n\r\nit is bad")) << refusal;
  EXPECT_TRUE(
      answer_to(request("Origin: http://evil.example\r\n").replace(4, 3, "/ws?bad")).starts_with("HTTP/1.1 403 "));
  server->loop().call([this] { EXPECT_EQ(latest, nullptr); });
  EXPECT_TRUE(answer_to(request()).starts_with("HTTP/1.1 101 "));
}

class HeldUpgradeTest : public WebSocketTest {
 protected:
  HeldUpgradeTest() {
    route.accept = [this](const HttpRequest&, Transport& transport) {
      latest = &transport;
      transport.pause_reading();
      transport.output() += "hi\n";
      return std::make_unique<LineConnection>(*this, transport);
    };
  }

  void ask(const ClientSocket& client) {
    client.send(request() + hex("82 82 00000000 610a"));
    server->wait_until([this] { return latest != nullptr; });
    server->take_turns();
  }
};

TEST_F(HeldUpgradeTest, GoesAheadOnceTheConnectionResumes) {
  const ClientSocket client(start());
  ask(client);
  server->loop().call([this] {
    EXPECT_EQ(lines, 0);
    latest->resume_reading();
  });
  EXPECT_TRUE(client.receive_through("\r\n\r\n").starts_with("HTTP/1.1 101 "));
  EXPECT_EQ(receive_message(client), "hi\n");
  EXPECT_EQ(receive_message(client), "a\n");
}

TEST_F(HeldUpgradeTest, BecomesAnHttpErrorIfTheConnectionCloses) {
  start();
  for (const auto& [reason, status] : {std::pair{"409 it is taken", "409"}, std::pair{"it is taken", "500"}}) {
    const ClientSocket client(server->address());
    ask(client);
    server->loop().call([this, reason = reason] { std::exchange(latest, nullptr)->close(reason); });
    const std::string answer = client.receive_all();
    EXPECT_TRUE(answer.starts_with(concat("HTTP/1.1 ", status)) && answer.ends_with("\r\n\r\nit is taken\n")) << answer;
  }
}

// Its connections echo each message.
class TextWebSocketTest : public WebSocketTest {
 protected:
  class EchoConnection final : public Connection {
   public:
    explicit EchoConnection(Transport& transport) : transport_(transport) {}

    std::size_t on_bytes(std::string_view bytes) override {
      ByteReader reader(bytes);
      const std::string_view text = reader.bytes(reader.read<std::uint32_t>());
      if (!reader.ok()) return 0;
      if (text.starts_with("close ")) transport_.close(text.substr(6));
      transport_.send(SharedBytes(std::string(bytes.substr(0, 4 + text.size()))));
      return 4 + text.size();
    }

   private:
    Transport& transport_;
  };

  TextWebSocketTest() {
    route.text_messages = true;
    route.accept = [this](const HttpRequest&, Transport& transport) {
      latest = &transport;
      return std::make_unique<EchoConnection>(transport);
    };
    start();
  }
};

TEST_F(TextWebSocketTest, KeepsMessagesApartAndJoinsTheirFragments) {
  // The second is cut inside a character, with a ping between its parts; the third is empty.
  EXPECT_EQ(last_words_after(hex("81 81 00000000 61  01 81 00000000 c3  89 80 00000000  80 81 00000000 a9"
                                 "81 80 00000000  88 80 00000000")),
            to_hex(hex("8a00  8101 61  8102 c3a9  8100  8800")));
}

TEST_F(TextWebSocketTest, TakesASizeThatIsSentInParts) {
  const ClientSocket client(server->address());
  upgrade(client);
  for (const char byte : hex("00000002 6869")) {
    server->loop().call([&] { latest->output() += byte; });
    server->take_turns();
  }
  EXPECT_EQ(client.receive(4), hex("8102 6869"));
}

TEST_F(TextWebSocketTest, CarriesAMessageOfTheLargestSize) {
  const ClientSocket client(server->address());
  upgrade(client);
  const std::string text(24 * kMiB, 'x');
  client.send(hex("81 ff 0000000001800000 00000000") + text);
  EXPECT_EQ(client.receive(10), hex("81 7f 0000000001800000"));
  EXPECT_TRUE(client.receive(text.size()) == text);
}

TEST_F(TextWebSocketTest, ClosesWithACodeAndTheCause) {
  const auto expect_close = [this](const std::string& frames, std::string_view code, std::string_view cause) {
    const std::string words = last_words_after(frames);
    EXPECT_EQ(words.substr(4, 4), code);
    EXPECT_TRUE(words.starts_with("88") && words.ends_with(to_hex(cause))) << hex(words);
  };
  expect_close(hex("82 80 00000000"), "03eb", "only text ones are accepted");
  expect_close(hex("81 81 00000000 c3"), "03ef", "not UTF-8");
  expect_close(hex("01 81 00000000 61  80 ff 0000000001800000 00000000 61"), "03f1", "over 24 MiB");
  // A reason is cut between characters.
  const std::string fitting(122, 'x');
  expect_close(concat(hex("81 fe 0082 00000000"), "close ", fitting, "\xc3\xa9"), "03f0", fitting);
}

TEST_F(WebSocketTest, AnIdleConnectionKeepsNoParser) {
  start();
  const auto heap_with_clients = [this](std::deque<ClientSocket>& clients, std::size_t count) {
    while (clients.size() < count) {
      upgrade(clients.emplace_back(server->address()), hex("82 82 00000000 610a"));
      EXPECT_EQ(receive_message(clients.back()), "a\n");
    }
    return mallinfo2().uordblks;
  };
  std::deque<ClientSocket> clients;
  const std::size_t before = heap_with_clients(clients, 10);
  EXPECT_LT(heap_with_clients(clients, 210), before + std::size_t{200} * 4096);
}

}  // namespace
}  // namespace braid::net
