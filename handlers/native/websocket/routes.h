#pragma once
#include <cstddef>

#include "braid/broker.h"

// Pulsar's WebSocket API: a producer, consumer or reader for each connection, in JSON.
namespace braid::native::websocket {

// The handler's settings that hold here too.
struct WriteSettings {
  bool deduplication = false;
  std::size_t max_message_bytes = kDefaultMaxMessageBytes;
};

void add_routes(Broker& broker, WriteSettings settings);

}  // namespace braid::native::websocket
