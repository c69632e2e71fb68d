"""Retention, and the time to live."""

from harness.checks import eventually, expect, wait_for

from policies.dialects import Dialect
from policies.scopes import BOUND, FREE, TOPICS, at_each_level, kilobytes, numbers_of, on_each_protocol

RETENTION = "docs/policies.md: a record stays while retention says so, or while a subscription waits for it"
TTL = "docs/policies.md: a message that is older than its time to live leaves every subscription"


def keeps_only_the_free_topics_records(dialect: Dialect) -> None:
    for topic in (FREE, BOUND):
        dialect.braid.publish(dialect.namespace, topic, kilobytes(3))
    eventually("what is left", [], lambda: dialect.stored(BOUND))
    dialect.limit(BOUND, retention_ms=-1, retention_bytes=-1)
    for topic in TOPICS:
        dialect.braid.publish(dialect.namespace, topic, kilobytes(1, first=3))
    expect("what a new reader gets first", [3], numbers_of(dialect.reader(BOUND)(1)))
    expect("what one of the other topic gets", [0, 1, 2, 3], numbers_of(dialect.reader(FREE)(4)))


@at_each_level("Retention", RETENTION, {"retention_ms": 100}, {"retention_ms": -1})
def time(dialect: Dialect) -> None:
    keeps_only_the_free_topics_records(dialect)


@at_each_level("Retention", RETENTION, {"retention_bytes": 0}, {"retention_bytes": -1})
def size(dialect: Dialect) -> None:
    keeps_only_the_free_topics_records(dialect)


@on_each_protocol("Retention", RETENTION)
def waits_for_an_acknowledgement(dialect: Dialect) -> None:
    dialect.limit(retention_ms=100)
    for topic in ("awaited", "witness"):
        dialect.add_topic(topic)
    dialect.subscribe("awaited")
    dialect.writer("awaited")([b"old"])
    dialect.braid.publish(dialect.namespace, "witness", [b"younger"])
    eventually("what is left where nobody waits", [], lambda: dialect.stored("witness"))
    expect("what the subscription gets", [b"old"], dialect.resume("awaited")(1))
    eventually("what is left afterwards", [], lambda: dialect.stored("awaited"))


@at_each_level("TimeToLive", TTL, {"message_ttl_ms": 200}, {"message_ttl_ms": 0})
def expiry(dialect: Dialect) -> None:
    def expired() -> float:
        return dialect.braid.metric("braid_messages_dropped_total", reason="expired")

    before = expired()
    for topic in (FREE, BOUND):
        dialect.subscribe(topic)
        dialect.writer(topic)([b"old", b"old"])
    eventually("the lag", 0, lambda: dialect.lag(BOUND))
    expect("the count of expired messages", 2, wait_for("a count", expired, lambda now: now >= before + 2) - before)
    dialect.limit(BOUND, message_ttl_ms=0)
    for topic in TOPICS:
        dialect.braid.publish(dialect.namespace, topic, [b"new"])
    expect("what the subscription gets first", [b"new"], dialect.resume(BOUND)(1))
    expect("what that of the other topic gets", [b"old", b"old", b"new"], dialect.resume(FREE)(3))
