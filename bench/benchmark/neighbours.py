"""What a tenant that floods a broker does to another tenant's latency, with a publish rate and without."""

import base64
import contextlib
import http.client
import json
import secrets
import statistics
import sys
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Any

from brokers.process import LOOPBACK, Broker

from . import devices, floods, machine
from .devices import Device, Login
from .fleets import fresh_braid
from .measure import Bench, LoadError
from .report import table, verdict

RATE = 10_000  # Messages a second that the flooding tenant may publish.
PROBES_PER_SECOND = 1000
TARGET_RATIO = 2
START_SECONDS = 60

# The protocol of each of the flood's connections.
ROWS = {f"neighbour-{protocol}": (protocol,) * 4 for protocol in floods.SCRIPTS} | {
    "neighbour-all": tuple(floods.SCRIPTS)
}


class Operator:
    """Secures the broker, by becoming its first user."""

    def __init__(self, broker: Broker) -> None:
        self._port, password = broker.ports["http"], secrets.token_hex()
        self._headers = {"Content-Type": "application/json"}
        self.call("PUT", "users/ops", {"password": password, "superuser": True})
        self._headers["Authorization"] = "Basic " + base64.b64encode(f"ops:{password}".encode()).decode()

    def call(self, method: str, path: str, body: object = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, self._port, devices.TIMEOUT_SECONDS)) as link:
            link.request(method, f"/braid/v1/{path}", None if body is None else json.dumps(body), self._headers)
            response = link.getresponse()
            text = response.read().decode()
        if response.status >= 400:
            raise LoadError(f"{method} {path} got {response.status}: {text}")
        return json.loads(text or "null")

    def add_tenant(self, name: str) -> Login:
        login = Login(name, secrets.token_hex(), f"{name}/prod")
        self.call("PUT", f"namespaces/{login.namespace}", {})
        self.call("PUT", f"users/{name}", {"password": login.password, "namespace": login.namespace})
        grant = {"user": name, "namespace": login.namespace, "actions": ["produce", "consume", "admin"]}
        self.call("POST", "permissions/grant", grant)
        return login

    def set_rate(self, tenant: Login, messages_per_second: int) -> None:
        policies = {"publish_messages_per_second": messages_per_second}
        self.call("PATCH", f"namespaces/{tenant.namespace}/policies", policies)

    def published(self, tenant: Login) -> list[int]:
        """By each of its connections."""
        return [each["messages_in"] for each in self.call("GET", f"connections?user={tenant.user}")["connections"]]


def p99_ms(publisher: Device, subscriber: Device, seconds: float) -> float:
    """From publish to delivery. Messages leave on schedule, so a stall counts against all that it delays."""
    bodies = [number.to_bytes(len(floods.BODY)) for number in range(max(2, round(seconds * PROBES_PER_SECOND)))]
    ids = [(number % 0xFFFF + 1).to_bytes(2) for number in range(len(bodies))]

    def publish() -> list[float]:
        start, sent = time.perf_counter(), list[float]()
        for packet_id, body in zip(ids, bodies, strict=True):
            packet = devices.packet(devices.PUBLISH | devices.QOS1, devices.text("probe") + packet_id + body)
            time.sleep(max(0, start + len(sent) / PROBES_PER_SECOND - time.perf_counter()))
            sent.append(time.perf_counter())
            publisher.send(packet)
        return sent

    with ThreadPoolExecutor() as threads:
        sending, arrived = threads.submit(publish), []
        for packet_id, body in zip(ids, bodies, strict=True):
            subscriber.expect(devices.PUBLISH, body)
            arrived.append(time.perf_counter())
            publisher.expect(devices.PUBACK, packet_id)
    latencies = [end - start for start, end in zip(sending.result(), arrived, strict=True)]
    return statistics.quantiles(latencies, n=100, method="inclusive")[-1] * 1000


@dataclass(frozen=True)
class Run:
    quiet_ms: float
    throttled_ms: float
    throttled_rate: float  # Of the flood, as the broker took it in.
    unthrottled_ms: float
    unthrottled_rate: float


def check_alive(flooders: Sequence[BaseProcess]) -> None:
    if not all(each.is_alive() for each in flooders):
        raise LoadError("a connection of the flood has ended")


def await_throttling(operator: Operator, noisy: Login, flooders: Sequence[BaseProcess]) -> None:
    """Until every connection floods, and the second's worth that the tenant had saved up is spent."""
    deadline = time.monotonic() + START_SECONDS
    while len(counts := operator.published(noisy)) < len(flooders) or min(counts) == 0 or sum(counts) < 2 * RATE:
        check_alive(flooders)
        if time.monotonic() > deadline:
            raise LoadError(f"after {START_SECONDS} s, the flood's connections had published only {counts}")
        time.sleep(0.05)


def run(bench: Bench, protocols: Sequence[str]) -> Run:
    with fresh_braid(bench) as broker:
        operator = Operator(broker)
        neighbour, noisy = operator.add_tenant("neighbour"), operator.add_tenant("noisy")
        operator.set_rate(noisy, RATE)
        with devices.connected(broker.ports["mqtt"], ["out", "in"], login=neighbour) as [publisher, subscriber]:
            devices.subscribe([subscriber], ["probe"], qos=0)
            p99_ms(publisher, subscriber, bench.seconds / 4)  # Warms up.
            machine.wait_until_quiet(broker.pid)
            quiet_ms = p99_ms(publisher, subscriber, bench.seconds)

            def beside_the_flood() -> tuple[float, float]:
                start, before = time.monotonic(), sum(operator.published(noisy))
                latency = p99_ms(publisher, subscriber, bench.seconds)
                return latency, (sum(operator.published(noisy)) - before) / (time.monotonic() - start)

            with floods.flooding(broker, noisy, protocols) as flooders:
                await_throttling(operator, noisy, flooders)
                throttled = beside_the_flood()
                operator.set_rate(noisy, -1)
                unthrottled = beside_the_flood()
                check_alive(flooders)
    return Run(quiet_ms, *throttled, *unthrottled)


def line(row: str, runs: Sequence[Run]) -> list[str]:
    def median(figure: str) -> float:
        return float(statistics.median(getattr(each, figure) for each in runs))

    ratios = [each.throttled_ms / each.quiet_ms for each in runs]
    return [
        row,
        f"{median('quiet_ms'):.2f} / {median('throttled_ms'):.2f} / {median('unthrottled_ms'):.2f}",
        f"{median('throttled_rate'):,.0f} / {median('unthrottled_rate'):,.0f}",
        f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
        verdict(f"within {TARGET_RATIO}x", statistics.median(ratios) <= TARGET_RATIO),
    ]


def neighbour_table(bench: Bench, rows: Collection[str]) -> str:
    def measure(row: str) -> Run:
        measured = run(bench, ROWS[row])
        print(f"{row}: p99 {measured.quiet_ms:.2f} ms, then {measured.throttled_ms:.2f} ms", file=sys.stderr)
        return measured

    headings = [
        "Flood",
        "Neighbour's p99, ms: quiet / throttled / unthrottled",
        "Flood, messages/s: throttled / unthrottled",
        "Throttled to quiet",
        "Target",
    ]
    return table(headings, [line(row, [measure(row) for _ in range(bench.runs)]) for row in ROWS if row in rows])
