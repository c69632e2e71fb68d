#include "native/websocket/consumer.h"

#include <algorithm>
#include <deque>
#include <limits>

#include "braid/logging.h"
#include "braid/metrics.h"
#include "braid/pulsar_positions.h"
#include "braid/text.h"
#include "native/websocket/dead_letters.h"
#include "native/websocket/held_messages.h"

namespace braid::native::websocket {
namespace {

// Negative acknowledgements and permits make room while messages stay held.
constexpr std::int64_t kMaxHeld = 100'000;
// Of dead letters on their way to disk.
constexpr std::size_t kMaxDyingBytes = std::size_t{8} << 20;
constexpr std::int64_t kMaxPermitsAtOnce = std::numeric_limits<std::int32_t>::max();

class ConsumerSession final : public Session {
 public:
  ConsumerSession(Broker& broker, Transport& transport, ConsumerRequest request)
      : Session(broker, transport, request.topic),
        request_(std::move(request)),
        held_(broker.loop(), [this](PartitionIndex partition, Offset offset) {
          consumer_->release(source(partition), {offset, offset + 1}, Release::counted);
          grant_credit();
        }) {}

 private:
  PartitionId source(PartitionIndex partition) const { return {subscription_.topic->id, partition}; }

  void attach(PulsarTopic topic) override {
    subscription_ = {std::move(topic.topic), topic.partition, request_.subscription};
    if (subscription_.name.empty()) subscription_.name = concat(kNonDurablePrefix, "reader-", broker().unique_id());
    if (!request_.start_after) return subscribe(request_.start, [this] { opened(); });

    if (subscription_.topic->partitioned && !subscription_.partition) {
      return fail({Errc::invalid_argument, "to start at a message id, read one partition: TOPIC-partition-N"});
    }
    look_up(subscription_.partition.value_or(0), *request_.start_after, [this](Result<OffsetRange> offsets) {
      offsets ? subscribe(offsets->end, [this] { opened(); }) : fail(offsets.error());
    });
  }

  // One at a time: reading is paused meanwhile.
  void look_up(PartitionIndex partition, const MessageId& id, Done<OffsetRange> done) {
    Result<std::unique_ptr<Reader>> reader = client().reader(subscription_.topic, partition);
    if (!reader) return done(reader.error());
    reader_ = std::move(*reader);
    find_offsets(*reader_, id, std::move(done));
  }

  void subscribe(Offset start, Task then) {
    ConsumerOptions options{
        .sharing = request_.sharing,
        .name = request_.name,
        .priority = request_.priority,
        .delays = request_.sharing == Sharing::shared || request_.sharing == Sharing::by_key,
        .create = SubscriptionOptions{request_.durable ? Persistence::durable : Persistence::while_consumed, start},
        .on_deliveries =
            [this](std::span<Delivery> deliveries) {
              std::ranges::move(deliveries, std::back_inserter(backlog_));
              push();
            },
        .on_closed = [this](const Error& error) { on_closed(error); },
    };
    client().subscribe(subscription_, std::move(options),
                       [this, then = std::move(then)](Result<std::unique_ptr<Consumer>> consumer) {
                         if (!consumer) return fail(consumer.error());
                         consumer_ = std::move(*consumer);
                         grant_credit();
                         then();
                       });
  }

  // Pulsar's proxy subscribes again after a seek or a broker's fault, so its clients never notice one.
  void on_closed(const Error& error) {
    if (unsubscribing_) return;
    if (!request_.durable || error.code == Errc::not_found || error.code == Errc::denied) return fail(error);
    transport().pause_reading();
    held_.clear();
    backlog_.clear();
    dead_letters_.reset();
    dying_bytes_ = 0;
    credit_ = 0;
    consumer_.reset();
    subscribe(request_.start, [this] { transport().resume_reading(); });
  }

  std::int64_t room() const {
    const auto unanswered = static_cast<std::int64_t>(held_.unanswered()) + unanswered_sent_;
    const std::int64_t wanted = request_.pulls ? std::min(permits_, kMaxWindow) : request_.window - unanswered;
    return std::min(wanted, kMaxHeld - static_cast<std::int64_t>(held_.size()));
  }

  void grant_credit() {
    const std::int64_t more = room() - credit_;
    if (more <= 0 || !consumer_) return;
    credit_ += more;
    consumer_->add_credit(more);
  }

  // Deliveries share the stored bytes, so only as many become JSON as the client is reading.
  void push() {
    while (!backlog_.empty() && !transport().congested() && dying_bytes_ < kMaxDyingBytes) {
      Delivery& delivery = backlog_.front();
      if (!entry_ || entry_->entry() != delivery.entry) {
        Result<OpenedEntry> next = OpenedEntry::open(client().schemas(), delivery);
        if (!next) return fail(next.error());
        entry_ = std::make_unique<OpenedEntry>(std::move(*next));
      }
      OffsetRange& range = delivery.offsets.front();
      push_record(delivery, range.begin++);
      if (range.empty()) delivery.offsets.erase(delivery.offsets.begin());
      if (delivery.offsets.empty()) backlog_.pop_front();
    }
    grant_credit();
    if (backlog_.empty() && room() > 0) entry_.reset();
    if (!backlog_.empty() && dying_bytes_ < kMaxDyingBytes) push_later();
  }

  void push_later() {
    if (std::exchange(awaiting_drain_, true)) return;
    transport().when_drained([this] {
      awaiting_drain_ = false;
      push();
    });
  }

  void push_record(const Delivery& delivery, Offset offset) {
    std::optional<PushedMessage> message = entry_->message_at(delivery, offset);
    if (!message) return settle(delivery.source(), offset);
    if (message->encrypted) return pass_over(*message);
    const bool exhausted = request_.max_redeliveries && message->redeliveries > *request_.max_redeliveries;
    exhausted ? give_up(std::move(*message)) : deliver(*message);
  }

  void deliver(const PushedMessage& message) {
    send(message.to_json());
    if (request_.pulls) --permits_;
    if (request_.acknowledges_itself) {
      ++unanswered_sent_;
      return settle(message.source(), message.offset);
    }
    --credit_;
    held_.add(message.partition, message.id, message.offset, request_.ack_timeout);
  }

  void settle(const PartitionId& partition, Offset offset) {
    --credit_;
    consumer_->acknowledge(partition, {offset, offset + 1});
  }

  void pass_over(const PushedMessage& message) {
    if (!request_.discards_encrypted && !std::exchange(met_encrypted_, true)) {
      warn(message, "is encrypted, so neither it nor others like it are sent");
    }
    if (!request_.discards_encrypted && !request_.acknowledges_itself) {
      --credit_;
      return;
    }
    broker().metrics().count_dropped(Drop::undeliverable, 1);
    settle(message.source(), message.offset);
  }

  // The message keeps its credit until its copy is stored, which bounds how many wait.
  void give_up(PushedMessage message) {
    if (!dead_letters_) {
      const std::string name = subscription_.name.substr(request_.durable ? 0 : kNonDurablePrefix.size());
      dead_letters_ = std::make_unique<DeadLetters>(broker(), client(), localized(request_.dead_letter_topic), name);
    }
    const auto original = std::make_shared<const PushedMessage>(std::move(message));
    dying_bytes_ += original->content.payload.size();
    dead_letters_->store(*original, [this, original](Status stored) {
      dying_bytes_ -= original->content.payload.size();
      if (stored) {
        settle(original->source(), original->offset);
      } else {
        warn(*original, concat("is sent again, as its dead letter was not stored: ", stored.error().message));
        deliver(*original);
      }
      push_later();
    });
  }

  void warn(const PushedMessage& message, std::string_view what) const {
    write_log(
        LogLevel::warning,
        concat("native: offset ", message.offset, " of ", quote(pulsar_name(message.topic->name)), " partition ",
               message.partition, ", for a WebSocket client of subscription ", quote(subscription_.name), ", ", what));
  }

  bool on_message(std::string_view text) override {
    const Result<ClientMessage> command = parse_client_message(text);
    const Status outcome = command ? obey(*command) : command.error();
    outcome ? grant_credit() : fail(outcome.error());
    return true;
  }

  Status obey(const ClientMessage& command) {
    const std::string_view type = command.field("type").value_or("");
    if (type == "permit") return permit(command);
    if (type == "isEndOfTopic") {
      answer_end_of_topic();
    } else if (type == "unsubscribe") {
      unsubscribe();
    } else if (!type.empty() && type != "negativeAcknowledge") {
      return Error{Errc::invalid_argument,
                   concat("the type ", quote(type), " is unknown; an acknowledgement has none")};
    } else if (request_.acknowledges_itself) {
      unanswered_sent_ = std::max<std::int64_t>(unanswered_sent_ - 1, 0);
    } else {
      return answer(command, type == "negativeAcknowledge");
    }
    return {};
  }

  Status permit(const ClientMessage& command) {
    const std::optional<std::int64_t> count = parse_integer(command.field("permitMessages").value_or(""));
    if (!count || *count < 0 || *count > kMaxPermitsAtOnce) {
      return Error{Errc::invalid_argument, concat("a permit needs permitMessages, from 0 to ", kMaxPermitsAtOnce)};
    }
    permits_ = std::min(permits_, std::numeric_limits<std::int64_t>::max() - *count) + *count;
    return {};
  }

  Status answer(const ClientMessage& command, bool negative) {
    const std::optional<std::string_view> text = command.field("messageId");
    if (!text) return Error{Errc::invalid_argument, "the message has neither a messageId nor a known type"};
    const Result<MessageId> id = parse_message_id(*text);
    if (!id) return id.error();
    const auto partition = subscription_.partition.value_or(static_cast<PartitionIndex>(std::max(id->partition, 0)));
    if (negative) {
      held_.put_off(partition, *id, request_.nack_delay);
    } else if (const std::optional<Offset> offset = held_.take(partition, *id)) {
      consumer_->acknowledge(source(partition), {*offset, *offset + 1});
    } else {
      acknowledge_unheld(partition, *id);
    }
    return {};
  }

  // It timed out, came over an earlier connection, or is a whole batch.
  void acknowledge_unheld(PartitionIndex partition, const MessageId& id) {
    refresh_topic();
    transport().pause_reading();
    look_up(partition, id, [this, partition, entry = id.entry](Result<OffsetRange> offsets) {
      if (!offsets) return fail(offsets.error());
      if (consumer_ && !offsets->empty()) consumer_->acknowledge(source(partition), *offsets);
      held_.forget(partition, entry_of(entry), *offsets);
      grant_credit();
      transport().resume_reading();
    });
  }

  void refresh_topic() {
    if (Result<TopicPtr> current = client().find_topic(subscription_.topic->id))
      subscription_.topic = std::move(*current);
  }

  void answer_end_of_topic() {
    const auto tell = [this](bool ended) { send(ended ? R"({"endOfTopic":true})" : R"({"endOfTopic":false})"); };
    refresh_topic();
    if (!subscription_.topic->terminated) return tell(false);
    transport().pause_reading();
    client().subscription_status(subscription_, [this, tell](Result<SubscriptionStatus> status) {
      if (!status) return fail(status.error());
      tell(status->ready + status->held + status->delayed == 0);
      transport().resume_reading();
    });
  }

  void unsubscribe() {
    transport().pause_reading();
    client().subscription_status(subscription_, [this](Result<SubscriptionStatus> status) {
      if (!status) return fail(status.error());
      if (status->consumers > 1) return fail({Errc::busy, "cannot unsubscribe while there are other consumers"});
      unsubscribing_ = true;
      // Forced, as this consumer is still attached.
      client().delete_subscription(subscription_, {.force = true},
                                   [this](Status deleted) { deleted ? transport().close("") : fail(deleted.error()); });
    });
  }

  const ConsumerRequest request_;
  SubscriptionRef subscription_;
  std::unique_ptr<Consumer> consumer_;  // Null while subscribing, when reading is paused.
  std::unique_ptr<Reader> reader_;
  std::unique_ptr<DeadLetters> dead_letters_;
  HeldMessages held_;
  std::deque<Delivery> backlog_;
  std::unique_ptr<OpenedEntry> entry_;  // Kept while the rest of it may be waiting for room.
  std::int64_t credit_ = 0;             // Given to the core, and not yet turned into a message to the client.
  std::int64_t permits_ = 0;
  std::int64_t unanswered_sent_ = 0;  // Of those that were acknowledged as they were sent.
  std::size_t dying_bytes_ = 0;
  bool awaiting_drain_ = false;
  bool met_encrypted_ = false;
  bool unsubscribing_ = false;
};

}  // namespace

std::unique_ptr<Session> make_consumer(Broker& broker, Transport& transport, ConsumerRequest request) {
  return std::make_unique<ConsumerSession>(broker, transport, std::move(request));
}

}  // namespace braid::native::websocket
