#include "access/realm.h"

#include "braid/users.h"

namespace braid::access {

struct Options {};

namespace {

template <typename T>
void refuse(Loop& loop, Done<T> done) {
  loop.post([done = std::move(done)] { done(Error{Errc::unsupported, "this broker has no users"}); });
}

class NoUsers final : public Users, public Authenticator, public ScramExchange {
 public:
  explicit NoUsers(Loop& loop) : loop_(loop) {}

  std::vector<User> list_users() const override { return {}; }
  Result<User> find_user(std::string_view /*name*/) const override { return Error{Errc::not_found, "no such user"}; }
  void change_users(std::vector<UserChange> /*changes*/, Done<> done) override { refuse(loop_, std::move(done)); }
  void delete_user(std::string /*name*/, Done<> done) override { refuse(loop_, std::move(done)); }
  std::vector<Grant> list_grants() const override { return {}; }
  void change_grants(GrantChange /*change*/, Done<std::vector<Grant>> done) override { refuse(loop_, std::move(done)); }
  void issue_token(std::string /*user*/, Duration /*life*/, Done<IssuedToken> done) override {
    refuse(loop_, std::move(done));
  }
  bool secured() const override { return false; }
  std::unique_ptr<ScramExchange> start_scram(ScramHash /*hash*/, std::string /*host*/) override {
    return std::make_unique<NoUsers>(loop_);
  }
  void step(std::string_view /*message*/, Done<ScramStep> done) override { refuse(loop_, std::move(done)); }

 private:
  Loop& loop_;
};

class OpenRealm final : public Realm, public Authorizer {
 public:
  explicit OpenRealm(Loop& loop) : loop_(loop) {}

  bool allows(const Identity& /*identity*/, Action /*action*/, const Resource& /*resource*/) const override {
    return true;
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }

  void open_tables() override {}
  const Authorizer& authorizer() const override { return *this; }
  void authenticate(Credentials credentials, const std::string& /*handler*/, const std::string& default_space,
                    Done<Identity> done) override {
    loop_.post([identity = Identity{.user = credentials.user, .space = default_space, .host = credentials.host},
                done = std::move(done)] { done(identity); });
  }
  std::unique_ptr<Authenticator> authenticator(std::string /*handler*/, std::string /*default_space*/) override {
    return std::make_unique<NoUsers>(loop_);
  }
  bool secured() const override { return false; }
  bool recognises(const Identity& /*identity*/) const override { return true; }
  std::unique_ptr<Users> users(std::string /*handler*/, Identity /*identity*/) override {
    return std::make_unique<NoUsers>(loop_);
  }
  void forget(const std::string& /*space*/, Done<> done) override {
    loop_.post([done = std::move(done)] { done({}); });
  }

 private:
  Loop& loop_;
};

}  // namespace

std::shared_ptr<const Options> read_options(Settings& /*settings*/) { return std::make_shared<Options>(); }

std::unique_ptr<Realm> Realm::create(Surroundings& surroundings, std::shared_ptr<const Options> /*options*/) {
  return std::make_unique<OpenRealm>(surroundings.loop());
}

}  // namespace braid::access
