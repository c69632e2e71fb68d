#pragma once
#include <string>
#include <utility>
#include <vector>

#include "kafka/admin/permissions.h"
#include "kafka/exchange.h"
#include "kafka/groups/group_calls.h"
#include "kafka/home_call.h"

// What the requests about groups have in common.
namespace braid::kafka {

// What the user must be allowed to do to the group.
Action action_of(GroupCall call);
Caller caller_of(const Exchange& exchange, GroupCall call);
std::string new_member_id(const Exchange& exchange);
std::vector<std::string> without_repeats(std::vector<std::string> names);

// `on_answer` runs in a later turn. A failure to reach the group arrives as the answer's error.
template <typename Answer, typename Request, typename OnAnswer>
void call_group(Exchange& exchange, const std::string& group, GroupCall kind, Request& request, OnAnswer on_answer) {
  Caller caller = caller_of(exchange, kind);
  std::string first = pack(caller, request);
  caller.repeat = true;
  auto done = [on_answer = std::move(on_answer)](Result<std::string> packed) mutable {
    Answer answer;
    if (packed) {
      unpack(*packed, answer);
    } else {
      answer.error = to_code(packed.error(), Operation::call_group);
    }
    on_answer(answer);
  };
  call_group_home(exchange.session(), action_of(kind), {kGroupKind, group, std::move(first), pack(caller, request)},
                  std::move(done));
}

}  // namespace braid::kafka
