"""Every way to log in with a password or a token. Each one then writes a message, so that it shows whose it is."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import paho.mqtt.client as paho
import pika
import pulsar
from harness import amqp, kafka, mqtt, native
from harness.broker import Braid
from harness.checks import Code
from harness.mqtt_wire import ScramClient
from harness.native_wire import NativeWire
from harness.users import User
from harness.web import Web

TOPIC = "logins"


@dataclass(frozen=True)
class Login:
    braid: Braid
    namespace: str
    user: User  # Whose password is the token, for a mechanism that takes one.
    payload: bytes


@dataclass(frozen=True)
class Mechanism:
    name: str
    write: Callable[[Login], None]
    refusal: Code
    takes_token: bool = False


def by_kafka(mechanism: str, login: Login) -> None:
    kafka.Producer(kafka.config(login.braid, login.user, mechanism)).produce(TOPIC, [login.payload])


def by_kafka_token(login: Login) -> None:
    bearer = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "OAUTHBEARER",
        "oauth_cb": lambda _: (login.user.password, time.time() + 3600),
    }
    kafka.Producer(kafka.anonymous(login.braid) | bearer).produce(TOPIC, [login.payload])


def by_amqp(login: Login) -> None:
    credentials = pika.PlainCredentials(login.user.name, login.user.password)
    channel = amqp.open_channel(login.braid.ports["amqp"], credentials)
    with amqp.refusals():
        channel.queue_declare(TOPIC, durable=True)
    amqp.publish(channel, TOPIC, [login.payload])


def by_mqtt(version: object, listener: str, login: Login) -> None:
    mqtt.Client(login.braid, login.user, version=version, listener=listener).publish(TOPIC, [login.payload])


def by_mqtt_scram(bits: int, login: Login) -> None:
    ScramClient(login.braid, login.user, bits).publish(TOPIC, login.payload)


def by_native(method: str, login: Login) -> None:
    """The client does not read the answer to a refused CONNECT, but tries until it times out: a raw one goes first."""
    user = login.user
    NativeWire(login.braid, user, method)
    proof = pulsar.AuthenticationToken(user.password) if method == "token" else native.basic(user)
    client = native.connect(f"pulsar://{login.braid.address('native')}", proof)
    native.produce(client, native.full_name(login.namespace, TOPIC), [login.payload])


def basic(login: Login) -> dict[str, str]:
    return {"Authorization": login.user.basic()}


def bearer(login: Login) -> dict[str, str]:
    return {"Authorization": f"Bearer {login.user.password}"}


Headers = Callable[[Login], dict[str, str]]


def by_web_socket(headers: Headers, login: Login) -> None:
    path = f"producer/persistent/{login.namespace}/{TOPIC}"
    native.WebSocket(login.braid, path, headers(login)).produce(login.payload)


def by_web_socket_parameter(login: Login) -> None:
    path = f"producer/persistent/{login.namespace}/{TOPIC}?token={login.user.password}"
    native.WebSocket(login.braid, path, {}).produce(login.payload)


def by_http(headers: Headers, first: str, login: Login) -> None:
    """Only one API can publish, so for the others the call `first` is the test."""
    web = Web(login.braid.ports["http"], headers(login))
    web.call("GET", first.replace("NAMESPACE", login.namespace))
    body = {"messages": [{"value": login.payload.decode()}]}
    web.v1("POST", f"topics/{login.namespace}/{TOPIC}/messages?create=true", body)


KAFKA_REFUSAL = "_AUTHENTICATION"  # librdkafka's word for SASL_AUTHENTICATION_FAILED.
APIS = {
    "own_api": "/braid/v1/me",
    "admin_api": "/admin/v2/namespaces/NAMESPACE/topics",
    "management_api": "/api/whoami",
    "registry": "/subjects",
}
MECHANISMS = (
    Mechanism("kafka_plain", partial(by_kafka, "PLAIN"), KAFKA_REFUSAL),
    Mechanism("kafka_scram_256", partial(by_kafka, "SCRAM-SHA-256"), KAFKA_REFUSAL),
    Mechanism("kafka_scram_512", partial(by_kafka, "SCRAM-SHA-512"), KAFKA_REFUSAL),
    Mechanism("kafka_oauthbearer", by_kafka_token, KAFKA_REFUSAL, takes_token=True),
    Mechanism("amqp_plain", by_amqp, 403),
    Mechanism("amqp_token", by_amqp, 403, takes_token=True),
    Mechanism("mqtt_3_password", partial(by_mqtt, paho.MQTTv311, "mqtt"), mqtt.NOT_AUTHORIZED),
    Mechanism("mqtt_5_password", partial(by_mqtt, paho.MQTTv5, "mqtt"), mqtt.NOT_AUTHORIZED),
    Mechanism("mqtt_web_socket", partial(by_mqtt, paho.MQTTv5, "http"), mqtt.NOT_AUTHORIZED),
    Mechanism("mqtt_token", partial(by_mqtt, paho.MQTTv5, "mqtt"), mqtt.NOT_AUTHORIZED, takes_token=True),
    Mechanism("mqtt_scram_256", partial(by_mqtt_scram, 256), mqtt.NOT_AUTHORIZED),
    Mechanism("mqtt_scram_512", partial(by_mqtt_scram, 512), mqtt.NOT_AUTHORIZED),
    Mechanism("native_basic", partial(by_native, "basic"), "AuthenticationError"),
    Mechanism("native_token", partial(by_native, "token"), "AuthenticationError", takes_token=True),
    Mechanism("web_socket_basic", partial(by_web_socket, basic), 401),
    Mechanism("web_socket_bearer", partial(by_web_socket, bearer), 401, takes_token=True),
    Mechanism("web_socket_parameter", by_web_socket_parameter, 401, takes_token=True),
    *(Mechanism(f"{api}_basic", partial(by_http, basic, path), 401) for api, path in APIS.items()),
    *(Mechanism(f"{api}_bearer", partial(by_http, bearer, path), 401, takes_token=True) for api, path in APIS.items()),
)
BY_NAME = {mechanism.name: mechanism for mechanism in MECHANISMS}
