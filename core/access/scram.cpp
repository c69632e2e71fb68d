#include "access/scram.h"

#include <algorithm>

#include "braid/text.h"

namespace braid::access {
namespace {

constexpr std::size_t kMaxMessageBytes = 4096;

Error malformed(std::string_view fault) { return {Errc::denied, concat("the SCRAM message ", fault)}; }

std::string_view take_field(std::string_view& rest) {
  const std::string_view field = rest.substr(0, rest.find(','));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

// Empty if the next field is another.
std::string_view take_value(std::string_view& rest, std::string_view prefix) {
  const std::string_view field = take_field(rest);
  return field.starts_with(prefix) ? field.substr(prefix.size()) : "";
}

// Empty if it has a bad escape.
std::string unescape(std::string_view name) {
  std::string plain;
  while (!name.empty()) {
    const bool escaped = name.front() == '=';
    if (escaped && !name.starts_with("=2C") && !name.starts_with("=3D")) return {};
    plain += name.starts_with("=2C") ? ',' : name.front();
    name.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

}  // namespace

Result<ScramHello> parse_hello(std::string_view message) {
  if (message.size() > kMaxMessageBytes) return malformed(concat("may have ", kMaxMessageBytes, " bytes"));
  std::string_view rest = message;
  const std::string_view binding = take_field(rest);
  if (binding.starts_with("p=")) return malformed("asks for channel binding, which is not supported");
  if (binding != "n" && binding != "y") return malformed("does not start with \"n,\"");
  const std::string_view acting_as = take_field(rest);

  ScramHello hello{.header = std::string(message.substr(0, message.size() - rest.size())), .rest = std::string(rest)};
  if (rest.starts_with("m=")) return malformed("needs an extension that is not supported");
  hello.user = unescape(take_value(rest, "n="));
  hello.nonce = take_value(rest, "r=");
  if (hello.user.empty() || hello.user.size() > kMaxUserNameBytes) return malformed("has no valid user name");
  // Spaces pass too: some clients put any printable character in.
  if (hello.nonce.empty() || !std::ranges::all_of(hello.nonce, [](char byte) { return byte >= ' ' && byte <= '~'; })) {
    return malformed("has no valid nonce");
  }
  if (!acting_as.empty() && (!acting_as.starts_with("a=") || unescape(acting_as.substr(2)) != hello.user)) {
    return malformed("asks to act as another user");
  }
  return hello;
}

std::string challenge_for(const ScramHello& hello, const Verifier& verifier, std::string_view nonce) {
  return concat("r=", hello.nonce, nonce, ",s=", to_base64(verifier.salt), ",i=", verifier.iterations);
}

Result<ScramProof> parse_proof(std::string_view message, const ScramHello& hello, std::string_view challenge) {
  if (message.size() > kMaxMessageBytes) return malformed(concat("may have ", kMaxMessageBytes, " bytes"));
  const std::size_t proof_at = message.rfind(",p=");
  if (proof_at == std::string_view::npos) return malformed("has no proof");
  const std::string_view body = message.substr(0, proof_at);
  std::string_view rest = body;
  if (from_base64(take_value(rest, "c=")) != hello.header) return malformed("does not repeat the first one's header");

  std::string_view challenge_fields = challenge;
  const std::string_view nonce = take_value(challenge_fields, "r=");
  const std::string_view repeated = take_value(rest, "r=");
  // librdkafka before 2.6.1 puts its own nonce in front once more.
  if (repeated != nonce && repeated != concat(hello.nonce, nonce)) return malformed("does not repeat the nonce");

  std::optional<std::string> proof = from_base64(message.substr(proof_at + 3));
  if (!proof) return malformed("has a proof that is not base64");
  return ScramProof{concat(hello.rest, ',', challenge, ',', body), std::move(*proof)};
}

std::optional<std::string> confirm(const ScramProof& proof, const Verifier& verifier) {
  const Digest kind = digest_of(verifier.hash);
  std::string client_key = hmac(kind, verifier.stored_key, proof.transcript);
  if (proof.proof.size() != client_key.size()) return std::nullopt;
  for (std::size_t at = 0; at < client_key.size(); ++at) {
    client_key[at] = static_cast<char>(client_key[at] ^ proof.proof[at]);
  }
  if (!same_secret(digest(kind, client_key), verifier.stored_key)) return std::nullopt;
  return "v=" + to_base64(hmac(kind, verifier.server_key, proof.transcript));
}

}  // namespace braid::access
