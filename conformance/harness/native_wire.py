"""Raw Pulsar commands. The client stops at a refused look-up, so it never shows what the others would answer."""

import ssl

from frames.encoding import Reader
from frames.native import CONNECT, PING, PRODUCER, SHARED, SUBSCRIBE, Fields, frame, send

from harness.broker import Braid
from harness.checks import Refused
from harness.users import User
from harness.wire import Wire

ERRORS = {
    3: "AuthenticationError",
    4: "AuthorizationError",
    7: "ProducerBlockedQuotaExceededError",
    8: "ProducerBlockedQuotaExceededException",
    11: "TopicNotFound",
    14: "TooManyRequests",
    22: "NotAllowedError",
    24: "TransactionNotFound",
}
# The field that holds a ServerError, by the type of the answer.
ERROR_FIELDS = {8: 3, 14: 2, 22: 4, 24: 6, 35: 2, 40: 2, 51: 4, 53: 4, 55: 4, 57: 4}


def decode(message: bytes) -> list[tuple[int, int | bytes]]:
    cursor, fields = Reader(message), list[tuple[int, int | bytes]]()
    while cursor.rest:
        tag = cursor.varint()
        fields.append((tag >> 3, cursor.take(cursor.varint()) if tag & 7 == 2 else cursor.varint()))
    return fields


class NativeWire(Wire):
    def __init__(
        self, braid: Braid, user: User | None, method: str = "basic", tls: ssl.SSLContext | None = None
    ) -> None:
        """With the method `token`, that is the user's password."""
        super().__init__(braid.ports["native.tls" if tls else "native"], tls)
        secret = user and (user.password if method == "token" else f"{user.name}:{user.password}")
        self.call(CONNECT, {1: "conformance", 4: 21, **({3: secret, 5: method} if secret else {})})

    def send(self, command: int, fields: Fields, payload: bytes = b"") -> None:
        self.write(frame(command, fields, payload))

    def receive(self) -> list[tuple[int, int | bytes]]:
        """The fields of the next command, with its type as field -1 and its payload as field 0."""
        answer = self.read_sized()
        (_, command), (_, body) = decode(answer.take(answer.integer(4, signed=True)))
        assert isinstance(command, int) and isinstance(body, bytes)
        if command == PING:
            return self.receive()
        fields = decode(body)
        if isinstance(error := dict(fields).get(ERROR_FIELDS.get(command, 0)), int):
            raise Refused(ERRORS.get(error, error), body)
        return [(-1, command), (0, answer.rest), *fields]

    def call(self, command: int, fields: Fields, payload: bytes = b"") -> list[tuple[int, int | bytes]]:
        self.send(command, fields, payload)
        return self.receive()

    def open_producer(self, topic: str) -> None:
        self.call(PRODUCER, {1: topic, 2: 1, 3: 1, 4: "p"})

    def produce(self, payload: bytes) -> None:
        self.write(send(0, payload))
        self.receive()

    def subscribe(self, topic: str, subscription: str, durable: bool = True) -> None:
        earliest = 1
        self.call(SUBSCRIBE, {1: topic, 2: subscription, 3: SHARED * durable, 4: 1, 5: 2, 8: durable, 13: earliest})
