#include "admin/topics.h"

#include <algorithm>
#include <memory>
#include <set>

#include "braid/schemas.h"

namespace braid::admin {
namespace {

constexpr std::size_t kMaxPlaces = 1'000'000;
// Subscriptions and consumers, counted in each partition.
constexpr std::size_t kMaxSurveyRows = 200'000;

void count_rows(const SubscriptionReport& subscription, std::size_t& rows) {
  rows += 1 + subscription.consumers.size();
  if (rows <= kMaxSurveyRows) return;
  fail(HttpStatus::precondition_failed, "the partitions have over ", kMaxSurveyRows,
       " subscriptions and consumers together; ask about one partition, or delete the topic by force");
}

// A reader goes by the name that its client gave it, unless a durable subscription has that.
void strip_prefixes(std::vector<SubscriptionReport>& subscriptions) {
  std::set<std::string> taken;
  for (const SubscriptionReport& subscription : subscriptions) taken.insert(subscription.name);
  for (SubscriptionReport& subscription : subscriptions) {
    if (!subscription.name.starts_with(kNonDurablePrefix)) continue;
    std::string given = subscription.name.substr(kNonDurablePrefix.size());
    if (!taken.contains(given)) subscription.name = std::move(given);
  }
}

// One that others refer to, or that is read-only, stays.
void remove_schemas(Call& call, const TopicName& topic) {
  const auto settled = [](const auto& removed) {
    const bool stays = removed.is(Errc::busy) || removed.is(Errc::fenced) || removed.is(Errc::out_of_sequence);
    if (!stays && !removed.is(Errc::not_found)) require(removed);
  };
  using Numbers = std::vector<std::int32_t>;
  const auto remove = [&call, topic, settled](std::size_t number, Done<> done) {
    const SchemaSubject subject{topic.space, concat(topic.local, number == 0 ? "-value" : "-key")};
    const Result<std::vector<SchemaVersionPtr>> versions = call.client().schemas().versions(subject, Deleted::shown);
    if (!versions || versions->empty()) return done({});
    auto purge = [&call, subject, settled, done = std::move(done)](const Result<Numbers>& hidden) mutable {
      settled(hidden);
      call.client().schemas().remove(
          subject, std::nullopt, SchemaRemoval::permanent,
          call.on_result<Numbers>([settled, done = std::move(done)](const Result<Numbers>& purged) {
            settled(purged);
            done({});
          }));
    };
    call.client().schemas().remove(subject, std::nullopt, SchemaRemoval::soft,
                                   call.on_result<Numbers>(std::move(purge)));
  };
  // Topics of both schemes share the subjects of their name.
  TopicName twin{topic.space, topic.local, is_non_persistent(topic) ? "" : std::string(kNonPersistentOwner)};
  const bool has_schemas = topic.private_to.empty() || is_non_persistent(topic);
  call.each(has_schemas && !call.client().find_topic(twin) ? 2 : 0, remove, [&call] { call.finish(); });
}

}  // namespace

std::vector<Place> places_of(const PulsarTopic& named) {
  if (named.partition) return {{named.topic, *named.partition}};
  std::vector<Place> places;
  places.reserve(named.topic->partitions);
  for (PartitionIndex index = 0; index < named.topic->partitions; ++index) places.push_back({named.topic, index});
  return places;
}

std::vector<Place> places_in_namespace(const Call& call) {
  std::vector<Place> places;
  for (const std::string_view owner : {std::string_view(), kNonPersistentOwner}) {
    for (const TopicPtr& topic : call.client().list_private_topics(call.space(), owner)) {
      if (places.size() + topic->partitions > kMaxPlaces) {
        fail(HttpStatus::precondition_failed, "the namespace has over ", kMaxPlaces, " partitions");
      }
      for (PartitionIndex index = 0; index < topic->partitions; ++index) places.push_back({topic, index});
    }
  }
  return places;
}

std::vector<Place> places_to_change(const Call& call, Action action) {
  require(call.client().authorize(action, {"namespace", call.space()}));
  return places_in_namespace(call);
}

Place one_place(const Call& call, HttpStatus status) {
  const PulsarTopic named = call.topic();
  if (named.topic->partitioned && !named.partition) {
    fail(status, "topic ", quote(pulsar_name(named.topic->name)),
         " is partitioned, and this call takes one partition, as in ", quote(pulsar_name(named.topic->name, 0)));
  }
  return {named.topic, named.partition.value_or(0)};
}

TopicPtr partitioned_topic(const Call& call, HttpStatus otherwise) {
  const PulsarTopic named = call.topic();
  if (named.topic->partitioned && !named.partition) return named.topic;
  fail(otherwise, quote(pulsar_name(named.topic->name, named.partition)), " is not a partitioned topic");
}

void check_persistent(const Topic& topic, std::string_view feature) {
  if (is_non_persistent(topic.name)) fail(HttpStatus::not_allowed, "a non-persistent topic has no ", feature);
}

void for_places(Call& call, std::vector<Place> places, Callback<void(const Place&, Done<>)> piece, Task next) {
  const std::size_t count = places.size();
  call.each(
      count,
      [places = std::move(places), piece = std::move(piece)](std::size_t number, Done<> done) {
        piece(places[number], std::move(done));
      },
      std::move(next));
}

SubscriptionReport backlog_of_group(const TopicGroup& group, PartitionIndex index, const PartitionReport& partition) {
  const PartitionStatus& status = partition.status;
  const auto position = group.positions.find(index);
  const Offset next =
      position == group.positions.end() ? status.end : std::clamp(position->second, status.start, status.end);
  SubscriptionReport report{.name = group.name, .backlog = status.end - next, .first_unacknowledged = next};
  for (const LedgerReport& ledger : partition.ledgers) {
    report.backlog_bytes += ledger.bytes_of(ledger.offsets.end - std::max(next, ledger.offsets.begin));
  }
  return report;
}

void survey(Call& call, const PulsarTopic& named, Callback<void(const Survey&)> next) {
  struct Progress {
    Survey found;
    std::vector<TopicGroup> groups;
    std::size_t rows = 0;
  };
  auto on_users = [&call, named, next = std::move(next)](TopicUsers users) mutable {
    std::erase_if(users.writers, [&named](const TopicWriter& writer) {
      return named.partition && writer.partition != named.partition;
    });
    std::ranges::stable_sort(users.writers, {}, &TopicWriter::partition);
    const auto progress =
        std::make_shared<Progress>(Progress{{named.topic, {}, std::move(users.writers)}, std::move(users.groups)});
    const auto ask = [&call, progress](const Place& place, Done<> done) {
      auto add = [progress, index = place.index, done = std::move(done)](PartitionReport report) {
        strip_prefixes(report.subscriptions);
        for (const TopicGroup& group : progress->groups) {
          report.subscriptions.push_back(backlog_of_group(group, index, report));
          report.subscriptions.back().consumers = group.members;
        }
        for (const SubscriptionReport& subscription : report.subscriptions) count_rows(subscription, progress->rows);
        progress->found.partitions[index] = std::move(report);
        done({});
      };
      call.client().operations().report(place.topic, place.index, call.then<PartitionReport>(std::move(add)));
    };
    for_places(call, places_of(named), ask, [progress, next = std::move(next)] { next(progress->found); });
  };
  call.client().operations().users_of(named.topic, call.then<TopicUsers>(std::move(on_users)));
}

TopicSpec new_topic_spec(const TopicName& name) {
  if (!name.private_to.empty() && !is_non_persistent(name)) {
    fail(HttpStatus::not_allowed, "only ", quote(name.private_to), " itself can make a topic that is private to it");
  }
  if (names_a_partition(name)) {
    fail(HttpStatus::precondition_failed, quote(name.local), " is the name of a partition to Pulsar's clients");
  }
  return pulsar_topic_spec(name);
}

void remove_topic(Call& call, const TopicPtr& topic, HttpStatus in_use) {
  const auto go_ahead = [&call, topic] {
    call.client().delete_topic(topic, TopicRemoval::always,
                               call.then([&call, topic] { remove_schemas(call, topic->name); }));
  };
  if (call.flag("force")) return go_ahead();
  survey(call, {topic}, [go_ahead, in_use](const Survey& found) {
    const auto refuse = [&found, in_use](const auto&... user) {
      fail(in_use, "topic ", quote(pulsar_name(found.topic->name)), " is in use by ", user...,
           "; close its clients, or use force");
    };
    if (!found.writers.empty()) refuse("the producer ", quote(found.writers.front().name));
    for (const auto& [index, partition] : found.partitions) {
      for (const SubscriptionReport& subscription : partition.subscriptions) {
        if (!subscription.consumers.empty()) refuse("a consumer of ", quote(subscription.name));
      }
    }
    go_ahead();
  });
}

}  // namespace braid::admin
