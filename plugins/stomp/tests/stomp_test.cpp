#include <gtest/gtest.h>

#include <algorithm>

#include "braid/formats.h"
#include "braid/tenancy.h"
#include "braid/testing.h"
#include "braid/text.h"

namespace braid::stomp {
namespace {

using namespace std::literals;
using testing::Peer;
using testing::TestBroker;
using Texts = std::vector<std::string>;

std::string frame(std::string_view text) { return concat(text, '\0'); }
std::string receipt(std::string_view id) { return frame(concat("RECEIPT\nreceipt-id:", id, "\n\n")); }

// The value of each header called `name`, in frames whose bodies are plain words.
Texts headers(std::string_view frames, std::string_view name) {
  Texts values;
  const std::string start = concat('\n', name, ':');
  for (std::size_t at = frames.find(start); at != frames.npos; at = frames.find(start, at)) {
    at += start.size();
    values.emplace_back(frames.substr(at, frames.find('\n', at) - at));
  }
  return values;
}

Texts bodies(std::string_view frames) {
  Texts values;
  for (std::size_t at = frames.find("MESSAGE\n"); at != frames.npos; at = frames.find("MESSAGE\n", at)) {
    at = frames.find("\n\n", at) + 2;
    values.emplace_back(frames.substr(at, frames.find('\0', at) - at));
  }
  return values;
}

TestBroker make_broker(std::map<std::string, std::string> settings = {}, const Authorizer* authorizer = nullptr) {
  return TestBroker({.plugins = {braid_plugin()}, .settings = std::move(settings), .authorizer = authorizer});
}

std::unique_ptr<Peer> log_in(TestBroker& broker, std::string_view more_headers = "") {
  std::unique_ptr<Peer> peer = broker.connect("stomp");
  peer->send(frame(concat("CONNECT\naccept-version:1.2\nhost:h\n", more_headers, "\n")));
  EXPECT_EQ(peer->take_received(), frame("CONNECTED\nversion:1.2\nserver:Braid\nheart-beat:1000,1000\n\n"));
  return peer;
}

std::unique_ptr<Peer> subscribe(TestBroker& broker, std::string_view destination, std::string_view ack = "auto") {
  std::unique_ptr<Peer> peer = log_in(broker);
  peer->send(frame(concat("SUBSCRIBE\nid:s\ndestination:", destination, "\nack:", ack, "\n\n")));
  return peer;
}

void send_all(TestBroker& broker, std::string_view destination, const Texts& values) {
  std::string frames;
  for (const std::string& value : values) frames += frame(concat("SEND\ndestination:", destination, "\n\n", value));
  log_in(broker)->send(frames);
}

Texts drain(TestBroker& broker) { return bodies(subscribe(broker, "/queue/q")->take_received()); }

void expect_error(Peer& peer, std::string_view cause) {
  const std::string received = peer.take_received();
  EXPECT_TRUE(received.starts_with("ERROR\n")) << received;
  EXPECT_EQ(std::ranges::count(received, '\0'), 1) << received;
  EXPECT_NE(received.find(cause), received.npos) << received;
  EXPECT_TRUE(peer.closed());
}

TEST(StompConnect, PicksVersion12AndLeavesItsHeadersUnescaped) {
  TestBroker broker = make_broker();
  for (const char* command : {"CONNECT", "STOMP"}) {
    const auto peer = broker.connect("stomp");
    peer->send(frame(concat(command, "\r\naccept-version:1.0,1.2,2.0\r\npasscode:a\\t:b\r\n\r\n")) +
               frame("DISCONNECT\nreceipt:bye\n\n"));
    EXPECT_EQ(peer->take_received(),
              frame("CONNECTED\nversion:1.2\nserver:Braid\nheart-beat:1000,1000\n\n") + receipt("bye"));
    EXPECT_TRUE(peer->closed());
    EXPECT_EQ(peer->close_reason(), "");
  }
}

TEST(StompConnect, RefusesABadStart) {
  TestBroker broker = make_broker();
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {frame("CONNECT\n\n"), "\nversion:1.2\n"},
           {frame("CONNECT\naccept-version:1.1,1.20\n\n"), "only STOMP 1.2"},
           {frame("CONNECT\naccept-version:1.2\nheart-beat:5\n\n"), "not two numbers"},
           {frame("CONNECT\naccept-version:1.2\nheart-beat:-1,0\n\n"), "not two numbers"},
           {"SEND\n", "not CONNECT"}}) {
    const auto peer = broker.connect("stomp");
    peer->send(bytes);
    expect_error(*peer, cause);
  }
}

TEST(StompConnect, GivesUpOnAClientThatDoesNotLogIn) {
  TestBroker broker = make_broker();
  const auto slow = broker.connect("stomp");
  const auto idle = log_in(broker);
  broker.advance(9s);
  slow->send("\n");
  EXPECT_FALSE(slow->closed());
  broker.advance(2s);
  expect_error(*slow, "connect_timeout");
  EXPECT_FALSE(idle->closed());
  EXPECT_EQ(idle->take_received(), "");
}

TEST(StompSend, SendsTheReceiptOnlyOnceDurable) {
  TestBroker broker({.plugins = {braid_plugin()}});
  broker.publish("orders", {{.value = "first"}});
  const std::unique_ptr<Peer> peer = log_in(broker);

  broker.hold_disk(true);
  peer->send("SEND\ndestination:/topic/orders\nreceipt:7\n\nsecond\0"sv);
  EXPECT_EQ(peer->take_received(), "");

  broker.hold_disk(false);
  broker.run();
  EXPECT_EQ(peer->take_received(), "RECEIPT\nreceipt-id:7\n\n\0"sv);
  broker.cut_power();
  EXPECT_EQ(broker.values("orders"), (Texts{"first", "second"}));
}

TEST(StompSend, ReadsFramesWhereverTheyAreSplit) {
  TestBroker broker = make_broker();
  const auto peer = log_in(broker);
  const std::string_view bytes =
      "\r\nSEND\r\ndestination:/queue/q\r\ncontent-length:3\r\ncontent-length:1\r\n\r\n\0\n\0\0\n\n"
      "SEND\ndestination:/queue/q\ndestination:/queue/other\nreceipt:a\\cb\n\nhi\0"sv;
  Texts expected;
  for (std::size_t cut = 0; cut < bytes.size(); ++cut) {
    peer->send(bytes.substr(0, cut));
    EXPECT_EQ(peer->take_received(), "");
    peer->send(bytes.substr(cut));
    EXPECT_EQ(peer->take_received(), receipt("a\\cb"));
    expected.insert(expected.end(), {"\0\n\0"s, "hi"});
  }
  EXPECT_EQ(broker.values("q"), expected);
}

TEST(StompSend, TakesTheLargestBodyInSmallPieces) {
  TestBroker broker = make_broker();
  const auto peer = log_in(broker);
  const std::string piece(1024, 'x');
  peer->send("SEND\ndestination:/topic/t\nreceipt:r\n\n");
  for (std::size_t size = 0; size < kDefaultMaxMessageBytes; size += piece.size()) peer->send(piece);
  peer->send(frame(""));
  EXPECT_EQ(peer->take_received(), receipt("r"));
  EXPECT_EQ(broker.values("t").at(0).size(), kDefaultMaxMessageBytes);
}

TEST(StompSend, AnswersInOrderAndDisconnectsLast) {
  TestBroker broker = make_broker();
  const auto peer = log_in(broker);
  for (const char* topic : {"a", "b", "c"}) broker.publish(topic, {{.value = "old"}});
  broker.hold_disk(true);
  peer->send(frame("SEND\ndestination:/queue/c\nreceipt:1\n\nx") + frame("SEND\ndestination:/topic/b\nreceipt:2\n\ny") +
             frame("SEND\ndestination:/topic/a\n\nz") + frame("DISCONNECT\nreceipt:3\n\n") +
             frame("SEND\ndestination:/topic/a\n\nlate"));
  EXPECT_EQ(peer->take_received(), "");
  EXPECT_FALSE(peer->closed());
  broker.hold_disk(false);
  broker.run();
  EXPECT_EQ(peer->take_received(), receipt("1") + receipt("2") + receipt("3"));
  EXPECT_TRUE(peer->closed());
  EXPECT_EQ(broker.values("a"), (Texts{"old", "z"}));
}

TEST(StompSend, AnswersAFailedWriteWithTheLastFrame) {
  TestBroker broker = make_broker();
  const auto client = broker.client();
  const TopicSpec spec{.name = {"public/default", "t"}, .policy = {.max_message_bytes = 4}};
  ASSERT_TRUE(broker.wait<TopicPtr>([&](auto done) { client->create_topic(spec, std::move(done)); }));
  const auto peer = log_in(broker);
  peer->send(frame("SEND\ndestination:/topic/t\nreceipt:1\n\nfits") +
             frame("SEND\ndestination:/topic/t\nreceipt:2\n\ntoo long") + frame("DISCONNECT\nreceipt:3\n\n"));
  const std::string received = peer->take_received();
  EXPECT_TRUE(received.starts_with(receipt("1") + "ERROR\n")) << received;
  EXPECT_EQ(headers(received, "receipt-id"), (Texts{"1", "2"}));
  EXPECT_TRUE(peer->closed());
}

TEST(StompHeaders, BecomeTheRecordsAndComeBack) {
  TestBroker broker = make_broker();
  const auto peer = subscribe(broker, "/topic/t");
  peer->send(
      frame("SEND\ndestination:/topic/t\ncontent-type:a/b\ncontent-type:c/d\nbraid-key:k\n"
            "x\\c: \\r\\n\\\\c \nx\\c:\nsubscription:forged\n\nhi"));
  const RecordsPtr records = *decode(broker.entries("t").at(0));
  const Record& record = records->all().front();
  EXPECT_EQ(record.content_type, "a/b");
  EXPECT_EQ(record.key, "k");
  EXPECT_EQ(record.timestamp, broker.now());
  ASSERT_EQ(record.headers.size(), 2U);
  EXPECT_EQ(record.headers[0].name, "x:");
  EXPECT_EQ(record.headers[0].value, " \r\n\\c ");

  const std::string received = peer->take_received();
  EXPECT_EQ(
      received,
      frame(concat("MESSAGE\ndestination:/topic/t\nsubscription:s\nmessage-id:", headers(received, "message-id").at(0),
                   "\ncontent-type:a/b\nbraid-key:k\nx\\c: \\r\\n\\\\c \nx\\c:\ncontent-length:2\n\nhi")));
}

TEST(StompHeaders, ThatStompCannotSpellAreLeftOutAndCounted) {
  TestBroker broker = make_broker();
  const std::vector<Header> foreign = {{"n", HeaderType::int16, "\x01\x02"},
                                       {"nul", HeaderType::bytes, "a\0b"sv},
                                       {"latin", HeaderType::bytes, "\xe9"},
                                       {"content-length", HeaderType::text, "99"},
                                       {"", HeaderType::text, "x"}};
  broker.publish("q", {{.headers = foreign}});
  const std::string received = subscribe(broker, "/queue/q")->take_received();
  EXPECT_TRUE(received.ends_with(frame("-0-0\nn:258\nbraid-omitted-headers:4\ncontent-length:0\n\n"))) << received;
}

TEST(StompErrors, NameTheCauseAndClose) {
  TestBroker broker = make_broker({{"stomp.max_body_size", "8"}, {"stomp.max_subscriptions", "2"}});
  const std::string send = "SEND\ndestination:/queue/q\n";
  const auto subscription = [](char id) { return frame(concat("SUBSCRIBE\ndestination:/topic/t\nid:", id, "\n\n")); };
  std::string many_headers = send;
  for (int count = 0; count < 1000; ++count) many_headers += "a:b\n";
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {frame("send\n\n"), "not a command"},
           {frame("CONNECT\naccept-version:1.2\n\n"), "already connected"},
           {frame("BEGIN\ntransaction:t\nreceipt:r\n\n"), "receipt-id:r\nmessage:transactions are not supported"},
           {frame(send + "transaction:t\n\n"), "transactions are not supported"},
           {frame("SEND\n\n"), "needs the header destination"},
           {frame("SEND\ndestination:/queue/\n\n"), "not /queue/NAME"},
           {frame("SEND\ndestination:q\n\n"), "not /queue/NAME"},
           {frame(send), "before the empty line"},
           {send + "plain\n", "not NAME"},
           {send + ":x\n", "not NAME"},
           {send + "a:\\t\n", "undefined escape"},
           {send + "a:b\\\n", "undefined escape"},
           {send + "a:\xff\n", "not UTF-8"},
           {send + "content-length:-1\n\n", "not a size"},
           {send + "content-length:1\n\nab", "longer than its content-length"},
           {send + "content-length:9\n\n", "more than 8 bytes"},
           {send + "\n123456789", "more than 8 bytes"},
           {send + std::string(128 << 10, 'a'), "more than 131072 bytes"},
           {many_headers, "more than 1000 headers"},
           {frame("DISCONNECT\n\nx"), "cannot have a body"},
           {frame("SUBSCRIBE\ndestination:/queue/q\n\n"), "needs the header id"},
           {frame("SUBSCRIBE\ndestination:/queue/q\nid:1\nack:never\n\n"), "ack mode"},
           {subscription('1') + subscription('1'), "already exists"},
           {subscription('1') + subscription('2') + subscription('3'), "max_subscriptions"},
           {frame("UNSUBSCRIBE\nid:1\n\n"), "no subscription"},
           {frame("ACK\n\n"), "needs the header id"},
           {frame("NACK\nid:1@1\n\n"), "no message"},
           {subscription('1') + frame("ACK\nid:1@1\n\n"), "no message"}}) {
    SCOPED_TRACE(cause);
    const auto peer = log_in(broker);
    peer->send(bytes);
    expect_error(*peer, cause);
  }
  EXPECT_EQ(broker.values("q"), Texts{});
}

TEST(StompErrors, FollowTheDeletionOfASubscribedTopic) {
  TestBroker broker = make_broker();
  const auto peer = subscribe(broker, "/queue/q");
  const auto client = broker.client();
  const TopicPtr topic = *client->find_topic(TopicName{"public/default", "q"});
  ASSERT_TRUE(broker.wait([&](Done<> done) { client->delete_topic(topic, TopicRemoval::always, std::move(done)); }));
  expect_error(*peer, "public/default/q");
}

TEST(StompAccess, AUserWhoMayOnlyProduceSendsButDoesNotSubscribe) {
  struct NoConsuming final : Authorizer {
    bool allows(const Identity&, Action action, const Resource&) const override { return action != Action::consume; }
    bool restricts_subjects(const Identity&) const override { return false; }
  } authorizer;
  TestBroker broker = make_broker({}, &authorizer);
  const auto peer = log_in(broker, "login:ann\n");
  peer->send(frame("SEND\ndestination:/queue/q\nreceipt:r\n\nx"));
  EXPECT_EQ(peer->take_received(), receipt("r"));
  peer->send(frame("SUBSCRIBE\ndestination:/queue/q\nid:1\n\n"));
  expect_error(*peer, "may not consume");
}

TEST(StompQueue, KeepsMessagesPastRetentionUntilItsFirstConsumer) {
  TestBroker broker = make_broker({{"retention.replay_window", "1m"}, {"storage.ledger_age", "1m"}});
  send_all(broker, "/queue/q", {"a"});
  send_all(broker, "/topic/t", {"a"});
  broker.cut_power();
  broker.advance(10min);
  EXPECT_EQ(bodies(subscribe(broker, "/queue/t")->take_received()), Texts{});
  EXPECT_EQ(drain(broker), Texts{"a"});
  EXPECT_EQ(drain(broker), Texts{});
}

TEST(StompTopic, GivesEverySubscriberEachNewRecord) {
  TestBroker broker = make_broker({{"stomp.prefetch", "1"}});
  send_all(broker, "/topic/t", {"old"});
  const auto one = subscribe(broker, "/topic/t");
  const auto two = subscribe(broker, "/topic/t");
  broker.move_everything();
  send_all(broker, "/topic/t", {"a", "b", "c"});
  EXPECT_EQ(bodies(one->take_received()), (Texts{"a", "b", "c"}));
  EXPECT_EQ(bodies(two->take_received()), (Texts{"a", "b", "c"}));
}

TEST(StompAck, ClientModeCoversEarlierMessagesOfThatSubscriberOnly) {
  TestBroker broker = make_broker({{"stomp.prefetch", "2"}});
  send_all(broker, "/queue/q", {"a", "b", "c", "d", "e", "f"});
  auto one = subscribe(broker, "/queue/q", "client");
  auto two = subscribe(broker, "/queue/q", "client");
  EXPECT_EQ(bodies(one->take_received()), (Texts{"a", "b"}));
  const std::string received = two->take_received();
  EXPECT_EQ(bodies(received), (Texts{"c", "d"}));
  two->send(frame(concat("ACK\nid:", headers(received, "ack").at(1), "\n\n")));
  EXPECT_EQ(bodies(two->take_received()), (Texts{"e", "f"}));
  one.reset();
  two.reset();
  EXPECT_EQ(drain(broker), (Texts{"a", "b", "e", "f"}));
}

TEST(StompAck, AnIndividualOneIsDurableByTheNextReceiptThatCoversIt) {
  for (const std::string& rest : {frame("receipt:r\n\n"), frame("\n") + frame("DISCONNECT\nreceipt:r\n\n"),
                                  frame("\n") + frame("UNSUBSCRIBE\nid:s\nreceipt:r\n\n")}) {
    SCOPED_TRACE(rest);
    TestBroker broker = make_broker();
    send_all(broker, "/queue/q", {"a", "b", "c"});
    const auto peer = subscribe(broker, "/queue/q", "client-individual");
    const Texts acks = headers(peer->take_received(), "ack");
    broker.hold_disk(true);
    peer->send(concat("ACK\nid:", acks.at(1), '\n', rest));
    EXPECT_EQ(peer->take_received(), "");
    broker.hold_disk(false);
    broker.run();
    EXPECT_EQ(peer->take_received(), receipt("r"));
    broker.cut_power();
    EXPECT_EQ(drain(broker), (Texts{"a", "c"}));
  }
}

TEST(StompAck, NackRedeliversUnderTheSameMessageId) {
  for (const auto& [mode, again] : {std::pair("client", Texts{"a", "b"}), std::pair("client-individual", Texts{"b"})}) {
    TestBroker broker = make_broker();
    send_all(broker, "/queue/q", {"a", "b", "c"});
    const auto peer = subscribe(broker, "/queue/q", mode);
    const std::string first = peer->take_received();
    EXPECT_EQ(headers(first, "redelivered"), Texts{});
    const std::string nack = frame(concat("NACK\nid:", headers(first, "ack").at(1), "\n\n"));
    peer->send(nack);
    const std::string second = peer->take_received();
    ASSERT_EQ(bodies(second), again);
    EXPECT_EQ(headers(second, "redelivered"), Texts(again.size(), "true"));
    EXPECT_EQ(headers(second, "message-id").back(), headers(first, "message-id").at(1));
    peer->send(nack);
    expect_error(*peer, "no message");
  }
}

TEST(StompUnsubscribe, GivesBackWhatIsHeldAndFreesTheId) {
  TestBroker broker = make_broker();
  send_all(broker, "/queue/q", {"a"});
  const auto peer = subscribe(broker, "/queue/q", "client");
  EXPECT_EQ(bodies(peer->take_received()), Texts{"a"});
  peer->send(frame("UNSUBSCRIBE\nid:s\nreceipt:r\n\n"));
  send_all(broker, "/queue/q", {"b"});
  EXPECT_EQ(peer->take_received(), receipt("r"));
  peer->send(frame("SUBSCRIBE\nid:s\ndestination:/queue/q\n\n"));
  EXPECT_EQ(bodies(peer->take_received()), (Texts{"a", "b"}));
}

TEST(StompLogin, NeedsThePasswordOnceThereAreUsers) {
  TestBroker broker = make_broker({{"auth.superuser", "ops"}, {"auth.superuser_password", "right one"}});
  const auto peer = broker.connect("stomp");
  peer->send(frame("CONNECT\naccept-version:1.2\nlogin:ops\npasscode:wrong one\n\n"));
  broker.advance(5s);
  EXPECT_TRUE(peer->take_received().starts_with("ERROR\n"));
  EXPECT_TRUE(peer->closed());
  EXPECT_FALSE(log_in(broker, "login:ops\npasscode:right one\n")->closed());
}

TEST(StompLogin, IsRefusedAtTheNamespacesLimit) {
  TestBroker broker = make_broker();
  const auto client = broker.client();
  ASSERT_TRUE(broker.wait([&](auto done) {
    const auto limit = [](NamespacePolicy& policy) { policy.max_connections = 1; };
    client->tenancy().edit_namespace_policy("public/default", limit, std::move(done));
  }));
  const auto first = log_in(broker);
  const auto second = broker.connect("stomp");
  second->send(frame("CONNECT\naccept-version:1.2\n\n"));
  expect_error(*second, "limit of 1 connection");
}

TEST(StompHeartBeats, GoOutAtTheSlowerSidesPace) {
  TestBroker broker = make_broker();
  const auto peer = log_in(broker, "heart-beat:0,4000\n");
  for (int interval = 0; interval < 5; ++interval) {
    broker.advance(4s);
    EXPECT_EQ(peer->take_received(), "\n\n");
  }
}

TEST(StompHeartBeats, MustKeepComing) {
  TestBroker broker = make_broker();
  const auto peer = log_in(broker, "heart-beat:10,0\n");
  for (int beat = 0; beat < 5; ++beat) {
    broker.advance(1900ms);
    peer->send("\n");
  }
  EXPECT_FALSE(peer->closed());
  broker.advance(3s);
  expect_error(*peer, "heart-beats have stopped");
}

TEST(StompHeartBeats, AreNotMissedWhileTheBrokerDoesNotRead) {
  TestBroker broker = make_broker();
  const auto peer = log_in(broker, "heart-beat:1000,0\n");
  broker.hold_disk(true);
  peer->send(frame("SEND\ndestination:/topic/new\nreceipt:r\n\nx"));
  broker.advance(20s);
  broker.hold_disk(false);
  broker.run();
  EXPECT_EQ(peer->take_received(), receipt("r"));
  EXPECT_FALSE(peer->closed());
}

}  // namespace
}  // namespace braid::stomp
