#pragma once
#include <memory>

#include "native/websocket/request.h"
#include "native/websocket/routes.h"
#include "native/websocket/session.h"

namespace braid::native::websocket {

std::unique_ptr<Session> make_producer(Broker& broker, Transport& transport, WriteSettings settings,
                                       ProducerRequest request);

}  // namespace braid::native::websocket
