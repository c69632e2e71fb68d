#include <algorithm>
#include <set>
#include <utility>

#include "braid/tenancy.h"
#include "braid/text.h"
#include "kafka/admin/cluster_messages.h"
#include "kafka/admin/permissions.h"
#include "kafka/admin/requests.h"
#include "kafka/names.h"

namespace braid::kafka {
namespace {

struct Metadata : Gathering<MetadataResponse> {
  Metadata(Exchange& exchange, bool operations) : Gathering(exchange), with_operations(operations) {}

  bool with_operations;
};

template <typename Partition>
void list_partitions(std::int64_t begin, std::int64_t end, std::vector<Partition>& out) {
  out.reserve(static_cast<std::size_t>(end - begin));
  for (std::int64_t index = begin; index < end; ++index) {
    out.push_back({.index = static_cast<std::int32_t>(index),
                   .leader = kNodeId,
                   .leader_epoch = kLeaderEpoch,
                   .replicas = {kNodeId},
                   .in_sync = {kNodeId}});
  }
}

void describe(const Metadata& metadata, const Topic& topic, MetadataResponse::Topic& out) {
  out.id = topic.id;
  list_partitions(0, topic.partitions, out.partitions);
  if (metadata.with_operations) out.operations = topic_operations(metadata.exchange().session(), topic.name);
}

void describe_by_id(Metadata& metadata, const TopicId& id) {
  const Session& session = metadata.exchange().session();
  const FoundTopic found = session.find(id);
  auto& out = metadata.response().topics.emplace_back(MetadataResponse::Topic{.error = found.error, .id = id});
  if (!found.topic) return;
  out.name = to_kafka_name(found.topic->name, session.space());
  describe(metadata, *found.topic, out);
}

void describe_by_name(Metadata& metadata, const std::string& text, bool may_create) {
  const Session& session = metadata.exchange().session();
  auto& out = metadata.response().topics.emplace_back(MetadataResponse::Topic{.name = text});
  const auto report = [&metadata, &out](const Result<TopicPtr>& topic) {
    if (topic) return describe(metadata, **topic, out);
    out.error = to_code(topic.error(), Operation::find_by_name);
  };

  Result<TopicName> name = from_kafka_name(text, session.space());
  if (!name) return report(name.error());
  const Result<TopicPtr> existing = session.client().find_topic(*name);
  if (!may_create || !existing.is(Errc::not_found) || !session.client().tenancy().makes_topics_by_use(name->space)) {
    return report(existing);
  }
  metadata.expect();
  const auto partitions = static_cast<PartitionIndex>(session.shard().options.default_partitions);
  session.client().open_topic({.name = std::move(*name), .partitions = partitions},
                              [&metadata, report](const Result<TopicPtr>& topic) {
                                report(topic);
                                metadata.arrived();
                              });
}

// Each page lists the topics in this order.
std::set<std::string> names_to_describe(const Session& session, const DescribeTopicPartitionsRequest& request) {
  std::set<std::string> names;
  for (const auto& topic : request.topics) names.insert(topic.name);
  if (!names.empty()) return names;
  for (const TopicPtr& topic : session.client().list_topics(session.space())) {
    names.insert(to_kafka_name(topic->name, session.space()));
  }
  return names;
}

FindCoordinatorResponse::Coordinator find_coordinator(const Exchange& exchange, std::int8_t key_type, std::string key) {
  // Groups are type 0, transactional ids 1, and from version 6 share partitions are 2.
  if (key_type < 0 || key_type > (exchange.version() >= 6 ? 2 : 1)) {
    return {.key = std::move(key),
            .error = Code::invalid_request,
            .message = concat("FindCoordinator v", exchange.version(), " has no key type ", key_type)};
  }
  const Session& session = exchange.session();
  // A share partition's key tells nothing, and only brokers have a use for the answer.
  if (key_type < 2) {
    const bool of_group = key_type == 0;
    const Status allowed = of_group
                               ? session.authorize_group(Action::describe, key)
                               : session.client().authorize(Action::describe, {"transactor", session.space(), key});
    if (!allowed) {
      return {.key = std::move(key),
              .error = to_code(allowed.error(), of_group ? Operation::call_group : Operation::call_transactor),
              .message = allowed.error().message};
    }
  }
  const Endpoint& address = session.transport().advertised();
  return {std::move(key), kNodeId, address.host, address.port};
}

}  // namespace

void serve(Exchange& exchange, MetadataRequest& request) {
  const Session& session = exchange.session();
  auto& metadata = exchange.keep<Metadata>(request.with_topic_operations);
  MetadataResponse& response = metadata.response();
  const Endpoint& address = session.transport().advertised();
  response.nodes.push_back({kNodeId, address.host, address.port});
  response.cluster_id = session.shard().broker.cluster_id();
  response.controller = kNodeId;
  if (request.with_cluster_operations) response.operations = cluster_operations(session);

  if (!request.topics || (exchange.version() == 0 && request.topics->empty())) {
    for (const TopicPtr& topic : session.client().list_topics(session.space())) {
      response.topics.push_back({.name = to_kafka_name(topic->name, session.space())});
      describe(metadata, *topic, response.topics.back());
    }
    return metadata.arrived();
  }

  response.topics.reserve(request.topics->size());
  std::set<TopicId> ids;
  std::set<std::string_view> names;
  for (const MetadataRequest::Topic& topic : *request.topics) {
    if (exchange.version() >= 12 && topic.id != TopicId{}) {
      if (ids.insert(topic.id).second) describe_by_id(metadata, topic.id);
    } else if (!topic.name) {
      response.topics.push_back({.error = Code::invalid_request, .name = "", .id = topic.id});
    } else if (names.insert(*topic.name).second) {
      describe_by_name(metadata, *topic.name, request.allow_creation);
    }
  }
  metadata.arrived();
}

void serve(Exchange& exchange, FindCoordinatorRequest& request) {
  const auto only = find_coordinator(exchange, request.key_type, std::move(request.key));
  FindCoordinatorResponse response{
      .error = only.error, .message = only.message, .node = only.node, .host = only.host, .port = only.port};
  for (std::string& key : request.keys) {
    response.coordinators.push_back(find_coordinator(exchange, request.key_type, std::move(key)));
  }
  exchange.respond(response);
}

void serve(Exchange& exchange, DescribeClusterRequest& request) {
  const Session& session = exchange.session();
  DescribeClusterResponse response;
  if (request.endpoint_type == DescribeClusterRequest::kControllers) {
    response.refusal = {Code::mismatched_endpoint_type, "this is a broker, and there are no separate controllers"};
  } else if (request.endpoint_type != DescribeClusterRequest::kBrokers) {
    response.refusal = {Code::unsupported_endpoint_type, concat("there is no endpoint type ", request.endpoint_type)};
  } else {
    const Endpoint& address = session.transport().advertised();
    response.cluster_id = session.shard().broker.cluster_id();
    response.controller = kNodeId;
    response.nodes.push_back({kNodeId, address.host, address.port});
    if (request.with_operations) response.operations = cluster_operations(session);
  }
  exchange.respond(response);
}

void serve(Exchange& exchange, DescribeTopicPartitionsRequest& request) {
  const Session& session = exchange.session();
  const std::set<std::string> names = names_to_describe(session, request);
  const PartitionCursor cursor = request.cursor.value_or(PartitionCursor{});
  DescribeTopicPartitionsResponse response;
  if (cursor.partition < 0 || (request.cursor && !request.topics.empty() && !names.contains(cursor.topic))) {
    for (const std::string& name : names) response.topics.push_back({Code::invalid_request, name});
    return exchange.respond(response);
  }

  std::int64_t room = std::max(request.partition_limit, 1);
  for (auto text = names.lower_bound(cursor.topic); text != names.end() && !response.next; ++text) {
    if (room == 0) {
      response.next = PartitionCursor{*text, 0};
      break;
    }
    auto& out = response.topics.emplace_back(DescribeTopicPartitionsResponse::Topic{.name = *text});
    const Result<TopicName> name = from_kafka_name(*text, session.space());
    const Result<TopicPtr> topic = name ? session.client().find_topic(*name) : name.error();
    if (!topic) {
      out.error = to_code(topic.error(), Operation::find_by_name);
      continue;
    }
    out.id = (*topic)->id;
    out.operations = topic_operations(session, *name);
    const std::int64_t count = (*topic)->partitions;
    const std::int64_t begin = *text == cursor.topic ? std::min<std::int64_t>(cursor.partition, count) : 0;
    const std::int64_t end = std::min(count, begin + room);
    list_partitions(begin, end, out.partitions);
    room -= end - begin;
    if (end < count) response.next = PartitionCursor{*text, static_cast<std::int32_t>(end)};
  }
  exchange.respond(response);
}

}  // namespace braid::kafka
