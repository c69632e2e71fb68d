#include "admin/own/policies.h"

#include <algorithm>
#include <array>

#include "admin/own/listing.h"
#include "admin/policies.h"

namespace braid::admin::own {
namespace {

using Value = std::optional<std::int64_t>;
using N = NamespacePolicy;
using T = TopicPolicy;

enum class Type : std::uint8_t { limit, quota, span, size, flag, action };

struct Field {
  std::string_view name;
  Type type;
  Value N::*of_namespace;
  Value T::*of_topic;
};

constexpr auto kFields = std::to_array<Field>({
    {"retention_ms", Type::limit, &N::retention_ms, &T::retention_ms},
    {"retention_bytes", Type::limit, &N::retention_bytes, &T::retention_bytes},
    {"message_ttl_ms", Type::span, &N::message_ttl_ms, &T::message_ttl_ms},
    {"deduplication", Type::flag, &N::deduplication, &T::deduplication},
    {"auto_create_topics", Type::flag, &N::auto_create_topics, nullptr},
    {"max_message_bytes", Type::size, nullptr, &T::max_message_bytes},
    {"publish_messages_per_second", Type::quota, &N::publish_records_per_second, &T::publish_records_per_second},
    {"publish_bytes_per_second", Type::quota, &N::publish_bytes_per_second, &T::publish_bytes_per_second},
    {"dispatch_messages_per_second", Type::quota, &N::dispatch_records_per_second, &T::dispatch_records_per_second},
    {"dispatch_bytes_per_second", Type::quota, &N::dispatch_bytes_per_second, &T::dispatch_bytes_per_second},
    {"backlog_bytes", Type::quota, &N::backlog_bytes, &T::backlog_bytes},
    {"backlog_bytes_action", Type::action, &N::backlog_bytes_action, &T::backlog_bytes_action},
    {"backlog_ms", Type::quota, &N::backlog_ms, &T::backlog_ms},
    {"backlog_ms_action", Type::action, &N::backlog_ms_action, &T::backlog_ms_action},
    {"max_connections", Type::limit, &N::max_connections, nullptr},
    {"max_topics", Type::limit, &N::max_topics, nullptr},
});

// In the order of BacklogAction.
const std::initializer_list<std::string_view> kActions = {"hold", "refuse", "evict"};

std::int64_t read_value(const Field& field, const JsonInput& given) {
  if (field.type == Type::flag) return given.boolean() ? 1 : 0;
  if (field.type == Type::action) return static_cast<std::int64_t>(choice_of(field.name, given.text(), kActions));
  if (field.type == Type::span) return given.integer(0, kMaxNumber);
  if (field.type == Type::size) return given.integer(1, kMaxNumber);
  const std::int64_t number = given.integer(-1, kMaxNumber);
  if (number == 0 && field.type == Type::quota) {
    fail(HttpStatus::precondition_failed, field.name, " must be above zero, or -1 for no limit");
  }
  return number;
}

Json value_json(const Field& field, const Value& value) {
  if (!value) return {};
  if (field.type == Type::flag) return *value != 0;
  return field.type == Type::action ? Json(kActions.begin()[*value]) : Json(*value);
}

template <typename Policy>
PolicyChange<Policy> read_change(const JsonInput& policies, Value Policy::*Field::*level, std::string_view owner) {
  PolicyChange<Policy> change;
  for (const std::string& name : policies.names()) {
    const auto field =
        std::find_if(kFields.begin(), kFields.end(), [&name](const Field& one) { return one.name == name; });
    if (field == kFields.end() || (*field).*level == nullptr) {
      std::string known;
      for (const Field& other : kFields) {
        if (other.*level != nullptr) known += concat(known.empty() ? "" : ", ", other.name);
      }
      fail(HttpStatus::bad_request, "a ", owner, " has no policy ", quote(name), "; it has ", known);
    }
    const std::optional<JsonInput> given = policies.find(name);
    change.values.emplace_back((*field).*level, given ? Value(read_value(*field, *given)) : Value());
  }
  return change;
}

class View {
 public:
  void add(const Field& field, const Value& own, const Value& in_force, std::string_view source) {
    own_.add(field.name, value_json(field, own));
    in_force_.add(field.name, value_json(field, in_force));
    if (in_force) sources_.add(field.name, source);
  }
  Json json() const { return Json::object({{"own", own_}, {"in_force", in_force_}, {"sources", sources_}}); }

 private:
  Json own_ = Json::object();
  Json in_force_ = Json::object();
  Json sources_ = Json::object();
};

Value default_of(const Field& field, const TopicDefaults& defaults) {
  if (field.of_namespace == &N::deduplication) return {};  // A setting of another handler's.
  if (field.of_namespace == &N::auto_create_topics) return defaults.made_by_use ? 1 : 0;
  if (field.of_topic == nullptr) return -1;
  return (defaults.policy.*field.of_topic).value_or(field.type == Type::action ? 0 : -1);
}

}  // namespace

PolicyChange<N> namespace_change(const JsonInput& policies) {
  return read_change<N>(policies, &Field::of_namespace, "namespace");
}

PolicyChange<T> topic_change(const JsonInput& policies) { return read_change<T>(policies, &Field::of_topic, "topic"); }

Json own_policies(const NamespacePolicy& policy) {
  Json own = Json::object();
  for (const Field& field : kFields) {
    if (field.of_namespace != nullptr) own.add(field.name, value_json(field, policy.*field.of_namespace));
  }
  return own;
}

Json policy_view(const Call& call, const NamespacePolicy& policy) {
  const TopicDefaults defaults = call.broker().topic_defaults();
  View view;
  for (const Field& field : kFields) {
    if (field.of_namespace == nullptr) continue;
    const Value& own = policy.*field.of_namespace;
    view.add(field, own, own ? own : default_of(field, defaults), own ? "namespace" : "broker");
  }
  return view.json();
}

Json policy_view(const Call& call, const Topic& topic) {
  const TopicDefaults defaults = call.broker().topic_defaults();
  const TopicPolicy inherited = call.client().tenancy().policy_in_force(topic);
  const TopicPolicy applied = applied_policy(call, topic);
  View view;
  for (const Field& field : kFields) {
    if (field.of_topic == nullptr) continue;
    const Value& own = topic.policy.*field.of_topic;
    const bool is_retention = field.of_topic == &T::retention_ms || field.of_topic == &T::retention_bytes;
    if (is_retention && topic.policy.cleanup == Cleanup::compaction) {
      view.add(field, own, -1, "topic");
      continue;
    }
    const Value& in_force = applied.*field.of_topic;
    const char* above = inherited.*field.of_topic ? "namespace" : "broker";
    view.add(field, own, in_force ? in_force : default_of(field, defaults), own ? "topic" : above);
  }
  return view.json();
}

}  // namespace braid::admin::own
