#include "amqp/queue_home.h"

#include <deque>
#include <optional>
#include <utility>

#include "amqp/forwarding/dead_letters.h"
#include "amqp/queue_settings.h"
#include "amqp/stream_topic.h"
#include "amqp/wire.h"
#include "braid/audit.h"
#include "braid/authenticator.h"
#include "braid/logging.h"

namespace braid::amqp {
namespace {

// The table is empty for a queue at rest that neither time nor a connection's end can delete. Each value is a Request.
constexpr std::string_view kIntentKey = "intent";        // A create, remove or follow_policy that has begun.
constexpr std::string_view kWatchPrefix = "watch/";      // By mailbox: what to do when it closes.
constexpr std::string_view kExpiryKey = "expiry";        // The removal of a queue with x-expires.
constexpr std::string_view kUnwatchedKey = "unwatched";  // Present while it may have consumers that never attached.

constexpr Duration kRetryDelay{1000};

struct Request {
  QueueStep step = QueueStep::create;
  std::string user;
  Queue queue;
  std::string consumer;
};

std::string encode_request(const Request& request) {
  std::string bytes;
  ByteWriter out = start_stored(bytes);
  out.write<std::uint8_t>(static_cast<std::uint8_t>(request.step));
  out.sized(request.user);
  out.sized(encode(request.queue));
  out.sized(request.consumer);
  return bytes;
}

Request decode_request(std::string_view bytes) {
  ByteReader in = open_stored(bytes);
  Request request;
  request.step = static_cast<QueueStep>(in.read<std::uint8_t>());
  request.user = in.sized();
  request.queue = decode_queue(in.sized());
  request.consumer = in.sized();
  return request;
}

class QueueHome final : public Home {
 public:
  QueueHome(Broker& broker, Topology& topology, HomeContext& context)
      : broker_(broker),
        topology_(topology),
        vhost_(topology.vhost(context.space())),
        context_(context),
        table_(context.table()),
        retry_(broker.loop().make_timer([this] { advance(); })) {
    table_.scan(kWatchPrefix, [this](std::string_view key, std::string_view value) {
      watch(std::string(key.substr(kWatchPrefix.size())), decode_request(value));
    });
    // Uses are not stored, so the period starts again after a restart or a move.
    if (const std::optional<std::string_view> removal = table_.get(kExpiryKey)) start_expiry(decode_request(*removal));
    broker.loop().post(lifetime_.guard([this] { advance(); }));
  }

  void on_call(std::string_view request, Reply reply) override {
    waiting_.push_back({decode_request(request), std::move(reply)});
    advance();
  }

 private:
  struct Job {
    Request request;
    Reply reply;  // Unset for the Home's own work.
  };

  struct Expiry {
    Request removal;
    std::unique_ptr<Timer> timer;
    bool due = false;
  };

  void advance() {
    if (busy_) return;
    if (const std::optional<std::string_view> intent = table_.get(kIntentKey)) {
      begin({decode_request(*intent)});
      if (job_.request.step == QueueStep::follow_policy) return change_forwarding();
      return job_.request.step == QueueStep::create ? make_topic() : unpublish();
    }
    // After all that waits, since any of it may renew the queue.
    if (waiting_.empty() && expiry_ && (expiry_->due || !is_current(expiry_->removal.queue))) {
      waiting_.push_back({expiry_->removal});
      if (table_.get(kUnwatchedKey) && is_current(expiry_->removal.queue))
        waiting_.back().request.step = QueueStep::find_unwatched;
    }
    if (waiting_.empty()) {
      if (watches_.empty() && !expiry_) context_.retire();
      return;
    }
    begin(std::move(waiting_.front()));
    waiting_.pop_front();
    switch (job_.request.step) {
      case QueueStep::create:
        return create();
      case QueueStep::remove:
        return remove();
      case QueueStep::attach:
        return attach();
      case QueueStep::detach:
        return detach();
      case QueueStep::touch:
        return touch();
      case QueueStep::follow_policy:
        return follow_policy();
      case QueueStep::adopt:
        return adopt();
      case QueueStep::find_unwatched:
        return find_unwatched([this] { finish(); });
    }
  }

  void begin(Job job) {
    busy_ = true;
    job_ = std::move(job);
    failure_ = {};
    caller_ = std::make_unique<Caller>(broker_, internal_identity(context_.space()), nullptr);
  }

  void finish() {
    commit([this] {
      answer(failure_);
      advance();
    });
  }

  void answer(const Status& status) {
    busy_ = false;
    if (const Reply reply = std::move(job_.reply)) status ? reply(std::string()) : reply(status.error());
  }

  // The intent stays, so the work is taken up again before any other.
  void postpone(const Error& error) {
    warn("must wait to be made, changed or deleted", error);
    answer(error);
    retry_->arm(kRetryDelay);
  }

  void warn(std::string_view what, const Error& error) {
    write_log(LogLevel::warning, concat("amqp: queue ", quote(queue().name), ' ', what, ": ", error.message));
  }

  Queue& queue() { return job_.request.queue; }

  bool is_current() { return is_current(queue()); }

  bool is_current(const Queue& known) const {
    const Queue* present = vhost_.queue(known.name);
    return present != nullptr && present->id == known.id;
  }

  void finish_missing() {
    failure_ = Error{Errc::not_found, concat("no queue ", quote(queue().name))};
    finish();
  }

  void record_intent(QueueStep step, Task next) {
    job_.request.step = step;
    table_.put(kIntentKey, encode_request(job_.request));
    commit(std::move(next));
  }

  // A crash leaves nothing of an exclusive queue, so its Table is needed only for moves, which wait for it themselves.
  void commit(Task next) {
    const std::shared_ptr<const void> leave = queue().exclusive() ? topology_.leave_to_run_ahead() : nullptr;
    if (!leave) return table_.commit(std::move(next));
    table_.commit([leave] {});
    broker_.loop().post(lifetime_.guard(std::move(next)));
  }

  void create() {
    if (vhost_.queue(queue().name) != nullptr) return finish();
    // What a queue of this name left behind when a restart ended it.
    forget_triggers();
    take_policy(queue());
    queue().logged_in = broker_.authenticator().secured();
    record_intent(QueueStep::create, [this] { make_topic(); });
  }

  void make_topic() {
    TopicSpec spec{.name = {context_.space(), queue().name, queue().is_private() ? kHandlerName : ""},
                   .transient = !queue().survives_restart()};
    if (queue().type == QueueType::stream) spec.policy = stream_policy(queue().settings);
    caller_->ensure_topic(std::move(spec), [this](Result<TopicPtr> topic) {
      if (!topic) return undo_create(topic.error());
      if ((*topic)->transient && queue().survives_restart()) {
        return undo_create(
            {Errc::invalid_argument,
             concat("topic ", quote(queue().name), " ends at the next restart, so it cannot hold a durable queue")});
      }
      queue().topic = (*topic)->id;
      queue().type == QueueType::stream ? make_stream(*topic) : make_subscription(*topic);
    });
  }

  void make_stream(const TopicPtr& topic) {
    open_stream(*caller_, queue().settings, topic, [this](Result<std::vector<Offset>> first) {
      if (!first) return undo_create(first.error());
      queue().first_offsets = std::move(*first);
      publish();
    });
  }

  void make_subscription(const TopicPtr& topic) {
    const SubscriptionOptions options{queue().survives_restart() ? Persistence::durable : Persistence::until_restart,
                                      kEarliest, rules_of(queue())};
    caller_->repeat<void>(
        [topic, options](Client& client, Done<> done) {
          client.create_subscription(subscription_on(topic), options, std::move(done));
        },
        [this](Status status) { status ? publish() : undo_create(status.error()); });
  }

  void publish() {
    topology_.apply(vhost_, vhost_.add(queue()), lifetime_.guard([this](Status status) {
      if (status.is(Errc::conflict)) return publish();
      if (!status) return postpone(status.error());
      queue().settings.dead_letter_exchange ? start_forwarding() : finish_creation();
    }));
  }

  void start_forwarding() {
    start_dead_letters(*caller_, queue(),
                       [this](const Status& status) { status ? finish_creation() : postpone(status.error()); });
  }

  void finish_creation() {
    if (queue().exclusive()) store_watch(queue().owner, QueueStep::remove);
    if (queue().settings.expires) store_expiry();
    conclude();
  }

  // Whether that changes the queue.
  bool take_policy(Queue& known) const {
    AppliedPolicy policy = vhost_.policies().resolve(known);
    if (policy == known.policy) return false;
    known.policy = std::move(policy);
    known.settings = settings_of(known);
    return true;
  }

  // A change of policy that was stored before the queue was published has passed it by.
  void conclude() {
    if (take_policy(queue())) return record_intent(QueueStep::follow_policy, [this] { change_forwarding(); });
    table_.erase(kIntentKey);
    finish();
  }

  void follow_policy() {
    if (!is_current()) return finish();
    queue() = *vhost_.queue(queue().name);
    conclude();
  }

  void adopt() {
    if (!is_current()) return finish();
    queue() = *vhost_.queue(queue().name);
    queue().user = job_.request.user;
    queue().logged_in = true;
    record_intent(QueueStep::follow_policy, [this] { change_forwarding(); });
  }

  // Runs `next` unless the step is worth another attempt.
  Done<> then_follow(void (QueueHome::*next)()) {
    return [this, next](const Status& status) {
      if (status.is(Errc::invalid_argument)) {
        warn("follows its policy only in part", status.error());
      } else if (!status && !status.is(Errc::not_found)) {
        return postpone(status.error());
      }
      (this->*next)();
    };
  }

  // Comes before the rules, so that what they give up goes to the new exchange. The topology has the old settings
  // until the last step.
  void change_forwarding() {
    if (!is_current()) {
      table_.erase(kIntentKey);
      return finish();
    }
    if (!queue().settings.dead_letter_exchange) return change_rules();
    start_dead_letters(*caller_, queue(), then_follow(&QueueHome::change_rules));
  }

  void change_rules() {
    Done<> next = then_follow(&QueueHome::end_forwarding);
    const Result<TopicPtr> topic = caller_->client().find_topic(queue().topic);
    if (!topic) return next(topic.error());
    if (queue().type == QueueType::stream) {
      return limit_stream(*caller_, vhost_.queue(queue().name)->settings, queue().settings, *topic, std::move(next));
    }
    caller_->repeat<void>(
        [topic = *topic, rules = rules_of(queue())](Client& client, Done<> done) {
          client.set_rules(subscription_on(topic), rules, std::move(done));
        },
        std::move(next));
  }

  void end_forwarding() {
    const Queue& old = *vhost_.queue(queue().name);
    if (queue().settings.dead_letter_exchange || !old.settings.dead_letter_exchange) return republish();
    finish_dead_letters(*caller_, old, then_follow(&QueueHome::republish));
  }

  void republish() {
    topology_.apply(vhost_, vhost_.add(queue()), lifetime_.guard([this](const Status& status) {
      if (status.is(Errc::conflict)) return republish();
      status ? change_expiry() : postpone(status.error());
    }));
  }

  void change_expiry() {
    if (!queue().settings.expires) {
      forget_expiry();
      return conclude();
    }
    if (!expiry_) table_.put(kUnwatchedKey, {});
    if (!expiry_ || expiry_->removal.queue.settings.expires != queue().settings.expires) store_expiry();
    table_.get(kUnwatchedKey) ? find_unwatched([this] { conclude(); }) : conclude();
  }

  // Nothing tells when such a consumer leaves, so a whole period follows the first look that finds none.
  void find_unwatched(Task next) {
    auto decide = [this, next = std::move(next)](const Result<SubscriptionStatus>& status) {
      if (status ? status->consumers == 0 : status.is(Errc::not_found)) table_.erase(kUnwatchedKey);
      renew();
      next();
    };
    const Result<TopicPtr> topic = caller_->client().find_topic(queue().topic);
    topic ? caller_->status(subscription_on(*topic), std::move(decide)) : decide(topic.error());
  }

  void undo_create(const Error& error) {
    // Once the queue is published, clients may have used it.
    if (is_current()) {
      queue() = *vhost_.queue(queue().name);
      return publish();
    }
    failure_ = error;
    // It never was a stream, so it has no records to bury.
    queue().type = QueueType::classic;
    record_intent(QueueStep::remove, [this] { unpublish(); });
  }

  void remove() {
    if (!is_current()) {
      if (vhost_.queue(queue().name) == nullptr) forget_triggers();
      if (expiry_ && expiry_->removal.queue.id == queue().id) forget_expiry();
      return finish();
    }
    if (!job_.reply && !queue().is_private()) {
      write_audit({kHandlerName,
                   {job_.request.user, context_.space()},
                   "queue.delete",
                   context_.space(),
                   queue().name,
                   "it expired"},
                  {});
    }
    // A policy may have changed it since the request was made.
    queue() = *vhost_.queue(queue().name);
    record_intent(QueueStep::remove, [this] { unpublish(); });
  }

  // Comes first, so that nothing is routed to the topic once its records are buried.
  void unpublish() {
    topology_.apply(vhost_, vhost_.remove(queue()), lifetime_.guard([this](Status status) {
      if (status.is(Errc::conflict)) return unpublish();
      if (!status) return postpone(status.error());
      if (!queue().settings.dead_letter_exchange) return drop_records();
      finish_dead_letters(*caller_, queue(),
                          [this](const Status& finished) { finished ? drop_records() : postpone(finished.error()); });
    }));
  }

  void drop_records() {
    const Result<TopicPtr> topic = caller_->client().find_topic(queue().topic);
    if (!topic) return finish_removal(topic.error());
    // Records need no burying in a topic that is sure to go.
    queue().is_private() ? drop_topic(*topic) : drop_subscription(*topic);
  }

  void drop_subscription(const TopicPtr& topic) {
    auto next = [this, topic](const Status& status) {
      status || status.is(Errc::not_found) ? drop_topic(topic) : finish_removal(status);
    };
    if (queue().type == QueueType::stream) return bury_stream(*caller_, topic, std::move(next));
    caller_->repeat<void>(
        [topic](Client& client, Done<> done) {
          client.delete_subscription(subscription_on(topic), {.force = true, .bury_records = true}, std::move(done));
        },
        std::move(next));
  }

  void drop_topic(const TopicPtr& topic) {
    caller_->repeat<void>(
        [topic](Client& client, Done<> done) {
          client.delete_topic(topic, TopicRemoval::unless_shared, std::move(done));
        },
        [this](Status status) { finish_removal(status); });
  }

  void finish_removal(const Status& status) {
    if (!status && !status.is(Errc::not_found) && !status.is(Errc::busy)) return postpone(status.error());
    table_.erase(kIntentKey);
    forget_triggers();
    finish();
  }

  void attach() {
    if (!is_current()) return finish_missing();
    if (needs_consumed_mark()) {
      return topology_.apply(vhost_, vhost_.mark_consumed(queue()), lifetime_.guard([this](Status status) {
        failure_ = status;
        status ? attach() : finish();
      }));
    }
    store_watch(job_.request.consumer, QueueStep::detach);
    renew();
    finish();
  }

  void detach() {
    if (watches_.erase(job_.request.consumer) == 0) return finish();
    table_.erase(concat(kWatchPrefix, job_.request.consumer));
    if (queue().auto_delete && !has_consumers(queue()) && !needs_consumed_mark()) return remove();
    renew();
    finish();
  }

  // Consumers that a restart cut off did not leave: a durable queue keeps its messages for them.
  bool needs_consumed_mark() {
    return queue().auto_delete && queue().survives_restart() && !vhost_.was_consumed(queue().name);
  }

  bool has_consumers(const Queue& known) const { return watches_.size() > watches_.count(known.owner); }

  void touch() {
    if (!is_current()) return finish_missing();
    renew();
    finish();
  }

  void store_expiry() {
    Request removal{QueueStep::remove, job_.request.user, queue()};
    table_.put(kExpiryKey, encode_request(removal));
    start_expiry(std::move(removal));
  }

  void start_expiry(Request removal) {
    expiry_ = Expiry{std::move(removal), broker_.loop().make_timer([this] {
                       expiry_->due = true;
                       broker_.loop().post(lifetime_.guard([this] { advance(); }));
                     })};
    renew();
  }

  void renew() {
    if (!expiry_) return;
    const Queue& expiring = expiry_->removal.queue;
    expiry_->due = false;
    expiry_->timer->cancel();
    if (expiring.settings.expires && !has_consumers(expiring)) expiry_->timer->arm(*expiring.settings.expires);
  }

  void forget_expiry() {
    if (!expiry_) return;
    table_.erase(kExpiryKey);
    table_.erase(kUnwatchedKey);
    expiry_.reset();
  }

  void store_watch(const std::string& address, QueueStep step) {
    Request request = job_.request;
    request.step = step;
    table_.put(concat(kWatchPrefix, address), encode_request(request));
    watch(address, std::move(request));
  }

  void watch(const std::string& address, Request request) {
    watches_[address] = broker_.watch(address, [this, request = std::move(request)] {
      waiting_.push_back({request});
      // Not from here: the work may destroy this watch.
      broker_.loop().post(lifetime_.guard([this] { advance(); }));
    });
  }

  // Drops all that would delete the queue.
  void forget_triggers() {
    for (const auto& [address, watch] : watches_) table_.erase(concat(kWatchPrefix, address));
    watches_.clear();
    forget_expiry();
  }

  Broker& broker_;
  Topology& topology_;
  const Vhost& vhost_;
  HomeContext& context_;
  Table& table_;

  std::deque<Job> waiting_;
  bool busy_ = false;
  Job job_;
  Status failure_;                  // What the present job is answered with.
  std::unique_ptr<Caller> caller_;  // The present job's.
  ByName<std::unique_ptr<Watch>> watches_;
  std::optional<Expiry> expiry_;
  std::unique_ptr<Timer> retry_;
  Lifetime lifetime_;
};

}  // namespace

void call_queue_home(Caller& caller, QueueStep step, const Queue& queue, std::string_view consumer,
                     Done<std::string> done) {
  const Request request{step, caller.client().identity().user, queue, std::string(consumer)};
  caller.call_home(kQueueHome, queue.name, encode_request(request), std::move(done));
}

void touch_queue(Caller& caller, const Queue& queue) {
  if (queue.settings.expires) call_queue_home(caller, QueueStep::touch, queue, {}, [](const Result<std::string>&) {});
}

std::unique_ptr<Home> make_queue_home(Broker& broker, Topology& topology, HomeContext& context) {
  return std::make_unique<QueueHome>(broker, topology, context);
}

}  // namespace braid::amqp
