#pragma once
#include "kafka/exchange.h"

namespace braid::kafka {

void serve(Exchange& exchange, struct DescribeAclsRequest& request);
void serve(Exchange& exchange, struct CreateAclsRequest& request);
void serve(Exchange& exchange, struct DeleteAclsRequest& request);
void serve(Exchange& exchange, struct DescribeClientQuotasRequest& request);
void serve(Exchange& exchange, struct AlterClientQuotasRequest& request);
void serve(Exchange& exchange, struct DescribeScramRequest& request);
void serve(Exchange& exchange, struct AlterScramRequest& request);

}  // namespace braid::kafka
