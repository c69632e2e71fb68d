#include "broker/subscribers.h"

#include <stdexcept>

#include "braid/subject.h"
#include "broker/consumer_handle.h"
#include "broker/partition.h"
#include "broker/partition_host.h"
#include "broker/retained.h"
#include "broker/rewinding.h"
#include "broker/routing_tables.h"
#include "broker/shard.h"
#include "broker/stored_form.h"
#include "broker/subject_mapping.h"
#include "broker/topic_directory.h"

namespace braid::broker {
namespace {

constexpr std::size_t kMaxFiltersPerSubscriber = 100'000;

}  // namespace

// A subscriber's row has this key, and each of its filters' rows this key followed by the filter.
std::string Subscribers::key(std::string_view handler, std::string_view space, std::string_view name) {
  return key_part(handler) + key_part(space) + key_part(name);
}

void Subscribers::open_table() {
  table_ = &shard_.routing->open("filters", [this](std::span<const RoutingChange> changes) {
    for (const RoutingChange& change : changes) on_change(change);
  });
}

void Subscribers::change(const std::string& key, FilterChange change, Done<> done) {
  if (const auto earlier = rewinds_.find(key); earlier != rewinds_.end()) {
    earlier->second.behind.emplace_back([this, key, change = std::move(change), done = std::move(done)]() mutable {
      this->change(key, std::move(change), std::move(done));
    });
    return;
  }
  if (const Subscriber* existing = find(key)) {
    change.durable = existing->durable;
    change.max_backlog = existing->max_backlog;
  }
  Result<RoutingUpdate> update = update_for(key, change);
  if (!update) return done(update.error());
  if (change.rewinds.empty()) return table_->update(std::move(*update), std::move(done));
  change_and_rewind(key, std::move(change), std::move(*update), std::move(done));
}

void Subscribers::change_and_rewind(const std::string& key, FilterChange change, RoutingUpdate update, Done<> done) {
  const auto everywhere = [key](void (Subscribers::*call)(const std::string&)) {
    return [key, call](Shard& shard, Done<> called) {
      (*shard.subscribers.*call)(key);
      called({});
    };
  };
  ByteReader parts(key);
  parts.sized();
  RewindRequest request{
      .subscriber_key = key,
      .space = std::string(parts.sized()),
      .rewinds = std::move(change.rewinds),
      .max_backlog = std::max<std::int64_t>(change.max_backlog, 1),
      .change_filters = [this, update = std::move(update)](
                            Done<> changed) mutable { table_->update(std::move(update), std::move(changed)); },
      .abandoned = rewinds_[key].abandoned};
  Done<> finish = [this, key, everywhere, done = std::move(done)](const Status& outcome) {
    done(outcome);  // First, so that it arrives before any delivery.
    shard_.on_every_shard(everywhere(&Subscribers::resume), [](const Status&) {});
    const auto ended = rewinds_.extract(key);
    for (const Task& next : ended.mapped().behind) next();
  };
  shard_.on_every_shard(everywhere(&Subscribers::withhold),
                        [this, request = std::move(request), finish = std::move(finish)](const Status&) mutable {
                          rewind(shard_, std::move(request), std::move(finish));
                        });
}

Result<RoutingUpdate> Subscribers::update_for(const std::string& key, const FilterChange& change) {
  // Always with the subscriber's own row, since a deletion may be on its way.
  RoutingUpdate update;
  std::string row = versioned();
  ByteWriter(row).varint(std::max<std::int64_t>(change.max_backlog, 1));
  update.changes.push_back({key, std::move(row), change.durable});
  for (const std::string& text : change.remove) {
    if (!text.empty()) update.changes.push_back({key + text});
  }
  const Subscriber* existing = find(key);
  std::size_t filters = existing != nullptr ? existing->filters.size() : 0;
  std::set<std::string_view> added;
  for (const Filter& filter : change.add) {
    added.insert(filter.text);
    if (!is_filter(filter.text)) return Error{Errc::invalid_argument, concat(quote(filter.text), " is not a filter")};
    if ((existing == nullptr || !existing->filters.contains(filter.text)) && ++filters > kMaxFiltersPerSubscriber) {
      return Error{Errc::limit_reached, concat("a subscriber can have ", kMaxFiltersPerSubscriber, " filters")};
    }
    const char keep_offline = filter.keep_offline ? 1 : 0;
    update.changes.push_back({key + filter.text, concat(versioned(), keep_offline, filter.options), change.durable});
  }
  for (const Rewind& rewind : change.rewinds) {
    if (added.contains(rewind.filter)) continue;
    return Error{Errc::invalid_argument, concat("the filter ", quote(rewind.filter), " is rewound but not added")};
  }
  return update;
}

void Subscribers::remove(const std::string& key, Done<> done) {
  if (const auto earlier = rewinds_.find(key); earlier != rewinds_.end()) {
    *earlier->second.abandoned = true;
    earlier->second.behind.emplace_back(
        [this, key, done = std::move(done)]() mutable { remove(key, std::move(done)); });
    return;
  }
  table_->update({.erase_prefixes = {key}}, std::move(done));
}

std::vector<Filter> Subscribers::filters_of(const std::string& key) const {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return {};
  return {found->second.filters.begin(), found->second.filters.end()};
}

Subscriber* Subscribers::find(std::uint64_t id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

Subscriber* Subscribers::find(const std::string& key) {
  const auto found = by_key_.find(key);
  return found == by_key_.end() || found->second.id == 0 ? nullptr : &found->second;
}

Subscriber& Subscribers::view_of(std::string_view key) {
  const auto [place, fresh] = by_key_.try_emplace(std::string(key));
  if (fresh) {
    ByteReader parts(place->first);
    parts.sized();
    place->second.space = parts.sized();
    const std::string scope(key.substr(0, key.size() - parts.rest().size()));
    place->second.tally = &tallies_[scope];
    place->second.name = parts.sized();
  }
  return place->second;
}

void Subscribers::on_change(const RoutingChange& change) {
  ByteReader parts(change.key);
  for (int part = 0; part < 3; ++part) parts.sized();
  const std::string text(parts.rest());
  const std::string_view key = std::string_view(change.key).substr(0, change.key.size() - text.size());
  Subscriber& subscriber = view_of(key);
  if (!change.value) {
    text.empty() ? end(subscriber) : remove_filter(subscriber, text);
    return forget_if_unused(key);
  }

  ByteReader value = read_versioned(*change.value);
  if (text.empty() && subscriber.id == 0) {
    subscriber.id = change.created;
    subscriber.durable = change.durable;
    subscriber.max_backlog = static_cast<std::int64_t>(value.varint());
    by_id_[subscriber.id] = &subscriber;
    ++subscriber.tally->subscribers;
    if (subscriber.durable) ++subscriber.tally->durable_subscribers;
  } else if (!text.empty() && subscriber.id != 0) {
    const bool keep_offline = value.read<std::uint8_t>() != 0;
    const Filter filter{text, keep_offline, std::string(value.rest())};
    const bool fresh = subscriber.filters.erase(filter) == 0;
    subscriber.filters.insert(filter);
    if (fresh) ++subscriber.tally->filters;
    const std::string space(subscriber.space);
    FilterSet& filters = filters_.try_emplace(space, *shard_.commons.subjects, space).first->second;
    filters.add(text, subscriber.id, {&subscriber, change.created, keep_offline}, !fresh);
    version_ = std::max(version_, change.created);
  }
  // Only what was stored can be unreadable, and that arrives at start-up, which this stops.
  if (!value.ok()) throw std::runtime_error(unreadable(concat("the subscriber ", quote(subscriber.name))).message);
}

void Subscribers::remove_filter(Subscriber& subscriber, const std::string& text) {
  if (!subscriber.filters.contains(text)) return;
  const auto filters = filters_.find(subscriber.space);
  filters->second.remove(text, subscriber.id);
  if (filters->second.trie().empty()) filters_.erase(filters);
  --subscriber.tally->filters;
  subscriber.filters.erase(subscriber.filters.find(text));
}

void Subscribers::end(Subscriber& subscriber) {
  if (subscriber.id == 0) return;
  --subscriber.tally->subscribers;
  if (subscriber.durable) --subscriber.tally->durable_subscribers;
  while (!subscriber.filters.empty()) remove_filter(subscriber, subscriber.filters.begin()->text);
  while (!subscriber.subscriptions.empty()) {
    const Subscription& subscription = *subscriber.subscriptions.begin()->second;
    subscription.count_as_dropped(kEndlessOffset, Drop::deleted);
    Partition& partition = subscription.partition();
    partition.subscriptions().erase(SubscriptionSet::key_for_subscriber(subscriber.id));
  }
  by_id_.erase(std::exchange(subscriber.id, 0));
}

void Subscribers::forget_if_unused(std::string_view key) {
  const auto found = by_key_.find(key);
  const Subscriber& subscriber = found->second;
  if (subscriber.id == 0 && subscriber.roster.members().empty() && subscriber.withheld == 0) by_key_.erase(found);
}

bool Subscribers::may_match(const Topic& topic) const {
  const auto filters = filters_.find(topic.name.space);
  return filters != filters_.end() && filters->second.may_match(topic);
}

void Subscribers::match(Partition& partition, const Records& records, std::uint64_t version) {
  const Topic& topic = *partition.topic();
  const auto filters = filters_.find(topic.name.space);
  if (filters == filters_.end()) return;
  const SubjectMap& subjects = *shard_.commons.subjects;
  // A replay may be of entries from before the rules changed.
  const bool wildcards =
      subjects.shows_to_wildcards(topic) || (!partition.serving() && subjects.showed_to_wildcards(topic));

  std::vector<Subscriber*> matched;
  OffsetRange run;
  bool droppable = false;
  const FilterTrie::Visitor note_match = [&](const FilterTrie::Target& target) {
    Subscriber& subscriber = *target.subscriber;
    if (target.since > version) return;
    if (subscriber.roster.members().empty() && (droppable || !target.keep_offline)) return;
    if (subscriber.matched.empty()) matched.push_back(&subscriber);
    if (!subscriber.matched.empty() && subscriber.matched.back().end >= run.begin) {
      subscriber.matched.back().end = run.end;
    } else {
      subscriber.matched.push_back(run);
    }
  };

  // Neighbouring records mostly have one subject, and are then matched once.
  const std::span<const Record> all = records.all();
  for (std::size_t next = 0; next < all.size();) {
    const Record& first = all[next];
    const std::string_view subject = subjects.subject_of(topic, first);
    run = {first.offset, first.offset + 1};
    for (++next; next < all.size() && all[next].offset == run.end && all[next].assurance == first.assurance &&
                 subjects.subject_of(topic, all[next]) == subject;
         ++next) {
      ++run.end;
    }
    droppable = first.assurance == Assurance::at_most_once;
    filters->second.trie().match(subject, wildcards, note_match);
  }

  for (Subscriber* subscriber : matched) {
    partition.subscriptions().find_or_create(*subscriber).add_matches(std::exchange(subscriber->matched, {}));
  }
}

FilterStatistics Subscribers::statistics(std::string_view handler, const std::string& space) const {
  const auto tally = tallies_.find(key_part(handler) + key_part(space));
  FilterStatistics statistics = tally == tallies_.end() ? FilterStatistics{} : tally->second;
  for (const TopicPtr& topic : shard_.topics->list_with_subjects(space)) {
    for (PartitionId id{topic->id, 0}; id.index < topic->partitions; ++id.index) {
      if (const Partition* open = shard_.partitions->find_open(id)) statistics.retained += open->retained().count();
    }
  }
  return statistics;
}

void Subscribers::withhold(const std::string& key) {
  Subscriber& subscriber = view_of(key);
  ++subscriber.withheld;
  ++withholdings_;
  for (const Member& member : subscriber.roster.members()) {
    if (ConsumerHandle* here = shard_.consumers->find(member.id)) here->give_back_arrived();
  }
}

void Subscribers::resume(const std::string& key) {
  Subscriber& subscriber = view_of(key);
  --subscriber.withheld;
  --withholdings_;
  feed_starved(subscriber);
  forget_if_unused(key);
}

bool Subscribers::is_withheld(const std::string& key) const {
  if (withholdings_ == 0) return false;
  const auto found = by_key_.find(key);
  return found != by_key_.end() && found->second.withheld > 0;
}

void Subscribers::join(const std::string& key, Member member) {
  // Cannot be refused: all of a subscriber's consumers share.
  static_cast<void>(view_of(key).roster.join(std::move(member), Sharing::shared));
}

void Subscribers::apply(const std::string& key, ConsumerId consumer, const Command& command) {
  Subscriber& subscriber = view_of(key);
  subscriber.roster.apply(consumer, command);
  if (command.releases()) {
    for (const auto& subscription : subscriber.subscriptions) subscription.second->apply(consumer, command);
  }
  feed_starved(subscriber);
  forget_if_unused(key);
}

// In a circle, so that one partition's backlog cannot keep the others waiting.
void Subscribers::feed_starved(Subscriber& subscriber) {
  while (subscriber.withheld == 0 && !subscriber.starved.empty() && subscriber.roster.anyone_can_receive(0)) {
    auto next = subscriber.starved.upper_bound(subscriber.last_fed);
    if (next == subscriber.starved.end()) next = subscriber.starved.begin();
    subscriber.last_fed = *next;
    subscriber.starved.erase(next);
    subscriber.subscriptions.at(subscriber.last_fed)->dispatch();
  }
}

}  // namespace braid::broker
