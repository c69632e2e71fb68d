"""Users and permissions from RabbitMQ's and Mosquitto's files."""

import base64
import hashlib
import json
import secrets
from functools import partial

import pika
from harness import amqp, mqtt
from harness.broker import Braid, own_braid, shared_braid
from harness.cases import case
from harness.checks import expect, refusal_of
from harness.users import User, remember

from security.mechanisms import BY_NAME, Login

# SCRAM needs a hash of its own kind, which these files do not have.
WITH_A_PASSWORD = ("kafka_plain", "amqp_plain", "mqtt_3_password", "native_basic", "own_api_basic")


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def rabbitmq_user(user: User, digest: str) -> dict[str, object]:
    salt = secrets.token_bytes(4)
    hashed = remember(encoded(salt + hashlib.new(digest, salt + user.password.encode()).digest()))
    algorithm = f"rabbit_password_hashing_{digest}"
    return {"name": user.name, "password_hash": hashed, "hashing_algorithm": algorithm, "tags": []}


def mosquitto_line(user: User, version: int) -> str:
    """Mosquitto 1 wrote version 6, and Mosquitto 2 writes version 7."""
    salt, password = secrets.token_bytes(12), user.password.encode()
    if version == 6:
        return f"{user.name}:$6${encoded(salt)}${remember(encoded(hashlib.sha512(password + salt).digest()))}"
    return f"{user.name}:$7$101${encoded(salt)}${remember(encoded(hashlib.pbkdf2_hmac('sha512', password, salt, 101)))}"


def check_old_password(braid: Braid, namespace: str, user: User) -> None:
    for mechanism in map(BY_NAME.__getitem__, WITH_A_PASSWORD):
        mechanism.write(Login(braid, namespace, user, b"imported"))
        wrong = Login(braid, namespace, User(user.name), b"wrong")
        expect(f"the answer by {mechanism.name}", mechanism.refusal, refusal_of(partial(mechanism.write, wrong)))


@case("Imports", "docs/security.md: the passwords of RabbitMQ's and Mosquitto's users go on working")
def old_passwords_work_everywhere_and_after_a_crash() -> None:
    braid = own_braid()
    rabbits = {digest: User(f"rabbit-{digest}") for digest in ("sha256", "sha512", "md5")}
    devices = {version: User(f"device-{version}") for version in (6, 7)}
    rights = {"vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
    definitions = {
        "users": [rabbitmq_user(user, digest) for digest, user in rabbits.items()],
        "permissions": [{"user": user.name} | rights for user in rabbits.values()],
    }
    expect("RabbitMQ's users", 3, braid.ops.v1("POST", "imports/rabbitmq", definitions)["users"])
    passwords = "\r\n".join(mosquitto_line(user, version) for version, user in devices.items())
    expect("Mosquitto's users", 2, braid.ops.v1("POST", "imports/mosquitto-passwords", passwords.encode())["users"])
    for user in devices.values():
        braid.grant(user, "public/default")
    braid.restart()
    for user in (*rabbits.values(), *devices.values()):
        check_old_password(braid, "public/default", user)


@case("Imports", "RabbitMQ's access control: configure, write and read are patterns of names, in one vhost")
def rabbitmq_permissions_keep_their_meaning() -> None:
    braid = shared_braid()
    user, vhost = User("rabbit-shop"), "shop"
    rights = {"configure": "^shop\\.", "write": "^(shop\\..*|amq\\.default)$", "read": "^shop\\.in$"}
    definitions = {
        "vhosts": [{"name": vhost}, {"name": "other"}],
        "users": [rabbitmq_user(user, "sha256")],
        "permissions": [{"user": user.name, "vhost": vhost} | rights],
        "queues": [{"name": name, "vhost": vhost, "durable": True} for name in ("shop.in", "shop.out", "payroll")],
    }
    braid.ops.call("POST", "/api/definitions", json.dumps(definitions).encode())

    def refusal(method: str, *arguments: object) -> object:
        def call() -> None:
            with amqp.refusals():
                getattr(amqp.channel(braid, user, vhost), method)(*arguments)

        return refusal_of(call)

    channel = amqp.channel(braid, user, vhost)
    channel.exchange_declare("shop.events", "fanout")
    for queue in ("shop.in", "shop.out"):
        amqp.publish(channel, queue, [b"order"])
    expect("what the user reads", [b"order"], amqp.drain(channel, "shop.in"))
    expect("reading without read", 403, refusal("basic_get", "shop.out"))
    expect("declaring without configure", 403, refusal("exchange_declare", "payments", "fanout"))
    expect("deleting without configure", 403, refusal("queue_delete", "payroll"))
    expect("publishing without write", 403, refusal("basic_publish", "amq.direct", "key", b"", pika.BasicProperties()))
    expect("another vhost", 530, refusal_of(lambda: amqp.channel(braid, user, "other")))


@case("Imports", "mosquitto.conf, acl_file: topic lines are of the user above, and pattern lines of everyone")
def a_mosquitto_acl_keeps_its_meaning() -> None:
    braid = shared_braid()
    namespace = braid.add_namespace()
    meter, panel = User("acl-meter"), User("acl-panel")
    passwords = "\n".join(mosquitto_line(user, 7) for user in (meter, panel))
    acl = f"""# Each device has its own branch.
pattern write meters/%u/%c
user {panel.name}
topic read meters/#
topic deny meters/{meter.name}/private
topic readwrite panel/state
"""
    braid.ops.v1("POST", f"imports/mosquitto-passwords?namespace={namespace}", passwords.encode())
    braid.ops.v1("POST", f"imports/mosquitto-acl?namespace={namespace}", acl.encode())

    reader = mqtt.Client(braid, panel).subscribe("meters/#")
    for client_id in ("private", "public"):
        mqtt.Client(braid, meter, client_id).publish(f"meters/{meter.name}/{client_id}", [client_id.encode()])
    expect("what the panel reads", [b"public"], reader.take_through(b"public"))
    reader.publish("panel/state", [b"on"])
    for user, subject in ((meter, f"meters/{meter.name}/another"), (meter, "panel/state"), (panel, "meters/a/b")):
        refusal = refusal_of(partial(mqtt.Client(braid, user).publish, subject, [b"x"]))
        expect(f"the answer to {user.name} for {subject}", mqtt.NOT_AUTHORIZED, refusal)
    expect(
        "reading with write",
        mqtt.NOT_AUTHORIZED,
        refusal_of(lambda: mqtt.Client(braid, meter).subscribe("panel/state")),
    )
