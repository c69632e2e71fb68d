#pragma once
#include <memory>

#include "native/websocket/request.h"
#include "native/websocket/session.h"

namespace braid::native::websocket {

// For readers too.
std::unique_ptr<Session> make_consumer(Broker& broker, Transport& transport, ConsumerRequest request);

}  // namespace braid::native::websocket
