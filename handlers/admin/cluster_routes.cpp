#include "admin/cluster.h"
#include "admin/routes.h"

namespace braid::admin {
namespace {

constexpr std::string_view kNativeHandler = "native";
constexpr std::string_view kHttp = "http";

std::string host_header(const Call& call) {
  const auto found = call.request().headers.find("host");
  return found == call.request().headers.end() ? "localhost" : found->second;
}

// A listener on every interface is where the client found this one.
std::string host_of(const Call& call, const Endpoint& endpoint) {
  const std::string& host = endpoint.host;
  if (!host.empty() && host != "0.0.0.0" && host != "::") {
    return host.find(':') == std::string::npos ? host : concat('[', host, ']');
  }
  const std::string asked = host_header(call);
  return asked.ends_with(']') ? asked : asked.substr(0, asked.rfind(':'));
}

std::optional<std::string> address_of(const Call& call, std::string_view handler, bool tls) {
  for (const AdvertisedListener& listener : call.broker().listeners(handler)) {
    if (listener.tls == tls) return concat(host_of(call, listener.endpoint), ':', listener.endpoint.port);
  }
  return std::nullopt;
}

std::optional<std::string> url_of(const Call& call, std::string_view handler, bool tls) {
  const std::optional<std::string> address = address_of(call, handler, tls);
  if (!address) return std::nullopt;
  if (handler == kHttp) return concat(tls ? "https://" : "http://", *address);
  return concat(tls ? "pulsar+ssl://" : "pulsar://", *address);
}

void check_cluster(const Call& call) {
  const std::string& name = call.parameter("cluster");
  if (name != kCluster) fail(HttpStatus::not_found, "cluster ", quote(name), " does not exist");
}

void describe_cluster(Call& call) {
  check_cluster(call);
  call.answer(Json::object({{"serviceUrl", url_of(call, kHttp, false)},
                            {"serviceUrlTls", url_of(call, kHttp, true)},
                            {"brokerServiceUrl", url_of(call, kNativeHandler, false)},
                            {"brokerServiceUrlTls", url_of(call, kNativeHandler, true)}}));
}

void create_cluster(Call& call) {
  if (call.parameter("cluster") == kCluster) fail(HttpStatus::conflict, "cluster ", quote(kCluster), " already exists");
  fail(HttpStatus::not_implemented, "unsupported: Braid is the one cluster ", quote(kCluster), ", and knows no others");
}

void list_brokers(Call& call) {
  if (call.has("cluster")) check_cluster(call);
  call.answer(Json::list().push(broker_id(call)));
}

void describe_leader(Call& call) {
  const std::optional<std::string> plain = url_of(call, kHttp, false);
  call.answer(Json::object({{"serviceUrl", plain ? plain : url_of(call, kHttp, true)}, {"brokerId", broker_id(call)}}));
}

void look_up(Call& call) {
  const Result<PulsarTopic> found = find_pulsar_topic(call.client(), call.topic_name());
  if (!found.is(Errc::not_found) || !call.broker().topic_defaults().made_by_use) require(found);
  const std::optional<std::string> plain = url_of(call, kNativeHandler, false);
  const std::optional<std::string> secure = url_of(call, kNativeHandler, true);
  if (!plain && !secure) fail(HttpStatus::unavailable, "the handler \"native\" is not loaded");
  // The C++ client refuses an answer that lacks either kind of URL.
  call.answer(Json::object({{"brokerUrl", plain.value_or("")},
                            {"brokerUrlTls", secure},
                            {"httpUrl", url_of(call, kHttp, false)},
                            {"httpUrlTls", url_of(call, kHttp, true)},
                            {"nativeUrl", plain},
                            {"brokerUrlSsl", secure.value_or("")}}));
}

}  // namespace

std::string broker_id(const Call& call) {
  return address_of(call, kHttp, false).value_or(address_of(call, kHttp, true).value_or(host_header(call)));
}

void check_clusters(const JsonInput& clusters) {
  for (const std::string& name : clusters.texts()) {
    if (name == kCluster) continue;
    fail(HttpStatus::precondition_failed, "cluster ", quote(name), " does not exist; the only one is ",
         quote(kCluster));
  }
}

void add_cluster_routes(Api& api) {
  api.route("GET", "/clusters", [](Call& call) { call.answer(Json::list().push(kCluster)); });
  api.route("GET", "/clusters/{cluster}", describe_cluster);
  api.route("PUT", "/clusters/{cluster}", create_cluster);
  api.route("GET", "/brokers", list_brokers);
  api.route("GET", "/brokers/leaderBroker", describe_leader);
  api.route("GET", "/brokers/ready", [](Call& call) { call.send({.content_type = "text/plain", .body = "ok"}); });
  api.route("GET", "/brokers/version",
            [](Call& call) { call.send({.content_type = "text/plain", .body = BRAID_VERSION}); });
  api.route("GET", "/brokers/{cluster}", list_brokers);
  for (const char* scheme : {"persistent", "non-persistent"}) {
    api.route_from_root("GET", concat("/lookup/v2/topic/", scheme, "/{tenant}/{namespace}/{topic}"), look_up);
  }
}

}  // namespace braid::admin
