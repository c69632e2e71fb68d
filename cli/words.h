#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Quantities and lists as people read and type them. Times are milliseconds since 1970.
namespace braid::cli {

std::string size_text(std::int64_t bytes);   // Rounded: "1.5 GiB".
std::string age_text(std::int64_t ms);       // Rounded: "3h 20m".
std::string time_text(std::int64_t time);    // "2026-03-01T09:30:00Z".
std::string rate_text(double per_second);    // Rounded: "0.5", "1200".
std::string exact_size(std::int64_t bytes);  // As it would be typed: "1536MiB".
std::string exact_duration(std::int64_t ms);
std::string counted(std::int64_t count, std::string_view noun);  // "1 topic", "2 topics".

std::int64_t now();
// These throw a usage Failure that names `what`.
std::int64_t read_number(std::string_view what, std::string_view text, std::int64_t least,
                         std::int64_t most = INT64_MAX);
std::int64_t read_size(std::string_view what, std::string_view text);
std::int64_t read_duration(std::string_view what, std::string_view text);

// A place in a topic.
struct Position {
  enum class Kind : std::uint8_t { earliest, latest, offset, time };
  Kind kind = Kind::earliest;
  std::int64_t value = 0;

  bool has_value() const { return kind == Kind::offset || kind == Kind::time; }
  std::string word() const;  // The kind's name.
};
// "earliest", "latest", an offset, a duration that counts back from now, or an RFC 3339 time.
Position read_position(std::string_view what, std::string_view text);

std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& items, std::string_view separator = ",");
// "; did you mean X?" for the choice that `word` is most likely a slip for, or nothing.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices);

}  // namespace braid::cli
