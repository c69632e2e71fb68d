#include "amqp/consuming.h"

#include <utility>
#include <vector>

#include "amqp/consumer_arguments.h"
#include "amqp/queue_home.h"

namespace braid::amqp {
namespace {

constexpr std::size_t kMaxConsumers = 10'000;
constexpr Duration kStreamPollTime{1000};
// How long a get that finds nothing waits for the client's own messages to reach the disk, and how often it looks.
constexpr Duration kGetPatience{100};
constexpr Duration kGetPollTime{1};

}  // namespace

void Consuming::on_consume(Fields in) {
  in.skip_ticket();
  const std::string_view queue = in.short_string();
  Subscriber subscriber{.tag = std::string(in.short_string()), .prefetch = consumer_prefetch_};
  const Bits bits = in.bits();  // The first is no-local, which RabbitMQ gives no meaning.
  const std::string_view arguments = in.long_string();
  in.finish();
  if (consumers_.contains(subscriber.tag) || (reply_inbox_ && subscriber.tag == reply_tag_)) {
    refuse(Code::not_allowed, "attempt to reuse consumer tag ", quote(subscriber.tag));
  }
  if (consumers_.size() >= kMaxConsumers) {
    refuse(Code::not_allowed, "reached the maximum of ", kMaxConsumers, " consumers per channel");
  }
  if (subscriber.tag.empty()) subscriber.tag = concat("amq.ctag-", link_.session().broker.unique_id());
  subscriber.no_ack = bits[1];
  const bool exclusive = bits[2];
  const bool no_wait = bits[3];
  if (queue == kDirectReplyTo) return consume_replies(std::move(subscriber.tag), subscriber.no_ack, no_wait);

  subscriber.source = link_.require_queue(link_.queue_name(queue));
  const Queue& source = subscriber.source.queue;
  Session& session = link_.session();
  ConsumerArguments wanted = consumer_arguments(FieldTable(arguments), source.type, session.broker.loop().now());
  check_fits_queue(subscriber, exclusive);
  const bool classic = source.type == QueueType::classic;
  if (source.settings.single_active_consumer) {
    subscriber.sharing = Sharing::failover;
  } else if (exclusive && classic) {
    subscriber.sharing = Sharing::exclusive;
  }
  // On a classic queue, the active consumer is the first to come.
  if (!classic || subscriber.sharing != Sharing::failover) subscriber.priority = wanted.priority;
  if (source.type != QueueType::stream) return consume(std::move(subscriber), no_wait);

  subscriber.stream = std::make_unique<StreamCursor>(StreamCursor{std::move(wanted.filter)});
  const QueueRef stream = subscriber.source;
  locate(session.caller, stream.queue, stream.topic, wanted.start,
         link_.then([this, subscriber = std::move(subscriber), no_wait](Result<std::vector<Offset>> start) mutable {
           require(start);
           subscriber.stream->next = std::move(*start);
           consume(std::move(subscriber), no_wait);
         }));
}

void Consuming::check_fits_queue(const Subscriber& subscriber, bool exclusive) const {
  const Queue& queue = subscriber.source.queue;
  if (queue.type == QueueType::stream && subscriber.prefetch == 0) {
    refuse(Code::precondition_failed, "consumer prefetch count is not set for stream ", quote(queue.name));
  }
  if (queue.type == QueueType::stream && subscriber.no_ack) {
    refuse(Code::not_implemented, "automatic acknowledgement not supported by stream ", quote(queue.name));
  }
  if (queue.type != QueueType::classic && shared_prefetch_ != 0) {
    refuse(Code::not_implemented, "queue ", quote(queue.name), " does not support global qos");
  }
  if (queue.type == QueueType::classic && queue.settings.single_active_consumer && exclusive) {
    refuse(Code::access_refused, "queue ", quote(queue.name), " has a single active consumer, so none is exclusive");
  }
}

void Consuming::consume_replies(std::string tag, bool no_ack, bool no_wait) {
  if (!no_ack) refuse(Code::precondition_failed, "reply consumer cannot acknowledge");
  if (reply_inbox_) refuse(Code::precondition_failed, "reply consumer already set");
  Session& session = link_.session();
  reply_inbox_ = std::make_unique<ReplyInbox>(session.broker, session.replies, session.vhost.space(), session.transport,
                                              [this](const RecordsPtr& reply) { on_reply(reply); });
  reply_tag_ = std::move(tag);
  link_.set_reply_address(reply_inbox_->address());
  if (!no_wait) link_.frame(Method::basic_consume_ok).short_string(reply_tag_).end();
}

void Consuming::end_replies() {
  reply_inbox_.reset();
  link_.set_reply_address({});
}

void Consuming::consume(Subscriber subscriber, bool no_wait) {
  join(std::move(subscriber), [this, no_wait](Subscriber& joined) {
    if (!tracks_consumers(link_.session().vhost.latest(joined.source.queue))) return start_consumer(joined, no_wait);
    joined.presence = link_.session().broker.open_mailbox([](std::string_view /*message*/) {});
    call_queue_home(link_.session().caller, QueueStep::attach, joined.source.queue, joined.presence->address(),
                    link_.then([this, serial = joined.serial, name = joined.source.queue.name,
                                no_wait](const Result<std::string>& attached) {
                      require(attached);
                      Subscriber* present = find(serial);
                      if (present == nullptr || !present->active) link_.refuse_missing("queue", name);
                      start_consumer(*present, no_wait);
                    }));
  });
}

void Consuming::start_consumer(Subscriber& subscriber, bool no_wait) {
  consumers_[subscriber.tag] = &subscriber;
  subscriber.started = true;
  if (subscriber.stream) watch_streams();
  if (!no_wait) link_.frame(Method::basic_consume_ok).short_string(subscriber.tag).end();
  grant(subscriber);
}

void Consuming::on_cancel(Fields in) {
  std::string tag(in.short_string());
  const bool no_wait = in.bits()[0];
  in.finish();
  if (tag == reply_tag_) end_replies();
  const auto found = consumers_.find(tag);
  Task confirm = [this, tag = std::move(tag), no_wait] {
    if (!no_wait) link_.frame(Method::basic_cancel_ok).short_string(tag).end();
  };
  if (found == consumers_.end()) return confirm();
  Subscriber& subscriber = *found->second;
  deactivate(subscriber, link_.then(std::move(confirm)));
  retire_if_done(subscriber);
}

Consuming::Subscriber* Consuming::find(std::uint64_t serial) {
  const auto found = subscribers_.find(serial);
  return found == subscribers_.end() ? nullptr : &found->second;
}

void Consuming::subscribe(const Subscriber& subscriber, Done<std::unique_ptr<Consumer>> done) {
  // An attempt can outlive the channel. Its consumer is then dropped before it calls back.
  auto call = [this, &broker = link_.session().broker, serial = subscriber.serial, topic = subscriber.source.topic,
               sharing = subscriber.sharing, name = subscriber.tag, priority = subscriber.priority,
               stream_offsets = subscriber.stream ? subscriber.stream->next : std::vector<Offset>()](
                  Client& client, Done<std::unique_ptr<Consumer>> subscribed) {
    ConsumerOptions options{.sharing = sharing, .name = name, .priority = priority, .pull_only = name.empty()};
    options.on_deliveries = [this, serial](std::span<Delivery> deliveries) {
      on_deliveries(*find(serial), deliveries);
    };
    options.on_closed = [this, serial](const Error& error) { on_closed(*find(serial), error); };
    if (stream_offsets.empty())
      return client.subscribe(subscription_on(topic), std::move(options), std::move(subscribed));
    subscribe_from(client, topic, concat("amqp-stream-", broker.unique_id()), stream_offsets, std::move(options),
                   std::move(subscribed));
  };
  link_.session().caller.repeat<std::unique_ptr<Consumer>>(std::move(call), std::move(done));
}

void Consuming::join(Subscriber subscriber, Callback<void(Subscriber&)> joined) {
  subscriber.serial = ++last_serial_;
  auto pending = std::make_shared<Subscriber>(std::move(subscriber));
  auto admit = [this, pending, joined = std::move(joined)](Result<std::unique_ptr<Consumer>> handle) {
    const std::string& queue = pending->source.queue.name;
    if (handle.is(Errc::not_found)) link_.refuse_missing("queue", queue);
    if (handle.is(Errc::busy)) refuse(Code::access_refused, "queue ", quote(queue), " in exclusive use");
    require(handle);
    Subscriber& added = subscribers_[pending->serial];
    added = std::move(*pending);
    added.handle = std::move(*handle);
    added.active = true;
    joined(added);
  };
  subscribe(*pending, link_.then(std::move(admit)));
}

void Consuming::on_closed(Subscriber& subscriber, const Error& error) {
  const Errc cause = error.code;
  if (subscriber.on_taken) {
    link_.session().broker.loop().post([on_taken = std::move(subscriber.on_taken), error] { on_taken(error); });
  }
  if (cause != Errc::not_found && cause != Errc::moved && cause != Errc::repositioned) {
    link_.fail({cause == Errc::denied ? Code::access_refused : Code::internal_error, error.message}, Method::none);
  }
  subscriber.handle.reset();
  subscriber.credit = 0;
  on_synced(subscriber.serial, error);
  if (subscriber.retiring) return forget(subscriber.serial);
  if (cause == Errc::not_found || !subscriber.active || subscriber.pulls()) return drop(subscriber);
  // The client need not know: what it holds is delivered again, and its tags stay valid.
  subscribe(subscriber, lifetime_.guard([this, serial = subscriber.serial](Result<std::unique_ptr<Consumer>> handle) {
    Subscriber* present = find(serial);
    if (present == nullptr || !present->active) return;
    if (!handle) return drop(*present);
    present->handle = std::move(*handle);
    grant(*present);
  }));
}

void Consuming::drop(Subscriber& subscriber) {
  if (subscriber.active && subscriber.started && link_.live() && link_.session().terms.cancel_notice) {
    link_.frame(Method::basic_cancel).short_string(subscriber.tag).u8(1).end();
  }
  deactivate(subscriber);
  retire_if_done(subscriber);
}

bool Consuming::has_lost_stream(const Subscriber& subscriber) const {
  if (!subscriber.stream) return false;
  const Queue* queue = link_.session().vhost.queue(subscriber.source.queue.name);
  return queue == nullptr || queue->id != subscriber.source.queue.id;
}

void Consuming::watch_streams() {
  if (std::exchange(watches_streams_, true)) return;
  if (!stream_timer_) {
    stream_timer_ = link_.session().broker.loop().make_timer([this] {
      watches_streams_ = false;
      for (auto at = consumers_.begin(); at != consumers_.end();) {
        Subscriber& subscriber = *(at++)->second;
        if (subscriber.stream) has_lost_stream(subscriber) ? drop(subscriber) : watch_streams();
      }
    });
  }
  stream_timer_->arm(kStreamPollTime);
}

void Consuming::deactivate(Subscriber& subscriber, Task left) {
  if (std::exchange(subscriber.active, false)) {
    if (subscriber.pulls()) {
      pullers_.erase(subscriber.source.queue.id);
    } else {
      consumers_.erase(subscriber.tag);
      if (subscriber.handle && !leaves_in_one_step(subscriber)) subscriber.handle->stop();
    }
  }
  if (!subscriber.presence) {
    if (left) left();
    return;
  }
  ++departures_;
  const std::string address = subscriber.presence->address();
  // If the call fails, the closing of the mailbox has the same effect.
  call_queue_home(link_.session().caller, QueueStep::detach, subscriber.source.queue, address,
                  [this, presence = std::move(subscriber.presence), queue = subscriber.source.queue.name,
                   left = std::move(left)](const Result<std::string>&) {
                    if (Session& session = link_.session(); session.vhost.queue(queue) == nullptr) {
                      session.exclusive_queues.erase(queue);
                    }
                    --departures_;
                    if (left) left();
                    link_.progress();
                  });
}

void Consuming::retire_if_done(Subscriber& subscriber) {
  if (subscriber.active || subscriber.unacked != 0 || std::exchange(subscriber.retiring, true)) return;
  if (!subscriber.handle) return forget(subscriber.serial);
  subscriber.handle->sync([this, serial = subscriber.serial](const Status& status) {
    if (!status && !status.is(Errc::not_found) && !status.is(Errc::repositioned)) {
      link_.fail({Code::internal_error, concat("acknowledgements may be lost: ", status.error().message)},
                 Method::none);
    }
    on_synced(serial, status);
    forget(serial);
  });
}

void Consuming::forget(std::uint64_t serial) {
  const Done<std::vector<Delivery>> on_taken = std::move(find(serial)->on_taken);
  subscribers_.erase(serial);
  if (on_taken) on_taken(Error{Errc::unavailable, "the channel is closed"});
  link_.progress();
}

void Consuming::close() {
  closed_ = true;
  end_replies();
  deferred_.clear();
  timeout_timer_.reset();
  unacked_.remove_all([](const Run& /*run*/) {});
  // All stop before any lets go, or one would be handed what another had held.
  for (auto& [serial, subscriber] : subscribers_) deactivate(subscriber);
  for (auto at = subscribers_.begin(); at != subscribers_.end();) {
    Subscriber& subscriber = (at++)->second;
    if (std::exchange(subscriber.unacked, 0) != 0 && subscriber.handle && !leaves_in_one_step(subscriber)) {
      subscriber.handle->release_all();
    }
    retire_if_done(subscriber);
  }
}

void Consuming::on_get(Fields in) {
  in.skip_ticket();
  const std::string_view queue = in.short_string();
  const bool no_ack = in.bits()[0];
  in.finish();
  const std::string name = link_.queue_name(queue);
  Session& session = link_.session();
  if (const Queue* found = session.vhost.queue(name); found != nullptr && found->settings.expires) {
    touch_queue(session.caller, link_.require_queue(name).queue);
  }
  get_deadline_ = session.broker.loop().uptime() + kGetPatience;
  get(name, no_ack);
}

void Consuming::get(const std::string& queue, bool no_ack) {
  // A client that sends many gets and reads nothing must not pull its queue into memory.
  if (Session& session = link_.session(); session.transport.congested()) {
    session.awaits_reader = true;
    Task again = link_.then([this, queue, no_ack] { get(queue, no_ack); });
    return session.transport.when_drained(lifetime_.guard([&session, again = std::move(again)] {
      session.awaits_reader = false;
      again();
    }));
  }
  QueueRef source = link_.require_queue(queue);
  if (source.queue.type == QueueType::stream) {
    refuse(Code::not_implemented, "basic.get not supported by stream ", quote(queue));
  }
  if (source.queue.type == QueueType::quorum && source.queue.settings.single_active_consumer) {
    refuse(Code::resource_locked, "basic.get is not supported by ", quote(queue),
           ", a quorum queue with a single active consumer");
  }
  if (!pullers_.contains(source.queue.id)) {
    return join({.source = std::move(source)}, [this, no_ack](Subscriber& joined) {
      pullers_[joined.source.queue.id] = &joined;
      get(joined.source.queue.name, no_ack);
    });
  }
  // Besides counting, this waits for the connection's own publishes.
  link_.session().caller.status(
      subscription_on(source.topic),
      link_.then([this, queue, id = source.queue.id, no_ack](const Result<SubscriptionStatus>& status) {
        if (status.is(Errc::not_found)) link_.refuse_missing("queue", queue);
        require(status);
        // RabbitMQ passes a message on before it is on disk, so clients expect it within a few gets.
        if (Session& session = link_.session(); status->ready == 0) {
          if (session.broker.loop().uptime() >= get_deadline_) {
            rejected_from_.reset();
          } else if (rejected_from_) {
            return get_after_dead_letters(queue, no_ack);
          } else if (!session.outbox.idle()) {
            return get_soon(queue, no_ack);
          }
        }
        const auto puller = pullers_.find(id);
        puller == pullers_.end() ? get(queue, no_ack) : take(*puller->second, no_ack, status->ready);
      }));
}

void Consuming::get_after_dead_letters(const std::string& queue, bool no_ack) {
  Done<SubscriptionStatus> counted = link_.then([this, queue, no_ack](const Result<SubscriptionStatus>& status) {
    if (status && status->discarded != 0) return get_soon(queue, no_ack);
    rejected_from_.reset();
    get(queue, no_ack);
  });
  link_.session().caller.status(subscription_on(rejected_from_), std::move(counted));
}

void Consuming::get_soon(const std::string& queue, bool no_ack) {
  get_timer_ = link_.session().broker.loop().make_timer(link_.then([this, queue, no_ack] { get(queue, no_ack); }));
  get_timer_->arm(kGetPollTime);
}

void Consuming::take(Subscriber& subscriber, bool no_ack, std::int64_t ready) {
  subscriber.on_taken = link_.then([this, serial = subscriber.serial, queue = subscriber.source.queue.name, no_ack,
                                    ready](Result<std::vector<Delivery>> taken) {
    if (taken.is(Errc::busy)) refuse(Code::access_refused, "queue ", quote(queue), " in exclusive use");
    if (taken.is(Errc::moved) || taken.is(Errc::repositioned)) return get(queue, no_ack);
    if (taken.is(Errc::not_found)) link_.refuse_missing("queue", queue);
    require(taken);
    if (taken->empty()) return link_.frame(Method::basic_get_empty).short_string("").end();
    const Delivery& delivery = taken->front();
    if (send(*find(serial), delivery, delivery.offsets.front(), no_ack, ready - 1) == 0) get(queue, no_ack);
  });
  subscriber.handle->take(1, [&subscriber](Result<std::vector<Delivery>> taken) {
    std::exchange(subscriber.on_taken, {})(std::move(taken));
  });
}

}  // namespace braid::amqp
