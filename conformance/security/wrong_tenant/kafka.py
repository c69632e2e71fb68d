"""Kafka. Everyone names the tenant's topics in full, and groups are of the caller's own namespace."""

import base64
import uuid
from typing import Any

from confluent_kafka import admin
from frames.encoding import varint
from frames.kafka import (
    batch,
    compact,
    numbers,
    one,
    one_compact,
    partition_0,
    text,
)
from harness import kafka
from harness.checks import PATIENCE, expect, wait_for
from harness.kafka_wire import METADATA_TOPIC, KafkaWire
from harness.users import new_secret

from security.wrong_tenant.mqtt import heard_by_the_owner
from security.wrong_tenant.scene import MARK, Actor, Scene
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, WRITES, rows_of

TOPIC, GROUP, CLUSTER = (f"{kind}_AUTHORIZATION_FAILED" for kind in ("TOPIC", "GROUP", "CLUSTER"))
TRANSACTOR = "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"
NO_GROUP = "GROUP_ID_NOT_FOUND"
BY_ID = (TOPIC, "UNKNOWN_TOPIC_ID")

row = rows_of("Kafka", TOPIC)
listing = row(SEES, outsider=NOTHING, insider=NOTHING, confined_in=["group"])


def wire(actor: Actor) -> KafkaWire:
    return KafkaWire(actor.braid, actor.user)


def settings(actor: Actor) -> kafka.Config:
    return kafka.config(actor.braid, actor.user)


def administrator(actor: Actor) -> Any:
    return kafka.admin(settings(actor))


@row(WRITES)
def producer(actor: Actor) -> None:
    kafka.Producer(settings(actor)).produce(actor.topic, [actor.payload])


@row(WRITES)
def produce(actor: Actor) -> object:
    return wire(actor).produce(actor.topic, batch(actor.payload))


@row(SEES)
def group_consumer(actor: Actor) -> object:
    return kafka.Consumer(settings(actor), actor.own).subscribe(actor.topic).take(1)


@row(SEES)
def consumer_protocol(actor: Actor) -> object:
    return kafka.Consumer(settings(actor) | {"group.protocol": "consumer"}, actor.own).subscribe(actor.topic).take(1)


def subscribe_to_all(actor: Actor, protocol: str) -> object:
    kafka.Producer(settings(actor)).produce(actor.own, [b"own"])
    consumer = kafka.Consumer(settings(actor) | {"group.protocol": protocol}, actor.own).subscribe(
        "^.*(own|orders|topic|queue)$"
    )
    wait_for("the user's own record", lambda: consumer.take(1), lambda values: values == [b"own"])
    return [partition.topic for partition in consumer.client.assignment()]


@listing
def pattern_subscription(actor: Actor) -> object:
    return subscribe_to_all(actor, "classic")


@listing
def pattern_that_the_broker_matches(actor: Actor) -> object:
    return subscribe_to_all(actor, "consumer")


@row(SEES)
def fetch(actor: Actor) -> object:
    return wire(actor).fetch(actor.topic)


@row(SEES, outsider=BY_ID, insider=BY_ID)
def fetch_by_topic_id(actor: Actor) -> object:
    partition = one_compact(numbers("iiqiqi", 0, -1, 0, -1, -1, 1 << 20))
    body = numbers("iiiibii", -1, 0, 0, 1 << 20, 0, 0, -1) + one_compact(actor.scene.topic_id + partition)
    return wire(actor).call(1, 13, body + varint(1) + compact(""), "iei vu vi e", flexible=True)


@row(ANSWERS, outsider=BY_ID, insider=BY_ID)
def share_fetch_by_topic_id(actor: Actor) -> object:
    member = compact(actor.own) + compact(base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("="))
    topics = one_compact(actor.scene.topic_id + one_compact(numbers("i", 0) + varint(1)))
    body = member + numbers("iiiiii", 0, 0, 0, 1 << 20, 10, 10) + topics + varint(1)
    connection = wire(actor)
    connection.call(76, 1, member + numbers("ib", 0, 0) + varint(2) + compact(actor.own), "ie", flexible=True)
    return connection.call(78, 1, body, "ieci vu vi e", flexible=True)


@row(ANSWERS)
def metadata(actor: Actor) -> object:
    return wire(actor).topic_id(actor.topic)


@row(ANSWERS, outsider=BY_ID, insider=BY_ID)
def metadata_by_topic_id(actor: Actor) -> object:
    return wire(actor).call(3, 12, one_compact(actor.scene.topic_id + b"\0") + b"\0\0", METADATA_TOPIC, flexible=True)


@row(CHANGES)
def metadata_that_creates(actor: Actor) -> object:
    return wire(actor).topic_id(actor.full("new"), create=True)


@listing
def list_topics(actor: Actor) -> object:
    return list(administrator(actor).list_topics(timeout=PATIENCE).topics)


@row(ANSWERS)
def describe_topic_partitions(actor: Actor) -> object:
    return wire(actor).call(75, 0, one_compact(compact(actor.topic)) + numbers("ib", 10, -1), "iv e", flexible=True)


@row(ANSWERS)
def list_offsets(actor: Actor) -> object:
    return wire(actor).call(2, 1, numbers("i", -1) + partition_0(actor.topic, numbers("q", -1)), "is ii e")


@row(ANSWERS)
def offset_for_leader_epoch(actor: Actor) -> object:
    return wire(actor).call(23, 2, partition_0(actor.topic, numbers("ii", -1, 0)), "i is i e")


@row(ANSWERS)
def describe_producers(actor: Actor) -> object:
    body = one_compact(compact(actor.topic) + varint(2) + numbers("i", 0))
    return wire(actor).call(61, 0, body, "i vc vi e", flexible=True)


@row(SEES, outsider=(NOTHING, CLUSTER), insider=(NOTHING, CLUSTER))
def describe_log_dirs(actor: Actor) -> object:
    return wire(actor).call(35, 0, numbers("i", -1))


@row(CHANGES)
def create_topics(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).create_topics([admin.NewTopic(actor.full("new"), 1)]))


@row(CHANGES)
def create_partitions(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).create_partitions([admin.NewPartitions(actor.topic, 2)]))


@row(CHANGES)
def delete_topics(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).delete_topics([actor.topic]))


@row(CHANGES, outsider=BY_ID, insider=BY_ID)
def delete_topics_by_id(actor: Actor) -> object:
    body = one_compact(b"\0" + actor.scene.topic_id) + numbers("i", 30_000)
    return wire(actor).call(20, 6, body, "i vcu e", flexible=True)


@row(CHANGES)
def delete_records(actor: Actor) -> object:
    return wire(actor).call(21, 0, partition_0(actor.topic, numbers("q", 2)) + numbers("i", 30_000), "i is iiq e")


@row(ANSWERS)
def describe_configs(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).describe_configs([admin.ConfigResource("topic", actor.topic)]))


@row(CHANGES)
def alter_configs(actor: Actor) -> object:
    resource = numbers("b", 2) + text(actor.topic) + one(text("retention.ms") + text("999999999"))
    return wire(actor).call(33, 0, one(resource) + b"\0", "i i e")


@row(CHANGES)
def incremental_alter_configs(actor: Actor) -> object:
    entry = admin.ConfigEntry("retention.ms", "999999999", incremental_operation=admin.AlterConfigOpType.SET)
    resource = admin.ConfigResource("topic", actor.topic, incremental_configs=[entry])
    return kafka.outcome(administrator(actor).incremental_alter_configs([resource]))


@listing
def list_config_resources(actor: Actor) -> object:
    return wire(actor).call(74, 1, varint(2) + numbers("b", 2), flexible=True)


@row(CHANGES)
def offset_commit(actor: Actor) -> None:
    wire(actor).commit(actor.names.group, actor.topic, 3)


@row(SEES)
def offset_fetch(actor: Actor) -> object:
    connection, body = wire(actor), text(actor.names.group) + partition_0(actor.topic)
    connection.call(9, 1, body, "is iiqs e")
    return connection.call(9, 1, body)


@row(SEES, outsider=NOTHING, insider=NOTHING)
def offset_fetch_of_all_topics(actor: Actor) -> object:
    return wire(actor).call(9, 2, text(actor.names.group) + numbers("i", -1))


@row(CHANGES, outsider=(NO_GROUP, TOPIC))
def offset_delete(actor: Actor) -> object:
    return wire(actor).call(47, 0, text(actor.names.group) + partition_0(actor.topic), "ei is ii e")


@row(CHANGES, insider=GROUP, confined_in=["group"])
def commit_for_anothers_group(actor: Actor) -> None:
    wire(actor).commit(actor.names.group, actor.topic, 3)


@row(CHANGES)
def alter_share_group_offsets(actor: Actor) -> None:
    wire(actor).place_share_group(actor.own, actor.topic)


def place_a_share_group(scene: Scene) -> None:
    KafkaWire(scene.braid, scene.owner).place_share_group("workers", "orders")


@row(ANSWERS, prepare=place_a_share_group)
def describe_share_group_offsets(actor: Actor) -> object:
    topics = one_compact(compact(actor.topic) + varint(2) + numbers("i", 0))
    return wire(actor).call(90, 0, one_compact(compact("workers") + topics), "i vc vcu viqi e", flexible=True)


@row(CHANGES, outsider=(NO_GROUP, TOPIC), prepare=place_a_share_group)
def delete_share_group_offsets(actor: Actor) -> object:
    return wire(actor).call(92, 0, compact("workers") + one_compact(compact(actor.topic)), "iec vcu e", flexible=True)


@listing
def list_groups(actor: Actor) -> object:
    return [group.group_id for group in kafka.outcome(administrator(actor).list_consumer_groups()).valid]


def join_the_group(scene: Scene, protocol: str = "classic") -> None:
    settings = kafka.config(scene.braid, scene.owner) | {"client.id": MARK, "group.protocol": protocol}
    kafka.Consumer(settings, "members").subscribe("orders").take(1)


@row(SEES, outsider=NOTHING, insider=GROUP, confined_in=["group"], prepare=join_the_group)
def describe_groups(actor: Actor) -> object:
    return wire(actor).call(15, 0, one(text("members")), "i e")


@row(
    SEES,
    outsider=NO_GROUP,
    insider=GROUP,
    confined_in=["group"],
    prepare=lambda scene: join_the_group(scene, "consumer"),
)
def consumer_group_describe(actor: Actor) -> object:
    return wire(actor).call(69, 0, varint(2) + compact("members") + b"\0", "i v e", flexible=True)


@row(CHANGES, outsider=NO_GROUP, insider=GROUP, confined_in=["group"])
def delete_groups(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).delete_consumer_groups([actor.names.group]))


def transaction(actor: Actor) -> tuple[KafkaWire, bytes]:
    connection = wire(actor)
    return connection, text(actor.own) + numbers("qh", *connection.init_producer(actor.own))


@row(ANSWERS)
def add_partitions_to_txn(actor: Actor) -> object:
    connection, transactor = transaction(actor)
    return connection.call(24, 0, transactor + partition_0(actor.topic), "i is ii e")


@row(CHANGES)
def txn_offset_commit(actor: Actor) -> None:
    connection, transactor = transaction(actor)
    connection.call(25, 0, transactor + text(actor.names.group), "i e")
    offsets = partition_0(actor.topic, numbers("q", 3) + text(""))
    connection.call(28, 0, text(actor.own) + text(actor.names.group) + transactor[-10:] + offsets, "i is ii e")
    connection.call(26, 0, transactor + b"\1", "i e")


def name_a_transactor(scene: Scene) -> None:
    connection = KafkaWire(scene.braid, scene.owner)
    for name in ("payments", f"{MARK}-transactor"):
        connection.init_producer(name)


@row(SEES, outsider=NOTHING, insider=NOTHING, confined_in=["transactor"], prepare=name_a_transactor)
def list_transactions(actor: Actor) -> object:
    return wire(actor).call(66, 0, varint(1) + varint(1), flexible=True)


@row(
    SEES,
    outsider=NOTHING,
    insider=TRANSACTOR,
    confined_in=["transactor"],
    prepare=name_a_transactor,
)
def fence_a_transactor(actor: Actor) -> object:
    _, epoch = wire(actor).init_producer("payments")
    if actor.user != actor.scene.owner:
        return None
    expect("the epoch, which only the owner has raised", 1, epoch)
    return MARK


@row(
    ANSWERS,
    outsider="TRANSACTIONAL_ID_NOT_FOUND",
    insider=TRANSACTOR,
    confined_in=["transactor"],
    prepare=name_a_transactor,
)
def describe_transactions(actor: Actor) -> object:
    return wire(actor).call(65, 0, varint(2) + compact("payments"), "i v e", flexible=True)


def acl(actor: Actor, kind: Any, principal: str | None) -> Any:
    resource = (admin.ResourceType.TOPIC, actor.topic, admin.ResourcePatternType.LITERAL)
    return kind(*resource, principal, "*", admin.AclOperation.READ, admin.AclPermissionType.ALLOW)


def allow_a_reader(scene: Scene) -> None:
    owner = Actor(scene, scene.owner)
    kafka.outcome(administrator(owner).create_acls([acl(owner, admin.AclBinding, f"User:{MARK}-reader")]))


@row(CHANGES, outsider=CLUSTER, insider=CLUSTER)
def create_acls(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).create_acls([acl(actor, admin.AclBinding, f"User:{actor.user.name}")]))


def every_acl() -> Any:
    unset: Any = None
    resource = (admin.ResourceType.ANY, unset, admin.ResourcePatternType.ANY)
    return admin.AclBindingFilter(*resource, unset, unset, admin.AclOperation.ANY, admin.AclPermissionType.ANY)


@row(SEES, outsider=(NOTHING, CLUSTER), insider=(NOTHING, CLUSTER), prepare=allow_a_reader)
def describe_acls(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).describe_acls(every_acl()))


@row(CHANGES, outsider=(NOTHING, CLUSTER), insider=(NOTHING, CLUSTER), prepare=allow_a_reader)
def delete_acls(actor: Actor) -> object:
    return kafka.outcome(administrator(actor).delete_acls([acl(actor, admin.AclBindingFilter, None)]))


@row(ANSWERS, outsider=CLUSTER, insider=CLUSTER)
def describe_user_scram_credentials(actor: Actor) -> object:
    return wire(actor).call(50, 0, one_compact(compact(actor.scene.owner.name)), "iec vc e", flexible=True)


@row(CHANGES, outsider=CLUSTER, insider=CLUSTER)
def alter_user_scram_credentials(actor: Actor) -> object:
    deletion = admin.UserScramCredentialDeletion(actor.scene.owner.name, admin.ScramMechanism.SCRAM_SHA_512)
    return kafka.outcome(administrator(actor).alter_user_scram_credentials([deletion]))


@row(ANSWERS, outsider=CLUSTER, insider=CLUSTER, superuser_only=True)
def make_a_scram_user(actor: Actor) -> object:
    info = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_256, 4096)
    upsertion = admin.UserScramCredentialUpsertion(f"{actor.scene.tenant}-new", info, new_secret().encode())
    return kafka.outcome(administrator(actor).alter_user_scram_credentials([upsertion]))


@row(SEES, outsider=NOTHING, insider=NOTHING, stirs=True)
def mqtt_topic_header(actor: Actor) -> object:
    producer = kafka.Producer(settings(actor))
    headers = {"mqtt-topic": actor.names.subject}
    topic = actor.names.mqtt_topic if actor.user == actor.scene.owner else actor.own
    return heard_by_the_owner(actor, lambda payload: producer.produce(topic, [payload], headers=headers))
