#include "policies.h"
#include "subjects.h"

namespace braid::cli {
namespace {

constexpr Parameter kTenant{"TENANT", "", "Its name", Count::one, Names::tenants};
constexpr Parameter kSpace{"NAMESPACE", "", "TENANT/NAME", Count::one, Names::namespaces};
constexpr Parameter kAdmin{"--admin", "USER", "Who administers its namespaces. Repeatable", Count::any, Names::users};

Route tenant_route(const Arguments& arguments) { return Route("tenants") / arguments.text("TENANT"); }

Json chosen_admins(const Arguments& arguments) {
  std::vector<Json> admins;
  for (const std::string& admin : arguments.all("--admin")) admins.push_back(utf8("--admin", admin));
  return Json::object({{"admins", Json::array(admins)}});
}

void warn_of_absent_admins(const Arguments& arguments, Api& api) {
  for (const std::string& admin : arguments.all("--admin")) warn_if_absent(Route("users") / admin, api);
}

Table tenant_table(const std::vector<Json>& tenants) {
  Table table({"TENANT", ">NAMESPACES", "ADMINS"});
  for (const Json& each : tenants)
    table.add({each["name"].text(), each["namespaces"].text(), join(each["admins"].texts())});
  return table;
}

Table namespace_table(const std::vector<Json>& namespaces) {
  Table table({"NAMESPACE", ">TOPICS", ">PARTITIONS", "POLICIES"});
  for (const Json& each : namespaces) {
    table.add({each["name"].text(), each["topics"].text(), each["partitions"].text(), policies_text(each["policies"])});
  }
  return table;
}

void list_tenants(const Arguments& arguments, Api& api) {
  const std::vector<Json> tenants =
      api.list(Route("tenants").with("search", arguments.text("--search")), "tenants", chosen_limit(arguments));
  if (!printed_json(arguments, Json::array(tenants))) tenant_table(tenants).print("No tenants.");
}

void describe_tenant(const Arguments& arguments, Api& api) {
  const Json tenant = api.get(tenant_route(arguments));
  if (printed_json(arguments, tenant)) return;
  tenant_table({tenant}).print();
  print_below(namespace_table(api.list(Route("namespaces").with("tenant", arguments.text("TENANT")), "namespaces")));
}

void create_tenant(const Arguments& arguments, Api& api) {
  api.send("PUT", tenant_route(arguments), chosen_admins(arguments));
  report(arguments, concat("Created tenant ", arguments.text("TENANT"), '.'));
  warn_of_absent_admins(arguments, api);
}

void update_tenant(const Arguments& arguments, Api& api) {
  if (arguments.has("--admin") == arguments.has("--no-admins")) {
    throw Failure(Exit::usage, "give either --admin USER or --no-admins");
  }
  api.send("PATCH", tenant_route(arguments), chosen_admins(arguments));
  report(arguments, concat("Tenant ", arguments.text("TENANT"), " is administered by ",
                           arguments.has("--admin") ? join(arguments.all("--admin"), ", ") : "superusers alone", '.'));
  warn_of_absent_admins(arguments, api);
}

void delete_tenant(const Arguments& arguments, Api& api) {
  api.send("DELETE", tenant_route(arguments));
  report(arguments, concat("Deleted tenant ", arguments.text("TENANT"), '.'));
}

void list_namespaces(const Arguments& arguments, Api& api) {
  const Route route =
      Route("namespaces").with("tenant", arguments.text("TENANT")).with("search", arguments.text("--search"));
  const std::vector<Json> namespaces = api.list(route, "namespaces", chosen_limit(arguments));
  if (!printed_json(arguments, Json::array(namespaces))) namespace_table(namespaces).print("No namespaces.");
}

void describe_namespace(const Arguments& arguments, Api& api) {
  const Route route = namespace_route(arguments.text("NAMESPACE"));
  const Json space = api.get(route);
  if (printed_json(arguments, space)) return;
  Table facts;
  facts.add({"Namespace", space["name"].text()});
  facts.add({"Holds", concat(counted(space["topics"].number(), "topic"), ", ",
                             counted(space["partitions"].number(), "partition"))});
  facts.print();
  print_below(policy_table(api.get(route / "policies")));
}

void create_namespace(const Arguments& arguments, Api& api) {
  api.send("PUT", namespace_route(arguments.text("NAMESPACE")),
           Json::object({{"policies", chosen_policies(arguments)}}));
  report(arguments, concat("Created namespace ", arguments.text("NAMESPACE"), '.'));
}

void delete_namespace(const Arguments& arguments, Api& api) {
  const std::string name = arguments.text("NAMESPACE");
  const Route route = namespace_route(name);
  if (arguments.has("--force")) {
    const std::string topics = counted(api.get(route)["topics"].number(), "topic");
    confirm(arguments, concat("Delete namespace ", name, " and its ", topics, '?'));
    api.set_activity("Deleting " + topics);
  }
  api.send("DELETE", route.with_flag("force", arguments.has("--force")));
  report(arguments, concat("Deleted namespace ", name, '.'));
}

}  // namespace

Subject tenant_commands() {
  return {"tenants",
          "List, create, change and delete tenants",
          {{"tenants list", "List tenants", {kSearch, kLimit}, "", {"braid tenants list"}, list_tenants},
           {"tenants describe",
            "Show a tenant and its namespaces",
            {kTenant},
            "",
            {"braid tenants describe acme"},
            describe_tenant},
           {"tenants create",
            "Create a tenant",
            {kTenant, kAdmin},
            "Its administrators manage its namespaces, topics and permissions, but not its quotas.",
            {"braid tenants create acme", "braid tenants create globex --admin globex-ops"},
            create_tenant},
           {"tenants update",
            "Replace a tenant's administrators",
            {kTenant, kAdmin, {"--no-admins", "", "Leave it none"}},
            "",
            {"braid tenants update acme --admin acme-ops --admin acme-oncall"},
            update_tenant},
           {"tenants delete",
            "Delete a tenant that has no namespaces",
            {kTenant, kYes},
            "",
            {"braid tenants delete acme"},
            delete_tenant}}};
}

Subject namespace_commands() {
  return {"namespaces",
          "List, create and delete namespaces",
          {{"namespaces list",
            "List namespaces, with the policies set on them",
            {{"TENANT", "", "Only this tenant's", Count::optional, Names::tenants}, kSearch, kLimit},
            "",
            {"braid namespaces list", "braid namespaces list acme"},
            list_namespaces},
           {"namespaces describe",
            "Show a namespace and its policies in force",
            {kSpace},
            "",
            {"braid namespaces describe acme/prod"},
            describe_namespace},
           {"namespaces create",
            "Create a namespace, and its tenant if that is new",
            with_policy_options({kSpace}, PolicyHolder::space),
            "To AMQP clients it is a virtual host. For the policies' values, see braid policies set --help.",
            {"braid namespaces create acme/prod", "braid namespaces create acme/test --retention 1d --max-topics 100"},
            create_namespace},
           {"namespaces delete",
            "Delete a namespace",
            {kSpace, {"--force", "", "Delete its topics too"}, kYes},
            "",
            {"braid namespaces delete acme/test --force"},
            delete_namespace}}};
}

}  // namespace braid::cli
