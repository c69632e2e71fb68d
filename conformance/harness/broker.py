"""A secured Braid that a program starts itself, and the tenants and users that cases make in it."""

import functools
import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from brokers.braid import LISTENERS, serve_command
from brokers.process import LOOPBACK, Child, child, reserved_ports

from harness.cases import after_case, after_program
from harness.checks import expect, refusal_of, require
from harness.users import SECRETS, User, remember
from harness.web import Web

ALL_ACTIONS = ("produce", "consume", "admin", "create", "describe")
SUPERUSER = User("ops")
SETTINGS = (
    "log.level=debug",
    f"auth.superuser={SUPERUSER.name}",
    f"auth.superuser_password={SUPERUSER.password}",
)
numbers = itertools.count(1)


class Braid:
    def __init__(self, process: Child, ready: Path, audit: Path) -> None:
        self._process, self._ready, self.log, self.audit = process, ready, process.log, audit
        self._checked = {self.log: 0, self.audit: 0}
        self._await_start()
        self.ops = self.web(SUPERUSER)

    def _await_start(self) -> None:
        self._process.wait_until(self._ready.exists)
        addresses = json.loads(self._ready.read_text())
        self.ports = {name: int(address.rpartition(":")[2]) for name, address in addresses.items()}

    def restart(self) -> None:
        """After SIGKILL."""
        self._ready.unlink()
        self._process.kill_and_start()
        self._await_start()

    def address(self, listener: str) -> str:
        return f"{LOOPBACK}:{self.ports[listener]}"

    def web(self, user: User) -> Web:
        return Web(self.ports["http"], {"Authorization": user.basic()})

    def add_namespace(self, tenant: str = "acme") -> str:
        """In a new tenant, whose name starts with `tenant`. It is deleted when the case ends."""
        name = f"{tenant}{next(numbers):04}"
        self.ops.v1("PUT", f"tenants/{name}", {})
        self.ops.v1("PUT", f"namespaces/{name}/prod", {})
        after_case.callback(self._delete_namespace, f"{name}/prod")
        return f"{name}/prod"

    def _delete_namespace(self, namespace: str) -> None:
        refusal = refusal_of(lambda: self.ops.v1("DELETE", f"namespaces/{namespace}?force=true"))
        require(f"that {namespace} is deleted", refusal in (None, 404), refusal)

    def add_user(self, role: str, namespace: str, actions: Sequence[str] = ALL_ACTIONS) -> User:
        """With `actions` on all of the namespace, which is also the user's default one."""
        user = User(f"{role}{next(numbers):04}")
        self.ops.v1("PUT", f"users/{user.name}", {"password": user.password, "namespace": namespace})
        if actions:
            self.grant(user, namespace, actions)
        return user

    def grant(self, user: User, namespace: str, actions: Sequence[str] = ALL_ACTIONS, **scope: object) -> None:
        self.ops.v1(
            "POST", "permissions/grant", {"user": user.name, "namespace": namespace, "actions": actions} | scope
        )

    def token(self, user: User, life_ms: int = 3_600_000) -> str:
        token: str = self.ops.v1("POST", "tokens", {"user": user.name, "life_ms": life_ms})["token"]
        remember(token.rpartition(".")[2])
        return token

    def publish(self, namespace: str, topic: str, values: Sequence[bytes]) -> None:
        """As one entry."""
        messages = [{"value": value.decode()} for value in values]
        self.ops.v1("POST", f"topics/{namespace}/{topic}/messages", {"messages": messages})

    def stored(self, namespace: str, topic: str) -> list[bytes]:
        """The values of the topic's first records."""
        page = self.ops.v1("GET", f"topics/{namespace}/{topic}/messages?from=earliest&limit=1000")
        return [message["value"]["text"].encode() for message in page["messages"]]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.ops.call("GET", "/metrics"), re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for found, value in series if all(label in found for label in wanted))

    def audit_events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.audit.read_text().split("\n")[:-1]]

    def check_health(self) -> None:
        """That it runs, and has logged no secret since the last check."""
        if (status := self._process.process.poll()) is not None:
            raise self._process.failure(f"ended with status {status}")
        for path, start in self._checked.items():
            with path.open("rb") as file:
                file.seek(start)
                lines = file.read().rpartition(b"\n")[0]
            self._checked[path] += len(lines)
            text = lines.decode(errors="replace")
            for secret in SECRETS:
                if secret in text:
                    require(f"no secret in {path.name}", False, [each for each in text.split("\n") if secret in each])


@contextmanager
def serving(settings: Sequence[str]) -> Iterator[Braid]:
    given = os.environ["CONFORMANCE_BROKER_SETTINGS"].split("\n")
    with tempfile.TemporaryDirectory() as name, reserved_ports(len(LISTENERS)) as ports:
        directory, audit = Path(name), Path(name, "audit.log")
        program = Path(os.environ["CONFORMANCE_BROKER"])
        command, ready = serve_command(program, directory, [*given, *SETTINGS, f"audit.path={audit}", *settings], ports)
        with child("Braid", command, directory / "braid.log") as process:
            yield Braid(process, ready, audit)
        expect("the broker's exit status after SIGTERM", 0, process.process.returncode)


def watched(braid: Braid) -> Braid:
    after_case.callback(braid.check_health)
    return braid


@functools.cache
def _shared(settings: tuple[str, ...]) -> Braid:
    return after_program.enter_context(serving(settings))


def shared_braid(*settings: str) -> Braid:
    """The program's cases run one at a time, and those that ask for the same settings get the same broker."""
    return watched(_shared(settings))


def own_braid(*settings: str) -> Braid:
    return watched(after_case.enter_context(serving(settings)))
