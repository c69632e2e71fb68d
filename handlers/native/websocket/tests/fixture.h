#pragma once
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "braid/pulsar_names.h"
#include "braid/testing.h"
#include "braid/text.h"

namespace braid::native::websocket {

using Texts = std::vector<std::string>;

// The text that follows `"name":"`, or "absent".
inline std::string member(const std::string& json, std::string_view name) {
  const std::string before = concat('"', name, R"(":")");
  const std::size_t found = json.find(before);
  if (found == std::string::npos) return "absent";
  const std::size_t start = found + before.size();
  return json.substr(start, json.find('"', start) - start);
}

inline bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

inline Texts payloads(const Texts& messages) {
  Texts all;
  for (const std::string& message : messages) all.push_back(from_base64(member(message, "payload")).value_or("?"));
  return all;
}

struct Socket {
  static std::string framed(std::string_view text) {
    std::string bytes;
    ByteWriter(bytes).write<std::uint32_t>(static_cast<std::uint32_t>(text.size()));
    return bytes.append(text);
  }

  void send(std::string_view text) const { peer->send(framed(text)); }

  Texts receive() const {
    const std::string bytes = peer->take_received();
    Texts all;
    for (ByteReader in(bytes); !in.empty();) all.emplace_back(in.bytes(in.read<std::uint32_t>()));
    return all;
  }

  std::string ask(std::string_view text) const {
    send(text);
    return receive().at(0);
  }

  std::string publish(std::string_view payload, std::string_view more = "") const {
    return ask(concat(R"({"payload":")", to_base64(payload), '"', more, '}'));
  }

  void ack(const std::string& message) const { send(concat(R"({"messageId":")", member(message, "messageId"), "\"}")); }
  void nack(const std::string& message) const {
    send(concat(R"({"type":"negativeAcknowledge","messageId":")", member(message, "messageId"), "\"}"));
  }

  std::unique_ptr<testing::Peer> peer;  // Null if the request was refused as it stood.
};

class WebSocketApi : public ::testing::Test {
 protected:
  using Query = std::map<std::string, std::string>;

  explicit WebSocketApi(std::map<std::string, std::string> settings = {}, const Authorizer* authorizer = nullptr)
      : broker({.plugins = {braid_plugin()}, .settings = std::move(settings), .authorizer = authorizer}) {}

  HttpRequest request(const std::string& kind, const std::string& topic, Query query) const {
    HttpRequest made{
        .method = "GET", .path = {"ws", "v2", kind, scheme, "public", "default", topic}, .query = std::move(query)};
    if (kind == "consumer") made.path.push_back(subscription);
    return made;
  }

  Socket open(const std::string& kind, Query query, const std::string& topic) {
    return {broker.connect_websocket(request(kind, topic, std::move(query)))};
  }
  Socket producer(Query query = {}, const std::string& topic = "t") {
    return open("producer", std::move(query), topic);
  }
  Socket consumer(Query query = {}, const std::string& topic = "t") {
    return open("consumer", std::move(query), topic);
  }
  Socket reader(Query query = {}, const std::string& topic = "t") { return open("reader", std::move(query), topic); }

  void publish(const Texts& values) {
    const Socket socket = producer();
    for (const std::string& value : values) ASSERT_EQ(member(socket.publish(value), "result"), "ok");
  }

  void create(PartitionIndex partitions) {
    const auto client = broker.client();
    const TopicSpec spec{.name = {"public/default", "t"}, .partitions = partitions, .partitioned = true};
    ASSERT_TRUE(broker.wait<TopicPtr>([&](auto done) { client->create_topic(spec, std::move(done)); }));
  }

  template <typename T = void, typename Call>
  Result<T> with_topic(Call call) {
    const auto client = broker.client();
    const TopicPtr topic = *client->find_topic(TopicName{"public/default", "t"});
    return broker.wait<T>([&](auto done) { call(*client, topic, std::move(done)); });
  }

  void alter(const TopicChange& change) {
    ASSERT_TRUE(with_topic<TopicPtr>(
        [&](Client& client, const TopicPtr& topic, auto done) { client.alter_topic(topic, change, std::move(done)); }));
  }

  void delete_topic() {
    ASSERT_TRUE(with_topic([](Client& client, const TopicPtr& topic, auto done) {
      client.delete_topic(topic, TopicRemoval::always, std::move(done));
    }));
  }

  testing::TestBroker broker;
  std::string scheme = "persistent";
  std::string subscription = "s";
};

}  // namespace braid::native::websocket
