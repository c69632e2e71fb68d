"""Payloads, producers and topics."""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import pulsar
from broker import (
    HTTP_URL,
    NAMESPACE,
    PATIENCE,
    admin,
    batching_producer,
    connect,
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
from pulsar import PartitionsRoutingMode, ProducerAccessMode


def codecs(client: Any) -> None:
    def metadata(value: bytes) -> dict[str, Any]:
        text = value[:4].decode()
        return {"partition_key": text, "properties": {"number": text}, "event_timestamp": 1000 + int(text)}

    topic = topic_called("codecs")
    consumer = subscribe(client, topic)
    values = [value * 50 for value in series(0, 40)]
    for name, codec in pulsar.CompressionType.__members__.items():
        single = client.create_producer(topic, compression_type=codec)
        for producer in (single, batching_producer(client, topic, 16, compression_type=codec)):
            for value, id_ in zip(values, send(producer, values, metadata), strict=True):
                [got] = take(consumer, 1)
                expect(
                    f"a message in {name}",
                    [str(id_), *metadata(value).values(), value],
                    [str(got.message_id()), got.partition_key(), got.properties(), got.event_timestamp(), got.data()],
                )


def chunks(client: Any) -> None:
    topic = topic_called("chunks")
    large = random.Random(1).randbytes(20 << 20)  # More than the broker takes in one frame.
    send(client.create_producer(topic, chunking_enabled=True), [b"small", large])
    consumer = subscribe(client, topic)
    consumer.acknowledge(expect_next("the messages, put together", [b"small", large], consumer)[1])
    consumer.close()
    expect_only("the unacknowledged one", [b"small"], client, subscribe(client, topic))


def encryption(client: Any) -> None:
    topic = topic_called("encrypted")
    keys = pulsar.CryptoKeyReader("public.pem", "private.pem")
    send(batching_producer(client, topic, 10, encryption_key="key", crypto_key_reader=keys), series(0, 25))
    expect_next("the decrypted messages", series(0, 25), subscribe(client, topic, "Shared", crypto_key_reader=keys))


def access_modes(client: Any) -> None:
    def create(mode: Any, owner: Any = client) -> Any:
        return owner.create_producer(topic, access_mode=mode)

    topic = topic_called("exclusive")
    # Pulsar fences a producer by closing its connection, so that one has its own.
    other = connect()
    leader = create(ProducerAccessMode.Exclusive)
    expect_refusal("exclusive beside exclusive", pulsar.ProducerFenced, lambda: create(ProducerAccessMode.Exclusive))
    expect_refusal("shared beside exclusive", pulsar.ProducerBusy, lambda: create(ProducerAccessMode.Shared))
    queued = ThreadPoolExecutor().submit(create, ProducerAccessMode.WaitForExclusive, other)
    for value in series(0, 10):
        leader.send(value)
    expect("the second was answered while the first held the topic", False, queued.done())
    leader.close()
    successor = queued.result(PATIENCE)
    successor.send(b"successor")
    successor.close()
    fenced = create(ProducerAccessMode.Exclusive, other)
    usurper = create(ProducerAccessMode.ExclusiveWithFencing)
    expect_refusal("a fenced producer's send", pulsar.ProducerFenced, lambda: fenced.send(b"late"))
    # The client fails the send before it forgets the producer, and may still try to close that.
    with suppress(pulsar.AlreadyClosed):
        other.close()
    usurper.send(b"usurper")
    expect_next("the messages", [*series(0, 10), b"successor", b"usurper"], subscribe(client, topic))


def deduplication(client: Any) -> None:
    admin("POST", f"namespaces/{NAMESPACE}/deduplication", True)
    topic = topic_called("deduplicated")
    for last, values in ((-1, series(0, 3)), (2, series(1, 5))):
        producer = client.create_producer(topic, producer_name="writer")
        expect("the last sequence id", last, producer.last_sequence_id())
        for value in values:
            producer.send(value, sequence_id=int(value))
        producer.close()
    expect_only("the messages", series(0, 5), client, subscribe(client, topic))


def routing(client: Any) -> None:
    def spread(**options: object) -> Counter[str]:
        send(client.create_producer(topic, **options), series(0, 12))
        return Counter(message.topic_name().removeprefix(f"{topic}-partition-") for message in take(consumer, 12))

    topic = topic_called("routed", partitions=3)
    consumer = subscribe(client, topic)
    round_robin = spread(message_routing_mode=PartitionsRoutingMode.RoundRobinDistribution)
    expect("round robin", {"0": 4, "1": 4, "2": 4}, round_robin)
    expect("a single partition", 1, len(spread(message_routing_mode=PartitionsRoutingMode.UseSinglePartition)))
    expect("a custom router", {"2": 12}, spread(message_router=lambda _, partitions: partitions - 1))
    admin("POST", f"{topic}/partitions", 4)
    expect("the partitions once it has grown", 4, len(client.get_topic_partitions(topic)))


def non_persistent(client: Any) -> None:
    def permits() -> int:
        return admin("GET", f"{topic}/stats")["subscriptions"]["subscription"]["consumers"][0]["availablePermits"]

    topic = f"non-{topic_called('fleeting')}"
    producer = client.create_producer(topic)
    producer.send(b"to nobody")
    consumer = subscribe(client, topic)
    eventually("the consumer has permits, without which messages are dropped", True, lambda: permits() > 0)
    send(producer, series(0, 10))
    expect_next("what was sent while it listened", series(0, 10), consumer)


def lists_and_patterns(client: Any) -> None:
    topics = [topic_called("catalog"), topic_called("log-plain"), topic_called("log-split", partitions=2)]
    names = [topic.encode() for topic in topics]
    for topic in topics:
        client.create_producer(topic).send(topic.encode())
    consumer = subscribe(client, re.compile(topic_called("log-.*")))
    expect("from a pattern", names[1:], sorted(data(take(consumer, 2))))
    expect("the subscriptions of an unmatched topic", [], admin("GET", f"{topics[0]}/subscriptions"))
    consumer.close()
    expect("from a list", names, sorted(data(take(subscribe(client, topics), 3))))


def http_lookup(_: Any) -> None:
    topic = topic_called("http", partitions=2)
    client = connect(HTTP_URL)
    send(client.create_producer(topic), series(0, 4))
    expect("the messages", series(0, 4), sorted(data(take(subscribe(client, re.compile(f"{topic}.*")), 4))))
    client.close()
