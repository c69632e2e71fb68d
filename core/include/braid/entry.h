#pragma once
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "braid/bytes.h"
#include "braid/types.h"

namespace braid {

// Stored on disk: never renumber.
enum class Format : std::uint8_t {
  braid = 0,          // Written by BatchBuilder.
  kafka = 1,          // One record batch of magic 2, from its base offset to its end.
  pulsar = 2,         // What follows the command in a SEND frame: 0x0e01, CRC-32C, metadata, payload.
  pulsar_chunks = 3,  // The chunks of one message: for each, a size of 4 bytes and the same.
};

// What an entry has to do with a transaction.
struct TransactionPart {
  // Stored on disk: never renumber. The last two are markers: each takes one offset and holds no record.
  enum class Kind : std::uint8_t { none, records, abort, commit };

  Kind kind = Kind::none;
  std::int16_t epoch = -1;  // The transactor's.
  TransactionId id;

  bool is_marker() const { return kind == Kind::abort || kind == Kind::commit; }
};

// Records in their writer's format. Get one from braid/formats.h, which checks the bytes.
struct Batch {
  Format format = Format::braid;
  SharedBytes body;
  std::uint32_t count = 0;  // How many offsets it takes: at least 1.
  Timestamp min_timestamp = 0;
  Timestamp max_timestamp = 0;
  bool has_retained = false;    // Some record has `retain` set.
  bool has_deadlines = false;   // Some record has `deliver_at` or `expires_at` set.
  bool has_priorities = false;  // Some record has a priority above 0.

  // The core fills in these two. A marker and what compaction removed take offsets without a record.
  // If that goes for all of them, the format is Braid's and the body is empty.
  std::uint32_t missing = 0;
  TransactionPart transaction;

  bool has_records() const { return missing < count; }
};

class Records;

// Lets all who read an entry at the same time share one decoding. A copy starts empty.
struct DecodeMemo {
  DecodeMemo() = default;
  DecodeMemo(const DecodeMemo& /*other*/) {}
  DecodeMemo& operator=(const DecodeMemo&) = delete;

  std::mutex mutex;
  std::weak_ptr<const Records> records;
};

// A stored batch: one append, never split or merged, though compaction may take records out.
struct Entry {
  Batch batch;
  Offset first_offset = 0;
  EntryId id;
  std::int32_t epoch = 0;  // The partition's, when this was appended.
  Timestamp append_time = 0;
  std::string origin;  // The name of the handler that wrote it.
  SharedBytes notes;   // The core's own bookkeeping.
  mutable DecodeMemo memo;

  Offset end_offset() const { return first_offset + batch.count; }
  OffsetRange offsets() const { return {first_offset, end_offset()}; }
};

// Any thread may hold one.
using EntryPtr = std::shared_ptr<const Entry>;

}  // namespace braid
