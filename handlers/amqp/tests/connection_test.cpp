#include "amqp/tests/wire_client.h"

namespace braid::amqp::wire {
namespace {

using namespace std::chrono_literals;
using AmqpConnection = AmqpTest;

TEST_F(AmqpConnection, AnswersAnotherProtocolWithItsOwnHeader) {
  for (const Bytes& greeting : {from_hex("414d5150 00010000"), Bytes("GET")}) {
    const auto peer = broker_.connect("amqp");
    peer->send(greeting);
    EXPECT_EQ(peer->take_received(), from_hex("414d5150 00000901"));
    EXPECT_TRUE(peer->closed());
  }
}

TEST_F(AmqpConnection, TakesAmqplainAndOffersTheUsualLimits) {
  const auto peer = broker_.connect("amqp");
  peer->send(from_hex("414d5150 00000901"));
  const Bytes start = peer->take_received();
  for (const char* capability : {"publisher_confirms", "exchange_exchange_bindings", "basic.nack",
                                 "consumer_cancel_notify", "connection.blocked", "consumer_priorities",
                                 "authentication_failure_close", "per_consumer_qos", "direct_reply_to"}) {
    EXPECT_NE(start.find(str(capability) + "t\x01"), Bytes::npos) << capability;
  }
  const Bytes response = text_field("LOGIN", "guest") + text_field("PASSWORD", "guest");
  peer->send(method(10, 11, lstr("") + str("AMQPLAIN") + lstr(response) + str("en_US"), 0));
  EXPECT_EQ(peer->take_received(), from_hex("01 0000 0000000c 000a 001e 07ff 00020000 003c ce"));
}

TEST_F(AmqpConnection, ServesAWholeConversationWhereverItIsSplit) {
  WireClient(broker_).run({declare_queue("q")});
  const Bytes bytes = handshake({}) + confirm_select() + publish("", "q", "hi") + close_channel();
  for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
    SCOPED_TRACE(cut);
    const auto peer = broker_.connect("amqp");
    peer->send(bytes.substr(0, cut));
    peer->send(bytes.substr(cut));
    ASSERT_TRUE(
        peer->take_received().ends_with(from_hex("01 0001 00000004 0055 000b ce"
                                                 "01 0001 0000000d 003c 0050 0000000000000001 00 ce"
                                                 "01 0001 00000004 0014 0029 ce")));
  }
  EXPECT_EQ(broker_.values("q"), Texts(bytes.size() - 1, "hi"));
}

TEST_F(AmqpConnection, RefusesAnUnknownVhostAndATinyFrameMax) {
  for (const Login& login : {Login{.vhost = "nowhere"}, Login{.vhost = "no/where"}, Login{.frame_max = 4095}}) {
    const auto peer = broker_.connect("amqp");
    peer->send(handshake(login));
    EXPECT_NE(peer->take_received().find(from_hex("000a 0032 0212")), Bytes::npos);
    peer->send(method(10, 51, {}, 0));
    EXPECT_TRUE(peer->closed());
  }
  WireClient(broker_, {.vhost = "public/default"}).run({declare_queue("q")});
  EXPECT_EQ(WireClient(broker_).counts("q"), "0/0");
}

TEST_F(AmqpConnection, ClosesTheConnectionWithTheCodeThatFits) {
  const Bytes start_publish = method(60, 40, from_hex("0000 00 0171 00"));
  const std::vector<std::pair<Bytes, int>> cases{
      {from_hex("01 0001 00000004 0055 000a 00"), 501},
      {from_hex("01 0001 7fffffff"), 501},
      {from_hex("09 0001 00000000 ce"), 501},
      {frame(1, 1, "\x01"), 501},
      {method(50, 10, from_hex("0000 05 71")), 501},
      {declare_queue("q", 0, str("a") + "?"), 501},
      {declare_queue("q", 0, str("a") + "S" + be(9, 4)), 501},
      {start_publish + frame(2, 1, from_hex("003c 0000 0000000000000001 0000")) + frame(3, 1, "ab"), 501},
      {method(99, 1), 503},
      {method(10, 40, str("/") + str("") + be(0, 1), 0), 503},
      {method(85, 10, be(0, 1), 2), 504},
      {method(20, 10, str("")), 504},
      {start_publish + confirm_select(), 505},
      {frame(3, 1, "x"), 505},
      {method(20, 10, str(""), 2048), 530},
      {method(60, 40, from_hex("0000 00 0171 02")), 540},
      {method(60, 10, from_hex("00000001 0000 00")), 540},
      {method(60, 110, be(0, 1)), 540},
      {method(20, 20, be(0, 1)), 540},
  };
  for (const auto& [bytes, code] : cases) {
    WireClient client(broker_);
    EXPECT_EQ(client.outcome(bytes), "10.50 " + std::to_string(code)) << ::testing::PrintToString(bytes);
    broker_.advance(3s);
    EXPECT_TRUE(client.peer().closed());
  }
}

TEST_F(AmqpConnection, SurvivesEveryChangedByteOfAConversation) {
  const Bytes table = str("a") + "A" + lstr("F" + lstr(text_field("b", "c")));
  const Bytes bytes = declare_queue("q", kExclusive, table) + bind_queue("q", "amq.match", "k", table) +
                      consume("q", "c") + publish("amq.match", "k", "hi", with_headers(table)) + ack(0, true);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    Bytes changed = bytes;
    changed[at] = static_cast<char>(changed[at] ^ (1 << at % 8));
    WireClient client(broker_);
    for (const Received& answer : client.call(changed)) {
      EXPECT_EQ(answer.fields.find("INTERNAL_ERROR"), Bytes::npos) << at;
    }
  }
  EXPECT_EQ(WireClient(broker_).outcome(declare_queue("other")), "50.11");
}

TEST_F(AmqpConnection, DropsFramesAfterAChannelErrorUntilCloseOk) {
  WireClient client(broker_);
  client.run({declare_queue("q")});
  const auto answers = client.call(get("missing") + publish("", "q", "dropped") + declare_queue("r"));
  ASSERT_EQ(answers.size(), 1U);
  EXPECT_TRUE(answers[0].fields.starts_with(from_hex("0194")));
  EXPECT_TRUE(answers[0].fields.ends_with(from_hex("003c 0046")));
  EXPECT_EQ(client.outcome(close_channel() + method(20, 41) + method(20, 10, str(""))), "20.41 20.11");
  EXPECT_EQ(client.counts("q"), "0/0");
}

TEST_F(AmqpConnection, SendsHeartbeatsAndDropsASilentClient) {
  WireClient client(broker_, {.heartbeat = 2});
  const Bytes heartbeat = from_hex("08 0000 00000000 ce");
  for (int second = 0; second < 10; ++second) {
    broker_.advance(1s);
    EXPECT_EQ(client.peer().take_received(), heartbeat);
    client.peer().send(heartbeat);
  }
  broker_.advance(4s);
  EXPECT_FALSE(client.peer().closed());
  broker_.advance(1s);
  EXPECT_TRUE(client.peer().closed());
}

TEST_F(AmqpConnection, DropsAFrozenClientWhoseGetWaitsForItToRead) {
  WireClient client(broker_, {.heartbeat = 2});
  client.run({declare_queue("q"), publish("", "q", "held"), get("q", false)});
  client.peer().set_congested(true);
  client.peer().send(get("q"));
  broker_.advance(6s);
  EXPECT_TRUE(client.peer().closed());
  EXPECT_EQ(WireClient(broker_).counts("q"), "1/0");
}

TEST_F(AmqpConnection, DropsAClientThatNeverFinishesTheHandshake) {
  const auto peer = broker_.connect("amqp");
  broker_.advance(10s);
  EXPECT_TRUE(peer->closed());
}

TEST_F(AmqpConnection, TakesOnlyItsOwnUserId) {
  WireClient client(broker_);
  client.run({declare_queue("q"), publish("", "q", "own", from_hex("0010") + str("guest"))});
  EXPECT_EQ(client.outcome(publish("", "q", "m", from_hex("0010") + str("someone-else"))), "20.40 406");
  EXPECT_EQ(client.drain("q"), Texts{"own"});
}

class DeniesSecrets final : public Authorizer {
 public:
  bool allows(const Identity& identity, Action /*action*/, const Resource& resource) const override {
    return identity.user != "guest" || !resource.name.starts_with("secret");
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return true; }
};

TEST(AmqpAccess, AsksAboutExchangesBindingsQueuesAndSubjects) {
  const DeniesSecrets authorizer;
  testing::TestOptions options = amqp_options();
  options.authorizer = &authorizer;
  TestBroker broker(options);
  WireClient(broker, {.user = "root"}).run({declare_exchange("secret", "fanout"), declare_queue("secret")});
  WireClient client(broker);
  client.run({declare_queue("q")});
  for (const Bytes& request :
       {declare_exchange("secret2", "fanout"), delete_exchange("secret"), publish("secret", "", "m"),
        bind_queue("q", "secret", ""), bind_queue("q", "amq.topic", "secret.#"), publish("amq.topic", "secret.a", "m"),
        declare_queue("secret2"), publish("", "secret", "m"), consume("secret", "c"), delete_queue("secret")}) {
    EXPECT_EQ(client.outcome(request), "20.40 403") << request;
  }
}

class CountsQuestions final : public Authorizer {
 public:
  bool allows(const Identity& /*identity*/, Action /*action*/, const Resource& resource) const override {
    if (resource.name == "gone") ++about_gone;
    return true;
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }

  mutable int about_gone = 0;
};

TEST(AmqpAccess, AConnectionForgetsAnExclusiveQueueThatWentWithItsConsumer) {
  CountsQuestions authorizer;
  testing::TestOptions options = amqp_options();
  options.authorizer = &authorizer;
  TestBroker broker(options);
  WireClient client(broker);
  client.run({declare_queue("gone", kExclusive | kAutoDelete), consume("gone", "c"), cancel("c")});
  authorizer.about_gone = 0;
  EXPECT_EQ(client.outcome(close_connection()), "10.51");
  EXPECT_EQ(authorizer.about_gone, 0);
}

}  // namespace
}  // namespace braid::amqp::wire
