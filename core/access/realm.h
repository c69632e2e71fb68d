#pragma once
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braid/access.h"
#include "braid/loop.h"
#include "braid/routing_table.h"

namespace braid {
class Authenticator;
class Metrics;
class Settings;
class Users;
}  // namespace braid

namespace braid::access {

// The settings, and what the Realms of one node share.
struct Options;

// From the root of the configuration.
std::shared_ptr<const Options> read_options(Settings& settings);

// What a Realm needs of its shard. It outlives the Realm.
class Surroundings {
 public:
  virtual ~Surroundings() = default;

  virtual Loop& loop() = 0;
  virtual std::size_t shard() const = 0;
  virtual Metrics& metrics() = 0;
  // As Broker::open_routing_table(). Only inside Realm::open_tables().
  virtual RoutingTable& open_table(std::string name, Callback<void(std::span<const RoutingChange>)> on_changes) = 0;
  // Whether the tenant's admin roles name the user.
  virtual bool administers_tenant(std::string_view user, std::string_view tenant) const = 0;
  // Takes the user out of every tenant's admin roles. It may complete at once.
  virtual void drop_admin_roles(const std::string& user, Done<> done) = 0;
  // Whether a subject that `filter` matches can be stored in that topic.
  virtual bool may_hold(std::string_view space, std::string_view topic, std::string_view filter) const = 0;
  // Has the consumers and connections of this shard checked again, in a later turn.
  virtual void on_rights_changed() = 0;
  // Ends the user's connections on this shard, in a later turn.
  virtual void on_user_deleted(std::string_view user) = 0;
};

// One shard's copy of the users and their permissions.
class Realm {
 public:
  static std::unique_ptr<Realm> create(Surroundings& surroundings, std::shared_ptr<const Options> options);
  virtual ~Realm() = default;

  // Before any other call. Throws if what is stored cannot be read.
  virtual void open_tables() = 0;

  virtual const Authorizer& authorizer() const = 0;
  // True promises that each subject may be written to that topic, which spares decoding a batch to ask.
  virtual bool writes_any_subject(const Identity& identity, std::string_view space, std::string_view topic) const = 0;
  // These two are for one handler, with its default namespace.
  virtual void authenticate(Credentials credentials, const std::string& handler, const std::string& default_space,
                            Done<Identity> done) = 0;
  virtual std::unique_ptr<Authenticator> authenticator(std::string handler, std::string default_space) = 0;
  virtual bool secured() const = 0;
  // False once a connection that logged in as this user must end.
  virtual bool recognises(const Identity& identity) const = 0;

  // Destroying it silences its calls.
  virtual std::unique_ptr<Users> users(std::string handler, Identity identity) = 0;
  // Removes the grants of a deleted namespace, or with "TENANT/*" of a deleted tenant.
  virtual void forget(const std::string& space, Done<> done) = 0;
};

}  // namespace braid::access
