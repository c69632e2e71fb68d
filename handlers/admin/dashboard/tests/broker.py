"""A scratch broker, its admin API, and the stock clients of its four protocols."""

import base64
import json
import logging
import os
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

import pulsar

ROOT = Path(__file__).resolve().parents[4]
BUILD = Path(os.environ.get("BUILD_DIRECTORY", ROOT / "build/release"))
PATIENCE = 60

sys.path.append(str(ROOT / "conformance"))
from runner.scratch import scratch_braid  # noqa: E402

QUIET = logging.getLogger("pulsar")
QUIET.disabled = True


def run(*command, stdin=b"", environment=None):
    done = subprocess.run(
        command, input=stdin, env=os.environ | (environment or {}), capture_output=True, timeout=PATIENCE
    )
    if done.returncode != 0:
        raise AssertionError(f"{command} exited with status {done.returncode}:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


@contextmanager
def scratch_broker(*settings):
    with (
        tempfile.TemporaryDirectory() as directory,
        scratch_braid(BUILD / "bin/braid", settings, Path(directory, "log")) as target,
    ):
        yield Broker(target)


class Broker:
    """As one user sees it, or one who does not log in."""

    def __init__(self, target, user=None, password=None):
        self.target, self.user, self.password = target, user, password
        self.url = f"http://{target.addresses['http']}"

    def as_user(self, user, password):
        return Broker(self.target, user, password)

    def port(self, listener):
        return self.target.addresses[listener].rpartition(":")[2]

    def restart(self):
        run("sh", "-c", self.target.settings["restart"])

    def api(self, method, path, body=None):
        headers = {"Content-Type": "application/json"}
        if self.user:
            headers["Authorization"] = "Basic " + base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/braid/v1/{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as answer:
            return json.loads(answer.read() or "null")

    def kcat_command(self, *arguments):
        login = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": self.user,
            "sasl.password": self.password,
        }
        options = [f"-X{name}={value}" for name, value in login.items() if self.user]
        return ["kcat", "-q", "-b", self.target.addresses["kafka"], *options, *arguments]

    def amqp_command(self, tool, *arguments):
        login = ["--username", self.user, "--password", self.password] if self.user else []
        return [f"amqp-{tool}", "--server", "127.0.0.1", "--port", self.port("amqp"), *login, *arguments]

    def mosquitto_command(self, tool, *arguments):
        login = ["-u", self.user, "-P", self.password] if self.user else []
        return [f"mosquitto_{tool}", "-h", "127.0.0.1", "-p", self.port("mqtt"), "-q", "1", *login, *arguments]

    def kcat(self, *arguments, stdin=b""):
        return run(*self.kcat_command(*arguments), stdin=stdin)

    def amqp(self, tool, *arguments, stdin=b""):
        return run(*self.amqp_command(tool, *arguments), stdin=stdin)

    def mosquitto(self, tool, *arguments, stdin=b""):
        return run(*self.mosquitto_command(tool, *arguments), stdin=stdin)

    def pulsar(self):
        login = pulsar.AuthenticationBasic(self.user, self.password) if self.user else None
        return closing(pulsar.Client(f"pulsar://{self.target.addresses['native']}", login, logger=QUIET))

    def fill(self, topic, count):
        """With the numbers from 1."""
        self.kcat("-P", "-t", topic, stdin=numbers(1, count))


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1)).encode()


@contextmanager
def in_background(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()
