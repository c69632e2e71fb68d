"""Users of one namespace, kept apart by one grant with %u or %c."""

from functools import partial

from frames.kafka import batch
from harness import amqp, kafka, mqtt, native
from harness.broker import Braid, shared_braid
from harness.cases import case
from harness.checks import expect, refusal_of, require
from harness.kafka_wire import KafkaWire
from harness.native import full_name
from harness.native_wire import NativeWire
from harness.users import User

CLAUSE = "docs/security.md: %u and %c stand for the user and the client id, and never for a wildcard"
EVERYONE = User("*")
DENIED = mqtt.NOT_AUTHORIZED


def neighbours(kind: str, match: str, pattern: str) -> tuple[Braid, str, User, User]:
    braid = shared_braid()
    namespace = braid.add_namespace()
    first, second = (braid.add_user("device", namespace, actions=()) for _ in range(2))
    braid.grant(EVERYONE, namespace, ["produce", "consume", "create"], kind=kind, match=match, pattern=pattern)
    return braid, namespace, first, second


@case("Placeholders", CLAUSE)
def a_filter_gives_each_user_a_branch() -> None:
    braid, _, first, second = neighbours("subject", "filter", "homes/%u/#")
    clients = {user: mqtt.Client(braid, user).subscribe(f"homes/{user.name}/+") for user in (first, second)}
    expect("a write next door", DENIED, refusal_of(lambda: clients[first].publish(f"homes/{second.name}/door", [b"x"])))
    expect("a filter next door", DENIED, refusal_of(lambda: clients[first].subscribe(f"homes/{second.name}/+")))
    for user, client in clients.items():
        client.publish(f"homes/{user.name}/door", [user.name.encode()])
        expect("what the user gets", [user.name.encode()], client.take_through(user.name.encode()))


@case("Placeholders", CLAUSE)
def a_client_id_is_no_wildcard() -> None:
    braid, _, first, second = neighbours("subject", "filter", "homes/%c/#")
    mqtt.Client(braid, first, "hall").publish("homes/hall/door/lock", [b"shut"], retain=True)
    expect("what the device gets", [b"shut"], mqtt.Client(braid, first, "hall").subscribe("homes/hall/#").take(1))

    def attempt(client_id: str, operation: str, *arguments: object) -> None:
        getattr(mqtt.Client(braid, second, client_id), operation)(*arguments)

    for client_id in ("+", "#", "hall/door", "hall/#", "%c", "*", "hal"):
        for operation in (("publish", "homes/hall/door/lock", [b"open"]), ("subscribe", "homes/hall/door/lock")):
            expect(f"{operation[0]} as {client_id}", DENIED, refusal_of(partial(attempt, client_id, *operation)))


@case("Placeholders", CLAUSE)
def a_client_id_is_no_glob() -> None:
    braid, _, first, second = neighbours("topic", "glob", "device-%c")
    mqtt.Client(braid, first, "hall").publish("device-hall", [b"shut"])

    def attempt(client_id: str) -> None:
        mqtt.Client(braid, second, client_id).publish("device-hall", [b"open"])

    for client_id in ("*", "h*", ".*"):
        expect(f"a write as {client_id}", DENIED, refusal_of(partial(attempt, client_id)))


@case("Placeholders", "docs/topic-model.md: a filter needs no right to any topic, and gives none")
def a_filter_does_not_open_its_topic() -> None:
    braid, namespace, first, second = neighbours("subject", "filter", "homes/%u/#")
    mqtt.Client(braid, second).publish(f"homes/{second.name}/door", [b"shut"])

    def declare() -> None:
        with amqp.refusals():
            amqp.channel(braid, first).queue_declare("homes", durable=True)

    path = f"topics/{namespace}/homes/messages"
    for what, code, attempt in (
        ("Fetch", "TOPIC_AUTHORIZATION_FAILED", lambda: KafkaWire(braid, first).fetch("homes")),
        ("Produce", "TOPIC_AUTHORIZATION_FAILED", lambda: KafkaWire(braid, first).produce("homes", batch(b"x"))),
        (
            "SUBSCRIBE",
            "AuthorizationError",
            lambda: NativeWire(braid, first).subscribe(full_name(namespace, "homes"), "s"),
        ),
        ("queue.declare", 403, declare),
        ("browsing", 403, lambda: braid.web(first).v1("GET", path)),
    ):
        expect(f"the answer to {what}", code, refusal_of(attempt))
    expect("what is stored", [b"shut"], braid.stored(namespace, "homes"))


@case("Placeholders", "docs/security.md: a denial goes before every grant")
def a_denied_subject_cannot_be_forged_by_a_header() -> None:
    braid, namespace, first, second = neighbours("topic", "exact", "homes")
    braid.grant(first, namespace, ["produce"], kind="subject", match="filter", pattern="homes/safe/#", deny=True)
    listener = mqtt.Client(braid, second).subscribe("homes/#")
    channel = amqp.channel(braid, first)
    channel.queue_declare("homes", durable=True)
    amqp.publish(channel, "homes", [b"allowed"], headers={"mqtt-topic": "homes/hall/door"})
    forged = {"mqtt-topic": "homes/safe/door"}
    for write in (
        lambda: amqp.publish(channel, "homes", [b"forged"], headers=forged),
        lambda: kafka.Producer(kafka.config(braid, first)).produce("homes", [b"forged"], headers=forged),
        lambda: native.produce(
            native.client(braid, first), full_name(namespace, "homes"), [b"forged"], properties=forged
        ),
    ):
        require("a refusal", refusal_of(write), "success")
    listener.publish("homes/last", [b"last"])
    expect("what a subscriber gets", [b"allowed", b"last"], listener.take_through(b"last"))
