"""MQTT 3.1.1 devices by the thousand. They set the stage for a measurement of throughput, or probe latency."""

import contextlib
import socket
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from brokers.process import LOOPBACK
from frames.encoding import sized, varint

from .measure import LoadError

CONNECT, CONNACK, PUBLISH, PUBACK, SUBSCRIBE, SUBACK, DISCONNECT = 0x10, 0x20, 0x30, 0x40, 0x82, 0x90, 0xE0
QOS1, RETAIN = 0x02, 0x01
CLEAN_SESSION, USER_AND_PASSWORD = 0x02, 0xC0
KEEP_ALIVE_SECONDS = 3600
TIMEOUT_SECONDS = 120
AT_ONCE = 250  # Connections that are opened, or publishes that are sent, before their answers are read.

T = TypeVar("T")


@dataclass(frozen=True)
class Login:
    user: str
    password: str
    namespace: str

    def plain(self) -> bytes:
        """The message of SASL PLAIN."""
        return f"\0{self.user}\0{self.password}".encode()


def packet(header: int, body: bytes) -> bytes:
    return bytes([header]) + varint(len(body)) + body


def text(value: str) -> bytes:
    return sized(value.encode(), 2)


def connect_packet(client_id: str, persistent: bool, login: Login | None) -> bytes:
    flags = (0 if persistent else CLEAN_SESSION) | (USER_AND_PASSWORD if login else 0)
    credentials = text(login.user) + text(login.password) if login else b""
    options = struct.pack(">BBH", 4, flags, KEEP_ALIVE_SECONDS)
    return packet(CONNECT, text("MQTT") + options + text(client_id) + credentials)


class Device:
    """It has sent its CONNECT, and must await the CONNACK next."""

    def __init__(self, port: int, client_id: str, persistent: bool, login: Login | None = None) -> None:
        self._socket = socket.create_connection((LOOPBACK, port), TIMEOUT_SECONDS)
        # A reset leaves no port in TIME_WAIT, of which a fleet would need more than there are.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self.send(connect_packet(client_id, persistent, login))

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def send(self, packets: bytes) -> None:
        self._socket.sendall(packets)

    def expect(self, header: int, ending: bytes = b"") -> None:
        came = self._read(1)[0]
        length = 0
        for shift in range(0, 28, 7):
            digit = self._read(1)[0]
            length |= (digit & 0x7F) << shift
            if digit < 0x80:
                break
        body = self._read(length)
        if came & 0xF0 != header or not body.endswith(ending):
            raise LoadError(f"a device awaited packet {header:#x} ending {ending[-8:]!r}, not {came:#x} {body[-8:]!r}")

    def expect_end(self) -> None:
        if self._input.read(1):
            raise LoadError("the broker sent a packet after a DISCONNECT")

    def _read(self, size: int) -> bytes:
        data = self._input.read(size)
        if len(data) < size:
            raise LoadError("the broker closed a device's connection")
        return data


def in_waves(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[first : first + AT_ONCE] for first in range(0, len(items), AT_ONCE))


@contextlib.contextmanager
def connected(
    port: int, client_ids: Sequence[str], persistent: bool = False, login: Login | None = None
) -> Iterator[list[Device]]:
    with contextlib.ExitStack() as stack:
        devices: list[Device] = []
        for wave in in_waves(client_ids):
            new = [stack.enter_context(contextlib.closing(Device(port, name, persistent, login))) for name in wave]
            for device in new:
                device.expect(CONNACK, b"\0")
            devices += new
        yield devices


def subscribe(devices: Sequence[Device], filters: Iterable[str], qos: int = 1) -> None:
    for wave in in_waves(list(zip(devices, filters, strict=True))):
        for device, its_filter in wave:
            device.send(packet(SUBSCRIBE, b"\0\1" + text(its_filter) + bytes([qos])))
        for device, _ in wave:
            device.expect(SUBACK, bytes([qos]))


def leave_sessions(port: int, filters: dict[str, str]) -> None:
    """Leaves an offline session for each client id, with its filter at QoS 1."""
    for wave in in_waves(list(filters)):
        with connected(port, wave, persistent=True) as devices:
            subscribe(devices, (filters[name] for name in wave))
            for device in devices:
                device.send(packet(DISCONNECT, b""))
            for device in devices:
                device.expect_end()


def publish(port: int, names: Sequence[str], payload: bytes, retain: bool = False) -> None:
    """Returns once each message is acknowledged."""
    header = PUBLISH | QOS1 | (RETAIN if retain else 0)
    with connected(port, ["publisher"]) as [device]:
        for wave in in_waves(names):
            ids = [struct.pack(">H", number + 1) for number in range(len(wave))]
            device.send(b"".join(packet(header, text(name) + id + payload) for name, id in zip(wave, ids, strict=True)))
            for packet_id in ids:
                device.expect(PUBACK, packet_id)


def collect(port: int, client_ids: Sequence[str], payload: bytes) -> None:
    """Fails unless each of these sessions holds the message."""
    for wave in in_waves(client_ids):
        with connected(port, wave, persistent=True) as devices:
            for device in devices:
                device.expect(PUBLISH, payload)
