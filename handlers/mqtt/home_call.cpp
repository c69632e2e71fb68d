#include "mqtt/home_call.h"

#include <utility>

#include "braid/users.h"

namespace braid::mqtt {
namespace {

constexpr int kMaxFailures = 50;
constexpr Duration kRetryDelay{100};

}  // namespace

std::unique_ptr<Client> connect_internally(Broker& broker, const std::string& space) {
  return broker.connect({std::string(kInternalUser), space}, nullptr);
}

bool is_passing(Errc code) {
  return code == Errc::moved || code == Errc::outcome_unknown || code == Errc::unavailable || code == Errc::io;
}

HomeCall::HomeCall(Loop& loop, Client& client, std::string_view kind, std::string key, std::string request,
                   Done<std::string> done)
    : loop_(loop),
      client_(client),
      kind_(kind),
      key_(std::move(key)),
      request_(std::move(request)),
      done_(std::move(done)) {
  send();
}

void HomeCall::send() {
  if (!repeats_) return on_answer(Error{Errc::unavailable, "the call was given up"});
  client_.call_home(kind_, key_, request_,
                    lifetime_.guard([this](Result<std::string> answer) { on_answer(std::move(answer)); }));
}

void HomeCall::on_answer(Result<std::string> answer) {
  if (answer || !repeats_ || !is_passing(answer.error().code) || failures_ == kMaxFailures) {
    const Done<std::string> done = std::move(done_);
    return done(std::move(answer));
  }
  if (answer.is(Errc::moved)) return send();
  if (!timer_) timer_ = loop_.make_timer([this] { send(); });
  timer_->arm(failures_++ == 0 ? Duration::zero() : kRetryDelay);
}

}  // namespace braid::mqtt
