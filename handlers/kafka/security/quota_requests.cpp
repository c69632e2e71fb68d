// Quotas belong to namespaces and topics, so no user, client id or address has one.
#include <algorithm>
#include <utility>

#include "kafka/admin/permissions.h"
#include "kafka/security/requests.h"
#include "kafka/security/user_messages.h"

namespace braid::kafka {

void serve(Exchange& exchange, DescribeClientQuotasRequest& /*request*/) {
  DescribeClientQuotasResponse response{.refusal = authorize_on_cluster(exchange.session(), Action::describe)};
  exchange.respond(response);
}

void serve(Exchange& exchange, AlterClientQuotasRequest& request) {
  const Refusal denial = authorize_on_cluster(exchange.session(), Action::admin);
  AlterClientQuotasResponse response;
  for (auto& [entity, edits] : request.entries) {
    response.outcomes.push_back({denial, std::move(entity)});
    if (denial || std::ranges::all_of(edits, &AlterClientQuotasRequest::Edit::removes)) continue;
    response.outcomes.back().refusal = {
        Code::invalid_request,
        "this broker has quotas for namespaces and topics, not for users, client ids or addresses: see braid policies"};
  }
  exchange.respond(response);
}

}  // namespace braid::kafka
