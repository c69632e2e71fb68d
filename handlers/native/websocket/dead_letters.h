#pragma once
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "native/websocket/pushed_message.h"
#include "native/websocket/topic_writer.h"

namespace braid::native::websocket {

// Copies messages to a subscription's dead-letter topic, which the first one makes. Destroying it silences its calls.
class DeadLetters {
 public:
  DeadLetters(Broker& broker, Client& client, TopicName topic, std::string subscription)
      : broker_(broker), client_(client), topic_(std::move(topic)), subscription_(std::move(subscription)) {}

  // Completes once the copy is durable; on an error, perhaps before this returns. `original` must last until then.
  void store(const PushedMessage& original, Done<> done);

 private:
  void on_opened(Result<PulsarTopic> topic);
  void flush(const Status& prepared);
  void write(const PushedMessage& original, Done<> done);

  Broker& broker_;
  Client& client_;
  const TopicName topic_;
  const std::string subscription_;
  std::vector<std::pair<const PushedMessage*, Done<>>> waiting_;  // For the writer to be ready.
  std::unique_ptr<TopicWriter> writer_;
  TopicId written_{};  // The writer's topic, or zero if it is of no more use.
  std::size_t writing_ = 0;
  Lifetime lifetime_;
};

}  // namespace braid::native::websocket
