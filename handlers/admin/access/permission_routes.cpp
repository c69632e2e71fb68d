#include <map>
#include <tuple>

#include "admin/access/routes.h"
#include "admin/call.h"
#include "braid/users.h"

namespace braid::admin {
namespace {

constexpr Actions kEveryAction =
    actions_of({Action::produce, Action::consume, Action::admin, Action::create, Action::describe});

// Grants that agree in these are one permission, with the actions of all.
auto scope_of(const Grant& grant) {
  return std::tuple(grant.user, grant.space, grant.kind, grant.pattern, grant.match, grant.denies);
}

template <typename Names>
auto named(const Names& names, std::string_view what, const std::string& text) {
  std::string choices;
  for (const auto& [value, name] : names) {
    if (name == text) return value;
    choices += concat(choices.empty() ? "" : ", ", name);
  }
  fail(HttpStatus::bad_request, quote(text), " is no ", what, "; choose from ", choices);
}

Match usual_match(const Grant& grant) {
  if (grant.kind == "subject") return Match::filter;
  return grant.pattern.find_first_of("*%") == std::string::npos ? Match::exact : Match::glob;
}

Grant read_permission(const Call& call) {
  const JsonInput body = call.body();
  body.only({"user", "namespace", "kind", "match", "pattern", "actions", "deny"});
  Grant grant{.user = body.at("user").text(), .space = body.at("namespace").text(), .denies = body.flag("deny")};
  if (const auto kind = body.find("kind")) grant.kind = kind->text();
  if (const auto pattern = body.find("pattern")) grant.pattern = pattern->text();
  const auto match = body.find("match");
  grant.match = match ? named(kMatchNames, "way to match", match->text()) : usual_match(grant);
  if (grant.pattern.empty()) grant.match = Match::exact;
  if (!grant.pattern.empty() && (grant.kind == "namespace" || grant.kind == "broker")) {
    fail(HttpStatus::precondition_failed, "the kind ", quote(grant.kind), " takes no pattern");
  }
  if (const auto actions = body.find("actions")) {
    for (const std::string& name : actions->texts()) grant.actions |= actions_of({named(kActionNames, "action", name)});
  }
  return grant;
}

Json json_of(const Grant& grant) {
  Json actions = Json::list();
  for (const auto& [action, name] : kActionNames) {
    if ((grant.actions & actions_of({action})) != 0) actions.push(name);
  }
  return Json::object({{"user", grant.user},
                       {"namespace", grant.space},
                       {"kind", grant.kind},
                       {"match", kMatchNames.at(static_cast<std::size_t>(grant.match)).second},
                       {"pattern", grant.pattern},
                       {"actions", actions},
                       {"deny", grant.denies}});
}

bool holds_in(const Grant& grant, std::string_view space) {
  if (!grant.space.ends_with('*')) return grant.space == space;
  return space.starts_with(std::string_view(grant.space).substr(0, grant.space.size() - 1));
}

void list_permissions(Call& call) {
  const std::optional<std::string> user = call.query("user");
  const std::optional<std::string> space = call.query("namespace");
  const Users& users = call.client().users();
  std::map<decltype(scope_of({})), Grant> merged;
  for (const Grant& grant : user ? users.grants_of(*user) : users.list_grants()) {
    if (space && !holds_in(grant, *space)) continue;
    merged.try_emplace(scope_of(grant), grant).first->second.actions |= grant.actions;
  }
  Json permissions = Json::list();
  for (const auto& [scope, grant] : merged) permissions.push(json_of(grant));
  call.answer(Json::object({{"permissions", permissions}}));
}

void revoke(Call& call) {
  Grant revoked = read_permission(call);
  if (!call.body().find("actions")) revoked.actions = kEveryAction;
  require(validate(revoked));
  // The core would pass over what the user may not change, as if there were nothing.
  require(call.client().authorize(Action::admin,
                                  revoked.kind == "broker" ? kWholeBroker : Resource{"namespace", revoked.space}));

  GrantChange change{.of_users = {revoked.user}};
  change.remove = [revoked](const Grant& grant) {
    return (grant.actions & revoked.actions) != 0 && scope_of(grant) == scope_of(revoked);
  };
  for (Grant& grant : call.client().users().grants_of(revoked.user)) {
    if (!change.remove(grant)) continue;
    grant.actions &= static_cast<Actions>(~revoked.actions);
    grant.origin.clear();
    if (grant.actions != 0) change.add.push_back(std::move(grant));
  }
  call.client().users().change_grants(std::move(change),
                                      call.then<std::vector<Grant>>([&call](const std::vector<Grant>& removed) {
                                        call.answer(Json::object({{"removed", removed.empty() ? 0 : 1}}));
                                      }));
}

}  // namespace

void add_permission_routes(Api& api) {
  api.own_route("GET", "/permissions", list_permissions);
  api.own_route("POST", "/permissions/grant", [](Call& call) {
    call.client().users().change_grants({.add = {read_permission(call)}}, call.then_finish<std::vector<Grant>>());
  });
  api.own_route("POST", "/permissions/revoke", revoke);
}

}  // namespace braid::admin
