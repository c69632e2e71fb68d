#pragma once
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "amqp/matching.h"
#include "braid/broker.h"

namespace braid::amqp {

// The present rights of the users who made the bindings and queues of one vhost.
class Owners {
 public:
  Owners(Broker& broker, std::string space) : broker_(broker), space_(std::move(space)) {}

  // Whose rights a queue or a binding has. Empty, which has none, if its maker only claimed the name of a user who is
  // not bound by grants.
  template <typename Made>
  std::string_view acting_for(const Made& made) {
    return made.logged_in || !is_privileged(made.user) ? std::string_view(made.user) : std::string_view();
  }

  bool may_read_queue(const Queue& queue);
  bool has_maker(const Binding& binding);
  // `topic` is the one that holds the subject.
  bool may_read_subject(std::string_view user, std::string_view subject, std::string_view topic);
  // For Vhost::route(): a binding of amq.topic gets only the subjects that its maker may read. Empty if all bindings
  // count. It views `keys`.
  Callback<bool(const Binding&)> readers_of(const Exchange& exchange, std::span<const std::string_view> keys);

 private:
  bool is_privileged(std::string_view user);
  Client& client_of(std::string_view user);

  Broker& broker_;
  std::string space_;
  ByName<std::unique_ptr<Client>> clients_;
  std::string subject_;
};

}  // namespace braid::amqp
