#pragma once
#include <optional>
#include <string>

#include "braid/pulsar_schemas.h"
#include "native/fields.h"
#include "native/link.h"

// The schemas that producers and consumers bring, and the commands that ask about them.
namespace braid::native {

// Unset for none, bytes or auto-consume.
std::optional<PulsarSchema> schema_in(const Fields& command, FieldNumber field);

// In these two, `done` may run before the call returns, and conflict stands for IncompatibleSchema.

// Registers the schema, and gives its version as the producer's messages will. Empty without a schema.
void admit_producer_schema(Link& link, const TopicPtr& topic, std::optional<PulsarSchema> schema,
                           Done<std::string> version_bytes);
// Checks the schema against the topic's. It becomes the first of a topic that has no schema, record or producer.
void admit_consumer_schema(Link& link, const TopicPtr& topic, std::optional<PulsarSchema> schema, Done<> done);

void answer_get_schema(Link& link, const Fields& command);
void answer_register_schema(Link& link, const Fields& command);

}  // namespace braid::native
