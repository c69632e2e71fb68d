#pragma once
#include <string>
#include <string_view>

#include "braid/client.h"

namespace braid::kafka {

class Session;

struct HomeCall {
  std::string_view kind;  // A constant.
  std::string key;
  std::string request;
  std::string repeat;  // What to send if the request may already have been acted on.
};

// Calls again for as long as the Home moves away from the call.
void call_home(Client& client, HomeCall call, Done<std::string> done);
// The same for a group of any type, if the session's user may do `action` to it.
void call_group_home(Session& session, Action action, HomeCall call, Done<std::string> done);

}  // namespace braid::kafka
