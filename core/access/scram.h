#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "access/passwords.h"

// The messages of SCRAM (RFC 5802), as its server reads and writes them. Each error is a denial that names the fault.
namespace braid::access {

struct ScramHello {
  std::string header;  // Up to the second comma.
  std::string rest;
  std::string user;
  std::string nonce;
};

struct ScramProof {
  std::string transcript;  // What both sides sign.
  std::string proof;
};

Result<ScramHello> parse_hello(std::string_view message);
// `nonce` is the server's part: printable, with no comma.
std::string challenge_for(const ScramHello& hello, const Verifier& verifier, std::string_view nonce);
Result<ScramProof> parse_proof(std::string_view message, const ScramHello& hello, std::string_view challenge);
// The server's last message, if the proof is right.
std::optional<std::string> confirm(const ScramProof& proof, const Verifier& verifier);

}  // namespace braid::access
