#pragma once
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "amqp/vhost.h"
#include "braid/broker.h"

namespace braid::amqp {

// Keeps one shard's vhosts in step with the routing table, and writes edits to it.
class Topology {
 public:
  explicit Topology(Broker& broker);

  // Lives as long as the topology.
  Vhost& vhost(std::string_view space);
  // Applies `edit`, and then deletes the auto-delete exchanges that it left without a binding.
  // Nothing silences `done`: guard it.
  void apply(const Vhost& vhost, Edit edit, Done<> done);
  // Drops all that the vhost of a deleted namespace has.
  void forget(std::string_view space, Done<> done);
  // To be held until a commit that nobody waits for has ended. Null while too many are held.
  std::shared_ptr<const void> leave_to_run_ahead() const { return ahead_.use_count() < kMaxAhead ? ahead_ : nullptr; }

 private:
  static constexpr long kMaxAhead = 8192;

  void prune(const Vhost& vhost, std::vector<std::string> exchanges, Done<> done);

  ByName<Vhost> vhosts_;
  RoutingTable& table_;
  std::shared_ptr<const void> ahead_ = std::make_shared<char>();
  Lifetime lifetime_;
};

}  // namespace braid::amqp
