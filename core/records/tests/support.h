#pragma once
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "braid/hash.h"
#include "braid/kafka_format.h"
#include "braid/pulsar_format.h"
#include "braid/text.h"

namespace braid::test {

using Lines = std::vector<std::string>;

inline constexpr Timestamp kTime = 1'700'000'000'000;
inline constexpr Offset kFirstOffset = 100;

inline std::string unhex(std::string_view hex) {
  std::string digits(hex);
  std::erase(digits, ' ');
  return boost::algorithm::unhex(digits);
}

inline std::string repeat(std::string_view part, std::size_t times) {
  std::string text(part);
  while (text.size() < part.size() * times) text += text;
  text.resize(part.size() * times);
  return text;
}

inline EntryPtr entry_of(Batch batch) {
  auto entry = std::make_shared<Entry>();
  entry->batch = std::move(batch);
  entry->first_offset = kFirstOffset;
  entry->epoch = 3;
  entry->append_time = kTime + 1;
  entry->origin = "mqtt";
  return entry;
}

inline Batch batch_of(const std::vector<Record>& records) {
  BatchBuilder builder;
  for (const Record& record : records) builder.add(record);
  return builder.finish();
}

// Has one of everything that Kafka and Pulsar cannot carry as it is.
inline EntryPtr foreign_entry() {
  const std::vector<Header> headers = {{"r", HeaderType::text, "1"},
                                       {"r", HeaderType::text, "2"},
                                       {"b", HeaderType::bytes, {"\xff\0", 2}},
                                       {"n", HeaderType::null, ""},
                                       {"i", HeaderType::int16, "\xff\xfe"}};
  return entry_of(batch_of({{.timestamp = kTime,
                             .key = "\xff",
                             .value = "v",
                             .headers = headers,
                             .content_type = "a/b",
                             .correlation_id = "c",
                             .reply_to = "q",
                             .subject = "s",
                             .origin_data = "o",
                             .priority = 4},
                            {.timestamp = kTime - 1}}));
}

// Every field but the offset, so that records compare as text.
inline std::string describe(const Record& record) {
  const auto show = [](std::optional<std::string_view> field) { return field ? "'" + to_hex(*field) + "'" : "none"; };
  std::string text =
      concat("time=", record.timestamp, " key=", show(record.key), " value=", show(record.value),
             " type=", show(record.content_type), " correlation=", show(record.correlation_id),
             " reply=", show(record.reply_to), " subject=", show(record.subject), " origin=", show(record.origin_data),
             " deliver=", record.deliver_at, " expires=", record.expires_at, " priority=", record.priority,
             " assurance=", static_cast<int>(record.assurance), " retain=", record.retain);
  for (const Header& header : record.headers) {
    text += concat(' ', show(header.name), ':', static_cast<int>(header.type), '=', show(header.value));
  }
  return text;
}

inline Lines describe(std::span<const Record> records) {
  Lines lines;
  for (const Record& record : records) lines.push_back(describe(record));
  return lines;
}

inline Lines expected(const std::vector<Record>& records) { return describe(records); }

inline Lines decoded(const Batch& batch) {
  const Result<RecordsPtr> records = decode(entry_of(batch));
  return records ? describe((*records)->all()) : Lines{records.error().message};
}

template <typename T>
testing::AssertionResult fails(const Result<T>& result, Errc code, std::string_view cause) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  if (result.is(code) && result.error().message.find(cause) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << static_cast<int>(result.error().code) << ": " << result.error().message;
}

// Changes, inserts or removes a few bytes at or after `from`.
inline std::string mutate(std::string bytes, std::size_t from, std::mt19937_64& random) {
  constexpr std::array<char, 5> kEdges = {'\0', '\x01', '\x7f', '\x80', '\xff'};
  for (auto left = 1 + random() % 3; left > 0 && bytes.size() > from; --left) {
    const std::size_t at = from + random() % (bytes.size() - from);
    const char byte = random() % 2 == 0 ? kEdges[random() % kEdges.size()] : static_cast<char>(random());
    switch (random() % 8) {
      case 0:
        bytes.insert(at, 1, byte);
        break;
      case 1:
        bytes.erase(at, 1 + random() % 8);
        break;
      default:
        bytes[at] = byte;
    }
  }
  return bytes;
}

inline std::string kafka_bytes(const EntryPtr& entry) {
  const KafkaBytes bytes = *to_kafka_batch(entry);
  return concat(bytes.head, bytes.tail.view());
}

// What is stored must reach every reader, in a form that would itself be accepted.
inline void expect_readable_everywhere(const Batch& batch) {
  const EntryPtr entry = entry_of(batch);
  const Result<RecordsPtr> records = decode(entry);
  ASSERT_TRUE(records) << records.error().message;
  const Result<KafkaBatch> kafka = accept_kafka_batch(SharedBytes(kafka_bytes(entry)));
  ASSERT_TRUE(kafka) << kafka.error().message;
  const Result<Batch> pulsar = accept_pulsar_message(*to_pulsar_message(entry));
  ASSERT_TRUE(pulsar) << pulsar.error().message;

  for (const Batch& converted : {kafka->batch, *pulsar}) {
    const RecordsPtr again = *decode(entry_of(converted));
    EXPECT_TRUE(std::ranges::equal((*records)->all(), again->all(), [](const Record& a, const Record& b) {
      return a.offset == b.offset && a.key == b.key && a.value == b.value;
    }));
  }
}

}  // namespace braid::test
