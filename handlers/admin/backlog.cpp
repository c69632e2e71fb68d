#include "admin/backlog.h"

#include <algorithm>

#include "braid/pulsar_names.h"

namespace braid::admin {
namespace {

using Ranges = std::vector<OffsetRange>;

void find_lag(Call& call, const Place& place, const std::string& name, const Error& missing, Done<Backlog> done) {
  survey(call, {place.topic, place.index}, [name, missing, done = std::move(done)](const Survey& found) {
    const PartitionReport& partition = found.partitions.begin()->second;
    const auto group = std::ranges::find(partition.subscriptions, name, &SubscriptionReport::name);
    if (group == partition.subscriptions.end()) return done(missing);
    done(Backlog{name, group->backlog > 0 ? Ranges{{group->first_unacknowledged, partition.status.end}} : Ranges()});
  });
}

}  // namespace

void find_backlog(Call& call, const Place& place, const std::string& name, std::size_t most, Done<Backlog> done) {
  auto on_durable = [&call, place, name, most, done = std::move(done)](Result<Ranges> durable) mutable {
    if (durable) return done(Backlog{name, std::move(*durable)});
    if (!durable.is(Errc::not_found)) return done(durable.error());
    if (holder_of(name) == Holder::group) return find_lag(call, place, name, durable.error(), std::move(done));
    const std::string other = concat(kNonDurablePrefix, name);
    auto on_other = [other, missing = durable.error(), done = std::move(done)](Result<Ranges> found) {
      if (found) return done(Backlog{other, std::move(*found)});
      done(found.is(Errc::not_found) ? missing : found.error());
    };
    call.client().operations().backlog(place.topic, place.index, other, most,
                                       call.on_result<Ranges>(std::move(on_other)));
  };
  call.client().operations().backlog(place.topic, place.index, name, most,
                                     call.on_result<Ranges>(std::move(on_durable)));
}

}  // namespace braid::admin
