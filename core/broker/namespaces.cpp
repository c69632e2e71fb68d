#include "broker/namespaces.h"

#include <stdexcept>

#include "braid/topic.h"
#include "broker/routing_tables.h"
#include "broker/shard.h"
#include "broker/stored_form.h"

namespace braid::broker {
namespace {

constexpr std::size_t kMaxNamespaces = 100'000;

Error exists(std::string_view space) {
  return {Errc::already_exists, concat("namespace ", quote(space), " already exists")};
}

}  // namespace

void Namespaces::open_table() {
  names_ = shard_.commons.configured_namespaces;
  table_ = &shard_.routing->open("namespaces", [this](std::span<const RoutingChange> changes) {
    for (const RoutingChange& change : changes) {
      // Only what was stored can be unreadable, and that arrives at start-up, which this stops.
      if (!change.value || !read_versioned(*change.value).ok()) {
        throw std::runtime_error(unreadable(concat("the namespace ", quote(change.key))).message);
      }
      names_.insert(change.key);
    }
  });
}

TopicPolicy Namespaces::policy_in_force(const Topic& topic) const { return topic.policy; }

void Namespaces::create(const std::string& space, Done<> done) {
  const auto refuse = [this, &done](Error error) {
    shard_.reply(Errc::unavailable, std::move(done))(std::move(error));
  };
  if (!is_namespace_name(space)) {
    return refuse({Errc::invalid_argument, concat(quote(space), " is not of the form tenant/name")});
  }
  if (shard_.commons.configured_namespaces.contains(space)) return refuse(exists(space));
  if (!contains(space) && names_.size() >= kMaxNamespaces) {
    return refuse({Errc::limit_reached, concat("a broker can have ", kMaxNamespaces, " namespaces")});
  }
  RoutingUpdate update;
  update.conditions.push_back({space});
  update.changes.push_back({space, versioned()});
  table_->update(std::move(update), [space, done = std::move(done)](const Status& stored) {
    done(stored.is(Errc::conflict) ? Status(exists(space)) : stored);
  });
}

}  // namespace braid::broker
