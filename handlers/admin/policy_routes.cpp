#include <algorithm>
#include <array>
#include <limits>

#include "admin/cluster.h"
#include "admin/policies.h"
#include "admin/routes.h"
#include "admin/topics.h"

namespace braid::admin {
namespace {

using Value = std::optional<std::int64_t>;

constexpr std::int64_t kNoLimit = -1;
constexpr std::int64_t kSecond = 1000;
constexpr std::int64_t kMinute = 60 * kSecond;
constexpr std::int64_t kMebibyte = std::int64_t{1} << 20;
constexpr std::int64_t kMaxInt = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kMaxLong = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kMaxMebibytes = kMaxLong / kMebibyte;

// Rounded up, since 0 has a meaning of its own.
std::int64_t in_units(std::int64_t value, std::int64_t unit, std::int64_t most) {
  return value < 0 ? kNoLimit : std::min(value / unit + (value % unit != 0 ? 1 : 0), most);
}

// Each of these has one policy, whether a namespace's or a topic's. A default one unsets it.
struct Retention {
  Value ms;
  Value bytes;

  static Retention read(const JsonInput& body) {
    const auto part = [&body](const std::string& name, std::int64_t unit, std::int64_t most) {
      // Taking a missing one for 0 would let a misspelling empty the topic.
      const std::int64_t number = body.at(name).integer(-kMaxLong, kMaxLong);
      if (number < kNoLimit) fail(HttpStatus::bad_request, name, " cannot be below -1, which means no limit");
      return number == kNoLimit ? kNoLimit : std::min(number, most) * unit;
    };
    if (body.is_null()) return {};
    Retention given{part("retentionTimeInMinutes", kMinute, kMaxInt),
                    part("retentionSizeInMB", kMebibyte, kMaxMebibytes)};
    if ((given.ms == 0) != (given.bytes == 0)) {
      fail(HttpStatus::bad_request,
           "retention's time and size are both 0 to keep nothing; for no limit on one, use -1");
    }
    return given;
  }
  static Retention of(const auto& policy) { return {policy.retention_ms, policy.retention_bytes}; }
  void put(auto& policy) const {
    policy.retention_ms = ms;
    policy.retention_bytes = bytes;
  }
  // Kafka's clients can set one half alone.
  Json json(const TopicPolicy& applied) const {
    if (!ms && !bytes) return {};
    return Json::object(
        {{"retentionTimeInMinutes", in_units(ms.value_or(applied.retention_ms.value_or(kNoLimit)), kMinute, kMaxInt)},
         {"retentionSizeInMB",
          in_units(bytes.value_or(applied.retention_bytes.value_or(kNoLimit)), kMebibyte, kMaxMebibytes)}});
  }
};

struct Ttl {
  Value ms;

  static Ttl read(const JsonInput& body) { return body.is_null() ? Ttl{} : Ttl{body.integer(0, kMaxInt) * kSecond}; }
  static Ttl of(const auto& policy) { return {policy.message_ttl_ms}; }
  void put(auto& policy) const { policy.message_ttl_ms = ms; }
  Json json(const TopicPolicy& /*applied*/) const { return ms ? Json(in_units(*ms, kSecond, kMaxInt)) : Json(); }
};

struct Deduplication {
  Value on;

  static Deduplication read(const JsonInput& body) { return {body.is_null() ? Value() : Value(body.boolean())}; }
  static Deduplication of(const auto& policy) { return {policy.deduplication}; }
  void put(auto& policy) const { policy.deduplication = on; }
  Json json(const TopicPolicy& /*applied*/) const { return on ? Json(*on != 0) : Json(); }
};

struct MessageSize {
  Value bytes;

  static MessageSize read(const JsonInput& body) { return {body.is_null() ? Value() : body.integer(0, kMaxInt)}; }
  static MessageSize of(const TopicPolicy& policy) { return {policy.max_message_bytes}; }
  // To Pulsar, 0 is no limit of the topic's own.
  void put(TopicPolicy& policy) const { policy.max_message_bytes = bytes == 0 ? Value() : bytes; }
  Json json(const TopicPolicy& /*applied*/) const { return bytes; }
};

// Pulsar throttles only at a rate above 0.
template <typename Fields>
struct Rate {
  Value messages;
  Value bytes;

  static Rate read(const JsonInput& body) {
    const auto part = [&body](const std::string& name, std::int64_t most) {
      const std::optional<JsonInput> given = body.find(name);
      const std::int64_t number = given ? given->integer(-most, most) : 0;
      return number > 0 ? number : kNoLimit;
    };
    if (body.is_null()) return {};
    Fields::check(body);
    return {part(concat(Fields::kName, "Msg"), kMaxInt), part(concat(Fields::kName, "Byte"), kMaxLong)};
  }
  static Rate of(const auto& policy) { return {Fields::messages(policy), Fields::bytes(policy)}; }
  void put(auto& policy) const {
    Fields::messages(policy) = messages;
    Fields::bytes(policy) = bytes;
  }
  // Braid's own routes can set one half alone.
  Json json(const TopicPolicy& applied) const {
    if (!messages && !bytes) return {};
    const Rate above = of(applied);
    return Fields::others()
        .add(concat(Fields::kName, "Msg"), std::min(messages.value_or(above.messages.value_or(kNoLimit)), kMaxInt))
        .add(concat(Fields::kName, "Byte"), bytes.value_or(above.bytes.value_or(kNoLimit)));
  }
};

struct Publishing {
  static constexpr const char* kName = "publishThrottlingRateIn";

  static auto& messages(auto& policy) { return policy.publish_records_per_second; }
  static auto& bytes(auto& policy) { return policy.publish_bytes_per_second; }
  static void check(const JsonInput& body) { body.only({"publishThrottlingRateInMsg", "publishThrottlingRateInByte"}); }
  static Json others() { return Json::object(); }
};

struct Dispatching {
  static constexpr const char* kName = "dispatchThrottlingRateIn";

  static auto& messages(auto& policy) { return policy.dispatch_records_per_second; }
  static auto& bytes(auto& policy) { return policy.dispatch_bytes_per_second; }
  static void check(const JsonInput& body) {
    body.only(
        {"dispatchThrottlingRateInMsg", "dispatchThrottlingRateInByte", "relativeToPublishRate", "ratePeriodInSecond"});
    const std::optional<JsonInput> period = body.find("ratePeriodInSecond");
    if (body.flag("relativeToPublishRate") || (period && period->integer(0, kMaxInt) > 1)) {
      fail(HttpStatus::not_implemented, "unsupported: a rate that is relative to the publish rate, or not per second");
    }
  }
  static Json others() { return Json::object({{"relativeToPublishRate", false}, {"ratePeriodInSecond", 1}}); }
};

using PublishRate = Rate<Publishing>;
using DispatchRate = Rate<Dispatching>;

// In the order of BacklogAction.
constexpr std::array<std::string_view, 3> kBacklogActions{"producer_request_hold", "producer_exception",
                                                          "consumer_backlog_eviction"};

// Pulsar has two types, each with one limit.
struct BacklogQuota {
  bool by_age = false;
  Value limit;
  Value action;

  static BacklogQuota of_type(const std::string& type) {
    if (type == "destination_storage" || type == "message_age") return {type == "message_age"};
    fail(HttpStatus::bad_request, "a backlog quota's type is destination_storage or message_age, not ", quote(type));
  }
  BacklogQuota with(const JsonInput& body) const {
    if (body.is_null()) return *this;
    const char* size_name = body.find("limit") && !body.find("limitSize") ? "limit" : "limitSize";
    const std::int64_t number = by_age ? body.at("limitTime").integer(-kMaxInt, kMaxInt) * kSecond
                                       : body.at(size_name).integer(-kMaxLong, kMaxLong);
    if (number == 0) fail(HttpStatus::precondition_failed, "a backlog quota must be above zero, or -1 for no limit");
    const std::string name = body.at("policy").text();
    const auto* found = std::find(kBacklogActions.begin(), kBacklogActions.end(), name);
    if (found == kBacklogActions.end()) {
      fail(HttpStatus::bad_request, "a backlog quota's policy is ", kBacklogActions[0], ", ", kBacklogActions[1],
           " or ", kBacklogActions[2], ", not ", quote(name));
    }
    return {by_age, std::max(number, kNoLimit), found - kBacklogActions.begin()};
  }
  void put(auto& policy) const {
    (by_age ? policy.backlog_ms : policy.backlog_bytes) = limit;
    (by_age ? policy.backlog_ms_action : policy.backlog_bytes_action) = action;
  }
  Json json() const {
    if (!limit) return {};
    return Json::object({{"limitSize", by_age ? kNoLimit : *limit},
                         {"limitTime", by_age ? in_units(*limit, kSecond, kMaxInt) : kNoLimit},
                         {"policy", kBacklogActions.at(static_cast<std::size_t>(action.value_or(0)))}});
  }
};

struct BacklogQuotas {
  BacklogQuota by_size;
  BacklogQuota by_age;

  static BacklogQuotas of(const auto& policy) {
    return {{false, policy.backlog_bytes, policy.backlog_bytes_action},
            {true, policy.backlog_ms, policy.backlog_ms_action}};
  }
  Json json(const TopicPolicy& /*applied*/) const {
    return Json::object({{"destination_storage", by_size.json()}, {"message_age", by_age.json()}});
  }
};

struct AutoCreation {
  Value on;

  static AutoCreation read(const JsonInput& body) {
    if (body.is_null()) return {};
    if (!body.at("allowAutoTopicCreation").boolean()) return {0};
    const std::optional<JsonInput> given = body.find("topicType");
    const std::string type = given ? given->text() : "non-partitioned";
    if (type == "partitioned") fail(HttpStatus::not_implemented, "unsupported: first use makes no partitioned topics");
    if (type != "non-partitioned") fail(HttpStatus::precondition_failed, quote(type), " is no topicType");
    return {1};
  }
  static AutoCreation of(const NamespacePolicy& policy) { return {policy.auto_create_topics}; }
  void put(NamespacePolicy& policy) const { policy.auto_create_topics = on; }
  Json json(const TopicPolicy& /*applied*/) const {
    return on ? Json::object({{"allowAutoTopicCreation", *on != 0}, {"topicType", "non-partitioned"}}) : Json();
  }
};

// To Pulsar, 0 is no limit.
struct MaxTopics {
  Value count;

  static MaxTopics read(const JsonInput& body) { return {body.is_null() ? Value() : body.integer(0, kMaxInt)}; }
  static MaxTopics of(const NamespacePolicy& policy) { return {policy.max_topics}; }
  void put(NamespacePolicy& policy) const { policy.max_topics = count == 0 ? Value() : count; }
  Json json(const TopicPolicy& /*applied*/) const { return std::clamp<std::int64_t>(count.value_or(0), 0, kMaxInt); }
};

// A namespace's Policies hold a rate for each cluster.
template <typename Policy>
void read_for_cluster(const JsonInput& body, const std::string& name, NamespacePolicy& policy) {
  const std::optional<JsonInput> rates = body.find(name);
  if (const auto rate = rates ? rates->find(std::string(kCluster)) : std::nullopt) Policy::read(*rate).put(policy);
}

template <typename Policy>
Policy wanted_by(const Call& call) {
  if (call.request().method == "DELETE") return {};
  if constexpr (std::is_same_v<Policy, Ttl>) {
    if (const Value seconds = call.query_number("messageTTL", 0, kMaxInt)) return {*seconds * kSecond};
  }
  return Policy::read(call.body());
}

template <>
BacklogQuota wanted_by<BacklogQuota>(const Call& call) {
  const BacklogQuota unset = BacklogQuota::of_type(call.query("backlogQuotaType").value_or("destination_storage"));
  return call.request().method == "DELETE" ? unset : unset.with(call.body());
}

template <typename Policy>
void get_of_namespace(Call& call) {
  const NamespacePolicy policy = require(call.client().tenancy().namespace_policy(call.space()));
  call.answer(Policy::of(policy).json(call.broker().topic_defaults().policy));
}

template <typename Policy>
void set_of_namespace(Call& call) {
  std::string space = call.space();
  call.client().tenancy().edit_namespace_policy(
      std::move(space), [wanted = wanted_by<Policy>(call)](NamespacePolicy& policy) { wanted.put(policy); },
      call.then_finish());
}

template <typename Policy>
void get_of_topic(Call& call) {
  const TopicPtr topic = call.topic().topic;
  const TopicPolicy applied = applied_policy(call, *topic);
  call.answer(Policy::of(call.flag("applied") ? applied : topic->policy).json(applied));
}

template <typename Policy>
void set_of_topic(Call& call) {
  const TopicPtr topic = call.topic().topic;
  if (std::is_same_v<Policy, Retention>) check_persistent(*topic, "retention");
  if (call.flag("isGlobal")) fail(HttpStatus::not_implemented, "unsupported: Braid has no policies across clusters");
  call.client().operations().edit_topic(
      topic, [wanted = wanted_by<Policy>(call)](TopicSpec& spec) { wanted.put(spec.policy); }, call.then_finish());
}

template <typename Policy>
void add_for_namespaces(Api& api, const std::string& path) {
  api.namespace_route("GET", path, get_of_namespace<Policy>);
  api.namespace_route("POST", path, set_of_namespace<Policy>);
  api.namespace_route("DELETE", path, set_of_namespace<Policy>);
}

template <typename Policy>
void add_for_topics(Api& api, const std::string& path) {
  api.topic_route("GET", path, get_of_topic<Policy>);
  api.topic_route("POST", path, set_of_topic<Policy>);
  api.topic_route("DELETE", path, set_of_topic<Policy>);
}

}  // namespace

NamespacePolicy read_policies(const JsonInput& body) {
  NamespacePolicy policy;
  if (const auto given = body.find("retention_policies")) Retention::read(*given).put(policy);
  if (const auto given = body.find("message_ttl_in_seconds")) Ttl::read(*given).put(policy);
  if (const auto given = body.find("deduplicationEnabled")) Deduplication::read(*given).put(policy);
  if (const auto given = body.find("autoTopicCreationOverride")) AutoCreation::read(*given).put(policy);
  if (const auto given = body.find("max_topics_per_namespace")) MaxTopics::read(*given).put(policy);
  read_for_cluster<PublishRate>(body, "publishMaxMessageRate", policy);
  read_for_cluster<DispatchRate>(body, "topicDispatchRate", policy);
  if (const auto quotas = body.find("backlog_quota_map")) {
    for (const std::string& type : quotas->names()) BacklogQuota::of_type(type).with(quotas->at(type)).put(policy);
  }
  return policy;
}

void add_policies(const Call& call, const NamespacePolicy& policy, Json& object) {
  const TopicPolicy defaults = call.broker().topic_defaults().policy;
  object.add("retention_policies", Retention::of(policy).json(defaults));
  object.add("message_ttl_in_seconds", Ttl::of(policy).json(defaults));
  object.add("deduplicationEnabled", Deduplication::of(policy).json(defaults));
  object.add("autoTopicCreationOverride", AutoCreation::of(policy).json(defaults));
  if (policy.max_topics) object.add("max_topics_per_namespace", MaxTopics::of(policy).json(defaults));
  object.add("publishMaxMessageRate", Json::object({{kCluster, PublishRate::of(policy).json(defaults)}}));
  object.add("topicDispatchRate", Json::object({{kCluster, DispatchRate::of(policy).json(defaults)}}));
  object.add("backlog_quota_map", BacklogQuotas::of(policy).json(defaults));
}

void create_namespace_with(Call& call, const NamespacePolicy& policy) {
  // Asked first, so that a refusal leaves no namespace without its quotas.
  const NamespacePolicy without_quotas{policy.retention_ms, policy.retention_bytes, policy.message_ttl_ms,
                                       policy.deduplication, policy.auto_create_topics};
  if (policy != without_quotas && !call.client().authorize(Action::admin, kWholeBroker)) {
    fail(HttpStatus::forbidden, "only a superuser may set quotas");
  }
  const std::string space = concat(call.parameter("tenant"), '/', call.parameter("namespace"));
  call.client().create_namespace(space, call.then([&call, space, policy] {
    if (policy == NamespacePolicy{}) return call.finish();
    call.client().tenancy().edit_namespace_policy(
        space, [policy](NamespacePolicy& stored) { stored = policy; }, call.then_finish());
  }));
}

TopicPolicy applied_policy(const Call& call, const Topic& topic) {
  const TopicDefaults defaults = call.broker().topic_defaults();
  TopicPolicy policy = call.client().tenancy().policy_in_force(topic);
  if (!policy.retention_ms) {
    const std::int64_t replay_ms = topic.name.private_to.empty() ? defaults.replay_window.count() : 0;
    policy.retention_ms = topic.keeps_history ? defaults.policy.retention_ms : replay_ms;
  }
  if (!policy.message_ttl_ms) policy.message_ttl_ms = 0;
  return policy;
}

void add_policy_routes(Api& api) {
  add_for_namespaces<Retention>(api, "/retention");
  add_for_namespaces<Ttl>(api, "/messageTTL");
  add_for_namespaces<Deduplication>(api, "/deduplication");
  add_for_namespaces<PublishRate>(api, "/publishRate");
  add_for_namespaces<DispatchRate>(api, "/dispatchRate");
  add_for_namespaces<AutoCreation>(api, "/autoTopicCreation");
  add_for_namespaces<MaxTopics>(api, "/maxTopicsPerNamespace");
  add_for_topics<Retention>(api, "/retention");
  add_for_topics<Ttl>(api, "/messageTTL");
  add_for_topics<Deduplication>(api, "/deduplicationEnabled");
  add_for_topics<MessageSize>(api, "/maxMessageSize");
  add_for_topics<PublishRate>(api, "/publishRate");
  add_for_topics<DispatchRate>(api, "/dispatchRate");

  api.namespace_route("GET", "/backlogQuotaMap", get_of_namespace<BacklogQuotas>);
  api.topic_route("GET", "/backlogQuotaMap", get_of_topic<BacklogQuotas>);
  for (const char* method : {"POST", "DELETE"}) {
    api.namespace_route(method, "/backlogQuota", set_of_namespace<BacklogQuota>);
    api.topic_route(method, "/backlogQuota", set_of_topic<BacklogQuota>);
  }
}

}  // namespace braid::admin
