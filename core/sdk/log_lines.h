#pragma once
#include <string>
#include <string_view>

#include "braid/logging.h"

// What the log and the audit log have in common.
namespace braid {

// The present time, as RFC 3339 has it.
std::string log_time();
// In quotes and on one line. What is not UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

bool logs_at(LogLevel level);
// Writes an audit event, which is a JSON object, to the log, whatever the level.
void log_audit_event(std::string_view event);

}  // namespace braid
