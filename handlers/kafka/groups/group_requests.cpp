#include <cctype>
#include <set>
#include <utility>

#include "kafka/groups/call_group.h"
#include "kafka/groups/group_messages.h"
#include "kafka/groups/requests.h"
#include "kafka/share/administration.h"

namespace braid::kafka {
namespace {

// For a request that the group answers as it stands.
template <typename Response, typename Request>
void relay(Exchange& exchange, GroupCall kind, Request& request) {
  if (request.group.empty()) {
    Response response{.error = Code::invalid_group_id};
    return exchange.respond(response);
  }
  call_group<Response>(exchange, request.group, kind, request,
                       [&exchange](Response& response) { exchange.respond(response); });
}

std::string folded(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::set<std::string> folded(const std::vector<std::string>& filter) {
  std::set<std::string> values;
  for (const std::string& value : filter) values.insert(folded(value));
  return values;
}

bool passes(const std::set<std::string>& filter, const std::string& value) {
  return filter.empty() || filter.contains(folded(value));
}

std::size_t size_of(const std::vector<GroupProtocol>& protocols) {
  std::size_t size = 0;
  for (const auto& [name, metadata] : protocols) size += name.size() + metadata.bytes.size();
  return size;
}

void drop_repeated(std::vector<GroupProtocol>& protocols) {
  std::set<std::string> names;
  std::erase_if(protocols, [&names](const GroupProtocol& each) { return !names.insert(each.name).second; });
}

Code check_join(const JoinGroupRequest& request, const Options& options) {
  if (request.group.empty()) return Code::invalid_group_id;
  const Duration session(request.session_timeout_ms);
  if (session < options.min_session_timeout || session > options.max_session_timeout) {
    return Code::invalid_session_timeout;
  }
  return size_of(request.protocols) > kMaxMemberBytes ? Code::message_too_large : Code::none;
}

void list_consumer_groups(Gathering<ListGroupsResponse>& answers, const std::vector<std::string>& ids) {
  Nothing nothing;
  for (const std::string& id : ids) {
    auto& out = answers.response().groups.emplace_back(ListGroupsResponse::Group{id});
    answers.expect();
    call_group<GroupSummary>(
        answers.exchange(), id, GroupCall::summarize, nothing, [&answers, &out](GroupSummary& group) {
          if (group.error == Code::coordinator_not_available) answers.response().error = group.error;
          out = {std::move(out.id), std::move(group.protocol_type), std::move(group.state), std::move(group.type)};
          answers.arrived();
        });
  }
}

void list_share_groups(Gathering<ListGroupsResponse>& answers, const std::vector<std::string>& ids) {
  for (const std::string& id : ids) {
    auto& out = answers.response().groups.emplace_back(ListGroupsResponse::Group{id, "share", {}, "share"});
    answers.expect();
    share_group_state(answers.exchange().session(), id, [&answers, &out](std::string state) {
      out.state = std::move(state);
      answers.arrived();
    });
  }
}

}  // namespace

void serve(Exchange& exchange, JoinGroupRequest& request) {
  drop_repeated(request.protocols);
  if (request.rebalance_timeout_ms < 0) request.rebalance_timeout_ms = request.session_timeout_ms;
  if (const Code error = check_join(request, exchange.session().shard().options); error != Code::none) {
    JoinGroupResponse response{.error = error, .member_id = request.member_id};
    return exchange.respond(response);
  }
  relay<JoinGroupResponse>(exchange, GroupCall::join, request);
}

void serve(Exchange& exchange, SyncGroupRequest& request) {
  relay<SyncGroupResponse>(exchange, GroupCall::sync, request);
}

void serve(Exchange& exchange, HeartbeatRequest& request) {
  relay<HeartbeatResponse>(exchange, GroupCall::heartbeat, request);
}

void serve(Exchange& exchange, LeaveGroupRequest& request) {
  if (exchange.version() >= 3 || request.group.empty()) {
    return relay<LeaveGroupResponse>(exchange, GroupCall::leave, request);
  }
  request.members = {{request.member_id}};
  call_group<LeaveGroupResponse>(exchange, request.group, GroupCall::leave, request,
                                 [&exchange](LeaveGroupResponse& response) {
                                   if (!response.members.empty()) response.error = response.members.front().error;
                                   exchange.respond(response);
                                 });
}

void serve(Exchange& exchange, DescribeGroupsRequest& request) {
  using Description = DescribeGroupsResponse::Group;
  auto& answers = exchange.keep<Gathering<DescribeGroupsResponse>>();
  answers.response().groups.reserve(request.groups.size());
  Nothing nothing;
  for (const std::string& id : without_repeats(std::move(request.groups))) {
    auto& out = answers.response().groups.emplace_back(Description{.id = id});
    answers.expect();
    call_group<Description>(exchange, id, GroupCall::describe, nothing,
                            [&answers, &out, with_operations = request.with_operations](Description& group) {
                              // Before version 6, the state "Dead" alone says so.
                              if (group.error == Code::group_id_not_found && answers.exchange().version() < 6)
                                group.error = Code::none;
                              group.id = std::move(out.id);
                              if (with_operations && group.error == Code::none) {
                                group.operations = group_operations(answers.exchange().session(), group.id);
                              }
                              out = std::move(group);
                              answers.arrived();
                            });
  }
  answers.arrived();
}

void serve(Exchange& exchange, ListGroupsRequest& request) {
  const Session& session = exchange.session();
  const std::vector<std::string> consumer_groups =
      session.shard().directory.list(session.space(), GroupFamily::consumer);
  const std::vector<std::string> share_groups = session.shard().directory.list(session.space(), GroupFamily::share);
  auto& answers = exchange.keep<Gathering<ListGroupsResponse>>();
  answers.when_complete([&answers, states = folded(request.states), types = folded(request.types)] {
    std::erase_if(answers.response().groups, [&](const ListGroupsResponse::Group& group) {
      return group.state.empty() || !passes(states, group.state) || !passes(types, group.type);
    });
    answers.exchange().respond(answers.response());
  });
  answers.response().groups.reserve(consumer_groups.size() + share_groups.size());
  list_consumer_groups(answers, consumer_groups);
  list_share_groups(answers, share_groups);
  answers.arrived();
}

void serve(Exchange& exchange, DeleteGroupsRequest& request) {
  auto& answers = exchange.keep<Gathering<DeleteGroupsResponse>>();
  answers.response().groups.reserve(request.groups.size());
  Nothing nothing;
  for (const std::string& id : without_repeats(std::move(request.groups))) {
    auto& out = answers.response().groups.emplace_back(DeleteGroupsResponse::Group{id});
    answers.expect();
    const auto deleted = [&answers, &out](Code error) {
      out.error = error;
      if (error != Code::group_id_not_found) answers.exchange().session().audit("group.delete", out.id, {}, error);
      answers.arrived();
    };
    if (exchange.session().shard().directory.find(exchange.session().space(), id) == GroupFamily::share) {
      delete_share_group(exchange.session(), id, deleted);
    } else {
      call_group<Outcome>(exchange, id, GroupCall::remove, nothing,
                          [deleted](Outcome outcome) { deleted(outcome.error); });
    }
  }
  answers.arrived();
}

}  // namespace braid::kafka
