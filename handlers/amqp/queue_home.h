#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "amqp/caller.h"
#include "amqp/definitions.h"
#include "amqp/topology.h"
#include "braid/home.h"

// A queue is a topic, a subscription and an entry in the topology. The Home of its name makes and
// removes the three, one request at a time, and finishes what a crash or a move cut short. It acts for the
// broker, so a request must have passed the checks of admission.h.
namespace braid::amqp {

inline constexpr std::string_view kQueueHome = "queue";

// All are safe to repeat. Stored on disk: never renumber.
enum class QueueStep : std::uint8_t {
  create,  // Unless a queue of that name exists.
  remove,  // Only the queue of that id.
  // A consumer comes or goes, if the queue tracks_consumers(). The first fails as not_found.
  attach,
  detach,
  touch,           // Renews x-expires. Fails as not_found.
  follow_policy,   // Puts into force what the vhost's policies now give the queue.
  find_unwatched,  // The Home's own: looks for consumers that came before a policy made the queue expire.
  adopt,           // The caller's rights take the place of the declarer's for its dead letters.
};

inline bool tracks_consumers(const Queue& queue) { return queue.auto_delete || queue.settings.expires; }
// A get or a declaration renews x-expires. Does nothing for a queue without it.
void touch_queue(Caller& caller, const Queue& queue);

// `consumer` is the address of a mailbox that closes when the consumer ends.
void call_queue_home(Caller& caller, QueueStep step, const Queue& queue, std::string_view consumer,
                     Done<std::string> done);

std::unique_ptr<Home> make_queue_home(Broker& broker, Topology& topology, HomeContext& context);

}  // namespace braid::amqp
