#pragma once

namespace braid::admin {

class Api;

void add_dashboard_routes(Api& api);

}  // namespace braid::admin
