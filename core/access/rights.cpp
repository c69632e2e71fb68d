#include "access/rights.h"

#include "access/ruling.h"
#include "access/sdk/vocabulary.h"
#include "braid/subject.h"

namespace braid::access {
namespace {

// They hold for subjects too, since that exchange is where routing keys and subjects meet.
constexpr std::string_view kBridgeKeys = "routing-key:amq.topic";

std::string_view first_level(std::string_view subject) { return subject.substr(0, subject.find('/')); }

std::string routing_key_of(std::string_view subject) {
  std::string key(subject);
  for (char& byte : key) {
    if (byte == '/' || byte == '.') byte = byte == '/' ? '.' : '/';
  }
  return key;
}

Say on_topic(const Ruling& ruling, std::string_view topic) { return ruling.on_all() | ruling.on(kTopic, topic); }

bool administers_namespace(const Ruling& ruling) {
  return (ruling.on_all() | ruling.on_some(kNamespace)).permits(kAdmin);
}

bool granted_on_schema(const Ruling& ruling, Actions action, std::string_view subject) {
  if (subject.empty() && action == kDescribe) return ruling.on_anything() != 0;
  std::string_view topic = subject;
  for (const std::string_view suffix : {"-value", "-key"}) {
    if (subject.ends_with(suffix)) topic = subject.substr(0, subject.size() - suffix.size());
  }
  return ((subject.empty() ? ruling.on_all() : on_topic(ruling, topic)) | ruling.on(kSchema, subject)).permits(action);
}

// Calling a queue's Home asks to consume, whatever for. Reading is asked of the topic.
bool granted_on_queue(const Ruling& ruling, Actions action, std::string_view queue) {
  return on_topic(ruling, queue).permits(action == kConsume ? kAllActions & ~kDescribe : action);
}

bool is_group(std::string_view kind) { return kind == "group" || kind == "share-group" || kind == "share"; }

// Whether consuming it means no more than calling its Home.
bool is_plain_home(std::string_view kind) {
  return !is_group(kind) && kind != kExchange && kind != kCluster && !kind.starts_with(kRoutingKeysOf);
}

// The rights on messages of which any one opens a means to an end.
Actions fitting(std::string_view kind, Actions action) {
  if (action == kProduce && kind == "transactor") return kProduce | kConsume;
  if (action != kConsume) return action;
  if (is_group(kind)) return kConsume | kAdmin;
  if (kind == "session" || kind == "subscriber") return kProduce | kConsume | kAdmin;
  return is_plain_home(kind) ? kAllActions : action;
}

bool granted_on_means(const Ruling& ruling, Actions action, std::string_view kind, std::string_view name) {
  const Say own = ruling.on(kind, kind == kExchange && name.empty() ? kDefaultExchange : name);
  if ((own.denied & action) != 0) return false;
  const Actions fits = fitting(kind, action);
  const Say all = kind.starts_with(kRoutingKeysOf) ? Say{.denied = ruling.on_all().denied} : ruling.on_all();
  if ((own | all).permits(fits)) return true;
  if (ruling.on_some(kind).allowed != 0) return false;
  // Whoever binds to an exchange gets what others send there. With these two, the queue or the subject is asked about.
  if (kind == kExchange && ((!name.empty() && name != kBridgeTopic) || action == kAdmin)) {
    return on_topic(ruling, name).permits(action);
  }
  // The administrator of one topic does not get what governs the whole namespace, such as its policies.
  const bool changes = action == kAdmin || action == kCreate;
  if (changes && !is_group(kind) && kind != "transactor") return administers_namespace(ruling);
  return (ruling.on_anything() & fits) != 0;
}

bool granted_on_personal(const Ruling& ruling, std::string_view topic) {
  return topic.starts_with(kPersonalPrefix) && topic.substr(kPersonalPrefix.size()) == ruling.identity().user &&
         (ruling.on_anything() & kProduce) != 0;
}

// Anonymous clients have nothing to do with each other.
bool granted_on_connection(const Ruling& ruling, std::string_view owner) {
  return (owner == ruling.identity().user && owner != kAnonymousUser) || administers_namespace(ruling);
}

bool has_denials(const ScopeRules& scope) {
  return std::ranges::any_of(scope.kinds, [](const auto& kind) { return kind.second.denied.present() != 0; });
}

// Whether the user or everyone has a scope that starts with `prefix` and passes the test.
template <typename Test>
bool any_scope(const GrantIndex& index, std::string_view user, std::string_view prefix, Test test) {
  for (const UserRules* rules : {index.rules_of(user), index.rules_of_everyone()}) {
    if (rules == nullptr) continue;
    for (auto at = rules->lower_bound(prefix); at != rules->end() && at->first.starts_with(prefix); ++at) {
      if (test(at->second)) return true;
    }
  }
  return false;
}

bool narrows_subjects(const Ruling& ruling, Actions action) {
  const Say keys = ruling.on_some(kBridgeKeys);
  return (ruling.on_some(kSubject).denied & action) != 0 || (keys.allowed | keys.denied) != 0;
}

}  // namespace

Rights::Standing Rights::standing_of(std::string_view user) const {
  if (!directory_.secured() || user == kInternalUser) return Standing::unbounded;
  if (user == kAnonymousUser) return options_.allow_anonymous ? Standing::user : Standing::stranger;
  if (const UserEntry* entry = directory_.find(user)) return entry->superuser ? Standing::unbounded : Standing::user;
  return options_.allow_unlisted && !user.empty() ? Standing::user : Standing::stranger;
}

Actions Rights::on_broker(const Identity& identity) const {
  return Ruling(directory_.grants(), identity, "*").on_some(kBroker).left();
}

bool Rights::is_above_grants(const Identity& identity, std::string_view space) const {
  if ((on_broker(identity) & kAdmin) != 0) return true;
  return space.find('/') != std::string_view::npos && surroundings_.administers_tenant(identity.user, tenant_of(space));
}

bool Rights::knows_tenant(const Identity& identity, std::string_view tenant) const {
  return surroundings_.administers_tenant(identity.user, tenant) ||
         Ruling(directory_.grants(), identity, "*").on_anything() != 0 ||
         any_scope(directory_.grants(), identity.user, concat(tenant, '/'), allows_something);
}

bool Rights::allows(const Identity& identity, Action action, const Resource& resource) const {
  if (const Standing standing = standing_of(identity.user); standing != Standing::user) {
    return standing == Standing::unbounded;
  }
  const bool describes = action == Action::describe;
  const bool in_namespace = !resource.space.empty() && resource.kind != kBroker && resource.kind != kTenant;
  if (in_namespace) {
    if (granted(Ruling(directory_.grants(), identity, resource.space), actions_of({action}), resource)) return true;
  } else if (describes) {
    if (resource.kind == kCluster || (resource.kind == kTenant && knows_tenant(identity, resource.name))) return true;
  }
  return is_above_grants(identity, in_namespace ? resource.space : "") || (describes && on_broker(identity) != 0);
}

bool Rights::granted(const Ruling& ruling, Actions action, const Resource& resource) const {
  const std::string_view kind = resource.kind;
  if (kind == kSubject) return granted_on_subject(ruling, action, resource);
  if (kind == kTopic) return granted_on_topic(ruling, action, resource);
  if (kind == kFilter || kind == kWholeFilter) return granted_on_filter(ruling, action, resource);
  if (kind == kQueue) return granted_on_queue(ruling, action, resource.name);
  if (kind == kSchema) return granted_on_schema(ruling, action, resource.name);
  if (kind == kPersonal) return granted_on_personal(ruling, resource.name);
  if (kind == kConnection) return granted_on_connection(ruling, resource.name);
  if (kind != kNamespace) return granted_on_means(ruling, action, kind, resource.name);
  const Say say = ruling.on_all() | ruling.on_some(kNamespace);
  return (say | Say{static_cast<Actions>(ruling.on_anything() & kDescribe)}).permits(action);
}

// Subject grants reach the topic only as far as their own records need. Each of those is asked about too.
bool Rights::granted_on_topic(const Ruling& ruling, Actions action, const Resource& topic) const {
  const Say say = on_topic(ruling, topic.name);
  if (((say.allowed | say.denied) & action) != 0) return say.permits(action);
  if (action == kConsume || action == kAdmin) return false;
  const Actions needed = action == kDescribe && topic.name == kBridgeTopic ? kProduce | kConsume : kProduce;
  if ((ruling.on_some(kSubject).allowed & needed & ~say.denied) == 0) return false;
  return ruling.any_rule(kSubject, [&](const Rule& rule) {
    if (rule.grant().denies || (rule.actions() & needed) == 0) return false;
    const std::optional<std::string> filter = rule.filter_for(ruling.identity());
    return filter && surroundings_.may_hold(topic.space, topic.name, *filter);
  });
}

bool Rights::granted_on_subject(const Ruling& ruling, Actions action, const Resource& subject) const {
  std::string_view topic = subject.topic;
  if (topic.empty() && surroundings_.may_hold(subject.space, first_level(subject.name), subject.name)) {
    topic = first_level(subject.name);
  }
  const Say say = (topic.empty() ? ruling.on_all() : on_topic(ruling, topic)) | ruling.on(kSubject, subject.name);
  if (!say.permits(action)) return false;
  // A record with no subject of its own goes by its topic's name, which is no routing key.
  const Say keys = ruling.on_some(kBridgeKeys);
  if ((keys.allowed | keys.denied) == 0 || subject.name == topic) return true;
  return granted_on_means(ruling, action, kBridgeKeys, routing_key_of(subject.name));
}

// It is enough that the filter can match something readable, since each record is asked about.
bool Rights::granted_on_filter(const Ruling& ruling, Actions action, const Resource& filter) const {
  const auto subject_rule = [&](bool denies, auto relation) {
    return ruling.any_rule(kSubject, [&](const Rule& rule) {
      if (rule.grant().denies != denies || (rule.actions() & action) == 0) return false;
      const std::optional<std::string> granted = rule.filter_for(ruling.identity());
      return granted && relation(*granted, filter.name);
    });
  };
  const auto may_hold = [&](std::string_view topic) {
    return surroundings_.may_hold(filter.space, topic, filter.name);
  };
  const std::string_view level = first_level(filter.name);
  const bool any_level = level == "+" || level == "#";
  const Say say = !any_level && may_hold(level) ? on_topic(ruling, level) : ruling.on_all();
  if ((say.denied & action) != 0 || subject_rule(true, filter_covers)) return false;
  const bool whole = filter.kind == kWholeFilter;
  if (whole && (subject_rule(true, filters_overlap) || (any_level && (ruling.on_some(kTopic).denied & action) != 0)))
    return false;
  if (say.permits(action) || subject_rule(false, whole ? filter_covers : filters_overlap)) return true;
  if (whole) {
    // Or a mapping rule sends the filter's subjects to a topic of the user's.
    return (ruling.on_every(kTopic) & action) != 0 || (!any_level && ruling.any_rule(kTopic, [&](const Rule& rule) {
             const Grant& grant = rule.grant();
             return grant.match == Match::exact && grant.pattern != kBridgeTopic && grant.pattern != kOverflowTopic &&
                    may_hold(grant.pattern) && on_topic(ruling, grant.pattern).permits(action);
           }));
  }

  for (const std::string_view topic : {kBridgeTopic, kOverflowTopic}) {
    if (on_topic(ruling, topic).permits(action) && may_hold(topic)) return true;
  }
  return ruling.any_rule(kTopic, [&](const Rule& rule) {
    if (rule.grant().denies || (rule.actions() & action) == 0) return false;
    return rule.grant().match == Match::exact ? may_hold(rule.grant().pattern) : any_level;
  });
}

// A session can pass to another user, so only one who may read everything is spared the questions.
bool Rights::restricts_subjects(const Identity& identity) const {
  if (const Standing standing = standing_of(identity.user); standing != Standing::user) {
    return standing == Standing::stranger;
  }
  const Ruling ruling(directory_.grants(), identity, identity.space);
  const bool reads_all = (ruling.on_every(kTopic) & kConsume) != 0 && !narrows_subjects(ruling, kConsume);
  return !reads_all && !is_above_grants(identity, identity.space);
}

bool Rights::writes_any_subject(const Identity& identity, std::string_view space, std::string_view topic) const {
  if (const Standing standing = standing_of(identity.user); standing != Standing::user) {
    return standing == Standing::unbounded;
  }
  const Ruling ruling(directory_.grants(), identity, space);
  return (on_topic(ruling, topic).permits(kProduce) && !narrows_subjects(ruling, kProduce)) ||
         is_above_grants(identity, space);
}

bool Rights::administers(const Identity& identity, std::string_view space) const {
  if (!allows(identity, Action::admin, {kNamespace, space})) return false;
  if (!space.ends_with('*') || standing_of(identity.user) == Standing::unbounded) return true;
  // A grant for many namespaces would reach into one that the user is kept out of.
  return is_above_grants(identity, space) ||
         !any_scope(directory_.grants(), identity.user, scope_of(space), has_denials);
}

}  // namespace braid::access
