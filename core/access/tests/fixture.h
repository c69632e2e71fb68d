#pragma once
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>

#include "braid/testing.h"
#include "braid/text.h"
#include "braid/users.h"

namespace braid::access::test {

using namespace std::chrono_literals;
using Settings = std::map<std::string, std::string>;

inline constexpr Actions kRead = actions_of({Action::consume});
inline constexpr Actions kWrite = actions_of({Action::produce});
inline constexpr Actions kManage = actions_of({Action::admin});

// A handler that lends the tests its side of the core.
class Probe final : public Protocol {
 public:
  std::unique_ptr<Handler> start(Broker& broker) const override {
    shards.at(broker.shard()) = &broker;
    return std::make_unique<Handler>();
  }

  static inline std::array<Broker*, 3> shards{};
  static constexpr PluginInfo kInfo{
      .name = "probe", .version = "1", .create = [](braid::Settings&) -> std::unique_ptr<Protocol> {
        return std::make_unique<Probe>();
      }};
};

// Changes are made on one shard, and asked about on another.
class OpenBroker : public ::testing::Test {
 protected:
  explicit OpenBroker(Settings settings = {}) : broker({.plugins = {&Probe::kInfo}, .settings = std::move(settings)}) {}

  static Broker& core() { return *Probe::shards[2]; }
  static std::unique_ptr<Client> as(Identity identity) {
    return Probe::shards[1]->connect(std::move(identity), nullptr);
  }
  static std::unique_ptr<Client> as(std::string user) { return as(Identity{std::move(user), "acme/prod"}); }

  Status change(std::vector<UserChange> changes, const std::string& by = "ops") {
    const auto client = as(by);
    return broker.wait([&](auto done) { client->users().change_users(std::move(changes), std::move(done)); });
  }

  Status remove(const std::string& user, const std::string& by = "ops") {
    const auto client = as(by);
    return broker.wait([&](auto done) { client->users().delete_user(user, std::move(done)); });
  }

  Status try_change(GrantChange grants, const std::string& by = "ops") {
    const auto client = as(by);
    return broker.wait([&](auto done) { client->users().change_all({.grants = std::move(grants)}, std::move(done)); });
  }

  void grant(Grant given) { must(try_change({.add = {std::move(given)}})); }

  Result<Identity> log_in(std::string user, std::string secret, std::string certified_name = {}) {
    return broker.wait<Identity>([&](auto done) {
      core().authenticate({std::move(user), std::move(secret), std::move(certified_name), "192.0.2.1"},
                          std::move(done));
    });
  }

  // The user's name, or the refusal.
  std::string outcome(std::string user, std::string secret, std::string certified_name = {}) {
    const Result<Identity> identity = log_in(std::move(user), std::move(secret), std::move(certified_name));
    return identity ? identity->user : identity.error().message;
  }

  static void must(const Status& status) {
    if (!status) throw std::runtime_error(status.error().message);
  }

  testing::TestBroker broker;
};

// "ops" is a superuser. "app" and "rival" have no grants.
class SecuredBroker : public OpenBroker {
 protected:
  explicit SecuredBroker(Settings settings = {}) : OpenBroker(std::move(settings)) {
    must(change({{.name = "ops", .superuser = true, .password = "ops password"},
                 {.name = "app", .space = "acme/prod", .password = "app password"},
                 {.name = "rival"}}));
  }
};

}  // namespace braid::access::test
