#pragma once
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "braid/testing.h"
#include "braid/text.h"

namespace braid::admin::test {

using testing::TestBroker;

// `target` follows /admin/v2/ unless it starts with a slash, and may have a query. Nothing in it is decoded.
inline HttpRequest request_for(std::string method, std::string_view target, std::string body = {}) {
  const auto split = [](std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (; !text.empty(); text.remove_prefix(std::min(parts.back().size() + 1, text.size()))) {
      parts.emplace_back(text.substr(0, text.find(separator)));
    }
    return parts;
  };
  const std::string whole = target.starts_with('/') ? std::string(target.substr(1)) : concat("admin/v2/", target);
  const std::size_t mark = std::min(whole.find('?'), whole.size());
  HttpRequest request{.method = std::move(method), .path = split(whole.substr(0, mark), '/'), .body = std::move(body)};
  for (const std::string& pair : split(whole.substr(std::min(mark + 1, whole.size())), '&')) {
    request.query[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  }
  return request;
}

// The text of the value that follows each of `names` in turn: enough for answers whose members keep their order.
inline std::string member(std::string_view json, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const std::string key = concat('"', name, "\":");
    const std::size_t at = json.find(key);
    if (at == std::string_view::npos) return "absent";
    json.remove_prefix(at + key.size());
  }
  return std::string(json.substr(0, json.find_first_of(",}")));
}

inline std::string header(const HttpResponse& response, std::string_view name) {
  for (const auto& [key, value] : response.headers) {
    if (key == name) return value;
  }
  return "absent";
}

class ApiTest : public ::testing::Test {
 protected:
  explicit ApiTest(testing::TestOptions options) : broker(std::move(options)) {}

  HttpResponse call(std::string method, std::string_view target, std::string body = {}) {
    return broker.http(request_for(std::move(method), target, std::move(body)));
  }
  int status(std::string method, std::string_view target, std::string body = {}) {
    return call(std::move(method), target, std::move(body)).status;
  }
  void change(std::string method, std::string_view target, std::string body = {}) {
    const HttpResponse response = call(std::move(method), target, std::move(body));
    EXPECT_EQ(response.status, 204) << target << ": " << response.body;
  }
  std::string get(std::string_view target) {
    const HttpResponse response = call("GET", target);
    EXPECT_LT(response.status, 300) << target << ": " << response.body;
    return response.body;
  }

  TestBroker broker;
};

}  // namespace braid::admin::test
