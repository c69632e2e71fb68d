#include "native/websocket/dead_letters.h"

#include "braid/text.h"
#include "native/websocket/session.h"

namespace braid::native::websocket {

void DeadLetters::store(const PushedMessage& original, Done<> done) {
  waiting_.emplace_back(&original, std::move(done));
  if (waiting_.size() > 1) return;
  open_topic(client_, topic_, lifetime_.guard([this](Result<PulsarTopic> topic) { on_opened(std::move(topic)); }));
}

void DeadLetters::on_opened(Result<PulsarTopic> topic) {
  if (!topic) return flush(topic.error());
  if (topic->topic->id != written_) {
    if (writing_ > 0) return flush(Error{Errc::unavailable, "the dead-letter topic was just deleted or taken over"});
    written_ = topic->topic->id;
    writer_ = std::make_unique<TopicWriter>(broker_, client_, *topic, ProducerRequest{.round_robin = true}, false);
  }
  if (writer_->refresh()) return flush({});
  writer_->prepare([this](const Status& prepared) { flush(prepared); });
}

void DeadLetters::flush(const Status& prepared) {
  if (!prepared) written_ = {};
  for (auto& [original, done] : std::exchange(waiting_, {}))
    prepared ? write(*original, std::move(done)) : done(prepared);
}

// The properties are those that Pulsar's Java client adds.
void DeadLetters::write(const PushedMessage& original, Done<> done) {
  const MessageId& id = original.id;
  Message letter = original.content;
  letter.properties["REAL_TOPIC"] =
      pulsar_name(original.topic->name, id.partition < 0 ? std::nullopt : std::optional(original.partition));
  letter.properties["REAL_SUBSCRIPTION"] = subscription_;
  letter.properties["ORIGIN_MESSAGE_ID"] = concat(id.entry.ledger, ':', id.entry.entry, ':', id.partition,
                                                  id.batch_index < 0 ? "" : concat(':', id.batch_index));
  ++writing_;
  writer_->write(letter, [this, done = std::move(done)](Result<MessageId> stored) {
    if (stored.is(Errc::fenced)) written_ = {};
    stored ? done({}) : done(stored.error());
    --writing_;
  });
}

}  // namespace braid::native::websocket
