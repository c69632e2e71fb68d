"""Paho for Python, driven by the calling thread. A refusal's code is MQTT 5's reason code."""

import socket
import ssl
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import paho.mqtt.client as paho
from brokers.process import LOOPBACK
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from harness.broker import Braid
from harness.cases import after_case
from harness.checks import Code, Refused, wait_for
from harness.users import User
from harness.wire import CLOSED

NOT_AUTHORIZED = 0x87  # Paho also gives it for the return code 5 of MQTT 3.1.1.
QUOTA_EXCEEDED = 0x97


def properties(packet: int, **values: object) -> Properties:
    made = Properties(packet)
    for name, value in values.items():
        setattr(made, name, value)
    return made


class Client:
    def __init__(
        self,
        braid: Braid,
        user: User | None,
        client_id: str = "",
        *,
        persistent: bool = False,
        will: tuple[str, bytes] | None = None,
        will_delay: int = 0,
        version: Any = paho.MQTTv5,
        listener: str = "mqtt",
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._braid = braid
        self.messages: list[tuple[str, bytes]] = []
        self._answers: dict[int, Any] = {}  # By packet id; CONNACK has 0.
        self._end: Code | None = None
        self._paho = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id or uuid.uuid4().hex[:20],
            None if version == paho.MQTTv5 else not persistent,
            protocol=version,
            transport="websockets" if listener.startswith("http") else "tcp",
            reconnect_on_failure=False,
        )
        self._listen()
        self._paho.max_inflight_messages = 1000
        if user:
            self._paho.username_pw_set(user.name, user.password)
        if will:
            self._paho.will_set(
                *will, qos=1, properties=properties(PacketTypes.WILLMESSAGE, WillDelayInterval=will_delay)
            )
        if tls:
            self._paho.tls_set_context(tls)
        session: dict[str, Any] = {}
        if version == paho.MQTTv5:
            expiry = properties(PacketTypes.CONNECT, SessionExpiryInterval=3600 * persistent)
            session = {"clean_start": not persistent, "properties": expiry}
        after_case.callback(self._paho.disconnect)
        self._paho.connect(LOOPBACK, braid.ports[listener], **session)
        self._await_answer(0)

    def _listen(self) -> None:
        def ended(_client: Any, _data: Any, flags: Any, reason: Any, _properties: Any) -> None:
            self._end = self._end or (reason.value if flags.is_disconnect_packet_from_server else CLOSED)

        self._paho.on_connect = lambda _c, _d, _flags, reason, _p: self._answers.update({0: reason})
        self._paho.on_publish = lambda _c, _d, number, reason, _p: self._answers.update({number: reason})
        self._paho.on_subscribe = lambda _c, _d, number, reasons, _p: self._answers.update({number: reasons[0]})
        self._paho.on_message = lambda _c, _d, message: self.messages.append((message.topic, bytes(message.payload)))
        self._paho.on_disconnect = ended

    def run_until(self, what: str, done: Callable[[], object]) -> None:
        def run() -> object:
            for _ in range(100):
                if done() or self._end is not None:
                    return True
                self._paho.loop(0.01)
            return False

        wait_for(what, run)
        if not done() and self._end is not None:
            raise Refused(self._end)

    def _await_answer(self, number: int) -> None:
        self.run_until("an answer", lambda: number in self._answers)
        if (reason := self._answers.pop(number)).is_failure:
            raise Refused(reason.value, str(reason))

    def subscribe(self, topic_filter: str, **user_properties: str) -> "Client":
        pairs = [(name.replace("_", "-"), value) for name, value in user_properties.items()]
        given = properties(PacketTypes.SUBSCRIBE, UserProperty=pairs) if pairs else None
        self._await_answer(self._paho.subscribe(topic_filter, 1, properties=given)[1] or 0)
        return self

    def publish(
        self, topic: str, payloads: Iterable[bytes], qos: int = 1, retain: bool = False, **values: object
    ) -> None:
        given = properties(PacketTypes.PUBLISH, **values) if values else None
        for number in [self._paho.publish(topic, payload, qos, retain, given).mid for payload in payloads]:
            self._await_answer(number)

    def take(self, count: int) -> list[bytes]:
        self.run_until(f"{count} messages", lambda: len(self.messages) >= count)
        taken, self.messages = self.messages[:count], self.messages[count:]
        return [payload for _, payload in taken]

    def take_through(self, last: bytes) -> list[bytes]:
        self.run_until(f"the message {last!r}", lambda: any(payload == last for _, payload in self.messages))
        return self.take(len(self.messages))

    def disconnect(self) -> None:
        """Returns once the broker knows, so that nothing more is sent to this connection."""
        connection = self._paho.socket()
        assert isinstance(connection, socket.socket)
        address = f"{LOOPBACK}:{connection.getsockname()[1]}"
        self._paho.disconnect()
        wait_for(
            "the end of the connection",
            lambda: [each["address"] for each in self._braid.ops.v1("GET", "connections?protocol=mqtt")["connections"]],
            lambda addresses: address not in addresses,
        )

    def die(self) -> None:
        """Drops the connection, so that the will is due."""
        if connection := self._paho.socket():
            connection.close()
        self._paho.reinitialise()
