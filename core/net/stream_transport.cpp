#include "net/stream_transport.h"

#include <algorithm>
#include <exception>

#include "braid/logging.h"
#include "braid/text.h"
#include "net/endpoint.h"
#include "net/tls_stream.h"

namespace braid::net {
namespace {

// Up to this much held input is put in front of the next read, which is then used where it lies.
constexpr std::size_t kMaxCarriedBytes = SharedBuffers::kReadBytes / 32;

// Idle clients may never hang up, so a stopping broker waits only for those that still send, and not for long.
constexpr Duration kSilenceAtStop{500};
constexpr Duration kLongestLingerAtStop{3000};

// Runs a handler's code; an exception closes its connection only.
template <typename Function>
void shielded(Transport& transport, const Function& function) {
  try {
    function();
  } catch (const std::exception& failure) {
    transport.close(concat("its handler failed: ", quote(failure.what())));
  } catch (...) {
    transport.close("its handler failed");
  }
}

}  // namespace

void log_fault(const Service& service, const Endpoint& peer, std::string_view reason) {
  write_log(LogLevel::warning,
            concat(service.name, ": closed the connection from ", format_endpoint(peer), ": ", reason));
}

StreamTransport::StreamTransport(EventLoop& loop, SharedBuffers& buffers, std::unique_ptr<Stream> stream,
                                 const Service& service, Task on_finished)
    : loop_(loop),
      buffers_(buffers),
      service_(service),
      stream_(std::move(stream)),
      advertised_(service.advertised),
      certified_name_(stream_->certified_name()),
      on_finished_(std::move(on_finished)),
      output_(buffers) {
  if (advertised_.host.empty()) advertised_.host = stream_->local().host;
  if (advertised_.port == 0) advertised_.port = stream_->local().port;
}

StreamTransport::~StreamTransport() {
  state_ = State::closing;
  on_trusted_ = {};
  drain_tasks_.clear();
  connection_.reset();
}

void StreamTransport::open(std::size_t shard, Task on_trusted) {
  on_trusted_ = std::move(on_trusted);
  if (!stranger() && service_.secured) unchecked_on_ = shard;
  start_login_timeout();
  shielded(*this, [&] { connection_ = service_.accept(shard, *this); });
  if (!connection_) close("");
  schedule_update();
}

void StreamTransport::upgrade(Upgrade upgrade) {
  upgrade_ = std::make_unique<Upgrade>(std::move(upgrade));
  pause_reading();
  schedule_update();
}

void StreamTransport::close_for_stop() {
  stopping_ = true;
  limit_lingering();
  if (state_ != State::open) return;
  ending_ = Ending::broker_stops;
  shielded(*this, [this] { connection_->on_stopping(); });
  close("");
}

TransportFacts StreamTransport::facts() const {
  return {.listener = service_.name,
          .tls = static_cast<bool>(service_.tls),
          .websocket = upgraded_ || upgrade_held_,
          .certified_name = certified_name_,
          .bytes_received = bytes_received_,
          .bytes_sent = bytes_sent_};
}

void StreamTransport::trust() {
  // A handler may have kept a name that was merely claimed until now.
  if (unchecked_on_ && service_.secured(*unchecked_on_)) return close("it connected before the broker was secured");
  if (!stranger()) return;
  login_deadline_.reset();
  std::exchange(on_trusted_, {})();
  schedule_update();
}

void StreamTransport::start_login_timeout() {
  if (!stranger()) return;
  login_deadline_ = loop_.make_timer([this] {
    const auto allowed = service_.limits.login_timeout.count();
    close(heard_ ? concat("it did not log in within ", allowed, " ms (auth.login_timeout)") : "");
  });
  login_deadline_->arm(service_.limits.login_timeout);
}

bool StreamTransport::congested() const {
  return output_.size() > (stranger() ? service_.limits.login_buffer : service_.limits.congested_above);
}

std::string& StreamTransport::output() {
  schedule_update();
  // Handlers ask once for each packet, and some WebSocket clients mishandle a message that holds several.
  if (upgraded_ && state_ == State::open) stream_->begin_message_after(output_.size());
  return output_.tail();
}

void StreamTransport::send(SharedBytes bytes) {
  if (state_ != State::open) return;
  schedule_update();
  output_.append(std::move(bytes));
}

void StreamTransport::when_drained(Task task) {
  if (state_ != State::open) return;
  drain_tasks_.push_back(std::move(task));
  schedule_update();
}

void StreamTransport::resume_reading() {
  if (--pauses_ > 0 || state_ != State::open) return;
  if (upgrade_held_) return complete_upgrade();
  if (std::exchange(offer_scheduled_, true)) return;
  loop_.post(lifetime_.guard([this] {
    offer_scheduled_ = false;
    offer_held();
    close_if_input_is_spent();
    schedule_update();
  }));
}

void StreamTransport::close(std::string_view reason) {
  if (state_ != State::open) return;
  state_ = State::closing;
  if (!reason.empty()) {
    ending_ = Ending::peer_at_fault;
    log_fault(service_, peer(), reason);
    stream_->explain_end(reason);
  }
  if (std::exchange(upgrade_held_, false)) {
    output_.clear();
    output_.tail() = upgrade_->refusal(reason);
  }
  loop_.post(lifetime_.guard([this, size = output_.size()] { end_connection(size); }));
}

// A paused connection reads on until it holds some input, which is how a hang-up is noticed. Once
// it holds some, it has to live until that is offered, whatever the peer does.
bool StreamTransport::wants_input() const {
  if (input_ended_) return false;
  if (state_ != State::open) return true;
  if (input_stopped_ || room_for_input() == 0) return false;
  return (can_offer() || input_.empty()) && output_.size() <= service_.limits.stop_reading_above;
}

// A stranger's reads are cut short, so that what it sends behind its login waits in the socket.
std::size_t StreamTransport::room_for_input() const {
  if (!stranger() || state_ != State::open) return SharedBuffers::kReadBytes;
  const std::size_t most = service_.limits.login_buffer;
  return most - std::min(most, input_.size() + stream_->unfinished_input());
}

void StreamTransport::read() {
  awaiting_readable_ = false;
  schedule_update();
  if (!wants_input()) return;

  const std::span<char> buffer = buffers_.read_buffer();
  const std::size_t carried = input_.size() <= kMaxCarriedBytes ? input_.size() : 0;
  const Transfer got = stream_->read(buffer.subspan(carried, std::min(room_for_input(), buffer.size() - carried)));
  input_ended_ = got.ended;
  bytes_received_ += static_cast<std::int64_t>(got.bytes);
  if (got.bytes > 0) limit_lingering();
  if (!got.fault.empty() && state_ == State::open) log_fault(service_, peer(), got.fault);
  if (got.bytes > 0 && state_ == State::open) {
    std::ranges::copy(input_.view().substr(0, carried), buffer.begin());
    input_.drop(carried);
    receive({buffer.data(), carried + got.bytes});
  }
  close_if_input_is_spent();
}

void StreamTransport::receive(std::string_view bytes) {
  if (!std::exchange(heard_, true) && !service_.tls && starts_like_tls(bytes)) {
    return close(
        "it began a TLS handshake, but this listener takes only plaintext; turn TLS off in the client, or set the "
        "listener's tls.certificate");
  }
  if (input_.empty()) {
    input_.append(bytes.substr(offer(bytes)));
  } else {
    input_.append(bytes);
    offer_held();
  }
  if (input_.size() > service_.limits.max_held_input) {
    close(concat("it sent over ", service_.limits.max_held_input, " bytes without completing a request"));
  }
}

std::size_t StreamTransport::offer(std::string_view bytes) {
  std::size_t total = 0;
  shielded(*this, [&] {
    while (total < bytes.size() && can_offer()) {
      const std::size_t used = connection_->on_bytes(bytes.substr(total));
      if (used == 0) break;
      total += std::min(used, bytes.size() - total);
      // Small requests can have large answers.
      if (stranger() && congested() && can_offer()) {
        pause_reading();
        when_drained([this] { resume_reading(); });
      }
    }
  });
  return total;
}

void StreamTransport::offer_held() { input_.drop(offer(input_.view())); }

void StreamTransport::close_if_input_is_spent() {
  if (!input_ended_ || state_ != State::open) return;
  if (can_offer()) {
    close("");
  } else if (input_.empty()) {
    set_deadline(service_.limits.hang_up_grace);
  }
}

void StreamTransport::schedule_update() {
  if (std::exchange(update_scheduled_, true)) return;
  loop_.at_end_of_turn(lifetime_.guard([this] { update(); }));
}

// All writing and all waiting start here, once per turn, so no connection gets two reads in one.
void StreamTransport::update() {
  update_scheduled_ = false;
  if (can_offer() && room_for_input() == 0) {
    close(concat("it sent a request of over ", service_.limits.login_buffer,
                 " bytes before logging in (auth.login_buffer)"));
  }
  if (state_ == State::closing) return;
  if (!upgrade_held_) write();
  if (upgrade_ && !upgrade_held_ && state_ == State::open && output_.empty()) return replace_connection();
  if (state_ == State::flushing && output_.empty()) {
    stream_->finish_writing(ending_);
    input_ended_ = false;  // It may have been only a layer's end.
    state_ = State::lingering;
    limit_lingering();
  }
  if (state_ == State::lingering && input_ended_) return finish();

  if (wants_input() && !std::exchange(awaiting_readable_, true)) stream_->when_readable([this] { read(); });
  if (!drain_tasks_.empty() && !congested() && !std::exchange(drain_scheduled_, true)) {
    loop_.post(lifetime_.guard([this] { run_drain_tasks(); }));
  }
}

// A failed write drops the output and closes nothing: the input still leads up to the same error.
void StreamTransport::write() {
  if (awaiting_writable_) return;
  if (upgraded_) stream_->begin_message_after(output_.size());
  bytes_sent_ += static_cast<std::int64_t>(output_.write_to(*stream_).bytes);
  if (output_.empty()) return;
  awaiting_writable_ = true;
  stream_->when_writable([this] {
    awaiting_writable_ = false;
    schedule_update();
  });
}

void StreamTransport::replace_connection() {
  drain_tasks_.clear();
  connection_.reset();
  upgrade_held_ = true;
  pauses_ = 1;  // Until accept() has returned.
  start_login_timeout();
  shielded(*this, [&] { connection_ = upgrade_->accept(*this); });
  if (!connection_) close("");
  resume_reading();
  schedule_update();
}

void StreamTransport::complete_upgrade() {
  const std::unique_ptr<Upgrade> upgrade = std::move(upgrade_);
  upgrade_held_ = false;
  deadline_.reset();
  stream_ = upgrade->wrap(std::move(stream_), std::exchange(input_, {}));
  upgraded_ = true;
  input_ended_ = false;
  awaiting_readable_ = false;  // A wait on the old stream knows nothing of what the new one holds.
  schedule_update();
}

void StreamTransport::run_drain_tasks() {
  drain_scheduled_ = false;
  std::vector<Task> tasks = std::exchange(drain_tasks_, {});
  auto next = tasks.begin();
  for (; next != tasks.end() && state_ == State::open && !congested(); ++next) shielded(*this, *next);
  // Those whose turn did not come stay ahead of those that asked again.
  drain_tasks_.insert(drain_tasks_.begin(), std::make_move_iterator(next), std::make_move_iterator(tasks.end()));
}

void StreamTransport::end_connection(std::size_t final_output_size) {
  drain_tasks_.clear();
  connection_.reset();
  input_.drop(input_.size());
  output_.truncate(final_output_size);
  state_ = State::flushing;
  set_deadline(service_.limits.close_timeout);
  schedule_update();
}

void StreamTransport::set_deadline(Duration delay) {
  if (!deadline_) deadline_ = loop_.make_timer([this] { connection_ ? close("") : finish(); });
  deadline_->arm(delay);
}

void StreamTransport::limit_lingering() {
  if (!stopping_ || state_ != State::lingering) return;
  if (!linger_ends_) linger_ends_ = loop_.uptime() + kLongestLingerAtStop;
  set_deadline(std::clamp(*linger_ends_ - loop_.uptime(), Duration::zero(), kSilenceAtStop));
}

void StreamTransport::finish() { std::exchange(on_finished_, {})(); }

}  // namespace braid::net
