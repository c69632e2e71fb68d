#pragma once
#include "braid/text.h"
#include "schemas/parsed.h"

// What lies behind parse(). All of it reports a failure by throwing Error.
namespace braid::schemas {

inline constexpr std::size_t kMaxNameBytes = 1024;
inline constexpr std::size_t kMaxReasons = 10;

template <typename... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw Error{Errc::invalid_argument, concat(parts...)};
}

template <typename... Parts>
[[noreturn]] void refuse_size(const Parts&... parts) {
  throw Error{Errc::too_large, concat(parts...)};
}

std::unique_ptr<Parsed> parse_avro(std::string_view text, std::span<const Import> imports, Budget& budget);
std::unique_ptr<Parsed> parse_json_schema(std::string_view text, std::span<const Import> imports, Budget& budget);
std::unique_ptr<Parsed> parse_protobuf(std::string_view text, std::span<const Import> imports, Budget& budget);
std::unique_ptr<Parsed> parse_opaque(std::string_view encoding, std::string_view text, Budget& budget);
std::unique_ptr<Parsed> parse_protobuf_native(std::string_view text, Budget& budget);
std::unique_ptr<Parsed> parse_key_value(std::string_view text, Budget& budget);

// The text of a file under confluent/ or google/type/, which clients import with no reference. Empty for any other.
std::string built_in_proto(std::string_view name);

}  // namespace braid::schemas
