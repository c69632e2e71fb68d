#include "kafka/apis.h"

#include <array>

#include "kafka/security/acl_messages.h"
#include "kafka/security/requests.h"
#include "kafka/security/user_messages.h"

namespace braid::kafka {

std::span<const Api> security_apis() {
  static constexpr auto kApis = std::to_array<Api>({
      {17, "SaslHandshake", 0, 1, kLatest},  // The connection serves it.
      {29, "DescribeAcls", 0, 3, 2, read_and_serve<DescribeAclsRequest>},
      {30, "CreateAcls", 0, 3, 2, read_and_serve<CreateAclsRequest>},
      {31, "DeleteAcls", 0, 3, 2, read_and_serve<DeleteAclsRequest>},
      {36, "SaslAuthenticate", 0, 2, 2},  // The connection serves it.
      {48, "DescribeClientQuotas", 0, 1, 1, read_and_serve<DescribeClientQuotasRequest>},
      {49, "AlterClientQuotas", 0, 1, 1, read_and_serve<AlterClientQuotasRequest>},
      {50, "DescribeUserScramCredentials", 0, 0, 0, read_and_serve<DescribeScramRequest>},
      {51, "AlterUserScramCredentials", 0, 0, 0, read_and_serve<AlterScramRequest>},
  });
  return kApis;
}

}  // namespace braid::kafka
