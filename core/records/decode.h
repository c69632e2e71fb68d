#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/formats.h"

// What the readers of the three formats share.
namespace braid::records {

// A decoded header is twenty times the size of the smallest on the wire, so bytes alone do not bound them.
inline constexpr std::size_t kMaxBatchHeaders = 4'000'000;

// Collects the records of one entry, in offset order.
class DecodedRecords final : public Records {
 public:
  explicit DecodedRecords(const Entry& entry)
      : body_(entry.batch.body), first_offset_(entry.first_offset), next_offset_(entry.first_offset) {}

  std::span<const Record> all() const override { return records_; }
  const Record* at(Offset offset) const override;

  void reserve(std::size_t count) { records_.reserve(count); }

  // The reference lasts until the next add().
  Record& add() {
    Record& record = records_.emplace_back();
    record.offset = next_offset_++;
    return record;
  }

  // Passes over offsets that have no record.
  void skip(std::uint32_t count) { next_offset_ += count; }

  // Gives a header to the last record.
  void add_header(const Header& header) {
    if (header_runs_.empty() || header_runs_.back().record != records_.size() - 1) {
      header_runs_.push_back({records_.size() - 1, 0});
    }
    ++header_runs_.back().count;
    headers_.push_back(header);
  }

  // For bytes that are not in the entry's body.
  std::string_view keep(std::string bytes) { return kept_.emplace_front(std::move(bytes)); }

  // Points the records at their headers, once those can no longer move.
  void seal(Format format);

 private:
  struct HeaderRun {
    std::size_t record;
    std::size_t count;
  };

  SharedBytes body_;
  Offset first_offset_;
  Offset next_offset_;
  std::vector<Record> records_;
  std::vector<Header> headers_;
  std::vector<HeaderRun> header_runs_;
  std::forward_list<std::string> kept_;
};

// What a pass over a batch learns without building its records.
struct Tally {
  std::uint32_t records = 0;
  std::size_t headers = 0;
  bool has_keyless = false;
  bool has_deadlines = false;
  Timestamp min_timestamp = std::numeric_limits<Timestamp>::max();
  Timestamp max_timestamp = std::numeric_limits<Timestamp>::min();

  void add_record(Timestamp timestamp) {
    ++records;
    min_timestamp = std::min(min_timestamp, timestamp);
    max_timestamp = std::max(max_timestamp, timestamp);
  }

  Batch to_batch(Format format, SharedBytes body) const {
    return {.format = format,
            .body = std::move(body),
            .count = records,
            .min_timestamp = min_timestamp,
            .max_timestamp = max_timestamp,
            .has_deadlines = has_deadlines};
  }
};

// Fails unless a batch may declare this many records.
Status check_record_count(std::int64_t count);
Error too_many_headers();

// Timestamps come from clients, so their differences wrap instead of overflowing.
inline Timestamp wrapping_sum(Timestamp base, std::int64_t delta) {
  return static_cast<Timestamp>(static_cast<std::uint64_t>(base) + static_cast<std::uint64_t>(delta));
}

inline std::int64_t wrapping_difference(Timestamp timestamp, Timestamp base) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(timestamp) - static_cast<std::uint64_t>(base));
}

Status decode_braid_batch(const Batch& batch, DecodedRecords& out);
Status decode_kafka_batch(const Batch& batch, DecodedRecords& out);
Status decode_pulsar_message(const Batch& batch, DecodedRecords& out);
Status decode_pulsar_chunks(const Batch& batch, DecodedRecords& out);
// Checks what follows a message's checksum, and builds its records if there is an `out`.
Result<Tally> read_pulsar_message(std::string_view bytes, DecodedRecords* out);

// The body of an entry that decodes, with only the records in `kept`: some, but not all.
SharedBytes thin_braid_batch(const Entry& entry, std::span<const Record> kept);
Result<SharedBytes> thin_kafka_batch(const Entry& entry, const std::vector<bool>& keep, Timestamp max_timestamp);
// Nothing if the broker cannot open the message.
Result<std::optional<SharedBytes>> thin_pulsar_message(const Entry& entry, std::span<const Record> kept);

}  // namespace braid::records
