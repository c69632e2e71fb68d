#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace braid {

// Joins strings, characters and numbers.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto add = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (add(parts), ...);
  return text;
}

// A user's text, made safe for a log line or an error message: in quotes, control characters
// escaped, and shortened if very long.
std::string quote(std::string_view text);

bool is_utf8(std::string_view text);
std::string to_hex(std::string_view bytes);
// The standard alphabet, padded.
std::string to_base64(std::string_view bytes);
// Padding is optional. Nothing if `text` is not base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace braid
