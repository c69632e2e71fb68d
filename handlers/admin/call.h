#pragma once
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "admin/failure.h"
#include "admin/json.h"
#include "braid/broker.h"
#include "braid/pulsar_names.h"

namespace braid::admin {

// One request, from its authentication to its answer. A route, and whatever it wraps in then() or on_result(), may
// throw a Failure. None of them runs once there is an answer, so they may capture the call by reference.
class Call {
 public:
  using Route = std::function<void(Call&)>;

  // `on_answered` may not destroy it at once.
  Call(Broker& broker, HttpRequest request, HttpRespond respond, Task on_answered)
      : broker_(broker),
        request_(std::move(request)),
        respond_(std::move(respond)),
        on_answered_(std::move(on_answered)) {}

  void start(const Route& route);

  Broker& broker() const { return broker_; }
  // Acts as the user who asks.
  Client& client() const { return *client_; }
  // Lasts as long as the call, and counts as no use of the topic.
  Reader& reader(const TopicPtr& topic, PartitionIndex partition);

  const HttpRequest& request() const { return request_; }
  JsonInput body() const { return JsonInput::parse(request_.body); }
  bool has(const std::string& parameter) const { return request_.parameters.contains(parameter); }
  // These two are of the path.
  const std::string& parameter(const std::string& name) const { return request_.parameters.at(name); }
  std::int64_t number(const std::string& name, std::int64_t min, std::int64_t max) const;
  // These three are of the query.
  std::optional<std::string> query(const std::string& name) const;
  std::optional<std::int64_t> query_number(const std::string& name, std::int64_t min, std::int64_t max) const;
  bool flag(const std::string& name) const;

  // From {tenant}/{namespace}. It must exist.
  std::string space() const;
  // From {tenant}/{namespace}/{topic}, and the scheme before them if there is one. Only its namespace must exist.
  TopicName topic_name() const;
  // The topic or partition of that name. It must exist.
  PulsarTopic topic() const;

  // A completion that hands `next` the whole Result.
  template <typename T = void, typename Next>
  Done<T> on_result(Next next) {
    return lifetime_.guard([this, next = std::move(next)](Result<T> result) mutable {
      try {
        next(std::move(result));
      } catch (const Failure& failure) {
        refuse(failure);
      }
    });
  }
  // One that answers an error by itself, and hands `next` only the value.
  template <typename T = void, typename Next>
  Done<T> then(Next next) {
    return on_result<T>([next = std::move(next)](Result<T> result) mutable {
      if (!result) throw Failure(result.error());
      if constexpr (std::is_void_v<T>) {
        next();
      } else {
        next(std::move(*result));
      }
    });
  }
  // One that answers 204, or the error.
  template <typename T = void>
  Done<T> then_finish() {
    return then<T>([this](const auto&... /*value*/) { finish(); });
  }
  // Runs `piece` for each number below `count`, a few at a time, and `next` once all have completed. The first error
  // is the answer.
  void each(std::size_t count, Callback<void(std::size_t, Done<>)> piece, Task next);

  // 200, or 204 for nothing.
  void answer(const Json& value);
  // 204.
  void finish() { answer(Json()); }
  void send(HttpResponse response);

 private:
  struct Pieces;

  void check_origin() const;
  void start_piece(const std::shared_ptr<Pieces>& pieces);
  void refuse(const Failure& failure);

  Broker& broker_;
  const HttpRequest request_;
  HttpRespond respond_;
  Task on_answered_;
  std::unique_ptr<Client> client_;
  std::vector<std::unique_ptr<Reader>> readers_;
  Lifetime lifetime_;
};

// One shard's routes, and its calls under way. Of two routes that match, the one added first counts.
class Api {
 public:
  explicit Api(Broker& broker) : broker_(broker) {}

  // `path` follows /admin/v2.
  void route(std::string method, const std::string& path, const Call::Route& serve);
  // `path` follows /admin/v2/SCHEME/{tenant}/{namespace}/{topic}, for both schemes.
  void topic_route(const std::string& method, const std::string& path, const Call::Route& serve);
  // `path` follows /admin/v2/namespaces/{tenant}/{namespace}.
  void namespace_route(std::string method, const std::string& path, const Call::Route& serve);
  void route_from_root(std::string method, std::string path, const Call::Route& serve);

 private:
  Broker& broker_;
  std::list<std::optional<Call>> calls_;
  Lifetime lifetime_;
};

}  // namespace braid::admin
