#include "mqtt/session_home.h"

#include <algorithm>
#include <utility>

#include "braid/audit.h"
#include "braid/authenticator.h"
#include "braid/logging.h"
#include "braid/metrics.h"
#include "braid/text.h"
#include "mqtt/fifo.h"
#include "mqtt/flight_window.h"
#include "mqtt/home_call.h"
#include "mqtt/message.h"
#include "mqtt/session_calls.h"

namespace braid::mqtt {
namespace {

// Leads the value of kSessionKey, and covers the whole Table.
constexpr std::uint8_t kFormatVersion = 2;
constexpr std::string_view kSessionKey = "session";
constexpr std::string_view kWillKey = "will";
constexpr std::string_view kStatePrefix = "state/";

constexpr Duration kRetryDelay{500};
// A will that a quota stops is offered again for about an hour.
constexpr Duration kLongestWillDelay{30'000};
constexpr int kMaxWillAttempts = 150;

struct StoredSession {
  std::int64_t epoch = 0;
  Seconds expiry = 0;    // Cleared to end the session.
  bool resumed = false;  // What the present connection is told.
  Timestamp left_at = 0;
  std::string mailbox;  // The present connection's, if there is one.
  Identity identity;
  bool logged_in = false;  // If not, its user is only what a client of an open broker called itself.
};

std::string encode(const StoredSession& session) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.write<std::uint8_t>(kFormatVersion);
  writer.write<std::int64_t>(session.epoch);
  writer.write<Seconds>(session.expiry);
  writer.write<std::uint8_t>(session.resumed ? 1 : 0);
  writer.write<Timestamp>(session.left_at);
  writer.sized(session.mailbox);
  writer.sized(session.identity.user);
  writer.sized(session.identity.space);
  if (session.logged_in) writer.write<std::uint8_t>(1);
  return bytes;
}

Result<StoredSession> parse_session(std::string_view bytes) {
  ByteReader reader(bytes);
  if (const auto version = reader.read<std::uint8_t>(); version != kFormatVersion) {
    return Error{Errc::unsupported, concat("it is stored in format ", version, " and this release reads format ",
                                           kFormatVersion, "; run the release that wrote it")};
  }
  StoredSession session;
  session.epoch = reader.read<std::int64_t>();
  session.expiry = reader.read<Seconds>();
  session.resumed = reader.read<std::uint8_t>() != 0;
  session.left_at = reader.read<Timestamp>();
  session.mailbox = reader.sized();
  session.identity.user = reader.sized();
  session.identity.space = reader.sized();
  session.logged_in = !reader.empty() && reader.read<std::uint8_t>() != 0;
  if (!reader.ok()) return Error{Errc::corrupt, "its stored record is cut short"};
  return session;
}

struct StoredWill {
  std::uint64_t number = 0;
  Will will;
};

StoredWill parse_will(std::string_view bytes) {
  ByteReader reader(bytes);
  return {reader.read<std::uint64_t>(), read_will(reader)};
}

// advance() picks each step from the Table alone, and a step leaves the Table only once it is done,
// so a Home made after a crash or a move repeats the step that was interrupted.
class SessionHome final : public Home {
 public:
  SessionHome(Broker& broker, const Options& options, Counters& counters, HomeContext& context)
      : broker_(broker), options_(options), counters_(counters), context_(context) {
    const std::optional<std::string_view> stored = table().get(kSessionKey);
    if (!stored) return;
    Result<StoredSession> session = parse_session(*stored);
    if (!session) {
      unreadable_ = Error{session.error().code, concat(describe(), " is left unchanged: ", session.error().message)};
      write_log(LogLevel::error, unreadable_->message);
      return;
    }
    session_ = std::move(*session);
    if (connected()) watch_connection();
    // Other Homes and topics may still be loading in this turn.
    broker_.loop().post(lifetime_.guard([this] { advance(); }));
  }

  ~SessionHome() override { count_as_disconnected(false); }

  void on_call(std::string_view request, Reply reply) override {
    if (unreadable_) return reply(*unreadable_);
    Result<SessionCall> call = parse_session_call(request);
    if (!call) {
      reply(call.error());
    } else if (Save* save = std::get_if<Save>(&*call)) {
      on_save(*save, std::move(reply));
    } else if (const AskClaims* ask = std::get_if<AskClaims>(&*call)) {
      answer_claims(ask->group, std::move(reply));
    } else if (auto& attach = std::get<Attach>(*call); is_connection(attach.mailbox)) {
      answer_attach(std::move(reply));
    } else {
      candidates_.push({std::move(attach), std::move(reply)});
    }
    advance();
  }

 private:
  struct Candidate {
    Attach call;
    Reply reply;
  };

  Table& table() { return context_.table(); }
  bool connected() const { return session_ && !session_->mailbox.empty(); }
  bool is_connection(std::string_view mailbox) const { return connected() && session_->mailbox == mailbox; }
  std::string describe() const { return concat("MQTT session ", quote(context_.key()), " in ", context_.space()); }
  void store() { table().put(kSessionKey, encode(*session_)); }
  Duration time_away() const { return Duration(broker_.loop().now() - session_->left_at); }

  Duration time_left() const {
    return std::min<Duration>(options_.session_expiry, std::chrono::seconds(session_->expiry)) - time_away();
  }

  // Nothing if there is no will. The end of the session cuts its delay short.
  std::optional<Duration> time_until_will() {
    const std::optional<std::string_view> stored = table().get(kWillKey);
    if (!stored) return std::nullopt;
    const Seconds delay = session_->expiry == 0 ? 0 : parse_will(*stored).will.delay;
    return delay == 0 ? Duration::zero() : std::chrono::seconds(delay) - time_away();
  }

  void count_as_disconnected(bool disconnected) {
    if (std::exchange(counted_, disconnected) != disconnected) counters_.disconnected += disconnected ? 1 : -1;
  }

  std::vector<StateItem> state(std::string_view prefix = {}) {
    std::vector<StateItem> items;
    table().scan(concat(kStatePrefix, prefix), [&items](std::string_view key, std::string_view value) {
      items.push_back({std::string(key.substr(kStatePrefix.size())), std::string(value)});
    });
    return items;
  }

  std::vector<StateItem> state(StateKind kind) { return state(concat(static_cast<char>(kind))); }

  void answer_when_durable(Reply reply, std::string answer) {
    table().commit([reply = std::move(reply), answer = std::move(answer)]() mutable { reply(std::move(answer)); });
  }

  void answer_claims(GroupId group, Reply reply) {
    FlightWindow flights;
    if (const Status restored = flights.restore(state(StateKind::flights)); !restored) return reply(restored.error());
    Claims claims;
    for (Sequence sequence = flights.first(); sequence < flights.end(); ++sequence) {
      const Flight& flight = flights[sequence];
      if (flight.claims && flight.group == group) claims.emplace_back(flight.source, flight.offset);
    }
    answer_when_durable(std::move(reply), encode_claims(claims));
  }

  void on_save(Save& save, Reply reply) {
    if (!is_connection(save.mailbox)) return reply(Error{Errc::fenced, "another connection has the session"});
    if (save.drop_will) table().erase(kWillKey);
    if (save.expiry) {
      session_->expiry = *save.expiry;
      store();
    }
    for (StateItem& item : save.changes) {
      const std::string key = concat(kStatePrefix, item.key);
      if (item.value.empty()) {
        table().erase(key);
      } else {
        table().put(key, std::move(item.value));
      }
    }
    answer_when_durable(std::move(reply), {});
  }

  void advance() {
    count_as_disconnected(session_ && !connected() && session_->expiry > 0);
    if (busy_) return;
    refuse_strangers();
    if (connected()) {
      // The next connection waits for this one's mailbox to close, so their work never overlaps.
      if (!candidates_.empty()) broker_.send(session_->mailbox, {});
      return;
    }
    // Before the next connection is admitted, so that a will cannot overwrite what that one publishes.
    const std::optional<Duration> until_will = time_until_will();
    if (until_will && *until_will <= Duration::zero()) return publish_will();
    if (session_ && must_end()) return end_session();
    if (!candidates_.empty()) return admit();
    if (session_) return wake_after(std::min(time_left(), until_will.value_or(Duration::max())));
    context_.retire();
  }

  bool has_lapsed() const { return !connected() && (session_->expiry == 0 || time_left() <= Duration::zero()); }

  // An open broker does not check the names that clients give, and a session that it made is nobody's unless such a
  // user
  // may have it.
  bool is_stranger(const Candidate& candidate) const {
    if (candidate.call.identity.user == session_->identity.user || !broker_.authenticator().secured()) return false;
    return session_->logged_in || owner_has_right();
  }

  bool owner_has_right() const {
    return static_cast<bool>(connect_as(session_->identity.user)
                                 ->authorize(Action::consume, {kSessionKind, context_.space(), context_.key()}));
  }

  // A client id belongs to its user for as long as the session lasts, and the user may use it.
  void refuse_strangers() {
    while (session_ && !has_lapsed() && !candidates_.empty() && is_stranger(candidates_.front()) && owner_has_right()) {
      candidates_.front().reply(Error{Errc::denied, "another user has a session with this client id"});
      candidates_.pop();
    }
  }

  bool must_end() {
    if (has_lapsed()) return true;
    return !candidates_.empty() && (candidates_.front().call.clean_start || is_stranger(candidates_.front()));
  }

  void admit() {
    Candidate next = std::move(candidates_.front());
    candidates_.pop();
    timer_.reset();
    session_ = StoredSession{.epoch = session_ ? session_->epoch : broker_.unique_id(),
                             .expiry = next.call.expiry,
                             .resumed = session_.has_value(),
                             .mailbox = std::move(next.call.mailbox),
                             .identity = std::move(next.call.identity),
                             .logged_in = broker_.authenticator().secured()};
    store();
    count_as_disconnected(false);
    table().erase(kWillKey);
    if (next.call.will) {
      std::string bytes;
      ByteWriter writer(bytes);
      writer.write<std::int64_t>(broker_.unique_id());
      write_will(writer, *next.call.will);
      table().put(kWillKey, std::move(bytes));
    }
    watch_connection();
    answer_attach(std::move(next.reply));
    wait_until_durable();
  }

  void answer_attach(Reply reply) {
    answer_when_durable(std::move(reply), encode(Attached{session_->epoch, session_->resumed, state()}));
  }

  void watch_connection() {
    watch_ = broker_.watch(session_->mailbox, [this] {
      session_->mailbox.clear();
      session_->left_at = broker_.loop().now();
      store();
      advance();
    });
  }

  void publish_will() {
    busy_ = true;
    const auto [number, will] = parse_will(*table().get(kWillKey));
    // A client id has one will at a time, so its wills are generations of one slot and none needs spending.
    const Token token{.slot = 0, .generation = number};
    publisher_.reset();
    // The empty user has every right on an open broker, and none on a secured one.
    client_ = connect_as(session_->logged_in ? session_->identity.user : std::string());
    publisher_ = client_->publisher({
        .on_settled = [this](Ticket, Ticket, const Status& outcome) { on_will_settled(outcome); },
        .producer = concat(context_.key(), "/will"),
    });
    Properties properties;
    parse_properties(will.properties, Carrier::will, properties);
    const Publish publish{.topic = will.topic,
                          .payload = will.payload,
                          .properties = &properties,
                          .qos = will.qos,
                          .retain = will.retain};
    std::string origin_data;
    publisher_->publish_by_subject(to_record(publish, broker_.loop().now(), context_.key(), origin_data), token);
  }

  void on_will_settled(const Status& outcome) {
    // Not at the cost of the client's next connection, which waits for the will.
    const bool may_pass = outcome.is(Errc::over_quota) || outcome.is(Errc::limit_reached);
    if (may_pass && candidates_.empty() && ++will_attempts_ < kMaxWillAttempts) {
      busy_ = false;
      return wake_after(std::min(kRetryDelay * will_attempts_, kLongestWillDelay));
    }
    if (retry_if_passing(outcome, "publish the will of ")) return;
    if (!outcome) broker_.metrics().count_dropped(outcome.is(Errc::denied) ? Drop::denied : Drop::refused, 1);
    will_attempts_ = 0;
    table().erase(kWillKey);
    finish_step();
  }

  void end_session() {
    // Durable first, or a crash could bring the session back without its subscriptions.
    if (session_->expiry != 0) {
      if (time_left() <= Duration::zero()) ++counters_.expired;
      if (!has_lapsed() && is_stranger(candidates_.front())) {
        write_audit({kHandlerName, candidates_.front().call.identity, "session.delete", context_.space(),
                     context_.key(), concat("it was that of ", session_->identity.user, ", who has no right to it")},
                    {});
      }
      session_->expiry = 0;
      store();
      return wait_until_durable();
    }
    busy_ = true;
    leave_groups(state(StateKind::share));
  }

  // While the flights are still there, since a group may have to ask for them.
  void leave_groups(std::vector<StateItem> shares) {
    if (shares.empty()) return drop_subscriptions();
    std::string filter = shares.back().key.substr(1);
    const GroupCall leave{.member = session_name(context_.key(), session_->epoch), .identity = session_->identity};
    auto on_left = [this, shares = std::move(shares)](const Result<std::string>& answer) mutable {
      if (retry_if_passing(answer ? Status() : answer.error(), "end a shared subscription of ")) return;
      table().erase(concat(kStatePrefix, shares.back().key));
      shares.pop_back();
      leave_groups(std::move(shares));
    };
    client().call_home(kGroupKind, std::move(filter), encode(leave), std::move(on_left));
  }

  void drop_subscriptions() {
    client().delete_subscriber(session_name(context_.key(), session_->epoch), [this](const Status& outcome) {
      if (retry_if_passing(outcome, "drop the subscriptions of ")) return;
      table().clear();
      session_.reset();
      finish_step();
    });
  }

  bool retry_if_passing(const Status& outcome, std::string_view attempt) {
    if (outcome) return false;
    if (!is_passing(outcome.error().code)) {
      write_log(LogLevel::warning, concat("cannot ", attempt, describe(), ": ", outcome.error().message));
      return false;
    }
    if (outcome.is(Errc::moved)) {
      finish_step();
    } else {
      busy_ = false;
      wake_after(kRetryDelay);
    }
    return true;
  }

  void wait_until_durable() {
    busy_ = true;
    table().commit(lifetime_.guard([this] { finish_step(); }));
  }

  void finish_step() {
    publisher_.reset();
    client_.reset();
    busy_ = false;
    advance();
  }

  void wake_after(Duration delay) {
    if (!timer_) timer_ = broker_.loop().make_timer([this] { advance(); });
    timer_->arm(delay);
  }

  Client& client() {
    if (!client_) client_ = connect_internally(broker_, context_.space());
    return *client_;
  }

  std::unique_ptr<Client> connect_as(const std::string& user) const {
    return broker_.connect({user, context_.space(), context_.key()}, nullptr);
  }

  Broker& broker_;
  const Options& options_;
  Counters& counters_;
  HomeContext& context_;
  std::optional<StoredSession> session_;
  std::optional<Error> unreadable_;
  Fifo<Candidate> candidates_;  // Connections that wait for the session.
  bool busy_ = false;           // A step is under way.
  bool counted_ = false;
  int will_attempts_ = 0;
  std::unique_ptr<Watch> watch_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Client> client_;
  std::unique_ptr<Publisher> publisher_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Home> make_session_home(Broker& broker, const Options& options, Counters& counters,
                                        HomeContext& context) {
  return std::make_unique<SessionHome>(broker, options, counters, context);
}

}  // namespace braid::mqtt
