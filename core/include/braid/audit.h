#pragma once
#include <string>

#include "braid/access.h"

namespace braid {

// A deletion, purge, rewind or change of permissions. Users' text needs no quoting here.
struct AuditEvent {
  std::string handler;
  Identity identity;
  std::string action;  // NOUN.VERB, such as "topic.delete".
  std::string space;
  std::string name;    // Of what was acted on.
  std::string detail;  // Never a secret.
};

// Writes one line to the audit log, from any thread. The core does so for the calls of a Client; a handler does for
// what only it knows, such as a group or an exchange.
void write_audit(const AuditEvent& event, const Status& outcome);

}  // namespace braid
