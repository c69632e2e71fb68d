#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "braid/broker.h"

namespace braid::mqtt {

// For housekeeping that a client was allowed to cause, and that must go on when its user has lost the right.
std::unique_ptr<Client> connect_internally(Broker& broker, const std::string& space);

// Whether a call that is safe to repeat may succeed if it is.
bool is_passing(Errc code);

// A call to a Home, repeated for some seconds while it fails for a passing reason. Destroying it
// silences `done`, which may do that itself.
class HomeCall {
 public:
  HomeCall(Loop& loop, Client& client, std::string_view kind, std::string key, std::string request,
           Done<std::string> done);

  void stop_repeating() { repeats_ = false; }

 private:
  void send();
  void on_answer(Result<std::string> answer);

  Loop& loop_;
  Client& client_;
  std::string_view kind_;
  std::string key_;
  std::string request_;
  Done<std::string> done_;
  bool repeats_ = true;
  int failures_ = 0;
  std::unique_ptr<Timer> timer_;
  Lifetime lifetime_;
};

}  // namespace braid::mqtt
