// The calls that list and close connections.
#include "amqp/field_table.h"
#include "amqp/management/listing.h"
#include "braid/audit.h"
#include "braid/rabbitmq_access.h"

namespace braid::amqp::management {
namespace {

std::string connection_name(const ConnectionFacts& facts) {
  return concat(facts.peer.host, ':', facts.peer.port, " -> ", facts.listener.host, ':', facts.listener.port);
}

std::string vhost_name(const Call& call, const ConnectionFacts& facts) {
  return rabbitmq::vhost_of(facts.identity.space, call.identity().space);
}

Status authorize(Call& call, Action action, const ConnectionFacts& facts) {
  const std::optional<Scope> scope = call.find_scope(vhost_name(call, facts));
  if (!scope) return Error{Errc::not_found, "the connection's namespace is gone"};
  return scope->caller.client().authorize(action, {"connection", facts.identity.space, facts.identity.user});
}

Json json_of_connection(const Call& call, const ConnectionFacts& facts) {
  Json item;
  item["name"] = connection_name(facts);
  item["vhost"] = vhost_name(call, facts);
  item["user"] = facts.identity.user;
  item["type"] = "network";
  item["protocol"] = "AMQP 0-9-1";
  item["peer_host"] = facts.peer.host;
  item["peer_port"] = facts.peer.port;
  item["host"] = facts.listener.host;
  item["port"] = facts.listener.port;
  item["channel_max"] = facts.channel_max;
  item["frame_max"] = facts.frame_max;
  item["timeout"] = facts.heartbeat;
  item["connected_at"] = facts.opened;
  Json properties = json_of_table(FieldTable(facts.client_properties).sorted());
  if (const Json& given = field(properties, "connection_name"); given.is_string()) item["user_provided_name"] = given;
  item["client_properties"] = std::move(properties);
  return item;
}

Roster::FactsPtr require_connection(Call& call) {
  for (const Roster::FactsPtr& facts : call.roster().list()) {
    if (connection_name(*facts) == call.parameter("name") && authorize(call, Action::describe, *facts)) return facts;
  }
  not_found();
}

void list_connections(Call& call) {
  Listing listing(call);
  const std::string only = call.has("vhost") ? call.scope().vhost.space() : "";
  for (const Roster::FactsPtr& facts : call.roster().list()) {
    if (!only.empty() && facts->identity.space != only) continue;
    if (authorize(call, Action::describe, *facts)) listing.add(json_of_connection(call, *facts));
  }
  listing.answer();
}

void get_connection(Call& call) { answer_columns(call, json_of_connection(call, *require_connection(call))); }

void close_connection(Call& call) {
  const Roster::FactsPtr facts = require_connection(call);
  const Status allowed = authorize(call, Action::admin, *facts);
  write_audit({kHandlerName, call.identity(), "connection.close", facts->identity.space, connection_name(*facts),
               concat("of user ", quote(facts->identity.user))},
              allowed);
  require(allowed);
  const auto& headers = call.request().headers;
  const auto reason = headers.find("x-reason");
  call.broker().send(facts->mailbox, reason != headers.end() ? reason->second : "closed through the management API");
  call.answer(204);
}

}  // namespace

void add_connection_routes(Api& api) {
  api.route("GET", "/connections", list_connections);
  api.route("GET", "/vhosts/{vhost}/connections", list_connections);
  api.route("GET", "/connections/{name}", get_connection);
  api.route("DELETE", "/connections/{name}", close_connection);
}

}  // namespace braid::amqp::management
