"""The suites, and the scratch brokers that each runs on."""

from dataclasses import dataclass, field
from pathlib import Path

DIRECTORY = Path(__file__).resolve().parent.parent
PROTOCOLS = ("kafka", "amqp", "mqtt", "native")
ECOSYSTEM = "ecosystem"  # Named like a suite on the command line, but never run by default.
RESTART_AREA = "Restart"  # Its cases kill the broker, so each runs alone.
LEGACY_AREA = "Legacy"  # Its cases use what Kafka 4.0 dropped, so LEGACY_KAFKA is their reference.
MANAGED_RABBITMQ = "rabbitmq-management"
LEGACY_KAFKA = "kafka-3.9"
FULL_DISK_AREA = "FullDisk"  # Its one case gets a broker of its own, whose disk is too full until it makes room.
CLEANS_OFTEN = "retention.check_interval=250ms"
MAPPING_RULE = 'topics.rules=[{filter = "+/+/conformance-rule/#", topic = "conformance-rule", key_levels = [2]}]'


@dataclass(frozen=True)
class Suite:
    name: str
    protocols: tuple[str, ...]  # Empty if its cases start their own brokers.
    variants: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Further runs, and their settings.
    provokes_refusals: bool = True  # Whether some of its cases expect an error code.
    settings: tuple[str, ...] = ()  # Of its scratch broker, so that cases need not wait long for timers.

    @property
    def program(self) -> str:
        return f"conformance_{self.name}"

    def has_cases(self) -> bool:
        return any(path.suffix == ".cpp" or path.name == "__main__.py" for path in (DIRECTORY / self.name).glob("*"))


SUITES = {
    suite.name: suite
    for suite in (
        Suite("kafka", ("kafka",), settings=(CLEANS_OFTEN, "deduplication.expiry=15s")),
        Suite("amqp", ("amqp",)),
        Suite("mqtt", ("mqtt",)),
        Suite("native", ("native",), settings=(CLEANS_OFTEN,)),
        Suite(
            "cross",
            PROTOCOLS,
            {"moving": ("testing.move_interval=200ms",)},
            provokes_refusals=False,
            settings=(CLEANS_OFTEN, MAPPING_RULE),
        ),
        Suite("crash", ()),
        Suite("security", ()),
        Suite("policies", ()),
    )
}
