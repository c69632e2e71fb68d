#pragma once
#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "braid/loop.h"

namespace braid::access {

// Who counts as one guesser: an IPv4 address, or the first 64 bits of an IPv6 one.
std::string network_of(const std::string& host);

// Slows the guessing of passwords. The attempts of one network on one user name go one by one, and after some wrong
// ones each further wrong one makes the next wait. Nobody elsewhere notices, so nobody can lock a user out.
class Pacer {
 public:
  // An attempt's turn. End it once, now or later.
  class Turn {
   public:
    // Whether the last wrong guess was the same. A client with a stale password learns nothing by repeating it.
    bool repeats(std::string_view guess) const;
    void end() const;
    // `guess` may be empty.
    void end_as_wrong(std::string guess) const;

   private:
    friend class Pacer;
    Turn(Pacer& pacer, std::string lane) : pacer_(&pacer), lane_(std::move(lane)) {}

    Pacer* pacer_;
    std::string lane_;
  };

  explicit Pacer(Loop& loop) : loop_(loop) {}

  // Runs one of the two, perhaps at once.
  void admit(const std::string& host, std::string_view user, Callback<void(Turn)> attempt, Task refuse);
  std::size_t waiting() const { return waiting_; }

 private:
  struct Waiter {
    Callback<void(Turn)> attempt;
    Task refuse;
  };

  struct Lane {
    std::list<Waiter> waiters;
    bool busy = false;
    bool advancing = false;
    int failures = 0;
    Duration failed_at{0};
    std::string last_guess;
    std::unique_ptr<Timer> timer;
  };

  void advance(const std::string& key);
  void count_failure(const std::string& key, std::string guess);
  void sweep();

  Loop& loop_;
  std::map<std::string, Lane> lanes_;
  std::size_t waiting_ = 0;
  std::size_t sweep_at_ = 0;
};

}  // namespace braid::access
