#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "braid/result.h"
#include "braid/types.h"

namespace braid {

// From 1 up, across all namespaces. An id never comes to mean another schema.
using SchemaId = std::int32_t;
// Versions count from 1 within their subject.
inline constexpr std::int32_t kLatestVersion = -1;

// These three are stored on disk: never renumber.
enum class SchemaLanguage : std::uint8_t {
  avro,
  json_schema,
  protobuf,  // The text of a .proto file. A FileDescriptorProto in base64 is taken too, and becomes text.
  opaque,    // Any bytes, or none. Compatible only with itself, but see braid/pulsar_schemas.h.
};

// What a new version must do. Backward: read what the latest wrote. Forward: write what the latest can
// read. Full: both. The transitive forms ask the same of every version that is not deleted.
enum class Compatibility : std::uint8_t {
  none,
  backward,
  backward_transitive,
  forward,
  forward_transitive,
  full,
  full_transitive,
  frozen,  // There can be no second version.
};

// Whether an Avro record can be read as one of another name. The specification says no, and Pulsar says yes.
enum class RecordNames : std::uint8_t { compared, ignored };

enum class SchemaMode : std::uint8_t {
  read_write,
  read_only,
  read_only_override,  // On a namespace, read_only whatever its subjects say.
  import,              // New versions bring their ids, and are not checked for compatibility.
};

// A named series of versions. A topic's values are described by the subject "TOPIC-value" of its
// namespace, and its keys by "TOPIC-key".
struct SchemaSubject {
  std::string space;
  std::string name;

  auto operator<=>(const SchemaSubject&) const = default;
};

// A version in the same namespace, under the name by which the text imports it.
struct SchemaReference {
  std::string name;
  std::string subject;
  std::int32_t version = kLatestVersion;  // Fixed when the schema is added.

  auto operator<=>(const SchemaReference&) const = default;
};

struct SchemaDefinition {
  SchemaLanguage language = SchemaLanguage::avro;
  // Empty if records are encoded in the language's own way. Otherwise a handler's word for how they
  // are, such as "json" or "int64". Schemas of different encodings are neither equal nor compatible.
  std::string encoding;
  std::string text;
  std::vector<SchemaReference> references;
};

// Definitions in one namespace that differ only in spelling are one schema, with the first one's text.
struct Schema : SchemaDefinition {
  SchemaId id = 0;
  std::string space;
};

struct SchemaVersion {
  std::string subject;
  std::int32_t number = 0;
  std::shared_ptr<const Schema> schema;
  Timestamp added_at = 0;
  std::map<std::string, std::string> properties;  // Kept for handlers; the core gives them no meaning.
  bool deleted = false;                           // It can still be found by id.
};

// Any thread may hold these.
using SchemaPtr = std::shared_ptr<const Schema>;
using SchemaVersionPtr = std::shared_ptr<const SchemaVersion>;

// What a subject leaves unset comes from its namespace, and then is backward, read_write and false.
struct SchemaRules {
  std::optional<Compatibility> compatibility;
  std::optional<SchemaMode> mode;
  std::optional<bool> normalize;  // Kept for handlers.

  bool operator==(const SchemaRules&) const = default;
};

struct SchemaRulesChange {
  SchemaRules set;
  bool unset_checks = false;  // Compatibility and normalize.
  bool unset_mode = false;
  bool force = false;  // Start an import although there are versions.
};

struct NewSchemaVersion {
  SchemaDefinition definition;
  std::map<std::string, std::string> properties;
  std::optional<Compatibility> compatibility;  // In place of the subject's.
  std::optional<SchemaId> id;                  // Needed in import mode, and refused in any other.
  std::optional<std::int32_t> number;          // Outside import mode, it must be the next.
  RecordNames record_names = RecordNames::compared;
};

enum class Deleted : std::uint8_t { hidden, shown };
enum class SchemaRemoval : std::uint8_t { soft, permanent };

// The broker's one schema store. Look-ups use this shard's copy. Changes take effect one at a time, and
// complete once they are durable and every shard has them.
//
// The Authorizer is asked about the kind "schema" with the subject's name: describe to look up or to refer,
// produce to add, admin for the rest. Lists leave out what the user may not describe. A call that takes a
// definition fails as invalid_argument if that is no schema, and as too_large past a limit on its size.
class Schemas {
 public:
  virtual ~Schemas() = default;

  // Fails as not_found unless the user may describe a subject that has it.
  virtual Result<SchemaPtr> find(std::string_view space, SchemaId id) const = 0;
  virtual std::vector<SchemaVersionPtr> uses_of(std::string_view space, SchemaId id, Deleted deleted) const = 0;
  // By name.
  virtual std::vector<std::string> subjects(std::string_view space, Deleted deleted) const = 0;
  // Oldest first. Empty for an unknown subject.
  virtual Result<std::vector<SchemaVersionPtr>> versions(const SchemaSubject& subject, Deleted deleted) const = 0;
  virtual Result<SchemaVersionPtr> version(const SchemaSubject& subject, std::int32_t number,
                                           Deleted deleted) const = 0;
  // The schemas that refer to a version.
  virtual std::vector<SchemaId> referrers(const SchemaSubject& subject, std::int32_t number, Deleted deleted) const = 0;
  // With an empty name, the namespace's.
  virtual Result<SchemaRules> own_rules(const SchemaSubject& subject) const = 0;
  // Every field is set.
  virtual Result<SchemaRules> rules_in_force(const SchemaSubject& subject) const = 0;

  // These four parse schemas, so keep them off the path of each record.
  virtual Result<SchemaVersionPtr> look_up(const SchemaSubject& subject, const SchemaDefinition& definition,
                                           Deleted deleted) const = 0;
  // Why `definition` may not follow the subject's versions, or only version `against`. Empty if it may.
  virtual Result<std::vector<std::string>> check(const SchemaSubject& subject, const SchemaDefinition& definition,
                                                 std::optional<std::int32_t> against) const = 0;
  // The same for all of them at `level`, whatever the subject's rules say.
  virtual Result<std::vector<std::string>> check_at(const SchemaSubject& subject, const SchemaDefinition& definition,
                                                    Compatibility level, RecordNames record_names) const = 0;
  // A Protobuf schema's FileDescriptorProto, in base64.
  virtual Result<std::string> descriptor(const Schema& schema) const = 0;

  // Gives the version that has this schema already, if there is one. Fails as conflict if it is not
  // compatible, fenced if the mode forbids it, already_exists if the id or number means another schema.
  virtual void add(SchemaSubject subject, NewSchemaVersion version, Done<SchemaVersionPtr> done) = 0;
  // Removes one version, or all, and gives their numbers. Fails as not_found, fenced, busy while a schema
  // refers to one, and out_of_sequence for a permanent removal that no soft one came before.
  virtual void remove(SchemaSubject subject, std::optional<std::int32_t> number, SchemaRemoval removal,
                      Done<std::vector<std::int32_t>> done) = 0;
  // Gives the subject's own rules as they were before. Fails as fenced.
  virtual void change_rules(SchemaSubject subject, SchemaRulesChange change, Done<SchemaRules> done) = 0;
};

}  // namespace braid
