#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "braid/monitor.h"
#include "braid/operations.h"
#include "braid/tenancy.h"
#include "braid/text.h"
#include "braid/users.h"
#include "mqtt/tests/fixture.h"

namespace braid::mqtt::tests {
namespace {

using namespace std::chrono_literals;

constexpr Actions kUse = actions_of({Action::produce, Action::consume, Action::create});
constexpr auto kRefuse = static_cast<std::int64_t>(BacklogAction::refuse);
constexpr int kLogin = 0xc0;
constexpr int kWill = 0x04;
constexpr std::string_view kScram = "15 <'SCRAM-SHA-256'>";

Grant on_subjects(std::string filter) {
  return {.kind = "subject", .match = Match::filter, .pattern = std::move(filter), .actions = kUse};
}

const unsigned char* in(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* out(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string hmac(std::string_view key, std::string_view text) {
  std::string mac(32, 0);
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), in(text), text.size(), out(mac), nullptr);
  return mac;
}

// The client's side of RFC 5802.
struct ScramClient {
  std::string first() const { return concat("n,,", bare()); }
  std::string bare() const { return concat("n=", user, ",r=nonce"); }

  // Takes the AUTH packet whose last property is the server's first message.
  std::string prove(const std::string& challenge) {
    const std::string message = challenge.substr(challenge.find("r=nonce"));
    const std::size_t salt_at = message.find(",s=");
    const std::size_t count_at = message.rfind(",i=");
    const std::string salt = from_base64(message.substr(salt_at + 3, count_at - salt_at - 3)).value_or("");
    std::string salted(32, 0);
    PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), in(salt), static_cast<int>(salt.size()),
                      std::stoi(message.substr(count_at + 3)), EVP_sha256(), 32, out(salted));
    std::string proof = hmac(salted, "Client Key");
    std::string stored(32, 0);
    SHA256(in(proof), proof.size(), out(stored));
    const std::string last = concat("c=biws,", message.substr(0, salt_at));
    const std::string signed_text = concat(bare(), ',', message, ',', last);
    const std::string signature = hmac(stored, signed_text);
    for (std::size_t i = 0; i < proof.size(); ++i) proof[i] = static_cast<char>(proof[i] ^ signature[i]);
    verifier = concat("v=", to_base64(hmac(hmac(salted, "Server Key"), signed_text)));
    return concat("f0 [18 [", kScram, " 16 <'", last, ",p=", to_base64(proof), "'>]]");
  }

  std::string user;
  std::string password = "secret";
  std::string verifier;
};

class MqttSecured : public Mqtt {
 protected:
  void SetUp() override {
    configure({{"auth.superuser", "root"}, {"auth.superuser_password", "secret"}});
    add_user("app", {{.actions = kUse}});
    add_user("device", {on_subjects("d/%c/#")});
  }

  static std::string login(const std::string& user, const std::string& password = "secret") {
    return concat("<'", user, "'> <'", password, "'>");
  }

  Device as(const std::string& user, std::string_view id) { return connect5(id, kLogin | kClean, "", login(user)); }

  // The code in the CONNACK.
  int answer_to(const std::string& connect) {
    Device device = dial();
    device->send(connect);
    const std::string received = device->take_received();
    std::string_view rest = received;
    return static_cast<unsigned char>(take_packet(rest).second.at(1));
  }

  Device begin_scram(const ScramClient& client) {
    Device device = dial();
    device->send(connect5_packet("c", kClean, concat(kScram, " 16 <'", client.first(), "'>")));
    return device;
  }

  // The password is "secret".
  void add_user(const std::string& name, std::vector<Grant> grants) {
    for (Grant& grant : grants) {
      grant.user = name;
      grant.space = kDefaultNamespace;
    }
    ASSERT_TRUE(as_operator([&](Client& client, auto done) {
      client.users().change_all({{{.name = name, .password = "secret"}}, {.add = grants}}, std::move(done));
    }));
  }

  void delete_user(const std::string& name) {
    ASSERT_TRUE(as_operator([&](Client& client, auto done) { client.users().delete_user(name, std::move(done)); }));
    broker().advance(1s);
  }

  std::string token_of(const std::string& user, Duration life) {
    return as_operator<IssuedToken>(
               [&](Client& client, auto done) { client.users().issue_token(user, life, std::move(done)); })
        ->token;
  }

  void set_policy(const NamespacePolicy& wanted) {
    ASSERT_TRUE(as_operator([&](Client& client, auto done) {
      client.tenancy().edit_namespace_policy(
          std::string(kDefaultNamespace), [wanted](NamespacePolicy& policy) { policy = wanted; }, std::move(done));
    }));
  }

  // Of the first record of a topic, as lines of "NAME=VALUE".
  std::vector<std::string> view_of(const std::string& name) {
    const auto client = broker().client();
    const TopicPtr topic = *client->find_topic(TopicName{std::string(kDefaultNamespace), name});
    const RecordView view = client->operations().views_of(topic, 0, broker().entries(name).at(0), 0)->at(0);
    std::vector<std::string> lines{concat("payload=", view.payload.value_or(view.withheld))};
    for (const auto& [field, value] : view.fields) lines.push_back(concat(field, '=', value));
    for (const auto& [header, value] : view.headers) lines.push_back(concat("header ", header, '=', value));
    return lines;
  }

  double dropped(const std::string& reason) {
    const auto all =
        as_operator<std::vector<Metric>>([](Client& client, auto done) { client.monitor().metrics(std::move(done)); });
    const auto found = std::ranges::find_if(*all, [&](const Metric& metric) {
      return metric.name == "braid_messages_dropped_total" && metric.labels == Labels{{"reason", reason}};
    });
    return found == all->end() ? 0 : found->value;
  }

  template <typename T = void, typename Call>
  Result<T> as_operator(Call call) {
    const auto client = broker().client();
    return broker().wait<T>([&](Done<T> done) { call(*client, std::move(done)); });
  }
};

TEST_F(MqttSecured, APasswordOrATokenLogsIn) {
  EXPECT_EQ(answer_to(connect_packet("c", kLogin | kClean, login("app"))), 0);
  EXPECT_EQ(answer_to(connect_packet("c", kLogin | kClean, login("app", token_of("app", 1h)))), 0);
  EXPECT_EQ(answer_to(connect_packet("c", kLogin | kClean, login("app", "wrong"))), 5);
  EXPECT_EQ(answer_to(connect_packet("c", kClean)), 5);
  EXPECT_EQ(answer_to(connect5_packet("c", kLogin | kClean, "", login("nobody"))), 0x87);
  add_user("idle", {});
  EXPECT_EQ(answer_to(connect5_packet("c", kLogin | kClean, "", login("idle"))), 0x87);
}

TEST_F(MqttSecured, ScramProvesBothEndsAndCanBeRepeatedAsTheSameUser) {
  ScramClient client{"app"};
  Device device = begin_scram(client);
  device.send(client.prove(device->take_received()));
  EXPECT_TRUE(device.got(concat("20 [00 00 [", kLimits, kScram, " 16 <'", client.verifier, "'>]]")));

  device.send(concat("f0 [19 [", kScram, " 16 <'", client.first(), "'>]]"));
  const std::string proof = client.prove(device->take_received());
  EXPECT_TRUE(device.ask("32 [<'t'> 0001 00 'meanwhile']", "40 02 0001"));
  EXPECT_TRUE(device.ask(proof, concat("f0 [00 [", kScram, " 16 <'", client.verifier, "'>]]")));

  ScramClient other{"root"};
  device.send(concat("f0 [19 [", kScram, " 16 <'", other.first(), "'>]]"));
  device.send(other.prove(device->take_received()));
  EXPECT_TRUE(device.got_explained(0xe0, "87", "change its user"));
}

TEST_F(MqttSecured, NothingIsServedUntilScramHasSucceeded) {
  ScramClient wrong{"app", "wrong"};
  Device device = begin_scram(wrong);
  device.send(wrong.prove(device->take_received()));
  EXPECT_TRUE(device.got_explained(0x20, "00 87", ""));

  Device hasty = begin_scram({"app"});
  hasty->take_received();
  hasty.send("30 [<'t'> 00 'early']");
  EXPECT_TRUE(hasty.got_explained(0x20, "00 82", "before CONNACK"));
  EXPECT_EQ(broker().values("t"), Values{});

  Device silent = begin_scram({"app"});
  broker().advance(1min);
  EXPECT_TRUE(silent->closed());
}

TEST_F(MqttSecured, AWildcardRetainedOrSharedSubscriptionGetsOnlyTheUsersSubjects) {
  Device app = as("app", "app");
  app.send("31 [<'d/one/r'> 00 'own'] 31 [<'d/two/r'> 00 'other']");
  Device device = as("device", "one");
  device.subscribe5("#", "00", "", "31 [<'d/one/r'> 00 'own']");
  device.subscribe5("$share/g/d/one/#", "00");
  device.send("82 [0009 00 <'$share/g/d/#'> 00]");
  EXPECT_TRUE(device.got_explained(0x90, "0009", "may not consume all"));
  device.send("82 [0009 00 <'d/two/#'> 00]");
  EXPECT_TRUE(device.got_explained(0x90, "0009", "may not consume"));
  app.send("30 [<'d/two/x'> 00 'other'] 30 [<'d/one/x'> 00 'own']");
  EXPECT_TRUE(device.got("30 [<'d/one/x'> 00 'own'] 30 [<'d/one/x'> 00 'own']"));
}

TEST_F(MqttSecured, OnlyAUserWhoMayReadAllOfAFilterSharesIt) {
  Grant but_private = on_subjects("d/private/#");
  but_private.denies = true;
  add_user("worker", {{.kind = "topic", .pattern = "d", .actions = kUse}});
  add_user("fenced", {{.actions = kUse}, but_private});
  const auto joins = [this](const std::string& user, std::string_view filter) {
    Device device = connect(user, kLogin | kClean, login(user));
    return static_cast<bool>(device.ask(concat("82 [0009 <'$share/g/", filter, "'> 00]"), "90 03 0009 00"));
  };
  EXPECT_TRUE(joins("app", "#"));
  EXPECT_TRUE(joins("worker", "d/#"));
  EXPECT_FALSE(joins("worker", "+/x"));
  EXPECT_TRUE(joins("fenced", "d/open/#"));
  EXPECT_FALSE(joins("fenced", "d/+/x"));
}

TEST_F(MqttSecured, AForbiddenPublishIsRefusedOrElseCounted) {
  Device device = as("device", "one");
  EXPECT_TRUE(device.ask("32 [<'d/one/x'> 0001 00 'own']", "40 02 0001"));
  device.send("33 [<'d/two/x'> 0002 00 'other']");
  EXPECT_TRUE(device.got_explained(0x40, "0002 87", "may not produce"));
  EXPECT_EQ(dropped("denied"), 0);
  device.send("30 [<'d/two/x'> 00 'other']");
  EXPECT_TRUE(device.got_explained(0xe0, "87", "may not produce"));
  EXPECT_EQ(dropped("denied"), 1);
  EXPECT_EQ(broker().values("d"), Values{"own"});
}

TEST_F(MqttSecured, AWillIsCheckedAtConnectAndAgainWhenItIsSent) {
  const int flags = kLogin | kWill | kClean;
  EXPECT_EQ(answer_to(connect_packet("one", flags, concat("<'d/two/gone'> <'w'>", login("device")))), 5);
  Device first = connect("one", flags, concat("<'d/one/gone'> <'sent'>", login("device")));
  drop(first);
  Device second = connect("one", flags, concat("<'d/one/gone'> <'too late'>", login("device")));
  delete_user("device");
  EXPECT_TRUE(second->closed());
  EXPECT_EQ(broker().values("d"), Values{"sent"});
  EXPECT_EQ(dropped("denied"), 1);
}

TEST_F(MqttSecured, AClientIdBelongsToItsUserWhileTheSessionLasts) {
  Device owner = connect("one", kLogin, login("app"));
  owner.subscribe("t", 1);
  EXPECT_EQ(answer_to(connect_packet("one", kLogin, login("device"))), 5);
  EXPECT_FALSE(owner->closed());
  drop(owner);
  EXPECT_EQ(answer_to(connect_packet("one", kLogin | kClean, login("device"))), 5);
  delete_user("app");
  // Without Session Present.
  connect("one", kLogin, login("device"));
}

TEST_F(MqttSecured, TheBrokerSaysWhyItEndsAConnection) {
  Device lapsing = connect5("a", kLogin | kClean, "", login("app", token_of("app", 1min)));
  broker().advance(61s);
  EXPECT_TRUE(lapsing.got_explained(0xe0, "87", "expired"));

  Device staying = as("app", "b");
  sightings.last_connection->on_stopping();
  EXPECT_TRUE(staying.got_explained(0xe0, "8b", ""));

  Device unknown = dial();
  sightings.last_connection->on_stopping();
  EXPECT_TRUE(unknown.got(""));
}

TEST_F(MqttSecured, QuotasAnswerQuotaExceeded) {
  set_policy({.backlog_bytes = 1000, .backlog_bytes_action = kRefuse, .max_connections = 1});
  Device reader = connect("reader", kLogin, login("app"));
  reader.subscribe("t", 1);
  EXPECT_EQ(answer_to(connect5_packet("more", kLogin | kClean, "", login("app"))), 0x97);
  EXPECT_EQ(answer_to(connect_packet("more", kLogin | kClean, login("app"))), 3);
  drop(reader);

  Device writer = as("app", "writer");
  EXPECT_TRUE(writer.ask(concat("32 [<'t'> 0001 00 '", std::string(2000, 'x'), "']"), "40 02 0001"));
  writer.send("32 [<'t'> 0002 00 'more']");
  EXPECT_TRUE(writer.got_explained(0x40, "0002 97", "backlog"));
}

TEST_F(MqttSecured, AnOperatorSeesARecordAsASubscriberDoes) {
  as("app", "c").send("33 [<'t/a'> 0001 [03 <'text/plain'> 26 <'n'> <'7'>] 'm']");
  EXPECT_EQ(view_of("t"),
            (Values{"payload=m", "topic=t/a", "qos=1", "retain=true", "content type=text/plain", "header n=7"}));
}

class MqttSecuring : public MqttSecured {
 protected:
  void SetUp() override {}

  void secure() {
    ASSERT_TRUE(as_operator([](Client& client, auto done) {
      client.users().change_users({{.name = "root", .superuser = true, .password = "secret"}}, std::move(done));
    }));
    add_user("app", {{.actions = kUse}});
    broker().advance(1s);
  }
};

TEST_F(MqttSecuring, AWillDoesNotGetTheRightsOfANameThatWasOnlyClaimed) {
  Device impostor = connect("c", kLogin | kWill | kClean, concat("<'t'> <'planted'>", login("root", "a guess")));
  secure();
  EXPECT_TRUE(impostor->closed());
  EXPECT_EQ(broker().values("t"), Values{});
}

TEST_F(MqttSecuring, ASessionUnderANameThatIsNoUsersKeepsItsMessages) {
  Device before = connect("c", kLogin, login("guest"));
  before.subscribe("t", 1);
  drop(before);
  secure();
  EXPECT_TRUE(as("app", "writer").ask("32 [<'t'> 0001 00 'kept']", "40 02 0001"));
  Device after = dial();
  after->send(connect_packet("c", kLogin, login("app")));
  EXPECT_TRUE(after.got("20 02 01 00 32 [<'t'> 0001 'kept']"));
}

}  // namespace
}  // namespace braid::mqtt::tests
