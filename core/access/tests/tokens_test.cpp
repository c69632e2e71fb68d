#include <algorithm>

#include "access/crypto.h"
#include "access/tests/fixture.h"

namespace braid::access::test {
namespace {

constexpr const char* kSecret = "an outside issuer's key of 32 bytes";
constexpr std::string_view kNotValid = "the token is not valid";
constexpr std::string_view kHs256 = R"({"alg":"HS256"})";

// Made with the openssl command. Both tokens are for "app".
constexpr const char* kPublicKeys = R"(-----BEGIN PUBLIC KEY-----
MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA3ZoJoQXUgt6YHeKCp5px
YW0f7uLoJwjgbjIp3hcgBvZJNE7qErsyB+8LRq8Nn6kox8KSJDark4KqJOZNIRqe
V4M5r/JrPE4E6vbyMqIDLdTcuoodS/Dw0rWsadHJKA/yKy4dCT9aay89r+FG/YHT
U+iPlv1MpB+Kqu++Op5DV94jRzMLutyaaQ5IC3VE2hogtu7IjlpYaFAEmKueueLk
hAWgySYmCz0KqwWwWSUa4STm8xL9Z48eGsE67sEI9cY7fqOdKri9nUYni2A4BX3M
ImNzo3rCgRJGg7HIUSLXjaSDm78WWj5stx9XLoDfXo/RrBZNjRer/WATCWBI9T+A
UQIDAQAB
-----END PUBLIC KEY-----
-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE8yD3lUIBVTp5hqFV/VrJY1wYMkrU
1Za0MDkou0eljBNXy1oCmhqCT96VVYP/WLvFI/MtatoNPj5glzsGLamIog==
-----END PUBLIC KEY-----
)";
constexpr std::string_view kRs256Token =
    "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhcHAifQ.JZPQDtlByEVH7pASlMTtD_eELu0159nKw9SZuYHc8JD9F7w0K0kawgX9cYJ0"
    "7k0nVjlQp3gjXgpPNH1kNvFCvADGtC5wS3-Li3AK7t3mvEWsvvA5_0fHbjSrruaj8NqemlnAMHE11V2AH5FvM3EbOHlp3QtS0g7R"
    "7olh2a01qZi90GnKqqtQ_YPEeuvEDdCfYUxn6n8MQmfukjyWAJf0uHSe-p_gMe_FcpPpZCmE4f2SStDsn4xN99TTOwvvgHdnLQpp"
    "SLdlm9_1BiPSgWn-bobkk1n2c1Z-VibYk85JxmcFRHfLr2bQI8MvXiqmXFKcZLJq-zwGKq43TvJDcPRWcQ";
constexpr std::string_view kEs256Token =
    "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJhcHAifQ.HgjL1tGxtjy7eyKIMQ8ktUdbynjgkhDzS31R30zH6gL6eVEFscgRRvZ7EG66"
    "9rx2cPf7wp1OSXvLQnpe2Ajh0A";

std::string part(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string sign(std::string_view header, std::string_view claims, std::string_view key = kSecret) {
  const std::string text = concat(part(header), '.', part(claims));
  return concat(text, '.', part(hmac(Digest::sha256, key, text)));
}

class OwnTokens : public SecuredBroker {
 protected:
  Result<IssuedToken> issue(const std::string& user, Duration life, Identity by = {"ops"}) {
    const auto client = as(std::move(by));
    return broker.wait<IssuedToken>([&](auto done) { client->users().issue_token(user, life, std::move(done)); });
  }
};

TEST_F(OwnTokens, OneOutlastsARestartAndEndsOnTime) {
  const IssuedToken issued = *issue("app", 1min);
  broker.restart();
  EXPECT_EQ(log_in("", issued.token)->expires_at, issued.expires_at);
  EXPECT_EQ(outcome("app", issued.token), "app");
  EXPECT_FALSE(log_in("ops", issued.token));
  broker.advance(61s);
  EXPECT_EQ(outcome("", issued.token), "the token has expired");
}

TEST_F(OwnTokens, OneEndsWithItsUsersPasswordAndIsNotInherited) {
  const std::string of_app = issue("app", 1h)->token;
  const std::string of_rival = issue("rival", 1h)->token;
  must(change({{.name = "app", .password = "newer"}}));
  EXPECT_EQ(outcome("", of_app), kNotValid);
  EXPECT_EQ(outcome("", of_rival), "rival");
  must(remove("rival"));
  must(change({{.name = "rival"}}));
  EXPECT_EQ(outcome("", of_rival), kNotValid);
}

TEST_F(OwnTokens, OneBuysNeitherAnothersNorALongerOneNorAPassword) {
  const Identity holder = *log_in("", issue("app", 1min)->token);
  EXPECT_TRUE(issue("rival", 1min, holder).is(Errc::denied));
  EXPECT_EQ(issue("app", 1h, holder)->expires_at, holder.expires_at);
  const auto client = as(holder);
  EXPECT_TRUE(broker
                  .wait([&](auto done) {
                    client->users().change_users({{.name = "app", .password = "mine"}}, std::move(done));
                  })
                  .is(Errc::denied));
}

TEST_F(OwnTokens, NoneOutlastsTheCertificateThatIsAUsersOnlyLogin) {
  EXPECT_TRUE(issue("rival", 1h, *log_in("", "", "rival")).is(Errc::denied));
  EXPECT_TRUE(issue("app", 1h, *log_in("app", "app password")));
}

TEST_F(OwnTokens, AnEmptyKeySignsNothing) {
  EXPECT_EQ(outcome("", sign(kHs256, R"({"sub":"ops"})", "")), kNotValid);
  EXPECT_EQ(outcome("", sign(R"({"alg":"HS256","kid":"braid"})", R"({"sub":"ops"})", "")), kNotValid);
}

class OutsideTokens : public SecuredBroker {
 protected:
  OutsideTokens() : SecuredBroker({{"auth.token_secret", kSecret}, {"auth.token_public_key", kPublicKeys}}) {}
};

TEST_F(OutsideTokens, NeedTheRightKeyAndAlgorithm) {
  const std::string_view claims = R"({"sub":"app"})";
  const std::string right = sign(kHs256, claims);
  EXPECT_EQ(outcome("", right), "app");
  for (const std::string& wrong : {
           concat(part(R"({"alg":"none"})"), '.', part(claims), '.'),
           sign(R"({"alg":"none"})", claims),
           sign(R"({"alg":"RS256"})", claims),
           sign(R"({"alg":"ES256"})", claims),
           sign(R"({"alg":"HS256","crit":["x"]})", claims),
           sign(R"({"alg":"HS256","kid":"braid"})", claims),
           sign(kHs256, claims, "another key that also has 32 bytes"),
           sign(kHs256, claims, kPublicKeys),
           sign(kHs256, R"({"sub":"app","exp":"never"})"),
           sign(kHs256, "[]"),
           sign(kHs256, std::string(5000, '[') + std::string(5000, ']')),
           sign("7", claims),
           right.substr(0, right.size() - 1),
           right.substr(0, right.rfind('.') + 1),
           std::string(".."),
           std::string("a.b.c"),
       }) {
    EXPECT_EQ(outcome("", wrong), kNotValid) << wrong;
  }
}

TEST_F(OutsideTokens, MayBeSignedWithEitherPublicKey) {
  for (const std::string_view token : {kRs256Token, kEs256Token}) {
    EXPECT_EQ(outcome("", std::string(token)), "app");
    const std::string_view header = token.substr(0, token.find('.'));
    EXPECT_EQ(outcome("", concat(header, '.', part(R"({"sub":"ops"})"), token.substr(token.rfind('.')))), kNotValid);
    for (const std::size_t kept : {1, 2, 40}) {
      EXPECT_EQ(outcome("", std::string(token.substr(0, token.rfind('.') + kept))), kNotValid);
    }
  }
}

TEST_F(OutsideTokens, HoldOnlyInTheirTimeAndForAUser) {
  const Timestamp second = broker.now() / 1000;
  const auto with = [this](std::string_view claim, Timestamp time) {
    return outcome("", sign(kHs256, concat(R"({"sub":"app",")", claim, "\":", time, '}')));
  };
  EXPECT_EQ(with("exp", second + 5), "app");
  EXPECT_EQ(with("exp", second), "the token has expired");
  EXPECT_EQ(with("exp", 0), "the token has expired");
  EXPECT_EQ(with("nbf", second + 30), "app");
  EXPECT_EQ(with("nbf", second + 90), "the token is not valid yet");
  for (const char* claims : {R"({"sub":"nobody"})", R"({"sub":"\u007finternal"})", "{}"}) {
    EXPECT_FALSE(log_in("", sign(kHs256, claims))) << claims;
  }
}

class NarrowIssuer : public SecuredBroker {
 protected:
  NarrowIssuer()
      : SecuredBroker({{"auth.token_secret", "data:;base64," + to_base64(kSecret)},
                       {"auth.token_issuer", "idp"},
                       {"auth.token_audience", "braid"},
                       {"auth.token_subject_claim", "azp"}}) {}
};

TEST_F(NarrowIssuer, TakesOnlyItsOwnTokensForThisAudience) {
  EXPECT_EQ(outcome("", sign(kHs256, R"({"sub":"ops","azp":"app","iss":"idp","aud":"braid"})")), "app");
  EXPECT_EQ(outcome("", sign(kHs256, R"({"azp":"app","iss":"idp","aud":["shop","braid"]})")), "app");
  EXPECT_EQ(outcome("", sign(kHs256, R"({"azp":"app","iss":"idp","aud":"shop"})")),
            "the token is for another audience");
  EXPECT_EQ(outcome("", sign(kHs256, R"({"azp":"app","aud":"braid"})")), "the token is from another issuer");
}

}  // namespace
}  // namespace braid::access::test
