import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import org.apache.pulsar.client.admin.PulsarAdminException.ConflictException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.client.api.PulsarClientException.IncompatibleSchemaException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.common.policies.data.SchemaCompatibilityStrategy;
import org.apache.pulsar.common.schema.KeyValueEncodingType;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** A topic's schemas. */
final class Schemas {
  private static final SchemaInfo FIRST = user("{'name':'name','type':'string'}");
  private static final SchemaInfo SECOND =
      user("{'name':'name','type':'string'},{'name':'age','type':'int','default':0}");
  private static final SchemaInfo BREAKING = user("{'name':'name','type':'int'}");

  static void versions() throws Exception {
    var schemas = Main.admin.schemas();
    String topic = Pulsar.topic("versioned");
    Main.admin.topics().createNonPartitionedTopic(topic);
    Check.expectFailure("before any upload", NotFoundException.class, () -> schemas.getSchemaInfo(topic));
    for (SchemaInfo schema : List.of(FIRST, SECOND, SECOND)) {
      schemas.createSchema(topic, schema);
    }
    Check.expect("all versions", List.of(describe(FIRST), describe(SECOND)),
        schemas.getAllSchemas(topic).stream().map(Schemas::describe).toList());
    Check.expect("the latest", describe(SECOND), describe(schemas.getSchemaInfo(topic)));
    Check.expect("its number", 1L, schemas.getSchemaInfoWithVersion(topic).getVersion());
    Check.expect("version 0", describe(FIRST), describe(schemas.getSchemaInfo(topic, 0)));
    Check.expect("the first one's number", 0L, schemas.getVersionBySchema(topic, FIRST));
    Check.expectFailure("an unknown version", NotFoundException.class, () -> schemas.getSchemaInfo(topic, 7));
    Check.expect("the first is compatible", true, schemas.testCompatibility(topic, FIRST).isCompatibility());
    Check.expectFailure("a breaking upload", ConflictException.class, () -> schemas.createSchema(topic, BREAKING));
    Check.expectFailure("a breaking producer", IncompatibleSchemaException.class,
        () -> Pulsar.client.newProducer(Schema.generic(BREAKING)).topic(topic).create());

    Main.admin.namespaces().setSchemaCompatibilityStrategy(Pulsar.NAMESPACE,
        SchemaCompatibilityStrategy.ALWAYS_COMPATIBLE);
    schemas.createSchema(topic, BREAKING);
    Check.expect("the latest, under a lax strategy", describe(BREAKING), describe(schemas.getSchemaInfo(topic)));
    schemas.deleteSchema(topic);
    Check.expectFailure("after deletion", NotFoundException.class, () -> schemas.getSchemaInfo(topic));
  }

  static void fromProducers() throws Exception {
    var pair = Schema.KeyValue(Schema.INT32, Schema.generic(FIRST), KeyValueEncodingType.SEPARATED);
    for (Schema<?> schema : List.of(Schema.STRING, Schema.generic(SECOND), pair)) {
      SchemaInfo expected = schema.getSchemaInfo();
      String topic = Pulsar.topic(expected.getType().name());
      Pulsar.client.newProducer(schema).topic(topic).create();
      Check.expect("the producer's schema", describe(expected), describe(Main.admin.schemas().getSchemaInfo(topic)));
    }
  }

  private static List<Object> describe(SchemaInfo schema) {
    return List.of(schema.getType(), new String(schema.getSchema(), UTF_8), schema.getProperties());
  }

  private static SchemaInfo user(String fields) {
    String definition = ("{'type':'record','name':'User','fields':[" + fields + "]}").replace('\'', '"');
    return SchemaInfo.builder().name("User").type(SchemaType.AVRO).schema(definition.getBytes(UTF_8))
        .properties(Map.of("owner", "ada")).build();
  }
}
