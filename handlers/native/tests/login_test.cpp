#include <algorithm>

#include "braid/operations.h"
#include "braid/tenancy.h"
#include "braid/text.h"
#include "braid/users.h"
#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

using namespace braid;
using namespace std::chrono_literals;

constexpr Actions kUse = actions_of({Action::produce, Action::consume, Action::create});
constexpr int kAuthChallenge = 36;
constexpr int kAuthResponse = 37;
constexpr int kAuthenticationError = 3;

class Secured : public NativeTest {
 protected:
  Secured()
      : NativeTest({{"auth.superuser", "root"}, {"auth.superuser_password", "secret"}, {"native.keep_alive", "1h"}}) {}
  void SetUp() override { add_user("app", {{.actions = kUse}}); }

  static std::string connect(const std::string& method, const std::string& data) {
    return str(1, kJava) + str(3, data) + num(4, 21) + str(5, method) + str(10, num(1, 1));
  }

  // The error that answers CONNECT, or -1.
  std::int64_t refusal_of(const std::string& command) {
    const Reply reply = WireClient(broker.connect("native")).ask(2, command);
    return reply.type == kConnected ? -1 : reply.number(2);
  }

  WireClient log_in(const std::string& method, const std::string& data) {
    WireClient client(broker.connect("native"));
    EXPECT_EQ(client.ask(2, connect(method, data)).type, kConnected);
    return client;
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
    broker.advance(1s);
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
    const auto client = broker.client();
    const TopicPtr topic = *client->find_topic(TopicName{std::string(kDefaultNamespace), name});
    const RecordView view = client->operations().views_of(topic, 0, broker.entries(name).at(0), 0)->at(0);
    std::vector<std::string> lines{concat("payload=", view.payload.value_or(view.withheld))};
    for (const auto& [field, value] : view.fields) lines.push_back(concat(field, '=', value));
    for (const auto& [header, value] : view.headers) lines.push_back(concat("header ", header, '=', value));
    return lines;
  }

  template <typename T = void, typename Call>
  Result<T> as_operator(Call call) {
    const auto client = broker.client();
    return broker.wait<T>([&](Done<T> done) { call(*client, std::move(done)); });
  }
};

TEST_F(Secured, EachMethodChecksTheCredentials) {
  EXPECT_EQ(refusal_of(connect("basic", "app:secret")), -1);
  EXPECT_EQ(refusal_of(connect("token", token_of("app", 1h))), -1);
  for (const std::string& command : {connect("basic", "app:wrong"), connect("basic", "app"), connect("token", "secret"),
                                     connect("tls", "app"), connect("none", ""), connect("unknown", "app:secret")}) {
    EXPECT_EQ(refusal_of(command), kAuthenticationError) << command;
  }
  EXPECT_EQ(refusal_of(connect("basic", "root:secret") + str(7, "app")), kNotAllowed);
}

class SecuredWithAnonymous : public NativeTest {
 protected:
  SecuredWithAnonymous()
      : NativeTest({{"auth.superuser", "root"}, {"auth.superuser_password", "secret"}, {"allow_anonymous", "true"}}) {}
};

TEST_F(SecuredWithAnonymous, AnUnknownMethodLogsInAsAnonymous) {
  WireClient client(broker.connect("native"));
  ASSERT_EQ(client.ask(2, str(1, kJava) + str(3, "root:secret") + num(4, 21) + str(5, "unknown")).type, kConnected);
  const Reply reply = client.ask(kProducer, str(1, full("t")) + num(2, 1) + num(3, 7));
  EXPECT_EQ(reply.type, kError);
  EXPECT_EQ(reply.number(2), kAuthorizationError);
}

TEST_F(Secured, CommandsBehindARefusedConnectAreNotServed) {
  WireClient client(broker.connect("native"));
  const std::string producer = frame(kProducer, str(1, full("t")) + num(2, 1) + num(3, 7));
  EXPECT_EQ(types(client.send(frame(2, connect("basic", "app:wrong")) + producer)), std::vector<int>{kError});
  EXPECT_TRUE(client.peer->closed());
}

TEST_F(Secured, AClientIsAskedForANewTokenBeforeItsOwnExpires) {
  WireClient renewing = log_in("token", token_of("app", 5min));
  WireClient lapsing = log_in("token", token_of("app", 5min));
  WireClient changing = log_in("token", token_of("app", 5min));
  broker.advance(245s);
  const Replies asked = renewing.take();
  ASSERT_EQ(types(asked), std::vector<int>{kAuthChallenge});
  EXPECT_EQ(Proto(asked[0].text(2)).text(2), "PulsarAuthRefresh");
  renewing.send(frame(kAuthResponse, str(2, str(1, "token") + str(2, token_of("app", 1h)))));
  changing.send(frame(kAuthResponse, str(2, str(1, "token") + str(2, token_of("root", 1h)))));
  EXPECT_TRUE(changing.peer->closed());
  broker.advance(60s);
  EXPECT_TRUE(lapsing.peer->closed());
  EXPECT_EQ(renewing.open_producer("t").type, kProducerSuccess);
  delete_user("app");
  EXPECT_TRUE(renewing.peer->closed());
}

TEST_F(Secured, AUserFindsAndListsOnlyItsOwnTopics) {
  add_user("narrow", {{.kind = "topic", .match = Match::prefix, .pattern = "mine", .actions = kUse}});
  for (const char* topic : {"mine", "theirs"}) broker.publish(topic, {{.value = "v"}});
  WireClient client = log_in("basic", "narrow:secret");
  EXPECT_EQ(client.ask(kListTopics, num(1, 1) + str(2, "public/default")).texts.at(2), Strings{full("mine")});
  EXPECT_EQ(client.ask(kListTopics, num(1, 1) + str(2, "other/prod")).number(2), kAuthorizationError);
  EXPECT_EQ(client.ask(kLookup, str(1, full("theirs")) + num(2, 1)).number(6), kAuthorizationError);
  EXPECT_EQ(client.open_producer("theirs").number(2), kAuthorizationError);
  EXPECT_EQ(client.subscribe("theirs", kShared).at(0).number(2), kAuthorizationError);
}

TEST_F(Secured, LimitsOnConnectionsAndTopicsAreNotAllowedErrors) {
  set_policy({.max_connections = 1, .max_topics = 1});
  broker.publish("only", {{.value = "v"}});
  WireClient client = log_in("basic", "app:secret");
  EXPECT_EQ(refusal_of(connect("basic", "app:secret")), kNotAllowed);
  EXPECT_EQ(client.open_producer("more").number(2), kNotAllowed);
}

TEST_F(Secured, AProducerOverItsBacklogQuotaIsClosedAndToldWhy) {
  WireClient client = log_in("basic", "app:secret");
  client.subscribe("t", kShared);
  client.open_producer("t");
  client.publish(0, single(std::string(2000, 'x')));
  // ProducerBlockedQuotaExceededException, and ProducerBlockedQuotaExceededError.
  for (const auto& [action, code] : {std::pair(BacklogAction::refuse, 8), std::pair(BacklogAction::hold, 7)}) {
    set_policy({.backlog_bytes = 1000, .backlog_bytes_action = static_cast<std::int64_t>(action)});
    client.peer->send(send_frame(1, single("more")));
    broker.advance(2min);
    EXPECT_EQ(types(client.take()), std::vector<int>{kCloseProducer});
    EXPECT_EQ(client.open_producer("t").number(2), code);
    EXPECT_EQ(client.open_producer("t").type, kProducerSuccess);
  }
  EXPECT_EQ(broker.values("t").size(), 1U);
}

TEST_F(Secured, AnOperatorSeesARecordAsAConsumerDoes) {
  WireClient client = log_in("basic", "app:secret");
  client.open_producer("t");
  const EntryId id = client.publish(0, single("m", str(4, str(1, "n") + str(2, "7")) + str(6, "k"))).id(3);
  EXPECT_EQ(view_of("t"),
            (Strings{"payload=m", "topic=" + full("t"), concat("message id=", id.ledger, ':', id.entry, ":-1"),
                     "index=0", "producer name=p", "publish time=1970-01-01T00:00:01.000Z", "key=k", "header n=7"}));
}

}  // namespace
}  // namespace pulsar_wire
