"""confluent-kafka's serializers and registry client."""

import json
import os
import sys
import uuid
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

PATIENCE = 30
TOPIC = f"confluent-{uuid.uuid4()}"
SUBJECT = f"{TOPIC}-value"
CONTEXT = SerializationContext(TOPIC, MessageField.VALUE)
KAFKA = {"bootstrap.servers": os.environ["CONFORMANCE_KAFKA"]}

NAME = {"name": "name", "type": "string"}
AGE = {"name": "age", "type": "int"}


def expect(what: str, expected: object, actual: object) -> None:
    if expected != actual:
        sys.exit(f"{what}\nExpected: {expected}\n  Actual: {actual}")


def expect_refusal(what: str, code: int, cause: str, call: Callable[[], object]) -> None:
    try:
        outcome = call()
    except SchemaRegistryError as error:
        expect(what, (code // 100, code), (error.http_status_code, error.error_code))
        expect(f"whether {error.error_message!r} has {cause!r}", True, cause in error.error_message)
    else:
        expect(what, f"error {code}", outcome)


def registry() -> Any:
    """A new client, which has nothing cached."""
    return SchemaRegistryClient(
        {"url": f"http://{os.environ['CONFORMANCE_HTTP']}", "basic.auth.user.info": "conformance:conformance"}
    )


def through_topic(values: list[Any], deserializer: Any) -> list[Any]:
    producer = Producer(KAFKA)
    consumer = Consumer(KAFKA | {"group.id": TOPIC, "auto.offset.reset": "earliest", "enable.auto.commit": False})
    try:
        for value in values:
            producer.produce(TOPIC, value)
        expect("records that were not delivered", 0, producer.flush(PATIENCE))
        consumer.subscribe([TOPIC])
        return [deserializer(message.value(), CONTEXT) for message in consumer.consume(len(values), PATIENCE)]
    finally:
        consumer.close()
        admin = AdminClient({**KAFKA})
        admin.delete_topics([TOPIC])[TOPIC].result(PATIENCE)


def record(*fields: object, name: str = "User") -> str:
    return json.dumps({"type": "record", "name": name, "namespace": "shop", "fields": fields}, indent=2)


def avro() -> None:
    first, second = record(NAME), record(NAME, AGE | {"default": 7})
    values = [
        AvroSerializer(registry(), first)({"name": "Åsa"}, CONTEXT),
        AvroSerializer(registry(), second)({"name": "Bo", "age": 40}, CONTEXT),
        AvroSerializer(registry(), first, conf={"auto.register.schemas": False})({"name": "Cy"}, CONTEXT),
    ]
    read = through_topic(values, AvroDeserializer(registry(), second))
    expect("the records", [{"name": "Åsa", "age": 7}, {"name": "Bo", "age": 40}, {"name": "Cy", "age": 7}], read)
    breaking = AvroSerializer(registry(), record(NAME, {"name": "city", "type": "string"}))
    expect_refusal("a field with no default", 40901, "User.city", lambda: breaking({"name": "", "city": ""}, CONTEXT))
    expect("the versions", [1, 2], registry().get_versions(SUBJECT))


def avro_references() -> None:
    registry().register_schema(f"{TOPIC}-user", Schema(record(NAME)))
    text = record({"name": "buyer", "type": "shop.User"}, name="Order")
    schema = Schema(text, references=[SchemaReference("shop.User", f"{TOPIC}-user", 1)])
    order = {"buyer": {"name": "Åsa"}}
    read = through_topic([AvroSerializer(registry(), schema)(order, CONTEXT)], AvroDeserializer(registry()))
    expect("the records", [order], read)
    referrer = registry().get_latest_version(SUBJECT).schema_id
    expect("the referrers", [referrer], registry().get_referenced_by(f"{TOPIC}-user", 1))
    expect_refusal("deleting what is referred to", 42206, "refers", lambda: registry().delete_subject(f"{TOPIC}-user"))


def json_schema() -> None:
    def serializer(**types: str) -> Any:
        properties = {name: {"type": kind} for name, kind in types.items()}
        schema = {"title": "User", "type": "object", "additionalProperties": False, "properties": properties}
        return JSONSerializer(json.dumps(schema), registry())

    users = [{"name": "Åsa"}, {"name": "Bo", "age": 40}]
    values = [serializer(name="string")(users[0], CONTEXT), serializer(name="string", age="integer")(users[1], CONTEXT)]
    expect("the records", users, through_topic(values, JSONDeserializer(None, schema_registry_client=registry())))
    breaking = serializer(name="string", age="string")
    expect_refusal("a changed type", 40901, "#/properties/age", lambda: breaking(users[0], CONTEXT))


def order_class(more_fields: str = "") -> Any:
    """What protoc makes of a message that follows a map inside another, and imports two files."""
    money = f"""name: "{TOPIC}/money.proto" package: "shop" syntax: "proto3"
        message_type {{ name: "Money" field {{ name: "cents" number: 1 type: TYPE_INT64 }} }}"""
    shop = f"""name: "shop.proto" package: "shop" syntax: "proto3"
        dependency: ["{TOPIC}/money.proto", "google/protobuf/timestamp.proto"]
        message_type {{
          name: "Shop"
          field {{ name: "tags" number: 1 label: LABEL_REPEATED type_name: ".shop.Shop.TagsEntry" }}
          nested_type {{
            name: "TagsEntry" options {{ map_entry: true }}
            field {{ name: "key" number: 1 type: TYPE_STRING }} field {{ name: "value" number: 2 type: TYPE_STRING }}
          }}
          nested_type {{
            name: "Order"
            field {{ name: "price" number: 1 type: TYPE_MESSAGE type_name: ".shop.Money" }}
            field {{ name: "time" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }}
            {more_fields}
          }}
        }}"""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in (money, shop):
        pool.AddSerializedFile(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Shop.Order"))


def protobuf() -> None:
    def serialize(order: Any) -> Any:
        return ProtobufSerializer(type(order), registry())(order, CONTEXT)

    first, second = order_class(), order_class('field { name: "note" number: 3 type: TYPE_STRING }')
    values = [serialize(first(price={"cents": 5}, time={"seconds": 9})), serialize(second(note="två"))]
    read = through_topic(values, ProtobufDeserializer(second, schema_registry_client=registry()))
    expect("the records", [second(price={"cents": 5}, time={"seconds": 9}), second(note="två")], read)
    latest = registry().get_latest_version(SUBJECT).schema
    expect("the references", [f"{TOPIC}/money.proto"], [reference.name for reference in latest.references])
    expect("the version that its text has", 2, registry().lookup_schema(SUBJECT, latest).version)
    breaking = order_class('field { name: "note" number: 3 type: TYPE_DOUBLE }')
    expect_refusal("a changed type", 40901, "shop.Shop.Order.note", lambda: serialize(breaking(note=1)))


def registry_client() -> None:
    first, breaking = Schema(record(NAME, {"name": TOPIC.replace("-", "_"), "type": "int"})), Schema(record(AGE))
    schema_id = registry().register_schema(SUBJECT, first)
    expect("the types", ["AVRO", "JSON", "PROTOBUF"], sorted(registry().get_schema_types()))
    expect("the subjects", [SUBJECT], registry().get_subjects(subject_prefix=TOPIC))
    expect("the schema", json.loads(first.schema_str or ""), json.loads(registry().get_schema(schema_id).schema_str))
    expect("its subjects", [SUBJECT], registry().get_subjects_by_schema_id(schema_id))
    expect(
        "its versions", [(SUBJECT, 1)], [(at.subject, at.version) for at in registry().get_schema_versions(schema_id)]
    )
    expect("its look-up", schema_id, registry().lookup_schema(SUBJECT, first, normalize_schemas=True).schema_id)
    expect_refusal("an unknown schema", 40403, "", lambda: registry().lookup_schema(SUBJECT, breaking))
    expect_refusal("an unknown version", 40402, "", lambda: registry().get_version(SUBJECT, 2))
    expect_refusal("an invalid schema", 42201, "Nope", lambda: registry().register_schema(SUBJECT, Schema('"Nope"')))

    registry().set_compatibility(SUBJECT, "FULL_TRANSITIVE")
    expect("the level", "FULL_TRANSITIVE", registry().get_compatibility(SUBJECT))
    expect("a breaking change", False, registry().test_compatibility(SUBJECT, breaking))
    config = registry().get_config(SUBJECT)
    config.compatibility = type(config.compatibility_level).NONE
    registry().set_config(SUBJECT, config)
    expect("the same with no checks", True, registry().test_compatibility_all_versions(SUBJECT, breaking))
    expect("the next version", 2, registry().register_schema_full_response(SUBJECT, breaking).version)
    expect("the deleted config", "NONE", registry().delete_config(SUBJECT).compatibility_level)

    expect("the deleted version", 2, registry().delete_version(SUBJECT, 2))
    expect("the latest version", 1, registry().get_latest_version(SUBJECT).version)
    expect("all versions", [1, 2], registry().get_versions(SUBJECT, deleted=True))
    expect("the soft deletion", [1], registry().delete_subject(SUBJECT))
    expect("the permanent deletion", [1, 2], registry().delete_subject(SUBJECT, permanent=True))
    expect_refusal("a deleted subject", 40401, "", lambda: registry().get_versions(SUBJECT))
    expect_refusal("a deleted schema", 40403, "", lambda: registry().get_schema(schema_id))


def modes() -> None:
    schema = Schema(record(NAME))
    expect("the new mode", "READONLY", registry().update_mode(SUBJECT, "READONLY"))
    expect("the mode", "READONLY", registry().get_mode(SUBJECT))
    expect_refusal("a registration", 42205, "read-only", lambda: registry().register_schema(SUBJECT, schema))
    expect("the deleted mode", "READONLY", registry().delete_mode(SUBJECT))
    expect("the first version", 1, registry().register_schema_full_response(SUBJECT, schema).version)


def delete_subjects() -> None:
    # The topic's subject comes first, as it refers to the others.
    for subject in sorted(registry().get_subjects(subject_prefix=TOPIC), key=lambda name: name != SUBJECT):
        registry().delete_subject(subject)
        registry().delete_subject(subject, permanent=True)


def main(name: str) -> None:
    case = {
        "Avro": avro,
        "AvroReferences": avro_references,
        "Json": json_schema,
        "Protobuf": protobuf,
        "RegistryClient": registry_client,
        "Modes": modes,
    }[name]
    try:
        case()
    finally:
        delete_subjects()
    print("passed", name)


if __name__ == "__main__":
    main(sys.argv[1])
