#include "api.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "braid/text.h"
#include "failure.h"
#include "login.h"
#include "terminal.h"
#include "words.h"

namespace braid::cli {
namespace {

constexpr std::int64_t kPageItems = 1000;
// The listener's answer where the URL has a stray path, or the admin handler is not loaded.
constexpr std::string_view kNoRoute = "no such route";

std::string percent_encoded(std::string_view text) {
  // No proxy may take a name for a step up the path.
  const bool only_dots = text.find_first_not_of('.') == std::string_view::npos;
  std::string encoded;
  for (const char& each : text) {
    const bool plain = (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z') || (each >= '0' && each <= '9') ||
                       each == '-' || each == '_' || (each == '.' && !only_dots);
    encoded += plain ? std::string(1, each) : '%' + to_hex({&each, 1});
  }
  return encoded;
}

std::unique_ptr<HttpClient> load_http_client(const HttpOptions& options) {
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "braid" / HTTP_MODULE;
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* make = library != nullptr ? ::dlsym(library, "braid_make_http_client") : nullptr;
  if (make == nullptr)
    throw Failure(Exit::failed, concat("cannot load ", ::dlerror(), "; install Braid and libcurl again"));
  std::unique_ptr<HttpClient> client(reinterpret_cast<decltype(&braid_make_http_client)>(make)(&options));
  if (!client) throw Failure(Exit::failed, "libcurl cannot start");
  return client;
}

Failure fault_failure(const HttpAnswer& answer, const std::string& url, bool changes) {
  const auto unreachable = [&](std::string_view what, std::string_view advice) {
    return Failure(Exit::unreachable, concat(what, ' ', url, " (", answer.body, "); ", advice));
  };
  const std::string_view doubt = changes ? ". The change may still have been made" : "";
  switch (answer.fault) {
    case HttpFault::bad_url:
      return {Exit::usage, concat(quote(url), " is no URL; write http://HOST:PORT or https://HOST:PORT")};
    case HttpFault::timeout:
      return unreachable("no answer in time from", concat("raise --timeout, or see the broker's log", doubt));
    case HttpFault::untrusted:
      return unreachable("cannot trust", "give its CA with --tls-ca, and use a name that its certificate has");
    case HttpFault::own_certificate:
      return unreachable("cannot offer the client certificate to", "check --tls-cert and --tls-key");
    case HttpFault::handshake:
      return unreachable("no TLS handshake with", "if that listener has no TLS, use http://");
    case HttpFault::cut_off:
      return unreachable("lost the connection to", concat("check that this is the HTTP listener, and whether it needs "
                                                          "https:// or a client certificate",
                                                          doubt));
    case HttpFault::too_large:
      return {Exit::failed, concat("the answer of ", url, " has more than 1 GiB; ask for less")};
    default:
      return unreachable("cannot reach", "start the broker, or name it with --url or BRAID_URL");
  }
}

// The API names its parameter, and the operator needs the option.
std::string with_force_option(std::string reason) {
  constexpr std::string_view kAdvice = "use force";
  if (const std::size_t at = reason.rfind(kAdvice); at != std::string::npos)
    reason.replace(at, kAdvice.size(), "use --force");
  return reason;
}

Failure refusal(long status, const std::string& reason, bool logs_in) {
  switch (status) {
    case 401:
      return {Exit::denied, logs_in ? concat("the login was refused: ", reason)
                                    : "this broker needs a login; give --user or --token-file, or set BRAID_USER"};
    case 403:
      return {Exit::denied, reason};
    case 404:
      return {Exit::not_found, reason};
    case 409:
      return {Exit::conflict, with_force_option(reason)};
    case 503:
      return {Exit::unreachable, reason};
    default:
      return {Exit::failed, reason};
  }
}

}  // namespace

Route Route::operator/(std::string_view segment) const {
  Route longer = *this;
  longer.path_ += '/' + percent_encoded(segment);
  return longer;
}

Route Route::with(std::string_view name, std::string_view value) const {
  Route longer = *this;
  if (!value.empty()) longer.query_ += concat(query_.empty() ? '?' : '&', name, '=', percent_encoded(value));
  return longer;
}

Api::Api(const Arguments& arguments, Asking asking) : arguments_(arguments), asking_(asking) {}
Api::~Api() = default;

Json Api::get(const Route& route, std::int64_t wait_ms) { return call("GET", route, "", "", wait_ms); }

std::vector<Json> Api::list(const Route& route, std::string_view member, std::int64_t limit) {
  std::vector<Json> items;
  std::string after;
  do {
    const std::int64_t wanted = std::min(kPageItems, limit - std::ssize(items));
    // The first page measures, and the others share its numbers.
    const bool measures =
        after.empty() && (member == "topics" || member == "subscriptions") && asking_ == Asking::allowed;
    const Json page = get(route.with("limit", concat(wanted)).with("after", after).with_flag("fresh", measures));
    for (const Json& item : page[member].items()) items.push_back(item);
    after = page["next"].text();
    if (!after.empty()) set_activity(concat("Listed ", items.size(), " of ", page["total"].number(), ' ', member));
  } while (!after.empty() && std::ssize(items) < limit);
  return items;
}

Json Api::send(const std::string& method, const Route& route, const Json& body) {
  return body.is_null() ? call(method, route, "", "", 0) : call(method, route, "application/json", body.dump(), 0);
}

Json Api::upload(const Route& route, std::string bytes) {
  return call("POST", route, "application/octet-stream", std::move(bytes), 0);
}

void Api::connect() {
  url_ = broker_url(arguments_);
  const HttpOptions options = connection_options(arguments_, url_, asking_ == Asking::allowed);
  logs_in_ = !options.authorization.empty() || !options.certificate_file.empty();
  http_ = load_http_client(options);
}

Json Api::call(const std::string& method, const Route& route, std::string content_type, std::string body,
               std::int64_t wait_ms) {
  const std::int64_t timeout = read_duration("--timeout", arguments_.find("--timeout").value_or("2m"));
  if (!http_) connect();
  const auto while_waiting = [this, wait_ms, start = now()] {
    if (wait_ms > 0) return end_if_output_is_closed();
    const std::int64_t waited = now() - start;
    show_progress(waited < 1000 ? activity_ : concat(activity_, " (", age_text(waited), ')'));
  };
  const HttpAnswer answer = http_->send({method, concat(url_, "/braid/v1/", route.text()), std::move(content_type),
                                         std::move(body), timeout == 0 ? 0 : timeout + wait_ms, while_waiting});
  if (answer.fault != HttpFault::none) throw fault_failure(answer, url_, method != "GET");
  if (answer.status == 204) return {};
  const Json parsed = Json::parse(answer.body).value_or(Json());
  if (answer.status / 100 == 2 && parsed.is_object()) return parsed;
  if (parsed["reason"].is_text() && parsed["reason"].text() != kNoRoute)
    throw refusal(answer.status, parsed["reason"].text(), logs_in_);
  // The listener's own refusals, and a proxy's, are plain text.
  const std::string said = concat(url_, " answered ", answer.status, ' ', quote(answer.body.substr(0, 200)));
  if (answer.status == 401 || answer.status == 403 || answer.status == 413)
    throw refusal(answer.status, said, logs_in_);
  throw Failure(Exit::unreachable, concat(said, ", which is not from Braid's admin API; check --url"));
}

}  // namespace braid::cli
