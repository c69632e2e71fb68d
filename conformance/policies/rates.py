"""Publish and dispatch rates. A slow machine cannot fail a case: what is throttled must take at least so long."""

import time
from collections.abc import Callable
from typing import Any

from harness import kafka
from harness.cases import case
from harness.checks import expect, require

from policies.dialects import DIALECTS, Dialect, Kafka
from policies.scopes import BOUND, FREE, at_each_level, kilobytes, numbers_of

CLAUSE = "docs/policies.md: traffic over a rate is slowed, and nothing is lost"
RATE = 5  # Messages of 1,000 bytes, each second.
FEW = 11
MANY = 200  # At the rate, they would take longer than any case waits.


def least_seconds(count: int) -> float:
    """An idle account saves up one second, and the last message may overdraw it."""
    return (count - 1) / RATE - 1 - 0.05


def seconds_for(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def throttled_seconds(dialect: Dialect, direction: str) -> float:
    return dialect.braid.metric("braid_throttled_seconds_total", direction=direction)


def check_rate(dialect: Dialect, direction: str, opener: Callable[[Dialect, str], Callable[[int, int], None]]) -> None:
    """`opener` gives what carries so many messages, from such a number on."""
    bound, free = opener(dialect, BOUND), opener(dialect, FREE)
    bound(1, 0)  # A client's start must not count as throttling.
    before = throttled_seconds(dialect, direction)
    seconds = seconds_for(lambda: [bound(1, number) for number in range(1, 1 + FEW)])
    require(f"that {FEW} messages take {least_seconds(FEW):.2f} s or more", seconds >= least_seconds(FEW), seconds)
    require("that the wait is counted", throttled_seconds(dialect, direction) > before, before)
    seconds = seconds_for(lambda: (free(MANY, 0), free(1, MANY)))
    require("that the other topic is not held to the rate", seconds < least_seconds(MANY), seconds)
    expect("what is stored", list(range(1 + FEW)), numbers_of(dialect.stored(BOUND)))


def publishing(dialect: Dialect, topic: str) -> Callable[[int, int], None]:
    write = dialect.writer(topic)
    return lambda count, first: write(kilobytes(count, first))


def dispatching(dialect: Dialect, topic: str) -> Callable[[int, int], None]:
    take = dialect.reader(topic)

    def carry(count: int, first: int) -> None:
        dialect.braid.publish(dialect.namespace, topic, kilobytes(count, first))
        expect("what the reader gets", list(range(first, first + count)), numbers_of(take(count)))

    return carry


@at_each_level("PublishRate", CLAUSE, {"publish_messages_per_second": RATE}, {"publish_messages_per_second": -1})
def messages(dialect: Dialect) -> None:
    check_rate(dialect, "publish", publishing)


@at_each_level("PublishRate", CLAUSE, {"publish_bytes_per_second": 1000 * RATE}, {"publish_bytes_per_second": -1})
def size(dialect: Dialect) -> None:
    check_rate(dialect, "publish", publishing)


@at_each_level("DispatchRate", CLAUSE, {"dispatch_messages_per_second": RATE}, {"dispatch_messages_per_second": -1})
def deliveries(dialect: Dialect) -> None:
    check_rate(dialect, "dispatch", dispatching)


@at_each_level("DispatchRate", CLAUSE, {"dispatch_bytes_per_second": 1000 * RATE}, {"dispatch_bytes_per_second": -1})
def delivered_size(dialect: Dialect) -> None:
    check_rate(dialect, "dispatch", dispatching)


@case("PublishRate", "docs/policies.md: a namespace's rate is shared by its topics, whatever the protocol")
def is_shared_by_all_protocols() -> None:
    host = Kafka()
    writes = [speaker(beside=host).writer(speaker.name) for speaker in DIALECTS]
    for write in writes:
        write([b"first"])
    host.limit(publish_messages_per_second=RATE)
    # Each protocol's share fits in what an account of its own would have saved up.
    seconds = seconds_for(lambda: [write([b"more"]) for write in writes * 3])
    require(f"that 12 messages take {least_seconds(12):.2f} s or more", seconds >= least_seconds(12), seconds)


@case("PublishRate", "Kafka's protocol: a response says for how long a quota throttles the client")
def is_told_to_a_kafka_client() -> None:
    dialect, events = Kafka(), list[Any]()
    dialect.limit(publish_messages_per_second=RATE)
    producer = kafka.Producer(dialect.settings | {"throttle_cb": events.append})
    producer.produce(BOUND, kilobytes(2 * RATE))
    producer.produce(BOUND, kilobytes(1))
    require("a throttle time", any(event.throttle_time > 0 for event in events), events)
