#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "arguments.h"
#include "json.h"

namespace braid::cli {

class HttpClient;

// A path under /braid/v1, with its query. It escapes whatever it is given.
class Route {
 public:
  explicit Route(std::string_view collection) : path_(collection) {}

  Route operator/(std::string_view segment) const;
  // An empty value adds nothing.
  Route with(std::string_view name, std::string_view value) const;
  Route with_flag(std::string_view name, bool set) const { return with(name, set ? "true" : ""); }
  std::string text() const { return path_ + query_; }

 private:
  std::string path_;
  std::string query_;
};

// The broker's admin API. It connects at the first call, and throws a Failure for any answer but success.
class Api {
 public:
  enum class Asking : std::uint8_t { allowed, never };

  explicit Api(const Arguments& arguments, Asking asking = Asking::allowed);
  ~Api();

  // `wait_ms` is how long the broker was told that it may hold the answer.
  Json get(const Route& route, std::int64_t wait_ms = 0);
  // The array `member` of every page, up to `limit` items.
  std::vector<Json> list(const Route& route, std::string_view member, std::int64_t limit = INT64_MAX);
  // A null body is left out.
  Json send(const std::string& method, const Route& route, const Json& body = {});
  Json upload(const Route& route, std::string bytes);

  // What the line of progress says while an answer is awaited.
  void set_activity(std::string activity) { activity_ = std::move(activity); }
  const std::string& url() const { return url_; }

 private:
  void connect();
  Json call(const std::string& method, const Route& route, std::string content_type, std::string body,
            std::int64_t wait_ms);

  const Arguments& arguments_;
  Asking asking_;
  std::string url_;
  bool logs_in_ = false;
  std::string activity_ = "Waiting for the broker";
  std::unique_ptr<HttpClient> http_;
};

}  // namespace braid::cli
