#include "kafka/admin/permissions.h"

#include <initializer_list>
#include <utility>

#include "kafka/groups/group_calls.h"

namespace braid::kafka {
namespace {

constexpr std::int32_t kRead = 1 << 3;
constexpr std::int32_t kWrite = 1 << 4;
constexpr std::int32_t kCreate = 1 << 5;
constexpr std::int32_t kDelete = 1 << 6;
constexpr std::int32_t kAlter = 1 << 7;
constexpr std::int32_t kDescribe = 1 << 8;
constexpr std::int32_t kClusterAction = 1 << 9;
constexpr std::int32_t kDescribeConfigs = 1 << 10;
constexpr std::int32_t kAlterConfigs = 1 << 11;
constexpr std::int32_t kIdempotentWrite = 1 << 12;

Resource cluster(const Session& session) { return {"cluster", session.space(), ""}; }

std::int32_t operations(const Session& session, const Resource& resource,
                        std::initializer_list<std::pair<Action, std::int32_t>> grants) {
  std::int32_t allowed = 0;
  for (const auto& [action, bits] : grants) {
    if (session.client().authorize(action, resource)) allowed |= bits;
  }
  return allowed;
}

}  // namespace

Refusal authorize_on_cluster(const Session& session, Action action) {
  const Status allowed = session.client().authorize(
      action, action == Action::admin ? Resource{"namespace", session.space()} : cluster(session));
  return allowed ? Refusal{} : Refusal{Code::cluster_authorization_failed, allowed.error().message};
}

std::int32_t cluster_operations(const Session& session) {
  return operations(session, cluster(session),
                    {{Action::describe, kDescribe | kDescribeConfigs}, {Action::produce, kIdempotentWrite}}) |
         operations(session, {"namespace", session.space()},
                    {{Action::admin, kCreate | kAlter | kAlterConfigs | kClusterAction}});
}

std::int32_t topic_operations(const Session& session, const TopicName& topic) {
  return operations(session, {"topic", topic.space, topic.local},
                    {{Action::describe, kDescribe | kDescribeConfigs},
                     {Action::produce, kWrite},
                     {Action::consume, kRead},
                     {Action::create, kCreate},
                     {Action::admin, kDelete | kAlter | kAlterConfigs}});
}

std::int32_t group_operations(const Session& session, std::string_view group) {
  return operations(session, {kGroupKind, session.space(), group},
                    {{Action::describe, kDescribe | kDescribeConfigs},
                     {Action::consume, kRead},
                     {Action::admin, kDelete | kAlterConfigs}});
}

}  // namespace braid::kafka
