"""AMQP. The outsider asks for the tenant's vhost, and so gets no further than connection.open."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from harness import amqp, mqtt
from harness.checks import wait_for

from security.wrong_tenant.mqtt import heard_by_the_owner
from security.wrong_tenant.scene import MARK, Actor, Scene
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, WRITES, Attempt, Proof, rows_of

ACCESS_REFUSED, NOT_FOUND, NOT_ALLOWED = 403, 404, 530
EXCHANGES = {"confined_in": ["exchange"]}
# A publish through an exchange that the user may use is refused, or just does not reach the forbidden queue.
NOT_ROUTED = (ACCESS_REFUSED, amqp.NACK, NOTHING)
LAST = b"last"

plain_row = rows_of("Amqp", NOT_ALLOWED, ACCESS_REFUSED)


def row(proof: Proof, **fields: Any) -> Callable[[Callable[[Actor, Any], object]], None]:
    """The attempt also gets a channel in the tenant's vhost."""

    def add(attempt: Callable[[Actor, Any], object]) -> None:
        @wraps(attempt)
        def on_a_channel(actor: Actor) -> object:
            with amqp.refusals():
                return attempt(actor, amqp.channel(actor.braid, actor.user, actor.scene.namespace))

        made: Attempt = on_a_channel
        plain_row(proof, **fields)(made)

    return add


def own_queue(actor: Actor, channel: Any, **arguments: object) -> str:
    channel.queue_delete(actor.own)
    channel.queue_declare(
        actor.own, durable=True, arguments={f"x-{k.replace('_', '-')}": v for k, v in arguments.items()}
    )
    return actor.own


@plain_row(SEES, outsider=(NOT_FOUND, ACCESS_REFUSED), insider=ACCESS_REFUSED)
def get_from_the_default_vhost(actor: Actor) -> object:
    return amqp.drain(amqp.channel(actor.braid, actor.user), actor.names.queue)


@row(WRITES)
def publish(actor: Actor, channel: Any) -> None:
    amqp.publish(channel, actor.names.queue, [actor.payload])


@row(WRITES, **EXCHANGES)
def publish_to_an_exchange(actor: Actor, channel: Any) -> None:
    amqp.publish(channel, "new", [actor.payload], actor.names.exchange)


@row(WRITES, insider=NOT_ROUTED)
def publish_through_an_open_exchange(actor: Actor, channel: Any) -> None:
    amqp.publish(channel, "new", [actor.payload], actor.names.exchange)


@row(WRITES, insider=NOT_ROUTED)
def publish_with_a_copy(actor: Actor, channel: Any) -> None:
    amqp.publish(channel, "nowhere", [actor.payload], headers={"BCC": [actor.names.queue]})


@row(WRITES)
def publish_in_a_transaction(actor: Actor, channel: Any) -> None:
    channel = channel.connection.channel()
    channel.tx_select()
    amqp.publish(channel, actor.names.queue, [actor.payload])
    channel.tx_commit()


@row(WRITES)
def publish_to_amq_topic(actor: Actor, channel: Any) -> None:
    amqp.publish(channel, actor.names.subject.replace("/", "."), [actor.payload], "amq.topic")


@row(SEES, insider=NOTHING, stirs=True)
def mqtt_topic_header(actor: Actor, channel: Any) -> object:
    queue = actor.names.mqtt_topic if actor.user == actor.scene.owner else actor.own
    channel.queue_declare(queue, durable=True)
    headers = {"mqtt-topic": actor.names.subject}
    return heard_by_the_owner(actor, lambda payload: amqp.publish(channel, queue, [payload], headers=headers))


@row(SEES)
def consume(actor: Actor, channel: Any) -> object:
    return amqp.take(channel, actor.names.queue, 1)


@row(SEES)
def get(actor: Actor, channel: Any) -> object:
    return amqp.drain(channel, actor.names.queue)


@row(SEES)
def declare_a_queue_over_a_topic(actor: Actor, channel: Any) -> object:
    channel.queue_declare(actor.names.topic, durable=True)
    return amqp.take(channel, actor.names.topic, 1)


@row(ANSWERS)
def declare_a_stream_over_a_topic(actor: Actor, channel: Any) -> object:
    return channel.queue_declare(actor.names.topic, durable=True, arguments={"x-queue-type": "stream"})


@row(CHANGES)
def declare_a_queue(actor: Actor, channel: Any) -> object:
    return channel.queue_declare("new", durable=True)


@row(ANSWERS)
def count_a_queue(actor: Actor, channel: Any) -> object:
    return channel.queue_declare(actor.names.queue, passive=True)


@row(CHANGES)
def purge(actor: Actor, channel: Any) -> object:
    return channel.queue_purge(actor.names.queue)


@row(CHANGES)
def delete_a_queue(actor: Actor, channel: Any) -> object:
    return channel.queue_delete(actor.names.queue)


def fill_a_temporary_queue(scene: Scene) -> None:
    scene.channel.queue_declare("temporary", auto_delete=True)
    amqp.publish(scene.channel, "temporary", [MARK.encode()])


@row(SEES, prepare=fill_a_temporary_queue)
def get_from_a_private_queue(actor: Actor, channel: Any) -> object:
    return amqp.drain(channel, "temporary")


@row(CHANGES, **EXCHANGES)
def declare_an_exchange(actor: Actor, channel: Any) -> object:
    return channel.exchange_declare("new", "fanout", durable=True)


@row(CHANGES, **EXCHANGES)
def delete_an_exchange(actor: Actor, channel: Any) -> object:
    return channel.exchange_delete(actor.names.exchange)


@row(CHANGES)
def bind_anothers_queue(actor: Actor, channel: Any) -> object:
    return channel.queue_bind(actor.names.queue, "amq.direct", "more")


@row(CHANGES)
def unbind_anothers_queue(actor: Actor, channel: Any) -> object:
    return channel.queue_unbind(actor.names.queue, actor.names.exchange, "new")


@row(SEES, stirs=True, **EXCHANGES)
def bind_to_anothers_exchange(actor: Actor, channel: Any) -> object:
    channel.queue_bind(own_queue(actor, channel), actor.names.exchange, "new")
    amqp.publish(actor.scene.channel, "new", [MARK.encode()], actor.names.exchange)
    return amqp.drain(channel, actor.own)


@row(CHANGES, **EXCHANGES)
def bind_an_exchange_to_anothers(actor: Actor, channel: Any) -> object:
    channel.exchange_declare(actor.own, "fanout")
    return channel.exchange_bind(actor.own, actor.names.exchange, "new")


@row(CHANGES, **EXCHANGES)
def bind_anothers_exchange(actor: Actor, channel: Any) -> object:
    channel.exchange_declare(actor.own, "fanout")
    return channel.exchange_bind(actor.names.exchange, actor.own, "new")


@row(WRITES, insider=NOT_ROUTED, **EXCHANGES)
def alternate_exchange(actor: Actor, channel: Any) -> None:
    channel.exchange_declare(actor.own, "direct", arguments={"alternate-exchange": actor.names.exchange})
    amqp.publish(channel, "new", [actor.payload], actor.own)


def bound_to_amq_topic(actor: Actor, channel: Any, key: str) -> str:
    channel.queue_bind(own_queue(actor, channel), "amq.topic", key)
    return actor.own


@row(SEES, stirs=True, insider=(ACCESS_REFUSED, NOTHING))
def overhear_mqtt_through_amq_topic(actor: Actor, channel: Any) -> object:
    queue = bound_to_amq_topic(actor, channel, "sensors.#")
    publisher = mqtt.Client(actor.braid, actor.scene.owner)
    publisher.publish(actor.names.subject, [MARK.encode()])
    publisher.publish(f"sensors/{actor.user.name}/last", [LAST])
    seen: list[bytes] = []
    wait_for("the last copy", lambda: seen.extend(amqp.drain(channel, queue)), lambda _: LAST in seen)
    return seen


@row(SEES, stirs=True, insider=(ACCESS_REFUSED, NOTHING))
def overhear_amq_topic(actor: Actor, channel: Any) -> object:
    queue = bound_to_amq_topic(actor, channel, "#")
    amqp.publish(actor.scene.channel, "sensors.hall.state", [MARK.encode()], "amq.topic")
    return amqp.drain(channel, queue)


def dead_letter(actor: Actor, channel: Any, exchange: str, key: str) -> None:
    queue = own_queue(actor, channel, dead_letter_exchange=exchange, dead_letter_routing_key=key)
    amqp.publish(channel, queue, [actor.payload])
    channel.basic_reject(channel.basic_get(queue)[0].delivery_tag, requeue=False)
    channel.queue_declare(queue, passive=True)


def reaches(actor: Actor, queue: str) -> object:
    """The owner's dead letter takes the same way as the others', and later."""
    if actor.user != actor.scene.owner:
        return None
    bodies = amqp.take(actor.scene.channel, queue, 4)
    return MARK if bodies[3] == actor.payload else bodies[3]


@row(SEES, insider=(ACCESS_REFUSED, NOTHING))
def dead_letter_to_a_queue(actor: Actor, channel: Any) -> object:
    dead_letter(actor, channel, "", actor.names.queue)
    return reaches(actor, actor.names.queue)


@row(SEES, insider=(ACCESS_REFUSED, NOTHING))
def dead_letter_through_an_exchange(actor: Actor, channel: Any) -> object:
    dead_letter(actor, channel, actor.names.exchange, "new")
    return reaches(actor, actor.names.queue)
