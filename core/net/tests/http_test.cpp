#include <gtest/gtest.h>

#include "braid/text.h"
#include "net/http_connection.h"
#include "net_tests/client_socket.h"
#include "net_tests/loopback_server.h"

namespace braid::net {
namespace {

using namespace std::chrono_literals;

struct Reply {
  std::string head;
  std::string body;

  int status() const { return std::stoi(head.substr(std::string_view("HTTP/1.1 ").size())); }
};

Reply receive_reply(const ClientSocket& client) {
  Reply reply{.head = client.receive_through("\r\n\r\n")};
  constexpr std::string_view kLength = "Content-Length: ";
  const std::size_t length = reply.head.find(kLength);
  if (length != std::string::npos) reply.body = client.receive(std::stoul(reply.head.substr(length + kLength.size())));
  return reply;
}

std::string describe(const HttpRequest& request) {
  std::string text = request.method;
  for (const std::string& segment : request.path) text += concat(" [", segment, ']');
  for (const auto& [name, value] : request.query) text += concat(' ', name, '=', value);
  for (const auto& [name, value] : request.headers) text += concat(' ', name, ':', value);
  return request.body.empty() ? text : concat(text, ' ', request.body);
}

// Describes each request in its reply, and is slow to answer one with a query.
class HttpTest : public ::testing::Test {
 protected:
  const Endpoint& start(HttpLimits limits = {}) {
    server.emplace(Service{.name = "http", .accept = [this, limits](std::size_t, StreamTransport& transport) {
                             return make_http_connection(
                                 server->loop(), transport,
                                 {.serve = std::bind_front(&HttpTest::serve, this), .origins = origins}, limits);
                           }});
    return server->address();
  }

  void serve(const HttpRequest& request, HttpRespond respond) {
    HttpResponse response = model;
    response.body = request.headers.contains("x-raw") ? request.raw_path.at(0) : describe(request);
    if (request.query.empty()) return respond(response);
    server->loop().post([respond = std::move(respond), response] { respond(response); });
  }

  int status_of_refused(std::string_view request) {
    const ClientSocket client(server->address());
    client.send(request);
    const int status = receive_reply(client).status();
    EXPECT_EQ(client.receive_all(), "");
    return status;
  }

  HttpResponse model;
  OriginPolicy origins;
  std::optional<LoopbackServer> server;
};

TEST_F(HttpTest, KeepsThePathAsItWasSentToo) {
  const ClientSocket client(start());
  client.send("GET /a%2Fb+c/d HTTP/1.1\r\nX-Raw: 1\r\n\r\n");
  EXPECT_EQ(receive_reply(client).body, "a%2Fb+c");
}

TEST_F(HttpTest, DecodesARequestWhereverItIsSplit) {
  const std::string_view request =
      "PUT /a%2Fb/c+d/?x=1+2&y=%41&z HTTP/1.1\r\nX-K: 1\r\nx-k: 2\r\nContent-Length: 2\r\n\r\nhi";
  const ClientSocket client(start());
  for (std::size_t cut = 1; cut < request.size(); ++cut) {
    client.send(request.substr(0, cut));
    server->take_turns();
    client.send(request.substr(cut));
    EXPECT_EQ(receive_reply(client).body, "PUT [a/b] [c+d] x=1 2 y=A z= content-length:2 x-k:1, 2 hi") << cut;
  }
}

TEST_F(HttpTest, AnswersPipelinedRequestsInOrderAndClosesWhenAsked) {
  const ClientSocket client(start());
  client.send(
      "GET /1?slow HTTP/1.1\r\n\r\n\r\nGET http://host/2 HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\nGET /4 "
      "HTTP/1.1\r\n\r\n");
  EXPECT_EQ(receive_reply(client).body, "GET [1] slow=");
  EXPECT_EQ(receive_reply(client).body, "GET [2]");
  EXPECT_EQ(receive_reply(client).body, "GET");
  EXPECT_EQ(client.receive_all(), "");
}

TEST_F(HttpTest, InvitesAndJoinsAChunkedBody) {
  const ClientSocket client(start());
  client.send("POST / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
  EXPECT_EQ(receive_reply(client).status(), 100);
  client.send("2\r\nab\r\n1\r\nc\r\n0\r\n\r\n");
  EXPECT_EQ(receive_reply(client).body, "POST expect:100-continue transfer-encoding:chunked abc");
}

TEST_F(HttpTest, AnswersHeadWithTheLengthButNoBody) {
  const ClientSocket client(start());
  client.send("HEAD / HTTP/1.0\r\n\r\n");
  EXPECT_TRUE(client.receive_all().ends_with("Content-Length: 3\r\n\r\n"));
}

TEST_F(HttpTest, KeepsARoutesHeaderOnOneLineAndSendsNoBodyWith204) {
  model = {.status = 204, .headers = {{"Location", "a\r\nInjected: b"}}};
  const ClientSocket client(start());
  client.send("GET / HTTP/1.0\r\n\r\n");
  const std::string reply = client.receive_all();
  EXPECT_TRUE(reply.starts_with("HTTP/1.1 204 No Content\r\n")) << reply;
  EXPECT_TRUE(reply.ends_with("Connection: close\r\nLocation: a  Injected: b\r\n\r\n")) << reply;
}

TEST_F(HttpTest, RefusesWhatIsMalformedOrTooLarge) {
  start({.max_header_bytes = 1000, .max_body_bytes = 10});
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_EQ(status_of_refused("\x10\x0c\x01\x04MQTT"), 400);
  EXPECT_EQ(status_of_refused("GET /%4 HTTP/1.1\r\n\r\n"), 400);
  EXPECT_EQ(status_of_refused("GET /?a=%zz HTTP/1.1\r\n\r\n"), 400);
  EXPECT_EQ(status_of_refused("GET x HTTP/1.1\r\n\r\n"), 400);
  EXPECT_EQ(status_of_refused("POST / HTTP/1.1\r\nContent-Length: 11\r\n\r\n"), 413);
  EXPECT_EQ(status_of_refused(chunked + "6\r\naaaaaa\r\n6\r\naaaaaa\r\n"), 413);
  EXPECT_EQ(status_of_refused("GET / HTTP/1.1\r\nA: " + std::string(1000, 'a')), 431);
  EXPECT_EQ(status_of_refused(chunked + "1;" + std::string(2000, 'a')), 431);
}

TEST_F(HttpTest, LimitsTheHeadersOfEachRequestHoweverTheyAreSplit) {
  const ClientSocket client(start({.max_header_bytes = 1000}));
  const auto status_with_headers = [&](int count) {
    client.send("GET / HTTP/1.1\r\nA");
    for (int i = 0; i < count; ++i) {
      server->take_turns();
      client.send(concat(": ", std::string(300, 'a'), "\r\nA"));
    }
    server->take_turns();
    client.send(": last\r\n\r\n");
    return receive_reply(client).status();
  };
  EXPECT_EQ(status_with_headers(3), 200);
  EXPECT_EQ(status_with_headers(3), 200);
  EXPECT_EQ(status_with_headers(4), 431);
}

TEST_F(HttpTest, TimesOutAnUnfinishedRequest) {
  start({.request_timeout = 10ms});
  EXPECT_EQ(status_of_refused("GET / HT"), 408);
}

TEST_F(HttpTest, ClosesAnIdleConnection) { EXPECT_EQ(ClientSocket(start({.idle_timeout = 10ms})).receive_all(), ""); }

}  // namespace
}  // namespace braid::net
