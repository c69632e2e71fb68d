#include "session.h"

#include <algorithm>

#include "braid/text.h"
#include "message.h"

namespace braid::stomp {
namespace {

constexpr std::string_view kQueuePrefix = "/queue/";
constexpr std::string_view kTopicPrefix = "/topic/";
constexpr const char* kQueueSubscription = "stomp-queue";
constexpr std::size_t kMaxKnownQueues = 10'000;
constexpr int kMaxSilentIntervals = 2;

Error missing(const Frame& frame, std::string_view header) {
  return invalid(concat(frame.command, " needs the header ", header));
}

// What comes before and after the first `separator`.
std::pair<std::string_view, std::string_view> split(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == text.npos ? "" : text.substr(at + 1)};
}

// Zero, from either side, turns heart-beats off.
Duration agree(Duration ours, Duration theirs) {
  return std::min(ours, theirs) == Duration::zero() ? Duration::zero() : std::max(ours, theirs);
}

Result<AckMode> parse_ack_mode(std::string_view text) {
  if (text == "auto") return AckMode::automatic;
  if (text == "client") return AckMode::cumulative;
  if (text == "client-individual") return AckMode::individual;
  return invalid(concat("ack mode ", quote(text), " is not auto, client or client-individual"));
}

}  // namespace

Session::Session(Broker& broker, Transport& transport, const Options& options)
    : broker_(broker),
      transport_(transport),
      options_(options),
      parser_(options.max_body_size),
      beat_timer_(broker.loop().make_timer([this] { beat(); })),
      silence_timer_(broker.loop().make_timer([this] { check_silence(); })) {
  silence_timer_->arm(options.connect_timeout);
}

std::size_t Session::on_bytes(std::string_view bytes) {
  silent_intervals_ = 0;
  std::string_view rest = bytes;
  while (!rest.empty() && !transport_.reading_paused()) {
    const Result<bool> complete = parser_.read(rest);
    const Frame& frame = parser_.frame();
    if (!client_ && !frame.command.empty() && !frame.is_connect()) {
      fail(invalid(concat("the first frame is ", quote(frame.command), " and not CONNECT or STOMP")));
    } else if (!complete) {
      finish(expect(frame.header("receipt")), complete.error());
    } else if (*complete) {
      Outcome& outcome = expect(frame.is_connect() ? std::nullopt : frame.header("receipt"));
      finish(outcome, dispatch(frame, outcome));
    }
  }
  return bytes.size() - rest.size();
}

Status Session::dispatch(const Frame& frame, Outcome& outcome) {
  const std::string& command = frame.command;
  if (command == "BEGIN" || command == "COMMIT" || command == "ABORT" || frame.header("transaction")) {
    return Error{Errc::unsupported, "transactions are not supported"};
  }
  if (frame.is_connect()) return client_ ? invalid("the client is already connected") : on_connect(frame, outcome);
  if (command == "SEND" || command == "SUBSCRIBE") return on_destination(frame, outcome);
  if (command == "UNSUBSCRIBE") return on_unsubscribe(frame, outcome);
  if (command == "ACK" || command == "NACK") return on_ack(frame, outcome);
  if (command == "DISCONNECT") return on_disconnect(outcome);
  return invalid(concat(quote(command), " is not a command of STOMP 1.2"));
}

// A completion that later frames depend on. Until it has run none is read, so the parser keeps this one.
template <typename T, typename Then>
Done<T> Session::pause_for(Outcome& outcome, Then then) {
  transport_.pause_reading();
  return lifetime_.guard([this, done = wait(outcome), then = std::move(then)](Result<T> result) {
    done(result ? then(std::move(*result)) : result.error());
    transport_.resume_reading();
  });
}

Status Session::on_connect(const Frame& frame, Outcome& outcome) {
  std::string versions = concat(',', frame.header("accept-version").value_or("1.0"), ',');
  std::erase(versions, ' ');
  if (versions.find(",1.2,") == versions.npos) return Error{Errc::unsupported, "only STOMP 1.2 is supported"};

  const std::string_view heart_beat = frame.header("heart-beat").value_or("0,0");
  const auto can_send = parse_number<std::uint32_t>(split(heart_beat, ',').first);
  const auto wants = parse_number<std::uint32_t>(split(heart_beat, ',').second);
  if (!can_send || !wants) return invalid(concat("heart-beat ", quote(heart_beat), " is not two numbers"));
  receive_interval_ = agree(options_.heart_beat, Duration(*can_send));
  send_interval_ = agree(options_.heart_beat, Duration(*wants));

  Credentials credentials{.user = std::string(frame.header("login").value_or("")),
                          .secret = std::string(frame.header("passcode").value_or("")),
                          .certified_name = transport_.facts().certified_name,
                          .host = transport_.peer().host};
  auto on_login = [this](Identity identity) { return begin(std::move(identity)); };
  broker_.authenticate(std::move(credentials), pause_for<Identity>(outcome, on_login));
  return {};
}

Status Session::begin(Identity identity) {
  client_ = broker_.connect(std::move(identity), &transport_);
  if (Status admitted = client_->admit({.on_evicted = [this](const Error& why) { fail(why); }}); !admitted) {
    return admitted;
  }
  publisher_ = client_->publisher({.on_settled = [this](Ticket first, Ticket last, const Status& stored) {
    for (Ticket ticket = first; ticket <= last; ++ticket, publishing_.pop_front()) finish(*publishing_.front(), stored);
  }});

  std::string& out = transport_.output();
  out += "CONNECTED\nversion:1.2\nserver:Braid\n";
  write_header(out, "heart-beat", concat(options_.heart_beat.count(), ',', options_.heart_beat.count()));
  write_body(out, "");

  silence_timer_->cancel();
  if (receive_interval_.count() > 0) silence_timer_->arm(receive_interval_);
  if (send_interval_.count() > 0) beat_timer_->arm((send_interval_ + Duration(1)) / 2);
  return {};
}

// Twice an interval, so that a late timer still keeps the promise.
void Session::beat() {
  if (!transport_.congested()) transport_.output() += '\n';
  beat_timer_->arm((send_interval_ + Duration(1)) / 2);
}

void Session::check_silence() {
  if (!client_) return fail(invalid("no login within stomp.connect_timeout"));
  // While the broker does not read, the silence is not the client's.
  if (transport_.reading_paused()) silent_intervals_ = 0;
  if (++silent_intervals_ > kMaxSilentIntervals) return fail(invalid("the client's heart-beats have stopped"));
  silence_timer_->arm(receive_interval_);
}

Status Session::on_destination(const Frame& frame, Outcome& outcome) {
  const auto destination = frame.header("destination");
  if (!destination) return missing(frame, "destination");
  const bool queue = destination->starts_with(kQueuePrefix);
  const std::string_view prefix = queue ? kQueuePrefix : kTopicPrefix;
  if (!destination->starts_with(prefix) || destination == prefix) {
    return invalid(concat("destination ", quote(*destination), " is not /queue/NAME or /topic/NAME"));
  }

  auto with_topic = [this, &frame, queue, &outcome](const TopicPtr& topic) {
    return frame.command == "SEND" ? on_send(frame, topic, queue, outcome) : on_subscribe(frame, topic, queue, outcome);
  };
  const TopicName name{client_->identity().space, std::string(destination->substr(prefix.size()))};
  if (const Result<TopicPtr> topic = client_->find_topic(name)) return with_topic(*topic);
  client_->open_topic({name}, pause_for<TopicPtr>(outcome, with_topic));
  return {};
}

Status Session::on_send(const Frame& frame, const TopicPtr& topic, bool queue, Outcome& outcome) {
  // The subscription is what keeps a queue's messages until its first consumer comes.
  if (queue && known_queues_.insert(topic->id).second) {
    if (known_queues_.size() > kMaxKnownQueues) known_queues_.clear();
    if (client_->authorize(Action::consume, {"topic", topic->name.space, topic->name.local})) {
      client_->create_subscription({topic, std::nullopt, kQueueSubscription}, {}, wait(outcome));
    }
  }
  std::vector<Header> headers;
  publisher_->publish(topic, to_record(frame, broker_.loop().now(), headers), std::nullopt);
  ++outcome.waits;
  publishing_.push_back(&outcome);
  return {};
}

Status Session::on_subscribe(const Frame& frame, const TopicPtr& topic, bool queue, Outcome& outcome) {
  if (!frame.header("id")) return missing(frame, "id");
  const std::string id(*frame.header("id"));
  const Result<AckMode> mode = parse_ack_mode(frame.header("ack").value_or("auto"));
  if (!mode) return mode.error();
  if (subscriptions_.contains(id)) return invalid(concat("subscription ", quote(id), " already exists"));
  if (subscriptions_.size() == options_.max_subscriptions) {
    return invalid(concat("the connection has ", subscriptions_.size(), " subscriptions (stomp.max_subscriptions)"));
  }
  subscriptions_[id] =
      std::make_unique<Subscription>(transport_, last_tag_, id, std::string(*frame.header("destination")), *mode);
  Subscription* subscription = subscriptions_[id].get();

  const std::string name = queue ? kQueueSubscription : concat("stomp-", broker_.unique_id());
  ConsumerOptions options{.sharing = Sharing::shared};
  options.create = queue ? SubscriptionOptions{Persistence::durable, kEarliest}
                         : SubscriptionOptions{Persistence::while_consumed, kLatest};
  options.on_deliveries = [this, subscription](std::span<Delivery> deliveries) {
    if (const Status sent = subscription->deliver(deliveries); !sent) fail(sent.error());
  };
  options.on_closed = [this, subscription](const Error& reason) {
    if (subscription->running()) fail(reason);
  };
  auto start = [this, subscription](std::unique_ptr<Consumer> consumer) {
    subscription->start(std::move(consumer), ending_ ? 0 : options_.prefetch);
    return Status();
  };
  client_->subscribe({topic, std::nullopt, name}, std::move(options),
                     pause_for<std::unique_ptr<Consumer>>(outcome, start));
  return {};
}

Status Session::on_ack(const Frame& frame, Outcome& outcome) {
  const auto ack = frame.header("id");
  if (!ack) return missing(frame, "id");
  const auto [tag, id] = split(*ack, '@');
  const auto found = subscriptions_.find(id);
  if (found == subscriptions_.end() ||
      !found->second->settle(parse_number<std::uint64_t>(tag).value_or(0), frame.command == "ACK")) {
    return invalid(concat("no message with the ack header ", quote(*ack), " waits for an acknowledgement"));
  }
  if (outcome.receipt) found->second->sync(wait(outcome));
  return {};
}

Status Session::on_unsubscribe(const Frame& frame, Outcome& outcome) {
  const auto id = frame.header("id");
  if (!id) return missing(frame, "id");
  const auto found = subscriptions_.find(*id);
  if (found == subscriptions_.end()) return invalid(concat("there is no subscription ", quote(*id)));
  retire(std::move(subscriptions_.extract(found).mapped()), outcome);
  return {};
}

Status Session::on_disconnect(Outcome& outcome) {
  end_with(outcome);
  for (auto& [id, subscription] : std::exchange(subscriptions_, {})) retire(std::move(subscription), outcome);
  return {};
}

void Session::retire(std::unique_ptr<Subscription> subscription, Outcome& outcome) {
  subscription->stop();
  subscription->sync(wait(outcome));
  outcome.retired.push_back(std::move(subscription));
}

Session::Outcome& Session::expect(std::optional<std::string_view> receipt) {
  Outcome& outcome = outcomes_.emplace_back();
  outcome.receipt = receipt;
  return outcome;
}

Done<> Session::wait(Outcome& outcome) {
  ++outcome.waits;
  return [this, &outcome](const Status& status) { finish(outcome, status); };
}

void Session::finish(Outcome& outcome, const Status& status) {
  --outcome.waits;
  if (!status && outcome.status) {
    outcome.status = status;
    end_with(outcome);
  }
  for (; !closed_ && !outcomes_.empty() && outcomes_.front().waits == 0; outcomes_.pop_front()) {
    answer(outcomes_.front());
  }
}

// Nothing more is read or delivered, but the frames before `outcome` still get their answers.
void Session::end_with(Outcome& outcome) {
  outcome.last = true;
  if (std::exchange(ending_, true)) return;
  transport_.pause_reading();
  for (const auto& [id, subscription] : subscriptions_) subscription->stop();
}

void Session::answer(const Outcome& outcome) {
  if (outcome.receipt || !outcome.status) {
    std::string& out = transport_.output();
    out += outcome.status ? "RECEIPT\n" : "ERROR\n";
    if (outcome.receipt) write_header(out, "receipt-id", *outcome.receipt);
    if (!outcome.status && !client_) write_header(out, "version", "1.2");
    if (!outcome.status) write_header(out, "message", outcome.status.error().message);
    write_body(out, "");
  }
  closed_ = outcome.last;
  if (closed_) transport_.close(outcome.status ? "" : outcome.status.error().message);
}

}  // namespace braid::stomp
