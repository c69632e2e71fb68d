#include "kafka/home_call.h"

#include <utility>

#include "kafka/session.h"

namespace braid::kafka {
namespace {

constexpr int kMaxUnknownOutcomes = 3;

void send(Client& client, HomeCall call, int unknown_outcomes, Done<std::string> done) {
  const std::string_view kind = call.kind;
  std::string key = call.key;
  std::string request = std::move(call.request);
  client.call_home(
      kind, std::move(key), std::move(request),
      [&client, call = std::move(call), unknown_outcomes, done = std::move(done)](Result<std::string> answer) mutable {
        const bool unknown = answer.is(Errc::outcome_unknown);
        if (!answer.is(Errc::moved) && (!unknown || ++unknown_outcomes > kMaxUnknownOutcomes)) {
          return done(std::move(answer));
        }
        call.request = call.repeat;
        send(client, std::move(call), unknown_outcomes, std::move(done));
      });
}

}  // namespace

void call_home(Client& client, HomeCall call, Done<std::string> done) {
  send(client, std::move(call), 0, std::move(done));
}

// The core would ask for the right to consume, whatever the call.
void call_group_home(Session& session, Action action, HomeCall call, Done<std::string> done) {
  const Status allowed = session.authorize_group(action, call.key);
  if (allowed) return call_home(session.own_client(), std::move(call), std::move(done));
  session.post([done = std::move(done), error = allowed.error()] { done(error); });
}

}  // namespace braid::kafka
