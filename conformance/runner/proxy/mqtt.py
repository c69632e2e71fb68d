"""MQTT 3.1, 3.1.1 and 5."""

from frames.encoding import Reader, flipped, overwritten

from .wire import PushWire

CONNACK, PUBLISH, PUBACK, PUBREC, PUBCOMP = 2, 3, 4, 5, 7
SERVER_UNAVAILABLE, NOT_AUTHORIZED = 3, 5
V5_SERVER_UNAVAILABLE, V5_NOT_AUTHORIZED = 0x88, 0x87


def after_fixed_header(packet: bytes) -> Reader:
    reader = Reader(packet, 1)
    reader.varint()
    return reader


class Mqtt(PushWire):
    _has_properties = False

    def reply_size(self, data: bytearray) -> int:
        reader = Reader(data, 1)
        return reader.varint() + reader.position

    def reply(self, frame: bytes) -> bytes:
        if frame[0] >> 4 == CONNACK:
            self._has_properties = len(frame) > 4
        return super().reply(frame)

    def destination(self, frame: bytes) -> tuple[bytes, int] | None:
        if frame[0] >> 4 != PUBLISH:
            return None
        reader = after_fixed_header(frame)
        topic, qos = reader.take(reader.integer(2)), frame[0] >> 1 & 3
        return topic, qos

    def is_receipt(self, frame: bytes) -> bool:
        return frame[0] >> 4 in (PUBACK, PUBREC, PUBCOMP)

    def altered(self, message: bytes) -> bytes | None:
        reader = after_fixed_header(message)
        reader.take(reader.integer(2) + (2 if message[0] & 6 else 0))  # The topic and the packet id.
        if self._has_properties:
            reader.take(reader.varint())
        return None if reader.at_end() else flipped(message, len(message) - 1)

    def miscoded(self, frame: bytes) -> bytes | None:
        position = after_fixed_header(frame).position + 1
        if frame[0] >> 4 != CONNACK or frame[position] == 0:
            return None
        usual, other = (
            (V5_NOT_AUTHORIZED, V5_SERVER_UNAVAILABLE) if self._has_properties else (NOT_AUTHORIZED, SERVER_UNAVAILABLE)
        )
        return overwritten(frame, position, bytes([other if frame[position] == usual else usual]))
