"""Pulsar's binary protocol, and its WebSocket API."""

import re
from typing import Any

import pulsar
from frames.native import FLOW, PRODUCER, encode
from harness import native
from harness.checks import wait_for
from harness.native_wire import NativeWire

from security.wrong_tenant.mqtt import heard_by_the_owner
from security.wrong_tenant.scene import MARK, NEXT_SCHEMA, Actor
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, WRITES, rows_of

DENIED = "AuthorizationError"
AVRO = 4

row = rows_of("Native", DENIED)
web_row = rows_of("WebSocket", 403)


def client(actor: Actor) -> Any:
    return native.client(actor.braid, actor.user)


def wire(actor: Actor) -> NativeWire:
    return NativeWire(actor.braid, actor.user)


@row(WRITES)
def producer(actor: Actor) -> None:
    native.produce(client(actor), actor.topic, [actor.payload])


@row(SEES)
def consumer(actor: Actor) -> object:
    return native.take(native.subscribe(client(actor), actor.topic, actor.own), 1)


@row(SEES)
def reader(actor: Actor) -> object:
    with native.refusals():
        return client(actor).create_reader(actor.topic, pulsar.MessageId.earliest).read_next().data()


@row(CHANGES)
def seek(actor: Actor) -> None:
    native.subscribe(client(actor), actor.topic, actor.names.subscription).seek(pulsar.MessageId.latest)


@row(CHANGES)
def unsubscribe(actor: Actor) -> None:
    native.subscribe(client(actor), actor.topic, actor.names.subscription).unsubscribe()


@row(SEES, insider=NOTHING)
def pattern_subscription(actor: Actor) -> object:
    opened = client(actor)
    native.produce(opened, actor.full(actor.own), [b"own"])
    subscribed = native.subscribe(opened, re.compile(actor.full("(.*-own|orders)")), actor.own)
    wanted = MARK.encode() if actor.user == actor.scene.owner else b"own"
    seen: list[bytes] = []
    wait_for("a message", lambda: seen.extend(native.take(subscribed, 1)), lambda _: wanted in seen[-1])
    return seen


@row(SEES, outsider=DENIED, insider=NOTHING, stirs=True)
def mqtt_topic_property(actor: Actor) -> object:
    topic = actor.full(actor.names.mqtt_topic if actor.user == actor.scene.owner else actor.own)
    header = {"mqtt-topic": actor.names.subject}
    return heard_by_the_owner(actor, lambda payload: native.produce(client(actor), topic, [payload], properties=header))


@row(ANSWERS)
def lookup(actor: Actor) -> object:
    return wire(actor).call(23, {1: actor.topic, 2: 1})


@row(ANSWERS)
def partitioned_metadata(actor: Actor) -> object:
    return wire(actor).call(21, {1: actor.topic, 2: 1})


@row(WRITES)
def producer_command(actor: Actor) -> None:
    connection = wire(actor)
    connection.open_producer(actor.topic)
    connection.produce(actor.payload)


@row(CHANGES)
def producer_that_creates(actor: Actor) -> None:
    wire(actor).open_producer(actor.full("new"))


@row(ANSWERS)
def producer_of_a_non_persistent_topic(actor: Actor) -> None:
    wire(actor).open_producer(f"non-{actor.topic}")


@row(ANSWERS)
def consumer_of_a_non_persistent_topic(actor: Actor) -> None:
    wire(actor).subscribe(f"non-{actor.topic}", actor.own)


@row(CHANGES)
def initial_subscription(actor: Actor) -> object:
    return wire(actor).call(PRODUCER, {1: actor.topic, 2: 1, 3: 1, 13: "new"})


@row(SEES)
def subscribe_command(actor: Actor) -> object:
    connection = wire(actor)
    connection.subscribe(actor.topic, actor.names.subscription)
    return connection.call(FLOW, {1: 1, 2: 10})


@row(SEES)
def subscribe_without_a_trace(actor: Actor) -> object:
    connection = wire(actor)
    connection.subscribe(actor.topic, actor.own, durable=False)
    return connection.call(FLOW, {1: 1, 2: 10})


@row(SEES, insider=(DENIED, NOTHING))
def topics_of_a_namespace(actor: Actor) -> object:
    return wire(actor).call(32, {1: 1, 2: actor.scene.namespace})


@row(SEES, insider=(DENIED, NOTHING))
def watch_topics(actor: Actor) -> object:
    return wire(actor).call(64, {1: 1, 2: 1, 3: actor.scene.namespace, 4: actor.full(".*")})


@row(SEES)
def get_schema(actor: Actor) -> object:
    return wire(actor).call(34, {1: 1, 2: actor.topic})


@row(CHANGES)
def get_or_create_schema(actor: Actor) -> object:
    return wire(actor).call(39, {1: 1, 2: actor.topic, 3: encode({1: "", 3: NEXT_SCHEMA, 4: AVRO})})


def in_the_owners_transaction(actor: Actor, command: int, field: int | bytes | str) -> object:
    begun = dict(NativeWire(actor.braid, actor.scene.owner).call(50, {1: 1, 2: 60_000, 3: 0}))
    return wire(actor).call(command, {1: 2, 2: begun[2], 3: begun[3], 4: field})


transaction_row = row(ANSWERS, outsider="TransactionNotFound")


@transaction_row
def add_a_partition_to_anothers_transaction(actor: Actor) -> object:
    return in_the_owners_transaction(actor, 52, actor.full(actor.own))


@transaction_row
def add_a_subscription_to_anothers_transaction(actor: Actor) -> object:
    return in_the_owners_transaction(actor, 54, encode({1: actor.full(actor.own), 2: actor.own}))


@transaction_row
def abort_anothers_transaction(actor: Actor) -> object:
    return in_the_owners_transaction(actor, 56, 1)


def web_socket(actor: Actor, role: str, rest: str) -> native.WebSocket:
    path = f"{role}/persistent/{actor.scene.namespace}/{rest}"
    return native.WebSocket(actor.braid, path, {"Authorization": actor.user.basic()})


@web_row(WRITES)
def produce(actor: Actor) -> None:
    web_socket(actor, "producer", actor.names.topic).produce(actor.payload)


@web_row(SEES)
def consume(actor: Actor) -> object:
    return web_socket(actor, "consumer", f"{actor.names.topic}/{actor.names.subscription}").payload()


@web_row(SEES)
def read(actor: Actor) -> object:
    return web_socket(actor, "reader", f"{actor.names.topic}?messageId=earliest").payload()


@web_row(WRITES, insider=(403, NOTHING))
def dead_letter_topic(actor: Actor) -> None:
    redelivery = "subscriptionType=Shared&negativeAckRedeliveryDelay=1&maxRedeliverCount=1"
    subscribed = web_socket(actor, "consumer", f"{actor.own}/own?{redelivery}&deadLetterTopic={actor.topic}")
    web_socket(actor, "producer", actor.own).produce(actor.payload)
    # A message whose copy is refused comes a third time.
    for _ in range(2 if actor.user == actor.scene.owner else 3):
        subscribed.send(type="negativeAcknowledge", messageId=subscribed.receive()["messageId"])
    if actor.user == actor.scene.owner:
        path = f"topics/{actor.scene.namespace}/{actor.names.topic}/messages?from=earliest"
        wait_for("the dead letter", lambda: actor.web.v1("GET", path), lambda page: len(page["messages"]) > 3)
