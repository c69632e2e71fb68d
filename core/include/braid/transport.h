#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "braid/bytes.h"
#include "braid/callback.h"

namespace braid {

struct Endpoint {
  std::string host;
  std::uint16_t port = 0;
};

struct TransportFacts {
  std::string listener;  // Its name in the ready file.
  bool tls = false;
  bool websocket = false;
  std::string certified_name;  // The user that the client's verified certificate names, if any.
  std::int64_t bytes_received = 0;
  std::int64_t bytes_sent = 0;
};

// A connection's way out, whatever carries it. It outlives its Connection.
class Transport {
 public:
  virtual ~Transport() = default;

  // Append here to send; the bytes leave at the end of the turn. Ask again in each turn and after
  // send(), and change only what you appended since.
  virtual std::string& output() = 0;
  // Sends `bytes` after what was appended so far, without copying them if they are many.
  virtual void send(SharedBytes bytes) = 0;

  // True while the peer is behind with reading. Sending still works, but start nothing optional.
  virtual bool congested() const = 0;
  // Runs `task` once, in a later turn in which the transport is not congested, unless it closes first.
  virtual void when_drained(Task task) = 0;

  // While pauses outnumber resumes, on_bytes() is not called. After the last resume, it is offered
  // the bytes that it left, in a later turn.
  virtual void pause_reading() = 0;
  virtual void resume_reading() = 0;
  virtual bool reading_paused() const = 0;

  // Sends what is queued and closes; later output is dropped. on_bytes() is not called again, and the Connection is
  // destroyed in a later turn. A reason is logged as the peer's fault; leave it empty for an orderly end.
  virtual void close(std::string_view reason) = 0;

  virtual const Endpoint& peer() const = 0;
  // Where clients of this listener should be told to connect.
  virtual const Endpoint& advertised() const = 0;
  virtual TransportFacts facts() const { return {}; }

  // Until this call, a broker that has users gives the peer small buffers and a short time. Broker::connect() makes it.
  virtual void trust() {}
};

// One client's protocol state. It is destroyed when either side closes; all that the peer sent
// before it closed is offered first.
class Connection {
 public:
  virtual ~Connection() = default;

  // Returns how many bytes it used. The rest is offered again, at once if it used some, so check a
  // frame's declared size before waiting for it. The view ends with the call. An exception closes
  // this connection only; one from a timer or a completion ends the process.
  virtual std::size_t on_bytes(std::string_view bytes) = 0;

  // The broker is stopping, and has answered what it had taken in. Last words may be sent; the close follows.
  virtual void on_stopping() {}
};

}  // namespace braid
