#pragma once
#include <string>

#include "braid/schemas.h"

namespace braid {

// The text of a stored Avro schema, with each type that it takes from a reference defined where it is first used.
Result<std::string> inline_avro_references(const Schemas& schemas, const Schema& schema);

}  // namespace braid
