"""Deletes, purges, rewinds and changes of permissions reach the audit log, through whichever protocol they come."""

from collections.abc import Callable
from functools import partial

import pulsar
from confluent_kafka import admin
from harness import amqp, kafka, native
from harness.broker import shared_braid
from harness.cases import add_case
from harness.checks import wait_for

from security.wrong_tenant.scene import Actor, Scene

CLAUSE = "docs/monitoring.md: the audit log says who deleted, purged, rewound or changed permissions"


def by_kafka(method: str, argument: Callable[[Actor], object], actor: Actor) -> object:
    client = kafka.admin(kafka.config(actor.braid, actor.user))
    return kafka.outcome(getattr(client, method)([argument(actor)]))


def by_amqp(method: str, name: str, actor: Actor) -> object:
    return getattr(amqp.channel(actor.braid, actor.user), method)(name)


def by_native(method: str, arguments: tuple[object, ...], actor: Actor) -> object:
    return getattr(native.subscribe(native.client(actor.braid, actor.user), actor.topic, "billing"), method)(*arguments)


def by_http(line: str, body: object, actor: Actor) -> object:
    method, path = line.format(namespace=actor.scene.namespace, vhost=actor.scene.vhost).split(" ")
    return actor.web.call(method, path, body)


def acl(_actor: Actor) -> object:
    resource = (admin.ResourceType.TOPIC, "orders", admin.ResourcePatternType.LITERAL)
    return admin.AclBinding(*resource, "User:friend", "*", admin.AclOperation.READ, admin.AclPermissionType.ALLOW)


OWN = "/braid/v1/topics/{namespace}/orders"
PULSAR = "/admin/v2/persistent/{namespace}/orders"
REWIND = {"name": "shipping", "to": "earliest"}

# What is done, the event's action, and a name that the event must hold.
DEEDS: dict[str, tuple[Callable[[Actor], object], str, str]] = {
    "kafka_deletes_a_topic": (partial(by_kafka, "delete_topics", lambda _: "orders"), "topic.delete", "orders"),
    "kafka_deletes_a_group": (
        partial(by_kafka, "delete_consumer_groups", lambda _: "shipping"),
        "group.delete",
        "shipping",
    ),
    "kafka_adds_an_acl": (partial(by_kafka, "create_acls", acl), "permission.grant", "friend"),
    "amqp_purges_a_queue": (partial(by_amqp, "queue_purge", "jobs"), ".purge", "jobs"),
    "amqp_deletes_a_queue": (partial(by_amqp, "queue_delete", "jobs"), ".delete", "jobs"),
    "amqp_deletes_an_exchange": (partial(by_amqp, "exchange_delete", "events"), "exchange.delete", "events"),
    "native_seeks": (partial(by_native, "seek", (pulsar.MessageId.earliest,)), "subscription.seek", "billing"),
    "native_unsubscribes": (partial(by_native, "unsubscribe", ()), "subscription.delete", "billing"),
    "own_api_purges_a_topic": (partial(by_http, f"POST {OWN}/purge", None), "topic.purge", "orders"),
    "own_api_rewinds_a_group": (partial(by_http, f"POST {OWN}/subscriptions/seek", REWIND), ".seek", "shipping"),
    "admin_api_grants": (
        partial(by_http, f"POST {PULSAR}/permissions/friend", ["consume"]),
        "permission.grant",
        "friend",
    ),
    "management_api_purges": (partial(by_http, "DELETE /api/queues/{vhost}/jobs/contents", None), ".purge", "jobs"),
}


def is_recorded(deed: Callable[[Actor], object], action: str, name: str) -> None:
    scene = Scene(shared_braid())
    user = scene.braid.add_user("operator", scene.namespace)
    deed(Actor(scene, user))

    def fits(event: dict[str, str]) -> bool:
        done = event["action"].endswith(action) and event["outcome"] == "done"
        return done and event["namespace"] == scene.namespace and name in event["target"] + event["detail"]

    wait_for(
        f"an event {action} about {name}",
        lambda: [event for event in scene.braid.audit_events() if event["user"] == user.name],
        lambda events: any(map(fits, events)),
    )


for title, each in DEEDS.items():
    add_case("Audit", title, CLAUSE, partial(is_recorded, *each))
