#include "kafka/groups/group.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "braid/text.h"
#include "kafka/groups/classic_membership.h"
#include "kafka/groups/consumer_membership.h"
#include "kafka/groups/embedded_protocol.h"
#include "kafka/groups/group_calls.h"
#include "kafka/groups/group_keys.h"
#include "kafka/groups/offsets.h"

namespace braid::kafka {
namespace {

// How long an empty group that never committed is remembered.
constexpr Duration kUnusedGroupRetention = std::chrono::minutes(10);
// The longest that a group with offsets goes without looking for unwanted ones.
constexpr Duration kSweepInterval = std::chrono::minutes(10);

template <typename Request>
Request request_in(std::string_view call) {
  Caller caller;
  Request request{};
  unpack(call, caller, request);
  return request;
}

class Group final : public Home {
 public:
  Group(Shard& shard, HomeContext& context)
      : shard_(shard),
        context_(context),
        table_(context.table()),
        offsets_(table_),
        timer_(shard.broker.loop().make_timer([this] { on_timer(); })) {
    if (table_.get(kEpochsKey)) {
      consumers_.emplace(shard_, context_, outbox_);
    } else {
      classic_.emplace(shard_, context_, outbox_);
    }
    if (!members().exists() && !offsets_.remembers_verdicts()) return;
    sweep_at_ = now();
    settle();
  }

  void on_call(std::string_view call, Reply reply) override {
    dispatch(call, std::move(reply));
    settle();
  }

  void on_transaction_end(const TransactionId& transaction, Verdict verdict, Reply reply) override {
    offsets_.end(transaction, verdict, now());
    sweep_by(now() + sweep_interval().count());
    outbox_.add(std::move(reply), Nothing{});
    settle();
  }

 private:
  void dispatch(std::string_view call, Reply reply) {
    Caller caller;
    unpack(call, caller);
    const auto answer = [&](auto response) { outbox_.add(std::move(reply), std::move(response)); };
    switch (caller.call) {
      case GroupCall::join:
        return join(caller, request_in<JoinGroupRequest>(call), std::move(reply));
      case GroupCall::sync: {
        auto request = request_in<SyncGroupRequest>(call);
        return members().sync(request, std::move(reply));
      }
      case GroupCall::heartbeat:
        return answer(HeartbeatResponse{.error = members().heartbeat(request_in<HeartbeatRequest>(call))});
      case GroupCall::leave:
        return answer(members().leave(request_in<LeaveGroupRequest>(call)));
      case GroupCall::commit:
        return answer(commit(caller, request_in<CommitCall>(call)));
      case GroupCall::offsets:
        return answer(fetch(request_in<OffsetsCall>(call)));
      case GroupCall::remove_offsets:
        return answer(remove_offsets(request_in<std::vector<GroupPartition>>(call)));
      case GroupCall::summarize:
        return answer(members().summary());
      case GroupCall::describe:
        if (classic_ && classic_->exists()) return answer(classic_->describe());
        return answer(DescribeGroupsResponse::Group{
            .error = Code::group_id_not_found, .message = not_of_type(kClassicGroupType), .state = "Dead"});
      case GroupCall::remove:
        return answer(remove());
      case GroupCall::consumer_heartbeat:
        return answer(heartbeat(caller, request_in<ConsumerGroupHeartbeatRequest>(call)));
      case GroupCall::consumer_describe:
        if (consumers_) return answer(consumers_->describe());
        return answer(ConsumerGroupDescribeResponse::Group{.error = Code::group_id_not_found,
                                                           .message = not_of_type(kConsumerGroupType)});
      case GroupCall::topic_use:
        return answer(use_of(request_in<TopicId>(call)));
      case GroupCall::move:
        return answer(move(request_in<MoveCall>(call)));
      case GroupCall::dissolve:
        if (!members().empty()) members().dismiss_all();
        forget();
        return answer(Nothing{});
    }
    reply(Error{Errc::unsupported, "the group does not know this call"});
  }

  void join(const Caller& caller, JoinGroupRequest request, Reply reply) {
    const auto refuse = [&](Code error) { outbox_.add(std::move(reply), JoinGroupResponse{.error = error}); };
    if (is_share_group()) return refuse(Code::inconsistent_group_protocol);
    if (consumers_ && consumers_->empty()) {
      if (!request.member_id.empty()) return refuse(Code::unknown_member_id);
      become_classic({});
    }
    members().join(caller, request, std::move(reply));
  }

  ConsumerGroupHeartbeatResponse heartbeat(const Caller& caller, ConsumerGroupHeartbeatRequest request) {
    ConsumerGroupHeartbeatResponse left{.member_id = request.member_id, .member_epoch = kLeaveEpoch};
    const bool may_have_left = caller.repeat && request.member_epoch == kLeaveEpoch;
    if (classic_) {
      if (may_have_left) return left;
      if (request.member_epoch != kJoinEpoch || is_share_group()) {
        return {.error = Code::group_id_not_found, .message = not_of_type(kConsumerGroupType)};
      }
      if (auto refusal = upgrade(); refusal.error != Code::none) return refusal;
    }
    ConsumerGroupHeartbeatResponse response = consumers_->heartbeat(caller, request);
    return may_have_left && response.error == Code::unknown_member_id ? left : response;
  }

  ConsumerGroupHeartbeatResponse upgrade() {
    const Handover handover = classic_->hand_over();
    if (const auto obstacle = ConsumerMembership::obstacle_to_adopting(handover)) {
      return {.error = Code::group_id_not_found,
              .message = concat("classic group ", quote(context_.key()), " cannot change protocol: ", *obstacle)};
    }
    if (classic_->size() >= shard_.options.max_group_members) return {.error = Code::group_max_size_reached};
    classic_->interrupt_all();
    classic_->erase();
    classic_.reset();
    consumers_.emplace(shard_, context_, outbox_);
    if (!handover.members.empty()) consumers_->adopt(handover);
    return {};
  }

  void become_classic(Handover handover) {
    reset_members();
    classic_->adopt(std::move(handover));
  }

  void reset_members() {
    members().erase();
    consumers_.reset();
    classic_.emplace(shard_, context_, outbox_);
  }

  std::string not_of_type(std::string_view type) {
    const bool exists = members().exists() || is_share_group();
    return concat("group ", quote(context_.key()), exists ? concat(" is not a ", type, " group") : " does not exist");
  }

  CommitAnswer commit(const Caller& caller, CommitCall call) {
    if (is_share_group()) return {Code::group_id_not_found};
    if (call.transactional() && offsets_.has_ended(call.transaction)) return {Code::invalid_txn_state};
    if (is_fenced()) return {Code::unknown_member_id};
    const Code error = members().admit(caller, call);
    if (error != Code::none || call.offsets.empty()) return {error};
    const bool was_reset = is_reset(call);
    call.transactional() ? offsets_.hold(call.transaction, call.offsets, now()) : offsets_.commit(call.offsets, now());
    sweep_by(now() + sweep_interval().count());
    if (call.offsets.front().expires_at >= 0) sweep_by(call.offsets.front().expires_at);
    return {.was_reset = was_reset};
  }

  // A consumer that assigns partitions to itself commits as an admin client does, but only forwards.
  bool is_reset(const CommitCall& call) {
    if (call.generation >= 0 || call.transactional()) return false;
    const bool had_members = !members().summary().protocol_type.empty();
    return std::ranges::any_of(call.offsets, [&](const CommittedOffset& next) {
      const Offset present = offsets_.position(next.partition);
      return had_members ? next.offset != present : next.offset < present;
    });
  }

  MoveAnswer move(MoveCall call) {
    if (!members().exists()) return {Code::group_id_not_found};
    const std::optional<std::set<TopicId>> in_use = members().topics_in_use();
    if (!members().empty() && (!in_use || in_use->contains(call.topic))) {
      if (!call.force) return {Code::non_empty_group, static_cast<std::int64_t>(members().size())};
      Timestamp fenced_until = now() + members().dismiss_all().count();
      table_.put(kFenceKey, pack(fenced_until));
    }
    offsets_.commit(call.offsets, now());
    sweep_by(now() + sweep_interval().count());
    return {};
  }

  // A removed member may commit its old position with no generation, which an empty group would otherwise take.
  bool is_fenced() {
    const std::optional<std::string_view> stored = table_.get(kFenceKey);
    if (!stored) return false;
    Timestamp until = 0;
    unpack(*stored, until);
    return now() < until;
  }

  OffsetsAnswer fetch(const OffsetsCall& call) {
    const Code error = consumers_ ? consumers_->admit(call) : Code::none;
    return error == Code::none ? OffsetsAnswer{.offsets = offsets_.fetch(call)} : OffsetsAnswer{error};
  }

  TopicUse use_of(const TopicId& topic) {
    TopicUse use{offsets_.of_topic(topic)};
    const std::optional<std::set<TopicId>> in_use = members().topics_in_use();
    if (!in_use || !in_use->contains(topic)) return use;
    const auto add = [&use](const auto& described) {
      for (const auto& member : described.members) use.members.push_back({member.client_id, member.client_host});
    };
    consumers_ ? add(consumers_->describe()) : add(classic_->describe());
    return use;
  }

  RemovalAnswer remove_offsets(const std::vector<GroupPartition>& partitions) {
    if (!members().exists()) return {Code::group_id_not_found};
    if (!members().empty() && members().summary().protocol_type != kConsumerProtocolType)
      return {Code::non_empty_group};
    const std::optional<std::set<TopicId>> in_use = members().topics_in_use();
    RemovalAnswer answer;
    for (const GroupPartition& partition : partitions) {
      const bool wanted = !in_use || in_use->contains(partition.topic);
      if (!wanted) offsets_.remove(partition);
      answer.partitions.push_back(wanted ? Code::group_subscribed_to_topic : Code::none);
    }
    return answer;
  }

  Outcome remove() {
    if (!members().exists()) return {Code::group_id_not_found};
    if (!members().empty()) return {Code::non_empty_group};
    forget();
    return {};
  }

  void forget() {
    offsets_.clear();
    if (table_.get(kFenceKey)) table_.erase(kFenceKey);
    reset_members();
  }

  Timestamp forget_at() {
    if (!members().exists() || !members().empty() || offsets_.size() > 0) return kNever;
    return members().last_used() + kUnusedGroupRetention.count();
  }

  Duration sweep_interval() const {
    return std::clamp<Duration>(shard_.options.offsets_retention, std::chrono::seconds(1), kSweepInterval);
  }

  // A sweep visits every offset, so it rests for a millisecond for each.
  void sweep_by(Timestamp time) {
    sweep_at_ = std::min(sweep_at_, std::max(time, swept_at_ + static_cast<Timestamp>(offsets_.size())));
  }

  void sweep() {
    swept_at_ = now();
    sweep_at_ = kNever;
    offsets_.forget_verdicts(now());
    if (offsets_.size() > 0) {
      const auto client = shard_.own_client(context_.space());
      const auto is_deleted = [&client](const TopicId& id) { return client->find_topic(id).is(Errc::not_found); };
      OffsetExpiry expiry{
          .retention = shard_.options.offsets_retention, .in_use = members().topics_in_use(), .is_deleted = is_deleted};
      if (members().empty()) expiry.idle_since = members().last_used();
      sweep_by(offsets_.expire(expiry, now()));
      if (offsets_.size() == 0 && members().empty()) forget();
    }
    if (offsets_.size() > 0 || offsets_.remembers_verdicts()) sweep_by(now() + sweep_interval().count());
  }

  void on_timer() {
    armed_for_ = kNever;
    members().expire();
    if (sweep_at_ <= now()) sweep();
    if (forget_at() <= now()) forget();
    settle();
  }

  // Ends every turn in which the group may have changed.
  void settle() {
    if (!members().empty() && table_.get(kFenceKey)) table_.erase(kFenceKey);
    if (consumers_ && consumers_->only_classic()) become_classic(consumers_->hand_over());
    if (members().exists() && is_share_group()) {
      // A share group took the name at the same moment. The calls that are dropped here come again, and are refused.
      forget();
      outbox_.answers.clear();
    }
    const Timestamp deadline = std::min({members().next_deadline(), sweep_at_, forget_at()});
    if (deadline < armed_for_) {
      armed_for_ = deadline;
      timer_->arm(Duration(std::max<Timestamp>(deadline - now(), 0)));
    }
    if (listing_) return;
    const bool exists = members().exists();
    if (exists == (family() == GroupFamily::consumer)) return send_answers();
    // Answers wait, so that whoever hears of a new group can also list it.
    listing_ = true;
    shard_.directory.set(context_.space(), context_.key(), GroupFamily::consumer, exists,
                         lifetime_.guard([this](const Status& listed) { on_listed(listed); }));
  }

  void on_listed(const Status& listed) {
    listing_ = false;
    if (listed || listed.is(Errc::conflict)) return settle();
    // The next turn tries again. Until then the name is not ours, and nothing is promised under it.
    if (!members().exists()) return send_answers();
    for (auto& [reply, answer] : std::exchange(outbox_.answers, {}))
      reply(Error{Errc::unavailable, listed.error().message});
  }

  void send_answers() {
    if (!outbox_.answers.empty()) {
      table_.commit([answers = std::exchange(outbox_.answers, {})]() mutable {
        for (auto& [reply, answer] : answers) reply(std::move(answer));
      });
    }
    if (!members().exists() && !offsets_.remembers_verdicts()) context_.retire();
  }

  Membership& members() { return consumers_ ? static_cast<Membership&>(*consumers_) : *classic_; }
  std::optional<GroupFamily> family() const { return shard_.directory.find(context_.space(), context_.key()); }
  bool is_share_group() const { return family() == GroupFamily::share; }
  Timestamp now() const { return shard_.broker.loop().now(); }

  Shard& shard_;
  HomeContext& context_;
  Table& table_;
  Outbox outbox_;
  Offsets offsets_;
  // Exactly one of these. A group that does not exist has a classic one.
  std::optional<ClassicMembership> classic_;
  std::optional<ConsumerMembership> consumers_;
  bool listing_ = false;
  Timestamp sweep_at_ = kNever;
  Timestamp swept_at_ = 0;
  Timestamp armed_for_ = kNever;
  std::unique_ptr<Timer> timer_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Home> make_group(Shard& shard, HomeContext& context) { return std::make_unique<Group>(shard, context); }

}  // namespace braid::kafka
