#pragma once
#include "support/case.h"
#include "support/native_session.h"

// Cases use Apache's client for what an application sees, and a Session for what that client does not send, or hides.
namespace conformance::native {

using Values = std::vector<std::string>;
using Ids = std::vector<Id>;

inline const Options kUnbatched{{"batching_enabled", false}};
inline const Options kBatched{{"batching_enabled", true}, {"batching_max_publish_delay_ms", std::int64_t{60'000}}};

inline Options from_start(const std::string& type = "Exclusive", Options more = {}) {
  more.insert({{"consumer_type", type}, {"initial_position", "Earliest"}});
  return more;
}

inline Values numbered(int first, int end) {
  Values values;
  for (int number = first; number < end; ++number) values.push_back(concat("message ", number));
  return values;
}

inline std::vector<Message> messages_of(const Values& values) {
  std::vector<Message> messages;
  for (const std::string& value : values) messages.push_back({value});
  return messages;
}

inline Values values_of(const std::vector<Message>& messages) {
  Values values;
  for (const Message& message : messages) values.push_back(message.value);
  return values;
}

// A topic that keeps its messages: Pulsar drops those that no subscription waits for.
struct Scene {
  explicit Scene(const Options& producer_options = kUnbatched, std::string name = fresh_topic())
      : topic(std::move(name)), producer(client, topic, producer_options) {
    const Consumer keeper(client, topic, "keeper");
  }

  std::vector<Receipt> send(const Values& values) { return producer.send(messages_of(values)); }

  // All that `source` still gets, proved complete by a last message.
  Values rest_of(Source& source) {
    const std::string end = unique_name();
    send({end});
    Values values;
    for (std::string value = source.take(1)[0].value; value != end; value = source.take(1)[0].value)
      values.push_back(value);
    return values;
  }

  std::string topic;
  Client client;
  Producer producer;
};

inline void outlast(std::int64_t time) {
  wait_until("the clock to advance", [time] { return time_of_day() > time; });
}

// What a new Exclusive consumer of "s" gets, proved complete by a last message. The others must have left.
inline Ids unacknowledged(Session& session) {
  constexpr int kAuditor = 77;
  session.subscribe(kAuditor, {.permits = 1'000'000});
  const Id end = session.send("end");
  Ids ids;
  for (Id id = session.receive(); id != end; id = session.receive()) ids.push_back(id);
  return ids;
}

inline std::int64_t last_sequence_in(const Fields& producer_success) {
  return static_cast<std::int64_t>(producer_success.number_or(3, -1));
}

// Pulsar applies a topic's policy some time after its answer, so this resends a message until the change shows.
inline void set_deduplication(const std::string& topic, bool on) {
  Session probe(topic);
  probe.open_producer();
  administer("POST", path_of(topic) + "/deduplicationEnabled", on ? "true" : "false");
  wait_until("the policy applies", [&] {
    probe.post({"probe"}, 0);
    probe.receipt();
    probe.post({"probe"}, 0);
    return (probe.receipt() == kNoId) == on;
  });
}

inline std::string deduplicated_topic() {
  std::string topic = fresh_topic();
  set_deduplication(topic, true);
  return topic;
}

}  // namespace conformance::native
