#include "input.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "braid/text.h"
#include "failure.h"
#include "words.h"

namespace braid::cli {
namespace {

constexpr std::size_t kReadBytes = 64 << 10;
constexpr std::size_t kMaxSecretBytes = 64 << 10;

[[noreturn]] void refuse(const std::string& name, std::string_view cause) {
  throw Failure(Exit::failed, concat("cannot read ", name, ": ", cause));
}

bool is_readable(int descriptor, int timeout_ms) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  return ::poll(&wanted, 1, timeout_ms) == 1;
}

}  // namespace

Input::Input(const std::string& path)
    : name_(path == "-" ? "standard input" : quote(path)),
      descriptor_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) refuse(name_, std::generic_category().message(errno));
}

Input::~Input() { ::close(descriptor_); }

std::string Input::read_all(std::size_t limit) {
  while (!ended_ && buffer_.size() <= limit) fill();
  if (buffer_.size() > limit) refuse(name_, concat("it has more than ", exact_size(limit)));
  return std::move(buffer_);
}

std::optional<std::string> Input::read_line(std::size_t limit) {
  while (!has_line() && searched_ - start_ <= limit) fill();
  if (start_ == buffer_.size()) return std::nullopt;
  ++line_number_;
  if (searched_ - start_ > limit) refuse(name_, concat("line ", line_number_, " has more than ", exact_size(limit)));
  std::string line = buffer_.substr(start_, searched_ - start_);
  const bool has_lf = searched_ < buffer_.size();
  start_ = searched_ = std::min(searched_ + 1, buffer_.size());
  if (line.ends_with('\r')) line.pop_back();
  if (line_number_ > 1) return line;
  if (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff")) refuse(name_, "it is UTF-16; save it as UTF-8");
  if (!has_lf && line.find('\r') != std::string::npos)
    refuse(name_, "its lines end in CR alone; save it with LF or CRLF");
  return line.starts_with("\xef\xbb\xbf") ? line.substr(3) : line;
}

bool Input::would_wait() {
  if (!has_line() && is_readable(descriptor_, 0)) fill();
  return !has_line();
}

void Input::fill() {
  buffer_.erase(0, start_);
  searched_ -= start_;
  start_ = 0;
  char bytes[kReadBytes];
  is_readable(descriptor_, -1);  // Stdin may have been left non-blocking.
  const ssize_t count = ::read(descriptor_, bytes, sizeof bytes);
  if (count < 0 && errno != EINTR && errno != EAGAIN) refuse(name_, std::generic_category().message(errno));
  if (count > 0) buffer_.append(bytes, count);
  ended_ = count == 0;
}

bool Input::has_line() {
  searched_ = std::min(buffer_.find('\n', searched_), buffer_.size());
  return ended_ || searched_ < buffer_.size();
}

std::string read_secret(const std::string& path) {
  Input input(path);
  std::string secret;
  while (const std::optional<std::string> line = input.read_line(kMaxSecretBytes)) {
    if (line->find_first_not_of(" \t") == std::string::npos) continue;
    if (!secret.empty()) refuse(input.name(), "it has several lines, and should hold only the secret");
    secret = *line;
  }
  if (secret.empty()) refuse(input.name(), "it is empty, and should hold the secret");
  if (secret.find('\0') != std::string::npos) refuse(input.name(), "it is not text; save it as UTF-8");
  return secret;
}

}  // namespace braid::cli
