#include <cmath>

#include "admin/own/census.h"
#include "admin/own/listing.h"
#include "admin/own/policies.h"
#include "admin/own/routes.h"
#include "admin/topics.h"

namespace braid::admin::own {
namespace {

enum class Order : std::uint8_t { name, bytes, messages, lag, rate };

std::int64_t weight_of(const TopicSummary& summary, Order order) {
  if (order == Order::rate) return std::llround(summary.appended.records_per_second * 1000);
  if (order == Order::lag) return summary.largest_lag();
  return order == Order::bytes ? summary.bytes : summary.messages;
}

Json topic_json(const TopicSummary& summary) {
  const Topic& topic = *summary.topic;
  std::int64_t consumers = 0;
  for (const auto& [name, reader] : summary.readers) consumers += reader.consumers;
  return Json::object({{"namespace", topic.name.space},
                       {"name", topic.name.local},
                       {"private_to", unless_empty(topic.name.private_to)},
                       {"encoded_name", percent_encoded(topic.name.local)},
                       {"partitions", topic.partitions},
                       {"created_at", topic.created_at},
                       {"used_by", topic.used_by},
                       {"messages", summary.messages},
                       {"bytes", summary.bytes},
                       {"subscriptions", summary.readers.size()},
                       {"consumers", consumers},
                       {"lag", summary.largest_lag()},
                       {"in", rate_json(summary.appended)},
                       {"out", rate_json(summary.sent)},
                       {"problem", summary.problem ? Json(summary.problem->message) : Json()}});
}

// Only the page needs measuring.
void list_by_name(Call& call, Census& census, const std::vector<TopicPtr>& topics) {
  std::vector<std::string> keys;
  keys.reserve(topics.size());
  for (const TopicPtr& topic : topics) keys.push_back(key_of(topic->name));
  const Page page(call, keys);
  std::vector<TopicPtr> shown;
  for (const std::size_t row : page.rows()) shown.push_back(topics[row]);
  census.take(call, std::move(shown), false, [&call, page](const Summaries& summaries) {
    Json list = Json::list();
    for (const SummaryPtr& summary : summaries) list.push(topic_json(*summary));
    call.answer(page.json("topics", list).add("as_of", as_of(call, summaries)));
  });
}

void list_topics(Call& call, Census& census) {
  const auto order = static_cast<Order>(
      choice_of("sort", call.query("sort").value_or("name"), {"name", "bytes", "messages", "lag", "rate"}));
  std::vector<TopicPtr> topics = topics_in(call, namespaces_asked(call), call.flag("private"));
  std::erase_if(topics, [search = Search(call)](const TopicPtr& topic) {
    return !search.finds({concat(topic->name.space, '/', topic->name.local)});
  });
  if (order == Order::name) return list_by_name(call, census, topics);
  census.take(call, std::move(topics), false, [&call, order](const Summaries& summaries) {
    std::vector<std::string> keys;
    for (const SummaryPtr& summary : summaries) {
      keys.push_back(descending(weight_of(*summary, order)) + key_of(summary->topic->name));
    }
    const Page page(call, keys);
    Json list = Json::list();
    for (const std::size_t row : page.rows()) list.push(topic_json(*summaries[row]));
    call.answer(page.json("topics", list).add("as_of", as_of(call, summaries)));
  });
}

void describe_topic(Call& call) {
  measure(call, call.topic().topic, [&call](const SummaryPtr& summary) {
    const Topic& topic = *summary->topic;
    Json partitions = Json::list();
    for (const auto& [index, status] : summary->partitions) {
      partitions.push(Json::object({{"partition", index},
                                    {"start", status.start},
                                    {"end", status.end},
                                    {"stable", status.stable},
                                    {"bytes", status.bytes}}));
    }
    Json producers = Json::list();
    for (const TopicWriter& writer : summary->writers) {
      producers.push(Json::object({{"name", writer.name},
                                   {"address", writer.address},
                                   {"partition", writer.partition},
                                   {"since", writer.since}}));
    }
    call.answer(topic_json(*summary)
                    .add("id", to_hex(std::string(topic.id.begin(), topic.id.end())))
                    .add("terminated", topic.terminated)
                    .add("compacted", topic.policy.cleanup.value_or(Cleanup::retention) != Cleanup::retention ||
                                          topic.policy.keeps_last_values == 1)
                    .add("properties", topic.properties)
                    .add("policies", policy_view(call, topic))
                    .add("partition_details", partitions)
                    .add("producers", producers));
  });
}

PartitionIndex partition_count(const JsonInput& number) {
  return static_cast<PartitionIndex>(number.integer(1, kMaxPartitions));
}

void create_topic(Call& call) {
  TopicSpec spec = new_topic_spec(call.topic_name());
  const JsonInput body = call.body().only({"partitions", "policies"});
  if (const auto partitions = body.find("partitions")) spec.partitions = partition_count(*partitions);
  if (const auto policies = body.find("policies")) topic_change(*policies).apply(spec.policy);
  spec.partitioned = spec.partitions > 1;
  call.client().create_topic(std::move(spec), call.then_finish<TopicPtr>());
}

void grow_topic(Call& call) {
  const TopicPtr topic = call.topic().topic;
  const PartitionIndex count = partition_count(call.body().only({"partitions"}).at("partitions"));
  if (count < topic->partitions) {
    fail(HttpStatus::precondition_failed, "the topic has ", topic->partitions, " partitions and can only grow");
  }
  call.client().alter_topic(topic, {.partitions = count}, call.then_finish<TopicPtr>());
}

void purge_topic(Call& call) {
  const TopicPtr topic = call.topic().topic;
  const auto purged = std::make_shared<std::int64_t>(0);
  const auto empty = [&call, purged](const Place& place, Done<> done) {
    auto on_report = [&call, place, purged, done = std::move(done)](const PartitionReport& before) mutable {
      auto count = [purged, old_start = before.status.start, done = std::move(done)](Offset start) {
        *purged += start - old_start;
        done({});
      };
      call.client().delete_records(place.topic, place.index, kLatest, call.then<Offset>(std::move(count)));
    };
    call.client().operations().report(place.topic, place.index, call.then<PartitionReport>(std::move(on_report)));
  };
  for_places(call, places_of({topic}), empty, [&call, purged] { call.answer(Json::object({{"purged", *purged}})); });
}

void set_policies(Call& call) {
  const TopicPtr topic = call.topic().topic;
  call.client().operations().edit_topic(
      topic, [change = topic_change(call.body())](TopicSpec& spec) { change.apply(spec.policy); }, call.then_finish());
}

}  // namespace

void add_topic_routes(Api& api, Census& census) {
  const std::string one = kTopicPath;
  api.own_route("GET", "/topics", [&census](Call& call) { list_topics(call, census); });
  api.own_route("GET", one, describe_topic);
  api.own_route("PUT", one, create_topic);
  api.own_route("PATCH", one, grow_topic);
  api.own_route("DELETE", one, [](Call& call) { remove_topic(call, call.topic().topic, HttpStatus::conflict); });
  api.own_route("POST", one + "/purge", purge_topic);
  api.own_route("GET", one + "/policies", [](Call& call) { call.answer(policy_view(call, *call.topic().topic)); });
  api.own_route("PATCH", one + "/policies", set_policies);
}

}  // namespace braid::admin::own
