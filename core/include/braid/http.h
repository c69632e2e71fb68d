#pragma once
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "braid/callback.h"
#include "braid/transport.h"

namespace braid {

struct HttpRequest {
  std::string method;
  std::vector<std::string> path;                  // Its segments, percent-decoded.
  std::map<std::string, std::string> parameters;  // What the route's {names} matched.
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // Names in lower case.
  std::string body;
  std::vector<std::string> raw_path;  // The segments as they were sent.
  Endpoint peer;
  std::string certified_name;  // As in TransportFacts.
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
};

// Call it once, now or later, on the same shard.
using HttpRespond = Callback<void(HttpResponse)>;
using HttpRoute = Callback<void(const HttpRequest&, HttpRespond)>;

// A byte stream over WebSocket: the Connection gets the bytes of binary messages, wherever they were cut, and what
// it sends leaves as binary messages. A text message closes the connection.
struct WebSocketRoute {
  // The client must offer one, unless there are none. The first of these that it offers is chosen.
  std::vector<std::string> subprotocols;
  // A Connection that pauses reading here holds back the upgrade until it resumes. If it closes instead, the client
  // gets an HTTP error, whose status a reason such as "409 it is taken" gives.
  Callback<std::unique_ptr<Connection>(const HttpRequest&, Transport&)> accept;
  // Text messages in place of the byte stream. In both directions, each is a size of 4 bytes and then its text.
  bool text_messages = false;
  // Optional. An answer is sent in place of the upgrade.
  Callback<std::optional<HttpResponse>(const HttpRequest&)> refuse;
};

}  // namespace braid
