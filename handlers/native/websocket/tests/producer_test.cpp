#include "braid/formats.h"
#include "braid/users.h"
#include "native/tests/wire_client.h"
#include "native/websocket/tests/fixture.h"

namespace braid::native::websocket {
namespace {

using Producing = WebSocketApi;

TEST_F(Producing, AnswersOnlyOnceTheMessageIsDurable) {
  const Socket socket = producer();
  socket.publish("first");
  broker.hold_disk(true);
  socket.send(R"({"payload":"aGk=","context":5})");
  EXPECT_EQ(socket.receive(), Texts{});
  broker.hold_disk(false);

  const EntryId id = broker.entries("t").at(1)->id;
  ASSERT_LT(id.ledger, 128);
  const std::string wire =
      concat('\x08', static_cast<char>(id.ledger), '\x10', static_cast<char>(id.entry), '\x30', '\0');
  EXPECT_EQ(socket.receive(), Texts{concat(R"({"result":"ok","messageId":")", to_base64(wire),
                                           R"(","context":"5","errorCode":0,"schemaVersion":0})")});
  broker.cut_power();
  EXPECT_EQ(broker.values("t"), (Texts{"first", "hi"}));
}

TEST_F(Producing, StoresEachFieldForOtherProtocols) {
  const Socket socket = producer();
  socket.publish("v",
                 R"(,"key":"k","properties":{"n":1.50},"eventTime":"2020-01-02T03:04:05.1+01:00","deliverAt":77.5)");
  socket.publish("v", R"(,"key":null,"deliverAt":77,"deliverAfterMs":"500","unknown":[{"key":"x"},null])");
  const RecordsPtr first = *decode(broker.entries("t").at(0));
  const Record& record = first->all().front();
  EXPECT_EQ(record.key, "k");
  ASSERT_EQ(record.headers.size(), 1);
  EXPECT_EQ(record.headers[0].value, "1.50");
  EXPECT_EQ(record.timestamp, 1'577'930'645'100);
  EXPECT_EQ(record.deliver_at, 77);
  const RecordsPtr second = *decode(broker.entries("t").at(1));
  EXPECT_EQ(second->all().front().key, std::nullopt);
  EXPECT_EQ(second->all().front().deliver_at, broker.now() + 500);
}

TEST_F(Producing, NamesWhatIsWrongWithAMessageAndGoesOn) {
  const Socket socket = producer();
  std::string many = "0";
  for (int i = 0; i < 65'536; ++i) many += ",0";
  const auto with = [](std::string_view members) { return concat(R"({"payload":"",)", members, '}'); };
  const std::vector<std::array<std::string, 3>> cases{
      {"{", "3", "not JSON"},
      {"[]", "3", "not a JSON object"},
      {with(R"("context":{})"), "3", "context must be"},
      {with(R"("properties":{"a":null})"), "3", "properties must be"},
      {with(concat(R"("x":)", std::string(16, '['), std::string(16, ']'))), "3", "deeper than 16"},
      {with(concat(R"("x":[)", many, ']')), "3", "over 65536 JSON values"},
      {"{}", "7", "payload is missing"},
      {R"({"payload":"!"})", "7", "not base64"},
      {with(R"("eventTime":"2021-02-29T00:00:00Z")"), "7", "eventTime"},
      {with(R"("eventTime":"2021-02-28T00:00:00")"), "7", "eventTime"},
      {with(R"("deliverAt":"soon")"), "7", "deliverAt"},
      {with(R"("deliverAfterMs":1e300)"), "7", "deliverAfterMs"},
      {with(R"("replicationClusters":["west"])"), "8", "replication"},
      {with(concat(R"("context":")", std::string(16'385, 'c'), '"')), "8", "context is over"},
      {with(concat(R"("key":")", std::string(256 << 10, 'k'), '"')), "8", "key and properties"},
  };
  for (const auto& [text, code, cause] : cases) {
    const std::string answer = socket.ask(text);
    EXPECT_EQ(member(answer, "result"), "send-error:" + code) << answer;
    EXPECT_TRUE(contains(answer, cause)) << answer;
  }
  EXPECT_TRUE(contains(socket.ask(R"({"context":"a\"\n"})"), R"("context":"a\"\u000a")"));
  socket.publish("good");
  EXPECT_EQ(broker.values("t"), Texts{"good"});
}

TEST_F(Producing, RefusesBadParametersBeforeMakingTheTopic) {
  for (const Query& query :
       {Query{{"encryptionKeys", "k"}}, Query{{"hashingScheme", "md5"}}, Query{{"initialSequenceId", "1x"}},
        Query{{"batchingEnabled", "yes"}}, Query{{"producerName", std::string(513, 'n')}}}) {
    EXPECT_EQ(producer(query).peer, nullptr) << query.begin()->first;
  }
  EXPECT_TRUE(broker.client()->list_topics("public/default").empty());
  EXPECT_TRUE(producer({}, "t-partition-0").peer->close_reason().starts_with("404 "));
  scheme = "lasting";
  EXPECT_EQ(producer().peer, nullptr);
}

TEST_F(Producing, RoutesKeysAsTheJavaClientDoes) {
  create(7);
  // Java's hashes are 99162322, -2147483648 and 1772899; Murmur3's is 613153351.
  const Socket socket = producer();
  socket.publish("plain", R"(,"key":"hello")");
  socket.publish("negative", R"(,"key":"polygenelubricants")");
  socket.publish("surrogates", R"(,"key":"\ud83d\ude00")");
  producer({{"hashingScheme", "Murmur3_32Hash"}}).publish("murmur", R"(,"key":"hello")");
  std::map<std::string, PartitionIndex> places;
  for (PartitionIndex partition = 0; partition < 7; ++partition) {
    for (const std::string& value : broker.values("t", partition)) places[value] = partition;
  }
  EXPECT_EQ(places,
            (decltype(places){
                {"plain", 99162322 % 7}, {"negative", 0}, {"surrogates", 1772899 % 7}, {"murmur", 613153351 % 7}}));
}

TEST_F(Producing, SpreadsMessagesWithoutAKeyOnlyIfAskedAndFollowsGrowth) {
  create(2);
  publish({"a", "b", "c", "d"});
  EXPECT_EQ(broker.values("t", 0).size() * broker.values("t", 1).size(), 0);

  const Socket socket = producer({{"messageRoutingMode", "RoundRobinPartition"}, {"producerName", "p"}});
  alter({.partitions = 3});
  for (int i = 0; i < 6; ++i) socket.publish("spread");
  EXPECT_EQ(broker.values("t", 2).size(), 2);
  EXPECT_TRUE(producer({{"producerName", "p"}}, "t-partition-2").peer->close_reason().starts_with("409 "));
  producer({}, "t-partition-2").publish("aimed", R"(,"key":"hello")");
  EXPECT_EQ(broker.values("t", 2).back(), "aimed");
}

TEST_F(Producing, StopsReadingWhileAThousandMessagesAreUnanswered) {
  const Socket socket = producer();
  socket.publish("first");
  broker.hold_disk(true);
  std::string burst;
  for (int i = 0; i < 1000; ++i) burst += Socket::framed(R"({"payload":""})");
  socket.peer->send(burst + Socket::framed("answered at once if it is read"));
  EXPECT_EQ(socket.receive(), Texts{});
  broker.hold_disk(false);
  EXPECT_EQ(socket.receive().size(), 1001);
}

TEST_F(Producing, GivesWayToAnExclusiveProducerOnceItsMessagesAreStored) {
  namespace wire = pulsar_wire;
  const Socket socket = producer();
  wire::WireClient fencing(broker);
  broker.hold_disk(true);
  socket.send(R"({"payload":"b2xk"})");
  fencing.send(wire::frame(wire::kProducer,
                           wire::str(1, wire::full("t")) + wire::num(2, 1) + wire::num(3, 7) + wire::num(10, 3)));
  broker.hold_disk(false);
  EXPECT_EQ(member(socket.receive().at(0), "result"), "ok");
  EXPECT_EQ(fencing.take().at(0).type, wire::kProducerSuccess);

  EXPECT_EQ(member(socket.publish("late"), "result"), "send-error:8");
  EXPECT_TRUE(socket.peer->closed());
  EXPECT_TRUE(producer().peer->close_reason().starts_with("409 "));
  EXPECT_EQ(broker.values("t"), Texts{"old"});
}

TEST_F(Producing, EndsWithItsTopic) {
  const Socket socket = producer();
  alter({.terminate = true});
  EXPECT_TRUE(producer().peer->close_reason().starts_with("503 "));
  delete_topic();
  EXPECT_EQ(member(socket.publish("lost"), "result"), "send-error:8");
  EXPECT_TRUE(socket.peer->closed());
}

class ProducingWithSettings : public WebSocketApi {
 protected:
  ProducingWithSettings() : WebSocketApi({{"native.deduplication", "true"}, {"native.max_message_bytes", "1KiB"}}) {}
};

TEST_F(ProducingWithSettings, ANameGoesOnFromItsLastSequenceUnlessItSaysWhere) {
  producer({{"producerName", "p"}}).publish("0");
  producer({{"producerName", "p"}}).publish("1");
  const Socket again = producer({{"producerName", "p"}, {"initialSequenceId", "0"}});
  EXPECT_EQ(member(again.publish("1 again"), "result"), "ok");
  again.publish("2");
  EXPECT_EQ(broker.values("t"), (Texts{"0", "1", "2"}));
}

TEST_F(ProducingWithSettings, KeepsToTheSizeLimit) {
  EXPECT_EQ(member(producer().publish(std::string(1024, 'x')), "result"), "ok");
  EXPECT_TRUE(contains(producer().publish(std::string(1025, 'x')), "native.max_message_bytes"));
}

class OnlyAda final : public Authorizer {
 public:
  bool allows(const Identity& identity, Action /*action*/, const Resource& /*resource*/) const override {
    return identity.user == "ada" || identity.user == kInternalUser;
  }
  bool restricts_subjects(const Identity& /*identity*/) const override { return false; }
};

const OnlyAda kOnlyAda;

class Guarded : public WebSocketApi {
 protected:
  Guarded() : WebSocketApi({}, &kOnlyAda) {}

  std::string status(const std::string& kind, const std::string& authorization, Query query = {}) {
    HttpRequest asked = request(kind, "t", std::move(query));
    asked.headers["authorization"] = authorization;
    return broker.connect_websocket(asked)->close_reason().substr(0, 3);
  }
};

TEST_F(Guarded, ActsAsTheUserThatTheTokenOrElseTheHeaderNames) {
  const std::string ada = "Basic " + to_base64("ada:secret");
  for (const char* kind : {"producer", "consumer", "reader"}) {
    EXPECT_EQ(status(kind, ada), "");
    EXPECT_EQ(status(kind, "Basic " + to_base64("bob:secret")), "403");
    EXPECT_EQ(status(kind, "Digest x"), "401");
    EXPECT_EQ(status(kind, ada, {{"token", "nobody's"}}), "403");
  }
}

}  // namespace
}  // namespace braid::native::websocket
