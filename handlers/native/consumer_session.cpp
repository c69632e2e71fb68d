#include "native/consumer_session.h"

#include <algorithm>
#include <limits>

#include "braid/formats.h"
#include "braid/logging.h"
#include "braid/pulsar_format.h"
#include "braid/text.h"
#include "native/positions.h"

namespace braid::native {
namespace {

// Keeps a reader's acknowledgements away from a durable subscription of the same name.
constexpr std::string_view kNonDurablePrefix = "non-durable:";
constexpr std::size_t kMaxNameBytes = 1024;

std::optional<Sharing> sharing_for(std::uint64_t type) {
  switch (type) {
    case field::Subscribe::kExclusive:
      return Sharing::exclusive;
    case field::Subscribe::kShared:
      return Sharing::shared;
    case field::Subscribe::kFailover:
      return Sharing::failover;
    default:
      return std::nullopt;
  }
}

std::optional<Refusal> check_features(const Fields& command) {
  using F = field::Subscribe;
  if (!sharing_for(command.number(F::kType))) return refusal_for(unsupported("Key_Shared subscriptions"));
  if (has_schema(command, F::kSchema)) return schema_refusal();
  if (command.flag(F::kReadCompacted, false)) return refusal_for(unsupported("compacted reads"));
  const std::string_view name = command.text(F::kSubscription);
  if (name.empty() || name.size() > kMaxNameBytes || name.starts_with(kNonDurablePrefix)) {
    return refusal_for({Errc::invalid_argument, concat("a subscription's name needs 1 to ", kMaxNameBytes,
                                                       " bytes and may not start with ", quote(kNonDurablePrefix))});
  }
  if (command.text_or_empty(F::kName).size() > kMaxNameBytes) {
    return refusal_for({Errc::too_large, concat("a consumer's name may have at most ", kMaxNameBytes, " bytes")});
  }
  return std::nullopt;
}

}  // namespace

ConsumerSession::ConsumerSession(Link& link, std::uint64_t id, Task on_ended)
    : link_(link), id_(id), on_ended_(std::move(on_ended)) {}

void ConsumerSession::open(const Fields& command) {
  using F = field::Subscribe;
  const std::uint64_t request = command.number(F::kRequest);
  if (state_ == State::open) return link_.replies.success(request);
  if (state_ != State::fresh) {
    return link_.replies.error(request, Error{Errc::unavailable, concat("consumer ", id_, " is opening or closing")});
  }
  state_ = State::opening;
  open_request_ = request;
  if (const auto refusal = check_features(command)) return fail_to_open(*refusal);

  durable_ = command.flag(F::kDurable, true);
  subscription_name_ = concat(durable_ ? "" : kNonDurablePrefix, command.text(F::kSubscription));
  name_ = command.text_or_empty(F::kName);
  sharing_ = *sharing_for(command.number(F::kType));
  // Level 0 comes first.
  priority_ = -std::max(static_cast<std::int32_t>(command.number(F::kPriorityLevel, 0)), 0);
  epoch_ = command.optional_number(F::kEpoch);
  open_partition(link_, command.text(F::kTopic), command.flag(F::kCreateTopic, true),
                 lifetime_.guard([this, start = start_of(command)](Result<TopicPartition> partition) {
                   if (!partition) return fail_to_open(refusal_for(partition.error()));
                   find_position(*partition, start);
                 }));
}

ConsumerSession::Start ConsumerSession::start_of(const Fields& command) {
  using F = field::Subscribe;
  Start start{.offset = command.flag(F::kFromEarliest, false) ? kEarliest : kLatest};
  if (durable_) return start;
  if (const auto sought = link_.sought.find(id_); sought != link_.sought.end()) return {.offset = sought->second};
  if (command.has_text(F::kStartId)) start.id = parse_message_id(command.text(F::kStartId)).entry;
  if (const std::uint64_t seconds = command.number(F::kRollbackSeconds, 0); seconds > 0) {
    const Timestamp now = link_.broker.loop().now();
    start.time = now - static_cast<Timestamp>(std::min(seconds, static_cast<std::uint64_t>(now / 1000))) * 1000;
  }
  return start;
}

void ConsumerSession::find_position(const TopicPartition& partition, const Start& start) {
  Result<std::unique_ptr<Reader>> reader = link_.client->reader(partition.topic, partition.index);
  if (!reader) return fail_to_open(refusal_for(reader.error()));
  reader_ = std::move(*reader);
  partition_ = partition;

  const auto found = [this](Result<Offset> offset) {
    if (!offset) return fail_to_open(refusal_for(offset.error()));
    subscribe(*offset);
  };
  if (start.time) return find_publish_time(*reader_, *start.time, found);
  if (start.id) return find_start(*reader_, MessageId{*start.id}, found);
  subscribe(start.offset);
}

void ConsumerSession::subscribe(Offset start) {
  ConsumerOptions options{
      .sharing = sharing_,
      .name = name_,
      .priority = priority_,
      .whole_entries = true,
      .create = SubscriptionOptions{durable_ ? Persistence::durable : Persistence::while_consumed, start},
      .on_deliveries =
          [this](std::span<Delivery> deliveries) {
            for (const Delivery& delivery : deliveries) deliver(delivery);
          },
      .on_closed = [this](const Error& /*error*/) { on_closed(); },
  };
  if (sharing_ == Sharing::failover && link_.traits.protocol_version >= kVersionWithActiveConsumer) {
    options.on_active = [this](PartitionIndex /*partition*/, bool active) {
      link_.replies.active_consumer(id_, active);
    };
  }
  link_.client->subscribe(subscription(), std::move(options),
                          lifetime_.guard([this](Result<std::unique_ptr<Consumer>> consumer) {
                            if (!consumer) return fail_to_open(refusal_for(consumer.error()));
                            on_subscribed(std::move(*consumer));
                          }));
}

void ConsumerSession::on_subscribed(std::unique_ptr<Consumer> consumer) {
  consumer_ = std::move(consumer);
  acknowledger_.emplace(link_.transport, *consumer_, *reader_, partition_.id());
  link_.sought.erase(id_);
  state_ = State::open;
  link_.replies.success(open_request_);
  flow(0);
}

void ConsumerSession::fail_to_open(const Refusal& refusal) {
  link_.replies.error(open_request_, refusal);
  end();
}

void ConsumerSession::flow(std::int64_t permits) {
  permits_ += permits;
  if (consumer_ && permits_ > 0) consumer_->add_credit(std::exchange(permits_, 0));
}

void ConsumerSession::deliver(const Delivery& delivery) {
  if (state_ == State::closing) return;
  const Entry& entry = *delivery.entry;
  std::int64_t records = 0;
  for (const OffsetRange& range : delivery.offsets) records += range.size();

  Result<SharedBytes> message = to_pulsar_message(delivery.entry);
  if (!message) return withhold(delivery, records, message.error().message);
  const MessageHeader header{
      .consumer = id_,
      .id = {entry.id, partition_.wire_index()},
      // As in Pulsar. Elsewhere a client past its dead-letter limit would ask for redelivery without end.
      .redeliveries = sharing_ == Sharing::shared ? delivery.redeliveries : 0,
      .ack_set = ack_set_for(entry.offsets(), delivery.offsets),
      .epoch = epoch_,
      .described = link_.traits.takes_entry_metadata ? &entry : nullptr,
  };
  if (!client_can_take(header, *message)) {
    return withhold(delivery, records, concat("its ", message->size(), " bytes exceed native.max_message_bytes"));
  }
  // This client returns a permit even for the indexes that it skips, which the core did not charge.
  if (link_.traits.is_cpp) permits_ -= entry.batch.count - records;
  acknowledger_->note_delivered(entry);
  link_.replies.message(header, std::move(*message));
}

bool ConsumerSession::client_can_take(const MessageHeader& header, const SharedBytes& message) const {
  const std::size_t limit = link_.options.max_message_bytes;
  if (!link_.traits.is_cpp) return header.max_bytes() + message.size() <= limit + kFramePadding;
  if (message.size() <= limit) return true;
  // This client takes frames of any size, but acknowledges a compressed payload past the limit as corrupt.
  const std::string_view metadata = metadata_of(message.view());
  const auto payload_bytes = static_cast<std::size_t>(message.view().end() - metadata.end());
  return payload_bytes <= limit || !Fields(metadata).has_number(field::Metadata::kCompression);
}

// Sending the entry would cost the client its connection each time, so it is kept back and later ones go on.
void ConsumerSession::withhold(const Delivery& delivery, std::int64_t records, std::string_view reason) {
  const Entry& entry = *delivery.entry;
  write_log(LogLevel::warning, concat("native: offsets ", entry.first_offset, " to ", entry.end_offset() - 1, " of ",
                                      quote(partition_.topic->name.full()), " partition ", partition_.index,
                                      " cannot be sent to subscription ", quote(subscription_name_),
                                      " and stay unacknowledged: ", reason));
  acknowledger_->note_withheld(entry.offsets());
  flow(records);
}

void ConsumerSession::acknowledge(const Fields& command) {
  using F = field::Ack;
  const std::optional<std::uint64_t> request = command.optional_number(F::kRequest);
  if (command.has_number(F::kTransaction)) {
    if (request) link_.replies.ack_response(id_, *request, refusal_for(unsupported("transactions")));
    return;
  }
  if (command.has_number(F::kValidationError)) {
    write_log(LogLevel::warning, concat("native: a consumer of ", quote(partition_.topic->name.full()),
                                        " discarded a message that it could not read (validation error ",
                                        command.number(F::kValidationError), ")"));
  }

  std::vector<std::string_view> ids = command.texts(F::kIds);
  const bool cumulative = command.number(F::kCumulative) != 0;
  if (cumulative && (sharing_ == Sharing::shared || ids.size() != 1)) ids.clear();
  const auto verb = cumulative ? Acknowledger::Verb::acknowledge_through : Acknowledger::Verb::acknowledge;
  if (!request) return acknowledger_->apply(verb, ids, {});

  unanswered_[*request] = Asked::ack;
  const auto answer = [this, request = *request](Status outcome) {
    unanswered_.erase(request);
    link_.replies.ack_response(id_, request, outcome ? std::nullopt : std::optional(refusal_for(outcome.error())));
  };
  acknowledger_->apply(verb, ids, [this, answer](Status applied) {
    if (!applied) return answer(applied);
    consumer_->sync(answer);
  });
}

void ConsumerSession::redeliver(const Fields& command) {
  if (const auto epoch = command.optional_number(field::Redeliver::kEpoch))
    epoch_ = std::max(*epoch, epoch_.value_or(0));
  const std::vector<std::string_view> ids = command.texts(field::Redeliver::kIds);
  if (sharing_ != Sharing::shared || ids.empty()) return consumer_->release_all();
  acknowledger_->apply(Acknowledger::Verb::release, ids, {});
}

void ConsumerSession::answer_last_id(std::uint64_t request) {
  unanswered_[request] = Asked::other;
  const auto answer = [this, request](Result<LastPosition> position) {
    unanswered_.erase(request);
    if (!position) return link_.replies.error(request, position.error());
    const std::int32_t partition = partition_.wire_index();
    link_.replies.last_id(request, {position->last, partition, position->batch_index},
                          {position->acknowledged_through, partition});
  };
  link_.client->subscription_status(subscription(), lifetime_.guard([this, answer](Result<SubscriptionStatus> status) {
    if (!status) return answer(status.error());
    find_last(*reader_, {status->first_unacknowledged, status->visible_end}, answer);
  }));
}

void ConsumerSession::seek(std::uint64_t request, const Fields& command) {
  using F = field::Seek;
  if (!command.has_text(F::kId) && !command.has_number(F::kTime)) {
    return link_.replies.error(request, Error{Errc::invalid_argument, "a seek needs a message id or a time"});
  }
  state_ = State::changing;
  unanswered_[request] = Asked::other;
  auto found = lifetime_.guard([this, request](Result<Offset> offset) {
    if (!offset) return fail_to_change(request, offset.error());
    seek_to(request, *offset);
  });
  if (command.has_text(F::kId)) return find_start(*reader_, parse_message_id(command.text(F::kId)), std::move(found));
  const std::uint64_t time = std::min<std::uint64_t>(command.number(F::kTime), std::numeric_limits<Timestamp>::max());
  find_publish_time(*reader_, static_cast<Timestamp>(time), std::move(found));
}

void ConsumerSession::seek_to(std::uint64_t request, Offset offset) {
  link_.client->seek_subscription(subscription(), offset, lifetime_.guard([this, request, offset](Status moved) {
    if (!moved) return fail_to_change(request, moved.error());
    if (!durable_) link_.sought[id_] = offset;
    unanswered_.erase(request);
    link_.replies.close_consumer(id_);
    link_.replies.success(request);
    end();
  }));
}

void ConsumerSession::unsubscribe(std::uint64_t request, bool force) {
  state_ = State::changing;
  unanswered_[request] = Asked::other;
  const auto removed = [this, request](Status outcome) {
    if (!outcome) return fail_to_change(request, outcome.error());
    unanswered_.erase(request);
    link_.replies.success(request);
    end();
  };
  const auto counted = [this, request, force, removed](Result<SubscriptionStatus> status) {
    if (!status) return fail_to_change(request, status.error());
    if (status->consumers > 1 && !force) {
      return fail_to_change(request,
                            {Errc::busy, concat("subscription ", quote(subscription_name_), " has other consumers")});
    }
    // Forced either way, as this consumer is still attached.
    link_.client->delete_subscription(subscription(), {.force = true}, lifetime_.guard(removed));
  };
  link_.client->subscription_status(subscription(), lifetime_.guard(counted));
}

void ConsumerSession::fail_to_change(std::uint64_t request, const Error& error) {
  unanswered_.erase(request);
  link_.replies.error(request, error);
  state_ = State::open;
  if (closed_by_core_) on_closed();
}

void ConsumerSession::on_closed() {
  closed_by_core_ = true;
  if (state_ == State::changing) return;
  if (state_ == State::open) link_.replies.close_consumer(id_);
  end();
}

void ConsumerSession::close(std::uint64_t request) {
  unanswered_[request] = Asked::close;
  const State before = std::exchange(state_, State::closing);
  if (before == State::closing) return;
  if (before == State::opening)
    return fail_to_open(refusal_for({Errc::invalid_argument, "the consumer was closed before it had opened"}));
  lifetime_.renew();
  if (closed_by_core_) return end();
  consumer_->sync([this](const Status& synced) { leave(synced); });
}

void ConsumerSession::leave(const Status& synced) {
  // This sync covers the earlier ones, which it may have overtaken.
  std::erase_if(unanswered_, [&](const auto& waiting) {
    if (!synced || waiting.second != Asked::ack) return false;
    link_.replies.ack_response(id_, waiting.first, std::nullopt);
    return true;
  });
  acknowledger_.reset();
  consumer_.reset();
  // Any later call comes back only once the consumer has left, so that its successor is not refused as busy.
  link_.client->subscription_status(subscription(), lifetime_.guard([this](const auto& /*status*/) { end(); }));
}

void ConsumerSession::end() {
  const Refusal gone{ServerError::consumer_not_found, concat("consumer ", id_, " was closed")};
  for (const auto& [request, asked] : unanswered_) {
    switch (asked) {
      case Asked::ack:
        link_.replies.ack_response(id_, request, gone);
        break;
      case Asked::close:
        link_.replies.success(request);
        break;
      case Asked::other:
        link_.replies.error(request, gone);
        break;
    }
  }
  const Task ended = std::move(on_ended_);
  ended();
}

}  // namespace braid::native
