#include "amqp/owners.h"

#include <algorithm>

#include "braid/authenticator.h"
#include "braid/subject.h"
#include "braid/tenancy.h"

namespace braid::amqp {

bool Owners::may_read_queue(const Queue& queue) {
  return static_cast<bool>(client_of(acting_for(queue)).authorize(Action::consume, {"topic", space_, queue.name}));
}

bool Owners::has_maker(const Binding& binding) {
  return static_cast<bool>(client_of(acting_for(binding)).authorize(Action::describe, {"namespace", space_}));
}

bool Owners::may_read_subject(std::string_view user, std::string_view subject, std::string_view topic) {
  return !broker_.authenticator().secured() ||
         client_of(user).authorize(Action::consume, {"subject", space_, subject, topic});
}

Callback<bool(const Binding&)> Owners::readers_of(const Exchange& exchange, std::span<const std::string_view> keys) {
  if (exchange.name != kBridgeTopic || !broker_.authenticator().secured()) return {};
  return [this, keys](const Binding& binding) {
    // One who has left the vhost cannot read the queue either, and those who can must not lose its messages.
    if (!has_maker(binding)) return true;
    return std::ranges::any_of(keys, [&](std::string_view key) {
      swap_separators(key, subject_);
      return may_read_subject(binding.user, subject_, kBridgeTopic);
    });
  };
}

bool Owners::is_privileged(std::string_view user) {
  if (!broker_.authenticator().secured()) return false;
  Client& client = client_of(user);
  if (client.authorize(Action::describe, kWholeBroker)) return true;
  if (!client.authorize(Action::describe, {"namespace", space_})) return false;
  const Result<Tenant> tenant = client.tenancy().find_tenant(space_.substr(0, space_.find('/')));
  return tenant && std::ranges::count(tenant->admin_roles, user) > 0;
}

Client& Owners::client_of(std::string_view user) {
  if (const auto known = clients_.find(user); known != clients_.end()) return *known->second;
  return *clients_.emplace(user, broker_.connect({std::string(user), space_}, nullptr)).first->second;
}

}  // namespace braid::amqp
