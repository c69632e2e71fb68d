"""Clients' certificates on every listener, and TLS files that change while the broker runs."""

import http.client
import json
import shutil
import signal
import socket
import ssl
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

import pika
import pulsar
import websocket
from certificates import issue, issue_chain, revoke
from example import run
from process import OPS, PATIENCE, SECURED, Broker, wait_for
from runner.target import LISTENERS

NOT_AN_AUTHORITY = "basicConstraints=CA:FALSE"
MQTT_CONNECT = bytes.fromhex("10 0d 0004 4d515454 04 02 003c 0001 61")
MQTT_CONNACK = bytes.fromhex("20 02 00 00")
FAILED = 'braid_certificate_reload_failed{listener="http.tls"}'
EXPIRY = 'braid_certificate_expiry_time_seconds{listener="http.tls"}'


class CertificateTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.files = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.root = str(cls.files / "root.crt")
        issue_chain(cls.files)
        issue(cls.files, "staff", None, "keyUsage=keyCertSign,cRLSign")
        for name in ("app", "unlisted"):
            names = f"subjectAltName=DNS:{name}.example,email:{name}@example.com,URI:spiffe://example/{name}"
            issue(cls.files, name, "staff", NOT_AN_AUTHORITY, names)
        issue(cls.files, "ops", "root", NOT_AN_AUTHORITY)  # The broker's authority is not the clients'.

    def start(self, *settings, listeners=("http",), **tls):
        """Each of `listeners` gets a second one, NAME.tls."""
        tls = {"certificate": self.files / "chain.crt", "key": self.files / "localhost.key"} | tls
        given = [f"{name}.listeners.tls.tls.{key}={value}" for name in listeners for key, value in tls.items()]
        self.broker = Broker(
            self, *settings, *given, *(f"{name}.listeners.tls.listen=127.0.0.1:0" for name in listeners)
        )

    def pair(self, name):
        return str(self.files / f"{name}.crt"), str(self.files / f"{name}.key")

    def context(self, name=None):
        context = ssl.create_default_context(cafile=self.root)
        if name:
            context.load_cert_chain(*self.pair(name))
        return context

    def who_is(self, name, login=None):
        """The user's name, the status of a refusal, or None if TLS fails."""
        try:
            status, text = self.broker.ask("GET", "/braid/v1/me", None, login, "http.tls", self.context(name))
        except OSError:
            return None
        return json.loads(text)["name"] if status == 200 else status


class ClientCertificates(CertificateTest):
    def test_a_certificate_is_the_login_of_every_protocol(self):
        self.start(*SECURED, listeners=LISTENERS, client_ca=self.files / "staff.crt")
        self.broker.add_user("app")
        ports = {name: self.broker.ports[f"{name}.tls"] for name in LISTENERS}
        certificate, key = self.pair("app")

        options = {"ssl_options": pika.SSLOptions(self.context("app"), "localhost")}
        options["credentials"] = pika.credentials.ExternalCredentials()
        with pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", ports["amqp"], **options)) as connection:
            channel = connection.channel()
            channel.queue_declare("orders", durable=True)
            channel.confirm_delivery()
            channel.basic_publish("", "orders", b"a")
        mqtt = ["-h", "127.0.0.1", "-p", str(ports["mqtt"]), "--cafile", self.root, "--cert", certificate, "--key", key]
        run("mosquitto_pub", *mqtt, "-q", "1", "-t", "orders", "-m", "b")
        options = {"authentication": pulsar.AuthenticationTLS(certificate, key), "tls_trust_certs_file_path": self.root}
        options["logger"] = pulsar.ConsoleLogger(pulsar.LoggerLevel.Error)
        with closing(pulsar.Client(f"pulsar+ssl://127.0.0.1:{ports['native']}", **options)) as client:
            client.create_producer("orders").send(b"c")
        kcat = ["kcat", "-F", "/dev/null", "-b", f"127.0.0.1:{ports['kafka']}", "-Xsecurity.protocol=ssl"]
        kcat += [
            f"-Xssl.ca.location={self.root}",
            f"-Xssl.certificate.location={certificate}",
            f"-Xssl.key.location={key}",
        ]
        self.assertEqual(run(*kcat, "-t", "orders", "-C", "-e", "-f", "%s"), "abc")

        self.assertEqual(self.who_is("app"), "app")
        options = {"subprotocols": ["mqtt"], "sslopt": {"context": self.context("app")}, "http_no_proxy": ["*"]}
        with closing(websocket.create_connection(f"wss://127.0.0.1:{ports['http']}/mqtt", PATIENCE, **options)) as link:
            link.send_binary(MQTT_CONNECT)
            self.assertEqual(link.recv(), MQTT_CONNACK)
            listed = json.loads(self.broker.operate("GET", "connections"))["connections"]
            self.assertEqual({each["user"] for each in listed}, {"app"})

    def test_every_listener_refuses_a_missing_or_foreign_certificate(self):
        self.start(listeners=LISTENERS, client_ca=self.files / "staff.crt")
        for listener in LISTENERS:
            for name, cause in ((None, "did not return a certificate"), ("ops", "its certificate is refused")):
                link = socket.create_connection(("127.0.0.1", self.broker.ports[f"{listener}.tls"]), PATIENCE)
                with (
                    link,
                    self.assertRaises(ssl.SSLError),
                    self.context(name).wrap_socket(link, server_hostname="localhost") as tls,
                ):
                    tls.recv(1)
                self.broker.await_log(f"{listener}.tls: closed .*{cause}")

    def test_an_optional_certificate_leaves_room_for_a_password(self):
        self.start(*SECURED, client_ca=self.files / "staff.crt", client_auth="optional")
        self.broker.add_user("app")
        self.assertEqual([self.who_is(name) for name in ("app", "unlisted", "ops", None)], ["app", 401, None, 401])
        self.assertEqual([self.who_is(name, OPS) for name in ("app", None)], ["ops", "ops"])
        self.assertEqual(self.who_is("app", (OPS[0], "wrong")), 401)

    def test_each_field_can_name_the_user(self):
        for field, user in {
            "subject": "CN=app",
            "dns": "app.example",
            "email": "app@example.com",
            "uri": "spiffe://example/app",
        }.items():
            self.start(*SECURED, "auth.allow_unlisted=true", client_ca=self.files / "staff.crt", client_name=field)
            self.assertEqual(self.who_is("app"), user)


class Reloading(CertificateTest):
    def setUp(self):
        self.live = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.names = {"certificate": self.live / "certificate.pem", "key": self.live / "key.pem"}
        shutil.copy(self.files / "chain.crt", self.names["certificate"])
        shutil.copy(self.files / "localhost.key", self.names["key"])
        issue(self.files, "renewed", "root", NOT_AN_AUTHORITY, "subjectAltName=IP:127.0.0.1", days=90)

    def shown(self, listener="http"):
        link = socket.create_connection(("127.0.0.1", self.broker.ports[f"{listener}.tls"]), PATIENCE)
        with self.context().wrap_socket(link, server_hostname="127.0.0.1") as tls:
            return tls.getpeercert()

    def name_shown(self, listener="http"):
        return self.shown(listener)["subject"][0][0][1]

    def test_a_renewal_reaches_every_listener_and_spares_connections(self):
        self.start("tls.check_interval=20ms", listeners=LISTENERS, **self.names)
        earlier = http.client.HTTPSConnection(self.broker.address("http.tls"), timeout=PATIENCE, context=self.context())
        self.enterContext(closing(earlier)).connect()

        shutil.copy(self.files / "renewed.crt", self.names["certificate"])
        self.broker.await_log("http.tls: keeps its earlier TLS files in use: .*key.pem.* does not match")
        self.assertEqual((self.name_shown(), self.broker.metrics()[FAILED]), ("localhost", 1))

        shutil.copy(self.files / "renewed.key", self.names["key"])
        wait_for("the new certificate", lambda: {self.name_shown(each) for each in LISTENERS} == {"renewed"})
        wait_for("the failure to be cleared", lambda: self.broker.metrics()[FAILED] == 0)
        self.assertEqual(self.broker.metrics()[EXPIRY], ssl.cert_time_to_seconds(self.shown()["notAfter"]))
        earlier.request("GET", "/health")
        self.assertEqual(earlier.getresponse().read(), b"ok")

    def test_sighup_follows_a_link_that_was_swapped(self):
        link = self.live / "current"
        link.symlink_to(self.live)
        self.start("tls.check_interval=0s", certificate=link / "certificate.pem", key=link / "key.pem")
        (self.live / "next").mkdir()
        shutil.copy(self.files / "renewed.crt", self.live / "next/certificate.pem")
        shutil.copy(self.files / "renewed.key", self.live / "next/key.pem")
        link.unlink()
        link.symlink_to(self.live / "next")
        self.assertEqual(self.name_shown(), "localhost")
        self.broker.process.send_signal(signal.SIGHUP)
        self.broker.await_log("http.tls: new connections use its changed TLS files")
        self.assertEqual(self.name_shown(), "renewed")

    def test_a_revocation_and_a_new_authority_need_no_restart(self):
        authorities, revoked = self.live / "authorities.pem", self.live / "revoked.pem"
        shutil.copy(self.files / "staff.crt", authorities)
        revoked.write_text(revoke(self.files, "staff"))
        self.start(
            *SECURED, "auth.allow_unlisted=true", "tls.check_interval=20ms", client_ca=authorities, client_crl=revoked
        )
        self.assertEqual(self.who_is("app"), "app")
        revoked.write_text(revoke(self.files, "staff", "app"))
        wait_for("the revocation", lambda: self.who_is("app") is None)
        self.broker.await_log("its certificate is refused: certificate revoked")
        self.assertEqual(self.who_is("unlisted"), "unlisted")

        issue(self.files, "successor", None, "keyUsage=keyCertSign,cRLSign")
        issue(self.files, "newcomer", "successor", NOT_AN_AUTHORITY)
        shutil.copy(self.files / "successor.crt", authorities)
        revoked.write_text(revoke(self.files, "successor"))
        wait_for("the new authority", lambda: self.who_is("newcomer") == "newcomer")
        self.assertIsNone(self.who_is("unlisted"))
