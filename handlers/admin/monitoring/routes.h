#pragma once

namespace braid::admin {

class Api;

namespace own {
class Census;
}

// /metrics and the probes.
void add_monitoring_routes(Api& api, own::Census& census);

}  // namespace braid::admin
