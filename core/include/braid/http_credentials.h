#pragma once
#include "braid/access.h"
#include "braid/http.h"

namespace braid {

// What the Authorization header offers: a user and password (Basic), a token (Bearer), or nothing if
// there is no such header, with what the connection adds. Fails as denied for any other.
Result<Credentials> credentials_of(const HttpRequest& request);

}  // namespace braid
