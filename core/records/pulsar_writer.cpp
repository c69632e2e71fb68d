// Converts entries of other formats to Pulsar batches.
#include <algorithm>
#include <optional>
#include <protozero/pbf_builder.hpp>
#include <utility>
#include <vector>

#include "braid/formats.h"
#include "braid/pulsar_format.h"
#include "braid/text.h"
#include "records/compression.h"
#include "records/headers.h"
#include "records/pulsar_wire.h"

namespace braid::records::pulsar {
namespace {

// Clients drop the connection, or the message, past the size that the broker announces.
constexpr std::size_t kLargestPayload = kDefaultMaxMessageBytes;
constexpr std::size_t kTypicalMemberOverhead = 32;
constexpr std::string_view kBase64Suffix = "-base64";

protozero::data_view view_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

// Appends the members of a batch to its payload.
class MemberWriter {
 public:
  explicit MemberWriter(std::string& payload) : payload_(payload) {}

  void write(const Record& record) {
    const std::string_view value = record.value.value_or("");
    ByteWriter writer(payload_);
    const std::size_t size_at = writer.size();
    writer.write<std::uint32_t>(0);

    protozero::pbf_builder<Single> metadata(payload_);
    write_properties(flat_.of(record), metadata);
    const bool binary_key = record.key && !is_utf8(*record.key);
    if (record.key) {
      metadata.add_string(Single::partition_key,
                          view_of(binary_key ? flat_.keep(to_base64(*record.key)) : *record.key));
    }
    metadata.add_uint64(Single::payload_size, value.size());
    if (record.timestamp > 0) metadata.add_int64(Single::event_time, record.timestamp);
    if (binary_key) metadata.add_bool(Single::partition_key_b64_encoded, true);
    metadata.add_int64(Single::sequence_id, record.offset);
    if (!record.value) metadata.add_bool(Single::null_value, true);

    writer.patch<std::uint32_t>(size_at, static_cast<std::uint32_t>(writer.size() - size_at - sizeof(std::uint32_t)));
    writer.bytes(value);
  }

 private:
  // Clients read properties into a map of UTF-8 strings, and differ on which value of a repeated name they keep.
  void write_properties(std::span<Header> headers, protozero::pbf_builder<Single>& metadata) {
    by_name_.clear();
    for (Header& header : headers) {
      if (!is_utf8(header.value)) {
        header.name = flat_.keep(concat(header.name, kBase64Suffix));
        header.value = flat_.keep(to_base64(header.value));
      }
      by_name_.emplace_back(header.name, by_name_.size());
    }
    std::sort(by_name_.begin(), by_name_.end());
    for (std::size_t i = 0; i < by_name_.size(); ++i) {
      const auto& [name, index] = by_name_[i];
      if (i + 1 < by_name_.size() && by_name_[i + 1].first == name) continue;
      protozero::pbf_builder<Pair> property(metadata, Single::properties);
      property.add_string(Pair::key, view_of(name));
      property.add_string(Pair::value, view_of(headers[index].value));
    }
  }

  std::string& payload_;
  FlatHeaders flat_;
  std::vector<std::pair<std::string_view, std::size_t>> by_name_;
};

// For a batch of `members` that takes these offsets of the entry.
std::string outer_metadata(const Entry& entry, OffsetRange offsets, std::size_t members, std::size_t plain_size,
                           bool compressed) {
  const bool is_own = entry.batch.format == Format::pulsar;
  std::string bytes =
      is_own ? metadata_without(pulsar_metadata_of(entry.batch.body.view()),
                                {Outer::compression, Outer::uncompressed_size, Outer::num_messages_in_batch})
             : std::string();
  protozero::pbf_builder<Outer> metadata(bytes);
  if (!is_own) {
    metadata.add_string(Outer::producer_name, concat("braid-", entry.origin));
    metadata.add_int64(Outer::sequence_id, offsets.begin);
    metadata.add_int64(Outer::publish_time, entry.append_time);
  }
  if (compressed) metadata.add_enum(Outer::compression, static_cast<std::int32_t>(Compression::zstd));
  metadata.add_uint64(Outer::uncompressed_size, plain_size);
  metadata.add_uint64(Outer::num_messages_in_batch, members);
  if (!is_own) metadata.add_int64(Outer::highest_sequence_id, offsets.end - 1);
  return bytes;
}

SharedBytes make_batch(const Entry& entry, OffsetRange offsets, std::size_t members, std::string_view plain) {
  // If even that does not fit, it goes out plain: the C++ client discards only a compressed payload for its size.
  std::optional<std::string> compressed;
  if (plain.size() > kLargestPayload) compressed = compress(Codec::zstd, plain);
  if (compressed && compressed->size() > kLargestPayload) compressed.reset();
  return make_message(outer_metadata(entry, offsets, members, plain.size(), compressed.has_value()),
                      compressed ? *compressed : plain);
}

// Gives `visit` each of these records as a member of a batch.
template <typename Visit>
Status visit_members(const EntryPtr& entry, std::span<const OffsetRange> offsets, Visit visit) {
  std::string bytes;
  if (entry->batch.format == Format::pulsar) {
    const Result<std::vector<std::string_view>> members = members_of(entry->batch.body.view(), bytes);
    if (!members) return members.error();
    for (const OffsetRange& range : offsets) {
      for (Offset at = range.begin; at < range.end; ++at) visit(at, members->at(at - entry->first_offset));
    }
    return {};
  }
  const Result<RecordsPtr> decoded = decode(entry);
  if (!decoded) return decoded.error();
  MemberWriter writer(bytes);
  for (const OffsetRange& range : offsets) {
    for (Offset at = range.begin; at < range.end; ++at, bytes.clear()) {
      const Record* record = (*decoded)->at(at);
      if (record == nullptr) return Error{Errc::out_of_range, concat("the entry holds no record at offset ", at)};
      writer.write(*record);
      visit(at, bytes);
    }
  }
  return {};
}

SharedBytes convert(const Entry& entry, std::span<const Record> all) {
  std::string plain;
  plain.reserve(entry.batch.body.size() + kTypicalMemberOverhead * all.size());
  MemberWriter members(plain);
  // With no record there is no index to keep, and the entry may span billions of offsets.
  const std::uint32_t count = all.empty() ? 1 : entry.batch.count;
  for (Offset offset = entry.first_offset; offset < entry.first_offset + count; ++offset) {
    if (all.empty() || all.front().offset != offset) {
      plain += kRemovedMember;
    } else {
      members.write(all.front());
      all = all.subspan(1);
    }
  }
  return make_batch(entry, entry.offsets(), count, plain);
}

}  // namespace
}  // namespace braid::records::pulsar

namespace braid {

Result<SharedBytes> to_pulsar_message(const EntryPtr& entry) {
  if (entry->batch.format == Format::pulsar) return entry->batch.body;
  const Result<RecordsPtr> decoded = decode(entry);
  if (!decoded) return decoded.error();
  return records::pulsar::convert(*entry, (*decoded)->all());
}

Result<SharedBytes> to_pulsar_excerpt(const EntryPtr& entry, std::span<const OffsetRange> offsets) {
  std::string plain;
  std::size_t count = 0;
  const Status visited =
      records::pulsar::visit_members(entry, offsets, [&](Offset /*offset*/, std::string_view member) {
        plain += member;
        ++count;
      });
  if (!visited) return visited.error();
  return records::pulsar::make_batch(*entry, {offsets.front().begin, offsets.back().end}, count, plain);
}

Result<std::vector<SharedBytes>> to_pulsar_singles(const EntryPtr& entry, std::span<const OffsetRange> offsets) {
  std::vector<SharedBytes> singles;
  const Status visited = records::pulsar::visit_members(entry, offsets, [&](Offset offset, std::string_view member) {
    singles.push_back(records::pulsar::make_batch(*entry, {offset, offset + 1}, 1, member));
  });
  if (!visited) return visited.error();
  return singles;
}

}  // namespace braid
