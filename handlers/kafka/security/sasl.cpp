#include "kafka/security/sasl.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "braid/authenticator.h"
#include "braid/text.h"
#include "kafka/admin/refusal.h"

namespace braid::kafka {
namespace {

struct HandshakeRequest {
  std::string mechanism;

  void fields(Wire& wire) { wire(mechanism); }
};

struct HandshakeResponse {
  Code error = Code::none;
  std::vector<std::string> mechanisms;

  void fields(Wire& wire) {
    wire(error);
    wire(mechanisms);
  }
};

struct AuthenticateRequest {
  Blob token;

  void fields(Wire& wire) { wire(token); }
};

struct AuthenticateResponse {
  Refusal refusal;
  Blob answer;
  std::int64_t session_lifetime_ms = 0;  // No limit.

  void fields(Wire& wire) {
    wire(refusal.code);
    wire(refusal.message);
    wire(answer);
    wire(session_lifetime_ms, 1);
  }
};

}  // namespace

void Sasl::serve(std::int16_t key, Exchange& exchange, Wire& body) {
  if (key == kSaslHandshakeKey) {
    HandshakeRequest request;
    body(request);
    if (body.fault().empty()) shake_hands(exchange, request.mechanism);
  } else {
    AuthenticateRequest request;
    body(request);
    if (body.fault().empty()) authenticate(exchange, request.token.bytes);
  }
}

void Sasl::shake_hands(Exchange& exchange, std::string_view mechanism) {
  HandshakeResponse response{.mechanisms = sasl_mechanisms()};
  mechanism_ = start_mechanism(mechanism, broker_, transport_);
  bare_ = exchange.version() == 0;
  if (!mechanism_) {
    response.error = Code::unsupported_sasl_mechanism;
    outcome_ = Error{Errc::unsupported, concat("the SASL mechanism ", quote(mechanism), " is not served")};
  }
  exchange.respond(response);
}

void Sasl::authenticate(Exchange& exchange, std::string_view token) {
  if (!mechanism_) {
    outcome_ = Error{Errc::denied, "SaslAuthenticate must follow SaslHandshake"};
    AuthenticateResponse response{{Code::illegal_sasl_state, outcome_->error().message}};
    return exchange.respond(response);
  }
  mechanism_->on_token(token, [this, &exchange](const Result<SaslMechanism::Step>& step) {
    AuthenticateResponse response;
    if (note(step)) {
      response.answer.bytes = step->answer;
      if (const Timestamp end = step->identity ? step->identity->expires_at : 0; end != 0) {
        response.session_lifetime_ms = std::max<std::int64_t>(end - broker_.loop().now(), 1);
      }
    } else if (outcome_->is(Errc::denied)) {
      response.refusal = {Code::sasl_authentication_failed, outcome_->error().message};
    } else {
      // Clients give up after that code, but try again after a closed connection.
      return exchange.respond_with_nothing();
    }
    exchange.respond(response);
  });
}

// There is no way to send an error, so a failure only closes the connection.
void Sasl::serve_bare_token(Exchange& exchange, std::string_view token) {
  mechanism_->on_token(token, [this, &exchange](const Result<SaslMechanism::Step>& step) {
    if (note(step)) {
      ByteWriter out(transport_.output());
      out.write<std::int32_t>(static_cast<std::int32_t>(step->answer.size()));
      out.bytes(step->answer);
    }
    exchange.respond_with_nothing();
  });
}

bool Sasl::note(const Result<SaslMechanism::Step>& step) {
  if (!step) {
    outcome_ = Error{step.error().code, concat("authentication failed: ", step.error().message)};
    return false;
  }
  if (!step->identity) return true;
  if (user_ && *user_ != step->identity->user && broker_.authenticator().secured()) {
    outcome_ = Error{Errc::denied, "authentication failed: a connection cannot change its user"};
    return false;
  }
  user_ = step->identity->user;
  outcome_ = *step->identity;
  return true;
}

std::optional<Result<Identity>> Sasl::take_outcome() {
  if (outcome_) mechanism_.reset();
  return std::exchange(outcome_, std::nullopt);
}

}  // namespace braid::kafka
