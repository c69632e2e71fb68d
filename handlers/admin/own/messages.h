#pragma once
#include <cstddef>

#include "admin/call.h"

namespace braid::admin::own {

// How much of a record is shown.
struct Cut {
  std::size_t bytes = 0;  // Of each key, value and header.
  std::size_t headers = 0;
};

// ?max_bytes.
std::size_t max_bytes_asked(const Call& call, std::int64_t otherwise);
Json message_json(const Call& call, const Topic& topic, PartitionIndex partition, const Entry& entry,
                  const Record& record, Cut cut);

}  // namespace braid::admin::own
