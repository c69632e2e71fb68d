#include "native/tests/wire_client.h"

#include <stdexcept>

#include "braid/hash.h"

namespace pulsar_wire {
namespace {

std::string varint(std::uint64_t value) {
  std::string out;
  for (; value > 127; value /= 128) out += static_cast<char>(value % 128 + 128);
  return out + static_cast<char>(value);
}

std::string u32(std::size_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

std::string sized(const std::string& bytes) { return u32(bytes.size()) + bytes; }

std::string_view take_bytes(std::string_view& in, std::size_t size) {
  if (size > in.size()) throw std::runtime_error("the reply is cut short");
  const std::string_view taken = in.substr(0, size);
  in.remove_prefix(size);
  return taken;
}

std::uint32_t take_u32(std::string_view& in) {
  std::uint32_t value = 0;
  for (const char byte : take_bytes(in, 4)) value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

std::string_view take_sized(std::string_view& in) {
  const std::uint32_t size = take_u32(in);
  return take_bytes(in, size);
}

std::uint64_t take_varint(std::string_view& in) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(take_bytes(in, 1).front());
    value |= std::uint64_t{byte & 127U} << shift;
    if (byte < 128) return value;
  }
}

void parse_message(std::string_view in, Reply& reply) {
  if (in.starts_with("\x0e\x02")) {
    in.remove_prefix(2);
    reply.index = Proto(take_sized(in)).number(2);
  }
  reply.message = in;
  EXPECT_EQ(take_bytes(in, 2), "\x0e\x01");
  const std::uint32_t checksum = take_u32(in);
  EXPECT_EQ(checksum, braid::crc32c(in));
  const Proto metadata(take_sized(in));
  if (!metadata.has(11)) return reply.values.assign(1, std::string(in));
  for (std::int64_t i = 0; i < metadata.number(11); ++i) {
    const Proto member(take_sized(in));
    reply.values.emplace_back(take_bytes(in, member.number(3)));
  }
}

}  // namespace

std::string num(int field, std::int64_t value) { return varint(field * 8) + varint(value); }

std::string str(int field, std::string_view value) {
  return varint(field * 8 + 2) + varint(value.size()) + std::string(value);
}

std::string id_field(int field, EntryId id, const std::string& more) {
  return str(field, num(1, id.ledger) + num(2, id.entry) + more);
}

std::string frame(int type, const std::string& body, const std::string& payload) {
  return sized(sized(num(1, type) + str(type, body)) + payload);
}

std::string single(std::string_view value, const std::string& more_metadata) {
  const std::string checked = sized(str(1, "p") + num(2, 0) + num(3, 1000) + more_metadata) + std::string(value);
  return "\x0e\x01" + u32(braid::crc32c(checked)) + checked;
}

std::string batch(const Strings& values) {
  std::string payload;
  for (const std::string& value : values) payload.append(sized(num(3, std::ssize(value)))).append(value);
  return single(payload, num(11, std::ssize(values)));
}

std::string full(std::string_view name) { return "persistent://public/default/" + std::string(name); }

std::string send_frame(std::int64_t sequence, const std::string& message, const std::string& more) {
  return frame(kSend, num(1, 1) + num(2, sequence) + more, message);
}

Proto::Proto(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto key = static_cast<int>(take_varint(bytes));
    const std::uint64_t value = key % 8 == 1 ? sizeof(double) : take_varint(bytes);
    if (key % 8 == 0) {
      numbers[key / 8].push_back(static_cast<std::int64_t>(value));
    } else {
      texts[key / 8].emplace_back(take_bytes(bytes, value));
    }
  }
}

EntryId Proto::id(int field) const {
  const Proto id(text(field));
  return {id.number(1), id.number(2)};
}

std::vector<int> types(const Replies& replies) {
  std::vector<int> all;
  all.reserve(replies.size());
  for (const Reply& reply : replies) all.push_back(reply.type);
  return all;
}

Strings values(const Replies& replies) {
  Strings all;
  for (const Reply& reply : replies) all.insert(all.end(), reply.values.begin(), reply.values.end());
  return all;
}

WireClient::WireClient(braid::testing::TestBroker& broker, std::string_view version) : peer(broker.connect("native")) {
  EXPECT_EQ(ask(2, str(1, version) + num(4, 21) + str(10, num(2, 1))).type, kConnected);
}

Replies WireClient::take() {
  const std::string bytes = peer->take_received();
  Replies replies;
  for (std::string_view in = bytes; !in.empty();) {
    std::string_view rest = take_sized(in);
    const Proto envelope(take_sized(rest));
    const auto type = static_cast<int>(envelope.number(1));
    Reply reply{Proto(envelope.text(type)), type};
    if (type == kMessage) parse_message(rest, reply);
    replies.push_back(std::move(reply));
  }
  return replies;
}

Replies WireClient::send(const std::string& bytes) {
  peer->send(bytes);
  return take();
}

Reply WireClient::ask(int type, const std::string& body, const std::string& payload) {
  const Replies replies = send(frame(type, body, payload));
  if (replies.size() != 1)
    throw std::runtime_error("replies: " + ::testing::PrintToString(types(replies)) + peer->close_reason());
  return replies.front();
}

Reply WireClient::open_producer(std::string_view topic, const std::string& more) {
  return ask(kProducer, str(1, full(topic)) + num(2, 1) + num(3, 7) + more);
}

Reply WireClient::publish(std::int64_t sequence, const std::string& message, const std::string& more) {
  return ask(kSend, num(1, 1) + num(2, sequence) + more, message);
}

Replies WireClient::subscribe(std::string_view topic, int type, const std::string& more) {
  return send(
      frame(kSubscribe, str(1, full(topic)) + str(2, "s") + num(3, type) + num(4, 1) + num(5, 8) + num(13, 1) + more));
}

Replies WireClient::flow(int permits) { return send(frame(kFlow, num(1, 1) + num(2, permits))); }

Replies WireClient::ack(EntryId id, const std::string& ack_set) {
  return send(frame(kAck, num(1, 1) + num(2, 0) + id_field(3, id, ack_set)));
}

Replies WireClient::ack_through(EntryId id, const std::string& ack_set) {
  return send(frame(kAck, num(1, 1) + num(2, 1) + id_field(3, id, ack_set)));
}

NativeTest::NativeTest(std::map<std::string, std::string> settings, const braid::Authorizer* authorizer)
    : broker({.plugins = {braid_plugin()}, .settings = std::move(settings), .authorizer = authorizer}) {}

std::vector<EntryId> NativeTest::store(const Strings& messages) {
  WireClient client(broker);
  client.open_producer("t");
  std::vector<EntryId> ids;
  ids.reserve(messages.size());
  for (const std::string& message : messages) ids.push_back(client.publish(std::ssize(ids), message).id(3));
  return ids;
}

void NativeTest::store_foreign(const Strings& values) {
  std::vector<braid::Record> records;
  records.reserve(values.size());
  for (const std::string& value : values) records.push_back({.timestamp = broker.now(), .value = value});
  broker.publish("t", records);
}

void NativeTest::create_partitioned(const std::string& name, braid::PartitionIndex partitions) {
  const auto client = broker.client();
  ASSERT_TRUE(broker.wait<braid::TopicPtr>([&](auto done) {
    client->create_topic({.name = {"public/default", name}, .partitions = partitions, .partitioned = true},
                         std::move(done));
  }));
}

void NativeTest::delete_topic(const std::string& name) {
  const auto client = broker.client();
  const braid::TopicPtr topic = *client->find_topic(braid::TopicName{"public/default", name});
  ASSERT_TRUE(
      broker.wait([&](auto done) { client->delete_topic(topic, braid::TopicRemoval::always, std::move(done)); }));
}

Replies NativeTest::backlog() {
  WireClient client(broker);
  EXPECT_EQ(types(client.subscribe("t", kExclusive)), std::vector<int>{kSuccess});
  return client.flow(1000);
}

}  // namespace pulsar_wire
