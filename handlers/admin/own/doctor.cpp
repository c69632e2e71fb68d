#include <algorithm>
#include <array>
#include <tuple>

#include "admin/own/findings.h"
#include "admin/own/listing.h"
#include "admin/own/routes.h"
#include "braid/authenticator.h"

namespace braid::admin::own {
namespace {

constexpr int kMostOfOneCode = 20;
constexpr std::array kSeverityNames{"critical", "warning", "info"};

// What has been found so far.
struct Examination {
  std::vector<std::string> spaces;
  Findings findings;
  bool of_broker = false;
  bool disk_is_short = false;
};

Json finding_json(const Finding& finding) {
  return Json::object({{"severity", kSeverityNames.at(static_cast<std::size_t>(finding.severity))},
                       {"code", finding.code},
                       {"message", finding.message},
                       {"advice", finding.advice},
                       {"command", unless_empty(finding.command)},
                       {"namespace", unless_empty(finding.where.space)},
                       {"topic", unless_empty(finding.where.local)},
                       {"private_to", unless_empty(finding.where.private_to)},
                       {"subscription", unless_empty(finding.subscription)}});
}

void answer(Call& call, Examination& exam, const Summaries& summaries) {
  std::stable_sort(exam.findings.begin(), exam.findings.end(), [](const Finding& a, const Finding& b) {
    return std::tie(a.severity, a.code, b.weight) < std::tie(b.severity, b.code, a.weight);
  });
  Json list = Json::list();
  std::map<std::string_view, int> counts;
  std::int64_t omitted = 0;
  for (const Finding& finding : exam.findings) {
    if (++counts[finding.code] <= kMostOfOneCode) {
      list.push(finding_json(finding));
    } else {
      ++omitted;
    }
  }
  std::size_t readers = 0;
  for (const SummaryPtr& summary : summaries) readers += summary->readers.size();
  const Json checked =
      Json::object({{"topics", summaries.size()}, {"subscriptions", readers}, {"broker", exam.of_broker}});
  call.answer(Json::object(
      {{"findings", list}, {"omitted", omitted}, {"checked", checked}, {"as_of", as_of(call, summaries)}}));
}

void examine_namespaces(Call& call, Census& census, Examination& exam) {
  using Connections = std::vector<ConnectionReport>;
  census.take(call, topics_in(call, exam.spaces, true), false, [&call, &exam](const Summaries& summaries) {
    call.client().monitor().connections(call.then<Connections>([&call, &exam, summaries](Connections all) {
      std::map<std::string, Connections> connections;
      for (ConnectionReport& connection : all) connections[connection.identity.space].push_back(std::move(connection));
      std::map<std::string, Summaries> topics;
      for (const SummaryPtr& summary : summaries) {
        topics[summary->topic->name.space].push_back(summary);
        examine_topic(call, *summary, exam.disk_is_short, exam.findings);
      }
      for (const std::string& space : exam.spaces) {
        examine_namespace(call, space, topics[space], connections[space], exam.findings);
      }
      answer(call, exam, summaries);
    }));
  });
}

void examine(Call& call, Census& census) {
  Examination& exam = call.keep(std::make_unique<Examination>());
  exam.spaces = namespaces_asked(call);
  exam.of_broker = call.monitors();
  if (!exam.of_broker) return examine_namespaces(call, census, exam);
  call.client().monitor().host(call.then<HostReport>([&call, &census, &exam](const HostReport& host) {
    Broker& broker = call.broker();
    const BrokerState state{broker.loop().now(), broker.authenticator().secured(), broker.disk_full()};
    exam.disk_is_short = examine_host(state, host, exam.findings);
    call.client().monitor().metrics(
        call.then<std::vector<Metric>>([&call, &census, &exam](const std::vector<Metric>& all) {
          examine_metrics(all, exam.findings);
          examine_namespaces(call, census, exam);
        }));
  }));
}

}  // namespace

void add_doctor_route(Api& api, Census& census) {
  api.own_route("GET", "/doctor", [&census](Call& call) { examine(call, census); });
}

}  // namespace braid::admin::own
