#include <curl/curl.h>

#include <memory>

#include "http_client.h"

namespace braid::cli {
namespace {

constexpr std::size_t kMaxAnswerBytes = std::size_t{1} << 30;
constexpr long kConnectTimeoutMs = 10'000;

HttpFault fault_of(CURLcode code, bool sent) {
  switch (code) {
    case CURLE_URL_MALFORMAT:
      return HttpFault::bad_url;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return HttpFault::untrusted;
    case CURLE_SSL_CERTPROBLEM:
      return HttpFault::own_certificate;
    case CURLE_SSL_CONNECT_ERROR:
      return HttpFault::handshake;
    case CURLE_WRITE_ERROR:
      return HttpFault::too_large;
    case CURLE_OPERATION_TIMEDOUT:
      return sent ? HttpFault::timeout : HttpFault::no_connection;
    case CURLE_SEND_ERROR:
      return HttpFault::cut_off;
    default:
      return sent ? HttpFault::cut_off : HttpFault::no_connection;
  }
}

std::size_t collect(char* bytes, std::size_t /*one*/, std::size_t count, void* answer) {
  std::string& body = *static_cast<std::string*>(answer);
  if (body.size() + count > kMaxAnswerBytes) return 0;
  body.append(bytes, count);
  return count;
}

int tick(void* call, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  static_cast<const HttpCall*>(call)->while_waiting();
  return 0;
}

class CurlClient final : public HttpClient {
 public:
  CurlClient(CURL* curl, HttpOptions options) : curl_(curl), options_(std::move(options)) {}
  CurlClient(const CurlClient&) = delete;
  CurlClient& operator=(const CurlClient&) = delete;
  ~CurlClient() override { curl_easy_cleanup(curl_); }

  HttpAnswer send(const HttpCall& call) override {
    HttpAnswer answer;
    char cause[CURL_ERROR_SIZE] = {};
    const Headers headers = headers_of(call);
    set_up_connection();
    curl_easy_setopt(curl_, CURLOPT_URL, call.url.c_str());
    curl_easy_setopt(curl_, CURLOPT_CUSTOMREQUEST, call.method.c_str());
    curl_easy_setopt(curl_, CURLOPT_HTTPHEADER, headers.get());
    if (!call.content_type.empty()) {
      curl_easy_setopt(curl_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
      curl_easy_setopt(curl_, CURLOPT_POSTFIELDS, call.body.data());
    }
    curl_easy_setopt(curl_, CURLOPT_TIMEOUT_MS, static_cast<long>(call.timeout_ms));
    curl_easy_setopt(curl_, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(curl_, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl_, CURLOPT_WRITEDATA, &answer.body);
    curl_easy_setopt(curl_, CURLOPT_XFERINFOFUNCTION, tick);
    curl_easy_setopt(curl_, CURLOPT_XFERINFODATA, &call);
    curl_easy_setopt(curl_, CURLOPT_NOPROGRESS, 0L);

    const CURLcode code = curl_easy_perform(curl_);
    long sent = 0;
    curl_easy_getinfo(curl_, CURLINFO_REQUEST_SIZE, &sent);
    curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_reset(curl_);  // It points at this call's variables. The connection stays.
    if (code == CURLE_OK) return answer;
    return {.fault = fault_of(code, sent > 0), .body = cause[0] != '\0' ? cause : curl_easy_strerror(code)};
  }

 private:
  using Headers = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

  Headers headers_of(const HttpCall& call) const {
    // A header without a value is left out.
    curl_slist* list = curl_slist_append(nullptr, "Expect:");
    list = curl_slist_append(list, ("Content-Type: " + call.content_type).c_str());
    list = curl_slist_append(list, ("Authorization: " + options_.authorization).c_str());
    return {list, &curl_slist_free_all};
  }

  void set_up_connection() {
    curl_easy_setopt(curl_, CURLOPT_USERAGENT, "braid/" BRAID_VERSION);
    curl_easy_setopt(curl_, CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeoutMs);
    curl_easy_setopt(curl_, CURLOPT_PATH_AS_IS, 1L);  // A topic may be called "..".
    if (options_.direct) curl_easy_setopt(curl_, CURLOPT_NOPROXY, "*");
    if (!options_.ca_file.empty()) {
      curl_easy_setopt(curl_, CURLOPT_CAINFO, options_.ca_file.c_str());
      curl_easy_setopt(curl_, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    if (!options_.certificate_file.empty()) curl_easy_setopt(curl_, CURLOPT_SSLCERT, options_.certificate_file.c_str());
    if (!options_.key_file.empty()) curl_easy_setopt(curl_, CURLOPT_SSLKEY, options_.key_file.c_str());
  }

  CURL* curl_;
  HttpOptions options_;
};

}  // namespace

HttpClient* braid_make_http_client(const HttpOptions* options) {
  CURL* curl = curl_easy_init();
  return curl != nullptr ? new CurlClient(curl, *options) : nullptr;
}

}  // namespace braid::cli
