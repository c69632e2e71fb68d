#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "admin/cluster.h"
#include "admin/entries.h"
#include "admin/policies.h"
#include "admin/routes.h"

namespace braid::admin {
namespace {

using Partitions = std::span<const PartitionReport* const>;

void add_flow(std::optional<Flow>& sum, const std::optional<Flow>& part) {
  if (part) *(sum ? sum : sum = Flow()) += *part;
}

void add_count(std::optional<std::int64_t>& sum, const std::optional<std::int64_t>& part) {
  if (part) sum = sum.value_or(0) + *part;
}

// A consumer of several partitions is listed once.
void merge_consumers(std::vector<ConsumerReport>& sum, const std::vector<ConsumerReport>& part) {
  const auto identity = [](const ConsumerReport& consumer) {
    return std::tuple(consumer.name, consumer.handler, consumer.address);
  };
  std::multimap<decltype(identity({})), std::size_t> earlier;
  for (std::size_t number = 0; number < sum.size(); ++number) earlier.emplace(identity(sum[number]), number);
  for (const ConsumerReport& consumer : part) {
    const auto same = earlier.extract(identity(consumer));
    if (!same) {
      sum.push_back(consumer);
      continue;
    }
    ConsumerReport& known = sum[same.mapped()];
    add_count(known.credit, consumer.credit);
    add_count(known.held, consumer.held);
    add_flow(known.sent, consumer.sent);
  }
}

std::map<std::string, SubscriptionReport> merge_subscriptions(Partitions partitions) {
  std::map<std::string, SubscriptionReport> merged;
  for (const PartitionReport* partition : partitions) {
    for (const SubscriptionReport& part : partition->subscriptions) {
      const auto [place, fresh] = merged.try_emplace(part.name, part);
      if (fresh) continue;
      SubscriptionReport& sum = place->second;
      for (const auto count :
           {&SubscriptionReport::backlog, &SubscriptionReport::backlog_bytes, &SubscriptionReport::held,
            &SubscriptionReport::delayed, &SubscriptionReport::expired, &SubscriptionReport::holes}) {
        sum.*count += part.*count;
      }
      if (!sum.sharing) sum.sharing = part.sharing;
      add_flow(sum.sent, part.sent);
      merge_consumers(sum.consumers, part.consumers);
    }
  }
  return merged;
}

Json if_known(const std::string& text) { return text.empty() ? Json() : Json(text); }
// As Java spells a socket's address.
Json address_of(const std::string& address) { return address.empty() ? Json() : Json('/' + address); }
Json since(Timestamp time) { return time == 0 ? Json() : Json(date_of(time)); }

Json& add_sent(Json& stats, const std::optional<Flow>& sent) {
  if (!sent) return stats;
  return stats.add("msgRateOut", sent->records_per_second)
      .add("msgThroughputOut", sent->bytes_per_second)
      .add("msgOutCounter", sent->records)
      .add("bytesOutCounter", sent->bytes);
}

Json consumer_stats(const ConsumerReport& consumer) {
  Json stats = Json::object(
      {{"consumerName", consumer.name},
       {"address", address_of(consumer.address)},
       {"connectedSince", since(consumer.since)},
       {"availablePermits", consumer.credit ? Json(std::min<std::int64_t>(*consumer.credit, INT32_MAX)) : Json()},
       {"unackedMessages", consumer.held},
       {"metadata", Json::object({{"protocol", if_known(consumer.handler)}})}});
  return add_sent(stats, consumer.sent);
}

Json subscription_stats(const Call& call, const SubscriptionReport& subscription) {
  constexpr std::array kTypes{"Exclusive", "Failover", "Shared", "Key_Shared"};
  const bool durable = subscription.persistence == Persistence::durable;
  Json stats = Json::object(
      {{"msgBacklog", subscription.backlog},
       {"msgBacklogNoDelayed", subscription.backlog - subscription.delayed},
       {"backlogSize", subscription.backlog_bytes},
       {"msgDelayed", subscription.delayed},
       {"unackedMessages", subscription.held},
       {"totalMsgExpired", subscription.expired},
       {"nonContiguousDeletedMessagesRanges", subscription.holes},
       {"type", subscription.sharing ? kTypes.at(static_cast<std::size_t>(*subscription.sharing)) : "None"},
       {"isDurable", durable},
       {"durable", durable}});
  Json consumers = Json::list();
  const bool listed = !call.flag("excludeConsumers");
  for (const ConsumerReport& consumer : subscription.consumers) {
    if (listed) consumers.push(consumer_stats(consumer));
  }
  const auto active = std::ranges::find_if(subscription.consumers, &ConsumerReport::active);
  if (active != subscription.consumers.end()) stats.add("activeConsumerName", active->name);
  return add_sent(stats, subscription.sent).add("consumers", consumers);
}

Json publisher_stats(const Call& call, const Survey& found, std::optional<PartitionIndex> only) {
  Json publishers = Json::list();
  if (call.flag("excludePublishers")) return publishers;
  std::span<const TopicWriter> writers = found.writers;
  if (only) writers = std::ranges::equal_range(writers, *only, {}, &TopicWriter::partition);
  for (const TopicWriter& writer : writers) {
    publishers.push(Json::object({{"producerName", writer.name},
                                  {"address", address_of(writer.address)},
                                  {"accessMode", if_known(writer.access_mode)},
                                  {"connectedSince", since(writer.since)}}));
  }
  return publishers;
}

// Of one of the survey's partitions, or of all.
Json topic_stats(const Call& call, const Survey& found, std::optional<PartitionIndex> only) {
  std::vector<const PartitionReport*> partitions;
  if (only) {
    partitions.push_back(&found.partitions.at(*only));
  } else {
    for (const auto& [index, partition] : found.partitions) partitions.push_back(&partition);
  }
  Flow in;
  std::optional<Flow> out = Flow();
  std::int64_t stored = 0;
  std::int64_t backlog = 0;
  Timestamp last_append = 0;
  for (const PartitionReport* partition : partitions) {
    in += partition->appended;
    stored += partition->status.bytes;
    if (!partition->ledgers.empty()) last_append = std::max(last_append, partition->ledgers.back().last_append_time);
    std::int64_t largest = 0;
    for (const SubscriptionReport& subscription : partition->subscriptions) {
      add_flow(out, subscription.sent);
      if (subscription.persistence != Persistence::while_consumed)
        largest = std::max(largest, subscription.backlog_bytes);
    }
    backlog += largest;
  }
  Json subscriptions = Json::object();
  for (const auto& [name, merged] : merge_subscriptions(partitions))
    subscriptions.add(name, subscription_stats(call, merged));

  const std::optional<std::int64_t> deduplication = applied_policy(call, *found.topic).deduplication;
  Json stats = Json::object(
      {{"msgRateIn", in.records_per_second},
       {"msgThroughputIn", in.bytes_per_second},
       {"msgInCounter", in.records},
       {"bytesInCounter", in.bytes},
       {"averageMsgSize", in.records_per_second > 0 ? in.bytes_per_second / in.records_per_second : 0.0},
       {"storageSize", stored},
       {"backlogSize", backlog},
       {"deduplicationStatus", deduplication ? Json(*deduplication != 0 ? "Enabled" : "Disabled") : Json()},
       {"ownerBroker", broker_id(call)},
       {"topicCreationTimeStamp", found.topic->created_at},
       {"lastPublishTimeStamp", last_append},
       {"replication", Json::object()}});
  return add_sent(stats, out).add("publishers", publisher_stats(call, found, only)).add("subscriptions", subscriptions);
}

Json metadata_of(const Topic& topic) { return Json::object({{"partitions", topic.partitions}, {"deleted", false}}); }

void send_stats(Call& call) {
  const Place place = one_place(call, HttpStatus::not_found);
  survey(call, {place.topic, place.index},
         [&call, place](const Survey& found) { call.answer(topic_stats(call, found, place.index)); });
}

void send_partitioned_stats(Call& call) {
  survey(call, {partitioned_topic(call, HttpStatus::not_found)}, [&call](const Survey& found) {
    Json each = Json::object();
    if (!call.query("perPartition") || call.flag("perPartition")) {
      for (const auto& [index, partition] : found.partitions) {
        each.add(pulsar_name(found.topic->name, index), topic_stats(call, found, index));
      }
    }
    call.answer(
        topic_stats(call, found, std::nullopt).add("metadata", metadata_of(*found.topic)).add("partitions", each));
  });
}

// The entries that hold the offsets of which the internal stats speak.
using EntryIds = std::map<Offset, EntryId>;

std::string position_of(EntryId id) { return concat(id.ledger, ':', id.entry); }

Json internal_stats(const Topic& topic, const PartitionReport& partition, const EntryIds& ids) {
  Json ledgers = Json::list();
  EntryId last;
  std::int64_t entries = 0;
  std::int64_t last_bytes = 0;
  for (const LedgerReport& ledger : partition.ledgers) {
    const auto known = ids.find(ledger.offsets.end - 1);
    if (known == ids.end()) continue;
    last = known->second;
    last_bytes = ledger.bytes;
    entries += last.entry + 1;
    ledgers.push(Json::object(
        {{"ledgerId", last.ledger}, {"entries", last.entry + 1}, {"size", ledger.bytes}, {"offloaded", false}}));
  }
  Json cursors = Json::object();
  for (const SubscriptionReport& subscription : partition.subscriptions) {
    const auto unread = ids.find(subscription.first_unacknowledged);
    const EntryId done = unread == ids.end() ? last : EntryId{unread->second.ledger, unread->second.entry - 1};
    cursors.add(subscription.name, Json::object({{"markDeletePosition", position_of(done)},
                                                 {"totalNonContiguousDeletedMessagesRange", subscription.holes},
                                                 {"active", !subscription.consumers.empty()},
                                                 {"state", "Open"}}));
  }
  return Json::object({{"numberOfEntries", entries},
                       {"totalSize", partition.status.bytes},
                       {"currentLedgerEntries", last.entry + 1},
                       {"currentLedgerSize", last_bytes},
                       {"lastConfirmedEntry", position_of(last)},
                       {"state", topic.terminated ? "Terminated" : "LedgerOpened"},
                       {"ledgers", ledgers},
                       {"cursors", cursors}});
}

void find_internal_stats(Call& call, const Place& place, const PartitionReport& partition, Callback<void(Json)> next) {
  std::vector<Offset> offsets;
  offsets.reserve(partition.ledgers.size() + partition.subscriptions.size());
  for (const LedgerReport& ledger : partition.ledgers) offsets.push_back(ledger.offsets.end - 1);
  for (const SubscriptionReport& subscription : partition.subscriptions) {
    if (subscription.backlog > 0) offsets.push_back(subscription.first_unacknowledged);
  }
  const auto ids = std::make_shared<EntryIds>();
  Reader& reader = call.reader(place.topic, place.index);
  const auto read = [&call, &reader, offsets, ids](std::size_t number, Done<> done) {
    read_entry(call, reader, offsets[number],
               [ids, offset = offsets[number], done = std::move(done)](const EntryPtr& entry) {
                 if (entry) (*ids)[offset] = entry->id;
                 done({});
               });
  };
  call.each(offsets.size(), read,
            [place, partition, ids, next = std::move(next)] { next(internal_stats(*place.topic, partition, *ids)); });
}

void send_internal_stats(Call& call) {
  const Place place = one_place(call, HttpStatus::not_found);
  survey(call, {place.topic, place.index}, [&call, place](const Survey& found) {
    find_internal_stats(call, place, found.partitions.at(place.index),
                        [&call](const Json& stats) { call.answer(stats); });
  });
}

void send_partitioned_internal_stats(Call& call) {
  survey(call, {partitioned_topic(call, HttpStatus::not_found)}, [&call](const Survey& found) {
    const auto each = std::make_shared<Json>(Json::object());
    const auto add = [&call, partitions = found.partitions, each](const Place& place, Done<> done) {
      find_internal_stats(call, place, partitions.at(place.index),
                          [place, each, done = std::move(done)](const Json& stats) {
                            each->add(pulsar_name(place.topic->name, place.index), stats);
                            done({});
                          });
    };
    for_places(call, places_of({found.topic}), add, [&call, topic = found.topic, each] {
      call.answer(Json::object({{"metadata", metadata_of(*topic)}, {"partitions", *each}}));
    });
  });
}

}  // namespace

void add_stats_routes(Api& api) {
  api.topic_route("GET", "/stats", send_stats);
  api.topic_route("GET", "/partitioned-stats", send_partitioned_stats);
  api.topic_route("GET", "/internalStats", send_internal_stats);
  api.topic_route("GET", "/partitioned-internalStats", send_partitioned_internal_stats);
}

}  // namespace braid::admin
