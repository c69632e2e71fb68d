#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/home.h"
#include "braid/topic.h"

namespace braid {

// A namespace's name starts with its tenant's.
struct Tenant {
  // The users who may do anything in its namespaces but change quotas. Up to 64 KiB together.
  std::vector<std::string> admin_roles;
};

// What a namespace's topics follow where their own TopicPolicy has no value. Retention does not reach private topics,
// and the time to live and deduplication reach only the non-persistent among them.
struct NamespacePolicy {
  std::optional<std::int64_t> retention_ms;
  std::optional<std::int64_t> retention_bytes;
  std::optional<std::int64_t> message_ttl_ms;
  std::optional<std::int64_t> deduplication;
  std::optional<std::int64_t> auto_create_topics;  // 1 or 0, in place of the setting.

  // The rest are quotas, as in TopicPolicy. Each rate is shared by all topics that do not set their own.
  std::optional<std::int64_t> publish_records_per_second;
  std::optional<std::int64_t> publish_bytes_per_second;
  std::optional<std::int64_t> dispatch_records_per_second;
  std::optional<std::int64_t> dispatch_bytes_per_second;
  std::optional<std::int64_t> backlog_bytes;
  std::optional<std::int64_t> backlog_bytes_action;
  std::optional<std::int64_t> backlog_ms;
  std::optional<std::int64_t> backlog_ms_action;
  std::optional<std::int64_t> max_connections;  // That have it as their default namespace, or produce or consume in it.
  std::optional<std::int64_t> max_topics;       // Shared and private.

  bool operator==(const NamespacePolicy&) const = default;
};

enum class NamespaceRemoval : std::uint8_t {
  if_empty,  // Fail as busy if it has a topic, shared or private.
  with_topics,
};

// Tenants, their namespaces, and what these say of their topics. A tenant exists once it is created, or for as long as
// it has a namespace. Look-ups use this shard's copy; a change completes once it is durable and every shard has it.
//
// The Authorizer is asked about the kinds "tenant", with its name, and "namespace": describe to look up, admin to
// change. A call about one that does not exist fails as not_found.
class Tenancy {
 public:
  virtual ~Tenancy() = default;

  // By name, without those that the user may not describe.
  virtual std::vector<std::string> list_tenants() const = 0;
  virtual Result<Tenant> find_tenant(std::string_view name) const = 0;
  // Fails as already_exists, invalid_argument, too_large, or limit_reached past 100,000.
  virtual void create_tenant(std::string name, Tenant tenant, Done<> done) = 0;
  virtual void update_tenant(std::string name, Tenant tenant, Done<> done) = 0;
  // Fails as busy while it has a namespace.
  virtual void delete_tenant(std::string name, Done<> done) = 0;

  virtual Result<NamespacePolicy> namespace_policy(std::string_view space) const = 0;
  // `edit` gets the latest policy, again if another change came first. Fails as invalid_argument.
  virtual void edit_namespace_policy(std::string space, std::function<void(NamespacePolicy&)> edit, Done<> done) = 0;
  // Its policy and schemas go too. Fails as invalid_argument for one that the settings name. After any other failure,
  // or a crash, the namespace may be left with part of what it had.
  virtual void delete_namespace(std::string space, NamespaceRemoval removal, Done<> done) = 0;
  // For a handler that stores something by namespace; ask on every shard. When one is deleted, `forget` runs on one of
  // them, after its topics have gone and while Broker::has_namespace() denies it. An error keeps the namespace.
  // The Watch may outlive the client.
  virtual std::unique_ptr<Watch> on_namespace_deletion(Callback<void(const std::string& space, Done<>)> forget) = 0;

  // The topic's own policy, with what it leaves unset taken from its namespace.
  virtual TopicPolicy policy_in_force(const Topic& topic) const = 0;
  // Whether Client::open_topic() may make one there.
  virtual bool makes_topics_by_use(std::string_view space) const = 0;
};

}  // namespace braid
