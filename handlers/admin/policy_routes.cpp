#include <limits>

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

template <typename Policy>
Policy wanted_by(const Call& call) {
  if (call.request().method == "DELETE") return {};
  if constexpr (std::is_same_v<Policy, Ttl>) {
    if (const Value seconds = call.query_number("messageTTL", 0, kMaxInt)) return {*seconds * kSecond};
  }
  return Policy::read(call.body());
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
  return policy;
}

void add_policies(const Call& call, const NamespacePolicy& policy, Json& object) {
  const TopicPolicy defaults = call.broker().topic_defaults().policy;
  object.add("retention_policies", Retention::of(policy).json(defaults));
  object.add("message_ttl_in_seconds", Ttl::of(policy).json(defaults));
  object.add("deduplicationEnabled", Deduplication::of(policy).json(defaults));
}

TopicPolicy applied_policy(const Call& call, const Topic& topic) {
  const TopicDefaults defaults = call.broker().topic_defaults();
  TopicPolicy policy = call.client().tenancy().policy_in_force(topic);
  if (!policy.retention_ms) {
    policy.retention_ms = topic.keeps_history ? defaults.policy.retention_ms : defaults.replay_window.count();
  }
  if (!policy.message_ttl_ms) policy.message_ttl_ms = 0;
  return policy;
}

void add_policy_routes(Api& api) {
  add_for_namespaces<Retention>(api, "/retention");
  add_for_namespaces<Ttl>(api, "/messageTTL");
  add_for_namespaces<Deduplication>(api, "/deduplication");
  add_for_topics<Retention>(api, "/retention");
  add_for_topics<Ttl>(api, "/messageTTL");
  add_for_topics<Deduplication>(api, "/deduplicationEnabled");
  add_for_topics<MessageSize>(api, "/maxMessageSize");
}

}  // namespace braid::admin
