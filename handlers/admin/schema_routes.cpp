#include "admin/schema_routes.h"

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "admin/call.h"
#include "braid/pulsar_schemas.h"

namespace braid::admin {
namespace {

constexpr std::size_t kMaxListBytes = std::size_t{64} << 20;
constexpr int kAccepted = 202;
constexpr std::int64_t kNoVersion = -1;

// In the order of Compatibility.
using Names = std::array<std::string_view, 8>;
constexpr Names kStrategies{"ALWAYS_COMPATIBLE",  "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD",
                            "FORWARD_TRANSITIVE", "FULL",     "FULL_TRANSITIVE",     "ALWAYS_INCOMPATIBLE"};
// Of the older setting, which pulsarctl still uses.
constexpr Names kAutoUpdateStrategies{"AlwaysCompatible",  "Backward", "BackwardTransitive", "Forward",
                                      "ForwardTransitive", "Full",     "FullTransitive",     "AutoUpdateDisabled"};
constexpr std::string_view kUnset = "UNDEFINED";

Json name_of(std::optional<Compatibility> level, const Names& names = kStrategies) {
  return level ? Json(names.at(static_cast<std::size_t>(*level))) : Json();
}

// A topic can have schemas before it exists, and its partitions share them.
SchemaSubject subject_of(const Call& call) {
  const TopicName name = call.topic_name();
  const Result<PulsarTopic> found = find_pulsar_topic(call.client(), name);
  return value_subject_of(found ? found->topic->name : name);
}

[[noreturn]] void refuse_schema(const Error& error) {
  if (error.code != Errc::invalid_argument && error.code != Errc::too_large) throw Failure(error);
  fail(HttpStatus::unprocessable, "invalid schema: ", error.message);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// The members of a valid JSON object as they are spelt, by their names with the quotes.
std::map<std::string_view, std::string_view> spelt_members(std::string_view object) {
  std::map<std::string_view, std::string_view> members;
  std::string_view name;
  std::size_t start = 1;
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 1; at < object.size(); ++at) {
    const char next = object[at];
    if (in_string) {
      if (next == '\\') ++at;
      in_string = next != '"';
    } else if (depth == 0 && (next == ':' || next == ',' || next == '}')) {
      (next == ':' ? name : members[name]) = trimmed(object.substr(start, at - start));
      start = at + 1;
    } else if (next == '{' || next == '[') {
      ++depth;
    } else if (next == '}' || next == ']') {
      --depth;
    } else {
      in_string = next == '"';
    }
  }
  return members;
}

// Over HTTP a key-value schema is {"key", "value"}, with "" for a part that has no definition.
std::string pair_from_text(std::string_view text) {
  text = trimmed(text);
  const bool is_object = text.starts_with('{') && nlohmann::json::accept(text);
  const auto members = spelt_members(is_object ? text : "");
  const auto part = [&](std::string_view name) {
    const auto found = members.find(name);
    if (found == members.end()) refuse_schema({Errc::invalid_argument, concat("it is no JSON object with a ", name)});
    return std::string(found->second == R"("")" ? "" : found->second);
  };
  return join_pulsar_pair({part(R"("key")"), part(R"("value")")});
}

std::string pair_as_text(std::string_view data) {
  const PulsarSchemaPair pair = require(split_pulsar_pair(data));
  const auto part = [](const std::string& text) {
    return text != "null" && nlohmann::json::accept(text) ? text : R"("")";
  };
  return concat(R"({"key":)", part(pair.key), R"(,"value":)", part(pair.value), '}');
}

PulsarSchema schema_in_body(const Call& call) {
  const JsonInput body = call.body();
  const Result<PulsarSchemaType> type = parse_pulsar_type(body.at("type").text());
  if (!type) refuse_schema(type.error());
  PulsarSchema schema{.type = *type};
  if (const auto data = body.find("schema")) schema.data = data->text();
  if (const auto properties = body.find("properties")) schema.properties = properties->text_map();
  if (schema.type == PulsarSchemaType::key_value) schema.data = pair_from_text(schema.data);
  return schema;
}

Json describe(const Call& call, const SchemaVersion& version) {
  const PulsarSchema schema = require(to_pulsar_schema(call.client().schemas(), version));
  return Json::object({{"version", pulsar_version_of(version)},
                       {"type", pulsar_type_name(schema.type)},
                       {"timestamp", version.added_at},
                       {"data", schema.type == PulsarSchemaType::key_value ? pair_as_text(schema.data) : schema.data},
                       {"properties", schema.properties}});
}

void get_schema(Call& call) {
  std::int32_t number = kLatestVersion;
  if (call.has("version")) {
    using Limits = std::numeric_limits<std::int64_t>;
    number = number_of_pulsar_version(call.number("version", Limits::min(), Limits::max())).value_or(0);
  }
  const Result<SchemaVersionPtr> version = call.client().schemas().version(subject_of(call), number, Deleted::hidden);
  if (version.is(Errc::not_found)) {
    fail(HttpStatus::not_found, "the topic has no schema",
         call.has("version") ? concat(" of version ", call.parameter("version")) : "");
  }
  call.answer(describe(call, *require(version)));
}

void list_schemas(Call& call) {
  Json all = Json::list();
  for (const SchemaVersionPtr& version : require(call.client().schemas().versions(subject_of(call), Deleted::hidden))) {
    if (all.push(describe(call, *version)).text().size() > kMaxListBytes) {
      fail(HttpStatus::precondition_failed, "the schemas are over ", kMaxListBytes, " bytes; ask for one version");
    }
  }
  call.answer(Json::object({{"getSchemaResponses", all}}));
}

void upload_schema(Call& call) {
  add_pulsar_schema(call.client().schemas(), subject_of(call), schema_in_body(call),
                    call.on_result<SchemaVersionPtr>([&call](const Result<SchemaVersionPtr>& added) {
                      if (!added) refuse_schema(added.error());
                      call.answer(Json::object({{"version", Json::object({{"version", pulsar_version_of(**added)}})}}));
                    }));
}

using Removed = std::vector<std::int32_t>;

void erase_schemas(Call& call, const SchemaSubject& subject) {
  Schemas& schemas = call.client().schemas();
  // The store forgets a subject's level with its last version, but to Pulsar that is the topic's policy.
  const SchemaRulesChange restore{{.compatibility = require(schemas.own_rules(subject)).compatibility}};
  schemas.remove(subject, std::nullopt, SchemaRemoval::permanent,
                 call.on_result<Removed>([&call, &schemas, subject, restore](const Result<Removed>& removed) {
                   if (!removed && !removed.is(Errc::not_found)) throw Failure(removed.error());
                   schemas.change_rules(subject, restore, call.then<SchemaRules>([&call](const SchemaRules& /*old*/) {
                     call.answer(Json::object({{"version", kNoVersion}}));
                   }));
                 }));
}

void delete_schemas(Call& call) {
  const SchemaSubject subject = subject_of(call);
  const bool force = call.flag("force");
  call.client().schemas().remove(subject, std::nullopt, SchemaRemoval::soft,
                                 call.on_result<Removed>([&call, subject, force](const Result<Removed>& removed) {
                                   if (!removed && !removed.is(Errc::not_found)) throw Failure(removed.error());
                                   if (force) return erase_schemas(call, subject);
                                   call.answer(Json::object({{"version", removed ? removed->back() - 1 : kNoVersion}}));
                                 }));
}

void test_compatibility(Call& call) {
  const Schemas& schemas = call.client().schemas();
  const SchemaSubject subject = subject_of(call);
  const Compatibility level = require(pulsar_compatibility(schemas, subject));
  const Status checked = check_pulsar_schema(schemas, subject, schema_in_body(call), level);
  if (!checked && !checked.is(Errc::conflict)) refuse_schema(checked.error());
  const Json verdict = Json::object({{"compatibility", static_cast<bool>(checked)},
                                     {"schemaCompatibilityStrategy", name_of(level)},
                                     {"reason", checked ? Json() : Json(checked.error().message)}});
  call.send({.status = kAccepted, .body = verdict.text()});
}

void find_version(Call& call) {
  const Result<NewSchemaVersion> wanted = from_pulsar_schema(schema_in_body(call));
  if (!wanted) refuse_schema(wanted.error());
  const Result<SchemaVersionPtr> found =
      call.client().schemas().look_up(subject_of(call), wanted->definition, Deleted::hidden);
  if (!found && !found.is(Errc::not_found)) refuse_schema(found.error());
  call.answer(Json::object({{"version", found ? pulsar_version_of(**found) : kNoVersion}}));
}

SchemaSubject owner_of_strategy(const Call& call) {
  return call.has("topic") ? value_subject_of(call.topic().topic->name) : SchemaSubject{call.space(), ""};
}

std::optional<Compatibility> own_level(const Call& call) {
  return require(call.client().schemas().own_rules(owner_of_strategy(call))).compatibility;
}

void set_level(Call& call, std::optional<Compatibility> level) {
  Schemas& schemas = call.client().schemas();
  const SchemaSubject owner = owner_of_strategy(call);
  const SchemaRulesChange change{
      .set = {.compatibility = level, .normalize = require(schemas.own_rules(owner)).normalize}, .unset_checks = true};
  schemas.change_rules(owner, change, call.then_finish<SchemaRules>());
}

void set_strategy(Call& call, const Names& names) {
  const JsonInput body = call.body();
  const std::string name = body.is_null() ? std::string(kUnset) : body.text();
  if (name == kUnset) return set_level(call, std::nullopt);
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) {
    std::string known;
    for (const std::string_view each : names) known += concat(each, ", ");
    fail(HttpStatus::bad_request, quote(name), " is none of ", known, kUnset);
  }
  set_level(call, static_cast<Compatibility>(found - names.begin()));
}

void get_namespace_strategy(Call& call) {
  const std::optional<Compatibility> level = own_level(call);
  call.answer(level ? name_of(level) : Json(kUnset));
}

void get_topic_strategy(Call& call) {
  if (!call.flag("applied")) return call.answer(name_of(own_level(call)));
  call.answer(name_of(require(pulsar_compatibility(call.client().schemas(), owner_of_strategy(call)))));
}

}  // namespace

void add_schema_routes(Api& api) {
  const std::string topic = "/schemas/{tenant}/{namespace}/{topic}";
  api.route("GET", topic + "/schema", get_schema);
  api.route("GET", topic + "/schema/{version}", get_schema);
  api.route("GET", topic + "/schemas", list_schemas);
  api.route("POST", topic + "/schema", upload_schema);
  api.route("DELETE", topic + "/schema", delete_schemas);
  api.route("POST", topic + "/compatibility", test_compatibility);
  api.route("POST", topic + "/version", find_version);

  const std::string strategy = "/schemaCompatibilityStrategy";
  api.namespace_route("GET", strategy, get_namespace_strategy);
  api.namespace_route("PUT", strategy, [](Call& call) { set_strategy(call, kStrategies); });
  api.topic_route("GET", strategy, get_topic_strategy);
  api.topic_route("PUT", strategy, [](Call& call) { set_strategy(call, kStrategies); });
  api.topic_route("DELETE", strategy, [](Call& call) { set_level(call, std::nullopt); });

  const std::string older = "/schemaAutoUpdateCompatibilityStrategy";
  api.namespace_route("GET", older, [](Call& call) { call.answer(name_of(own_level(call), kAutoUpdateStrategies)); });
  api.namespace_route("PUT", older, [](Call& call) { set_strategy(call, kAutoUpdateStrategies); });
}

}  // namespace braid::admin
