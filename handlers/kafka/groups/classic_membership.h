#pragma once
#include <cstdint>
#include <string>

#include "braid/home.h"
#include "kafka/groups/membership.h"
#include "kafka/groups/roster.h"
#include "kafka/shard.h"

namespace braid::kafka {

// The classic group protocol: members join, one of them assigns, and all fetch their assignment.
class ClassicMembership final : public Membership {
 public:
  ClassicMembership(const Shard& shard, HomeContext& context, Outbox& outbox);

  void join(const Caller& caller, JoinGroupRequest& request, Reply reply) override;
  void sync(SyncGroupRequest& request, Reply reply) override;
  Code heartbeat(const HeartbeatRequest& request) override;
  LeaveGroupResponse leave(const LeaveGroupRequest& request) override;
  Code admit(const Caller& caller, const CommitCall& commit) override;
  std::optional<std::set<TopicId>> topics_in_use() override;
  GroupSummary summary() const override;
  DescribeGroupsResponse::Group describe() const;

  Duration dismiss_all() override;
  void expire() override;
  Timestamp next_deadline() const override { return next_deadline_; }
  bool exists() const override { return exists_; }
  std::size_t size() const override { return roster_.members().size(); }
  Timestamp last_used() const override { return generation_.changed_at; }
  void erase() override;

  // Makes a group of these members, and starts a rebalance if there are any.
  void adopt(Handover handover);
  Handover hand_over() const;
  // Tells the members that wait for an answer to join again.
  void interrupt_all();

 private:
  // Stored on disk: never renumber.
  enum class Phase : std::int8_t { empty, joining, syncing, stable };

  struct Generation {
    Phase phase = Phase::empty;
    std::int32_t number = 0;
    std::string protocol_type;
    std::string protocol;
    std::string leader;
    Timestamp changed_at = 0;
    std::int32_t phase_timeout_ms = 0;  // For joining and syncing, from `changed_at`.
    Timestamp hold_until = 0;           // The first joining lasts until then, so that others can come.

    void fields(Wire& wire);
  };

  bool fits(const JoinGroupRequest& request) const;
  Code identify(const std::string& id, const NullableString& instance_id, Member*& member);
  Code identify(const std::string& id, const NullableString& instance_id, std::int32_t generation, Member*& member);
  void join_as_new(const Caller& caller, JoinGroupRequest& request, Reply reply);
  void join_again(Member& member, JoinGroupRequest& request, Reply reply);
  void take_over(Member& holder, const Caller& caller, JoinGroupRequest& request, Reply reply);
  Member& enrol(Member member, JoinGroupRequest& request);
  void await_joins(Member& member, Reply reply);
  JoinGroupResponse join_response(const Member& member) const;
  SyncGroupResponse sync_response(const Member& member) const;

  void rebalance();
  void finish_joining_if_ready();
  void finish_joining();
  void expire_phase();
  void enter(Phase phase);
  Timestamp phase_deadline() const;

  Member dismiss(Member& member, Code reason);
  void interrupt(Member& member, Code reason);
  void stop_waiting(Member& member);
  bool extend_session(Member& member);
  void renew(Member& member);
  void save();
  void wake_by(Timestamp time);
  Timestamp now() const;

  const Shard& shard_;
  const std::string& space_;
  Table& table_;
  Outbox& outbox_;
  Roster roster_;
  Generation generation_;
  bool exists_ = false;
  Timestamp next_deadline_ = 0;
};

}  // namespace braid::kafka
