#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>

#include "braid/http.h"
#include "braid/loop.h"
#include "braid/result.h"
#include "net/origins.h"
#include "net/stream_transport.h"

namespace braid::net {

struct HttpLimits {
  std::uint32_t max_header_bytes = 64 << 10;
  std::size_t max_body_bytes = std::size_t{32} << 20;
  Duration request_timeout = std::chrono::seconds(60);  // From a request's first byte to its last.
  Duration idle_timeout = std::chrono::seconds(120);
};

// What an HTTP listener offers.
struct HttpSite {
  // Gets requests one at a time, and HEAD as GET.
  Callback<void(HttpRequest, HttpRespond)> serve;
  // The route for an upgrade, or null to have the request served like any other. It may set the request's parameters.
  Callback<const WebSocketRoute*(HttpRequest&)> find_websocket_route;
  const OriginPolicy& origins;
  // Whether a request without credentials can get anything. If left out, it can.
  Callback<bool()> open;
  // Checks a request's credentials. If left out, all pass.
  Callback<void(const HttpRequest&, Done<>)> authenticate;
};

// The server's side of HTTP/1.1.
std::unique_ptr<Connection> make_http_connection(Loop& loop, StreamTransport& transport, HttpSite site,
                                                 HttpLimits limits = {});

}  // namespace braid::net
