#pragma once
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "braid/broker.h"

namespace braid::amqp {

// For housekeeping that a client was allowed to cause, and that needs more rights than that, or outlasts them.
Identity internal_identity(std::string space);

// A Client whose calls are repeated for as long as their target is on the move.
// Destroying it silences them.
class Caller {
 public:
  Caller(Broker& broker, Identity identity, Transport* transport)
      : loop_(broker.loop()), client_(broker.connect(std::move(identity), transport)) {}

  Client& client() { return *client_; }

  void call_home(std::string_view kind, std::string key, std::string request, Done<std::string> done);
  // Finds the topic or makes it, also where the broker makes none by first use.
  void ensure_topic(TopicSpec spec, Done<TopicPtr> done);
  void status(SubscriptionRef subscription, Done<SubscriptionStatus> done);

  // `call` takes a Client& and a Done<T>, and must be safe to repeat.
  template <typename T = void, typename Call>
  void repeat(Call call, Done<T> done) {
    attempt<T>(std::make_shared<Callback<void(Client&, Done<T>)>>(std::move(call)), std::move(done), 1);
  }

 private:
  template <typename T>
  void attempt(const std::shared_ptr<Callback<void(Client&, Done<T>)>>& call, Done<T> done, int attempts) {
    (*call)(*client_, [this, call, done = std::move(done), attempts](Result<T> result) mutable {
      if (result || !worth_repeating(result.error(), attempts)) return done(std::move(result));
      after_backoff(attempts, [this, call, done = std::move(done), attempts]() mutable {
        attempt<T>(call, std::move(done), attempts + 1);
      });
    });
  }

  static bool worth_repeating(const Error& error, int attempts);
  void after_backoff(int attempts, Task task);

  Loop& loop_;
  std::unique_ptr<Client> client_;
  std::list<std::unique_ptr<Timer>> timers_;
};

}  // namespace braid::amqp
