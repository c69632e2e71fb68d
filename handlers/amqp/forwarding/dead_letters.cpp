#include "amqp/forwarding/dead_letters.h"

#include <algorithm>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "amqp/forwarding/deaths.h"
#include "amqp/forwarding/republisher.h"
#include "amqp/wire.h"
#include "braid/logging.h"

namespace braid::amqp {
namespace {

// Its presence makes the core start the Home with the broker.
constexpr std::string_view kQueueKey = "queue";
constexpr Duration kRoutePollTime{1000};

// A request is a step and the queue. One for refused records goes on with their name, count and batch.
enum class Step : std::uint8_t { start, finish, refused };

std::string request_for(Step step, const Queue& queue) {
  std::string request;
  ByteWriter out = start_stored(request);
  out.write<std::uint8_t>(static_cast<std::uint8_t>(step));
  out.sized(encode(queue));
  return request;
}

void call(Caller& caller, const Queue& queue, std::string request, Done<> done) {
  caller.call_home(kDeadLetterHome, concat(queue.name, '/', queue.id), std::move(request),
                   [done = std::move(done)](Result<std::string> answer) { done(answer ? Status() : answer.error()); });
}

// Forwards the dead letters of one queue.
class DeadLetters final : public Republisher {
 public:
  // It stops for good, and calls `on_outdated`, once `user` is not the one who acts for the queue. Neither task may
  // destroy it at once.
  DeadLetters(Broker& broker, const Vhost& vhost, Queue queue, std::string_view user, Task on_ended, Task on_outdated)
      : Republisher(broker, vhost,
                    {.identity = {std::string(user), vhost.space()},
                     .producer = concat("dead-letters/", queue.id),
                     .description = concat("dead-lettering for queue ", quote(queue.name)),
                     .saves_first = queue.survives_restart()}),
        queue_(std::move(queue)),
        on_ended_(std::move(on_ended)),
        on_outdated_(std::move(on_outdated)) {
    start();
  }

  bool has_declarer_of(const Queue& queue) const {
    return queue.user == queue_.user && queue.logged_in == queue_.logged_in;
  }
  void follow(QueueSettings settings) { queue_.settings = std::move(settings); }

  void finish(Reply reply) {
    finishers_.push_back(std::move(reply));
    check_finished();
  }

 private:
  void subscribe(ConsumerOptions options, Done<std::unique_ptr<Consumer>> done) override {
    const Result<TopicPtr> topic = caller().client().find_topic(queue_.topic);
    if (!topic) return done(topic.error());
    // By now the subscription of this name may be another queue's.
    const Queue* present = vhost().queue(queue_.name);
    if (present != nullptr && present->id != queue_.id) return done(Error{Errc::not_found, "the queue is gone"});
    options.discards = true;
    caller().client().subscribe(subscription_on(*topic), std::move(options), std::move(done));
  }

  void forward(const Record& record, const Delivery& delivery) override {
    if (owners().acting_for(queue_) != caller().client().identity().user) {
      pause();
      return on_outdated_();
    }
    const QueueSettings& settings = queue_.settings;
    const Exchange* exchange =
        settings.dead_letter_exchange ? vhost().exchange(*settings.dead_letter_exchange) : nullptr;
    if (exchange == nullptr) return insists() ? await_route() : count_dropped(Drop::unroutable);
    const bool own = delivery.entry->origin == kHandlerName;
    draft_.open(record, delivery.partition, own, queue_.name);
    deaths_.record(draft_, own && record.deliver_at == kDeadLetterMark, queue_.name,
                   delivery.topic ? delivery.cause : Discard::overflowed, loop().now());
    if (settings.dead_letter_routing_key) draft_.set_only_key(*settings.dead_letter_routing_key);
    Record letter = draft_.finish(exchange->name);
    letter.deliver_at = kDeadLetterMark;

    Route& way = route(*exchange, draft_.keys(), letter, false);
    if (insists() && way.queues.empty() && way.delaying.empty()) return await_route();
    warned_of_route_ = false;
    const std::size_t cycling = std::erase_if(way.queues, [this](const Queue* target) {
      if (!deaths_.would_cycle(target->name)) return false;
      if (!std::exchange(warned_of_cycle_, true)) {
        warn("drops messages", concat("they would come back to queue ", quote(target->name), " without a rejection"));
      }
      return true;
    });
    // If none is left, publish() counts the message.
    if (!way.queues.empty()) count_dropped(Drop::unroutable, static_cast<std::int64_t>(cycling));
    publish(*exchange, letter);
  }

  // Not once the queue is being deleted, which must come to an end.
  bool insists() const override { return queue_.settings.at_least_once && finishers_.empty(); }

  void await_route() {
    if (!std::exchange(warned_of_route_, true)) warn("waits", "its exchange is missing or leads to no queue");
    pause();
    if (!route_timer_) route_timer_ = loop().make_timer([this] { resume(); });
    route_timer_->arm(kRoutePollTime);
  }

  void on_forwarded(std::int64_t records) override {
    if (left_) *left_ -= records;
    if (!finishers_.empty()) check_finished();
  }

  void on_failed(const Error& error) override {
    const bool hopeless = error.code == Errc::not_found || (error.code == Errc::denied && !finishers_.empty());
    hopeless ? end() : answer(error);
  }

  // Other protocols can keep the discards coming, so it waits only for as many as there were at first.
  void check_finished() {
    const Result<TopicPtr> topic = caller().client().find_topic(queue_.topic);
    if (!topic || left_.value_or(1) <= 0) return end();
    caller().status(subscription_on(*topic), [this](Result<SubscriptionStatus> status) {
      if (finishers_.empty()) return;
      if (status.is(Errc::not_found) || status.is(Errc::denied) || (status && status->discarded == 0)) return end();
      if (!status) return answer(status.error());
      if (!left_) left_ = status->discarded;
    });
  }

  void answer(const Result<std::string>& outcome) {
    left_.reset();
    for (const Reply& reply : std::exchange(finishers_, {})) reply(outcome);
  }

  void end() {
    answer(std::string());
    on_ended_();
  }

  Queue queue_;
  const Task on_ended_;
  const Task on_outdated_;
  Draft draft_;
  Deaths deaths_;
  bool warned_of_cycle_ = false;
  bool warned_of_route_ = false;
  std::unique_ptr<Timer> route_timer_;
  std::vector<Reply> finishers_;
  std::optional<std::int64_t> left_;  // To forward before they are answered.
};

class DeadLetterHome final : public Home {
 public:
  DeadLetterHome(Broker& broker, Topology& topology, HomeContext& context)
      : broker_(broker), vhost_(topology.vhost(context.space())), context_(context), table_(context.table()) {
    const std::optional<std::string_view> stored = table_.get(kQueueKey);
    if (!stored) return;
    const Queue queue = decode_queue(*stored);
    is_current(queue) ? run(queue) : end_soon();
  }

  void on_call(std::string_view request, Reply reply) override {
    ByteReader in = open_stored(request);
    const auto step = static_cast<Step>(in.read<std::uint8_t>());
    const std::string_view stored_queue = in.sized();
    if (!running_ || ending_) {
      const Queue queue = decode_queue(stored_queue);
      // A queue leaves the topology before it is finished.
      if (!is_current(queue) && step != Step::finish) {
        end_soon();
        return reply(std::string());
      }
      table_.put(kQueueKey, std::string(stored_queue));
      run(queue);
    }
    switch (step) {
      case Step::start:
        table_.put(kQueueKey, std::string(stored_queue));
        follow(decode_queue(stored_queue));
        return table_.commit([reply = std::move(reply)] { reply(std::string()); });
      case Step::finish:
        return running_->finish(std::move(reply));
      case Step::refused:
        return inject(in, std::move(reply));
    }
  }

 private:
  bool is_current(const Queue& queue) const {
    const Queue* present = vhost_.queue(queue.name);
    return present != nullptr && present->id == queue.id;
  }

  void run(const Queue& queue) {
    lifetime_.renew();
    ending_ = false;
    running_ = std::make_unique<DeadLetters>(
        broker_, vhost_, queue, Owners(broker_, vhost_.space()).acting_for(queue), [this] { end_soon(); },
        [this] { rerun_soon(); });
  }

  void rerun_soon() {
    broker_.loop().post(lifetime_.guard([this] {
      if (!ending_) run(decode_queue(table_.get(kQueueKey).value_or("")));
    }));
  }

  void follow(const Queue& queue) { running_->has_declarer_of(queue) ? running_->follow(queue.settings) : run(queue); }

  void inject(ByteReader& in, Reply reply) {
    TopicId name{};
    for (std::uint8_t& byte : name) byte = in.read<std::uint8_t>();
    const auto count = in.read<std::uint32_t>();
    Batch batch{.body = SharedBytes(std::string(in.rest())), .count = count};
    running_->inject(name, std::make_shared<const Entry>(Entry{.batch = std::move(batch), .origin = kHandlerName}),
                     std::move(reply));
  }

  void end_soon() {
    ending_ = true;
    broker_.loop().post(lifetime_.guard([this] {
      running_.reset();
      table_.clear();
      context_.retire();
    }));
  }

  Broker& broker_;
  const Vhost& vhost_;
  HomeContext& context_;
  Table& table_;
  std::unique_ptr<DeadLetters> running_;
  bool ending_ = false;
  Lifetime lifetime_;
};

}  // namespace

void start_dead_letters(Caller& caller, const Queue& queue, Done<> done) {
  call(caller, queue, request_for(Step::start, queue), std::move(done));
}

void finish_dead_letters(Caller& caller, const Queue& queue, Done<> done) {
  call(caller, queue, request_for(Step::finish, queue), std::move(done));
}

void dead_letter_refused(Caller& caller, const Queue& queue, const Batch& records, std::optional<Token> name,
                         Done<> done) {
  thread_local const std::uint64_t thread_name = std::uint64_t{std::random_device()()} << 32 | std::random_device()();
  thread_local std::uint64_t refusals = 0;
  if (!name) name = Token{thread_name, ++refusals};
  std::string request = request_for(Step::refused, queue);
  ByteWriter out(request);
  out.write<std::uint64_t>(name->slot);
  out.write<std::uint64_t>(name->generation);
  out.write<std::uint32_t>(records.count);
  out.bytes(records.body.view());
  call(caller, queue, std::move(request), [queue_name = queue.name, done = std::move(done)](const Status& status) {
    if (!status) {
      write_log(LogLevel::warning, concat("amqp: a message that queue ", quote(queue_name),
                                          " refused is not dead-lettered: ", status.error().message));
    }
    done(status);
  });
}

std::unique_ptr<Home> make_dead_letter_home(Broker& broker, Topology& topology, HomeContext& context) {
  return std::make_unique<DeadLetterHome>(broker, topology, context);
}

}  // namespace braid::amqp
