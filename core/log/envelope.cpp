#include "log/envelope.h"

#include <limits>

#include "log/encoding.h"

namespace braid::log {
namespace {

constexpr std::uint8_t kVersion = 1;
constexpr std::uint8_t kHasRetained = 1;
constexpr std::uint8_t kMissesRecords = 2;
constexpr std::uint8_t kInTransaction = 4;
constexpr std::uint8_t kCopied = 8;
constexpr std::uint8_t kSeen = 16;
constexpr std::uint8_t kHasDeadlines = 32;
constexpr std::uint8_t kHasPriorities = 64;
constexpr std::uint8_t kKnownFlags =
    kHasRetained | kMissesRecords | kInTransaction | kCopied | kSeen | kHasDeadlines | kHasPriorities;
constexpr std::size_t kUsualFixedBytes = 32;
constexpr std::string_view kWhat = "the envelope";

std::string encode(const Entry& entry, Timestamp running_max, bool copied, std::optional<Timestamp> seen) {
  const Batch& batch = entry.batch;
  std::string head;
  head.reserve(kUsualFixedBytes + entry.origin.size() + entry.notes.size());
  ByteWriter out(head);
  out.write<std::uint8_t>(kVersion);
  out.write<std::uint8_t>(static_cast<std::uint8_t>(batch.format));
  const TransactionPart& part = batch.transaction;
  const bool in_transaction = part.kind != TransactionPart::Kind::none;
  out.write<std::uint8_t>((batch.has_retained ? kHasRetained : 0) | (batch.missing > 0 ? kMissesRecords : 0) |
                          (in_transaction ? kInTransaction : 0) | (copied ? kCopied : 0) | (seen ? kSeen : 0) |
                          (batch.has_deadlines ? kHasDeadlines : 0) | (batch.has_priorities ? kHasPriorities : 0));
  out.varint(entry.first_offset);
  out.varint(batch.count);
  out.varint(entry.epoch);
  out.zigzag(entry.append_time);
  write_delta(out, batch.max_timestamp, entry.append_time);
  write_delta(out, batch.min_timestamp, batch.max_timestamp);
  write_delta(out, running_max, batch.max_timestamp);
  if (batch.missing > 0) out.varint(batch.missing);
  if (in_transaction) {
    out.write<std::uint8_t>(static_cast<std::uint8_t>(part.kind));
    for (const std::int64_t field : {std::int64_t{part.epoch}, part.id.transactor, part.id.number}) out.zigzag(field);
  }
  if (copied) {
    out.varint(entry.id.ledger);
    out.varint(entry.id.entry);
  }
  if (seen) write_delta(out, *seen, entry.append_time);
  out.sized(entry.origin);
  out.sized(entry.notes.view());
  out.varint(0);  // Extensions.
  return head;
}

}  // namespace

std::string encode_envelope(const Entry& entry, Timestamp running_max) {
  return encode(entry, running_max, false, std::nullopt);
}

std::string encode_copied_envelope(const Entry& entry, Timestamp running_max, std::optional<Timestamp> seen) {
  return encode(entry, running_max, true, seen);
}

Result<StoredEntry> decode_entry(const SharedBytes& stored, EntryId place) {
  ByteReader in(stored.view());
  if (const Status known = read_version(in, kVersion, kWhat); !known) return known.error();

  auto entry = std::make_shared<Entry>();
  Batch& batch = entry->batch;
  const auto format = in.read<std::uint8_t>();
  if (format > static_cast<std::uint8_t>(Format::pulsar_chunks)) return too_new(kWhat, "batch format", format);
  batch.format = static_cast<Format>(format);
  const auto flags = in.read<std::uint8_t>();
  if ((flags & ~kKnownFlags) != 0) return too_new(kWhat, "the flags", flags);
  batch.has_priorities = (flags & kHasPriorities) != 0;
  batch.has_deadlines = (flags & kHasDeadlines) != 0;
  batch.has_retained = (flags & kHasRetained) != 0;
  entry->first_offset = read_bounded(in, kEndlessOffset - std::numeric_limits<std::uint32_t>::max());
  batch.count = read_bounded(in, std::numeric_limits<std::uint32_t>::max());
  entry->epoch = read_bounded(in, std::numeric_limits<std::int32_t>::max());
  entry->append_time = in.zigzag();
  batch.max_timestamp = read_delta(in, entry->append_time);
  batch.min_timestamp = read_delta(in, batch.max_timestamp);
  const Timestamp running_max = read_delta(in, batch.max_timestamp);
  if ((flags & kMissesRecords) != 0) batch.missing = read_bounded(in, batch.count);
  if ((flags & kInTransaction) != 0) {
    const auto kind = static_cast<TransactionPart::Kind>(in.read<std::uint8_t>());
    if (kind > TransactionPart::Kind::commit) in.fail();
    batch.transaction = {kind, static_cast<std::int16_t>(in.zigzag()), {in.zigzag(), in.zigzag()}};
  }
  entry->id = (flags & kCopied) != 0 ? EntryId{read_bounded(in), read_bounded(in)} : place;
  std::optional<Timestamp> seen;
  if ((flags & kSeen) != 0) seen = read_delta(in, entry->append_time);
  entry->origin = in.sized();
  if (const std::string_view notes = in.sized(); !notes.empty()) entry->notes = stored.slice(notes);
  if (const Status skipped = skip_extensions(in, kWhat); !skipped) return skipped.error();
  if (batch.count == 0) return malformed(kWhat);
  batch.body = stored.slice(in.rest());
  return StoredEntry{std::move(entry), running_max, place, seen};
}

}  // namespace braid::log
