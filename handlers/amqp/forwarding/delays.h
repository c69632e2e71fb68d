#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "amqp/caller.h"
#include "amqp/definitions.h"
#include "amqp/topology.h"
#include "braid/home.h"

// What a delayed exchange keeps waits in a private topic, and a Home routes it when it is due. Each user of
// a vhost has a topic and a Home of their own, so that a message is routed with its publisher's rights. What an
// open broker takes goes under the empty name, and is routed with the broker's.
namespace braid::amqp {

inline constexpr std::string_view kDelayHome = "delays";

// The topic of the client's user. Fails as not_found until open_delay_topic() has made it.
Result<TopicPtr> delay_topic(Broker& broker, Client& client);
// Safe to repeat.
void open_delay_topic(Broker& broker, Caller& caller, Done<> done);
// What to publish to that topic, for an exchange in Route::delaying. It views `record`'s bytes and `scratch`,
// which must not hold any of them.
Record delayed_record(const Exchange& exchange, const Record& record, Timestamp now, std::string& scratch);

std::unique_ptr<Home> make_delay_home(Broker& broker, Topology& topology, HomeContext& context);

}  // namespace braid::amqp
