#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/result.h"
#include "braid/types.h"

// JSON Web Tokens.
namespace braid::access {

inline constexpr std::size_t kMaxTokenBytes = 16 * 1024;

// Whose tokens count besides the broker's own.
struct OutsideIssuer {
  std::string secret;
  std::vector<std::string> public_keys;  // In PEM.
  // Each of these two is required of a token unless it is empty.
  std::string name;
  std::string audience;
  std::string subject_claim;
};

// What a token says. None of it is true until the signature has been checked.
struct Token {
  std::string algorithm;
  std::string signed_text;
  std::string signature;  // In base64url.
  bool own = false;       // It says that this broker made it.
  std::string subject;
  std::string issuer;
  std::vector<std::string> audiences;
  Timestamp expires_at = 0;  // 0 for never.
  Timestamp not_before = 0;
};

// Nothing if it is no JWT, or a claim has the wrong type.
std::optional<Token> parse_token(std::string_view text, const std::string& subject_claim);
// Times are cut to seconds.
std::string make_token(const std::string& user, Timestamp now, Timestamp expires_at, std::string_view key);

// Each accepts only the algorithms that go with its kind of key: HS256 to HS512, or RS256 to ES512.
bool signed_with_secret(const Token& token, std::string_view key);
bool signed_with_public_key(const Token& token, const std::string& pem);

// From any number of PEM blocks, or one key in DER.
Result<std::vector<std::string>> read_public_keys(std::string_view text);

}  // namespace braid::access
