#include "braid/audit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "braid/text.h"
#include "braid/users.h"
#include "log_lines.h"
#include "log_output.h"
#include "secrets.h"

namespace braid {
namespace {

constexpr std::size_t kLongestField = 4096;

Error last_error() { return {Errc::io, std::generic_category().message(errno)}; }

std::string format_event(const AuditEvent& event, const Status& outcome) {
  std::string line = concat(R"({"time":")", log_time(), '"');
  const auto add = [&line](std::string_view name, std::string_view value) {
    line += concat(",\"", name, "\":", json_string(conceal_secrets(value).substr(0, kLongestField)));
  };
  const std::string_view failure = outcome.is(Errc::denied) ? "denied" : "failed";
  add("user", event.identity.user);
  add("host", event.identity.host);
  add("handler", event.handler);
  add("action", event.action);
  add("namespace", event.space);
  add("target", event.name);
  add("detail", event.detail);
  add("outcome", outcome ? "done" : failure);
  if (!outcome) add("reason", outcome.error().message);
  return line + '}';
}

class AuditLog {
 public:
  Status open(const AuditOutput& output) {
    const std::lock_guard lock(mutex_);
    if (const Status opened = output.path.empty() ? Status() : open_file(output.path); !opened) {
      return Error{Errc::io, concat("cannot open the audit log ", quote(output.path), ": ", opened.error().message,
                                    "; set audit.path to a file in a directory that exists and is writable")};
    }
    output_ = output;
    return {};
  }

  void write(const std::string& event) {
    const std::lock_guard lock(mutex_);
    if (!output_ && !logs_at(LogLevel::info)) return;
    if (!output_ || output_->path.empty()) return log_audit_event(event);
    const Status written = append(*output_, event + '\n');
    if (!std::exchange(failing_, !written) && !written) {
      write_log(LogLevel::error, concat("cannot write the audit log ", quote(output_->path), ": ",
                                        written.error().message, "; its events go to this log meanwhile"));
    }
    if (written) return;
    ++failures_;
    log_audit_event(event);
  }

  std::int64_t failures() {
    const std::lock_guard lock(mutex_);
    return failures_;
  }

 private:
  // Without waiting, as the path may be a pipe's.
  Status open_file(const std::string& path) {
    const int opened = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR);
    if (opened < 0) return last_error();
    if (descriptor_ >= 0) ::close(descriptor_);
    descriptor_ = opened;
    return {};
  }

  Status append(const AuditOutput& output, const std::string& line) {
    if (Status ready = make_room(output, static_cast<std::int64_t>(line.size())); !ready) return ready;
    const off_t size = ::lseek(descriptor_, 0, SEEK_END);
    const ssize_t written = ::write(descriptor_, line.data(), line.size());
    if (written < 0) return last_error();
    if (std::cmp_equal(written, line.size())) return {};
    // Half a line would spoil the next.
    if (size >= 0 && ::ftruncate(descriptor_, size) != 0) return last_error();
    return Error{Errc::io, "there is no room for a whole line"};
  }

  // A device or a symbolic link, such as /dev/stdout, is not rotated.
  Status make_room(const AuditOutput& output, std::int64_t bytes) {
    struct stat file {};
    if (::lstat(output.path.c_str(), &file) != 0) return open_file(output.path);
    if (!S_ISREG(file.st_mode) || file.st_size == 0 || file.st_size + bytes <= output.max_file_bytes) return {};
    for (std::int64_t age = output.older_files; age > 0; --age) {
      const std::string from = age == 1 ? output.path : concat(output.path, '.', age - 1);
      if (std::rename(from.c_str(), concat(output.path, '.', age).c_str()) != 0 && errno != ENOENT) return last_error();
    }
    return open_file(output.path);
  }

  std::mutex mutex_;
  std::optional<AuditOutput> output_;
  int descriptor_ = -1;
  bool failing_ = false;
  std::int64_t failures_ = 0;
};

AuditLog& audit_log() {
  static AuditLog instance;
  return instance;
}

}  // namespace

void write_audit(const AuditEvent& event, const Status& outcome) {
  if (event.identity.user != kInternalUser) audit_log().write(format_event(event, outcome));
}

Status open_audit_log(const AuditOutput& output) { return audit_log().open(output); }

std::int64_t audit_failures() { return audit_log().failures(); }

}  // namespace braid
