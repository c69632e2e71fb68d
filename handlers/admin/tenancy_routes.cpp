#include "admin/cluster.h"
#include "admin/policies.h"
#include "admin/routes.h"

namespace braid::admin {
namespace {

Tenant tenant_in(const Call& call) {
  const JsonInput body = call.body();
  if (const auto clusters = body.find("allowedClusters")) check_clusters(*clusters);
  const auto roles = body.find("adminRoles");
  return roles ? Tenant{roles->texts()} : Tenant{};
}

// Pulsar answers 409 for what is not empty.
Done<> then_finish_deletion(Call& call, std::string_view advice) {
  return call.on_result([&call, advice](const Status& deleted) {
    if (deleted.is(Errc::busy)) fail(HttpStatus::conflict, deleted.error().message, advice);
    require(deleted);
    call.finish();
  });
}

std::vector<std::string> namespaces_of_tenant(const Call& call) {
  const std::string& tenant = call.parameter("tenant");
  require(call.client().tenancy().find_tenant(tenant));
  std::vector<std::string> spaces = call.client().list_namespaces();
  std::erase_if(spaces, [prefix = tenant + '/'](const std::string& space) { return !space.starts_with(prefix); });
  return spaces;
}

void describe_tenant(Call& call) {
  const Tenant tenant = require(call.client().tenancy().find_tenant(call.parameter("tenant")));
  call.answer(Json::object({{"adminRoles", tenant.admin_roles}, {"allowedClusters", Json::list().push(kCluster)}}));
}

void create_tenant(Call& call) {
  call.client().tenancy().create_tenant(call.parameter("tenant"), tenant_in(call), call.then_finish());
}

void update_tenant(Call& call) {
  call.client().tenancy().update_tenant(call.parameter("tenant"), tenant_in(call), call.then_finish());
}

void delete_tenant(Call& call) {
  if (call.flag("force") && !namespaces_of_tenant(call).empty()) {
    fail(HttpStatus::not_allowed, "a tenant cannot be deleted by force; delete its namespaces first");
  }
  call.client().tenancy().delete_tenant(call.parameter("tenant"), then_finish_deletion(call, ""));
}

void describe_namespace(Call& call) {
  Json policies = Json::object({{"replication_clusters", Json::list().push(kCluster)}});
  add_policies(call, require(call.client().tenancy().namespace_policy(call.space())), policies);
  call.answer(policies);
}

void create_namespace(Call& call) {
  require(call.client().tenancy().find_tenant(call.parameter("tenant")));
  create_namespace_with(call, read_policies(call.body()));
}

void delete_namespace(Call& call) {
  const NamespaceRemoval removal = call.flag("force") ? NamespaceRemoval::with_topics : NamespaceRemoval::if_empty;
  call.client().tenancy().delete_namespace(call.space(), removal,
                                           then_finish_deletion(call, "; delete them first, or use force"));
}

void get_replication(Call& call) {
  require(call.client().tenancy().namespace_policy(call.space()));
  call.answer(Json::list().push(kCluster));
}

// Scripts that set a namespace up name its cluster, which it has anyway.
void set_replication(Call& call) {
  require(call.client().authorize(Action::admin, {"namespace", call.space(), {}}));
  check_clusters(call.body());
  if (call.body().texts().empty()) fail(HttpStatus::precondition_failed, "the list must name ", quote(kCluster));
  call.finish();
}

}  // namespace

void add_tenancy_routes(Api& api) {
  api.route("GET", "/tenants", [](Call& call) { call.answer(call.client().tenancy().list_tenants()); });
  api.route("GET", "/tenants/{tenant}", describe_tenant);
  api.route("PUT", "/tenants/{tenant}", create_tenant);
  api.route("POST", "/tenants/{tenant}", update_tenant);
  api.route("DELETE", "/tenants/{tenant}", delete_tenant);
  api.route("GET", "/namespaces/{tenant}", [](Call& call) { call.answer(namespaces_of_tenant(call)); });
  api.namespace_route("GET", "", describe_namespace);
  api.namespace_route("PUT", "", create_namespace);
  api.namespace_route("DELETE", "", delete_namespace);
  api.namespace_route("GET", "/replication", get_replication);
  api.namespace_route("POST", "/replication", set_replication);
}

}  // namespace braid::admin
