#pragma once
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "braid/transport.h"
#include "net/buffers.h"
#include "net/event_loop.h"
#include "net/stream.h"

namespace braid::net {

struct TransportLimits {
  std::size_t congested_above = std::size_t{1} << 20;      // Of queued output.
  std::size_t stop_reading_above = std::size_t{32} << 20;  // Likewise.
  std::size_t max_held_input = std::size_t{128} << 20;
  // How long a closed connection may take to read its last bytes and hang up.
  Duration close_timeout = std::chrono::seconds(10);
  // How long a paused Connection that has used all its input outlives its peer, to finish with it.
  Duration hang_up_grace = std::chrono::seconds(5);
  Duration proxy_timeout = std::chrono::seconds(10);  // For the PROXY header to arrive.
  Duration tls_timeout = std::chrono::seconds(10);    // For the TLS handshake, after that.
  // For a stranger, which is a peer of a secured service that has not logged in. The size holds for each direction.
  std::size_t login_buffer = std::size_t{128} << 10;
  Duration login_timeout = std::chrono::seconds(10);
};

class StreamTransport;
class TlsContext;

// What one listener offers its clients.
struct Service {
  std::string name;
  // An empty host or a zero port stands for the one that the client connected to.
  Endpoint advertised;
  // Called on the connection's shard, so on several threads. Null refuses the client.
  Callback<std::unique_ptr<Connection>(std::size_t shard, StreamTransport&)> accept;
  TransportLimits limits;
  bool proxy_protocol = false;  // Every connection must start with a PROXY header.
  // These two are asked for each new connection, on its shard. Leave them out for plaintext, and to trust every peer.
  Callback<std::shared_ptr<const TlsContext>()> tls;
  Callback<bool(std::size_t shard)> secured;
};

// Logs that a connection was closed through its peer's fault.
void log_fault(const Service& service, const Endpoint& peer, std::string_view reason);

// Another protocol for an open connection.
struct Upgrade {
  // Runs first. A Connection that pauses reading in it holds back the rest, and its own output, until it resumes.
  Callback<std::unique_ptr<Connection>(Transport&)> accept;
  // Gets the stream, and the input that was read from it but not used.
  Callback<std::unique_ptr<Stream>(std::unique_ptr<Stream>, HeldInput)> wrap;
  // If the Connection closes instead: all that the peer is sent, given the reason.
  Callback<std::string(std::string_view)> refusal;
};

// Joins a Stream to a Connection: buffering, back-pressure and an orderly end.
class StreamTransport final : public Transport {
 public:
  // `on_finished` runs when nothing is left to do, and must destroy the transport.
  StreamTransport(EventLoop& loop, SharedBuffers& buffers, std::unique_ptr<Stream> stream, const Service& service,
                  Task on_finished);
  ~StreamTransport() override;

  // With `on_trusted`, the peer is a stranger until trust() runs it.
  void open(std::size_t shard, Task on_trusted);
  bool stranger() const { return static_cast<bool>(on_trusted_); }
  const TransportLimits& limits() const { return service_.limits; }
  // For a Connection that times a stranger by itself. An upgrade starts the timeout again.
  void cancel_login_timeout() { login_deadline_.reset(); }
  // Offers the Connection no more input, and replaces it and the stream once its output has left.
  void upgrade(Upgrade upgrade);

  // The broker's stop has these two steps. After the first, the Connection gets no more input.
  void stop_input() { input_stopped_ = true; }
  void close_for_stop();
  // Whether the Connection waits for something, as it does for the answer to a request.
  bool busy() const { return state_ == State::open && pauses_ > 0; }

  std::string& output() override;
  void send(SharedBytes bytes) override;
  bool congested() const override;
  void when_drained(Task task) override;
  void pause_reading() override { ++pauses_; }
  void resume_reading() override;
  bool reading_paused() const override { return pauses_ > 0; }
  void close(std::string_view reason) override;
  const Endpoint& peer() const override { return stream_->peer(); }
  const Endpoint& advertised() const override { return advertised_; }
  TransportFacts facts() const override;
  void trust() override;

 private:
  enum class State : std::uint8_t {
    open,
    closing,    // The Connection is about to be destroyed.
    flushing,   // The last output is on its way; input is thrown away.
    lingering,  // Waiting for the peer to hang up, as closing with unread input would reset it.
  };

  bool wants_input() const;
  bool can_offer() const { return state_ == State::open && pauses_ == 0 && !offer_scheduled_ && !input_stopped_; }
  void read();
  void receive(std::string_view bytes);
  std::size_t offer(std::string_view bytes);
  void offer_held();
  void close_if_input_is_spent();
  std::size_t room_for_input() const;
  void start_login_timeout();

  void schedule_update();
  void update();
  void write();
  void replace_connection();
  void complete_upgrade();
  void run_drain_tasks();

  void end_connection(std::size_t final_output_size);
  void set_deadline(Duration delay);
  void limit_lingering();
  void finish();

  EventLoop& loop_;
  SharedBuffers& buffers_;
  const Service& service_;
  std::unique_ptr<Stream> stream_;
  Endpoint advertised_;
  std::string certified_name_;
  Task on_finished_;
  Task on_trusted_;
  std::optional<std::size_t> unchecked_on_;  // The shard, if the peer came while the service needed no login.

  State state_ = State::open;
  Ending ending_ = Ending::orderly;
  HeldInput input_;
  OutputQueue output_;
  std::vector<Task> drain_tasks_;
  std::unique_ptr<Timer> deadline_;
  std::unique_ptr<Timer> login_deadline_;
  std::unique_ptr<Upgrade> upgrade_;
  std::optional<Duration> linger_ends_;
  std::int64_t bytes_received_ = 0;
  std::int64_t bytes_sent_ = 0;
  int pauses_ = 0;
  bool upgrade_held_ = false;  // The new Connection has yet to agree.
  bool upgraded_ = false;
  bool heard_ = false;
  bool input_stopped_ = false;
  bool stopping_ = false;
  bool input_ended_ = false;
  bool awaiting_readable_ = false;
  bool awaiting_writable_ = false;
  bool offer_scheduled_ = false;
  bool update_scheduled_ = false;
  bool drain_scheduled_ = false;

  Lifetime lifetime_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace braid::net
