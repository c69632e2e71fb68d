#include "admin/dashboard/routes.h"

namespace braid::admin {

void add_dashboard_routes(Api& /*api*/) {}

}  // namespace braid::admin
