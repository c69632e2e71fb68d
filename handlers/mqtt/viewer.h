#pragma once
#include "braid/broker.h"

namespace braid::mqtt {

// Shows operators a record as a subscriber of MQTT 5 at QoS 2 gets it. Call it inside Protocol::start().
void add_viewer(Broker& broker);

}  // namespace braid::mqtt
