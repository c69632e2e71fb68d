"""MQTT. A client cannot name another namespace, so the outsider's names all lead into its own."""

from collections.abc import Callable
from typing import Any

import paho.mqtt.client as paho
from harness import mqtt
from harness.checks import Refused, refusal_of
from harness.mqtt_wire import ScramClient
from harness.wire import CLOSED

from security.wrong_tenant.scene import MARK, Actor, Scene
from security.wrong_tenant.table import CHANGES, NOTHING, SEES, WRITES, rows_of

DENIED = mqtt.NOT_AUTHORIZED
SUBACK_FAILURE = 0x80
LAST = b"last"
FILTERED = (DENIED, NOTHING)  # A filter that covers some of the user's own subjects may be granted for those.

row = rows_of("Mqtt", NOTHING, DENIED)


def connect(actor: Actor, client_id: str = "", **options: Any) -> mqtt.Client:
    return mqtt.Client(actor.braid, actor.user, client_id, **options)


def heard_by_the_owner(actor: Actor, send: Callable[[bytes], object]) -> object:
    """What a subscriber of the tenant's subject gets of the marked message that `send` is given."""
    listener = mqtt.Client(actor.braid, actor.scene.owner).subscribe(actor.names.subject)
    listener.publish(actor.names.subject, [b"first"])
    listener.take_through(b"first")
    forged = MARK.encode() + b" " + actor.payload
    send(forged)
    if actor.user == actor.scene.owner:
        return listener.take_through(forged)
    listener.publish(actor.names.subject, [LAST])
    return [payload for payload in listener.take_through(LAST) if payload == forged]


def all_that_waits(actor: Actor, client: mqtt.Client) -> object:
    """The last message is stored after all the others, and in their partition."""
    own = f"sensors/{actor.user.name}/last"
    client.subscribe(own).publish(own, [LAST])
    return client.take_through(LAST)


def overhear(actor: Actor, topic_filter: str, **options: Any) -> object:
    client = connect(actor, **options).subscribe(topic_filter)
    mqtt.Client(actor.braid, actor.scene.owner).publish(actor.names.subject, [MARK.encode()])
    if actor.user == actor.scene.owner:
        return client.take_through(MARK.encode())
    return all_that_waits(actor, client)


@row(WRITES)
def publish(actor: Actor) -> None:
    connect(actor).publish(actor.names.subject, [actor.payload])


@row(WRITES)
def publish_at_qos_2(actor: Actor) -> None:
    # Paho passes over the reason code of PUBREC.
    ScramClient(actor.braid, actor.user, 256).publish(actor.names.subject, actor.payload, qos=2)


@row(WRITES)
def publish_at_qos_0(actor: Actor) -> None:
    client = connect(actor)
    client.publish(actor.names.subject, [actor.payload], qos=0)
    client.publish(actor.own, [LAST])


@row(WRITES, insider=CLOSED)
def publish_in_version_3(actor: Actor) -> None:
    connect(actor, version=paho.MQTTv311).publish(actor.names.subject, [actor.payload])


@row(WRITES)
def publish_over_web_socket(actor: Actor) -> None:
    connect(actor, listener="http").publish(actor.names.subject, [actor.payload])


@row(WRITES)
def publish_to_a_queue(actor: Actor) -> None:
    connect(actor).publish(actor.names.queue, [actor.payload])


@row(WRITES)
def publish_that_creates(actor: Actor) -> None:
    connect(actor).publish("new/thing", [actor.payload])


@row(SEES, stirs=True)
def replace_a_retained_message(actor: Actor) -> object:
    connect(actor).publish(actor.names.subject, [actor.payload], retain=True)
    (retained,) = mqtt.Client(actor.braid, actor.scene.owner).subscribe(actor.names.subject).take(1)
    return MARK if retained == actor.payload else None


@row(CHANGES)
def clear_a_retained_message(actor: Actor) -> None:
    connect(actor).publish(actor.names.subject, [b""], retain=True)


@row(WRITES)
def will(actor: Actor) -> None:
    connect(actor, will=(actor.names.subject, actor.payload)).die()


@row(SEES, stirs=True, insider=NOTHING)
def mqtt_topic_property(actor: Actor) -> object:
    subject = actor.names.subject if actor.user == actor.scene.owner else f"sensors/{actor.user.name}/state"
    header = [("mqtt-topic", actor.names.subject)]
    return heard_by_the_owner(actor, lambda payload: connect(actor).publish(subject, [payload], UserProperty=header))


@row(SEES, stirs=True)
def subscribe(actor: Actor) -> object:
    return overhear(actor, actor.names.subject)


@row(SEES, stirs=True, insider=SUBACK_FAILURE)
def subscribe_in_version_3(actor: Actor) -> object:
    return overhear(actor, actor.names.subject, version=paho.MQTTv311)


@row(SEES, stirs=True, insider=FILTERED)
def subscribe_to_everything(actor: Actor) -> object:
    return overhear(actor, "#")


@row(SEES, stirs=True, insider=FILTERED)
def subscribe_with_single_level_wildcards(actor: Actor) -> object:
    return overhear(actor, "+/+/state")


@row(SEES, stirs=True)
def shared_subscription(actor: Actor) -> object:
    return overhear(actor, f"$share/workers/{actor.names.subject}")


def open_a_shared_group(scene: Scene) -> None:
    mqtt.Client(scene.braid, scene.owner, "worker", persistent=True).subscribe("$share/workers/sensors/#").disconnect()
    mqtt.Client(scene.braid, scene.owner).publish("sensors/hall/job", [MARK.encode()])


@row(SEES, insider=FILTERED, stirs=True, prepare=open_a_shared_group)
def join_a_shared_group_with_a_backlog(actor: Actor) -> object:
    client = connect(actor).subscribe("$share/workers/sensors/#")
    seen = client.take(1) if actor.user == actor.scene.owner else all_that_waits(actor, client)
    client.disconnect()
    return seen


@row(SEES, insider=FILTERED, stirs=True)
def retained_messages_by_wildcard(actor: Actor) -> object:
    return all_that_waits(actor, connect(actor).subscribe("sensors/#"))


@row(SEES, insider=FILTERED, stirs=True)
def replay_by_wildcard(actor: Actor) -> object:
    mqtt.Client(actor.braid, actor.scene.owner).publish(actor.names.subject, [b""], retain=True)
    return all_that_waits(actor, connect(actor).subscribe("sensors/#", braid_offset="0"))


@row(SEES, stirs=True)
def replay_of_another_protocols_topic(actor: Actor) -> object:
    client = connect(actor).subscribe(actor.names.topic, braid_offset="0")
    client.publish(actor.names.topic, [LAST])
    return client.take_through(LAST)


@row(SEES, stirs=True)
def resume_anothers_session(actor: Actor) -> object:
    return all_that_waits(actor, connect(actor, actor.names.session, persistent=True))


@row(CHANGES)
def discard_anothers_session(actor: Actor) -> None:
    connect(actor, actor.names.session).disconnect()


@row(SEES, stirs=True)
def take_over_a_connection(actor: Actor) -> object:
    holder = mqtt.Client(actor.braid, actor.scene.owner, "holder")
    refusal = refusal_of(lambda: connect(actor, "holder"))
    if refusal_of(lambda: holder.subscribe("still/there")):
        return MARK
    if refusal:
        raise Refused(refusal)
    return None
