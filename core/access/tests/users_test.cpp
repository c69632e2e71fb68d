#include <filesystem>
#include <fstream>
#include <sstream>

#include "access/stored_form.h"
#include "access/tests/fixture.h"
#include "sdk/log_output.h"

namespace braid::access::test {
namespace {

TEST_F(OpenBroker, TheFirstUsersMustIncludeASuperuserWithAPassword) {
  EXPECT_TRUE(change({{.name = "app", .password = "x"}}).is(Errc::invalid_argument));
  EXPECT_TRUE(change({{.name = "ops", .superuser = true}}).is(Errc::invalid_argument));
  EXPECT_FALSE(core().authenticator().secured());
  must(change({{.name = "ops", .superuser = true, .password = "x"}}));
  EXPECT_TRUE(core().authenticator().secured());
}

TEST_F(OpenBroker, OfTwoWhoSecureItAtOnceOnlyOneDoes) {
  const auto first = as("someone");
  const auto second = core().connect({"another"}, nullptr);
  int made = 0;
  const auto count = [&made](const Status& status) { made += status ? 1 : 0; };
  first->users().change_users({{.name = "a", .superuser = true, .password = "x"}}, count);
  second->users().change_users({{.name = "b", .superuser = true, .password = "x"}}, count);
  broker.run();
  EXPECT_EQ(made, 1);
  EXPECT_EQ(broker.client()->users().list_users().size(), 1U);
}

TEST_F(SecuredBroker, TheLastSuperuserStays) {
  EXPECT_TRUE(remove("ops").is(Errc::invalid_argument));
  EXPECT_TRUE(change({{.name = "ops", .superuser = false}}).is(Errc::invalid_argument));
  EXPECT_TRUE(change({{.name = "ops", .password = ""}}).is(Errc::invalid_argument));

  must(change({{.name = "app", .superuser = true}}));
  const auto ops = as("ops");
  const auto app = core().connect({"app"}, nullptr);
  int removed = 0;
  const auto count = [&removed](const Status& status) { removed += status ? 1 : 0; };
  ops->users().delete_user("app", count);
  app->users().delete_user("ops", count);
  broker.run();
  EXPECT_EQ(removed, 1);
}

TEST_F(SecuredBroker, AUserSeesAndChangesOnlyTheirOwn) {
  EXPECT_EQ(as("app")->users().list_users().size(), 1U);
  EXPECT_TRUE(as("app")->users().find_user("nobody").is(Errc::denied));
  for (const UserChange& wanted :
       {UserChange{.name = "app", .superuser = true}, UserChange{.name = "app", .space = "globex/prod"},
        UserChange{.name = "ops", .password = "mine"}, UserChange{.name = "friend"}}) {
    EXPECT_TRUE(change({wanted}, "app").is(Errc::denied));
  }
  EXPECT_TRUE(change({{.name = "rival", .password = "first"}}, "rival").is(Errc::denied));
  EXPECT_TRUE(remove("rival", "app").is(Errc::denied));
}

TEST_F(SecuredBroker, AChangeIsAllOrNone) {
  EXPECT_TRUE(change({{.name = "new"}, {.name = "app", .expect = UserExpectation::absent}}).is(Errc::already_exists));
  EXPECT_FALSE(
      try_change({.add = {{.user = "app", .space = "*", .actions = kRead}, {.user = "app", .space = "acme"}}}));
  EXPECT_TRUE(as("ops")->users().find_user("new").is(Errc::not_found));
  EXPECT_TRUE(as("ops")->users().list_grants().empty());
}

class UserFromSettings : public OpenBroker {
 protected:
  UserFromSettings() : OpenBroker({{"auth.superuser", "ops"}, {"auth.superuser_password", "ops password"}}) {}
};

TEST_F(UserFromSettings, SecuresTheBrokerAndCannotBeChanged) {
  EXPECT_EQ(outcome("ops", "ops password"), "ops");
  EXPECT_FALSE(log_in("someone", "anything"));
  EXPECT_TRUE(remove("ops").is(Errc::invalid_argument));
  EXPECT_TRUE(change({{.name = "ops", .password = "x"}}).is(Errc::invalid_argument));
  auto ops = as("ops");
  const auto issue = [&ops](auto done) { ops->users().issue_token("ops", 1h, std::move(done)); };
  const std::string token = broker.wait<IssuedToken>(issue)->token;
  ops.reset();
  broker.restart();
  EXPECT_EQ(outcome("", token), "ops");
}

TEST_F(SecuredBroker, TheAuditLogHasChangesAndRefusalsButNoPassword) {
  const std::string path = concat(::testing::TempDir(), "braid-audit-", to_hex(random_bytes(8)));
  must(open_audit_log({.path = path}));
  must(change({{.name = "app", .password = "hunter2hunter2"}}));
  grant({"app", "acme/prod", "topic", Match::glob, "a*", kRead | kWrite});
  EXPECT_FALSE(remove("ops", "app"));
  must(change({{.name = "unseen"}}, std::string(kInternalUser)));
  must(open_audit_log({}));
  std::stringstream written;
  written << std::ifstream(path).rdbuf();
  std::filesystem::remove(path);

  for (const char* part :
       {R"("user.update","namespace":"","target":"app","detail":"new password","outcome":"done")",
        R"("permission.grant","namespace":"acme/prod","target":"app")", "allow produce,consume on topic glob a*",
        R"("user.delete","namespace":"","target":"ops","detail":"","outcome":"denied")"}) {
    EXPECT_NE(written.str().find(part), std::string::npos) << part << written.str();
  }
  for (const char* part : {"hunter2", "unseen"}) EXPECT_EQ(written.str().find(part), std::string::npos);
}

TEST(StoredForm, IsAsDocumentedAndADamagedRowIsRefused) {
  const std::string key = testing::from_hex("67 0161 03742f6e 05746f706963 01 0178 06 00 00");
  EXPECT_EQ(read_grant(key), (Grant{"a", "t/n", "topic", Match::prefix, "x", kRead | kWrite}));
  EXPECT_EQ(grant_key(read_grant(key)), key);

  const std::string value = testing::from_hex("01 01 03742f6e 0173 01 0174 01 01 8020 0161 0162 0163 00 00 00");
  const Account account = read_account(value);
  EXPECT_TRUE(account.superuser);
  EXPECT_EQ(account.verifier(ScramHash::sha512)->iterations, 4096);
  EXPECT_EQ(user_value(account), value);
  for (std::size_t size = 0; size < value.size(); ++size)
    EXPECT_THROW(read_account(value.substr(0, size)), std::runtime_error);
  EXPECT_THROW(read_account('\2' + value.substr(1)), std::runtime_error);
}

}  // namespace
}  // namespace braid::access::test
