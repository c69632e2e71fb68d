#include "broker/partition_host.h"

#include "braid/logging.h"
#include "braid/text.h"
#include "broker/partition.h"
#include "broker/shard.h"
#include "broker/subscribers.h"
#include "broker/topic_directory.h"
#include "broker/topic_record.h"

namespace braid::broker {
namespace {

// Acknowledgements gather for this long, unless someone waits for them.
constexpr Duration kSaveDelay{10};
constexpr std::size_t kLoadsPerSweep = 2000;

// A partition that cannot be loaded stays offline, and does not keep the others from serving.
PartitionTask just_load(Done<> done) {
  return [done = std::move(done)](const Result<Partition*>&) { done({}); };
}

}  // namespace

void send_to_partition(Shard& from, const PartitionId& id, PartitionTask task) {
  from.router.to_slot(partition_slot(id), [id, task = std::move(task)](Shard& owner) mutable {
    owner.partitions->with(id, std::move(task));
  });
}

PartitionHost::PartitionHost(Shard& shard) : shard_(shard), retention_(shard), compactor_(shard) {}

PartitionHost::~PartitionHost() = default;

void PartitionHost::with(const PartitionId& id, PartitionTask task) {
  const auto place = places_.find(id);
  if (place == places_.end()) return load(id, std::move(task));
  if (place->second.open) return task(place->second.partition.get());
  place->second.waiting.push_back(std::move(task));
}

Partition* PartitionHost::find_open(const PartitionId& id) const {
  const auto place = places_.find(id);
  return place != places_.end() && place->second.open ? place->second.partition.get() : nullptr;
}

void PartitionHost::load(const PartitionId& id, PartitionTask task) {
  auto carried = carried_.extract(id);
  TopicPtr topic = shard_.topics->find_staged(id.topic);
  if (!topic || id.index >= topic->partitions) return task(Error{Errc::not_found, "the topic was deleted"});

  Place& place = places_[id];
  place.waiting.push_back(std::move(task));
  place.partition = std::make_unique<Partition>(shard_, std::move(topic), id.index);
  std::vector<SubscriptionState> handed_over;
  if (carried) handed_over = std::move(carried.mapped());
  place.partition->load(std::move(handed_over), [this, id, &place](const Status& loaded) {
    if (!loaded) {
      const Error error{loaded.error().code,
                        concat(place.partition->describe(), " is offline: ", loaded.error().message)};
      write_log(LogLevel::error, error.message);
      place.partition->subscriptions().close_consumers(error);
      carried_[id] = place.partition->subscriptions().salvage();
      // A subscriber may wait for its records, and asks nothing of it that would load it again.
      if (error.code != Errc::corrupt && error.code != Errc::unsupported) sweep_ = PartitionId{};
      return shard_.loop.post([this, id, error] { vacate(id, error); });
    }
    place.open = true;
    for (PartitionTask& next : std::exchange(place.waiting, {})) with(id, std::move(next));
    for (const Task& next : std::exchange(place.on_settled, {})) next();
  });
}

// No client knows of the topic yet, so nothing can have been stored, and a read would only wait behind a sync.
void PartitionHost::begin_fresh(const TopicPtr& topic) {
  const PartitionId id{topic->id, 0};
  if (shard_.router.paused() || !shard_.router.owns(partition_slot(id)) || places_.contains(id)) return;
  Place& place = places_[id];
  place.partition = std::make_unique<Partition>(shard_, topic, id.index);
  place.partition->begin_fresh();
  place.open = true;
}

// Those that wait for the partition get the refusal, or else a new try.
void PartitionHost::vacate(const PartitionId& id, const std::optional<Error>& refusal) {
  Place place = std::move(places_.extract(id).mapped());
  place.partition.reset();
  for (PartitionTask& task : place.waiting) refusal ? task(*refusal) : with(id, std::move(task));
  for (const Task& next : place.on_settled) next();
}

void PartitionHost::close(const PartitionId& id, Done<> done) {
  const auto found = places_.find(id);
  if (found == places_.end()) return done({});
  Place& place = found->second;
  place.on_settled.emplace_back([this, id, done = std::move(done)]() mutable { close(id, std::move(done)); });
  begin_closing(id, place);
}

void PartitionHost::begin_closing(const PartitionId& id, Place& place) {
  if (!std::exchange(place.open, false)) return;
  place.partition->close([this, id](std::vector<SubscriptionState> states) {
    carried_[id] = std::move(states);
    vacate(id, std::nullopt);
  });
}

// By closing it, so that every append under way has ended before a later one can be stored.
void PartitionHost::discard(const PartitionId& id) {
  sweep_ = PartitionId{};
  begin_closing(id, places_.at(id));
}

void PartitionHost::start(Done<> done) {
  saving_ = shard_.loop.make_timer([this] { save_pending(); });
  housekeeping_ = shard_.loop.make_timer([this] { keep_house(); });
  housekeeping_->arm(shard_.commons.options.housekeeping_interval);

  Join all(std::move(done));
  for (const auto& [id, topic] : shard_.topics->all()) {
    if (!topic->has_subjects && !shard_.subscribers->may_match(*topic)) continue;
    for (PartitionId partition{id, 0}; partition.index < topic->partitions; ++partition.index) {
      if (shard_.router.owns(partition_slot(partition))) with(partition, just_load(all.part()));
    }
  }
}

void PartitionHost::unload(const SlotSet& slots, HandOver& hand_over, Done<> done) {
  Join all([this, slots, &hand_over, done = std::move(done)](const Status& closed) {
    for (auto next = carried_.begin(); next != carried_.end();) {
      const auto at = next++;
      if (slots[partition_slot(at->first)]) hand_over.insert(carried_.extract(at));
    }
    done(closed);
  });
  for (const auto& place : places_) {
    if (slots[partition_slot(place.first)]) close(place.first, all.part());
  }
}

void PartitionHost::take_over(HandOver& hand_over, Done<> done) {
  sweep_ = PartitionId{};
  Join all(std::move(done));
  for (auto& [id, states] : hand_over) {
    if (!shard_.router.owns(partition_slot(id))) continue;
    carried_[id] = std::move(states);
    load(id, just_load(all.part()));
  }
}

void PartitionHost::on_topic_changed(const TopicId& id, const TopicPtr& topic, Done<> done) {
  if (topic && is_temporary(*topic) && !shard_.topics->find(id)) begin_fresh(topic);
  Join all([this, id, deleted = !topic, done = std::move(done)](const Status& closed) {
    if (deleted) carried_.erase(carried_.lower_bound({id, 0}), carried_.lower_bound({id, kMaxPartitions}));
    done(closed);
  });
  for (auto place = places_.lower_bound({id, 0}); place != places_.end() && place->first.topic == id; ++place) {
    if (!topic && place->second.open) place->second.partition->subscriptions().count_as_deleted(kEndlessOffset);
    topic ? place->second.partition->set_topic(topic) : close(place->first, all.part());
  }
}

void PartitionHost::refresh_policies(std::string_view space) {
  for (const auto& [id, place] : places_) {
    if (place.partition->topic()->name.space == space) place.partition->refresh_policy();
  }
}

void PartitionHost::save_soon(const PartitionId& id) {
  if (unsaved_.empty()) saving_->arm(kSaveDelay);
  unsaved_.push_back(id);
}

void PartitionHost::save_pending() {
  for (const PartitionId& id : std::exchange(unsaved_, {})) {
    const auto place = places_.find(id);
    if (place == places_.end()) continue;
    // One that is closing saves by itself; one that is loading must ask again once it can.
    Partition* partition = place->second.partition.get();
    if (place->second.open) {
      partition->commit([](const Status&) {});
    } else {
      place->second.on_settled.emplace_back([this, id] { save_soon(id); });
    }
  }
}

void PartitionHost::keep_house() {
  housekeeping_->arm(shard_.commons.options.housekeeping_interval);
  std::vector<Partition*> open;
  for (const auto& place : places_) {
    if (place.second.open) open.push_back(place.second.partition.get());
  }
  for (Partition* partition : open) partition->maintain();
  retention_.enforce(open);
  compactor_.look_over(open);
  if (!shard_.router.paused()) load_some_unloaded();
}

void PartitionHost::load_some_unloaded() {
  if (!sweep_) return;
  const std::map<TopicId, TopicPtr>& topics = shard_.topics->all();
  std::size_t loads = 0;
  for (auto topic = topics.lower_bound(sweep_->topic); topic != topics.end(); ++topic) {
    if (topic->first != sweep_->topic) sweep_ = PartitionId{topic->first, 0};
    for (PartitionId& id = *sweep_; id.index < topic->second->partitions; ++id.index) {
      if (!shard_.router.owns(partition_slot(id)) || places_.contains(id)) continue;
      if (loads++ == kLoadsPerSweep) return;
      load(id, [](const Result<Partition*>&) {});
    }
  }
  sweep_.reset();
}

}  // namespace braid::broker
