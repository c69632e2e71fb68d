#pragma once
#include <string>

#include "amqp/wire.h"
#include "braid/access.h"

// The first exchange of a connection: what the server can do, and who the client is.
namespace braid::amqp {

// EXTERNAL is offered to a client whose certificate names a user.
void write_connection_start(std::string& out, const std::string& cluster_name, bool certified);

struct StartOk {
  Credentials credentials;
  bool cancel_notice = false;
  bool blocked_notice = false;
  bool live_prefetch = false;
  std::string client_properties;  // A field table without its length.
  std::string client_name;        // The connection's own, or else the client library's.
};

// Throws a Refusal.
StartOk read_start_ok(Fields in, bool certified);

}  // namespace braid::amqp
