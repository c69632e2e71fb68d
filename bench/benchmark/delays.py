"""What delayed Pulsar messages cost in memory, beside the same messages as a plain backlog."""

import random
import socket
import time
from typing import BinaryIO

from brokers import braid
from brokers.process import LOOPBACK

from . import machine, report
from .measure import Bench, LoadError

ROW = "native-delayed"
MESSAGES = 1_000_000
IN_FLIGHT = 5_000
TARGET_MIB = 10
HOUR_MS = 3_600_000
TOPIC = b"persistent://public/default/delays"
CONNECT, CONNECTED, SUBSCRIBE, PRODUCER, SEND, RECEIPT, MESSAGE, FLOW, SUCCESS = 2, 3, 4, 5, 6, 7, 9, 11, 13
PRODUCER_SUCCESS, PING = 17, 18
SHARED = 1


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def fields(values: dict[int, int | bytes]) -> bytes:
    return b"".join(
        varint(field * 8) + varint(value)
        if isinstance(value, int)
        else varint(field * 8 + 2) + varint(len(value)) + value
        for field, value in values.items()
    )


def sized(content: bytes) -> bytes:
    return len(content).to_bytes(4) + content


def frame(command: int, values: dict[int, int | bytes], payload: bytes = b"") -> bytes:
    return sized(sized(fields({1: command, command: fields(values)})) + payload)


def expect(replies: BinaryIO, *commands: int) -> None:
    for command in commands:
        # The command's size and the tag of its type come first.
        while (reply := replies.read(int.from_bytes(replies.read(4))))[5:6] == bytes([PING]):
            pass
        if reply[5:6] != bytes([command]):
            raise LoadError(f"{ROW}: expected command {command}, and got {reply[:200]!r}")


def send(sequence: int, metadata: dict[int, int | bytes]) -> bytes:
    return frame(SEND, {1: 1, 2: sequence}, sized(fields({1: b"p", 2: sequence, 3: 1, **metadata})) + bytes(128))


def added_mib(bench: Bench, delayed: bool) -> float:
    with (
        bench.directory() as directory,
        braid.running(bench.braid, directory) as broker,
        socket.create_connection((LOOPBACK, broker.ports["native"]), timeout=60) as connection,
        connection.makefile("rb") as replies,
    ):
        idle_mib = machine.resident_mib(broker.pid)
        for request, answer in (
            (frame(CONNECT, {1: b"bench", 4: 21}), CONNECTED),
            (frame(PRODUCER, {1: TOPIC, 2: 1, 3: 1}), PRODUCER_SUCCESS),
            (frame(SUBSCRIBE, {1: TOPIC, 2: b"s", 3: SHARED, 4: 1, 5: 2}), SUCCESS),
        ):
            connection.sendall(request)
            expect(replies, answer)
        if delayed:
            connection.sendall(frame(FLOW, {1: 1, 2: 1000}))
        now_ms = int(time.time() * 1000)
        for first in range(0, MESSAGES, IN_FLIGHT):
            due = (now_ms + random.randrange(HOUR_MS, 24 * HOUR_MS) for _ in range(IN_FLIGHT))
            connection.sendall(b"".join(send(n, {19: at} if delayed else {}) for n, at in enumerate(due, first)))
            expect(replies, *[RECEIPT] * IN_FLIGHT)
        if delayed:
            # This one arrives only once the broker has passed over all the others.
            connection.sendall(send(MESSAGES, {}))
            expect(replies, RECEIPT, MESSAGE)
        return machine.peak_resident_mib(broker.pid) - idle_mib


def delay_table(bench: Bench) -> str:
    delayed, plain = added_mib(bench, delayed=True), added_mib(bench, delayed=False)
    judged = report.verdict(f"under {TARGET_MIB} more", delayed - plain < TARGET_MIB)
    headings = ["Braid with delays", "Messages", "Peak memory above idle, MiB: delayed / plain", "Target"]
    return report.table(headings, [[ROW, f"{MESSAGES:,}", f"{delayed:.0f} / {plain:.0f}", judged]])
