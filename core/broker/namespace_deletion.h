#pragma once
#include <string>

#include "braid/tenancy.h"

namespace braid::broker {

struct Shard;

// As Tenancy::delete_namespace(), once that is authorized. It goes on whatever becomes of the caller.
void delete_namespace(Shard& shard, std::string space, NamespaceRemoval removal, Done<> done);

}  // namespace braid::broker
