#include "kafka/apis.h"

#include <array>

#include "kafka/admin/cluster_messages.h"
#include "kafka/admin/config_messages.h"
#include "kafka/admin/partition_messages.h"
#include "kafka/admin/requests.h"
#include "kafka/admin/topic_messages.h"

namespace braid::kafka {

std::span<const Api> admin_apis() {
  static constexpr auto kApis = std::to_array<Api>({
      {3, "Metadata", 0, 13, 9, read_and_serve<MetadataRequest>},
      {10, "FindCoordinator", 0, 6, 3, read_and_serve<FindCoordinatorRequest>},
      {19, "CreateTopics", 0, 7, 5, read_and_serve<CreateTopicsRequest>},
      {20, "DeleteTopics", 0, 6, 4, read_and_serve<DeleteTopicsRequest>},
      {21, "DeleteRecords", 0, 2, 2, read_and_serve<DeleteRecordsRequest>},
      {32, "DescribeConfigs", 0, 4, 4, read_and_serve<DescribeConfigsRequest>},
      {33, "AlterConfigs", 0, 2, 2, read_and_serve<AlterConfigsRequest>},
      {35, "DescribeLogDirs", 0, 4, 2, read_and_serve<DescribeLogDirsRequest>},
      {37, "CreatePartitions", 0, 3, 2, read_and_serve<CreatePartitionsRequest>},
      {44, "IncrementalAlterConfigs", 0, 1, 1, read_and_serve<IncrementalAlterConfigsRequest>},
      {46, "ListPartitionReassignments", 0, 0, 0, read_and_serve<ListPartitionReassignmentsRequest>},
      {60, "DescribeCluster", 0, 2, 0, read_and_serve<DescribeClusterRequest>},
      {74, "ListConfigResources", 0, 1, 0, read_and_serve<ListConfigResourcesRequest>},
      {75, "DescribeTopicPartitions", 0, 0, 0, read_and_serve<DescribeTopicPartitionsRequest>},
  });
  return kApis;
}

}  // namespace braid::kafka
