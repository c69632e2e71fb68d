#include "access/tests/fixture.h"
#include "braid/monitor.h"
#include "broker/tests/line.h"

namespace braid::access::test {
namespace {

using broker_tests::Line;

class Connections : public SecuredBroker {
 protected:
  Connections() : SecuredBroker({{"auth.allow_unlisted", "true"}, {"allow_anonymous", "true"}}) {}

  std::size_t seen_by(const std::string& user) {
    const auto client = as(user);
    const auto list = [&client](auto done) { client->monitor().connections(std::move(done)); };
    return broker.wait<std::vector<ConnectionReport>>(list)->size();
  }

  std::array<Line, 2> lines;
};

TEST_F(Connections, EndWithTheirUserEvenIfTheNameStaysValid) {
  const auto app = core().connect({"app", "acme/prod"}, &lines[0]);
  const auto rival = core().connect({"rival", "acme/prod"}, &lines[1]);
  must(remove("app"));
  broker.advance(1s);
  EXPECT_EQ(lines[0].closed_for, "its user was deleted");
  EXPECT_FALSE(lines[1].closed_for);
}

TEST_F(Connections, AreSeenByTheirUserButAnonymousIsNoOneUser) {
  const auto app = core().connect({"app", "acme/prod"}, &lines[0]);
  const auto stranger = core().connect({"anonymous", "acme/prod"}, &lines[1]);
  EXPECT_EQ(seen_by("app"), 1U);
  EXPECT_EQ(seen_by("anonymous"), 0U);
  EXPECT_EQ(seen_by("rival"), 0U);
  grant({.user = "rival", .space = "acme/prod", .actions = kManage});
  EXPECT_EQ(seen_by("rival"), 2U);
}

}  // namespace
}  // namespace braid::access::test
