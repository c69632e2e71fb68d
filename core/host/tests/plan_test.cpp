#include "host/plan.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cctype>
#include <fstream>
#include <set>

#include "braid/text.h"

namespace braid::host {
namespace {

using Texts = std::vector<std::string>;

constexpr std::int64_t kMiB = 1 << 20;

Result<Plan> plan_for(Configuration& configuration, const Resources& resources) {
  return make_plan(configuration, {"kafka", "amqp", "mqtt", "native", "admin"}, resources);
}

TEST(Plan, ShrinksItsCachesAndBuffersToTheMemory) {
  Configuration configuration;
  const Result<Plan> small = plan_for(configuration, {.cores = 2, .memory_bytes = 128 * kMiB});
  ASSERT_TRUE(small) << small.error().message;
  EXPECT_EQ(small->shards, 2);
  EXPECT_EQ(small->broker.cache_bytes, 16 * kMiB);
  EXPECT_EQ(small->shard_limits.max_spare_bytes, 2 * kMiB);
  EXPECT_EQ(small->shard_limits.max_strangers, 128);
  EXPECT_EQ(small->listeners.back().limits.stop_reading_above, 8 * kMiB);
  EXPECT_EQ(small->listeners.back().limits.max_held_input, 64 * kMiB);

  const Result<Plan> large = plan_for(configuration, {.cores = 1000, .memory_bytes = kMiB * kMiB});
  ASSERT_TRUE(large);
  EXPECT_EQ(large->shards, broker::kMaxShards);
  EXPECT_EQ(large->broker.cache_bytes, broker::Options{}.cache_bytes);
  EXPECT_EQ(large->shard_limits.max_spare_bytes, 8 * kMiB);
  EXPECT_EQ(large->listeners.back().limits.max_held_input, 128 * kMiB);
}

TEST(Plan, SettingsBeatWhatTheMachineSuggests) {
  const Resources machine{.cores = 2, .memory_bytes = kMiB * kMiB};
  Configuration configuration;
  ASSERT_TRUE(configuration.set("memory.limit", "256MiB"));
  ASSERT_TRUE(configuration.set("shards", "5"));
  EXPECT_EQ(plan_for(configuration, machine)->shards, 5);
  EXPECT_EQ(plan_for(configuration, machine)->broker.cache_bytes, 32 * kMiB);
  ASSERT_TRUE(configuration.set("storage.cache_size", "200MiB"));
  EXPECT_EQ(plan_for(configuration, machine)->broker.cache_bytes, 200 * kMiB);
  EXPECT_EQ(configuration.changed_keys(), (Texts{"memory.limit", "shards", "storage.cache_size"}));

  ASSERT_TRUE(configuration.set("storage.cache_size", "257MiB"));
  const Result<Plan> refused = plan_for(configuration, machine);
  ASSERT_FALSE(refused);
  EXPECT_NE(refused.error().message.find("above memory.limit"), std::string::npos);
}

// The machine that the sample's comments speak of.
constexpr Resources kSampleMachine{.cores = 4, .memory_bytes = 8192 * kMiB};

TEST(SampleConfiguration, ChangesNothingAsItIs) {
  Configuration configuration;
  ASSERT_TRUE(configuration.load_file(SAMPLE_CONFIGURATION));
  EXPECT_TRUE(plan_for(configuration, kSampleMachine));
  EXPECT_EQ(configuration.changed_keys(), Texts{});
}

TEST(SampleConfiguration, ShowsEverySettingAtItsDefault) {
  std::string uncommented;
  std::string table;
  std::set<std::string> shown{"admin.namespace", "testing.hash_on_shards",
                              "testing.move_interval"};  // Of no use to an operator.
  std::ifstream sample(SAMPLE_CONFIGURATION);
  for (std::string line; std::getline(sample, line); uncommented += line + '\n') {
    if (line.starts_with('[')) table = line.substr(1, line.find(']') - 1) + '.';
    if (line.size() < 2 || line[0] != '#' || std::isalpha(static_cast<unsigned char>(line[1])) == 0) continue;
    line.erase(0, 1);
    shown.insert(table + line.substr(0, line.find(' ')));
  }

  const std::string path = concat(::testing::TempDir(), "braid-sample-", getpid(), ".toml");
  std::ofstream(path) << uncommented;
  Configuration configuration;
  const Status loaded = configuration.load_file(path);
  unlink(path.c_str());
  ASSERT_TRUE(loaded) << loaded.error().message;
  const Result<Plan> plan = plan_for(configuration, kSampleMachine);
  ASSERT_TRUE(plan) << plan.error().message;
  EXPECT_EQ(configuration.changed_keys(), Texts{});
  for (const std::string& key : configuration.known_keys()) {
    EXPECT_TRUE(shown.contains(key)) << "add " << key << " to " << SAMPLE_CONFIGURATION;
  }
}

}  // namespace
}  // namespace braid::host
