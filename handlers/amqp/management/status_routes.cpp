// The calls that monitors and probes make.
#include "amqp/management/listing.h"
#include "amqp/management/operations.h"

namespace braid::amqp::management {
namespace {

constexpr std::size_t kCountsAtOnce = 64;

struct Totals {
  std::vector<Scope> scopes;
  std::vector<std::pair<const Scope*, std::string>> queues;
  std::size_t exchanges = 0;
  SubscriptionStatus sum;
};

Json overview_of(const Call& call, const Totals& totals) {
  Json overview;
  overview["product_name"] = "Braid";
  overview["product_version"] = BRAID_VERSION;
  overview["rabbitmq_version"] = kRabbitVersion;
  overview["management_version"] = kRabbitVersion;
  overview["cluster_name"] = call.broker().cluster_id();
  // How RabbitMQ says that it has the lengths of queues, but no rates.
  overview["rates_mode"] = "none";
  overview["disable_stats"] = true;
  overview["enable_queue_totals"] = true;
  for (const ExchangeType type : {ExchangeType::direct, ExchangeType::fanout, ExchangeType::headers,
                                  ExchangeType::topic, ExchangeType::consistent_hash, ExchangeType::delayed}) {
    Json& entry = overview["exchange_types"].emplace_back();
    entry["name"] = name_of(type);
    entry["enabled"] = true;
  }
  Json& objects = overview["object_totals"];
  objects["queues"] = totals.queues.size();
  objects["exchanges"] = totals.exchanges;
  objects["consumers"] = totals.sum.consumers;
  Json& messages = overview["queue_totals"];
  messages["messages"] = totals.sum.ready + totals.sum.held;
  messages["messages_ready"] = totals.sum.ready;
  messages["messages_unacknowledged"] = totals.sum.held;
  return overview;
}

void get_overview(Call& call) {
  const auto totals = std::make_shared<Totals>(Totals{call.scopes()});
  for (const Scope& scope : totals->scopes) {
    for (const auto& [name, exchange] : scope.vhost.exchanges())
      totals->exchanges += scope.may_see("exchange", name) ? 1 : 0;
    for (const auto& [name, queue] : scope.vhost.queues()) {
      if (find_queue(scope, name) != nullptr) totals->queues.emplace_back(&scope, name);
    }
  }
  const auto add = [totals](std::size_t index, const Next& next) {
    const auto& [scope, name] = totals->queues[index];
    const Queue* queue = find_queue(*scope, name);
    if (queue == nullptr) return next();
    count(*scope, *queue, [totals, next](const SubscriptionStatus* counts) {
      if (counts == nullptr) return next();
      totals->sum.ready += counts->ready;
      totals->sum.held += counts->held;
      totals->sum.consumers += counts->consumers;
      next();
    });
  };
  call.each(totals->queues.size(), kCountsAtOnce, add,
            [&call, totals] { answer_columns(call, overview_of(call, *totals)); });
}

// Those of RabbitMQ's flags that stand for something that a client can use here.
void list_feature_flags(Call& call) {
  Json flags = Json::array();
  for (const char* name :
       {"implicit_default_bindings", "quorum_queue", "stream_filtering", "stream_queue", "virtual_host_metadata"}) {
    Json& flag = flags.emplace_back();
    flag["name"] = name;
    flag["state"] = "enabled";
    flag["stability"] = "required";
  }
  answer(call, flags);
}

void get_cluster_name(Call& call) {
  Json cluster;
  cluster["name"] = call.broker().cluster_id();
  answer(call, cluster);
}

// The port opens only once the broker serves, so the answer is the proof.
void check_serving(Call& call) { call.answer({.body = R"({"status":"ok"})"}); }

void check_vhost(Call& call) {
  call.scope();
  check_serving(call);
}

void check_alarms(Call& call) {
  if (!call.broker().disk_full()) return check_serving(call);
  call.answer({.status = 503,
               .body = R"({"status":"failed","reason":"less than storage.min_free is left on the disk",)"
                       R"("alarms":[{"resource":"disk"}]})"});
}

}  // namespace

void add_status_routes(Api& api) {
  api.route("GET", "/overview", get_overview);
  api.route("GET", "/feature-flags", list_feature_flags);
  api.route("GET", "/cluster-name", get_cluster_name);
  api.route("GET", "/aliveness-test/{vhost}", check_vhost);
  for (const char* check : {"alarms", "local-alarms"}) api.route("GET", concat("/health/checks/", check), check_alarms);
  for (const char* check : {"virtual-hosts", "is-in-service", "ready-to-serve-clients", "node-is-quorum-critical"}) {
    api.route("GET", concat("/health/checks/", check), check_serving);
  }
}

}  // namespace braid::amqp::management
