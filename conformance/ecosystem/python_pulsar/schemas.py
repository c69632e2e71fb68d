"""Typed producers and consumers."""

from typing import Any

import pulsar
from broker import expect, expect_refusal, subscribe, take, topic_called
from google.protobuf.timestamp_pb2 import Timestamp
from pulsar.schema import AvroSchema, Integer, JsonSchema, ProtobufNativeSchema, Record, String, StringSchema


class User(Record):
    name = String()
    age = Integer(required_default=True)


def user_with_name(field: Any) -> Any:
    return type("User", (Record,), {"name": field})


def avro_evolution(client: Any) -> None:
    topic = topic_called("avro")
    older = user_with_name(String())
    client.create_producer(topic, schema=AvroSchema(older)).send(older(name="Old"))
    client.create_producer(topic, schema=AvroSchema(User)).send(User(name="Ada", age=36))
    messages = take(subscribe(client, topic, schema=AvroSchema(User)), 2)
    expect("both versions", [("Old", None), ("Ada", 36)], [(each.value().name, each.value().age) for each in messages])
    breaking = AvroSchema(user_with_name(Integer()))
    expect_refusal("a changed type", pulsar.IncompatibleSchema, lambda: client.create_producer(topic, schema=breaking))


def other_schemas(client: Any) -> None:
    for name, schema, value in (
        ("json", JsonSchema(User), User(name="Ada", age=36)),
        ("protobuf", ProtobufNativeSchema(Timestamp), Timestamp(seconds=1234)),
        ("string", StringSchema(), "två"),
    ):
        topic = topic_called(name)
        client.create_producer(topic, schema=schema).send(value)
        expect(f"the value in {name}", value, take(subscribe(client, topic, schema=schema), 1)[0].value())
    expect_refusal(
        "a string among records",
        pulsar.IncompatibleSchema,
        lambda: client.create_producer(topic_called("json"), schema=StringSchema()),
    )
