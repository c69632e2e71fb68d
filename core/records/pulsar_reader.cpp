// Checks, decodes and thins Pulsar messages.
#include <algorithm>
#include <optional>
#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "braid/formats.h"
#include "braid/pulsar_format.h"
#include "braid/text.h"
#include "records/compression.h"
#include "records/decode.h"
#include "records/headers.h"
#include "records/pulsar_wire.h"

namespace braid::records::pulsar {
namespace {

constexpr std::string_view kOpaqueHeader = "braid-opaque";
constexpr std::string_view kOrderingKeyHeader = "pulsar-ordering-key";
// The size of a member's metadata, and the payload size in it.
constexpr std::size_t kSmallestMemberBytes = 6;

// As in protobuf's own parsers, a known number with another wire type is an unknown field.
template <typename Field>
constexpr std::uint32_t number_field(Field field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}

template <typename Field>
constexpr std::uint32_t bytes_field(Field field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

std::string_view get_bytes(protozero::pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

Error invalid(std::string message) { return {Errc::invalid_argument, std::move(message)}; }

struct Property {
  std::optional<std::string_view> name;
  std::optional<std::string_view> value;

  bool complete() const { return name && value; }
};

Property read_property(protozero::pbf_reader reader) {
  Property property;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes_field(Pair::key):
        property.name = get_bytes(reader);
        break;
      case bytes_field(Pair::value):
        property.value = get_bytes(reader);
        break;
      default:
        reader.skip();
    }
  }
  return property;
}

bool is_complete_key(protozero::pbf_reader key) {
  if (!read_property(key).complete()) return false;
  while (key.next(kKeyPropertiesField, protozero::pbf_wire_type::length_delimited)) {
    if (!read_property(key.get_message()).complete()) return false;
  }
  return true;
}

// What both kinds of metadata say about one message.
struct Message {
  std::string_view metadata;  // Properties are read from here again when a record is built.
  std::uint32_t properties_field = 0;
  std::size_t properties = 0;
  bool properties_complete = true;
  std::optional<std::string_view> key;
  std::optional<std::string_view> ordering_key;
  bool key_is_base64 = false;
  bool null_key = false;
  bool null_value = false;
  Timestamp event_time = 0;
};

template <typename Field>
void read_message_field(protozero::pbf_reader& reader, Message& message) {
  switch (reader.tag_and_type()) {
    case bytes_field(Field::properties):
      message.properties_field = bytes_field(Field::properties);
      ++message.properties;
      if (!read_property(reader.get_message()).complete()) message.properties_complete = false;
      break;
    case bytes_field(Field::partition_key):
      message.key = get_bytes(reader);
      break;
    case bytes_field(Field::ordering_key):
      message.ordering_key = get_bytes(reader);
      break;
    case number_field(Field::partition_key_b64_encoded):
      message.key_is_base64 = reader.get_uint64() != 0;
      break;
    case number_field(Field::null_partition_key):
      message.null_key = reader.get_uint64() != 0;
      break;
    case number_field(Field::null_value):
      message.null_value = reader.get_uint64() != 0;
      break;
    case number_field(Field::event_time):
      message.event_time = reader.get_int64();
      break;
    default:
      reader.skip();
  }
}

struct Metadata {
  Message message;
  Timestamp publish_time = 0;
  Timestamp deliver_at = 0;
  std::uint64_t compression = 0;
  std::uint32_t uncompressed_size = 0;
  std::optional<std::int32_t> batch_size;
  std::string_view opaque;  // Why the payload cannot be opened, if so.
};

// Consumers hang up on a message that lacks a required field, so none may be stored.
Result<Metadata> read_metadata(std::string_view bytes) {
  Metadata metadata{.message = {.metadata = bytes}};
  bool has_producer_name = false;
  bool has_sequence_id = false;
  bool has_publish_time = false;
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(Outer::producer_name):
        has_producer_name = true;
        reader.skip();
        break;
      case number_field(Outer::sequence_id):
        has_sequence_id = true;
        reader.skip();
        break;
      case number_field(Outer::publish_time):
        has_publish_time = true;
        metadata.publish_time = reader.get_int64();
        break;
      case number_field(Outer::deliver_at_time):
        metadata.deliver_at = std::max<Timestamp>(reader.get_int64(), 0);
        break;
      case number_field(Outer::compression):
        metadata.compression = reader.get_uint64();
        break;
      case number_field(Outer::uncompressed_size):
        metadata.uncompressed_size = reader.get_uint32();
        break;
      case number_field(Outer::num_messages_in_batch):
        metadata.batch_size = reader.get_int32();
        break;
      case number_field(Outer::num_chunks_from_msg):
        if (reader.get_int32() > 1) metadata.opaque = "chunk";
        break;
      case bytes_field(Outer::encryption_keys):
        if (!is_complete_key(reader.get_message())) {
          return invalid("an encryption key, or a property of it, lacks a name or value");
        }
        metadata.opaque = "encrypted";
        break;
      default:
        read_message_field<Outer>(reader, metadata.message);
    }
  }
  if (!has_producer_name) return invalid("the message's metadata lacks producer_name");
  if (!has_sequence_id) return invalid("the message's metadata lacks sequence_id");
  if (!has_publish_time) return invalid("the message's metadata lacks publish_time");
  if (!metadata.message.properties_complete) return invalid("a property of the message lacks a name or value");
  return metadata;
}

struct Member {
  Message message;
  std::optional<std::string_view> value;  // Nothing if its size is not given.
  bool removed = false;
};

Member take_member(ByteReader& rest) {
  Member member{.message = {.metadata = rest.bytes(rest.read<std::uint32_t>())}};
  const std::string_view metadata = member.message.metadata;
  std::optional<std::uint64_t> size;
  for (protozero::pbf_reader reader(metadata.data(), metadata.size()); reader.next();) {
    if (reader.tag_and_type() == number_field(Single::payload_size)) {
      size = reader.get_uint64();
    } else if (reader.tag_and_type() == number_field(Single::compacted_out)) {
      member.removed = reader.get_uint64() != 0;
    } else {
      read_message_field<Single>(reader, member.message);
    }
  }
  if (size) member.value = rest.bytes(*size);
  return member;
}

// Checks the messages in a payload, and builds their records if there is an `out`.
class PayloadReader {
 public:
  PayloadReader(const Metadata& metadata, DecodedRecords* out) : metadata_(metadata), out_(out) {}

  Result<Tally> read(std::string_view payload) {
    const std::int32_t count = metadata_.batch_size.value_or(1);
    if (const Status counted = check_record_count(count); !counted) return counted.error();
    if (metadata_.compression > kCodecs.size()) {
      return Error{Errc::unsupported,
                   concat("compression type ", metadata_.compression, " is unknown; use LZ4, ZLIB, ZSTD or SNAPPY")};
    }
    if (!metadata_.opaque.empty()) return read_opaque(static_cast<std::uint32_t>(count));
    if (metadata_.compression == 0) return read_plain(payload);

    Result<std::string> plain = decompress(kCodecs[metadata_.compression - 1], payload, metadata_.uncompressed_size);
    // To a Pulsar client, corrupt means a bad checksum.
    if (!plain) return plain.is(Errc::corrupt) ? invalid(plain.error().message) : plain.error();
    return read_plain(out_ != nullptr ? out_->keep(std::move(*plain)) : std::string_view(*plain));
  }

 private:
  Timestamp timestamp_of(const Message& message) const {
    return message.event_time > 0 ? message.event_time : metadata_.publish_time;
  }

  Record& add_record(Timestamp timestamp) {
    Record& record = out_->add();
    record.timestamp = timestamp;
    record.deliver_at = metadata_.deliver_at;
    return record;
  }

  // The records get no key, with which a null value would read as a deletion.
  Tally read_opaque(std::uint32_t count) {
    const Timestamp timestamp = timestamp_of(metadata_.message);
    if (out_ != nullptr) {
      out_->reserve(count);
      for (std::uint32_t i = 0; i < count; ++i) {
        add_record(timestamp);
        out_->add_header({kOpaqueHeader, HeaderType::text, metadata_.opaque});
      }
    }
    return {.records = count, .min_timestamp = timestamp, .max_timestamp = timestamp};
  }

  Result<Tally> read_plain(std::string_view payload) {
    const Status status = metadata_.batch_size ? read_batch(payload) : add(metadata_.message, payload);
    if (!status) return status.error();
    return tally_;
  }

  Status read_batch(std::string_view payload) {
    const auto count = static_cast<std::uint32_t>(*metadata_.batch_size);
    if (out_ != nullptr) out_->reserve(std::min<std::size_t>(count, payload.size() / kSmallestMemberBytes));
    ByteReader rest(payload);
    std::uint32_t index = 0;
    for (; index < count && !rest.empty(); ++index) {
      if (Status status = read_member(rest, index); !status) return status;
    }
    if (index == count && rest.empty()) return {};
    return invalid(concat("the batch declares ", count, " messages but holds ", rest.empty() ? "fewer" : "more"));
  }

  Status read_member(ByteReader& rest, std::uint32_t index) {
    const Member member = take_member(rest);
    if (!rest.ok()) return invalid(concat("message ", index, " of the batch is cut short"));
    if (!member.value || !member.message.properties_complete) {
      return invalid(concat("message ", index, " of the batch lacks ",
                            member.value ? "the name or value of a property" : "payload_size"));
    }
    if (!member.removed) return add(member.message, *member.value);
    // Only what is stored is decoded.
    if (out_ == nullptr) return invalid(concat("message ", index, " is marked compacted_out, as only the broker may"));
    out_->skip(1);
    return {};
  }

  Status add(const Message& message, std::string_view value) {
    tally_.add_record(timestamp_of(message));
    tally_.headers += message.properties;
    if (tally_.headers > kMaxBatchHeaders) return too_many_headers();
    if (out_ == nullptr) return {};

    Record& record = add_record(timestamp_of(message));
    if (!message.null_value) record.value = value;
    if (!message.null_key) record.key = message.key;
    if (record.key && message.key_is_base64) {
      if (std::optional<std::string> key = from_base64(*record.key)) record.key = out_->keep(std::move(*key));
    }
    if (message.properties > 0) add_properties(message);
    if (message.ordering_key) out_->add_header(untyped_header(kOrderingKeyHeader, *message.ordering_key));
    return {};
  }

  void add_properties(const Message& message) {
    for (protozero::pbf_reader reader(message.metadata.data(), message.metadata.size()); reader.next();) {
      if (reader.tag_and_type() == message.properties_field) {
        const Property property = read_property(reader.get_message());
        out_->add_header(untyped_header(*property.name, *property.value));
      } else {
        reader.skip();
      }
    }
  }

  const Metadata& metadata_;
  DecodedRecords* out_;
  Tally tally_;
};

// Takes what follows the checksum.
Result<Tally> read_message(std::string_view bytes, DecodedRecords* out) {
  ByteReader reader(bytes);
  const std::string_view encoded = reader.bytes(reader.read<std::uint32_t>());
  if (!reader.ok()) return invalid("the message's metadata is cut short");
  try {
    const Result<Metadata> metadata = read_metadata(encoded);
    if (!metadata) return metadata.error();
    Result<Tally> tally = PayloadReader(*metadata, out).read(reader.rest());
    if (tally) tally->has_deadlines = metadata->deliver_at != 0;
    return tally;
  } catch (const protozero::exception& error) {
    return invalid(concat("the message's metadata is not valid protobuf: ", error.what()));
  }
}

Result<std::string> open_payload(const Metadata& metadata, std::string_view payload) {
  if (!metadata.opaque.empty()) return Error{Errc::unsupported, concat("the message is opaque: ", metadata.opaque)};
  if (metadata.compression == 0) return std::string(payload);
  return decompress(kCodecs[metadata.compression - 1], payload, metadata.uncompressed_size);
}

}  // namespace

std::string metadata_without(std::string_view metadata, std::initializer_list<Outer> fields) {
  std::string kept;
  for (protozero::pbf_reader reader(metadata.data(), metadata.size()); reader.next();) {
    const bool dropped = std::ranges::find(fields, static_cast<Outer>(reader.tag())) != fields.end();
    reader.skip();
    const std::size_t field_size = metadata.size() - reader.length();
    if (!dropped) kept += metadata.substr(0, field_size);
    metadata.remove_prefix(field_size);
  }
  return kept;
}

std::string_view payload_of(std::string_view message) {
  return message.substr(kChecksumEnd + sizeof(std::uint32_t) + pulsar_metadata_of(message).size());
}

Result<std::vector<std::string_view>> members_of(std::string_view message, std::string& payload) {
  const Result<Metadata> metadata = read_metadata(pulsar_metadata_of(message));
  if (!metadata) return metadata.error();
  if (!metadata->batch_size) return Error{Errc::unsupported, "the message is no batch"};
  Result<std::string> plain = open_payload(*metadata, payload_of(message));
  if (!plain) return plain.error();
  payload = std::move(*plain);
  std::vector<std::string_view> members;
  for (ByteReader rest(payload); !rest.empty();) {
    const std::string_view before = rest.rest();
    take_member(rest);
    members.push_back(before.substr(0, before.size() - rest.rest().size()));
  }
  return members;
}

}  // namespace braid::records::pulsar

namespace braid {

Result<Batch> accept_pulsar_message(SharedBytes bytes) {
  namespace pulsar = records::pulsar;
  const bool has_checksum = bytes.view().starts_with(pulsar::kChecksumMagic);
  ByteReader reader(bytes.view());
  if (has_checksum) {
    reader.bytes(pulsar::kChecksumMagic.size());
    const auto checksum = reader.read<std::uint32_t>();
    if (checksum != crc32c(reader.rest())) return Error{Errc::corrupt, "the message fails its CRC-32C checksum"};
  }
  const Result<records::Tally> tally = pulsar::read_message(reader.rest(), nullptr);
  if (!tally) return tally.error();

  if (!has_checksum) {
    std::string message = pulsar::start_message(bytes.size());
    message += bytes.view();
    pulsar::write_checksum(message);
    bytes = SharedBytes(std::move(message));
  }
  return tally->to_batch(Format::pulsar, std::move(bytes));
}

Status records::decode_pulsar_message(const Batch& batch, DecodedRecords& out) {
  ByteReader reader(batch.body.view());
  reader.bytes(pulsar::kChecksumEnd);
  const Result<Tally> tally = pulsar::read_message(reader.rest(), &out);
  if (!tally) return tally.error();
  return {};
}

Result<records::Tally> records::read_pulsar_message(std::string_view bytes, DecodedRecords* out) {
  return pulsar::read_message(bytes, out);
}

Result<std::optional<SharedBytes>> records::thin_pulsar_message(const Entry& entry, std::span<const Record> kept) {
  std::string whole;
  const Result<std::vector<std::string_view>> members = pulsar::members_of(entry.batch.body.view(), whole);
  if (members.is(Errc::unsupported)) return std::optional<SharedBytes>();
  if (!members) return members.error();
  std::string payload;
  Offset offset = entry.first_offset;
  for (const std::string_view member : *members) {
    const bool stays = !kept.empty() && kept.front().offset == offset++;
    payload += stays ? member : pulsar::kRemovedMember;
    if (stays) kept = kept.subspan(1);
  }

  const std::string_view encoded = pulsar_metadata_of(entry.batch.body.view());
  std::string metadata = pulsar::metadata_without(encoded, {pulsar::Outer::uncompressed_size});
  protozero::pbf_builder<pulsar::Outer>(metadata).add_uint64(pulsar::Outer::uncompressed_size, payload.size());
  const std::uint64_t compression = pulsar::read_metadata(encoded)->compression;
  if (compression != 0) payload = compress(pulsar::kCodecs[compression - 1], payload);
  return std::optional(pulsar::make_message(metadata, payload));
}

std::string_view pulsar_metadata_of(std::string_view message) {
  ByteReader reader(message.substr(records::pulsar::kChecksumEnd));
  return reader.bytes(reader.read<std::uint32_t>());
}

PulsarOutline pulsar_outline_of(const Entry& entry) {
  const Batch& batch = entry.batch;
  if (batch.format != Format::pulsar && batch.format != Format::pulsar_chunks) return {entry.append_time};
  // The first chunk follows its size.
  const std::string_view first = batch.body.view().substr(batch.format == Format::pulsar ? 0 : sizeof(std::uint32_t));
  const records::pulsar::Metadata metadata = *records::pulsar::read_metadata(pulsar_metadata_of(first));
  const records::pulsar::Message& message = metadata.message;
  std::string key(message.ordering_key.value_or(message.key.value_or("")));
  if (!message.ordering_key && message.key_is_base64) key = from_base64(key).value_or(key);
  return {metadata.publish_time, metadata.batch_size.has_value(), std::move(key)};
}

}  // namespace braid
