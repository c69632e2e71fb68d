#pragma once

namespace braid::admin {

class Api;

// Answers whatever no earlier route does.
void add_unsupported_routes(Api& api);

}  // namespace braid::admin
