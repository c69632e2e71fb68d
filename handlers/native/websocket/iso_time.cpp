#include "native/websocket/iso_time.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "braid/text.h"

namespace braid::native::websocket {
namespace {

constexpr Timestamp kEndOfYear9999 = 253'402'300'799'999;

// As with ByteReader, a mismatch makes ok() false for good.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool finished() const { return ok_ && rest_.empty(); }
  bool at_digit() const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; }

  bool skip(std::string_view any_of) {
    if (rest_.empty() || any_of.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(std::string_view any_of) { ok_ = skip(any_of) && ok_; }

  int number(int digits, int max) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits, rest_.remove_prefix(1)) value = value * 10 + (rest_.front() - '0');
    ok_ = ok_ && digits == 0 && value <= max;
    return value;
  }

  int number_after(std::string_view any_of, int max) {
    expect(any_of);
    return number(2, max);
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

Duration read_time_of_day(Scanner& in) {
  Duration time = std::chrono::hours(in.number_after("Tt", 23));
  time += std::chrono::minutes(in.number_after(":", 59));
  if (!in.skip(":")) return time;
  time += std::chrono::seconds(in.number(2, 59));
  if (!in.skip(".")) return time;
  for (int weight = 100; in.at_digit(); weight /= 10) time += Duration(weight * in.number(1, 9));
  return time;
}

Duration read_offset(Scanner& in) {
  if (in.skip("Zz")) return {};
  const bool behind = in.skip("-");
  if (!behind) in.expect("+");
  Duration offset = std::chrono::hours(in.number(2, 18));
  if (in.skip(":")) offset += std::chrono::minutes(in.number(2, 59));
  return behind ? -offset : offset;
}

}  // namespace

std::string format_time(Timestamp time) {
  time = std::clamp<Timestamp>(time, 0, kEndOfYear9999);
  const std::time_t seconds = time / 1000;
  std::tm parts{};
  std::array<char, 24> text{};
  const std::size_t size = std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S.", gmtime_r(&seconds, &parts));
  return concat(std::string_view(text.data(), size), std::to_string(1000 + time % 1000).substr(1), 'Z');
}

std::optional<Timestamp> parse_time(std::string_view text) {
  Scanner in(text);
  const std::chrono::year year(in.number(4, 9999));
  const int month = in.number_after("-", 12);
  const std::chrono::year_month_day date = year / month / in.number_after("-", 31);
  const Duration time_of_day = read_time_of_day(in);
  const Duration offset = read_offset(in);
  if (!in.finished() || !date.ok()) return std::nullopt;
  return (std::chrono::sys_days(date).time_since_epoch() + time_of_day - offset).count();
}

}  // namespace braid::native::websocket
