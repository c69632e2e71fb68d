#include "records/headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "braid/text.h"

namespace braid {
namespace {

std::string decimal_text(ByteReader& reader) {
  const std::size_t scale = reader.read<std::uint8_t>();
  const std::int64_t unscaled = reader.read<std::int32_t>();
  std::string digits = fmt::format("{:0{}}", std::abs(unscaled), scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, 1, '.');
  return unscaled < 0 ? concat('-', digits) : digits;
}

std::optional<std::string> read_scalar(HeaderType type, ByteReader& reader) {
  switch (type) {
    case HeaderType::boolean:
      return reader.read<std::uint8_t>() != 0 ? "true" : "false";
    case HeaderType::int8:
      return std::to_string(reader.read<std::int8_t>());
    case HeaderType::uint8:
      return std::to_string(reader.read<std::uint8_t>());
    case HeaderType::int16:
      return std::to_string(reader.read<std::int16_t>());
    case HeaderType::uint16:
      return std::to_string(reader.read<std::uint16_t>());
    case HeaderType::int32:
      return std::to_string(reader.read<std::int32_t>());
    case HeaderType::uint32:
      return std::to_string(reader.read<std::uint32_t>());
    case HeaderType::int64:
      return std::to_string(reader.read<std::int64_t>());
    case HeaderType::uint64:
    case HeaderType::timestamp:
      return std::to_string(reader.read<std::uint64_t>());
    case HeaderType::float32:
      return fmt::to_string(std::bit_cast<float>(reader.read<std::uint32_t>()));
    case HeaderType::float64:
      return fmt::to_string(std::bit_cast<double>(reader.read<std::uint64_t>()));
    case HeaderType::decimal:
      return decimal_text(reader);
    default:
      return std::nullopt;
  }
}

// Nothing unless the header is a number or boolean of the right width.
std::optional<std::string> scalar_text(const Header& header) {
  ByteReader reader(header.value);
  std::optional<std::string> text = read_scalar(header.type, reader);
  if (!reader.ok() || !reader.empty()) return std::nullopt;
  return text;
}

bool is_container(HeaderType type) { return type == HeaderType::list || type == HeaderType::map; }

void append_json_string(std::string& json, std::string_view bytes) {
  json += '"';
  if (is_utf8(bytes)) {
    for (const char c : bytes) {
      if (c == '"' || c == '\\') json += '\\';
      if (static_cast<std::uint8_t>(c) < ' ') {
        json += fmt::format("\\u{:04x}", static_cast<int>(c));
      } else {
        json += c;
      }
    }
  } else {
    json += to_base64(bytes);
  }
  json += '"';
}

void append_json(std::string& json, const Header& header, int depth);

// A list or map that is malformed or nested too deeply becomes null.
void append_json_members(std::string& json, const Header& container, int depth) {
  const Result<std::vector<Header>> members = parse_headers(container.value);
  if (depth > kMaxHeaderDepth || !members) {
    json += "null";
    return;
  }
  const bool named = container.type == HeaderType::map;
  json += named ? '{' : '[';
  for (const Header& member : *members) {
    if (&member != members->data()) json += ',';
    if (named) {
      append_json_string(json, member.name);
      json += ':';
    }
    append_json(json, member, depth + 1);
  }
  json += named ? '}' : ']';
}

void append_json(std::string& json, const Header& header, int depth) {
  if (is_container(header.type)) return append_json_members(json, header, depth);
  const std::optional<std::string> scalar = header.type == HeaderType::null ? "null" : scalar_text(header);
  if (!scalar) return append_json_string(json, header.value);
  // JSON has no such numbers.
  if (scalar->ends_with("inf") || scalar->ends_with("nan")) return append_json_string(json, *scalar);
  json += *scalar;
}

}  // namespace

void append_header(std::string& members, const Header& member) {
  ByteWriter writer(members);
  writer.write<std::uint8_t>(static_cast<std::uint8_t>(member.type));
  writer.sized(member.name);
  writer.sized(member.value);
}

Result<std::vector<Header>> parse_headers(std::string_view members) {
  std::vector<Header> headers;
  ByteReader reader(members);
  while (!reader.empty()) headers.push_back(records::read_header(reader));
  if (reader.ok()) return headers;
  return Error{Errc::corrupt,
               concat("member ", headers.size() - 1, " of a header's list or map is cut short or of an unknown type")};
}

std::string header_text(const Header& header) {
  if (header.type == HeaderType::null) return {};
  if (is_container(header.type)) {
    std::string json;
    append_json(json, header, 1);
    return json;
  }
  if (std::optional<std::string> scalar = scalar_text(header)) return std::move(*scalar);
  return std::string(header.value);
}

}  // namespace braid

namespace braid::records {

Header untyped_header(std::string_view name, std::string_view value) {
  return {name, is_utf8(value) ? HeaderType::text : HeaderType::bytes, value};
}

std::span<Header> lift_flat_fields(std::span<Header> headers, Record& record) {
  for (const auto& [name, field] : kFlatFields) {
    const auto last = std::ranges::find(headers.rbegin(), headers.rend(), name, &Header::name);
    if (last == headers.rend() || last->type == HeaderType::null) continue;
    record.*field = last->value;
    std::move(last.base(), headers.end(), std::prev(last.base()));
    headers = headers.first(headers.size() - 1);
  }
  return headers;
}

std::span<Header> FlatHeaders::of(const Record& record) {
  headers_.clear();
  kept_.clear();
  for (Header header : record.headers) {
    // Clients of both formats decode names as UTF-8, and some give up on the message if that fails.
    if (!is_utf8(header.name)) header.name = keep(to_base64(header.name));
    if (header.type != HeaderType::text && header.type != HeaderType::bytes) header.value = keep(header_text(header));
    if (header.type != HeaderType::null) header.type = HeaderType::bytes;
    headers_.push_back(header);
  }
  for (const auto& [name, field] : kFlatFields) {
    if (const auto& value = record.*field) headers_.push_back({name, HeaderType::bytes, *value});
  }
  return headers_;
}

std::string_view FlatHeaders::keep(std::string text) { return kept_.emplace_front(std::move(text)); }

}  // namespace braid::records
