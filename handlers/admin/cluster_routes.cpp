#include "admin/cluster.h"
#include "admin/cluster_book.h"
#include "admin/routes.h"
#include "braid/tenancy.h"

namespace braid::admin {
namespace {

constexpr std::string_view kNativeHandler = "native";
constexpr std::string_view kHttp = "http";
constexpr std::size_t kMaxClusters = 1000;
constexpr std::size_t kMaxClusterBytes = std::size_t{16} << 10;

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

[[noreturn]] void no_such_cluster(const Call& call) {
  fail(HttpStatus::not_found, "cluster ", quote(call.parameter("cluster")), " does not exist");
}

Status authorize(const Call& call, Action action, std::string_view cluster) {
  return call.client().authorize(action, {"cluster", {}, cluster});
}

void list_clusters(Call& call, const ClusterBook& book) {
  Json names = Json::list().push(kCluster);
  for (const auto& [name, description] : book.all()) {
    if (authorize(call, Action::describe, name)) names.push(name);
  }
  call.answer(names);
}

void describe_cluster(Call& call, const ClusterBook& book) {
  const std::string& name = call.parameter("cluster");
  if (name != kCluster) {
    require(authorize(call, Action::describe, name));
    if (!book.all().contains(name)) no_such_cluster(call);
    return call.send({.body = book.all().at(name)});
  }
  call.answer(Json::object({{"serviceUrl", url_of(call, kHttp, false)},
                            {"serviceUrlTls", url_of(call, kHttp, true)},
                            {"brokerServiceUrl", url_of(call, kNativeHandler, false)},
                            {"brokerServiceUrlTls", url_of(call, kNativeHandler, true)}}));
}

// Only the addresses: the rest says how to log in there, and holds secrets.
std::string description_in(const JsonInput& body) {
  Json description = Json::object();
  for (const char* name : {"serviceUrl", "serviceUrlTls", "brokerServiceUrl", "brokerServiceUrlTls"}) {
    if (const auto url = body.find(name)) description.add(name, url->text());
  }
  if (description.text().size() <= kMaxClusterBytes) return description.text();
  fail(HttpStatus::precondition_failed, "a cluster's URLs may have ", kMaxClusterBytes, " bytes together");
}

void create_cluster(Call& call, ClusterBook& book) {
  const std::string& name = call.parameter("cluster");
  require(authorize(call, Action::admin, name));
  if (name == kCluster || book.all().contains(name)) {
    fail(HttpStatus::conflict, "cluster ", quote(name), " already exists");
  }
  if (!is_namespace_name(name + "/x")) fail(HttpStatus::precondition_failed, quote(name), " is no name for a cluster");
  if (book.all().size() >= kMaxClusters)
    fail(HttpStatus::precondition_failed, "there can be ", kMaxClusters, " clusters");
  book.replace(name, std::nullopt, description_in(call.body()), call.then_finish());
}

void update_or_delete_cluster(Call& call, ClusterBook& book) {
  const std::string& name = call.parameter("cluster");
  require(authorize(call, Action::admin, name));
  if (name == kCluster) fail(HttpStatus::precondition_failed, "this broker's own cluster follows its settings");
  if (!book.all().contains(name)) no_such_cluster(call);
  std::optional<std::string> after;
  if (call.request().method == "POST") after = description_in(call.body());
  book.replace(name, book.all().at(name), std::move(after), call.then_finish());
}

void list_brokers(Call& call) {
  if (call.has("cluster") && call.parameter("cluster") != kCluster) {
    fail(HttpStatus::not_found, "only the brokers of ", quote(kCluster), " are known");
  }
  call.answer(Json::list().push(broker_id(call)));
}

void describe_leader(Call& call) {
  const std::optional<std::string> plain = url_of(call, kHttp, false);
  call.answer(Json::object({{"serviceUrl", plain ? plain : url_of(call, kHttp, true)}, {"brokerId", broker_id(call)}}));
}

// A client may ask for one of the native handler's further listeners by its label.
std::string listener_wanted(const Call& call) {
  const auto header = call.request().headers.find("x-pulsar-listenername");
  std::string label = call.query("listenerName").value_or("");
  if (label.empty() && header != call.request().headers.end()) label = header->second;
  if (label.empty()) return std::string(kNativeHandler);
  std::string name = concat(kNativeHandler, '.', label);
  if (call.broker().listeners(name).empty()) fail(HttpStatus::bad_request, "there is no listener ", quote(name));
  return name;
}

void look_up(Call& call) {
  const TopicName name = call.topic_name();
  const Result<PulsarTopic> found = find_pulsar_topic(call.client(), name);
  if (!found.is(Errc::not_found) || !call.client().tenancy().makes_topics_by_use(name.space)) require(found);
  const std::string listener = listener_wanted(call);
  const std::optional<std::string> plain = url_of(call, listener, false);
  const std::optional<std::string> secure = url_of(call, listener, true);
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
    fail(HttpStatus::precondition_failed, "cluster ", quote(name),
         " cannot be used; Braid does not replicate, and is the cluster ", quote(kCluster));
  }
}

void add_cluster_routes(Api& api, ClusterBook& book) {
  api.route("GET", "/clusters", [&book](Call& call) { list_clusters(call, book); });
  api.route("GET", "/clusters/{cluster}", [&book](Call& call) { describe_cluster(call, book); });
  api.route("PUT", "/clusters/{cluster}", [&book](Call& call) { create_cluster(call, book); });
  for (const char* method : {"POST", "DELETE"}) {
    api.route(method, "/clusters/{cluster}", [&book](Call& call) { update_or_delete_cluster(call, book); });
  }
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
