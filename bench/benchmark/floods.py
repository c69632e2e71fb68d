"""Publishers that send as fast as their sockets take it, and heed no request to slow down."""

import contextlib
import multiprocessing
import select
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.process import BaseProcess

from brokers.process import LOOPBACK, Broker
from frames import kafka, native
from frames.encoding import sized

from . import devices
from .devices import Login

BODY = bytes(128)
KAFKA_BATCH = 50
ROUND = 50_000  # Messages, after which a flood repeats its bytes.


@dataclass(frozen=True)
class Script:
    opening: Sequence[bytes]  # Each gets one answer.
    messages: bytes


def kafka_script(login: Login, topic: str) -> Script:
    handshake, authenticate, metadata, produce = 17, 36, 3, 0
    opening = [
        kafka.request(handshake, 1, kafka.text("PLAIN")),
        kafka.request(authenticate, 0, sized(login.plain())),
        kafka.request(metadata, 0, kafka.one(kafka.text(topic))),
    ]
    request = kafka.request(produce, 3, kafka.produce_body(topic, kafka.batch(*[BODY] * KAFKA_BATCH)))
    return Script(opening, request * (ROUND // KAFKA_BATCH))


def amqp_script(login: Login, topic: str) -> Script:
    def frame(kind: int, channel: int, payload: bytes) -> bytes:
        return struct.pack(">BH", kind, channel) + sized(payload) + b"\xce"

    def method(channel: int, class_id: int, method_id: int, arguments: bytes) -> bytes:
        return frame(1, channel, struct.pack(">HH", class_id, method_id) + arguments)

    queue, no_table = sized(topic.encode(), 1), bytes(4)
    start_ok = method(0, 10, 11, no_table + sized(b"PLAIN", 1) + sized(login.plain()) + sized(b"en_US", 1))
    tune_ok, open_vhost = method(0, 10, 31, struct.pack(">HIH", 1, 4096, 0)), method(0, 10, 40, b"\1/\0\0")
    open_channel, confirm = method(1, 20, 10, b"\0"), method(1, 85, 10, b"\0")
    declare_durable = method(1, 50, 10, b"\0\0" + queue + b"\2" + no_table)
    persistent = frame(2, 1, struct.pack(">HHQHB", 60, 0, len(BODY), 0x1000, 2))
    publish = method(1, 60, 40, b"\0\0\0" + queue + b"\0") + persistent + frame(3, 1, BODY)
    opening = [b"AMQP\0\0\x09\1", start_ok, tune_ok + open_vhost, open_channel, confirm, declare_durable]
    return Script(opening, publish * ROUND)


def mqtt_script(login: Login, topic: str) -> Script:
    header, name = devices.PUBLISH | devices.QOS1, devices.text(topic)
    messages = (devices.packet(header, name + (number + 1).to_bytes(2) + BODY) for number in range(ROUND))
    return Script([devices.connect_packet("", persistent=False, login=login)], b"".join(messages))


def native_script(login: Login, topic: str) -> Script:
    opening = [
        native.frame(native.CONNECT, {1: "bench", 3: f"{login.user}:{login.password}", 4: 21, 5: "basic"}),
        native.frame(native.PRODUCER, {1: f"persistent://{login.namespace}/{topic}", 2: 1, 3: 1}),
    ]
    return Script(opening, native.send(0, BODY) * ROUND)


SCRIPTS: dict[str, Callable[[Login, str], Script]] = {
    "kafka": kafka_script,
    "amqp": amqp_script,
    "mqtt": mqtt_script,
    "native": native_script,
}


def flood(port: int, protocol: str, login: Login, topic: str) -> None:
    """Until the broker closes the connection."""
    script = SCRIPTS[protocol](login, topic)
    with socket.create_connection((LOOPBACK, port)) as connection:
        for request in script.opening:
            connection.sendall(request)
            connection.recv(1 << 16)
        connection.setblocking(False)
        unsent = memoryview(b"")
        while True:
            readable, writable, _ = select.select([connection], [connection], [])
            if readable and not connection.recv(1 << 20):
                return
            if writable:
                unsent = unsent or memoryview(script.messages)
                unsent = unsent[connection.send(unsent) :]


@contextlib.contextmanager
def flooding(broker: Broker, login: Login, protocols: Sequence[str]) -> Iterator[Sequence[BaseProcess]]:
    """A process, a connection and a topic for each of `protocols`."""
    with contextlib.ExitStack() as stack:
        processes = [
            multiprocessing.Process(target=flood, args=(broker.ports[protocol], protocol, login, f"flood-{number}"))
            for number, protocol in enumerate(protocols)
        ]
        for process in processes:
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        yield processes
