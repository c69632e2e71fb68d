#include "access/realm.h"

#include "access/editor.h"
#include "access/logins.h"
#include "access/users_handle.h"
#include "braid/logging.h"

namespace braid::access {
namespace {

class HandlerAuthenticator final : public Authenticator {
 public:
  HandlerAuthenticator(const Directory& directory, Logins& logins, std::string handler, std::string default_space)
      : directory_(directory),
        logins_(logins),
        handler_(std::move(handler)),
        default_space_(std::move(default_space)) {}

  bool secured() const override { return directory_.secured(); }

  std::unique_ptr<ScramExchange> start_scram(ScramHash hash, std::string host) override {
    return logins_.start_scram(hash, {handler_, default_space_, std::move(host)});
  }

 private:
  const Directory& directory_;
  Logins& logins_;
  const std::string handler_;
  const std::string default_space_;
};

class ShardRealm final : public Realm {
 public:
  ShardRealm(Surroundings& surroundings, std::shared_ptr<const Options> options)
      : surroundings_(surroundings), options_(std::move(options)) {}

  void open_tables() override {
    RoutingTable& table =
        surroundings_.open_table(std::string(kTableName), [this](std::span<const RoutingChange> changes) {
          // Nobody is connected while the stored rows are read.
          if (directory_.apply(changes) && logins_) end_what_is_forbidden(changes);
        });
    if (surroundings_.shard() == 0 && directory_.secured() && directory_.keepers().empty()) {
      write_log(LogLevel::warning,
                "the broker is secured, but no superuser has a password; to get in, set auth.superuser and "
                "auth.superuser_password");
    }
    logins_ = std::make_unique<Logins>(*options_, directory_, surroundings_, hasher_, table);
    editor_ = std::make_unique<Editor>(*options_, directory_, rights_, surroundings_, hasher_, table);
  }

  const Authorizer& authorizer() const override { return rights_; }

  bool writes_any_subject(const Identity& identity, std::string_view space, std::string_view topic) const override {
    return rights_.writes_any_subject(identity, space, topic);
  }

  void authenticate(Credentials credentials, const std::string& handler, const std::string& default_space,
                    Done<Identity> done) override {
    Entrance entrance{handler, default_space, credentials.host};
    logins_->authenticate(std::move(credentials), std::move(entrance), std::move(done));
  }

  std::unique_ptr<Authenticator> authenticator(std::string handler, std::string default_space) override {
    return std::make_unique<HandlerAuthenticator>(directory_, *logins_, std::move(handler), std::move(default_space));
  }

  bool secured() const override { return directory_.secured(); }
  bool recognises(const Identity& identity) const override { return rights_.recognises(identity); }

  std::unique_ptr<Users> users(std::string handler, Identity identity) override {
    return make_users(directory_, rights_, *editor_, {std::move(handler), std::move(identity)});
  }

  void forget(const std::string& space, Done<> done) override { editor_->forget(space, std::move(done)); }

 private:
  void end_what_is_forbidden(std::span<const RoutingChange> changes) {
    // By name and now: the name may stay valid as an unlisted one, or soon be another user's.
    for (const RoutingChange& change : changes) {
      if (!change.value && change.key.starts_with(kUserRow)) surroundings_.on_user_deleted(change.key.substr(1));
    }
    surroundings_.on_rights_changed();
  }

  Surroundings& surroundings_;
  const std::shared_ptr<const Options> options_;
  Directory directory_{*options_};
  Rights rights_{*options_, directory_, surroundings_};
  Hasher hasher_{surroundings_.loop(), options_->hash_on_shards};
  // These two need the table.
  std::unique_ptr<Logins> logins_;
  std::unique_ptr<Editor> editor_;
};

}  // namespace

std::unique_ptr<Realm> Realm::create(Surroundings& surroundings, std::shared_ptr<const Options> options) {
  return std::make_unique<ShardRealm>(surroundings, std::move(options));
}

}  // namespace braid::access
