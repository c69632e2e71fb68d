#pragma once
#include <algorithm>
#include <utility>

#include "support/bytes.h"
#include "support/crc32c.h"
#include "support/native_wire.h"

// What SEND and MESSAGE carry.
namespace conformance::native {

using Id = std::pair<std::int64_t, std::int64_t>;  // Ledger and entry.

inline constexpr Id kNoId{-1, -1};

inline Id id_in(const Fields& command, int field) {
  const Fields id = command.message(field);
  return {id.number(1), id.number(2)};
}

// `more` are further fields of MessageIdData.
inline std::string id_field(int field, const Id& id, const std::string& more = {}) {
  return bytes_field(field, number_field(1, id.first) + number_field(2, id.second) + more);
}

inline std::int64_t time_of_day() {
  return std::chrono::duration_cast<Millis>(std::chrono::system_clock::now().time_since_epoch()).count();
}

struct Entry {
  std::string value;
  int batched = 0;  // Makes it a batch that holds the value so many times.
  std::string key;
  std::string metadata;  // Further fields of MessageMetadata.
  std::string command;   // Further fields of CommandSend.
  std::int64_t publish_time = time_of_day();

  int count() const { return std::max(batched, 1); }
};

// What follows the command.
inline std::string payload_of(const Entry& entry, std::uint64_t sequence, const std::string& producer = "raw") {
  std::string metadata = bytes_field(1, producer) + number_field(2, sequence) + number_field(3, entry.publish_time);
  if (!entry.key.empty()) metadata += bytes_field(6, entry.key);
  std::string body = entry.value;
  if (entry.batched > 0) {
    metadata += number_field(11, entry.batched) + number_field(24, sequence + entry.batched - 1);
    const std::string single = number_field(3, entry.value.size());
    body.clear();
    for (int index = 0; index < entry.batched; ++index)
      body += concat(big_endian(single.size(), 4), single, entry.value);
  }
  metadata += entry.metadata;
  const std::string checked = concat(big_endian(metadata.size(), 4), metadata, body);
  return concat("\x0e\x01", big_endian(crc32c(checked), 4), checked);
}

// From the producer with id 1.
inline std::string send_frame(const Entry& entry, std::uint64_t sequence, const std::string& producer = "raw") {
  std::string command = number_field(1, 1) + number_field(2, sequence) + number_field(3, entry.count());
  if (entry.batched > 0) command += number_field(6, sequence + entry.batched - 1);
  return frame(kSend, command + entry.command, payload_of(entry, sequence, producer));
}

// They are all to be sent under one sequence id.
inline std::vector<Entry> chunks_of(const std::string& value, std::size_t count, const std::string& uuid) {
  const std::size_t size = (value.size() + count - 1) / count;
  const std::string whole = concat(number_field(9, value.size()), bytes_field(26, uuid), number_field(27, count),
                                   number_field(28, value.size()));
  std::vector<Entry> chunks;
  chunks.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    chunks.push_back({.value = value.substr(index * size, size),
                      .metadata = whole + number_field(29, index),
                      .command = number_field(7, 1)});
  }
  return chunks;
}

// A MESSAGE, taken apart.
struct Delivery {
  explicit Delivery(const Frame& message)
      : command(message.command), consumer(static_cast<int>(command.number(1))), id(id_in(command, 2)) {
    Cursor payload(message.payload);
    if (payload.rest().starts_with("\x0e\x02")) {
      payload.take(2);
      payload.sized(4);
    }
    if (payload.rest().starts_with("\x0e\x01")) payload.take(6);
    metadata = Fields(payload.sized(4));
    body = payload.rest();
  }

  const std::string& key() const { return metadata.bytes(6); }
  std::uint64_t redelivery_count() const { return command.number_or(3, 0); }

  Fields command;
  int consumer;
  Id id;
  Fields metadata;
  std::string body;
};

}  // namespace conformance::native
