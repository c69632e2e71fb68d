"""librdkafka. A refusal's code is the name of its error."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import confluent_kafka
import confluent_kafka.admin

from harness.broker import Braid
from harness.cases import after_case
from harness.checks import PATIENCE, Refused, wait_for
from harness.users import User

Config = dict[str, Any]
SILENT = logging.Logger("librdkafka", logging.CRITICAL + 1)


def config(braid: Braid, user: User, mechanism: str = "PLAIN") -> Config:
    return anonymous(braid) | {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": mechanism,
        "sasl.username": user.name,
        "sasl.password": user.password,
    }


def anonymous(braid: Braid, listener: str = "kafka") -> Config:
    return {"bootstrap.servers": braid.address(listener), "logger": SILENT, "enable.metrics.push": False}


def refusal(error: Any) -> Refused:
    return Refused(error.name(), error.str())


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except confluent_kafka.KafkaException as failure:
        raise refusal(failure.args[0]) from None


def admin(settings: Config) -> Any:
    client = confluent_kafka.admin.AdminClient(settings)
    after_case.callback(client.poll, 0)  # It must outlive its futures.
    return client


def outcome(futures: Future[Any] | Mapping[Any, Future[Any]]) -> Any:
    """Of an admin call about one thing."""
    with refusals():
        return (futures if isinstance(futures, Future) else next(iter(futures.values()))).result(PATIENCE)


class Producer:
    """It gives up at a failed login, and at an end of the connection, which it would otherwise try to outlast."""

    def __init__(self, settings: Config) -> None:
        self._errors: list[Any] = []
        defaults = {"linger.ms": 1, "retries": 0, "error_cb": self._errors.append}
        self.client = confluent_kafka.Producer(defaults | settings)
        self._reports: list[Any] = []

    def send(self, topic: str, value: bytes, **fields: Any) -> None:
        with refusals():
            self.client.produce(topic, value, on_delivery=lambda error, _: self._reports.append(error), **fields)

    def flush(self) -> None:
        wait_for("delivery reports", lambda: self.client.flush(0.05) == 0 or self._errors)
        errors = [error for error in self._reports + self._errors if error]
        self._reports.clear()
        if errors:
            self.client.purge()
            self.client.flush(0)
            raise refusal(errors[0])

    def produce(self, topic: str, values: Iterable[bytes], **fields: Any) -> None:
        for value in values:
            self.send(topic, value, **fields)
        self.flush()


class Consumer:
    def __init__(self, settings: Config, group: str) -> None:
        defaults = {"auto.offset.reset": "earliest", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
        self.client = confluent_kafka.Consumer(defaults | {"group.id": group} | settings)
        after_case.callback(self.client.close)

    def assign(self, topic: str, offset: int = confluent_kafka.OFFSET_BEGINNING) -> "Consumer":
        self.client.assign([confluent_kafka.TopicPartition(topic, 0, offset)])
        return self

    def subscribe(self, *topics: str) -> "Consumer":
        self.client.subscribe(list(topics))
        return self

    def take(self, count: int) -> list[bytes]:
        return values_of(count, lambda missing: self.client.consume(missing, 0.05))


class ShareConsumer:
    def __init__(self, settings: Config, group: str, topic: str) -> None:
        self._client = confluent_kafka.ShareConsumer(settings | {"group.id": group, "fetch.wait.max.ms": 50})
        after_case.callback(self._client.close)
        self._client.subscribe([topic])

    def take(self, count: int) -> list[bytes]:
        """Accepts all that it is given, which may be more."""
        values = values_of(count, lambda _: self._client.poll(0.05))
        self._client.commit_sync(PATIENCE)
        return values[:count]


def values_of(count: int, poll: Callable[[int], Iterable[Any]]) -> list[bytes]:
    """`poll` is told how many are missing."""
    values: list[bytes] = []

    def gather() -> list[bytes]:
        for message in poll(count - len(values)):
            if error := message.error():
                raise refusal(error)
            values.append(message.value() or b"")
        return values

    return wait_for(f"{count} records", gather, lambda taken: len(taken) >= count)
