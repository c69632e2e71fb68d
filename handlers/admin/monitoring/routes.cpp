#include "admin/monitoring/routes.h"

#include <algorithm>

#include "admin/call.h"
#include "admin/monitoring/exposition.h"
#include "admin/monitoring/lag.h"
#include "admin/own/listing.h"
#include "braid/authenticator.h"
#include "braid/monitor.h"

namespace braid::admin {
namespace {

// The other metrics matter most when partitions are slow to answer. Prometheus waits 10 s.
constexpr Duration kLagPatience{5000};

Metric flag(std::string name, std::string help, bool set, Labels labels = {}) {
  return {std::move(name), std::move(help), std::move(labels), Metric::Kind::gauge, set ? 1.0 : 0.0};
}

void send_metrics(Call& call, std::vector<Metric> metrics, bool lag_known) {
  Broker& broker = call.broker();
  metrics.insert(metrics.end(),
                 {flag("braid_build_info", "Always 1.", true, {{"version", BRAID_VERSION}}),
                  flag("braid_disk_full", "1 while less than storage.min_free is left.", broker.disk_full()),
                  flag("braid_draining", "1 once the broker has begun to stop.", call.client().monitor().draining()),
                  flag("braid_lag_known", "0 if the metrics of lag are missing or incomplete.", lag_known),
                  flag("braid_secured", "1 if the broker has users.", broker.authenticator().secured())});
  call.send({.content_type = std::string(kExpositionType), .body = exposition_of(std::move(metrics))});
}

void add_lag_and_send(Call& call, own::Census& census, const std::vector<Metric>& metrics) {
  call.after(kLagPatience, [&call, metrics] { send_metrics(call, metrics, false); });
  const std::vector<std::string> spaces = call.client().list_namespaces();
  census.take(call, own::topics_in(call, spaces, true), false, [&call, metrics, spaces](const own::Summaries& topics) {
    std::vector<Metric> all = lag_metrics(topics, spaces);
    all.insert(all.end(), metrics.begin(), metrics.end());
    const auto has_problem = [](const own::SummaryPtr& topic) { return topic->problem.has_value(); };
    send_metrics(call, std::move(all), std::ranges::none_of(topics, has_problem));
  });
}

HttpResponse probe_answer(int status, std::string text) {
  return {.status = status,
          .content_type = "text/plain",
          .headers = {{"Cache-Control", "no-store"}},
          .body = std::move(text)};
}

}  // namespace

void add_monitoring_routes(Api& api, own::Census& census) {
  api.route_from_root("GET", "/metrics", [&census](Call& call) {
    call.client().monitor().metrics(call.then<std::vector<Metric>>(
        [&call, &census](const std::vector<Metric>& metrics) { add_lag_and_send(call, census, metrics); }));
  });
  // A shard that gets to answer is running, and a broker whose storage fails exits.
  for (const char* path : {"/health", "/admin/v2/brokers/health"}) {
    api.public_route("GET", path, [](const HttpRequest& /*request*/, const HttpRespond& respond) {
      respond(probe_answer(200, "ok"));
    });
  }
  api.public_route("GET", "/ready",
                   [&broker = api.broker()](const HttpRequest& /*request*/, const HttpRespond& respond) {
                     const bool draining = broker.connect({}, nullptr)->monitor().draining();
                     respond(draining ? probe_answer(503, "stopping") : probe_answer(200, "ok"));
                   });
}

}  // namespace braid::admin
