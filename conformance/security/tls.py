"""TLS and client certificates, on a further listener of each protocol."""

import shutil
import ssl
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pika
import pulsar
from brokers.braid import LISTENERS
from brokers.process import LOOPBACK
from harness import amqp, kafka, mqtt, native
from harness.broker import Braid, own_braid
from harness.cases import add_case, after_case, case
from harness.certificates import Certificate, client_context, make_certificate
from harness.checks import Code, Refused, eventually, expect, refusal_of, require
from harness.native_wire import NativeWire
from harness.users import User
from harness.web import Web
from harness.wire import CLOSED, Wire

TOPIC = "certified"


class Site:
    """A broker whose listeners `NAME.tls` ask for a certificate, and a user of it."""

    def __init__(self, client_auth: str) -> None:
        self.directory = Path(after_case.enter_context(tempfile.TemporaryDirectory()))
        self.authority = make_certificate(self.directory, "authority")
        self.served = self.issue("first")
        self.client_ca = shutil.copy(self.authority.path, self.directory / "clients.pem")
        listener = {
            "listen": f"{LOOPBACK}:0",
            "tls.certificate": self.served.path,
            "tls.key": self.served.key,
            "tls.client_ca": self.client_ca,
            "tls.client_auth": client_auth,
        }
        settings = [f"{name}.listeners.tls.{key}={value}" for name in LISTENERS for key, value in listener.items()]
        self.braid: Braid = own_braid("tls.check_interval=100ms", *settings)
        self.namespace = self.braid.add_namespace()
        self.user = self.braid.add_user("app", self.namespace)

    def issue(self, name: str, issuer: Certificate | None = None) -> Certificate:
        return make_certificate(self.directory, name, issuer or self.authority)

    def written(self) -> list[bytes]:
        return self.braid.stored(self.namespace, TOPIC)


@dataclass(frozen=True)
class Proof:
    """What a client shows: a certificate, a password, both or neither."""

    certificate: Certificate | None = None
    user: User | None = None


def by_kafka(site: Site, proof: Proof, payload: bytes) -> None:
    settings = kafka.config(site.braid, proof.user) if proof.user else {}
    settings |= kafka.anonymous(site.braid, "kafka.tls")
    settings |= {"security.protocol": "SASL_SSL" if proof.user else "SSL", "ssl.ca.location": site.authority.path}
    if proof.certificate:
        settings |= {"ssl.certificate.location": proof.certificate.path, "ssl.key.location": proof.certificate.key}
    kafka.Producer(settings).produce(TOPIC, [payload])


def by_amqp(site: Site, proof: Proof, payload: bytes) -> None:
    credentials: object = pika.credentials.ExternalCredentials()
    if proof.user:
        credentials = pika.PlainCredentials(proof.user.name, proof.user.password)
    options = pika.SSLOptions(client_context(site.authority, proof.certificate), LOOPBACK)
    channel = amqp.open_channel(site.braid.ports["amqp.tls"], credentials, ssl_options=options)
    channel.queue_declare(TOPIC, durable=True)
    amqp.publish(channel, TOPIC, [payload])


def by_mqtt(listener: str, site: Site, proof: Proof, payload: bytes) -> None:
    context = client_context(site.authority, proof.certificate)
    mqtt.Client(site.braid, proof.user, listener=listener, tls=context).publish(TOPIC, [payload])


def by_native(site: Site, proof: Proof, payload: bytes) -> None:
    NativeWire(site.braid, proof.user, tls=client_context(site.authority, proof.certificate))  # It gives up at once.
    authentication = proof.certificate and pulsar.AuthenticationTLS(proof.certificate.path, proof.certificate.key)
    if proof.user:
        authentication = native.basic(proof.user)
    url = f"pulsar+ssl://{site.braid.address('native.tls')}"
    client = native.connect(url, authentication, tls_trust_certs_file_path=site.authority.path)
    native.produce(client, native.full_name(site.namespace, TOPIC), [payload])


def by_http(site: Site, proof: Proof, payload: bytes) -> None:
    headers = {"Authorization": proof.user.basic()} if proof.user else {}
    web = Web(site.braid.ports["http.tls"], headers, client_context(site.authority, proof.certificate))
    web.v1("POST", f"topics/{site.namespace}/{TOPIC}/messages?create=true", {"messages": [{"value": payload.decode()}]})


Write = Callable[[Site, Proof, bytes], None]

# With the answer to a user who has no rights.
WRITES: dict[str, tuple[Write, Code]] = {
    "kafka": (by_kafka, "TOPIC_AUTHORIZATION_FAILED"),
    "amqp": (by_amqp, 530),
    "mqtt": (partial(by_mqtt, "mqtt.tls"), mqtt.NOT_AUTHORIZED),
    "mqtt_web_socket": (partial(by_mqtt, "http.tls"), mqtt.NOT_AUTHORIZED),
    "native": (by_native, "AuthorizationError"),
    "http": (by_http, 403),
}


def answer_to(write: Write, site: Site, proof: Proof) -> Code | None:
    def attempt() -> None:
        try:
            write(site, proof, b"wrong")
        except OSError as error:
            require("an answer in time", not isinstance(error, TimeoutError), error)
            raise Refused(CLOSED) from None

    return refusal_of(attempt)


def names_the_user(write: Write, denied: Code) -> None:
    site = Site("required")
    idle = site.braid.add_user("idle", site.namespace, actions=())
    write(site, Proof(site.issue(site.user.name)), b"right")
    expect("the answer to a user without rights", denied, answer_to(write, site, Proof(site.issue(idle.name))))
    foreign = site.issue(site.user.name, make_certificate(site.directory, "authority"))
    for what, proof in {
        "another authority's certificate": Proof(foreign),
        "the certificate of no user": Proof(site.issue("nobody")),
        "a password alone": Proof(user=site.user),
    }.items():
        require(f"a refusal of {what}", answer_to(write, site, proof), "success")
    expect("what is stored", [b"right"], site.written())


for name, each in WRITES.items():
    add_case("Certificates", f"on_{name}", "docs/tls.md: a certificate names a user", partial(names_the_user, *each))


@case("Certificates", "docs/tls.md: where a certificate is optional, a password does too")
def may_be_optional() -> None:
    site = Site("optional")
    for write, _ in WRITES.values():
        write(site, Proof(user=site.user), b"password")
        write(site, Proof(site.issue(site.user.name)), b"certificate")
        require("a refusal of neither", answer_to(write, site, Proof()), "success")
    expect("what is stored", [b"password", b"certificate"] * len(WRITES), site.written())


def served_names(site: Site) -> set[object]:
    def served_name(listener: str) -> object:
        secure = Wire(site.braid.ports[f"{listener}.tls"], client_context(site.authority, None)).socket
        assert isinstance(secure, ssl.SSLSocket)
        return (secure.getpeercert() or {})["subject"][0][0][1]

    return set(map(served_name, LISTENERS))


@case("Certificates", "docs/tls.md: changed files are used without a restart, and open connections stay")
def are_renewed_without_a_restart() -> None:
    site = Site("required")
    old = site.issue(site.user.name)
    connected = mqtt.Client(site.braid, None, listener="mqtt.tls", tls=client_context(site.authority, old))
    expect("the broker's names", {"first"}, served_names(site))

    next_authority, renewed = make_certificate(site.directory, "next authority"), site.issue("second")
    shutil.copy(next_authority.path, site.client_ca)
    shutil.copy(renewed.key, site.served.key)
    shutil.copy(renewed.path, site.served.path)
    eventually("the broker's names", {"second"}, lambda: served_names(site))

    new = site.issue(site.user.name, next_authority)
    for write, _ in WRITES.values():
        write(site, Proof(new), b"new")
        require("a refusal of the old authority's certificate", answer_to(write, site, Proof(old)), "success")
    connected.publish(TOPIC, [b"still connected"])
    expect("what is stored", [b"new"] * len(WRITES) + [b"still connected"], site.written())
