#include "broker/namespaces.h"

#include <array>
#include <stdexcept>

#include "braid/pulsar_names.h"
#include "broker/gatekeeper.h"
#include "broker/partition_host.h"
#include "broker/quota_fields.h"
#include "broker/rates.h"
#include "broker/routing_tables.h"
#include "broker/shard.h"
#include "broker/stored_form.h"

namespace braid::broker {
namespace {

constexpr std::size_t kMaxNamespaces = 100'000;
constexpr std::size_t kMaxTenants = 100'000;
constexpr std::size_t kMaxTenantBytes = std::size_t{64} << 10;
// What follows a namespace's name in its further keys. A tenant's key has no slash.
constexpr std::string_view kPolicySuffix = "/policy";
constexpr std::string_view kClosedSuffix = "/closed";
// A policy is stored by its place in this list.
constexpr std::array kPolicies{&NamespacePolicy::retention_ms,
                               &NamespacePolicy::retention_bytes,
                               &NamespacePolicy::message_ttl_ms,
                               &NamespacePolicy::deduplication,
                               &NamespacePolicy::auto_create_topics,
                               &NamespacePolicy::publish_records_per_second,
                               &NamespacePolicy::publish_bytes_per_second,
                               &NamespacePolicy::dispatch_records_per_second,
                               &NamespacePolicy::dispatch_bytes_per_second,
                               &NamespacePolicy::backlog_bytes,
                               &NamespacePolicy::backlog_bytes_action,
                               &NamespacePolicy::backlog_ms,
                               &NamespacePolicy::backlog_ms_action,
                               &NamespacePolicy::max_connections,
                               &NamespacePolicy::max_topics};

Error exists(std::string_view kind, std::string_view name) {
  return {Errc::already_exists, concat(kind, ' ', quote(name), " already exists")};
}

Done<> on_conflict(Error meaning, Done<> done) {
  return [meaning = std::move(meaning), done = std::move(done)](const Status& stored) {
    done(stored.is(Errc::conflict) ? Status(meaning) : stored);
  };
}

std::optional<std::string> encode(const NamespacePolicy& policy) {
  if (policy == NamespacePolicy{}) return std::nullopt;
  std::string value = versioned();
  ByteWriter out(value);
  for (std::size_t number = 0; number < kPolicies.size(); ++number) {
    if (const auto& set = policy.*kPolicies[number]) {
      out.varint(number);
      out.zigzag(*set);
    }
  }
  return value;
}

NamespacePolicy read_policy(ByteReader& in) {
  NamespacePolicy policy;
  while (!in.empty()) {
    const std::uint64_t number = in.varint();
    const std::int64_t value = in.zigzag();
    if (number >= kPolicies.size()) in.fail();
    if (in.ok()) policy.*kPolicies[number] = value;
  }
  return policy;
}

Result<std::string> encode(const Tenant& tenant) {
  std::string value = versioned();
  ByteWriter out(value);
  out.varint(tenant.admin_roles.size());
  for (const std::string& role : tenant.admin_roles) out.sized(role);
  if (value.size() <= kMaxTenantBytes) return value;
  return Error{Errc::too_large, concat("a tenant's roles may have ", kMaxTenantBytes, " bytes together")};
}

Tenant read_tenant(ByteReader& in) {
  Tenant tenant;
  for (std::uint64_t left = in.varint(); left > 0 && in.ok(); --left) tenant.admin_roles.emplace_back(in.sized());
  return tenant;
}

Status validate(const NamespacePolicy& policy) {
  if (policy.retention_ms.value_or(0) < -1 || policy.retention_bytes.value_or(0) < -1) {
    return Error{Errc::invalid_argument, "retention cannot be below -1, which means no limit"};
  }
  if (policy.message_ttl_ms.value_or(0) < 0) return Error{Errc::invalid_argument, "a time to live cannot be negative"};
  if (policy.max_connections.value_or(0) < -1 || policy.max_topics.value_or(0) < -1) {
    return Error{Errc::invalid_argument, "a limit cannot be below -1, which means none"};
  }
  if (const char* fault = fault_in_quotas(policy)) return Error{Errc::invalid_argument, fault};
  return {};
}

}  // namespace

Error no_such_namespace(std::string_view space) {
  return {Errc::not_found, concat("namespace ", quote(space), " does not exist")};
}

void Namespaces::open_table() {
  names_ = shard_.commons.configured_namespaces;
  table_ = &shard_.routing->open("namespaces", [this](std::span<const RoutingChange> changes) {
    for (const RoutingChange& change : changes) take_in(change);
  });
}

void Namespaces::take_in(const RoutingChange& change) {
  const std::string& key = change.key;
  ByteReader in = change.value ? read_versioned(*change.value) : ByteReader({});
  const std::size_t slash = key.find('/');
  const std::string name = slash == std::string::npos ? key : key.substr(0, key.find('/', slash + 1));
  const std::string_view suffix = std::string_view(key).substr(name.size());
  if (slash == std::string::npos) {
    tenants_.erase(name);
    if (change.value) tenants_[name] = read_tenant(in);
    shard_.gatekeeper->on_rights_changed();
  } else if (suffix == kPolicySuffix) {
    const NamespacePolicy old = policy_of(name);
    policies_.erase(name);
    if (change.value) policies_[name] = read_policy(in);
    if (!same_rates(old, policy_of(name))) shard_.rates->on_namespace_changed(name);
    shard_.partitions->refresh_policies(name);
  } else if (suffix == kClosedSuffix) {
    change.value ? closed_.insert(names_.extract(name)) : names_.insert(closed_.extract(name));
  } else if (change.value) {
    names_.insert(name);
  } else {
    names_.erase(name);
  }
  // Only what was stored can be unreadable, and that arrives at start-up, which this stops.
  if (!in.ok()) throw std::runtime_error(unreadable(concat("the tenant or namespace ", quote(key))).message);
}

void Namespaces::refuse(Done<> done, Error error) const {
  shard_.reply(Errc::unavailable, std::move(done))(std::move(error));
}

void Namespaces::create(const std::string& space, Done<> done) {
  if (!is_namespace_name(space)) {
    return refuse(
        std::move(done),
        {Errc::invalid_argument,
         concat(quote(space), " is not of the form tenant/name, each of 1 to 255 ASCII letters, digits and -_=:.")});
  }
  if (shard_.commons.configured_namespaces.contains(space)) return refuse(std::move(done), exists("namespace", space));
  if (closed_.contains(space)) {
    return refuse(std::move(done), {Errc::busy, concat("namespace ", quote(space), " is being deleted")});
  }
  if (!contains(space) && names_.size() >= kMaxNamespaces) {
    return refuse(std::move(done), {Errc::limit_reached, concat("a broker can have ", kMaxNamespaces, " namespaces")});
  }
  // A namespace that the settings once named may have left a policy behind.
  table_->update(
      {.conditions = {{space}}, .erase_prefixes = {concat(space, kPolicySuffix)}, .changes = {{space, versioned()}}},
      on_conflict(exists("namespace", space), std::move(done)));
}

void Namespaces::close(const std::string& space, Done<> done) {
  const std::string key = concat(space, kClosedSuffix);
  table_->update({.conditions = {{space, versioned()}, {key}}, .changes = {{key, versioned(), false}}},
                 on_conflict(no_such_namespace(space), std::move(done)));
}

void Namespaces::reopen(const std::string& space, Done<> done) {
  table_->update({.changes = {{concat(space, kClosedSuffix)}}}, std::move(done));
}

void Namespaces::have_handlers_forget(const std::string& space, Done<> done) {
  Join all(shard_.reply(Errc::unavailable, std::move(done)));
  shard_.gatekeeper->realm().forget(space, all.part());
  for (const std::weak_ptr<Forget>& forgetter : forgetters_) {
    if (const std::shared_ptr<Forget> forget = forgetter.lock()) (*forget)(space, all.part());
  }
}

void Namespaces::erase(const std::string& space, Done<> done) {
  table_->update({.erase_prefixes = {space + '/'}, .changes = {{space}}}, std::move(done));
}

std::unique_ptr<Watch> Namespaces::on_deletion(Forget forget) {
  struct Holder final : Watch {
    std::shared_ptr<Forget> forget;
  };
  auto holder = std::make_unique<Holder>();
  holder->forget = std::make_shared<Forget>(std::move(forget));
  forgetters_.remove_if([](const std::weak_ptr<Forget>& forgetter) { return forgetter.expired(); });
  forgetters_.push_back(holder->forget);
  return holder;
}

const NamespacePolicy& Namespaces::policy_of(std::string_view space) const {
  static constexpr NamespacePolicy kUnset;
  const auto found = policies_.find(space);
  return found == policies_.end() ? kUnset : found->second;
}

bool Namespaces::makes_topics_by_use(std::string_view space) const {
  const std::optional<std::int64_t>& chosen = policy_of(space).auto_create_topics;
  return chosen ? *chosen != 0 : shard_.commons.options.auto_create_topics;
}

void Namespaces::edit_policy(const std::string& space, std::function<void(NamespacePolicy&)> edit, Done<> done) {
  if (!contains(space)) return refuse(std::move(done), no_such_namespace(space));
  NamespacePolicy policy = policy_of(space);
  RoutingUpdate update{.conditions = {{concat(space, kPolicySuffix), encode(policy)}}};
  if (!shard_.commons.configured_namespaces.contains(space)) update.conditions.push_back({space, versioned()});
  edit(policy);
  if (const Status valid = validate(policy); !valid) return refuse(std::move(done), valid.error());
  update.changes.push_back({concat(space, kPolicySuffix), encode(policy)});
  table_->update(std::move(update),
                 [this, space, edit = std::move(edit), done = std::move(done)](const Status& stored) mutable {
                   stored.is(Errc::conflict) ? edit_policy(space, std::move(edit), std::move(done)) : done(stored);
                 });
}

TopicPolicy Namespaces::policy_in_force(const Topic& topic) const {
  TopicPolicy policy = topic.policy;
  const NamespacePolicy& inherited = policy_of(topic.name.space);
  const auto inherit = [&](const auto& own_fields, const auto& inherited_fields) {
    for (std::size_t i = 0; i < own_fields.size(); ++i) {
      if (!(policy.*own_fields[i])) policy.*own_fields[i] = inherited.*inherited_fields[i];
    }
  };
  inherit(kRateFields<TopicPolicy>, kRateFields<NamespacePolicy>);
  inherit(kBacklogFields<TopicPolicy>, kBacklogFields<NamespacePolicy>);
  const bool shared = topic.name.private_to.empty();
  if (!shared && !is_non_persistent(topic.name)) return policy;
  if (shared && !policy.retention_ms) policy.retention_ms = inherited.retention_ms;
  if (shared && !policy.retention_bytes) policy.retention_bytes = inherited.retention_bytes;
  if (!policy.message_ttl_ms) policy.message_ttl_ms = inherited.message_ttl_ms;
  if (!policy.deduplication) policy.deduplication = inherited.deduplication;
  return policy;
}

Namespaces::Names Namespaces::tenants() const {
  Names all;
  for (const auto& [name, tenant] : tenants_) all.insert(name);
  for (const std::string& space : names_) all.insert(space.substr(0, space.find('/')));
  return all;
}

bool Namespaces::has_namespace_of(std::string_view tenant) const {
  const std::string prefix = concat(tenant, '/');
  const auto first = names_.lower_bound(prefix);
  return first != names_.end() && first->starts_with(prefix);
}

Result<Tenant> Namespaces::find_tenant(std::string_view name) const {
  if (const auto found = tenants_.find(name); found != tenants_.end()) return found->second;
  if (has_namespace_of(name)) return Tenant{};
  return Error{Errc::not_found, concat("tenant ", quote(name), " does not exist")};
}

bool Namespaces::has_admin(std::string_view tenant, std::string_view user) const {
  const auto found = tenants_.find(tenant);
  return found != tenants_.end() &&
         std::ranges::find(found->second.admin_roles, user) != found->second.admin_roles.end();
}

void Namespaces::drop_admin_roles(const std::string& user, Done<> done) {
  RoutingUpdate update;
  for (const auto& [name, tenant] : tenants_) {
    if (!has_admin(name, user)) continue;
    Tenant without = tenant;
    std::erase(without.admin_roles, user);
    update.conditions.push_back({name, *encode(tenant)});
    update.changes.push_back({name, *encode(without)});
  }
  if (update.changes.empty()) return done({});
  table_->update(std::move(update), [this, user, done = std::move(done)](const Status& stored) mutable {
    stored.is(Errc::conflict) ? drop_admin_roles(user, std::move(done)) : done(stored);
  });
}

void Namespaces::create_tenant(const std::string& name, const Tenant& tenant, Done<> done) {
  if (!is_namespace_name(name + "/x")) {
    return refuse(std::move(done),
                  {Errc::invalid_argument,
                   concat("a tenant's name has 1 to 255 ASCII letters, digits and -_=:. but is ", quote(name))});
  }
  if (find_tenant(name)) return refuse(std::move(done), exists("tenant", name));
  if (tenants_.size() >= kMaxTenants) {
    return refuse(std::move(done), {Errc::limit_reached, concat("a broker can have ", kMaxTenants, " tenants")});
  }
  const Result<std::string> value = encode(tenant);
  if (!value) return refuse(std::move(done), value.error());
  table_->update({.conditions = {{name}}, .changes = {{name, *value}}},
                 on_conflict(exists("tenant", name), std::move(done)));
}

void Namespaces::update_tenant(const std::string& name, const Tenant& tenant, Done<> done) {
  if (const Result<Tenant> found = find_tenant(name); !found) return refuse(std::move(done), found.error());
  const Result<std::string> value = encode(tenant);
  if (!value) return refuse(std::move(done), value.error());
  table_->update({.changes = {{name, *value}}}, std::move(done));
}

void Namespaces::delete_tenant(const std::string& name, Done<> done) {
  if (const Result<Tenant> found = find_tenant(name); !found) return refuse(std::move(done), found.error());
  if (has_namespace_of(name)) {
    return refuse(std::move(done), {Errc::busy, concat("tenant ", quote(name), " still has namespaces")});
  }
  // The grants first: a later tenant of this name must not find them.
  shard_.gatekeeper->realm().forget(name + "/*", [this, name, done = std::move(done)](const Status& forgotten) mutable {
    forgotten ? table_->update({.changes = {{name}}}, std::move(done)) : done(forgotten);
  });
}

}  // namespace braid::broker
