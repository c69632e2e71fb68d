#include <algorithm>
#include <set>

#include "admin/access/mosquitto_files.h"
#include "admin/access/routes.h"
#include "admin/call.h"

namespace braid::admin {
namespace {

constexpr std::size_t kMaxWarnings = 200;

// Rights are checked first, so that nobody else can have a large file read.
std::string namespace_for(const Call& call, bool has_users) {
  std::string space = call.query("namespace").value_or(call.broker().default_namespace());
  if (!is_namespace_name(space)) {
    fail(HttpStatus::precondition_failed, quote(space), " is no name for a namespace, which has the form TENANT/NAME");
  }
  require(call.client().authorize(Action::admin, has_users ? kWholeBroker : Resource{"namespace", space}));
  return space;
}

void note_present_users(const Users& users, Import& import) {
  const auto replaced = std::ranges::count_if(
      import.change.users, [&](const UserChange& change) { return static_cast<bool>(users.find_user(change.name)); });
  if (replaced > 0) import.warnings.push_back(concat("users that exist already get the file's password: ", replaced));
}

void note_missing_namespaces(const Call& call, Import& import) {
  std::set<std::string> spaces;
  for (const Grant& grant : import.change.grants.add) spaces.insert(grant.space);
  if (const std::optional<std::string> space = call.query("namespace")) spaces.insert(*space);
  for (const std::string& space : spaces) {
    if (space == "*" || call.broker().has_namespace(space)) continue;
    import.warnings.push_back(concat("namespace ", quote(space), " does not exist yet"));
  }
}

void carry_out(Call& call, Import import) {
  rabbitmq::spare_superusers(call.client().users(), import);
  note_present_users(call.client().users(), import);
  note_missing_namespaces(call, import);
  if (const std::size_t count = import.warnings.size(); count > kMaxWarnings) {
    import.warnings.resize(kMaxWarnings);
    import.warnings.push_back(concat("and ", count - kMaxWarnings, " more"));
  }
  for (UserChange& user : import.change.users) user.space = call.query("namespace");
  import.change.dry_run = call.flag("dry_run");
  const Json summary = Json::object(
      {{"users", import.change.users.size()}, {"permissions", import.permissions}, {"warnings", import.warnings}});
  call.client().users().change_all(std::move(import.change), call.then([&call, summary] { call.answer(summary); }));
}

}  // namespace

void add_import_routes(Api& api) {
  api.own_route("POST", "/imports/rabbitmq", [](Call& call) {
    Import import = require(rabbitmq::read_definitions(call.request().body, namespace_for(call, true)));
    if (import.change.users.empty() && import.permissions == 0 && import.warnings.empty()) {
      fail(HttpStatus::precondition_failed,
           "the file has no users or permissions; export the whole broker's definitions, not one vhost's");
    }
    carry_out(call, std::move(import));
  });
  api.own_route("POST", "/imports/mosquitto-passwords", [](Call& call) {
    namespace_for(call, true);
    carry_out(call, read_mosquitto_passwords(call.request().body));
  });
  api.own_route("POST", "/imports/mosquitto-acl", [](Call& call) {
    carry_out(call, read_mosquitto_acl(call.request().body, namespace_for(call, false)));
  });
}

}  // namespace braid::admin
