#include "native/fields.h"

#include <protozero/pbf_reader.hpp>

#include "braid/bytes.h"
#include "braid/text.h"

namespace braid::native {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Offers each field to `take`, which says whether it consumed it.
template <typename Take>
void scan(std::string_view bytes, Take take) {
  try {
    pbf_reader reader(bytes.data(), bytes.size());
    while (reader.next()) {
      if (!take(reader)) reader.skip();
    }
  } catch (const protozero::exception& error) {
    throw Malformed(concat("bad protobuf: ", error.what()));
  }
}

std::string_view take_text(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

[[noreturn]] void missing(FieldNumber field) { throw Malformed(concat("required field ", field, " is missing")); }

}  // namespace

Fields::Fields(std::string_view bytes) : bytes_(bytes) {
  scan(bytes, [this](pbf_reader& reader) {
    const FieldNumber field = reader.tag();
    if (field >= kSlots) return false;
    const std::uint32_t bit = std::uint32_t{1} << field;
    if (reader.wire_type() == pbf_wire_type::varint) {
      slots_[field].value = reader.get_uint64();
      numbers_ |= bit;
      texts_ &= ~bit;
      return true;
    }
    if (reader.wire_type() != pbf_wire_type::length_delimited) return false;
    const std::string_view text = take_text(reader);
    slots_[field] = {text.size(), text.data()};
    texts_ |= bit;
    numbers_ &= ~bit;
    return true;
  });
}

std::uint64_t Fields::number(FieldNumber field) const {
  if (!has_number(field)) missing(field);
  return slots_[field].value;
}

std::string_view Fields::text(FieldNumber field) const {
  if (!has_text(field)) missing(field);
  return {slots_[field].text, slots_[field].value};
}

std::vector<std::uint64_t> Fields::numbers(FieldNumber field) const {
  std::vector<std::uint64_t> values;
  if (!has_number(field) && !has_text(field)) return values;
  scan(bytes_, [&](pbf_reader& reader) {
    if (reader.tag() != field) return false;
    if (reader.wire_type() == pbf_wire_type::varint) {
      values.push_back(reader.get_uint64());
      return true;
    }
    if (reader.wire_type() != pbf_wire_type::length_delimited) return false;
    for (const std::uint64_t value : reader.get_packed_uint64()) values.push_back(value);
    return true;
  });
  return values;
}

std::vector<std::string_view> Fields::texts(FieldNumber field) const {
  std::vector<std::string_view> values;
  scan(bytes_, [&](pbf_reader& reader) {
    if (reader.tag() != field || reader.wire_type() != pbf_wire_type::length_delimited) return false;
    values.push_back(take_text(reader));
    return true;
  });
  return values;
}

Frame parse_frame(std::string_view bytes) {
  ByteReader in(bytes);
  const std::string_view envelope = in.bytes(in.read<std::uint32_t>());
  if (!in.ok()) throw Malformed("the command is longer than its frame");

  Frame frame{.payload = in.rest()};
  FieldNumber type = 0;
  FieldNumber body_field = 0;
  scan(envelope, [&](pbf_reader& reader) {
    if (reader.tag() == field::Envelope::kType && reader.wire_type() == pbf_wire_type::varint) {
      type = reader.get_uint32();
      return true;
    }
    if (reader.wire_type() != pbf_wire_type::length_delimited || (type != 0 && reader.tag() != type)) return false;
    body_field = reader.tag();
    frame.body = take_text(reader);
    return true;
  });
  if (type == 0) throw Malformed("the command has no type");
  if (body_field != type) frame.body = {};
  frame.command = static_cast<Command>(type);
  return frame;
}

MessageId parse_message_id(std::string_view bytes) {
  const Fields id(bytes);
  return {{static_cast<LedgerId>(id.number(field::MessageId::kLedger)),
           static_cast<std::int64_t>(id.number(field::MessageId::kEntry))},
          id.numbers(field::MessageId::kAckSet)};
}

}  // namespace braid::native
