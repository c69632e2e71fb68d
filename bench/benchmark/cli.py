"""The flags of bench/run."""

import argparse
import fnmatch
import signal
import subprocess
import sys
from pathlib import Path

from brokers import mosquitto, rabbitmq
from brokers.process import LaunchError

from . import delays, fleets, machine, neighbours, report
from .measure import Bench, LoadError
from .workloads import BACKLOG_MESSAGES, BACKLOG_ROW, IDLE_CASES, MOSQUITTO, RABBITMQ, WORKLOADS, Peer

ROOT = Path(__file__).resolve().parents[2]
ROWS = [*(each.name for each in WORKLOADS), *(each.name for each in IDLE_CASES), BACKLOG_ROW, delays.ROW, *fleets.ROWS]
ROWS += neighbours.ROWS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Measures Braid beside RabbitMQ and Mosquitto, and prints Markdown.")
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"names or patterns, such as 'mqtt*'; by default {', '.join(ROWS)}")
    add("--runs", type=int, default=5, help="measured runs of each broker in each row (default: 5)")
    add("--seconds", type=float, default=2, help="how long each run publishes (default: 2)")
    add("--scratch", type=Path, default=ROOT / "build", metavar="DIR", help="where brokers keep data (default: build)")
    add("--build-dir", type=Path, metavar="DIR", help="use this build as it is, and do not make build/release")
    add("--rabbitmq", type=Path, metavar="PATH", help="rabbitmq-server, or the prefix that it is installed in")
    add("--mosquitto", type=Path, metavar="FILE", help="the mosquitto program")
    arguments = parser.parse_args()

    if arguments.runs < 1 or not 0.01 <= arguments.seconds <= 3600:
        parser.error("--runs must be at least 1, and --seconds from 0.01 to 3600")
    for pattern in arguments.rows:
        if not fnmatch.filter(ROWS, pattern):
            parser.error(f"no row matches {pattern!r}; the rows are {', '.join(ROWS)}")
    arguments.rows = {row for pattern in arguments.rows or ["*"] for row in fnmatch.filter(ROWS, pattern)}
    return arguments


def find_peer(peer: Peer, arguments: argparse.Namespace) -> Path:
    if peer == RABBITMQ:
        return rabbitmq.find(arguments.rabbitmq, ROOT / "build/rabbitmq")
    assert peer == MOSQUITTO
    return mosquitto.find(arguments.mosquitto)


def prepare_scratch(directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    if machine.file_system(directory) in ("tmpfs", "ramfs"):
        raise LaunchError(f"{directory} is in memory, where a sync is free. Pass --scratch DIR on a disk.")
    return directory.resolve()


def find_programs(build_dir: Path | None) -> list[Path]:
    if build_dir is None:
        subprocess.run([ROOT / "bench/build"], check=True)
    programs = [(build_dir or ROOT / "build/release").resolve() / "bin" / name for name in ("braid", "braid-load")]
    for program in programs:
        if not program.is_file():
            raise LaunchError(f"{program} is missing. Build it, or leave out --build-dir.")
    return programs


def run(arguments: argparse.Namespace) -> str:
    workloads = [workload for workload in WORKLOADS if workload.name in arguments.rows]
    scratch = prepare_scratch(arguments.scratch)
    peers = {peer: find_peer(peer, arguments) for peer in dict.fromkeys(workload.peer for workload in workloads)}
    braid, client = find_programs(arguments.build_dir)
    bench = Bench(braid, client, peers, scratch, arguments.runs, arguments.seconds)
    text = report.render(
        f"Medians of {bench.runs} runs of {bench.seconds:g} s, on {machine.describe(scratch)}.",
        [bench.compare(workload) for workload in workloads],
        [bench.idle(case) for case in IDLE_CASES if case.name in arguments.rows],
    )
    if BACKLOG_ROW in arguments.rows:
        text += "\n\n" + report.backlog_table(bench.backlog(BACKLOG_MESSAGES))
    if delays.ROW in arguments.rows:
        text += "\n\n" + delays.delay_table(bench)
    if not arguments.rows.isdisjoint(fleets.ROWS):
        text += "\n\n" + fleets.fleet_table(bench, arguments.rows)
    if not arguments.rows.isdisjoint(neighbours.ROWS):
        text += "\n\n" + neighbours.neighbour_table(bench, arguments.rows)
    return text


def main() -> None:
    # Unwinding stops the brokers and removes their data.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print(run(parse_arguments()))
    except (LaunchError, LoadError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench/run: {error}")
    except KeyboardInterrupt:
        sys.exit("bench/run: interrupted")
