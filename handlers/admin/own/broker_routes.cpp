#include <algorithm>
#include <map>

#include "admin/own/listing.h"
#include "admin/own/routes.h"
#include "braid/authenticator.h"
#include "braid/monitor.h"
#include "braid/tenancy.h"

namespace braid::admin::own {
namespace {

using Connections = std::vector<ConnectionReport>;

struct Traffic {
  std::int64_t connections = 0;
  std::int64_t messages_in = 0;
  std::int64_t bytes_in = 0;
  std::int64_t messages_out = 0;
  std::int64_t bytes_out = 0;
};

using TrafficByProtocol = std::map<std::string, Traffic>;

TrafficByProtocol traffic_of(const std::vector<Metric>& metrics) {
  const std::map<std::string_view, std::int64_t Traffic::*> fields{{"braid_connections", &Traffic::connections},
                                                                   {"braid_messages_in_total", &Traffic::messages_in},
                                                                   {"braid_bytes_in_total", &Traffic::bytes_in},
                                                                   {"braid_messages_out_total", &Traffic::messages_out},
                                                                   {"braid_bytes_out_total", &Traffic::bytes_out}};
  TrafficByProtocol traffic;
  for (const Metric& metric : metrics) {
    const auto field = fields.find(metric.name);
    for (const auto& [label, protocol] : metric.labels) {
      if (field == fields.end() || label != "protocol") continue;
      traffic[protocol].*field->second += static_cast<std::int64_t>(metric.value);
    }
  }
  return traffic;
}

TrafficByProtocol traffic_of(const Connections& connections) {
  TrafficByProtocol traffic;
  for (const ConnectionReport& connection : connections) {
    Traffic& sums = traffic[connection.handler];
    ++sums.connections;
    sums.messages_in += connection.records_in;
    sums.bytes_in += connection.transport.bytes_received;
    sums.messages_out += connection.records_out;
    sums.bytes_out += connection.transport.bytes_sent;
  }
  return traffic;
}

Json overview_json(const Call& call, const TrafficByProtocol& traffic) {
  Json protocols = Json::list();
  std::int64_t connections = 0;
  for (const auto& [protocol, sums] : traffic) {
    connections += sums.connections;
    protocols.push(Json::object({{"protocol", protocol},
                                 {"connections", sums.connections},
                                 {"messages_in", sums.messages_in},
                                 {"bytes_in", sums.bytes_in},
                                 {"messages_out", sums.messages_out},
                                 {"bytes_out", sums.bytes_out}}));
  }
  const std::vector<std::string> spaces = call.client().list_namespaces();
  const std::vector<TopicPtr> topics = topics_in(call, spaces, true);
  std::int64_t partitions = 0;
  for (const TopicPtr& topic : topics) partitions += topic->partitions;
  return Json::object({{"version", BRAID_VERSION},
                       {"now", call.broker().loop().now()},
                       {"secured", call.broker().authenticator().secured()},
                       {"monitors", call.monitors()},
                       {"draining", call.client().monitor().draining()},
                       {"counts", Json::object({{"tenants", call.client().tenancy().list_tenants().size()},
                                                {"namespaces", spaces.size()},
                                                {"topics", topics.size()},
                                                {"partitions", partitions},
                                                {"connections", connections}})},
                       {"protocols", protocols}});
}

void add_host(const Call& call, const HostReport& host, Json& overview) {
  Json listeners = Json::list();
  for (const ListenerReport& listener : host.listeners) {
    listeners.push(Json::object({{"name", listener.name},
                                 {"protocol", listener.handler},
                                 {"address", listener.address},
                                 {"tls", listener.tls}}));
  }
  if (host.started_at != 0) overview.add("uptime_ms", call.broker().loop().now() - host.started_at);
  overview.add("disk", Json::object({{"total_bytes", host.disk_bytes},
                                     {"free_bytes", host.disk_free_bytes},
                                     {"data_bytes", host.data_bytes},
                                     {"full", call.broker().disk_full()}}));
  overview.add("listeners", listeners);
}

void give_overview(Call& call) {
  Monitor& monitor = call.client().monitor();
  if (!call.monitors()) {
    return monitor.connections(call.then<Connections>(
        [&call](const Connections& connections) { call.answer(overview_json(call, traffic_of(connections))); }));
  }
  monitor.host(call.then<HostReport>([&call, &monitor](const HostReport& host) {
    monitor.metrics(call.then<std::vector<Metric>>([&call, host](const std::vector<Metric>& metrics) {
      Json overview = overview_json(call, traffic_of(metrics));
      add_host(call, host, overview);
      call.answer(overview);
    }));
  }));
}

std::string address_of(const Endpoint& peer) {
  const bool is_v6 = peer.host.find(':') != std::string::npos;
  return concat(is_v6 ? "[" : "", peer.host, is_v6 ? "]:" : ":", peer.port);
}

Json connection_json(const ConnectionReport& connection) {
  return Json::object({{"id", connection.id},
                       {"protocol", connection.handler},
                       {"name", connection.name},
                       {"user", connection.identity.user},
                       {"namespace", connection.identity.space},
                       {"address", address_of(connection.peer)},
                       {"listener", connection.transport.listener},
                       {"tls", connection.transport.tls},
                       {"websocket", connection.transport.websocket},
                       {"since", connection.since},
                       {"messages_in", connection.records_in},
                       {"messages_out", connection.records_out},
                       {"bytes_in", connection.transport.bytes_received},
                       {"bytes_out", connection.transport.bytes_sent},
                       {"throttled", connection.throttled},
                       {"congested", connection.congested}});
}

void list_connections(Call& call) {
  if (const auto space = call.query("namespace")) call.check_space(*space);
  call.client().monitor().connections(call.then<Connections>([&call](Connections connections) {
    const auto differs = [&call](const char* name, const std::string& value) {
      return call.query(name).value_or(value) != value;
    };
    std::erase_if(connections, [&differs, search = Search(call)](const ConnectionReport& one) {
      return differs("namespace", one.identity.space) || differs("protocol", one.handler) ||
             differs("user", one.identity.user) || !search.finds({one.name, one.identity.user, address_of(one.peer)});
    });
    std::vector<std::string> keys;
    for (const ConnectionReport& one : connections) {
      keys.push_back(descending(kMaxNumber - one.since) + descending(kMaxNumber - static_cast<std::int64_t>(one.id)));
    }
    const Page page(call, keys);
    Json list = Json::list();
    for (const std::size_t row : page.rows()) list.push(connection_json(connections[row]));
    call.answer(page.json("connections", list));
  }));
}

void close_connection(Call& call) {
  call.client().monitor().disconnect(static_cast<std::uint64_t>(call.number("id", 0, kMaxNumber)), call.then_finish());
}

void describe_api(const HttpRequest& /*request*/, HttpRespond respond) {
  static constexpr const char* kLines[] = {
#include "openapi.inc"
  };
  HttpResponse response;
  for (const char* line : kLines) response.body += line;
  respond(std::move(response));
}

}  // namespace

void add_broker_routes(Api& api) {
  api.public_route("GET", "/braid/v1/openapi.json", describe_api);
  api.own_route("GET", "/overview", give_overview);
  api.own_route("GET", "/connections", list_connections);
  api.own_route("DELETE", "/connections/{id}", close_connection);
}

}  // namespace braid::admin::own
