#include "admin/call.h"

#include <algorithm>
#include <charconv>

#include "braid/http_credentials.h"
#include "braid/operations.h"

namespace braid::admin {
namespace {

constexpr std::size_t kPiecesAtOnce = 32;

std::int64_t to_number(const std::string& name, std::string_view text, std::int64_t min, std::int64_t max) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    fail(HttpStatus::bad_request, name, " must be a whole number, not ", quote(text));
  }
  if (number < min || number > max) fail(HttpStatus::precondition_failed, name, " must be from ", min, " to ", max);
  return number;
}

// As Java's URLDecoder, but what is no escape stays as it is.
std::string form_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    std::uint8_t byte = text[at] == '+' ? ' ' : text[at];
    std::uint8_t escaped = 0;
    if (byte == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), escaped, 16).ptr == digits.end()) {
      byte = escaped;
      at += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

bool is_own(const HttpRequest& request) { return !request.path.empty() && request.path.front() == "braid"; }

// A browser that is offered Basic asks for a password itself, over the page whose script made the request.
std::string challenge_for(const HttpRequest& request) {
  const auto destination = request.headers.find("sec-fetch-dest");
  const bool from_script = request.headers.contains("x-requested-with") ||
                           (destination != request.headers.end() && destination->second != "document");
  return concat(from_script ? "Bearer" : "Basic", R"( realm="Braid")");
}

std::size_t scheme_segment(const HttpRequest& request) { return request.path.front() == "lookup" ? 3 : 2; }

// Pulsar's clients encode a topic's name as a form's field, and a subscription's once more on top of that.
void decode_names(HttpRequest& request) {
  if (is_own(request)) return;
  const auto topic = request.parameters.find("topic");
  if (topic != request.parameters.end() && request.raw_path.size() == request.path.size()) {
    topic->second = form_decoded(request.raw_path.at(scheme_segment(request) + 3));
  }
  const auto subscription = request.parameters.find("subscription");
  if (subscription != request.parameters.end()) subscription->second = form_decoded(subscription->second);
}

}  // namespace

struct Call::Pieces {
  std::size_t count;
  Callback<void(std::size_t, Done<>)> piece;
  Task next;
  std::size_t started = 0;
  std::size_t completed = 0;
};

void Call::start(const Route& route) {
  Done<Identity> authenticated = on_result<Identity>([this, route](Result<Identity> identity) {
    if (identity.is(Errc::denied)) fail(HttpStatus::unauthorized, identity.error().message);
    if (!identity) fail(HttpStatus::unavailable, identity.error().message);
    client_ = broker_.connect(std::move(*identity), nullptr);
    route(*this);
  });
  Result<Credentials> credentials = credentials_of(request_);
  if (!credentials) return authenticated(credentials.error());
  broker_.authenticate(std::move(*credentials), std::move(authenticated));
}

Reader& Call::reader(const TopicPtr& topic, PartitionIndex partition) {
  return keep(require(client_->operations().reader(topic, partition)));
}

std::int64_t Call::number(const std::string& name, std::int64_t min, std::int64_t max) const {
  return to_number(name, parameter(name), min, max);
}

std::optional<std::string> Call::query(const std::string& name) const {
  const auto found = request_.query.find(name);
  return found == request_.query.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::int64_t> Call::query_number(const std::string& name, std::int64_t min, std::int64_t max) const {
  const std::optional<std::string> text = query(name);
  return text ? std::optional(to_number(name, *text, min, max)) : std::nullopt;
}

bool Call::flag(const std::string& name) const {
  const std::string text = query(name).value_or("false");
  if (text == "true" || text == "True") return true;
  if (text == "false" || text == "False") return false;
  fail(HttpStatus::bad_request, name, " must be true or false, not ", quote(text));
}

std::string Call::space() const {
  std::string space = concat(parameter("tenant"), '/', parameter("namespace"));
  if (space == kDefaultNamespace && !is_own(request_)) space = broker_.default_namespace();
  check_space(space);
  return space;
}

void Call::check_space(const std::string& space) const {
  if (!is_namespace_name(space)) {
    fail(HttpStatus::precondition_failed, quote(space), " is no name for a namespace, which has the form TENANT/NAME");
  }
  require(client_->authorize(Action::describe, {"namespace", space, {}}));
  if (!broker_.has_namespace(space)) fail(HttpStatus::not_found, "namespace ", quote(space), " does not exist");
}

TopicName Call::topic_name() const {
  TopicName name{space(), parameter("topic")};
  if (name.local.empty() || name.local.size() > kMaxTopicNameBytes) {
    fail(HttpStatus::precondition_failed, "a topic's name needs 1 to ", kMaxTopicNameBytes, " bytes");
  }
  if (is_own(request_)) {
    name.private_to = query("private_to").value_or("");
  } else if (request_.path.at(scheme_segment(request_)) == "non-persistent") {
    name.private_to = kNonPersistentOwner;
  }
  return name;
}

PulsarTopic Call::topic() const {
  if (is_own(request_)) return {require(client_->find_topic(topic_name()))};
  return require(find_pulsar_topic(*client_, topic_name()));
}

void Call::each(std::size_t count, Callback<void(std::size_t, Done<>)> piece, Task next) {
  if (count == 0) return next();
  const auto pieces = std::make_shared<Pieces>(Pieces{count, std::move(piece), std::move(next)});
  for (std::size_t lane = 0; lane < std::min(count, kPiecesAtOnce); ++lane) start_piece(pieces);
}

// In a turn of its own, so that pieces which complete at once neither nest nor hold the shard.
void Call::start_piece(const std::shared_ptr<Pieces>& pieces) {
  Done<> run = then([this, pieces, number = pieces->started++] {
    pieces->piece(number, then([this, pieces] {
                    if (++pieces->completed == pieces->count) return pieces->next();
                    if (pieces->started < pieces->count) start_piece(pieces);
                  }));
  });
  broker_.loop().post([run = std::move(run)] { run({}); });
}

void Call::after(Duration delay, Task task) {
  keep(broker_.loop().make_timer([run = then(std::move(task))] { run({}); })).arm(delay);
}

void Call::answer(const Json& value) { send({.status = value.text().empty() ? 204 : 200, .body = value.text()}); }

void Call::refuse(const Failure& failure) {
  HttpResponse response{.status = static_cast<int>(failure.status()),
                        .body = Json::object({{"reason", failure.what()}}).text()};
  if (failure.status() == HttpStatus::unauthorized) response.headers = {{"WWW-Authenticate", challenge_for(request_)}};
  send(std::move(response));
}

void Call::send(HttpResponse response) {
  if (!respond_) return;
  lifetime_.renew();
  response.headers.emplace_back("Cache-Control", "no-cache");
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  std::exchange(respond_, {})(std::move(response));
  on_answered_();
}

void Api::own_route(std::string method, const std::string& path, const Call::Route& serve) {
  route_from_root(std::move(method), "/braid/v1" + path, serve);
}

void Api::route(std::string method, const std::string& path, const Call::Route& serve) {
  route_from_root(std::move(method), "/admin/v2" + path, serve);
}

void Api::topic_route(const std::string& method, const std::string& path, const Call::Route& serve) {
  route(method, "/persistent/{tenant}/{namespace}/{topic}" + path, serve);
  route(method, "/non-persistent/{tenant}/{namespace}/{topic}" + path, serve);
}

void Api::namespace_route(std::string method, const std::string& path, const Call::Route& serve) {
  route(std::move(method), "/namespaces/{tenant}/{namespace}" + path, serve);
}

void Api::route_from_root(std::string method, std::string path, const Call::Route& serve) {
  public_route(std::move(method), std::move(path), [this, serve](HttpRequest request, HttpRespond respond) {
    decode_names(request);
    const auto slot = calls_.emplace(calls_.end());
    Task forget = [this, slot] { broker_.loop().post(lifetime_.guard([this, slot] { calls_.erase(slot); })); };
    slot->emplace(broker_, std::move(request), std::move(respond), std::move(forget)).start(serve);
  });
}

void Api::public_route(std::string method, std::string path, HttpRoute serve) {
  served_.push_back({method, path});
  broker_.add_http_route(std::move(method), std::move(path), std::move(serve));
}

}  // namespace braid::admin
