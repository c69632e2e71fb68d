#pragma once
#include "amqp/topology.h"
#include "braid/broker.h"

namespace braid::amqp {

// Shows operators a record as a consumer of the queue of its topic gets it. Call it inside Protocol::start().
void add_viewer(Broker& broker, Topology& topology);

}  // namespace braid::amqp
