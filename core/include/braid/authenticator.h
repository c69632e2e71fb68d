#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "braid/access.h"

namespace braid {

// Stored on disk: never renumber.
enum class ScramHash : std::uint8_t { sha256, sha512 };

struct ScramStep {
  std::string reply;                 // For the client.
  std::optional<Identity> identity;  // Set with the last reply.
};

// The server's side of one SCRAM login (RFC 5802), without channel binding. Destroying it silences it.
class ScramExchange {
 public:
  virtual ~ScramExchange() = default;
  // Takes the client's two messages in turn. Fails as denied, and is over then.
  virtual void step(std::string_view message, Done<ScramStep> done) = 0;
};

class Authenticator {
 public:
  virtual ~Authenticator() = default;
  // False while there are no users, when every client is accepted and may do anything. Cheap to ask.
  virtual bool secured() const = 0;
  // `host` is the peer's.
  virtual std::unique_ptr<ScramExchange> start_scram(ScramHash hash, std::string host) = 0;
};

}  // namespace braid
