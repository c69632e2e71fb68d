"""pika. A refusal's code is the reply code."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pika
import pika.exceptions
from brokers.process import LOOPBACK

from harness.broker import Braid
from harness.cases import after_case
from harness.checks import PATIENCE, Refused, require
from harness.users import User
from harness.wire import CLOSED

NACK = "basic.nack"

logging.getLogger("pika").setLevel(logging.CRITICAL)


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except pika.exceptions.NackError:
        raise Refused(NACK) from None
    except pika.exceptions.AMQPError as error:
        # During the handshake, pika keeps the code only in the text.
        found = re.search(r"\((\d{3})\)", repr(error))
        raise Refused(int(found[1]) if found else CLOSED, repr(error)) from None


def close(connection: Any) -> None:
    with suppress(pika.exceptions.AMQPError):
        connection.close()


def open_channel(port: int, credentials: Any, vhost: str = "/", **options: Any) -> Any:
    """On a connection of its own, with confirms."""
    options |= {"socket_timeout": PATIENCE, "stack_timeout": PATIENCE, "blocked_connection_timeout": PATIENCE}
    with refusals():
        parameters = pika.ConnectionParameters(LOOPBACK, port, vhost, credentials, **options)
        connection = pika.BlockingConnection(parameters)
        after_case.callback(close, connection)
        opened = connection.channel()
        opened.confirm_delivery()
    return opened


def channel(braid: Braid, user: User, vhost: str = "/") -> Any:
    return open_channel(braid.ports["amqp"], pika.PlainCredentials(user.name, user.password), vhost)


def publish(opened: Any, key: str, bodies: Iterable[bytes], exchange: str = "", **properties: Any) -> None:
    with refusals():
        for body in bodies:
            opened.basic_publish(exchange, key, body, pika.BasicProperties(delivery_mode=2, **properties))


def take(opened: Any, queue: str, count: int) -> list[bytes]:
    """Consumes and acknowledges."""
    bodies: list[bytes] = []
    with refusals():
        for delivery, _, body in opened.consume(queue, inactivity_timeout=PATIENCE):
            require(f"{count} messages from {queue}", delivery, bodies)
            bodies.append(body)
            opened.basic_ack(delivery.delivery_tag)
            if len(bodies) == count:
                break
        opened.cancel()
    return bodies


def drain(opened: Any, queue: str) -> list[bytes]:
    with refusals():
        return list(iter(lambda: opened.basic_get(queue, auto_ack=True)[2], None))
