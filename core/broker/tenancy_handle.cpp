#include "braid/tenancy.h"
#include "braid/text.h"
#include "broker/handles.h"
#include "broker/namespace_deletion.h"
#include "broker/namespaces.h"
#include "broker/policy_text.h"
#include "broker/quota_fields.h"

namespace braid::broker {
namespace {

Resource tenant_named(std::string_view name) { return {"tenant", {}, name}; }
Resource namespace_named(std::string_view space) { return {"namespace", space, {}}; }

std::string roles_of(const Tenant& tenant) {
  std::string text = "administrators:";
  for (const std::string& role : tenant.admin_roles) text += concat(' ', quote(role));
  return text;
}

class TenancyHandle final : public Tenancy {
 public:
  explicit TenancyHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  std::vector<std::string> list_tenants() const override {
    std::vector<std::string> listed;
    for (const std::string& name : namespaces().tenants()) {
      if (core_->allows(Action::describe, tenant_named(name))) listed.push_back(name);
    }
    return listed;
  }

  Result<Tenant> find_tenant(std::string_view name) const override {
    if (const Status allowed = core_->authorize(Action::describe, tenant_named(name)); !allowed) return allowed.error();
    return namespaces().find_tenant(name);
  }

  void create_tenant(std::string name, Tenant tenant, Done<> done) override {
    done = core_->audited("tenant.create", {}, name, roles_of(tenant), std::move(done));
    if (admit(tenant_named(name), done)) namespaces().create_tenant(name, tenant, std::move(done));
  }

  void update_tenant(std::string name, Tenant tenant, Done<> done) override {
    done = core_->audited("tenant.update", {}, name, roles_of(tenant), std::move(done));
    if (admit(tenant_named(name), done)) namespaces().update_tenant(name, tenant, std::move(done));
  }

  void delete_tenant(std::string name, Done<> done) override {
    done = core_->audited("tenant.delete", {}, name, {}, std::move(done));
    if (admit(tenant_named(name), done)) namespaces().delete_tenant(name, std::move(done));
  }

  Result<NamespacePolicy> namespace_policy(std::string_view space) const override {
    const Status allowed = core_->authorize(Action::describe, namespace_named(space));
    if (!allowed) return allowed.error();
    if (!namespaces().contains(space)) return no_such_namespace(space);
    return namespaces().policy_of(space);
  }

  void edit_namespace_policy(std::string space, std::function<void(NamespacePolicy&)> edit, Done<> done) override {
    NamespacePolicy wanted = namespaces().policy_of(space);
    edit(wanted);
    done = core_->audited("namespace.set_policy", space, {}, describe_change(namespaces().policy_of(space), wanted),
                          std::move(done));
    if (!admit(namespace_named(space), done)) return;
    if (const Status allowed = guard_quotas(*core_, namespaces().policy_of(space), edit, std::identity()); !allowed) {
      return core_->complete(std::move(done), allowed);
    }
    namespaces().edit_policy(space, std::move(edit), std::move(done));
  }

  void delete_namespace(std::string space, NamespaceRemoval removal, Done<> done) override {
    done = core_->audited("namespace.delete", space, {}, {}, std::move(done));
    if (admit(namespace_named(space), done)) {
      broker::delete_namespace(core_->shard(), std::move(space), removal, std::move(done));
    }
  }

  std::unique_ptr<Watch> on_namespace_deletion(Namespaces::Forget forget) override {
    return namespaces().on_deletion(std::move(forget));
  }

  TopicPolicy policy_in_force(const Topic& topic) const override { return namespaces().policy_in_force(topic); }
  bool makes_topics_by_use(std::string_view space) const override { return namespaces().makes_topics_by_use(space); }

 private:
  Namespaces& namespaces() const { return *core_->shard().namespaces; }

  // Completes `done` if the change is denied, and otherwise ties it to the client's life.
  bool admit(const Resource& resource, Done<>& done) const {
    const Status allowed = core_->authorize(Action::admin, resource);
    if (!allowed) {
      core_->complete(std::move(done), allowed);
      return false;
    }
    done = core_->while_open(std::move(done));
    return true;
  }

  std::shared_ptr<ClientCore> core_;
};

}  // namespace

std::unique_ptr<Tenancy> make_tenancy(std::shared_ptr<ClientCore> core) {
  return std::make_unique<TenancyHandle>(std::move(core));
}

}  // namespace braid::broker
