#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kafka/groups/consumer_messages.h"
#include "kafka/groups/consumer_roster.h"
#include "kafka/groups/membership.h"
#include "kafka/groups/roster.h"
#include "kafka/shard.h"

namespace braid::kafka {

// The consumer group protocol (KIP-848). Each change of members or topics raises the group's epoch, and
// the broker computes a target for every member. A member moves towards it with each heartbeat: it
// first releases what it must, and then gets each partition that nobody holds any more.
class ConsumerMembership final : public Membership {
 public:
  // Makes the group if the Table has none.
  ConsumerMembership(const Shard& shard, HomeContext& context, Outbox& outbox);

  ConsumerGroupHeartbeatResponse heartbeat(const Caller& caller, ConsumerGroupHeartbeatRequest& request);
  Code admit(const OffsetsCall& fetch);
  // Leaves the names of topics empty.
  ConsumerGroupDescribeResponse::Group describe() const;

  Code admit(const Caller& caller, const CommitCall& commit) override;
  std::optional<std::set<TopicId>> topics_in_use() override;
  GroupSummary summary() const override;
  Duration dismiss_all() override;
  void expire() override;
  Timestamp next_deadline() const override { return next_deadline_; }
  bool exists() const override { return true; }
  std::size_t size() const override { return roster_.members().size(); }
  Timestamp last_used() const override { return epochs_.changed_at; }
  void erase() override;

  // Classic members, during a migration from one protocol to the other. In migration.cpp.
  void join(const Caller& caller, JoinGroupRequest& request, Reply reply) override;
  void sync(SyncGroupRequest& request, Reply reply) override;
  Code heartbeat(const HeartbeatRequest& request) override;
  LeaveGroupResponse leave(const LeaveGroupRequest& request) override;
  // Says why the members of a classic group cannot be taken over, if so.
  static std::optional<std::string> obstacle_to_adopting(const Handover& handover);
  void adopt(const Handover& handover);
  bool only_classic() const { return !empty() && roster_.classic_members() == size(); }
  Handover hand_over() const;

 private:
  struct Epochs {
    std::int32_t group = 0;
    std::int32_t assignment = 0;  // The group epoch for which the targets were computed.
    std::int64_t topics_digest = 0;
    Timestamp changed_at = 0;

    void fields(Wire& wire);
  };

  Code identify(const std::string& id, const NullableString& instance_id, Assignee*& member);
  Code identify_classic(const std::string& id, const NullableString& instance_id, std::int32_t generation,
                        Assignee*& member);
  Code check_newcomer(const ConsumerGroupHeartbeatRequest& request);
  JoinGroupResponse join_classic(const Caller& caller, JoinGroupRequest& request);
  bool has_room_for(const std::string& id, const NullableString& instance_id);
  Assignee& enrol(Profile profile);
  void revise(Assignee& member, Profile profile);
  void step_away(Assignee& member);
  void dismiss(Assignee& member);

  void update_targets();
  void assign(std::vector<std::vector<TopicSize>> topics);
  std::string_view elect_assignor() const;
  void reconcile(Assignee& member, std::int32_t known_epoch, const std::optional<PartitionSet>& owned);
  bool has_arrived(const Assignee& member) const;
  bool must_rejoin(const Assignee& member) const;
  Blob embedded_assignment(const Assignee& member, const PartitionSet& partitions) const;

  void await(Assignee& member, Timestamp since);
  void renew(Assignee& member);
  Timestamp deadline_of(const Assignee& member) const;
  GroupSettings settings() const;
  void raise_epoch();
  Timestamp now() const;

  const Shard& shard_;
  HomeContext& context_;
  Outbox& outbox_;
  Subscriptions subscriptions_;
  ConsumerRoster roster_;
  Epochs epochs_;
  bool members_changed_ = false;  // In this call, and the epoch has yet to show it.
  std::optional<Duration> topics_checked_at_;
  Duration rest_until_{0};
  Timestamp next_deadline_ = kNever;
};

}  // namespace braid::kafka
