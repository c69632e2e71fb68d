#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "kafka/share/calls.h"
#include "kafka/share/group_context.h"
#include "kafka/share/group_messages.h"

namespace braid::kafka::share {

inline constexpr Timestamp kNever = std::numeric_limits<Timestamp>::max();

// Whether a share group exists, and who is in it. Each member is assigned every partition of its
// topics, so one that joins or leaves takes nothing from another.
class Members {
 public:
  explicit Members(GroupContext& group);

  bool exists() const { return state_.life != Life::absent; }
  bool dying() const { return state_.life == Life::dying; }
  bool empty() const { return members_.empty(); }
  Timestamp last_used() const { return state_.last_used; }
  // No session lapses before this.
  Timestamp next_deadline() const { return next_deadline_; }

  // Makes the group if there is none.
  void note_use();
  // These two are for an empty group.
  void start_dying();
  void erase_group();

  ShareGroupHeartbeatResponse heartbeat(const Caller& caller, ShareGroupHeartbeatRequest& request);
  ShareGroupDescribeResponse::Group describe(bool with_members) const;
  void expire();
  void remove_all();

 private:
  // Stored on disk: never renumber.
  enum class Life : std::int8_t { absent, alive, dying };

  struct State {
    Life life = Life::absent;
    std::int32_t epoch = 0;
    Timestamp last_used = 0;

    void fields(Wire& wire);
  };
  struct Assigned {
    TopicId topic{};
    std::int32_t partitions = 0;

    bool operator==(const Assigned&) const = default;
    void fields(Wire& wire);
  };
  struct Member {
    std::int32_t epoch = 0;
    std::int32_t previous_epoch = 0;  // What it still sends if it missed a response.
    std::string user;
    std::string client_id;
    std::string client_host;
    NullableString rack;
    std::vector<std::string> topics;
    std::vector<Assigned> assignment;
    Timestamp deadline = kNever;  // Not stored: a new Home gives every member a whole session.

    void fields(Wire& wire);
  };
  using ById = std::map<std::string, Member>;

  // Returns whether the member has to be stored again.
  bool update(Member& member, const Caller& caller, ShareGroupHeartbeatRequest& request);
  std::vector<Assigned> assignment_of(const Member& member) const;
  ById::iterator remove(ById::iterator member);
  void keep_alive(Member& member, const GroupSettings& settings);
  void next_epoch();
  GroupSettings settings() const;

  GroupContext& group_;
  State state_;
  ById members_;
  Timestamp next_deadline_ = kNever;
};

}  // namespace braid::kafka::share
