"""The same few things, as each protocol's clients do them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import pulsar
from confluent_kafka import admin
from harness import amqp, kafka, mqtt, native
from harness.broker import Braid, shared_braid
from harness.checks import PATIENCE, Code
from harness.kafka_wire import KafkaWire
from harness.native_wire import NativeWire
from harness.wire import CLOSED

Write = Callable[[Sequence[bytes]], None]  # Returns once all are confirmed.
Take = Callable[[int], list[bytes]]


def usual_braid() -> Braid:
    return shared_braid("retention.check_interval=100ms", "storage.ledger_age=200ms")


class Dialect(ABC):
    """A user with a namespace of its own, who speaks one protocol."""

    name: str
    backlog_full: Code
    too_many_topics: Code
    too_many_connections: Code

    def __init__(self, braid: Braid | None = None, beside: "Dialect | None" = None) -> None:
        """`beside` is one whose namespace it shares."""
        self.braid: Braid = beside.braid if beside else braid or usual_braid()
        self.namespace: str = beside.namespace if beside else self.braid.add_namespace()
        self.user = self.braid.add_user("app", self.namespace)

    @abstractmethod
    def writer(self, topic: str) -> Write: ...

    @abstractmethod
    def reader(self, topic: str) -> Take:
        """From the oldest record that the topic has."""

    @abstractmethod
    def subscribe(self, topic: str) -> None:
        """Leaves a durable subscription to an empty topic, with no consumer."""

    @abstractmethod
    def resume(self, topic: str) -> Take:
        """Consumes from that subscription, and acknowledges."""

    def create(self, topic: str) -> None:
        self.writer(topic)([b"first"])

    @abstractmethod
    def connect(self) -> Callable[[], object]:
        """Opens exactly one connection, and gives what closes it."""

    def limit(self, topic: str | None = None, **policies: object) -> None:
        """Sets policies of the topic, or else of the namespace."""
        holder = f"topics/{self.namespace}/{topic}" if topic else f"namespaces/{self.namespace}"
        self.braid.ops.v1("PATCH", f"{holder}/policies", policies)

    def add_topic(self, topic: str) -> None:
        self.braid.ops.v1("PUT", f"topics/{self.namespace}/{topic}", {})

    def topics(self) -> list[str]:
        listed = self.braid.ops.v1("GET", f"topics?namespace={self.namespace}&fresh=true")["topics"]
        return sorted(topic["name"] for topic in listed)

    def stored(self, topic: str) -> list[bytes]:
        return self.braid.stored(self.namespace, topic)

    def lag(self, topic: str) -> int:
        path = f"subscriptions?namespace={self.namespace}&topic={topic}&fresh=true"
        return sum(each["lag"] for each in self.braid.ops.v1("GET", path)["subscriptions"])


class Kafka(Dialect):
    """Its durable subscription is a share group, as a consumer group holds nothing back."""

    name = "kafka"
    backlog_full = too_many_topics = "POLICY_VIOLATION"
    too_many_connections = CLOSED

    @property
    def settings(self) -> kafka.Config:
        return kafka.config(self.braid, self.user)

    def writer(self, topic: str) -> Write:
        return partial(kafka.Producer(self.settings).produce, topic)

    def reader(self, topic: str) -> Take:
        return kafka.Consumer(self.settings, "readers").assign(topic).take

    def subscribe(self, topic: str) -> None:
        KafkaWire(self.braid, self.user).place_share_group(topic, topic)

    def resume(self, topic: str) -> Take:
        return kafka.ShareConsumer(self.settings, topic, topic).take

    def create(self, topic: str) -> None:
        kafka.outcome(kafka.admin(self.settings).create_topics([admin.NewTopic(topic, 1)]))

    def connect(self) -> Callable[[], object]:
        wire, api_versions = KafkaWire(self.braid, self.user), 18
        wire.call(api_versions, 0, b"", "e")
        return wire.socket.close


class Amqp(Dialect):
    name = "amqp"
    backlog_full = amqp.NACK
    too_many_topics = 406
    too_many_connections = 530

    def _declare(self, queue: str) -> object:
        channel = amqp.channel(self.braid, self.user)
        with amqp.refusals():
            channel.queue_declare(queue, durable=True)
        return channel

    def writer(self, topic: str) -> Write:
        return partial(amqp.publish, self._declare(topic), topic)

    def reader(self, topic: str) -> Take:
        return partial(amqp.take, self._declare(topic), topic)

    def subscribe(self, topic: str) -> None:
        self._declare(topic)

    def resume(self, topic: str) -> Take:
        return self.reader(topic)

    def connect(self) -> Callable[[], object]:
        return partial(amqp.close, amqp.channel(self.braid, self.user).connection)


class Mqtt(Dialect):
    name = "mqtt"
    backlog_full = too_many_topics = too_many_connections = mqtt.QUOTA_EXCEEDED

    def writer(self, topic: str) -> Write:
        return partial(mqtt.Client(self.braid, self.user).publish, topic)

    def reader(self, topic: str) -> Take:
        return mqtt.Client(self.braid, self.user).subscribe(topic, braid_offset="0").take

    def subscribe(self, topic: str) -> None:
        mqtt.Client(self.braid, self.user, topic, persistent=True).subscribe(topic).disconnect()

    def resume(self, topic: str) -> Take:
        return mqtt.Client(self.braid, self.user, topic, persistent=True).take

    def connect(self) -> Callable[[], object]:
        return mqtt.Client(self.braid, self.user).disconnect


class Native(Dialect):
    name = "native"
    backlog_full = "ProducerBlockedQuotaExceededException"
    too_many_topics = too_many_connections = "NotAllowedError"

    def full_name(self, topic: str) -> str:
        return native.full_name(self.namespace, topic)

    def writer(self, topic: str) -> Write:
        return partial(native.send, native.producer(native.client(self.braid, self.user), self.full_name(topic)))

    def reader(self, topic: str) -> Take:
        opened = native.client(self.braid, self.user).create_reader(self.full_name(topic), pulsar.MessageId.earliest)
        return lambda count: [opened.read_next(PATIENCE * 1000).data() for _ in range(count)]

    def subscribe(self, topic: str) -> None:
        native.subscribe(native.client(self.braid, self.user), self.full_name(topic), "slow").close()

    def resume(self, topic: str) -> Take:
        return partial(
            native.take, native.subscribe(native.client(self.braid, self.user), self.full_name(topic), "slow")
        )

    def connect(self) -> Callable[[], object]:
        return NativeWire(self.braid, self.user).socket.close


DIALECTS = (Kafka, Amqp, Mqtt, Native)
