#include <algorithm>
#include <map>
#include <utility>

#include "braid/text.h"
#include "braid/users.h"
#include "kafka/security/requests.h"
#include "kafka/security/user_messages.h"

namespace braid::kafka {
namespace {

constexpr std::int32_t kMostIterations = 16'384;
// Each is a durable change of its own, so that one user's fault leaves the others' alone.
constexpr std::size_t kMaxUsersPerRequest = 1000;

Refusal refusal_for(const Error& error) {
  switch (error.code) {
    case Errc::denied:
      return {Code::cluster_authorization_failed, error.message};
    case Errc::not_found:
      return {Code::resource_not_found, error.message};
    case Errc::invalid_argument:
    case Errc::too_large:
      return {Code::unacceptable_credential, error.message};
    default:
      return to_refusal(error);
  }
}

DescribeScramResponse::Outcome describe(const User& user) {
  DescribeScramResponse::Outcome out{user.name};
  for (const auto& [hash, iterations] : user.scram) {
    out.credentials.push_back(
        {hash == ScramHash::sha256 ? ScramMechanism::sha256 : ScramMechanism::sha512, iterations});
  }
  if (user.scram.empty()) out.refusal = {Code::resource_not_found, "the user has no SCRAM credential"};
  return out;
}

// What one request asks for one user.
struct Plan {
  UserChange change;
  Refusal refusal;

  // Nothing once the plan is refused.
  std::optional<ScramHash> take(const std::string& user, ScramMechanism mechanism) {
    if (refusal) return std::nullopt;
    const ScramHash hash = mechanism == ScramMechanism::sha256 ? ScramHash::sha256 : ScramHash::sha512;
    if (user.empty()) {
      refusal = {Code::unacceptable_credential, "the user's name is empty"};
    } else if (mechanism != ScramMechanism::sha256 && mechanism != ScramMechanism::sha512) {
      refusal = {Code::unsupported_sasl_mechanism, "the mechanism is neither SCRAM-SHA-256 nor SCRAM-SHA-512"};
    } else if (std::ranges::count(change.remove_scram, hash) > 0 ||
               std::ranges::count(change.set_scram, hash, &SaltedPassword::hash) > 0) {
      refusal = {Code::duplicate_resource, "the request changes this credential twice"};
    }
    change.name = user;
    return refusal ? std::nullopt : std::optional(hash);
  }
};

std::map<std::string, Plan> plans_of(AlterScramRequest& request) {
  std::map<std::string, Plan> plans;
  for (const auto& [user, mechanism] : request.deletions) {
    Plan& plan = plans[user];
    if (const std::optional<ScramHash> hash = plan.take(user, mechanism)) plan.change.remove_scram.push_back(*hash);
  }
  for (auto& [user, mechanism, iterations, salt, salted_password] : request.upsertions) {
    Plan& plan = plans[user];
    const std::optional<ScramHash> hash = plan.take(user, mechanism);
    if (!hash) continue;
    plan.change.set_scram.push_back({*hash, iterations, std::move(salt.bytes), std::move(salted_password.bytes)});
    if (iterations >= kMinIterations && iterations <= kMostIterations) continue;
    plan.refusal = {Code::unacceptable_credential,
                    concat("use ", kMinIterations, " to ", kMostIterations, " iterations, not ", iterations)};
  }
  return plans;
}

// Holds the change against the user as it is now.
Refusal complete(const Session& session, UserChange& change) {
  const Result<User> user = session.client().users().find_user(change.name);
  if (!user && (!user.is(Errc::not_found) || !change.remove_scram.empty())) return refusal_for(user.error());
  for (const ScramHash hash : change.remove_scram) {
    change.expect = UserExpectation::present;
    if (std::ranges::count(user->scram, hash, &ScramInfo::hash) == 0) {
      return {Code::resource_not_found, "the user has no credential for this mechanism"};
    }
  }
  // A new user belongs where the connection's ACLs apply.
  if (!user && session.space() != session.shard().broker.default_namespace()) change.space = session.space();
  return {};
}

}  // namespace

void serve(Exchange& exchange, DescribeScramRequest& request) {
  const Users& users = exchange.session().client().users();
  DescribeScramResponse response;
  if (!request.users || request.users->empty()) {
    for (const User& user : users.list_users()) {
      if (!user.scram.empty()) response.outcomes.push_back(describe(user));
    }
    return exchange.respond(response);
  }
  std::map<std::string, std::size_t> mentions;
  for (auto& [name] : *request.users) ++mentions[std::move(name)];
  for (const auto& [name, count] : mentions) {
    if (count > 1) {
      response.outcomes.push_back({name, {Code::duplicate_resource, "the request names the user twice"}});
    } else if (const Result<User> user = users.find_user(name)) {
      response.outcomes.push_back(describe(*user));
    } else {
      response.outcomes.push_back({name, refusal_for(user.error())});
    }
  }
  exchange.respond(response);
}

void serve(Exchange& exchange, AlterScramRequest& request) {
  const Session& session = exchange.session();
  auto& answers = exchange.keep<Gathering<AlterScramResponse>>();
  std::map<std::string, Plan> plans = plans_of(request);
  answers.response().outcomes.reserve(plans.size());
  for (auto& [user, plan] : plans) {
    auto& out = answers.response().outcomes.emplace_back(AlterScramResponse::Outcome{user, std::move(plan.refusal)});
    if (plans.size() > kMaxUsersPerRequest) {
      out.refusal = {Code::policy_violation, concat("change at most ", kMaxUsersPerRequest, " users at a time")};
    }
    if (!out.refusal) out.refusal = complete(session, plan.change);
    if (out.refusal) continue;
    answers.expect();
    session.client().users().change_users({std::move(plan.change)}, [&answers, &out](const Status& changed) {
      if (!changed) out.refusal = refusal_for(changed.error());
      answers.arrived();
    });
  }
  answers.arrived();
}

}  // namespace braid::kafka
