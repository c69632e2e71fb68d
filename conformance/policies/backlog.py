"""Backlog quotas."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from frames.native import CLOSE_PRODUCER, send
from harness.broker import shared_braid
from harness.cases import after_case, case
from harness.checks import eventually, expect, refusal_of, require, wait_for
from harness.kafka_wire import KafkaWire
from harness.native import full_name
from harness.native_wire import NativeWire

from policies.dialects import Amqp, Dialect, Kafka, Mqtt, Native
from policies.scopes import BOUND, FREE, Policies, at_each_level, kilobytes, numbers_of

CLAUSE = "docs/policies.md: at a backlog quota, writes are held or refused, or the oldest messages are evicted"
MAX_HOLD = "docs/policies.md: a write that is held for quotas.max_hold is refused"
FITTING = 5  # Messages. The last of them passes the quota.
QUOTA = 1000 * FITTING - 200
NO_QUOTA = {"backlog_bytes": -1, "backlog_ms": -1}


def by_size(action: str) -> Policies:
    return {"backlog_bytes": QUOTA, "backlog_bytes_action": action}


def by_age(action: str) -> Policies:
    return {"backlog_ms": 200, "backlog_ms_action": action}


def fill(dialect: Dialect, topic: str, count: int) -> None:
    dialect.subscribe(topic)
    write = dialect.writer(topic)
    for message in kilobytes(count):
        write([message])


def catch_up(dialect: Dialect, count: int) -> None:
    expect("what the subscription gets", list(range(count)), numbers_of(dialect.resume(BOUND)(count)))


def refuses_until_caught_up(dialect: Dialect, count: int) -> None:
    expect("the answer at the quota", dialect.backlog_full, refusal_of(lambda: dialect.writer(BOUND)([b"refused"])))
    dialect.writer(FREE)([b"free"])
    catch_up(dialect, count)
    eventually("the lag", 0, lambda: dialect.lag(BOUND))
    dialect.writer(BOUND)(kilobytes(1, first=count))
    expect("what is stored", kilobytes(count + 1), dialect.stored(BOUND))


@at_each_level("Backlog", CLAUSE, by_size("refuse"), NO_QUOTA)
def refusal_by_size(dialect: Dialect) -> None:
    fill(dialect, FREE, 2 * FITTING)
    fill(dialect, BOUND, FITTING)
    refuses_until_caught_up(dialect, FITTING)


@at_each_level("Backlog", CLAUSE, by_age("refuse"), NO_QUOTA)
def refusal_by_age(dialect: Dialect) -> None:
    for topic in (FREE, BOUND):
        fill(dialect, topic, 1)

    def probe() -> None:
        dialect.braid.publish(dialect.namespace, BOUND, kilobytes(1, first=len(dialect.stored(BOUND))))

    eventually("the answer to an operator's write", 429, lambda: refusal_of(probe))
    refuses_until_caught_up(dialect, len(dialect.stored(BOUND)))


@at_each_level("Backlog", CLAUSE, by_size("hold"), NO_QUOTA)
def holding(dialect: Dialect) -> None:
    fill(dialect, FREE, 2 * FITTING)
    fill(dialect, BOUND, FITTING)
    held = after_case.enter_context(ThreadPoolExecutor()).submit(dialect.writer(BOUND), kilobytes(1, first=FITTING))
    after_case.callback(dialect.limit, BOUND, **NO_QUOTA)  # So that the thread ends if the case fails.
    require("no answer at the quota", not wait([held], timeout=0.3).done, held)
    expect("what is stored meanwhile", kilobytes(FITTING), dialect.stored(BOUND))
    catch_up(dialect, FITTING)
    wait_for("the answer", held.done)
    held.result()
    expect("what is stored", kilobytes(FITTING + 1), dialect.stored(BOUND))


def evicted(dialect: Dialect) -> float:
    return dialect.braid.metric("braid_messages_dropped_total", reason="evicted")


@at_each_level("Backlog", CLAUSE, by_size("evict"), NO_QUOTA)
def eviction_by_size(dialect: Dialect) -> None:
    before, count = evicted(dialect), 3 * FITTING
    for topic in (FREE, BOUND):
        fill(dialect, topic, count)
    dialect.limit(BOUND, **NO_QUOTA)
    left = dialect.lag(BOUND)
    require("a backlog near the quota", FITTING - 2 <= left <= FITTING, left)
    expect("what is left", list(range(count - left, count)), numbers_of(dialect.resume(BOUND)(left)))
    expect("the count of evicted messages", count - left, evicted(dialect) - before)
    expect("the other topic's lag", count, dialect.lag(FREE))


@at_each_level("Backlog", CLAUSE, by_age("evict"), NO_QUOTA)
def eviction_by_age(dialect: Dialect) -> None:
    before = evicted(dialect)
    for topic in (FREE, BOUND):
        fill(dialect, topic, 2)
    eventually("the lag", 0, lambda: dialect.lag(BOUND))
    dialect.limit(BOUND, **NO_QUOTA)
    dialect.braid.publish(dialect.namespace, BOUND, [b"new"])
    expect("what the subscription gets first", [b"new"], dialect.resume(BOUND)(1))
    expect("the count of evicted messages", 2, evicted(dialect) - before)
    expect("the other topic's lag", 2, dialect.lag(FREE))


def held_too_long(speaker: type[Dialect]) -> Dialect:
    dialect = speaker(shared_braid("quotas.max_hold=100ms"))
    dialect.add_topic(BOUND)
    dialect.limit(None, **by_size("hold"))
    fill(dialect, BOUND, FITTING)
    return dialect


@case("Backlog", MAX_HOLD)
def a_hold_ends_in_a_refusal() -> None:
    for dialect in map(held_too_long, (Kafka, Amqp, Mqtt)):
        refusal = refusal_of(partial(dialect.writer(BOUND), [b"held"]))
        expect(f"the answer on {dialect.name}", dialect.backlog_full, refusal)
        expect("what is stored", kilobytes(FITTING), dialect.stored(BOUND))


@case("Backlog", MAX_HOLD)
def a_hold_ends_in_a_call_to_retry_on_native() -> None:
    dialect = held_too_long(Native)
    wire, topic = NativeWire(dialect.braid, dialect.user), full_name(dialect.namespace, BOUND)
    wire.open_producer(topic)
    wire.write(send(0, b"held"))
    expect("the command", CLOSE_PRODUCER, dict(wire.receive())[-1])
    expect("the answer", "ProducerBlockedQuotaExceededError", refusal_of(lambda: wire.open_producer(topic)))
    expect("what is stored", kilobytes(FITTING), dialect.stored(BOUND))


@case("Backlog", "docs/topic-model.md: Kafka's consumer groups hold nothing back")
def is_not_made_by_a_consumer_group() -> None:
    dialect = Kafka()
    dialect.add_topic(BOUND)
    dialect.limit(None, **by_size("refuse"))
    KafkaWire(dialect.braid, dialect.user).commit("slow", BOUND, 0)
    write = dialect.writer(BOUND)
    for message in kilobytes(2 * FITTING):
        write([message])
    expect("the group's lag", 2 * FITTING, dialect.lag(BOUND))
