"""confluent-kafka's Avro serializer and pulsar-client's AvroSchema read each other's records."""

import json
import os
import sys
import time
import uuid
from typing import Any

import pulsar
from confluent_kafka import Consumer, Producer, ShareConsumer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext
from pulsar.schema import AvroSchema, BytesSchema, JsonSchema, Record, String

PATIENCE = 30
TOPIC = f"schemas-{uuid.uuid4()}"
SUBJECT = f"{TOPIC}-value"
CONTEXT = SerializationContext(TOPIC, MessageField.VALUE)
KAFKA = {"bootstrap.servers": os.environ["CONFORMANCE_KAFKA"]}


def user(*fields: object) -> dict[str, Any]:
    return {"type": "record", "name": "User", "fields": list(fields)}


NAME = {"name": "name", "type": "string"}
# The new field comes first, so a record that is read with the wrong version comes out wrong.
OLD = user(NAME)
NEW = user({"name": "age", "type": "int", "default": -1}, NAME)
MIXED: list[Any] = [{"name": "a"}, {"name": "b"}, {"name": "c", "age": 3}, {"name": "d"}, {"name": "e", "age": 5}]
MIXED_AS_NEW = [{"age": -1} | value for value in MIXED]


def expect(what: str, expected: object, actual: object) -> None:
    if expected != actual:
        sys.exit(f"{what}\nExpected: {str(expected)[:500]}\n  Actual: {str(actual)[:500]}")


def registry() -> Any:
    """A new client, which has nothing cached."""
    return SchemaRegistryClient(
        {"url": f"http://{os.environ['CONFORMANCE_HTTP']}", "basic.auth.user.info": "conformance:conformance"}
    )


def avro(definition: dict[str, Any]) -> Any:
    return AvroSchema(None, schema_definition=definition)


def produce_batch(values: list[bytes]) -> None:
    producer = Producer(KAFKA | {"linger.ms": 10_000, "batch.num.messages": len(values), "compression.type": "lz4"})
    producer.list_topics(TOPIC, PATIENCE)
    for number, value in enumerate(values):
        producer.produce(TOPIC, value, key=str(number), partition=0)
    expect("records that were not delivered", 0, producer.flush(PATIENCE))


def produce_mixed() -> None:
    old, new = (AvroSerializer(registry(), json.dumps(schema)) for schema in (OLD, NEW))
    produce_batch([(new if "age" in value else old)(value, CONTEXT) for value in MIXED])


def fetch(count: int) -> list[Any]:
    consumer = Consumer(KAFKA | {"group.id": TOPIC, "auto.offset.reset": "earliest", "enable.auto.commit": False})
    try:
        consumer.subscribe([TOPIC])
        return [message.value() for message in consumer.consume(count, PATIENCE)]
    finally:
        consumer.close()


def subscribe(client: Any, schema: Any, name: str = "s", **options: Any) -> Any:
    return client.subscribe(TOPIC, name, schema=schema, initial_position=pulsar.InitialPosition.Earliest, **options)


def receive(consumer: Any, count: int) -> list[Any]:
    return [consumer.receive(PATIENCE * 1000) for _ in range(count)]


def kafka_to_pulsar(client: Any) -> None:
    produce_mixed()
    consumer = subscribe(client, avro(NEW), batch_index_ack_enabled=True)
    messages = receive(consumer, len(MIXED))
    expect("the records", MIXED_AS_NEW, [message.value() for message in messages])
    expect("their versions", [0, 0, 1, 0, 1], [int.from_bytes(each.schema_version().encode()) for each in messages])
    expect("their entries", 1, len({message.message_id().entry_id() for message in messages}))
    for message in messages[:3]:
        consumer.acknowledge(message)
    consumer.close()

    rest = [message.value() for message in receive(subscribe(client, avro(OLD)), 2)]
    expect("what the older schema reads of the rest", [{"name": name} for name in "de"], rest)


def shared_subscription(client: Any) -> None:
    produce_mixed()
    for kind in (pulsar.ConsumerType.Shared, pulsar.ConsumerType.KeyShared):
        consumer = subscribe(client, avro(NEW), kind.name, consumer_type=kind)
        messages = receive(consumer, len(MIXED))
        values = sorted((message.value() for message in messages), key=lambda value: value["name"])
        expect(f"the records of {kind.name}", MIXED_AS_NEW, values)
        for message in messages:
            if message.value()["name"] != "e":
                consumer.acknowledge(message)
        consumer.close()
        again = receive(subscribe(client, avro(NEW), kind.name, consumer_type=kind), 1)[0]
        expect(f"what {kind.name} sends again", MIXED[-1], again.value())


def pulsar_to_kafka(client: Any) -> None:
    client.create_producer(TOPIC, schema=avro(OLD)).send({"name": "single"})
    batching = client.create_producer(
        TOPIC,
        schema=avro(NEW),
        batching_enabled=True,
        batching_max_publish_delay_ms=10_000,
        compression_type=pulsar.CompressionType.ZSTD,
    )
    batch = [{"name": "batched", "age": age} for age in range(3)]
    for value in batch:
        batching.send_async(value, None)
    batching.flush()
    large = {"name": "x" * 17_000_000, "age": 9}
    client.create_producer(TOPIC, schema=avro(NEW), chunking_enabled=True).send(large)

    deserializer = AvroDeserializer(registry(), json.dumps(NEW))
    expected = [{"name": "single", "age": -1}, *batch, large]
    expect("the records", expected, [deserializer(value, CONTEXT) for value in fetch(len(expected))])


def share_group(client: Any) -> None:
    client.create_producer(TOPIC, schema=avro(OLD)).send({"name": "a"})
    admin = AdminClient({**KAFKA})
    earliest = ConfigEntry("share.auto.offset.reset", "earliest", incremental_operation=AlterConfigOpType.SET)
    group = ConfigResource(ConfigResource.Type.GROUP, TOPIC, incremental_configs=[earliest])
    admin.incremental_alter_configs([group])[group].result(PATIENCE)

    consumer = ShareConsumer(KAFKA | {"group.id": TOPIC})
    values: list[Any] = []
    try:
        consumer.subscribe([TOPIC])
        deadline = time.monotonic() + PATIENCE
        while not values and time.monotonic() < deadline:
            values = [message.value() for message in consumer.poll(1)]
    finally:
        consumer.close()
    expect("the records", [{"name": "a"}], [AvroDeserializer(registry())(value, CONTEXT) for value in values])


def references(client: Any) -> None:
    place = {"type": "record", "name": "Place", "namespace": "geo", "fields": [NAME]}
    registry().register_schema(f"{TOPIC}-place", Schema(json.dumps(place), "AVRO"))
    writer = user({"name": "home", "type": "geo.Place"}, {"name": "work", "type": "geo.Place"})
    schema = Schema(json.dumps(writer), "AVRO", [SchemaReference("geo.Place", f"{TOPIC}-place", 1)])
    produce_batch([AvroSerializer(registry(), schema)({"home": {"name": "Oslo"}, "work": {"name": "Rome"}}, CONTEXT)])
    consumer = subscribe(client, avro(user({"name": "work", "type": place})))
    expect("the record", {"work": {"name": "Rome"}}, receive(consumer, 1)[0].value())


def one_store(client: Any) -> None:
    registry().register_schema(SUBJECT, Schema(json.dumps(OLD), "AVRO"))
    for schema in (OLD, NEW):
        client.create_producer(TOPIC, schema=avro(schema))
    expect("the versions", [1, 2], registry().get_versions(SUBJECT))
    expect("the latest", NEW, json.loads(registry().get_latest_version(SUBJECT).schema.schema_str))

    breaking = user({"name": "name", "type": "int"})
    try:
        client.create_producer(TOPIC, schema=avro(breaking))
        sys.exit("a producer with a breaking schema was let in")
    except pulsar.IncompatibleSchema:
        pass
    try:
        registry().register_schema(SUBJECT, Schema(json.dumps(breaking), "AVRO"))
        sys.exit("a breaking schema was registered")
    except SchemaRegistryError as error:
        expect("the registry's status", 409, error.http_status_code)


def untouched(client: Any) -> None:
    elsewhere = SerializationContext(f"{TOPIC}-elsewhere", MessageField.VALUE)
    prefixed = AvroSerializer(registry(), json.dumps(OLD))({"name": "a"}, elsewhere)
    produce_batch([prefixed])
    client.create_producer(TOPIC).send(b"\x02b")
    messages = receive(subscribe(client, BytesSchema()), 2)
    expect("what Pulsar's client reads", [prefixed, b"\x02b"], [message.data() for message in messages])

    class User(Record):
        name = String()

    schema = JsonSchema(User)
    client.create_producer(TOPIC, schema=schema).send(User(name="c"))
    expect("what Kafka's client reads", [prefixed, b"\x02b", schema.encode(User(name="c"))], fetch(3))


def clean_up() -> None:
    # The topic's subject comes first, as it refers to the others.
    for subject in sorted(registry().get_subjects(subject_prefix=TOPIC), key=lambda name: name != SUBJECT):
        registry().delete_subject(subject)
        registry().delete_subject(subject, permanent=True)
    admin = AdminClient({**KAFKA})
    admin.delete_topics([TOPIC])[TOPIC].exception(PATIENCE)


def main(name: str) -> None:
    case = {
        "KafkaToPulsar": kafka_to_pulsar,
        "SharedSubscription": shared_subscription,
        "PulsarToKafka": pulsar_to_kafka,
        "ShareGroup": share_group,
        "References": references,
        "OneStore": one_store,
        "Untouched": untouched,
    }[name]
    logger = pulsar.ConsoleLogger(pulsar.LoggerLevel.Error)
    client = pulsar.Client(f"pulsar://{os.environ['CONFORMANCE_NATIVE']}", logger=logger)
    try:
        case(client)
    finally:
        client.close()
        clean_up()
    print("passed", name)


if __name__ == "__main__":
    main(sys.argv[1])
