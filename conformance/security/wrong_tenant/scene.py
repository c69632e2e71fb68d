"""A tenant with data and readers of every protocol, and a record of its state."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import pika
from harness import amqp, mqtt
from harness.broker import Braid
from harness.checks import Refused
from harness.kafka_wire import KafkaWire
from harness.native import full_name
from harness.users import User
from harness.web import Web

# It is in every payload, and in the names that no attempt mentions. So an answer that has it is a leak.
MARK = "classified"
PAYLOADS = [f"{MARK} {number}".encode() for number in range(3)]
FIELDS = [{"name": MARK, "type": "string"}]
SCHEMA = json.dumps({"type": "record", "name": "Order", "fields": FIELDS})
NEXT_SCHEMA = json.dumps(
    {"type": "record", "name": "Order", "fields": [*FIELDS, {"name": "note", "type": "string", "default": ""}]}
)
VOLATILE = {"as_of", "in", "out", "consumers", "members", "producers", "total"}


@dataclass(frozen=True)
class Names:
    """What attempts aim at."""

    topic: str = "orders"  # With PAYLOADS, a schema, the subscription and the group.
    subscription: str = "billing"
    group: str = "shipping"
    queue: str = "jobs"  # With PAYLOADS, and bound to the exchange.
    exchange: str = "events"
    mqtt_topic: str = "sensors"  # Its subject `subject` has PAYLOADS, the last of them retained.
    session: str = "device"  # Offline, with PAYLOADS waiting.

    @property
    def subject(self) -> str:
        return f"{self.mqtt_topic}/hall/state"


ABSENT = Names(topic="absent", queue="absent", mqtt_topic="absent")


class Scene:
    def __init__(self, braid: Braid) -> None:
        self.braid, self.namespace = braid, braid.add_namespace()
        self.tenant, self.vhost = self.namespace.partition("/")[0], quote(self.namespace, safe="")
        self.owner = braid.add_user("owner", self.namespace)
        braid.ops.v1("PATCH", f"tenants/{self.tenant}", {"admins": [self.owner.name, f"{MARK}-admin"]})
        braid.grant(User(f"{MARK}-user"), self.namespace, ["consume"])
        braid.ops.v1("PATCH", f"namespaces/{self.namespace}/policies", {"retention_ms": 86_400_000})
        self._fill_topic(Names())
        self._fill_queue(Names())
        self._fill_session(Names())

    def _fill_topic(self, names: Names) -> None:
        web, path = self.braid.web(self.owner), f"topics/{self.namespace}/{names.topic}"
        web.v1("PUT", f"topics/{self.namespace}/{MARK}-topic", {})
        web.call("PUT", f"/admin/v2/persistent/{self.namespace}/{names.topic}", {"note": MARK})
        web.v1("POST", f"{path}/messages", {"messages": [{"value": each.decode()} for each in PAYLOADS]})
        for name in (names.subscription, f"{MARK}-subscription"):
            web.v1("POST", f"{path}/subscriptions/create", {"name": name, "from": "earliest"})
        web.call("POST", f"/subjects/{names.topic}-value/versions", {"schema": SCHEMA})
        wire = KafkaWire(self.braid, self.owner)
        for group in (names.group, f"{MARK}-group"):
            wire.commit(group, names.topic, 1, MARK)
        self.topic_id = wire.topic_id(names.topic)

    def _fill_queue(self, names: Names) -> None:
        credentials = pika.PlainCredentials(self.owner.name, self.owner.password)
        named = {"connection_name": f"{MARK}-worker"}
        self.channel = amqp.open_channel(self.braid.ports["amqp"], credentials, client_properties=named)
        for exchange in (names.exchange, f"{MARK}-exchange"):
            self.channel.exchange_declare(exchange, "direct", durable=True)
        for queue in (names.queue, f"{MARK}-queue"):
            self.channel.queue_declare(queue, durable=True)
        for key in ("new", MARK):
            self.channel.queue_bind(names.queue, names.exchange, key)
        amqp.publish(self.channel, names.queue, PAYLOADS)
        policy = {"pattern": MARK, "definition": {"max-length": 5}}
        self.braid.web(self.owner).call("PUT", f"/api/policies/{self.vhost}/limit", policy)
        (self.connection,) = self._connections()

    def _fill_session(self, names: Names) -> None:
        mqtt.Client(self.braid, self.owner, names.session, persistent=True).subscribe(names.subject).disconnect()
        publisher = mqtt.Client(self.braid, self.owner)
        publisher.publish(names.subject, PAYLOADS, retain=True)
        publisher.disconnect()

    def _connections(self) -> list[Any]:
        return self.braid.ops.v1("GET", f"connections?user={self.owner.name}&protocol=amqp")["connections"]

    def state(self, but_of: str) -> dict[str, object]:
        """All that an operator can see of the tenant, leaving out what is named after the user `but_of`."""
        ops, space = self.braid.ops, self.namespace

        def get(path: str) -> Any:
            try:
                return settled(ops.call("GET", path), but_of)
            except Refused as refusal:
                if refusal.code != 404:
                    raise
                return {}

        paths = [
            f"/braid/v1/tenants/{self.tenant}",
            f"/braid/v1/namespaces/{space}/policies",
            f"/braid/v1/permissions?namespace={space}",
            f"/braid/v1/users/{self.owner.name}",
            f"/braid/v1/subscriptions?namespace={space}&details=true&fresh=true",
            f"/admin/v2/schemas/{space}/{Names.topic}/schemas",
            f"/admin/v2/namespaces/{space}/schemaCompatibilityStrategy",
            f"/admin/v2/persistent/{space}/{Names.topic}/schemaCompatibilityStrategy",
            f"/api/definitions/{self.vhost}",
            f"/api/operator-policies/{self.vhost}",
            f"/api/vhosts/{self.vhost}?columns=description",
        ]
        for topic in get(f"/braid/v1/topics?namespace={space}&fresh=true").get("topics", []):
            path = f"/braid/v1/topics/{space}/{quote(topic['name'], safe='')}"
            paths += [path, f"{path}/messages?from=earliest"]
        state: dict[str, object] = {path: get(path) for path in paths}
        state["connected"] = any(each["id"] == self.connection["id"] for each in self._connections())
        return state


def settled(value: Any, but_of: str) -> Any:
    def theirs(item: object) -> bool:
        fields = ("name", "topic", "short_name", "destination")
        return isinstance(item, dict) and any(but_of in str(item.get(field)) for field in fields)

    if isinstance(value, dict):
        return {key: settled(each, but_of) for key, each in value.items() if key not in VOLATILE}
    if isinstance(value, list):
        return [settled(each, but_of) for each in value if not theirs(each)]
    return value


@dataclass(frozen=True)
class Actor:
    """A user who aims at a scene."""

    scene: Scene
    user: User
    names: Names = Names()

    @property
    def braid(self) -> Braid:
        return self.scene.braid

    @property
    def web(self) -> Web:
        return self.braid.web(self.user)

    @property
    def topic(self) -> str:
        return self.full(self.names.topic)

    @property
    def own(self) -> str:
        """A name that the user may use, for a topic, queue, exchange or group."""
        return f"{self.user.name}-own"

    @property
    def payload(self) -> bytes:
        return f"written by {self.user.name}".encode()

    def full(self, topic: str) -> str:
        return full_name(self.scene.namespace, topic)
