#include "host/signals.h"

#include <algorithm>

namespace braid::host {

// Threads inherit the mask, so these signals reach only wait().
Signals::Signals() {
  // The write that would raise one of these fails instead, and says why.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigemptyset(&taken_);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&taken_, signal);
  pthread_sigmask(SIG_BLOCK, &taken_, nullptr);
}

Signal Signals::wait(Duration longest) const {
  const std::int64_t milliseconds = std::max<std::int64_t>(longest.count(), 0);
  const timespec timeout{.tv_sec = milliseconds / 1000, .tv_nsec = milliseconds % 1000 * 1'000'000};
  const int signal = sigtimedwait(&taken_, nullptr, &timeout);
  if (signal < 0) return Signal::none;
  return signal == SIGHUP ? Signal::reload : Signal::stop;
}

}  // namespace braid::host
