#include "net/http_connection.h"

#include <algorithm>
#include <array>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cctype>
#include <charconv>
#include <ctime>
#include <functional>
#include <optional>

#include "braid/text.h"
#include "net/websocket_stream.h"
#include "net/websocket_upgrade.h"

namespace braid::net {
namespace {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

std::optional<std::string> percent_decode(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += plus_is_space && text[i] == '+' ? ' ' : text[i];
      continue;
    }
    const std::string_view digits = text.substr(i + 1, 2);
    std::uint8_t byte = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() != 2) {
      return std::nullopt;
    }
    decoded += static_cast<char>(byte);
    i += 2;
  }
  return decoded;
}

bool parse_target(std::string_view target, HttpRequest& request) {
  std::string_view path = take_until(target, '?');
  if (!path.starts_with('/')) {
    // Proxies send "http://host/path".
    const std::size_t scheme_end = path.find("://");
    if (scheme_end == std::string_view::npos) return false;
    path.remove_prefix(scheme_end + 3);
  }
  take_until(path, '/');
  while (!path.empty()) {
    std::optional<std::string> segment = percent_decode(request.raw_path.emplace_back(take_until(path, '/')), false);
    if (!segment) return false;
    request.path.push_back(std::move(*segment));
  }
  while (!target.empty()) {
    std::string_view pair = take_until(target, '&');
    std::optional<std::string> name = percent_decode(take_until(pair, '='), true);
    std::optional<std::string> value = percent_decode(pair, true);
    if (!name || !value) return false;
    if (!name->empty()) request.query[std::move(*name)] = std::move(*value);
  }
  return true;
}

void copy_headers(const Parser::value_type& message, HttpRequest& request) {
  for (const auto& field : message) {
    std::string name(field.name_string());
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    std::string& value = request.headers[name];
    if (!value.empty()) value += ", ";
    value += std::string_view(field.value());
  }
}

std::string http_date(Timestamp now) {
  const std::time_t seconds = now / 1000;
  std::tm parts{};
  std::array<char, 40> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&seconds, &parts))};
}

// A route may put a client's text in a header, where a line break would start another.
void append_header(std::string& out, std::string_view name, std::string_view value) {
  std::string line = concat(name, ": ", value);
  std::ranges::replace_if(
      line, [](char c) { return c == '\r' || c == '\n' || c == '\0'; }, ' ');
  out.append(line).append("\r\n");
}

bool has_body(const HttpResponse& response) {
  return response.status != kSwitchingProtocols && response.status != 204 && response.status != 304;
}

std::string head_of(const HttpResponse& response, Timestamp now, bool keep_alive) {
  const std::string_view reason = http::obsolete_reason(http::int_to_status(response.status));
  std::string out = concat("HTTP/1.1 ", response.status, ' ', reason, "\r\n");
  append_header(out, "Date", http_date(now));
  const std::string_view persistence = keep_alive ? "keep-alive" : "close";
  append_header(out, "Connection", response.status == kSwitchingProtocols ? "Upgrade" : persistence);
  if (has_body(response)) {
    append_header(out, "Content-Type", response.content_type);
    append_header(out, "Content-Length", std::to_string(response.body.size()));
  }
  for (const auto& [name, value] : response.headers) append_header(out, name, value);
  return out + "\r\n";
}

class HttpConnection final : public Connection {
 public:
  HttpConnection(Loop& loop, StreamTransport& transport, HttpSite site, HttpLimits limits)
      : loop_(loop),
        transport_(transport),
        site_(std::move(site)),
        limits_(limits),
        timer_(loop.make_timer([this] { time_out(); })) {
    transport_.cancel_login_timeout();  // A stranger may go on asking for what needs no login, such as /health.
    arm(limits_.idle_timeout);
  }

  std::size_t on_bytes(std::string_view bytes) override {
    std::size_t used = 0;
    if (!parser_) {
      used = bytes.find_first_not_of("\r\n");  // Some clients end a body with a line break.
      if (used == std::string_view::npos) return bytes.size();
      begin_request();
    }
    while (!parser_->is_done() && used < bytes.size()) {
      const bool had_header = parser_->is_header_done();
      boost::system::error_code error;
      const std::size_t taken = parser_->put(boost::asio::buffer(bytes.substr(used)), error);
      used += taken;
      // Beast applies its limit to each call, and not to a header that arrives in many.
      if (!had_header) header_bytes_ += taken;
      if (header_bytes_ > limits_.max_header_bytes) error = http::error::header_limit;
      if (error == http::error::need_more && bytes.size() - used <= limits_.max_header_bytes) return used;
      if (error) {
        refuse(error);
        return bytes.size();
      }
      if (!had_header && parser_->is_header_done() && !accept_header()) return bytes.size();
      if (needs_login_for_body()) {
        log_in_for_body(!had_header);
        return used;
      }
      if (!had_header && parser_->is_header_done() && !parser_->is_done()) invite_body();
    }
    if (parser_->is_done()) dispatch();
    return used;
  }

 private:
  void begin_request() {
    parser_.emplace();
    parser_->header_limit(limits_.max_header_bytes);
    parser_->body_limit(limits_.max_body_bytes);
    header_bytes_ = 0;
    head_only_ = false;
    logged_in_ = false;
    arm(limits_.request_timeout);
  }

  void arm(Duration timeout) {
    timeout_ = transport_.stranger() ? std::min(timeout, transport_.limits().login_timeout) : timeout;
    timer_->arm(timeout_);
  }

  bool accept_header() {
    const Parser::value_type& message = parser_->get();
    head_only_ = message.method() == http::verb::head;
    request_ = {.method = head_only_ ? "GET" : std::string(message.method_string()),
                .peer = transport_.peer(),
                .certified_name = transport_.facts().certified_name};
    if (!parse_target(message.target(), request_)) {
      refuse(400, "the request's path or query is malformed");
      return false;
    }
    copy_headers(message, request_);
    const Status admitted = site_.origins.check(request_, transport_.advertised(), !site_.open || site_.open());
    if (!admitted) refuse(403, admitted.error().message);
    return static_cast<bool>(admitted);
  }

  // Also on a trusted connection, since a proxy sends many users' requests through one.
  bool needs_login_for_body() const {
    if (logged_in_ || !site_.authenticate || !parser_->is_header_done() || parser_->is_done()) return false;
    return parser_->content_length().value_or(parser_->get().body().size()) > transport_.limits().login_buffer;
  }

  void log_in_for_body(bool uninvited) {
    transport_.pause_reading();
    site_.authenticate(request_, lifetime_.guard([this, uninvited](const Status& login) {
      if (!login) {
        // A page's script does not want the browser's own password dialogue.
        if (request_.headers.contains("x-requested-with")) return refuse(401, login.error().message);
        return refuse(401, login.error().message, {{"WWW-Authenticate", R"(Basic realm="Braid")"}});
      }
      logged_in_ = true;
      if (transport_.stranger()) transport_.trust();
      arm(limits_.request_timeout);
      if (uninvited) invite_body();
      transport_.resume_reading();
    }));
  }

  void invite_body() {
    if (boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
      transport_.output() += "HTTP/1.1 100 Continue\r\n\r\n";
    }
  }

  void dispatch() {
    Parser::value_type message = parser_->release();
    parser_.reset();
    timer_->cancel();
    keep_alive_ = message.keep_alive();
    HttpRequest request = std::exchange(request_, {});
    if (transport_.stranger()) request_ = request;  // For its credentials.
    request.body = std::move(message.body());

    if (message.method() == http::verb::get && message.version() == 11 && asks_for_websocket(request)) {
      if (const WebSocketRoute* route = site_.find_websocket_route(request)) return upgrade(std::move(request), *route);
      // The origin may have been admitted for WebSockets alone.
      if (request.headers.contains("origin")) return refuse(404, "there is no WebSocket at this path");
    }
    transport_.pause_reading();
    site_.serve(std::move(request), lifetime_.guard([this](HttpResponse response) { answer(std::move(response)); }));
  }

  void upgrade(HttpRequest request, const WebSocketRoute& route) {
    HttpResponse response = answer_upgrade(request, route);
    if (response.status != kSwitchingProtocols) return refuse(response.status, response.body, response.headers);
    if (std::optional<HttpResponse> refusal = route.refuse ? route.refuse(request) : std::nullopt) {
      keep_alive_ = false;
      return answer(std::move(*refusal));
    }
    arm(limits_.idle_timeout);  // The client may never read earlier answers.
    const MessageKind kind = route.text_messages ? MessageKind::text : MessageKind::binary;
    transport_.upgrade({
        .accept = [&route,
                   request = std::move(request)](Transport& transport) { return route.accept(request, transport); },
        .wrap = std::bind_front(make_websocket_stream, std::ref(loop_), kind, head_of(response, loop_.now(), true)),
        .refusal =
            [&loop = loop_](std::string_view reason) {
              const HttpResponse refusal = answer_for_close(reason);
              return head_of(refusal, loop.now(), false) + refusal.body;
            },
    });
  }

  void answer(HttpResponse response) {
    const bool refused = response.status == 401;
    write(std::move(response));
    if (!keep_alive_) return transport_.close("");
    // Routes do not tell whom they have let in. Asking afterwards keeps a wrong password from being tried twice.
    const bool has_credentials = request_.headers.contains("authorization") || !request_.certified_name.empty();
    if (refused || !has_credentials || !site_.authenticate) return await_request();
    site_.authenticate(request_, lifetime_.guard([this](const Status& login) {
      if (login) transport_.trust();
      await_request();
    }));
  }

  void await_request() {
    request_ = {};
    arm(limits_.idle_timeout);
    if (!transport_.congested()) return transport_.resume_reading();
    transport_.when_drained([this] { transport_.resume_reading(); });
  }

  void write(HttpResponse response) {
    transport_.output() += head_of(response, loop_.now(), keep_alive_);
    if (has_body(response) && !head_only_) transport_.send(SharedBytes(std::move(response.body)));
  }

  void refuse(const boost::system::error_code& error) {
    if (error == http::error::body_limit) {
      refuse(413, concat("the request's body is over ", limits_.max_body_bytes, " bytes"));
    } else if (error == http::error::header_limit || error == http::error::need_more) {
      refuse(431, concat("the request's headers are over ", limits_.max_header_bytes, " bytes"));
    } else {
      refuse(400, concat("this is not an HTTP/1.1 request: ", error.message()));
    }
  }

  void refuse(int status, const std::string& reason, const decltype(HttpResponse::headers)& headers = {}) {
    keep_alive_ = false;
    timer_->cancel();
    write({.status = status, .content_type = "text/plain", .headers = headers, .body = reason + '\n'});
    transport_.close(reason);
  }

  void time_out() {
    if (!parser_) return transport_.close("");
    refuse(408, concat("the request did not arrive within ", timeout_.count(), " ms"));
  }

  Loop& loop_;
  StreamTransport& transport_;
  HttpSite site_;
  HttpLimits limits_;
  std::unique_ptr<Timer> timer_;
  std::optional<Parser> parser_;  // Present while a request arrives.
  HttpRequest request_;           // Without its body. A stranger's is kept until it is answered.
  Duration timeout_{0};
  std::size_t header_bytes_ = 0;
  bool logged_in_ = false;  // For this request.
  bool head_only_ = false;
  bool keep_alive_ = false;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Connection> make_http_connection(Loop& loop, StreamTransport& transport, HttpSite site,
                                                 HttpLimits limits) {
  return std::make_unique<HttpConnection>(loop, transport, std::move(site), limits);
}

}  // namespace braid::net
