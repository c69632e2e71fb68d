#include <chrono>

#include "braid/formats.h"
#include "mqtt/tests/fixture.h"

// What MQTT 5 adds within one connection.
namespace braid::mqtt::tests {
namespace {

using namespace std::chrono_literals;

struct Bad {
  std::string packet;
  std::string code;
  std::string explanation;
};

constexpr std::string_view kAllProperties =
    "02 0000003c  01 01  03 <'text/plain'>  08 <'re/ply'>  09 <00ff>  26 <'k'> <'1'>  26 <'a'> <>  26 <'k'> <'2'>";

TEST_F(Mqtt, ServesAVersion5ConversationWhereverItIsSplit) {
  const std::string stream = bytes(
      "10 13 0004 'MQTT' 05 02 0000 05 11 00000000 0001 'c'"
      "82 09 0001 00 0003 'x/+' 01"
      "32 0c 0003 'a/b' 0007 02 0101 'hi'"
      "a2 0b 0002 00 0003 'x/+' 0001 'y'"
      "e0 02 00 00");
  for (std::size_t cut = 0; cut < stream.size(); ++cut) {
    Device device = dial();
    device->send(stream.substr(0, cut));
    device->send(stream.substr(cut));
    ASSERT_TRUE(
        device.got("20 0e 00 00 0b 21 2000 27 01040000 22 0040  90 04 0001 00 01  40 02 0007"
                   "b0 05 0002 00 00 11"))
        << cut;
    EXPECT_TRUE(device->closed());
    EXPECT_EQ(device->close_reason(), "");
  }
}

TEST_F(Mqtt, RefusesABadVersion5ConnectWithItsCode) {
  const auto hello = [](std::string_view properties) { return connect5_packet("c", kClean, properties); };
  const auto will = [](std::string_view rest) { return connect5_packet("c", kClean | 0x04, "", rest); };
  const std::vector<Bad> cases{
      {hello("15 <'SCRAM-SHA-1'>"), "8c", "SCRAM-SHA-1"},
      {hello("16 <00>"), "82", "without an Authentication Method"},
      {hello("11 00000001 11 00000001"), "82", "twice"},
      {hello("21 0000"), "82", "Receive Maximum"},
      {hello("27 00000000"), "82", "Maximum Packet Size"},
      {hello("17 02"), "82", "Request Problem Information"},
      {hello("19 02"), "82", "Request Response Information"},
      {hello("01 00"), "81", "cannot have"},
      {hello("7f"), "81", "cannot have"},
      {hello("11 0000"), "81", "add up"},
      {hello("26 <ff> <>"), "81", "UTF-8"},
      {hello("27 0000000f"), "95", ""},
      {connect5_packet("c", kClean | 0x01), "81", "flags"},
      {connect5_packet(std::string(1025, 'c'), kClean), "85", "client id"},
      {connect5_packet("secret-device", kClean), "87", "may not"},
      {will("[23 0001] <'w'> <>"), "81", "the will cannot have"},
      {will("[08 <'a/#'>] <'w'> <>"), "82", "Response Topic"},
      {will("[] <'$SYS/w'> <>"), "87", "$SYS/"},
  };
  configure({}, 1, &kDeniesSecrets);
  for (const auto& [request, code, explanation] : cases) {
    Device device = dial();
    device->send(request);
    EXPECT_TRUE(device.got_explained(0x20, "00" + code, explanation)) << to_hex(request);
    EXPECT_TRUE(device->closed());
  }
  connect5("c", kClean | 0x40, "19 01  26 <'k'> <'v'>  26 <'k'> <'v'>", "<'a password alone'>");
}

TEST_F(Mqtt, SaysWhyItDisconnectsAVersion5Client) {
  const std::vector<Bad> cases{
      {"10 00", "82", "second time"},
      {"f0 00", "82", "reason code 0"},
      {"f0 [19 [15 <'SCRAM-SHA-256'>]]", "82", "Authentication Method"},
      {"00", "81", "type 0"},
      {"c0 80 00", "81", "more bytes than it needs"},
      {"30 ff ff ff 7f", "95", "max_packet_size"},
      {"36 [<'t'> 0001 00]", "81", "QoS 3"},
      {"30 [<'t'>]", "81", "ends before"},
      {"30 [<'t'> 80 00]", "81", "length is invalid"},
      {"30 [<'t/+'> 00]", "82", "topic"},
      {"30 [<> 00]", "82", "topic"},
      {"30 [<ff> 00]", "81", "topic"},
      {concat("30 [<'", std::string(256, '/'), "'> 00]"), "90", "levels"},
      {"30 [<'t'> [01 02]]", "82", "Payload Format Indicator"},
      {"30 [<'t'> [03 <> 03 <>]]", "82", "twice"},
      {"30 [<'t'> [03 <00>]]", "81", "Content Type"},
      {"30 [<'t'> [0b 01]]", "82", "Subscription Identifier"},
      {"30 [<'t'> [08 <'+'>]]", "82", "Response Topic"},
      {"30 [<'t'> [11 00000001]]", "81", "cannot have"},
      {"30 [<'t'> [23 0000]]", "94", "Topic Alias 0"},
      {"30 [<'t'> [23 0041]]", "94", "max_topic_aliases"},
      {"30 [<> [23 0001]]", "82", "not been given"},
      {"30 [<'$SYS/broker/uptime'> 00]", "87", "$SYS/"},
      {"30 [<'secret'> 00]", "87", "may not"},
      {"40 [0001 92]", "82", "reason code"},
      {"62 [0001 10]", "82", "reason code"},
      {"40 [0001 00 [] 00]", "81", "goes on"},
      {"82 [0001 [0b 00] <'t'> 00]", "82", "cannot be 0"},
      {"82 [0001 [0b 01 0b 02] <'t'> 00]", "82", "twice"},
      {"82 [0001 [] <'t'> 03]", "82", "QoS 3"},
      {"82 [0001 [] <'t'> 30]", "82", "Retain Handling"},
      {"82 [0001 [] <'t'> 40]", "81", "reserved"},
      {"82 [0001 [] <'$share/g/t'> 04]", "82", "No Local"},
      {"82 [0001 []]", "82", "no filter"},
      {"a2 [0001 [0b 01] <'t'>]", "81", "cannot have"},
      {"e0 [8e]", "82", "reason code"},
      {"e0 [00 [11 00000001]]", "82", "cannot raise"},
  };
  configure({}, 1, &kDeniesSecrets);
  for (const auto& [request, code, explanation] : cases) {
    Device device = connect5("c");
    device.send(request);
    EXPECT_TRUE(device.got_explained(0xe0, code, explanation)) << request;
    EXPECT_TRUE(device->closed());
  }
}

TEST_F(Mqtt, TellsOfATakeoverAndOfTheLimitsThatItSets) {
  configure({{"mqtt.max_keep_alive", "10s"}, {"mqtt.session_expiry", "1m"}});
  const std::string welcome = concat("20 [00 00 [", kLimits, "11 0000003c  13 000a]]");
  Device old = dial();
  old->send(connect5_packet("c", kClean, "11 ffffffff"));
  EXPECT_TRUE(old.got(welcome));
  Device next = dial();
  next->send(connect5_packet("c", kClean, "11 0000003d"));
  EXPECT_TRUE(next.got(welcome));
  EXPECT_TRUE(old.got("e0 02 8e 00"));
  broker().advance(15s);
  EXPECT_TRUE(next.got_explained(0xe0, "8d", "keep-alive"));
}

TEST_F(Mqtt, AssignsAClientIdThatResumesItsSession) {
  Values ids;
  for (int i = 0; i < 2; ++i) {
    Device device = dial();
    device->send(connect5_packet("", kPersistent, kForAnHour));
    const std::string answer = device->take_received();
    ids.push_back(answer.substr(19));
    EXPECT_EQ(answer, bytes(concat("20 [00 00 [", kLimits, "12 <'", ids.back(), "'>]]")));
  }
  EXPECT_NE(ids[0], ids[1]);
  resume5(ids[0]);
}

TEST_F(Mqtt, ForwardsEveryPropertyAndStoresThemAsFields) {
  Device modern = connect5("modern");
  Device older = connect("older");
  modern.subscribe5("t", "01");
  older.subscribe("t", 1);
  post5(concat("33 [<'t'> 0005 [23 0001", kAllProperties, "] 'x']"));
  EXPECT_TRUE(modern.got(concat("32 [<'t'> 0001 [", kAllProperties, "] 'x']")));
  EXPECT_TRUE(older.got("32 06 0001 't' 0001 'x'"));
  modern.subscribe5("t", "00", "", concat("31 [<'t'> [", kAllProperties, "] 'x']"));
  post5("30 [<'t'> [01 00] 'y']");
  post(0, "t", "z");
  EXPECT_TRUE(modern.got("30 [<'t'> [01 00] 'y']  30 [<'t'> [] 'z']"));

  const RecordsPtr records = *decode(broker().entries("t").at(0));
  const Record& record = *records->at(0);
  EXPECT_EQ(record.content_type, "text/plain");
  EXPECT_EQ(record.reply_to, "re/ply");
  EXPECT_EQ(record.correlation_id, bytes("00ff"));
  EXPECT_EQ(record.expires_at, broker().now() + 60'000);
  ASSERT_EQ(record.headers.size(), 3U);
  EXPECT_EQ(record.headers[2].value, "2");
}

TEST_F(Mqtt, GivesAForeignRecordItsPlaceAndOnlyLegalFields) {
  Device device = connect5("c");
  device.subscribe5("t", "00");
  const std::string huge(65'536, 'h');
  const std::string seven = bytes("00000007");
  const std::vector<Header> headers{{"n", HeaderType::int32, seven},     {"binary", HeaderType::bytes, "\xff"},
                                    {"line", HeaderType::text, "a\nb"},  {"huge", HeaderType::text, huge},
                                    {"non", HeaderType::text, "\uffff"}, {"braid-offset", HeaderType::text, "9"},
                                    {"é", HeaderType::text, "€"}};
  broker().publish(
      "t", {{.value = "x", .content_type = "a/b", .correlation_id = "\xff", .reply_to = "r"},
            {.value = "y", .headers = headers, .content_type = "\x01", .correlation_id = huge, .reply_to = "a+"}});
  EXPECT_TRUE(
      device.got("30 [<'t'> [03 <'a/b'> 08 <'r'> 09 <ff> 26 <'braid-partition'> <'0'> 26 <'braid-offset'> <'0'>] 'x']"
                 "30 [<'t'> [26 <'reply-to'> <'a+'>  26 <'n'> <'7'>  26 <'é'> <'€'>  26 <'braid-omitted-headers'> <'6'>"
                 "           26 <'braid-partition'> <'0'>  26 <'braid-offset'> <'1'>] 'y']"));
}

TEST_F(Mqtt, RefusesSinglePublishesAndGoesOn) {
  for (const std::string_view expiry : {std::string_view(), kForAnHour}) {
    configure({}, 1, &kDeniesSecrets);
    Device device = connect5("c", kClean, concat(expiry, "17 00"));
    EXPECT_TRUE(
        device.ask("32 [<'a'> 0001 [] 'x']  32 [<'secret'> 0002 []]  34 [<'$SYS/x'> 0003 []]"
                   "34 [<'secret'> 0004 []]  3c [<'secret'> 0004 []]  34 [<'a'> 0005 [] 'y']",
                   "40 02 0001  40 04 0002 87 00  50 04 0003 87 00  50 04 0004 87 00  50 02 0005"));
    EXPECT_TRUE(device.ask("62 02 0003  62 02 0005", "70 04 0003 92 00  70 02 0005"));
    EXPECT_TRUE(device.ask("34 [<'a'> 0004 [] 'z']", "50 02 0004"));
    EXPECT_EQ(broker().values("a"), (Values{"x", "y", "z"}));
  }
}

TEST_F(Mqtt, ExplainsARefusalOnlyWhereThatFits) {
  configure({{"mqtt.max_subscriptions", "1"}}, 1, &kDeniesSecrets);
  Device device = connect5("c");
  device.send("32 [<'secret'> 0002 []]");
  EXPECT_TRUE(device.got_explained(0x40, "0002 87", "may not produce"));
  device.send("82 [0001 [] <'secret'> 00]");
  EXPECT_TRUE(device.got_explained(0x90, "0001", "may not consume"));
  device = connect5("small", kClean, "27 00000020");
  EXPECT_TRUE(device.ask("32 [<'secret'> 0002 []]", "40 04 0002 87 00"));
  EXPECT_TRUE(device.ask("82 [0001 [] <'secret'> 00 <'$share/g'> 00 <'$share/g/$SYS/#'> 00 <'a'> 02 <'b'> 00]",
                         "90 [0001 [] 87 8f 9e 02 97]"));
  EXPECT_TRUE(device.ask("00", "e0 02 81 00"));
}

TEST_F(Mqtt, UsesTopicAliasesBothWays) {
  Device device = connect5("c", kClean, "22 0001");
  device.subscribe5("t/+", "00");
  EXPECT_TRUE(
      device.ask("30 [<'t/a'> [23 0040] '1']  30 [<> [23 0040] '2']  30 [<'t/b'> [23 0040] '3']  30 [<> [23 0040] '4']",
                 "30 [<'t/a'> [23 0001] '1']  30 [<> [23 0001] '2']  30 [<'t/b'> [] '3']  30 [<'t/b'> [] '4']"));
}

TEST_F(Mqtt, StopsInsideAReadWhoseAliasesStandForTooMuch) {
  Device device = connect5("c");
  const std::string level(60'000, 'x');
  device.send(concat("30 [<'t/a", level, "'> [23 0001]]  30 [<'t/b", level, "'> [23 0002]]"));
  std::string packets;
  for (int pair = 0; pair < 1000; ++pair) packets += bytes("30 [<> [23 0001]]  30 [<> [23 0002]]");
  EXPECT_LT(device.offer(packets), packets.size() / 2);
  broker().run();
  EXPECT_TRUE(device.ask("c0 00", "d0 00"));
}

TEST_F(Mqtt, KeepsToReceiveMaximumBothWays) {
  configure({{"mqtt.receive_maximum", "2"}});
  Device device = dial();
  device->send(connect5_packet("c", kClean, "21 0001"));
  EXPECT_TRUE(device.got("20 [00 00 [21 0002 27 01040000 22 0040]]"));
  device.subscribe5("t", "02");
  for (const char* payload : {"a", "b", "c"}) post(2, "t", payload);
  EXPECT_TRUE(device.got("34 [<'t'> 0001 [] 'a']"));
  EXPECT_TRUE(device.ask("50 02 0001  c0 00", "62 02 0001  d0 00"));
  EXPECT_TRUE(device.ask("70 02 0001", "34 [<'t'> 0002 [] 'b']"));
  EXPECT_TRUE(device.ask("50 [0002 80 [1f <'no'>]]", "34 [<'t'> 0003 [] 'c']"));
  EXPECT_TRUE(device.ask("50 02 0009", "62 04 0009 92 00"));

  EXPECT_TRUE(device.ask("34 [<'u'> 0001 []]  34 [<'u'> 0002 []]", "50 02 0001  50 02 0002"));
  EXPECT_TRUE(device.ask("62 02 0001  34 [<'u'> 0003 []]", "70 02 0001  50 02 0003"));
  device.send("32 [<'u'> 0004 []]");
  EXPECT_TRUE(device.got_explained(0xe0, "93", "mqtt.receive_maximum"));
}

TEST_F(Mqtt, LeavesOutAMessagePastTheClientsMaximumPacketSize) {
  post(1, "t", "0123456789abc", true);
  Device device = connect5("c", kClean, "27 00000014  21 0001  22 0001");
  device.subscribe5("t", "01");
  post(1, "t", "0123456789abc");
  post(1, "t", "0123456789ab");
  EXPECT_TRUE(device.got("32 12 0001 't' 0001 00 '0123456789ab'"));
}

TEST_F(Mqtt, HonoursNoLocalForEachSubscription) {
  Device device = connect5("c");
  Device other = connect5("other");
  EXPECT_TRUE(device.ask("31 [<'t/r'> [] 'mine']", ""));
  device.subscribe5("t/#", "04", "0b 01");
  device.subscribe5("t/b", "00", "0b 02");
  other.subscribe5("t/a", "04");
  EXPECT_TRUE(device.ask("30 [<'t/a'> [] '1']  30 [<'t/b'> [] '2']", "30 [<'t/b'> [0b 02] '2']"));
  EXPECT_TRUE(other.ask("30 [<'t/a'> [] '3']", "30 [<'t/a'> [] '1']"));
  EXPECT_TRUE(device.got("30 [<'t/a'> [0b 01] '3']"));
}

TEST_F(Mqtt, HonoursRetainHandlingAndRetainAsPublished) {
  post(0, "t", "old", true);
  Device device = connect5("c");
  device.subscribe5("+", "20");
  device.subscribe5("t", "10", "0b 05", "31 [<'t'> [0b 05] 'old']");
  device.subscribe5("t", "18");
  post(0, "t", "kept", true);
  post(0, "t", "passing");
  post(0, "u", "kept", true);
  EXPECT_TRUE(device.got("31 [<'t'> [] 'kept']  30 [<'t'> [] 'passing']  30 [<'u'> [] 'kept']"));
}

TEST_F(Mqtt, SendsTheIdentifierOfEveryMatchingSubscription) {
  for (const int padding : {0, 9}) {
    Device device = connect5("c");
    for (int i = 0; i < padding; ++i) device.subscribe5(concat("unused/", i), "00", "0b 09");
    device.subscribe5("#", "00", "0b ff ff ff 7f");
    device.subscribe5("a/+", "01");
    device.subscribe5("a/b", "00", "0b 01");
    device.subscribe5("a/b", "00", "0b 02");
    post(1, "a/b", "x");
    EXPECT_TRUE(device.got("32 [<'a/b'> 0001 [0b ffffff7f 0b 02] 'x']"));
  }
}

TEST_F(Mqtt, DropsWhatExpiresBeforeItIsSentAndCountsDownTheRest) {
  Device device = connect5("c", kClean, "21 0001");
  device.subscribe5("t", "01");
  post5("32 [<'t'> 0001 [02 00000000] 'now']");
  EXPECT_TRUE(device.got("32 [<'t'> 0001 [02 00000000] 'now']"));
  post5("32 [<'t'> 0001 [02 00000003] 'short']  32 [<'t'> 0002 [02 0000000a] 'long']  31 [<'r'> [02 00000005] 'kept']");
  broker().advance(3s);
  EXPECT_TRUE(device.ask("40 02 0001", "32 [<'t'> 0002 [02 00000007] 'long']"));
  device.send("40 02 0002");
  device.subscribe5("r", "00", "", "31 [<'r'> [02 00000002] 'kept']");
  broker().advance(2s);
  device.subscribe5("r", "00");
}

}  // namespace
}  // namespace braid::mqtt::tests
