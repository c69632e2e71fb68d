"""The built `braid`, a broker on free ports, and a terminal to run commands in."""

import json
import os
import pty
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BRAID = Path(os.environ.get("BUILD_DIRECTORY", CHECKOUT / "build/release"), "bin/braid")
LISTENERS = ("kafka", "amqp", "mqtt", "native", "http")
PATIENCE = 120


def clean_environment(home):
    return {"PATH": f"{BRAID.parent}:{os.environ['PATH']}", "HOME": str(home), "LANG": "C.UTF-8", "TERM": "xterm"}


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.01)


def reserve_port():
    """Bound but not listening: it refuses connections, and only a server that is given the port can take it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class BrokerCase(unittest.TestCase):
    """The cases of a class share a broker, and each has a namespace of its own as the default."""

    @classmethod
    def settings(cls):
        return []

    @classmethod
    def setUpClass(cls):
        cls.directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        ready, log = cls.directory / "ready.json", cls.directory / "broker.log"
        command = [BRAID, "serve", "--data-dir", cls.directory / "data", "--ready-file", ready]
        for setting in [f"{name}.listen=127.0.0.1:0" for name in LISTENERS] + cls.settings():
            command += ["--set", setting]
        with log.open("w") as output:
            cls.broker = subprocess.Popen(command, env=clean_environment(cls.directory), stdout=output, stderr=output)
        cls.addClassCleanup(cls.broker.wait, PATIENCE)
        cls.addClassCleanup(cls.broker.terminate)
        wait_until(lambda: ready.exists() or cls.broker.poll() is not None, "the broker")
        assert ready.exists(), log.read_text()
        cls.addresses = json.loads(ready.read_text())
        cls.environment = clean_environment(cls.directory) | {"BRAID_URL": f"http://{cls.addresses['http']}"}

    def setUp(self):
        self.space = f"tests/{self._testMethodName[5:45]}"
        self.environment = self.environment | {"BRAID_NAMESPACE": self.space}
        self.braid("namespaces", "create", self.space)

    def start(self, *command, environment=None, **streams):
        """Without a terminal. It is ended with the case."""
        process = self.enterContext(
            subprocess.Popen(
                command,
                cwd=self.directory,
                env=self.environment | (environment or {}),
                start_new_session=True,
                **streams,
            )
        )
        self.addCleanup(process.kill)
        return process

    def run_command(self, *command, stdin=b"", status=0, environment=None):
        pipe = subprocess.PIPE
        process = self.start(*command, environment=environment, stdin=pipe, stdout=pipe, stderr=pipe)
        output, errors = process.communicate(stdin, PATIENCE)
        self.assertEqual(process.returncode, status, (command, output[:2000], errors))
        return output, errors.decode()

    def braid(self, *words, **options):
        return self.run_command(BRAID, *words, **options)[0].decode()

    def json(self, *words, **options):
        return json.loads(self.braid(*words, "--json", **options))

    def refusal(self, status, *words, **options):
        """The one line on stderr of a command that fails and prints nothing else."""
        output, errors = self.run_command(BRAID, *words, status=status, **options)
        self.assertEqual(output, b"")
        self.assertRegex(errors, r"\Abraid: .*\n\Z")
        return errors

    def rows(self, *words, **options):
        return [re.split(r"  +", line.strip()) for line in self.braid(*words, **options).splitlines()]

    def write(self, name, content):
        (self.directory / name).write_bytes(content)
        return name

    def terminal(self, *command, environment=None):
        terminal = Terminal(command, self.directory, self.environment | (environment or {}))
        self.addCleanup(terminal.close)
        return terminal


class Terminal:
    def __init__(self, command, directory, environment):
        self.screen, self._seen, self._status = b"", 0, None
        self._pid, self._descriptor = pty.fork()
        if self._pid == 0:
            try:
                os.chdir(directory)
                os.execvpe(command[0], command, environment)
            finally:
                os._exit(127)

    def _read(self):
        if not select.select([self._descriptor], [], [], PATIENCE)[0]:
            raise TimeoutError(self.screen)
        try:
            more = os.read(self._descriptor, 65536)
        except OSError:  # The program has ended.
            more = b""
        self.screen += more
        return more

    def expect(self, text):
        while (found := self.screen.find(text.encode(), self._seen)) < 0:
            assert self._read(), f"{text!r} is not in {self.screen!r}"
        self._seen = found + len(text.encode())

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def finish(self):
        while self._read():
            pass
        self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status

    def close(self):
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        os.close(self._descriptor)
