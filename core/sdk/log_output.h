#pragma once
#include <cstdint>
#include <string>

#include "braid/result.h"

// Where and how the log and the audit log are written. This is between the host and libbraid.so, and no part of the
// SDK.
namespace braid {

enum class LogFormat : std::uint8_t { text, json };

// The default is text.
void set_log_format(LogFormat format);

struct AuditOutput {
  std::string path;  // Empty for the log, whatever its level.
  std::int64_t max_file_bytes = std::int64_t{16} << 20;
  std::int64_t older_files = 4;  // PATH.1, the newest, to PATH.N.
};

// Until this is called, events go to the log at level info. Calling it again opens the file again. If that fails,
// nothing changes.
Status open_audit_log(const AuditOutput& output);
// How many events went to the log because the file did not take them.
std::int64_t audit_failures();

}  // namespace braid
