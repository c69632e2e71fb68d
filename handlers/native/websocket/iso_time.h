#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "braid/types.h"

namespace braid::native::websocket {

// As "2026-01-02T03:04:05.678Z". A time outside the years 1970 to 9999 becomes the nearest one inside.
std::string format_time(Timestamp time);
// Seconds and their fraction are optional; "Z" or an offset such as "+01:00" is not.
std::optional<Timestamp> parse_time(std::string_view text);

}  // namespace braid::native::websocket
