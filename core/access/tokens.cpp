#include "access/tokens.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <jwt/algorithm.hpp>
#include <jwt/base64.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "access/crypto.h"
#include "braid/text.h"

// The library signs and verifies. Its own decoding is not used: it reads the system's clock, takes no list of
// audiences, and compares signatures in a time that depends on them.
namespace braid::access {
namespace {

constexpr std::string_view kOwnKeyId = "braid";
constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.";
constexpr double kLastSecond = 253'402'300'799;  // Of the year 9999.
constexpr int kMinRsaBits = 2048;

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

jwt::string_view view(std::string_view text) { return {text.data(), text.size()}; }

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  text.resize(jwt::base64_uri_encode(text.data(), text.size()));
  return text;
}

nlohmann::json parse_part(std::string_view part) {
  return nlohmann::json::parse(jwt::base64_uri_decode(part.data(), part.size()));
}

Timestamp time_of(const nlohmann::json& claims, const char* name) {
  if (!claims.contains(name)) return 0;
  return static_cast<Timestamp>(std::clamp(claims.at(name).get<double>(), 1.0, kLastSecond) * 1000);
}

template <typename Algorithm>
std::string signature_of(std::string_view text, std::string_view key) {
  const auto [bytes, error] = jwt::HMACSign<Algorithm>::sign(view(key), view(text));
  if (error) throw std::system_error(error);
  return to_base64url(bytes);
}

template <typename Algorithm>
bool verifies(const Token& token, const std::string& pem) {
  const auto [valid, error] =
      jwt::PEMSign<Algorithm>::verify(view(pem), view(token.signed_text), view(token.signature));
  ERR_clear_error();
  return valid && !error;
}

Result<std::string> to_pem(const Key& key) {
  const bool strong_rsa = EVP_PKEY_get_id(key.get()) == EVP_PKEY_RSA && EVP_PKEY_get_bits(key.get()) >= kMinRsaBits;
  if (!strong_rsa && EVP_PKEY_get_id(key.get()) != EVP_PKEY_EC) {
    return Error{Errc::invalid_argument, concat("a key must be EC, or RSA with at least ", kMinRsaBits, " bits")};
  }
  const Bio out(BIO_new(BIO_s_mem()), &BIO_free);
  PEM_write_bio_PUBKEY(out.get(), key.get());
  char* text = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &text);
  return std::string(text, static_cast<std::size_t>(size));
}

std::vector<Key> parse_keys(std::string_view text) {
  constexpr std::string_view kBegin = "-----BEGIN PUBLIC KEY-----";
  std::vector<Key> keys;
  for (std::size_t at = text.find(kBegin); at != std::string_view::npos; at = text.find(kBegin, at + 1)) {
    const std::string_view block = text.substr(at, text.find("-----BEGIN", at + 1) - at);
    const Bio in(BIO_new_mem_buf(block.data(), static_cast<int>(block.size())), &BIO_free);
    keys.emplace_back(PEM_read_bio_PUBKEY(in.get(), nullptr, nullptr, nullptr), &EVP_PKEY_free);
  }
  if (keys.empty()) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
    keys.emplace_back(d2i_PUBKEY(nullptr, &bytes, static_cast<std::int64_t>(text.size())), &EVP_PKEY_free);
  }
  ERR_clear_error();
  return keys;
}

}  // namespace

std::optional<Token> parse_token(std::string_view text, const std::string& subject_claim) {
  if (text.size() > kMaxTokenBytes || std::ranges::count(text, '.') != 2 ||
      text.find_first_not_of(kAlphabet) != std::string_view::npos) {
    return std::nullopt;
  }
  const std::size_t first_dot = text.find('.');
  const std::size_t last_dot = text.rfind('.');
  try {
    const nlohmann::json header = parse_part(text.substr(0, first_dot));
    const nlohmann::json claims = parse_part(text.substr(first_dot + 1, last_dot - first_dot - 1));
    // "crit" lists extensions that a reader must understand, and this one has none.
    if (header.contains("crit")) return std::nullopt;
    Token token;
    token.algorithm = header.at("alg").get<std::string>();
    token.signed_text = text.substr(0, last_dot);
    token.signature = text.substr(last_dot + 1);
    token.own = header.value("kid", "") == kOwnKeyId;
    token.subject = claims.value(token.own ? "sub" : subject_claim, "");
    token.issuer = claims.value("iss", "");
    // Going through a single value visits that value.
    if (claims.contains("aud")) {
      for (const nlohmann::json& audience : claims.at("aud")) token.audiences.push_back(audience.get<std::string>());
    }
    token.expires_at = time_of(claims, "exp");
    token.not_before = time_of(claims, "nbf");
    return token;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::string make_token(const std::string& user, Timestamp now, Timestamp expires_at, std::string_view key) {
  const nlohmann::json header{{"alg", "HS256"}, {"kid", kOwnKeyId}, {"typ", "JWT"}};
  const nlohmann::json claims{{"sub", user}, {"iat", now / 1000}, {"exp", expires_at / 1000}};
  const std::string text = concat(to_base64url(header.dump()), '.', to_base64url(claims.dump()));
  return concat(text, '.', signature_of<jwt::algo::HS256>(text, key));
}

bool signed_with_secret(const Token& token, std::string_view key) {
  if (key.empty()) return false;
  std::string expected;
  if (token.algorithm == "HS256") expected = signature_of<jwt::algo::HS256>(token.signed_text, key);
  if (token.algorithm == "HS384") expected = signature_of<jwt::algo::HS384>(token.signed_text, key);
  if (token.algorithm == "HS512") expected = signature_of<jwt::algo::HS512>(token.signed_text, key);
  return !expected.empty() && same_secret(expected, token.signature);
}

bool signed_with_public_key(const Token& token, const std::string& pem) {
  if (token.algorithm == "RS256") return verifies<jwt::algo::RS256>(token, pem);
  if (token.algorithm == "RS384") return verifies<jwt::algo::RS384>(token, pem);
  if (token.algorithm == "RS512") return verifies<jwt::algo::RS512>(token, pem);
  if (token.algorithm == "ES256") return verifies<jwt::algo::ES256>(token, pem);
  if (token.algorithm == "ES384") return verifies<jwt::algo::ES384>(token, pem);
  return token.algorithm == "ES512" && verifies<jwt::algo::ES512>(token, pem);
}

Result<std::vector<std::string>> read_public_keys(std::string_view text) {
  std::vector<std::string> pems;
  for (const Key& key : parse_keys(text)) {
    if (!key) {
      return Error{Errc::invalid_argument,
                   "this is no public key in PEM (BEGIN PUBLIC KEY) or DER; to name a file, set the key with .file"};
    }
    Result<std::string> pem = to_pem(key);
    if (!pem) return pem.error();
    pems.push_back(std::move(*pem));
  }
  return pems;
}

}  // namespace braid::access
