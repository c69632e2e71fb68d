"""Programs written with each language's own client: one directory each, described by its program.toml."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.execution import ProgramError
from runner.processes import describe_exit, running, tail
from runner.results import Case, Outcome, Result
from runner.suites import LEGACY_KAFKA, MANAGED_RABBITMQ, PROTOCOLS
from runner.target import NO_RESTART, Target

BUILD_SECONDS = 1800
CHECK_FAILED = 1  # Any other status but 0 is a crash.
OTHER_REFERENCES = {"kafka": LEGACY_KAFKA, "amqp": MANAGED_RABBITMQ}


@dataclass(frozen=True)
class Program:
    source: Path
    protocol: str
    needs: str  # The toolchain, in words.
    build: list[str]  # Shell commands.
    run: str
    cases: dict[str, str]  # The clause of each, by name.
    restarts: list[str] = field(default_factory=list)  # The cases that restart the broker.
    seconds: int = 0  # What a case may take, if that is more than --timeout.
    settings: list[str] = field(default_factory=list)  # Of its scratch Braid.
    reference: str = ""  # If it is not the protocol's usual one.
    braid_only: str = ""  # Why it has no reference.
    starts_broker: bool = False  # Each case starts a Braid of its own.

    def listeners(self) -> set[str]:
        administers = self.protocol == "native" or self.reference == MANAGED_RABBITMQ
        return {self.protocol, "http"} if administers else {self.protocol}

    def mistake(self) -> str | None:
        if self.protocol not in PROTOCOLS or not self.cases:
            return f"it needs cases, and a protocol from {', '.join(PROTOCOLS)}"
        if not isinstance(self.restarts, list) or not set(self.restarts) <= set(self.cases):
            return "restarts must be a list of names from [cases]"
        if not isinstance(self.seconds, int) or self.seconds < 0:
            return "seconds must be a whole number"
        if self.reference and (self.reference != OTHER_REFERENCES.get(self.protocol) or self.braid_only):
            choices = " or ".join(f"{name} for {protocol}" for protocol, name in OTHER_REFERENCES.items())
            return f"reference can only be {choices}, and without braid_only"
        return None

    def listed_cases(self) -> list[Case]:
        return [Case(self.source.name, name, clause) for name, clause in self.cases.items()]


def find_programs(directory: Path) -> list[Program]:
    programs = []
    for source in sorted(path for path in directory.iterdir() if path.is_dir()):
        manifest = source / "program.toml"
        try:
            program = Program(source, **tomllib.loads(manifest.read_text(encoding="utf-8")))
        except (OSError, TypeError, tomllib.TOMLDecodeError) as error:
            raise ProgramError(f"{manifest}: {error}") from None
        if mistake := program.mistake():
            raise ProgramError(f"{manifest}: {mistake}")
        programs.append(program)
    return programs


def shell(command: str, directory: Path, log: Path, environment: Mapping[str, str], seconds: float) -> int | None:
    """The exit status, or None if it had not ended in time."""
    with running(["env", "--chdir", directory, "sh", "-c", command], log, environment) as process:
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None


def build(program: Program, place: Path) -> str | None:
    """Builds a copy of the sources in `place`, unless they are built already. Returns what went wrong."""
    files = sorted(path for path in program.source.rglob("*") if path.is_file())
    digest = hashlib.sha256(repr([(path, path.read_bytes()) for path in files]).encode()).hexdigest()
    stamp, log = place / f"built-{digest}", place / "build.log"
    if stamp.exists():
        return None
    print(f"building {program.source.name} in {place}", file=sys.stderr)
    shutil.rmtree(place, ignore_errors=True)
    shutil.copytree(program.source, place)
    for command in program.build:
        if shell(command, place, log, {}, BUILD_SECONDS) != 0:
            return f"It needs {program.needs}, and this failed: {command}\n{tail(log, most=2000)}"
    stamp.touch()
    return None


@dataclass(frozen=True)
class EcosystemExecution:
    run: str
    program: Program
    place: Path
    target: Target
    timeout: float
    report: Callable[[Result], None]

    def run_cases(self, cases: Sequence[Case]) -> None:
        unbuilt = build(self.program, self.place)
        for case in cases:
            if problem := unbuilt or self.target.unreachable():
                self.report(Result(self.run, case, Outcome.FAILED, notes=f"Not run. {problem}"))
            elif case.name in self.program.restarts and not self.target.can_restart():
                self.report(Result(self.run, case, Outcome.SKIPPED, notes=NO_RESTART))
            else:
                self.report(self._run_case(case))

    def _run_case(self, case: Case) -> Result:
        started, timeout = time.monotonic(), max(self.timeout, self.program.seconds)
        with tempfile.TemporaryDirectory(prefix="conformance-") as directory:
            log, environment = Path(directory, "output"), self.target.environment() | {"TMPDIR": directory}
            status = shell(f"exec {self.program.run} {case.name}", self.place, log, environment, timeout)
            output = tail(log)
        seconds = time.monotonic() - started
        # Status 0 alone is no proof: Node exits with it when an awaited event never comes.
        if status == 0 and f"passed {case.name}" in output.splitlines():
            return Result(self.run, case, Outcome.PASSED, seconds, concluded=True)
        ending = f"had not ended after {timeout:g} s" if status is None else describe_exit(status)
        notes = f"The program {ending}{', without saying that the case passed' if status == 0 else ''}.\n{output}"
        return Result(self.run, case, Outcome.FAILED, seconds, notes.strip(), concluded=status == CHECK_FAILED)
