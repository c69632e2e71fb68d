#pragma once
#include <stdexcept>
#include <string>

namespace braid::cli {

// Scripts rely on these: never renumber.
enum class Exit : int {
  ok = 0,
  failed = 1,
  usage = 2,
  unreachable = 3,
  denied = 4,
  not_found = 5,
  conflict = 6,
  problems = 7,
};

// Ends the command. The message names the cause and then the next step; it is empty if the output has said all.
class Failure : public std::runtime_error {
 public:
  Failure(Exit status, const std::string& message) : std::runtime_error(message), status_(status) {}
  Exit status() const { return status_; }

 private:
  Exit status_;
};

}  // namespace braid::cli
