#pragma once

namespace braid::admin {

class Api;

void add_user_routes(Api& api);
void add_permission_routes(Api& api);
void add_pulsar_permission_routes(Api& api);
void add_import_routes(Api& api);

inline void add_access_routes(Api& api) {
  add_user_routes(api);
  add_permission_routes(api);
  add_pulsar_permission_routes(api);
  add_import_routes(api);
}

}  // namespace braid::admin
