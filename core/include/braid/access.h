#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "braid/result.h"
#include "braid/types.h"

namespace braid {

struct Credentials {
  std::string user;  // Empty for a token, or for a client that offered nothing.
  std::string secret;
  // TransportFacts::certified_name. It names the user if there is no secret.
  std::string certified_name;
  std::string host;  // The peer's, without its port.
};

// Who is acting. Plain data, so that a Home can store it and act for the user later.
struct Identity {
  std::string user;
  std::string space;  // The connection's default namespace.
  // What a grant's placeholder for a client id stands for. The handler sets it, if its protocol has one.
  std::string client_id;

  // These two are of the login, so a Home need not store them.
  std::string host;
  Timestamp expires_at = 0;  // When the credentials do; 0 for never.
};

enum class Action : std::uint8_t {
  describe,  // Learn that it exists.
  produce,
  consume,
  create,  // Make it by first use.
  admin,   // Create, change or delete it on purpose.
};

struct Resource {
  // "broker", "tenant", "namespace", "topic", "subject", "filter", "subscriber", "schema", "transactor", "connection",
  // or a handler's own, such as "exchange" or the kind of a Home.
  std::string_view kind;
  std::string_view space;
  std::string_view name;
  std::string_view topic;  // Of a subject: the topic that holds it, if one does.
};

// The broker as a whole: to describe it is to monitor all of it, and to administer it is to do anything.
inline constexpr Resource kWholeBroker{"broker"};

// The core asks before every operation of a Client. All shards may call it at once, and no call may block.
class Authorizer {
 public:
  virtual ~Authorizer() = default;
  virtual bool allows(const Identity& identity, Action action, const Resource& resource) const = 0;
  // False promises that whoever may write to a topic may write any subject there, and that whoever may consume a filter
  // may consume all that it matches. That spares a question per record.
  virtual bool restricts_subjects(const Identity& identity) const = 0;
};

}  // namespace braid
