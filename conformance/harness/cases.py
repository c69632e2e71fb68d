"""Cases, and the program that lists and runs them as the runner expects of any suite."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

Body = Callable[[], None]


@dataclass(frozen=True)
class Case:
    area: str
    name: str
    clause: str
    body: Body


CASES: dict[str, Case] = {}
after_case = ExitStack()  # Closed when the running case ends. What fails there fails the case.
after_program = ExitStack()


def add_case(area: str, name: str, clause: str, body: Body) -> None:
    """`name` is in snake_case, and is listed in CamelCase."""
    added = Case(area, name.title().replace("_", ""), clause, body)
    if CASES.setdefault(f"{area}.{added.name}", added) is not added:
        raise ValueError(f"there are two cases {area}.{added.name}")


def case(area: str, clause: str) -> Callable[[Body], None]:
    return lambda body: add_case(area, body.__name__, clause, body)


def failure_of(chosen: Case) -> str | None:
    try:
        with after_case:
            chosen.body()
    except Exception:
        return traceback.format_exc()
    return None


def main(words: list[str]) -> int:
    if words == ["--list"]:
        print(json.dumps([{"area": each.area, "name": each.name, "clause": each.clause} for each in CASES.values()]))
        return 0
    if len(words) != 1 or not words[0].startswith("--gtest_flagfile="):
        sys.exit("This program is run by conformance/run.")
    ids = Path(words[0].partition("=")[2]).read_text().partition("=")[2].split(":")
    failed = False
    with open(int(os.environ["CONFORMANCE_EVENTS"]), "w", buffering=1) as events, after_program:
        for case_id in ids:
            print(json.dumps({"event": "start", "id": case_id}), file=events)
            if failure := failure_of(CASES[case_id]):
                failed = True
                print(json.dumps({"event": "note", "text": failure}), file=events)
            print(json.dumps({"event": "end", "outcome": "failed" if failure else "passed"}), file=events)
    return int(failed)
