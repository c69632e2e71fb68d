#pragma once
#include <string_view>

#include "braid/operations.h"

namespace braid::broker {

class Partition;
class Subscription;

PartitionReport report_on(Partition& partition);
// By its name in a report. Null if there is none.
Subscription* find_reported(Partition& partition, std::string_view name);
// Empty if a report would not give a subscriber such a name.
std::string reported_subscriber_key(std::string_view space, std::string_view name);

}  // namespace braid::broker
