#include <limits>

#include "admin/access/routes.h"
#include "admin/call.h"
#include "braid/users.h"

namespace braid::admin {
namespace {

constexpr Duration kUsualTokenLife = std::chrono::hours(24);

Json json_of(const User& user) {
  Json mechanisms = Json::list();
  for (const ScramInfo& scram : user.scram) {
    mechanisms.push(scram.hash == ScramHash::sha256 ? "SCRAM-SHA-256" : "SCRAM-SHA-512");
  }
  return Json::object({{"name", user.name},
                       {"namespace", user.space},
                       {"superuser", user.superuser},
                       {"has_password", user.has_password},
                       {"scram", mechanisms},
                       {"from_settings", user.from_settings}});
}

void describe_asker(Call& call) {
  const Identity& identity = call.client().identity();
  const bool secured = call.broker().authenticator().secured();
  const Result<User> user = call.client().users().find_user(identity.user);
  call.answer(Json::object({{"name", identity.user},
                            {"namespace", identity.space},
                            {"superuser", !secured || (user && user->superuser)},
                            {"secured", secured},
                            {"monitors", call.monitors()}}));
}

void list_users(Call& call) {
  Json users = Json::list();
  for (const User& user : call.client().users().list_users()) users.push(json_of(user));
  call.answer(Json::object({{"users", users}}));
}

void change_user(Call& call, UserExpectation expect) {
  const JsonInput body = call.body();
  body.only({"password", "namespace", "superuser"});
  UserChange change{.name = call.parameter("name"), .expect = expect};
  if (const auto password = body.find("password")) change.password = password->text();
  if (const auto space = body.find("namespace")) change.space = space->text();
  if (const auto superuser = body.find("superuser")) change.superuser = superuser->boolean();
  call.client().users().change_users({std::move(change)}, call.then_finish());
}

void issue_token(Call& call) {
  const JsonInput body = call.body();
  body.only({"user", "life_ms"});
  const auto user = body.find("user");
  const auto life = body.find("life_ms");
  call.client().users().issue_token(
      user ? user->text() : call.client().identity().user,
      life ? Duration{life->integer(0, std::numeric_limits<std::int64_t>::max())} : kUsualTokenLife,
      call.then<IssuedToken>([&call](const IssuedToken& issued) {
        call.answer(Json::object({{"token", issued.token}, {"expires_at", issued.expires_at}}));
      }));
}

}  // namespace

void add_user_routes(Api& api) {
  api.own_route("GET", "/me", describe_asker);
  api.own_route("GET", "/users", list_users);
  api.own_route("GET", "/users/{name}", [](Call& call) {
    call.answer(json_of(require(call.client().users().find_user(call.parameter("name")))));
  });
  api.own_route("PUT", "/users/{name}", [](Call& call) { change_user(call, UserExpectation::absent); });
  api.own_route("PATCH", "/users/{name}", [](Call& call) { change_user(call, UserExpectation::present); });
  api.own_route("DELETE", "/users/{name}",
                [](Call& call) { call.client().users().delete_user(call.parameter("name"), call.then_finish()); });
  api.own_route("POST", "/tokens", issue_token);
}

}  // namespace braid::admin
