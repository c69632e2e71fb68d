"""Pulsar's commands."""

from collections.abc import Mapping

from .encoding import sized, varint

Fields = Mapping[int, int | bytes | str]

CONNECT, CONNECTED, SUBSCRIBE, PRODUCER, SEND, RECEIPT, MESSAGE, FLOW, SUCCESS = 2, 3, 4, 5, 6, 7, 9, 11, 13
CLOSE_PRODUCER, CLOSE_CONSUMER, PRODUCER_SUCCESS, PING = 15, 16, 17, 18
SHARED = 1


def encode(fields: Fields) -> bytes:
    def field(number: int, value: int | bytes | str) -> bytes:
        if isinstance(value, int):
            return varint(number * 8) + varint(value)
        content = value.encode() if isinstance(value, str) else value
        return varint(number * 8 + 2) + varint(len(content)) + content

    return b"".join(field(number, value) for number, value in fields.items())


def frame(command: int, fields: Fields, payload: bytes = b"") -> bytes:
    return sized(sized(encode({1: command, command: encode(fields)})) + payload)


def send(sequence: int, payload: bytes, metadata: Fields | None = None) -> bytes:
    """A message of producer 1."""
    return frame(SEND, {1: 1, 2: sequence}, sized(encode({1: "p", 2: sequence, 3: 1, **(metadata or {})})) + payload)
