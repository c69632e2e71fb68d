"""Deduplication. Kafka's idempotent producers and MQTT's QoS 2 have it whatever the policy says."""

from frames.kafka import batch
from harness import amqp, mqtt, native
from harness.checks import expect
from harness.kafka_wire import KafkaWire
from harness.mqtt_wire import ScramClient

from policies.dialects import Amqp, Dialect, Kafka, Mqtt, Native
from policies.scopes import BOUND, FREE, TOPICS, at_each_level

CLAUSE = "docs/policies.md: with deduplication, a producer's repeat is confirmed and not stored"
ON_AND_OFF = ({"deduplication": True}, {"deduplication": False})
ID_HEADER = "x-deduplication-header"
NAMED = (("1", b"first"), ("1", b"repeat"), ("2", b"next"))


@at_each_level("Deduplication", CLAUSE, *ON_AND_OFF, [Native])
def sequence_ids_follow_the_policy(dialect: Dialect) -> None:
    client = native.client(dialect.braid, dialect.user)
    for topic in TOPICS:
        for sequence, payload in ((1, b"first"), (1, b"repeat"), (2, b"next")):
            producer = native.producer(client, native.full_name(dialect.namespace, topic), producer_name="till")
            producer.send(payload, sequence_id=sequence)
            producer.close()
    expect("what is stored with it", [b"first", b"next"], dialect.stored(BOUND))
    expect("what is stored without it", [b"first", b"repeat", b"next"], dialect.stored(FREE))


@at_each_level("Deduplication", "KIP-98: an idempotent producer's retry is stored once", *ON_AND_OFF, [Kafka])
def idempotence_outranks_the_policy(dialect: Dialect) -> None:
    wire = KafkaWire(dialect.braid, dialect.user)
    producer, epoch = wire.init_producer(None)
    for topic in TOPICS:
        batches = [batch(b"%d" % number, producer=producer, epoch=epoch, sequence=number) for number in (0, 0, 1)]
        expect("the offsets", [0, 0, 1], [wire.produce(topic, each) for each in batches])
        expect("what is stored", [b"0", b"1"], dialect.stored(topic))


@at_each_level(
    "Deduplication", "MQTT 5.0 [MQTT-4.3.3-10]: a repeat before PUBREL is not delivered", *ON_AND_OFF, [Mqtt]
)
def qos_2_outranks_the_policy(dialect: Dialect) -> None:
    for topic in TOPICS:
        client = ScramClient(dialect.braid, dialect.user, 256)
        for packet_id, repeated in ((1, False), (1, True), (2, False)):
            client.publish(topic, b"%d" % packet_id, qos=2, packet_id=packet_id, repeated=repeated)
        expect("what is stored", [b"1", b"2"], dialect.stored(topic))


@at_each_level("Deduplication", CLAUSE, *ON_AND_OFF, [Amqp])
def headers_follow_the_policy(dialect: Dialect) -> None:
    for topic, stored in ((BOUND, [b"first", b"next"]), (FREE, [payload for _, payload in NAMED])):
        dialect.subscribe(topic)
        for name, payload in NAMED:
            channel = amqp.channel(dialect.braid, dialect.user)
            amqp.publish(channel, topic, [payload], headers={ID_HEADER: name})
        expect("what the queue holds", stored, amqp.drain(channel, topic))


@at_each_level("Deduplication", CLAUSE, *ON_AND_OFF, [Mqtt])
def user_properties_follow_the_policy(dialect: Dialect) -> None:
    client = mqtt.Client(dialect.braid, dialect.user)
    for topic, stored in ((BOUND, [b"first", b"next"]), (FREE, [payload for _, payload in NAMED])):
        for name, payload in NAMED:
            client.publish(topic, [payload], UserProperty=(ID_HEADER, name))
        expect("what is stored", stored, dialect.stored(topic))


@at_each_level("Deduplication", "AMQP 0-9-1: a message id is for the application alone", *ON_AND_OFF, [Amqp])
def equal_ids_survive_the_policy(dialect: Dialect) -> None:
    channel = amqp.channel(dialect.braid, dialect.user)
    for topic in TOPICS:
        dialect.subscribe(topic)
        amqp.publish(channel, topic, [b"same", b"same"], message_id="1")
        expect("what the queue holds", [b"same", b"same"], amqp.drain(channel, topic))
