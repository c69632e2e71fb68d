"""Kafka's protocol.

Clients order and deduplicate what they fetch by its offset, so a fault in a fetch would not reach a case. Records are
changed on their way in instead, and the broker seems to have stored them wrongly.
"""

from collections.abc import Callable
from typing import NamedTuple

from frames.encoding import Reader, crc32c, flipped, overwritten, sized, varint

from .wire import Fault, Wire

PRODUCE, CREATE_TOPICS = 0, 19
FIRST_FLEXIBLE = {PRODUCE: 9, CREATE_TOPICS: 5}
POLICY_VIOLATION, INVALID_RECORD = 44, 87  # Clients retry neither.

# Positions in a record batch.
LENGTH, MAGIC, CRC, ATTRIBUTES, LAST_OFFSET_DELTA, PRODUCER_ID, COUNT = 8, 16, 17, 21, 23, 43, 57
NO_PRODUCER = b"\xff" * 8


class MessageReader(Reader):
    def __init__(self, frame: bytes, position: int, api: int, version: int) -> None:
        super().__init__(frame, position)
        self.flexible = version >= FIRST_FLEXIBLE[api]
        self._topics_have_ids = api == PRODUCE and version >= 13

    def length(self, size: int) -> int:
        return self.varint() - 1 if self.flexible else self.integer(size, signed=True)

    def skip_string(self) -> None:
        self.take(max(self.length(2), 0))

    def skip_tags(self) -> None:
        for _ in range(self.varint() if self.flexible else 0):
            self.varint()
            self.take(self.varint())

    def enter_array(self) -> None:
        if self.length(4) < 1:
            raise IndexError("the array is empty")

    def enter_first_topic(self) -> None:
        self.enter_array()
        if self._topics_have_ids:
            self.take(16)
        else:
            self.skip_string()

    def enter_first_partition(self) -> None:
        self.enter_first_topic()
        self.enter_array()
        self.take(4)


class Record(NamedTuple):
    head: bytes  # What comes before the offset delta.
    tail: bytes  # What comes after it: key, value and headers.


def read_record(batch: Reader) -> Record:
    record = batch.take(batch.zigzag())
    reader = Reader(record, 1)
    reader.varint()
    head = record[: reader.position]
    reader.varint()
    return Record(head, record[reader.position :])


def altered(record: Record) -> Record:
    reader = Reader(record.tail)
    reader.take(max(reader.zigzag(), 0))
    size = reader.zigzag()
    return Record(record.head, flipped(record.tail, reader.position + size - 1)) if size > 0 else record


EDITS: dict[Fault | None, Callable[[list[Record]], list[Record]]] = {
    Fault.DROPPED: lambda records: records[1:] or records,  # An empty batch is not valid.
    Fault.DOUBLED: lambda records: records[:1] + records,
    Fault.REORDERED: lambda records: records[1:2] + records[:1] + records[2:],
    Fault.ALTERED: lambda records: [altered(records[0]), *records[1:]],
}


def edited(batch: bytes, edit: Callable[[list[Record]], list[Record]]) -> bytes:
    """Leaves alone a batch that is compressed or damaged, or whose producer's sequence the edit would break."""
    plain = batch[MAGIC] == 2 and batch[ATTRIBUTES + 1] & 7 == 0
    if not plain or not batch.startswith(crc32c(batch[ATTRIBUTES:]), CRC):
        return batch
    reader = Reader(batch, COUNT)
    original = [read_record(reader) for _ in range(reader.integer(4))]
    records = edit(original)
    if records == original or (len(records) != len(original) and not batch.startswith(NO_PRODUCER, PRODUCER_ID)):
        return batch
    bodies = [head + varint(2 * delta) + tail for delta, (head, tail) in enumerate(records)]
    result = batch[:COUNT] + len(bodies).to_bytes(4) + b"".join(varint(2 * len(body)) + body for body in bodies)
    result = overwritten(result, LENGTH, (len(result) - LENGTH - 4).to_bytes(4))
    result = overwritten(result, LAST_OFFSET_DELTA, (len(bodies) - 1).to_bytes(4))
    return overwritten(result, CRC, crc32c(result[ATTRIBUTES:]))


class Kafka(Wire):
    def __init__(self, fault: Fault | None, on_injection: Callable[[], None]) -> None:
        super().__init__(fault, on_injection)
        self._asked: dict[bytes, tuple[int, int]] = {}  # API and version, by correlation id.

    def reply_size(self, data: bytearray) -> int:
        return 4 + Reader(data).integer(4)

    request_size = reply_size

    def request(self, frame: bytes) -> bytes:
        header = Reader(frame, 4)
        api, version, correlation_id = header.integer(2), header.integer(2), header.take(4)
        if api in FIRST_FLEXIBLE:
            self._asked[correlation_id] = api, version
        if api != PRODUCE or version < 3 or not (edit := EDITS.get(self.fault)):
            return frame
        header.take(max(header.integer(2, signed=True), 0))  # The client id.
        reader = MessageReader(frame, header.position, api, version)
        reader.skip_tags()
        reader.skip_string()  # The transactional id.
        reader.take(6)  # Acks and the timeout.
        reader.enter_first_partition()
        start = reader.position
        batch = edited(reader.take(reader.length(4)), edit)
        field = varint(len(batch) + 1) + batch if reader.flexible else sized(batch)
        return self.inject(frame, sized(frame[4:start] + field + frame[reader.position :]))

    def reply(self, frame: bytes) -> bytes:
        asked = self._asked.pop(frame[4:8], None)
        if asked is None or self.fault not in (Fault.WRONG_CODE, Fault.FALSE_REFUSAL):
            return frame
        api, version = asked
        reader = MessageReader(frame, 8, api, version)
        reader.skip_tags()
        if api == PRODUCE:
            reader.enter_first_partition()
        else:
            reader.take(4 if version >= 2 else 0)  # The throttle time.
            reader.enter_first_topic()
            reader.take(16 if version >= 7 else 0)  # The topic's id.
        position, code = reader.position, reader.integer(2)
        if not (code != 0 if self.fault is Fault.WRONG_CODE else code == 0 and api == PRODUCE):
            return frame
        wrong = INVALID_RECORD if code == POLICY_VIOLATION else POLICY_VIOLATION
        return self.inject(frame, overwritten(frame, position, wrong.to_bytes(2)))
