#pragma once
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "braid/access.h"
#include "braid/broker.h"
#include "braid/storage.h"
#include "broker/async.h"
#include "broker/hold_buffers.h"
#include "broker/options.h"
#include "broker/router.h"
#include "log/context.h"

namespace braid {
struct HostReport;
}

namespace braid::broker {

class Bank;
class ConsumerRegistry;
class Gatekeeper;
struct HandlerHooks;
class HomeHost;
class Mailboxes;
class Meters;
class Namespaces;
class PartitionHost;
class Presences;
class Rates;
class Registrar;
class RoutingCopies;
class RoutingHub;
class SchemaStore;
class Seats;
class SubjectMap;
class Subscribers;
class TopicDirectory;

// What all shards of a node share. Apart from the atomics, the bank and the seats, nothing changes once it has started.
struct Commons {
  Options options;
  const Authorizer* authorizer = nullptr;  // In place of the stored permissions.
  Callback<HostReport()> report_host;
  const SubjectMap* subjects = nullptr;
  std::set<std::string, std::less<>> configured_namespaces;
  std::vector<std::unique_ptr<Shard>> shards;
  std::map<std::string, std::vector<AdvertisedListener>, std::less<>> listeners;  // By handler.
  std::string cluster_id;
  std::uint64_t incarnation = 0;  // Counts the starts on this data.

  std::atomic<std::uint64_t> ids_given{0};
  std::atomic<std::int64_t> replay_bytes{0};  // What only the replay window keeps.
  std::atomic<bool> draining{false};
  Bank* bank = nullptr;
  Seats* seats = nullptr;

  // They put changes in one order, and are used on shard 0 alone.
  Registrar* registrar = nullptr;
  RoutingHub* routing = nullptr;

  // The lowest of this start's ids and versions, above all of earlier starts.
  std::uint64_t first_id() const { return incarnation << 40; }
  std::int64_t unique_id() { return static_cast<std::int64_t>(first_id() + ++ids_given); }
};

// One event loop's part of the broker.
struct Shard {
  Shard(Commons& node, std::size_t number, Loop& event_loop, Storage& storage, const Placement& placement);
  ~Shard();

  void post_to(std::size_t shard, ShardTask task) const;
  // Runs `work` on every shard, and `done` here once each has called its completion.
  void on_every_shard(Callback<void(Shard&, Done<>)> work, Done<> done) const;

  template <typename T = void>
  Done<T> reply(Errc if_dropped, Done<T> done) const {
    return reply_to<T>(return_path, if_dropped, std::move(done));
  }

  // Names a handle of this shard, until the process ends.
  std::uint64_t new_handle_id() { return ++handles_made << 8 | index; }
  static std::size_t shard_of(std::uint64_t handle_id) { return handle_id & 0xff; }

  Commons& commons;
  const std::size_t index;
  Loop& loop;
  const std::shared_ptr<ReturnPath> return_path;
  std::uint64_t handles_made = 0;
  std::int64_t appends_under_way = 0;
  HoldBuffers hold_buffers{commons.options.hold_buffer_bytes};
  std::unique_ptr<Meters> meters;

  std::unique_ptr<LedgerStore> ledgers;
  std::unique_ptr<MetaStore> metadata;
  std::unique_ptr<log::EntryCache> cache;
  log::Context logs;
  Router router;

  std::unique_ptr<TopicDirectory> topics;
  std::unique_ptr<RoutingCopies> routing;
  std::unique_ptr<Namespaces> namespaces;
  std::unique_ptr<Gatekeeper> gatekeeper;
  std::unique_ptr<Presences> presences;
  std::unique_ptr<Rates> rates;
  std::unique_ptr<Subscribers> subscribers;
  std::unique_ptr<SchemaStore> schemas;
  std::unique_ptr<ConsumerRegistry> consumers;
  std::unique_ptr<Mailboxes> mailboxes;
  std::unique_ptr<PartitionHost> partitions;
  std::unique_ptr<HomeHost> homes;
  std::vector<TopicUsersSource> topic_users_sources;
  std::vector<std::pair<std::string, HandlerHooks*>> hooks;  // By handler, in the order of loading.
};

}  // namespace braid::broker
