#include "braid/http_credentials.h"

#include <algorithm>
#include <cctype>

#include "braid/text.h"

namespace braid {

Result<Credentials> credentials_of(const HttpRequest& request) {
  const auto header = request.headers.find("authorization");
  const auto offering = [&request](std::string user, std::string secret) {
    return Credentials{std::move(user), std::move(secret), request.certified_name, request.peer.host};
  };
  if (header == request.headers.end()) return offering({}, {});
  const std::string& value = header->second;
  std::string scheme = value.substr(0, value.find(' '));
  const std::string rest = value.substr(std::min(value.find_first_not_of(' ', scheme.size()), value.size()));
  for (char& letter : scheme) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));

  if (scheme == "bearer") return offering({}, rest);
  const std::string pair = scheme == "basic" ? from_base64(rest).value_or("") : "";
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) {
    return Error{Errc::denied, "the Authorization header is neither Basic with USER:PASSWORD in base64, nor Bearer"};
  }
  return offering(pair.substr(0, colon), pair.substr(colon + 1));
}

}  // namespace braid
