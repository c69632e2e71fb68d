#include "braid/audit.h"

#include "braid/logging.h"
#include "braid/text.h"

namespace braid {

void write_audit(const AuditEvent& event, const Status& outcome) {
  write_log(LogLevel::info, concat("audit: ", event.action, ' ', quote(event.name), " in ", quote(event.space), " by ",
                                   quote(event.identity.user), ": ", outcome ? "done" : outcome.error().message));
}

}  // namespace braid
