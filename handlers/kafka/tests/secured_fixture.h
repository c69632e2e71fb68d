#pragma once
#include <algorithm>
#include <functional>
#include <type_traits>

#include "braid/tenancy.h"
#include "braid/users.h"
#include "group_fixture.h"

namespace braid::kafka::test {

inline constexpr std::int16_t kSaslHandshake = 17;
inline constexpr std::int16_t kSaslAuthenticate = 36;

inline constexpr Actions kReadAndWrite = actions_of({Action::produce, Action::consume, Action::create});

inline int code_at(std::string_view response, std::size_t position) {
  return ByteReader(response.substr(position)).read<std::int16_t>();
}

inline std::string plain(std::string_view user, std::string_view password = "the password") {
  return concat('\0', user, '\0', password);
}

// The handler, lending the tests its Broker, and so a client for any user, and its latest connection.
struct Tap {
  class Tapped final : public Handler {
   public:
    explicit Tapped(std::unique_ptr<Handler> kafka) : kafka_(std::move(kafka)) {}

    std::unique_ptr<Connection> accept(Transport& transport) override {
      std::unique_ptr<Connection> connection = kafka_->accept(transport);
      latest = connection.get();
      return connection;
    }

   private:
    std::unique_ptr<Handler> kafka_;
  };

  class Starter final : public Protocol {
   public:
    explicit Starter(braid::Settings& settings) : kafka_(braid_plugin()->create(settings)) {}

    std::unique_ptr<Handler> start(Broker& broker) const override {
      if (broker.shard() == 0) core = &broker;
      return std::make_unique<Tapped>(kafka_->start(broker));
    }

   private:
    std::unique_ptr<Protocol> kafka_;
  };

  static const PluginInfo* plugin() {
    static const PluginInfo info = [] {
      PluginInfo copy = *braid_plugin();
      copy.create = [](braid::Settings& settings) -> std::unique_ptr<Protocol> {
        return std::make_unique<Starter>(settings);
      };
      return copy;
    }();
    return &info;
  }

  static inline Broker* core = nullptr;
  static inline Connection* latest = nullptr;
};

// "ops" is a superuser. "acme-app" may read and write in acme/eu, which has topic "t", and "rival-app" in rival/eu.
class Secured : public ::testing::Test {
 protected:
  Secured() {
    for (const std::string tenant : {"acme", "rival"}) {
      const std::string space = tenant + "/eu";
      run([&](auto done) { ops_->create_namespace(space, std::move(done)); });
      add_user(tenant + "-app", space);
      grant({.user = tenant + "-app", .space = space, .actions = kReadAndWrite});
    }
    create("t");
  }

  static std::unique_ptr<Client> client_of(std::string user, std::string space = "public/default") {
    return Tap::core->connect({std::move(user), std::move(space)}, nullptr);
  }

  template <typename T = void, typename Call>
  T run(Call call) {
    Result<T> result = broker_.wait<T>(call);
    if (!result) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
  }

  void add_user(const std::string& name, const std::string& space = "acme/eu") {
    run([&](auto done) {
      ops_->users().change_users({{.name = name, .space = space, .password = "the password"}}, std::move(done));
    });
  }

  void grant(const Grant& given) {
    run<std::vector<Grant>>([&](auto done) { ops_->users().change_grants({.add = {given}}, std::move(done)); });
  }

  void grant(const std::string& user, std::string kind, std::string name, Action action) {
    grant({user, "acme/eu", std::move(kind), Match::exact, std::move(name), actions_of({action})});
  }

  void set_policy(const std::function<void(NamespacePolicy&)>& edit) {
    run([&](auto done) { ops_->tenancy().edit_namespace_policy("acme/eu", edit, std::move(done)); });
  }

  TopicPtr create(const std::string& name, const std::string& space = "acme/eu") {
    return run<TopicPtr>([&](auto done) { ops_->create_topic({.name = {space, name}}, std::move(done)); });
  }

  TopicPtr topic(const std::string& name = "t") { return *ops_->find_topic(TopicName{"acme/eu", name}); }

  // Gives the response to SaslAuthenticate version 1.
  static std::string log_in(Peer& peer, std::string_view mechanism, std::string_view token) {
    EXPECT_EQ(code_at(ask(peer, kSaslHandshake, 1, str(mechanism)), 0), 0);
    return ask(peer, kSaslAuthenticate, 1, blob(token));
  }

  std::unique_ptr<Peer> as(std::string_view user) {
    std::unique_ptr<Peer> peer = broker_.connect("kafka");
    EXPECT_EQ(code_at(log_in(*peer, "PLAIN", plain(user)), 0), 0);
    return peer;
  }

  std::string call(std::string_view user, std::int16_t key, int version, std::string_view body) {
    return ask(*as(user), key, version, body);
  }

  // These three give the partition's error code.
  static int write(Peer& peer, std::string_view name) {
    return code_at(ask(peer, kProduce, 3, produce(name, batch({"a"}))), 14 + name.size());
  }
  static int read(Peer& peer, std::string_view name) {
    return code_at(ask(peer, kFetch, 4, fetch(name, 0)), 18 + name.size());
  }
  static int commit(Peer& peer, std::string_view group, std::string_view name, Offset offset) {
    return last_code(ask(peer, kOffsetCommit, 0, str(group) + one_partition(name, i32(0) + i64(offset) + str(""))));
  }

  // Version 4.
  static std::string fetch(std::string_view name, Offset offset, int max_wait_ms = 0) {
    return i32(-1) + i32(max_wait_ms) + i32(1) + i32(1 << 20) + hex("00") +
           one_partition(name, i32(0) + i64(offset) + i32(1));
  }

  testing::TestBroker broker_{{.plugins = {Tap::plugin()},
                               .settings = {{"auth.superuser", "ops"}, {"auth.superuser_password", "the password"}}}};
  std::unique_ptr<Client> ops_ = client_of("ops");
};

}  // namespace braid::kafka::test
