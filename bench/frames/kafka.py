"""Kafka's requests."""

import struct

from .encoding import crc32c, sized, varint

NO_TAGS = b"\0"


def numbers(layout: str, *values: int) -> bytes:
    return struct.pack(f">{layout}", *values)


def text(value: str) -> bytes:
    return sized(value.encode(), 2)


def compact(value: str) -> bytes:
    return varint(len(value.encode()) + 1) + value.encode()


def one(item: bytes) -> bytes:
    return numbers("i", 1) + item


def one_compact(item: bytes) -> bytes:
    """An array of one structure, in a flexible version."""
    return varint(2) + item + NO_TAGS


def partition_0(topic: str, fields: bytes = b"") -> bytes:
    return one(text(topic) + one(numbers("i", 0) + fields))


def batch(*values: bytes, producer: int = -1, epoch: int = -1, sequence: int = -1) -> bytes:
    checked = numbers("hiqqqhii", 0, len(values) - 1, 1, 1, producer, epoch, sequence, len(values))
    for index, value in enumerate(values):
        record = b"\0\0" + varint(2 * index) + b"\1" + varint(2 * len(value)) + value + b"\0"
        checked += varint(2 * len(record)) + record
    return numbers("q", 0) + sized(numbers("ib", -1, 2) + crc32c(checked) + checked)


def produce_body(topic: str, records: bytes) -> bytes:
    """In version 3."""
    return numbers("hhi", -1, -1, 30_000) + partition_0(topic, sized(records))


def request(api: int, version: int, body: bytes, flexible: bool = False) -> bytes:
    tags = NO_TAGS if flexible else b""
    return sized(numbers("hhi", api, version, 1) + text("raw") + tags + body + tags)
