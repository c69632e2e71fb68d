"""Decides which cases run on which broker."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from runner.ballast import short_of_disk
from runner.differences import TABLE, check_listed_cases_exist, judge, read_differences
from runner.ecosystem import Program, find_programs
from runner.execution import list_cases
from runner.references import REFERENCES, rabbitmq_wanting, reference_broker
from runner.results import Case, Result
from runner.scratch import SETTINGS, scratch_braid
from runner.suites import DIRECTORY, ECOSYSTEM, FULL_DISK_AREA, LEGACY_AREA, LEGACY_KAFKA, Suite
from runner.target import Target

# Starts a broker on entry and stops it on exit. It raises BrokerError if either goes wrong.
Broker = Callable[[], AbstractContextManager[Target]]


@dataclass(frozen=True)
class Run:
    name: str
    program: Path | Program
    cases: list[Case]
    broker: Broker
    verdict: Callable[[Result], Result] = lambda result: result


def brokers(suite: Suite, arguments: argparse.Namespace, build: Path, reference: str) -> Iterator[tuple[str, Broker]]:
    """Yields the name and the broker of each run of `suite`. `reference` is set if it is not the usual one."""
    braid = build / "bin/braid"
    if arguments.reference and reference:
        yield suite.name, partial(reference_broker, reference, arguments.report_dir)
    elif arguments.addresses:
        yield suite.name, lambda: nullcontext(Target(arguments.addresses, arguments.settings))
    elif arguments.reference:
        yield suite.name, partial(reference_broker, suite.protocols[0], arguments.report_dir)
    elif not suite.protocols:
        own = {"broker": str(braid), "broker_settings": "\n".join([*SETTINGS, *arguments.set])}
        yield suite.name, lambda: nullcontext(Target({}, own))
    else:
        variants = {suite.name: (), **{f"{suite.name}-{name}": more for name, more in suite.variants.items()}}
        for name, more in variants.items():
            settings = [*suite.settings, *more, *arguments.set]
            yield name, partial(scratch_braid, braid, settings, arguments.report_dir / f"{name}.log")


def full_disk_broker(name: str, arguments: argparse.Namespace, build: Path) -> Broker:
    def start(min_free: int) -> AbstractContextManager[Target]:
        if arguments.reference:
            return reference_broker(name, arguments.report_dir, rabbitmq_wanting(min_free))
        settings = [*arguments.set, f"storage.min_free={min_free}"]
        return scratch_braid(build / "bin/braid", settings, arguments.report_dir / f"{name}.log")

    return partial(short_of_disk, start)


def matching(cases: Sequence[Case], run: str, filters: Sequence[str]) -> list[Case]:
    patterns = [f"*{pattern}*".lower() for pattern in filters or [""]]
    return [case for case in cases if any(fnmatchcase(f"{run}/{case.id}".lower(), pattern) for pattern in patterns)]


def make_plan(arguments: argparse.Namespace, build: Path) -> list[Run]:
    differences = read_differences(TABLE, {each.name for each in REFERENCES.values()}) if arguments.reference else []
    runs = []

    def add_run(suite: Suite, name: str, program: Path | Program, cases: Sequence[Case], broker: Broker) -> None:
        run = Run(name, program, matching(cases, name, arguments.filter), broker)
        if arguments.reference:
            run = replace(run, verdict=partial(judge, differences, REFERENCES[suite.protocols[0]].name))
        runs.append(run)

    def add(suite: Suite, program: Path | Program, cases: Sequence[Case], reference: str = "") -> None:
        for name, broker in brokers(suite, arguments, build, reference):
            add_run(suite, name, program, cases, broker)

    for suite in arguments.suites:
        cases = list_cases(build / "tests" / suite.program)
        check_listed_cases_exist(differences, suite.name, cases)
        old = [case for case in cases if arguments.reference and case.area == LEGACY_AREA]
        full = [case for case in cases if case.area == FULL_DISK_AREA]
        binary = build / "tests" / suite.program
        add(suite, binary, [case for case in cases if case not in old + full])
        add(suite, binary, old, LEGACY_KAFKA)
        if full and not arguments.addresses:
            name = f"{suite.name}-full"
            add_run(suite, name, binary, full, full_disk_broker(name, arguments, build))
    if arguments.ecosystem:
        programs = find_programs(DIRECTORY / ECOSYSTEM)
        check_listed_cases_exist(differences, ECOSYSTEM, [case for each in programs for case in each.listed_cases()])
        is_braid = arguments.shared_topics if arguments.addresses else not arguments.reference
        for program in programs:
            reachable = not arguments.addresses or program.listeners() <= set(arguments.addresses)
            if program.starts_broker:
                if not arguments.addresses and not arguments.reference:
                    add(Suite(ECOSYSTEM, ()), program, program.listed_cases())
            elif reachable and (is_braid or not program.braid_only):
                suite = Suite(ECOSYSTEM, (program.protocol,), settings=tuple(program.settings))
                add(suite, program, program.listed_cases(), program.reference)
    return [run for run in runs if run.cases]
