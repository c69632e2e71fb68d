#pragma once
#include <cstdint>
#include <functional>
#include <string>

// libcurl brings some thirty libraries with it, which a serving broker would pay for in memory and start-up time. So
// this is implemented in a module of its own, which only the operator commands load.
namespace braid::cli {

struct HttpOptions {
  std::string authorization;  // The header's value, if any.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  bool direct = false;  // Whatever the proxy variables say.
};

struct HttpCall {
  std::string method;
  std::string url;
  std::string content_type;  // Empty for a call without a body.
  std::string body;
  std::int64_t timeout_ms = 0;
  std::function<void()> while_waiting;  // Runs at least once a second, and must not throw.
};

enum class HttpFault : std::uint8_t {
  none,
  bad_url,
  no_connection,
  timeout,
  untrusted,
  own_certificate,
  handshake,
  cut_off,
  too_large
};

struct HttpAnswer {
  HttpFault fault = HttpFault::none;
  long status = 0;
  std::string body;  // Or the fault's cause.
};

// Keeps its connection from call to call.
class HttpClient {
 public:
  virtual ~HttpClient() = default;
  virtual HttpAnswer send(const HttpCall& call) = 0;
};

// The caller owns the result, which is null if libcurl cannot start.
extern "C" HttpClient* braid_make_http_client(const HttpOptions* options);

}  // namespace braid::cli
