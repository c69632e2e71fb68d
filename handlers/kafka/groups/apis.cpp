#include "kafka/apis.h"

#include <array>

#include "kafka/groups/consumer_messages.h"
#include "kafka/groups/group.h"
#include "kafka/groups/group_calls.h"
#include "kafka/groups/group_messages.h"
#include "kafka/groups/group_source.h"
#include "kafka/groups/offset_messages.h"
#include "kafka/groups/requests.h"

namespace braid::kafka {

void start_groups(Shard& shard) {
  shard.broker.add_home_kind(std::string(kGroupKind),
                             [&shard](HomeContext& context) { return make_group(shard, context); });
  shard.broker.add_topic_users_source(make_group_source(shard));
  shard.broker.operator_hooks().set_group_mover(make_group_mover(shard));
}

std::span<const Api> group_apis() {
  static constexpr auto kApis = std::to_array<Api>({
      {8, "OffsetCommit", 0, 10, 8, read_and_serve<OffsetCommitRequest>},
      {9, "OffsetFetch", 0, 10, 6, read_and_serve<OffsetFetchRequest>},
      {11, "JoinGroup", 0, 9, 6, read_and_serve<JoinGroupRequest>},
      {12, "Heartbeat", 0, 4, 4, read_and_serve<HeartbeatRequest>},
      {13, "LeaveGroup", 0, 5, 4, read_and_serve<LeaveGroupRequest>},
      {14, "SyncGroup", 0, 5, 4, read_and_serve<SyncGroupRequest>},
      {15, "DescribeGroups", 0, 6, 5, read_and_serve<DescribeGroupsRequest>},
      {16, "ListGroups", 0, 5, 3, read_and_serve<ListGroupsRequest>},
      {28, "TxnOffsetCommit", 0, 5, 3, read_and_serve<TxnOffsetCommitRequest>},
      {42, "DeleteGroups", 0, 2, 2, read_and_serve<DeleteGroupsRequest>},
      {47, "OffsetDelete", 0, 0, kLatest, read_and_serve<OffsetDeleteRequest>},
      {68, "ConsumerGroupHeartbeat", 0, 1, 0, read_and_serve<ConsumerGroupHeartbeatRequest>},
      {69, "ConsumerGroupDescribe", 0, 1, 0, read_and_serve<ConsumerGroupDescribeRequest>},
  });
  return kApis;
}

}  // namespace braid::kafka
