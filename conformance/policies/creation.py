"""Whether first use makes a topic, and how many a namespace may have."""

from collections.abc import Callable
from functools import partial

from harness import amqp, kafka
from harness.broker import shared_braid
from harness.cases import add_case, case
from harness.checks import Code, expect, refusal_of
from harness.kafka_wire import KafkaWire

from policies.dialects import Amqp, Dialect, Kafka, Mqtt, Native
from policies.scopes import on_each_protocol

AUTO_CREATION = "docs/policies.md: a namespace decides whether first use makes a topic, whatever the broker's setting"
MAX_TOPICS = "docs/policies.md: a namespace at its limit gets no further topic"

# The answer to a write to a topic that may not be made, and the topics that there are afterwards.
WITHOUT_CREATION: dict[type[Dialect], tuple[Code | None, list[str]]] = {
    Kafka: ("UNKNOWN_TOPIC_OR_PART", []),
    Mqtt: (None, ["mqtt"]),
    Native: ("TopicNotFound", []),
}


def first_write(dialect: Dialect) -> None:
    if isinstance(dialect, Kafka):
        kafka.Producer(dialect.settings | {"topic.metadata.propagation.max.ms": 1}).produce("new", [b"first"])
    else:
        dialect.writer("new")([b"first"])


def is_turned_off(speaker: Callable[[], Dialect], refusal: Code | None, topics: list[str]) -> None:
    dialect = speaker()
    dialect.limit(auto_create_topics=False)
    expect("the answer", refusal, refusal_of(lambda: first_write(dialect)))
    expect("the topics", topics, dialect.topics())
    dialect.add_topic("new")
    first_write(dialect)
    expect("what is stored once an operator has made it", [b"first"], dialect.stored("new"))


def is_turned_on(speaker: Callable[..., Dialect], refusal: Code | None, topics: list[str]) -> None:
    dialect = speaker(shared_braid("topics.auto_create=false"))
    expect("the answer by the broker's setting", refusal, refusal_of(lambda: first_write(dialect)))
    expect("the topics", topics, dialect.topics())
    dialect.limit(auto_create_topics=True)
    first_write(dialect)
    expect("what is stored", [b"first"], dialect.stored("new"))


for each, outcome in WITHOUT_CREATION.items():
    for body in (is_turned_off, is_turned_on):
        add_case("AutoCreation", f"{body.__name__}_on_{each.name}", AUTO_CREATION, partial(body, each, *outcome))


@case("AutoCreation", "docs/policies.md: declaring a queue is no first use, and a publish never makes one")
def is_not_what_amqp_does() -> None:
    for allowed in (True, False):
        dialect = Amqp()
        dialect.limit(auto_create_topics=allowed)
        amqp.publish(amqp.channel(dialect.braid, dialect.user), "undeclared", [b"unroutable"])
        dialect.create("declared")
        expect("the topics", ["declared"], dialect.topics())


@on_each_protocol("MaxTopics", MAX_TOPICS)
def refuse_one_more(dialect: Dialect) -> None:
    dialect.limit(max_topics=2)
    dialect.add_topic("operators")
    dialect.create("second")
    expect("the answer at the limit", dialect.too_many_topics, refusal_of(lambda: dialect.create("third")))
    expect("the topics", ["operators", "second"], dialect.topics())
    dialect.writer("second")([b"as before"])
    type(dialect)().create("next-door")
    dialect.braid.ops.v1("DELETE", f"topics/{dialect.namespace}/operators")
    dialect.create("third")
    expect("the topics after a deletion", ["second", "third"], dialect.topics())


@case("MaxTopics", MAX_TOPICS)
def refuse_a_first_use_on_kafka() -> None:
    dialect = Kafka()
    dialect.limit(max_topics=1)
    wire = KafkaWire(dialect.braid, dialect.user)
    wire.topic_id("first", create=True)
    expect("the answer to Metadata", dialect.too_many_topics, refusal_of(lambda: wire.topic_id("second", create=True)))
    expect("the topics", ["first"], dialect.topics())


@case("MaxTopics", MAX_TOPICS)
def count_temporary_queues() -> None:
    dialect = Amqp()
    dialect.limit(max_topics=1)
    channel = amqp.channel(dialect.braid, dialect.user)

    def declare() -> None:
        with amqp.refusals():
            channel.queue_declare("", exclusive=True)

    declare()
    expect("the answer at the limit", dialect.too_many_topics, refusal_of(declare))
