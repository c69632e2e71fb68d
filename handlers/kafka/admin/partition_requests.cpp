#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "braid/text.h"
#include "kafka/admin/other_configs.h"
#include "kafka/admin/partition_messages.h"
#include "kafka/admin/permissions.h"
#include "kafka/admin/requests.h"
#include "kafka/names.h"

namespace braid::kafka {
namespace {

Refusal check_growth(const Session& session, const CreatePartitionsRequest::Topic& wanted, const FoundTopic& found) {
  if (!found.topic) {
    const bool denied = found.error == Code::topic_authorization_failed;
    return {found.error, concat("topic ", quote(wanted.name), denied ? " is not open to this user" : " was not found")};
  }
  const Topic& topic = *found.topic;
  const Status allowed = session.client().authorize(Action::admin, {"topic", topic.name.space, topic.name.local});
  if (!allowed) return to_refusal(allowed.error());
  const std::int64_t added = std::int64_t{wanted.count} - topic.partitions;
  if (added <= 0 || std::cmp_greater(wanted.count, kMaxPartitions)) {
    return {Code::invalid_partitions, concat("topic ", quote(wanted.name), " has ", topic.partitions,
                                             " partitions and can only grow, to at most ", kMaxPartitions)};
  }
  if (!wanted.assignments) return {};
  const auto is_here = [](const auto& assignment) { return assignment.nodes == std::vector{kNodeId}; };
  const auto& assignments = *wanted.assignments;
  if (std::ssize(assignments) == added && std::all_of(assignments.begin(), assignments.end(), is_here)) return {};
  return {Code::invalid_replica_assignment,
          concat("assign each of the ", added, " new partitions to broker ", kNodeId, " alone")};
}

Code check_deletion(const FoundTopic& found, const DeleteRecordsRequest::Partition& partition) {
  if (const Code code = found.check(partition.index); code != Code::none) return code;
  if (found.topic->policy.cleanup == Cleanup::compaction) return Code::policy_violation;
  // The core would take the highest offset for the end.
  return partition.offset < -1 || partition.offset == braid::kLatest ? Code::offset_out_of_range : Code::none;
}

// The session would keep its readers for as long as the connection lasts.
struct Measurement : Gathering<DescribeLogDirsResponse> {
  using Gathering::Gathering;

  std::vector<std::unique_ptr<Reader>> readers;
};

void measure(Measurement& measurement, const TopicPtr& topic, DescribeLogDirsResponse::Partition& out) {
  Result<std::unique_ptr<Reader>> reader =
      measurement.exchange().session().client().reader(topic, static_cast<PartitionIndex>(out.index));
  if (!reader) return;
  measurement.expect();
  measurement.readers.emplace_back(std::move(*reader))->status([&measurement, &out](Result<PartitionStatus> status) {
    if (status) out.bytes = status->bytes;
    measurement.arrived();
  });
}

struct Selection {
  TopicPtr topic;
  std::set<std::int32_t> partitions;
};

// By the topic's name. What does not exist is left out.
std::map<std::string, Selection> select(const Session& session, const DescribeLogDirsRequest& request) {
  std::map<std::string, Selection> selected;
  if (request.topics) {
    for (const auto& [name, partitions] : *request.topics) {
      const FoundTopic found = session.find(name);
      for (const std::int32_t index : partitions) {
        if (found.check(index) != Code::none) continue;
        selected.try_emplace(name, Selection{found.topic}).first->second.partitions.insert(index);
      }
    }
    return selected;
  }
  for (const TopicPtr& topic : session.client().list_topics(session.space())) {
    Selection& all = selected[to_kafka_name(topic->name, session.space())] = {topic};
    for (std::int32_t index = 0; std::cmp_less(index, topic->partitions); ++index) all.partitions.insert(index);
  }
  return selected;
}

}  // namespace

void serve(Exchange& exchange, CreatePartitionsRequest& request) {
  const Session& session = exchange.session();
  auto& growth = exchange.keep<Gathering<CreatePartitionsResponse>>();
  growth.response().topics.reserve(request.topics.size());
  std::map<std::string_view, std::size_t> mentions;
  for (const auto& topic : request.topics) ++mentions[topic.name];
  for (const auto& topic : request.topics) {
    const std::size_t count = std::exchange(mentions[topic.name], 0);
    if (count == 0) continue;
    auto& out = growth.response().topics.emplace_back(CreatePartitionsResponse::Topic{topic.name});
    const FoundTopic found = session.find(topic.name);
    out.refusal =
        count > 1 ? Refusal{Code::invalid_request, "the topic is named twice"} : check_growth(session, topic, found);
    if (out.refusal || request.validate_only) continue;
    growth.expect();
    session.client().alter_topic(found.topic, {.partitions = static_cast<PartitionIndex>(topic.count)},
                                 [&growth, &out](const Result<TopicPtr>& grown) {
                                   if (!grown) out.refusal = to_refusal(grown.error());
                                   if (grown.is(Errc::invalid_argument)) out.refusal.code = Code::invalid_partitions;
                                   growth.arrived();
                                 });
  }
  growth.arrived();
}

void serve(Exchange& exchange, DeleteRecordsRequest& request) {
  const Session& session = exchange.session();
  auto& deletion = exchange.keep<Gathering<DeleteRecordsResponse>>();
  deletion.response().topics.reserve(request.topics.size());
  for (const auto& [name, partitions] : request.topics) {
    const FoundTopic found = session.find(name);
    auto& results = deletion.response().topics.emplace_back(DeleteRecordsResponse::Topic{name}).partitions;
    results.reserve(partitions.size());
    for (const auto& partition : partitions) {
      auto& out = results.emplace_back(
          DeleteRecordsResponse::Partition{.index = partition.index, .error = check_deletion(found, partition)});
      if (out.error != Code::none) continue;
      deletion.expect();
      session.client().delete_records(found.topic, static_cast<PartitionIndex>(partition.index),
                                      partition.offset == -1 ? braid::kLatest : partition.offset,
                                      [&deletion, &out](const Result<Offset>& start) {
                                        if (start) out.start = *start;
                                        if (!start) out.error = to_code(start.error(), Operation::read);
                                        deletion.arrived();
                                      });
    }
  }
  deletion.arrived();
}

void serve(Exchange& exchange, DescribeLogDirsRequest& request) {
  auto& measurement = exchange.keep<Measurement>();
  DescribeLogDirsResponse& response = measurement.response();
  response.error = authorize_on_cluster(exchange.session(), Action::describe).code;
  if (response.error != Code::none) return measurement.arrived();

  const std::map<std::string, Selection> selected = select(exchange.session(), request);
  response.directories.push_back({.name = std::string(kLogDirectory)});
  auto& topics = response.directories.back().topics;
  topics.reserve(selected.size());
  for (const auto& [name, selection] : selected) {
    auto& partitions = topics.emplace_back(DescribeLogDirsResponse::Topic{name}).partitions;
    for (const std::int32_t index : selection.partitions) partitions.push_back({index});
    for (auto& partition : partitions) measure(measurement, selection.topic, partition);
  }
  measurement.when_complete([&measurement, &topics] {
    for (auto& topic : topics)
      std::erase_if(topic.partitions, [](const auto& partition) { return partition.bytes < 0; });
    measurement.exchange().respond(measurement.response());
  });
  measurement.arrived();
}

// With one broker, no partition is ever on its way to another.
void serve(Exchange& exchange, ListPartitionReassignmentsRequest& /*request*/) {
  ListPartitionReassignmentsResponse response{.refusal = authorize_on_cluster(exchange.session(), Action::describe)};
  exchange.respond(response);
}

}  // namespace braid::kafka
