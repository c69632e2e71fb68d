#pragma once
#include <cstdint>

#include "braid/transaction.h"
#include "native/fields.h"
#include "native/link.h"

// Pulsar's transaction coordinator, number 0, on the core's.
namespace braid::native {

// Who runs the transaction whose id has these low bits.
Transactor transactor_for(std::uint64_t transaction);

void answer_coordinator_connect(Link& link, const Fields& command);
// NEW_TXN, ADD_PARTITION_TO_TXN, ADD_SUBSCRIPTION_TO_TXN, END_TXN, and the two ends that only coordinators send.
void answer_transaction(Link& link, Command type, const Fields& command);

}  // namespace braid::native
