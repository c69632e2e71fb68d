"""What clients and probes see when the broker is told to stop."""

import itertools
import signal
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import confluent_kafka
import paho.mqtt.client as paho
import pika
import pulsar
from example import run
from process import PATIENCE, Broker, wait_for

WINDOW = 50
MQTT_SERVER_SHUTTING_DOWN = 0x8B
AMQP_CONNECTION_FORCED = 320


def running(broker):
    return broker.process.poll() is None


def publish_kafka(broker, acknowledged):
    settings = {"bootstrap.servers": broker.address("kafka"), "enable.idempotence": True, "linger.ms": 0}
    numbers, errors = itertools.count(), []
    producer = confluent_kafka.Producer(
        settings | {"log_level": 0, "error_cb": lambda error: errors.append(error.code())}
    )

    def report(error, message):
        if not error:
            acknowledged.append(message.value().decode())

    while running(broker) or confluent_kafka.KafkaError._ALL_BROKERS_DOWN not in errors:
        if len(producer) < WINDOW:
            producer.produce("orders", f"kafka{next(numbers)}", on_delivery=report)
        producer.poll(0.001)
    producer.purge()
    producer.flush(PATIENCE)


def publish_mqtt(broker, acknowledged):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5, reconnect_on_failure=False)
    waiting, numbers, endings = {}, itertools.count(), []

    def report(_client, _data, number, reason, _properties):
        if not reason.is_failure:
            acknowledged.append(waiting.pop(number))

    client.on_publish = report
    client.on_disconnect = lambda _client, _data, _flags, reason, _properties: endings.append(reason.value)
    client.connect("127.0.0.1", broker.ports["mqtt"])
    while not endings:
        while client.is_connected() and len(waiting) < WINDOW:
            value = f"mqtt{next(numbers)}"
            waiting[client.publish("orders", value, qos=1).mid] = value
        client.loop(0.01)
    return endings[0]


def publish_amqp(broker, acknowledged):
    channel = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", broker.ports["amqp"])).channel()
    waiting = []
    channel.confirm_delivery()
    try:
        for number in itertools.count():
            waiting = [f"amqp{number}"]
            channel.basic_publish("", "orders", waiting[0])
            acknowledged.extend(waiting)
    except pika.exceptions.ConnectionClosedByBroker as closed:
        return closed.reply_code, waiting


def publish_native(broker, acknowledged):
    quiet = pulsar.FileLogger(pulsar.LoggerLevel.Error, "/dev/null")
    with closing(pulsar.Client(f"pulsar://{broker.address('native')}", logger=quiet)) as client:
        producer = client.create_producer("orders", send_timeout_millis=0)
        sent = 0
        while running(broker):
            for number in range(sent, len(acknowledged) + WINDOW):
                value, sent = f"native{number}", number + 1
                producer.send_async(
                    value.encode(),
                    lambda result, _id, value=value: result == pulsar.Result.Ok and acknowledged.append(value),
                )
            wait_for("a receipt", lambda sent=sent: len(acknowledged) + WINDOW > sent or not running(broker))


class Drain(unittest.TestCase):
    def test_exactly_what_is_stored_was_acknowledged(self):
        pool = self.enterContext(ThreadPoolExecutor(4))
        broker = Broker(self)
        run("amqp-declare-queue", f"--url=amqp://{broker.address('amqp')}", "-d", "-q", "orders")
        publishers = {"kafka": publish_kafka, "mqtt": publish_mqtt, "amqp": publish_amqp, "native": publish_native}
        acknowledged = {protocol: [] for protocol in publishers}
        endings = {name: pool.submit(publish, broker, acknowledged[name]) for name, publish in publishers.items()}
        wait_for("acknowledgements", lambda: all(len(each) > 2 * WINDOW for each in acknowledged.values()))

        self.assertEqual(broker.stop(), 0)
        endings = {name: ending.result(PATIENCE) for name, ending in endings.items()}
        self.assertEqual(endings["mqtt"], MQTT_SERVER_SHUTTING_DOWN)
        self.assertEqual(endings["amqp"][0], AMQP_CONNECTION_FORCED)
        self.assertNotRegex(broker.log.read_text(), " (warning|error) ")

        broker.start()
        stored = run("kcat", "-F", "/dev/null", "-b", broker.address("kafka"), "-t", "orders", "-C", "-e").split()
        # pika raises at the close even if the last confirmation came in the same read.
        stored = [value for value in stored if value not in endings["amqp"][1]]
        for protocol, values in acknowledged.items():
            with self.subTest(protocol):
                self.assertEqual([value for value in stored if value.startswith(protocol)], values)

    def test_it_serves_through_the_delay_but_is_not_ready(self):
        broker = Broker(self, "shutdown.delay=1h")
        self.assertEqual(broker.ask("GET", "/ready"), (200, "ok"))
        broker.process.send_signal(signal.SIGTERM)
        wait_for("/ready to fail", lambda: broker.ask("GET", "/ready") == (503, "stopping"))
        self.assertEqual(broker.ask("GET", "/health"), (200, "ok"))
        self.assertFalse((broker.directory / "ready.json").exists())
        run(
            "mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.ports["mqtt"]), "-q", "1", "-t", "orders", "-m", "late"
        )
        self.assertEqual(broker.metrics()["braid_draining"], 1)

        self.assertEqual(broker.stop(), 0)
        self.assertIn("second signal", broker.log.read_text())

    def test_a_client_that_never_hangs_up_does_not_hold_it(self):
        broker = Broker(self, "shutdown.timeout=1h")
        for port in broker.ports.values():
            self.enterContext(socket.create_connection(("127.0.0.1", port)))
        self.assertEqual(broker.ask("GET", "/health")[0], 200)
        self.assertEqual(broker.stop(), 0)
