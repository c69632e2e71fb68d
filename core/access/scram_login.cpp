#include <utility>

#include "access/logins.h"
#include "access/scram.h"
#include "braid/text.h"

namespace braid::access {

class Logins::Scram final : public ScramExchange {
 public:
  Scram(Logins& logins, ScramHash hash, Entrance entrance)
      : logins_(logins), hash_(hash), entrance_(std::move(entrance)) {}

  void step(std::string_view message, Done<ScramStep> done) override {
    logins_.surroundings_.loop().post(
        lifetime_.guard([this, message = std::string(message), done = std::move(done)]() mutable {
          const Phase phase = std::exchange(phase_, Phase::over);
          if (phase == Phase::over) return done(Error{Errc::denied, "the SCRAM exchange is over"});
          phase == Phase::hello ? on_hello(message, std::move(done)) : on_proof(message, std::move(done));
        }));
  }

 private:
  enum class Phase : std::uint8_t { hello, proof, over };

  void on_hello(std::string_view message, Done<ScramStep> done) {
    // The client checks that the server knows its password, so an open broker cannot just let it in.
    if (!logins_.directory_.secured()) return done(Error{Errc::denied, "SCRAM needs users, and this broker has none"});
    Result<ScramHello> hello = parse_hello(message);
    if (!hello) return logins_.refuse(*attempt(std::move(done), nullptr), hello.error().message);
    hello_ = std::move(*hello);
    challenge_ = challenge_for(hello_, logins_.verifier_of(hello_.user, logins_.account_of(hello_.user), hash_),
                               to_hex(random_bytes(16)));
    phase_ = Phase::proof;
    done(ScramStep{challenge_});
  }

  void on_proof(std::string_view message, Done<ScramStep> done) {
    auto reply = std::make_shared<std::string>();
    const AttemptPtr login = attempt(std::move(done), reply);
    Result<ScramProof> proof = parse_proof(message, hello_, challenge_);
    if (!proof) return logins_.refuse(*login, proof.error().message);
    // Against the verifier as it is by then: the password may have changed since the challenge.
    logins_.pace(login, [&logins = logins_, hash = hash_, login, reply,
                         proof = std::move(*proof)](const Pacer::Turn& turn) {
      const Account account = logins.account_of(login->user);
      if (const std::optional<std::string> last = confirm(proof, logins.verifier_of(login->user, account, hash))) {
        *reply = *last;
        logins.accept(*login);
        return turn.end();
      }
      const bool imported = !account.foreign.text.empty();
      logins.refuse(*login, kWrongPassword, imported ? "an imported password must first be used without SCRAM" : "");
      turn.end_as_wrong({});
    });
  }

  AttemptPtr attempt(Done<ScramStep> done, const std::shared_ptr<std::string>& reply) const {
    Done<Identity> answer = lifetime_.guard([done = std::move(done), reply](Result<Identity> identity) {
      done(identity ? Result<ScramStep>(ScramStep{*reply, std::move(*identity)}) : identity.error());
    });
    return std::make_shared<Attempt>(Attempt{entrance_, hello_.user, "scram", std::move(answer)});
  }

  Logins& logins_;
  const ScramHash hash_;
  const Entrance entrance_;
  Phase phase_ = Phase::hello;
  ScramHello hello_;
  std::string challenge_;
  Lifetime lifetime_;
};

std::unique_ptr<ScramExchange> Logins::start_scram(ScramHash hash, Entrance entrance) {
  return std::make_unique<Scram>(*this, hash, std::move(entrance));
}

}  // namespace braid::access
