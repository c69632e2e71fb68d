#pragma once

namespace braid::admin {

class Api;

// /admin/v2/schemas, and the compatibility strategy of a namespace or topic.
void add_schema_routes(Api& api);

}  // namespace braid::admin
