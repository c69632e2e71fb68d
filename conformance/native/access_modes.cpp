// Producers that want a topic to themselves.
#include "native/scene.h"

namespace conformance::native {
namespace {

enum AccessMode { kSharing = 0, kAlone = 1, kWaiting = 2, kFencing = 3 };

constexpr const char* kModeRules = "Pulsar concepts, Access mode; PulsarApi.proto, ProducerAccessMode";

std::string mode(AccessMode chosen) { return number_field(10, chosen); }

bool is_ready(const Fields& success) { return success.number_or(6, 1) != 0; }

int refusal(const std::string& topic, const std::string& fields) {
  return refusal_of([&] { Session(topic).open_producer(fields); }).code;
}

CASE(AccessModes, AnExclusiveProducerKeepsOthersOutUntilItLeaves, kModeRules) {
  Session holder;
  holder.open_producer(mode(kAlone));
  EXPECT_EQ(refusal(holder.topic, mode(kSharing)), kProducerBusy);
  EXPECT_EQ(refusal(holder.topic, mode(kAlone)), kProducerFenced);
  holder.send("undisturbed");
  holder.close_producer();
  Session(holder.topic).send("next");
}

CASE(AccessModes, AnExclusiveProducerIsFencedByASharedOne, kModeRules) {
  Session sharing;
  sharing.open_producer();
  EXPECT_EQ(refusal(sharing.topic, mode(kAlone)), kProducerFenced);
  sharing.close_producer();
  EXPECT_TRUE(is_ready(Session(sharing.topic).open_producer(mode(kAlone))));
}

CASE(AccessModes, AnOldEpochIsFencedAndTheCurrentOneReturns, "PulsarApi.proto, CommandProducer.topic_epoch") {
  Session first;
  const std::uint64_t old_epoch = first.open_producer(mode(kAlone)).number(5);
  first.close_producer();
  Session second(first.topic);
  const std::uint64_t epoch = second.open_producer(mode(kAlone)).number(5);
  EXPECT_GT(epoch, old_epoch);
  second.close_producer();
  EXPECT_EQ(refusal(first.topic, mode(kAlone) + number_field(11, old_epoch)), kProducerFenced);
  EXPECT_EQ(second.open_producer(mode(kAlone) + number_field(11, epoch)).number(5), epoch);
}

CASE(AccessModes, WaitingProducersAreAnsweredTwiceAndTakeTurns,
     "PulsarApi.proto, CommandProducerSuccess.producer_ready") {
  Session holder;
  const Fields held = holder.open_producer(mode(kWaiting));
  EXPECT_TRUE(is_ready(held));
  Session second(holder.topic), third(holder.topic);
  for (Session* waiting : {&second, &third}) {
    const Fields queued = waiting->open_producer(mode(kWaiting));
    EXPECT_EQ(queued.number(1), waiting->requests);
    EXPECT_FALSE(is_ready(queued));
  }

  holder.close_producer();
  const Fields granted = second.next(kProducerSuccess).command;
  EXPECT_EQ(granted.number(1), second.requests);
  EXPECT_TRUE(is_ready(granted));
  EXPECT_GT(granted.number(5), held.number(5)) << "topic_epoch";
  second.send("second's turn");
  EXPECT_TRUE(third.gets_no(kProducerSuccess));

  second.socket.close();
  EXPECT_TRUE(is_ready(third.next(kProducerSuccess).command));
}

CASE(AccessModes, AFencingProducerEndsTheHoldersWrites, kModeRules) {
  Scene scene(Options{{"access_mode", "Exclusive"}});
  scene.send({"holder"});
  Session usurper(scene.topic);
  EXPECT_TRUE(is_ready(usurper.open_producer(mode(kFencing))));
  EXPECT_EQ(scene.producer.try_send({{"fenced"}})[0].result, "ProducerFenced");
  usurper.send("usurper");
  EXPECT_EQ(values_of(Reader(scene.client, scene.topic).take(2)), (Values{"holder", "usurper"}));
}

}  // namespace
}  // namespace conformance::native
