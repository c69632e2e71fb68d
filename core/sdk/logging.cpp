#include "braid/logging.h"

#include <fmt/chrono.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>
#include <nlohmann/json.hpp>

#include "braid/text.h"
#include "log_lines.h"
#include "log_output.h"
#include "secrets.h"

namespace braid {
namespace {

std::atomic<LogLevel> least_level = LogLevel::info;
std::atomic<LogFormat> log_format = LogFormat::text;

void write_line(std::string_view line) {
  static spdlog::logger logger = [] {
    spdlog::logger made("braid", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  logger.log(spdlog::level::info, line);
}

std::string_view name_of(LogLevel level) {
  constexpr std::array<std::string_view, 4> kNames{"debug", "info", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(level));
}

// A message that missed quote() still can neither forge a line nor steer a terminal.
std::string without_controls(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      plain += concat("\\x", to_hex({&c, 1}));
    } else {
      plain += c;
    }
  }
  return plain;
}

std::string json_line(LogLevel level, std::string_view message, std::string_view more) {
  return concat(R"({"time":")", log_time(), R"(","level":")", name_of(level), R"(","message":)", json_string(message),
                more, '}');
}

}  // namespace

std::string log_time() {
  const auto now =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch());
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(std::time_t{now.count() / 1000}), now.count() % 1000);
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

bool logs_at(LogLevel level) { return level >= least_level; }

void write_log(LogLevel level, std::string_view message) {
  if (!logs_at(level)) return;
  const std::string concealed = conceal_secrets(message);
  if (log_format == LogFormat::json) return write_line(json_line(level, concealed, ""));
  write_line(concat(log_time(), ' ', name_of(level), ' ', without_controls(concealed)));
}

void log_audit_event(std::string_view event) {
  if (log_format == LogFormat::json)
    return write_line(json_line(LogLevel::info, "audit", concat(R"(,"audit":)", event)));
  write_line(concat(log_time(), " info audit ", event));
}

void set_log_level(LogLevel level) { least_level = level; }

void set_log_format(LogFormat format) { log_format = format; }

}  // namespace braid
