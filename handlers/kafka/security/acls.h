#pragma once
#include <string_view>
#include <vector>

#include "braid/users.h"
#include "kafka/security/acl_messages.h"

// Between Kafka's ACLs, as a connection in namespace `space` means them, and the core's grants.
namespace braid::kafka {

// Fails as invalid_argument for one that no grant would enforce as Kafka does.
Result<Grant> to_grant(const Acl& acl, std::string_view space);
// The ACL that made the grant, or else those that come nearest. None if it has no bearing on the connection.
std::vector<Acl> to_acls(const Grant& grant, std::string_view space);

bool matches(const AclFilter& filter, const Acl& acl);

}  // namespace braid::kafka
