#include <memory>
#include <set>
#include <tuple>
#include <utility>

#include "braid/authenticator.h"
#include "braid/text.h"
#include "kafka/admin/permissions.h"
#include "kafka/security/acls.h"
#include "kafka/security/requests.h"

namespace braid::kafka {
namespace {

constexpr std::size_t kMaxCreations = 10'000;
// Each is held against every ACL, and lists those that it matches.
constexpr std::size_t kMaxFilters = 1000;
constexpr std::size_t kMaxMatches = 500'000;

Refusal refusal_for(const Error& error) {
  if (error.code == Errc::denied) return {Code::cluster_authorization_failed, error.message};
  const bool at_fault = error.code == Errc::invalid_argument || error.code == Errc::too_large;
  return at_fault ? Refusal{Code::invalid_request, error.message} : to_refusal(error);
}

Refusal check_secured(const Session& session) {
  if (session.shard().broker.authenticator().secured()) return {};
  return {Code::security_disabled, "the broker has no users, so it enforces no permissions"};
}

Refusal check_filter(const AclFilter& filter) {
  const bool known = filter.resource > AclResource::unknown && filter.operation > AclOperation::unknown &&
                     filter.pattern > AclPattern::unknown && filter.pattern <= AclPattern::prefixed &&
                     filter.permission > AclPermission::unknown && filter.permission <= AclPermission::allow;
  return known ? Refusal{} : Refusal{Code::invalid_request, "the filter has an unknown type, pattern or operation"};
}

Refusal check_right_to(const Session& session, const Grant& grant) {
  const Status allowed = session.client().authorize(Action::admin, {"namespace", grant.space});
  return allowed ? Refusal{} : refusal_for(allowed.error());
}

struct GrantOrder {
  static auto fields(const Grant& g) {
    return std::tie(g.user, g.space, g.kind, g.match, g.pattern, g.actions, g.denies, g.origin);
  }
  bool operator()(const Grant& a, const Grant& b) const { return fields(a) < fields(b); }
};

class Deletion {
 public:
  Deletion(Exchange& exchange, std::vector<AclFilter> filters)
      : exchange_(exchange), session_(exchange.session()), filters_(std::move(filters)) {}

  void start() {
    Refusal refusal = check_secured(session_);
    if (!refusal) refusal = authorize_on_cluster(session_, Action::admin);
    if (!refusal && filters_.size() > kMaxFilters) {
      refusal = {Code::invalid_request, concat("give at most ", kMaxFilters, " filters at a time")};
    }
    if (refusal) return refuse_all(refusal);
    for (const AclFilter& filter : filters_) response_.outcomes.push_back({check_filter(filter)});
    for (const Grant& grant : session_.client().users().list_grants()) {
      consider(grant);
      if (matches_ > kMaxMatches) {
        return refuse_all({Code::invalid_request, concat("the filters have over ", kMaxMatches, " matches together")});
      }
    }
    if (doomed_->empty()) return exchange_.respond(response_);
    session_.client().users().change_grants(
        {.remove = [doomed = doomed_](const Grant& grant) { return doomed->contains(grant); }},
        [this](const Result<std::vector<Grant>>& removed) {
          removed ? exchange_.respond(response_) : refuse_all(refusal_for(removed.error()));
        });
  }

 private:
  // A grant goes whole or not at all, and only if the filters match all that it shows as.
  void consider(const Grant& grant) {
    const std::vector<Acl> acls = to_acls(grant, session_.space());
    std::vector<std::pair<std::size_t, const Acl*>> hits;
    bool whole = true;
    for (const Acl& acl : acls) {
      const std::size_t before = hits.size();
      for (std::size_t i = 0; i < filters_.size(); ++i) {
        if (!response_.outcomes[i].refusal && matches(filters_[i], acl)) hits.emplace_back(i, &acl);
      }
      whole = whole && hits.size() > before;
    }
    if (hits.empty()) return;
    const Refusal refusal =
        whole && !grant.space.ends_with('*')
            ? check_right_to(session_, grant)
            : Refusal{Code::invalid_request, "this is part of a wider grant: revoke it with braid permissions"};
    if (!refusal) doomed_->insert(grant);
    for (const auto& [filter, acl] : hits) response_.outcomes[filter].matched.push_back({refusal, *acl});
    matches_ += hits.size();
  }

  void refuse_all(const Refusal& refusal) {
    response_.outcomes.assign(filters_.size(), {refusal});
    exchange_.respond(response_);
  }

  Exchange& exchange_;
  const Session& session_;
  std::vector<AclFilter> filters_;
  DeleteAclsResponse response_;
  std::shared_ptr<std::set<Grant, GrantOrder>> doomed_ = std::make_shared<std::set<Grant, GrantOrder>>();
  std::size_t matches_ = 0;
};

}  // namespace

void serve(Exchange& exchange, DescribeAclsRequest& request) {
  const Session& session = exchange.session();
  DescribeAclsResponse response{.refusal = check_secured(session)};
  if (!response.refusal) response.refusal = authorize_on_cluster(session, Action::describe);
  if (!response.refusal) response.refusal = check_filter(request);
  if (response.refusal) return exchange.respond(response);

  std::set<Acl> found;
  for (const Grant& grant : session.client().users().list_grants()) {
    for (Acl& acl : to_acls(grant, session.space())) {
      if (matches(request, acl)) found.insert(std::move(acl));
    }
  }
  auto& resources = response.resources;
  for (const Acl& acl : found) {
    const bool same = !resources.empty() && resources.back().resource == acl.resource &&
                      resources.back().name == acl.name && resources.back().pattern == acl.pattern;
    if (!same) resources.push_back({acl.resource, acl.name, acl.pattern});
    resources.back().entries.push_back({acl.principal, acl.host, acl.operation, acl.permission});
  }
  exchange.respond(response);
}

void serve(Exchange& exchange, CreateAclsRequest& request) {
  const Session& session = exchange.session();
  Refusal of_all = check_secured(session);
  if (!of_all && request.acls.size() > kMaxCreations) {
    of_all = {Code::invalid_request, concat("create at most ", kMaxCreations, " ACLs at a time")};
  }
  CreateAclsResponse response;
  GrantChange change;
  for (const Acl& acl : request.acls) {
    Refusal& refusal = response.outcomes.emplace_back(CreateAclsResponse::Outcome{of_all}).refusal;
    if (refusal) continue;
    Result<Grant> grant = to_grant(acl, session.space());
    refusal = grant ? check_right_to(session, *grant) : refusal_for(grant.error());
    if (!refusal) change.add.push_back(std::move(*grant));
  }
  if (change.add.empty()) return exchange.respond(response);
  session.client().users().change_grants(
      std::move(change), [&exchange, response = std::move(response)](const Result<std::vector<Grant>>& added) mutable {
        for (auto& [refusal] : response.outcomes) {
          if (!refusal && !added) refusal = refusal_for(added.error());
        }
        exchange.respond(response);
      });
}

void serve(Exchange& exchange, DeleteAclsRequest& request) {
  exchange.keep<Deletion>(std::move(request.filters)).start();
}

}  // namespace braid::kafka
