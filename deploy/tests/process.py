"""A broker whose process a test can signal, and whose logs and HTTP listener it can read."""

import base64
import http.client
import json
import re
import signal
import ssl
import tempfile
import time
import unittest
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import runner  # noqa: F401 (It puts `brokers` on the path.)
from brokers.braid import serve_command
from brokers.process import child
from example import BUILD

PATIENCE = 60
OPS = ("ops", "ops-password-7f3a")
SECURED = (f"auth.superuser={OPS[0]}", f"auth.superuser_password={OPS[1]}")

Login = tuple[str, str] | str  # A user and a password, or a token.


def wait_for(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.01)


def authorization(login: Login) -> str:
    if isinstance(login, str):
        return f"Bearer {login}"
    return "Basic " + base64.b64encode(":".join(login).encode()).decode()


class Broker:
    """Runs until the end of the test."""

    def __init__(self, test: unittest.TestCase, *settings: str) -> None:
        self.directory = Path(test.enterContext(tempfile.TemporaryDirectory()))
        self.log = self.directory / "log"
        self._life = test.enterContext(ExitStack())
        self.start(settings)

    def start(self, settings: Sequence[str] = ()) -> None:
        self._life.close()
        small = ["shards=2", "storage.segment_size=4MiB"]
        command, ready = serve_command(BUILD / "bin/braid", self.directory, [*small, *settings])
        started = self._life.enter_context(child("Braid", command, self.log))
        started.wait_until(ready.exists)
        self.process = started.process
        self.ports = {name: int(address.rpartition(":")[2]) for name, address in json.loads(ready.read_text()).items()}

    def stop(self) -> int:
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)

    def address(self, listener: str) -> str:
        return f"127.0.0.1:{self.ports[listener]}"

    def await_log(self, pattern: str) -> None:
        try:
            wait_for(f"{pattern!r} in the log", lambda: re.search(pattern, self.log.read_text()))
        except AssertionError as failure:
            failure.add_note(self.log.read_text())
            raise

    def ask(
        self,
        method: str,
        path: str,
        body: object = None,
        login: Login | None = None,
        listener: str = "http",
        tls: ssl.SSLContext | None = None,
    ) -> tuple[int, str]:
        headers = {"Content-Type": "application/json"} | ({"Authorization": authorization(login)} if login else {})
        web = (
            http.client.HTTPSConnection(self.address(listener), timeout=PATIENCE, context=tls)
            if tls
            else http.client.HTTPConnection(self.address(listener), timeout=PATIENCE)
        )
        with closing(web):
            web.request(method, path, None if body is None else json.dumps(body), headers)
            response = web.getresponse()
            return response.status, response.read().decode()

    def operate(self, method: str, path: str, body: object = None) -> str:
        """Calls /braid/v1 as the superuser, and expects success."""
        status, text = self.ask(method, f"/braid/v1/{path}", body, OPS)
        if status >= 300:
            raise AssertionError(f"{method} {path}: {status} {text}")
        return text

    def add_user(self, name: str, password: str | None = None, **permission: object) -> None:
        self.operate("PUT", f"users/{name}", {"password": password} if password else {})
        usual = {"user": name, "namespace": "public/default", "actions": ["produce", "consume", "create", "describe"]}
        self.operate("POST", "permissions/grant", usual | permission)

    def metrics(self) -> dict[str, float]:
        """By series, as in `name{label="value"}`."""
        status, text = self.ask("GET", "/metrics", login=OPS)
        if status != 200:
            raise AssertionError(f"/metrics: {status} {text}")
        samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
        return {series: float(value) for series, value in samples}
