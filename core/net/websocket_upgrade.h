#pragma once
#include "braid/http.h"

// The opening handshake of RFC 6455.
namespace braid::net {

inline constexpr int kSwitchingProtocols = 101;

bool asks_for_websocket(const HttpRequest& request);

// Either kSwitchingProtocols with its headers, or a refusal whose body is one line that gives the cause.
HttpResponse answer_upgrade(const HttpRequest& request, const WebSocketRoute& route);

// For a Connection that closed while it held the upgrade back. A reason such as "409 it is taken" gives the status.
HttpResponse answer_for_close(std::string_view reason);

}  // namespace braid::net
