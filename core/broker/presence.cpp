#include "broker/presence.h"

#include <algorithm>

#include "braid/monitor.h"
#include "braid/text.h"
#include "broker/client_core.h"
#include "broker/gatekeeper.h"
#include "broker/meters.h"
#include "broker/namespaces.h"

namespace braid::broker {
namespace {

constexpr std::size_t kMaxNameBytes = 256;
// For a handler to send its last words.
constexpr Duration kEvictionPatience = std::chrono::seconds(5);
// The wall clock may step meanwhile.
constexpr Duration kLongestSleep = std::chrono::minutes(10);

}  // namespace

bool Seats::take(const std::string& space, std::int64_t limit) {
  const std::scoped_lock lock(mutex_);
  const auto found = taken_.find(space);
  if (limit >= 0 && (found == taken_.end() ? 0 : found->second) >= limit) return false;
  ++taken_[space];
  return true;
}

void Seats::give_back(const std::string& space) {
  const std::scoped_lock lock(mutex_);
  if (--taken_[space] == 0) taken_.erase(space);
}

Presence::Presence(ClientCore& client)
    : client_(client),
      id_(client.shard().new_handle_id()),
      since_(client.shard().loop.now()),
      logged_in_(client.shard().gatekeeper->realm().secured()) {
  client_.shard().presences->by_id_[id_] = this;
  client_.shard().presences->by_user_[{client_.identity().user, id_}] = this;
  ++client_.counts().connections;
  ++client_.counts().connections_made;
  renew(client_.identity().expires_at);
  if (is_stranger()) client_.shard().gatekeeper->on_rights_changed();  // The user has gone since the login.
}

Presence::~Presence() {
  if (!client_.has_node()) return;
  client_.shard().presences->by_id_.erase(id_);
  client_.shard().presences->by_user_.erase({client_.identity().user, id_});
  --client_.counts().connections;
  for (const std::string& space : seats_) client_.shard().commons.seats->give_back(space);
}

Status Presence::admit(Admission admission) {
  admission_ = std::move(admission);
  if (admission_.name.size() > kMaxNameBytes) admission_.name = admission_.name.substr(0, kMaxNameBytes);
  // Or strangers could take all the seats of a namespace that is merely their default.
  const std::string& space = client_.identity().space;
  return client_.allows(Action::describe, Resource{"namespace", space}) ? take_seat(space) : Status();
}

Status Presence::take_seat(const std::string& space) {
  if (std::ranges::find(seats_, space) != seats_.end()) return {};
  Shard& shard = client_.shard();
  if (!shard.namespaces->contains(space)) return {};
  const std::int64_t limit = shard.namespaces->policy_of(space).max_connections.value_or(-1);
  if (!shard.commons.seats->take(space, limit)) {
    shard.meters->count_refusal(Quota::connections);
    return Error{Errc::limit_reached, concat("namespace ", quote(space), " is at its limit of ", limit,
                                             limit == 1 ? " connection" : " connections")};
  }
  seats_.push_back(space);
  return {};
}

void Presence::renew(Timestamp expires_at) {
  expires_at_ = expires_at;
  if (eviction_ || expires_at == 0) return;
  arm(std::min(Duration{expires_at - client_.shard().loop.now()}, kLongestSleep));
}

bool Presence::is_stranger() const {
  const access::Realm& realm = client_.shard().gatekeeper->realm();
  return realm.secured() && !(logged_in_ && realm.recognises(client_.identity()));
}

ConnectionReport Presence::report() const {
  const Throttling throttling = client_.throttling();
  ConnectionReport report{.id = id_,
                          .handler = client_.use().handler,
                          .name = admission_.name,
                          .identity = client_.identity(),
                          .peer = client_.transport()->peer(),
                          .transport = client_.transport()->facts(),
                          .since = since_,
                          .records_in = records_in,
                          .records_out = records_out,
                          .throttled = throttling.publishing + throttling.reading > Duration{0},
                          .congested = client_.congested()};
  report.identity.expires_at = expires_at_;
  return report;
}

void Presence::evict(Error reason) {
  if (eviction_) return;
  eviction_ = std::make_unique<Error>(std::move(reason));
  arm(Duration{0});
}

void Presence::arm(Duration delay) {
  if (!timer_) timer_ = client_.shard().loop.make_timer([this] { on_timer(); });
  timer_->arm(std::max(delay, Duration{0}));
}

void Presence::on_timer() {
  if (!eviction_) {
    if (expires_at_ == 0 || expires_at_ > client_.shard().loop.now()) return renew(expires_at_);
    return evict({Errc::denied, "its credentials have expired"});
  }
  if (!admission_.on_evicted) return client_.transport()->close(eviction_->message);
  arm(kEvictionPatience);
  // The handler may destroy this.
  const Error reason = *eviction_;
  std::exchange(admission_.on_evicted, {})(reason);
}

void Presences::evict_strangers() const {
  for (const auto& [id, presence] : by_id_) {
    if (presence->is_stranger()) presence->evict({Errc::denied, "its login is no longer valid"});
  }
}

void Presences::evict_deleted(std::string_view user) const {
  for (auto at = by_user_.lower_bound({user, 0}); at != by_user_.end() && at->first.first == user; ++at) {
    at->second->evict({Errc::denied, "its user was deleted"});
  }
}

}  // namespace braid::broker
