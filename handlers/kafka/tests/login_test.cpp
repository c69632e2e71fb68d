#include "braid/monitor.h"
#include "secured_fixture.h"

namespace braid::kafka::test {
namespace {

constexpr std::int16_t kDescribeScram = 50;
constexpr std::int16_t kAlterScram = 51;

struct Answer {
  int error = 0;
  std::string message;
  std::string token;
  std::int64_t lifetime_ms = 0;
};

Answer read_answer(std::string_view response) {
  ByteReader in(response);
  return {in.read<std::int16_t>(), read_str(in), read_blob(in), in.read<std::int64_t>()};
}

std::string bearer(std::string_view token, std::string_view header = "n,,") {
  return concat(header, "\1auth=Bearer ", token, "\1trace=7\1\1");
}

class SecuredLogin : public Secured {
 protected:
  std::string token_of(const std::string& user, Duration life = 1h) {
    return run<IssuedToken>([&](auto done) { ops_->users().issue_token(user, life, std::move(done)); }).token;
  }

  std::vector<ConnectionReport> connections() {
    return run<std::vector<ConnectionReport>>([&](auto done) { ops_->monitor().connections(std::move(done)); });
  }
};

TEST_F(SecuredLogin, ComesBeforeAnythingButApiVersions) {
  const auto log_in = [](std::string_view password) {
    return request(kSaslHandshake, 1, str("PLAIN")) + request(kSaslAuthenticate, 0, blob(plain("ops", password)));
  };
  const std::vector<std::tuple<std::string, std::size_t, std::string>> cases = {
      {"", 1, "Metadata request came with no SASL login"},
      {request(kSaslAuthenticate, 0, blob("")), 2, "must follow SaslHandshake"},
      {i32(600'000) + i16(kApiVersions), 1, "until a login succeeds"},
      {i32(600'000) + i16(kProduce) + i16(3) + i32(7) + str("test"), 1, "Produce request came with no SASL login"},
      {log_in("a guess"), 3, "authentication failed"},
      {log_in("the password"), 4, ""},
  };
  for (const auto& [bytes, responses, reason] : cases) {
    SCOPED_TRACE(reason);
    const auto peer = broker_.connect("kafka");
    peer->send(request(kApiVersions, 0, "") + bytes + request(kMetadata, 1, i32(-1)));
    EXPECT_EQ(take_frames(*peer).size(), responses);
    EXPECT_EQ(peer->closed(), !reason.empty());
    EXPECT_NE(peer->close_reason().find(reason), std::string::npos) << peer->close_reason();
    EXPECT_EQ(peer->close_reason().find("a guess"), std::string::npos);
  }
}

TEST_F(SecuredLogin, ListsTheConnectionUnderItsClientIdAndNotBefore) {
  const auto peer = broker_.connect("kafka");
  ask(*peer, kApiVersions, 0, "");
  EXPECT_TRUE(connections().empty());
  log_in(*peer, "PLAIN", plain("acme-app"));
  const ConnectionReport listed = connections().at(0);
  EXPECT_EQ(concat(listed.name, ' ', listed.identity.user, ' ', listed.identity.space), "test acme-app acme/eu");
  run([&](auto done) { ops_->monitor().disconnect(listed.id, std::move(done)); });
  EXPECT_TRUE(peer->closed());
}

TEST_F(SecuredLogin, PastTheLimitOnConnectionsClosesWithoutBlamingThePassword) {
  set_policy([](NamespacePolicy& policy) { policy.max_connections = 1; });
  const auto first = as("acme-app");
  EXPECT_TRUE(as("acme-app")->closed());
  EXPECT_FALSE(as("rival-app")->closed());
  log_in(*first, "PLAIN", plain("acme-app"));
  EXPECT_EQ(write(*first, "t"), 0);
}

TEST_F(SecuredLogin, ByTokenLastsUntilItExpiresUnlessItIsRepeated) {
  const auto idle = broker_.connect("kafka");
  const auto renewing = broker_.connect("kafka");
  for (Peer* peer : {idle.get(), renewing.get()}) {
    const Answer answer = read_answer(log_in(*peer, "OAUTHBEARER", bearer(token_of("acme-app", 60s))));
    EXPECT_EQ(answer.error, 0);
    EXPECT_NEAR(answer.lifetime_ms, 60'000, 1000);
  }
  broker_.advance(50s);
  const std::string again = bearer(token_of("acme-app", 60s), "n,a=acme-app,");
  EXPECT_NEAR(read_answer(log_in(*renewing, "OAUTHBEARER", again)).lifetime_ms, 60'000, 1000);
  broker_.advance(30s);
  EXPECT_TRUE(idle->closed());
  EXPECT_EQ(write(*renewing, "t"), 0);
}

TEST_F(SecuredLogin, CannotChangeTheUser) {
  const auto peer = as("acme-app");
  EXPECT_EQ(read_answer(log_in(*peer, "PLAIN", plain("ops"))).error, 58);
  EXPECT_TRUE(peer->closed());
}

TEST_F(SecuredLogin, ABadTokenGetsItsErrorBeforeTheFailure) {
  const std::string token = token_of("acme-app");
  for (const std::string& message : {bearer(token + "A"), bearer(token, "n,a=ops,")}) {
    const auto peer = broker_.connect("kafka");
    const Answer answer = read_answer(log_in(*peer, "OAUTHBEARER", message));
    EXPECT_EQ(concat(answer.error, answer.token), R"(0{"status":"invalid_token"})");
    // Not even a good token helps now.
    EXPECT_EQ(read_answer(ask(*peer, kSaslAuthenticate, 1, blob(bearer(token)))).error, 58);
    EXPECT_TRUE(peer->closed());
    EXPECT_EQ(peer->close_reason().find(token), std::string::npos);
  }
}

TEST_F(SecuredLogin, AMalformedBearerMessageFailsAtOnce) {
  const std::string token = token_of("acme-app");
  for (const std::string& message : {std::string(), bearer(""), bearer(token, "y,,"), bearer(token, "n,a=a=b,"),
                                     bearer(token, "n,a="), "n,,\1auth=Basic " + token + "\1\1", token}) {
    EXPECT_EQ(read_answer(log_in(*broker_.connect("kafka"), "OAUTHBEARER", message)).error, 58) << message;
  }
}

class ScramUsers : public Secured {
 protected:
  static std::string upsertion(std::string_view user, char mechanism, int iterations = 4096) {
    return concat(compact(user), mechanism, i32(iterations), compact("pepper"),
                  compact(std::string(mechanism == 2 ? 64 : 32, 'k')), '\0');
  }
  static std::string deletion(std::string_view user, char mechanism) { return concat(compact(user), mechanism, '\0'); }

  // These two give the code for the first user.
  int alter(const std::vector<std::string>& deletions, const std::vector<std::string>& upsertions,
            std::string_view user = "ops") {
    return first_code(call(user, kAlterScram, 0, '\0' + compact_array(deletions) + compact_array(upsertions) + '\0'),
                      6);
  }
  int describe(std::string_view name, std::string_view user = "ops") {
    return first_code(call(user, kDescribeScram, 0, '\0' + compact_array({compact(name) + '\0'}) + '\0'), 9);
  }

  static int first_code(const std::string& response, std::size_t name_at) {
    return code_at(response, name_at + static_cast<std::size_t>(response.at(name_at)));
  }
};

TEST_F(ScramUsers, AreMadeDescribedUsedAndRemoved) {
  EXPECT_EQ(alter({}, {upsertion("new", 1), upsertion("new", 2, 8192)}), 0);
  EXPECT_BYTES(call("ops", kDescribeScram, 0, '\0' + compact_array({compact("new") + '\0'}) + '\0'),
               hex("00 00000000 0000 00 02") + compact("new") + hex("0000 00 03 01 00001000 00 02 00002000 00 00 00"));

  const auto peer = broker_.connect("kafka");
  const std::string challenge = read_answer(log_in(*peer, "SCRAM-SHA-512", "n,,n=new,r=abc")).token;
  EXPECT_TRUE(challenge.starts_with("r=abc") && challenge.ends_with(",s=cGVwcGVy,i=8192")) << challenge;
  const std::string guess =
      concat("c=biws,", challenge.substr(0, challenge.find(',')), ",p=", to_base64(std::string(64, 'x')));
  EXPECT_EQ(read_answer(ask(*peer, kSaslAuthenticate, 1, blob(guess))).error, 58);
  EXPECT_TRUE(peer->closed());

  EXPECT_EQ(alter({deletion("new", 1), deletion("new", 2)}, {}), 0);
  EXPECT_EQ(describe("new"), 91);
  EXPECT_EQ(alter({deletion("new", 1)}, {}), 91);
}

TEST_F(ScramUsers, BadChangesAndStrangersAreRefused) {
  EXPECT_EQ(alter({}, {upsertion("new", 1, 4095)}), 93);
  EXPECT_EQ(alter({}, {upsertion("new", 1, 16'385)}), 93);
  EXPECT_EQ(alter({}, {upsertion("", 1)}), 93);
  EXPECT_EQ(alter({}, {upsertion("new", 3)}), 33);
  EXPECT_EQ(alter({}, {upsertion("new", 1), upsertion("new", 1)}), 92);
  EXPECT_EQ(alter({deletion("new", 1)}, {}), 91);
  for (const char* name : {"new", "rival-app"}) {
    EXPECT_EQ(alter({}, {upsertion(name, 1)}, "acme-app"), 31);
    EXPECT_EQ(alter({deletion(name, 1)}, {}, "acme-app"), 31);
    EXPECT_EQ(describe(name, "acme-app"), 31);
  }
  EXPECT_EQ(describe("new"), 91);
}

}  // namespace
}  // namespace braid::kafka::test
