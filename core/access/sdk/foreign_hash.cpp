#include "foreign_hash.h"

#include <re2/re2.h>

#include "braid/text.h"

namespace braid::access {
namespace {

constexpr std::size_t kMaxTextBytes = 512;
constexpr std::size_t kRabbitSaltBytes = 4;
constexpr std::size_t kSha512Bytes = 64;
constexpr std::int32_t kMaxIterations = 1'000'000;
constexpr std::int32_t kMaxArgonKibibytes = 64 * 1024;
constexpr std::int32_t kMaxArgonPasses = 10;
constexpr std::int32_t kMaxArgonLanes = 8;

Error invalid(std::string_view reason) { return {Errc::invalid_argument, concat("the password hash ", reason)}; }

Result<HashParts> parse_rabbitmq(std::string_view text, std::string_view name, std::size_t hash_bytes) {
  const std::optional<std::string> bytes = from_base64(text);
  if (!bytes || bytes->size() != kRabbitSaltBytes + hash_bytes) {
    return invalid(concat("is not a salt of 4 bytes and an ", name, " digest in base64; check its hashing_algorithm"));
  }
  return HashParts{.salt = bytes->substr(0, kRabbitSaltBytes), .hash = bytes->substr(kRabbitSaltBytes)};
}

Result<HashParts> parse_argon2id(const std::string& text) {
  static const re2::RE2 form(R"(\$argon2id\$v=19\$m=(\d+),t=(\d+),p=(\d+)\$[A-Za-z0-9+/]{11,}\$[A-Za-z0-9+/]{22,})");
  std::int32_t memory = 0;
  std::int32_t passes = 0;
  std::int32_t lanes = 0;
  if (!re2::RE2::FullMatch(text, form, &memory, &passes, &lanes) || passes == 0 || lanes == 0 || memory / 8 < lanes) {
    return invalid("is a damaged $argon2id$ hash");
  }
  if (memory > kMaxArgonKibibytes || passes > kMaxArgonPasses || lanes > kMaxArgonLanes) {
    return invalid(concat("costs too much: argon2id may have m=", kMaxArgonKibibytes, ", t=", kMaxArgonPasses,
                          " and p=", kMaxArgonLanes));
  }
  return HashParts{.scheme = HashParts::Scheme::argon2id};
}

Result<HashParts> parse_mosquitto(const std::string& text) {
  if (text.starts_with("$argon2id$")) return parse_argon2id(text);
  if (!text.starts_with("$6$") && !text.starts_with("$7$")) {
    return invalid("is not of the kinds $6$, $7$ and $argon2id$; `mosquitto_passwd -U` hashes plain passwords");
  }
  static const re2::RE2 sha512(R"(\$6\$([^$]+)\$([^$]+))");
  static const re2::RE2 pbkdf2(R"(\$7\$(\d+)\$([^$]+)\$([^$]+))");
  HashParts parts{.scheme = HashParts::Scheme::salt_last, .iterations = 1};
  std::string salt;
  std::string hash;
  if (!re2::RE2::FullMatch(text, sha512, &salt, &hash) &&
      re2::RE2::FullMatch(text, pbkdf2, &parts.iterations, &salt, &hash)) {
    parts.scheme = HashParts::Scheme::pbkdf2;
  }
  parts.salt = from_base64(salt).value_or("");
  parts.hash = from_base64(hash).value_or("");
  if (parts.salt.empty() || parts.hash.size() != kSha512Bytes || parts.iterations < 1) {
    return invalid("is damaged or cut short");
  }
  if (parts.iterations > kMaxIterations) return invalid(concat("may have ", kMaxIterations, " iterations"));
  return parts;
}

}  // namespace

Result<HashParts> parse_hash(const ForeignHash& foreign) {
  if (foreign.text.size() > kMaxTextBytes) return invalid(concat("may have ", kMaxTextBytes, " bytes"));
  switch (foreign.kind) {
    case ForeignHashKind::rabbitmq_sha256:
      return parse_rabbitmq(foreign.text, "SHA-256", 32);
    case ForeignHashKind::rabbitmq_sha512:
      return parse_rabbitmq(foreign.text, "SHA-512", kSha512Bytes);
    case ForeignHashKind::rabbitmq_md5:
      return parse_rabbitmq(foreign.text, "MD5", 16);
    case ForeignHashKind::mosquitto:
      return parse_mosquitto(foreign.text);
  }
  return invalid("is of an unknown kind");
}

}  // namespace braid::access
