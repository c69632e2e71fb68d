"""What cases assert with."""

import time
from collections.abc import Callable
from typing import TypeVar

PATIENCE = 30  # Seconds.

T = TypeVar("T")
Code = int | str


class Refused(Exception):
    """The broker said no. `code` is the protocol's own."""

    def __init__(self, code: Code, text: object = "") -> None:
        super().__init__(code, text)
        self.code = code


def require(what: str, holds: object, seen: object) -> None:
    if not holds:
        raise AssertionError(f"Expected: {what}\n  Actual: {seen!r:.3000}")


def expect(what: str, expected: object, actual: object) -> None:
    require(f"{what} to be {expected!r:.3000}", expected == actual, actual)


def wait_for(what: str, look: Callable[[], T], holds: Callable[[T], object] = bool) -> T:
    """Looks until what it sees holds, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not holds(seen := look()):
        require(f"{what} within {PATIENCE} s", time.monotonic() < deadline, seen)
        time.sleep(0.02)
    return seen


def eventually(what: str, expected: object, look: Callable[[], object]) -> None:
    wait_for(f"{what} to be {expected!r}", look, lambda seen: seen == expected)


def refusal_of(action: Callable[[], object]) -> Code | None:
    try:
        action()
    except Refused as refusal:
        return refusal.code
    return None
