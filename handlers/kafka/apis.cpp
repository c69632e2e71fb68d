#include "kafka/apis.h"

#include <algorithm>
#include <map>
#include <vector>

#include "kafka/admin/cluster_messages.h"

namespace braid::kafka {
namespace {

void serve(Exchange& exchange, ApiVersionsRequest& request);

constexpr Api kApiVersions{kApiVersionsKey, "ApiVersions", 0, 4, 3, [](Exchange& exchange, Wire& body) {
                             ApiVersionsRequest request;
                             body(request);
                             if (body.fault().empty()) serve(exchange, request);
                           }};

const std::map<std::int16_t, Api>& all_apis() {
  static const auto kByKey = [] {
    std::map<std::int16_t, Api> by_key{{kApiVersionsKey, kApiVersions}};
    for (const auto& area :
         {log_apis(), admin_apis(), group_apis(), security_apis(), share_apis(), transaction_apis()}) {
      for (const Api& api : area) by_key.emplace(api.key, api);
    }
    return by_key;
  }();
  return kByKey;
}

ApiVersionsResponse::Range range_of(const Api& api) { return {api.key, api.min_version, api.max_version}; }

// A client that sees the feature sends these requests, at these versions or later.
struct Feature {
  struct Need {
    std::int16_t key = 0;
    Version version = 0;
  };

  ApiVersionsResponse::Feature listed;
  std::vector<Need> needs;
};

bool is_served(const Feature::Need& need) {
  const Api* api = find_api(need.key);
  return api != nullptr && api->max_version >= need.version;
}

void list_features(ApiVersionsResponse& response) {
  static const std::vector<Feature> kFeatures = {
      {{"group.version", 1}, {{68, 0}}},
      {{"share.version", 1}, {{76, 1}, {78, 1}, {79, 1}}},
      {{"transaction.version", 2}, {{0, 12}, {26, 5}, {28, 5}}},
  };
  for (const Feature& feature : kFeatures) {
    if (!std::all_of(feature.needs.begin(), feature.needs.end(), is_served)) continue;
    response.features.push_back(feature.listed);
    // Clients believe only an epoch above the last they saw, so it rises with any release that serves more.
    response.features_epoch += feature.listed.level;
  }
}

void serve(Exchange& exchange, ApiVersionsRequest& /*request*/) {
  ApiVersionsResponse response;
  list_features(response);
  for (const auto& [key, api] : all_apis()) response.apis.push_back(range_of(api));
  exchange.respond(response);
}

}  // namespace

const Api* find_api(std::int16_t key) {
  const auto found = all_apis().find(key);
  return found == all_apis().end() ? nullptr : &found->second;
}

void refuse_api_versions(Exchange& exchange) {
  ApiVersionsResponse response{Code::unsupported_version, {range_of(*find_api(kApiVersionsKey))}};
  exchange.respond(response);
}

}  // namespace braid::kafka
