#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "braid/loop.h"
#include "net/stream.h"
#include "net/tls_context.h"

struct bio_st;
struct bio_method_st;

namespace braid::net {

// The server's side of TLS. Use it as a Stream only once shake_hands() is done.
class TlsStream final : public Stream {
 public:
  struct Progress {
    enum class State : std::uint8_t { waiting, done, failed } state;
    std::string fault;  // Empty also if the peer left without a word.
  };

  TlsStream(Loop& loop, std::unique_ptr<Stream> inner, const TlsContext& context);

  // While it is waiting, call it again when the stream is readable.
  Progress shake_hands();

  Transfer read(std::span<char> into) override;
  Transfer write(std::span<const std::string_view> pieces) override;
  void finish_writing(Ending ending) override;
  void when_readable(Task task) override;
  void when_writable(Task task) override { inner_->when_writable(std::move(task)); }
  const Endpoint& peer() const override { return inner_->peer(); }
  const Endpoint& local() const override { return inner_->local(); }
  std::string certified_name() const override;

 private:
  // What the next read waits for.
  enum class Need : std::uint8_t { nothing, input, room };

  static const bio_method_st* link_method();
  int read_link(bio_st* link, std::span<char> into);
  int write_link(bio_st* link, std::string_view bytes);
  bool must_wait(int error);
  void send_close_notify();

  Loop& loop_;
  std::unique_ptr<Stream> inner_;
  TlsSession session_;
  NameField name_field_;
  std::string fault_;
  Need need_ = Need::input;
  bool heard_ = false;
  bool plaintext_ = false;
  bool link_input_ended_ = false;
  bool output_ended_ = false;
  bool finishing_ = false;
  Lifetime lifetime_;
};

// Whether a connection's first bytes are those of a TLS client.
bool starts_like_tls(std::string_view bytes);

}  // namespace braid::net
