#include "terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <boost/locale/utf.hpp>
#include <cerrno>
#include <chrono>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cwchar>
#include <system_error>

#include "braid/text.h"
#include "failure.h"

namespace braid::cli {
namespace {

namespace utf = boost::locale::utf;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kClearLine = "\r\x1b[K";

volatile std::sig_atomic_t progress_shown = 0;
volatile std::sig_atomic_t echo_hidden = 0;
termios usual_modes;
Clock::time_point next_progress = Clock::now() + std::chrono::milliseconds(700);

// Questions use it, so that stdin and stdout stay free for pipes. Below 0 if the process has none.
int own_terminal() {
  static const int descriptor = ::open("/dev/tty", O_RDWR | O_CLOEXEC);
  return descriptor;
}

bool output_is_pipe() {
  struct stat output {};
  return ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{.fd = descriptor, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

// Dying by the signal tells a calling shell to stop its loop too.
[[noreturn]] void end_by(int signal) {
  if (echo_hidden != 0) ::tcsetattr(own_terminal(), TCSANOW, &usual_modes);
  if (progress_shown != 0) write_all(STDERR_FILENO, kClearLine);
  struct sigaction usual {};
  usual.sa_handler = SIG_DFL;
  ::sigaction(signal, &usual, nullptr);
  ::raise(signal);
  ::_exit(128 + signal);
}

void tidy_up_on_signals() {
  struct sigaction tidy {};
  tidy.sa_handler = end_by;
  tidy.sa_flags = SA_NODEFER;
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) ::sigaction(signal, &tidy, nullptr);
}

// Below 0 for what is not printable. The user's own locale may know nothing but ASCII.
int columns_of(utf::code_point point) {
  if (point < 0x7f) return point >= ' ' ? 1 : -1;
  const bool hides_or_reorders = point == 0x61c || point == 0x200b || point == 0x200e || point == 0x200f ||
                                 (point >= 0x2028 && point <= 0x202e) || (point >= 0x2060 && point <= 0x2069) ||
                                 point == 0xfeff;
  if (hides_or_reorders) return -1;
  static const auto unicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto previous = ::uselocale(unicode);
  const int columns = ::wcwidth(static_cast<wchar_t>(point));
  ::uselocale(previous);
  return columns;
}

std::string spelt_out(utf::code_point point) {
  if (point == '\n') return "\\n";
  if (point == '\r') return "\\r";
  if (point == '\t') return "\\t";
  char text[16];
  std::snprintf(text, sizeof text, point < 0x80 ? "\\x%02x" : "\\u{%x}", static_cast<unsigned>(point));
  return text;
}

// Unbuffered, so that it takes nothing that was typed for the next reader.
std::string read_answer() {
  std::string line;
  for (char next = 0; ::read(own_terminal(), &next, 1) == 1 && next != '\n';) line += next;
  return line;
}

}  // namespace

bool input_is_terminal() { return ::isatty(STDIN_FILENO) == 1; }

bool output_is_terminal() {
  static const bool terminal = ::isatty(STDOUT_FILENO) == 1;
  return terminal;
}

std::string harmless(std::string_view text) {
  std::string shown;
  for (const auto* next = text.begin(); next != text.end();) {
    const auto* start = next;
    const utf::code_point point = utf::utf_traits<char>::decode(next, text.end());
    if (point == utf::illegal || point == utf::incomplete) {
      next = start + 1;
      shown += concat("\\x", to_hex({start, next}));
    } else if (columns_of(point) < 0) {
      shown += spelt_out(point);
    } else {
      shown.append(start, next);
    }
  }
  return shown;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for (const auto* next = text.begin(); next != text.end();) {
    width += columns_of(utf::utf_traits<char>::decode(next, text.end()));
  }
  return width;
}

void print(std::string_view bytes) {
  if (bytes.empty()) return;
  if (output_is_terminal() || output_is_pipe()) clear_progress();
  // The program that reads the pipe may now write to the same terminal.
  if (output_is_pipe()) next_progress = Clock::time_point::max();
  if (write_all(STDOUT_FILENO, bytes)) return;
  if (errno == EPIPE) end_by(SIGPIPE);
  throw Failure(Exit::failed, concat("cannot write to standard output: ", std::generic_category().message(errno)));
}

void end_if_output_is_closed() {
  pollfd output{.fd = STDOUT_FILENO};
  if (::poll(&output, 1, 0) == 1 && (output.revents & POLLERR) != 0) end_by(SIGPIPE);
}

void say(std::string_view line) { print(harmless(line) + '\n'); }

void note(std::string_view line) {
  clear_progress();
  write_all(STDERR_FILENO, harmless(line) + '\n');
}

void show_progress(std::string_view text) {
  static const bool terminal = ::isatty(STDERR_FILENO) == 1;
  if (!terminal || Clock::now() < next_progress) return;
  next_progress = Clock::now() + std::chrono::milliseconds(200);
  tidy_up_on_signals();
  progress_shown = 1;
  write_all(STDERR_FILENO, concat(kClearLine, harmless(text)));
}

void clear_progress() {
  if (progress_shown != 0) write_all(STDERR_FILENO, kClearLine);
  progress_shown = 0;
}

bool can_ask() { return own_terminal() >= 0; }

bool ask_yes_or_no(std::string_view question) {
  clear_progress();
  write_all(own_terminal(), concat(harmless(question), " [y/N] "));
  const std::string answer = read_answer();
  return answer == "y" || answer == "Y" || answer == "yes";
}

std::string ask_secret(std::string_view prompt) {
  clear_progress();
  ::tcgetattr(own_terminal(), &usual_modes);
  termios hidden = usual_modes;
  hidden.c_lflag = (hidden.c_lflag & ~static_cast<tcflag_t>(ECHO)) | ECHONL;
  tidy_up_on_signals();
  echo_hidden = 1;
  ::tcsetattr(own_terminal(), TCSAFLUSH, &hidden);
  write_all(own_terminal(), concat(harmless(prompt), ": "));
  std::string secret = read_answer();
  ::tcsetattr(own_terminal(), TCSANOW, &usual_modes);
  echo_hidden = 0;
  return secret;
}

}  // namespace braid::cli
