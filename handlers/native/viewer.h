#pragma once
#include "braid/broker.h"

namespace braid::native {

// Shows operators a record as a Pulsar consumer gets it. Call it inside Protocol::start().
void add_viewer(Broker& broker);

}  // namespace braid::native
