#include "admin/dashboard/routes.h"

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "admin/call.h"
#include "admin/dashboard/files.h"
#include "braid/http.h"
#include "braid/text.h"

namespace braid::admin {
namespace {

constexpr int kFound = 302;
constexpr int kNotModified = 304;

// With no Trusted Types policy allowed, the browser refuses every way of turning a string into markup or code.
constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

std::string media_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "text/javascript; charset=utf-8";
}

void serve(const DashboardFile& file, const HttpRequest& request, HttpRespond respond) {
  const std::string tag = concat('"', file.digest, '"');
  HttpResponse response{.content_type = media_type(file.name),
                        .headers = {{"Content-Security-Policy", std::string(kContentSecurityPolicy)},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"X-Frame-Options", "DENY"},
                                    {"Cross-Origin-Opener-Policy", "same-origin"},
                                    {"Referrer-Policy", "same-origin"},
                                    // A browser asks each time, so an upgrade never leaves it with a mix of files.
                                    {"Cache-Control", "no-cache"},
                                    {"ETag", tag}}};
  const auto known = request.headers.find("if-none-match");
  if (known != request.headers.end() && known->second.find(tag) != std::string::npos) {
    response.status = kNotModified;
  } else {
    response.body = file.content;
  }
  respond(std::move(response));
}

}  // namespace

// The files hold no data, so they need no login.
void add_dashboard_routes(Api& api) {
  for (const DashboardFile& file : dashboard_files()) {
    api.public_route("GET", file.name == "index.html" ? "/" : concat("/ui/", file.name), std::bind_front(serve, file));
  }
  api.public_route("GET", "/ui", [](const HttpRequest&, HttpRespond respond) {
    respond(HttpResponse{.status = kFound, .content_type = "text/plain", .headers = {{"Location", "../"}}});
  });
}

}  // namespace braid::admin
