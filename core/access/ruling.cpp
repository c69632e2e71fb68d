#include "access/ruling.h"

#include "access/sdk/vocabulary.h"

namespace braid::access {

Ruling::Ruling(const GrantIndex& index, const Identity& identity, std::string_view space) : identity_(identity) {
  const std::string_view tenant = space.substr(0, space.find('/') + 1);
  for (const UserRules* rules : {index.rules_of(identity.user), index.rules_of_everyone()}) {
    if (rules == nullptr) continue;
    for (const std::string_view scope : {space, tenant, std::string_view()}) {
      if (const auto found = rules->find(scope); found != rules->end()) scopes_[size_++] = &found->second;
    }
  }
  on_all_ = on_some({});
}

Say Ruling::on(std::string_view kind, std::string_view name) const {
  Say say;
  each_of(kind, [&](const KindRules& of_kind) {
    of_kind.each_candidate(name, [&](const Rule& rule) {
      Actions& said = rule.grant().denies ? say.denied : say.allowed;
      if ((rule.actions() & ~said) != 0 && rule.matches(identity_, name)) said |= rule.actions();
    });
  });
  return say;
}

Say Ruling::on_some(std::string_view kind) const {
  Say say;
  each_of(kind, [&say](const KindRules& of_kind) {
    say = say | Say{of_kind.allowed.present(), of_kind.denied.present()};
  });
  return say;
}

Actions Ruling::on_every(std::string_view kind) const {
  Say say = on_all_;
  each_of(kind, [&say](const KindRules& of_kind) {
    say.denied |= of_kind.denied.present();
    of_kind.each_candidate({}, [&say](const Rule& rule) {
      if (rule.matches_all() && !rule.grant().denies) say.allowed |= rule.actions();
    });
  });
  return say.left();
}

Actions Ruling::on_anything() const {
  Say say = on_all_;
  say.allowed |= on_some(kTopic).allowed | on_some(kSubject).allowed;
  for (const ScopeRules* scope : std::span(scopes_).first(size_)) {
    if (allows_something(*scope)) say.allowed |= kDescribe;
  }
  return say.left();
}

bool allows_something(const ScopeRules& scope) {
  return std::ranges::any_of(scope.kinds, [](const auto& kind) {
    return kind.second.allowed.present() != 0 && !kind.first.starts_with(kRoutingKeysOf);
  });
}

}  // namespace braid::access
