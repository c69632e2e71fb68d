#include "kafka/share/members.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kafka/names.h"

namespace braid::kafka::share {
namespace {

using Request = ShareGroupHeartbeatRequest;

std::vector<std::int32_t> all_partitions(std::int32_t count) {
  std::vector<std::int32_t> partitions(static_cast<std::size_t>(count));
  std::iota(partitions.begin(), partitions.end(), 0);
  return partitions;
}

template <typename Value>
bool replace(Value& stored, Value value) {
  if (stored == value) return false;
  stored = std::move(value);
  return true;
}

}  // namespace

void Members::State::fields(Wire& wire) {
  wire(life);
  wire(epoch);
  wire(last_used);
}

void Members::Assigned::fields(Wire& wire) {
  wire(topic);
  wire(partitions);
}

void Members::Member::fields(Wire& wire) {
  wire(epoch);
  wire(previous_epoch);
  wire(user);
  wire(client_id);
  wire(client_host);
  wire(rack);
  wire(topics);
  wire(assignment);
}

Members::Members(GroupContext& group) : group_(group) {
  if (const auto stored = group_.table().get(kGroupKey)) unpack(*stored, state_);
  group_.table().scan(kMemberPrefix, [this, chosen = settings()](std::string_view key, std::string_view value) {
    Member& member = members_[std::string(key.substr(kMemberPrefix.size()))];
    unpack(value, member);
    keep_alive(member, chosen);
  });
}

void Members::note_use() {
  state_.life = Life::alive;
  state_.last_used = group_.now();
  group_.table().put(kGroupKey, pack(state_));
}

void Members::start_dying() {
  state_.life = Life::dying;
  group_.table().put(kGroupKey, pack(state_));
}

void Members::erase_group() {
  state_ = {};
  group_.table().erase(kGroupKey);
}

ShareGroupHeartbeatResponse Members::heartbeat(const Caller& caller, Request& request) {
  auto found = members_.find(request.member);
  const bool known = found != members_.end();
  if (request.epoch == Request::kLeave && (known || caller.repeat)) {
    if (known) remove(found);
    return {.member = request.member, .epoch = Request::kLeave};
  }
  const Options& options = group_.shard().options;
  if (request.epoch == Request::kJoin) {
    if (!known && members_.size() >= options.max_group_members) {
      return {Code::group_max_size_reached,
              concat("the group is full at ", options.max_group_members, " members (kafka.max_group_members)")};
    }
    found = members_.try_emplace(request.member).first;
  } else if (!known) {
    return {Code::unknown_member_id, concat("the group has no member ", quote(request.member))};
  } else if (request.epoch != found->second.epoch && request.epoch != found->second.previous_epoch) {
    return {Code::fenced_member_epoch, concat("the member's epoch is ", found->second.epoch, ", not ", request.epoch)};
  }

  Member& member = found->second;
  const bool named_topics = request.topics.has_value();
  if (update(member, caller, request)) group_.table().put(concat(kMemberPrefix, request.member), pack(member));
  const GroupSettings chosen = settings();
  keep_alive(member, chosen);

  const Duration interval = chosen.share_heartbeat_interval.value_or(options.member_heartbeat_interval);
  ShareGroupHeartbeatResponse response{.member = request.member,
                                       .epoch = member.epoch,
                                       .heartbeat_interval_ms = static_cast<std::int32_t>(interval.count())};
  if (named_topics || request.epoch != member.epoch) {
    auto& topics = response.assignment.emplace().topics;
    for (const Assigned& assigned : member.assignment) {
      topics.push_back({assigned.topic, all_partitions(assigned.partitions)});
    }
  }
  return response;
}

bool Members::update(Member& member, const Caller& caller, Request& request) {
  bool changed = replace(member.user, caller.user);
  changed |= replace(member.client_id, caller.client_id);
  changed |= replace(member.client_host, caller.client_host);
  if (request.rack) changed |= replace(member.rack, std::move(request.rack));

  bool reassigned = request.topics && replace(member.topics, std::move(*request.topics));
  reassigned |= replace(member.assignment, assignment_of(member));
  if (reassigned) next_epoch();
  if (!replace(member.epoch, state_.epoch)) return changed;
  member.previous_epoch = request.epoch;
  return true;
}

std::vector<Members::Assigned> Members::assignment_of(const Member& member) const {
  const Client& client = group_.client_of(member.user);
  std::map<TopicId, PartitionIndex> sizes;  // Two names can mean one topic.
  for (const std::string& text : member.topics) {
    const Result<TopicName> name = from_kafka_name(text, group_.space());
    if (!name) continue;
    if (const Result<TopicPtr> topic = client.find_topic(*name)) sizes[(*topic)->id] = (*topic)->partitions;
  }
  std::vector<Assigned> assignment;
  assignment.reserve(sizes.size());
  for (const auto& [topic, partitions] : sizes) assignment.push_back({topic, static_cast<std::int32_t>(partitions)});
  return assignment;
}

ShareGroupDescribeResponse::Group Members::describe(bool with_members) const {
  ShareGroupDescribeResponse::Group group{.state = empty() ? "Empty" : "Stable",
                                          .epoch = state_.epoch,
                                          .assignment_epoch = state_.epoch,
                                          .assignor = "simple"};
  if (!with_members) return group;
  for (const auto& [id, member] : members_) {
    group.members.push_back({id, member.rack, member.epoch, member.client_id, member.client_host, member.topics});
    for (const Assigned& assigned : member.assignment) {
      group.members.back().assignment.topics.push_back({assigned.topic, {}, all_partitions(assigned.partitions)});
    }
  }
  return group;
}

void Members::expire() {
  const Timestamp now = group_.now();
  if (now < next_deadline_) return;
  next_deadline_ = kNever;
  for (auto at = members_.begin(); at != members_.end();) {
    if (at->second.deadline <= now) {
      at = remove(at);
    } else {
      next_deadline_ = std::min(next_deadline_, at++->second.deadline);
    }
  }
}

void Members::remove_all() {
  while (!empty()) remove(members_.begin());
}

Members::ById::iterator Members::remove(ById::iterator member) {
  group_.table().erase(concat(kMemberPrefix, member->first));
  next_epoch();
  return members_.erase(member);
}

void Members::keep_alive(Member& member, const GroupSettings& settings) {
  const Duration session = settings.share_session_timeout.value_or(group_.shard().options.member_session_timeout);
  member.deadline = group_.now() + session.count();
  next_deadline_ = std::min(next_deadline_, member.deadline);
}

void Members::next_epoch() {
  state_.epoch = state_.epoch % std::numeric_limits<std::int32_t>::max() + 1;
  note_use();
}

GroupSettings Members::settings() const {
  return group_.shard().group_configs.settings_of(group_.space(), group_.id());
}

}  // namespace braid::kafka::share
