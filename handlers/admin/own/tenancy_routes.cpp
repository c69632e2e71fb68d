#include <algorithm>

#include "admin/own/listing.h"
#include "admin/own/policies.h"
#include "admin/own/routes.h"
#include "admin/policies.h"

namespace braid::admin::own {
namespace {

using Names = std::vector<std::string>;

// `spaces` are in order.
Json tenant_json(const Call& call, const std::string& name, const Names& spaces) {
  const Tenant tenant = require(call.client().tenancy().find_tenant(name));
  const auto first_from = [&](char mark) { return std::lower_bound(spaces.begin(), spaces.end(), name + mark); };
  return Json::object(
      {{"name", name}, {"admins", tenant.admin_roles}, {"namespaces", first_from('/' + 1) - first_from('/')}});
}

Json namespace_json(const Call& call, const std::string& space) {
  const std::vector<TopicPtr> topics = topics_in(call, {space}, true);
  std::int64_t partitions = 0;
  for (const TopicPtr& topic : topics) partitions += topic->partitions;
  return Json::object({{"name", space},
                       {"topics", topics.size()},
                       {"partitions", partitions},
                       {"policies", own_policies(require(call.client().tenancy().namespace_policy(space)))}});
}

void list_names(Call& call, std::string_view member, Names names, const Callback<Json(const std::string&)>& describe) {
  std::erase_if(names, [search = Search(call)](const std::string& name) { return !search.finds({name}); });
  const Page page(call, names);
  Json list = Json::list();
  for (const std::size_t row : page.rows()) list.push(describe(names[row]));
  call.answer(page.json(member, list));
}

void list_tenants(Call& call) {
  const Names spaces = call.client().list_namespaces();
  list_names(call, "tenants", call.client().tenancy().list_tenants(),
             [&](const std::string& name) { return tenant_json(call, name, spaces); });
}

void describe_tenant(Call& call) {
  call.answer(tenant_json(call, call.parameter("tenant"), call.client().list_namespaces()));
}

void create_tenant(Call& call) {
  const std::optional<JsonInput> admins = call.body().only({"admins"}).find("admins");
  call.client().tenancy().create_tenant(call.parameter("tenant"), {admins ? admins->texts() : Names()},
                                        call.then_finish());
}

void update_tenant(Call& call) {
  Tenant tenant{call.body().only({"admins"}).at("admins").texts()};
  call.client().tenancy().update_tenant(call.parameter("tenant"), std::move(tenant), call.then_finish());
}

void delete_tenant(Call& call) {
  call.client().tenancy().delete_tenant(call.parameter("tenant"),
                                        then_unless_busy(call, "", [&call] { call.finish(); }));
}

void list_namespaces(Call& call) {
  Names spaces = call.client().list_namespaces();
  if (const std::optional<std::string> tenant = call.query("tenant")) {
    require(call.client().tenancy().find_tenant(*tenant));
    std::erase_if(spaces, [prefix = *tenant + '/'](const std::string& space) { return !space.starts_with(prefix); });
  }
  list_names(call, "namespaces", std::move(spaces),
             [&call](const std::string& space) { return namespace_json(call, space); });
}

void create_namespace(Call& call) {
  NamespacePolicy policy;
  if (const auto given = call.body().only({"policies"}).find("policies")) namespace_change(*given).apply(policy);
  const std::string& tenant = call.parameter("tenant");
  if (call.client().tenancy().find_tenant(tenant).is(Errc::not_found)) {
    require(call.client().authorize(Action::admin, {"tenant", {}, tenant}));
  }
  create_namespace_with(call, policy);
}

void delete_namespace(Call& call) {
  const NamespaceRemoval removal = call.flag("force") ? NamespaceRemoval::with_topics : NamespaceRemoval::if_empty;
  call.client().tenancy().delete_namespace(
      call.space(), removal, then_unless_busy(call, "; delete them first, or use force", [&call] { call.finish(); }));
}

void get_policies(Call& call) {
  call.answer(policy_view(call, require(call.client().tenancy().namespace_policy(call.space()))));
}

void set_policies(Call& call) {
  std::string space = call.space();
  call.client().tenancy().edit_namespace_policy(
      std::move(space), [change = namespace_change(call.body())](NamespacePolicy& policy) { change.apply(policy); },
      call.then_finish());
}

}  // namespace

void add_tenancy_routes(Api& api) {
  api.own_route("GET", "/tenants", list_tenants);
  api.own_route("GET", "/tenants/{tenant}", describe_tenant);
  api.own_route("PUT", "/tenants/{tenant}", create_tenant);
  api.own_route("PATCH", "/tenants/{tenant}", update_tenant);
  api.own_route("DELETE", "/tenants/{tenant}", delete_tenant);

  const std::string one = "/namespaces/{tenant}/{namespace}";
  api.own_route("GET", "/namespaces", list_namespaces);
  api.own_route("GET", one, [](Call& call) { call.answer(namespace_json(call, call.space())); });
  api.own_route("PUT", one, create_namespace);
  api.own_route("DELETE", one, delete_namespace);
  api.own_route("GET", one + "/policies", get_policies);
  api.own_route("PATCH", one + "/policies", set_policies);
}

}  // namespace braid::admin::own
