#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kafka/codes.h"
#include "kafka/wire.h"

// What a connection sends to a group's Home: a packed Caller, then the request that it names.
namespace braid::kafka {

inline constexpr std::string_view kGroupKind = "group";
inline constexpr std::string_view kClassicGroupType = "classic";
inline constexpr std::string_view kConsumerGroupType = "consumer";
// Of a member's subscription, and of its assignment. Both stay in memory, and are stored at each rebalance.
inline constexpr std::size_t kMaxMemberBytes = std::size_t{4} << 20;
inline constexpr Timestamp kNever = std::numeric_limits<Timestamp>::max();

enum class GroupCall : std::int8_t {
  join,                // JoinGroupRequest, JoinGroupResponse.
  sync,                // SyncGroupRequest, SyncGroupResponse.
  heartbeat,           // HeartbeatRequest, HeartbeatResponse.
  leave,               // LeaveGroupRequest, LeaveGroupResponse.
  commit,              // CommitCall, CommitAnswer.
  offsets,             // OffsetsCall, OffsetsAnswer.
  remove_offsets,      // A vector of GroupPartition, RemovalAnswer.
  summarize,           // Nothing, GroupSummary.
  describe,            // Nothing, DescribeGroupsResponse::Group.
  remove,              // Nothing, Outcome.
  consumer_heartbeat,  // ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse.
  consumer_describe,   // Nothing, ConsumerGroupDescribeResponse::Group.
  topic_use,           // A TopicId, TopicUse.
  move,                // MoveCall, MoveAnswer.
  dissolve,            // Nothing, Nothing. Removes the group, members or not.
};

struct Caller {
  GroupCall call = GroupCall::join;
  Version version = 0;
  std::string user;
  std::string client_id;
  std::string client_host;
  // The id to give a new member. A repeat of the call finds the member by it, and does not add another.
  std::string new_member_id;
  Timestamp first_sent_at = 0;
  bool repeat = false;

  void fields(Wire& wire) {
    wire(call);
    wire(version);
    wire(user);
    wire(client_id);
    wire(client_host);
    wire(new_member_id);
    wire(first_sent_at);
    wire(repeat);
  }
};

struct Nothing {
  void fields(Wire& /*wire*/) {}
};

struct Outcome {
  Code error = Code::none;

  void fields(Wire& wire) { wire(error); }
};

struct GroupSummary {
  Code error = Code::none;
  std::string type;
  std::string protocol_type;
  std::string state;

  void fields(Wire& wire) {
    wire(error);
    wire(type);
    wire(protocol_type);
    wire(state);
  }
};

struct GroupPartition {
  TopicId topic{};
  std::int32_t index = 0;

  auto operator<=>(const GroupPartition&) const = default;

  void fields(Wire& wire) {
    wire(topic);
    wire(index);
  }
};

// Stored.
struct CommittedOffset {
  GroupPartition partition;
  Offset offset = -1;
  std::int32_t leader_epoch = -1;
  std::string metadata;
  Timestamp committed_at = 0;
  Timestamp expires_at = -1;  // If the client chose how long it is kept.
  std::int64_t serial = 0;    // Orders the commits of one group, pending ones too.

  void fields(Wire& wire) {
    wire(partition);
    wire(offset);
    wire(leader_epoch);
    wire(metadata);
    wire(committed_at);
    wire(expires_at);
    wire(serial);
  }
};

struct CommitCall {
  std::int32_t generation = -1;
  std::string member_id;
  NullableString instance_id;
  std::vector<CommittedOffset> offsets;
  TransactionId transaction;

  bool transactional() const { return transaction.transactor >= 0; }
  bool names_member() const { return generation >= 0 || !member_id.empty() || instance_id; }

  void fields(Wire& wire) {
    wire(generation);
    wire(member_id);
    wire(instance_id);
    wire(offsets);
    wire(transaction.transactor);
    wire(transaction.number);
  }
};

struct CommitAnswer {
  Code error = Code::none;
  // It came from outside the group, and moved an offset back or changed one of a group that has had members.
  bool was_reset = false;

  void fields(Wire& wire) {
    wire(error);
    wire(was_reset);
  }
};

// An operator's offsets, all in one topic.
struct MoveCall {
  TopicId topic{};
  std::vector<CommittedOffset> offsets;
  bool force = false;

  void fields(Wire& wire) {
    wire(topic);
    wire(offsets);
    wire(force);
  }
};

struct MoveAnswer {
  Code error = Code::none;
  std::int64_t members = 0;  // That stand in the way.

  void fields(Wire& wire) {
    wire(error);
    wire(members);
  }
};

struct OffsetsCall {
  NullableString member_id;
  std::int32_t member_epoch = -1;
  bool require_stable = false;
  // Null for all.
  std::optional<std::vector<GroupPartition>> partitions;

  void fields(Wire& wire) {
    wire(member_id);
    wire(member_epoch);
    wire(require_stable);
    wire(partitions);
  }
};

struct FetchedOffset {
  CommittedOffset offset;
  Code error = Code::none;

  void fields(Wire& wire) {
    wire(offset);
    wire(error);
  }
};

struct OffsetsAnswer {
  Code error = Code::none;
  // One for each partition asked for, or all in the order of their topics.
  std::vector<FetchedOffset> offsets;

  void fields(Wire& wire) {
    wire(error);
    wire(offsets);
  }
};

// What a group has to do with one topic.
struct TopicUse {
  struct Member {
    std::string client_id;
    std::string client_host;

    void fields(Wire& wire) {
      wire(client_id);
      wire(client_host);
    }
  };

  std::vector<CommittedOffset> offsets;
  std::vector<Member> members;  // All of them, if any subscribes to the topic.

  void fields(Wire& wire) {
    wire(offsets);
    wire(members);
  }
};

struct RemovalAnswer {
  Code error = Code::none;
  std::vector<Code> partitions;

  void fields(Wire& wire) {
    wire(error);
    wire(partitions);
  }
};

}  // namespace braid::kafka
