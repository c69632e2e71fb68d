#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "braid/entry.h"
#include "braid/record.h"
#include "braid/result.h"

// The entry formats, and conversion between them. See also braid/kafka_format.h and braid/pulsar_format.h.
// Callable from any thread.
namespace braid {

// A batch that decompresses to more, or holds more records, is refused as too_large.
inline constexpr std::size_t kMaxDecodedBytes = std::size_t{128} << 20;
inline constexpr std::uint32_t kMaxBatchRecords = 1'000'000;

// The decoded records of one entry. It keeps alive all that they view.
class Records {
 public:
  virtual ~Records() = default;
  // In offset order. Offsets that the batch is missing are left out.
  virtual std::span<const Record> all() const = 0;
  // Null if the entry holds no record at `offset`.
  virtual const Record* at(Offset offset) const = 0;
};

using RecordsPtr = std::shared_ptr<const Records>;

// While anyone holds the result, decoding the same entry again is free: keep the last one when an
// entry arrives in parts. An entry that the broker cannot open (end-to-end encryption) gives
// records with null values and the header "braid-opaque", so that no reader stalls on it.
Result<RecordsPtr> decode(const EntryPtr& entry);

// Writes Braid's own format, which keeps every field of a Record.
class BatchBuilder {
 public:
  void add(const Record& record);
  std::uint32_t count() const { return batch_.count; }
  std::size_t size() const { return body_.size(); }
  // Needs at least one record. Leaves the builder empty.
  Batch finish();

 private:
  // Where body_ last spelt out a field that later records may repeat.
  struct Place {
    std::size_t position = 0;
    std::size_t size = 0;
  };

  std::string body_;
  Batch batch_;
  Timestamp previous_timestamp_ = 0;
  Place subject_;
  Place key_;
  Place origin_data_;
  Place content_type_;
};

// The entry's batch with only those of its records whose place in `keep`, by Records::all(), is true. It
// takes the same offsets and keeps its format and compression, unless no record is left.
Result<Batch> thin(const EntryPtr& entry, const std::vector<bool>& keep);

// Bytes to send in this order. The second part may share the entry's memory.
struct KafkaBytes {
  std::string head;
  SharedBytes tail;
};

}  // namespace braid
