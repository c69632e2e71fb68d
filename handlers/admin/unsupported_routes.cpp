#include "admin/call.h"
#include "admin/routes.h"

namespace braid::admin {
namespace {

constexpr int kDeepestPath = 10;

// A 404 would say that the topic or the policy does not exist.
void refuse(Call& call) {
  std::string path;
  for (const std::string& segment : call.request().path) path += '/' + segment;
  fail(HttpStatus::not_implemented, "unsupported: Braid does not serve ", call.request().method, ' ', quote(path));
}

}  // namespace

void add_unsupported_routes(Api& api) {
  for (std::string path : {"/admin/v2", "/admin/v3"}) {
    for (int depth = 1; depth <= kDeepestPath; ++depth) {
      path += "/{}";
      for (const char* method : {"GET", "POST", "PUT", "PATCH", "DELETE"}) api.route_from_root(method, path, refuse);
    }
  }
}

}  // namespace braid::admin
