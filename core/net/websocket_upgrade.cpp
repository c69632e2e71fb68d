#include "net/websocket_upgrade.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "braid/text.h"

namespace braid::net {
namespace {

std::string_view header(const HttpRequest& request, const std::string& name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? std::string_view() : found->second;
}

std::vector<std::string_view> tokens(std::string_view list) {
  constexpr std::string_view kSeparators = ", \t";
  std::vector<std::string_view> found;
  for (std::size_t start = list.find_first_not_of(kSeparators); start != std::string_view::npos;
       start = list.find_first_not_of(kSeparators, start + found.back().size())) {
    found.push_back(list.substr(start, list.find_first_of(kSeparators, start) - start));
  }
  return found;
}

bool lists_in_any_case(std::string_view list, std::string_view lower_case_token) {
  return std::ranges::any_of(tokens(list), [lower_case_token](std::string_view token) {
    return std::ranges::equal(token, lower_case_token, [](unsigned char a, char b) { return std::tolower(a) == b; });
  });
}

bool is_base64_of_16_bytes(std::string_view key) {
  return key.size() == 24 && key.ends_with("==") && std::ranges::all_of(key.substr(0, 22), [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '+' || c == '/';
         });
}

std::string accept_key(std::string_view key) {
  const std::string text = concat(key, "258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha1(), nullptr);
  std::array<unsigned char, std::size_t{2} * SHA_DIGEST_LENGTH> encoded{};
  const int size = EVP_EncodeBlock(encoded.data(), digest.data(), digest.size());
  return {encoded.begin(), encoded.begin() + size};
}

HttpResponse refusal(int status, std::string reason) {
  return {.status = status, .content_type = "text/plain", .body = std::move(reason)};
}

}  // namespace

bool asks_for_websocket(const HttpRequest& request) {
  return lists_in_any_case(header(request, "upgrade"), "websocket");
}

HttpResponse answer_upgrade(const HttpRequest& request, const WebSocketRoute& route) {
  if (!lists_in_any_case(header(request, "connection"), "upgrade")) {
    return refusal(400, "the WebSocket request lacks the header \"Connection: Upgrade\", which a proxy must pass on");
  }
  if (header(request, "sec-websocket-version") != "13") {
    HttpResponse response = refusal(426, "the request's Sec-WebSocket-Version is not 13");
    response.headers = {{"Upgrade", "websocket"}, {"Sec-WebSocket-Version", "13"}};
    return response;
  }
  const std::string_view key = header(request, "sec-websocket-key");
  if (!is_base64_of_16_bytes(key)) return refusal(400, "the request's Sec-WebSocket-Key is not 16 bytes in base64");

  HttpResponse response{.status = kSwitchingProtocols,
                        .headers = {{"Upgrade", "websocket"}, {"Sec-WebSocket-Accept", accept_key(key)}}};
  if (route.subprotocols.empty()) return response;
  const auto chosen = std::ranges::find_first_of(route.subprotocols, tokens(header(request, "sec-websocket-protocol")));
  if (chosen == route.subprotocols.end()) {
    return refusal(400,
                   concat("the request's Sec-WebSocket-Protocol does not offer ", quote(route.subprotocols.front())));
  }
  response.headers.emplace_back("Sec-WebSocket-Protocol", *chosen);
  return response;
}

HttpResponse answer_for_close(std::string_view reason) {
  if (reason.empty()) return refusal(503, "the connection was closed before it had opened\n");
  int status = 0;
  std::from_chars(reason.data(), reason.data() + reason.size(), status);
  if (status < 400 || status > 599 || reason.find(' ') != 3) return refusal(500, concat(reason, '\n'));
  return refusal(status, concat(reason.substr(4), '\n'));
}

}  // namespace braid::net
