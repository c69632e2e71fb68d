"""The brokers that define each protocol in practice, set up with the limits that the cases assume."""

import os
import shlex
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from brokers import cache, kafka, mosquitto, pulsar, rabbitmq
from brokers.process import LOOPBACK, Broker, LaunchError

from runner.restart import Restarts
from runner.suites import LEGACY_KAFKA, MANAGED_RABBITMQ
from runner.target import FURTHER_LISTENERS, BrokerError, Target

MESSAGE_LIMIT = 16 * 1024 * 1024

KAFKA = {
    "message.max.bytes": MESSAGE_LIMIT,
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
    "log.retention.check.interval.ms": 1000,
    "log.initial.task.delay.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "group.share.heartbeat.interval.ms": 500,
    "group.share.min.heartbeat.interval.ms": 500,
    "producer.id.expiration.check.interval.ms": 500,
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
        'org.apache.kafka.common.security.plain.PlainLoginModule required user_conformance="conformance";'
    ),
}
RABBITMQ = [f"max_message_size = {MESSAGE_LIMIT}"]
# It looks for overdue deliveries once a minute by default, and rabbitmq.conf has no key for that.
RABBITMQ_ADVANCED = "[{rabbit, [{channel_tick_interval, 500}]}].\n"
RABBITMQ_PLUGINS = ["rabbitmq_consistent_hash_exchange"]
# By default it drops what passes 1,000 queued for a client, or 20 QoS 2 messages in flight from one. With no
# limit at all on the former, it closes the connection of any client whose publish it refuses.
MOSQUITTO = ["max_queued_messages 1000000", "max_inflight_messages 0", f"max_packet_size {MESSAGE_LIMIT}"]
PULSAR = {
    "maxMessageSize": MESSAGE_LIMIT,
    "nettyMaxFrameSizeBytes": MESSAGE_LIMIT + 1024 * 1024,  # The bookie's limit.
    "brokerEntryMetadataInterceptors": "org.apache.pulsar.common.intercept.AppendIndexMetadataInterceptor",
    "exposingBrokerEntryMetadataToClientEnabled": "true",
    "brokerDeleteInactiveTopicsEnabled": "false",
    "defaultRetentionTimeInMinutes": 7 * 24 * 60,
    "defaultRetentionSizeInMB": -1,
    "acknowledgmentAtBatchIndexLevelEnabled": "true",
    "transactionCoordinatorEnabled": "true",
    # With more, topics that load together race for one snapshot reader, and one of them hangs for 30 s.
    "numTransactionReplayThreadPoolSize": 1,
    "systemTopicEnabled": "true",
    "topicLevelPoliciesEnabled": "true",
    "webSocketServiceEnabled": "true",
}

# Those not named like their settings.
FLAGS = {"kafka_sasl": "kafka-sasl", "mqtt_websocket": "mqtt-websocket", "restart": "restart-command"}


def find_rabbitmq() -> Path:
    with cache.entry(rabbitmq.PACKAGE.replace("=", "-")) as prefix:
        return Path(rabbitmq.find(None, prefix))


@dataclass(frozen=True)
class Reference:
    name: str
    launch: Callable[[Path], AbstractContextManager[Broker]]


def launch_rabbitmq(directory: Path, *settings: str) -> AbstractContextManager[Broker]:
    (directory / "advanced.config").write_text(RABBITMQ_ADVANCED)
    return rabbitmq.running(find_rabbitmq(), directory, [*RABBITMQ, *settings], RABBITMQ_PLUGINS)


def rabbitmq_wanting(min_free: int) -> Reference:
    return Reference("RabbitMQ", lambda directory: launch_rabbitmq(directory, f"disk_free_limit.absolute = {min_free}"))


REFERENCES = {
    "kafka": Reference("Kafka", lambda directory: kafka.running(kafka.find(), directory, KAFKA)),
    LEGACY_KAFKA: Reference("Kafka", lambda directory: kafka.running(kafka.find(LEGACY_KAFKA), directory, KAFKA)),
    "amqp": Reference("RabbitMQ", launch_rabbitmq),
    MANAGED_RABBITMQ: Reference(
        "RabbitMQ",
        lambda directory: rabbitmq.running(
            find_rabbitmq(), directory, [*RABBITMQ, "collect_statistics_interval = 500"], management=True
        ),
    ),
    "mqtt": Reference(
        "Mosquitto", lambda directory: mosquitto.running(mosquitto.find(), directory, MOSQUITTO, websocket=True)
    ),
    "native": Reference("Pulsar", lambda directory: pulsar.running(pulsar.find(), directory, PULSAR)),
}


def keep_logs(directory: Path, log_dir: Path, key: str) -> None:
    for log in directory.glob("*.log"):
        shutil.copy(log, log_dir / f"reference-{key}-{log.name}")


@contextmanager
def reference_broker(key: str, log_dir: Path, reference: Reference | None = None) -> Iterator[Target]:
    reference = reference or REFERENCES[key]
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="conformance-")))
        stack.callback(keep_logs, directory, log_dir, key)
        try:
            broker = stack.enter_context(reference.launch(directory))
        except LaunchError as error:
            raise BrokerError(f"The reference {reference.name} is not available: {error}") from None

        pid = broker.pid

        def restart() -> None:
            nonlocal pid
            assert broker.restart
            pid = broker.restart()

        def death() -> str | None:
            with suppress(ChildProcessError):
                if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                    return None
            return f"The reference {reference.name} has ended. Its log is in {log_dir}."

        addresses = {listener: f"{LOOPBACK}:{port}" for listener, port in broker.ports.items()}
        settings = {name: addresses.pop(name) for name in FURTHER_LISTENERS if name in addresses}
        restarts = Restarts(restart, death)
        if broker.restart:
            settings["restart"] = stack.enter_context(restarts.offered(directory))
        yield Target(addresses, settings, restarts.death, f"{reference.name} {broker.version}")


def keep_running(protocols: Sequence[str], log_dir: Path) -> None:
    """Returns only by an exception."""
    with ExitStack() as stack:
        for protocol in protocols:
            target = stack.enter_context(reference_broker(protocol, log_dir))
            given = {**target.addresses, **target.settings}
            flags = " ".join(f"--{FLAGS.get(name, name)} {shlex.quote(value)}" for name, value in given.items())
            print(f"{target.name}: conformance/run --reference {flags}", flush=True)
        print(f"Ready. Stop them with Ctrl-C, or: kill {os.getpid()}", flush=True)
        while True:
            signal.pause()
