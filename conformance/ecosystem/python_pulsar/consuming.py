"""Subscriptions, acknowledgements and readers."""

import time
from datetime import timedelta
from typing import Any

import pulsar
from broker import (
    PATIENCE,
    admin,
    batching_producer,
    data,
    eventually,
    expect,
    expect_next,
    expect_only,
    expect_refusal,
    send,
    series,
    subscribe,
    take,
    topic_called,
)


def keyed(pair: bytes) -> dict[str, Any]:
    return {"partition_key": pair.partition(b"=")[0].decode()}


def exclusive_and_failover(client: Any) -> None:
    topic = topic_called("exclusive")
    holder = subscribe(client, topic)
    expect_refusal("a second consumer", pulsar.ConsumerBusy, lambda: subscribe(client, topic))
    holder.close()

    # On a partition, the consumers take turns by name.
    topic = topic_called("failover", partitions=1)
    first, second = (subscribe(client, topic, "Failover", consumer_name=name) for name in "ab")
    send(client.create_producer(topic), series(0, 6))
    first.acknowledge(expect_next("the active one's messages", series(0, 6), first)[0])
    first.close()
    expect_next("what its successor gets", series(1, 6), second)


def shared(client: Any) -> None:
    topic = topic_called("shared")
    staying, leaving = (subscribe(client, topic, "Shared", receiver_queue_size=1) for _ in range(2))
    send(client.create_producer(topic), series(0, 20))
    done = take(leaving, 3)[:2]
    for message in done:
        leaving.acknowledge(message)
    leaving.close()
    expect("the messages, once each", series(0, 20), sorted(data(done + take(staying, 18))))


def share_keys(client: Any, topic: str, policies: dict[str, Any]) -> set[str]:
    """Checks that each key goes to one consumer, in order. Returns the consumers that had keys."""
    deliveries: list[tuple[str, bytes]] = []
    consumers = [
        subscribe(
            client,
            topic,
            "KeyShared",
            key_shared_policy=policy,
            message_listener=lambda _, message, name=name: deliveries.append((name, message.data())),
        )
        for name, policy in policies.items()
    ]
    pairs = [key + b"=" + value for value in series(0, 3) for key in series(0, 40)]
    send(batching_producer(client, topic, 100, batching_type=pulsar.BatchingType.KeyBased), pairs, keyed)
    eventually("the deliveries", len(pairs), lambda: len(deliveries))
    for key in series(0, 40):
        own = [delivery for delivery in deliveries if delivery[1].startswith(key)]
        expect("a key's deliveries", [(own[0][0], key + b"=" + value) for value in series(0, 3)], own)
    for consumer in consumers:
        consumer.close()
    return {name for name, _ in deliveries}


def key_shared(client: Any) -> None:
    def sticky(start: int, end: int) -> Any:
        return pulsar.ConsumerKeySharedPolicy(pulsar.KeySharedMode.Sticky, sticky_ranges=[(start, end)])

    expect("who had keys", {"a", "b"}, share_keys(client, topic_called("auto-split"), {"a": None, "b": None}))
    ranges = {"narrow": sticky(0, 1), "wide": sticky(2, 65535)}
    expect("who had keys, by range", {"wide"}, share_keys(client, topic_called("sticky"), ranges))


def batch_indexes(client: Any) -> None:
    topic = topic_called("indexes")
    send(batching_producer(client, topic, 16), series(0, 40))
    consumer = subscribe(client, topic, batch_index_ack_enabled=True)
    for message in expect_next("the messages", series(0, 40), consumer)[::2]:
        consumer.acknowledge(message)
    consumer.close()
    consumer = subscribe(client, topic, batch_index_ack_enabled=True)
    expect_only("what was not acknowledged", series(0, 40)[1::2], client, consumer)


def cumulative(client: Any) -> None:
    topic = topic_called("cumulative")
    send(batching_producer(client, topic, 10), series(0, 30))
    consumer = subscribe(client, topic)
    consumer.acknowledge_cumulative(take(consumer, 30)[14])
    consumer.close()
    expect_only("what follows the last whole batch acknowledged", series(10, 30), client, subscribe(client, topic))


def dead_letters(client: Any) -> None:
    topic = topic_called("nacked")
    policy = pulsar.ConsumerDeadLetterPolicy(2, f"{topic}-dead")
    consumer = subscribe(client, topic, "Shared", negative_ack_redelivery_delay_ms=100, dead_letter_policy=policy)
    client.create_producer(topic).send(b"poison")
    for count in range(3):
        [message] = take(consumer, 1)
        expect("the redelivery count", count, message.redelivery_count())
        consumer.negative_acknowledge(message)
    expect_next("the dead letter", [b"poison"], subscribe(client, f"{topic}-dead"))
    expect_only("what is left", [], client, consumer)


def delays(client: Any) -> None:
    topic = topic_called("delayed")
    consumer, producer = subscribe(client, topic, "Shared"), client.create_producer(topic)
    producer.send(b"in an hour", deliver_after=timedelta(hours=1))
    due = time.time() + 3
    producer.send(b"soon", deliver_at=int(due * 1000))
    producer.send(b"now")
    expect_next("the order", [b"now", b"soon"], consumer)
    # Pulsar's timer may be early by its tick of one second.
    expect("it came early", False, time.time() < due - 1.1)


def drain(reader: Any) -> list[bytes]:
    values = []
    while reader.has_message_available():
        values.append(reader.read_next(PATIENCE * 1000).data())
    return values


def reader_starts(client: Any) -> None:
    def read(start: Any, inclusive: bool = False) -> list[bytes]:
        return drain(client.create_reader(topic, start, start_message_id_inclusive=inclusive))

    topic = topic_called("starts")
    expect("an empty topic", [], read(pulsar.MessageId.earliest))
    ids = send(batching_producer(client, topic, 5), series(0, 20))
    expect("from the earliest", series(0, 20), read(pulsar.MessageId.earliest))
    expect("after an id", series(8, 20), read(ids[7]))
    expect("from an id", series(7, 20), read(ids[7], inclusive=True))
    expect("after the latest", [], read(pulsar.MessageId.latest))


def seeks(client: Any) -> None:
    topic = topic_called("seeks")
    producer = client.create_producer(topic)
    ids = send(producer, series(0, 5))
    middle = time.time() + 0.02
    eventually("the clock has moved on", True, lambda: time.time() > middle + 0.02)
    send(producer, series(5, 10))

    consumer = subscribe(client, topic, start_message_id_inclusive=True)
    take(consumer, 10)
    consumer.seek(ids[2])
    expect_next("from an id", series(2, 10), consumer)
    reader = client.create_reader(topic, pulsar.MessageId.latest)
    reader.seek(int(middle * 1000))
    expect("from a time", series(5, 10), drain(reader))


def compacted_reads(client: Any) -> None:
    def contents() -> dict[str, bytes]:
        entries: dict[str, bytes] = {}
        table.for_each(entries.__setitem__)
        return entries

    topic = topic_called("compacted")
    producer = client.create_producer(topic)
    send(producer, [b"a=1", b"b=1", b"c=1"], keyed)
    producer.send(b"", partition_key="c")  # An empty value is a tombstone.
    send(producer, [b"a=2"], keyed)
    admin("PUT", f"{topic}/compaction")
    eventually("the compaction", "SUCCESS", lambda: admin("GET", f"{topic}/compaction")["status"])
    reader = client.create_reader(topic, pulsar.MessageId.earliest, is_read_compacted=True)
    expect("a compacted read", [b"b=1", b"a=2"], drain(reader))

    table = client.create_table_view(topic)
    expect("the table", {"a": b"a=2", "b": b"b=1"}, contents())
    producer.send(b"", partition_key="b")
    send(producer, [b"d=1"], keyed)
    eventually("the table, updated", {"a": b"a=2", "d": b"d=1"}, contents)
