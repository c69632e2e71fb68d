// The handshake, framing, and what a connection survives.
#include "native/scene.h"

namespace conformance::native {
namespace {

Fields greeting(int version) {
  const Endpoint broker = endpoint(Protocol::native);
  const std::string token = broker.password.empty() ? "" : bytes_field(5, "token") + bytes_field(3, broker.password);
  Socket socket(broker);
  socket.send(frame(kConnect, bytes_field(1, "conformance") + number_field(4, version) + token));
  return receive_frame(socket, kConnected).command;
}

CASE(Connection, AgreesOnTheLowerProtocolVersion, "Pulsar binary protocol, Connection establishment") {
  const Fields connected = greeting(15);
  EXPECT_NE(connected.bytes(1), "");
  EXPECT_EQ(connected.number(2), 15U);
  EXPECT_GE(connected.number(3), 1U << 20) << "max_message_size";
}

CASE(Connection, AnswersAPingSentOneByteAtATime, "Pulsar binary protocol, Keep Alive") {
  Socket socket = connect_raw();
  for (const char byte : frame(kPing, "")) socket.send({&byte, 1});
  EXPECT_EQ(receive_frame(socket).type, kPong);
}

CASE(Connection, EndsOnAnOversizedFrame, "Pulsar binary protocol, Framing: a frame has a maximum size") {
  Socket bystander = connect_raw();
  Socket socket = connect_raw();
  socket.try_send(big_endian(1 << 30, 4) + std::string(64, 'x'));
  EXPECT_EQ(show(socket.receive_until_closed()), show(""));
  bystander.send(frame(kPing, ""));
  EXPECT_EQ(receive_frame(bystander).type, kPong);
}

CASE(Connection, EndsOnASendWithoutAProducer,
     "Pulsar binary protocol, Command Send: without a producer the broker terminates the connection") {
  Socket socket = connect_raw();
  socket.send(send_frame({"orphan"}, 0));
  EXPECT_EQ(show(socket.receive_until_closed()), show(""));
}

CASE(Connection, ForgivesRepeatsAndUnknownIds,
     "Pulsar binary protocol, Command CloseProducer and Command CloseConsumer") {
  Session session;
  const std::string name = session.open_producer().bytes(2);
  EXPECT_EQ(session.open_producer().bytes(2), name);
  session.subscribe(1);
  session.subscribe(1);
  session.flow(99, 10);
  session.socket.send(frame(kAck, number_field(1, 99) + number_field(2, kIndividual) + id_field(3, {1, 1})));
  session.close_consumer(99);
  const Fields closed = session.call(kCloseProducer, number_field(1, 99) + session.request(2), kSuccess);
  EXPECT_EQ(closed.number(1), session.requests);
}

CASE(Connection, AnnouncesTheFeaturesThatJavaLooksFor, "PulsarApi.proto, CommandConnected.feature_flags") {
  const Fields features = greeting(21).message(4);
  EXPECT_EQ(features.number_or(4, 0), 1U) << "supports_topic_watchers";
  EXPECT_EQ(features.number_or(5, 0), 1U) << "supports_get_partitioned_metadata_without_auto_creation";
}

CASE(Connection, OutlivesASendForAProducerThatTheBrokerClosed, "Pulsar binary protocol, Command CloseProducer") {
  Session session;
  session.send("stored");
  administer("DELETE", path_of(session.topic) + "?force=true");
  session.post({"crosses the notice"});
  Frame notice = session.next();
  while (notice.type == kSendError) notice = session.next();
  ASSERT_EQ(notice.type, kCloseProducer);
  session.post({"late"});
  session.call(kPing, "", kPong);
  EXPECT_TRUE(session.gets_no(kSendReceipt));
}

}  // namespace
}  // namespace conformance::native
