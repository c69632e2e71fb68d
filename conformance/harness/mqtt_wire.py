"""Raw MQTT 5, for what Paho cannot do: a login with SCRAM (RFC 5802), and a repeat of a packet."""

import base64
import hashlib
import hmac
import secrets

from frames.encoding import Reader, sized, varint

from harness.broker import Braid
from harness.checks import Refused, expect
from harness.users import User
from harness.wire import Wire

CONNECT, CONNACK, PUBLISH, PUBACK, PUBREC, AUTH = 0x10, 0x20, 0x30, 0x40, 0x50, 0xF0
METHOD, DATA = 0x15, 0x16
CONTINUE = 0x18
# The sizes of the other properties that CONNACK may have; the rest are strings.
NUMBERS = {0x11: 4, 0x13: 2, 0x21: 2, 0x22: 2, 0x24: 1, 0x25: 1, 0x27: 4, 0x28: 1, 0x29: 1, 0x2A: 1}


class ScramClient(Wire):
    """`bits` is 256 or 512."""

    def __init__(self, braid: Braid, user: User, bits: int) -> None:
        super().__init__(braid.ports["mqtt"])
        self._method, digest = f"SCRAM-SHA-{bits}".encode(), f"sha{bits}"
        first = f"n={user.name},r={secrets.token_hex(12)}".encode()
        self._send(CONNECT, sized(b"MQTT", 2) + b"\5\2\0\0" + self._properties(b"n,," + first) + sized(b"", 2))
        challenge = self._data_of(AUTH)

        given = dict(part.split(b"=", 1) for part in challenge.split(b","))
        salted = hashlib.pbkdf2_hmac(digest, user.password.encode(), base64.b64decode(given[b"s"]), int(given[b"i"]))
        final = b"c=biws,r=" + given[b"r"]
        exchange, key = b",".join([first, challenge, final]), hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(hashlib.new(digest, key).digest(), exchange, digest)
        proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))
        self._send(AUTH, bytes([CONTINUE]) + self._properties(final + b",p=" + proof))

        verifier = hmac.digest(hmac.digest(salted, b"Server Key", digest), exchange, digest)
        expect("the broker's signature", b"v=" + base64.b64encode(verifier), self._data_of(CONNACK))

    def publish(self, topic: str, payload: bytes, qos: int = 1, packet_id: int = 1, repeated: bool = False) -> None:
        """At QoS 2, it does not release the packet id."""
        self._send(
            PUBLISH | repeated << 3 | qos << 1, sized(topic.encode(), 2) + packet_id.to_bytes(2) + b"\0" + payload
        )
        kind, body = self._receive()
        expect("the packet", PUBACK if qos == 1 else PUBREC, kind)
        if body.rest[2:3] >= b"\x80":
            raise Refused(body.rest[2])

    def _properties(self, data: bytes) -> bytes:
        content = bytes([METHOD]) + sized(self._method, 2) + bytes([DATA]) + sized(data, 2)
        return varint(len(content)) + content

    def _send(self, kind: int, body: bytes) -> None:
        self.write(bytes([kind]) + varint(len(body)) + body)

    def _receive(self) -> tuple[int, Reader]:
        kind, length = self.read(1)[0], self.read(1)
        while length[-1] >= 128:
            length += self.read(1)
        return kind, Reader(self.read(Reader(length).varint()))

    def _data_of(self, expected: int) -> bytes:
        kind, body = self._receive()
        if (reason := body.take(2 if kind == CONNACK else 1)[-1]) >= 0x80:
            raise Refused(reason, body.rest)
        expect("the packet", expected, kind)
        body.varint()
        while (name := body.integer(1)) != DATA:
            body.take(NUMBERS.get(name) or body.integer(2))
        return body.take(body.integer(2))
