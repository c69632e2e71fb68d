#include "braid/pulsar_schemas.h"

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "avro_inlining.h"
#include "braid/bytes.h"
#include "braid/text.h"

namespace braid {
namespace {

using Json = nlohmann::json;
using Type = PulsarSchemaType;
using Properties = std::map<std::string, std::string>;

struct Kind {
  std::string_view name;
  std::string_view encoding;  // Stored on disk: never change one.
};

// By type.
constexpr std::array<Kind, 23> kKinds{{
    {"NONE", "bytes"},
    {"STRING", "string"},
    {"JSON", "json"},
    {"PROTOBUF", "protobuf"},
    {"AVRO", ""},
    {"BOOLEAN", "boolean"},
    {"INT8", "int8"},
    {"INT16", "int16"},
    {"INT32", "int32"},
    {"INT64", "int64"},
    {"FLOAT", "float"},
    {"DOUBLE", "double"},
    {"DATE", "date"},
    {"TIME", "time"},
    {"TIMESTAMP", "timestamp"},
    {"KEY_VALUE", kKeyValueEncoding},
    {"INSTANT", "instant"},
    {"LOCAL_DATE", "local-date"},
    {"LOCAL_TIME", "local-time"},
    {"LOCAL_DATE_TIME", "local-date-time"},
    {"PROTOBUF_NATIVE", kProtobufNativeEncoding},
    {"AUTO_CONSUME", "auto-consume"},
    {"EXTERNAL", "external"},
}};

// A version's properties: the data as it was given, since the store keeps one spelling of each schema, and Pulsar's
// own behind a prefix.
constexpr const char* kDataProperty = "pulsar-data";
constexpr std::string_view kPropertyPrefix = "pulsar:";

constexpr std::size_t kMaxDataBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxProperties = 500;
constexpr std::size_t kMaxPropertyBytes = std::size_t{60} << 10;
constexpr std::uint32_t kNoPart = 0xffff'ffff;

Error invalid(std::string message) { return {Errc::invalid_argument, std::move(message)}; }

SchemaLanguage language_of(Type type) {
  const bool in_avro = type == Type::avro || type == Type::json || type == Type::protobuf;
  return in_avro ? SchemaLanguage::avro : SchemaLanguage::opaque;
}

Type type_of(const SchemaDefinition& definition) {
  const auto* kind = std::ranges::find(kKinds, definition.encoding, &Kind::encoding);
  const auto type = static_cast<Type>(kind - kKinds.begin());
  return kind != kKinds.end() && language_of(type) == definition.language ? type : Type::none;
}

std::string property_or(const Properties& properties, const std::string& name, const char* fallback) {
  const auto found = properties.find(name);
  return found == properties.end() ? fallback : found->second;
}

// `side` is "key" or "value".
Result<PulsarSchema> part_of(const PulsarSchema& whole, std::string_view side, std::string data) {
  const Result<Type> type = parse_pulsar_type(property_or(whole.properties, concat(side, ".schema.type"), "BYTES"));
  if (!type) return type.error();
  PulsarSchema part{.type = *type, .data = std::move(data)};
  if (part.type != Type::key_value) return part;
  const Json properties =
      Json::parse(property_or(whole.properties, concat(side, ".schema.properties"), "{}"), nullptr, false);
  if (!properties.is_object()) return invalid("its properties are not a JSON object");
  for (const auto& [name, value] : properties.items()) {
    if (value.is_string()) part.properties[name] = value.get<std::string>();
  }
  return part;
}

Result<SchemaDefinition> definition_of(const PulsarSchema& schema, int depth);

Result<std::string> pair_text(const PulsarSchema& schema, int depth) {
  if (depth >= kMaxKeyValueDepth) {
    return Error{Errc::too_large, concat("key-value schemas are nested more than ", kMaxKeyValueDepth, " deep")};
  }
  const Result<PulsarSchemaPair> pair = split_pulsar_pair(schema.data);
  if (!pair) return pair.error();
  const std::string layout = property_or(schema.properties, "kv.encoding.type", "INLINE");
  if (layout != "INLINE" && layout != "SEPARATED") {
    return invalid(concat("kv.encoding.type is INLINE or SEPARATED, not ", quote(layout)));
  }
  Json text{{"layout", layout}};
  for (const auto& [side, data] : {std::pair{"key", &pair->key}, std::pair{"value", &pair->value}}) {
    const Result<PulsarSchema> part = part_of(schema, side, *data);
    const Result<SchemaDefinition> definition = part ? definition_of(*part, depth + 1) : part.error();
    if (!definition) return Error{definition.error().code, concat("the ", side, ": ", definition.error().message)};
    if (!is_utf8(definition->text)) return invalid(concat("the ", side, ": its definition is not UTF-8"));
    text[side] = {{"avro", definition->language == SchemaLanguage::avro},
                  {"encoding", definition->encoding},
                  {"text", definition->text}};
  }
  return text.dump();
}

Result<SchemaDefinition> definition_of(const PulsarSchema& schema, int depth) {
  const auto index = static_cast<std::size_t>(schema.type);
  if (index >= kKinds.size()) return invalid("the schema's type is unknown");
  SchemaDefinition definition{language_of(schema.type), std::string(kKinds[index].encoding)};
  switch (schema.type) {
    case Type::avro:
    case Type::json:
    case Type::protobuf:
    case Type::protobuf_native:
      definition.text = schema.data;
      return definition;
    case Type::key_value: {
      Result<std::string> text = pair_text(schema, depth);
      if (!text) return text.error();
      definition.text = std::move(*text);
      return definition;
    }
    case Type::auto_consume:
      return invalid("AUTO_CONSUME stands for a topic's schema, and cannot be one");
    case Type::none:
    case Type::external:
      return definition;
    default:
      // Python's client writes its lack of a definition as JSON.
      if (schema.data.empty() || schema.data == "null") return definition;
      return invalid(concat("a schema of type ", kKinds[index].name, " takes no definition"));
  }
}

Status check_sizes(const PulsarSchema& schema) {
  if (schema.data.size() > kMaxDataBytes) {
    return Error{Errc::too_large,
                 concat("the schema has ", schema.data.size(), " bytes; the limit is ", kMaxDataBytes)};
  }
  std::size_t bytes = 0;
  for (const auto& [name, value] : schema.properties) bytes += name.size() + value.size();
  if (schema.properties.size() <= kMaxProperties && bytes <= kMaxPropertyBytes) return {};
  return Error{Errc::too_large,
               concat("a schema can have ", kMaxProperties, " properties of ", kMaxPropertyBytes, " bytes in all")};
}

}  // namespace

std::string_view pulsar_type_name(PulsarSchemaType type) { return kKinds.at(static_cast<std::size_t>(type)).name; }

Result<PulsarSchemaType> parse_pulsar_type(std::string_view name) {
  if (name == "BYTES") return Type::none;
  const auto* kind = std::ranges::find(kKinds, name, &Kind::name);
  if (kind == kKinds.end()) return invalid(concat(quote(name), " is not a type of schema"));
  return static_cast<Type>(kind - kKinds.begin());
}

Result<PulsarSchemaPair> split_pulsar_pair(std::string_view data) {
  ByteReader in(data);
  const auto take = [&in] {
    const auto size = in.read<std::uint32_t>();
    return std::string(in.bytes(size == kNoPart ? 0 : size));
  };
  PulsarSchemaPair pair{take(), take()};
  if (!in.ok() || !in.empty()) return invalid("a key-value schema is two definitions, each behind a size of 4 bytes");
  return pair;
}

std::string join_pulsar_pair(const PulsarSchemaPair& pair) {
  std::string data;
  ByteWriter out(data);
  for (const std::string* part : {&pair.key, &pair.value}) {
    out.write<std::uint32_t>(static_cast<std::uint32_t>(part->size()));
    out.bytes(*part);
  }
  return data;
}

SchemaSubject value_subject_of(const TopicName& topic) { return {topic.space, topic.local + "-value"}; }

std::string pulsar_version_bytes(const SchemaVersion& version) {
  std::string bytes;
  ByteWriter(bytes).write<std::int64_t>(pulsar_version_of(version));
  return bytes;
}

std::optional<std::int32_t> number_of_pulsar_version(std::int64_t version) {
  if (version < 0 || version >= std::numeric_limits<std::int32_t>::max()) return std::nullopt;
  return static_cast<std::int32_t>(version + 1);
}

std::optional<std::int32_t> number_of_pulsar_version(std::string_view bytes) {
  if (bytes.size() != sizeof(std::int64_t)) return std::nullopt;
  return number_of_pulsar_version(ByteReader(bytes).read<std::int64_t>());
}

Result<NewSchemaVersion> from_pulsar_schema(const PulsarSchema& schema) {
  if (const Status bounded = check_sizes(schema); !bounded) return bounded.error();
  Result<SchemaDefinition> definition = definition_of(schema, 0);
  if (!definition) return definition.error();
  NewSchemaVersion version{std::move(*definition), {{kDataProperty, schema.data}}};
  version.record_names = RecordNames::ignored;
  for (const auto& [name, value] : schema.properties) version.properties[concat(kPropertyPrefix, name)] = value;
  return version;
}

Result<PulsarSchema> to_pulsar_schema(const Schemas& schemas, const SchemaVersion& version) {
  const Schema& stored = *version.schema;
  PulsarSchema schema{.type = type_of(stored)};
  for (const auto& [name, value] : version.properties) {
    if (name.starts_with(kPropertyPrefix)) schema.properties[name.substr(kPropertyPrefix.size())] = value;
  }
  if (const auto given = version.properties.find(kDataProperty); given != version.properties.end()) {
    schema.data = given->second;
  } else if (stored.language == SchemaLanguage::avro && !stored.references.empty()) {
    Result<std::string> whole = inline_avro_references(schemas, stored);
    if (!whole) return whole.error();
    schema.data = std::move(*whole);
  } else {
    schema.data = stored.text;
  }
  if (stored.language == SchemaLanguage::json_schema) schema.properties["schemaType"] = "JSON";
  if (stored.language == SchemaLanguage::protobuf) schema.properties["schemaType"] = "PROTOBUF";
  return schema;
}

Result<Compatibility> pulsar_compatibility(const Schemas& schemas, const SchemaSubject& subject) {
  const Result<SchemaRules> in_force = schemas.rules_in_force(subject);
  if (!in_force) return in_force.error();
  if (in_force->compatibility != Compatibility::backward) return *in_force->compatibility;
  // That is also the store's own default.
  for (const SchemaSubject& owner : {subject, SchemaSubject{subject.space, ""}}) {
    if (const Result<SchemaRules> own = schemas.own_rules(owner); own && own->compatibility) return *own->compatibility;
  }
  return Compatibility::full;
}

void add_pulsar_schema(Schemas& schemas, SchemaSubject subject, const PulsarSchema& schema,
                       Done<SchemaVersionPtr> done) {
  Result<NewSchemaVersion> version = from_pulsar_schema(schema);
  if (!version) return done(version.error());
  const Result<Compatibility> level = pulsar_compatibility(schemas, subject);
  if (!level) return done(level.error());
  // Every producer of every partition asks, and changes wait in one queue.
  Result<SchemaVersionPtr> known = schemas.look_up(subject, version->definition, Deleted::hidden);
  if (!known.is(Errc::not_found)) return done(std::move(known));
  version->compatibility = *level;
  schemas.add(std::move(subject), std::move(*version), std::move(done));
}

Status check_pulsar_schema(const Schemas& schemas, const SchemaSubject& subject, const PulsarSchema& schema,
                           Compatibility level) {
  const Result<NewSchemaVersion> version = from_pulsar_schema(schema);
  if (!version) return version.error();
  const Result<std::vector<std::string>> objections =
      schemas.check_at(subject, version->definition, level, version->record_names);
  if (!objections) return objections.error();
  std::string causes;
  for (const std::string& cause : *objections) causes += concat(causes.empty() ? "" : "; ", cause);
  if (causes.empty()) return {};
  return Error{Errc::conflict,
               concat("the schema is incompatible with one of subject ", quote(subject.name), ": ", causes)};
}

}  // namespace braid
