#include "kafka/groups/call_group.h"

#include <set>

#include "braid/text.h"

namespace braid::kafka {

Action action_of(GroupCall call) {
  switch (call) {
    case GroupCall::offsets:
    case GroupCall::summarize:
    case GroupCall::describe:
    case GroupCall::consumer_describe:
      return Action::describe;
    case GroupCall::remove:
    case GroupCall::remove_offsets:
      return Action::admin;
    default:
      return Action::consume;
  }
}

Caller caller_of(const Exchange& exchange, GroupCall call) {
  Caller caller{call, exchange.version()};
  if (call != GroupCall::join && call != GroupCall::consumer_heartbeat) return caller;
  const Session& session = exchange.session();
  caller.user = session.client().identity().user;
  caller.client_id = exchange.header().client_id;
  caller.client_host = concat('/', session.transport().peer().host);
  if (call != GroupCall::join) return caller;
  caller.new_member_id = new_member_id(exchange);
  caller.first_sent_at = session.shard().broker.loop().now();
  return caller;
}

std::string new_member_id(const Exchange& exchange) {
  constexpr std::size_t kMaxPrefixBytes = 255;
  const std::string& client_id = exchange.header().client_id;
  const bool fits = client_id.size() <= kMaxPrefixBytes && is_utf8(client_id);
  return concat(fits ? client_id : "member", '-', exchange.session().shard().broker.unique_id());
}

std::vector<std::string> without_repeats(std::vector<std::string> names) {
  std::set<std::string> seen;
  std::erase_if(names, [&seen](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

}  // namespace braid::kafka
