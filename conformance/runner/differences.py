"""The cases that a reference broker is known to fail, and what that makes of its results."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from runner.results import Case, Outcome, Result
from runner.suites import DIRECTORY

TABLE = Path(os.environ.get("CONFORMANCE_DIFFERENCES", DIRECTORY.parent / "docs/conformance-differences.md"))
HEADING = ["Case", "Reference", "Reason"]


class TableError(Exception):
    """The table is malformed, or names what does not exist."""


@dataclass(frozen=True)
class Difference:
    pattern: str  # SUITE/Area.Name, in which * stands for any text.
    reference: str
    reason: str


def read_differences(path: Path, references: Collection[str]) -> list[Difference]:
    differences = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        cells = [cell.strip() for cell in line.strip().removeprefix("|").removesuffix("|").split("|", 2)]
        if not line.startswith("|") or cells == HEADING or set(line) <= set("|-: "):
            continue
        if len(cells) != 3 or not all(cells) or "/" not in cells[0]:
            raise TableError(f"{path}:{number}: a row is | `SUITE/Area.Name` | reference | reason |")
        if cells[1] not in references:
            raise TableError(f"{path}:{number}: {cells[1]!r} is not one of {', '.join(references)}")
        differences.append(Difference(cells[0].strip("`"), cells[1], cells[2]))
    return differences


def check_listed_cases_exist(differences: Sequence[Difference], suite: str, cases: Sequence[Case]) -> None:
    for pattern in (each.pattern for each in differences if each.pattern.startswith(f"{suite}/")):
        if not any(fnmatchcase(f"{suite}/{case.id}", pattern) for case in cases):
            raise TableError(f"{TABLE} is stale: there is no case {pattern}")


def judge(differences: Sequence[Difference], reference: str, result: Result) -> Result:
    """A result on `reference`. Nothing excuses a case that crashed, hung or did not run."""
    listed = [each for each in differences if each.reference == reference and fnmatchcase(result.title, each.pattern)]
    if not result.concluded or (not listed and result.outcome != Outcome.SKIPPED):
        return result
    if not listed:
        outcome, remark = Outcome.FAILED, f"It skipped itself on {reference}, and {TABLE.name} does not list it."
    elif result.outcome == Outcome.PASSED:
        outcome, remark = Outcome.FAILED, f"Stale: it passes on {reference}, but {TABLE.name} lists it."
    else:
        outcome, remark = Outcome.DIFFERS, f"Deliberate difference from {reference}: {listed[0].reason}"
    return replace(result, outcome=outcome, notes=f"{remark}\n\n{result.notes}".strip())
