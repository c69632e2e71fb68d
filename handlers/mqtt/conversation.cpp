#include "mqtt/conversation.h"

#include <algorithm>
#include <utility>

#include "braid/text.h"
#include "mqtt/inbound.h"
#include "mqtt/outbound.h"
#include "mqtt/statistics.h"
#include "mqtt/subscriptions.h"

namespace braid::mqtt {
namespace {

constexpr std::size_t kMaxClientIdBytes = 1024;

Reason refusal_for(const Error& error) {
  return error.code == Errc::denied || error.code == Errc::limit_reached ? reason_for(error) : Reason::unavailable;
}

// The publish itself is checked again, on the topic that it then resolves to.
Status check_will(const Client& client, std::string_view subject) {
  const std::string& space = client.identity().space;
  if (client.authorize(Action::produce, {"subject", space, subject})) return {};
  return client.authorize(Action::produce, {"subject", space, subject, subject.substr(0, subject.find('/'))});
}

Seconds whole_seconds(Duration time) {
  return static_cast<Seconds>(std::min<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(time).count(), kForever));
}

void check_acceptable(const Connect& connect, Version version) {
  const std::size_t id_size = connect.client_id.size();
  const bool may_lack_id = version == Version::v5 || (version == Version::v3_1_1 && connect.clean_start);
  if (id_size > kMaxClientIdBytes || (id_size == 0 && !may_lack_id)) {
    violate(Reason::bad_client_id, "a client id has 1 to ", kMaxClientIdBytes,
            " bytes, and only MQTT 5 or a clean session of MQTT 3.1.1 may go without one");
  }
  if (connect.will && is_system_name(connect.will->topic)) {
    violate(Reason::not_authorized, "the will names a topic under $SYS/, where only the broker publishes");
  }
}

}  // namespace

struct Conversation::Session {
  explicit Session(SessionContext shared) : context(std::move(shared)) {}

  SessionContext context;
  Grants grants;
  Inbound inbound{context, grants};
  Outbound outbound{context, grants};
  Subscriptions subscriptions{context, grants, outbound};
  // Waits for earlier publishes, which must not see it; later packets wait for it.
  std::optional<FilterRequest> request;
};

Conversation::Conversation(Broker& broker, const Options& options, Statistics& statistics, Transport& transport,
                           Callback<void(Conversation*)> on_finished)
    : broker_(broker),
      options_(options),
      statistics_(statistics),
      on_finished_(std::move(on_finished)),
      wire_(transport),
      writer_(broker.loop()),
      timer_(broker.loop().make_timer([this] { on_timer(); })) {
  timer_->arm(options.connect_timeout);
}

Conversation::~Conversation() = default;

std::size_t Conversation::on_bytes(std::string_view bytes) {
  last_heard_ = broker_.loop().uptime();
  std::string_view rest = bytes;
  try {
    read_packets(rest);
  } catch (const Violation& violation) {
    fail(violation.reason(), violation.what());
  }
  proceed();
  return phase_ < Phase::leaving ? bytes.size() - rest.size() : bytes.size();
}

void Conversation::on_hangup() {
  wire_.detach();
  leave();
}

void Conversation::on_stopping() {
  // Until CONNECT, nothing says in which version to answer.
  if (phase_ != Phase::awaiting_connect) fail(Reason::shutting_down, {});
}

void Conversation::read_packets(std::string_view& bytes) {
  Properties properties;
  // The core pauses too. With topic aliases, one read can stand for gigabytes.
  while (!bytes.empty() && !wire_.reading_paused() && phase_ < Phase::leaving) {
    const FixedHeader header = parse_fixed_header(bytes, writer_.version());
    check_admissible(header);
    if (header.size == 0 || bytes.size() - header.size < header.body_size) return;
    const std::string_view body = bytes.substr(header.size, header.body_size);
    bytes.remove_prefix(header.size + header.body_size);
    on_packet(header, body, properties);
  }
}

void Conversation::check_admissible(const FixedHeader& header) const {
  const bool first = phase_ == Phase::awaiting_connect;
  if (first != (header.type == PacketType::connect)) {
    violate(Reason::protocol_error, first ? "the first packet is not CONNECT" : "CONNECT came a second time");
  }
  const bool stranger = phase_ <= Phase::authenticating;
  if (stranger && !first && header.type != PacketType::auth && header.type != PacketType::disconnect) {
    violate(Reason::protocol_error, "only AUTH and DISCONNECT may come before CONNACK");
  }
  const std::size_t limit = stranger ? options_.max_connect_size : options_.max_packet_size;
  if (const std::size_t size = header.size + header.body_size; size > limit) {
    violate(Reason::packet_too_large, "a packet of ", size, " bytes is past mqtt.",
            stranger ? "max_connect_size" : "max_packet_size", ", which is ", limit);
  }
}

void Conversation::count_received(std::size_t bytes) {
  ++counters_->packets_received;
  counters_->bytes_received += static_cast<std::int64_t>(bytes);
}

void Conversation::on_packet(const FixedHeader& header, std::string_view body, Properties& properties) {
  if (header.type == PacketType::connect) return on_connect(header, body);
  if (counters_ != nullptr) count_received(header.size + header.body_size);
  switch (header.type) {
    case PacketType::publish:
      return session_->inbound.on_publish(parse_publish(header.flags, body, writer_.version(), properties));
    case PacketType::subscribe:
    case PacketType::unsubscribe:
      session_->request = parse_filter_request(header.type, body, writer_.version());
      return set_paused(true);
    case PacketType::pingreq:
      return writer_.pingresp(wire_.output());
    case PacketType::disconnect:
      return on_disconnect(parse_disconnect(body));
    case PacketType::auth:
      return on_auth(parse_auth(body));
    case PacketType::pubrel:
      return session_->inbound.on_release(parse_acknowledgement(header.type, body).id);
    default:
      return session_->outbound.on_answer(parse_acknowledgement(header.type, body));
  }
}

void Conversation::on_disconnect(const Disconnect& packet) {
  if (packet.session_expiry && *packet.session_expiry != expiry_) {
    if (expiry_ == 0) violate(Reason::protocol_error, "DISCONNECT cannot raise a Session Expiry Interval of 0");
    expiry_ = *packet.session_expiry;
    must_save_expiry_ = true;
  }
  must_drop_will_ = has_will_ && packet.reason == Reason::success;
  leave();
}

void Conversation::on_connect(const FixedHeader& header, std::string_view body) {
  writer_.set_version(parse_version(body));
  Connect connect = parse_connect(body);
  connect.limits.topic_aliases = std::min(connect.limits.topic_aliases, options_.max_topic_aliases);
  writer_.set_limits(connect.limits);
  check_acceptable(connect, writer_.version());
  std::string welcome = negotiate(connect);
  if (!writer_.fits_connack(welcome)) {
    violate(Reason::packet_too_large, "a Maximum Packet Size of ", connect.limits.max_packet_size,
            " leaves no room for CONNACK");
  }
  client_id_ = connect.client_id;
  silence_limit_ = Duration(connect.keep_alive_seconds * 1500);
  expiry_ = connect.session_expiry;
  has_will_ = connect.will.has_value();
  phase_ = Phase::authenticating;
  applicant_ =
      std::make_unique<Applicant>(Applicant{std::move(connect), std::move(welcome), header.size + header.body_size});

  Connect& asked = applicant_->connect;
  if (asked.authentication_method) {
    scram_ = std::make_unique<ScramLogin>(broker_, wire_, *asked.authentication_method,
                                          [this](Result<ScramLogin::Step> step) { on_scram_step(std::move(step)); });
    return scram_->begin(asked.authentication_data);
  }
  set_paused(true);
  asked.credentials.certified_name = wire_.facts().certified_name;
  asked.credentials.host = wire_.peer().host;
  broker_.authenticate(std::move(asked.credentials),
                       lifetime_.guard([this](Result<Identity> identity) { on_login(std::move(identity)); }));
}

void Conversation::on_auth(const Auth& packet) {
  if (!scram_) violate(Reason::protocol_error, "AUTH needs a CONNECT with an Authentication Method");
  scram_->on_auth(packet);
}

void Conversation::on_scram_step(Result<ScramLogin::Step> step) {
  if (phase_ >= Phase::leaving) return;
  if (!step)
    return phase_ == Phase::serving ? fail(reason_for(step.error()), step.error().message) : refuse_login(step.error());
  const std::optional<Identity>& identity = step->identity;
  bool fits = true;
  if (!identity) {
    fits = writer_.auth(wire_.output(), Reason::continue_authentication, step->properties);
  } else if (phase_ == Phase::authenticating) {
    fits = writer_.fits_connack(applicant_->welcome += step->properties);
    if (fits) on_login(*identity);
  } else if (identity->user != client_->identity().user) {
    fail(Reason::not_authorized, "a connection cannot change its user");
  } else {
    client_->renew(identity->expires_at);
    fits = writer_.auth(wire_.output(), Reason::success, step->properties);
  }
  if (!fits) fail(Reason::packet_too_large, "the Maximum Packet Size leaves no room for SCRAM's messages");
}

void Conversation::on_login(Result<Identity> identity) {
  if (phase_ != Phase::authenticating) return;
  const std::unique_ptr<Applicant> applicant = std::move(applicant_);
  if (!identity) return refuse_login(identity.error());
  const Status admitted = admit(applicant->connect, std::move(*identity));
  if (!admitted) return fail(refusal_for(admitted.error()), admitted.error().message);
  phase_ = Phase::attaching;
  timer_->cancel();
  set_paused(true);
  counters_ = &statistics_.counters(client_->identity().space);
  writer_.count_in(*counters_);
  count_received(applicant->packet_size);
  attach(std::move(*applicant));
}

// The close gives no reason, since the core logs refused logins, and at a bounded rate.
void Conversation::refuse_login(const Error& error) {
  writer_.refuse(wire_.output(), refusal_for(error), error.message);
  wire_.close({});
  leave();
}

Status Conversation::admit(const Connect& connect, Identity identity) {
  identity.client_id = client_id_;
  client_ = broker_.connect(std::move(identity), &intake_);
  Status allowed = client_->authorize(Action::consume, {kSessionKind, client_->identity().space, client_id_});
  if (allowed && connect.will) allowed = check_will(*client_, connect.will->topic);
  if (!allowed) return allowed;
  return client_->admit(
      {.name = client_id_.starts_with('\0') ? "" : client_id_, .on_evicted = [this](const Error& why) {
         fail(why.code == Errc::denied ? Reason::not_authorized : Reason::administrative_action, why.message);
       }});
}

// Brings what the client asks for within the settings, and gives the properties of the CONNACK.
std::string Conversation::negotiate(Connect& connect) {
  std::string welcome;
  if (writer_.version() != Version::v5) {
    // No client can choose a name with U+0000 in it.
    if (connect.client_id.empty()) connect.client_id = concat('\0', broker_.unique_id());
    return welcome;
  }
  PropertyWriter properties(welcome);
  properties.number<std::uint16_t>(Property::receive_maximum, options_.receive_maximum);
  properties.number<std::uint32_t>(Property::maximum_packet_size, options_.max_packet_size);
  properties.number<std::uint16_t>(Property::topic_alias_maximum, options_.max_topic_aliases);
  if (const Seconds longest = whole_seconds(options_.session_expiry); connect.session_expiry > longest) {
    connect.session_expiry = longest;
    properties.number<Seconds>(Property::session_expiry, longest);
  }
  const Seconds longest = whole_seconds(options_.max_keep_alive);
  if (longest != 0 && (connect.keep_alive_seconds == 0 || connect.keep_alive_seconds > longest)) {
    connect.keep_alive_seconds = static_cast<std::uint16_t>(longest);
    properties.number<std::uint16_t>(Property::server_keep_alive, connect.keep_alive_seconds);
  }
  if (connect.client_id.empty()) {
    // With the time, no client will have chosen it by chance.
    connect.client_id = concat("braid-", broker_.loop().now(), '-', broker_.unique_id());
    connect.clean_start = true;
    properties.field(Property::assigned_client_id, connect.client_id);
  }
  return welcome;
}

void Conversation::attach(Applicant applicant) {
  Connect& connect = applicant.connect;
  mailbox_ = broker_.open_mailbox([this](std::string_view) { fail(Reason::taken_over, {}); });
  const Attach call{.mailbox = mailbox_->address(),
                    .identity = client_->identity(),
                    .clean_start = connect.clean_start,
                    .expiry = connect.session_expiry,
                    .will = std::move(connect.will)};
  call_session(encode(call), [this, welcome = std::move(applicant.welcome)](const Result<std::string>& answer) {
    on_attached(answer, welcome);
  });
}

void Conversation::on_attached(const Result<std::string>& answer, std::string_view welcome) {
  if (phase_ != Phase::attaching) return;
  if (const Status opened = answer ? open_session(*answer) : answer.error(); !opened) {
    session_.reset();
    return fail(refusal_for(opened.error()),
                concat("cannot open the session ", quote(client_id_), ": ", opened.error().message));
  }
  phase_ = Phase::serving;
  ++counters_->connected;
  last_heard_ = broker_.loop().uptime();
  if (silence_limit_ > Duration::zero()) timer_->arm(silence_limit_);
  writer_.accept(wire_.output(), session_->context.resumed, welcome);
  if (!session_->context.resumed) return;
  session_->outbound.start();
  session_->subscriptions.rejoin();
}

Status Conversation::open_session(std::string_view answer) {
  const Result<Attached> attached = parse_attached(answer);
  if (!attached) return attached.error();
  session_ = std::make_unique<Session>(
      SessionContext{broker_, options_, *client_, wire_, intake_, *this, writer_, statistics_, *counters_, client_id_,
                     session_name(client_id_, attached->epoch), attached->resumed, attached->resumed || expiry_ > 0});
  if (!attached->resumed) return {};
  if (Status restored = session_->subscriptions.restore(attached->state); !restored) return restored;
  if (Status restored = session_->inbound.restore(attached->state); !restored) return restored;
  return session_->outbound.restore(attached->state);
}

void Conversation::proceed() {
  if (phase_ == Phase::finished) return;
  bool busy = false;
  if (session_) {
    auto& [context, grants, inbound, outbound, subscriptions, request] = *session_;
    if (phase_ == Phase::leaving) outbound.stop();
    inbound.proceed();
    if (request && inbound.settled() && phase_ == Phase::serving) {
      subscriptions.start(*std::exchange(request, std::nullopt));
    }
    phase_ == Phase::serving ? subscriptions.proceed() : subscriptions.stop();
    outbound.proceed();
    const bool parts_changed = inbound.needs_save() || outbound.needs_save() || subscriptions.needs_save();
    if (must_drop_will_ || must_save_expiry_ || parts_changed) save();
    if (phase_ == Phase::serving) set_paused(request || subscriptions.changing());
    busy = !inbound.settled() || subscriptions.changing() || !outbound.idle();
  }
  if (phase_ == Phase::leaving && !busy && !call_) finish();
}

void Conversation::save() {
  if (call_ || save_failed_) return;
  Save call{.mailbox = mailbox_->address(), .drop_will = std::exchange(must_drop_will_, false)};
  if (std::exchange(must_save_expiry_, false)) call.expiry = expiry_;
  session_->inbound.begin_save(call.changes);
  session_->outbound.begin_save(call.changes);
  session_->subscriptions.begin_save(call.changes);
  call_session(encode(call), [this](const Result<std::string>& answer) {
    if (!answer) {
      save_failed_ = true;
      return fail_at(concat("cannot save the session ", quote(client_id_)), answer.error());
    }
    session_->inbound.end_save();
    session_->outbound.end_save();
  });
}

void Conversation::call_session(std::string request, Done<std::string> done) {
  auto on_answer = [this, done = std::move(done)](Result<std::string> answer) {
    call_.reset();
    done(std::move(answer));
    proceed();
  };
  call_ = std::make_unique<HomeCall>(broker_.loop(), *client_, kSessionKind, client_id_, std::move(request),
                                     std::move(on_answer));
}

void Conversation::on_timer() {
  if (phase_ == Phase::awaiting_connect)
    return fail(Reason::unspecified, "no CONNECT came within mqtt.connect_timeout");
  if (phase_ == Phase::authenticating) return fail(Reason::unavailable, "the login outlasted mqtt.connect_timeout");
  const Duration now = broker_.loop().uptime();
  // While the broker does not read, the silence is not the client's.
  if (wire_.reading_paused()) last_heard_ = now;
  if (now - last_heard_ < silence_limit_) return timer_->arm(last_heard_ + silence_limit_ - now);
  fail(Reason::keep_alive_timeout, concat("client ", quote(client_id_), " was silent for 1.5 times its keep-alive"));
}

void Conversation::set_paused(bool paused) {
  if (std::exchange(paused_, paused) == paused) return;
  if (paused) {
    wire_.pause_reading();
  } else {
    wire_.resume_reading();
  }
}

void Conversation::fail(Reason reason, std::string_view explanation) {
  if (phase_ < Phase::serving) writer_.refuse(wire_.output(), reason, explanation);
  if (phase_ == Phase::serving) writer_.disconnect(wire_.output(), reason, explanation);
  wire_.close(explanation);
  leave();
  // At once, since what is written from now on reaches nobody.
  if (session_) session_->outbound.stop();
}

void Conversation::leave() {
  if (phase_ >= Phase::leaving) return;
  if (phase_ == Phase::serving) --counters_->connected;
  // Repeating the attach of a peer that has gone could only take the session from its next connection.
  if (phase_ == Phase::attaching && call_) call_->stop_repeating();
  phase_ = Phase::leaving;
  timer_->cancel();
  broker_.loop().post(lifetime_.guard([this] { proceed(); }));
}

void Conversation::finish() {
  phase_ = Phase::finished;
  wire_.close({});
  // In a turn of its own, since one of these parts may be the caller.
  broker_.loop().post(lifetime_.guard([this] {
    session_.reset();
    client_.reset();
    mailbox_.reset();
    const auto on_finished = std::move(on_finished_);
    on_finished(this);
  }));
}

}  // namespace braid::mqtt
