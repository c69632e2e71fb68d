"""Apache Pulsar standalone: a broker and a bookie in one process, with their metadata in RocksDB."""

import contextlib
import http.client
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from . import jvm
from .process import LOOPBACK, Broker, child, free_ports

# The broker and the bookie read the same file.
ONE_NODE = {
    "clusterName": "standalone",
    "managedLedgerDefaultEnsembleSize": 1,
    "managedLedgerDefaultWriteQuorum": 1,
    "managedLedgerDefaultAckQuorum": 1,
    "loadBalancerEnabled": "false",
    "brokerShutdownTimeoutMs": 0,
    "bindAddress": LOOPBACK,
    "advertisedAddress": LOOPBACK,
    # The bookie binds to its advertised address only if an interface is named, and takes the port that it is
    # given only if ephemeral ones are allowed.
    "listeningInterface": "lo",
    "allowLoopback": "true",
    "allowEphemeralPorts": "true",
    "diskUsageThreshold": 0.999,
    "diskUsageWarnThreshold": 0.99,
}

OPENED_PACKAGES = [
    "java.base/java.io",
    "java.base/java.lang",
    "java.base/java.nio",
    "java.base/java.util.zip",
    "java.base/jdk.internal.misc",
    "java.base/jdk.internal.platform",
    "java.base/sun.net",
    "java.management/sun.management",
    "jdk.management/com.sun.management.internal",
]


def find() -> jvm.Jars:
    return jvm.fetch("pulsar")


@contextlib.contextmanager
def running(
    jars: jvm.Jars, directory: Path, settings: Mapping[str, object], jvm_options: Sequence[str] = jvm.FRUGAL
) -> Iterator[Broker]:
    """`settings` go to standalone.conf. The port called http is the admin API's."""
    port, admin_port, bookie_port = free_ports(3)
    ports = {"brokerServicePort": port, "webServicePort": admin_port}
    config = jvm.write_properties(directory / "standalone.conf", {**settings, **ONE_NODE, **ports})
    command = [
        *jvm.java(jars, directory),
        *jvm_options,
        *(f"--add-opens={package}=ALL-UNNAMED" for package in OPENED_PACKAGES),
        "org.apache.pulsar.PulsarStandaloneStarter",
        f"--config={config}",
        f"--bookkeeper-port={bookie_port}",
        f"--bookkeeper-dir={directory / 'bookie'}",
        f"--metadata-dir={directory / 'metadata'}",
        # Were this directory to exist, ZooKeeper would be started.
        f"--zookeeper-dir={directory / 'absent'}",
        "--no-functions-worker",
        "--no-stream-storage",
    ]
    with child("Pulsar", command, directory / "pulsar.log", {"PATH": os.environ["PATH"]}) as server:

        def pid_once_ready() -> int:
            # Creating this namespace is the last step of the first start. Its topics load only once the broker runs.
            for path in ("namespaces/pulsar/system", "brokers/ready"):
                server.wait_until(partial(answers, admin_port, f"/admin/v2/{path}"), 0.5)
            return server.process.pid

        def restart() -> int:
            server.kill_and_start()
            return pid_once_ready()

        yield Broker(server.name, pid_once_ready(), {"native": port, "http": admin_port}, jars.version, restart)


def answers(port: int, path: str) -> bool:
    with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
