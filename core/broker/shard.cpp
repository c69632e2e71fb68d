#include "broker/shard.h"

#include "braid/operations.h"
#include "broker/consumer_handle.h"
#include "broker/gatekeeper.h"
#include "broker/home_host.h"
#include "broker/mailboxes.h"
#include "broker/meters.h"
#include "broker/namespaces.h"
#include "broker/partition_host.h"
#include "broker/presence.h"
#include "broker/rates.h"
#include "broker/routing_tables.h"
#include "broker/schema_store.h"
#include "broker/subscribers.h"
#include "broker/topic_directory.h"
#include "log/entry_cache.h"

namespace braid::broker {

Shard::Shard(Commons& node, std::size_t number, Loop& event_loop, Storage& storage, const Placement& placement)
    : commons(node),
      index(number),
      loop(event_loop),
      return_path(std::make_shared<ReturnPath>(ReturnPath{&loop})),
      meters(std::make_unique<Meters>()),
      ledgers(storage.ledgers(loop)),
      metadata(storage.metadata(loop)),
      cache(
          std::make_unique<log::EntryCache>(node.options.cache_bytes / static_cast<std::int64_t>(node.shards.size()))),
      logs{loop, *ledgers, *metadata, *cache, {node.options.ledger_bytes, node.options.ledger_age}},
      router(*this, placement),
      topics(std::make_unique<TopicDirectory>()),
      routing(std::make_unique<RoutingCopies>(*this)),
      namespaces(std::make_unique<Namespaces>(*this)),
      gatekeeper(std::make_unique<Gatekeeper>(*this)),
      presences(std::make_unique<Presences>()),
      rates(std::make_unique<Rates>(*this)),
      subscribers(std::make_unique<Subscribers>(*this)),
      schemas(std::make_unique<SchemaStore>(*this)),
      consumers(std::make_unique<ConsumerRegistry>()),
      mailboxes(std::make_unique<Mailboxes>(*this)),
      partitions(std::make_unique<PartitionHost>(*this)),
      homes(std::make_unique<HomeHost>(*this)) {}

Shard::~Shard() = default;

void Shard::post_to(std::size_t shard, ShardTask task) const {
  Shard& target = *commons.shards[shard];
  target.loop.post([&target, task = std::move(task)] { task(target); });
}

void Shard::on_every_shard(Callback<void(Shard&, Done<>)> work, Done<> done) const {
  const auto shared_work = std::make_shared<const Callback<void(Shard&, Done<>)>>(std::move(work));
  Join all(std::move(done));
  for (std::size_t shard = 0; shard < commons.shards.size(); ++shard) {
    post_to(shard, [shared_work, finished = reply(Errc::outcome_unknown, all.part())](Shard& there) mutable {
      (*shared_work)(there, std::move(finished));
    });
  }
}

}  // namespace braid::broker
