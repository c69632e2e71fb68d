#pragma once
#include <memory>
#include <string>

#include "braid/loop.h"
#include "net/buffers.h"
#include "net/stream.h"
#include "net/websocket_frames.h"

namespace braid::net {

// The server's side of a WebSocket: the bytes of its binary messages, or its text messages, each behind its size.
// `answer` ends the handshake and is sent first. `early` was read from `inner` already.
std::unique_ptr<Stream> make_websocket_stream(Loop& loop, MessageKind kind, std::string answer,
                                              std::unique_ptr<Stream> inner, HeldInput early);

}  // namespace braid::net
