#include "native/consumer_session.h"

#include <algorithm>
#include <limits>

#include "braid/logging.h"
#include "braid/metrics.h"
#include "braid/text.h"
#include "native/positions.h"
#include "native/transactions.h"

namespace braid::native {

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
  std::variant<SubscribeRequest, Refusal> asked = read_subscribe(command, link_.broker.loop().now());
  if (const Refusal* refusal = std::get_if<Refusal>(&asked)) return fail_to_open(*refusal);
  asked_ = std::get<SubscribeRequest>(std::move(asked));
  sharing_ = asked_.options.sharing;
  shared_ = asked_.is_shared();
  name_ = asked_.options.name;
  epoch_ = command.optional_number(F::kEpoch);
  if (const auto sought = link_.sought.find(id_); sought != link_.sought.end())
    asked_.start = {.offset = sought->second};
  open_partition(link_, command.text(F::kTopic), command.flag(F::kCreateTopic, true),
                 lifetime_.guard([this](Result<TopicPartition> partition) {
                   partition ? attach(*partition) : fail_to_open(refusal_for(partition.error()));
                 }));
}

void ConsumerSession::attach(const TopicPartition& partition) {
  Result<std::unique_ptr<Reader>> reader = link_.client->reader(partition.topic, partition.index);
  if (!reader) return fail_to_open(refusal_for(reader.error()));
  reader_ = std::move(*reader);
  partition_ = partition;
  admit_consumer_schema(link_, partition.topic, std::move(asked_.schema),
                        lifetime_.guard([this](const Status& admitted) {
                          admitted ? find_position() : fail_to_open(schema_refusal(admitted.error()));
                        }));
}

void ConsumerSession::find_position() {
  const auto found = [this](Result<Offset> offset) {
    if (!offset) return fail_to_open(refusal_for(offset.error()));
    subscribe(*offset);
  };
  const SubscribeRequest::Start& start = asked_.start;
  if (start.time) return find_publish_time(*reader_, *start.time, found);
  if (start.id) return find_start(*reader_, MessageId{*start.id}, found);
  subscribe(start.offset);
}

void ConsumerSession::subscribe(Offset start) {
  const bool compacted = asked_.options.compacted;
  ConsumerOptions options = std::move(asked_.options);
  options.create = SubscriptionOptions{asked_.durable ? Persistence::durable : Persistence::while_consumed, start};
  options.on_deliveries = [this](std::span<Delivery> deliveries) { deliver(deliveries); };
  options.on_closed = [this](const Error& /*error*/) { on_closed(); };
  options.on_end = [this](PartitionIndex /*partition*/) { link_.replies.end_of_topic(id_); };
  if (sharing_ == Sharing::failover && link_.traits.protocol_version >= kVersionWithActiveConsumer) {
    options.on_active = [this](PartitionIndex /*partition*/, bool active) {
      link_.replies.active_consumer(id_, active);
    };
  }
  auto on_joined = [this, compacted](Result<std::unique_ptr<Consumer>> consumer) {
    if (consumer) return on_subscribed(std::move(*consumer), compacted);
    const Error& error = consumer.error();
    fail_to_open(error.code == Errc::conflict ? Refusal{ServerError::consumer_assign, error.message}
                                              : refusal_for(error));
  };
  link_.client->subscribe(subscription(), std::move(options), lifetime_.guard(on_joined));
}

void ConsumerSession::on_subscribed(std::unique_ptr<Consumer> consumer, bool compacted) {
  consumer_ = std::move(consumer);
  acknowledger_.emplace(link_.transport, *consumer_, *reader_, partition_.id());
  courier_.emplace(link_, *acknowledger_,
                   Courier::Terms{id_, partition_, asked_.subscription, shared_, asked_.durable, compacted});
  counting_since_ = link_.broker.loop().uptime();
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
  client_permits_ += permits;
  if (consumer_ && permits_ > 0) consumer_->add_credit(std::exchange(permits_, 0));
}

void ConsumerSession::deliver(std::span<Delivery> deliveries) {
  if (state_ == State::closing) return;
  // Its clients acknowledge nothing.
  if (asked_.non_persistent) {
    for (const Delivery& delivery : deliveries) {
      for (const OffsetRange& range : delivery.offsets) consumer_->acknowledge(delivery.source(), range);
    }
  }
  const Courier::Tally sent = courier_->deliver(deliveries, epoch_);
  sent_.messages += sent.messages;
  sent_.bytes += sent.bytes;
  client_permits_ -= sent.messages + std::max<std::int64_t>(sent.extra_permits, 0);
  permits_ -= sent.extra_permits;
  flow(0);
}

void ConsumerSession::acknowledge(const Fields& command) {
  using F = field::Ack;
  const std::optional<std::uint64_t> request = command.optional_number(F::kRequest);
  if (command.has_number(F::kValidationError)) {
    write_log(LogLevel::warning, concat("native: a consumer of ", quote(partition_.topic->name.full()),
                                        " discarded a message that it could not read (validation error ",
                                        command.number(F::kValidationError), ")"));
    link_.broker.metrics().count_dropped(Drop::undeliverable, std::ssize(command.texts(F::kIds)));
  }

  std::vector<std::string_view> ids = command.texts(F::kIds);
  const bool cumulative = command.number(F::kCumulative) != 0;
  if (cumulative && (shared_ || ids.size() != 1)) ids.clear();
  const auto verb = cumulative ? Acknowledger::Verb::acknowledge_through : Acknowledger::Verb::acknowledge;
  if (const std::uint64_t transaction = command.number(F::kTransaction, 0);
      static_cast<std::int64_t>(transaction) > 0) {
    return acknowledge_in(transaction, request, verb, ids);
  }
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

void ConsumerSession::acknowledge_in(std::uint64_t transaction, std::optional<std::uint64_t> request,
                                     Acknowledger::Verb verb, const std::vector<std::string_view>& ids) {
  if (request) unanswered_[*request] = Asked::ack_in_transaction;
  const auto answer = [this, transaction, request](const Status& outcome) {
    if (!request) return;
    unanswered_.erase(*request);
    link_.replies.ack_response(
        id_, *request, outcome ? std::nullopt : std::optional(transaction_refusal(outcome.error())), transaction);
  };
  if (ids.empty()) {
    return answer(Error{Errc::invalid_argument,
                        "a cumulative acknowledgement needs one id, on an Exclusive or Failover subscription"});
  }
  acknowledger_->resolve(verb, ids, [this, transaction, answer](Result<std::vector<OffsetRange>> offsets) {
    if (!offsets) return answer(offsets.error());
    consumer_->acknowledge_in(transactor_for(transaction), partition_.id(), std::move(*offsets), answer);
  });
}

void ConsumerSession::redeliver(const Fields& command) {
  if (const auto epoch = command.optional_number(field::Redeliver::kEpoch))
    epoch_ = std::max(*epoch, epoch_.value_or(0));
  const std::vector<std::string_view> ids = command.texts(field::Redeliver::kIds);
  if (!shared_ || ids.empty()) return consumer_->release_all();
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

void ConsumerSession::answer_statistics(std::uint64_t request) {
  unanswered_[request] = Asked::statistics;
  link_.client->subscription_status(subscription(), lifetime_.guard([this, request](Result<SubscriptionStatus> status) {
    unanswered_.erase(request);
    if (!status) return link_.replies.error(request, refusal_for(status.error()), Command::consumer_stats_response);
    const Duration now = link_.broker.loop().uptime();
    const std::chrono::duration<double> period = std::max(now - std::exchange(counting_since_, now), Duration{1});
    const Courier::Tally sent = std::exchange(sent_, {});
    link_.replies.consumer_statistics(request,
                                      {.name = name_,
                                       .type = type_name(sharing_),
                                       .messages_per_second = static_cast<double>(sent.messages) / period.count(),
                                       .bytes_per_second = static_cast<double>(sent.bytes) / period.count(),
                                       .permits = std::max<std::int64_t>(client_permits_, 0),
                                       .unacknowledged = status->held,
                                       .backlog = status->ready + status->held + status->delayed});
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
    if (!asked_.durable) link_.sought[id_] = offset;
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
                            {Errc::busy, concat("subscription ", quote(asked_.subscription), " has other consumers")});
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
  courier_.reset();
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
      case Asked::ack_in_transaction:
        link_.replies.ack_response(id_, request, gone);
        break;
      case Asked::close:
        link_.replies.success(request);
        break;
      case Asked::statistics:
        link_.replies.error(request, gone, Command::consumer_stats_response);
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
