#include "words.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <numeric>
#include <optional>
#include <span>

#include "braid/text.h"
#include "failure.h"
#include "host/setting_value.h"

namespace braid::cli {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t factor;
};

constexpr std::array<Unit, 5> kSizes{
    {{"TiB", 1LL << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"B", 1}}};
constexpr std::array<Unit, 3> kDecimalSizes{{{"TB", 1'000'000'000'000}, {"GB", 1'000'000'000}, {"MB", 1'000'000}}};
constexpr std::array<Unit, 5> kDurations{{{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1'000}, {"ms", 1}}};

std::optional<std::string> in_whole_units(std::int64_t value, std::span<const Unit> units) {
  if (value == 0) return "0";
  for (const Unit& unit : units) {
    if (value % unit.factor == 0) return concat(value / unit.factor, unit.name);
  }
  return std::nullopt;
}

std::optional<std::int64_t> parse_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

// The zone is required: the operator's and the broker's may differ.
std::optional<std::int64_t> parse_time(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  std::int64_t ms = 0;
  if (*rest == '.') {
    ++rest;
    for (int weight = 100; *rest >= '0' && *rest <= '9'; weight /= 10, ++rest) ms += (*rest - '0') * weight;
  }
  rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const std::tm given = parts;
  const std::int64_t seconds = ::timegm(&parts) - given.tm_gmtoff;
  if (parts.tm_mday != given.tm_mday || seconds < 0) return std::nullopt;  // Such as February 30.
  return seconds * 1000 + ms;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = costs[i];
      costs[i] = std::min({replaced, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

[[noreturn]] void refuse(std::string_view what, std::string_view text, std::string_view expected) {
  throw Failure(Exit::usage, concat(what, " cannot be ", quote(text), "; give ", expected));
}

}  // namespace

std::string size_text(std::int64_t bytes) {
  const auto* unit = std::ranges::find_if(kSizes, [bytes](const Unit& each) { return bytes >= each.factor; });
  if (unit == kSizes.end() || unit->factor == 1) return concat(bytes, " B");
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.1f ", static_cast<double>(bytes) / static_cast<double>(unit->factor));
  return concat(digits, unit->name);
}

std::string age_text(std::int64_t ms) {
  for (std::size_t i = 0; i < 3; ++i) {
    const Unit &large = kDurations[i], &small = kDurations[i + 1];
    if (ms >= large.factor)
      return concat(ms / large.factor, large.name, ' ', ms % large.factor / small.factor, small.name);
  }
  return concat(std::max<std::int64_t>(ms, 0) / 1000, 's');
}

std::string time_text(std::int64_t time) {
  const std::time_t seconds = time / 1000;
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  char text[48];
  return {text, std::strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

std::string rate_text(double per_second) {
  char digits[32];
  std::snprintf(digits, sizeof digits, per_second > 0 && per_second < 10 ? "%.1f" : "%.0f", per_second);
  return digits;
}

std::string exact_size(std::int64_t bytes) {
  return in_whole_units(bytes, kDecimalSizes).value_or(*in_whole_units(bytes, kSizes));
}

std::string exact_duration(std::int64_t ms) { return *in_whole_units(ms, kDurations); }

std::string counted(std::int64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

std::int64_t now() {
  return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::int64_t read_number(std::string_view what, std::string_view text, std::int64_t least, std::int64_t most) {
  const std::optional<std::int64_t> number = parse_number(text);
  if (number && *number >= least && *number <= most) return *number;
  refuse(what, text, concat("a whole number from ", least, most == INT64_MAX ? " up" : concat(" to ", most)));
}

std::int64_t read_size(std::string_view what, std::string_view text) {
  if (const std::optional<std::int64_t> bytes = host::parse_size(text)) return *bytes;
  refuse(what, text, "a size in whole units, such as 4096, 64KiB, 10MB or 1GiB");
}

std::int64_t read_duration(std::string_view what, std::string_view text) {
  if (const std::optional<Duration> duration = host::parse_duration(text)) return duration->count();
  refuse(what, text, "a duration in whole units, such as 250ms, 30s, 5m, 1h or 7d");
}

std::string Position::word() const {
  return std::array{"earliest", "latest", "offset", "time"}.at(static_cast<std::size_t>(kind));
}

Position read_position(std::string_view what, std::string_view text) {
  using enum Position::Kind;
  if (text == "earliest") return {earliest};
  if (text == "latest") return {latest};
  if (const std::optional<std::int64_t> number = parse_number(text); number >= 0) return {offset, *number};
  if (const std::optional<Duration> ago = host::parse_duration(text)) {
    return {time, std::max<std::int64_t>(now() - ago->count(), 0)};
  }
  if (const std::optional<std::int64_t> at = parse_time(std::string(text))) return {time, *at};
  refuse(what, text,
         "earliest, latest, an offset, an age such as 15m, or a time with its zone such as 2026-03-01T09:30:00Z");
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    items.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) text.append(&item == items.data() ? "" : separator).append(item);
  return text;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices) {
  std::string best;
  std::size_t least = 3;
  for (const std::string& choice : choices) {
    const bool cut_short = word.size() >= 3 && choice.starts_with(word);
    const std::size_t distance = cut_short ? 1 : edit_distance(word.substr(0, 64), choice);
    if (distance >= least || distance >= word.size()) continue;
    least = distance;
    best = concat("; did you mean ", choice, '?');
  }
  return best;
}

}  // namespace braid::cli
