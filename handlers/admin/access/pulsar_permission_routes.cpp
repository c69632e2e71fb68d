#include <map>

#include "admin/access/routes.h"
#include "admin/call.h"
#include "braid/users.h"

namespace braid::admin {
namespace {

constexpr Actions kProduce = actions_of({Action::produce});
constexpr Actions kConsume = actions_of({Action::consume});
// In Pulsar, either of those lets a client make a topic by using it.
constexpr Actions kCreate = actions_of({Action::create});

// The path's namespace or topic, as a grant without a user or actions.
Grant target_of(const Call& call) {
  Grant target{.space = call.space()};
  require(call.client().authorize(Action::admin, {"namespace", target.space}));
  if (!call.has("topic")) return target;
  const TopicName name = call.topic_name();
  const Result<PulsarTopic> found = find_pulsar_topic(call.client(), name);
  target.kind = "topic";
  target.pattern = found ? found->topic->name.local : name.local;
  return target;
}

bool is_on(const Grant& grant, const Grant& target) {
  return !grant.denies && grant.space == target.space && grant.kind == target.kind && grant.pattern == target.pattern &&
         (grant.kind.empty() || grant.match == Match::exact);
}

void list(Call& call) {
  const Grant target = target_of(call);
  const Grant whole_namespace{.space = target.space};
  std::map<std::string, Actions> by_role;
  for (const Grant& grant : call.client().users().list_grants()) {
    if (is_on(grant, target) || is_on(grant, whole_namespace)) by_role[grant.user] |= grant.actions;
  }
  Json roles = Json::object();
  for (const auto& [role, actions] : by_role) {
    Json names = Json::list();
    if ((actions & kProduce) != 0) names.push("produce");
    if ((actions & kConsume) != 0) names.push("consume");
    if ((actions & (kProduce | kConsume)) != 0) roles.add(role, names);
  }
  call.answer(roles);
}

Actions read_actions(const Call& call) {
  Actions actions = 0;
  for (const std::string& name : call.body().texts()) {
    if (name == "functions" || name == "sources" || name == "sinks" || name == "packages") {
      fail(HttpStatus::not_implemented, "unsupported: Braid has no ", name);
    }
    if (name != "produce" && name != "consume") {
      fail(HttpStatus::bad_request, quote(name), " is no action; choose from produce, consume");
    }
    actions |= name == "produce" ? kProduce : kConsume;
  }
  return actions;
}

GrantChange removal(const Call& call, const Grant& target) {
  return {.remove = [target](const Grant& grant) { return is_on(grant, target); },
          .of_users = {call.parameter("role")}};
}

// It replaces what the role had, but for admin, which Pulsar's clients cannot see or name.
void grant(Call& call) {
  if (!call.broker().authenticator().secured()) {
    fail(HttpStatus::not_implemented, "unsupported until the broker has a user: now, every client may do anything");
  }
  Grant given = target_of(call);
  GrantChange change = removal(call, given);
  given.user = call.parameter("role");
  given.actions = read_actions(call);
  if (given.actions != 0) given.actions |= kCreate;
  for (const Grant& held : call.client().users().grants_of(given.user)) {
    if (change.remove(held)) given.actions |= held.actions & actions_of({Action::admin});
  }
  if (given.actions != 0) change.add.push_back(std::move(given));
  call.client().users().change_grants(std::move(change), call.then_finish<std::vector<Grant>>());
}

void revoke(Call& call) {
  Done<std::vector<Grant>> done = call.then<std::vector<Grant>>([&call](const std::vector<Grant>& removed) {
    if (removed.empty() && call.has("topic")) {
      fail(HttpStatus::precondition_failed, "role ", quote(call.parameter("role")),
           " has no permissions on this topic itself");
    }
    call.finish();
  });
  call.client().users().change_grants(removal(call, target_of(call)), std::move(done));
}

}  // namespace

void add_pulsar_permission_routes(Api& api) {
  api.namespace_route("GET", "/permissions", list);
  api.namespace_route("POST", "/permissions/{role}", grant);
  api.namespace_route("DELETE", "/permissions/{role}", revoke);
  api.topic_route("GET", "/permissions", list);
  api.topic_route("POST", "/permissions/{role}", grant);
  api.topic_route("DELETE", "/permissions/{role}", revoke);
}

}  // namespace braid::admin
