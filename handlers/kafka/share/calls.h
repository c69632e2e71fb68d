#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braid/text.h"
#include "kafka/home_call.h"
#include "kafka/session.h"
#include "kafka/wire.h"

// What connections ask of a share group's Home: a packed Caller, then the call's request.
namespace braid::kafka::share {

// Stored on disk: never change.
inline constexpr std::string_view kGroupKind = "share-group";

// Leaves room for the namespace in the name of a subscription.
inline constexpr std::size_t kMaxGroupIdBytes = 512;
inline constexpr std::size_t kMaxMemberIdBytes = 36;

inline NullableString fault_of_group_id(std::string_view group) {
  if (!group.empty() && group.size() <= kMaxGroupIdBytes) return std::nullopt;
  return concat("the id of a share group needs 1 to ", kMaxGroupIdBytes, " bytes");
}

inline NullableString fault_of_ids(std::string_view group, std::string_view member) {
  if (!member.empty() && member.size() <= kMaxMemberIdBytes) return fault_of_group_id(group);
  return concat("a member id needs 1 to ", kMaxMemberIdBytes, " bytes");
}

inline SubscriptionRules rules_of(const GroupSettings& settings) {
  return {.uncommitted = !settings.share_reads_committed};
}

// The group's subscription in each partition that it reads. Stored on disk: never change.
inline std::string subscription_name(std::string_view space, std::string_view group) {
  return concat("kafka-share://", space, '/', group);
}

enum class Call : std::int8_t {
  heartbeat,       // ShareGroupHeartbeatRequest, and its response.
  describe,        // Whether to list the members; ShareGroupDescribeResponse::Group.
  remove,          // Nothing; Outcomes.
  list_topics,     // Nothing; TopicList.
  start_at,        // Positions for partitions that have none; Outcomes.
  move_to,         // Positions; Outcomes.
  forget_topics,   // Topic ids; Outcomes.
  follow_configs,  // Nothing; Outcomes.
  dissolve,        // Nothing; Outcomes. Removes the group, members or not.
};

// What the user must be allowed to do to the group.
inline Action action_of(Call call) {
  if (call == Call::describe || call == Call::list_topics) return Action::describe;
  const bool administers = call == Call::remove || call == Call::forget_topics || call == Call::follow_configs;
  return administers ? Action::admin : Action::consume;
}

struct Caller {
  Call call = Call::heartbeat;
  std::string client_id;
  std::string client_host;
  std::string user;
  bool repeat = false;  // The group may already have acted on this call.

  void fields(Wire& wire) {
    wire(call);
    wire(client_id);
    wire(client_host);
    wire(user);
    wire(repeat);
  }
};

struct Position {
  TopicId topic{};
  std::int32_t partition = 0;
  Offset offset = 0;

  void fields(Wire& wire) {
    wire(topic);
    wire(partition);
    wire(offset);
  }
};

// Every answer starts with these two fields.
struct Outcomes {
  Code error = Code::none;
  NullableString message;
  std::vector<Code> each;  // Without an error, one for each element of the request.

  void fields(Wire& wire) {
    wire(error);
    wire(message);
    wire(each);
  }
};

struct TopicList {
  Code error = Code::none;
  NullableString message;
  std::vector<TopicId> topics;

  void fields(Wire& wire) {
    wire(error);
    wire(message);
    wire(topics);
  }
};

// `on_answer` runs in a later turn. A failure to reach the group arrives as the answer's error.
template <typename Answer, typename OnAnswer, typename... Request>
void call_group(Session& session, const std::string& group, Caller caller, OnAnswer on_answer, Request&... request) {
  caller.user = session.client().identity().user;
  std::string first = pack(caller, request...);
  caller.repeat = true;
  auto done = [on_answer = std::move(on_answer)](Result<std::string> packed) mutable {
    Answer answer;
    if (packed) {
      unpack(*packed, answer);
    } else {
      answer.error = to_code(packed.error(), Operation::call_group);
      answer.message = packed.error().message;
    }
    on_answer(answer);
  };
  call_group_home(session, action_of(caller.call), {kGroupKind, group, std::move(first), pack(caller, request...)},
                  std::move(done));
}

}  // namespace braid::kafka::share
