"""The log and the audit log, as a collector reads them."""

import base64
import json
import signal
import socket
import subprocess
import unittest
from contextlib import closing, suppress
from datetime import datetime

import pulsar
import websocket
from example import run
from process import OPS, PATIENCE, SECURED, Broker, authorization

ORDERS = "topics/public/default/orders"
SILENT = pulsar.FileLogger(pulsar.LoggerLevel.Error, "/dev/null")


def objects_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def attempt(*command):
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=PATIENCE).returncode == 0


class Log(unittest.TestCase):
    def test_every_line_is_json_whatever_a_client_sends(self):
        broker = Broker(self, *SECURED, "log.format=json", "log.level=debug", "audit.output=log")
        with socket.create_connection(("127.0.0.1", broker.ports["http"]), PATIENCE) as link:
            link.sendall(b'GET /metrics HTTP/1.1\r\nOrigin: "}\t{"forged\xff\\\r\n\r\n')
            self.assertEqual(link.recv(12), b"HTTP/1.1 403")
        for listener, port in broker.ports.items():
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as link:
                link.sendall(b'\xff"\r\n' * 100)
                broker.await_log(f"{listener}: closed ")
        broker.operate("PUT", "users/app")
        self.assertEqual(broker.stop(), 0)

        lines = objects_in(broker.log)
        self.assertEqual({line["level"] for line in lines}, {"debug", "info", "warning"})
        self.assertTrue(all(datetime.fromisoformat(line["time"]).tzinfo for line in lines))
        self.assertEqual(sum("forged" in line["message"] for line in lines), 1)
        self.assertEqual([line["audit"]["target"] for line in lines if "audit" in line], ["app"])
        self.assertEqual(lines[-1]["message"], "stopped")
        self.assertFalse((broker.directory / "data/audit.log").exists())

    def log_in_everywhere(self, broker, user, password, seconds):
        """Whether each client got in. Those that retry a refused login stop after `seconds`."""
        mqtt = ["-h", "127.0.0.1", "-p", str(broker.ports["mqtt"]), "-u", user, "-P", password]
        kcat = [
            "kcat",
            "-F",
            "/dev/null",
            "-b",
            broker.address("kafka"),
            "-L",
            "-m",
            str(seconds),
            "-Xsecurity.protocol=sasl_plaintext",
        ]
        kcat += [f"-Xsasl.username={user}", f"-Xsasl.password={password}"]
        amqp = ["-s", "127.0.0.1", "--port", str(broker.ports["amqp"]), "--username", user, "--password", password]
        outcomes = {
            "mqtt": attempt("mosquitto_pub", *mqtt, "-q", "1", "-t", "orders", "-m", "a"),
            "kafka": attempt(*kcat, "-Xsasl.mechanism=PLAIN"),
            "amqp": attempt("amqp-publish", *amqp, "-r", "orders", "-b", "a"),
            "http": broker.ask("GET", "/braid/v1/me", login=(user, password))[0] == 200,
            "native": False,
        }
        options = {"authentication": pulsar.AuthenticationBasic(user, password), "operation_timeout_seconds": seconds}
        client = pulsar.Client(f"pulsar://{broker.address('native')}", logger=SILENT, **options)
        with closing(client), suppress(pulsar.PulsarException):
            outcomes["native"] = bool(client.create_producer("orders"))
        return outcomes

    def test_no_secret_is_logged_at_the_debug_level(self):
        key, password, wrong = "signing-key-of-32-bytes-or-more-91c2", "right-password-55e1", "wrong-password-08bd"
        broker = Broker(self, *SECURED, "log.level=debug", f"auth.token_secret={key}")
        broker.add_user("app", password)
        token = json.loads(broker.operate("POST", "tokens", {"user": "app"}))["token"]
        forged = token[:-20] + "A" * 20
        for secret, valid in ((password, True), (token, True), (wrong, False), (forged, False)):
            outcomes = self.log_in_everywhere(broker, "app", secret, PATIENCE if valid else 1)
            self.assertEqual(outcomes, dict.fromkeys(outcomes, valid))
        for secret in (token, forged):
            broker.ask("GET", "/braid/v1/me", login=secret)
            with suppress(websocket.WebSocketBadStatusException):
                url = f"ws://{broker.address('http')}/ws/v2/producer/persistent/public/default/orders?token={secret}"
                websocket.create_connection(url, PATIENCE, http_no_proxy=["*"]).close()
        # The wrong port, and the wrong shape.
        for port in broker.ports.values():
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as link, suppress(ConnectionResetError):
                link.sendall(f"GET /?token={token} HTTP/1.1\r\nAuthorization: {wrong}\r\n\r\n".encode())
                link.recv(1)
        self.assertEqual(broker.ask("PATCH", "/braid/v1/users/app", {"password": [wrong]}, OPS)[0] // 100, 4)
        self.assertEqual(broker.stop(), 0)

        logs = broker.log.read_text() + (broker.directory / "data/audit.log").read_text()
        self.assertIn(" debug ", logs)
        self.assertRegex(logs, 'warning .*"app"')
        secrets = [key, OPS[1], password, wrong, *token.split(".")[1:], forged.split(".")[2]]
        secrets += [authorization(login).split()[1] for login in (OPS, ("app", password), ("app", wrong))]
        for secret in secrets:
            for form in (secret, secret.encode().hex(), base64.b64encode(secret.encode()).decode()):
                self.assertNotIn(form[:16], logs, secret)


class AuditLog(unittest.TestCase):
    def test_it_says_who_deleted_purged_rewound_and_granted(self):
        broker = Broker(self, *SECURED, "log.level=error")
        broker.add_user("app", "app-password")
        url = f"--url=amqp://{OPS[0]}:{OPS[1]}@{broker.address('amqp')}"
        run("amqp-declare-queue", url, "-d", "-q", "jobs")
        run("amqp-delete-queue", url, "-q", "jobs")
        broker.operate("PUT", ORDERS)
        broker.operate("POST", f"{ORDERS}/subscriptions/create", {"name": "billing"})
        broker.operate("POST", f"{ORDERS}/subscriptions/seek", {"name": "billing", "to": "earliest"})
        broker.operate("POST", f"{ORDERS}/purge")
        broker.operate("PATCH", f"{ORDERS}/policies", {"retention_ms": 60000, "backlog_bytes_action": "evict"})
        self.assertEqual(broker.ask("DELETE", f"/braid/v1/{ORDERS}", login=("app", "app-password"))[0], 403)
        broker.operate("DELETE", ORDERS)
        broker.operate("DELETE", "users/app")

        events = objects_in(broker.directory / "data/audit.log")
        self.assertEqual({event["host"] for event in events}, {"127.0.0.1"})
        self.assertEqual(
            [event["detail"] for event in events if event["action"] == "topic.set_policy"],
            ["retention_ms: unset to 60000, backlog_bytes_action: unset to evict"],
        )
        seen = iter((each["user"], each["handler"], each["action"], each["target"], each["outcome"]) for each in events)
        for expected in (
            ("ops", "admin", "user.create", "app", "done"),
            ("ops", "admin", "permission.grant", "app", "done"),
            ("ops", "amqp", "queue.delete", "jobs", "done"),
            ("ops", "admin", "subscription.seek", "orders", "done"),
            ("ops", "admin", "topic.purge", "orders", "done"),
            ("app", "admin", "topic.delete", "orders", "denied"),
            ("ops", "admin", "topic.delete", "orders", "done"),
            ("ops", "admin", "user.delete", "app", "done"),
        ):
            self.assertTrue(
                expected in seen, f"{expected} is missing or out of order in {json.dumps(events, indent=1)}"
            )

    def test_sighup_begins_a_new_file_after_a_rotation(self):
        broker = Broker(self, *SECURED)
        current, rotated = broker.directory / "data/audit.log", broker.directory / "rotated"
        broker.operate("PUT", "users/before")
        current.rename(rotated)
        current.touch()
        broker.process.send_signal(signal.SIGHUP)
        broker.await_log("reloaded")
        broker.operate("PUT", "users/after")
        broker.start(SECURED)
        broker.operate("PUT", "users/restarted")
        self.assertEqual([event["target"] for event in objects_in(rotated)], ["before"])
        self.assertEqual([event["target"] for event in objects_in(current)], ["after", "restarted"])
