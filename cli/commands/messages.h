#pragma once
#include "shared.h"

// Messages as the API spells them.
namespace braid::cli {

inline constexpr std::int64_t kMaxMessageBytes = 128 << 20;

std::string bytes_of(const Json& bytes);
Json as_bytes(const std::string& bytes);
// Such as "trace=7,kind=order".
std::string headers_text(const Json& headers);

// Browses the topic as --partition, --subscription and --kind say.
Route browsing_route(const NamedTopic& topic, const Arguments& arguments);
Route starting_at(const Route& route, const Position& position);

}  // namespace braid::cli
