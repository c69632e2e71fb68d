#pragma once
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "braid/routing_table.h"
#include "braid/tenancy.h"

namespace braid::broker {

struct Shard;

// One shard's copy of the tenants, the namespaces and their policies, from the settings and a routing table. Changes
// are as in Tenancy, and never complete before they return.
class Namespaces {
 public:
  using Names = std::set<std::string, std::less<>>;
  using Forget = Callback<void(const std::string& space, Done<>)>;

  explicit Namespaces(Shard& shard) : shard_(shard) {}

  void open_table();
  // These two leave out one that is closed.
  const Names& all() const { return names_; }
  bool contains(std::string_view space) const { return names_.contains(space); }
  void create(const std::string& space, Done<> done);

  // The steps of a deletion. A restart opens a closed namespace again.
  void close(const std::string& space, Done<> done);
  void reopen(const std::string& space, Done<> done);
  void have_handlers_forget(const std::string& space, Done<> done);
  void erase(const std::string& space, Done<> done);
  std::unique_ptr<Watch> on_deletion(Forget forget);

  // Lasts until the next change.
  const NamespacePolicy& policy_of(std::string_view space) const;
  bool makes_topics_by_use(std::string_view space) const;
  void edit_policy(const std::string& space, std::function<void(NamespacePolicy&)> edit, Done<> done);
  TopicPolicy policy_in_force(const Topic& topic) const;

  Names tenants() const;
  Result<Tenant> find_tenant(std::string_view name) const;
  bool has_admin(std::string_view tenant, std::string_view user) const;
  // Completes at once if no tenant names the user.
  void drop_admin_roles(const std::string& user, Done<> done);
  void create_tenant(const std::string& name, const Tenant& tenant, Done<> done);
  void update_tenant(const std::string& name, const Tenant& tenant, Done<> done);
  void delete_tenant(const std::string& name, Done<> done);

 private:
  void take_in(const RoutingChange& change);
  bool has_namespace_of(std::string_view tenant) const;
  void refuse(Done<> done, Error error) const;

  Shard& shard_;
  RoutingTable* table_ = nullptr;
  Names names_;
  Names closed_;
  std::map<std::string, NamespacePolicy, std::less<>> policies_;
  std::map<std::string, Tenant, std::less<>> tenants_;  // Those that were created or updated.
  std::list<std::weak_ptr<Forget>> forgetters_;
};

Error no_such_namespace(std::string_view space);

}  // namespace braid::broker
