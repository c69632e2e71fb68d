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
  // Makes any other handle last as long.
  template <typename Handle>
  Handle& keep(std::unique_ptr<Handle> handle) {
    return *static_cast<Handle*>(handles_.emplace_back(std::move(handle)).get());
  }
  // Whether the user may see the whole broker.
  bool monitors() const { return static_cast<bool>(client_->authorize(Action::describe, kWholeBroker)); }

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

  // From {tenant}/{namespace}. It must pass check_space().
  std::string space() const;
  // It must exist, which only one who may describe it gets to know.
  void check_space(const std::string& space) const;
  // From {tenant}/{namespace}/{topic}, with Pulsar's scheme or our own ?private_to. Only its namespace must exist.
  TopicName topic_name() const;
  // The topic of that name, or in Pulsar's routes the partition. It must exist.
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
  // Runs `task` after that time, unless there is an answer by then.
  void after(Duration delay, Task task);

  // 200, or 204 for nothing.
  void answer(const Json& value);
  // 204.
  void finish() { answer(Json()); }
  void send(HttpResponse response);

 private:
  struct Pieces;

  void start_piece(const std::shared_ptr<Pieces>& pieces);
  void refuse(const Failure& failure);

  Broker& broker_;
  const HttpRequest request_;
  HttpRespond respond_;
  Task on_answered_;
  std::unique_ptr<Client> client_;
  std::vector<std::shared_ptr<void>> handles_;
  Lifetime lifetime_;
};

// One shard's routes, and its calls under way. Of two routes that match, the one added first counts.
class Api {
 public:
  struct Served {
    std::string method;
    std::string path;
  };

  explicit Api(Broker& broker) : broker_(broker) {}

  Broker& broker() const { return broker_; }
  const std::vector<Served>& served() const { return served_; }

  // `path` follows /braid/v1.
  void own_route(std::string method, const std::string& path, const Call::Route& serve);
  // `path` follows /admin/v2.
  void route(std::string method, const std::string& path, const Call::Route& serve);
  // `path` follows /admin/v2/SCHEME/{tenant}/{namespace}/{topic}, for both schemes.
  void topic_route(const std::string& method, const std::string& path, const Call::Route& serve);
  // `path` follows /admin/v2/namespaces/{tenant}/{namespace}.
  void namespace_route(std::string method, const std::string& path, const Call::Route& serve);
  void route_from_root(std::string method, std::string path, const Call::Route& serve);
  // From the root too, and open to all: nobody logs in.
  void public_route(std::string method, std::string path, HttpRoute serve);

 private:
  Broker& broker_;
  std::vector<Served> served_;
  std::list<std::optional<Call>> calls_;
  Lifetime lifetime_;
};

}  // namespace braid::admin
