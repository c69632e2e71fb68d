#include "admin/access/routes.h"

namespace braid::admin {

void add_access_routes(Api& /*api*/) {}

}  // namespace braid::admin
