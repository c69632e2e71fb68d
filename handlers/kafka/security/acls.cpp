#include "kafka/security/acls.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "braid/text.h"
#include "kafka/names.h"

namespace braid::kafka {
namespace {

constexpr std::string_view kUserPrefix = "User:";
constexpr std::string_view kFullPrefix = "persistent://";
constexpr std::string_view kClusterName = "kafka-cluster";
constexpr std::string_view kWildcard = "*";
// Ends the origin of an ACL that gave its topic's namespace.
constexpr std::string_view kByFullName = " by full name";

constexpr Actions kDescribe = actions_of({Action::describe});
constexpr Actions kProduce = actions_of({Action::produce});
constexpr Actions kConsume = actions_of({Action::consume});
constexpr Actions kCreate = actions_of({Action::create});
constexpr Actions kAdmin = actions_of({Action::admin});
constexpr Actions kEverything = kDescribe | kProduce | kConsume | kCreate | kAdmin;

enum class Use : std::uint8_t {
  any,
  to_allow,  // A denial would take more than this operation.
  to_show,   // The action covers other operations too.
};

struct Meaning {
  AclResource resource;
  AclOperation operation;
  std::string_view origin;  // Stored on disk: never change.
  std::string_view kind;
  Actions actions;
  Use use = Use::any;
};

using enum AclResource;
using Op = AclOperation;

constexpr auto kMeanings = std::to_array<Meaning>({
    {topic, Op::all, "kafka Topic All", "topic", kEverything},
    {topic, Op::read, "kafka Topic Read", "topic", kConsume},
    {topic, Op::write, "kafka Topic Write", "topic", kProduce},
    {topic, Op::create, "kafka Topic Create", "topic", kCreate},
    {topic, Op::describe, "kafka Topic Describe", "topic", kDescribe},
    {topic, Op::describe_configs, "kafka Topic DescribeConfigs", "topic", kDescribe, Use::to_allow},
    {topic, Op::remove, "", "topic", kAdmin, Use::to_show},
    {topic, Op::alter, "", "topic", kAdmin, Use::to_show},
    {topic, Op::alter_configs, "", "topic", kAdmin, Use::to_show},
    {group, Op::all, "kafka Group All", "group", kDescribe | kConsume | kAdmin},
    {group, Op::read, "kafka Group Read", "group", kConsume},
    {group, Op::describe, "kafka Group Describe", "group", kDescribe},
    {group, Op::describe_configs, "kafka Group DescribeConfigs", "group", kDescribe, Use::to_allow},
    {group, Op::remove, "", "group", kAdmin, Use::to_show},
    {group, Op::alter_configs, "", "group", kAdmin, Use::to_show},
    {transactional_id, Op::all, "kafka TransactionalId All", "transactor", kDescribe | kProduce},
    {transactional_id, Op::write, "kafka TransactionalId Write", "transactor", kProduce},
    {transactional_id, Op::describe, "kafka TransactionalId Describe", "transactor", kDescribe},
    // Whoever may alter a cluster may give themselves any ACL.
    {cluster, Op::all, "kafka Cluster All", "", kAdmin, Use::to_allow},
    {cluster, Op::alter, "kafka Cluster Alter", "", kAdmin, Use::to_allow},
    {cluster, Op::describe, "kafka Cluster Describe", "cluster", kDescribe},
    {cluster, Op::describe_configs, "kafka Cluster DescribeConfigs", "cluster", kDescribe, Use::to_allow},
    {cluster, Op::idempotent_write, "kafka Cluster IdempotentWrite", "cluster", kProduce, Use::to_allow},
});

Error invalid(std::string message) { return {Errc::invalid_argument, std::move(message)}; }

Result<Meaning> meaning_of(const Acl& acl) {
  if (acl.permission != AclPermission::allow && acl.permission != AclPermission::deny) {
    return invalid("an ACL must allow or deny");
  }
  const auto* found = std::ranges::find_if(
      kMeanings, [&](const Meaning& each) { return each.resource == acl.resource && each.operation == acl.operation; });
  if (found == kMeanings.end()) {
    if (acl.resource == cluster && acl.operation == Op::create)
      return invalid("give Create on the topic \"*\" instead");
    return invalid("this broker has no right that stands for this operation on this type of resource");
  }
  if (found->use == Use::to_show) {
    return invalid(
        "Delete, Alter and AlterConfigs are one right on this broker, admin: use the operation All, or braid "
        "permissions");
  }
  if (found->use == Use::to_allow && acl.permission == AclPermission::deny) {
    return invalid("this broker cannot deny this operation without denying others");
  }
  return *found;
}

Status name_user(const Acl& acl, Grant& grant) {
  if (acl.host != kWildcard)
    return invalid("permissions on this broker hold for every host, so the host must be \"*\"");
  if (!acl.principal.starts_with(kUserPrefix) || acl.principal == kUserPrefix) {
    return invalid(concat("the principal ", quote(acl.principal), " is not User:NAME"));
  }
  grant.user = acl.principal.substr(kUserPrefix.size());
  if (grant.user == "ANONYMOUS") return invalid("a client without credentials is User:anonymous on this broker");
  return {};
}

Status name_topics(const Acl& acl, Grant& grant) {
  const bool full = acl.name.starts_with(kFullPrefix);
  // A prefix may end at the namespace, or be no whole name, as "." is not.
  const bool prefixed = acl.pattern == AclPattern::prefixed;
  if (prefixed && !full) {
    if (is_portable_name(acl.name + 'x') && !acl.name.starts_with("__braid.")) return {};
    return invalid(
        concat(quote(acl.name), " is not the start of a topic's name; for an escaped one, use its full name"));
  }
  Result<TopicName> name = from_kafka_name(prefixed ? acl.name + 'x' : acl.name, grant.space);
  if (!name) return name.error();
  grant.space = std::move(name->space);
  grant.pattern = std::move(name->local);
  if (prefixed) grant.pattern.pop_back();
  if (full) grant.origin += kByFullName;
  return {};
}

Status name_resources(const Acl& acl, Grant& grant) {
  if (acl.pattern != AclPattern::literal && acl.pattern != AclPattern::prefixed) {
    return invalid("an ACL's pattern must be literal or prefixed");
  }
  if (acl.resource == cluster) {
    if (acl.pattern == AclPattern::literal && acl.name == kClusterName) return {};
    return invalid(concat("the cluster's one name is ", kClusterName));
  }
  if (acl.name.empty()) return invalid("the resource's name is empty");
  const bool everything = acl.pattern == AclPattern::literal && acl.name == kWildcard;
  grant.match = acl.pattern == AclPattern::literal ? Match::exact : Match::prefix;
  grant.pattern = acl.name;
  if (acl.resource == topic && !everything) {
    if (Status named = name_topics(acl, grant); !named) return named;
  }
  if (everything || grant.pattern.empty()) {
    grant.match = Match::glob;
    grant.pattern = kWildcard;
  }
  return {};
}

struct Names {
  AclPattern pattern = AclPattern::literal;
  std::string text;   // Empty, as a prefix, for all.
  bool exact = true;  // False if Kafka has no such pattern, and the text only tells of it.
};

Names names_of(const Grant& grant) {
  const std::string& text = grant.pattern;
  const bool any_regex = grant.match == Match::regex && (text == ".*" || text == "^.*$");
  if (grant.kind.empty() || any_regex) return {AclPattern::prefixed};
  if (grant.match == Match::exact) return {AclPattern::literal, text, text != kWildcard || grant.kind == "topic"};
  if (grant.match == Match::prefix) return {AclPattern::prefixed, text};
  if (grant.match == Match::glob && text.find('%') == std::string::npos) {
    const std::size_t star = text.find('*');
    if (star == std::string::npos) return {AclPattern::literal, text};
    if (star + 1 == text.size()) return {AclPattern::prefixed, text.substr(0, star)};
  }
  return {AclPattern::literal, concat(grant.match == Match::regex ? "regex:" : "glob:", text), false};
}

Acl to_acl(const Grant& grant, const Meaning& meaning, bool by_full_name) {
  Acl acl{.resource = meaning.resource,
          .name = std::string(kClusterName),
          .principal = concat(kUserPrefix, grant.user),
          .host = std::string(kWildcard),
          .operation = meaning.operation,
          .permission = grant.denies ? AclPermission::deny : AclPermission::allow};
  if (meaning.resource == cluster) return acl;
  const Names names = names_of(grant);
  acl.pattern = names.pattern;
  if (by_full_name) {
    acl.name = concat(kFullPrefix, grant.space, '/', names.text);
  } else if (names.text.empty()) {
    acl.pattern = AclPattern::literal;
    acl.name = kWildcard;
  } else if (meaning.resource == topic && names.pattern == AclPattern::literal && names.exact) {
    acl.name = to_kafka_name({grant.space, names.text}, grant.space);
  } else {
    acl.name = names.text;
  }
  return acl;
}

bool covers(std::string_view spaces, std::string_view space) {
  return spaces == space || (spaces.ends_with('*') && space.starts_with(spaces.substr(0, spaces.size() - 1)));
}

// Nothing if the grant was made elsewhere, or has been changed since.
std::optional<Acl> original_of(const Grant& grant, std::string_view space) {
  std::string_view origin = grant.origin;
  const bool by_full_name = origin.ends_with(kByFullName);
  if (by_full_name) origin.remove_suffix(kByFullName.size());
  const auto* meaning = std::ranges::find(kMeanings, origin, &Meaning::origin);
  if (origin.empty() || meaning == kMeanings.end()) return std::nullopt;
  const Result<Grant> again = to_grant(to_acl(grant, *meaning, by_full_name), grant.space);
  if (!again || *again != grant || (grant.space != space && meaning->resource != topic)) return std::nullopt;
  return to_acl(grant, *meaning, by_full_name || grant.space != space);
}

bool shows(const Meaning& meaning, const Grant& grant) {
  const bool same_kind = grant.kind == meaning.kind || (grant.kind.empty() && meaning.resource != cluster);
  if (!same_kind || meaning.operation == Op::describe_configs) return false;
  if (meaning.resource == cluster && meaning.operation == Op::all) return false;
  return (grant.actions & meaning.actions) == meaning.actions;
}

}  // namespace

Result<Grant> to_grant(const Acl& acl, std::string_view space) {
  const Result<Meaning> meaning = meaning_of(acl);
  if (!meaning) return meaning.error();
  Grant grant{.space = std::string(space),
              .kind = std::string(meaning->kind),
              .actions = meaning->actions,
              .denies = acl.permission == AclPermission::deny,
              .origin = std::string(meaning->origin)};
  if (const Status named = name_user(acl, grant); !named) return named.error();
  if (const Status named = name_resources(acl, grant); !named) return named.error();
  return grant;
}

std::vector<Acl> to_acls(const Grant& grant, std::string_view space) {
  if (std::optional<Acl> original = original_of(grant, space)) return {std::move(*original)};
  // Only topics can be reached in another namespace.
  const bool here = covers(grant.space, space);
  std::vector<Acl> acls;
  AclResource given_whole = unknown;
  for (const Meaning& meaning : kMeanings) {
    if ((!here && meaning.resource != topic) || meaning.resource == given_whole || !shows(meaning, grant)) continue;
    acls.push_back(to_acl(grant, meaning, !here));
    if (meaning.operation == Op::all) given_whole = meaning.resource;
  }
  return acls;
}

bool matches(const AclFilter& filter, const Acl& acl) {
  if ((filter.resource != any && filter.resource != acl.resource) ||
      (filter.operation != Op::any && filter.operation != acl.operation) ||
      (filter.permission != AclPermission::any && filter.permission != acl.permission) ||
      (filter.principal && *filter.principal != acl.principal) || (filter.host && *filter.host != acl.host)) {
    return false;
  }
  if (filter.pattern != AclPattern::match) {
    return (filter.pattern == AclPattern::any || filter.pattern == acl.pattern) &&
           (!filter.name || *filter.name == acl.name);
  }
  if (!filter.name) return true;
  if (acl.pattern == AclPattern::prefixed) return filter.name->starts_with(acl.name);
  return *filter.name == acl.name || acl.name == kWildcard;
}

}  // namespace braid::kafka
