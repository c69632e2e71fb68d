#include "amqp/owners.h"

#include <algorithm>

#include "braid/authenticator.h"
#include "braid/subject.h"

namespace braid::amqp {

bool Owners::may_read_queue(const Queue& queue) {
  return static_cast<bool>(client_of(queue.user).authorize(Action::consume, {"topic", space_, queue.name}));
}

bool Owners::may_read_subject(const std::string& user, std::string_view subject, std::string_view topic) {
  return !broker_.authenticator().secured() ||
         client_of(user).authorize(Action::consume, {"subject", space_, subject, topic});
}

Callback<bool(const Binding&)> Owners::readers_of(const Exchange& exchange, std::span<const std::string_view> keys) {
  if (exchange.name != kBridgeTopic || !broker_.authenticator().secured()) return {};
  return [this, keys](const Binding& binding) {
    // One who has left the vhost cannot read the queue either, and those who can must not lose its messages.
    if (!client_of(binding.user).authorize(Action::describe, {"namespace", space_})) return true;
    return std::ranges::any_of(keys, [&](std::string_view key) {
      swap_separators(key, subject_);
      return may_read_subject(binding.user, subject_, kBridgeTopic);
    });
  };
}

const Client& Owners::client_of(const std::string& user) {
  std::unique_ptr<Client>& client = clients_[user];
  if (!client) client = broker_.connect({user, space_}, nullptr);
  return *client;
}

}  // namespace braid::amqp
