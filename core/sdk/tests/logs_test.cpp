#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "braid/audit.h"
#include "braid/logging.h"
#include "braid/text.h"
#include "sdk/log_output.h"
#include "sdk/secrets.h"

namespace braid {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class Logs : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(directory.data()), nullptr); }

  void TearDown() override {
    set_log_format(LogFormat::text);
    set_log_level(LogLevel::info);
    EXPECT_TRUE(open_audit_log({}));
    fs::remove_all(directory);
  }

  static std::string logged_by(const Task& task) {
    ::testing::internal::CaptureStderr();
    task();
    return ::testing::internal::GetCapturedStderr();
  }

  static void audit(std::string name, const Status& outcome = {}) {
    write_audit({"admin", {.user = "ops", .host = "192.0.2.1"}, "topic.delete", "acme/prod", std::move(name)}, outcome);
  }

  std::string path(std::string_view suffix = "") const { return concat(directory, "/audit.log", suffix); }

  std::vector<json> events(std::string_view suffix = "") const {
    std::vector<json> all;
    std::ifstream file(path(suffix));
    for (std::string line; std::getline(file, line);) all.push_back(json::parse(line));
    return all;
  }

  std::string directory = ::testing::TempDir() + "braid-logs-XXXXXX";
};

TEST_F(Logs, AMessageStaysOneLineOfTextOrJson) {
  add_secret("top\"secret");
  const auto write = [] { write_log(LogLevel::warning, "a\n\x1b\xff{} top\"secret"); };
  EXPECT_TRUE(logged_by(write).ends_with("Z warning a\\x0a\\x1b\xff{} <hidden>\n"));
  set_log_format(LogFormat::json);
  const std::string line = logged_by(write);
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  EXPECT_EQ(json::parse(line).at("message"), "a\n\x1b\uFFFD{} <hidden>");
  EXPECT_EQ(json::parse(line).at("level"), "warning");
}

TEST_F(Logs, TheAuditFileIsPrivateAndSaysWhoDidWhat) {
  add_secret("top\"secret");
  ASSERT_TRUE(open_audit_log({path()}));
  audit("a\n\xff");
  audit("top\"secret", Error{Errc::denied, "no"});
  EXPECT_EQ(fs::status(path()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  std::vector<json> all = events();
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].erase("time"), 1);
  EXPECT_EQ(all[0], json::parse(R"({"user": "ops", "host": "192.0.2.1", "handler": "admin", "action": "topic.delete",
      "namespace": "acme/prod", "target": "a\n\uFFFD", "detail": "", "outcome": "done"})"));
  EXPECT_EQ(all[1].at("target"), "<hidden>");
  EXPECT_EQ(all[1].at("outcome"), "denied");
}

TEST_F(Logs, RotationKeepsTheLatestEventsInOrder) {
  ASSERT_TRUE(open_audit_log({path(), 1000, 2}));
  for (int i = 0; i < 100; ++i) audit(std::to_string(i));
  EXPECT_FALSE(fs::exists(path(".3")));
  std::vector<int> kept;
  for (const char* suffix : {".2", ".1", ""}) {
    EXPECT_LE(fs::file_size(path(suffix)), 1000);
    for (const json& event : events(suffix)) kept.push_back(std::stoi(event.at("target").get<std::string>()));
  }
  ASSERT_GT(kept.size(), 10);
  for (std::size_t i = 0; i < kept.size(); ++i) EXPECT_EQ(kept[i], 100 - kept.size() + i);
}

TEST_F(Logs, AnEventThatTheFileCannotTakeGoesToTheLogAtAnyLevel) {
  EXPECT_FALSE(open_audit_log({path("/inside")}));
  ASSERT_TRUE(open_audit_log({path()}));
  set_log_level(LogLevel::error);
  set_log_format(LogFormat::json);
  fs::remove_all(directory);
  const std::int64_t failures = audit_failures();
  EXPECT_NE(logged_by([] { audit("first"); }).find("cannot write the audit log"), std::string::npos);
  EXPECT_EQ(json::parse(logged_by([] { audit("second"); })).at("audit").at("target"), "second");
  EXPECT_EQ(audit_failures(), failures + 2);

  fs::create_directory(directory);
  audit("third");
  EXPECT_EQ(events().size(), 1);
}

}  // namespace
}  // namespace braid
