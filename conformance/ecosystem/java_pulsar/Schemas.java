import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Duration;
import com.google.protobuf.Timestamp;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.PulsarClientException.IncompatibleSchemaException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.schema.GenericRecord;
import org.apache.pulsar.client.api.schema.GenericSchema;
import org.apache.pulsar.common.schema.KeyValue;
import org.apache.pulsar.common.schema.KeyValueEncodingType;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** Typed producers and consumers, and consumers that learn the type from the broker. */
final class Schemas {
  public static final class User {
    public String name;
    public Integer age;

    static User of(String name, Integer age) {
      var user = new User();
      user.name = name;
      user.age = age;
      return user;
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof User user && Objects.equals(name, user.name) && Objects.equals(age, user.age);
    }

    @Override
    public int hashCode() {
      return Objects.hash(name, age);
    }

    @Override
    public String toString() {
      return name + " aged " + age;
    }
  }

  private static final User ADA = User.of("Ada", 36);
  private static final GenericSchema<GenericRecord> WITHOUT_AGE = userWithName("string");

  static void avroEvolution() throws Exception {
    String topic = Pulsar.topic("avro");
    Pulsar.client.newProducer(WITHOUT_AGE).topic(topic).create().send(withoutAge("Old"));
    Pulsar.client.newProducer(Schema.AVRO(User.class)).topic(topic).create().send(ADA);
    Pulsar.client.newProducer(WITHOUT_AGE).topic(topic).create().send(withoutAge("Old again"));

    var messages = Pulsar.expectNext("both versions, read with the newer",
        List.of(User.of("Old", null), ADA, User.of("Old again", null)),
        Pulsar.consumer(Pulsar.client, Schema.AVRO(User.class)).topic(topic).subscribe());
    Check.expect("their versions", List.of(0L, 1L, 0L), messages.stream().map(Schemas::version).toList());
    Check.expect("the fields of each, by its own version", List.of(1, 2, 1),
        learn(topic, 3).stream().map(record -> record.getFields().size()).toList());

    Check.expectFailure("a producer that changes a field's type", IncompatibleSchemaException.class,
        () -> Pulsar.client.newProducer(userWithName("int")).topic(topic).create());
    Check.expectFailure("a consumer that does", IncompatibleSchemaException.class,
        () -> Pulsar.consumer(Pulsar.client, userWithName("int")).topic(topic).subscriptionName("int").subscribe());
    Check.expectFailure("a producer of JSON", IncompatibleSchemaException.class,
        () -> Pulsar.client.newProducer(Schema.JSON(User.class)).topic(topic).create());
  }

  static void severalVersionsFromOneProducer() throws Exception {
    String topic = Pulsar.partitionedTopic("versions", 2);
    var producer = Pulsar.client.newProducer(WITHOUT_AGE).topic(topic).create();
    producer.newMessage().key("key").value(withoutAge("Old")).send();
    producer.newMessage(Schema.AVRO(User.class)).key("key").value(ADA).send();
    Pulsar.client.newProducer(Schema.AUTO_PRODUCE_BYTES()).topic(topic).create()
        .newMessage().key("key").value(Schema.AVRO(User.class).encode(User.of("Bytes", 8))).send();
    var messages = Pulsar.expectNext("the messages", List.of(User.of("Old", null), ADA, User.of("Bytes", 8)),
        Pulsar.consumer(Pulsar.client, Schema.AVRO(User.class)).topic(topic).subscribe());
    Check.expect("their versions", List.of(0L, 1L, 1L), messages.stream().map(Schemas::version).toList());
  }

  static void json() throws Exception {
    GenericRecord record = roundTrip("json", Schema.JSON(User.class), ADA);
    Check.expect("the fields", List.of("Ada", 36), List.of(record.getField("name"), record.getField("age")));
  }

  static void protobuf() throws Exception {
    var time = Timestamp.newBuilder().setSeconds(1234).setNanos(5).build();
    Check.expect("the field", 1234L,
        roundTrip("native", Schema.PROTOBUF_NATIVE(Timestamp.class), time).getField("seconds"));
    Check.expectFailure("another root message", IncompatibleSchemaException.class,
        () -> Pulsar.client.newProducer(Schema.PROTOBUF_NATIVE(Duration.class)).topic(Pulsar.topic("native")).create());
    // AUTO_CONSUME cannot decode this older kind.
    sendAndReceive(Pulsar.topic("protobuf"), Schema.PROTOBUF(Timestamp.class), time);
  }

  static void primitives() throws Exception {
    primitive(Schema.STRING, "två");
    primitive(Schema.BOOL, true);
    primitive(Schema.INT8, (byte) -8);
    primitive(Schema.INT32, -32);
    primitive(Schema.INT64, Long.MAX_VALUE);
    primitive(Schema.DOUBLE, 0.25);
    primitive(Schema.INSTANT, Instant.ofEpochSecond(1234, 5));
    primitive(Schema.LOCAL_DATE, LocalDate.of(2000, 2, 29));
    Check.expectFailure("a string among integers", IncompatibleSchemaException.class,
        () -> Pulsar.producer(Pulsar.topic("INT32")).create());
  }

  static void keyValue() throws Exception {
    for (KeyValueEncodingType encoding : KeyValueEncodingType.values()) {
      var schema = Schema.KeyValue(Schema.INT32, Schema.AVRO(User.class), encoding);
      var pair = (KeyValue<?, ?>) roundTrip(encoding.name(), schema, new KeyValue<>(7, ADA)).getNativeObject();
      Check.expect("the pair, " + encoding, Arrays.asList(7, "Ada"),
          Arrays.asList(pair.getKey(), ((GenericRecord) pair.getValue()).getField("name")));
      var changed = Schema.KeyValue(Schema.INT32, userWithName("int"), encoding);
      Check.expectFailure("a changed value, " + encoding, IncompatibleSchemaException.class,
          () -> Pulsar.client.newProducer(changed).topic(Pulsar.topic(encoding.name())).create());
    }
  }

  private static <T> void primitive(Schema<T> schema, T value) throws Exception {
    SchemaType type = schema.getSchemaInfo().getType();
    GenericRecord record = roundTrip(type.name(), schema, value);
    Check.expect("the type and value", List.of(type, value), List.of(record.getSchemaType(), record.getNativeObject()));
  }

  /** Returns the value as a consumer with no schema of its own sees it. */
  private static <T> GenericRecord roundTrip(String name, Schema<T> schema, T value) throws Exception {
    sendAndReceive(Pulsar.topic(name), schema, value);
    return learn(Pulsar.topic(name), 1).get(0);
  }

  private static <T> void sendAndReceive(String topic, Schema<T> schema, T value) throws Exception {
    var consumer = Pulsar.consumer(Pulsar.client, schema).topic(topic).subscribe();
    Pulsar.client.newProducer(schema).topic(topic).create().send(value);
    Pulsar.expectNext("the value on " + topic, List.of(value), consumer);
  }

  private static List<GenericRecord> learn(String topic, int count) throws Exception {
    var consumer = Pulsar.consumer(Pulsar.client, Schema.AUTO_CONSUME()).topic(topic).subscriptionName("auto");
    return Pulsar.values(Pulsar.take(consumer.subscribe(), count));
  }

  private static long version(Message<?> message) {
    return ByteBuffer.wrap(message.getSchemaVersion()).getLong();
  }

  private static GenericRecord withoutAge(String name) {
    return WITHOUT_AGE.newRecordBuilder().set("name", name).build();
  }

  private static GenericSchema<GenericRecord> userWithName(String type) {
    String definition = """
        {"type": "record", "name": "User", "namespace": "Schemas",
         "fields": [{"name": "name", "type": ["null", "%s"], "default": null}]}""".formatted(type);
    var info = SchemaInfo.builder().name("User").type(SchemaType.AVRO).schema(definition.getBytes(UTF_8));
    return Schema.generic(info.build());
  }
}
