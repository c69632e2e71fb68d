#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "braid/broker.h"
#include "kafka/exchange.h"
#include "kafka/security/mechanisms.h"

namespace braid::kafka {

inline constexpr std::int16_t kSaslHandshakeKey = 17;
inline constexpr std::int16_t kSaslAuthenticateKey = 36;

// Where a connection stands with SASL. Its exchanges run alone, and need no session.
class Sasl {
 public:
  Sasl(Broker& broker, Transport& transport) : broker_(broker), transport_(transport) {}

  bool under_way() const { return mechanism_ != nullptr || outcome_.has_value(); }
  bool allows(std::int16_t key) const { return !mechanism_ || key == kSaslAuthenticateKey; }
  // Whether the next frame is a token, with no header.
  bool expects_bare_token() const { return mechanism_ != nullptr && bare_; }

  // For SaslHandshake and SaslAuthenticate, as Api::serve.
  void serve(std::int16_t key, Exchange& exchange, Wire& body);
  void serve_bare_token(Exchange& exchange, std::string_view token);

  // Once, after the exchange that ends a login has left: who the client is, or why to close.
  std::optional<Result<Identity>> take_outcome();

 private:
  void shake_hands(Exchange& exchange, std::string_view mechanism);
  void authenticate(Exchange& exchange, std::string_view token);
  // Returns false if the login has failed.
  bool note(const Result<SaslMechanism::Step>& step);

  Broker& broker_;
  Transport& transport_;
  std::unique_ptr<SaslMechanism> mechanism_;
  std::optional<Result<Identity>> outcome_;
  std::optional<std::string> user_;  // Of the last login.
  bool bare_ = false;
};

}  // namespace braid::kafka
