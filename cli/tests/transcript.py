"""Runs the console blocks of a page in one shell, and compares what they print. docs/cli.md has the rules."""

import os
import re
import select
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from support import LISTENERS, PATIENCE, clean_environment, reserve_port, wait_until

PLAIN_PORTS = ("9092", "5672", "1883", "6650", "8080")
TLS_PORTS = ("9093", "5671", "8883", "6651", "8443")
PORT = re.compile(rf"\b({'|'.join(PLAIN_PORTS + TLS_PORTS)})\b")
CLIENT = re.compile(r"(?:^|[|;&(] *)(?:kcat|curl|mosquitto_(?:pub|sub|rr)|amqp-[a-z-]+) ")
SERVE = re.compile(r"\bbraid serve\b.*&$", re.DOTALL)


@dataclass
class Step:
    line: int
    command: str
    output: list = field(default_factory=list)


def read_steps(text):
    steps, in_block, step = [], False, None
    for number, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("```"):
            assert line.strip() != "```console" or line == "```console", f"line {number}: do not indent a console block"
            in_block, step = line == "```console", None
        elif not in_block:
            continue
        elif step and not step.output and step.command.endswith("\\"):
            step.command += "\n" + line.removeprefix("> ")
        elif line.startswith("$ "):
            steps.append(step := Step(number, line[2:]))
        elif step and not step.output and (line == ">" or line.startswith("> ")):
            step.command += "\n" + line[2:]
        else:
            assert step, f"line {number}: a console block starts with a command"
            step.output.append(line)
    return steps


def matches(expected, printed):
    def tidy(lines):
        return [" ".join(line.split()) for line in lines if line.strip()]

    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in tidy(expected)
    )
    return re.fullmatch(pattern, "".join(line + "\n" for line in tidy(printed.splitlines()))) is not None


class Shell:
    def __init__(self, stack):
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._home = self._scratch / "home"
        self._home.mkdir()
        self._ports = {
            port: str(stack.enter_context(reserve_port()).getsockname()[1]) for port in PLAIN_PORTS + TLS_PORTS
        }
        environment = clean_environment(self._home) | {"BRAID_URL": f"http://127.0.0.1:{self._ports['8080']}"}
        for name, port in zip(LISTENERS, PLAIN_PORTS, strict=True):
            environment[f"BRAID_{name.upper()}_LISTEN"] = f"127.0.0.1:{self._ports[port]}"
        pipe = subprocess.PIPE
        self._bash = stack.enter_context(
            subprocess.Popen(
                ["bash"], cwd=self._home, env=environment, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True
            )
        )
        stack.callback(self._end)
        self._status = self._count = 0

    def _end(self):
        with suppress(ProcessLookupError):
            os.killpg(self._bash.pid, signal.SIGKILL)

    def with_free_ports(self, text):
        return PORT.sub(lambda port: self._ports[port[0]], text)

    def _source(self, command):
        self._count += 1
        script, output = self._scratch / f"{self._count}.sh", self._scratch / f"{self._count}.out"
        script.write_text(f"(exit {self._status}); {command}\n")
        self._bash.stdin.write(f"source {script} </dev/null >{output} 2>&1; echo $?\n".encode())
        if not select.select([self._bash.stdout], [], [], PATIENCE)[0]:
            raise TimeoutError(f"{command}\nprinted:\n{output.read_text(errors='replace')}")
        self._status = int(self._bash.stdout.readline())
        return output

    def _serve(self, command):
        named = re.search(r"--ready-file (\S+)", command)
        ready = self._home / named[1] if named else self._scratch / "ready.json"
        ready.unlink(missing_ok=True)
        log = self._source(command if named else f"{command[:-1]} --ready-file {ready} &")
        wait_until(lambda: ready.exists() or self.run("kill -0 $!")[0] != 0, "the broker")
        return 0 if ready.exists() else 1, log.read_text()

    def run(self, command):
        """The exit status, and what it printed."""
        if SERVE.search(command):
            return self._serve(command)
        printed = self._source(command).read_text(errors="replace")
        return self._status, printed


def run_page(text):
    """Raises an AssertionError at the first command that fails or prints something else."""
    steps = read_steps(text)
    for step in steps:
        # Such a client would otherwise call its default port, and so whatever else runs on this machine.
        if CLIENT.search(step.command) and not PORT.search(step.command):
            raise AssertionError(f"line {step.line}: spell out the broker's port in: {step.command}")
    with ExitStack() as stack:
        shell = Shell(stack)
        if not any(SERVE.search(step.command) for step in steps):
            status, log = shell.run("braid serve --data-dir ../data &")
            assert status == 0, log
            shell.run("disown")
        for step, following in zip(steps, [*steps[1:], Step(0, "")], strict=True):
            status, printed = shell.run(shell.with_free_ports(step.command))
            expected = [shell.with_free_ports(line) for line in step.output]
            where = f"line {step.line}: $ {step.command}\n"
            if status != 0 and following.command != "echo $?":
                raise AssertionError(f"{where}ended with {status}, and printed:\n{printed}")
            if expected and not matches(expected, printed):
                raise AssertionError(f"{where}printed:\n{printed}\nand the page has:\n" + "\n".join(expected))
