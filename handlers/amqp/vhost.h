#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "amqp/definitions.h"
#include "amqp/matching.h"
#include "amqp/policies/policy.h"
#include "braid/callback.h"
#include "braid/routing_table.h"

namespace braid::amqp {

// A change to a vhost. It fails as conflict if what it was planned on has changed meanwhile.
struct Edit {
  RoutingUpdate update;
  std::vector<std::string> unbound;  // Auto-delete exchanges that lose a binding.
};

// The queues that a message goes to, each once. Reuse one to spare allocations.
struct Route {
  std::vector<const Queue*> queues;
  std::vector<const Exchange*> delaying;  // Delayed exchanges that keep it until its x-delay has passed.
  bool read_headers = false;              // Another message with the same keys may go elsewhere.

  // The caller sets these two.
  bool past_delay = false;         // The first exchange has kept the message long enough.
  const Record* record = nullptr;  // The message, for an exchange that hashes one of its properties.

  std::vector<const Exchange*> exchanges;
  std::vector<const Binding*> matches;
};

// The filters that one user's bindings of amq.topic call for.
struct BridgeFilters {
  ByName<std::size_t> uses;
  // The user's bridge, while it lives on this shard, by its address.
  std::map<const void*, Callback<void(const std::string& filter)>> listeners;
};

// One shard's copy of the exchanges, queues, bindings and policies of a namespace. Pointers into it last
// until the turn of the loop ends.
class Vhost {
 public:
  explicit Vhost(std::string space);

  const std::string& space() const { return space_; }
  const Exchange* exchange(std::string_view name) const;
  const Queue* queue(std::string_view name) const;
  // The queue with its present settings, or `known` itself if it is gone.
  const Queue& latest(const Queue& known) const;
  const Queue& latest(const Queue&& known) const = delete;
  const ByName<Exchange>& exchanges() const { return exchanges_; }
  const ByName<Queue>& queues() const { return queues_; }
  const ByName<Binding>& bindings() const { return bindings_; }
  // Those that differ from `binding` at most in their arguments.
  std::vector<const Binding*> bindings_like(const Binding& binding) const;
  const Policies& policies() const { return policies_; }
  const std::optional<VhostMetadata>& metadata() const { return metadata_; }
  QueueType default_queue_type() const { return metadata_ ? metadata_->default_queue_type : QueueType::classic; }
  bool has_bindings(std::string_view exchange) const { return matchers_.contains(exchange); }
  bool has(const Binding& binding) const { return bindings_.contains(key_of(binding)); }
  // The stored one that has() finds.
  const Binding& stored(const Binding& binding) const { return bindings_.at(key_of(binding)); }
  // Whether mark_consumed() was applied since the broker started.
  bool was_consumed(std::string_view queue) const;
  BridgeFilters& bridge_filters(const std::string& user) { return bridge_filters_[user]; }

  // With `follows`, only the bindings of `exchange` that it accepts count.
  void route(const Exchange& exchange, std::span<const std::string_view> keys, std::span<const Header> headers,
             Route& route, const Callback<bool(const Binding&)>& follows = {}) const;

  Edit add(const Exchange& exchange) const;
  Edit add(const Queue& queue) const;
  // Both ends must exist. `stamp` must be unique.
  Edit add(const Binding& binding, std::int64_t stamp) const;
  Edit remove(const Exchange& exchange) const;
  Edit remove(const Queue& queue) const;
  Edit remove(const Binding& binding) const;
  Edit mark_consumed(const Queue& queue) const;
  // A policy with an empty definition is deleted.
  Edit change(std::span<const Policy> policies) const;
  Edit change(const VhostMetadata& metadata) const;

  // The namespace that a key of the routing table belongs to.
  static std::string_view space_of(std::string_view key);
  void apply(const RoutingChange& change);

 private:
  // Stored on disk: never change.
  enum class Kind : char {
    exchange = 'e',
    queue = 'q',
    exchange_binding = 'E',  // Named by destination, so that one prefix erases all that lead to it.
    queue_binding = 'Q',
    stamp = 's',  // Rewritten by every bind from an exchange, so that its deletion misses none.
    consumed = 'c',
    policy = 'p',
    operator_policy = 'o',
    metadata = 'v',
  };

  const std::optional<std::string>& alternate_of(const Exchange& exchange) const;
  std::string key_of(Kind kind, std::string_view name) const;
  std::string key_of(const Binding& binding) const;
  RoutingUpdate::Condition unchanged(const Exchange& exchange) const;
  RoutingUpdate::Condition unchanged_queue(std::string_view name) const;
  void erase_bindings_to(Kind kind, std::string_view name, Edit& edit) const;
  void note_unbound(const Binding& binding, Edit& edit) const;
  void apply_binding(const RoutingChange& change);
  void count_filter(const Binding& binding, bool added);

  std::string space_;
  ByName<Exchange> exchanges_;
  ByName<Queue> queues_;
  ByName<Binding> bindings_;   // By key.
  ByName<Matcher> matchers_;   // By source.
  ByName<std::string> marks_;  // Stamps and consumed marks, by key.
  Policies policies_;
  std::optional<VhostMetadata> metadata_;
  ByName<BridgeFilters> bridge_filters_;
  mutable std::uint64_t search_ = 0;
};

}  // namespace braid::amqp
