#pragma once
#include <map>
#include <string>
#include <vector>

#include "access/rights.h"
#include "access/stored_form.h"
#include "braid/audit.h"

namespace braid::access {

// A change as the table takes it. Its conditions fail if what it was judged by has changed.
struct Plan {
  RoutingUpdate update;
  std::vector<AuditEvent> events;  // Without who acted.
  std::vector<Grant> removed;
};

// By a UserChange's place in its list. A password that is not here yet is planned with a stand-in.
using HashedPasswords = std::map<std::size_t, std::vector<Verifier>>;

AuditEvent event_of(std::string action, const Grant& grant);

// Checks what a user asks for against their rights, the limits and the present state.
class Planner {
 public:
  Planner(const Options& options, const Directory& directory, const Rights& rights, const Identity& actor)
      : options_(options), directory_(directory), rights_(rights), actor_(actor) {}

  // Each may be called once.
  Result<Plan> change(const AccessChange& change, const HashedPasswords& hashed) &&;
  Result<Plan> delete_user(const std::string& name) &&;

 private:
  using Drafts = std::map<std::string, std::optional<Account>>;

  Status check_may_change(const UserChange& change) const;
  Status draft(const UserChange& change, const std::vector<Verifier>* hashed, Drafts& drafts) const;
  Status store(const Drafts& drafts);
  Status keep_a_superuser(const Drafts& drafts);
  bool may_change(const Grant& grant);
  Status change_grants(const GrantChange& change);
  Status check_room(const std::vector<const Grant*>& added) const;
  Error denial(std::string_view what) const;

  const Options& options_;
  const Directory& directory_;
  const Rights& rights_;
  const Identity& actor_;
  const bool administers_broker_ = rights_.administers_broker(actor_);
  std::map<std::string, bool> administered_;
  Plan plan_;
};

}  // namespace braid::access
