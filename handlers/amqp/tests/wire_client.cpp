#include "amqp/tests/wire_client.h"

#include "braid/text.h"

namespace braid::amqp::wire {
namespace {

const Bytes& no_ticket() {
  static const Bytes ticket(2, 0);
  return ticket;
}

}  // namespace

Bytes be(std::uint64_t value, int width) {
  Bytes bytes;
  for (int i = width - 1; i >= 0; --i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

Bytes frame(int type, int channel, const Bytes& payload) {
  return be(type, 1) + be(channel, 2) + lstr(payload) + "\xce";
}

Bytes method(int class_id, int method_id, const Bytes& fields, int channel) {
  return frame(1, channel, be(class_id, 2) + be(method_id, 2) + fields);
}

Bytes content(const Bytes& body, const Bytes& properties, int channel, std::size_t cut) {
  Bytes bytes = frame(2, channel, from_hex("003c 0000") + be(body.size(), 8) + properties);
  for (std::size_t at = 0; at < body.size(); at += cut) bytes += frame(3, channel, body.substr(at, cut));
  return bytes;
}

Bytes declare_queue(std::string_view name, int bits, const Bytes& arguments) {
  return method(50, 10, no_ticket() + str(name) + be(bits, 1) + lstr(arguments));
}
Bytes delete_queue(std::string_view name, int bits) { return method(50, 40, no_ticket() + str(name) + be(bits, 1)); }
Bytes declare_exchange(std::string_view name, std::string_view type, int bits, const Bytes& arguments) {
  return method(40, 10, no_ticket() + str(name) + str(type) + be(bits, 1) + lstr(arguments));
}
Bytes delete_exchange(std::string_view name, int bits) { return method(40, 20, no_ticket() + str(name) + be(bits, 1)); }
Bytes bind_queue(std::string_view queue, std::string_view exchange, std::string_view key, const Bytes& arguments) {
  return method(50, 20, no_ticket() + str(queue) + str(exchange) + str(key) + be(0, 1) + lstr(arguments));
}
Bytes unbind_queue(std::string_view queue, std::string_view exchange, std::string_view key, const Bytes& arguments) {
  return method(50, 50, no_ticket() + str(queue) + str(exchange) + str(key) + lstr(arguments));
}
Bytes bind_exchange(std::string_view destination, std::string_view source, std::string_view key) {
  return method(40, 30, no_ticket() + str(destination) + str(source) + str(key) + be(0, 1) + lstr(""));
}
Bytes publish(std::string_view exchange, std::string_view key, const Bytes& body, const Bytes& properties,
              bool mandatory) {
  return method(60, 40, no_ticket() + str(exchange) + str(key) + be(mandatory, 1)) + content(body, properties);
}
Bytes consume(std::string_view queue, std::string_view tag, int bits, const Bytes& arguments) {
  return method(60, 20, no_ticket() + str(queue) + str(tag) + be(bits, 1) + lstr(arguments));
}
Bytes cancel(std::string_view tag) { return method(60, 30, str(tag) + be(0, 1)); }
Bytes get(std::string_view queue, bool no_ack) { return method(60, 70, no_ticket() + str(queue) + be(no_ack, 1)); }
Bytes qos(int count, bool global) { return method(60, 10, be(0, 4) + be(count, 2) + be(global, 1)); }
Bytes ack(std::uint64_t tag, bool multiple) { return method(60, 80, be(tag, 8) + be(multiple, 1)); }
Bytes nack(std::uint64_t tag, bool multiple, bool requeue) {
  return method(60, 120, be(tag, 8) + be(multiple + 2 * requeue, 1));
}
Bytes confirm_select() { return method(85, 10, be(0, 1)); }
Bytes close_channel(int channel) { return method(20, 40, from_hex("00c8 00 0000 0000"), channel); }
Bytes close_connection() { return method(10, 50, from_hex("00c8 00 0000 0000"), 0); }

Bytes handshake(const Login& login) {
  const Bytes properties =
      str("capabilities") + "F" +
      lstr(str("consumer_cancel_notify") + "t\x01" + str("connection.blocked") + "t" + be(login.hears_of_blocks, 1));
  const Bytes response = '\0' + login.user + '\0' + login.password;
  return from_hex("414d5150 00000901") +
         method(10, 11,
                lstr(properties + text_field("product", login.product)) + str("PLAIN") + lstr(response) + str("en_US"),
                0) +
         method(10, 31, be(2047, 2) + be(login.frame_max, 4) + be(login.heartbeat, 2), 0) +
         method(10, 40, str(login.vhost) + str("") + be(0, 1), 0) + method(20, 10, str(""));
}

WireClient::WireClient(TestBroker& broker, const Login& login)
    : peer_(broker.connect("amqp")), frame_max_(login.frame_max) {
  EXPECT_EQ(outcome(handshake(login)), "10.10 10.30 10.41 20.11");
}

std::vector<Received> WireClient::receive() {
  std::vector<Received> all;
  const Bytes bytes = peer_->take_received();
  for (ByteReader in(bytes); !in.empty();) {
    const int type = in.read<std::uint8_t>();
    const int channel = in.read<std::uint16_t>();
    ByteReader payload(in.bytes(in.read<std::uint32_t>()));
    EXPECT_EQ(in.bytes(1), "\xce");
    EXPECT_LE(payload.rest().size() + 8, frame_max_);
    if (type == 1) {
      const int class_id = payload.read<std::uint16_t>();
      const int method_id = payload.read<std::uint16_t>();
      all.push_back({channel, concat(class_id, '.', method_id), Bytes(payload.rest())});
    } else if (type == 2) {
      all.at(all.size() - 1).properties = payload.rest().substr(12);
    } else if (type == 3) {
      all.at(all.size() - 1).body += payload.rest();
    }
  }
  return all;
}

std::vector<Received> WireClient::call(const Bytes& bytes) {
  if (!bytes.empty()) peer_->send(bytes);
  return receive();
}

std::string WireClient::describe(const std::vector<Received>& answers) {
  std::string text;
  for (const Received& answer : answers) {
    text += (text.empty() ? "" : " ") + answer.name;
    if (answer.name == "20.40" || answer.name == "10.50")
      text += concat(' ', ByteReader(answer.fields).read<std::uint16_t>());
    if (answer.name == "20.40") {
      EXPECT_EQ(outcome(method(20, 41, {}, answer.channel) + method(20, 10, str(""), answer.channel)), "20.11");
    }
  }
  return text;
}

std::string WireClient::outcome(const Bytes& bytes) { return describe(call(bytes)); }

void WireClient::run(std::initializer_list<Bytes> requests) {
  for (const Bytes& request : requests) {
    for (const Received& answer : call(request)) {
      EXPECT_TRUE(answer.name != "20.40" && answer.name != "10.50") << answer.fields;
    }
  }
}

Texts WireClient::deliveries(const Bytes& bytes) {
  Texts bodies;
  for (const Received& answer : call(bytes)) {
    EXPECT_TRUE(answer.name != "20.40" && answer.name != "10.50") << answer.fields;
    if (answer.name != "60.60" && answer.name != "60.71") continue;
    const std::size_t tag_at = answer.name == "60.60" ? 1 + answer.fields.at(0) : 0;
    bodies.push_back(answer.body + (answer.fields.at(tag_at + 8) != 0 ? "*" : ""));
  }
  return bodies;
}

Texts WireClient::drain(std::string_view queue) {
  Texts bodies;
  for (Texts next = deliveries(get(queue)); !next.empty(); next = deliveries(get(queue))) {
    if (next.front().ends_with('*')) next.front().pop_back();
    bodies.push_back(next.front());
  }
  return bodies;
}

std::string WireClient::counts(std::string_view queue) {
  const std::vector<Received> answers = call(declare_queue(queue, kPassive));
  if (answers.size() != 1 || answers[0].name != "50.11") return describe(answers);
  ByteReader in(answers[0].fields);
  in.bytes(1 + queue.size());
  const auto messages = in.read<std::uint32_t>();
  return concat(messages, '/', in.read<std::uint32_t>());
}

testing::TestOptions amqp_options(std::map<std::string, std::string> settings) {
  return {.plugins = {braid_plugin()}, .settings = std::move(settings)};
}

}  // namespace braid::amqp::wire
