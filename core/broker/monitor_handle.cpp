#include <algorithm>

#include "braid/monitor.h"
#include "braid/text.h"
#include "broker/gatekeeper.h"
#include "broker/handles.h"
#include "broker/meters.h"
#include "broker/namespaces.h"
#include "broker/presence.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

HostReport host_report(const Shard& first) {
  HostReport report = first.commons.report_host ? first.commons.report_host() : HostReport{};
  report.shards = std::ssize(first.commons.shards);
  return report;
}

std::vector<Metric> metrics_of(Shard& shard) {
  std::vector<Metric> metrics = shard.meters->sample();
  if (shard.index != 0) return metrics;
  std::ranges::move(host_report(shard).metrics, std::back_inserter(metrics));
  std::size_t partitions = 0;
  for (const auto& [id, topic] : shard.topics->all()) partitions += topic->partitions;
  const auto add_gauge = [&metrics](const char* name, const char* help, std::size_t value) {
    metrics.push_back({name, help, {}, Metric::Kind::gauge, static_cast<double>(value)});
  };
  add_gauge("braid_namespaces", "Namespaces.", shard.namespaces->all().size());
  add_gauge("braid_topics", "Topics, private ones included.", shard.topics->all().size());
  add_gauge("braid_partitions", "The partitions of those topics.", partitions);
  return metrics;
}

bool may_end(const Shard& shard, const Identity& asker, const Presence& presence) {
  return shard.gatekeeper->authorizer().allows(asker, Action::admin, {"namespace", presence.client().identity().space});
}

bool may_see(const Shard& shard, const Identity& asker, const Presence& presence) {
  const Identity& owner = presence.client().identity();
  return shard.gatekeeper->authorizer().allows(asker, Action::describe, {"connection", owner.space, owner.user});
}

std::vector<ConnectionReport> connections_of(const Shard& shard, const Identity& asker) {
  std::vector<ConnectionReport> reports;
  for (const auto& [id, presence] : shard.presences->all()) {
    if (may_see(shard, asker, *presence)) reports.push_back(presence->report());
    // A handler may keep its client for a while after the peer has gone.
    if (!reports.empty() && reports.back().peer.host.empty()) reports.pop_back();
  }
  return reports;
}

Status end_connection(const Shard& shard, const Identity& asker, std::uint64_t id) {
  const auto found = shard.presences->all().find(id);
  if (found == shard.presences->all().end() || !may_see(shard, asker, *found->second)) {
    return Error{Errc::not_found, concat("there is no connection ", id)};
  }
  if (!may_end(shard, asker, *found->second)) {
    return Error{Errc::denied, concat("user ", quote(asker.user), " may not close connection ", id)};
  }
  found->second->evict({Errc::fenced, "an operator closed the connection"});
  return {};
}

class MonitorHandle final : public Monitor {
 public:
  explicit MonitorHandle(std::shared_ptr<ClientCore> core) : core_(std::move(core)) {}

  bool draining() const override { return core_->shard().commons.draining; }

  void host(Done<HostReport> done) override {
    if (const Status allowed = core_->authorize(Action::describe, kWholeBroker); !allowed) {
      return core_->complete(std::move(done), allowed.error());
    }
    core_->shard().post_to(
        0, [reply = core_->reply(Errc::unavailable, std::move(done))](Shard& first) { reply(host_report(first)); });
  }

  void metrics(Done<std::vector<Metric>> done) override {
    if (const Status allowed = core_->authorize(Action::describe, kWholeBroker); !allowed) {
      return core_->complete(std::move(done), allowed.error());
    }
    gather<Metric>(metrics_of, merged, std::move(done));
  }

  void connections(Done<std::vector<ConnectionReport>> done) override {
    gather<ConnectionReport>([asker = core_->identity()](Shard& shard) { return connections_of(shard, asker); },
                             [](std::vector<ConnectionReport> all) {
                               std::ranges::sort(all, {}, [](const auto& one) { return std::pair(one.since, one.id); });
                               return all;
                             },
                             std::move(done));
  }

  void disconnect(std::uint64_t id, Done<> done) override {
    done = core_->audited("connection.close", {}, concat(id), {}, std::move(done));
    const std::size_t shard = Shard::shard_of(id) % core_->shard().commons.shards.size();
    core_->shard().post_to(
        shard, [id, asker = core_->identity(), reply = core_->reply(Errc::unavailable, std::move(done))](Shard& there) {
          reply(end_connection(there, asker, id));
        });
  }

 private:
  template <typename T, typename Ask, typename Arrange>
  void gather(Ask ask, Arrange arrange, Done<std::vector<T>> done) {
    using Items = std::vector<T>;
    auto total = std::make_shared<Items>();
    Join all(core_->while_open<void>([total, arrange, done = std::move(done)](const Status& asked) {
      done(asked ? Result<Items>(arrange(std::move(*total))) : asked.error());
    }));
    for (std::size_t shard = 0; shard < core_->shard().commons.shards.size(); ++shard) {
      auto add = [total, part = all.part()](Result<Items> share) {
        if (share) std::ranges::move(*share, std::back_inserter(*total));
        part(share ? Status() : share.error());
      };
      core_->shard().post_to(shard, [ask, reply = core_->shard().reply<Items>(Errc::unavailable, std::move(add))](
                                        Shard& there) { reply(ask(there)); });
    }
  }

  std::shared_ptr<ClientCore> core_;
};

}  // namespace

std::unique_ptr<Monitor> make_monitor(std::shared_ptr<ClientCore> core) {
  return std::make_unique<MonitorHandle>(std::move(core));
}

}  // namespace braid::broker
