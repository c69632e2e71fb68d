#pragma once
#include <csignal>
#include <cstdint>

#include "braid/types.h"

namespace braid::host {

enum class Signal : std::uint8_t { none, stop, reload };

// Takes over SIGTERM, SIGINT and SIGHUP. Make it before any thread is started.
class Signals {
 public:
  Signals();

  Signal wait(Duration longest) const;

 private:
  sigset_t taken_{};
};

}  // namespace braid::host
