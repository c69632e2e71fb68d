#pragma once
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "amqp/caller.h"
#include "amqp/in_parallel.h"
#include "amqp/roster.h"
#include "amqp/topology.h"
#include "amqp/wire.h"

// One request to RabbitMQ's management API, from its authentication to its answer.
namespace braid::amqp::management {

// Thrown to answer with an error. what() is the reason.
class Failure : public std::runtime_error {
 public:
  Failure(int status, std::string error, const std::string& reason)
      : std::runtime_error(reason), status_(status), error_(std::move(error)) {}

  int status() const { return status_; }
  const std::string& error() const { return error_; }

 private:
  int status_;
  std::string error_;
};

template <typename... Parts>
[[noreturn]] void bad_request(const Parts&... parts) {
  throw Failure(400, "bad_request", concat(parts...));
}

[[noreturn]] inline void not_found() { throw Failure(404, "Object Not Found", "Not Found"); }

using OnFailure = std::function<void(const Failure&)>;
// Hands a Failure or a Refusal that `work` throws to `on_failure`.
void attempt(const OnFailure& on_failure, const std::function<void()>& work);

// What a call works with in one vhost. Copies are cheap, and last no longer than the call.
struct Scope {
  Broker& broker;
  Topology& topology;
  const Lifetime& lifetime;
  std::string name;  // The vhost's.
  const Vhost& vhost;
  Caller& caller;
  OnFailure on_failure;

  bool may_see(std::string_view kind, std::string_view resource) const {
    return static_cast<bool>(caller.client().authorize(Action::describe, {kind, vhost.space(), resource}));
  }

  // A completion in which `next` may throw.
  template <typename T = void>
  Done<T> then(std::function<void(const Result<T>&)> next) const {
    return lifetime.guard([on_failure = on_failure, next = std::move(next)](const Result<T>& result) {
      attempt(on_failure, [&] { next(result); });
    });
  }
};

class Call {
 public:
  // `on_answered` may not destroy it at once.
  Call(Broker& broker, Topology& topology, const Roster& roster, HttpRequest request, HttpRespond respond,
       Task on_answered)
      : broker_(broker),
        topology_(topology),
        roster_(roster),
        request_(std::move(request)),
        respond_(std::move(respond)),
        on_answered_(std::move(on_answered)) {}

  void start(void (*serve)(Call&));

  Broker& broker() const { return broker_; }
  const Roster& roster() const { return roster_; }
  const HttpRequest& request() const { return request_; }
  const Identity& identity() const { return identity_; }
  bool has(const std::string& parameter) const { return request_.parameters.contains(parameter); }
  const std::string& parameter(const std::string& name) const { return request_.parameters.at(name); }
  std::string query(const std::string& name) const;
  bool flag(const std::string& name) const { return query(name) == "true"; }

  // Later scopes act as this user. For a call that has just secured an open broker, and so has lost its own rights.
  void continue_as(std::string user) { identity_.user = std::move(user); }

  // Nothing also if the user may not know of it.
  std::optional<Scope> find_scope(std::string_view vhost);
  Scope own_scope() { return scope_of(identity_.space); }
  // Of the path's vhost.
  Scope scope();
  // The same, or without one in the path, of each vhost that the user may see.
  std::vector<Scope> scopes();

  // in_parallel(), where `piece` and `finished` may throw.
  void each(std::size_t count, std::size_t width, std::function<void(std::size_t, const std::function<void()>&)> piece,
            std::function<void()> finished);

  void answer(HttpResponse response);
  void answer(int status) { answer({.status = status}); }

 private:
  OnFailure refusing();
  void check_media_type() const;
  Status may_enter(const std::string& space);
  Scope scope_of(const std::string& space);

  Broker& broker_;
  Topology& topology_;
  const Roster& roster_;
  const HttpRequest request_;
  HttpRespond respond_;
  Task on_answered_;
  Identity identity_;
  std::map<std::pair<std::string, std::string>, Caller> callers_;  // By user and namespace.
  Lifetime lifetime_;
};

// Serves /api/ on one shard. Make it inside Protocol::start().
class Api {
 public:
  Api(Broker& broker, Topology& topology, const Roster& roster);

  void route(std::string method, const std::string& path, void (*serve)(Call&));

 private:
  Broker& broker_;
  Topology& topology_;
  const Roster& roster_;
  std::list<std::optional<Call>> calls_;
  Lifetime lifetime_;
};

// In the order in which they are tried.
void add_object_routes(Api& api);
void add_definitions_routes(Api& api);
void add_connection_routes(Api& api);
void add_status_routes(Api& api);
void add_user_routes(Api& api);

}  // namespace braid::amqp::management
