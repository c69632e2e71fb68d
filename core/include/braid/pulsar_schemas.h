#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "braid/schemas.h"
#include "braid/topic.h"

// A topic's schemas as Pulsar's clients and tools see them, kept in the broker's one store.
namespace braid {

// As on the wire.
enum class PulsarSchemaType : std::uint8_t {
  none,
  string,
  json,
  protobuf,
  avro,
  boolean,
  int8,
  int16,
  int32,
  int64,
  float32,
  float64,
  date,
  time,
  timestamp,
  key_value,
  instant,
  local_date,
  local_time,
  local_date_time,
  protobuf_native,
  auto_consume,
  external,
};

// The names in the admin API and in a key-value schema's properties, such as "KEY_VALUE". "BYTES" is none.
std::string_view pulsar_type_name(PulsarSchemaType type);
Result<PulsarSchemaType> parse_pulsar_type(std::string_view name);

struct PulsarSchema {
  std::string name;  // Not stored.
  PulsarSchemaType type = PulsarSchemaType::none;
  std::string data;
  std::map<std::string, std::string> properties;
};

// The data of a key-value schema: the data of two others.
struct PulsarSchemaPair {
  std::string key;
  std::string value;
};

Result<PulsarSchemaPair> split_pulsar_pair(std::string_view data);
std::string join_pulsar_pair(const PulsarSchemaPair& pair);

// Encodings of the opaque language that the store looks into. The text of the first is Pulsar's, and its versions are
// compatible while their root message has one name. That of the second is {"layout", "key", "value"}, the last two each
// {"avro", "encoding", "text"}, and its versions are compatible if both parts are.
inline constexpr std::string_view kProtobufNativeEncoding = "protobuf-native";
inline constexpr std::string_view kKeyValueEncoding = "key-value";
inline constexpr int kMaxKeyValueDepth = 4;

// "TOPIC-value". A persistent topic and a non-persistent one of the same name share it.
SchemaSubject value_subject_of(const TopicName& topic);

// Pulsar counts versions from 0, and sends them as 8 bytes. kLatestVersion is none of them.
inline std::int64_t pulsar_version_of(const SchemaVersion& version) { return version.number - 1; }
std::string pulsar_version_bytes(const SchemaVersion& version);
// The store's number. Unset for what can name no version.
std::optional<std::int32_t> number_of_pulsar_version(std::int64_t version);
std::optional<std::int32_t> number_of_pulsar_version(std::string_view bytes);

// What the store takes, without a level. Fails as invalid_argument or too_large.
Result<NewSchemaVersion> from_pulsar_schema(const PulsarSchema& schema);
// With the data and properties that Pulsar's client gave. An Avro schema's references are written into it. A language
// that Pulsar lacks has the type none. Fails as too_large, or if the user may not describe a reference.
Result<PulsarSchema> to_pulsar_schema(const Schemas& schemas, const SchemaVersion& version);

// The subject's level, else its namespace's, else full.
Result<Compatibility> pulsar_compatibility(const Schemas& schemas, const SchemaSubject& subject);

// Schemas::add() at that level. `done` may run before this returns.
void add_pulsar_schema(Schemas& schemas, SchemaSubject subject, const PulsarSchema& schema,
                       Done<SchemaVersionPtr> done);

// Fails as conflict, with the causes, unless `schema` could follow the subject's versions at `level`.
Status check_pulsar_schema(const Schemas& schemas, const SchemaSubject& subject, const PulsarSchema& schema,
                           Compatibility level);

}  // namespace braid
