#include "access/passwords.h"

#include <argon2.h>

#include "access/sdk/foreign_hash.h"
#include "braid/text.h"

namespace braid::access {
namespace {

Verifier derive(ScramHash hash, std::string_view password, const std::string& salt, std::int32_t iterations) {
  return make_verifier({hash, iterations, salt, pbkdf2(digest_of(hash), password, salt, iterations)});
}

Digest digest_of(ForeignHashKind kind) {
  if (kind == ForeignHashKind::rabbitmq_md5) return Digest::md5;
  return kind == ForeignHashKind::rabbitmq_sha256 ? Digest::sha256 : Digest::sha512;
}

}  // namespace

Verifier make_verifier(const SaltedPassword& salted) {
  const Digest kind = digest_of(salted.hash);
  return {salted.hash, salted.iterations, salted.salt, digest(kind, hmac(kind, salted.salted_password, "Client Key")),
          hmac(kind, salted.salted_password, "Server Key")};
}

std::vector<Verifier> make_verifiers(std::string_view password, std::int32_t iterations) {
  std::vector<Verifier> verifiers;
  verifiers.reserve(kScramHashes.size());
  for (const ScramHash hash : kScramHashes) {
    verifiers.push_back(derive(hash, password, random_bytes(kSaltBytes), iterations));
  }
  return verifiers;
}

bool matches(const Verifier& verifier, std::string_view password) {
  return same_secret(derive(verifier.hash, password, verifier.salt, verifier.iterations).stored_key,
                     verifier.stored_key);
}

bool matches(const ForeignHash& foreign, std::string_view password) {
  const Result<HashParts> parts = parse_hash(foreign);
  if (!parts) return false;
  const Digest kind = digest_of(foreign.kind);
  switch (parts->scheme) {
    case HashParts::Scheme::salt_first:
      return same_secret(digest(kind, concat(parts->salt, password)), parts->hash);
    case HashParts::Scheme::salt_last:
      return same_secret(digest(kind, concat(password, parts->salt)), parts->hash);
    case HashParts::Scheme::pbkdf2:
      return same_secret(pbkdf2(kind, password, parts->salt, parts->iterations), parts->hash);
    case HashParts::Scheme::argon2id:
      return argon2id_verify(foreign.text.c_str(), password.data(), password.size()) == ARGON2_OK;
  }
  return false;
}

}  // namespace braid::access
