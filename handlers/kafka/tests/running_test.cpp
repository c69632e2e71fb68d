#include "secured_fixture.h"
#include "share_member.h"

namespace braid::kafka::test {
namespace {

using Stopping = Secured;

TEST_F(Stopping, AnswersAFetchThatWaitsWithWhatItHas) {
  const auto peer = as("acme-app");
  write(*peer, "t");
  const std::string for_more = i32(-1) + i32(60'000) + i32(1 << 20) + i32(1 << 20) + hex("00") +
                               one_partition("t", i32(0) + i64(0) + i32(1 << 20));
  peer->send(request(kFetch, 4, for_more));
  EXPECT_EQ(peer->take_received(), "");
  Tap::latest->on_stopping();
  EXPECT_TRUE(take_response(*peer).ends_with(batch({"a"})));
}

TEST_F(Stopping, AnswersAShareFetchThatWaits) {
  const TopicId id = topic()->id;
  share::Member member(as("acme-app"), "s", "m", std::string(id.begin(), id.end()));
  member.heartbeat(0, {"t"});
  member.start_fetch({.max_wait_ms = 60'000});
  EXPECT_EQ(member.peer().take_received(), "");
  Tap::latest->on_stopping();
  EXPECT_EQ(member.fetched().error, 0);
}

class Audit : public Secured {
 protected:
  // What `action` has logged.
  static std::string lines_of(const std::function<void()>& action) {
    ::testing::internal::CaptureStderr();
    action();
    return ::testing::internal::GetCapturedStderr();
  }

  static void expect_line(const std::string& lines, const std::vector<std::string>& parts) {
    EXPECT_EQ(std::ranges::count(lines, '\n'), 1) << lines;
    for (const std::string& part : parts) EXPECT_NE(lines.find(part), std::string::npos) << part << " in " << lines;
  }

  std::unique_ptr<Peer> app_ = as("acme-app");
};

TEST_F(Audit, TellsOfResetsButNotOfProgress) {
  EXPECT_EQ(lines_of([&] { EXPECT_EQ(commit(*app_, "g", "t", 3) + commit(*app_, "g", "t", 5), 0); }), "");
  expect_line(lines_of([&] { commit(*app_, "g", "t", 1); }),
              {"offsets.reset", "acme-app", "acme/eu", R"("g")", "t partition 0 to 1"});
}

TEST_F(Audit, TellsOfDeletionsAndOfThoseThatWereDenied) {
  commit(*app_, "g", "t", 3);
  const auto delete_group = [&] { ask(*app_, kDeleteGroups, 0, array({str("g")})); };
  expect_line(lines_of(delete_group), {"group.delete", "acme-app", "denied"});

  grant({.user = "acme-app", .space = "acme/eu", .actions = actions_of({Action::admin})});
  const std::string done = lines_of(delete_group);
  expect_line(done, {"group.delete", "acme-app", R"("g")"});
  EXPECT_EQ(done.find("denied"), std::string::npos);
  EXPECT_EQ(lines_of(delete_group), "");

  commit(*app_, "g", "t", 3);
  expect_line(lines_of([&] { ask(*app_, 47, 0, str("g") + one_partition("t", i32(0))); }),
              {"offsets.delete", "t partition 0"});
}

}  // namespace
}  // namespace braid::kafka::test
