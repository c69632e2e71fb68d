"""What is under way ends when its right, its user or its token does."""

from collections.abc import Callable
from functools import partial

from frames.kafka import batch
from frames.native import CLOSE_CONSUMER, FLOW
from harness import amqp, mqtt, native
from harness.broker import Braid, shared_braid
from harness.cases import add_case, case
from harness.checks import Code, Refused, eventually, expect, refusal_of, require
from harness.kafka_wire import KafkaWire
from harness.native_wire import NativeWire
from harness.users import User
from harness.wire import CLOSED

CLAUSE = "docs/security.md: a change of rights holds at once, for open connections too"
TOPIC = "orders"

# Opens a connection, and gives the step that is then repeated on it: a write, or a wait for the next message.
Opener = Callable[[Braid, str, User], Callable[[bytes], object]]


def kafka_writer(braid: Braid, _namespace: str, user: User) -> Callable[[bytes], object]:
    wire = KafkaWire(braid, user)
    return lambda payload: wire.produce(TOPIC, batch(payload))


def amqp_writer(braid: Braid, _namespace: str, user: User) -> Callable[[bytes], object]:
    channel = amqp.channel(braid, user)
    channel.queue_declare(TOPIC, durable=True)
    return lambda payload: amqp.publish(channel, TOPIC, [payload])


def mqtt_writer(braid: Braid, _namespace: str, user: User) -> Callable[[bytes], object]:
    client = mqtt.Client(braid, user)
    return lambda payload: client.publish(TOPIC, [payload])


def native_writer(braid: Braid, namespace: str, user: User) -> Callable[[bytes], object]:
    wire = NativeWire(braid, user)
    wire.open_producer(native.full_name(namespace, TOPIC))
    return wire.produce


def web_socket_writer(braid: Braid, namespace: str, user: User) -> Callable[[bytes], object]:
    return native.WebSocket(braid, f"producer/persistent/{namespace}/{TOPIC}", {"Authorization": user.basic()}).produce


def kafka_reader(braid: Braid, _namespace: str, user: User) -> Callable[[bytes], object]:
    wire = KafkaWire(braid, user)
    return lambda _: wire.fetch(TOPIC)


def amqp_reader(braid: Braid, _namespace: str, user: User) -> Callable[[bytes], object]:
    channel = amqp.channel(braid, user)
    channel.queue_declare(TOPIC, durable=True)
    deliveries = channel.consume(TOPIC, auto_ack=True, inactivity_timeout=30)

    def receive(_: bytes) -> object:
        with amqp.refusals():
            return next(deliveries)[2]

    return receive


def mqtt_reader(braid: Braid, _namespace: str, user: User) -> Callable[[bytes], object]:
    client = mqtt.Client(braid, user).subscribe(TOPIC)
    return lambda _: client.take(1)


def native_reader(braid: Braid, namespace: str, user: User) -> Callable[[bytes], object]:
    wire = NativeWire(braid, user)
    wire.subscribe(native.full_name(namespace, TOPIC), "billing")
    wire.send(FLOW, {1: 1, 2: 10})

    def receive(_: bytes) -> object:
        if dict(command := wire.receive())[-1] == CLOSE_CONSUMER:
            raise Refused("CLOSE_CONSUMER")
        return command

    return receive


def web_socket_reader(braid: Braid, namespace: str, user: User) -> Callable[[bytes], object]:
    opened = native.WebSocket(
        braid, f"consumer/persistent/{namespace}/{TOPIC}/billing", {"Authorization": user.basic()}
    )
    return lambda _: opened.payload()


# With what each gets once its right is revoked, and what it may get once its user is deleted.
WRITERS: dict[Opener, tuple[Code | None, tuple[Code, ...]]] = {
    kafka_writer: ("TOPIC_AUTHORIZATION_FAILED", (CLOSED,)),
    amqp_writer: (403, (320, 403)),
    mqtt_writer: (mqtt.NOT_AUTHORIZED, (mqtt.NOT_AUTHORIZED,)),
    native_writer: ("NotAllowedError", (CLOSED, "AuthenticationError")),
    web_socket_writer: ("send-error:6", (CLOSED,)),
}
READERS: dict[Opener, tuple[Code | None, tuple[Code, ...]]] = {
    kafka_reader: ("TOPIC_AUTHORIZATION_FAILED", (CLOSED,)),
    amqp_reader: (403, (320, 403)),
    mqtt_reader: (None, (mqtt.NOT_AUTHORIZED,)),  # Its messages are left out, which has a case of its own.
    native_reader: ("CLOSE_CONSUMER", (CLOSED, "CLOSE_CONSUMER", "AuthenticationError")),
    web_socket_reader: (CLOSED, (CLOSED,)),
}


def tenant() -> tuple[Braid, str, User]:
    braid = shared_braid()
    namespace = braid.add_namespace()
    braid.ops.v1("PUT", f"topics/{namespace}/{TOPIC}", {})
    return braid, namespace, braid.add_user("app", namespace)


def connections(braid: Braid, user: User) -> int:
    return len(braid.ops.v1("GET", f"connections?user={user.name}")["connections"])


def take_away(braid: Braid, namespace: str, user: User, action: str | None) -> None:
    if action:
        braid.ops.v1("POST", "permissions/revoke", {"user": user.name, "namespace": namespace, "actions": [action]})
    else:
        braid.ops.v1("DELETE", f"users/{user.name}")
        eventually("the deleted user's connections", 0, lambda: connections(braid, user))


def stops_a_writer(opener: Opener, action: str | None, codes: tuple[Code, ...]) -> None:
    braid, namespace, user = tenant()
    write = opener(braid, namespace, user)
    write(b"before")
    take_away(braid, namespace, user, action)
    require(f"one of {codes}", (refusal := refusal_of(lambda: write(b"after"))) in codes, refusal)
    expect("what is stored", [b"before"], braid.stored(namespace, TOPIC))


def stops_a_reader(opener: Opener, action: str | None, codes: tuple[Code, ...]) -> None:
    braid, namespace, user = tenant()
    read = opener(braid, namespace, user)
    braid.publish(namespace, TOPIC, [b"before"])
    require("the first message", "before" in repr(seen := read(b"")), seen)
    take_away(braid, namespace, user, action)
    braid.publish(namespace, TOPIC, [b"after"])
    require(f"one of {codes}", (refusal := refusal_of(lambda: read(b""))) in codes, refusal)


for stops, openers, right in ((stops_a_writer, WRITERS, "produce"), (stops_a_reader, READERS, "consume")):
    for each, (revoked, deleted) in openers.items():
        if revoked:
            add_case("Revoking", f"stops_{each.__name__}", CLAUSE, partial(stops, each, right, (revoked,)))
        add_case("DeletingAUser", f"stops_{each.__name__}", CLAUSE, partial(stops, each, None, deleted))


@case("Revoking", CLAUSE)
def leaves_messages_out_for_an_mqtt_reader() -> None:
    braid, namespace, user = tenant()
    braid.grant(user, namespace, ["consume"], kind="subject", match="filter", pattern=f"{TOPIC}/open")
    reader = mqtt.Client(braid, user).subscribe(f"{TOPIC}/#")
    reader.publish(f"{TOPIC}/shut", [b"before"])
    expect("the first message", [b"before"], reader.take(1))
    take_away(braid, namespace, user, "consume")
    for level in ("shut", "open"):
        reader.publish(f"{TOPIC}/{level}", [level.encode()])
    expect("what comes afterwards", [b"open"], reader.take_through(b"open"))


@case("Revoking", CLAUSE)
def withholds_what_waits_for_a_session() -> None:
    braid, namespace, user = tenant()
    braid.grant(user, namespace, ["consume"], kind="subject", match="filter", pattern=f"{TOPIC}/open")
    mqtt.Client(braid, user, "device", persistent=True).subscribe(f"{TOPIC}/shut").subscribe(
        f"{TOPIC}/open"
    ).disconnect()
    publisher = mqtt.Client(braid, braid.add_user("publisher", namespace))
    for level in ("shut", "open"):
        publisher.publish(f"{TOPIC}/{level}", [level.encode()])
    take_away(braid, namespace, user, "consume")
    expect(
        "what the session gets", [b"open"], mqtt.Client(braid, user, "device", persistent=True).take_through(b"open")
    )


@case("Revoking", CLAUSE)
def silences_a_will() -> None:
    braid, namespace, user = tenant()
    other = braid.add_user("other", namespace)
    listener = mqtt.Client(braid, other).subscribe(TOPIC)
    revoked = mqtt.Client(braid, user, will=(TOPIC, b"revoked"))
    take_away(braid, namespace, user, "produce")
    revoked.die()
    eventually("the user's connections", 0, lambda: connections(braid, user))
    mqtt.Client(braid, other, will=(TOPIC, b"allowed")).die()
    expect("the wills", [b"allowed"], listener.take_through(b"allowed"))


@case("Revoking", CLAUSE)
def stops_the_copies_of_a_binding() -> None:
    braid, namespace, user = tenant()
    other = braid.add_user("other", namespace)
    channels = {each: amqp.channel(braid, each) for each in (user, other)}
    for each, channel in channels.items():
        channel.queue_declare(each.name, durable=True)
        channel.queue_bind(each.name, "amq.topic", f"{TOPIC}.#")
    publisher = mqtt.Client(braid, other)
    publisher.publish(f"{TOPIC}/eu", [b"before"])
    expect("the first copy", [b"before"], amqp.take(channels[user], user.name, 1))
    braid.grant(user, namespace, ["consume"], kind="subject", match="filter", pattern=f"{TOPIC}/eu", deny=True)
    publisher.publish(f"{TOPIC}/eu", [b"denied"])
    amqp.publish(channels[other], f"{TOPIC}.eu", [b"denied too"], "amq.topic")
    publisher.publish(f"{TOPIC}/us", [b"allowed"])
    expect("the next copy", [b"allowed"], amqp.take(channels[user], user.name, 1))


@case("DeletingAUser", "docs/security.md: a user's grants and tokens go with the user")
def leaves_nothing_to_a_namesake() -> None:
    braid, namespace, user = tenant()
    token = braid.token(user)
    take_away(braid, namespace, user, None)
    namesake = User(user.name)
    braid.ops.v1("PUT", f"users/{user.name}", {"password": namesake.password, "namespace": namespace})
    expect(
        "the namesake's write", 403, refusal_of(lambda: braid.web(namesake).v1("GET", f"topics/{namespace}/{TOPIC}"))
    )
    expect("the old token", mqtt.NOT_AUTHORIZED, refusal_of(lambda: mqtt.Client(braid, User(user.name, token))))


@case("Expiry", "docs/security.md: a connection ends when its token expires")
def ends_the_connections_of_a_token() -> None:
    braid, namespace, user = tenant()
    clients = []
    for opener in (amqp_writer, mqtt_writer):
        write = opener(braid, namespace, User(user.name, braid.token(user, life_ms=4000)))
        write(b"before")
        clients.append(write)
    eventually("the user's connections", 0, lambda: connections(braid, user))
    for write in clients:
        require("a refusal", refusal_of(partial(write, b"after")), "success")
    expect("what is stored", [b"before", b"before"], braid.stored(namespace, TOPIC))
