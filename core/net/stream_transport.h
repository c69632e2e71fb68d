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
  bool proxy_protocol = false;            // Every connection must start with a PROXY header.
  std::shared_ptr<const TlsContext> tls;  // Null for plaintext.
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

  void open(std::size_t shard);
  // Offers the Connection no more input, and replaces it and the stream once its output has left.
  void upgrade(Upgrade upgrade);
  void close_for_stop();

  std::string& output() override;
  void send(SharedBytes bytes) override;
  bool congested() const override { return output_.size() > service_.limits.congested_above; }
  void when_drained(Task task) override;
  void pause_reading() override { ++pauses_; }
  void resume_reading() override;
  bool reading_paused() const override { return pauses_ > 0; }
  void close(std::string_view reason) override;
  const Endpoint& peer() const override { return stream_->peer(); }
  const Endpoint& advertised() const override { return advertised_; }

 private:
  enum class State : std::uint8_t {
    open,
    closing,    // The Connection is about to be destroyed.
    flushing,   // The last output is on its way; input is thrown away.
    lingering,  // Waiting for the peer to hang up, as closing with unread input would reset it.
  };

  bool wants_input() const;
  bool can_offer() const { return state_ == State::open && pauses_ == 0 && !offer_scheduled_; }
  void read();
  void receive(std::string_view bytes);
  std::size_t offer(std::string_view bytes);
  void offer_held();
  void close_if_input_is_spent();

  void schedule_update();
  void update();
  void write();
  void replace_connection();
  void complete_upgrade();
  void run_drain_tasks();

  void end_connection(std::size_t final_output_size);
  void set_deadline(Duration delay);
  void finish();

  EventLoop& loop_;
  SharedBuffers& buffers_;
  const Service& service_;
  std::unique_ptr<Stream> stream_;
  Endpoint advertised_;
  Task on_finished_;

  State state_ = State::open;
  Ending ending_ = Ending::orderly;
  HeldInput input_;
  OutputQueue output_;
  std::vector<Task> drain_tasks_;
  std::unique_ptr<Timer> deadline_;
  std::unique_ptr<Upgrade> upgrade_;
  int pauses_ = 0;
  bool upgrade_held_ = false;  // The new Connection has yet to agree.
  bool upgraded_ = false;
  bool heard_ = false;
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
