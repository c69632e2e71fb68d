#include "broker/gatekeeper.h"

#include "braid/subject.h"
#include "broker/consumer_handle.h"
#include "broker/meters.h"
#include "broker/namespaces.h"
#include "broker/presence.h"
#include "broker/routing_tables.h"
#include "broker/shard.h"
#include "broker/subject_mapping.h"

namespace braid::broker {
namespace {

// Sweeps take at most a tenth of the time, however fast the changes come.
constexpr int kRestPerSweep = 9;

}  // namespace

Gatekeeper::Gatekeeper(Shard& shard)
    : shard_(shard), realm_(access::Realm::create(*this, shard.commons.options.access)) {}

Gatekeeper::~Gatekeeper() = default;

const Authorizer& Gatekeeper::authorizer() const {
  return shard_.commons.authorizer != nullptr ? *shard_.commons.authorizer : realm_->authorizer();
}

bool Gatekeeper::checks_subjects(const Identity& identity, const TopicName& topic) const {
  if (shard_.commons.authorizer != nullptr) return shard_.commons.authorizer->restricts_subjects(identity);
  return !realm_->writes_any_subject(identity, topic.space, topic.local);
}

void Gatekeeper::on_rights_changed() {
  ++version_;
  if (!sweeping_) sweeping_ = shard_.loop.make_timer([this] { sweep(); });
  if (!sweeping_->armed()) sweeping_->arm(std::max(next_sweep_ - shard_.loop.uptime(), Duration{0}));
}

void Gatekeeper::sweep() {
  const Duration start = shard_.loop.uptime();
  shard_.presences->evict_strangers();
  shard_.consumers->check_rights();
  const Duration end = shard_.loop.uptime();
  next_sweep_ = end + (end - start) * kRestPerSweep;
}

Loop& Gatekeeper::loop() { return shard_.loop; }
std::size_t Gatekeeper::shard() const { return shard_.index; }
Metrics& Gatekeeper::metrics() { return *shard_.meters; }

RoutingTable& Gatekeeper::open_table(std::string name, RoutingListener on_changes) {
  return shard_.routing->open(name, std::move(on_changes));
}

bool Gatekeeper::administers_tenant(std::string_view user, std::string_view tenant) const {
  return shard_.namespaces->has_admin(tenant, user);
}

void Gatekeeper::drop_admin_roles(const std::string& user, Done<> done) {
  shard_.namespaces->drop_admin_roles(user, std::move(done));
}

void Gatekeeper::on_user_deleted(std::string_view user) { shard_.presences->evict_deleted(user); }

bool Gatekeeper::may_hold(std::string_view space, std::string_view topic, std::string_view filter) const {
  if (topic == kOverflowTopic || topic == kBridgeTopic) return true;
  const std::string_view level = first_level(filter);
  if (can_hold_subjects(topic) && (level == topic || level == "+" || level == "#")) return true;
  return shard_.commons.subjects->ruled_topics(space, filter).contains(topic);
}

}  // namespace braid::broker
