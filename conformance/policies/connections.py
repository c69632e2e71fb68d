"""How many connections a namespace may have."""

from collections.abc import Callable
from functools import partial

from frames.kafka import batch
from harness import amqp, native
from harness.cases import case
from harness.checks import Code, eventually, expect, refusal_of
from harness.kafka_wire import KafkaWire

from policies.dialects import DIALECTS, Dialect, Mqtt
from policies.scopes import on_each_protocol

CLAUSE = "docs/policies.md: the connections of all protocols count against one limit"


@on_each_protocol("MaxConnections", CLAUSE)
def refuse_one_more(dialect: Dialect) -> None:
    dialect.limit(max_connections=len(DIALECTS))
    closers = {speaker.name: speaker(beside=dialect).connect() for speaker in DIALECTS}
    expect("the answer at the limit", dialect.too_many_connections, refusal_of(dialect.connect))
    type(dialect)().connect()
    closers[dialect.name]()
    eventually("the answer once one has left", None, lambda: refusal_of(dialect.connect))
    expect("the answer at the limit again", dialect.too_many_connections, refusal_of(dialect.connect))


@case("MaxConnections", "docs/policies.md: a connection counts in every namespace that it produces or consumes in")
def count_visitors() -> None:
    host, visitor = Mqtt(), Mqtt()
    braid, topic = host.braid, native.full_name(host.namespace, "orders")
    braid.grant(visitor.user, host.namespace)
    host.add_topic("orders")
    host.limit(max_connections=1)
    host.connect()
    visits: dict[Code, Callable[[], object]] = {
        "POLICY_VIOLATION": lambda: KafkaWire(braid, visitor.user).produce(topic, batch(b"kafka")),
        "NotAllowedError": lambda: native.produce(native.client(braid, visitor.user), topic, [b"native"]),
        530: partial(amqp.channel, braid, visitor.user, host.namespace),
    }
    expect("the answers at the limit", list(visits), [refusal_of(visit) for visit in visits.values()])
    host.limit(max_connections=-1)
    expect("the answers without one", [None] * 3, [refusal_of(visit) for visit in visits.values()])
    expect("what is stored", [b"kafka", b"native"], host.stored("orders"))
