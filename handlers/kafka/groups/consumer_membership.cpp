#include "kafka/groups/consumer_membership.h"

#include <algorithm>
#include <utility>

#include "braid/text.h"
#include "kafka/groups/embedded_protocol.h"
#include "kafka/groups/group_keys.h"

namespace braid::kafka {
namespace {

// Heartbeats look for changed topics no more often than this.
constexpr Duration kTopicCheckInterval = std::chrono::milliseconds(500);
// A large group rests after it has been through its members, topics and partitions, so that many members who come
// together cause few assignments.
constexpr std::size_t kWorkPerMillisecond = 200;

ConsumerGroupHeartbeatResponse refusal(Code error, const ConsumerGroupHeartbeatRequest& request) {
  const auto reason = [&]() -> std::string {
    switch (error) {
      case Code::unknown_member_id:
        return "is not in the group";
      case Code::fenced_instance_id:
        return "has an instance id that another member has taken over";
      case Code::unreleased_instance_id:
        return "has the instance id of a member that has not left";
      case Code::group_max_size_reached:
        return "cannot join, as the group has kafka.max_group_members members";
      default:
        return concat("is not at epoch ", request.member_epoch, ", and must give up its partitions and join again");
    }
  };
  return {.error = error, .message = concat("member ", quote(request.member_id), ' ', reason())};
}

// A member that missed the answer which raised its epoch may go on, if it holds nothing that it should not.
bool epoch_fits(const Progress& progress, std::int32_t epoch, const std::optional<PartitionSet>& owned, bool repeat) {
  if (epoch == progress.epoch) return true;
  if (epoch > progress.epoch || epoch != progress.previous_epoch) return false;
  return owned ? (*owned - progress.assigned - progress.revoking).empty() : repeat;
}

bool says_anything_new(const Profile& profile, const Caller& caller, const ConsumerGroupHeartbeatRequest& request) {
  return request.rack || request.rebalance_timeout_ms != -1 || request.topics || request.pattern || request.assignor ||
         caller.client_host != profile.client_host || caller.user != profile.subscription.user;
}

Profile updated(Profile profile, const Caller& caller, ConsumerGroupHeartbeatRequest& request) {
  profile.client_id = caller.client_id;
  profile.client_host = caller.client_host;
  profile.subscription.user = caller.user;
  if (request.rack) profile.rack = request.rack;
  if (request.rebalance_timeout_ms != -1) profile.rebalance_timeout_ms = request.rebalance_timeout_ms;
  if (request.topics) profile.subscription.set_names(std::move(*request.topics));
  if (request.pattern) profile.subscription.pattern = *request.pattern;
  if (request.assignor) profile.assignor = request.assignor;
  return profile;
}

bool wants_the_same(const Profile& a, const Profile& b) {
  return a.subscription == b.subscription && a.assignor == b.assignor;
}

ConsumerGroupDescribeResponse::Assignment described(const PartitionSet& partitions) {
  ConsumerGroupDescribeResponse::Assignment assignment;
  for (auto& [topic, indexes] : partitions.by_topic()) assignment.topics.push_back({topic, {}, std::move(indexes)});
  return assignment;
}

}  // namespace

void ConsumerMembership::Epochs::fields(Wire& wire) {
  wire(group);
  wire(assignment);
  wire(topics_digest);
  wire(changed_at);
}

ConsumerMembership::ConsumerMembership(const Shard& shard, HomeContext& context, Outbox& outbox)
    : shard_(shard),
      context_(context),
      outbox_(outbox),
      subscriptions_(shard.broker, context.space()),
      roster_(context.table(), subscriptions_) {
  if (const auto stored = context.table().get(kEpochsKey)) {
    unpack(*stored, epochs_);
  } else {
    epochs_.changed_at = now();
    context.table().put(kEpochsKey, pack(epochs_));
  }
  // Heartbeats are not stored, so every session starts afresh.
  for (auto& [id, member] : roster_.members()) renew(member);
}

ConsumerGroupHeartbeatResponse ConsumerMembership::heartbeat(const Caller& caller,
                                                             ConsumerGroupHeartbeatRequest& request) {
  const std::int32_t epoch = request.member_epoch;
  const bool joining = epoch == kJoinEpoch;
  Assignee* member = nullptr;
  Code error = joining ? check_newcomer(request) : identify(request.member_id, request.instance_id, member);
  if (error == Code::none && !joining && member->profile.classic()) error = Code::unknown_member_id;
  if (error != Code::none) return refusal(error, request);

  ConsumerGroupHeartbeatResponse response{.member_id = request.member_id, .member_epoch = epoch};
  if (epoch < 0) {
    epoch == kAwayEpoch ? step_away(*member) : dismiss(*member);
    return response;
  }
  const auto owned = request.owned ? std::optional(PartitionSet(*request.owned)) : std::nullopt;
  if (!joining && !epoch_fits(member->progress, epoch, owned, caller.repeat)) {
    return refusal(Code::fenced_member_epoch, request);
  }
  // A client sends every field when it is unsure of what we have seen and said.
  const bool unsure = joining || caller.repeat || epoch != member->progress.epoch ||
                      (request.rebalance_timeout_ms != -1 && (request.topics || request.pattern) && owned);
  if (joining) {
    member = &enrol(updated({.id = request.member_id, .instance_id = request.instance_id}, caller, request));
  } else if (says_anything_new(member->profile, caller, request)) {
    revise(*member, updated(member->profile, caller, request));
  }
  update_targets();
  if (joining || !has_arrived(*member)) {
    const PartitionSet before = member->progress.assigned;
    reconcile(*member, epoch, owned);
    if (member->progress.assigned != before) response.assignment = member->progress.assigned;
  }
  if (unsure) response.assignment = member->progress.assigned;
  renew(*member);
  response.member_epoch = member->progress.epoch;
  response.heartbeat_interval_ms = static_cast<std::int32_t>(
      settings().consumer_heartbeat_interval.value_or(shard_.options.member_heartbeat_interval).count());
  return response;
}

Code ConsumerMembership::identify(const std::string& id, const NullableString& instance_id, Assignee*& member) {
  member = instance_id ? roster_.find_instance(*instance_id) : roster_.find(id);
  if (member == nullptr) return Code::unknown_member_id;
  return member->profile.id == id ? Code::none : Code::fenced_instance_id;
}

Code ConsumerMembership::check_newcomer(const ConsumerGroupHeartbeatRequest& request) {
  if (!has_room_for(request.member_id, request.instance_id)) return Code::group_max_size_reached;
  const Assignee* holder = request.instance_id ? roster_.find_instance(*request.instance_id) : nullptr;
  // A classic member has no way to say that it will be back.
  const bool in_use = holder != nullptr && holder->profile.id != request.member_id && !holder->profile.classic() &&
                      holder->progress.epoch != kAwayEpoch;
  return in_use ? Code::unreleased_instance_id : Code::none;
}

bool ConsumerMembership::has_room_for(const std::string& id, const NullableString& instance_id) {
  return size() < shard_.options.max_group_members || roster_.find(id) != nullptr ||
         (instance_id && roster_.find_instance(*instance_id) != nullptr);
}

// Adds a member, or finds one that joins again. A static one inherits the partitions of its instance id.
Assignee& ConsumerMembership::enrol(Profile profile) {
  Assignee* known = roster_.find(profile.id);
  Assignee* holder = profile.instance_id ? roster_.find_instance(*profile.instance_id) : nullptr;
  if (holder == nullptr || holder == known) {
    if (known == nullptr) {
      members_changed_ = true;
      return roster_.add(std::move(profile));
    }
    revise(*known, std::move(profile));
    return *known;
  }
  if (known != nullptr || !wants_the_same(profile, holder->profile)) members_changed_ = true;
  if (known != nullptr) roster_.remove(*known);
  Progress progress{.assigned = holder->progress.assigned, .revoking = holder->progress.revoking};
  PartitionSet target = holder->target;
  roster_.remove(*holder);
  Assignee& heir = roster_.add(std::move(profile));
  roster_.set_progress(heir, std::move(progress));
  roster_.set_target(heir, std::move(target));
  return heir;
}

void ConsumerMembership::revise(Assignee& member, Profile profile) {
  if (!wants_the_same(profile, member.profile)) members_changed_ = true;
  roster_.set_profile(member, std::move(profile));
}

// Its assignment waits for it until its session ends.
void ConsumerMembership::step_away(Assignee& member) {
  roster_.set_progress(member, {.epoch = kAwayEpoch, .assigned = member.progress.assigned});
}

void ConsumerMembership::dismiss(Assignee& member) {
  roster_.remove(member);
  raise_epoch();
}

void ConsumerMembership::update_targets() {
  if (std::exchange(members_changed_, false)) raise_epoch();
  const bool raised = epochs_.assignment != epochs_.group;
  const Duration uptime = shard_.broker.loop().uptime();
  const bool checked = topics_checked_at_ && uptime < *topics_checked_at_ + kTopicCheckInterval;
  if ((checked && !raised) || uptime < rest_until_) return;
  topics_checked_at_ = uptime;

  std::vector<std::vector<TopicSize>> topics = subscriptions_.resolve();
  const std::int64_t digest = digest_of(topics);
  const bool topics_changed = std::exchange(epochs_.topics_digest, digest) != digest;
  if (topics_changed && !raised) raise_epoch();
  std::size_t work = size();
  for (const std::vector<TopicSize>& each : topics) work += each.size();
  if (topics_changed || raised) {
    assign(std::move(topics));
    for (const auto& [id, member] : roster_.members()) work += member.target.size();
  }
  rest_until_ = uptime + Duration(work / kWorkPerMillisecond);
}

void ConsumerMembership::assign(std::vector<std::vector<TopicSize>> topics) {
  std::vector<Assignee*> members;
  members.reserve(size());
  for (auto& [id, member] : roster_.members()) members.push_back(&member);
  // Static members keep their place in the order when they restart with a new member id.
  const auto place = [](const Assignee* member) {
    const Profile& profile = member->profile;
    return std::pair<bool, std::string_view>(!profile.instance_id,
                                             profile.instance_id ? *profile.instance_id : profile.id);
  };
  std::sort(members.begin(), members.end(),
            [&place](const Assignee* a, const Assignee* b) { return place(a) < place(b); });
  AssignmentTask task{std::move(topics)};
  for (const Assignee* member : members) task.members.push_back({member->subscription->index, member->target});
  std::vector<PartitionSet> targets = elect_assignor() == kRangeAssignor ? assign_ranges(task) : assign_uniformly(task);
  for (std::size_t i = 0; i < members.size(); ++i) roster_.set_target(*members[i], std::move(targets[i]));
  epochs_.assignment = epochs_.group;
  context_.table().put(kEpochsKey, pack(epochs_));
}

std::string_view ConsumerMembership::elect_assignor() const {
  std::int64_t lead_of_range = 0;
  for (const auto& [id, member] : roster_.members()) {
    if (member.profile.assignor) lead_of_range += *member.profile.assignor == kRangeAssignor ? 1 : -1;
  }
  return lead_of_range > 0 ? kRangeAssignor : kUniformAssignor;
}

// `owned` is null if the member has not said what it holds.
void ConsumerMembership::reconcile(Assignee& member, std::int32_t known_epoch,
                                   const std::optional<PartitionSet>& owned) {
  const auto still_holds = [&owned](const PartitionSet& partitions) {
    return !partitions.empty() && (!owned || !(*owned & partitions).empty());
  };
  const Progress& present = member.progress;
  if (still_holds(present.revoking)) return;

  Progress next{present.epoch, present.previous_epoch, present.assigned & member.target};
  if (PartitionSet surplus = present.assigned - member.target; still_holds(surplus)) {
    next.revoking = std::move(surplus);
    next.awaited_since = now();
  } else {
    std::vector<GroupPartition> free;
    for (const GroupPartition& partition : member.target - next.assigned) {
      if (!roster_.is_held(partition)) free.push_back(partition);
    }
    // What it has just released may be in its target again.
    next.assigned = next.assigned | PartitionSet(std::move(free)) | (present.revoking & member.target);
    if (next.epoch != epochs_.assignment) next.previous_epoch = known_epoch;
    next.epoch = epochs_.assignment;
  }
  roster_.set_progress(member, std::move(next));
}

// At the epoch of its target, a member has nothing that is not in it.
bool ConsumerMembership::has_arrived(const Assignee& member) const {
  return member.progress.epoch == epochs_.assignment && member.progress.assigned.size() == member.target.size();
}

Code ConsumerMembership::admit(const Caller& caller, const CommitCall& commit) {
  if (commit.generation < 0 && empty()) return Code::none;
  if (commit.transactional() && !commit.names_member()) return Code::none;
  const Assignee* member = roster_.find(commit.member_id);
  if (member == nullptr) return Code::unknown_member_id;
  const bool knows_epochs = !member->profile.classic() && !commit.transactional();
  if (knows_epochs && caller.version < kFirstCommitWithMemberEpoch) return Code::unsupported_version;
  if (commit.generation == member->progress.epoch) return Code::none;
  return knows_epochs ? Code::stale_member_epoch : Code::illegal_generation;
}

Code ConsumerMembership::admit(const OffsetsCall& fetch) {
  if (fetch.member_id.value_or("").empty() && fetch.member_epoch < 0) return Code::none;
  const Assignee* member = roster_.find(fetch.member_id.value_or(""));
  if (member == nullptr) return Code::unknown_member_id;
  if (fetch.member_epoch == member->progress.epoch) return Code::none;
  return member->profile.classic() ? Code::illegal_generation : Code::stale_member_epoch;
}

std::optional<std::set<TopicId>> ConsumerMembership::topics_in_use() {
  std::set<TopicId> ids;
  for (const std::vector<TopicSize>& topics : subscriptions_.resolve()) {
    for (const TopicSize& topic : topics) ids.insert(topic.id);
  }
  return ids;
}

GroupSummary ConsumerMembership::summary() const {
  GroupSummary summary{.type = std::string(kConsumerGroupType), .protocol_type = std::string(kConsumerProtocolType)};
  if (empty()) {
    summary.state = "Empty";
  } else if (epochs_.assignment != epochs_.group) {
    summary.state = "Assigning";
  } else {
    const bool stable = std::all_of(roster_.members().begin(), roster_.members().end(),
                                    [this](const auto& entry) { return has_arrived(entry.second); });
    summary.state = stable ? "Stable" : "Reconciling";
  }
  return summary;
}

ConsumerGroupDescribeResponse::Group ConsumerMembership::describe() const {
  using Type = ConsumerGroupDescribeResponse::MemberType;
  ConsumerGroupDescribeResponse::Group group{.state = summary().state,
                                             .epoch = epochs_.group,
                                             .assignment_epoch = epochs_.assignment,
                                             .assignor = std::string(elect_assignor())};
  for (const auto& [id, member] : roster_.members()) {
    const Profile& profile = member.profile;
    group.members.push_back({id, profile.instance_id, profile.rack, member.progress.epoch, profile.client_id,
                             profile.client_host, profile.subscription.names, profile.subscription.pattern,
                             described(member.progress.assigned), described(member.target),
                             profile.classic() ? Type::classic : Type::consumer});
  }
  return group;
}

Duration ConsumerMembership::dismiss_all() {
  Duration longest = settings().consumer_session_timeout.value_or(shard_.options.member_session_timeout);
  while (!empty()) {
    Assignee& member = roster_.members().begin()->second;
    longest = std::max(longest, Duration(member.profile.rebalance_timeout_ms));
    roster_.remove(member);
  }
  // They come back under the same ids, and must not get their old epoch while the group rests.
  epochs_.assignment = epochs_.group + 1;
  raise_epoch();
  return longest;
}

void ConsumerMembership::expire() {
  next_deadline_ = kNever;
  std::vector<Assignee*> late;
  for (auto& [id, member] : roster_.members()) {
    const Timestamp deadline = deadline_of(member);
    if (deadline <= now()) late.push_back(&member);
    if (deadline > now()) next_deadline_ = std::min(next_deadline_, deadline);
  }
  for (Assignee* member : late) dismiss(*member);
}

void ConsumerMembership::erase() {
  for (const std::string_view prefix : {kEpochsKey, kProfilePrefix, kProgressPrefix, kTargetPrefix}) {
    erase_keys(context_.table(), prefix);
  }
}

void ConsumerMembership::renew(Assignee& member) {
  const Duration timeout = member.profile.classic()
                               ? Duration(member.profile.session_timeout_ms)
                               : settings().consumer_session_timeout.value_or(shard_.options.member_session_timeout);
  member.expires_at = now() + timeout.count();
  next_deadline_ = std::min(next_deadline_, deadline_of(member));
}

Timestamp ConsumerMembership::deadline_of(const Assignee& member) const {
  if (member.progress.awaited_since == kNever) return member.expires_at;
  // Time that the broker spent stopped counts against nobody.
  const Timestamp since = std::max(member.progress.awaited_since, shard_.started_at);
  return std::min(member.expires_at, since + member.profile.rebalance_timeout_ms);
}

GroupSettings ConsumerMembership::settings() const {
  return shard_.group_configs.settings_of(context_.space(), context_.key());
}

void ConsumerMembership::raise_epoch() {
  ++epochs_.group;
  epochs_.changed_at = now();
  context_.table().put(kEpochsKey, pack(epochs_));
}

Timestamp ConsumerMembership::now() const { return shard_.broker.loop().now(); }

}  // namespace braid::kafka
