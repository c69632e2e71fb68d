#pragma once

namespace braid::admin {

class Api;

void add_access_routes(Api& api);

}  // namespace braid::admin
