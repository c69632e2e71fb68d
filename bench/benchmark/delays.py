"""What delayed Pulsar messages cost in memory, beside the same messages as a plain backlog."""

import random
import socket
import time
from typing import BinaryIO

from brokers import braid
from brokers.process import LOOPBACK
from frames import native
from frames.native import frame, send

from . import machine, report
from .measure import Bench, LoadError

ROW = "native-delayed"
MESSAGES = 1_000_000
IN_FLIGHT = 5_000
TARGET_MIB = 10
HOUR_MS = 3_600_000
BODY = bytes(128)
TOPIC = b"persistent://public/default/delays"


def expect(replies: BinaryIO, *commands: int) -> None:
    for command in commands:
        # The command's size and the tag of its type come first.
        while (reply := replies.read(int.from_bytes(replies.read(4))))[5:6] == bytes([native.PING]):
            pass
        if reply[5:6] != bytes([command]):
            raise LoadError(f"{ROW}: expected command {command}, and got {reply[:200]!r}")


def added_mib(bench: Bench, delayed: bool) -> float:
    with (
        bench.directory() as directory,
        braid.running(bench.braid, directory) as broker,
        socket.create_connection((LOOPBACK, broker.ports["native"]), timeout=60) as connection,
        connection.makefile("rb") as replies,
    ):
        idle_mib = machine.resident_mib(broker.pid)
        for request, answer in (
            (frame(native.CONNECT, {1: b"bench", 4: 21}), native.CONNECTED),
            (frame(native.PRODUCER, {1: TOPIC, 2: 1, 3: 1}), native.PRODUCER_SUCCESS),
            (frame(native.SUBSCRIBE, {1: TOPIC, 2: b"s", 3: native.SHARED, 4: 1, 5: 2}), native.SUCCESS),
        ):
            connection.sendall(request)
            expect(replies, answer)
        if delayed:
            connection.sendall(frame(native.FLOW, {1: 1, 2: 1000}))
        now_ms = int(time.time() * 1000)
        for first in range(0, MESSAGES, IN_FLIGHT):
            due = (now_ms + random.randrange(HOUR_MS, 24 * HOUR_MS) for _ in range(IN_FLIGHT))
            connection.sendall(b"".join(send(n, BODY, {19: at} if delayed else {}) for n, at in enumerate(due, first)))
            expect(replies, *[native.RECEIPT] * IN_FLIGHT)
        if delayed:
            # This one arrives only once the broker has passed over all the others.
            connection.sendall(send(MESSAGES, BODY))
            expect(replies, native.RECEIPT, native.MESSAGE)
        return machine.peak_resident_mib(broker.pid) - idle_mib


def delay_table(bench: Bench) -> str:
    delayed, plain = added_mib(bench, delayed=True), added_mib(bench, delayed=False)
    judged = report.verdict(f"under {TARGET_MIB} more", delayed - plain < TARGET_MIB)
    headings = ["Braid with delays", "Messages", "Peak memory above idle, MiB: delayed / plain", "Target"]
    return report.table(headings, [[ROW, f"{MESSAGES:,}", f"{delayed:.0f} / {plain:.0f}", judged]])
