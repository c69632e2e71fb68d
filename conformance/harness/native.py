"""Apache's Pulsar client for Python, and the WebSocket API. A refusal's code is the error's name, or the status."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pulsar
import websocket

from harness.broker import Braid
from harness.cases import after_case
from harness.checks import PATIENCE, Refused
from harness.users import User
from harness.wire import CLOSED


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except pulsar.PulsarException as error:
        raise Refused(type(error).__name__, str(error)) from None


def connect(url: str, authentication: Any, **options: Any) -> Any:
    silent = pulsar.FileLogger(pulsar.LoggerLevel.Error, "/dev/null")
    made = pulsar.Client(url, authentication, logger=silent, operation_timeout_seconds=PATIENCE, **options)
    after_case.callback(made.shutdown)
    return made


def basic(user: User) -> Any:
    return pulsar.AuthenticationBasic(user.name, user.password)


def client(braid: Braid, user: User) -> Any:
    return connect(f"pulsar://{braid.address('native')}", basic(user))


def full_name(namespace: str, topic: str) -> str:
    return f"persistent://{namespace}/{topic}"


def producer(opened: Any, topic: str, **options: Any) -> Any:
    with refusals():
        return opened.create_producer(topic, batching_enabled=False, **options)


def send(opened: Any, payloads: Iterable[bytes], **fields: Any) -> None:
    with refusals():
        for payload in payloads:
            opened.send(payload, **fields)


def produce(opened: Any, topic: str, payloads: Iterable[bytes], **fields: Any) -> None:
    made = producer(opened, topic)
    send(made, payloads, **fields)
    made.close()


def subscribe(opened: Any, topic: Any, subscription: str) -> Any:
    with refusals():
        return opened.subscribe(topic, subscription, initial_position=pulsar.InitialPosition.Earliest)


def take(consumer: Any, count: int) -> list[bytes]:
    """Receives and acknowledges."""
    payloads = []
    for _ in range(count):
        message = consumer.receive(PATIENCE * 1000)
        consumer.acknowledge(message)
        payloads.append(message.data())
    return payloads


class WebSocket:
    def __init__(self, braid: Braid, path: str, headers: Mapping[str, str], origin: str | None = None) -> None:
        url = f"ws://{braid.address('http')}/ws/v2/{path}"
        try:
            self._socket = websocket.create_connection(
                url, PATIENCE, header=dict(headers), origin=origin, http_no_proxy=["*"]
            )
        except websocket.WebSocketBadStatusException as error:
            raise Refused(error.status_code, error.resp_body) from None
        after_case.callback(self._socket.shutdown)

    def send(self, **members: object) -> None:
        self._socket.send(json.dumps(members))

    def receive(self) -> Any:
        try:
            text = self._socket.recv()
        except (websocket.WebSocketConnectionClosedException, ConnectionError):
            text = ""
        if not text:
            raise Refused(CLOSED)
        return json.loads(text)

    def produce(self, payload: bytes) -> None:
        self.send(payload=base64.b64encode(payload).decode())
        if (answer := self.receive())["result"] != "ok":
            raise Refused(answer["result"], answer)

    def payload(self) -> bytes:
        return base64.b64decode(self.receive()["payload"])
