#include "kafka/security/mechanisms.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "braid/authenticator.h"
#include "braid/text.h"

namespace braid::kafka {
namespace {

// A user's name goes to Homes as a string of the wire format.
constexpr std::size_t kMaxUserBytes = 32'767;

Error denial(std::string message) { return {Errc::denied, std::move(message)}; }

// For those that end with a secret for the core to check.
class SecretMechanism : public SaslMechanism {
 public:
  SecretMechanism(Broker& broker, const Transport& transport) : broker_(broker), transport_(transport) {}

 protected:
  void check(std::string_view user, std::string_view secret, Done<Identity> done) {
    if (user.size() > kMaxUserBytes) {
      return done(denial(concat("a user's name may have at most ", kMaxUserBytes, " bytes")));
    }
    Credentials credentials = credentials_of(transport_);
    credentials.user = user;
    credentials.secret = secret;
    broker_.authenticate(std::move(credentials), lifetime_.guard(std::move(done)));
  }

 private:
  Broker& broker_;
  const Transport& transport_;
  Lifetime lifetime_;
};

// RFC 4616: whom to act as, the user and the password, with a NUL between each.
class Plain final : public SecretMechanism {
 public:
  using SecretMechanism::SecretMechanism;

  void on_token(std::string_view token, Done<Step> done) override {
    if (std::count(token.begin(), token.end(), '\0') != 2) {
      return done(denial("a PLAIN token needs three parts, divided by NUL"));
    }
    const std::size_t first = token.find('\0');
    const std::size_t second = token.rfind('\0');
    const std::string_view user = token.substr(first + 1, second - first - 1);
    if (first > 0 && token.substr(0, first) != user) return done(denial("a user cannot act as another"));
    check(user, token.substr(second + 1), [done = std::move(done)](Result<Identity> identity) {
      identity ? done(Step{.identity = std::move(*identity)}) : done(identity.error());
    });
  }
};

// RFC 7628: "n,", whom to act as, ",", and then KEY=VALUE pairs, with the byte 1 around each and another at the end.
class OAuthBearer final : public SecretMechanism {
 public:
  using SecretMechanism::SecretMechanism;

  void on_token(std::string_view token, Done<Step> done) override {
    if (failure_) return done(*failure_);
    const std::optional<std::string> user = user_in(token.substr(0, token.find('\1')));
    const std::string_view bearer = bearer_in(token);
    if (!user || bearer.empty() || !token.ends_with("\1\1")) {
      return done(denial(R"(an OAUTHBEARER message needs the header "n,," or "n,a=USER," and auth=Bearer TOKEN)"));
    }
    check(*user, bearer, [this, done = std::move(done)](Result<Identity> identity) {
      if (identity) return done(Step{.identity = std::move(*identity)});
      if (!identity.is(Errc::denied)) return done(identity.error());
      // The client must acknowledge this before the login may fail.
      failure_ = identity.error();
      done(Step{.answer = R"({"status":"invalid_token"})"});
    });
  }

 private:
  static std::optional<std::string> user_in(std::string_view header) {
    if (header == "n,,") return "";
    if (!header.starts_with("n,a=") || header.find(',', 2) != header.size() - 1) return std::nullopt;
    std::string user;
    for (std::string_view rest = header.substr(4, header.size() - 5); !rest.empty();) {
      const bool escaped = rest.front() == '=';
      if (escaped && !rest.starts_with("=2C") && !rest.starts_with("=3D")) return std::nullopt;
      user += rest.starts_with("=2C") ? ',' : rest.front();
      rest.remove_prefix(escaped ? 3 : 1);
    }
    return user;
  }

  // Empty if there is none. Other keys are extensions, which mean nothing here.
  static std::string_view bearer_in(std::string_view message) {
    constexpr std::string_view kKey = "\1auth=";
    constexpr std::string_view kScheme = "bearer ";
    const std::size_t key = message.find(kKey);
    if (key == std::string_view::npos) return {};
    std::string_view value = message.substr(key + kKey.size());
    value = value.substr(0, value.find('\1'));
    const auto same = [](unsigned char given, char wanted) { return std::tolower(given) == wanted; };
    if (!std::ranges::equal(value.substr(0, kScheme.size()), kScheme, same)) return {};
    return value.substr(std::min(value.find_first_not_of(' ', kScheme.size()), value.size()));
  }

  std::optional<Error> failure_;
};

template <ScramHash Hash>
class Scram final : public SaslMechanism {
 public:
  Scram(Broker& broker, const Transport& transport)
      : exchange_(broker.authenticator().start_scram(Hash, transport.peer().host)) {}

  void on_token(std::string_view token, Done<Step> done) override {
    exchange_->step(token, [done = std::move(done)](Result<ScramStep> step) {
      step ? done(Step{std::move(step->reply), std::move(step->identity)}) : done(step.error());
    });
  }

 private:
  std::unique_ptr<ScramExchange> exchange_;
};

template <typename Mechanism>
std::unique_ptr<SaslMechanism> start(Broker& broker, const Transport& transport) {
  return std::make_unique<Mechanism>(broker, transport);
}

struct KnownMechanism {
  std::string_view name;
  std::unique_ptr<SaslMechanism> (*start)(Broker& broker, const Transport& transport);
};

constexpr auto kMechanisms = std::to_array<KnownMechanism>({
    {"PLAIN", start<Plain>},
    {"SCRAM-SHA-256", start<Scram<ScramHash::sha256>>},
    {"SCRAM-SHA-512", start<Scram<ScramHash::sha512>>},
    {"OAUTHBEARER", start<OAuthBearer>},
});

}  // namespace

std::vector<std::string> sasl_mechanisms() {
  std::vector<std::string> names;
  names.reserve(kMechanisms.size());
  for (const KnownMechanism& known : kMechanisms) names.emplace_back(known.name);
  return names;
}

std::unique_ptr<SaslMechanism> start_mechanism(std::string_view name, Broker& broker, const Transport& transport) {
  const auto* known = std::ranges::find(kMechanisms, name, &KnownMechanism::name);
  return known == kMechanisms.end() ? nullptr : known->start(broker, transport);
}

Credentials credentials_of(const Transport& transport) {
  return {.certified_name = transport.facts().certified_name, .host = transport.peer().host};
}

}  // namespace braid::kafka
