#include "amqp/message.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <vector>

#include "amqp/wire.h"
#include "braid/subject.h"

namespace braid::amqp {
namespace {

constexpr std::uint16_t kContentType = 1 << 15;
constexpr std::uint16_t kContentEncoding = 1 << 14;
constexpr std::uint16_t kHeaders = 1 << 13;
constexpr std::uint16_t kDeliveryMode = 1 << 12;
constexpr std::uint16_t kPriority = 1 << 11;
constexpr std::uint16_t kCorrelationId = 1 << 10;
constexpr std::uint16_t kReplyTo = 1 << 9;
constexpr std::uint16_t kExpiration = 1 << 8;
constexpr std::uint16_t kMessageId = 1 << 7;
constexpr std::uint16_t kTimestamp = 1 << 6;
constexpr std::uint16_t kType = 1 << 5;
constexpr std::uint16_t kUserId = 1 << 4;
constexpr std::uint16_t kAppId = 1 << 3;
constexpr std::uint16_t kClusterId = 1 << 2;
constexpr std::uint16_t kUnknownProperties = 3;

// The first byte of origin_data. Stored on disk: never renumber.
enum class Layout : std::uint8_t {
  // The exchange, the property flags, content-encoding and delivery-mode if flagged, the header
  // table if the record's headers cannot spell it, and Properties::tail.
  published = 1,
  bridged = 2,  // Nothing follows.
  hiding = 3,   // The two fields of a HiddenRouting, and then all that `published` has.
};

// The end of the year 9999. Some clients send milliseconds, and others cannot decode such a date.
constexpr std::uint64_t kLastSecond = 253'402'300'799;

constexpr std::string_view kPartitionHeader = "braid-partition";
constexpr std::string_view kOffsetHeader = "braid-offset";
constexpr std::string_view kKeyHeader = "braid-key";
constexpr std::string_view kOmittedHeader = "braid-omitted-headers";
// Enough for the three of them that are numbers, and a stamp.
constexpr std::size_t kReservedTableBytes = 96;

// Ten years.
constexpr std::int64_t kMaxExpirationMs = 315'360'000'000;

std::int64_t expiration_ms(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  std::int64_t ms = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), ms);
  if (error != std::errc() || end != digits.data() + digits.size() || ms < 0 || ms > kMaxExpirationMs) {
    refuse(Code::precondition_failed, "invalid expiration ", quote(text), ": it must be milliseconds, from 0 to ",
           kMaxExpirationMs);
  }
  return ms;
}

bool is_short_text(const std::optional<std::string_view>& text) {
  return text && text->size() <= kMaxShortString && is_utf8(*text);
}

template <typename Integer>
void write_number(std::string& table, std::string_view name, HeaderType type, Integer value) {
  std::string bytes;
  ByteWriter(bytes).write<Integer>(value);
  write_field(table, {name, type, bytes});
}

// Removes the largest of the fields that start at `starts` until the rest fit, and says how many went.
std::size_t drop_largest(std::string& out, std::vector<std::size_t> starts, std::size_t room) {
  std::vector<std::size_t> kept(starts.size());
  std::iota(kept.begin(), kept.end(), 0);
  starts.push_back(out.size());
  const auto size_of = [&starts](std::size_t field) { return starts[field + 1] - starts[field]; };
  std::stable_sort(kept.begin(), kept.end(), [&](std::size_t a, std::size_t b) { return size_of(a) < size_of(b); });
  for (std::size_t size = out.size() - starts.front(); size > room; kept.pop_back()) size -= size_of(kept.back());
  std::sort(kept.begin(), kept.end());

  std::string fields;
  for (const std::size_t field : kept) fields.append(out, starts[field], size_of(field));
  out.replace(starts.front(), std::string::npos, fields);
  return starts.size() - 1 - kept.size();
}

}  // namespace

Properties parse_properties(std::string_view bytes) {
  Fields in(bytes);
  Properties properties;
  properties.flags = in.read<std::uint16_t>();
  const auto has = [&properties](std::uint16_t flag) { return (properties.flags & flag) != 0; };
  if (has(kUnknownProperties)) refuse(Code::frame_error, "a content header flags a property that does not exist");
  if (has(kContentType)) properties.content_type = in.short_string();
  if (has(kContentEncoding)) properties.content_encoding = in.short_string();
  if (has(kHeaders)) properties.table = in.long_string();
  if (has(kDeliveryMode)) properties.delivery_mode = in.read<std::uint8_t>();
  if (has(kPriority)) properties.priority = in.read<std::uint8_t>();
  if (has(kCorrelationId)) properties.correlation_id = in.short_string();
  if (has(kReplyTo)) properties.reply_to = in.short_string();
  properties.tail = in.rest();
  if (has(kExpiration)) properties.expiration = in.short_string();
  if (has(kMessageId)) properties.message_id = in.short_string();
  if (has(kTimestamp)) properties.timestamp = in.read<std::uint64_t>();
  if (has(kType)) properties.type = in.short_string();
  if (has(kUserId)) properties.user_id = in.short_string();
  if (has(kAppId)) properties.app_id = in.short_string();
  if (has(kClusterId)) in.short_string();
  in.finish();
  return properties;
}

Record to_record(std::string_view exchange, const Properties& properties, const FieldTable& headers, Timestamp now,
                 std::string& origin_data, const HiddenRouting& hidden) {
  origin_data.clear();
  ByteWriter out(origin_data);
  const bool hides = !hidden.blind_keys.empty() || hidden.ignores_copy_keys;
  out.write<std::uint8_t>(static_cast<std::uint8_t>(hides ? Layout::hiding : Layout::published));
  if (hides) {
    out.sized(hidden.blind_keys);
    out.write<std::uint8_t>(hidden.ignores_copy_keys ? 1 : 0);
  }
  write_short_string(out, exchange);
  out.write<std::uint16_t>(properties.flags);
  if ((properties.flags & kContentEncoding) != 0) write_short_string(out, properties.content_encoding);
  if ((properties.flags & kDeliveryMode) != 0) out.write<std::uint8_t>(properties.delivery_mode);
  out.sized(headers.canonical() ? std::string_view() : properties.table);
  out.bytes(properties.tail);

  const bool dated = properties.timestamp && *properties.timestamp <= kLastSecond;
  return {.timestamp = dated ? static_cast<Timestamp>(*properties.timestamp) * 1000 : now,
          .headers = headers.fields(),
          .content_type = properties.content_type,
          .correlation_id = properties.correlation_id,
          .reply_to = properties.reply_to,
          .origin_data = origin_data,
          .expires_at = properties.expiration ? now + expiration_ms(*properties.expiration) : 0,
          .priority = properties.priority};
}

std::size_t size_of(const Record& record) {
  std::size_t bytes = record.key.value_or("").size() + record.value.value_or("").size() + record.origin_data.size();
  for (const Header& header : record.headers) bytes += header.name.size() + header.value.size();
  return bytes;
}

Drop drop_for(const Error& error) {
  if (error.code == Errc::denied) return Drop::denied;
  return error.code == Errc::limit_reached ? Drop::overflowed : Drop::refused;
}

std::string bridged_origin_data() { return {static_cast<char>(Layout::bridged)}; }

Outgoing::Outgoing(const Record& record, PartitionIndex partition, bool written_by_amqp, std::string_view queue)
    : record_(record), partition_(partition), routing_key_(queue) {
  if (!written_by_amqp) {
    adopt_foreign();
    return;
  }
  Fields in(record.origin_data);
  const auto layout = static_cast<Layout>(in.read<std::uint8_t>());
  if (layout == Layout::bridged) {
    exchange_ = kBridgeTopic;
    adopt_foreign();
    return;
  }
  foreign_ = false;
  routing_key_ = record.key.value_or("");
  if (layout == Layout::hiding) hidden_ = {in.sized(), in.read<std::uint8_t>() != 0};
  exchange_ = in.short_string();
  properties_.flags = in.read<std::uint16_t>();
  if ((properties_.flags & kContentEncoding) != 0) properties_.content_encoding = in.short_string();
  if ((properties_.flags & kDeliveryMode) != 0) properties_.delivery_mode = in.read<std::uint8_t>();
  properties_.table = in.sized();
  properties_.tail = in.rest();
  if ((layout != Layout::published && layout != Layout::hiding) || !in.ok()) {
    refuse(Code::internal_error, "the message at offset ", record.offset, " of queue ", quote(queue),
           " is stored in layout ", static_cast<int>(layout), ", which this release cannot read");
  }
}

void Outgoing::adopt_foreign() {
  const bool key_fits = is_short_text(record_.key);
  if (key_fits) routing_key_ = *record_.key;
  key_in_header_ = record_.key && !key_fits;
  std::uint16_t& flags = properties_.flags;
  flags = kHeaders | kDeliveryMode;
  if (is_short_text(record_.content_type)) flags |= kContentType;
  if (is_short_text(record_.correlation_id)) flags |= kCorrelationId;
  if (is_short_text(record_.reply_to)) flags |= kReplyTo;
  if (record_.priority != 0) flags |= kPriority;
  if (record_.timestamp >= 0 && static_cast<std::uint64_t>(record_.timestamp / 1000) <= kLastSecond) {
    flags |= kTimestamp;
  }
  properties_.delivery_mode = record_.assurance == Assurance::at_most_once ? 1 : 2;
}

void Outgoing::stamp(std::string_view name, std::int64_t value) {
  properties_.flags |= kHeaders;
  stamp_name_ = name;
  stamp_value_ = value;
}

void Outgoing::write_properties(std::string& out, std::size_t limit) const {
  const auto has = [this](std::uint16_t flag) { return (properties_.flags & flag) != 0; };
  const std::string_view correlation_id = has(kCorrelationId) ? record_.correlation_id.value_or("") : "";
  const std::string_view reply_to = has(kReplyTo) ? record_.reply_to.value_or("") : "";
  const std::size_t start = out.size();
  ByteWriter writer(out);
  writer.write<std::uint16_t>(properties_.flags);
  if (has(kContentType)) write_short_string(writer, record_.content_type.value_or(""));
  if (has(kContentEncoding)) write_short_string(writer, properties_.content_encoding);
  if (has(kHeaders)) {
    writer.write<std::uint32_t>(0);
    const std::size_t table_at = out.size();
    const std::size_t after_table = has(kDeliveryMode) + has(kPriority) + has(kCorrelationId) + correlation_id.size() +
                                    has(kReplyTo) + reply_to.size() + (foreign_ ? 8 : properties_.tail.size());
    // All other properties together are well below the smallest frame.
    const std::size_t room = limit - (table_at - start) - after_table;
    foreign_ || !stamp_name_.empty() ? write_fitted_table(out, room) : write_own_table(out, room);
    writer.patch<std::uint32_t>(table_at - 4, out.size() - table_at);
  }
  if (has(kDeliveryMode)) writer.write<std::uint8_t>(properties_.delivery_mode);
  if (has(kPriority)) writer.write<std::uint8_t>(record_.priority);
  if (has(kCorrelationId)) write_short_string(writer, correlation_id);
  if (has(kReplyTo)) write_short_string(writer, reply_to);
  if (foreign_ && has(kTimestamp)) writer.write<std::uint64_t>(record_.timestamp / 1000);
  writer.bytes(properties_.tail);
}

void Outgoing::write_own_table(std::string& out, std::size_t room) const {
  const std::size_t start = out.size();
  if (properties_.table.empty()) {
    for (const Header& header : record_.headers) write_field(out, header);
  } else {
    out += properties_.table;
  }
  if (out.size() - start <= room) return;
  // The publisher had agreed on larger frames than this reader.
  out.resize(start);
  write_fitted_table(out, room);
}

void Outgoing::write_fitted_table(std::string& out, std::size_t room) const {
  std::vector<std::size_t> starts;
  std::size_t omitted = 0;
  const auto add = [&](const Header& header) {
    const std::size_t start = out.size();
    if (write_field(out, header, foreign_ ? Spelling::portable : Spelling::exact)) {
      starts.push_back(start);
    } else {
      ++omitted;
    }
  };
  const auto add_unless_flagged = [&](std::uint16_t flag, std::string_view name, std::optional<std::string_view> text) {
    if (text && (properties_.flags & flag) == 0) add({name, HeaderType::text, *text});
  };

  for (const Header& header : record_.headers) {
    if (!stamp_name_.empty() && header.name == stamp_name_) continue;
    if (!foreign_ || (header.name != kPartitionHeader && header.name != kOffsetHeader)) add(header);
  }
  if (key_in_header_) add({kKeyHeader, HeaderType::bytes, *record_.key});
  add_unless_flagged(kContentType, "content-type", record_.content_type);
  add_unless_flagged(kCorrelationId, "correlation-id", record_.correlation_id);
  add_unless_flagged(kReplyTo, "reply-to", record_.reply_to);
  room -= kReservedTableBytes;
  if (!starts.empty() && out.size() - starts.front() > room) omitted += drop_largest(out, std::move(starts), room);

  if (omitted != 0) write_number<std::int32_t>(out, kOmittedHeader, HeaderType::int32, omitted);
  if (!stamp_name_.empty()) write_number<std::int64_t>(out, stamp_name_, HeaderType::int64, stamp_value_);
  if (!foreign_) return;
  write_number<std::int32_t>(out, kPartitionHeader, HeaderType::int32, partition_);
  write_number<std::int64_t>(out, kOffsetHeader, HeaderType::int64, record_.offset);
}

}  // namespace braid::amqp
