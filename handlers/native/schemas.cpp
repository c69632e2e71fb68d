#include "native/schemas.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "braid/operations.h"
#include "braid/pulsar_names.h"
#include "braid/text.h"
#include "native/frames.h"

namespace braid::native {
namespace {

struct SchemaField {
  enum : FieldNumber { kName = 1, kData = 3, kType = 4, kProperties = 5 };
};
struct PropertyField {
  enum : FieldNumber { kName = 1, kValue = 2 };
};
// GET_SCHEMA and GET_OR_CREATE_SCHEMA, and their responses.
struct Question {
  enum : FieldNumber { kRequest = 1, kTopic = 2, kVersion = 3, kSchema = 3 };
};
struct Answer {
  enum : FieldNumber { kRequest = 1, kSchema = 4, kVersionFound = 5, kVersionRegistered = 4 };
};

// A client subscribes to each partition, so looking at them all each time would take the square of their number.
constexpr PartitionIndex kMaxPartitionsProbed = 32;

// Clients give up on IncompatibleSchema, and Pulsar says that of all that is wrong with a schema.
Error as_incompatible(Error error) {
  const bool lasting = error.code == Errc::invalid_argument || error.code == Errc::too_large ||
                       error.code == Errc::limit_reached || error.code == Errc::fenced;
  if (lasting) error.code = Errc::conflict;
  return error;
}

void refuse(Link& link, std::uint64_t request, const Error& error, Command response) {
  const bool incompatible = error.code == Errc::conflict;
  link.replies.error(
      request, incompatible ? Refusal{ServerError::incompatible_schema, error.message} : refusal_for(error), response);
}

// A consumer must read what was written; only the transitive levels that include that ask for more.
Compatibility level_for_consumers(Compatibility level) {
  using enum Compatibility;
  return level == forward || level == forward_transitive || level == full ? backward : level;
}

// Whether one of the first partitions, from `index` on, holds records.
void find_records(Client& client, const TopicPtr& topic, PartitionIndex index, Done<bool> done) {
  if (index >= std::min(topic->partitions, kMaxPartitionsProbed)) return done(false);
  Result<std::unique_ptr<Reader>> reader = client.reader(topic, index);
  if (!reader) return done(reader.error());
  Reader& asked = **reader;
  asked.status([&client, topic, index, kept = std::move(*reader),
                done = std::move(done)](const Result<PartitionStatus>& status) mutable {
    if (!status) return done(status.error());
    if (status->end > status->start) return done(true);
    find_records(client, topic, index + 1, std::move(done));
  });
}

void find_use(Client& client, const TopicPtr& topic, Done<bool> done) {
  // Each partition's consumer asks this, and the answer comes from every partition.
  if (topic->partitions > kMaxPartitionsProbed) return find_records(client, topic, 0, std::move(done));
  client.operations().users_of(topic,
                               [&client, topic, done = std::move(done)](const Result<TopicUsers>& users) mutable {
                                 if (users && !users->writers.empty()) return done(true);
                                 find_records(client, topic, 0, std::move(done));
                               });
}

bool has_versions(const Schemas& schemas, const SchemaSubject& subject) {
  return static_cast<bool>(schemas.version(subject, kLatestVersion, Deleted::hidden));
}

Status check_consumer(const Schemas& schemas, const SchemaSubject& subject, const PulsarSchema& schema) {
  const Result<Compatibility> level = pulsar_compatibility(schemas, subject);
  if (!level) return level.error();
  if (*level != Compatibility::none && !has_versions(schemas, subject)) {
    return Error{Errc::conflict,
                 concat("the topic is in use without a schema, so a consumer cannot give it one of type ",
                        pulsar_type_name(schema.type), ". Upload the schema first, or consume bytes")};
  }
  const Status checked = check_pulsar_schema(schemas, subject, schema, level_for_consumers(*level));
  return checked ? checked : as_incompatible(checked.error());
}

Result<TopicName> topic_named(const Link& link, const Fields& command) {
  return parse_pulsar_name(command.text(Question::kTopic), link.client->identity().space);
}

// A deleted version is served to those who name it, since messages that were written with it may be left.
Result<SchemaVersionPtr> version_asked_for(const Link& link, const Fields& command) {
  Result<TopicName> name = topic_named(link, command);
  if (!name) return name.error();
  if (const Result<PulsarTopic> found = find_pulsar_topic(*link.client, *name)) *name = found->topic->name;
  const SchemaSubject subject = value_subject_of(*name);
  const Schemas& schemas = link.client->schemas();
  if (!command.has_text(Question::kVersion)) return schemas.version(subject, kLatestVersion, Deleted::hidden);

  const std::string_view bytes = command.text(Question::kVersion);
  if (bytes.size() != sizeof(std::int64_t)) {
    return Error{Errc::conflict, concat("a schema's version has 8 bytes, not ", bytes.size())};
  }
  const std::optional<std::int32_t> number = number_of_pulsar_version(bytes);
  Result<SchemaVersionPtr> version = schemas.version(subject, number.value_or(0), Deleted::shown);
  if (!version.is(Errc::not_found)) return version;
  return Error{Errc::not_found, concat("the topic has no schema of version ", ByteReader(bytes).read<std::int64_t>())};
}

void add_schema(pbf_writer& body, FieldNumber field, const PulsarSchema& schema) {
  pbf_writer out(body, field);
  add_text(out, SchemaField::kName, schema.name);
  add_text(out, SchemaField::kData, schema.data);
  out.add_uint32(SchemaField::kType, static_cast<std::uint32_t>(schema.type));
  for (const auto& [name, value] : schema.properties) {
    pbf_writer property(out, SchemaField::kProperties);
    add_text(property, PropertyField::kName, name);
    add_text(property, PropertyField::kValue, value);
  }
}

}  // namespace

std::optional<PulsarSchema> schema_in(const Fields& command, FieldNumber field) {
  if (!command.has_text(field)) return std::nullopt;
  const Fields fields(command.text(field));
  // An unknown type stays one, to be refused with the request.
  const auto type = static_cast<PulsarSchemaType>(std::min<std::uint64_t>(fields.number(SchemaField::kType), 0xff));
  if (type == PulsarSchemaType::none || type == PulsarSchemaType::auto_consume) return std::nullopt;
  PulsarSchema schema{std::string(fields.text_or_empty(SchemaField::kName)), type,
                      std::string(fields.text_or_empty(SchemaField::kData))};
  for (const std::string_view bytes : fields.texts(SchemaField::kProperties)) {
    const Fields property(bytes);
    schema.properties[std::string(property.text(PropertyField::kName))] = property.text(PropertyField::kValue);
  }
  return schema;
}

void admit_producer_schema(Link& link, const TopicPtr& topic, std::optional<PulsarSchema> schema,
                           Done<std::string> version_bytes) {
  if (!schema) return version_bytes(std::string());
  add_pulsar_schema(link.client->schemas(), value_subject_of(topic->name), *schema,
                    [done = std::move(version_bytes)](const Result<SchemaVersionPtr>& added) {
                      if (!added) return done(as_incompatible(added.error()));
                      done(pulsar_version_bytes(**added));
                    });
}

void admit_consumer_schema(Link& link, const TopicPtr& topic, std::optional<PulsarSchema> schema, Done<> done) {
  if (!schema) return done({});
  Schemas& schemas = link.client->schemas();
  const SchemaSubject subject = value_subject_of(topic->name);
  if (const Result<NewSchemaVersion> known = from_pulsar_schema(*schema); !known) {
    return done(as_incompatible(known.error()));
  }
  if (has_versions(schemas, subject)) return done(check_consumer(schemas, subject, *schema));

  find_use(*link.client, topic,
           [&schemas, subject, schema = std::move(*schema), done = std::move(done)](const Result<bool>& used) mutable {
             if (!used) return done(used.error());
             if (*used || has_versions(schemas, subject)) return done(check_consumer(schemas, subject, schema));
             add_pulsar_schema(schemas, subject, schema,
                               [done = std::move(done)](const Result<SchemaVersionPtr>& added) {
                                 // One who may only consume leaves the first schema to a producer.
                                 done(added || added.is(Errc::denied) ? Status() : as_incompatible(added.error()));
                               });
           });
}

void answer_get_schema(Link& link, const Fields& command) {
  constexpr Command kResponse = Command::get_schema_response;
  const std::uint64_t request = command.number(Question::kRequest);
  const Result<SchemaVersionPtr> version = version_asked_for(link, command);
  if (!version) return refuse(link, request, version.error(), kResponse);
  Result<PulsarSchema> schema = to_pulsar_schema(link.client->schemas(), **version);
  if (!schema) return refuse(link, request, schema.error(), kResponse);
  if (schema->data.size() > link.options.max_message_bytes) {
    return refuse(link, request, {Errc::too_large, "the schema is larger than native.max_message_bytes"}, kResponse);
  }
  schema->name = command.text(Question::kTopic);
  write_frame(link.transport, kResponse, [&](pbf_writer& body) {
    body.add_uint64(Answer::kRequest, request);
    add_schema(body, Answer::kSchema, *schema);
    add_text(body, Answer::kVersionFound, pulsar_version_bytes(**version));
  });
}

void answer_register_schema(Link& link, const Fields& command) {
  constexpr Command kResponse = Command::register_schema_response;
  const std::uint64_t request = command.number(Question::kRequest);
  const Result<TopicName> name = topic_named(link, command);
  const Result<PulsarTopic> found = name ? find_pulsar_topic(*link.client, *name) : name.error();
  if (!found) return refuse(link, request, found.error(), kResponse);
  admit_producer_schema(link, found->topic, schema_in(command, Question::kSchema),
                        [&link, request](const Result<std::string>& version) {
                          if (!version) return refuse(link, request, version.error(), kResponse);
                          write_frame(link.transport, kResponse, [&](pbf_writer& body) {
                            body.add_uint64(Answer::kRequest, request);
                            add_text(body, Answer::kVersionRegistered, *version);
                          });
                        });
}

}  // namespace braid::native
