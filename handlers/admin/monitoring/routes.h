#pragma once

namespace braid::admin {

class Api;

void add_monitoring_routes(Api& api);

}  // namespace braid::admin
