#pragma once
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/call.h"
#include "braid/operations.h"

// What the routes about topics have in common.
namespace braid::admin {

// A partition, or the whole of a topic that is not partitioned.
struct Place {
  TopicPtr topic;
  PartitionIndex index = 0;

  // As a message id has it.
  std::int64_t partition_index() const { return topic->partitioned ? std::int64_t{index} : -1; }
};

std::vector<Place> places_of(const PulsarTopic& named);
// Those of all the topics of the path's namespace.
std::vector<Place> places_in_namespace(const Call& call);
// The same for a change, which needs the right on the whole namespace, or it would pass over the hidden topics.
std::vector<Place> places_to_change(const Call& call, Action action);
// Of the path's topic. For a whole partitioned one, it fails with `status`.
Place one_place(const Call& call, HttpStatus status = HttpStatus::not_allowed);
// The path's topic, which must be a whole partitioned one.
TopicPtr partitioned_topic(const Call& call, HttpStatus otherwise);
void check_persistent(const Topic& topic, std::string_view feature);

// Runs `piece` for each, as Call::each() does.
void for_places(Call& call, std::vector<Place> places, Callback<void(const Place&, Done<>)> piece, Task next);

// All that is known of a topic, or of one of its partitions.
struct Survey {
  TopicPtr topic;
  std::map<PartitionIndex, PartitionReport> partitions;  // Groups are among the subscriptions.
  std::vector<TopicWriter> writers;                      // By partition.
};

void survey(Call& call, const PulsarTopic& named, Callback<void(const Survey&)> next);
// Without its members. Where it has stored no position there is no telling its lag, which is 0 then.
SubscriptionReport backlog_of_group(const TopicGroup& group, PartitionIndex index, const PartitionReport& partition);

// Fails for a name that an operator cannot give a topic.
TopicSpec new_topic_spec(const TopicName& name);
// With its schemas, and answers. One that is in use fails with `in_use`, unless the query has force.
void remove_topic(Call& call, const TopicPtr& topic, HttpStatus in_use);

}  // namespace braid::admin
