#include "amqp/topology.h"

#include <utility>

#include "braid/bytes.h"

namespace braid::amqp {

Topology::Topology(Broker& broker)
    : table_(broker.open_routing_table("topology", [this](std::span<const RoutingChange> changes) {
        for (const RoutingChange& change : changes) vhost(Vhost::space_of(change.key)).apply(change);
      })) {}

Vhost& Topology::vhost(std::string_view space) {
  const std::string name(space);
  return vhosts_.try_emplace(name, name).first->second;
}

void Topology::apply(const Vhost& vhost, Edit edit, Done<> done) {
  auto applied = [this, &vhost, unbound = std::move(edit.unbound), done = std::move(done)](Status status) mutable {
    if (!status) return done(std::move(status));
    prune(vhost, std::move(unbound), std::move(done));
  };
  table_.update(std::move(edit.update), lifetime_.guard(std::move(applied)));
}

void Topology::forget(std::string_view space, Done<> done) {
  std::string prefix;
  ByteWriter(prefix).sized(space);
  table_.update({.erase_prefixes = {std::move(prefix)}}, std::move(done));
}

void Topology::prune(const Vhost& vhost, std::vector<std::string> exchanges, Done<> done) {
  for (; !exchanges.empty(); exchanges.pop_back()) {
    const Exchange* exchange = vhost.exchange(exchanges.back());
    if (exchange == nullptr || !exchange->auto_delete || vhost.has_bindings(exchange->name)) continue;
    // It stays on the list, to be looked at again whether it went or a bind came first.
    return apply(vhost, vhost.remove(*exchange),
                 [this, &vhost, exchanges = std::move(exchanges), done = std::move(done)](Status status) mutable {
                   if (!status && !status.is(Errc::conflict)) return done(std::move(status));
                   prune(vhost, std::move(exchanges), std::move(done));
                 });
  }
  done({});
}

}  // namespace braid::amqp
