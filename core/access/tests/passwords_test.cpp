#include "access/passwords.h"

#include "access/scram.h"
#include "access/tests/fixture.h"

namespace braid::access::test {
namespace {

constexpr std::string_view kWrong = "wrong user name or password";

TEST(Scram, GivesTheExampleOfRfc7677) {
  const std::string salt = from_base64("W22ZaJ0SNY7soEsUEjb6gQ==").value_or("");
  const Verifier verifier =
      make_verifier({ScramHash::sha256, 4096, salt, pbkdf2(Digest::sha256, "pencil", salt, 4096)});
  const ScramHello hello = *parse_hello("n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
  const std::string challenge = challenge_for(hello, verifier, "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
  EXPECT_EQ(challenge, "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096");

  const std::string start = "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,p=";
  EXPECT_EQ(confirm(*parse_proof(start + "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=", hello, challenge), verifier),
            "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
  EXPECT_FALSE(
      confirm(*parse_proof(start + "eHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=", hello, challenge), verifier));
  EXPECT_FALSE(confirm(*parse_proof(start, hello, challenge), verifier));
  EXPECT_FALSE(parse_proof("c=biws,r=rOprNGfwEbeRWgbNEkqOanother,p=AA==", hello, challenge));
  EXPECT_FALSE(parse_proof("c=eSws" + start.substr(6) + "AA==", hello, challenge));
}

TEST(Scram, UnescapesANameAndRefusesAMalformedHello) {
  EXPECT_EQ(parse_hello("y,a=a=2Cb=3D,n=a=2Cb=3D,r=x")->user, "a,b=");
  for (const char* hello : {"", "n", "n,,", "n,,n=,r=x", "n,,n=a", "n,,n=a=2,r=x", "n,,r=x,n=a", "n,,m=x,n=a,r=x",
                            "p=tls-unique,,n=a,r=x", "n,a=ops,n=a,r=x"}) {
    EXPECT_TRUE(parse_hello(hello).is(Errc::denied)) << hello;
  }
}

class Passwords : public SecuredBroker {
 protected:
  Result<ScramStep> step(ScramExchange& exchange, const std::string& message) {
    return broker.wait<ScramStep>([&](auto done) { exchange.step(message, std::move(done)); });
  }

  std::string challenge(const std::string& user) {
    return step(*core().authenticator().start_scram(ScramHash::sha256, "192.0.2.1"), concat("n,,n=", user, ",r=x"))
        ->reply;
  }

  bool passes_scram(ScramHash hash, const std::string& user, std::string_view password) {
    const Digest kind = digest_of(hash);
    const auto exchange = core().authenticator().start_scram(hash, "192.0.2.1");
    const std::string hello = concat("n=", user, ",r=x");
    const std::string asked = step(*exchange, "n,," + hello)->reply;
    const std::size_t salt_at = asked.find(",s=");
    const std::string salt = from_base64(asked.substr(salt_at + 3, asked.find(",i=") - salt_at - 3)).value_or("");
    const std::string body = "c=biws," + asked.substr(0, salt_at);
    std::string proof = hmac(kind, pbkdf2(kind, password, salt, 4096), "Client Key");
    const std::string mask = hmac(kind, digest(kind, proof), concat(hello, ',', asked, ',', body));
    for (std::size_t at = 0; at < proof.size(); ++at) proof[at] = static_cast<char>(proof[at] ^ mask[at]);
    const Result<ScramStep> last = step(*exchange, concat(body, ",p=", to_base64(proof)));
    return last && last->identity.value_or(Identity()).user == user;
  }
};

TEST_F(Passwords, OneServesPlainAndBothScramsAfterAPowerCut) {
  broker.cut_power();
  EXPECT_EQ(log_in("app", "app password")->space, "acme/prod");
  EXPECT_EQ(log_in("ops", "ops password")->space, "public/default");
  for (const ScramHash hash : kScramHashes) {
    EXPECT_TRUE(passes_scram(hash, "app", "app password"));
    EXPECT_FALSE(passes_scram(hash, "app", "ops password"));
    EXPECT_FALSE(passes_scram(hash, "nobody", ""));
  }
}

TEST_F(Passwords, ARefusalDoesNotTellWhetherTheUserExists) {
  for (const char* user : {"app", "rival", "nobody"}) {
    EXPECT_EQ(outcome(user, "guess"), kWrong);
    EXPECT_EQ(outcome(user, ""), kWrong);
  }
  const auto salt = [this](const std::string& user) { return challenge(user).substr(challenge(user).find(",s=")); };
  EXPECT_EQ(salt("nobody"), salt("nobody"));
  EXPECT_EQ(salt("nobody").size(), salt("app").size());
}

TEST_F(Passwords, TheOldOneEndsAtOnceThoughItWasRemembered) {
  ASSERT_EQ(outcome("app", "app password"), "app");
  ASSERT_EQ(outcome("app", "newer"), kWrong);
  must(change({{.name = "app", .password = "newer"}}, "app"));
  EXPECT_EQ(outcome("app", "app password"), kWrong);
  EXPECT_EQ(outcome("app", "newer"), "app");
  must(remove("app"));
  EXPECT_EQ(outcome("app", "newer"), kWrong);
}

TEST_F(Passwords, GuessingIsSlowedForTheGuesserAlone) {
  for (int guess = 0; guess <= 10; ++guess) ASSERT_EQ(outcome("app", concat("guess ", guess)), kWrong);
  std::vector<std::string> accepted;
  for (const char* host : {"192.0.2.1", "192.0.2.2"}) {
    core().authenticate({.user = "app", .secret = "app password", .host = host},
                        [&accepted](const Result<Identity>& identity) { accepted.push_back(identity->host); });
  }
  broker.run();
  EXPECT_EQ(accepted, std::vector<std::string>{"192.0.2.2"});
  broker.advance(1s);
  EXPECT_EQ(accepted.size(), 2U);
}

TEST_F(Passwords, AnotherBrokersHashWorksAndBecomesScramByItsFirstUse) {
  // The first two are RabbitMQ's published examples, and the two after the third are from mosquitto_passwd 2.0.11.
  const std::vector<std::pair<ForeignHash, std::string>> cases{
      {{ForeignHashKind::rabbitmq_sha256, "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR"}, "test12"},
      {{ForeignHashKind::rabbitmq_md5, "ytUIm8s3AnKsXQjptplKFytfVxI="}, "simon"},
      {{ForeignHashKind::rabbitmq_sha512,
        "AQIDBEasi57qQmKrKS3hT/tToZQTSGe0aIxheFJPzONWfcZLALq7JlkjIrc4zKmzoCl2i5ligSzH2lxUTbywDEUALuc="},
       "test12"},
      {{ForeignHashKind::mosquitto,
        "$6$tdBpTvFstRqs6+/e$"
        "BFAyYKtP8UVnsmN2sX8Reai550A4IS0vT8FEu97ptPLOMHRpHomEzmrs/hA/qPZOshLEI8TPJ3dl0t3o4jWCDQ=="},
       "pässword one"},
      {{ForeignHashKind::mosquitto,
        "$7$101$TBfvt66zxDxpMlWd$"
        "QBDOqsHMn7ziv8RCFYQq+gonLwv/4xh9YVb9sgKwUEPuk5SGetPPd15Bply1sQ04dqWTU1N6Lb3V0/ayD0ywJw=="},
       "pässword one"},
      {{ForeignHashKind::mosquitto,
        "$argon2id$v=19$m=64,t=1,p=1$c2l4dGVlbiBzYWx0IGIuLg$quxo0gfXJNZKYznjht32SAcILNMvMoT5zYKTC7uk9Ms"},
       "pässword one"}};
  for (const auto& [hash, password] : cases) {
    SCOPED_TRACE(hash.text);
    const std::string user = to_hex(digest(Digest::md5, hash.text));
    must(change({{.name = user, .foreign_hash = hash}}));
    EXPECT_EQ(outcome(user, password + "x"), kWrong);
    EXPECT_EQ(outcome(user, hash.text), kWrong);
    EXPECT_FALSE(passes_scram(ScramHash::sha256, user, password));
    EXPECT_EQ(outcome(user, password), user);
    must(change({{.name = user, .foreign_hash = hash}}));
    EXPECT_TRUE(passes_scram(ScramHash::sha256, user, password));
  }
}

TEST(ForeignHashes, ADamagedOrCostlyOneIsRefusedWithoutBeingShown) {
  for (const char* text : {"hunter2hunter2", "$6$hunter2hunter2", "$7$101$hunter2hunter2$AAAA",
                           "$argon2id$v=19$m=9999999,t=1,p=1$hunter2hunter2$AAAAAAAAAAAAAAAAAAAAAAAA"}) {
    for (const ForeignHashKind kind : {ForeignHashKind::mosquitto, ForeignHashKind::rabbitmq_sha256}) {
      const Status valid = validate(UserChange{.name = "a", .foreign_hash = ForeignHash{kind, text}});
      ASSERT_TRUE(valid.is(Errc::invalid_argument)) << text;
      EXPECT_EQ(valid.error().message.find("hunter2"), std::string::npos);
    }
  }
}

TEST_F(Passwords, ACertificateNamesOnlyAUserAndNobodyIsAnonymous) {
  EXPECT_EQ(outcome("", "", "rival"), "rival");
  EXPECT_EQ(outcome("app", "app password", "rival"), "app");
  EXPECT_FALSE(log_in("ops", "", "rival"));
  EXPECT_FALSE(log_in("", "", "nobody"));
  EXPECT_FALSE(log_in("", ""));
  EXPECT_FALSE(log_in("anonymous", ""));
}

class Lenient : public SecuredBroker {
 protected:
  Lenient() : SecuredBroker({{"allow_anonymous", "true"}, {"auth.allow_unlisted", "true"}}) {}
};

TEST_F(Lenient, AWrongPasswordIsNotAnonymousAndNoCertificateIsInternal) {
  EXPECT_EQ(outcome("", ""), "anonymous");
  EXPECT_EQ(outcome("", "", "device-7"), "device-7");
  EXPECT_EQ(outcome("app", "guess"), kWrong);
  EXPECT_EQ(outcome("", "", std::string(kInternalUser)), "anonymous");
  EXPECT_FALSE(as("anonymous")->authorize(Action::describe, {"namespace", "public/default"}));
}

TEST_F(OpenBroker, AcceptsAnyoneButGivesNobodyTheInternalName) {
  EXPECT_EQ(outcome("someone", "anything"), "someone");
  EXPECT_EQ(outcome(std::string(kInternalUser), ""), "");
  EXPECT_TRUE(
      change({{.name = std::string(kInternalUser), .superuser = true, .password = "x"}}).is(Errc::invalid_argument));
}

}  // namespace
}  // namespace braid::access::test
