#pragma once
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "braid/callback.h"
#include "braid/transport.h"

namespace braid::net {

struct Transfer {
  std::size_t bytes = 0;   // Zero if the stream is not ready.
  bool ended = false;      // The peer closed or the link broke: no byte will pass this way again.
  std::string_view fault;  // What the peer did wrong, if that ended a read. It lasts as long as the stream.
};

enum class Ending : std::uint8_t { orderly, peer_at_fault, broker_stops };

// Bytes to and from one peer; no call blocks. TCP is a Stream, and a layer over it, TLS or WebSocket, is
// a Stream that owns another. Destroying one closes it and drops its waiting tasks.
class Stream {
 public:
  static constexpr std::size_t kMaxPieces = 64;

  virtual ~Stream() = default;

  virtual Transfer read(std::span<char> into) = 0;
  // Takes a prefix of at most kMaxPieces pieces. The next call must begin with the rest, which a layer may have
  // committed itself to.
  virtual Transfer write(std::span<const std::string_view> pieces) = 0;
  // A hint for a layer that has messages: one begins this far into what write() has yet to take. All
  // before that must be written.
  virtual void begin_message_after(std::size_t /*queued_bytes*/) {}
  // For a layer that can tell the peer why the stream is about to end.
  virtual void explain_end(std::string_view /*reason*/) {}
  // The peer sees the end of the stream after all that was written. From now on, read() gives bytes of no
  // meaning until the peer hangs up, even if it had ended before.
  virtual void finish_writing(Ending ending) = 0;

  // Each runs `task` once, after it returns, when the call is worth trying. Several may wait.
  virtual void when_readable(Task task) = 0;
  virtual void when_writable(Task task) = 0;

  virtual const Endpoint& peer() const = 0;
  virtual const Endpoint& local() const = 0;
  // For TLS: as TransportFacts::certified_name.
  virtual std::string certified_name() const { return {}; }
  // For a layer that gathers whole messages: how much it has of one that read() cannot give yet.
  virtual std::size_t unfinished_input() const { return 0; }
};

}  // namespace braid::net
