// The calls on users and their permissions, which are the broker's own.
#include <algorithm>

#include "amqp/admission.h"
#include "amqp/management/listing.h"
#include "amqp/management/shapes.h"

namespace braid::amqp::management {
namespace {

constexpr std::string_view kAdministrator = "administrator";

Users& users_of(Call& call) { return call.own_scope().caller.client().users(); }

Done<> answering(Call& call, int status) {
  return call.own_scope().then<void>([&call, status](const Status& outcome) {
    require(outcome);
    call.answer(status);
  });
}

// The user may have been changed through another interface since the tags were set.
Json describe(const User& user) {
  std::vector<std::string> tags = user.tags;
  std::erase(tags, kAdministrator);
  if (user.superuser) tags.emplace(tags.begin(), kAdministrator);
  Json shape;
  shape["name"] = user.name;
  shape["tags"] = tags;
  shape["limits"] = Json::object();
  return shape;
}

void who_am_i(Call& call) {
  const Result<User> user = users_of(call).find_user(call.identity().user);
  Json shape = describe(user ? *user : User{call.identity().user});
  shape.erase("limits");
  answer(call, shape);
}

void list_users(Call& call) {
  Listing listing(call);
  for (const User& user : users_of(call).list_users()) listing.add(describe(user));
  listing.answer();
}

void list_users_without_permissions(Call& call) {
  Listing listing(call);
  const Users& users = users_of(call);
  for (const User& user : users.list_users()) {
    if (!user.superuser && users.grants_of(user.name).empty()) listing.add(describe(user));
  }
  listing.answer();
}

void get_user(Call& call) {
  const Result<User> user = users_of(call).find_user(call.parameter("user"));
  if (user.is(Errc::not_found)) not_found();
  require(user);
  answer_columns(call, describe(*user));
}

void put_user(Call& call) {
  const Json body = body_of(call);
  UserChange user{.name = call.parameter("user")};
  if (const Json& tags = field(body, "tags"); !tags.is_null()) user.tags = read_tags(tags);
  if (!field(body, "password").is_null()) user.password = read_text(body, "password");
  if (std::string text = read_text(body, "password_hash", ""); !text.empty()) {
    if (user.password && !user.password->empty()) bad_request(R"(give "password" or "password_hash", not both)");
    Result<ForeignHash> hash = rabbitmq::password_hash(read_text(body, "hashing_algorithm", ""), std::move(text));
    require(hash);
    user.foreign_hash = std::move(*hash);
    user.password.reset();
  } else if (!user.password && field(body, "password_hash").is_string()) {
    user.password = "";
  }
  if (!field(body, "limits").empty()) bad_request("a user has no limits here; a namespace has them");
  const bool created = users_of(call).find_user(user.name).is(Errc::not_found);
  users_of(call).change_all(rabbitmq::set_user(std::move(user)), answering(call, created ? 201 : 204));
}

void delete_user(Call& call) { users_of(call).delete_user(call.parameter("user"), answering(call, 204)); }

void delete_users(Call& call) {
  const Json names = field(body_of(call), "users");
  if (!names.is_array() || !std::all_of(names.begin(), names.end(), std::mem_fn(&Json::is_string))) {
    bad_request(R"("users" must be a list of names)");
  }
  const auto delete_one = [&call, names](std::size_t index, const std::function<void()>& next) {
    users_of(call).delete_user(names[index].get<std::string>(), call.own_scope().then<void>([next](const Status& gone) {
      if (!gone.is(Errc::not_found)) require(gone);
      next();
    }));
  };
  call.each(names.size(), 1, delete_one, [&call] { call.answer(204); });
}

// Those that the caller may see, of the path's user and vhost if it has them.
std::vector<Grant> grants_in_path(Call& call) {
  const Users& users = users_of(call);
  std::vector<Grant> grants = call.has("user") ? users.grants_of(call.parameter("user")) : users.list_grants();
  if (grants.empty() && call.has("user") && users.find_user(call.parameter("user")).is(Errc::not_found)) not_found();
  if (!call.has("vhost")) return grants;
  const std::string space = call.scope().vhost.space();
  std::erase_if(grants, [&space](const Grant& grant) { return grant.space != space; });
  return grants;
}

template <auto kShown>
void list_permissions(Call& call) {
  Listing listing(call);
  for (const auto& permission : kShown(grants_in_path(call))) listing.add(json_of(permission, call.identity().space));
  listing.answer();
}

void get_permission(Call& call) {
  const std::vector<rabbitmq::Permission> found = rabbitmq::permissions_in(grants_in_path(call));
  if (found.empty()) not_found();
  answer_columns(call, json_of(found.front(), call.identity().space));
}

void get_topic_permissions(Call& call) {
  if (rabbitmq::topic_permissions_in(grants_in_path(call)).empty()) not_found();
  list_permissions<rabbitmq::topic_permissions_in>(call);
}

void change(Call& call, Result<GrantChange> wanted) {
  require(wanted);
  const Scope scope = call.scope();
  const bool sets = !wanted->add.empty();
  // Removing would pass over the grants that the caller may not change, and say 404.
  if (!sets) authorize(scope.caller.client(), Action::admin, "namespace", {});
  const auto on_changed = [&call, sets](const Result<std::vector<Grant>>& removed) {
    require(removed);
    if (removed->empty() && !sets) not_found();
    call.answer(removed->empty() ? 201 : 204);
  };
  users_of(call).change_grants(std::move(*wanted), scope.then<std::vector<Grant>>(on_changed));
}

void put_permission(Call& call) {
  const std::string space = call.scope().vhost.space();
  const Json body = body_of(call);
  change(call, rabbitmq::set_permission({call.parameter("user"), space, read_text(body, "configure"),
                                         read_text(body, "write"), read_text(body, "read")}));
}

void delete_permission(Call& call) {
  change(call, rabbitmq::clear_permission(call.parameter("user"), call.scope().vhost.space()));
}

void put_topic_permission(Call& call) {
  const std::string space = call.scope().vhost.space();
  const Json body = body_of(call);
  change(call, rabbitmq::set_topic_permission({call.parameter("user"), space, read_text(body, "exchange"),
                                               read_text(body, "write"), read_text(body, "read")}));
}

void delete_topic_permission(Call& call) {
  const auto exchange = call.has("exchange") ? std::optional(call.parameter("exchange")) : std::nullopt;
  change(call, rabbitmq::clear_topic_permission(call.parameter("user"), call.scope().vhost.space(), exchange));
}

}  // namespace

void add_user_routes(Api& api) {
  api.route("GET", "/whoami", who_am_i);
  api.route("GET", "/users", list_users);
  api.route("GET", "/users/without-permissions", list_users_without_permissions);
  api.route("POST", "/users/bulk-delete", delete_users);
  api.route("GET", "/users/{user}", get_user);
  api.route("PUT", "/users/{user}", put_user);
  api.route("DELETE", "/users/{user}", delete_user);

  for (const char* owner : {"", "/users/{user}", "/vhosts/{vhost}"}) {
    api.route("GET", concat(owner, "/permissions"), list_permissions<rabbitmq::permissions_in>);
    api.route("GET", concat(owner, "/topic-permissions"), list_permissions<rabbitmq::topic_permissions_in>);
  }
  api.route("GET", "/permissions/{vhost}/{user}", get_permission);
  api.route("PUT", "/permissions/{vhost}/{user}", put_permission);
  api.route("DELETE", "/permissions/{vhost}/{user}", delete_permission);
  api.route("GET", "/topic-permissions/{vhost}/{user}", get_topic_permissions);
  api.route("PUT", "/topic-permissions/{vhost}/{user}", put_topic_permission);
  api.route("DELETE", "/topic-permissions/{vhost}/{user}", delete_topic_permission);
  api.route("DELETE", "/topic-permissions/{vhost}/{user}/{exchange}", delete_topic_permission);
}

}  // namespace braid::amqp::management
