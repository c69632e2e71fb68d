#include "net/origins.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "braid/text.h"
#include "net/endpoint.h"
#include "net/websocket_upgrade.h"

namespace braid::net {
namespace {

// What browsers send for a local file or a sandboxed frame.
constexpr std::string_view kOpaque = "null";

struct Origin {
  std::string scheme;
  Endpoint address;
};

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const unsigned char c : text) lower += static_cast<char>(std::tolower(c));
  return lower;
}

std::optional<Endpoint> parse_authority(std::string_view text, std::string_view scheme) {
  return parse_endpoint(lower_case(text), scheme == "https" || scheme == "wss" ? 443 : 80);
}

std::optional<Origin> parse_origin(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  const std::size_t scheme_end = text.find("://");
  if (scheme_end == 0 || scheme_end == std::string_view::npos) return std::nullopt;
  std::string scheme = lower_case(text.substr(0, scheme_end));
  if (scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") != std::string::npos) return std::nullopt;
  std::optional<Endpoint> address = parse_authority(text.substr(scheme_end + 3), scheme);
  if (!address) return std::nullopt;
  return Origin{std::move(scheme), std::move(*address)};
}

std::string_view header(const HttpRequest& request, const std::string& name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? std::string_view() : found->second;
}

// Nobody can answer for these in the public DNS.
bool is_private_name(const std::string& host) {
  constexpr std::array kSuffixes{".localhost", ".local", ".localdomain", ".internal", ".home.arpa", ".svc"};
  in_addr ipv4{};
  return host.find('.') == std::string::npos || inet_pton(AF_INET, host.c_str(), &ipv4) == 1 ||
         std::ranges::any_of(kSuffixes, [&host](const char* suffix) { return host.ends_with(suffix); });
}

// What a link may lead to. Fetching these changes nothing, and a foreign page cannot read the answer.
bool is_page(const HttpRequest& request) {
  if (request.method != "GET") return false;
  if (request.path.empty() || request.path.front() == "ui") return true;
  const std::string& name = request.path.front();
  return request.path.size() == 1 && (name == "health" || name == "ready" || name == "metrics");
}

// One request's claims, against one policy.
class Inquiry {
 public:
  Inquiry(const OriginPolicy& policy, const HttpRequest& request, const Endpoint& advertised, bool open)
      : policy_(policy),
        request_(request),
        advertised_{lower_case(advertised.host), advertised.port},
        rebindable_(open && !policy.tls),
        has_origin_(request.headers.contains("origin")),
        site_(header(request, "sec-fetch-site")),
        // Every browser claims to be, or to be like, Gecko. Only a page's requests to its own origin can say otherwise.
        from_browser_(header(request, "user-agent").find("Gecko") != std::string_view::npos),
        page_text_(has_origin_ ? header(request, "origin") : origin_of(header(request, "referer"))),
        page_(parse_origin(page_text_)) {
    const std::string_view forwarded = header(request, "x-forwarded-host");
    for (const std::string_view host : {header(request, "host"), forwarded.substr(0, forwarded.find(','))}) {
      if (!host.empty()) hosts_.push_back(host);
    }
  }

  Status run() const {
    if (page_is_listed()) return {};
    if (const std::optional<std::string_view> name = rebound_name()) {
      return Error{Errc::denied,
                   concat("a browser may not reach a broker that needs no login under the name ", quote(*name),
                          "; if the name is yours, add \"http://NAME:PORT\" to the setting "
                          "http.allowed_origins")};
    }
    if (site_ == "same-origin" || site_ == "none") return {};
    if (!has_origin_ && ((site_.empty() && !from_browser_) || is_page(request_))) return {};
    if (site_.empty() && (page_is_ours() || needed_a_preflight())) return {};
    if (page_text_.empty()) {
      return Error{Errc::denied, "the browser does not show that this request is from one of the broker's own pages"};
    }
    return Error{Errc::denied, concat("a page of the origin ", quote(page_text_),
                                      " may not use this broker; if you "
                                      "trust it, add it to the setting http.allowed_origins")};
  }

 private:
  static std::string_view origin_of(std::string_view url) {
    const std::size_t scheme_end = url.find("://");
    return scheme_end == std::string_view::npos ? "" : url.substr(0, url.find_first_of("/?#", scheme_end + 3));
  }

  bool page_is_listed() const {
    const std::optional<std::string> normal = normalize_origin(page_text_);
    return std::ranges::any_of(policy_.allowed, [&](const std::string& each) {
      return each == normal || (each == "*" && has_origin_ && request_.method == "GET" && asks_for_websocket(request_));
    });
  }

  bool is_trusted_name(const std::string& host) const {
    return is_private_name(host) || host == advertised_.host ||
           std::ranges::any_of(policy_.allowed, [&host](const std::string& each) {
             const std::optional<Origin> listed = parse_origin(each);
             return listed && listed->address.host == host;
           });
  }

  // An https page reaches plaintext only through a proxy, and a name that can be rebound gets Sec-Fetch-Site only then.
  bool came_by_https() const { return page_ ? page_->scheme == "https" : !site_.empty(); }

  // A page may change the User-Agent, but the browser still sends some Accept-Language. Node.js sends one too, with a
  // Sec-Fetch-Mode, which a page cannot add.
  std::optional<std::string_view> rebound_name() const {
    if (!rebindable_ || came_by_https()) return std::nullopt;
    const bool has_language =
        request_.headers.contains("accept-language") && !request_.headers.contains("sec-fetch-mode");
    if (!from_browser_ && !has_language && !(has_origin_ && policy_.on_loopback)) return std::nullopt;
    for (const std::string_view host : hosts_) {
      const std::optional<Endpoint> address = parse_authority(host, "http");
      if (!address || !is_trusted_name(address->host)) return host;
    }
    return std::nullopt;
  }

  // The scheme is not compared: a proxy may have ended TLS, and clients that are not browsers make one up.
  bool page_is_ours() const {
    const auto is_at = [this](const std::optional<Endpoint>& own) {
      return own && own->host == page_->address.host && own->port == page_->address.port;
    };
    return page_ && (is_at(advertised_) || std::ranges::any_of(hosts_, [&](std::string_view host) {
                       return is_at(parse_authority(host, page_->scheme));
                     }));
  }

  // For a proxy that hides the name which the browser used. Another origin may send this header only if the answer to
  // a CORS preflight allows it, and none does.
  bool needed_a_preflight() const {
    return header(request_, "x-requested-with") == "braid" && from_browser_ &&
           (!rebindable_ || (page_ && is_trusted_name(page_->address.host)));
  }

  const OriginPolicy& policy_;
  const HttpRequest& request_;
  Endpoint advertised_;
  bool rebindable_;
  bool has_origin_;
  std::string_view site_;
  bool from_browser_;
  std::string_view page_text_;
  std::optional<Origin> page_;
  std::vector<std::string_view> hosts_;
};

}  // namespace

std::optional<std::string> normalize_origin(std::string_view text) {
  if (text == kOpaque) return std::string(kOpaque);
  const std::optional<Origin> origin = parse_origin(text);
  if (!origin) return std::nullopt;
  return concat(origin->scheme, "://", format_endpoint(origin->address));
}

Status OriginPolicy::check(const HttpRequest& request, const Endpoint& advertised, bool open) const {
  return Inquiry(*this, request, advertised, open).run();
}

}  // namespace braid::net
