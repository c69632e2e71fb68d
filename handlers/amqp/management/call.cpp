#include "amqp/management/call.h"

#include <algorithm>
#include <cctype>

#include "braid/http_credentials.h"
#include "braid/rabbitmq_access.h"

namespace braid::amqp::management {
namespace {

constexpr int kDeepestPath = 8;

Failure failure_for(const Refusal& refusal) {
  std::string reason = refusal.what();
  reason.erase(0, reason.find(" - ") + 3);
  switch (refusal.code()) {
    case Code::access_refused:
      return {401, "not_authorised", reason};
    case Code::not_found:
      return {404, "not_found", reason};
    case Code::internal_error:
      return {503, "service_unavailable", reason};
    default:
      return {400, "bad_request", reason};
  }
}

std::string body_of(const Failure& failure) {
  std::string fields;
  append_header(fields, {"error", HeaderType::text, failure.error()});
  std::string reason = failure.what();
  if (!is_utf8(reason))
    std::ranges::replace_if(
        reason, [](char c) { return (c & 0x80) != 0; }, '?');
  append_header(fields, {"reason", HeaderType::text, reason});
  return header_text({{}, HeaderType::map, fields});
}

}  // namespace

void attempt(const OnFailure& on_failure, const std::function<void()>& work) {
  try {
    work();
  } catch (const Failure& failure) {
    on_failure(failure);
  } catch (const Refusal& refusal) {
    on_failure(failure_for(refusal));
  }
}

void Call::start(void (*serve)(Call&)) {
  Done<Identity> authenticated = lifetime_.guard([this, serve](Result<Identity> identity) {
    attempt(refusing(), [&] {
      if (identity.is(Errc::denied)) throw Failure(401, "not_authorized", "Login failed");
      if (!identity) throw Failure(503, "service_unavailable", identity.error().message);
      identity_ = std::move(*identity);
      check_media_type();
      serve(*this);
    });
  });
  Result<Credentials> credentials = credentials_of(request_);
  if (!credentials) return authenticated(credentials.error());
  broker_.authenticate(std::move(*credentials), std::move(authenticated));
}

// A page of another origin can make a browser send a POST, with the user's login, but not one of this type.
void Call::check_media_type() const {
  if (request_.method != "POST") return;
  const auto header = request_.headers.find("content-type");
  std::string type = header != request_.headers.end() ? header->second : "";
  type.resize(std::min(type.find_first_of("; "), type.size()));
  std::ranges::transform(type, type.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  if (type == "application/json") return;
  throw Failure(415, "unsupported_media_type", "send the body with the header Content-Type: application/json");
}

std::string Call::query(const std::string& name) const {
  const auto found = request_.query.find(name);
  return found == request_.query.end() ? "" : found->second;
}

Scope Call::scope_of(const std::string& space) {
  const Identity there{.user = identity_.user, .space = space, .host = identity_.host};
  Caller& caller = callers_.try_emplace({there.user, space}, broker_, there, nullptr).first->second;
  return {broker_, topology_, lifetime_, rabbitmq::vhost_of(space, identity_.space), topology_.vhost(space),
          caller,  refusing()};
}

Status Call::may_enter(const std::string& space) {
  return own_scope().caller.client().authorize(Action::describe, {"namespace", space});
}

std::optional<Scope> Call::find_scope(std::string_view vhost) {
  const std::string space = rabbitmq::namespace_of(vhost, identity_.space);
  if (!broker_.has_namespace(space) || !may_enter(space)) return std::nullopt;
  return scope_of(space);
}

Scope Call::scope() {
  if (std::optional<Scope> found = find_scope(parameter("vhost"))) return std::move(*found);
  require(may_enter(rabbitmq::namespace_of(parameter("vhost"), identity_.space)));
  if (request_.method == "GET" || request_.method == "DELETE") not_found();
  throw Failure(404, "not_found", "vhost_not_found");
}

std::vector<Scope> Call::scopes() {
  if (has("vhost")) return {scope()};
  std::vector<Scope> found;
  if (may_enter(identity_.space)) found.push_back(own_scope());
  for (const std::string& space : own_scope().caller.client().list_namespaces()) {
    if (space != identity_.space) found.push_back(scope_of(space));
  }
  return found;
}

void Call::each(std::size_t count, std::size_t width,
                std::function<void(std::size_t, const std::function<void()>&)> piece, std::function<void()> finished) {
  in_parallel(
      broker_.loop(), lifetime_, count, width,
      [this, piece = std::move(piece)](std::size_t index, const std::function<void()>& next) {
        attempt(refusing(), [&] { piece(index, next); });
      },
      [this, finished = std::move(finished)] { attempt(refusing(), finished); });
}

OnFailure Call::refusing() {
  return [this](const Failure& failure) {
    HttpResponse response{.status = failure.status(), .body = body_of(failure)};
    if (failure.status() == 401) response.headers = {{"WWW-Authenticate", R"(Basic realm="Braid")"}};
    answer(std::move(response));
  };
}

void Call::answer(HttpResponse response) {
  if (!respond_) return;
  lifetime_.renew();
  response.headers.emplace_back("Cache-Control", "no-cache");
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  std::exchange(respond_, {})(std::move(response));
  on_answered_();
}

Api::Api(Broker& broker, Topology& topology, const Roster& roster)
    : broker_(broker), topology_(topology), roster_(roster) {
  add_object_routes(*this);
  add_definitions_routes(*this);
  add_connection_routes(*this);
  add_status_routes(*this);
  add_user_routes(*this);
  // A 404 would say that a channel or a node does not exist.
  std::string path;
  for (int depth = 1; depth <= kDeepestPath; ++depth) {
    path += "/{}";
    for (const char* method : {"GET", "POST", "PUT", "DELETE"}) {
      route(method, path, [](Call& /*call*/) {
        throw Failure(501, "not_implemented", "Braid does not serve this call of RabbitMQ's management API");
      });
    }
  }
}

void Api::route(std::string method, const std::string& path, void (*serve)(Call&)) {
  broker_.add_http_route(
      std::move(method), "/api" + path, [this, serve](const HttpRequest& request, HttpRespond respond) {
        const auto slot = calls_.emplace(calls_.end());
        Task forget = [this, slot] { broker_.loop().post(lifetime_.guard([this, slot] { calls_.erase(slot); })); };
        slot->emplace(broker_, topology_, roster_, request, std::move(respond), std::move(forget)).start(serve);
      });
}

}  // namespace braid::amqp::management
