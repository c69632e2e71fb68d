"""Real clients on TLS listeners and over WebSocket, and certificates as people save them."""

import http.client
import socket
import ssl
import subprocess
import tempfile
import time
import unittest
from contextlib import closing, suppress
from pathlib import Path

import pulsar
import websocket
from certificates import issue, issue_chain
from example import BUILD, run
from process import Broker
from proxy import binary_header, proxy
from runner.scratch import scratch_braid
from runner.target import LISTENERS, split_address

BRAID = BUILD / "bin/braid"
MQTT_CONNECT = bytes.fromhex("10 0d 0004 4d515454 04 02 003c 0001 61")
MQTT_CONNACK = bytes.fromhex("20 02 00 00")
BOM = b"\xef\xbb\xbf"


class BrokerTest(unittest.TestCase):
    files: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.files = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        issue_chain(cls.files)

    def setUp(self) -> None:
        self.root = str(self.files / "root.crt")
        self.trust = ssl.create_default_context(cafile=self.root)
        self.log = self.files / "log"

    def tls(self, listener: str, certificate: str = "chain.crt", key: str | None = "localhost.key") -> list[str]:
        settings = [f"{listener}.tls.certificate={self.files / certificate}"]
        return [*settings, f"{listener}.tls.key={self.files / key}"] if key else settings

    def start(self, settings: list[str]) -> dict[str, str]:
        return dict(self.enterContext(scratch_braid(BRAID, settings, self.log)).addresses)

    def start_all_with_tls(self) -> dict[str, str]:
        return self.start([setting for listener in LISTENERS for setting in self.tls(listener)])

    def expect_logged(self, pattern: str) -> None:
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            with suppress(AssertionError):
                return self.assertRegex(self.log.read_text(), pattern)
            time.sleep(0.01)
        self.assertRegex(self.log.read_text(), pattern)

    def expect_health(self, address: str) -> None:
        with closing(http.client.HTTPSConnection(address, timeout=60, context=self.trust)) as web:
            web.request("GET", "/health")
            self.assertEqual(web.getresponse().read(), b"ok")

    def expect_mqtt(self, url: str, origin: str | None = None, subprotocol: str = "mqtt") -> None:
        options = {"origin": origin, "subprotocols": [subprotocol], "sslopt": {"ca_certs": self.root}}
        with closing(websocket.create_connection(url, timeout=60, http_no_proxy=["*"], **options)) as link:
            link.send_binary(MQTT_CONNECT)
            self.assertEqual(link.recv(), MQTT_CONNACK)


class Clients(BrokerTest):
    def test_four_protocols_share_a_topic(self) -> None:
        addresses = self.start_all_with_tls()
        ports = {listener: str(split_address(address)[1]) for listener, address in addresses.items()}
        mqtt = ["-h", "localhost", "-p", ports["mqtt"], "--cafile", self.root]
        kcat = ["kcat", "-F", "/dev/null", "-b", f"localhost:{ports['kafka']}", "-t", "orders"]
        kcat += ["-Xsecurity.protocol=ssl", f"-Xssl.ca.location={self.root}"]
        amqp = ["--ssl", f"--cacert={self.root}", f"--url=amqps://localhost:{ports['amqp']}"]
        large = self.files / "large"
        large.write_text("b" * 900_000)

        run("mosquitto_pub", *mqtt, "-q", "1", "-t", "orders", "-m", "a")
        run(*kcat, "-P", large)
        run("amqp-declare-queue", *amqp, "-d", "-q", "orders")
        run("amqp-publish", *amqp, "-r", "orders", "-b", "c")
        quiet = pulsar.ConsoleLogger(pulsar.LoggerLevel.Error)
        url = f"pulsar+ssl://localhost:{ports['native']}"
        with closing(pulsar.Client(url, tls_trust_certs_file_path=self.root, logger=quiet)) as client:
            client.create_producer("orders").send(b"d")
            reader = client.create_reader("orders", pulsar.MessageId.earliest)
            native = b"".join(reader.read_next(60_000).data() for _ in range(4)).decode()

        everything = f"a{large.read_text()}cd"
        self.assertTrue(native == everything)
        self.assertTrue(run(*kcat, "-C", "-e", "-f", "%s") == everything)
        self.assertTrue(run("amqp-consume", *amqp, "-q", "orders", "-c", "4", "cat") == everything)
        self.expect_health(addresses["http"])
        self.expect_mqtt(f"wss://{addresses['http']}/mqtt")
        self.assertNotIn("closed the connection", self.log.read_text())

    def test_a_further_listener_has_tls_of_its_own_behind_a_proxy(self) -> None:
        section = "http.listeners.secure"
        addresses = self.start([f"{section}.listen=127.0.0.1:0", f"{section}.proxy_protocol=true", *self.tls(section)])
        front = self.enterContext(proxy(binary_header))
        front.backend = split_address(addresses["http.secure"])
        self.expect_mqtt(f"wss://{front.address}/mqtt", subprotocol="mqttv3.1")
        self.expect_mqtt(f"ws://{addresses['http']}/mqtt")
        self.expect_logged(f"http.secure listens on {addresses['http.secure']} with TLS")

    def test_only_allowed_origins_reach_mqtt(self) -> None:
        address = self.start(["http.allowed_origins=https://app.example"])["http"]
        self.expect_mqtt(f"ws://{address}/mqtt", origin="https://app.example")
        with self.assertRaises(websocket.WebSocketBadStatusException) as refusal:
            self.expect_mqtt(f"ws://{address}/mqtt", origin="https://other.example")
        self.assertEqual(refusal.exception.status_code, 403)
        self.expect_logged("other.example.*http.allowed_origins")
        with closing(http.client.HTTPConnection(address, timeout=60)) as web:
            web.request("GET", "/mqtt")
            self.assertEqual(web.getresponse().status, 426)


class Mistakes(BrokerTest):
    def shake_hands(self, address: str, context: ssl.SSLContext) -> None:
        with socket.create_connection(split_address(address), timeout=60) as link, self.assertRaises(OSError):
            context.wrap_socket(link, server_hostname="localhost").close()

    def test_plaintext_on_a_tls_port_is_named(self) -> None:
        for listener, address in self.start_all_with_tls().items():
            with socket.create_connection(split_address(address), timeout=60) as link:
                link.sendall(MQTT_CONNECT)
                self.expect_logged(f"{listener}: closed .*it sent plaintext")

    def test_tls_on_a_plaintext_port_is_named(self) -> None:
        for listener, address in self.start([]).items():
            self.shake_hands(address, self.trust)
            self.expect_logged(f"{listener}: closed .*it began a TLS handshake")

    def test_distrust_an_old_version_and_silence_are_named(self) -> None:
        addresses = self.start([*self.tls("mqtt"), *self.tls("amqp"), "amqp.tls.handshake_timeout=20ms"])
        self.shake_hands(addresses["mqtt"], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        self.expect_logged("does not trust this listener's certificate")
        with self.assertRaises(AssertionError):
            run("openssl", "s_client", "-connect", addresses["mqtt"], "-tls1_1", "-cipher", "ALL:@SECLEVEL=0")
        self.expect_logged("must speak TLS 1.2 or 1.3")
        with socket.create_connection(split_address(addresses["amqp"]), timeout=60):
            self.expect_logged("did not complete a TLS handshake within 20 ms")

    def test_stored_data_without_a_user_is_not_served_off_loopback(self) -> None:
        earlier = Broker(self)
        self.assertEqual(earlier.stop(), 0)
        command: list[str | Path] = [BRAID, "serve", "--data-dir", earlier.directory / "data"]
        command += ["--set", "handlers=admin", "--set", "http.listen=0.0.0.0:0"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "http.listen.*the broker has no users")


class PemFiles(BrokerTest):
    def read(self, *names: str) -> list[bytes]:
        return [(self.files / name).read_bytes() for name in names]

    def write(self, content: bytes) -> str:
        (self.files / "given.pem").write_bytes(content)
        return "given.pem"

    def expect_refusal(self, settings: list[str], pattern: str) -> None:
        with tempfile.TemporaryDirectory() as directory:
            command = [str(BRAID), "serve", "--data-dir", f"{directory}/data"]
            for setting in [*settings, *(f"{listener}.listen=127.0.0.1:0" for listener in LISTENERS)]:
                command += ["--set", setting]
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            self.assertEqual((done.returncode, done.stderr.count("\n")), (1, 1), done.stderr)
            self.assertRegex(done.stderr, pattern)
            self.assertNotIn(self.read("localhost.key")[0].split()[3].decode(), done.stderr)
            self.assertFalse(Path(directory, "data").exists())

    def test_one_file_serves_however_it_was_joined_and_saved(self) -> None:
        blocks = self.read("localhost.crt", "middle.crt", "localhost.key")
        traditional = run("openssl", "pkey", "-traditional", "-in", self.files / "localhost.key").encode()
        for name, content in {
            "in reverse": b"".join(reversed(blocks)),
            "CRLF": b"".join(blocks).replace(b"\n", b"\r\n"),
            "each with a BOM": b"".join(BOM + block for block in blocks),
            "without last line breaks": b"".join(block.strip() for block in blocks),
            "among text": b"".join("Bag Attributes\n  name: Zoë\n".encode() + block + b"\n# end\n" for block in blocks),
            "an RSA PRIVATE KEY": b"".join([*blocks[:2], traditional]),
        }.items():
            settings = self.tls("http", self.write(content), None)
            with self.subTest(name), scratch_braid(BRAID, settings, self.log) as broker:
                self.expect_health(broker.addresses["http"])

    def test_a_setting_may_be_the_text_itself(self) -> None:
        settings = [f"http.tls.certificate={self.read('chain.crt')[0].decode()}"]
        self.expect_health(self.start([*settings, f"http.tls.key.file={self.files / 'localhost.key'}"])["http"])

    def test_a_bad_certificate_stops_the_start(self) -> None:
        chain = self.read("chain.crt")[0]
        issue(self.files, "weak", None, key=("rsa:512",))
        self.expect_refusal(self.tls("mqtt", "absent"), r"certificate file .*absent.*mqtt.tls.certificate.*No such")
        self.expect_refusal(self.tls("mqtt", "."), "cannot read the certificate file .*Is a directory")
        self.expect_refusal(self.tls("mqtt", "localhost.key"), "holds no certificate")
        self.expect_refusal(self.tls("mqtt", self.write(chain[:-100])), "damaged: certificate 2")
        self.expect_refusal(self.tls("mqtt", self.write(chain.decode().encode("utf-16"))), "binary or UTF-16")
        self.expect_refusal(self.tls("mqtt", "weak.crt", "weak.key"), "key too small")
        self.expect_refusal(self.tls("mqtt")[1:], "mqtt.tls.certificate.*mqtt.tls.key is set")

    def test_a_bad_key_stops_the_start(self) -> None:
        key = self.read("localhost.key")[0]
        self.expect_refusal(self.tls("kafka", key="absent"), r"key file .*absent.*kafka.tls.key.*No such file")
        self.expect_refusal(self.tls("kafka", key="root.key"), r"root.key.* does not match .*chain.crt")
        self.expect_refusal(self.tls("kafka", key=None), "unset kafka.tls.key, holds no private key")
        self.expect_refusal(self.tls("kafka", key=self.write(key * 2)), "several private keys")
        self.expect_refusal([*self.tls("kafka"), f"kafka.tls.key={key[:-100].decode()}"], "kafka.tls.key is damaged")
        for form in ([], ["-traditional"]):
            locked = run(
                "openssl", "pkey", *form, "-in", self.files / "localhost.key", "-aes128", "-passout", "pass:abcd"
            )
            self.expect_refusal(self.tls("kafka", key=self.write(locked.encode())), "given.pem.* is encrypted")

    def test_a_bad_origin_stops_the_start(self) -> None:
        self.expect_refusal(["http.allowed_origins=app.example"], "http.allowed_origins.*SCHEME://HOST")
