#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "braid/bytes.h"
#include "braid/hash.h"
#include "braid/offset_set.h"
#include "braid/subject.h"
#include "braid/text.h"
#include "braid/topic.h"

namespace braid {
namespace {

using namespace std::string_view_literals;

TEST(Bytes, FieldsAreBigEndianAndVarintsLowestFirst) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.write<std::int8_t>(-1);
  writer.write<std::uint16_t>(0);
  writer.write<std::int32_t>(-2);
  writer.write<std::uint64_t>(0x0102030405060708);
  writer.varint(300);
  writer.zigzag(-65);
  writer.sized("hi");
  writer.patch<std::uint16_t>(1, 0xabcd);
  EXPECT_EQ(to_hex(bytes), "ffabcdfffffffe0102030405060708ac028101026869");

  ByteReader reader(bytes);
  EXPECT_EQ(reader.read<std::int8_t>(), -1);
  EXPECT_EQ(reader.read<std::uint16_t>(), 0xabcd);
  EXPECT_EQ(reader.read<std::int32_t>(), -2);
  EXPECT_EQ(reader.read<std::uint64_t>(), 0x0102030405060708U);
  EXPECT_EQ(reader.varint(), 300U);
  EXPECT_EQ(reader.zigzag(), -65);
  EXPECT_EQ(reader.sized(), "hi");
  EXPECT_TRUE(reader.ok() && reader.empty());
}

TEST(Bytes, ZigzagKeepsTheExtremes) {
  using Limits = std::numeric_limits<std::int64_t>;
  for (const std::int64_t value : {Limits::min(), Limits::min() + 1, std::int64_t{0}, Limits::max()}) {
    std::string bytes;
    ByteWriter(bytes).zigzag(value);
    ByteReader reader(bytes);
    EXPECT_EQ(reader.zigzag(), value);
    EXPECT_TRUE(reader.ok() && reader.empty());
  }
}

TEST(Bytes, AReadPastTheEndFailsForGood) {
  ByteReader reader("abc");
  EXPECT_EQ(reader.read<std::uint32_t>(), 0U);
  EXPECT_EQ(reader.read<std::uint8_t>(), 0);
  EXPECT_EQ(reader.bytes(0), "");
  EXPECT_FALSE(reader.ok());
  EXPECT_TRUE(reader.empty());

  for (const std::string& bytes : {std::string("\x81"), std::string(10, '\x80') + '\0', std::string("\x03hi"),
                                   std::string(9, '\xff') + "\x01hi"}) {
    ByteReader sized(bytes);
    EXPECT_EQ(sized.sized(), "");
    EXPECT_FALSE(sized.ok()) << to_hex(bytes);
  }
}

TEST(Bytes, ASliceKeepsItsMemoryAlive) {
  auto memory = std::make_shared<std::string>("whole");
  const std::weak_ptr<std::string> watched = memory;
  SharedBytes slice = SharedBytes(memory, *memory).slice(std::string_view(*memory).substr(1));
  memory.reset();
  ASSERT_FALSE(watched.expired());
  EXPECT_EQ(slice.view(), "hole");
  slice = {};
  EXPECT_TRUE(watched.expired());
}

using Model = std::array<bool, 48>;

std::vector<OffsetRange> runs_in(const Model& model, OffsetRange window) {
  std::vector<OffsetRange> runs;
  for (Offset offset = window.begin; offset < window.end; ++offset) {
    if (!model[offset]) continue;
    if (runs.empty() || runs.back().end != offset) runs.push_back({offset, offset});
    ++runs.back().end;
  }
  return runs;
}

TEST(OffsetSet, AgreesWithAnArrayOfFlags) {
  std::mt19937_64 random(1);
  const auto any_range = [&random] {
    const auto begin = static_cast<Offset>(random() % 32);
    return OffsetRange{begin, begin + static_cast<Offset>(random() % (random() % 4 == 0 ? 17 : 4)) - 1};
  };
  OffsetSet set;
  Model model{};
  for (int step = 0; step < 10'000; ++step) {
    SCOPED_TRACE(step);
    const OffsetRange range = any_range();
    const bool adding = random() % 2 == 0;
    adding ? set.add(range) : set.remove(range);
    for (Offset offset = range.begin; offset < range.end; ++offset) model[offset] = adding;

    const std::vector<OffsetRange> runs = runs_in(model, {0, std::ssize(model)});
    ASSERT_EQ(set.within(), runs);
    ASSERT_EQ(set.ranges().size(), runs.size());
    ASSERT_EQ(set.empty(), runs.empty());
    ASSERT_TRUE(runs.empty() || set.front() == runs.front());

    const OffsetRange window = any_range();
    std::int64_t count = 0;
    for (const OffsetRange& run : runs_in(model, window)) count += run.size();
    ASSERT_EQ(set.within(window), runs_in(model, window));
    ASSERT_EQ(set.count_within(window), count);
    ASSERT_EQ(set.contains(window.begin), model[window.begin]);
  }
}

TEST(Crc32c, GivesTheStandardCheckValuesInAnyNumberOfParts) {
  EXPECT_EQ(crc32c(""), 0U);
  EXPECT_EQ(crc32c(std::string(32, '\0')), 0x8a9136aaU);
  EXPECT_EQ(crc32c(std::string(32, '\xff')), 0x62a8ab43U);
  const std::string_view digits = "123456789";
  for (std::size_t cut = 0; cut <= digits.size(); ++cut) {
    EXPECT_EQ(crc32c(digits.substr(cut), crc32c(digits.substr(0, cut))), 0xe3069283U);
  }
}

TEST(Murmur3, AgreesWithPythonsMmh3) {
  const std::vector<std::pair<std::string_view, std::uint32_t>> hashes = {{"", 0},
                                                                          {"a", 0x3c2569b2},
                                                                          {"ab", 0x9bbfd75f},
                                                                          {"abc", 0xb3dd93fa},
                                                                          {"abcd", 0x43ed676a},
                                                                          {"hello", 0x248bfa47},
                                                                          {"é€", 0x1d23cd9f}};
  for (const auto& [key, hash] : hashes) EXPECT_EQ(murmur3(key), hash) << key;
}

TEST(PartitionForKey, AgreesWithKafkaPython) {
  const std::vector<std::pair<std::string_view, std::uint32_t>> hashes = {
      {"", 275646681},
      {"a", 584102524},
      {"ab", 316155434},
      {"abc", 479470107},
      {"abcd", 823834100},
      {"orders/eu/1", 1973227138},
      {"\xff\xfe\x80", 1986757251},
      {"\x80\x81\x82\x83\xff", 59675667},
  };
  for (const auto& [key, hash] : hashes) {
    for (const std::uint32_t partitions : {1U, 12U, 0x80000000U}) {
      EXPECT_EQ(partition_for_key(key, partitions), hash % partitions) << quote(key);
    }
  }
}

TEST(Subjects, WildcardsTakeWholeLevelsAndOnlyInFilters) {
  for (const std::string_view name : {"a", "/", "a//b", "a b/", "$SYS/x"}) {
    EXPECT_TRUE(is_subject(name) && is_filter(name)) << name;
  }
  for (const std::string_view filter : {"+", "#", "a/+/b", "+/+", "/#", "+/#"}) {
    EXPECT_TRUE(!is_subject(filter) && is_filter(filter)) << filter;
  }
  for (const std::string_view bad : {""sv, "a+"sv, "+a"sv, "a#"sv, "#/a"sv, "#/"sv, "##"sv, "a\0b"sv}) {
    EXPECT_FALSE(is_subject(bad) || is_filter(bad)) << quote(bad);
  }
}

TEST(Subjects, HaveLimitsOfSizeAndDepth) {
  EXPECT_TRUE(is_subject(std::string(kMaxSubjectBytes, 'a')));
  EXPECT_FALSE(is_subject(std::string(kMaxSubjectBytes + 1, 'a')));
  EXPECT_TRUE(is_subject(std::string(kMaxSubjectLevels - 1, '/')));
  EXPECT_FALSE(is_subject(std::string(kMaxSubjectLevels, '/')));
}

TEST(Subjects, MatchAsInMqtt) {
  using Cases = std::vector<std::pair<std::string_view, std::string_view>>;
  const Cases matching = {{"a/b", "a/b"}, {"#", "/"},   {"a/#", "a"}, {"a/#", "a/b/c"},   {"a/+", "a/"},
                          {"+/+", "/a"},  {"+/#", "a"}, {"+", "a"},   {"$SYS/#", "$SYS"}, {"a/+", "a/$b"}};
  const Cases differing = {{"a", "A"},    {"a", "a/"},    {"a/", "a"},   {"a/+", "a"},      {"+", "/a"},
                           {"a/#", "ab"}, {"a/+/#", "a"}, {"#", "$SYS"}, {"+/x", "$SYS/x"}, {"a/+", "a/b/c"}};
  for (const auto& [filter, subject] : matching) EXPECT_TRUE(filter_matches(filter, subject)) << filter << subject;
  for (const auto& [filter, subject] : differing) EXPECT_FALSE(filter_matches(filter, subject)) << filter << subject;
}

TEST(TopicNames, AreFullOrLocal) {
  EXPECT_EQ(parse_topic_name("orders", kDefaultNamespace)->full(), "persistent://public/default/orders");
  EXPECT_EQ(*parse_topic_name("a/b/c", "t/n"), (TopicName{"t/n", "a/b/c"}));
  EXPECT_EQ(*parse_topic_name("persistent://a/b/c/d", "t/n"), (TopicName{"a/b", "c/d"}));
  EXPECT_TRUE(parse_topic_name(std::string(kMaxTopicNameBytes, 'a'), "t/n"));
  EXPECT_TRUE(parse_topic_name(std::string(kMaxTopicNameBytes + 1, 'a'), "t/n").is(Errc::invalid_argument));
  for (const std::string_view bad : {"", "persistent://", "persistent://a", "persistent://a/b", "persistent://a/b/",
                                     "persistent:///b/c", "persistent://a/../c", "persistent://a b/c/d"}) {
    EXPECT_TRUE(parse_topic_name(bad, "t/n").is(Errc::invalid_argument)) << bad;
  }
}

TEST(TopicNames, NamespacesAndPortableNamesUseFewCharacters) {
  EXPECT_TRUE(is_namespace_name("A-1_=:./z"));
  for (const std::string_view bad : {"", "a", "a/", "/a", "a/b/c", "./a", "a/b c"}) {
    EXPECT_FALSE(is_namespace_name(bad)) << bad;
  }
  EXPECT_TRUE(is_portable_name("Az09._-"));
  EXPECT_TRUE(is_portable_name(std::string(249, 'a')));
  EXPECT_FALSE(is_portable_name(std::string(250, 'a')));
  for (const std::string_view bad : {""sv, "."sv, ".."sv, "a/b"sv, "a:b"sv, "é"sv, "a\0"sv}) {
    EXPECT_FALSE(is_portable_name(bad)) << quote(bad);
  }
}

TEST(Text, ConcatWritesCharactersAsTextAndBytesAsNumbers) {
  EXPECT_EQ(concat("a", ' ', -1, std::uint8_t{65}, "b"sv, std::string("c")), "a -165bc");
}

TEST(Quote, EscapesWhatCouldForgeALogLine) {
  EXPECT_EQ(quote(""), R"("")");
  EXPECT_EQ(quote("café"), R"("café")");
  EXPECT_EQ(quote("a\"b\\"), R"("a\"b\\")");
  EXPECT_EQ(quote("\n\r\t\0\x1b\x7f"sv), R"("\n\r\t\x00\x1b\x7f")");
  EXPECT_EQ(quote(std::string(1000, 'a')), concat('"', std::string(300, 'a'), "\"..."));
}

TEST(Quote, TurnsAnyBytesIntoPrintableUtf8) {
  EXPECT_EQ(quote("a\xff"), R"("a\xff")");
  EXPECT_EQ(quote("\xe2\x82\n\xc3\xa9\x80"), R"("\xe2\x82\né\x80")");
  std::mt19937_64 random(2);
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes(round % 100 == 0 ? 310 : random() % 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string quoted = quote(bytes);
    ASSERT_TRUE(is_utf8(quoted)) << to_hex(bytes);
    for (const char c : quoted) ASSERT_GE(static_cast<std::uint8_t>(c), ' ') << to_hex(bytes);
  }
}

TEST(IsUtf8, RefusesOverlongFormsSurrogatesAndFragments) {
  for (const std::string_view good : {""sv, "a\0\x7f"sv, "\xc2\x80"sv, "\xed\x9f\xbf"sv, "\xef\xbf\xbf"sv,
                                      "\xf0\x90\x80\x80"sv, "\xf4\x8f\xbf\xbf"sv}) {
    EXPECT_TRUE(is_utf8(good)) << to_hex(good);
  }
  for (const std::string_view bad : {"\x80", "\xc0\x80", "\xc2", "\xc2 ", "\xe0\x9f\xbf", "\xe2\x82", "\xed\xa0\x80",
                                     "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\xf8\x88\x80\x80\x80", "a\xff"}) {
    EXPECT_FALSE(is_utf8(bad)) << to_hex(bad);
  }
}

}  // namespace
}  // namespace braid
