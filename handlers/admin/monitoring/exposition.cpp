#include "admin/monitoring/exposition.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "braid/text.h"

namespace braid::admin {
namespace {

bool is_name(std::string_view text) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && (text.front() < '0' || text.front() > '9') && std::ranges::all_of(text, fits);
}

bool is_valid(const Metric& metric) {
  return is_name(metric.name) && is_utf8(metric.help) && std::ranges::all_of(metric.labels, [](const auto& label) {
           return is_name(label.first) && is_utf8(label.second);
         });
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  return out;
}

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  if (value == std::trunc(value) && std::abs(value) < 1e18) return concat(static_cast<std::int64_t>(value));
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string sample_of(const Metric& metric) {
  std::string labels;
  for (const auto& [name, value] : metric.labels) {
    labels += concat(labels.empty() ? '{' : ',', name, "=\"", escaped(value, "\\\n\""), '"');
  }
  return concat(metric.name, labels, labels.empty() ? " " : "} ", number(metric.value), '\n');
}

}  // namespace

std::string exposition_of(std::vector<Metric> metrics) {
  std::erase_if(metrics, [](const Metric& metric) { return !is_valid(metric); });
  std::ranges::sort(metrics, [](const Metric& a, const Metric& b) {
    return a.name != b.name ? a.name < b.name : a.labels < b.labels;
  });
  std::string text;
  std::string_view family;
  for (const Metric& metric : metrics) {
    if (metric.name != family) {
      family = metric.name;
      text += concat("# HELP ", family, ' ', escaped(metric.help, "\\\n"), "\n# TYPE ", family,
                     metric.kind == Metric::Kind::counter ? " counter\n" : " gauge\n");
    }
    text += sample_of(metric);
  }
  return text;
}

}  // namespace braid::admin
