#pragma once
#include <memory>
#include <string>
#include <vector>

#include "access/hasher.h"
#include "access/planner.h"

namespace braid::access {

struct Actor {
  std::string handler;
  Identity identity;
};

// For a caller of Editor::change() that does not care what was removed.
Done<std::vector<Grant>> without_grants(Done<> done);

// Carries changes to the table and to the audit log. A change goes on even if whoever asked for it has gone.
class Editor {
 public:
  Editor(const Options& options, const Directory& directory, const Rights& rights, Surroundings& surroundings,
         Hasher& hasher, RoutingTable& table)
      : options_(options),
        directory_(directory),
        rights_(rights),
        surroundings_(surroundings),
        hasher_(hasher),
        table_(table) {}

  // Gives the grants that were removed.
  void change(Actor actor, AccessChange change, Done<std::vector<Grant>> done);
  void delete_user(Actor actor, std::string name, Done<> done);
  // As Realm::forget().
  void forget(const std::string& space, Done<> done);
  void issue_token(Actor actor, std::string user, Duration life, Done<IssuedToken> done);

 private:
  struct Job;
  using JobPtr = std::shared_ptr<Job>;

  Result<Plan> plan(const Job& job) const;
  void hash_passwords(const JobPtr& job, std::size_t from);
  void commit(const JobPtr& job);
  void fail(const Job& job, const Error& error) const;
  Result<Timestamp> token_expiry(const Identity& asker, const std::string& user, Duration life) const;

  const Options& options_;
  const Directory& directory_;
  const Rights& rights_;
  Surroundings& surroundings_;
  Loop& loop_ = surroundings_.loop();
  Hasher& hasher_;
  RoutingTable& table_;
  Lifetime lifetime_;
};

}  // namespace braid::access
