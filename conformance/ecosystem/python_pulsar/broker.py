"""The broker under test, and the checks. A case has a namespace, which is deleted when it ends."""

import json
import os
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import pulsar

PATIENCE = 30
NAMESPACE = f"public/python-{uuid.uuid4().hex[:8]}"
HTTP_URL = f"http://{os.environ['CONFORMANCE_HTTP']}"


def expect(what: str, expected: object, actual: object) -> None:
    if expected != actual:
        raise AssertionError(f"{what}\nExpected: {expected!s:.500}\n  Actual: {actual!s:.500}")


def eventually(what: str, expected: object, actual: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while (latest := actual()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    expect(what, expected, latest)


def expect_refusal(what: str, error: type[Exception], action: Callable[[], object]) -> None:
    try:
        action()
    except error:
        return
    expect(what, error.__name__, "success")


def connect(url: str = "") -> Any:
    token = os.environ.get("CONFORMANCE_NATIVE_PASSWORD")
    return pulsar.Client(
        url or f"pulsar://{os.environ['CONFORMANCE_NATIVE']}",
        authentication=pulsar.AuthenticationToken(token) if token else None,
        logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error),
    )


def admin(method: str, path: str, body: object = None) -> Any:
    """A topic's name will do as the start of `path`."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("CONFORMANCE_HTTP_PASSWORD"):
        headers["Authorization"] = f"Bearer {token}"
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"{HTTP_URL}/admin/v2/{path.replace('://', '/')}", data, headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as response:
        return json.loads(response.read() or "null")


def remove_namespace() -> None:
    for domain in ("persistent", "non-persistent"):
        for listing, suffix in (("/partitioned", "/partitions"), ("", "")):
            for topic in admin("GET", f"{domain}/{NAMESPACE}{listing}"):
                if "__" not in topic:  # Pulsar's system topics go with their namespace.
                    admin("DELETE", f"{topic}{suffix}?force=true")
    admin("DELETE", f"namespaces/{NAMESPACE}")


def topic_called(name: str, partitions: int = 0) -> str:
    topic = f"persistent://{NAMESPACE}/{name}"
    if partitions:
        admin("PUT", f"{topic}/partitions", partitions)
    return topic


def series(start: int, stop: int) -> list[bytes]:
    return [b"%04d" % number for number in range(start, stop)]


def batching_producer(client: Any, topic: str, size: int, **options: object) -> Any:
    """It sends only full batches, until it is flushed."""
    limits = {"batching_max_messages": size, "batching_max_publish_delay_ms": PATIENCE * 1000}
    return client.create_producer(topic, batching_enabled=True, **limits, **options)


def subscribe(client: Any, topic: object, kind: str = "Exclusive", **options: object) -> Any:
    start = pulsar.InitialPosition.Earliest
    return client.subscribe(
        topic, "subscription", getattr(pulsar.ConsumerType, kind), initial_position=start, **options
    )


def send(
    producer: Any, values: Iterable[bytes], options: Callable[[bytes], dict[str, Any]] = lambda _: {}
) -> list[Any]:
    """Returns the id in each receipt, in the order of the receipts."""
    receipts: list[tuple[Any, bytes]] = []
    values = list(values)
    for value in values:
        producer.send_async(value, lambda result, id_: receipts.append((result, id_.serialize())), **options(value))
    producer.flush()
    eventually("the receipts", [pulsar.Result.Ok] * len(values), lambda: [result for result, _ in receipts])
    return [pulsar.MessageId.deserialize(id_) for _, id_ in receipts]


def take(consumer: Any, count: int) -> list[Any]:
    messages: list[Any] = []
    try:
        while len(messages) < count:
            messages.append(consumer.receive(PATIENCE * 1000))
    except pulsar.Timeout:
        expect(f"the messages from {consumer.topic()}", count, len(messages))
    return messages


def data(messages: Iterable[Any]) -> list[bytes]:
    return [message.data() for message in messages]


def expect_next(what: str, expected: list[bytes], consumer: Any) -> list[Any]:
    messages = take(consumer, len(expected))
    expect(what, expected, data(messages))
    return messages


def expect_only(what: str, expected: list[bytes], client: Any, consumer: Any) -> None:
    """A marker sent behind them shows that there is no more."""
    client.create_producer(consumer.topic()).send(b"marker")
    expect_next(what, [*expected, b"marker"], consumer)
