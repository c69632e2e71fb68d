#include "kafka/groups/classic_membership.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "kafka/groups/embedded_protocol.h"
#include "kafka/groups/group_keys.h"

namespace braid::kafka {
namespace {

constexpr Version kFirstWithSkipAssignment = 9;

Member introduce(Member member, const Caller& caller, std::string id) {
  member.id = std::move(id);
  member.user = caller.user;
  member.client_id = caller.client_id;
  member.client_host = caller.client_host;
  member.admitted_at = caller.first_sent_at;
  return member;
}

}  // namespace

void ClassicMembership::Generation::fields(Wire& wire) {
  wire(phase);
  wire(number);
  wire(protocol_type);
  wire(protocol);
  wire(leader);
  wire(changed_at);
  wire(phase_timeout_ms);
  wire(hold_until);
}

ClassicMembership::ClassicMembership(const Shard& shard, HomeContext& context, Outbox& outbox)
    : shard_(shard), space_(context.space()), table_(context.table()), outbox_(outbox), roster_(table_) {
  if (const auto stored = table_.get(kGenerationKey)) {
    unpack(*stored, generation_);
    exists_ = true;
  }
  // Time that the broker spent stopped counts against nobody.
  for (auto& [id, member] : roster_.members()) {
    member.expires_at = std::max(member.lease_until, shard.started_at + member.session_timeout_ms);
  }
  expire();
}

void ClassicMembership::join(const Caller& caller, JoinGroupRequest& request, Reply reply) {
  Code error = Code::inconsistent_group_protocol;
  if (fits(request)) {
    const bool promised = !request.instance_id && roster_.drop_promise(request.member_id);
    if (promised || request.member_id.empty()) return join_as_new(caller, request, std::move(reply));
    Member* member = nullptr;
    error = identify(request.member_id, request.instance_id, member);
    if (error == Code::none) return join_again(*member, request, std::move(reply));
  }
  outbox_.add(std::move(reply), JoinGroupResponse{.error = error, .member_id = request.member_id});
}

bool ClassicMembership::fits(const JoinGroupRequest& request) const {
  const bool type_fits = empty() ? !request.protocol_type.empty() : request.protocol_type == generation_.protocol_type;
  const bool shares_one = std::any_of(request.protocols.begin(), request.protocols.end(),
                                      [this](const GroupProtocol& each) { return roster_.all_support(each.name); });
  return type_fits && shares_one;
}

Code ClassicMembership::identify(const std::string& id, const NullableString& instance_id, Member*& member) {
  member = instance_id ? roster_.find_instance(*instance_id) : roster_.find(id);
  if (member == nullptr) return Code::unknown_member_id;
  return member->id == id ? Code::none : Code::fenced_instance_id;
}

Code ClassicMembership::identify(const std::string& id, const NullableString& instance_id, std::int32_t generation,
                                 Member*& member) {
  const Code error = identify(id, instance_id, member);
  if (error != Code::none) return error;
  const bool current = generation == generation_.number || (generation >= 0 && generation == member->former_epoch);
  return current ? Code::none : Code::illegal_generation;
}

void ClassicMembership::join_as_new(const Caller& caller, JoinGroupRequest& request, Reply reply) {
  if (Member* holder = request.instance_id ? roster_.find_instance(*request.instance_id) : nullptr) {
    return take_over(*holder, caller, request, std::move(reply));
  }
  const std::string& id = request.member_id.empty() ? caller.new_member_id : request.member_id;
  if (Member* admitted = roster_.find(id)) return join_again(*admitted, request, std::move(reply));
  if (roster_.members().size() + roster_.promises().size() >= shard_.options.max_group_members) {
    return outbox_.add(std::move(reply), JoinGroupResponse{.error = Code::group_max_size_reached});
  }
  if (request.member_id.empty() && !request.instance_id && caller.version >= kFirstWithTwoStepJoin) {
    roster_.promise(id, now() + request.session_timeout_ms);
    wake_by(now() + request.session_timeout_ms);
    if (empty()) enter(Phase::empty);
    return outbox_.add(std::move(reply), JoinGroupResponse{.error = Code::member_id_required, .member_id = id});
  }

  if (empty() || now() < generation_.hold_until) {
    generation_.protocol_type = request.protocol_type;
    generation_.hold_until = now() + shard_.options.initial_rebalance_delay.count();
    save();
  }
  await_joins(enrol(introduce({{.instance_id = request.instance_id}}, caller, id), request), std::move(reply));
}

void ClassicMembership::join_again(Member& member, JoinGroupRequest& request, Reply reply) {
  // A leader rejoins a stable group to say that the assignment is out of date.
  const bool may_stay =
      generation_.phase == Phase::syncing || (generation_.phase == Phase::stable && member.id != generation_.leader);
  if (may_stay && member.protocols == request.protocols) {
    renew(member);
    return outbox_.add(std::move(reply), join_response(member));
  }
  await_joins(enrol(roster_.take(member), request), std::move(reply));
}

// A static member has restarted. In a stable group it gets its assignment back with no rebalance.
void ClassicMembership::take_over(Member& holder, const Caller& caller, JoinGroupRequest& request, Reply reply) {
  const std::string old_id = holder.id;
  const bool done_before = old_id == caller.new_member_id;
  if (done_before && generation_.phase != Phase::stable) return join_again(holder, request, std::move(reply));
  if (!done_before && caller.repeat && holder.admitted_at > caller.first_sent_at) {
    return outbox_.add(std::move(reply), JoinGroupResponse{.error = Code::fenced_instance_id});
  }
  Member& member = enrol(introduce(dismiss(holder, Code::fenced_instance_id), caller, caller.new_member_id), request);
  if (generation_.leader == old_id) {
    generation_.leader = member.id;
    save();
  }
  if (generation_.phase != Phase::stable || roster_.elect_protocol() != generation_.protocol) {
    return await_joins(member, std::move(reply));
  }

  JoinGroupResponse response = join_response(member);
  if (generation_.leader == member.id && caller.version >= kFirstWithSkipAssignment) {
    response.skip_assignment = true;
  } else if (generation_.leader == member.id) {
    // An older client that sees itself as leader would assign, and a stable group would ignore it.
    response.leader = done_before ? "" : old_id;
    response.members.clear();
  }
  outbox_.add(std::move(reply), std::move(response));
}

Member& ClassicMembership::enrol(Member member, JoinGroupRequest& request) {
  member.session_timeout_ms = request.session_timeout_ms;
  member.rebalance_timeout_ms = request.rebalance_timeout_ms;
  member.protocols = std::move(request.protocols);
  member.lease_until = 0;
  Member& added = roster_.add(std::move(member));
  renew(added);
  return added;
}

void ClassicMembership::await_joins(Member& member, Reply reply) {
  rebalance();
  interrupt(member, Code::rebalance_in_progress);
  member.reply = std::move(reply);
  roster_.set_waiting(member, true);
  roster_.save(member);
  finish_joining_if_ready();
}

JoinGroupResponse ClassicMembership::join_response(const Member& member) const {
  JoinGroupResponse response{.generation = generation_.number,
                             .protocol_type = generation_.protocol_type,
                             .protocol = generation_.protocol,
                             .leader = generation_.leader,
                             .member_id = member.id};
  if (member.id != generation_.leader) return response;
  for (const auto& [id, each] : roster_.members()) {
    response.members.push_back({id, each.instance_id, each.metadata(generation_.protocol)});
  }
  return response;
}

SyncGroupResponse ClassicMembership::sync_response(const Member& member) const {
  return {
      .protocol_type = generation_.protocol_type, .protocol = generation_.protocol, .assignment = member.assignment};
}

void ClassicMembership::sync(SyncGroupRequest& request, Reply reply) {
  const auto refuse = [&](Code error) { outbox_.add(std::move(reply), SyncGroupResponse{.error = error}); };
  Member* member = nullptr;
  const Code error = identify(request.member_id, request.instance_id, request.generation, member);
  if (error != Code::none) return refuse(error);
  if ((request.protocol_type && *request.protocol_type != generation_.protocol_type) ||
      (request.protocol && *request.protocol != generation_.protocol)) {
    return refuse(Code::inconsistent_group_protocol);
  }
  for (const SyncGroupRequest::Assignment& each : request.assignments) {
    if (each.assignment.bytes.size() > kMaxMemberBytes) return refuse(Code::message_too_large);
  }
  if (generation_.phase == Phase::joining) return refuse(Code::rebalance_in_progress);
  renew(*member);
  if (generation_.phase == Phase::stable) return outbox_.add(std::move(reply), sync_response(*member));

  interrupt(*member, Code::rebalance_in_progress);
  member->reply = std::move(reply);
  roster_.set_waiting(*member, true);
  if (member->id != generation_.leader) return roster_.save(*member);

  for (auto& [id, assignment] : request.assignments) {
    if (Member* assignee = roster_.find(id)) assignee->assignment = std::move(assignment);
  }
  enter(Phase::stable);
  for (auto& [id, each] : roster_.members()) {
    outbox_.add(std::exchange(each.reply, {}), sync_response(each));
    stop_waiting(each);
  }
}

Code ClassicMembership::heartbeat(const HeartbeatRequest& request) {
  Member* member = nullptr;
  const Code error = identify(request.member_id, request.instance_id, request.generation, member);
  if (error != Code::none) return error;
  renew(*member);
  return generation_.phase == Phase::joining ? Code::rebalance_in_progress : Code::none;
}

LeaveGroupResponse ClassicMembership::leave(const LeaveGroupRequest& request) {
  LeaveGroupResponse response;
  const std::size_t before = roster_.members().size();
  for (const LeaveGroupRequest::Member& leaving : request.members) {
    auto& out = response.members.emplace_back(LeaveGroupResponse::Member{leaving.id, leaving.instance_id});
    if (roster_.drop_promise(leaving.id)) continue;
    Member* member = nullptr;
    out.error = identify(leaving.id, leaving.instance_id, member);
    // An operator names a static member by its instance id alone.
    if (member != nullptr && leaving.id.empty()) out.error = Code::none;
    if (out.error == Code::none) dismiss(*member, Code::unknown_member_id);
  }
  if (roster_.members().size() < before) {
    rebalance();
    finish_joining_if_ready();
  }
  return response;
}

Code ClassicMembership::admit(const Caller& caller, const CommitCall& commit) {
  if (commit.generation < 0 && empty()) {
    if (!exists_ && !commit.offsets.empty()) enter(Phase::empty);
    return Code::none;
  }
  if (!exists_) {
    return caller.version >= kFirstCommitWithMemberEpoch ? Code::group_id_not_found : Code::illegal_generation;
  }
  // Older producers cannot say for which member they commit.
  if (commit.transactional() && !commit.names_member()) return Code::none;
  Member* member = nullptr;
  const Code error = identify(commit.member_id, commit.instance_id, commit.generation, member);
  if (error != Code::none) return error;
  if (commit.transactional()) return Code::none;
  if (generation_.phase == Phase::syncing) return Code::rebalance_in_progress;
  renew(*member);
  return Code::none;
}

std::optional<std::set<TopicId>> ClassicMembership::topics_in_use() {
  if (!empty() && generation_.protocol_type != kConsumerProtocolType) return std::nullopt;
  std::map<std::string_view, std::set<std::string>> names_by_user;
  for (const auto& [id, member] : roster_.members()) {
    const std::optional<EmbeddedSubscription> subscription = read_subscription(member.protocols.front().metadata);
    if (!subscription) return std::nullopt;
    names_by_user[member.user].insert(subscription->topics.begin(), subscription->topics.end());
  }
  std::set<TopicId> ids;
  for (const auto& [user, names] : names_by_user) {
    const TopicFinder finder(shard_.broker, {std::string(user), space_});
    for (const std::string& name : names) {
      if (const TopicPtr topic = finder.find(name)) ids.insert(topic->id);
    }
  }
  return ids;
}

GroupSummary ClassicMembership::summary() const {
  constexpr std::array kPhaseNames{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"};
  if (!exists_) return {.error = Code::group_id_not_found};
  return {.type = std::string(kClassicGroupType),
          .protocol_type = generation_.protocol_type,
          .state = kPhaseNames.at(static_cast<std::size_t>(generation_.phase))};
}

DescribeGroupsResponse::Group ClassicMembership::describe() const {
  const bool stable = generation_.phase == Phase::stable;
  DescribeGroupsResponse::Group group{.state = summary().state,
                                      .protocol_type = generation_.protocol_type,
                                      .protocol = stable ? generation_.protocol : ""};
  for (const auto& [id, member] : roster_.members()) {
    group.members.push_back({id, member.instance_id, member.client_id, member.client_host,
                             stable ? member.metadata(generation_.protocol) : Blob{},
                             stable ? member.assignment : Blob{}});
  }
  return group;
}

void ClassicMembership::erase() {
  for (const std::string_view prefix : {kGenerationKey, kMemberPrefix, kPromisePrefix}) erase_keys(table_, prefix);
}

void ClassicMembership::adopt(Handover handover) {
  generation_.number = handover.generation;
  generation_.protocol_type = kConsumerProtocolType;
  for (StoredMember& member : handover.members) renew(roster_.add({std::move(member)}));
  generation_.protocol = roster_.elect_protocol();
  enter(empty() ? Phase::empty : Phase::joining);
}

Handover ClassicMembership::hand_over() const {
  Handover handover{generation_.number, generation_.protocol_type, generation_.protocol};
  for (const auto& [id, member] : roster_.members()) handover.members.push_back(member);
  return handover;
}

void ClassicMembership::interrupt_all() {
  for (auto& [id, member] : roster_.members()) interrupt(member, Code::rebalance_in_progress);
}

void ClassicMembership::rebalance() {
  if (generation_.phase == Phase::joining) return;
  interrupt_all();
  for (auto& [id, member] : roster_.members()) {
    if (member.waiting) stop_waiting(member);
  }
  enter(Phase::joining);
}

void ClassicMembership::finish_joining_if_ready() {
  if (generation_.phase != Phase::joining || !roster_.all_waiting()) return;
  if (!roster_.members().empty() && now() < generation_.hold_until) return wake_by(generation_.hold_until);
  finish_joining();
}

// Needs a member that has joined, unless there is none at all.
void ClassicMembership::finish_joining() {
  Roster::Members& members = roster_.members();
  ++generation_.number;
  generation_.hold_until = 0;
  generation_.protocol = roster_.elect_protocol();
  if (const Member* leader = roster_.find(generation_.leader); leader == nullptr || !leader->waiting) {
    const auto oldest = std::min_element(members.begin(), members.end(), [](const auto& a, const auto& b) {
      return std::pair(!a.second.waiting, a.second.admitted_at) < std::pair(!b.second.waiting, b.second.admitted_at);
    });
    generation_.leader = oldest == members.end() ? "" : oldest->first;
  }
  enter(members.empty() ? Phase::empty : Phase::syncing);
  for (auto& [id, member] : members) {
    outbox_.add(std::exchange(member.reply, {}), join_response(member));
    member.assignment = {};
    member.former_epoch = -1;
    stop_waiting(member);
  }
}

Duration ClassicMembership::dismiss_all() {
  std::int32_t longest_ms = 0;
  while (!empty()) {
    const Member gone = dismiss(roster_.members().begin()->second, Code::unknown_member_id);
    longest_ms = std::max({longest_ms, gone.session_timeout_ms, gone.rebalance_timeout_ms});
  }
  rebalance();
  finish_joining_if_ready();
  return Duration(longest_ms);
}

void ClassicMembership::expire() {
  const Timestamp time = now();
  next_deadline_ = kNever;
  std::vector<std::string> lapsed;
  for (const auto& [id, until] : roster_.promises()) {
    if (until <= time) lapsed.push_back(id);
    if (until > time) wake_by(until);
  }
  for (const std::string& id : lapsed) roster_.drop_promise(id);

  std::vector<Member*> silent;
  for (auto& [id, member] : roster_.members()) {
    if (member.waiting) continue;
    if (member.expires_at <= time) silent.push_back(&member);
    if (member.expires_at > time) wake_by(member.expires_at);
  }
  for (Member* member : silent) dismiss(*member, Code::unknown_member_id);
  if (!silent.empty()) rebalance();

  if (phase_deadline() <= time) expire_phase();
  finish_joining_if_ready();
  wake_by(phase_deadline());
}

// Goes on without the members that are late. A static one that is late to join stays until its session ends.
void ClassicMembership::expire_phase() {
  const bool joining = generation_.phase == Phase::joining;
  std::vector<Member*> late;
  for (auto& [id, member] : roster_.members()) {
    if (!member.waiting && !(joining && member.instance_id)) late.push_back(&member);
  }
  for (Member* member : late) dismiss(*member, Code::unknown_member_id);
  if (!joining) return rebalance();
  if (roster_.any_waiting() || roster_.members().empty()) return finish_joining();
  enter(Phase::joining);
}

void ClassicMembership::enter(Phase phase) {
  // Keeps a group of absent static members with no rebalance timeout from spinning.
  constexpr std::int32_t kShortestPhaseMs = 100;
  generation_.phase = phase;
  generation_.changed_at = now();
  generation_.phase_timeout_ms = kShortestPhaseMs;
  for (const auto& [id, member] : roster_.members()) {
    generation_.phase_timeout_ms = std::max(generation_.phase_timeout_ms, member.rebalance_timeout_ms);
  }
  wake_by(phase_deadline());
  save();
}

Timestamp ClassicMembership::phase_deadline() const {
  if (generation_.phase != Phase::joining && generation_.phase != Phase::syncing) return kNever;
  return std::max(generation_.changed_at, shard_.started_at) + generation_.phase_timeout_ms;
}

Member ClassicMembership::dismiss(Member& member, Code reason) {
  interrupt(member, reason);
  return roster_.take(member);
}

// Ends the request that the member is waiting in, if any.
void ClassicMembership::interrupt(Member& member, Code reason) {
  if (generation_.phase == Phase::joining) {
    outbox_.add(std::exchange(member.reply, {}), JoinGroupResponse{.error = reason, .member_id = member.id});
  } else {
    outbox_.add(std::exchange(member.reply, {}), SyncGroupResponse{.error = reason});
  }
}

void ClassicMembership::stop_waiting(Member& member) {
  if (member.waiting) extend_session(member);
  roster_.set_waiting(member, false);
  roster_.save(member);
}

// Returns whether the lease changed too.
bool ClassicMembership::extend_session(Member& member) {
  member.expires_at = now() + member.session_timeout_ms;
  wake_by(member.expires_at);
  if (member.lease_until >= member.expires_at) return false;
  member.lease_until = member.expires_at + member.session_timeout_ms / 4;
  return true;
}

void ClassicMembership::renew(Member& member) {
  if (extend_session(member)) roster_.save(member);
}

void ClassicMembership::save() {
  exists_ = true;
  table_.put(kGenerationKey, pack(generation_));
}

void ClassicMembership::wake_by(Timestamp time) { next_deadline_ = std::min(next_deadline_, time); }

Timestamp ClassicMembership::now() const { return shard_.broker.loop().now(); }

}  // namespace braid::kafka
