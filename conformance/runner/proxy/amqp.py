"""AMQP 0-9-1. A basic.deliver and its content count as one frame."""

from frames.encoding import Reader, flipped, overwritten

from .wire import LARGEST_FRAME, PushWire

METHOD, HEADER, BODY = 1, 2, 3
DELIVER, ACK = (60, 60), (60, 80)
CODED = {(10, 50), (20, 40), (60, 50)}  # connection.close, channel.close and basic.return start with a reply code.
ARGUMENTS = 11  # Where those of a method frame start.
REPLY_SUCCESS, NOT_FOUND, PRECONDITION_FAILED, NOT_ALLOWED, NOT_IMPLEMENTED = 200, 404, 406, 530, 540


def method_of(frame: bytes | bytearray) -> tuple[int, int] | None:
    reader = Reader(frame, 7)
    return (reader.integer(2), reader.integer(2)) if frame[0] == METHOD else None


def size_at(data: bytes | bytearray, start: int) -> int:
    return 8 + Reader(data, start + 3).integer(4)


class Amqp(PushWire):
    def reply_size(self, data: bytearray) -> int:
        alone = size_at(data, 0)
        if method_of(data) != DELIVER:
            return alone
        channel = bytes(data[1:3])
        if Reader(data, alone).take(3) != bytes([HEADER]) + channel:
            return alone
        missing = Reader(data, alone + 11).integer(8)
        if missing > LARGEST_FRAME:
            return alone
        end = alone + size_at(data, alone)
        while missing > 0:
            if Reader(data, end).take(3) != bytes([BODY]) + channel:
                return alone
            missing -= size_at(data, end) - 8
            end += size_at(data, end)
        return end

    def destination(self, frame: bytes) -> tuple[bytes, bytes] | None:
        if method_of(frame) != DELIVER or len(frame) == size_at(frame, 0):
            return None
        consumer_tag = Reader(frame, ARGUMENTS + 1).take(frame[ARGUMENTS])
        return frame[1:3], consumer_tag

    def is_receipt(self, frame: bytes) -> bool:
        return method_of(frame) == ACK

    def altered(self, message: bytes) -> bytes | None:
        body_size = Reader(message, size_at(message, 0) + 11).integer(8)
        return flipped(message, len(message) - 2) if body_size else None

    def miscoded(self, frame: bytes) -> bytes | None:
        if method_of(frame) not in CODED or (code := Reader(frame, ARGUMENTS).integer(2)) == REPLY_SUCCESS:
            return None
        usual, other = (NOT_FOUND, PRECONDITION_FAILED) if code < 500 else (NOT_ALLOWED, NOT_IMPLEMENTED)
        return overwritten(frame, ARGUMENTS, (other if code == usual else usual).to_bytes(2))
