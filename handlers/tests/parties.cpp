#include "parties.h"

#include "braid/kafka_format.h"
#include "braid/pulsar_format.h"
#include "braid/text.h"

namespace braid::handler_tests {
namespace {

using testing::from_hex;
using testing::Peer;
using testing::TestBroker;

template <typename Integer>
std::string number(std::int64_t value) {
  std::string bytes;
  ByteWriter(bytes).write<Integer>(static_cast<Integer>(value));
  return bytes;
}

template <typename Length>
std::string sized(std::string_view bytes) {
  return concat(number<Length>(std::ssize(bytes)), bytes);
}

std::string answer_to(Peer& peer, std::string_view bytes) {
  peer.send(bytes);
  return peer.take_received();
}

Values values_in(std::string_view bytes) {
  Values values;
  for (std::size_t at = bytes.find("<value "); at != std::string_view::npos; at = bytes.find("<value ", at + 1)) {
    values.emplace_back(bytes.substr(at, bytes.find('>', at) + 1 - at));
  }
  return values;
}

EntryPtr entry_of(const std::string& value, Timestamp now) {
  BatchBuilder builder;
  builder.add({.timestamp = now, .value = value});
  return std::make_shared<const Entry>(Entry{.batch = builder.finish(), .append_time = now, .origin = "test"});
}

class KafkaParty final : public Party {
 public:
  explicit KafkaParty(TestBroker& broker)
      : broker_(broker), writer_(broker.connect("kafka")), reader_(broker.connect("kafka")) {
    const std::string offsets = call(*reader_, "0009 0001", sized<std::int16_t>("group") + partition_);
    position_ = std::max<Offset>(ByteReader(offsets).read<std::int64_t>(), 0);
  }

  bool write(const std::string& value) override {
    const KafkaBytes batch = *to_kafka_batch(entry_of(value, broker_.now()));
    const std::string records = sized<std::int32_t>(concat(batch.head, batch.tail.view()));
    return call(*writer_, "0000 0003", from_hex("ffff ffff 00007530") + partition_ + records)
        .starts_with(from_hex("0000"));
  }

  Values read() override {
    Values all;
    while (true) {
      const std::string limits = from_hex("ffffffff 00000000 00000000 00100000 00");
      const Values more = values_in(call(
          *reader_, "0001 0004", concat(limits, partition_, number<std::int64_t>(position_), from_hex("00100000"))));
      if (more.empty()) return all;
      position_ += std::ssize(more);
      all.insert(all.end(), more.begin(), more.end());
    }
  }

  void acknowledge() override {
    const std::string no_member = from_hex("ffffffff 0000 ffffffffffffffff");
    call(
        *reader_, "0008 0002",
        concat(sized<std::int16_t>("group"), no_member, partition_, number<std::int64_t>(position_), from_hex("0000")));
  }

 private:
  // What the response says about the partition, if there is one.
  std::string call(Peer& peer, std::string_view key_and_version, const std::string& body) const {
    const std::string response =
        answer_to(peer, sized<std::int32_t>(concat(from_hex(key_and_version), from_hex("00000001 ffff"), body)));
    return response.empty() ? response : response.substr(response.find(partition_) + partition_.size());
  }

  TestBroker& broker_;
  std::unique_ptr<Peer> writer_;
  std::unique_ptr<Peer> reader_;
  const std::string partition_ = from_hex("00000001") + sized<std::int16_t>(kTopic) + from_hex("00000001 00000000");
  Offset position_ = 0;
};

class AmqpParty final : public Party {
 public:
  explicit AmqpParty(TestBroker& broker) : writer_(open(broker)), reader_(open(broker)) {
    answer_to(*writer_, method("0032 000a 0000", queue_ + from_hex("02 00000000")));  // queue.declare, durable
    answer_to(*writer_, method("0055 000a 00"));                                      // confirm.select
    reader_->send(method("003c 0014 0000", queue_ + from_hex("00 00 00000000")));     // basic.consume
  }

  bool write(const std::string& value) override {
    const std::string header =
        frame(2, 1, concat(from_hex("003c 0000"), number<std::int64_t>(std::ssize(value)), from_hex("0000")));
    const std::string answer =
        answer_to(*writer_, concat(method("003c 0028 0000 00", queue_ + '\0'), header, frame(3, 1, value)));
    return answer.starts_with(from_hex("01 0001 0000000d 003c 0050"));  // basic.ack
  }

  Values read() override { return values_in(reader_->take_received()); }
  void acknowledge() override { reader_->send(method("003c 0050 0000000000000000 01")); }

 private:
  static std::string frame(char type, int channel, std::string_view payload) {
    return concat(type, number<std::int16_t>(channel), sized<std::int32_t>(payload), '\xce');
  }

  static std::string method(std::string_view hex, const std::string& more = {}, int channel = 1) {
    return frame(1, channel, from_hex(hex) + more);
  }

  static std::unique_ptr<Peer> open(TestBroker& broker) {
    std::unique_ptr<Peer> peer = broker.connect("amqp");
    peer->send("AMQP" + from_hex("00 00 09 01"));
    const std::string login = concat(sized<std::int8_t>("PLAIN"), sized<std::int32_t>(concat('\0', "u", '\0', "p")),
                                     sized<std::int8_t>("en_US"));
    peer->send(method("000a 000b 00000000", login, 0));
    peer->send(method("000a 001f 07ff 00020000 0000", {}, 0));
    peer->send(method("000a 0028 012f 00 00", {}, 0));
    answer_to(*peer, method("0014 000a 00"));
    return peer;
  }

  const std::string queue_ = sized<std::int8_t>(kTopic);
  std::unique_ptr<Peer> writer_;
  std::unique_ptr<Peer> reader_;
};

class MqttParty final : public Party {
 public:
  explicit MqttParty(TestBroker& broker) : writer_(broker.connect("mqtt")), reader_(broker.connect("mqtt")) {
    answer_to(*writer_, packet('\x10', from_hex("0004 4d515454 04 02 0000 0001 77")));
    reader_->send(packet('\x10', from_hex("0004 4d515454 04 00 0000 0001 72")));
    unread_ = reader_->take_received();
    const bool session_present = unread_.at(2) != 0;
    if (!session_present) reader_->send(packet('\x82', concat(from_hex("0001"), sized<std::int16_t>(kTopic), '\x01')));
  }

  bool write(const std::string& value) override {
    return answer_to(*writer_, packet('\x32', concat(sized<std::int16_t>(kTopic), from_hex("0007"), value))) ==
           from_hex("40 02 0007");
  }

  Values read() override {
    const std::string bytes = std::exchange(unread_, {}) + reader_->take_received();
    for (ByteReader packets(bytes); !packets.empty();) {
      const bool is_publish = packets.read<std::uint8_t>() >> 4 == 3;
      ByteReader body(packets.sized());
      body.bytes(body.read<std::uint16_t>());
      if (is_publish) acknowledgements_ += packet('\x40', body.bytes(2));
    }
    return values_in(bytes);
  }

  void acknowledge() override { reader_->send(std::exchange(acknowledgements_, {})); }

 private:
  static std::string packet(char type, std::string_view body) { return type + sized<std::int8_t>(body); }

  std::unique_ptr<Peer> writer_;
  std::unique_ptr<Peer> reader_;
  std::string unread_;
  std::string acknowledgements_;
};

class NativeParty final : public Party {
 public:
  explicit NativeParty(TestBroker& broker)
      : broker_(broker), writer_(broker.connect("native")), reader_(broker.connect("native")) {
    const std::string topic = '\x0a' + sized<std::int8_t>(concat("persistent://public/default/", kTopic));
    for (Peer* peer : {writer_.get(), reader_.get()}) answer_to(*peer, frame(2, from_hex("0a01 74 2013")));  // CONNECT
    answer_to(*writer_, frame(5, topic + from_hex("1001 1801")));                                            // PRODUCER
    reader_->send(frame(4, topic + from_hex("1201 73 1800 2001 2801 6801")));  // SUBSCRIBE, from the earliest
    reader_->send(frame(11, from_hex("0801 10ff7f")));                         // FLOW
  }

  bool write(const std::string& value) override {
    const SharedBytes message = *to_pulsar_message(entry_of(value, broker_.now()));
    const std::string answer = answer_to(*writer_, frame(6, from_hex("0801 1000"), message.view()));
    return answer.size() > 10 && answer.substr(8, 2) == from_hex("0807");  // SEND_RECEIPT
  }

  Values read() override {
    Values values = values_in(reader_->take_received());
    if (!values.empty()) last_ = broker_.entries(kTopic).back()->id;
    return values;
  }

  void acknowledge() override {
    std::string id(1, '\x08');
    ByteWriter(id).varint(last_.ledger);
    id += '\x10';
    ByteWriter(id).varint(last_.entry);
    reader_->send(frame(10, from_hex("0801 1001 1a") + sized<std::int8_t>(id)));  // A cumulative ACK.
  }

 private:
  static std::string frame(char type, std::string_view command, std::string_view message = {}) {
    const std::string base = concat('\x08', type, static_cast<char>(type << 3 | 2), sized<std::int8_t>(command));
    return sized<std::int32_t>(concat(sized<std::int32_t>(base), message));
  }

  TestBroker& broker_;
  std::unique_ptr<Peer> writer_;
  std::unique_ptr<Peer> reader_;
  EntryId last_;
};

}  // namespace

std::unique_ptr<Party> join(TestBroker& broker, const std::string& protocol) {
  if (protocol == "kafka") return std::make_unique<KafkaParty>(broker);
  if (protocol == "amqp") return std::make_unique<AmqpParty>(broker);
  if (protocol == "mqtt") return std::make_unique<MqttParty>(broker);
  return std::make_unique<NativeParty>(broker);
}

}  // namespace braid::handler_tests
