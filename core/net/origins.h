#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/http.h"
#include "braid/result.h"

namespace braid::net {

// "SCHEME://HOST:PORT" in lower case, with the port even if it is the scheme's own. Nothing if `text` is no origin.
std::optional<std::string> normalize_origin(std::string_view text);

// Which web pages may use an HTTP listener. A browser lets any page send to any address, but adds headers that the page
// can neither forge nor remove. Other clients are never refused for want of those.
struct OriginPolicy {
  std::vector<std::string> allowed;  // Normalized, or "*", which counts only for WebSockets.
  bool tls = false;
  bool on_loopback = false;

  // `open` says that something is served without credentials. A page's author can then gain by pointing the page's own
  // name at this listener, after which the browser takes the two for one origin.
  Status check(const HttpRequest& request, const Endpoint& advertised, bool open) const;
};

}  // namespace braid::net
