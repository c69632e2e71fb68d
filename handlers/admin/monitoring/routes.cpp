#include "admin/monitoring/routes.h"

namespace braid::admin {

void add_monitoring_routes(Api& /*api*/) {}

}  // namespace braid::admin
