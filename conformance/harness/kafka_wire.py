"""Raw Kafka requests. librdkafka stops at a refused Metadata, so it never shows what the others would answer."""

import struct

from frames.encoding import Reader, sized
from frames.kafka import compact, numbers, one_compact, partition_0, produce_body, request, text

from harness.broker import Braid
from harness.checks import Refused
from harness.users import User
from harness.wire import Wire

ERRORS = {
    3: "UNKNOWN_TOPIC_OR_PART",
    29: "TOPIC_AUTHORIZATION_FAILED",
    30: "GROUP_AUTHORIZATION_FAILED",
    31: "CLUSTER_AUTHORIZATION_FAILED",
    44: "POLICY_VIOLATION",
    53: "TRANSACTIONAL_ID_AUTHORIZATION_FAILED",
    58: "SASL_AUTHENTICATION_FAILED",
    69: "GROUP_ID_NOT_FOUND",
    100: "UNKNOWN_TOPIC_ID",
    105: "TRANSACTIONAL_ID_NOT_FOUND",
}
WIDTHS = {"b": 1, "h": 2, "i": 4, "q": 8, "u": 16}
METADATA_TOPIC = "i vicicv c i v e"  # Up to the error of the first topic, in version 12.


class KafkaWire(Wire):
    def __init__(self, braid: Braid, user: User | None) -> None:
        super().__init__(braid.ports["kafka"])
        if user:
            self.call(17, 1, text("PLAIN"), "e")
            self.call(36, 0, sized(user.plain()), "e")

    def call(self, api: int, version: int, body: bytes, path: str = "", flexible: bool = False) -> bytes:
        """Gives what follows `path`, which spells the fields that the answer starts with.

        `e` is an error code, and raises Refused unless it is 0. `s` is a string, `c` a compact one and `v` a varint.
        The other letters are those of WIDTHS.
        """
        self.write(request(api, version, body, flexible))
        answer = self.read_sized()
        answer.take(5 if flexible else 4)
        whole = answer.rest
        for letter in path.replace(" ", ""):
            if letter != "e":
                skip(answer, letter)
            elif code := answer.integer(2, signed=True):
                raise Refused(ERRORS.get(code, code), whole)
        return answer.rest

    def produce(self, topic: str, records: bytes) -> int:
        """The offset that the batch got."""
        return Reader(self.call(0, 3, produce_body(topic, records), "is ii e")).integer(8)

    def fetch(self, topic: str, offset: int = 0) -> bytes:
        body = numbers("iiiib", -1, 0, 0, 1 << 20, 0) + partition_0(topic, numbers("qi", offset, 1 << 20))
        return self.call(1, 4, body, "i is ii e")

    def commit(self, group: str, topic: str, offset: int, note: str = "") -> None:
        member = text(group) + numbers("i", -1) + text("") + numbers("q", -1)
        self.call(8, 2, member + partition_0(topic, numbers("q", offset) + text(note)), "is ii e")

    def place_share_group(self, group: str, topic: str) -> None:
        """At offset 0, by AlterShareGroupOffsets."""
        body = compact(group) + one_compact(compact(topic) + one_compact(numbers("iq", 0, 0)))
        self.call(91, 0, body, "iec vcu vi e", flexible=True)

    def topic_id(self, topic: str, create: bool = False) -> bytes:
        body = one_compact(bytes(16) + compact(topic)) + bytes([create, 0])
        return self.call(3, 12, body, METADATA_TOPIC + "c", flexible=True)[:16]

    def init_producer(self, transactional_id: str | None) -> tuple[int, int]:
        """The producer's id and epoch."""
        name = numbers("h", -1) if transactional_id is None else text(transactional_id)
        producer, epoch = struct.unpack(">qh", self.call(22, 0, name + numbers("i", 60_000), "ie"))
        return producer, epoch


def skip(answer: Reader, letter: str) -> None:
    if letter == "v":
        answer.varint()
    elif letter == "c":
        answer.take(max(answer.varint() - 1, 0))
    elif letter == "s":
        answer.take(max(answer.integer(2, signed=True), 0))
    else:
        answer.take(WIDTHS[letter])
