#include "amqp/caller.h"

#include "braid/users.h"

namespace braid::amqp {
namespace {

// About half a minute in all.
constexpr int kPromptAttempts = 20;
constexpr int kMaxAttempts = 600;
constexpr Duration kBackoff{50};

}  // namespace

Identity internal_identity(std::string space) { return {std::string(kInternalUser), std::move(space)}; }

void Caller::call_home(std::string_view kind, std::string key, std::string request, Done<std::string> done) {
  repeat<std::string>(
      [kind = std::string(kind), key = std::move(key), request = std::move(request)](
          Client& client, Done<std::string> answered) { client.call_home(kind, key, request, std::move(answered)); },
      std::move(done));
}

void Caller::ensure_topic(TopicSpec spec, Done<TopicPtr> done) {
  const auto ensure = [spec = std::move(spec)](Client& client, Done<TopicPtr> ensured) {
    client.open_topic(spec, [&client, spec, ensured = std::move(ensured)](Result<TopicPtr> opened) mutable {
      if (!opened.is(Errc::not_found)) return ensured(std::move(opened));
      client.create_topic(spec, [ensured = std::move(ensured)](Result<TopicPtr> created) {
        if (created.is(Errc::already_exists)) return ensured(Error{Errc::unavailable, created.error().message});
        ensured(std::move(created));
      });
    });
  };
  repeat<TopicPtr>(ensure, std::move(done));
}

void Caller::status(SubscriptionRef subscription, Done<SubscriptionStatus> done) {
  repeat<SubscriptionStatus>(
      [subscription = std::move(subscription)](Client& client, Done<SubscriptionStatus> answered) {
        client.subscription_status(subscription, std::move(answered));
      },
      std::move(done));
}

bool Caller::worth_repeating(const Error& error, int attempts) {
  return attempts < kMaxAttempts &&
         (error.code == Errc::moved || error.code == Errc::outcome_unknown || error.code == Errc::unavailable);
}

void Caller::after_backoff(int attempts, Task task) {
  if (attempts < kPromptAttempts) return task();
  const auto timer = timers_.emplace(timers_.end());
  *timer = loop_.make_timer([this, timer, task = std::move(task)]() mutable {
    const Task due = std::move(task);
    timers_.erase(timer);
    due();
  });
  (*timer)->arm(kBackoff);
}

}  // namespace braid::amqp
