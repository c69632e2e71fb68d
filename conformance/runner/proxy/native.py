"""Pulsar's protocol. Numbers are those of PulsarApi.proto, and a batch counts as one message."""

from typing import NamedTuple

from frames.encoding import Reader, crc32c, flipped, overwritten

from .wire import PushWire

SEND_RECEIPT, MESSAGE = 7, 9
ERROR_FIELDS = {8: 3, 14: 2}  # Where SEND_ERROR and ERROR have their ServerError.
AUTHORIZATION_ERROR, NOT_ALLOWED_ERROR = 4, 22  # Clients retry neither.
CHECKSUM_MAGIC, BROKER_METADATA_MAGIC = b"\x0e\x01", b"\x0e\x02"
COMPRESSION, BATCH_SIZE, ENCRYPTION_KEYS = 8, 11, 13  # In MessageMetadata.
PAYLOAD_SIZE = 3  # In SingleMessageMetadata.


class Field(NamedTuple):
    position: int
    number: int  # Its value, or the size of its content.


def read_fields(reader: Reader, size: int) -> dict[int, Field]:
    end = reader.position + size
    fields = {}
    while reader.position < end:
        tag, kind = divmod(reader.varint(), 8)
        if kind == 0:
            fields[tag] = Field(reader.position, reader.varint())
        else:
            length = reader.varint() if kind == 2 else {1: 8, 5: 4}[kind]
            fields[tag] = Field(reader.position, length)
            reader.take(length)
    return fields


def read_sized_fields(reader: Reader) -> dict[int, Field]:
    return read_fields(reader, reader.integer(4))


def command_of(frame: bytes) -> tuple[int, dict[int, Field]]:
    base = read_sized_fields(Reader(frame, 4))
    kind = base[1].number
    position, size = base.get(kind, Field(0, 0))
    return kind, read_fields(Reader(frame, position), size)


class Native(PushWire):
    def reply_size(self, data: bytearray) -> int:
        return 4 + Reader(data).integer(4)

    def destination(self, frame: bytes) -> int | None:
        kind, command = command_of(frame)
        return command[1].number if kind == MESSAGE else None

    def is_receipt(self, frame: bytes) -> bool:
        return command_of(frame)[0] == SEND_RECEIPT

    def altered(self, message: bytes) -> bytes | None:
        reader = Reader(message, 4)
        reader.take(reader.integer(4))
        if message.startswith(BROKER_METADATA_MAGIC, reader.position):
            reader.take(2)
            reader.take(reader.integer(4))
        has_checksum = message.startswith(CHECKSUM_MAGIC, reader.position)
        reader.take(6 if has_checksum else 0)
        checked = reader.position
        metadata = read_sized_fields(reader)
        if ENCRYPTION_KEYS in metadata or (COMPRESSION in metadata and metadata[COMPRESSION].number):
            return None
        size = (
            read_sized_fields(reader)[PAYLOAD_SIZE].number if BATCH_SIZE in metadata else len(message) - reader.position
        )
        if size == 0:
            return None
        faulty = flipped(message, reader.position + size - 1)
        return overwritten(faulty, checked - 4, crc32c(faulty[checked:])) if has_checksum else faulty

    def miscoded(self, frame: bytes) -> bytes | None:
        kind, command = command_of(frame)
        if kind not in ERROR_FIELDS:
            return None
        position, code = command[ERROR_FIELDS[kind]]
        return overwritten(
            frame, position, bytes([AUTHORIZATION_ERROR if code == NOT_ALLOWED_ERROR else NOT_ALLOWED_ERROR])
        )
