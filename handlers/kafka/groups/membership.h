#pragma once
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "braid/home.h"
#include "kafka/groups/group_calls.h"
#include "kafka/groups/group_messages.h"

namespace braid::kafka {

inline constexpr Version kFirstWithTwoStepJoin = 4;
inline constexpr Version kFirstCommitWithMemberEpoch = 9;

// Answers that may leave once what led to them is durable.
struct Outbox {
  std::vector<std::pair<Reply, std::string>> answers;

  template <typename Answer>
  void add(Reply reply, Answer answer) {
    if (reply) answers.emplace_back(std::move(reply), pack(answer));
  }
};

// Who is in a group, for either type of group. Both take the requests of classic members. Every
// change goes to the Table at once, so a group can carry on from there at any point.
class Membership {
 public:
  virtual ~Membership() = default;

  // The request has permitted timeouts and sizes, and names no protocol twice.
  virtual void join(const Caller& caller, JoinGroupRequest& request, Reply reply) = 0;
  virtual void sync(SyncGroupRequest& request, Reply reply) = 0;
  virtual Code heartbeat(const HeartbeatRequest& request) = 0;
  virtual LeaveGroupResponse leave(const LeaveGroupRequest& request) = 0;

  // Whether these offsets may be stored. If so, the group exists from here on.
  virtual Code admit(const Caller& caller, const CommitCall& commit) = 0;
  // The topics that members subscribe to. Null if there is no telling.
  virtual std::optional<std::set<TopicId>> topics_in_use() = 0;
  virtual GroupSummary summary() const = 0;

  // Removes every member, and gives the longest that one may take to notice.
  virtual Duration dismiss_all() = 0;

  // Acts on every deadline that has passed. None comes before next_deadline().
  virtual void expire() = 0;
  virtual Timestamp next_deadline() const = 0;

  virtual bool exists() const = 0;
  virtual std::size_t size() const = 0;
  bool empty() const { return size() == 0; }
  // For an empty group, when it last had a member, or else was made.
  virtual Timestamp last_used() const = 0;
  // Removes it from the Table. Nothing may be called afterwards.
  virtual void erase() = 0;
};

}  // namespace braid::kafka
