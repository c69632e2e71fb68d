#pragma once
#include <string_view>

#include "access/directory.h"
#include "access/realm.h"

namespace braid::access {

class Ruling;

// Who may do what, by one shard's copy of the grants.
class Rights final : public Authorizer {
 public:
  Rights(const Options& options, const Directory& directory, const Surroundings& surroundings)
      : options_(options), directory_(directory), surroundings_(surroundings) {}

  bool allows(const Identity& identity, Action action, const Resource& resource) const override;
  // Of reading alone, in the identity's namespace. For writing, the core asks writes_any_subject().
  bool restricts_subjects(const Identity& identity) const override;
  bool writes_any_subject(const Identity& identity, std::string_view space, std::string_view topic) const;

  bool recognises(const Identity& identity) const { return standing_of(identity.user) != Standing::stranger; }
  bool administers_broker(const Identity& identity) const { return allows(identity, Action::admin, kWholeBroker); }
  // All of `space`, which may be "TENANT/*" or "*".
  bool administers(const Identity& identity, std::string_view space) const;

 private:
  enum class Standing : std::uint8_t { stranger, user, unbounded };

  Standing standing_of(std::string_view user) const;
  Actions on_broker(const Identity& identity) const;
  // Whether grants have no say over the user in that namespace.
  bool is_above_grants(const Identity& identity, std::string_view space) const;
  bool knows_tenant(const Identity& identity, std::string_view tenant) const;

  bool granted(const Ruling& ruling, Actions action, const Resource& resource) const;
  bool granted_on_topic(const Ruling& ruling, Actions action, const Resource& topic) const;
  bool granted_on_subject(const Ruling& ruling, Actions action, const Resource& subject) const;
  bool granted_on_filter(const Ruling& ruling, Actions action, const Resource& filter) const;

  const Options& options_;
  const Directory& directory_;
  const Surroundings& surroundings_;
};

}  // namespace braid::access
